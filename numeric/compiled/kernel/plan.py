"""Everything that a kernel's instructions depend on. Equal plans share one kernel."""

from __future__ import annotations

from dataclasses import dataclass

from birdsall.derive.nodes import Statistic
from birdsall.numeric.compiled.kernel.arithmetic import FLOAT_BITS, FUNCTIONS
from birdsall.numeric.compiled.kernel.staging import Staged
from birdsall.numeric.compiled.simd.lanes import WIDTH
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
class Term:
    """How one statistic is fed."""

    statistic: Statistic
    kind: type  # of its accumulator
    slots: tuple[int, ...]  # its operands, in the row's program
    # Those that are logarithms of columns. Their errors are a fixed share, which needs no work at each step.
    logs: tuple[int, ...]
    carried: tuple[int, ...]  # those that are columns, whose NaN or infinity would reach the total


@dataclass(frozen=True, eq=False)  # made once by `terms_of`, and hashed at every call
class Terms:
    row: Staged  # from a row: 1 if its columns suit one another, then the operands
    each: tuple[Term, ...]

    def is_logged(self, column: int) -> bool:
        steps = self.row.program.instructions
        return any(steps[slot].args == (column,) for term in self.each for slot in term.logs)


@dataclass(frozen=True)
class Plan:
    feeds: tuple[Feed, ...]
    terms: Terms
    formula: Staged | None  # from the statistics: its value, and 1 where it is defined. None asks for totals
    tier: Tier
    running: bool  # start from given totals, and write after every step, not only after the last
    dealt: bool  # several lanes share a block of one record, where otherwise a lane has a whole record

    @property
    def at_once(self) -> int:
        """How many steps to take at a time. More save loads and stores, but each is compiled on its own."""
        if self.tier.paired or self.dealt:
            return 1
        parts = [self.terms.row, *([self.formula] if self.formula and self.running else [])]
        functions = sum(step.op in FUNCTIONS for part in parts for step in part.program.instructions)
        return WIDTH if functions <= 2 else 2
