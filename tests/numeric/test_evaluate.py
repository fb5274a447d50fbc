"""`evaluate` keeps its promise: on each function, at the edges, and on derived formulas at extreme inputs."""

import math
import re
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy as sp
from flint import arb, ctx

from birdsall.derive.errors import AccuracyError, ModelError
from birdsall.derive.language.functions import FUNCTIONS
from birdsall.derive.language.model import read_spec
from birdsall.derive.nodes import Indicator, LogIntegral, LogSumExp
from birdsall.derive.pipeline import derive
from birdsall.numeric.formulas import evaluate as module
from birdsall.numeric.formulas.balls import ball_function, precision
from birdsall.numeric.formulas.evaluate import attempt, enclose, evaluate
from birdsall.numeric.formulas.floats import float_function
from birdsall.numeric.formulas.program import inputs_of

x, y = sp.symbols("x y", real=True)
a = sp.Symbol("a", positive=True)
INF = math.inf

ONE = (
    "sin cos tan cot sec csc asin acos atan floor ceiling Abs sign sinh cosh tanh coth sech csch asinh atanh"
)
ONE += " erf erfc factorial gamma loggamma sqrt exp log"
TWO = "atan2 besseli besselk lowergamma uppergamma Min Max binomial beta"
CALLS = [FUNCTIONS[name](x) for name in ONE.split()] + [FUNCTIONS[name](y, x) for name in TWO.split()]
CALLS += [
    sp.acosh(y),
    sp.zeta(y),
    sp.polygamma(0, x),
    sp.polygamma(2, x),
    x**y,
    x**-7,
    y ** sp.Rational(5, 2),
]
CALLS += [sp.E * sp.pi * x / 3 + sp.EulerGamma, sp.uppergamma(-y, x), sp.gamma(-y), sp.besseli(1, -x)]


@pytest.mark.parametrize("expr", CALLS, ids=str)
def test_each_function_agrees_with_sympy(expr):
    expected = float(expr.evalf(30, subs={x: sp.Rational(3, 8), y: sp.Rational(11, 4)}))
    assert evaluate(expr, {x: 0.375, y: 2.75}, 1e-15) == pytest.approx(expected, rel=2e-15)
    values = evaluate(expr, {x: np.full(2, 0.375), y: np.full(2, 2.75)})
    assert values == pytest.approx([expected] * 2, rel=1e-10)


@pytest.mark.parametrize(
    ("expr", "point", "expected"),
    [
        (x * sp.log(y), (0.0, 0.0), 0.0),
        (x * sp.log(y) / 3 + sp.pi, (0.1, 0.0), -INF),
        (x**y, (0.0, 0.0), 1.0),
        (x**y, (-2.0, 3.0), -8.0),
        (sp.atan2(x, y), (0.0, 0.0), 0.0),
        (sp.atan2(x, y), (-0.0, -1.0), math.pi),
        (sp.log(sp.Max(x, y)), (1.0, -INF), 0.0),
        (sp.Min(x, y) * sp.pi, (INF, INF), INF),
        (sp.exp(x) + 1 / y, (-INF, INF), 0.0),
        (sp.exp(x), (1e300, 0.0), INF),
        (sp.exp(x), (-1e300, 0.0), 0.0),
        (LogSumExp(1, x, 2, sp.log(y)), (-INF, 0.0), -INF),
        (LogSumExp(0.5, x, 0.5, y), (1e9, 1e9), 1e9),
        (LogSumExp(y, x, 1, 0), (1e9, 0.0), 0.0),
        (Indicator(x > 0) * sp.log(x), (-1.0, 0.0), 0.0),
        (sp.log(Indicator(x > y)), (0.0, 0.0), -INF),
        (Indicator(x / 3 + y / 3 <= 1), (1.0, 2.0), 1.0),
        (Indicator(x <= sp.Rational(1, 10)), (0.1, 0.0), 0.0),
        (Indicator((x > 0) & (sp.log(x) < 1)), (-1.0, 0.0), 0.0),
        (sp.Piecewise((x, sp.sin(x) > sp.sin(y)), (y, True)), (1.0, 1.0), 1.0),
        (sp.log(sp.binomial(x, y)), (3.0, 5.0), -INF),
    ],
    ids=str,
)
def test_edges(expr, point, expected):
    assert evaluate(expr, {x: point[0], y: point[1]}) == expected
    assert evaluate(expr, {x: np.array([point[0]]), y: np.array([point[1]])}) == expected


