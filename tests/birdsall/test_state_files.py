"""Saved statistics: exact, open to any prior, and refused when damaged or of another model."""

import json
import math
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from birdsall import (
    BirdsallError,
    Comparison,
    DataError,
    Detector,
    Model,
    ModelError,
    Posterior,
)
from birdsall.secondary.states import store

POSITIVE = "(0, oo)"
RATE = {"observed": {"x": POSITIVE}, "unknown": {"r": POSITIVE}}
XS = [0.5, 1.25, 3.0]


def gamma_evidence(a, b):
    return a * np.log(b) - special.gammaln(a) + special.gammaln(a + 3) - (a + 3) * np.log(b + 4.75)


@pytest.fixture(scope="module")
def posterior():
    return Model(density="r*exp(-r*x)", **RATE).fit(XS)


@pytest.fixture(scope="module")
def appendix_b(posterior):
    return Detector(Model(density="r**2*x*exp(-r*x)", **RATE), posterior.model)


def test_states_load_exactly_merge_and_take_any_prior(appendix_b, tmp_path):
    first, second, again = (tmp_path / name for name in ("first.json", "second.json", "again.json"))
    appendix_b.fit(XS[:1]).save(first)
    appendix_b.fit(XS[1:]).save(second)
    Comparison.load(appendix_b, second).save(again)
    assert again.read_bytes() == second.read_bytes()
    assert Comparison.load(appendix_b, first, second).log_lr == appendix_b.fit(XS).log_lr
    other = Model(density="r * exp(-x*r)", prior="9*r*exp(-3*r)", **RATE)
    assert Posterior.load(other, first, second).log_evidence == pytest.approx(gamma_evidence(2, 3))


def test_a_state_of_another_likelihood_is_refused(posterior, appendix_b, tmp_path):
    posterior.save(path := tmp_path / "state.json")
    with pytest.raises(ModelError, match="another likelihood"):
        Posterior.load(appendix_b.signal, path)
    scaled = Model(density="c*r*exp(-c*r*x)", known={"c": POSITIVE}, values={"c": 2}, **RATE)
    scaled.fit(XS).save(path)
    with pytest.raises(ModelError, match=r"its c is 2\.0, and not 3\.0"):
        Posterior.load(scaled.with_values(c=3), path)


def normal_mean(size, scale="1"):
    return Model(
        density=f"exp(-(x - mu) @ (x - mu)/(2*{scale}))/(2*pi*{scale})**({size}/2)",
        prior=f"exp(-mu @ mu/2)/(2*pi)**({size}/2)",
        observed={"x": f"vector({size})"},
        unknown={"mu": f"vector({size})"},
    )


@pytest.mark.parametrize("name", ["p", "z"])
def test_the_name_of_a_dimension_does_not_matter(name, tmp_path):
    rows = np.array([[1.0, 2.0], [0.5, -3.0], [2.0, 0.0]])
    first = normal_mean("d").fit({"x": rows[:2]})
    first.save(path := tmp_path / "state.json")
    renamed = normal_mean(name)
    expected = stats.multivariate_normal(cov=np.eye(3) + 1).logpdf(rows.T).sum()
    assert Posterior.load(renamed, path).update({"x": rows[2:]}).log_evidence == pytest.approx(expected)
    assert renamed.fit({"x": rows[2:]}).merge(first).log_evidence == pytest.approx(expected)
    with pytest.raises(ModelError, match="another likelihood"):
        Posterior.load(normal_mean(name, scale="2"), path)


def test_a_state_of_another_size_is_refused_by_name(tmp_path):
    model, paths = normal_mean("d"), [tmp_path / "two.json", tmp_path / "three.json"]
    for size, path in enumerate(paths, 2):
        model.fit({"x": np.ones((1, size))}).save(path)
    with pytest.raises(ModelError, match="three.json: .* length 3"):
        Posterior.load(model, *paths)
    with pytest.raises(ModelError, match="two.json: .* length 2"):
        Posterior.load(model.with_values(d=3), paths[0])


def test_a_damaged_file_is_refused(posterior, tmp_path):
    posterior.save(path := tmp_path / "state.json")
    text = path.read_text("utf-8")
    damaged = {
        text[:-9]: "cut short",
        text.replace('"3p0"', '"4p0"'): "checksum",
        text.replace('"version": 1', '"version": 2'): "version",
        "[" * 10**5: "not a state file",
    }
    for contents, words in damaged.items():
        path.write_text(contents, "utf-8")
        with pytest.raises(DataError, match=words):
            Posterior.load(posterior.model, path)
    with pytest.raises(DataError, match="absent"):
        Posterior.load(posterior.model, tmp_path / "absent.json")


WORDS = st.sampled_from(
    ["inf", "-inf", "undetermined", "-1p0", "1p-1", "1p999999999999", "3p0 +/- -1p0", "1p0 +/- 1p9"]
)
JUNK = st.recursive(
    WORDS | st.none() | st.integers() | st.text(max_size=4), lambda inner: st.lists(inner, max_size=2)
)
PLACES = [
    "",
    "likelihood",
    "likelihood/known",
    "likelihood/density",
    "statistics",
    "statistics/sum(1)",
    "statistics/sum(x)",
]


@settings(max_examples=80, deadline=None, derandomize=True)
@given(st.sampled_from(PLACES), JUNK)
def test_malformed_contents_with_a_right_checksum_give_our_own_errors(
    posterior, tmp_path_factory, place, junk
):
    posterior.save(path := tmp_path_factory.getbasetemp() / "malformed.json")
    record = json.loads(path.read_bytes())
    *parents, last = ["states", "model", *filter(None, place.split("/"))]
    table = record
    for key in parents:
        table = table[key]
    table[last] = junk
    path.write_text(json.dumps(record | {"sha256": store._digest(record["states"])}))
    with suppress(BirdsallError):
        loaded = Posterior.load(posterior.model, path)
        assert loaded.count == 3 and not math.isnan(loaded.log_evidence)
