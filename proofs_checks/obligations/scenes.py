"""Small seeded records, with constants and unknowns, at which formulas are compared."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import sympy as sp

from birdsall.derive.nodes import Statistic
from birdsall.derive.records import Spec
from birdsall.proofs_checks.reference.arithmetic import UNDEFINED, Arithmetic, Number
from birdsall.proofs_checks.reference.calculator import Calculator
from birdsall.proofs_checks.reference.points import MOST_TRIES, Point, Sampler, Spread, number, shown


class Later(Statistic):
    """The same statistic, of the rows that come after the record."""

    __slots__ = ()

    @classmethod
    def of(cls, item: Statistic) -> Later:
        later: Later = Statistic.__new__(cls, f"{item.name}'", item.term, item.reduction, **item.assumptions0)
        return later


@cache
def other(unknown: sp.Symbol) -> sp.Symbol:
    """The symbol for a second value of an unknown."""
    return sp.Symbol(f"{unknown.name}'", **unknown.assumptions0)


@dataclass(frozen=True)
class Scene:
    """A record and the rows after it, all possible under both values of the unknowns.

    A bare column symbol stands for the first of the later rows.
    """

    constants: Point
    unknowns: Point  # with a second value of each under `other`
    rows: tuple[Point, ...]
    later: tuple[Point, ...]

    def value(self, formula: sp.Basic, calculator: Calculator) -> Number:
        return calculator.value(formula, self.values(formula, calculator))

    def values(self, formula: sp.Basic, calculator: Calculator) -> dict[sp.Symbol, Number]:
        statistics = {item: self._statistic(item, calculator) for item in sp.S(formula).atoms(Statistic)}
        return {**self.constants, **self.unknowns, **self.later[0], **statistics}

    def _statistic(self, item: Statistic, calculator: Calculator) -> Number:
        inner = self.values(item.term, calculator)
        rows = self.later if isinstance(item, Later) else self.rows
        terms = [calculator.value(item.term, inner | row) for row in rows]
        if item.reduction == "sum":
            return sum(terms)
        return max(terms, default=-math.inf) if item.reduction == "max" else min(terms, default=math.inf)

    def described(self, *formulas: sp.Basic) -> str:
        """The part of the scene that the formulas depend on."""
        used = set().union(*(sp.S(formula).free_symbols for formula in formulas))
        statistics = [item for item in used if isinstance(item, Statistic)]
        inside = used.union(*(item.term.free_symbols for item in statistics))
        parts = [shown({s: v for s, v in (self.constants | self.unknowns).items() if s in inside})]
        if not all(isinstance(item, Later) for item in statistics):
            parts.append(f"the data {listed(self.rows)}" if self.rows else "no data")
        if any(isinstance(item, Later) for item in statistics):
            parts.append(f"then {listed(self.later)}")
        if used & set(self.later[0]):
            parts.append(f"the row {shown(self.later[0])}")
        return "; ".join(part for part in parts if part) or "every point"


def listed(rows: Sequence[Point]) -> str:
    return ", ".join(f"{column} = [{', '.join(number(row[column]) for row in rows)}]" for column in rows[0])


class Stage:
    """A source of scenes for one model."""

    def __init__(self, spec: Spec) -> None:
        self.spec, self.sampler = spec, Sampler()
        calculator = Calculator(Arithmetic(0))  # doubles would overflow at extreme values
        self._log_density = calculator.log_size(spec.density, {})
        continuous = spec.prior is not None and not spec.prior.has(sp.DiracDelta)
        self._log_prior = calculator.log_size(spec.prior if continuous else sp.S.One, {})

    def scenes(
        self, plan: Sequence[tuple[Spread, int]], accept: Callable[[Scene], bool], at_values: bool = False
    ) -> Iterator[Scene]:
        """A scene for each (spread, number of rows) of the plan. Constants that have no value are drawn."""
        for spread, size in plan:
            for attempt in range(MOST_TRIES):
                given = self.spec.values if at_values else {}
                scene = self._scene(spread if attempt < MOST_TRIES // 2 else "moderate", size, given)
                if scene is not None and accept(scene):
                    yield scene
                    break

    def allows(self, row: Point, point: Point) -> bool:
        """Whether the row is possible at these constants and unknowns. A real domain's ends count as inside."""
        with suppress(*UNDEFINED):
            inside = self.sampler.is_inside(self.spec.columns, point | row)
            return inside and math.isfinite(self._log_density(point | row))
        return False

    def unknowns(self, constants: Point, spread: Spread) -> Point | None:
        """The constants, with unknowns at which the prior is positive."""
        with suppress(*UNDEFINED):
            point = self.sampler.point(self.spec.unknown, constants, spread)
            return point if point is not None and math.isfinite(self._log_prior(point)) else None
        return None

    def rows(self, point: Point, spread: Spread, count: int) -> list[Point]:
        """Up to that many rows that are possible at the point."""
        rows = []
        for _ in range(count * MOST_TRIES):
            drawn = self.sampler.point(self.spec.columns, point, spread)
            if drawn and self.allows(row := {column: drawn[column] for column in self.spec.columns}, point):
                rows.append(row)
            if len(rows) == count:
                break
        return rows

    def _scene(self, spread: Spread, size: int, given: Mapping[sp.Symbol, float]) -> Scene | None:
        spec = self.spec
        constants = self.sampler.point(spec.constants, given, spread)
        if constants is None or (point := self.unknowns(constants, spread)) is None:
            return None
        if len(rows := self.rows(point, "moderate" if spread == "gentle" else spread, size + 2)) < size + 2:
            return None
        seconds = (self.unknowns(constants, "moderate") for _ in range(MOST_TRIES))
        fitting = (p for p in seconds if p and p != point and all(self.allows(row, p) for row in rows))
        second = next(fitting, point)
        unknowns = {s: point[s] for s in spec.unknown} | {other(s): second[s] for s in spec.unknown}
        return Scene(constants, unknowns, tuple(rows[:size]), tuple(rows[size:]))