@pytest.mark.parametrize("point", [(5000.5, 100.0), (5000.5, 4200.0), (5000.5, 4990.0), (5000.5, 9000.0)])
def test_large_orders_agree_with_mpmath(point):
    order, end = map(mpmath.mpf, point)
    with mpmath.workdps(40):
        expected = {sp.lowergamma: mpmath.gammainc(order, 0, end), sp.uppergamma: mpmath.gammainc(order, end)}
        expected |= {sp.besseli: mpmath.besseli(order, end, maxterms=10**5)}
        expected |= {sp.besselk: mpmath.besselk(order, end)} if end == 100 else {}
        for function, value in expected.items():
            found = evaluate(sp.log(function(x, y)), {x: point[0], y: point[1]}, 1e-15)
            assert found == pytest.approx(float(mpmath.log(value)), rel=2e-15)


@pytest.mark.parametrize("end", [1.0, 1e11, 0.99999e12, 1e12, 1e13])
def test_huge_incomplete_gammas_follow_their_recurrence(end):
    step = sp.log(sp.lowergamma(a + 1, x) + x**a * sp.exp(-x)) - sp.log(a * sp.lowergamma(a, x))
    assert evaluate(step, {a: 1e12 + 0.25, x: end}) == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize(
    ("function", "sign"), [(sp.besseli, 1), (sp.besselk, -1), (sp.uppergamma, -1)], ids=str
)
def test_a_huge_argument_may_be_a_ball(function, sign):
    found = evaluate(sp.log(function(a, x)), {a: arb(90, 1e-28), x: arb(1e150, 1e120)})
    assert found == pytest.approx(sign * 1e150, rel=1e-10)


@pytest.mark.parametrize("start", [0.5, 1.0, 3.0])
def test_zeta_of_a_huge_argument_is_its_first_term(start):
    found = evaluate(sp.log(sp.zeta(a, x)), {a: 1e30, x: start})
    assert found == pytest.approx(-1e30 * math.log(start), rel=1e-10)


def test_what_cannot_be_known_is_refused():
    with pytest.raises(AccuracyError, match=r"undefined.*x = -1\.0"):
        evaluate(sp.log(x), {x: np.array([1.0, -1.0])})
    with pytest.raises(AccuracyError, match="wider tolerance"):
        evaluate(Indicator(sp.sin(x) > sp.sin(y)), {x: 1.0, y: 1.0})
    with pytest.raises(AccuracyError, match="wider tolerance"):
        evaluate(x - 1e9, {x: arb(1e9, 1e-3)})
    with pytest.raises(AccuracyError, match="float64 cannot hold"):
        evaluate(x / 3, {x: 1.0}, tolerance=1e-20)
    with pytest.raises(ModelError, match="no value was given for y"):
        evaluate(x + y, {x: 1.0})
    assert evaluate(x - 1e9, {x: arb(1e9, 1e-3)}, tolerance=0.01) == 0


def test_a_floor_of_zero_makes_the_tolerance_relative():
    assert evaluate(1 - sp.cos(x), {x: np.array([1e-30])}, floor=0.0) == pytest.approx(
        5e-61, rel=1e-10, abs=0
    )
    assert evaluate(sp.sin(x) ** 2 + sp.cos(x) ** 2 - 1, {x: 1.0}, floor=0.0) == 0


def test_inputs_of_every_kind_broadcast():
    big = 2**60
    found = evaluate(x - y, {x: np.array([[big + 1], [big + 2]]), y: np.array([big, big - 2])})
    assert found.tolist() == [[1, 3], [2, 4]]
    assert evaluate(x * y, {x: np.arange(6, dtype=np.float32)[::2], y: Fraction(1, 2)}).tolist() == [0, 1, 2]
    assert evaluate(x + y, {x: [1.0, 2.0], y: np.array([arb(1), arb(2)])}).tolist() == [2, 4]
    assert evaluate(x + y, {x: np.empty((0, 3)), y: 1}).shape == (0, 3)
    assert np.isnan(attempt(x + 1, {x: (np.ones(2), np.array([0.0, 1e-3]))})).tolist() == [False, True]


def test_only_the_hard_elements_reach_arb(monkeypatch):
    certified, seen = module._certified, []
    monkeypatch.setattr(module, "_certified", lambda *given: seen.append(given[1][x]) or certified(*given))
    values = np.ones(40_000)
    values[33_333] = 1e9
    assert evaluate((x + 1) ** 2 - x**2 - 2 * x, {x: values}) == pytest.approx(1, rel=1e-10)
    assert seen == [1e9]


