"""Families written in unusual ways, each against a result worked by hand."""

import math

import pytest
import sympy as sp

from birdsall import Model

POSITIVE, UNIT = "(0, oo)", "(0, 1)"
SHAPES = {"hyper": {"a": POSITIVE, "b": POSITIVE}, "values": {"a": 2.5, "b": 1.5}}


def one(density, x, **unknown):
    return {"density": density, "observed": {"x": x}, "unknown": unknown}


def test_a_beta_prior_on_the_squared_cosine_of_an_angle():
    keys = one("cos(t)^(2*x)*sin(t)^(2*(1 - x))", "0..1", t="(0, pi/2)")
    model = Model(**keys, **SHAPES, prior="2*cos(t)^(2*a - 1)*sin(t)^(2*b - 1)/beta(a, b)")
    assert dict(model.fit({"x": [1, 0, 1]}).hyper) == pytest.approx({"a": 4.5, "b": 2.5})


def test_a_beta_prior_given_by_its_mean_and_variance():
    model = Model(
        **one("p^x*(1 - p)^(1 - x)", "0..1", p=UNIT),
        prior="Beta(m*(m*(1 - m)/v - 1), (1 - m)*(m*(1 - m)/v - 1))",
        hyper={"m": UNIT, "v": "(0, m*(1 - m))"},
        values={"m": 0.4, "v": 0.03},  # the shapes are 2.8 and 4.2
    )
    assert model.fit({"x": [1, 0, 1, 1]}).log_predictive({"x": 1}) == pytest.approx(math.log(5.8 / 11))


def test_a_direction_in_degrees():
    model = Model(
        **one("exp(cos(pi*(x - t)/180))/(360*besseli(0, 1))", "(0, 360)", t="(0, 360)"),
        prior="exp(c*cos(pi*(t - m)/180))/(360*besseli(0, c))",
        hyper={"c": POSITIVE, "m": "(0, 360)"},
        values={"c": 1, "m": 200},
    )
    assert dict(model.fit({"x": [290]}).hyper) == pytest.approx({"c": math.sqrt(2), "m": 245})


def test_ends_that_move_with_a_square_root():
    keys = one("1/(2*sqrt(v))", "(-sqrt(v), sqrt(v))", v="(b, oo)")
    model = Model(**keys, **SHAPES, prior="a*b^a/v^(a + 1)")
    assert dict(model.fit({"x": [1, -3]}).hyper) == pytest.approx({"a": 3.5, "b": 9})


@pytest.mark.parametrize(
    ("keys", "at", "density"),
    [
        (one("t*exp(-t*Max(x - 1, 0))/(1 + t)", POSITIVE, t=POSITIVE), {"t": 3}, 3 / 4),
        (
            one("Gamma(shape=k, mean=m)", POSITIVE, k=POSITIVE, m=POSITIVE),
            {"k": 2, "m": 4},
            math.exp(-1 / 4) / 8,
        ),
    ],
    ids=["a hinge", "a gamma by its mean"],
)
def test_the_natural_prior_obeys_bayes_rule(keys, at, density):
    before = Model(**keys).fit({"x": []})
    after = before.update({"x": [0.5]})
    joint = after.log_density(at) + after.log_evidence
    assert joint - before.log_density(at) == pytest.approx(math.log(density))


@pytest.mark.slow
def test_two_proportions_inside_one_logarithm():
    keys = one("(p*s + (1 - p)/10)^x*(1 - p*s - (1 - p)/10)^(1 - x)", "0..1", p=UNIT, s=UNIT)
    p, s = sp.symbols("p s")
    hit = p * s + (1 - p) / 10
    exact = sp.integrate(sp.expand(12 * p * (1 - p) * s * hit**2 * (1 - hit)), (p, 0, 1), (s, 0, 1))
    found = Model(**keys, prior="12*p*(1 - p)*s").fit({"x": [1, 0, 1]}).log_evidence
    assert found == pytest.approx(math.log(exact), rel=1e-10)
