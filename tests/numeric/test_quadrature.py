"""Numerical integrals and sums, against closed forms that mpmath evaluates."""

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from flint import arb
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Abs, cos, exp, log, loggamma, oo, pi

from birdsall import AccuracyError, ModelError
from birdsall.derive.nodes import Indicator, LogIntegral, LogSumExp, Statistic
from birdsall.numeric.formulas.balls import precision
from birdsall.numeric.quadrature import integrate
from birdsall.numeric.quadrature.integrate import log_integral

t, v, w, a, b, c = sp.symbols("t v w a b c", positive=True)
x, y, z, m = sp.symbols("x y z m", real=True)
k = sp.Symbol("k", integer=True)
n, S = Statistic("n", sp.S.One, nonnegative=True), Statistic("S", x, real=True)
TOLERANCE = 2.5e-11
lg = mp.loggamma


def line(integrand):
    return LogIntegral(integrand, (x, -oo, oo))


def voigt(n, S, m, c):
    place = (S / n - m + 1j * c) * mp.sqrt(n / 2)
    return S**2 / n / 2 + mp.log(mp.pi / c * mp.re(mp.exp(-(place**2)) * mp.erfc(-1j * place)))


def two_levels(n, S, b):
    return mp.log(2 * mp.pi / n) / 2 + lg((n + 1) / 2) - (n + 1) / 2 * mp.log(b - S * S / 2 / n)


def three_levels(n, S, b):
    return mp.log(mp.pi / n / mp.sqrt(0.75)) + lg(n) - n * mp.log(b - S * S / 3 / n)


