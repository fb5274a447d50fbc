"""An integral made ready: one plan for each component of a mixture, and in it one level for each variable."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import sympy as sp

from birdsall.derive.errors import ModelError
from birdsall.derive.nodes import Indicator, LogIntegral, LogSumExp
from birdsall.numeric.quadrature.plans.charts import Chart
from birdsall.numeric.quadrature.plans.marks import STEPPED, Mark, collected, is_plain, is_sparse, marks_of
from birdsall.numeric.quadrature.plans.squares import completed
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
    sparse: bool  # a sum's terms must all be looked at

    def changed(self, change: Callable[[sp.Basic], sp.Basic]) -> Level:
        moved = (replace(mark, where=change(mark.where)) for mark in self.marks)
        # An outer chart may show that a mark is not real.
        marks = tuple(mark for mark in moved if not mark.where.has(sp.I))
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
def plans_of(log_integrand: sp.Expr, limits: tuple[Limit, ...], kept: int = 0) -> tuple[Plan, ...]:
    """The first `kept` variables stay outermost."""
    parts = components(log_integrand, limits)
    return tuple(_plan(log, (*limits[:kept], *_ordered(limits[kept:], len(limits)))) for log, limits in parts)


def _ordered(limits: tuple[Limit, ...], total: int) -> list[Limit]:
    """The order in which the integral is quickest, where the ends allow a choice.

    Of two variables a location goes inside, since given a scale it has one tame peak. Of three, the scale does,
    since it alone has no heavy tails, and the innermost line is the one that is drawn most often.
    """
    used = set().union(*(end.free_symbols for _, *ends in limits for end in ends))
    free = [limit for limit in limits if limit[1:] == (-sp.oo, sp.oo) and limit[0] not in used]
    others = [limit for limit in limits if limit not in free]
    return others + free if total == 2 else free + others


def components(log: sp.Expr, limits: tuple[Limit, ...]) -> list[tuple[sp.Expr, tuple[Limit, ...]]]:
    """The integral as a sum of integrals with no mixture, and no integral, as a factor."""
    waiting = [(log, limits)]
    done: list[tuple[sp.Expr, tuple[Limit, ...]]] = []
    while waiting:
        log, limits = waiting.pop()
        variables = {variable for variable, _, _ in limits}
        for term in sp.Add.make_args(log):
            if term.free_symbols.isdisjoint(variables):
                continue
            if isinstance(term, LogIntegral):
                waiting.append((log - term + term.log_integrand, (*limits, *term.limits)))
                break
            pairs = term.pairs if isinstance(term, LogSumExp) else ()
            room = MOST_COMPONENTS - len(waiting) - len(done)
            if 0 < len(pairs) <= room and all(weight.is_nonnegative for weight, _ in pairs):
                waiting += [(log - term + sp.log(weight) + part, limits) for weight, part in pairs]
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
    for depth, (variable, low, high) in reversed(list(enumerate(limits))):
        ends = (-sp.oo, sp.oo) if variable.is_integer else (low, high)
        chart = Chart(variable, *ends, sp.Dummy(variable.name, real=True))
        outer, inner = [limit[0] for limit in limits[:depth]], [level.u for level in levels]
        shifts = not (chart.logarithmic or variable.is_integer)
        if shifts and (found := completed(charted, variable, chart.u, outer, inner)):
            chart, charted = replace(chart, centre=found[0]), found[1]
        charted, gate = chart.pull(charted) + chart.log_jacobian, chart.pull(gate)
        levels = [
            _level(log, inside, limits[depth:], chart),
            *(level.changed(chart.pull) for level in levels),
        ]
    return _hoisted(levels, charted, gate)


def _separated(log: sp.Expr, limits: Sequence[Limit]) -> tuple[sp.Expr, sp.Expr]:
    """The finite part, and the indicator of where the rest is not -oo."""
    terms = sp.Add.make_args(log)
    gates = [term for term in terms if isinstance(term, sp.log) and isinstance(term.args[0], Indicator)]
    conditions = [gate.args[0].args[0] for gate in gates]
    for variable, low, high in limits:
        if variable.is_integer:
            ends = ((sp.Ge, low), (sp.Le, high))
            conditions += [
                within(variable, end, evaluate=False) for within, end in ends if not end.is_infinite
            ]
        elif not (low.is_infinite or high.is_infinite or (high - low).is_positive):
            conditions.append(sp.Lt(low, high, evaluate=False))
    inside = sp.Mul(*(Indicator(condition, evaluate=False) for condition in conditions))
    return sp.Add(*(term for term in terms if term not in gates)), inside


def _level(log: sp.Expr, inside: sp.Expr, limits: Sequence[Limit], chart: Chart) -> Level:
    (variable, low, high), *inner = limits
    terms = collected(log, [variable])
    found = marks_of(
        terms, [inside, *(end for _, *ends in inner for end in ends)], variable, chart.low, chart.high
    )
    if chart.centre != 0 and not any(mark.guess for mark in found):
        found.append(Mark(chart.centre, guess=True))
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
    plain = is_plain(terms, variable) and not supplied and not inside.has(*STEPPED)
    stepped = [node for node in sp.Tuple(log, inside).atoms(*STEPPED, sp.Pow) if node.has(variable)]
    smooth = not supplied and all(node.is_Pow and not node.base.is_negative for node in stepped)
    ends = (sp.ceiling(low), sp.floor(high)) if variable.is_integer else ()
    value, position = chart.pull(variable), chart.position(chart.u)
    sparse = bool(ends) and is_sparse(sp.Tuple(log, inside), variable)
    return Level(chart.u, value, position, marks, ends, chart.logarithmic, plain, smooth, sparse)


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
