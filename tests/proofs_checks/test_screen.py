"""A wrong model is refused on loading, and a right one never is."""

import math
import re

import pytest

from birdsall import Model, ModelError
from birdsall.derive.language.model import read_spec
from birdsall.proofs_checks.reference.growth import grows_without_bound

POSITIVE, REAL, UNIT = "(0, oo)", "(-oo, oo)", "(0, 1)"
EXPONENTIAL = {"density": "t*exp(-t*x)", "observed": {"x": POSITIVE}, "unknown": {"t": POSITIVE}}


def one(density, x, **unknown):
    return {"density": density, "observed": {"x": x}, "unknown": unknown}


BETA_SHAPES = one("x^(p - 1)*(1 - x)^(q - 1)/beta(p, q)", UNIT, p=POSITIVE, q=POSITIVE) | {
    "prior_kernel": "exp(-a*p - b*q)/beta(p, q)",
    "hyper": dict.fromkeys("ab", POSITIVE),
}

WRONG = {
    "density: its mass is infinite": one("1/(1 + t*x)", POSITIVE, t=POSITIVE),
    "in general it is 1/t": one("exp(-t*x)", POSITIVE, t=POSITIVE),
    "density: its mass is 0.99999": one("0.39894*exp(-(x - t)^2/2)", REAL, t=REAL),
    "density: its mass is 0.": one("t^x*exp(-t)/factorial(x)", "1..oo", t=POSITIVE),
    "density: it is negative": one("(1 + t*cos(x))/(2*pi)", "(-pi, pi)", t="(0, 1.1)"),
    "not a real number": one("sqrt(t)*x^(sqrt(t) - 1)", UNIT, t=REAL),
    "weight of a point mass": EXPONENTIAL | {"prior": "5*exp(-t)/4 - DiracDelta(t - 1)/4"},
    "prior_kernel: its integral diverges": EXPONENTIAL | {"prior_kernel": "1/(1 + t)"},
    "diverges at a = -2": EXPONENTIAL
    | {"prior_kernel": "t^a*exp(-t)", "hyper": {"a": REAL}, "values": {"a": -2}},
    # Right at its own values, and nowhere else.
    "prior: its mass is": EXPONENTIAL
    | {
        "prior": "b*t^(a - 1)*exp(-b*t)/gamma(a)",
        "hyper": dict.fromkeys("ab", POSITIVE),
        "values": {"a": 1, "b": 1},
    },
    "diverges at a = 0.5": BETA_SHAPES | {"values": {"a": 0.5, "b": 0.5}},
    # exp(-a) + exp(-b) is 1.0013, so the kernel grows only in a thin fan of rays.
    "diverges at a = 0.3, b = 1.345": BETA_SHAPES | {"values": {"a": 0.3, "b": 1.345}},
    "negative: -": one("(1 + t*x)/2", "(-1, 1)", t="(-1.001, 1.001)"),
    # Only below x = -21, where the density is too small for a double.
    "it is negative": one("exp(-x^2/2)*(1 + t*(x^3 - 3*x)/10000)/sqrt(2*pi)", REAL, t=UNIT),
    "in general it is Min": one("Min(t, 5000)*exp(-t*x)", POSITIVE, t=POSITIVE),
}

RIGHT = {
    "a narrow spike far out": one("exp(-(x - t)^2/2)/sqrt(2*pi)", REAL, t=REAL)
    | {
        "prior": "exp(-Abs(t))/4 + w/(2*pi*cosh(w*(t - c)))",
        "hyper": {"w": POSITIVE, "c": REAL},
        "values": {"w": 1e6, "c": 5000},
    },
    "a constant typed as a double": one("0.3333333333333333*t*exp(-t*x/3)", POSITIVE, t=POSITIVE),
    "an atom at zero": one("Piecewise((p, Eq(x, 0)), ((1 - p)*exp(-x), True))", "[0, oo)", p=UNIT),
    "a sum that no rule does": one("-p^x/(x*log(1 - p))", "1..oo", p=UNIT),
    "a Bessel function": one("x*exp(-(x^2 + v^2)/2)*besseli(0, x*v)", POSITIVE, v=POSITIVE),
    "a kernel with no values yet": EXPONENTIAL
    | {"prior_kernel": "t^a*exp(-b*t)", "hyper": dict.fromkeys("ab", REAL)},
    "a narrow support far out": one("2*sqrt(r^2 - (x - m)^2)/(pi*r^2)", "(m - r, m + r)", m=REAL, r=POSITIVE),
    "a likelihood": {"likelihood": "exp(-t*x)", "observed": {"x": POSITIVE}, "unknown": {"t": POSITIVE}},
}


@pytest.mark.parametrize("words", WRONG)
def test_a_wrong_model_is_refused(words):
    with pytest.raises(ModelError, match=re.escape(words)):
        Model(**WRONG[words])


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_model_loads(name):
    assert Model(**RIGHT[name]).verdict != "undecided"


@pytest.mark.parametrize(("b", "diverges"), [(1.350, True), (1.351, False)])
def test_growth_is_found_exactly_outside_the_proper_region(b, diverges):
    assert (math.exp(-0.3) + math.exp(-b) > 1) == diverges
    spec = read_spec(BETA_SHAPES | {"values": {"a": 0.3, "b": b}})
    assert grows_without_bound(spec.prior, spec.unknown, spec.values) == diverges


def test_a_ridge_that_narrows_as_it_rises_is_not_growth():
    keys = one("sqrt(t/(2*pi))*exp(-t*(x - m)^2/2)", REAL, m=REAL, t=POSITIVE)
    spec = read_spec(keys | {"prior_kernel": "t^3*exp(-t*m^2)/(1 + t^5)"})
    assert not grows_without_bound(spec.prior, spec.unknown, {})


def test_a_mass_found_by_quadrature_is_stated():
    with pytest.raises(ModelError) as refusal:
        Model(**one("exp(-(x - m)^2)/cosh(x - m)", REAL, m=REAL))
    riemann = sum(math.exp(-((k / 8) ** 2)) / math.cosh(k / 8) for k in range(-80, 81)) / 8
    assert float(re.search(r"mass is ([\d.]+),", str(refusal.value))[1]) == pytest.approx(riemann, rel=1e-7)
