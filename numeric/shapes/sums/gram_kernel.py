"""A Gram matrix to twice the precision of a double, in one compiled pass at close to the speed of BLAS.

A sum of products starts from an offset four times as large as it can grow. Two successive values then differ
exactly, so one more fused multiply-add recovers each rounding error: four operations for each product.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, reduce

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import NDArray

from birdsall.numeric.compiled.simd.jit import Kernel, compiled
from birdsall.numeric.compiled.simd.pairs import two_sum

Doubles = NDArray[np.float64]
Table = tuple[ir.Value, ir.Value]  # the address of rows of doubles, and their length

LANES = 4  # a tile of 4 x 4 sums and their errors fills the registers
BLOCK = 64  # rows; with 50 columns they fit the first cache
TASK = 512 * BLOCK  # fixed, so that the result does not depend on the number of threads
AHEAD = 5  # cache lines that each tile asks for
# In units of u² |x| |y|, with u = 2**-53: a block's errors, each under 11 u, are summed with an error of
# 65 * 64 * 11, and the 512 blocks of a task with 2 * 512 * (512 + 64 * 11). Together that is under 2**21.
RELATIVE_ERROR = 2.0**-85

_WORD, _INDEX, _VECTOR = ir.IntType(64), ir.IntType(32), ir.VectorType(ir.DoubleType(), LANES)


def compensated_gram(features: Sequence[Doubles]) -> list[Doubles]:
    """Three matrices that add up to ZᵀZ, within RELATIVE_ERROR times the lengths of the two columns."""
    rows, width = len(features[0]), sum(feature.shape[1] for feature in features)
    padded, kernel = -(-width // LANES) * LANES, _kernel()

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
    return compiled(lambda builder, *arguments: _Writer(builder).body(*arguments))


class _Writer:
    """Writes the kernel's instructions."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.code = builder

    def body(self, arguments: ir.Value, start: ir.Value, stop: ir.Value) -> ir.Value:
        code = self.code
        self._words = code.inttoptr(arguments, _WORD.as_pointer())
        width, block, high, low, count = (self._word(_WORD(place)) for place in range(5))
        self.block, self.high, self.low = (block, width), (high, width), (low, width)
        with self._loop(start, stop, BLOCK) as first:
            rows = self._lesser(code.sub(stop, first), _WORD(BLOCK))
            self._gather(count, first, rows)
            self._measure(rows)
            with self._loop(_WORD(0), width, LANES) as top, self._loop(top, width, LANES) as column:
                self._prefetch(code.add(first, _WORD(BLOCK)), top, column)
                self._tile(rows, top, column)
        return _WORD(0)

    def _gather(self, count: ir.Value, first: ir.Value, rows: ir.Value) -> None:
        """Copy these rows of each feature into the block, side by side."""
        code = self.code
        offset = cgutils.alloca_once_value(code, _WORD(0))
        with self._loop(_WORD(0), count) as feature:
            source, place = self._source(feature), code.load(offset)
            whole = code.and_(source[1], _WORD(-LANES))
            with self._loop(_WORD(0), rows) as row, self._loop(_WORD(0), whole, LANES) as column:
                vector = self._load(source, code.add(first, row), column)
                self._store(self.block, row, code.add(place, column), vector)
            with self._loop(whole, source[1]) as column, self._loop(_WORD(0), rows) as row:
                value = code.load(self._at(source, code.add(first, row), column))
                code.store(value, self._at(self.block, row, code.add(place, column)))
            code.store(code.add(place, source[1]), offset)

    def _measure(self, rows: ir.Value) -> None:
        """Twice each column's length goes below the block. The product of two such is an offset."""
        code, below, width = self.code, _WORD(BLOCK), self.block[1]
        with self._loop(_WORD(0), width, LANES) as column:
            sums = [cgutils.alloca_once_value(code, _VECTOR([1e-300] * LANES)) for _ in range(4)]
            with self._loop(_WORD(0), rows, 4) as row:  # rows past the last hold older values, which only add
                for step, total in enumerate(sums):
                    values = self._load(self.block, code.add(row, _WORD(step)), column)
                    code.store(self._call("fma", values, values, code.load(total)), total)
            length = self._call("sqrt", reduce(code.fadd, map(code.load, sums)))
            self._store(self.block, below, column, code.fmul(length, _VECTOR([2.01] * LANES)))

    def _tile(self, rows: ir.Value, top: ir.Value, column: ir.Value) -> None:
        """Add the block's products to 4 x 4 entries."""
        code, below = self.code, _WORD(BLOCK)
        places = [code.add(top, _WORD(step)) for step in range(LANES)]
        offsets = [code.fmul(self._repeated(below, i), self._load(self.block, below, column)) for i in places]
        sums = [cgutils.alloca_once_value(code, offset) for offset in offsets]
        errors = [cgutils.alloca_once_value(code, _VECTOR([0.0] * LANES)) for _ in places]
        with self._loop(_WORD(0), rows) as row:
            right = self._load(self.block, row, column)
            for place, total, error in zip(places, sums, errors, strict=True):
                left, old = self._repeated(row, place), code.load(total)
                code.store(new := self._call("fma", left, right, old), total)
                lost = self._call("fma", left, right, code.fsub(old, new))
                code.store(code.fadd(code.load(error), lost), error)
        for place, offset, total, error in zip(places, offsets, sums, errors, strict=True):
            old, gain = self._load(self.high, place, column), code.fsub(code.load(total), offset)
            self._store(self.high, place, column, new := code.fadd(old, gain))
            taken = code.fsub(new, old)
            lost = code.fadd(code.fsub(old, code.fsub(new, taken)), code.fsub(gain, taken))
            small = code.fadd(self._load(self.low, place, column), code.fadd(lost, code.load(error)))
            self._store(self.low, place, column, small)

    def _prefetch(self, first: ir.Value, top: ir.Value, column: ir.Value) -> None:
        """Ask for a share of the first feature's next block, so that memory works while the tiles do."""
        code, source = self.code, self._source(_WORD(0))
        across, down = (code.udiv(place, _WORD(LANES)) for place in (column, top))
        tile = code.add(code.udiv(code.mul(across, code.add(across, _WORD(1))), _WORD(2)), down)
        start = self._lesser(code.mul(tile, _WORD(8 * AHEAD)), code.mul(source[1], _WORD(BLOCK)))
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[_INDEX] * 3])
        prefetch = cgutils.get_or_insert_function(code.module, kind, "llvm.prefetch.p0")
        for line in range(AHEAD):
            pointer = self._at(source, first, code.add(start, _WORD(8 * line)))
            code.call(prefetch, [code.bitcast(pointer, cgutils.voidptr_t), _INDEX(0), _INDEX(2), _INDEX(1)])

    @contextmanager
    def _loop(self, start: ir.Value, stop: ir.Value, step: int = 1) -> Iterator[ir.Value]:
        with cgutils.for_range_slice(self.code, start, stop, _WORD(step)) as (index, _):
            yield index

    def _call(self, name: str, *vectors: ir.Value) -> ir.Value:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(vectors))
        function = cgutils.get_or_insert_function(self.code.module, kind, f"llvm.{name}.v{LANES}f64")
        return self.code.call(function, vectors)

    def _lesser(self, first: ir.Value, second: ir.Value) -> ir.Value:
        return self.code.select(self.code.icmp_signed("<", first, second), first, second)

    def _word(self, place: ir.Value) -> ir.Value:
        return self.code.load(self.code.gep(self._words, [place]))

    def _source(self, feature: ir.Value) -> Table:
        place = self.code.add(self.code.mul(feature, _WORD(2)), _WORD(5))
        return self._word(place), self._word(self.code.add(place, _WORD(1)))

    def _at(self, table: Table, row: ir.Value, column: ir.Value) -> ir.Value:
        start = self.code.inttoptr(table[0], _VECTOR.element.as_pointer())
        return self.code.gep(start, [self.code.add(self.code.mul(row, table[1]), column)])

    def _vector_at(self, table: Table, row: ir.Value, column: ir.Value) -> ir.Value:
        return self.code.bitcast(self._at(table, row, column), _VECTOR.as_pointer())

    def _load(self, table: Table, row: ir.Value, column: ir.Value) -> ir.Value:
        return self.code.load(self._vector_at(table, row, column), align=8)

    def _store(self, table: Table, row: ir.Value, column: ir.Value, vector: ir.Value) -> None:
        self.code.store(vector, self._vector_at(table, row, column), align=8)

    def _repeated(self, row: ir.Value, column: ir.Value) -> ir.Value:
        value = self.code.load(self._at(self.block, row, column))
        one = self.code.insert_element(_VECTOR(None), value, _INDEX(0))
        return self.code.shuffle_vector(one, one, ir.VectorType(_INDEX, LANES)([0] * LANES))