# name: (integral, its symbols, its value by another road, points)
FAMILIES = {
    "gamma": (
        LogIntegral((n + a - 1) * log(t) - S * t, (t, 0, oo)),
        (n, a, S),
        lambda n, a, S: lg(n + a) - (n + a) * mp.log(S),
        [(10, 2, 3), (0, 1e-3, 1e-3), (0, 1e-8, 1), (1e12, 2, 3e12), (1e18, 1, 1e-200), (1, 1, 1e200)],
    ),
    "beta": (
        LogIntegral((a - 1) * log(t) + (b - 1) * log(1 - t), (t, 0, 1)),
        (a, b),
        lambda a, b: lg(a) + lg(b) - lg(a + b),
        [(0.5, 0.5), (1e-3, 1e-4), (1e12, 3), (5e18, 5e18)],
    ),
    "normal": (
        line(-n * x**2 / 2 + S * x),
        (n, S),
        lambda n, S: S**2 / n / 2 + mp.log(2 * mp.pi / n) / 2,
        [(10, 3), (1e12, 1e24), (1e-200, 0), (1e200, 1e100)],
    ),
    "spike beside the data": (
        line(-n * x**2 / 2 + S * x - log((x - m) ** 2 + c**2)),
        (n, S, m, c),
        voigt,
        [
            (4, 5, 0, 0.7),
            (4, 20, 0, 1e-12),
            (4, 4020, 1e3, 1e-12),
            (4, 4e9 + 20, 1e9, 1e-6),
            (1e12, 1e12, 0, 1),
        ],
    ),
    "kink": (line(-Abs(x - m) / c), (m, c), lambda m, c: mp.log(2 * c), [(0, 1), (1e9, 1e-3)]),
    "heavy tails": (line(-a * log(1 + x**2)), (a,), lambda a: mp.log(mp.beta(0.5, a - 0.5)), [(1,), (0.55,)]),
    "heavy in the logarithm": (
        LogIntegral(-log(t) - log(c**2 + log(t) ** 2), (t, 0, oo)),
        (c,),
        lambda c: mp.log(mp.pi / c),
        [(1,)],
    ),
    "singular inside": (
        line(-a * log(Abs(x - m)) - (x - m) ** 2),
        (a, m),
        lambda a, m: lg((1 - a) / 2),
        [(0.5, 0), (0.5, 3)],
    ),
    "three peaks": (
        LogIntegral(n * cos(3 * x - 1), (x, -pi, pi)),
        (n,),
        lambda n: mp.log(2 * mp.pi * mp.besseli(0, n)),
        [(2,), (1e12,)],
    ),
    "a comb under a wide bell": (
        line(n * cos(x) - (x - 50) ** 2 / 200),
        (n,),
        lambda n: mp.log(mp.sqrt(200 * mp.pi) * mp.besseli(0, n)),
        [(2,), (1e6,)],
    ),
    "two wells": (
        line(-n * x**4 + 2 * S * x**2),
        (n, S),
        lambda n, S: n + mp.log(mp.sqrt(mp.pi / n) * (1 + 3 / (16 * n))),
        [(1e12, 1e12)],
    ),
    "mixture with a spike": (
        line(LogSumExp(1, -((x - m) ** 2) / c**2 - log(c), 2, -(x**2))),
        (m, c),
        lambda m, c: mp.log(3 * mp.sqrt(mp.pi)),
        [(700, 1e-9)],
    ),
    "window": (
        line(log(Indicator((x > 5) & (x < 5 + c))) - x),
        (c,),
        lambda c: mp.log(-mp.expm1(-c)) - 5,
        [(1e-3,)],
    ),
    "edge with no formula": (
        line(log(Indicator(x + exp(x) > 1)) - a * x**2),
        (a,),
        lambda a: mp.log(mp.pi / a / 4) / 2,
        [(1,)],
    ),
    "window with no formula": (
        LogIntegral(log(1 + 999 * Indicator(cos(x - 1) > 1 - c)), (x, -pi, pi)),
        (c,),
        lambda c: mp.log(2 * mp.pi + 1998 * mp.acos(1 - c)),
        [(1e-5,), (1e-10,)],
    ),
    "zeta": (LogIntegral(-a * log(k), (k, 1, oo)), (a,), lambda a: mp.log(mp.zeta(a)), [(1.1,), (30,)]),
    "exponential series": (
        LogIntegral(k * log(a) - loggamma(k + 1), (k, 0, oo)),
        (a,),
        lambda a: a,
        [(0.1,), (50,), (1e12,)],
    ),
    "theta series": (
        LogIntegral(-a * (k - m) ** 2, (k, -oo, oo)),
        (a, m),
        lambda a, m: mp.log(mp.jtheta(3, 0, mp.exp(-a))),
        [(0.5, 1e6), (0.01, 1e6)],
    ),
    "even terms only": (
        LogIntegral(log(Indicator(cos(pi * k) > 0)) - a * k, (k, 0, oo)),
        (a,),
        lambda a: -mp.log(-mp.expm1(-2 * a)),
        [(0.05,)],
    ),
    "long finite sum": (
        LogIntegral(log(k), (k, 1, a)),
        (a,),
        lambda a: mp.log(a * (a + 1) / 2),
        [(10,), (1e9,)],
    ),
    "mean and variance": (
        LogIntegral(-n * x**2 / (2 * v) + S * x / v - b / v - (n / 2 + 2) * log(v), (x, -oo, oo), (v, 0, oo)),
        (n, S, b),
        two_levels,
        [(10, 5, 7), (1, 1, 1), (1e12, 1e12, 1e12), (10, 1e8, 5e14 + 5)],
    ),
    "triangle": (
        LogIntegral((a - 1) * (log(t) + log(v) + log(1 - t - v)), (t, 0, 1), (v, 0, 1 - t)),
        (a,),
        lambda a: 3 * lg(a) - lg(3 * a),
        [(0.5,), (20,)],
    ),
    "sum of integrals": (
        LogIntegral(k * log(t) - t - 2 * loggamma(k + 1) + k * log(a), (k, 0, oo), (t, 0, oo)),
        (a,),
        lambda a: a,
        [(3,)],
    ),
    "tetrahedron": (
        LogIntegral(
            (n - 1) * (log(t) + log(v) + log(w) + log(1 - t - v - w)),
            (t, 0, 1),
            (v, 0, 1 - t),
            (w, 0, 1 - t - v),
        ),
        (n,),
        lambda n: 4 * lg(n) - lg(4 * n),
        [(3,)],
    ),
    "regression": (
        LogIntegral(
            -n * (x**2 + y**2 + x * y) / v + S * x / v - b / v - (n + 2) * log(v),
            *((v, 0, oo), (x, -oo, oo), (y, -oo, oo)),
        ),
        (n, S, b),
        three_levels,
        [(10, 5, 7), pytest.param((1e12, 1e12, 1e12), marks=pytest.mark.slow)],
    ),
}


