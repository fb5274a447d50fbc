"""Seeded values for models with arrays, and formulas at them in exact arithmetic and mpmath."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp

from birdsall.derive.errors import AccuracyError
from birdsall.derive.nodes import Statistic
from birdsall.derive.records import Domain, Domains, Spec
from birdsall.derive.shapes.domains import ArrayDomain
from birdsall.derive.shapes.expand import Expansion
from birdsall.derive.shapes.nodes import Size
from birdsall.proofs_checks.reference.arithmetic import UNDEFINED, Arithmetic
from birdsall.proofs_checks.reference.calculator import Calculator
from birdsall.proofs_checks.reference.points import Sampler

Point = dict[sp.Symbol, Any]
DIGITS = 60


def small_sizes(spec: Spec, step: int, staggered: bool = True) -> dict[sp.Expr, int]:
    """Dimensions 1, 2, 3 at steps 0, 1, 2, and one more for categories. Staggering tells two sizes apart."""
    sizes = {}
    for place, size in enumerate(symbol for symbol in spec.known if isinstance(symbol, Size)):
        counts = any(
            getattr(d, "total", None) is not None or d.high == size - 1
            for d in spec.domains.values()
            if size in d.free_symbols
        )
        sizes[size] = (step + place * staggered) % 3 + 1 + counts
    return sizes


class ArraySampler:
    """Short binary fractions, so that exact arithmetic is quick and a simplex adds up to exactly 1."""

    def __init__(self, seed: int = 0) -> None:
        self.scalars, self.source = Sampler(seed), np.random.default_rng(seed)

    def point(self, domains: Domains, given: Mapping[sp.Symbol, Any]) -> Point:
        point = dict(given)
        for symbol, domain in domains.items():
            if symbol in point:
                continue
            if isinstance(domain, ArrayDomain):
                point[symbol] = self._array(domain, point)
            else:
                point[symbol] = self._number(domain, point)
        return point

    def _number(self, domain: Domain, point: Point) -> float:
        symbol, known = sp.Dummy(), {s: value for s, value in point.items() if s.is_commutative}
        if (found := self.scalars.point({symbol: domain}, known, "gentle")) is None:
            raise AccuracyError(f"no value was found inside {domain}")
        ends, short = self.scalars.ends({symbol: domain}, symbol, known), round(found[symbol] * 16) / 16
        return short if ends and ends[0] < short < ends[1] else found[symbol]

    def _array(self, domain: ArrayDomain, point: Point) -> Any:
        shape = tuple(int(point.get(size, size)) for size in domain.shape)
        if domain.total is not None:
            total, least = (int(domain.total.xreplace(exactly(point))), 0) if domain.integer else (2**12, 1)
            even = np.full(shape[-1], 1 / shape[-1])
            counts = self.source.multinomial(total - least * shape[-1], even, shape[:-1]) + least
            return counts / (1 if domain.integer else total)
        numbers = [self._number(domain.entries, point) for _ in range(2 * math.prod(shape))]
        first, second = np.reshape(numbers, (2, *shape))
        array = first + 1j * second if domain.complex else first
        return array @ array.conj().T + np.eye(len(array)) if domain.kind == "positive_definite" else array


def exactly(point: Mapping[sp.Symbol, Any]) -> dict[sp.Expr, Any]:
    def number(z: complex) -> sp.Expr:
        return sp.Rational(float(z.real)) + sp.I * sp.Rational(float(z.imag))

    def matrix(array: Any) -> sp.Matrix:
        return sp.Matrix([[*map(number, row)] for row in array.reshape(len(array), -1)])

    return {symbol: (number if symbol.is_commutative else matrix)(value) for symbol, value in point.items()}


def totals(statistics: Iterable[Statistic], constants: Point, rows: Sequence[Point]) -> dict[sp.Expr, Any]:
    """Each statistic of one or more rows, exactly."""
    each = [Expansion(exactly({**constants, **row})) for row in rows]
    sums = {}
    for item in statistics:
        first, *others = (expand(item.term) for expand in each)
        sums[item] = sum(others, first) if item.reduction == "sum" else reduce(item.merged, others, first)
    return sums


def value_of(formula: sp.Basic, given: Mapping[sp.Expr, Any]) -> Any:
    """NaN where the formula is undefined, which then agrees with nothing."""
    try:
        return Calculator(Arithmetic(DIGITS)).value(Expansion(given)(formula), {})
    except UNDEFINED:
        return math.nan
