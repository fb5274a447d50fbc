"""The rows of one group of records: read, validated and added to the statistics."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from llvmlite import ir

from birdsall.numeric.compiled.kernel.accumulators import Setting, Total
from birdsall.numeric.compiled.kernel.arithmetic import FLOAT_BITS, Bounded, run_all
from birdsall.numeric.compiled.kernel.guard import Guard
from birdsall.numeric.compiled.kernel.plan import Plan
from birdsall.numeric.compiled.kernel.staging import Staged
from birdsall.numeric.compiled.simd.lanes import WORD, Lanes, Mask, Variable, is_constant, lanes, where
from birdsall.numeric.compiled.simd.memory import Group, Operand
from birdsall.numeric.compiled.simd.pairs import Pair, head, pair
from birdsall.numeric.primary.state import NOTHING


def is_certain(indicator: Bounded) -> Mask:
    return (head(indicator.value) == 1) & (lanes(indicator.error) < 0.5)


def constants_of(part: Staged, source: Operand, step: ir.Value) -> list[Bounded]:
    constants = []
    for index, exact in enumerate(part.exact):
        high, low, error = (source.read(3 * index + field, step) for field in range(3))
        constants.append(Bounded(high, 0.0) if exact else Bounded(Pair(high, low), error))
    return constants


def starts_of(plan: Plan, group: Group) -> list[Total]:
    """The totals before the first row."""
    terms, size = plan.terms.each, plan.tier.words + 1
    if not plan.running:
        return [([NOTHING[term.statistic.reduction], *[0.0] * (size - 2)], 0.0) for term in terms]
    source = group.operand("starts")
    fields = [source.read(field, WORD(0)) for field in range(len(terms) * size)]
    return [([*fields[end - size : end - 1]], fields[end - 1]) for end in range(size, len(fields) + 1, size)]


class Rows:
    def __init__(self, plan: Plan, group: Group, steps: Lanes) -> None:
        self.plan, terms = plan, plan.terms.each
        self.columns = [
            group.operand(f"column {index}", feed.layout, feed.dtype) for index, feed in enumerate(plan.feeds)
        ]
        self.constants = constants_of(plan.terms.row, group.operand("term constants", "shared"), WORD(0))
        settings = group.operand("settings", "shared")
        one, self.tolerance, *ends = (
            settings.read(field, WORD(0)) for field in range(2 + 2 * len(plan.feeds))
        )
        self.sums: list[Any] = [
            term.kind(
                term.statistic, Setting(plan.tier, steps, one), start, len(term.logs) * 2.0**-FLOAT_BITS
            )
            for term, start in zip(terms, starts_of(plan, group), strict=True)
        ]
        carriers = {
            column: each for term, each in zip(terms, self.sums, strict=True) for column in term.carried
        }
        self.guards = [
            Guard(feed, ends[2 * index], ends[2 * index + 1], carriers.get(index))
            for index, feed in enumerate(plan.feeds)
        ]
        self.unrelated = Variable(0.0)

    def read(self, steps: Sequence[ir.Value]) -> list[tuple[Lanes, ...]]:
        return list(zip(*(column.read_steps(0, steps) for column in self.columns), strict=True))

    def add(self, row: Sequence[Lanes]) -> None:
        for guard, value in zip(self.guards, row, strict=True):
            guard.watch(value)
        terms, inputs = self.plan.terms, [*(Bounded(value, 0.0) for value in row), *self.constants]
        slots = run_all(terms.row.program, inputs, self.plan.tier.bits)
        relation = slots[terms.row.program.outputs[0]]
        if not is_constant(pair(relation.value).high, 1):
            self.unrelated.set(where(is_certain(relation), self.unrelated.get(), 1.0))
        for term, accumulator in zip(terms.each, self.sums, strict=True):
            accumulator.add(
                *(Bounded(slots[i].value, 0.0) if i in term.logs else slots[i] for i in term.slots)
            )

    def sound(self) -> Mask:
        """Where every row so far is surely valid."""
        sound = self.unrelated.get() == 0
        for guard in self.guards:
            sound &= guard.sound()
        return sound