def cases():
    for name, (*_, points) in FAMILIES.items():
        for point in points:
            values, marks = (point.values[0], point.marks) if hasattr(point, "marks") else (point, ())
            yield pytest.param(name, values, marks=marks, id=f"{name} {values}")


def require_close(name, point):
    node, symbols, exact, _ = FAMILIES[name]
    found = log_integral(node, dict(zip(symbols, point, strict=True)), TOLERANCE)
    with mp.workdps(80), precision(300):
        wanted = arb(mp.nstr(exact(*map(mp.mpf, point)), 70))
        assert abs(found.mid() - wanted) < TOLERANCE and found.rad() <= TOLERANCE


@pytest.mark.parametrize(("name", "point"), list(cases()))
def test_absolute_error_is_within_the_tolerance(name, point):
    require_close(name, point)


def decades(low, high):
    return st.floats(low, high).map(lambda power: 10.0**power)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(decades(-2, 12), st.floats(-30, 30), st.floats(-30, 30), decades(-12, 3))
def test_a_cauchy_prior_of_any_width_at_any_distance(count, mean, centre, width):
    require_close("spike beside the data", (count, count * mean, centre, width))


def test_a_prior_mode_that_the_likelihood_hides_is_counted():
    # The inverse gamma's own peak is near 1e-20, beyond a valley 50 deep, and holds a thousandth of the mass.
    node = LogIntegral(-n * t**2 / 2 + S * t - 2 * log(t) - b / t, (t, 0, oo))
    with mp.workdps(30):
        edges = [-52, -47, -45, -40, -30, -15, -3, -0.5, 0, 0.5, 2]
        area = mp.quad(
            lambda u: mp.exp(-50 * mp.exp(2 * u) + 100 * mp.exp(u) - u - 1e-19 * mp.exp(-u)), edges
        )
    assert float(log_integral(node, {n: 100, S: 100, b: 1e-19})) == pytest.approx(
        float(mp.log(area)), abs=1e-10
    )


def test_a_batch_keeps_its_shape_and_its_errors_hold():
    node, _, exact, _ = FAMILIES["spike beside the data"]
    counts, means = np.array([[1.0], [30.0], [1e6]]), np.linspace(-4, 4, 9)
    values, errors = log_integral(node, {n: counts, S: counts * means, m: 0.5, c: 0.01}, TOLERANCE)
    with mp.workdps(40):
        wanted = [[float(exact(*map(mp.mpf, (N, N * mean, 0.5, 0.01)))) for mean in means] for (N,) in counts]
    assert np.all(np.abs(values - wanted) <= errors + 2e-16 * np.abs(values))
    assert np.all(errors <= 1e-10 * np.maximum(1, np.abs(values)))


def test_an_error_in_an_input_widens_the_answer():
    found = log_integral(FAMILIES["gamma"][0], {n: 1000, a: 1, S: arb(1000, 1e-6)})
    assert 1e-6 < found.rad() < 1e-4


def test_long_literal_numbers_do_not_stall_the_search_for_marks():
    centre, width = sp.Rational(0.3238), sp.Rational(0.0419)
    student = LogIntegral(-log(t) - log(1 + (log(t) - log(centre)) ** 2 / width**2), (t, 0, oo))
    tilted = LogIntegral(centre * log(t) - (log(t) - log(centre)) ** 2 / width, (t, 0, oo))
    assert float(log_integral(student, {})) == pytest.approx(np.log(np.pi * 0.0419), abs=1e-10)
    wanted = 1.3238 * np.log(0.3238) + 1.3238**2 * 0.0419 / 4 + np.log(np.pi * 0.0419) / 2
    assert float(log_integral(tilted, {})) == pytest.approx(wanted, abs=1e-10)


