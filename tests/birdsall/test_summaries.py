"""Posteriors and ratios from the figures that a paper prints."""

import math

import numpy as np
import pytest
from scipy import stats

from birdsall import (
    Comparison,
    DataError,
    Detector,
    Model,
    Posterior,
)

POSITIVE, REAL = "(0, oo)", "(-oo, oo)"
RATE = {"observed": {"x": POSITIVE}, "unknown": {"r": POSITIVE}}
SLEEP = np.array([1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4])


@pytest.fixture(scope="module")
def posterior():
    return Model(density="r*exp(-r*x)", **RATE).fit([])


def test_a_regression_from_its_summary():
    keys = {"observed": {"y": REAL}, "covariates": {"z": REAL}, "unknown": {"a": REAL, "c": REAL}}
    model = Model(
        density="exp(-(y - a - c*(z - 2))**2/2)/sqrt(2*pi)", prior="exp(-(a**2 + c**2)/2)/(2*pi)", **keys
    )
    y, z = SLEEP, np.arange(10.0)
    summary = {"n": 10, "mean(y)": y.mean(), "sum(z)": 45, "sd(y)": y.std(ddof=1), "ss(z)": 82.5}
    design = np.stack([np.ones(10), z - 2], axis=1)
    wanted = stats.multivariate_normal(cov=np.eye(10) + design @ design.T).logpdf(y)
    for last in (
        {"corr(y, z)": np.corrcoef(y, z)[0, 1]},
        {"cov(z, y)": np.cov(y, z)[0, 1]},
        {"sum(y*z)": y @ z},
    ):
        assert Posterior.from_summary(model, summary | last).log_evidence == pytest.approx(wanted)


def test_a_summary_says_what_it_leaves_open(tmp_path):
    keys = {"density": "r**x*exp(-r)/factorial(x)", "observed": {"x": "0..oo"}, "unknown": {"r": POSITIVE}}
    first, second = Model(**keys, prior="exp(-r)"), Model(**keys, prior="r*exp(-r)")
    Posterior.from_summary(first, {"n": 5, "sum": 7}).save(tmp_path / "counts.json")
    posterior = Posterior.load(first, tmp_path / "counts.json").update([2])
    assert posterior.mean["r"] == pytest.approx(10 / 7) and len(posterior.undetermined) == 1
    with pytest.raises(DataError, match="does not determine the evidence"):
        _ = posterior.log_evidence
    record = Comparison.from_summary(Detector(second, first), {"n": 5, "mean": 1.4})
    assert record.log_lr == pytest.approx(math.log(8 / 6))


@pytest.mark.parametrize(
    ("summary", "words"),
    [
        ({"mean": 1}, "give n"),
        ({"n": 2.5, "mean": 1}, "give n"),
        ({"n": 3, "mean": -1}, "in that order"),
        ({"n": 3, "mean": 1, "max": 0.5}, "in that order"),
        ({"n": 3, "mean": 1, "sum": 4}, "contradicts"),
        ({"n": 3, "sd": 1}, "give the mean"),
        ({"n": 3, "mean": 1, "sd": -1}, "cannot be"),
        ({"n": 3, "mean": 2, "sum(x^2)": 1}, r"ss\(x\)"),
        ({"n": 3, "mean": 2, "mean(log(x))": 1}, "logarithm"),
        ({"n": 3, "median": 2}, "median"),
        ({"n": 3, "mean(y)": 2}, "y"),
        ({"n": 3, "mean": math.inf}, "finite"),
        ({"n": 3, "mean(__import__('os'))": 1}, "summary"),
    ],
)
def test_a_summary_that_no_data_could_have_is_refused(posterior, summary, words):
    with pytest.raises(DataError, match=words):
        Posterior.from_summary(posterior.model, summary)


def test_a_constant_to_a_power_of_many_digits():
    k, keys = 2.623456789, RATE | {"known": {"k": POSITIVE, "c": POSITIVE}, "prior": "exp(-r)"}
    model = Model("r*k*x^(k - 1)*exp(-r*(x/c)^k)/c^k", **keys, values={"k": k, "c": 24})
    found = Posterior.from_summary(model, {"n": 3, "sum(x^k)": 5000, "sum(log(x))": 4}).log_evidence
    assert found == pytest.approx(math.log(6 * (k / 24**k) ** 3 / (1 + 5000 / 24**k) ** 4) + 4 * (k - 1))
