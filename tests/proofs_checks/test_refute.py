"""Witnesses that a density is no exponential family."""

import pytest

from birdsall import Model
from birdsall.proofs_checks.refute import recomputed, refute

POSITIVE, REAL, UNIT = "(0, oo)", "(-oo, oo)", "(0, 1)"

# The density, the range of x, and the unknowns.
REFUTED = {
    "smooth": ("1/(pi*(1 + (x - m)^2))", REAL, {"m": REAL}),
    "a kink": ("exp(-Abs(x - m))/2", REAL, {"m": REAL}),
    "a kink far from the origin": ("exp(-Abs(x - m - 1000))/2", REAL, {"m": REAL}),
    "pieces": ("Piecewise((2*x/c, x < c), (2*(1 - x)/(1 - c), True))", UNIT, {"c": UNIT}),
    "a moving support": ("2*(t - x)/t^2", "(0, t)", {"t": POSITIVE}),
    "whole numbers": ("binomial(N, x)*p^x*(1 - p)^(N - x)", "0..N", {"N": "1..oo", "p": UNIT}),
}


def model_of(density, x, unknown, **more):
    return Model(density=density, observed={"x": x}, unknown=unknown, **more)


@pytest.mark.parametrize("name", REFUTED)
def test_the_witness_is_found_again_by_mpmath(name):
    model = model_of(*REFUTED[name])
    assert model.verdict == "none"
    assert recomputed(model.witness, model.spec).status == "checked numerically"


@pytest.mark.parametrize(
    "keys",
    [
        ("exp(-(x - m)^2/(2*v))/sqrt(2*pi*v)", REAL, {"m": REAL, "v": POSITIVE}),
        ("exp(-Abs(x - 1)/s)/(2*s)", REAL, {"s": POSITIVE}),
        ("1/t", "(0, t)", {"t": POSITIVE}),
    ],
)
def test_an_exponential_family_has_no_witness(keys):
    assert refute(model_of(*keys).derivation) is None


def test_the_term_and_the_remedy_are_named():
    model = model_of("exp(-Abs(x - m)/s)/(2*s)", REAL, {"m": REAL, "s": POSITIVE})
    assert model.witness.remedies == (("m",),)
    assert "Abs(" in model.reason and "If m were known" in model.reason


def test_a_witness_for_another_density_fails():
    witness = model_of(*REFUTED["smooth"]).witness
    assert recomputed(witness, model_of(*REFUTED["a kink"]).spec).status == "failed"