def test_integrals_are_computed_only_where_they_are_needed():
    t = sp.Symbol("t", positive=True)
    expr = sp.Piecewise((LogIntegral(-x * t**2, (t, 0, sp.oo)), x > 0), (0, True))
    expected = [0.0, math.log(math.pi / 8) / 2]
    assert evaluate(expr, {x: np.array([-1.0, 2.0])}) == pytest.approx(expected, abs=1e-10)
    assert [evaluate(expr, {x: value}) for value in (-1.0, 2.0)] == pytest.approx(expected, abs=1e-10)


def test_threads_keep_their_own_precision():
    function, before = ball_function([sp.log(x) / 3], [x]), ctx.prec

    def accuracy(bits):
        with precision(bits):
            return min(function(arb(k))[0].rel_accuracy_bits() for k in range(2, 400))

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(accuracy, [64, 1024] * 8))
    assert max(found[::2]) < 70 and min(found[1::2]) > 1000 and ctx.prec == before


def _keys(density, prior, observed, unknown, real=""):
    names = [name for name in "abckm" if name in re.findall(r"\w+", prior)]
    hyper = {name: "(-oo, oo)" if name in real else "(0, oo)" for name in names}
    return {
        "density": density,
        "prior": prior,
        "observed": {"x": observed},
        "unknown": unknown,
        "hyper": hyper,
    }


RATE, LINE = {"r": "(0, oo)"}, "(-oo, oo)"
GAMMA = "b^a*r^(a - 1)*exp(-b*r)"
MODELS = {
    "erlang": _keys("r^2*x*exp(-r*x)", f"{GAMMA}/gamma(a)", "(0, oo)", RATE),
    "poisson": _keys("r^x*exp(-r)/factorial(x)", f"{GAMMA}/gamma(a)", "0..oo", RATE),
    "geometric": _keys("p*(1 - p)^x", "p^(a - 1)*(1 - p)^(b - 1)/beta(a, b)", "0..oo", {"p": "(0, 1)"}),
    "truncated": _keys("r*exp(-r*x)", f"{GAMMA}/lowergamma(a, 2*b)", "(0, oo)", {"r": "(0, 2)"}),
    "normal": _keys(
        "sqrt(r/(2*pi))*exp(-r*(x - u)^2/2)",
        f"sqrt(k*r/(2*pi))*exp(-k*r*(u - m)^2/2)*{GAMMA}/gamma(a)",
        LINE,
        RATE | {"u": LINE},
        real="m",
    ),
    "direction": _keys(
        "exp(2*cos(x - u))/(2*pi*besseli(0, 2))",
        "exp(c*cos(u - m))/(2*pi*besseli(0, c))",
        "(-pi, pi]",
        {"u": "(-pi, pi]"},
        real="m",
    ),
    "uniform": _keys("1/r", "a*m^a/r^(a + 1)", "(0, r)", {"r": "(m, oo)"}),
}


def extreme_inputs(derivation, count):
    """Up to 1e12 rows at two values, with hyperparameters in 1e-12..1e15 and data of any scale or offset."""
    rng, spec = np.random.default_rng(0), derivation.spec
    (column,) = spec.observed
    inputs = {symbol: 10.0 ** rng.uniform(-12, 15, count) for symbol in spec.hyper}
    scale = 10.0 ** (rng.choice([1, 10, 150], count) * rng.uniform(-1, 1, count))
    rows = scale * rng.uniform(0.5, 2, (3, count)) + rng.choice([0, 0, 1e9], count)
    rows = np.round(rows) if column.is_integer else rows
    half = np.round(10.0 ** rng.uniform(0, 12, count) / 2)
    for item in derivation.factorisation.statistics:
        terms = evaluate(item.term, {column: rows[:2]}) * np.ones((2, count))
        with np.errstate(over="ignore"):
            inputs[item] = half * terms.sum(axis=0) if item.reduction == "sum" else terms.max(axis=0)
    return inputs | {column: rows[2]}


@pytest.mark.parametrize("count", [40, pytest.param(1200, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", MODELS)
def test_no_bound_is_smaller_than_the_true_error(name, count):
    derivation = derive(read_spec(MODELS[name]))
    formulas, inputs = derivation.formulas, extreme_inputs(derivation, count)
    for formula in map(formulas.inline, (formulas.log_evidence, formulas.log_predictive)):
        places = inputs_of(formula)
        [(values, errors)] = float_function([formula], places)(*(inputs[place] for place in places))
        assert np.isfinite(errors).mean() > 0.3
        for i in np.flatnonzero(np.isfinite(errors)):
            ball = enclose(formula, {place: inputs[place][i] for place in places}, tolerance=1e-25)
            with precision(200):
                assert abs(ball - values[i]) <= errors[i], {place: inputs[place][i] for place in places}
