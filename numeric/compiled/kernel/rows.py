"""The rows of one group of records: read, validated and added to the statistics."""

from __future__ import annotations

import math
from itertools import islice
from typing import Any

import numpy as np
from llvmlite import ir

from birdsall.numeric.compiled.kernel.accumulators import Extreme, Move, Sum, Total, kinds, operands
from birdsall.numeric.compiled.kernel.arithmetic import Bounded, run
from birdsall.numeric.compiled.kernel.plan import Feed, Plan
from birdsall.numeric.compiled.kernel.staging import Staged
from birdsall.numeric.compiled.simd import lanes
from birdsall.numeric.compiled.simd.lanes import WORD, Lanes, Mask, Variable, fma, where
from birdsall.numeric.compiled.simd.memory import Group, Operand
from birdsall.numeric.compiled.simd.pairs import Pair, head, pair
from birdsall.numeric.primary.state import NOTHING


class _Guard:
    """Watches a column with one instruction for each check, and gives its verdict when asked."""

    def __init__(self, feed: Feed, low: Lanes, high: Lanes) -> None:
        self.feed, self.low, self.high = feed, low, high
        self.least, self.most, self.fault = Variable(math.inf), Variable(-math.inf), Variable(0.0)

    def watch(self, value: Lanes) -> None:
        if self.feed.has_low:
            self.least.set(lanes.minimum(self.least.get(), value))
        if self.feed.has_high:
            self.most.set(lanes.maximum(self.most.get(), value))
        if np.dtype(self.feed.dtype).kind == "f":  # either way, the fault is NaN unless the value is finite
            fault, zero = self.fault.get(), lanes.lanes(0.0)
            self.fault.set(
                fault + (value - lanes.floor(value)) if self.feed.whole else fma(value, zero, fault)
            )

    def sound(self) -> Mask:
        sound = self.fault.get() == 0
        sound = sound & (self.least.get() >= self.low) if self.feed.has_low else sound
        return sound & (self.most.get() <= self.high) if self.feed.has_high else sound


def is_certain(indicator: Bounded) -> Mask:
    return (head(indicator.value) == 1) & (lanes.lanes(indicator.error) < 0.5)


def constants_of(part: Staged, source: Operand, step: ir.Value) -> list[Bounded]:
    constants = []
    for index, exact in enumerate(part.exact):
        high, low, error = (source.read(3 * index + field, step) for field in range(3))
        constants.append(Bounded(high, 0.0) if exact else Bounded(Pair(high, low), error))
    return constants


def starts_of(plan: Plan, group: Group) -> list[Total]:
    source, size = group.operand("starts"), plan.tier.words + 1
    fields = [source.read(field, WORD(0)) for field in range(len(plan.statistics) * size)]
    return [([*fields[end - size : end - 1]], fields[end - 1]) for end in range(size, len(fields) + 1, size)]


def _accumulators(plan: Plan, group: Group, steps: Lanes, one: Lanes) -> list[Sum | Extreme]:
    starts: list[Total] = (
        starts_of(plan, group)
        if plan.running
        else [([NOTHING[each.reduction], *[0.0] * (plan.tier.words - 1)], 0.0) for each in plan.statistics]
    )
    parts = zip(kinds(plan.statistics, plan.tier, plan.running), plan.statistics, starts, strict=True)
    return [kind(statistic, plan.tier, start, steps, one) for kind, statistic, start in parts]


class Rows:
    def __init__(self, plan: Plan, group: Group, steps: Lanes) -> None:
        self.plan = plan
        self.columns = [
            group.operand(f"column {index}", feed.layout, feed.dtype) for index, feed in enumerate(plan.feeds)
        ]
        self.constants = constants_of(plan.terms, group.operand("term constants", "shared"), WORD(0))
        settings = group.operand("settings", "shared")
        one, self.tolerance, *ends = (
            settings.read(field, WORD(0)) for field in range(2 + 2 * len(plan.feeds))
        )
        self.guards = [_Guard(*each) for each in zip(plan.feeds, ends[::2], ends[1::2], strict=True)]
        self.unrelated = Variable(0.0)
        self.sums: list[Any] = (
            list(map(Move, plan.statistics))
            if plan.tier.by_changes
            else _accumulators(plan, group, steps, one)
        )

    def add(self, step: ir.Value) -> None:
        plan, row = self.plan, []
        for column, guard in zip(self.columns, self.guards, strict=True):
            column.prefetch(step)
            row.append(Bounded(column.read(0, step), 0.0))
            guard.watch(row[-1].value)
        relation, *parts = run(plan.terms.program, [*row, *self.constants], plan.tier.bits)
        if not lanes.is_constant(pair(relation.value).high, 1):
            self.unrelated.set(where(is_certain(relation), self.unrelated.get(), 1.0))
        remaining = iter(parts)
        for accumulator, wanted in zip(
            self.sums, operands(plan.statistics, plan.tier, plan.running), strict=True
        ):
            accumulator.add(*islice(remaining, len(wanted)))

    def sound(self) -> Mask:
        """Where every row so far is surely valid."""
        sound = self.unrelated.get() == 0
        for guard in self.guards:
            sound &= guard.sound()
        return sound
