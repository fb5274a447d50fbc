"""Formulas lowered to one straight-line program, which every number type and every export runs.

A condition is a number, 1 or 0, whose error says whether it could be decided. Both sides of a `select`
are computed, and the one not taken may be undefined.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any

import sympy as sp

from birdsall.derive.errors import ModelError
from birdsall.derive.nodes import Indicator, LogIntegral, LogSumExp, Statistic
from birdsall.numeric.formulas.primitives import DEFINED, DIRECT, FOLDED

if TYPE_CHECKING:
    from birdsall.numeric.formulas.rewrites import Rule

_LARGEST_UNROLLED_POWER = 64
_MOST_REWRITES = 2000


@dataclass(frozen=True)
class Instruction:
    """`op` of the results of the earlier instructions `args`.

    An "input" holds its position in `value`, and a "constant" a rational, pi, EulerGamma, +-oo or nan.
    """

    op: str
    args: tuple[int, ...] = ()
    value: Any = None


@dataclass(frozen=True)
class Program:
    """The inputs come first, in order. It holds no names, so equal programs mean the same kernel."""

    instructions: tuple[Instruction, ...]
    outputs: tuple[int, ...]


def inputs_of(*exprs: sp.Basic) -> tuple[sp.Expr, ...]:
    """What a program for these formulas must be given: their symbols and integrals, in a fixed order."""
    found: dict[sp.Expr, None] = {}
    seen, waiting = set(), list(exprs)
    while waiting:
        expr = waiting.pop()
        if expr.is_Symbol or isinstance(expr, LogIntegral):
            found[expr] = None
        elif expr not in seen:
            seen.add(expr)
            waiting += expr.args
    return tuple(sorted(found, key=lambda expr: (not expr.is_Symbol, getattr(expr, "name", ""))))


def lower(exprs: Iterable[sp.Basic], inputs: Sequence[sp.Expr], rules: Sequence[Rule] = ()) -> Program:
    """The program that computes `exprs` from `inputs`. For float64, `rules` must include `IN_RANGE`.

    >>> x = sp.Symbol("x", positive=True)
    >>> [step.op for step in lower([sp.log(x) - 1 / x], [x]).instructions]
    ['input', 'log', 'constant', 'div', 'sub']
    """
    lowering = Lowering(inputs, rules)
    return lowering.program([lowering.slot(sp.S(expr)) for expr in exprs])


_COMPARISONS = {"<": "less", "<=": "atmost", "==": "equal", "!=": "equal"}
_CONSTANTS = (sp.pi, sp.EulerGamma, sp.oo, -sp.oo, sp.nan)


def _may_be_infinite(factor: sp.Expr) -> bool:
    """Whether valid inputs can take a logarithm in this factor to -oo."""
    if factor.is_Add or factor.is_Mul:
        return any(map(_may_be_infinite, factor.args))
    if factor.func.__name__ == "log1p":
        return not factor.args[0].is_nonnegative
    if isinstance(factor, sp.log):
        return not factor.args[0].is_positive
    if isinstance(factor, Statistic):
        return factor.reduction != "sum" or _may_be_infinite(factor.term)
    return isinstance(factor, sp.Piecewise) and factor.has(sp.oo, -sp.oo)


def _is_log_switch(term: sp.Expr) -> bool:
    """log(Indicator(c)), which is lowered to a choice so that its -oo is exact."""
    return isinstance(term, sp.log) and isinstance(term.args[0], Indicator)


class Lowering:
    """A program under construction. Equal subexpressions and equal instructions share one slot."""

    def __init__(self, inputs: Sequence[sp.Expr], rules: Sequence[Rule] = ()) -> None:
        self._rules, self._rewrites = rules, 0
        self._instructions: dict[Instruction, int] = {}
        self._slots = {expr: self._emit("input", value=place) for place, expr in enumerate(inputs)}

    def program(self, outputs: Iterable[int]) -> Program:
        return Program(tuple(self._instructions), tuple(outputs))

    def slot(self, expr: sp.Basic) -> int:
        """The index of the instruction that computes `expr`."""
        if expr not in self._slots:
            better = self._rewritten(expr)
            self._slots[expr] = self._lower(expr) if better is None else self.slot(better)
        return self._slots[expr]

    def define(self, symbol: sp.Symbol, value: sp.Basic) -> int:
        """Let later formulas use `symbol` for this value."""
        self._slots[symbol] = self.slot(value)
        return self._slots[symbol]

    def _emit(self, op: str, *args: int, value: Any = None) -> int:
        return self._instructions.setdefault(Instruction(op, args, value), len(self._instructions))

    def _fold(self, op: str, exprs: Iterable[sp.Basic]) -> int:
        return reduce(lambda left, right: self._emit(op, left, right), map(self.slot, exprs))

    def _rewritten(self, expr: sp.Basic) -> sp.Basic | None:
        for rule in self._rules:
            if (better := rule.apply(expr)) is not None:
                self._rewrites += 1
                if self._rewrites > _MOST_REWRITES:
                    raise ModelError(f"a formula is too large: it needs over {_MOST_REWRITES} rewrites")
                return better
        return None

    def _lower(self, expr: sp.Basic) -> int:
        name = "erfc" if isinstance(expr, sp.erfc) else expr.func.__name__
        if expr.is_Rational or expr in _CONSTANTS:
            return self._emit("constant", value=expr)
        if expr.is_Float:
            return self.slot(sp.Rational(expr))
        if expr.is_Add or _is_log_switch(expr):
            return self._sum(expr)
        if expr.is_Mul:
            return self._product(expr)
        if expr.is_Pow:
            return self._power(*expr.args)
        if expr.is_Relational:
            return self._comparison(expr)
        if isinstance(expr, sp.Piecewise):
            return self._pieces(expr.args)
        if isinstance(expr, LogSumExp):
            return self._log_sum(expr)
        if name == "log" and expr.args[0].is_Rational:
            # An exact factorial can lie far beyond float64 while its logarithm does not.
            twos = expr.args[0].p.bit_length() - expr.args[0].q.bit_length()
            if abs(twos) > 1000:
                return self.slot(sp.log(expr.args[0] / sp.Integer(2) ** twos) + twos * sp.log(2))
        if name == "zeta":
            return self._emit("zeta", *map(self.slot, (*expr.args, sp.S.One)[:2]))
        if name == "polygamma" and expr.args[0] == 0:
            return self._emit("digamma", self.slot(expr.args[1]))
        if name in DIRECT:
            return self._emit(DIRECT[name], *map(self.slot, expr.args))
        if name in FOLDED:
            return self._fold(FOLDED[name], expr.args)
        if name in DEFINED:
            return self.slot(DEFINED[name](*expr.args))
        if expr.is_Symbol:
            raise ModelError(f"{expr} has no value: give it one under `values`")
        raise ModelError(f"cannot compute with {name}, in {str(expr)[:200]}")

    def _sum(self, expr: sp.Expr) -> int:
        if switches := [term for term in sp.Add.make_args(expr) if _is_log_switch(term)]:
            others = sp.Add(*(term for term in sp.Add.make_args(expr) if term not in switches))
            condition = self._fold("and", [term.args[0] for term in switches])
            return self._emit("select", condition, self.slot(others), self.slot(-sp.oo))
        # Terms without data come first, so that their sum is computed once for a whole batch.
        terms = [(term, term.as_coeff_Mul()[0].is_extended_negative) for term in expr.args]
        terms.sort(key=lambda entry: (entry[0].has(Statistic), entry[1], entry[0].is_number))
        if terms[0][1] and not terms[1][1]:  # x - 1 needs no negation, and rounds as -1 + x does
            terms[:2] = terms[1], terms[0]
        total = self.slot(terms[0][0])
        for term, negative in terms[1:]:
            total = self._emit("sub" if negative else "add", total, self.slot(-term if negative else term))
        return total

    def _product(self, expr: sp.Expr) -> int:
        number, factors = expr.as_coeff_mul()
        switches = [factor for factor in factors if isinstance(factor, Indicator)]
        if switches:
            others = sp.Mul(number, *(factor for factor in factors if factor not in switches))
            return self._emit("select", self._fold("and", switches), self.slot(others), self.slot(sp.S.Zero))
        if number.is_negative:
            return self._emit("neg", self.slot(sp.Mul(-number, *factors)))
        # Dividing by 3 keeps an exact multiple of 3 exact, where multiplying by 1/3 would not.
        above = [sp.Integer(number.p)] if number.p != 1 else []
        below = [sp.Integer(number.q)] if number.q != 1 else []
        if max(number.p, number.q) > 2**53:
            above, below = [number], []
        for factor in sorted(factors, key=lambda factor: (_may_be_infinite(factor), factor.has(Statistic))):
            if factor.is_Pow and factor.exp.is_Rational and factor.exp < 0:
                below.append(factor.base**-factor.exp)
            else:
                above.append(factor)
        total = self.slot(above[0] if above else sp.S.One)
        for place, factor in enumerate(above[1:], start=1):
            guarded = _may_be_infinite(factor) and not all(earlier.is_number for earlier in above[:place])
            total = self._emit("times" if guarded else "mul", total, self.slot(factor))
        return self._emit("div", total, self._fold("mul", below)) if below else total

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> int:
        if not (exponent.is_Rational and exponent.q <= 2 and abs(exponent.p) <= _LARGEST_UNROLLED_POWER):
            return self._emit("pow", self.slot(base), self.slot(exponent))
        if exponent < 0:
            return self._emit("div", self.slot(sp.S.One), self._power(base, -exponent))
        if exponent == 0:
            return self.slot(sp.S.One)
        root = self._emit("sqrt", self.slot(base)) if exponent.q == 2 else self.slot(base)
        total = root
        for digit in bin(exponent.p)[3:]:
            total = self._emit("mul", total, total)
            total = self._emit("mul", total, root) if digit == "1" else total
        return total

    def _comparison(self, expr: sp.Rel) -> int:
        expr = expr.reversed if expr.rel_op in (">", ">=") else expr
        # With whole coefficients, x/3 + y/3 <= 1 can be decided on its boundary.
        terms = (term for side in expr.args if not side.is_number for term in sp.Add.make_args(side))
        scale = sp.ilcm(1, 1, *(getattr(term.as_coeff_Mul()[0], "q", 1) for term in terms))
        scale = scale if scale & (scale - 1) else 1
        result = self._emit(_COMPARISONS[expr.rel_op], *(self.slot(scale * side) for side in expr.args))
        return self._emit("not", result) if expr.rel_op == "!=" else result

    def _pieces(self, pieces: Sequence[Any]) -> int:
        if not pieces:
            return self.slot(sp.nan)
        value, condition = pieces[0]
        if condition == sp.true:
            return self.slot(value)
        return self._emit("select", self.slot(condition), self.slot(value), self._pieces(pieces[1:]))

    def _log_sum(self, expr: LogSumExp) -> int:
        # The shift stays finite even if every term is -oo.
        shift = self._fold("max", [*(log for _, log in expr.pairs), -(sp.Integer(2) ** 1023)])
        terms = []
        for weight, log in expr.pairs:
            term = self._emit("exp", self._emit("sub", self.slot(log), shift))
            if log.has(Indicator, -sp.oo):
                absent = self._emit("equal", self.slot(log), self.slot(-sp.oo))
                term = self._emit("select", absent, self.slot(sp.S.Zero), term)
            terms.append(term if weight == 1 else self._emit("times", self.slot(weight), term))
        total = reduce(lambda left, right: self._emit("add", left, right), terms)
        return self._emit("add", shift, self._emit("log", total))
