"""Families written in unusual ways, each against a result worked by hand."""

import math

import pytest
import sympy as sp

from birdsall import Model

POSITIVE, REAL, UNIT = "(0, oo)", "(-oo, oo)", "(0, 1)"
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
    ("density", "observed"),
    [
        ("1/(pi*r^2)", {"x": "(-r, r)", "y": "(-sqrt(r^2 - x^2), sqrt(r^2 - x^2))"}),
        ("(x^2 + y^2 < r^2)/(pi*r^2)", {"x": REAL, "y": REAL}),
    ],
    ids=["by its ends", "by a condition"],
)
def test_a_disc_of_unknown_radius(density, observed):
    model = Model(density, observed=observed, unknown={"r": "(b, oo)"}, prior="a*b^a/r^(a + 1)", **SHAPES)
    posterior = model.fit({"x": [3, 1], "y": [-4, 2]})
    assert dict(posterior.hyper) == pytest.approx({"a": 6.5, "b": 5})
    assert posterior.log_evidence == pytest.approx(math.log(2.5 * 1.5**2.5 / (6.5 * 5**6.5 * math.pi**2)))


@pytest.mark.parametrize("x", [2, 3000])
def test_a_bernoulli_prior_on_whether_a_signal_is_present(x):
    model = Model(**one("Normal(mean=h, sd=1)", REAL, h="0..1"), prior="Bernoulli(p)", values={"p": 0.25})
    posterior, absent = model.fit([x]), 3 * math.exp(0.5 - x)  # the posterior odds against
    assert model.verdict == "conjugate"
    assert posterior.hyper["p"] == pytest.approx(1 / (1 + absent))
    present = math.log(0.25) - (x - 1) ** 2 / 2 - math.log(2 * math.pi) / 2
    assert posterior.log_evidence == pytest.approx(present + math.log1p(absent), rel=1e-12)


@pytest.mark.slow
def test_two_proportions_inside_one_logarithm():
    keys = one("(p*s + (1 - p)/10)^x*(1 - p*s - (1 - p)/10)^(1 - x)", "0..1", p=UNIT, s=UNIT)
    p, s = sp.symbols("p s")
    hit = p * s + (1 - p) / 10
    exact = sp.integrate(sp.expand(12 * p * (1 - p) * s * hit**2 * (1 - hit)), (p, 0, 1), (s, 0, 1))
    found = Model(**keys, prior="12*p*(1 - p)*s").fit({"x": [1, 0, 1]}).log_evidence
    assert found == pytest.approx(math.log(exact), rel=1e-10)


@pytest.mark.parametrize(
    ("density", "x", "unknown"),
    [
        ("Gamma(shape=k, mean=m)", "(0, oo)", {"k": "(0, oo)", "m": "(0, oo)"}),
        ("k*x^(k - 1)/m^k", "(0, m)", {"k": "(0, oo)", "m": "(0, oo)"}),
        ("1/(2*sqrt(m))", "(-sqrt(m), sqrt(m))", {"m": "(0, oo)"}),
        ("m*exp(-m*Max(x - 1, 0))/(1 + m)", "(0, oo)", {"m": "(0, oo)"}),
    ],
)
def test_the_natural_prior_is_proper_and_obeys_bayes_rule(density, x, unknown):
    model = Model(density, observed={"x": x}, unknown=unknown)
    point, rows = {"k": 1.5, "m": 9.0}, [0.5, 2.5]
    at = {name: point[name] for name in unknown}
    numbers = {model.symbols[name]: value for name, value in at.items()}
    log_likelihood = sum(
        float(sp.log(model.spec.density.subs(numbers | {model.symbols["x"]: row}))) for row in rows
    )
    before, after = model.fit([]), model.fit(rows)
    assert before.log_density(at) + log_likelihood - after.log_density(at) == pytest.approx(
        after.log_evidence
    )


@pytest.mark.slow
def test_a_prior_written_with_a_correlation_reproduces():
    model = Model(
        "Normal(mean=u + w*t, sd=1)",
        prior="Normal(u, mean=m, sd=s) * Normal(w, mean=k + rho*z*(u - m)/s, var=z^2*(1 - rho^2))",
        covariates={"t": REAL},
        unknown={"u": REAL, "w": REAL},
        hyper={"s": POSITIVE, "z": POSITIVE, "rho": "(-1, 1)", "m": REAL, "k": REAL},
        values={"s": 1, "z": 1, "rho": 0, "m": 0, "k": 0},
    )
    # The design is orthogonal, so each coefficient is a normal mean with two rows.
    hyper = model.fit({"t": [-1.0, 1.0], "x": [1.0, 4.0]}).hyper
    assert hyper == pytest.approx({"s": 3**-0.5, "z": 3**-0.5, "rho": 0, "m": 5 / 3, "k": 1})
