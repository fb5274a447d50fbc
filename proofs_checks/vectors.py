"""Test vectors for an exported kernel, by mpmath from the density and the prior as the user wrote them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import sympy as sp

from birdsall.derive.errors import AccuracyError, ModelError
from birdsall.numeric.export.kernel import Hypothesis, Kernel, Vector
from birdsall.proofs_checks.obligations.cross import log_evidence
from birdsall.proofs_checks.obligations.scenes import Scene, Stage
from birdsall.proofs_checks.reference.arithmetic import UNDEFINED, Arithmetic, Number
from birdsall.proofs_checks.reference.integrator import DIGITS, Integrator, dimensions
from birdsall.proofs_checks.reference.points import Point, Spread

COUNT = 3
ROWS = 7  # the same in each vector, so that JAX compiles its test once
_TRIES = 60
_SPREADS: tuple[Spread, ...] = ("moderate", "gentle", "simple", "moderate", "wide")
_SETTLED = 1e-20


def vectors_for(kernel: Kernel) -> list[Vector]:
    """Seeded records that every hypothesis allows, at the kernel's own values of the constants."""
    vectors = list(islice(_candidates(kernel), COUNT))
    if not vectors:
        raise AccuracyError(f"no record was found on which mpmath can test a kernel for {kernel.name}")
    return vectors


def _candidates(kernel: Kernel) -> Iterator[Vector]:
    sides = [_Reference(side) for side in kernel.hypotheses]
    for attempt in range(_TRIES):
        with suppress(*UNDEFINED, AccuracyError):
            spread = _SPREADS[attempt % len(_SPREADS)]
            # Each model draws the columns that only it has. They take turns to draw those that both have.
            drawn = [side.rows(spread) for side in (sides if attempt % 2 else sides[::-1])]
            rows = [{k: v for row in parts for k, v in row.items()} for parts in zip(*drawn, strict=True)]
            expected: dict[str, float] = {}
            hyper: dict[sp.Symbol, float] = {}
            evidences = [side.log_evidence(rows[:-1]) for side in sides]
            for side, evidence in zip(sides, evidences, strict=True):
                expected[f"log_evidence{side.suffix}"] = float(evidence)
                expected[f"log_predictive{side.suffix}"] = float(side.log_evidence(rows) - evidence)
                hyper |= {s.xreplace(side.names): float(v) for s, v in side.updated(rows[:-1]).items()}
            if len(sides) == 2:
                expected = {"log_lr": float(evidences[0] - evidences[1])} | expected
            if all(map(math.isfinite, expected.values())):
                yield Vector(tuple(rows[:-1]), rows[-1], expected, hyper)


class _Reference:
    """One hypothesis, on rows that are keyed by the kernel's columns. ValueError means: try other rows."""

    def __init__(self, side: Hypothesis) -> None:
        assert side.derivation.formulas is not None
        self.spec, self.formulas = side.derivation.spec, side.derivation.formulas
        self.names, self.suffix = side.names, side.suffix
        self.stage, self.values = Stage(self.spec), dict(self.spec.values)
        # Large constants cancel in Eq. 15, and take digits with them.
        size = max((abs(math.log10(abs(value))) for value in self.values.values() if value), default=0)
        self.calculator = Integrator(Arithmetic(DIGITS + 2 * int(size)))

    def rows(self, spread: Spread) -> list[Point]:
        point = self.stage.unknowns(self.values, "moderate")
        rows = self.stage.rows(point, spread, ROWS + 1) if point is not None else []
        if len(rows) <= ROWS:
            raise ValueError("too few rows")
        return [{column.xreplace(self.names): value for column, value in row.items()} for row in rows]

    def updated(self, rows: Sequence[Point]) -> dict[sp.Symbol, Number]:
        inline = self.formulas.inline
        return {step.before: self._value(inline(step.value), rows, {}) for step in self.formulas.update}

    def log_evidence(self, rows: Sequence[Point]) -> Number:
        """Eq. 15 where the user's prior is its own posterior, and else Eq. 12 by quadrature."""
        spec, own = self.spec, self._own(rows)
        if not self._value(self.formulas.inline(self.formulas.proper_when), rows, {}):
            raise ValueError("the evidence diverges")
        points = self._unknowns(own)
        is_smooth = spec.prior is not None and not spec.prior.has(sp.DiracDelta)
        reproduces = is_smooth and spec.prior_key == "prior" and bool(self.formulas.update)
        if not spec.unknown or (not reproduces and dimensions(spec.unknown) <= 1):
            self.calculator.error = 0.0
            value = log_evidence(spec, self.values, own, self.calculator)
            if self.calculator.error > _SETTLED:
                raise ValueError("the quadrature did not settle")
            return value
        first, second = (self._by_ratio(rows, point, reproduces) for point in points)
        # The unknown drops out of Eq. 15 only if the update is right, so this checks the update as well.
        if not abs(first - second) <= _SETTLED * max(1, abs(first)):
            raise ModelError(f"{spec.name} fails Eq. 15 at a test record: run `birdsall check` on it")
        return first

    def _by_ratio(self, rows: Sequence[Point], point: Point, reproduces: bool) -> Number:
        size, spec = self.calculator.log_size, self.spec
        likelihood = sum(size(spec.density, point | row)({}) for row in self._own(rows))
        if reproduces:
            return likelihood + size(spec.prior, point)({}) - size(spec.prior, point | self.updated(rows))({})
        # Nested quadrature is too coarse to test a bound, so here the posterior's formula is taken on trust.
        change = self.formulas.inline(self.formulas.log_prior - self.formulas.log_posterior)
        return likelihood + self._value(change, rows, point)

    def _unknowns(self, own: Sequence[Point]) -> list[Point]:
        """Two values of the unknowns under which all the rows are possible."""
        drawn = (self.stage.unknowns(self.values, _SPREADS[k % len(_SPREADS)]) for k in range(4 * _TRIES))
        fitting = (p for p in drawn if p is not None and all(self.stage.allows(row, p) for row in own))
        if len(points := list(islice(fitting, 2))) < 2:
            raise ValueError("this model cannot produce these rows")
        return points

    def _own(self, rows: Sequence[Point]) -> list[Point]:
        return [{column: row[column.xreplace(self.names)] for column in self.spec.columns} for row in rows]

    def _value(self, formula: sp.Basic, rows: Sequence[Point], unknowns: Point) -> Number:
        own = tuple(self._own(rows))
        return Scene(self.values, unknowns, own, own).value(formula, self.calculator)
