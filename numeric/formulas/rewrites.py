"""Identities that keep float64 in range and its error bound tight.

They buy speed only: the bound judges each result, and Arb starts from the formula as it was given. So
a rule need not prove its condition. Where `when` fails, its right side is undefined and is rejected.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import sympy as sp
from sympy import besseli, besselk, erf, erfc, exp, gamma, log, lowergamma, uppergamma
from sympy.logic.boolalg import Boolean

from birdsall.derive.nodes import LogSumExp
from birdsall.numeric.formulas import primitives as fn
from birdsall.numeric.formulas.primitives import loggamma

Binding = dict[sp.Expr, sp.Expr]
Argument = Callable[[sp.Expr], sp.Expr | None]  # the argument of a factor, if it calls a given function
u, v, d, p, q, rest = VARIABLES = sp.symbols("u v d p q rest", cls=sp.Dummy)

_MOST_PAIRED = 24  # terms of one kind in a sum: the search for a pair is quadratic
_LOG_FORMS = (exp, gamma, sp.factorial, sp.beta, sp.binomial, besseli, besselk, erfc, lowergamma, uppergamma)


def _same_shape(pattern: sp.Expr, expr: sp.Expr) -> Binding | None:
    """Match argument by argument. A sum in a pattern is a number plus one term."""
    if pattern in VARIABLES:
        return {pattern: expr}
    if pattern.is_Atom or not isinstance(expr, pattern.func):
        return {} if pattern == expr else None
    parts = (pattern.as_coeff_Add(), expr.as_coeff_Add()) if pattern.is_Add else (pattern.args, expr.args)
    if len(parts[0]) != len(parts[1]):
        return None
    binding: Binding = {}
    for inner in map(_same_shape, *parts):
        if inner is None:
            return None
        binding |= inner
    return binding


def _factor_with_log_form(pattern: sp.Expr, expr: sp.Expr) -> Binding | None:
    """In log(u**p * v), a factor u whose logarithm has a form of its own."""
    if not isinstance(expr, log):
        return None
    product = expr.args[0]
    for factor in sp.Mul.make_args(product):
        base, power = factor.args if factor.is_Pow else (factor, sp.S.One)
        if isinstance(base, _LOG_FORMS) and base is not product:
            return {u: base, p: power, v: sp.Mul(*(f for f in sp.Mul.make_args(product) if f is not factor))}
    return None


def _is_steep(term: sp.Expr) -> bool:
    """Whether the term is positive, and has a factor whose logarithm has a form of its own."""
    factors = sp.Mul.make_args(term)
    plain = [factor for factor in factors if not isinstance(factor, _LOG_FORMS)]
    return len(plain) < len(factors) and all(factor.is_positive for factor in plain)


def _steep_terms(pattern: sp.Expr, expr: sp.Expr) -> Binding | None:
    """The two terms of log(u + v) or of log(u - v), if both may leave the range of float64."""
    terms, sign = sp.Add.make_args(expr.args[0]), pattern.args[0].coeff(v)
    for first, second in permutations(terms) if len(terms) == 2 else ():
        if _is_steep(first) and _is_steep(sign * second):
            return {u: first, v: sign * second}
    return None


def _loggamma_argument(factor: sp.Expr) -> sp.Expr | None:
    if isinstance(factor, (loggamma, sp.loggamma)):
        return factor.args[0]
    if isinstance(factor, log) and isinstance(inner := factor.args[0], (gamma, sp.factorial)):
        return inner.args[0] + int(isinstance(inner, sp.factorial))
    return None


def _log_argument(factor: sp.Expr) -> sp.Expr | None:
    return factor.args[0] if isinstance(factor, log) and not isinstance(factor.args[0], _LOG_FORMS) else None


def _multiples(argument: Argument, expr: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Expr, sp.Expr]]:
    """Each term of a sum that is a multiple of one call of a function: (term, multiplier, argument)."""
    for term in expr.args:
        factors = sp.Mul.make_args(term)
        calls = [factor for factor in factors if argument(factor) is not None]
        if len(calls) == 1:
            yield term, sp.Mul(*(f for f in factors if f is not calls[0])), argument(calls[0])


def _terms(expr: sp.Expr) -> set[sp.Expr]:
    return set(sp.Add.make_args(expr))


def _nearest_pair(argument: Argument, expr: sp.Expr) -> Binding | None:
    """Of the terms p*f(v + d) and q*f(v) of a sum that would cancel for small d, those of simplest d."""
    found: list[tuple[Any, ...]] = []
    for high, low in permutations(list(_multiples(argument, expr))[:_MOST_PAIRED], 2):
        step = high[2] - low[2]
        shared = {term for term in _terms(high[2]) & _terms(low[2]) if not term.is_number}
        falls = step.is_nonpositive or all(term.could_extract_minus_sign() for term in _terms(step))
        wider = len(_terms(high[2])) >= len(_terms(low[2])) or step.is_nonnegative
        opposed = _terms(_spread(high[1])) & _terms(_spread(-low[1]))
        if shared and opposed and wider and not falls:
            unshared = 0 if step.is_number else len(_terms(low[2]) - _terms(high[2]))
            found.append((unshared, len(_terms(step)) - len(shared), len(found), high, low, step))
    if not found:
        return None
    *_, high, low, step = min(found)
    others = sp.Add(*(term for term in expr.args if term not in (high[0], low[0])))
    return {p: _spread(high[1]), q: _spread(low[1]), v: low[2], d: step, rest: others}


def _spread(multiplier: sp.Expr) -> sp.Expr:
    """-(a + n)/2 as -a/2 - n/2, so that the terms of two multipliers can cancel."""
    number, other = multiplier.as_coeff_Mul()
    return sp.Add(*(number * term for term in sp.Add.make_args(other)))


def _opposite_loggammas(pattern: sp.Expr, expr: sp.Expr) -> Binding | None:
    return _nearest_pair(_loggamma_argument, expr)


def _opposite_logs(pattern: sp.Expr, expr: sp.Expr) -> Binding | None:
    return _nearest_pair(_log_argument, expr)


@dataclass(frozen=True)
class Rule:
    """`before` equals `after` wherever `when` holds. `match` finds the variables of `before` in a formula."""

    name: str
    before: sp.Expr
    after: sp.Expr
    when: Boolean = sp.true
    match: Callable[[sp.Expr, sp.Expr], Binding | None] = _same_shape

    def apply(self, expr: sp.Expr) -> sp.Expr | None:
        binding = self.match(self.before, expr) if isinstance(expr, self.before.func) else None
        return None if binding is None else self.after.xreplace(binding)


def _log(argument: sp.Expr) -> sp.Expr:
    return log(argument, evaluate=False)


_POSITIVE = (u > 0) & (v > 0)
_BOTH_POSITIVE = (v > 0) & (v + d > 0)
_BINOMIAL = loggamma(u + 1) - loggamma(v + 1) - loggamma(u - v + 1)
_GAP = log(v) - log(u)
_RISE = (v - sp.S.Half) * fn.log1p(d / v) + d * (log(v + d) - 1) + fn.stirling(v + d) - fn.stirling(v)

# Every float64 program needs these: they remove the functions that overflow.
IN_RANGE = (
    Rule("log-of-product", _log(u**p * v), p * _log(u) + log(v), _POSITIVE, _factor_with_log_form),
    Rule("log-of-exp", _log(exp(u)), u),
    Rule("log-gamma", _log(gamma(u)), loggamma(u), u > 0),
    Rule("log-factorial", _log(sp.factorial(u)), loggamma(u + 1), u > -1),
    Rule("log-beta", _log(sp.beta(u, v)), loggamma(u) + loggamma(v) - loggamma(u + v), _POSITIVE),
    Rule("log-binomial", _log(sp.binomial(u, v)), _BINOMIAL, (v > -1) & (u > -1) & (u - v > -1)),
    Rule("log-bessel-i0", _log(besseli(0, u)), fn.logi0e(u) + abs(u)),
    Rule("log-bessel-i", _log(besseli(u, v)), fn.logive(u, v) + v, (u > -1) & (v > 0)),
    Rule("log-bessel-k", _log(besselk(u, v)), fn.logkve(u, v) - v, v > 0),
    Rule("log-erfc", _log(erfc(u)), fn.logerfc(u)),
    Rule("log-one-plus-erf", _log(1 + erf(u)), fn.logerfc(-u)),
    Rule("log-one-minus-erf", _log(1 - erf(u)), fn.logerfc(u)),
    Rule("log-two-minus-erfc", _log(2 - erfc(u)), fn.logerfc(-u)),
    Rule("log-lower-gamma", _log(lowergamma(u, v)), fn.loglower(u, v), _POSITIVE),
    Rule("log-upper-gamma", _log(uppergamma(u, v)), fn.logupper(u, v), _POSITIVE),
    Rule("log-cosh", _log(sp.cosh(u)), abs(u) + fn.log1p(exp(-2 * abs(u))) - log(2)),
    Rule("log-sinh", _log(sp.sinh(u)), u + _log(-fn.expm1(-2 * u)) - log(2), u > 0),
    Rule("softplus", _log(1 + exp(u)), (u + abs(u)) / 2 + fn.log1p(exp(-abs(u)))),
    Rule("log-one-minus-exp", _log(1 - exp(u)), _log(-fn.expm1(u)), u < 0),
    Rule("log-of-sum", _log(u + v), LogSumExp(1, log(u), 1, log(v)), _POSITIVE, _steep_terms),
    Rule("log-of-difference", _log(u - v), log(u) + _log(-fn.expm1(_GAP)), (v > 0) & (u > v), _steep_terms),
    Rule("log-near-one", _log(1 + u), fn.log1p(u), u > -1),
    Rule("exp-minus-one", exp(u) - 1, fn.expm1(u)),
    Rule("one-minus-exp", 1 - exp(u), -fn.expm1(u)),
    Rule("gamma", gamma(u), sp.Piecewise((exp(loggamma(u)), u > 0), (sp.nan, True)), u > 0),
    Rule("bessel-i0", besseli(0, u), exp(fn.logi0e(u) + abs(u))),
    Rule("bessel-i", besseli(u, v), exp(fn.logive(u, v) + v), (u > -1) & (v > 0)),
    Rule("bessel-k", besselk(u, v), exp(fn.logkve(u, v) - v), v > 0),
    Rule("erfc", erfc(u), exp(fn.logerfc(u))),
    Rule("lower-gamma", lowergamma(u, v), exp(fn.loglower(u, v)), _POSITIVE),
    Rule("upper-gamma", uppergamma(u, v), exp(fn.logupper(u, v)), _POSITIVE),
)

# These cost a logarithm or two, and keep the digits of a strong prior or of one step after many.
CANCELLING = (
    Rule(
        "stirling-difference",
        p * loggamma(v + d) + q * loggamma(v) + rest,
        (p + q) * loggamma(v + d) - q * _RISE + rest,
        _BOTH_POSITIVE,
        _opposite_loggammas,
    ),
    Rule(
        "log-difference",
        p * log(v + d) + q * log(v) + rest,
        (p + q) * log(v + d) - q * fn.log1p(d / v) + rest,
        _BOTH_POSITIVE,
        _opposite_logs,
    ),
)

RULES = IN_RANGE + CANCELLING
