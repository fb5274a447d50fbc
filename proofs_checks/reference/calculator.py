"""SymPy expressions as numbers, by walking the tree: nothing is simplified, printed or compiled."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sympy as sp

from birdsall.derive.errors import AccuracyError
from birdsall.derive.nodes import Indicator, LogSumExp
from birdsall.proofs_checks.reference.arithmetic import UNDEFINED, Arithmetic, Number

Values = Mapping[sp.Symbol, Number]
Function = Callable[[Values], Any]

_PLAIN: dict[type, Callable[..., Any]] = {
    sp.Add: lambda first, *rest: sum(rest, first),
    sp.Mul: lambda first, *rest: math.prod(rest, start=first),
    sp.Abs: abs,
    sp.Max: max,
    sp.Min: min,
    sp.Lt: operator.lt,
    sp.Le: operator.le,
    sp.Gt: operator.gt,
    sp.Ge: operator.ge,
    sp.Eq: operator.eq,
    sp.Ne: operator.ne,
    sp.Not: operator.not_,
    sp.And: lambda *truths: all(truths),
    sp.Or: lambda *truths: any(truths),
    sp.ITE: lambda test, yes, no: yes if test else no,
}
_RENAMED = {"Erfc": "erfc", "ceiling": "ceil", "polygamma": "psi", "LambertW": "lambertw"}


class _Constant:
    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self, values: Values) -> Any:
        return self.value


class Calculator:
    """Values of formulas. Where a formula has no real value, one of UNDEFINED is raised.

    >>> x = sp.Symbol("x")
    >>> print(Calculator(Arithmetic(10)).value(sp.gamma(x) ** 2, {x: 0.5}))
    3.14159265358979323846264338328
    """

    def __init__(self, arithmetic: Arithmetic) -> None:
        self.arithmetic = arithmetic

    def value(self, expr: sp.Basic, point: Values) -> Any:
        value = self.function(sp.S(expr), point)({})
        if math.isnan(value):
            raise ValueError("the formula is undefined here")
        return value

    def function(self, expr: sp.Basic, fixed: Values) -> Function:
        """The formula as a function of the symbols that are not fixed. The rest is computed once."""
        if expr.is_Symbol and expr in fixed:
            return _Constant(self.arithmetic.number(fixed[expr]))
        if expr.is_Symbol:
            return operator.itemgetter(expr)
        if expr in (sp.true, sp.false):
            return _Constant(bool(expr))
        if expr.is_Atom:
            return _Constant(self._literal(expr))
        if isinstance(expr, sp.Piecewise):
            pieces = [(self.function(value, fixed), self.function(test, fixed)) for value, test in expr.args]
            return lambda values: next((value(values) for value, test in pieces if test(values)), math.nan)
        if expr.is_Mul and (switches := [part for part in expr.args if isinstance(part, Indicator)]):
            rest = self.function(sp.Mul(*(part for part in expr.args if part not in switches)), fixed)
            tests = [self.function(part, fixed) for part in switches]
            zero = self.arithmetic.number(0)
            return lambda values: rest(values) if all(test(values) for test in tests) else zero
        if isinstance(expr, sp.log) and expr.args[0].is_Add and sp.S.One in expr.args[0].args:
            return _applied(self._log_one_plus, [self.function(expr.args[0] - 1, fixed)])
        if expr.is_Mul and any(isinstance(part, sp.log) for part in expr.args):
            return _applied(_product_with_logs, [self.function(part, fixed) for part in expr.args])
        return _applied(self._operation(expr), [self.function(part, fixed) for part in expr.args])

    def log_size(self, expr: sp.Expr, fixed: Values) -> Function:
        """ln|expr| as such a function, taken factor by factor so that nothing overflows."""
        if expr.is_Mul:
            return _applied(_PLAIN[sp.Add], [self.log_size(part, fixed) for part in expr.args])
        if expr.is_Pow:
            factors = [self.function(expr.exp, fixed), self.log_size(expr.base, fixed)]
            return _applied(_product_with_logs, factors)
        if isinstance(expr, sp.exp):
            return self.function(expr.args[0], fixed)
        if isinstance(expr, (sp.factorial, sp.binomial, sp.beta)) and expr.rewrite(sp.gamma) != expr:
            return self.log_size(expr.rewrite(sp.gamma), fixed)
        log, inner = self.arithmetic.log, self.function(expr, fixed)
        if isinstance(expr, sp.gamma) and not isinstance(inner, _Constant):
            loggamma, argument = self.arithmetic.function("loggamma"), self.function(expr.args[0], fixed)

            def log_gamma(values: Values) -> Number:
                if (z := argument(values)) > 0:
                    return loggamma(z)
                return log(abs(inner(values))) if z % 1 else math.inf

            return log_gamma
        return _applied(lambda value: log(abs(value)), [inner])

    def _literal(self, expr: sp.Expr) -> Number:
        mp = self.arithmetic.mp
        if expr.is_Rational:
            return self.arithmetic.number(mp.mpf(expr.p) / expr.q)
        if expr.is_Float:
            return self.arithmetic.number(mp.mpf(expr._mpf_))
        known = {sp.pi: mp.pi, sp.E: mp.e, sp.EulerGamma: mp.euler, sp.oo: mp.inf, -sp.oo: mp.ninf}
        return self.arithmetic.number(known.get(expr, mp.nan))

    def _operation(self, expr: sp.Basic) -> Callable[..., Any]:
        arithmetic, name = self.arithmetic, type(expr).__name__
        special: dict[type, Callable[..., Any]] = {
            sp.Pow: arithmetic.power,
            sp.exp: arithmetic.exp,
            sp.log: arithmetic.log,
            Indicator: arithmetic.number,
            LogSumExp: self._log_sum_exp,
            sp.DiracDelta: lambda gap: arithmetic.number(0 if gap else math.inf),
            sp.lowergamma: lambda order, end: arithmetic.function("gammainc")(order, 0, end),
            sp.uppergamma: lambda order, start: arithmetic.function("gammainc")(order, start),
        }
        if found := _PLAIN.get(type(expr)) or special.get(type(expr)):
            return found
        if not hasattr(arithmetic.mp, _RENAMED.get(name, name)):
            raise AccuracyError(f"the cross-check cannot evaluate {name}")
        return arithmetic.function(_RENAMED.get(name, name))

    def _log_one_plus(self, value: Number) -> Number:
        """Far out in a tail, 1 + value would round to 1."""
        arithmetic = self.arithmetic
        return arithmetic.function("log1p")(value) if abs(value) < 1e-6 else arithmetic.log(1 + value)

    def _log_sum_exp(self, *parts: Number) -> Number:
        pairs = [(weight, log) for weight, log in zip(parts[::2], parts[1::2], strict=True) if weight]
        top = max((log for _, log in pairs), default=-math.inf)
        if top == -math.inf:
            return top
        total = sum(weight * self.arithmetic.exp(log - top) for weight, log in pairs)
        return top + self.arithmetic.log(total)


def _product_with_logs(first: Number, *rest: Number) -> Number:
    """0 * ln 0 is 0, as 0^0 is 1."""
    return math.prod(rest, start=first) if first and all(rest) else 0


def _applied(operation: Callable[..., Any], parts: Sequence[Function]) -> Function:
    if all(isinstance(part, _Constant) for part in parts):
        try:
            return _Constant(operation(*(part({}) for part in parts)))
        except UNDEFINED:
            pass  # it may stand in a branch that is never taken, so it fails only when called
    if len(parts) == 1:
        (only,) = parts
        return lambda values: operation(only(values))
    if len(parts) == 2:
        first, second = parts
        return lambda values: operation(first(values), second(values))
    return lambda values: operation(*[part(values) for part in parts])
