"""Everything that a kernel's instructions depend on. Equal plans share one kernel."""

from __future__ import annotations

from dataclasses import dataclass

from birdsall.derive.nodes import Statistic
from birdsall.numeric.compiled.kernel.arithmetic import FLOAT_BITS
from birdsall.numeric.compiled.kernel.staging import Staged
from birdsall.numeric.compiled.simd.memory import Layout


@dataclass(frozen=True)
class Tier:
    """How finely a pass works: the bits of its functions, and the words of its sums."""

    bits: int
    words: int
    by_changes: bool = False  # a running formula is followed from the start of its segment

    @property
    def paired(self) -> bool:
        return self.bits > FLOAT_BITS


PLAIN, COMPENSATED, CHANGES = Tier(FLOAT_BITS, 1), Tier(FLOAT_BITS, 2), Tier(FLOAT_BITS, 2, by_changes=True)
WIDE, FULL = Tier(75, 2), Tier(100, 3)


@dataclass(frozen=True)
class Feed:
    """One column: how it lies in memory, and which checks it needs."""

    dtype: str
    layout: Layout
    whole: bool
    has_low: bool
    has_high: bool


@dataclass(frozen=True)
class Plan:
    feeds: tuple[Feed, ...]
    statistics: tuple[Statistic, ...]
    terms: Staged  # from a row: 1 if its columns suit one another, then each statistic's operands
    formula: Staged | None  # from the statistics: its value, and 1 where it is defined. None asks for totals
    tier: Tier
    running: bool  # start from given totals, and write after every step, not only after the last
    lanes: int
    dealt: bool  # the lanes share one block of a record, where otherwise each has a record of its own