def test_an_empty_range_has_no_mass():
    assert float(log_integral(LogIntegral(-x, (x, a, b)), {a: 2, b: 1})) == -np.inf


def test_an_end_may_turn_out_infinite():
    top = Statistic("top", x, "min", extended_real=True)
    assert float(log_integral(LogIntegral(-t, (t, 0, top)), {top: np.inf})) == pytest.approx(0, abs=1e-11)


@pytest.mark.parametrize(
    "node",
    [
        LogIntegral(-log(t), (t, 0, oo)),
        LogIntegral(-log(t) - t, (t, 0, oo)),
        LogIntegral(t, (t, 0, oo)),
        line(-log(1 + x**2) / 2),
        line(-log(Abs(x - 1)) - x**2),
        LogIntegral(-log(k), (k, 1, oo)),
        LogIntegral(-log(k) * sp.zeta(k), (k, 2, oo)),
        LogIntegral(-(x**2) / v - log(v), (x, -oo, oo), (v, 0, oo)),
        LogIntegral(-t, (t, 0, oo), (v, 0, oo)),
        LogIntegral(-((x - 1) ** 2) / v - 2 * log(v) - v - log(1 + x**2), (x, -oo, oo), (v, 0, oo)),
    ],
    ids=lambda node: str(node.log_integrand),
)
def test_divergence_is_an_error(node):
    with pytest.raises(ModelError, match="diverges"):
        log_integral(node, {})


def test_a_batch_marks_what_it_could_not_do():
    values, errors = log_integral(FAMILIES["gamma"][0], {n: 0, a: 1, S: np.array([1.0, 0.0])})
    assert values[0] == pytest.approx(0, abs=1e-11) and np.isnan(values[1]) and errors[1] == np.inf


def test_a_tail_too_heavy_to_follow_is_refused():
    with pytest.raises(AccuracyError, match="tails"):
        log_integral(FAMILIES["heavy tails"][0], {a: 0.501})


def test_only_a_pass_with_no_estimate_behind_it_is_cut_short(monkeypatch):
    monkeypatch.setattr(integrate, "HOPELESS_SECONDS", -1.0)
    with pytest.raises(AccuracyError, match="may diverge"):
        log_integral(LogIntegral(-log(k), (k, 3, oo)), {})
    require_close("gamma", (1e13, 2, 3e13))  # doubles give a rough value, and Arb the digits


def test_a_formula_that_is_undefined_on_part_of_the_range_is_refused():
    with pytest.raises(AccuracyError, match="undefined"):
        log_integral(line(-(x**2) + sp.sqrt(x - 1)), {})


@pytest.mark.parametrize(
    "weight",
    [
        Indicator(sp.Eq(k, 1000 * sp.floor(k / 1000))),
        Indicator(cos(pi * k / 500) > 1 - 1e-9),
        1 + sp.sign(1000 * sp.floor(k / 1000) - k),
    ],
)
def test_terms_far_apart_are_all_added_or_refused(weight):
    terms = log(weight) - k / 500
    found = log_integral(LogIntegral(terms, (k, 0, 10**5)), {})
    assert float(found) == pytest.approx(-np.log(1 - np.exp(-2)), abs=1e-10)
    with pytest.raises(ModelError, match="too far apart"):
        log_integral(LogIntegral(terms, (k, 0, oo)), {})


def test_four_dimensions_are_refused():
    node = LogIntegral(-log(1 + (x * y * z * m) ** 2), *((symbol, 0, 1) for symbol in (x, y, z, m)))
    with pytest.raises(ModelError, match="3 dimensions"):
        log_integral(node, {})
