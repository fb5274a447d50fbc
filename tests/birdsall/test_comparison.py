"""Two regressions whose dimensions share a name, so that the detector must rename the noise's."""

import pickle

import numpy as np
import pytest
from scipy import stats

import birdsall
from birdsall import Comparison, Detector, Posterior

DRAWS = np.random.default_rng(0).normal(size=(12, 6))
DATA = {"x": DRAWS[:, :3], "z": DRAWS[:, 3:5], "y": DRAWS[:, 5]}


def log_evidence(column, precision=1.0, copies=1):
    design, y = np.tile(DATA[column], (copies, 1)), np.tile(DATA["y"], copies)
    return stats.multivariate_t(shape=np.eye(len(y)) + design @ design.T / precision, df=2).logpdf(y)


@pytest.fixture(scope="module")
def noise():
    keys = birdsall.load("linear-regression").spec.source
    return birdsall.Model(
        **keys | {"density": keys["density"].replace("x @", "z @"), "covariates": {"z": "vector(d)"}}
    )


@pytest.fixture(scope="module")
def record(noise):
    return Detector(birdsall.load("linear-regression"), noise).fit(DATA)


def test_the_state_serves_the_noise_model_as_it_was_given(record, noise, tmp_path):
    record.save(path := tmp_path / "both")
    assert Posterior.load(noise, path).log_evidence == pytest.approx(log_evidence("z"))
    detector = pickle.loads(pickle.dumps(record.detector))
    assert Comparison.load(detector, path).log_lr == pytest.approx(log_evidence("x") - log_evidence("z"))


def test_its_posterior_merges_with_that_models(record, noise):
    assert noise.fit(DATA).merge(record.noise).log_evidence == pytest.approx(log_evidence("z", copies=2))


def test_a_new_prior_uses_the_names_that_were_given(record, noise):
    keys = {key: noise.spec.source[key] for key in ("prior", "hyper", "values")}
    keys["values"] = keys["values"] | {"Lambda": 4.0}
    assert record.with_priors(noise=keys).log_lr == pytest.approx(log_evidence("x") - log_evidence("z", 4))
