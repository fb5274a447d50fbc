"""Grids of rows and unknowns on which a log density is likely to show its full rank."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise, product

import sympy as sp

from birdsall.derive.records import Domains, Spec
from birdsall.proofs_checks.reference.arithmetic import UNDEFINED
from birdsall.proofs_checks.reference.integrator import switches
from birdsall.proofs_checks.reference.line import roots
from birdsall.proofs_checks.reference.points import Point, Sampler, Spread

SIZE = 14  # one more than the rank to be shown

Grid = tuple[list[Point], list[Point]]  # (rows, values of the unknowns)


def grids(spec: Spec, constants: Point) -> Iterator[Grid]:
    """Grids on which the density is positive throughout."""
    planner = _Planner(spec, constants)
    for rows, unknowns in planner.all():
        is_full = len(rows) == len(unknowns) == SIZE
        if is_full and all(planner.allows(*pair) for pair in product(rows, unknowns)):
            yield rows, unknowns


class _Planner:
    def __init__(self, spec: Spec, constants: Point) -> None:
        self.spec, self.constants, self.sampler = spec, constants, Sampler()
        calculator = self.sampler.calculator
        self.log_density = calculator.log_size(spec.density, constants)
        ranges = [domain.contains(symbol) for symbol, domain in {**spec.unknown, **spec.columns}.items()]
        self.ranges = [calculator.function(condition, constants) for condition in ranges]

    def allows(self, row: Point, unknown: Point) -> bool:
        with suppress(*UNDEFINED):
            point = row | unknown
            return all(test(point) for test in self.ranges) and math.isfinite(self.log_density(point))
        return False

    def all(self) -> Iterator[Grid]:
        yield self.scattered("moderate", 1)
        for gap in switches(self.spec.density):
            yield from self.at_kink(gap)
        # Where the support moves, close values of the unknowns share most of it.
        for closeness in (1, 1 / 4, 1 / 4, 1 / 32, 1 / 32):
            yield self.scattered("moderate", closeness)
        yield self.scattered("wide", 1)
        # A whole unknown that ends the support must leave room for every row.
        for shift in (SIZE + 2, -SIZE - 2):
            yield self.scattered("moderate", 1, shift)

    def distinct(self, domains: Domains, given: Point, spread: Spread) -> Iterator[Point]:
        seen: list[Point] = []
        for tries in range(30 * SIZE):
            # Moderate whole numbers soon run out.
            drawn = self.sampler.point(
                domains, self.constants | given, spread if tries < 8 * SIZE else "wide"
            )
            if drawn and (point := {symbol: drawn[symbol] for symbol in domains}) not in seen:
                seen.append(point)
                yield point

    def scattered(self, spread: Spread, closeness: float, shift: int = 0) -> Grid:
        """Real unknowns are drawn towards their first value by `closeness`, and whole ones `shift` apart."""
        if not (drawn := _first(self.distinct(self.spec.unknown, {}, spread))):
            return [], []

        def moved(index: int, symbol: sp.Symbol) -> float:
            first, value = drawn[0][symbol], drawn[index][symbol]
            if symbol.is_integer:
                return value + shift * (1 + index)
            return value if closeness == 1 else first + closeness * (value - first)

        unknowns = [{symbol: moved(index, symbol) for symbol in point} for index, point in enumerate(drawn)]
        rows = self.distinct(self.spec.columns, unknowns[0], spread)
        return _first(row for row in rows if all(self.allows(row, unknown) for unknown in unknowns)), unknowns

    def at_kink(self, gap: sp.Expr) -> Iterator[Grid]:
        """Scattered points miss a kink, since each side of it has a low rank."""
        rows, unknowns = self.scattered("moderate", 1)
        if len(rows) < SIZE or len(unknowns) < SIZE:
            return
        base = self.constants | rows[0] | unknowns[0]
        columns = [symbol for symbol in self.spec.columns if gap.has(symbol)]
        moving = [symbol for symbol in self.spec.unknown if gap.has(symbol)]
        # First, grids that interleave: the kink of each value of one symbol lies between two of the other.
        for pair in product(columns, moving):
            for stepped, solved in (pair, pair[::-1]):
                steps = sorted(point[stepped] for point in (rows if stepped in columns else unknowns))
                between = [(a + b) / 2 for a, b in pairwise(steps)]
                between.append(steps[-1] + (steps[-1] - steps[-2]) / 2)
                kinks = [self.root(gap, solved, base | {stepped: at}) for at in between]
                found = {stepped: steps, solved: kinks}
                yield _varied([rows[0]] * SIZE, found), _varied([unknowns[0]] * SIZE, found)
        # Then grids that crowd one side of it.
        for symbol, side in product([*columns, *moving], (1, -1)):
            root, uniform = self.root(gap, symbol, base), self.sampler.source.uniform
            offsets = [
                index + 1 if symbol.is_integer else (index + uniform(0.2, 0.8)) / SIZE
                for index in range(SIZE)
            ]
            scale = side * (1 if symbol.is_integer else min(1.0, abs(root) / 2) or 0.5)
            found = {symbol: [root + scale * offset for offset in offsets]}
            yield _varied(rows, found), _varied(unknowns, found)

    def root(self, gap: sp.Expr, symbol: sp.Symbol, point: Point) -> float:
        calculator = self.sampler.calculator
        function = calculator.function(gap, {s: value for s, value in point.items() if s != symbol})
        ends = self.sampler.ends(self.spec.domains, symbol, point)
        found = roots(lambda x: function({symbol: x}), *ends, calculator.arithmetic) if ends else []
        if not found:
            return math.nan
        return float(math.floor(found[0]) if symbol.is_integer else found[0])


def _first(points: Iterator[Point]) -> list[Point]:
    # One more is drawn than is kept. Certificates record their witnesses, so the draws must not change.
    return list(islice(points, SIZE + 1))[:SIZE]


def _varied(points: list[Point], changes: dict[sp.Symbol, list[float]]) -> list[Point]:
    return [
        point | {s: values[i] for s, values in changes.items() if s in point}
        for i, point in enumerate(points)
    ]
