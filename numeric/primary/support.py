"""Which rows a model accepts."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp
from flint import arb

from birdsall.derive.nodes import Indicator
from birdsall.derive.records import Domain, Domains
from birdsall.numeric.formulas.balls import ball_function, precision
from birdsall.numeric.formulas.evaluate import evaluate
from birdsall.numeric.primary.columns import EXACT_INTEGERS, Array, RowError

LARGEST = sys.float_info.max
_END_BITS = 1200


@dataclass(frozen=True)
class Limits:
    """A column's domain: exactly the doubles from `low` to `high` for which `relation` is 1."""

    symbol: sp.Symbol
    domain: Domain
    low: float
    high: float
    relation: sp.Expr  # the indicator of the ends that depend on other columns


def limits_of(rows: Domains, values: Mapping[sp.Symbol, float]) -> tuple[Limits, ...]:
    """The domains as doubles, so that checking a value takes two comparisons."""
    limits = []
    for symbol, domain in rows.items():
        ends, relations = [], []
        for end, closed, inward in ((domain.low, domain.has_low, 1), (domain.high, domain.has_high, -1)):
            closed = closed or domain.integer
            if end.free_symbols & rows.keys():
                smaller, larger = (end, symbol)[::inward]
                # The symbols carry the signs that their domains promise, which is what is in question.
                relation = (sp.Le if closed else sp.Lt)(smaller, larger, evaluate=False)
                relations.append(Indicator(relation, evaluate=False))
            fixed = not end.is_infinite and not end.free_symbols & rows.keys()
            ends.append(_first_inside(end, values, closed, inward) if fixed else -inward * LARGEST)
        limits.append(Limits(symbol, domain, ends[0], ends[1], sp.Mul(*relations)))
    return tuple(limits)


def _first_inside(end: sp.Expr, values: Mapping[sp.Symbol, float], closed: bool, inward: int) -> float:
    symbols = tuple(end.free_symbols)
    with precision(_END_BITS):
        (ball,) = ball_function((inward * end,), symbols)(*(arb(values[symbol]) for symbol in symbols))
        nearest = float(ball)
        inside = not arb(nearest) < ball if closed else arb(nearest) > ball
    return inward * max(nearest if inside else math.nextafter(nearest, math.inf), -LARGEST)


def checked_doubles(
    limits: Sequence[Limits], values: Mapping[sp.Symbol, float], columns: Sequence[Array]
) -> list[Array]:
    """Aligned columns as doubles, or a RowError for the first row that the model does not accept."""
    with np.errstate(over="ignore"):
        doubles = [np.asarray(column, np.float64) for column in columns]
    faults = [_faults(*each) for each in zip(limits, columns, doubles, strict=True)]
    for each, fault in zip(limits, faults, strict=True):
        if each.relation != 1 and (sound := ~np.logical_or.reduce(faults)).any():
            inputs = {other.symbol: double[sound] for other, double in zip(limits, doubles, strict=True)}
            fault[sound] = evaluate(each.relation, {**values, **inputs}) != 1
    if any(fault.any() for fault in faults):
        place = np.unravel_index(np.argmax(np.logical_or.reduce(faults)), faults[0].shape)
        row = {each.symbol: column[place].item() for each, column in zip(limits, columns, strict=True)}
        culprit = next(each for each, fault in zip(limits, faults, strict=True) if fault[place])
        raise RowError(culprit.symbol.name, place, _problem(culprit, {**values, **row}))
    return doubles


def _faults(limits: Limits, column: Array, doubles: Array) -> Array:
    sound = (doubles >= limits.low) & (doubles <= limits.high)
    if limits.domain.integer:
        sound &= doubles == np.floor(doubles)
    if column.dtype.kind in "iu" and (large := np.abs(doubles) >= EXACT_INTEGERS).any():
        sound[large] &= [int(float(whole)) == whole for whole in column[large].tolist()]
    faults: Array = ~sound
    return faults


def _problem(limits: Limits, known: Mapping[sp.Symbol, float]) -> str:
    value, domain = known[limits.symbol], limits.domain
    if math.isnan(value):
        return "the value is missing (nan)"
    if math.isinf(value):
        return f"{value} is not a finite number"
    if isinstance(value, int) and float(value) != value:
        return f"float64 cannot hold the integer {value} exactly"
    if domain.integer and value % 1:
        return f"{value} is not a whole number, and the domain is {domain}"
    ends = ", ".join(f"{symbol} = {known[symbol]}" for symbol in sorted(domain.free_symbols, key=str))
    return f"{value} is outside the domain {domain}" + (f", where {ends}" if ends else "")
