"""The checks on models with arrays: they pass what is right, and catch what is planted."""

from dataclasses import replace

import pytest
import sympy as sp

import birdsall
from birdsall.derive.shapes import nodes
from birdsall.proofs_checks.check import check


def keys_of(name, **changes):
    return {**birdsall.load(name).spec.source, **changes}


@pytest.mark.parametrize("name", ["linear-regression", "markov-chain", "complex-covariance"])
def test_bayes_rule_and_both_masses_are_proved_at_every_dimension(name):
    report = birdsall.load(name).check()
    assert report.passed
    for obligation in ("density mass", "prior mass", "factorisation", "Eqs. 14 and 15", "two steps"):
        assert report[obligation].status == "proved"
        assert "every dimension" in report[obligation].detail


@pytest.mark.slow
def test_an_identity_beyond_the_general_algebra_is_reported_as_proved_only_at_small_dimensions():
    assert (
        birdsall.load("normal-means-by-group").check()["Eqs. 14 and 15"].status
        == "proved at dimensions 1 to 3"
    )


@pytest.mark.parametrize(
    ("name", "key", "right", "wrong"),
    [
        (
            "linear-regression",
            "prior",
            "det(tau*Lambda/(2*pi))",
            "tau*det(Lambda/(2*pi))",
        ),  # right only at d = 1
        ("multivariate-normal-covariance", "prior", "d + 1", "2*d"),  # likewise
        ("multivariate-normal-covariance", "density", "inv(Sigma)", "Sigma"),
        ("complex-covariance", "prior", "complex_multigamma", "multigamma"),
        ("categorical-dirichlet", "density", "p[x]", "p[x]**2"),
        ("multinomial-dirichlet", "density", "factorial(trials)", "1"),
        ("markov-chain", "density", "P[previous, x]", "P[x, previous]"),
    ],
)
def test_a_wrong_mass_is_refused_on_loading(name, key, right, wrong):
    keys = keys_of(name)
    with pytest.raises(birdsall.ModelError, match=f"{key}: its mass is"):
        birdsall.Model(**keys | {key: keys[key].replace(right, wrong)})


@pytest.mark.slow
def test_planted_faults_are_caught():
    derivation = birdsall.load("multivariate-regression").derivation
    formulas, (p, d) = derivation.formulas, derivation.spec.known
    unmoved = tuple(replace(s, value=s.value.replace(nodes.Inverse, lambda a: a)) for s in formulas.update)
    faults = {
        "Eqs. 14 and 15": replace(formulas, update=unmoved),
        "Bayes in mpmath": replace(formulas, log_evidence=formulas.log_evidence.xreplace({d: p})),
        "predictive": replace(formulas, log_predictive=formulas.log_predictive + sp.Rational(1, 10**30)),
    }
    for name, wrong in faults.items():
        assert check(replace(derivation, formulas=wrong))[name].status == "failed"


def test_logistic_regression_is_refuted():
    model = birdsall.Model(
        density="exp(y*(x @ b))/(1 + exp(x @ b))",
        observed={"y": "0..1"},
        covariates={"x": "vector(d)"},
        unknown={"b": "vector(d)"},
    )
    assert model.verdict == "none"
    assert model.reason.startswith("At d = 1")
    report = model.check()
    assert report["refutation"].status == "proved" and report["refutation"].statement.endswith("at d = 1")
    assert report["witness"].status == "checked numerically"


def test_an_integral_that_no_rule_reaches_is_undecided_and_says_why():
    prior = "exp(-beta @ beta/2)/(2*pi)**(d/2)*exp(-tau)"
    model = birdsall.Model(**keys_of("linear-regression", prior=prior, hyper=None, values=None))
    assert model.verdict == "undecided"
    with pytest.raises(birdsall.ModelError, match="can hold only scalars"):
        model.fit({"x": [[1.0]], "y": [1.0]})
