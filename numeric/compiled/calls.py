"""Picks the kernel that suits a job's columns, and runs it on them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain, count

import numpy as np

from birdsall.derive.nodes import Statistic
from birdsall.numeric.compiled.kernel.arithmetic import can_run
from birdsall.numeric.compiled.kernel.passes import write_pass
from birdsall.numeric.compiled.kernel.plan import FULL, Feed, Plan, Tier
from birdsall.numeric.compiled.kernel.staging import Staged
from birdsall.numeric.compiled.kernel.terms import terms_of
from birdsall.numeric.compiled.simd.elementary import SMALLEST
from birdsall.numeric.compiled.simd.jit import Kernel, compiled
from birdsall.numeric.compiled.simd.lanes import DEAL, LANES
from birdsall.numeric.compiled.simd.memory import Arguments, Layout
from birdsall.numeric.compiled.threads import in_threads
from birdsall.numeric.primary.columns import EXACT_INTEGERS, Array
from birdsall.numeric.primary.exact import ExactSums
from birdsall.numeric.primary.support import LARGEST, Limits

_STREAM = 2**15  # rows that a lane should read in one stretch
_NO_LIST = np.zeros(1, np.int64)


def _is_readable(column: Array) -> bool:
    return column.dtype.isnative and (column.dtype.kind != "f" or column.dtype.itemsize in (4, 8))


def readable(column: Array) -> Array:
    """The column itself, or a copy if it is of a rare type that no kernel reads."""
    if _is_readable(column):
        return column
    with np.errstate(over="ignore"):
        return column.astype(np.float64 if column.dtype.kind == "f" else column.dtype.newbyteorder("="))


def slab_size(columns: Sequence[Array]) -> int:
    """How many rows to take at a time, so that neither copies nor partial totals grow with the data."""
    return 2**26 if all(map(_is_readable, columns)) else 2**21


def can_compile(sums: ExactSums) -> bool:
    return can_run(terms_of(sums.limits, sums.statistics, FULL, False).row.program)


def _ends(limits: Limits, column: Array, logged: bool) -> tuple[float, float]:
    """The ends that a kernel checks. What it cannot judge counts as outside, and is looked at more closely.

    That is an integer too large to be surely a double, and a number too small for our logarithm.
    """
    largest = EXACT_INTEGERS - 1.0 if column.dtype.kind in "iu" and column.itemsize == 8 else LARGEST
    return max(limits.low, SMALLEST if logged else -largest), min(limits.high, largest)


def _feed(limits: Limits, column: Array, ends: tuple[float, float]) -> Feed:
    across, along = column.strides[-2:]
    layout: Layout = "shared" if across == 0 else "apart"
    if column.ndim == 3 and across == column.itemsize:
        layout = "adjacent"
    elif along == column.itemsize and across != 0:
        layout = "packed"
    low, high = ends
    return Feed(column.dtype.str, layout, limits.domain.integer, low > -LARGEST, high < LARGEST)


@lru_cache(maxsize=256)
def _kernel(plan: Plan) -> tuple[Kernel, Arguments]:
    arguments = Arguments()
    return compiled(partial(write_pass, plan, arguments)), arguments


def _stretch(records: int, rows: int) -> int:
    """How many neighbouring records a lane takes in a row: enough for a stream, with tiles left to share out.

    The number is odd, or the lanes' rows would often compete for the same cache lines.
    """
    return min(_STREAM // rows, records // (16 * LANES)) | 1


class Pass:
    """One tier's pass over columns of the shape (record, step), or (group, lane, step).

    `starts` are totals for each record to begin from. Only a running pass takes them.
    """

    def __init__(
        self,
        sums: ExactSums,
        statistics: Sequence[Statistic],
        columns: Sequence[Array],
        tier: Tier,
        starts: Array | None = None,
    ) -> None:
        self._sums, self._columns, self._starts = sums, columns, starts
        self._statistics, self._tier = tuple(statistics), tier

    def totals(self) -> tuple[Array, int]:
        """The totals of each record, after every step if there are `starts`, and the kernel's flags."""
        *records, length = self._columns[0].shape
        shape = (*records, 1 if self._starts is None else length)
        out = np.empty((len(self._statistics) * (self._tier.words + 1), *shape))
        flags = self._run(None, 0.0, {"out": out}, None)
        return out.reshape(len(self._statistics), self._tier.words + 1, *shape), flags

    def results(
        self, formula: Staged, tolerance: float, arrays: Mapping[str, Array], chosen: Array | None
    ) -> int:
        """Write the formula's values to `arrays["out"]` for the chosen records: NaN where rejected."""
        return self._run(formula, tolerance, arrays, chosen)

    def _run(
        self, formula: Staged | None, tolerance: float, arrays: Mapping[str, Array], chosen: Array | None
    ) -> int:
        sums, columns, running = self._sums, self._columns, self._starts is not None
        terms, dealt = terms_of(sums.limits, self._statistics, self._tier, running), columns[0].ndim == 3
        ends = list(map(_ends, sums.limits, columns, map(terms.is_logged, count())))
        feeds = tuple(map(_feed, sums.limits, columns, ends))
        kernel, arguments = _kernel(Plan(feeds, terms, formula, self._tier, running, dealt))
        arrays = {
            **arrays,
            **{f"column {index}": column[None] for index, column in enumerate(columns)},
            "settings": np.array([1.0, tolerance, *chain(*ends)])[:, None, None],
            "term constants": np.array(terms.row.constants(sums.values))[:, None, None],
        }
        if self._starts is not None:
            arrays["starts"] = self._starts.reshape(-1, self._starts.shape[-1], 1)
        length = columns[0].shape[-1]
        records = len(columns[0] if chosen is None else chosen)
        stretch = 1 if chosen is not None else _stretch(records, columns[0][0].size)
        tiles = -(-records // (stretch * (LANES // DEAL if dealt else LANES)))
        listed = _NO_LIST if chosen is None else np.ascontiguousarray(chosen, np.int64)
        numbers = {
            "length": length,
            "records": records,
            "stretch": stretch,
            "listed": chosen is not None,
            "list": listed.ctypes.data,
        }
        block = arguments.packed(numbers, arrays)
        # In rows of the cheapest pass. Only its order of size matters.
        work = records * columns[0][0].size * (8 if running else 1) * (8 if self._tier.paired else 1)
        return in_threads(partial(kernel, block.ctypes.data), tiles, work)
