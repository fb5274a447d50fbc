"""Each rewrite keeps the value, as mpmath computes it, and fires where it is meant to."""

import random

import mpmath
import pytest
import sympy as sp

from birdsall.derive.nodes import Indicator, LogSumExp
from birdsall.numeric.formulas import primitives as fn
from birdsall.numeric.formulas.evaluate import enclose
from birdsall.numeric.formulas.floats import float_function
from birdsall.numeric.formulas.program import lower
from birdsall.numeric.formulas.rewrites import RULES, VARIABLES, Rule, u, v

SIZES = [sp.Rational(text) for text in ("1e-12", "0.003", "0.4", "0.999", "1", "2.5", "7.25")]
a, b, x, s = sp.symbols("a b x s", positive=True)
n = sp.Symbol("n", integer=True, nonnegative=True)
DEFINITIONS = {
    fn.loggamma: sp.loggamma,
    fn.log1p: lambda x: sp.log(1 + x),
    fn.expm1: lambda x: sp.exp(x) - 1,
    fn.stirling: lambda x: sp.loggamma(x) - (x - sp.S.Half) * sp.log(x) + x - sp.log(2 * sp.pi) / 2,
    fn.logerfc: lambda x: sp.log(sp.erfc(x)),
    fn.logi0e: lambda x: sp.log(sp.besseli(0, x)) - abs(x),
    fn.logive: lambda order, x: sp.log(sp.besseli(order, x)) - x,
    fn.logkve: lambda order, x: sp.log(sp.besselk(order, x)) + x,
    fn.loglower: lambda shape, x: sp.log(sp.lowergamma(shape, x)),
    fn.logupper: lambda shape, x: sp.log(sp.uppergamma(shape, x)),
}


def in_mpmath(expr):
    expr = expr.replace(LogSumExp, lambda *parts: LogSumExp(*parts).plain())
    for primitive, definition in DEFINITIONS.items():
        expr = expr.replace(primitive, definition)
    return sp.lambdify(VARIABLES, expr, "mpmath")


def counterexample(rule):
    source, tested = random.Random(0), 0
    before, after, when = map(in_mpmath, (rule.before, rule.after, rule.when))
    with mpmath.workdps(60):
        while tested < 10:
            point = [mpmath.mpmathify(source.choice(SIZES) * source.choice((1, 1, -1))) for _ in VARIABLES]
            if when(*point):
                tested += 1
                if not abs(before(*point) - after(*point)) <= 1e-30 * (1 + abs(before(*point))):
                    return point
    return None


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_rule_keeps_the_value(rule):
    assert counterexample(rule) is None


@pytest.mark.parametrize(
    "rule",
    [Rule("wrong", sp.log(u + v), sp.log(u) + sp.log(v), (u > 0) & (v > 0)), Rule("sign", sp.sqrt(u**2), u)],
)
def test_a_false_rule_is_caught(rule):
    assert counterexample(rule) is not None


def evidence(count, total):
    return sp.loggamma(a + count) - sp.loggamma(a) + a * sp.log(b) - (a + count) * sp.log(b + total)


@pytest.mark.parametrize(
    ("expr", "point"),
    [
        (evidence(n, s), {a: 1e15, b: 1e15, n: 3, s: 2.0}),
        (evidence(n + 1, s + x) - evidence(n, s), {a: 2.0, b: 1.0, n: 1e12, s: 1e12, x: 0.5}),
        (sp.loggamma(n + 3) - sp.loggamma(n + 1), {n: 1e12}),
        (sp.log(sp.besseli(0, x)), {x: 1e150}),
        (sp.log(2 * sp.besseli(a, x) / b), {a: 1e4, b: 3.0, x: 1.0}),
        (sp.log(sp.besselk(a, x)), {a: 1e12, x: 1e10}),
        (sp.log(sp.erfc(x)), {x: 1e6}),
        (sp.log(1 + sp.erf(-x)), {x: 40.0}),
        (sp.log(sp.lowergamma(a, x)), {a: 1e12, x: 1e11}),
        (sp.log(sp.uppergamma(a, x)), {a: 2.5, x: 1e9}),
        (sp.log(sp.beta(a, b) * sp.exp(x)), {a: 1e4, b: 1e4, x: 1e3}),
        (sp.log(sp.cosh(x)) + sp.log(1 + sp.exp(x)), {x: 1e5}),
        (sp.log(sp.erfc(x) - sp.erfc(x + b)), {x: 50.0, b: 0.5}),
        (sp.log(a * sp.exp(-x) + sp.gamma(b) * sp.exp(-2 * x)), {a: 2.0, b: 500.0, x: 2e3}),
        (LogSumExp(1, x + sp.log(Indicator(x < 1)), 1, b), {x: 5.0, b: 2.0}),
        (x + sp.loggamma(1000), {x: 1.0}),
    ],
    ids=str,
)
def test_float64_stays_in_range_with_a_tight_bound(expr, point):
    [(value, error)] = float_function([expr], list(point))(*point.values())
    assert (
        abs(enclose(expr, point, tolerance=1e-25) - float(value))
        <= float(error)
        <= 1e-12 * max(1, abs(value))
    )


def test_programs_hold_no_names_and_share_subexpressions():
    evil = sp.Symbol("__import__('os')", positive=True)
    first, second = (lower([sp.log(y + 1) * (y + 1), sp.sqrt(y + 1)], [y]) for y in (x, evil))
    assert first == second
    assert [step.op for step in first.instructions].count("add") == 1
