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
from numba.core.cgutils import for_range, for_range_slice
from numpy.typing import NDArray

from birdsall.numeric.compiled.simd.jit import Kernel, compiled
from birdsall.numeric.compiled.simd.lanes import (
    DOUBLE,
    WORD,
    Lanes,
    Variable,
    code,
    filled,
    fma,
    sqrt,
    tracing,
    vector_of,
)
from birdsall.numeric.compiled.simd.pairs import two_sum

Doubles = NDArray[np.float64]

LANES, BLOCK, TASK = (
    4,
    64,
    256 * 64,
)  # a block of 50 columns fits the first cache; tasks ignore the thread count
# In units of u² |x| |y|, with u = 2**-53: a block's errors, each under 5.1 u, are summed with an error of
# 65 * 64 * 5.1, and the 256 blocks of a task with 2 * 256 * (256 + 64 * 5.1). Together that is under 2**19.
RELATIVE_ERROR = 2.0**-87


def compensated_gram(features: Sequence[Doubles]) -> list[Doubles]:
    """Three matrices that add up to ZᵀZ, within RELATIVE_ERROR times the lengths of the two columns."""
    rows, width = len(features[0]), sum(feature.shape[1] for feature in features)
    padded, kernel = -(-width // LANES) * LANES, _kernel()

    def task(start: int) -> Doubles:
        parts = [np.ascontiguousarray(feature[start : start + TASK]) for feature in features]
        block, sums = np.zeros((BLOCK + 1, padded)), np.zeros((2, padded, padded))
        sources = [word for part in parts for word in (part.ctypes.data, part.shape[1])]
        arguments = np.array([padded, block.ctypes.data, sums.ctypes.data, len(parts), *sources], np.int64)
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
    return compiled(_body)


def _body(builder: ir.IRBuilder, arguments: ir.Value, start: ir.Value, stop: ir.Value) -> ir.Value:
    words = builder.inttoptr(arguments, WORD.as_pointer())
    width, block, sums, count = (builder.load(builder.gep(words, [WORD(place)])) for place in range(4))
    block, high = _Table(block, width), _Table(sums, width)
    low = _Table(builder.add(sums, builder.mul(builder.mul(width, width), WORD(8))), width)
    with tracing(builder, LANES), for_range_slice(builder, start, stop, WORD(BLOCK)) as (first, _):
        left = builder.sub(stop, first)
        rows = builder.select(builder.icmp_signed("<", left, WORD(BLOCK)), left, WORD(BLOCK))
        _gather(block, builder.gep(words, [WORD(4)]), count, first, rows)
        with for_range_slice(builder, WORD(0), width, WORD(LANES)) as (column, _):
            squares = Variable(1e-300)
            with for_range(builder, rows) as row:
                values = block.lanes(row.index, column)
                squares.set(fma(values, values, squares.get()))
            block.store(WORD(BLOCK), column, sqrt(squares.get()) * 2.01)
        with for_range_slice(builder, WORD(0), width, WORD(LANES)) as (top, _):
            with for_range_slice(builder, top, width, WORD(LANES)) as (column, _):
                _tile(block, rows, top, column, high, low)
    return WORD(0)


def _gather(block: _Table, sources: ir.Value, count: ir.Value, first: ir.Value, rows: ir.Value) -> None:
    """Copy these rows of each feature into the block, side by side."""
    builder = code()
    with builder.goto_entry_block():
        builder.position_at_start(builder.block)
        offset = builder.alloca(WORD)
    builder.store(WORD(0), offset)
    with for_range(builder, count) as each:
        pair = builder.gep(sources, [builder.mul(each.index, WORD(2))])
        source = _Table(builder.load(pair), builder.load(builder.gep(pair, [WORD(1)])))
        place = builder.load(offset)
        with for_range(builder, rows) as row, for_range(builder, source.width) as column:
            value = builder.load(source.at(builder.add(first, row.index), column.index))
            builder.store(value, block.at(row.index, builder.add(place, column.index)))
        builder.store(builder.add(place, source.width), offset)


def _tile(block: _Table, rows: ir.Value, top: ir.Value, column: ir.Value, high: _Table, low: _Table) -> None:
    """Add the block's products to 4 x 4 entries. Its last row holds the square roots of the offsets."""
    places = [code().add(top, WORD(step)) for step in range(LANES)]
    offsets = [block.repeated(WORD(BLOCK), place) * block.lanes(WORD(BLOCK), column) for place in places]
    sums, errors = [Variable(offset) for offset in offsets], [Variable(0.0) for _ in places]
    with for_range(code(), rows) as row:
        right = block.lanes(row.index, column)
        for place, total, error in zip(places, sums, errors, strict=True):
            left, old = block.repeated(row.index, place), total.get()
            total.set(fma(left, right, old))
            error.set(error.get() + fma(left, right, old - total.get()))
    for place, offset, total, error in zip(places, offsets, sums, errors, strict=True):
        new, carried = two_sum(high.lanes(place, column), total.get() - offset)
        high.store(place, column, new)
        low.store(place, column, low.lanes(place, column) + (carried + error.get()))


class _Table:
    """Rows of doubles at an address."""

    def __init__(self, address: ir.Value, width: ir.Value) -> None:
        self.address, self.width = address, width

    def at(self, row: ir.Value, column: ir.Value) -> ir.Value:
        start = code().inttoptr(self.address, DOUBLE.as_pointer())
        return code().gep(start, [code().add(code().mul(row, self.width), column)])

    def _vector(self, row: ir.Value, column: ir.Value) -> ir.Value:
        return code().bitcast(self.at(row, column), vector_of(DOUBLE).as_pointer())

    def lanes(self, row: ir.Value, column: ir.Value) -> Lanes:
        return Lanes(code().load(self._vector(row, column), align=8))

    def repeated(self, row: ir.Value, column: ir.Value) -> Lanes:
        one = code().insert_element(filled(DOUBLE, 0.0), code().load(self.at(row, column)), WORD(0))
        return Lanes(code().shuffle_vector(one, one, filled(ir.IntType(32), 0)))

    def store(self, row: ir.Value, column: ir.Value, value: Lanes) -> None:
        code().store(value.value, self._vector(row, column), align=8)
