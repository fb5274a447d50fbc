"""Supports that move with an unknown, which leave a running maximum or minimum as a statistic."""

from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from birdsall.derive.algebra.invert import bound_on
from birdsall.derive.algebra.signs import is_nonnegative, is_positive, larger, smaller
from birdsall.derive.nodes import Reduction, Statistic
from birdsall.derive.records import Domain, Domains, Spec
from birdsall.derive.statistics import statistic


class Blocked(Exception):
    """A term that stops a stage, and why."""

    def __init__(self, term: sp.Expr, why: str) -> None:
        super().__init__(why)
        self.term = term


def parts_of(end: sp.Expr, lower: bool) -> tuple[sp.Expr, ...]:
    """The separate bounds that an end is made of."""
    return tuple(end.args) if isinstance(end, sp.Max if lower else sp.Min) else (end,)


def valid_rows(spec: Spec) -> Domains:
    """The columns' domains, at least as wide as any value of the unknowns makes them."""
    rows = dict(spec.columns)
    for column, domain in spec.columns.items():
        if not domain.free_symbols.isdisjoint(spec.unknown):
            (low, has_low), (high, has_high) = (_fixed_end(column, side, spec) for side in (1, -1))
            rows[column] = Domain(low, high, has_low, has_high, domain.integer)
    return rows


def _fixed_end(column: sp.Symbol, side: int, spec: Spec) -> tuple[sp.Expr, bool]:
    """A bound that holds no unknown, from below (side 1) or above (-1), and whether a row may reach it."""
    domain, domains, lower = spec.observed[column], spec.domains, side > 0
    end, closed = (domain.low, domain.has_low) if lower else (domain.high, domain.has_high)
    bound = sp.S.Zero if is_nonnegative(side * column, domains) else -side * sp.oo
    for part in parts_of(end, lower):
        while part in spec.unknown:
            part = spec.unknown[part].low if lower else spec.unknown[part].high
        fixed, moving = part.as_independent(*spec.unknown, *spec.hyper, as_Add=True)
        if is_nonnegative(side * moving, domains):
            bound = (larger if lower else smaller)(fixed, bound, domains)
    if bound.is_infinite:
        return bound, False
    is_reached = closed and not is_positive(side * (column - bound), domains)
    if not domain.integer:
        return bound, is_reached
    return side * (sp.ceiling(side * bound) if is_reached else sp.floor(side * bound) + 1), True


def moving_ends(spec: Spec) -> tuple[tuple[sp.Expr, Statistic], ...]:
    """Each formula in the unknowns that the rows bound, with the extreme over the rows that bounds it."""
    bounds: dict[tuple[sp.Expr, Reduction], list[sp.Expr]] = {}
    for column, domain in spec.observed.items():
        if domain.shape and not domain.free_symbols.isdisjoint(spec.unknown):
            raise Blocked(column, f"it is an array, and its domain {domain} moves with an unknown")
        for gap, closed in _gaps(column, domain):
            if gap.has(*spec.unknown):
                subject, above, level = _bound(gap, closed, spec)
                bounds.setdefault((subject, "max" if above else "min"), []).append(level)
    return tuple(
        (subject, statistic((sp.Max if reduction == "max" else sp.Min)(*levels), reduction, spec.columns))
        for (subject, reduction), levels in bounds.items()
    )


def _gaps(column: sp.Symbol, domain: Domain) -> Iterator[tuple[sp.Expr, bool]]:
    """What is positive inside the domain, and whether it may be 0. Ends at -b and b give one gap, b - |x|."""
    lows, highs = parts_of(domain.low, True), parts_of(domain.high, False)
    has_atoms = any(symbol.is_integer for symbol in (column, *domain.free_symbols))
    alike = domain.has_low == domain.has_high or not has_atoms
    radii = [high for high in highs if alike and -high in lows]
    yield from ((column - low, domain.has_low) for low in lows if -low not in radii)
    yield from ((high - (abs(column) if high in radii else column), domain.has_high) for high in highs)


def _bound(gap: sp.Expr, closed: bool, spec: Spec) -> tuple[sp.Expr, bool, sp.Expr]:
    """gap > 0 as (subject, whether it lies above, level), with the unknowns all in the subject."""
    unknowns = [symbol for symbol in spec.unknown if gap.has(symbol)]
    # A row is checked only against `valid_rows`, so nothing more about it may be assumed.
    domains = {**spec.domains, **valid_rows(spec)}
    if len(unknowns) == 1 and (solved := bound_on(unknowns[0], gap, domains)) is not None:
        above, level = solved
        if unknowns[0].is_integer and above:
            level = sp.ceiling(level) if closed else sp.floor(level) + 1
        elif unknowns[0].is_integer:
            level = sp.floor(level) if closed else sp.ceiling(level) - 1
        return unknowns[0], above, level
    level, subject = sp.expand_mul(gap).as_independent(*unknowns, as_Add=True)
    stand_in = sp.Dummy(real=True)
    if subject.has(*spec.columns) or bound_on(unknowns[-1], subject - stand_in, spec.domains) is None:
        raise Blocked(gap, f"this end of the support could not be solved for {unknowns[-1]}")
    return (-subject, False, level) if (-level).could_extract_minus_sign() else (subject, True, -level)


def bound_by(
    subject: sp.Expr, extreme: Statistic, level: sp.Expr, spec: Spec
) -> tuple[sp.Symbol, bool, sp.Expr]:
    """(unknown, whether it lies above, bound), where the extreme that bounds the subject equals `level`."""
    unknown = [symbol for symbol in spec.unknown if subject.has(symbol)][-1]
    stand_in = sp.Dummy(real=True)
    gap = subject - stand_in if extreme.reduction == "max" else stand_in - subject
    solved = bound_on(unknown, gap, spec.domains)
    assert solved is not None, "moving_ends has solved it before"
    return unknown, solved[0], solved[1].xreplace({stand_in: level})


def tightened(domain: Domain, above: bool, bound: sp.Expr, domains: Domains) -> Domain:
    if above:
        return replace(domain, low=larger(domain.low, bound, domains), has_low=True)
    return replace(domain, high=smaller(domain.high, bound, domains), has_high=True)


def support_after(spec: Spec, ends: tuple[tuple[sp.Expr, Statistic], ...]) -> Domains:
    """Where the unknowns can still lie once the data are in."""
    support = dict(spec.unknown)
    for subject, extreme in ends:
        unknown, above, bound = bound_by(subject, extreme, extreme, spec)
        support[unknown] = tightened(support[unknown], above, bound, {})
    return support
