"""An integral made ready: one plan for each component of a mixture, and in it one level for each variable."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import sympy as sp

from birdsall.derive.errors import ModelError
from birdsall.derive.nodes import Indicator, LogIntegral, LogSumExp
from birdsall.numeric.quadrature.plans.charts import Chart
from birdsall.numeric.quadrature.plans.marks import STEPPED, Mark, collected, is_plain, marks_of
from birdsall.numeric.quadrature.plans.supplied import Supplied

MOST_DIMENSIONS, MOST_COMPONENTS = 3, 256

Limit = tuple[sp.Symbol, sp.Expr, sp.Expr]


@dataclass(frozen=True)
class Level:
    """One variable. Its expressions use the constants, and the `u` of itself and of the levels outside it."""

    u: sp.Symbol
    value: sp.Expr  # the variable
    position: sp.Expr  # the inverse, in which `u` stands for the variable
    marks: tuple[Mark, ...]
    ends: tuple[sp.Expr, ...]  # of a sum; an integral has none
    logarithmic: bool
    plain: bool
    smooth: bool  # a sum's terms may be joined by their own formula

    def changed(self, change: Callable[[sp.Basic], sp.Basic]) -> Level:
        marks = tuple(replace(mark, where=change(mark.where)) for mark in self.marks)
        value, position, *ends = map(change, (self.value, self.position, *self.ends))
        return replace(self, value=value, position=position, marks=marks, ends=tuple(ends))


@dataclass(frozen=True, eq=False)
class Plan:
    """exp(offset) times the integral of exp(log_integrand) where `inside` is 1."""

    levels: tuple[Level, ...]
    log_integrand: sp.Expr
    inside: sp.Expr
    supplied: dict[Supplied, sp.Symbol]  # the names that Python functions have in those two
    constants: dict[sp.Expr, sp.Symbol]  # whatever holds no variable is computed once for each record
    offset: sp.Expr


@lru_cache(maxsize=256)
def plans_of(log_integrand: sp.Expr, limits: tuple[Limit, ...]) -> tuple[Plan, ...]:
    return tuple(_plan(*component) for component in components(log_integrand, limits))


def components(log: sp.Expr, limits: tuple[Limit, ...]) -> list[tuple[sp.Expr, tuple[Limit, ...]]]:
    """The integral as a sum of integrals with no mixture, and no integral, as a factor."""
    waiting, done = [(log, limits)], []
    while waiting:
        log, limits = waiting.pop()
        variables = {variable for variable, _, _ in limits}
        for term in sp.Add.make_args(log):
            if term.free_symbols.isdisjoint(variables):
                continue
            if isinstance(term, LogIntegral):
                waiting.append((log - term + term.log_integrand, (*limits, *term.limits)))
                break
            if isinstance(term, LogSumExp) and all(weight.is_nonnegative for weight, _ in term.pairs):
                if len(waiting) + len(done) + len(term.pairs) <= MOST_COMPONENTS:
                    waiting += [(log - term + sp.log(weight) + part, limits) for weight, part in term.pairs]
                    break
        else:
            done.append((log, limits))
    return done


def _plan(log: sp.Expr, limits: tuple[Limit, ...]) -> Plan:
    names = ", ".join(variable.name for variable, _, _ in limits)
    if len(limits) > MOST_DIMENSIONS:
        raise ModelError(
            f"no rule integrates over {names}, and numerical integration stops at {MOST_DIMENSIONS} dimensions;"
            " give some of these unknowns a conjugate prior, or fix them"
        )
    if log.has(LogIntegral, sp.DiracDelta):
        raise ModelError(
            f"the integral over {names} holds a point mass or an integral in a form with no rule"
        )
    log, inside = _separated(log, limits)
    levels: list[Level] = []
    charted, gate = log, inside
    for depth in reversed(range(len(limits))):
        chart, level = _level(log, inside, limits, depth)
        charted, gate = chart.pull(charted) + chart.log_jacobian, chart.pull(gate)
        levels = [level, *(inner.changed(chart.pull) for inner in levels)]
    return _hoisted(levels, charted, gate)


def _separated(log: sp.Expr, limits: Sequence[Limit]) -> tuple[sp.Expr, sp.Expr]:
    """The finite part, and the indicator of where the rest is not -oo."""
    terms = sp.Add.make_args(log)
    gates = [term for term in terms if isinstance(term, sp.log) and isinstance(term.args[0], Indicator)]
    conditions = [gate.args[0].args[0] for gate in gates]
    for variable, low, high in limits:
        if variable.is_integer:
            conditions += [sp.Ge(variable, low, evaluate=False)] * (low != -sp.oo)
            conditions += [sp.Le(variable, high, evaluate=False)] * (high != sp.oo)
        elif not (low.is_infinite or high.is_infinite or (high - low).is_positive):
            conditions.append(sp.Lt(low, high, evaluate=False))
    inside = sp.Mul(*(Indicator(condition, evaluate=False) for condition in conditions))
    return sp.Add(*(term for term in terms if term not in gates)), inside


def _level(log: sp.Expr, inside: sp.Expr, limits: Sequence[Limit], depth: int) -> tuple[Chart, Level]:
    variable, low, high = limits[depth]
    whole, inner = bool(variable.is_integer), limits[depth + 1 :]
    chart = Chart(variable, *((-sp.oo, sp.oo) if whole else (low, high)), sp.Dummy(variable.name, real=True))
    terms = collected(log, [variable])
    found = marks_of(
        terms, [inside, *(end for _, *ends in inner for end in ends)], variable, chart.low, chart.high
    )
    supplied = [node for node in log.atoms(Supplied) if node.has(variable)]
    for node in supplied:
        for argument, places in zip(node.args, node.marks, strict=False):
            found += [Mark(sp.Rational(place), kink=True) for place in places if argument == variable]
    marks = tuple(
        replace(mark, where=chart.position(mark.where) if mark.solved else chart.pull(mark.where))
        for mark in found
        if mark.where.free_symbols.isdisjoint(symbol for symbol, _, _ in inner)
        and not mark.where.has(Supplied)
    )
    plain = is_plain(terms, variable) and not supplied
    stepped = [node for node in log.atoms(*STEPPED, sp.Pow) if node.has(variable)]
    smooth = not supplied and all(node.is_Pow and not node.base.is_negative for node in stepped)
    ends = (sp.ceiling(low), sp.floor(high)) if whole else ()
    both_ways = (chart.pull(variable), chart.position(chart.u))
    return chart, Level(chart.u, *both_ways, marks, ends, chart.logarithmic, plain, smooth)


def _hoisted(levels: list[Level], log: sp.Expr, inside: sp.Expr) -> Plan:
    variables = [level.u for level in levels]
    constants: dict[sp.Expr, sp.Symbol] = {}

    def hoist(expr: sp.Basic) -> sp.Basic:
        if expr.is_Number or not (expr.args or expr.is_Symbol) or expr in variables:
            return expr
        if isinstance(expr, sp.Expr) and not expr.has(*variables):
            return constants.setdefault(expr, sp.Dummy(extended_real=True))
        if expr.is_Add or expr.is_Mul:
            fixed, varying = expr.as_independent(*variables, as_Add=expr.is_Add)
            return expr.func(hoist(fixed), *map(hoist, expr.func.make_args(varying)))
        if isinstance(expr, (sp.Max, sp.Min)) or expr.is_Relational:
            return expr.func(*map(hoist, expr.args), evaluate=False)
        return expr.func(*map(hoist, expr.args))

    terms = collected(log, variables)
    offset = terms.pop(sp.S.One, sp.S.Zero)
    # With the innermost variable's functions outermost, their coefficients are computed once for each line.
    by_line = collected(sp.Add(*(hoist(key) * hoist(value) for key, value in terms.items())), variables[-1:])
    both = sp.Tuple(sp.Add(*(key * value for key, value in by_line.items())), hoist(inside))
    supplied = {node: sp.Dummy("supplied", real=True) for node in sp.ordered(both.atoms(Supplied))}
    log, inside = both.xreplace(supplied)
    return Plan(tuple(level.changed(hoist) for level in levels), log, inside, supplied, constants, offset)
