"""A Gram matrix to twice the precision of a double, in one compiled pass at close to the speed of BLAS.

A sum of products starts from an offset four times as large as it can grow. Two successive values then differ
exactly, so one more fused multiply-add recovers each rounding error: four operations for each product.
"""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import NDArray

from birdsall.numeric.compiled.simd.jit import Kernel, compiled
from birdsall.numeric.compiled.simd.lanes import (
    DOUBLE,
    DOUBLES,
    WIDTH,
    WORD,
    Lanes,
    Variable,
    code,
    filled,
    fma,
    sqrt,
    tracing,
)
from birdsall.numeric.compiled.simd.memory import lesser, load, loop, prefetch, store
from birdsall.numeric.compiled.simd.pairs import two_sum
from birdsall.numeric.compiled.simd.shuffles import repeated

Doubles = NDArray[np.float64]

BLOCK = 64  # rows; with 50 columns they fit the first cache
TASK = 512 * BLOCK  # fixed, so that the result does not depend on the number of threads
AHEAD = 5 * WIDTH**2 // 16  # cache lines that each tile asks for: a whole block, at 50 columns
# In units of u² |x| |y|, with u = 2**-53: a block's errors, each under 11 u, are summed with an error of
# 65 * 64 * 11, and the 512 blocks of a task with 2 * 512 * (512 + 64 * 11). Together that is under 2**21.
RELATIVE_ERROR = 2.0**-85


