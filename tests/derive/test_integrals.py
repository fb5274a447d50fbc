from dataclasses import replace

import mpmath as mp
import pytest
import sympy as sp

from birdsall.derive.algebra.logs import split_log
from birdsall.derive.integrals.integrate import expectation, log_integral
from birdsall.derive.integrals.rules import COEFFICIENTS, HIGH, LOW, SHIFT, rules, u
from birdsall.derive.language.formula import parse_formula
from birdsall.derive.language.model import read_spec
from birdsall.derive.nodes import LogIntegral
from birdsall.derive.records import POSITIVE

GRID = [sp.Rational(n, 10) for n in (13, -40, -17, -10, 10, -60)]


def total(integrand, variable, low, high, integer, breaks=()):
    """By mpmath alone."""
    function = sp.lambdify(variable, integrand, "mpmath")
    low, high = (mp.mpf(str(sp.N(end, 20)).replace("oo", "inf")) for end in (low, high))
    return float(mp.nsum(function, [low, high]) if integer else mp.quad(function, [low, *breaks, high]))


def mass(rule):
    """The row's mass at the first coefficients from a grid that it admits."""
    ends = {LOW: sp.Integer(1), HIGH: 1 + (rule.width or sp.Integer(4)), SHIFT: sp.Rational(5, 2)}
    for values in sp.utilities.iterables.variations(GRID, len(rule.functions), repetition=True):
        read = dict(zip(COEFFICIENTS, values, strict=False))
        parameters = {key: (value.subs(read), domain) for key, (value, domain) in rule.parameters.items()}
        if all(gap.subs(read) == 0 for gap in rule.fixed) and all(
            v > 0.5 for v, d in parameters.values() if d == POSITIVE
        ):
            log = sp.Add(*(c * f for c, f in zip(values, rule.functions, strict=True))) + rule.log_constant
            log = log.xreplace({key: value for key, (value, _) in parameters.items()} | ends)
            log = log.replace(lambda node: isinstance(node, sp.erfc), lambda node: sp.erfc(*node.args))
            return total(sp.exp(log), u, *(end.xreplace(ends) for end in rule.ends), rule.integer)
    raise AssertionError("the grid has no admissible point")


@pytest.mark.parametrize("rule", rules(), ids=lambda rule: rule.name)
def test_every_rule_has_mass_one(rule):
    assert mass(rule) == pytest.approx(1, rel=1e-9)


def test_a_false_rule_would_be_caught():
    rule = next(rule for rule in rules() if rule.name == "gamma")
    a, _ = rule.parameters
    assert mass(replace(rule, log_constant=rule.log_constant.subs(a, a + 1))) != pytest.approx(1, rel=1e-3)


def problem(text, domain, a="(0, oo)"):
    spec = read_spec({"likelihood": text, "observed": {"x": domain}, "known": {"a": a}})
    return spec, *spec.observed, *spec.known, split_log(spec.density, spec.domains)


@pytest.mark.parametrize(
    ("text", "domain"),
    [
        ("x^a*exp(-2*x^3)", "(0, oo)"),
        ("exp(-a/x)/x^3", "(0, oo)"),
        ("exp(2*x)/(1 + a*exp(x))^3", "(-oo, oo)"),
        ("exp(-(log(x) - a)^2)", "(0, oo)"),
        ("(x - 1)^a*(4 - x)^2", "(1, 4)"),
        ("1/(a + (x - 1)^2)^2", "(-oo, oo)"),
        ("exp(-x^2 - a*Abs(x - 1))", "(-oo, oo)"),
        ("exp(-(x + a)^2)", "(-oo, 1)"),
        ("exp(-x^2 + a*x)", "(-3, -1)"),
        ("(1 + x^2)^2*exp(-(x - a)^2)", "(-oo, oo)"),
        ("x^a*exp(-x)", "(2, 5)"),
        ("Piecewise((a, x < 1), (exp(-a*x), True))", "(0, oo)"),
        ("exp(-a*x) + x^a*exp(-3*x)", "(0, oo)"),
        ("a^x/factorial(x)", "0..oo"),
        ("a^x*binomial(300, x)/2^300", "0..300"),
        ("(a/(1 + a))^x", "3..oo"),
        ("sqrt(x + a)", "1..5"),
    ],
)
def test_a_closed_form_agrees_with_quadrature(text, domain):
    spec, x, a, log = problem(text, domain)
    result, ends = log_integral(log, spec.observed, spec.known), spec.observed[x]
    assert not result.log_value.has(LogIntegral)
    breaks = [1] if ends.low < 1 < ends.high else []
    expected = total(spec.density.subs(a, 1.5), x, ends.low, ends.high, ends.integer, breaks)
    assert float(sp.exp(result.log_value.subs(a, sp.Rational(3, 2)).evalf())) == pytest.approx(
        expected, rel=1e-9
    )


@pytest.mark.parametrize(
    ("text", "domain"),
    [
        ("exp((a - 1)*x - exp(2*(a - 1)*x))", "(-oo, oo)"),
        ("exp((1 - a)*x)*(1 - exp((1 - a)*x))^a", "(0, oo)"),
        ("x^(-a)*exp(-x^(1 - a))", "(1, oo)"),
        ("exp(-x^(a - 1))", "(0, oo)"),
    ],
)
def test_a_change_of_variable_whose_sign_only_the_domain_gives(text, domain):
    spec, x, a, log = problem(text, domain, a="(1, oo)")
    found, ends = log_integral(log, spec.observed, spec.known).log_value, spec.observed[x]
    assert not found.has(LogIntegral)
    expected = total(
        spec.density.subs(a, 3), x, max(ends.low, -30), 3 if ends.low < 0 else ends.high, False, [1]
    )
    assert float(sp.exp(found.subs(a, 3))) == pytest.approx(expected, rel=1e-9)


def test_a_rule_carries_its_condition():
    spec, _, a, log = problem("x^(-a)", "(1, oo)")
    condition = log_integral(log, spec.observed, spec.known).converges_when
    assert [bool(condition.subs(a, value)) for value in (0.5, 1, 1.5)] == [False, False, True]


def test_a_divergent_integral_is_infinite():
    spec, _, _, log = problem("exp(a*x)", "(0, oo)")
    assert log_integral(log, spec.observed, spec.known).log_value == sp.oo


def test_what_no_rule_reaches_stays_an_integral():
    spec, _, _, log = problem("a^x/gamma(x)", "(0, oo)")
    assert log_integral(log, spec.observed, spec.known).log_value.has(LogIntegral)


def test_a_mean_that_does_not_exist_is_not_given():
    spec, x, a, log = problem("exp(-1/x)/(x^(a + 1)*gamma(a))", "(0, oo)")
    mean = expectation(x, log, spec.observed, spec.known)
    assert (mean.subs(a, 3), mean.subs(a, 1)) == (sp.S.Half, sp.oo)


def test_a_point_mass_is_counted():
    spec, x, a, _ = problem("1", "(-oo, oo)")
    density = parse_formula("DiracDelta(x - a)/4 + 3*exp(-x^2)/(4*sqrt(pi))", {"x": x, "a": a}, "prior")
    assert expectation(x, split_log(density, spec.domains), spec.observed, spec.known) == a / 4
