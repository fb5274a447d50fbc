"""Where logarithms of zero meet, a formula has its limit or is refused."""

import math

import mpmath
import numpy as np
import pytest
import sympy as sp

from birdsall import Model
from birdsall.derive.errors import AccuracyError
from birdsall.numeric.formulas.evaluate import evaluate

t, a, b = sp.symbols("t a b", real=True)
k = sp.Symbol("k", integer=True)
REAL = "(-oo, oo)"


def ln(g):
    return sp.log(abs(g))


GAP = ln(t) - ln(sp.exp(t) - 1)  # -t/2 + O(t^2)


@pytest.mark.parametrize(
    ("expr", "at", "side"),
    [
        (GAP + sp.cos(t), 0, 1),
        ((a + b) * ln(t) - (a + b) * ln(sp.sinh(3 * t)), 0, -1),
        (ln(1 - sp.cos(a * t)) - 2 * ln(sp.erf(t)), 0, 1),
        (ln(t**2 - sp.sin(t) ** 2) - 4 * ln(sp.tanh(b * t)), 0, 1),
        (sp.log(1 - t) - sp.log(1 - t**a), 1, -1),
        (a * sp.log(t) - 3 * sp.log(sp.exp(2 * t) - 1), 0, 1),  # they cancel only because a = 3
        (sp.Piecewise((ln(t) - ln(sp.sin(2 * t)), a > 0), (0, True)), 0, 1),
        (ln(2 * t - 1) - ln(sp.log(2 * t)) + ln(a - 3) - ln(a**2 - 9), 0.5, 1),
    ],
    ids=str,
)
def test_the_limit_is_the_value_close_by(expr, at, side):
    with mpmath.workdps(200):
        step = mpmath.mpf(10) ** -30
        expected = float(
            sp.lambdify((t, a, b), expr, "mpmath")(at + side * step, 3 + step**2, mpmath.mpf(0.1))
        )
    assert evaluate(expr, {t: float(at), a: 3.0, b: 0.1}) == pytest.approx(expected, abs=1e-14)
    assert evaluate(expr, {t: np.full(2, at), a: 3.0, b: 0.1}) == pytest.approx([expected] * 2, abs=1e-14)


def test_zeros_that_do_not_cancel_leave_an_infinity():
    powers = np.array([0.5, 1.0, 1.5])
    found = evaluate(a * ln(t) - ln(sp.sin(t)), {t: 0.0, a: powers})
    assert found.tolist() == [math.inf, 0, -math.inf]


@pytest.mark.parametrize(
    "expr",
    [
        GAP / t,  # its limit is -1/2, which lies in the terms that a first coefficient leaves out
        GAP * sp.cot(t),
        GAP / a,
        sp.sign(GAP),
        sp.floor(GAP),
        sp.Piecewise((1, GAP < 0), (0, True)),
        ln(a * t + t**2) - ln(a * t + 2 * t**2),  # 0 for any other a, but -ln 2 here
        sp.log(-(t**2)) - sp.log(sp.sin(t) ** 2),
        sp.log(t) - sp.log(-sp.sin(t)),
        ln(t + 2 * abs(t)) - ln(t),
        ln(t + sp.sqrt(t)) - ln(t),
        ln(k) - ln(sp.exp(k) - 1),
    ],
    ids=str,
)
def test_what_the_first_coefficients_do_not_settle_is_refused(expr):
    with pytest.raises(AccuracyError):
        evaluate(expr, {t: 0.0, a: 0.0, k: 0})


@pytest.mark.parametrize(
    "expr",
    [(1 + a * t) ** (1 / t), (1 + 1 / t) * sp.log(1 + a * t), t * sp.gamma(t), sp.sin(t) * sp.coth(t)],
    ids=str,
)
def test_a_zero_does_not_swallow_a_pole(expr):
    for zero in (0.0, np.zeros(2)):
        with pytest.raises(AccuracyError, match="undefined"):
            evaluate(expr, {t: zero, a: 2.0})


def test_a_sweep_does_not_invent_a_generalised_pareto_prior_of_shape_zero():
    prior = {"prior": "(1 + a*t)^(-1/a - 1)", "hyper": {"a": "[0, oo)"}, "values": {"a": 1}}
    posterior = Model("t*exp(-t*x)", observed={"x": "(0, oo)"}, unknown={"t": "(0, oo)"}, **prior).fit([2.0])
    with pytest.raises(AccuracyError):
        posterior.sweep(a=[0, 1])


def test_a_posterior_density_has_no_hole_at_zero():
    keys = {"observed": {"x": "(0, 1)"}, "unknown": {"t": REAL}, "prior": "exp(-t^2/2)/sqrt(2*pi)"}
    posterior = Model("t*exp(t*x)/(exp(t) - 1)", **keys).fit([0.25, 0.5])

    def joint(t):
        return mpmath.npdf(t) * mpmath.exp(0.75 * t) / mpmath.hyp1f1(1, 2, t) ** 2

    evidence = mpmath.quad(joint, [-12, 0, 12])
    expected = [float(mpmath.log(joint(t) / evidence)) for t in (-1, 0, 1)]
    assert posterior.log_density({"t": [-1, 0, 1]}) == pytest.approx(expected, abs=1e-10)


def test_a_sweep_passes_through_a_flat_prior():
    prior = {"prior": "a*exp(a*t)/(exp(a) - 1)", "hyper": {"a": REAL}, "values": {"a": 1}}
    model = Model("Normal(mean=t, sd=1)", unknown={"t": "(0, 1)"}, **prior)
    expected = float(mpmath.log(mpmath.ncdf(0.75) - mpmath.ncdf(-0.25)))
    assert model.fit([0.25]).sweep(a=[-1, 0, 1]).log_evidence[1] == pytest.approx(expected, abs=1e-10)
