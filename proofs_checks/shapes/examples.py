"""Small records of a model with arrays, both in exact arithmetic and as the kernels have them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from birdsall.derive.records import Derivation, Factorisation, Ratio
from birdsall.derive.shapes.values import filled
from birdsall.numeric.shapes.primary import primary_for
from birdsall.proofs_checks.outcome import Outcome
from birdsall.proofs_checks.reference.points import shown
from birdsall.proofs_checks.shapes.points import ArraySampler, Point, exactly, totals

ROWS = 7  # more than any small dimension, so that an improper prior's posterior is proper


class Example:
    """Values for every symbol at one set of small dimensions, some rows, and the row after them."""

    def __init__(self, derivation: Derivation, sizes: dict[sp.Expr, int], seed: int) -> None:
        spec, sampler = derivation.spec, ArraySampler(seed)
        assert derivation.factorisation is not None
        self._factorisation = derivation.factorisation
        self.constants = constants = sampler.point(spec.constants, sizes)
        if derivation.natural:  # its hyperparameters are not all proper, but the default ones are
            defaults = {
                s: float(v.xreplace(exactly(constants))) for s, v in derivation.natural.default.items()
            }
            for symbol, value in defaults.items():
                constants[symbol] = (
                    value if symbol.is_commutative else filled(symbol, value, constants[symbol].shape)
                )
        self.point = sampler.point(spec.unknown, constants)
        rows = (sampler.point(spec.columns, self.point) for _ in range(ROWS + 1))
        *self.rows, self.next = ({column: row[column] for column in spec.columns} for row in rows)

    def totals(self, rows: Sequence[Point]) -> dict[sp.Expr, Any]:
        return totals(self._factorisation.statistics, self.constants, rows)

    @cached_property
    def exact(self) -> dict[sp.Expr, Any]:
        return exactly(self.point | self.next) | self.totals(self.rows)

    @cached_property
    def computed(self) -> Point:
        return self.point | self.next | by_kernels(self._factorisation, self.constants, self.rows)


def by_kernels(source: Factorisation | Ratio, constants: Point, rows: Sequence[Point]) -> Point:
    """The constants and the statistics. The rows are added in two parts, so that merging is tried too."""
    primary = primary_for(source.statistics, source.rows, constants)
    parts = (
        {s.name: np.array([row[s] for row in part]) for s in source.rows} for part in (rows[:3], rows[3:])
    )
    first, second = (primary.add(primary.empty, part) for part in parts)
    return {**constants, **first.merge(second).values}


def mismatch(found: Any, wanted: Any, point: Point) -> Outcome:
    return Outcome("failed", f"{float(found)!r} against {float(wanted)!r}, at {shown(point)}")
