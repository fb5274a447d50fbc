import json

import numpy as np
import pytest
import sympy as sp

import birdsall

TEXT = 'density = "lambda*exp(-lambda*x)"\nobserved = { x = "(0, oo)" }\nunknown = { lambda = "(0, oo)" }\n'


def test_a_file_saved_on_windows_loads(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_bytes(b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n").encode())
    assert str(birdsall.load(path).update) == "{'a': a + n, 'b': b + Σx}"


@pytest.mark.parametrize(
    ("contents", "mention"),
    [
        (TEXT.encode("utf-16"), "save the model as UTF-8"),
        (b"density = theta*x", "not valid TOML.*line 1"),
        ("name = 'a'\r\ndensity =\xa0'x'".encode(), r"line 2.*density =\\xa0"),
        (b"values = { a = " + b"9" * 5000 + b" }", "not valid TOML"),
        (TEXT.encode() + b"valeus = { a = 1 }", "mine.toml: unknown key 'valeus'; did you mean 'values'"),
        (TEXT.encode() + b"values = { z = 1 }", "'z' is not a known constant or a hyperparameter"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, contents, mention):
    (tmp_path / "mine.toml").write_bytes(contents)
    with pytest.raises(birdsall.ModelError, match=mention):
        birdsall.load(tmp_path / "mine.toml")


def test_a_mistyped_name_gets_a_suggestion():
    with pytest.raises(birdsall.ModelError, match="did you mean 'rayleigh'"):
        birdsall.load("raleigh")


def test_the_formulas_are_sympy_expressions():
    model = birdsall.load("exponential")
    a, b, n, total = (model.symbols[name] for name in ("a", "b", "n", "Σx"))
    expected = sp.log(b**a / sp.gamma(a) * sp.gamma(a + n) / (b + total) ** (a + n))
    point = {a: 2, b: 3, n: 4, total: 5}
    assert float(model.log_evidence.subs(point)) == pytest.approx(float(expected.subs(point)))
    assert r"\sum x" in model.log_evidence._repr_latex_()
    assert json.loads(json.dumps(model.to_json()))["update"] == {"a_n": "a + n", "b_n": "b + Σx"}


def test_values_and_the_prior_can_be_changed():
    model = birdsall.load("gamma-rate").with_values(k=3)
    assert model.fit({"x": [1.0, 2.0]}).hyper == {"a": 8.0, "b": 4.0}
    other = model.with_prior(prior="HalfCauchy(scale=c)", values={"c": 2})
    assert (other.verdict, other.values) == ("reweighted", {"k": 3.0, "c": 2.0})
    assert "The prior that is closed (gamma)" in other.reason


def test_the_time_limit_leaves_the_verdict_undecided():
    terms = " + ".join(f"cos({k}*t + x)^4" for k in range(1, 6))  # seconds of work, and of low order
    keys = {"observed": {"x": "(0, 1)"}, "unknown": {"t": "(0, 1)"}}
    model = birdsall.Model(likelihood=f"exp({terms})", time_limit=0.01, **keys)
    assert model.verdict == "undecided"
    with pytest.raises(birdsall.ModelError, match="time limit of 0.01 s ran out"):
        model.fit({"x": [0.5]})


def test_two_regressions_keep_their_own_dimensions():
    first = birdsall.load("linear-regression")
    keys = first.spec.source | {"density": first.spec.source["density"].replace("x @", "z @")}
    second = birdsall.Model(**keys | {"covariates": {"z": "vector(d)"}})
    draws = np.random.default_rng(0).normal(size=(20, 6))
    data = {"x": draws[:, :3], "z": draws[:, 3:5], "y": draws[:, 5]}
    expected = first.fit(data).log_evidence - second.fit(data).log_evidence
    assert birdsall.Detector(first, second).log_lr(data) == pytest.approx(expected, abs=1e-9)


def test_a_positional_call_that_is_ambiguous_says_so():
    with pytest.raises(birdsall.ModelError, match="needs keywords"):
        birdsall.Model("Normal(mu, sigma)")
