"""Picks the kernel that suits a job's columns, and runs it on them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain
from typing import Any

import numpy as np
import sympy as sp

from birdsall.derive.nodes import Statistic
from birdsall.numeric.compiled.kernel.accumulators import operands
from birdsall.numeric.compiled.kernel.arithmetic import can_run
from birdsall.numeric.compiled.kernel.passes import write_pass
from birdsall.numeric.compiled.kernel.plan import FULL, Feed, Plan, Tier
from birdsall.numeric.compiled.kernel.staging import Staged, staged
from birdsall.numeric.compiled.simd.jit import Kernel, compiled
from birdsall.numeric.compiled.simd.lanes import LANES, WIDTH
from birdsall.numeric.compiled.simd.memory import Arguments, Layout
from birdsall.numeric.compiled.threads import in_threads
from birdsall.numeric.primary.columns import EXACT_INTEGERS, Array
from birdsall.numeric.primary.exact import ExactSums
from birdsall.numeric.primary.support import LARGEST, Limits

_NEARBY = 2**14  # bytes from one record to the next, up to which fetching a group ahead pays
_QUICK = {"input", "constant", "add", "sub", "mul", "neg", "abs"}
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


@lru_cache(maxsize=256)
def _terms(
    limits: tuple[Limits, ...], statistics: tuple[Statistic, ...], tier: Tier, running: bool
) -> Staged:
    relation, parts = sp.Mul(*(each.relation for each in limits)), chain(*operands(statistics, tier, running))
    return staged((relation, *parts), tuple(each.symbol for each in limits), tier.paired)


def lanes_for(sums: ExactSums, statistics: Sequence[Statistic], tier: Tier, running: bool = False) -> int:
    """Plain sums are fastest with their totals in registers, and functions with more chains to overlap.

    The number never depends on the processor, so neither does the order in which rows are added.
    """
    steps = _terms(sums.limits, tuple(statistics), tier, running).program.instructions
    return LANES if running or any(step.op not in _QUICK for step in steps) else WIDTH


def can_compile(sums: ExactSums) -> bool:
    return can_run(_terms(sums.limits, sums.statistics, FULL, False).program)


def _ends(limits: Limits, dtype: np.dtype[Any]) -> tuple[float, float]:
    """An integer too large to be surely a double counts as outside, and is then looked at more closely."""
    largest = EXACT_INTEGERS - 1.0 if dtype.kind in "iu" and dtype.itemsize == 8 else LARGEST
    return max(limits.low, -largest), min(limits.high, largest)


def _feed(limits: Limits, column: Array) -> Feed:
    across, along = column.strides[-2:]
    layout: Layout = "shared" if across == 0 else "apart"
    if column.ndim == 3 and across == column.itemsize:
        layout = "adjacent"
    elif along == column.itemsize and 0 < across <= _NEARBY:
        layout = "packed"
    low, high = _ends(limits, column.dtype)
    return Feed(column.dtype.str, layout, limits.domain.integer, low > -LARGEST, high < LARGEST)


@lru_cache(maxsize=256)
def _kernel(plan: Plan) -> tuple[Kernel, Arguments]:
    arguments = Arguments()
    return compiled(partial(write_pass, plan, arguments)), arguments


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
        terms = _terms(sums.limits, self._statistics, self._tier, running)
        feeds, dealt = tuple(map(_feed, sums.limits, columns)), columns[0].ndim == 3
        lanes = columns[0].shape[1] if dealt else lanes_for(sums, self._statistics, self._tier, running)
        kernel, arguments = _kernel(
            Plan(feeds, self._statistics, terms, formula, self._tier, running, lanes, dealt)
        )
        ends = (
            end for each in zip(sums.limits, columns, strict=True) for end in _ends(each[0], each[1].dtype)
        )
        arrays = {
            **arrays,
            **{f"column {index}": column[None] for index, column in enumerate(columns)},
            "settings": np.array([1.0, tolerance, *ends])[:, None, None],
            "term constants": np.array(terms.constants(sums.values))[:, None, None],
        }
        if self._starts is not None:
            arrays["starts"] = self._starts.reshape(-1, self._starts.shape[-1], 1)
        length = columns[0].shape[-1]
        records = columns[0].size // length if chosen is None else len(chosen)
        listed = _NO_LIST if chosen is None else np.ascontiguousarray(chosen, np.int64)
        numbers = {
            "length": length,
            "last": records - 1,
            "listed": chosen is not None,
            "list": listed.ctypes.data,
        }
        block = arguments.packed(numbers, arrays)
        # In rows of the cheapest pass. Only its order of size matters.
        work = records * length * (8 if running else 1) * (8 if self._tier.paired else 1)
        return in_threads(partial(kernel, block.ctypes.data), -(-records // lanes), work)