def compensated_gram(features: Sequence[Doubles]) -> list[Doubles]:
    """Three matrices that add up to ZᵀZ, within RELATIVE_ERROR times the lengths of the two columns."""
    rows, width = len(features[0]), sum(feature.shape[1] for feature in features)
    padded, kernel = -(-width // WIDTH) * WIDTH, _kernel()

    def task(start: int) -> Doubles:
        parts = [np.ascontiguousarray(feature[start : start + TASK]) for feature in features]
        block, sums = np.zeros((BLOCK + 1, padded)), np.zeros((2, padded, padded))
        sources = [word for part in parts for word in (part.ctypes.data, part.shape[1])]
        tables = (table.ctypes.data for table in (block, *sums))
        arguments = np.array([padded, *tables, len(parts), *sources], np.int64)
        kernel(arguments.ctypes.data, 0, len(parts[0]))
        return sums[:, :width, :width]

    high, low, lowest = np.zeros((3, width, width))
    with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as pool, np.errstate(all="ignore"):
        for first, second in pool.map(task, range(0, rows, TASK)):
            high, carried = two_sum(high, first)
            for part in (carried, second):
                low, carried = two_sum(low, part)
                lowest += carried
        return [np.triu(part) + np.triu(part, 1).T for part in (high, low, lowest)]


@cache
def _kernel() -> Kernel:
    return compiled(_write_kernel)


class _Table:
    """Rows of doubles in memory, read and written one of the processor's vectors at a time."""

    def __init__(self, address: ir.Value, width: ir.Value) -> None:
        self.address, self.width = address, width

    def at(self, row: ir.Value, column: ir.Value) -> ir.Value:
        place = code().add(code().mul(row, self.width), column)
        return code().add(self.address, code().mul(place, WORD(8)))

    def __getitem__(self, place: tuple[ir.Value, ir.Value]) -> Lanes:
        return Lanes((load(self.at(*place), DOUBLES),))

    def __setitem__(self, place: tuple[ir.Value, ir.Value], vector: Lanes) -> None:
        store(self.at(*place), vector.parts[0])

    def entry(self, row: ir.Value, column: ir.Value) -> Lanes:
        return Lanes((repeated(load(self.at(row, column), DOUBLE)),))


def _write_kernel(builder: ir.IRBuilder, arguments: ir.Value, start: ir.Value, stop: ir.Value) -> ir.Value:
    def words(first: ir.Value, count: int) -> list[ir.Value]:
        return [load(_Table(arguments, WORD(1)).at(first, WORD(later)), WORD) for later in range(count)]

    def feature(index: ir.Value) -> _Table:
        return _Table(*words(builder.add(builder.mul(index, WORD(2)), WORD(5)), 2))

    with tracing(builder):
        width, *addresses, features = words(WORD(0), 5)
        block, high, low = (_Table(address, width) for address in addresses)
        with loop(start, stop, BLOCK) as first:
            rows, place = (
                lesser(builder.sub(stop, first), WORD(BLOCK)),
                cgutils.alloca_once_value(builder, WORD(0)),
            )
            with loop(WORD(0), features) as index:
                source, left = feature(index), builder.load(place)
                _copy(
                    _Table(source.at(first, WORD(0)), source.width),
                    _Table(block.at(WORD(0), left), width),
                    rows,
                )
                builder.store(builder.add(left, source.width), place)
            _measure(block, rows)
            with loop(WORD(0), width, WIDTH) as top, loop(top, width, WIDTH) as column:
                _ask_ahead(feature(WORD(0)), builder.add(first, WORD(BLOCK)), top, column)
                _add_tile(block, high, low, rows, top, column)
    return WORD(0)


def _copy(source: _Table, target: _Table, rows: ir.Value) -> None:
    whole = code().and_(source.width, WORD(-WIDTH))
    with loop(WORD(0), rows) as row, loop(WORD(0), whole, WIDTH) as column:
        target[row, column] = source[row, column]
    with loop(whole, source.width) as column, loop(WORD(0), rows) as row:
        store(target.at(row, column), load(source.at(row, column), DOUBLE))


def _measure(block: _Table, rows: ir.Value) -> None:
    """Twice each column's length goes below the block. The product of two such is an offset."""
    with loop(WORD(0), block.width, WIDTH) as column:
        sums = [Variable(Lanes((filled(DOUBLE, 1e-300),))) for _ in range(4)]
        with loop(WORD(0), rows, 4) as row:  # rows past the last hold older values, which only add
            for step, total in enumerate(sums):
                values = block[code().add(row, WORD(step)), column]
                total.set(fma(values, values, total.get()))
        block[WORD(BLOCK), column] = sqrt(sum(total.get() for total in sums)) * 2.01


def _add_tile(
    block: _Table, high: _Table, low: _Table, rows: ir.Value, top: ir.Value, column: ir.Value
) -> None:
    """Add the block's products to a square of entries, whose sums and errors half fill the registers."""
    places = [code().add(top, WORD(step)) for step in range(WIDTH)]
    offsets = [block.entry(WORD(BLOCK), place) * block[WORD(BLOCK), column] for place in places]
    sums, errors = list(map(Variable, offsets)), [Variable(Lanes((filled(DOUBLE, 0.0),))) for _ in places]
    with loop(WORD(0), rows) as row:
        right = block[row, column]
        for place, total, error in zip(places, sums, errors, strict=True):
            left, old = block.entry(row, place), total.get()
            total.set(new := fma(left, right, old))
            error.set(error.get() + fma(left, right, old - new))
    for place, offset, total, error in zip(places, offsets, sums, errors, strict=True):
        high[place, column], lost = two_sum(high[place, column], total.get() - offset)
        low[place, column] += lost + error.get()


def _ask_ahead(source: _Table, first: ir.Value, top: ir.Value, column: ir.Value) -> None:
    """Ask for a share of the next block, so that memory works while the tiles do."""
    builder = code()
    across, down = (builder.udiv(place, WORD(WIDTH)) for place in (column, top))
    tile = builder.add(builder.udiv(builder.mul(across, builder.add(across, WORD(1))), WORD(2)), down)
    start = lesser(builder.mul(tile, WORD(8 * AHEAD)), builder.mul(source.width, WORD(BLOCK)))
    for line in range(AHEAD):
        prefetch(source.at(first, start), 64 * line, cache=2)
