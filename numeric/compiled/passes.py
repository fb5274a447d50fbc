"""The one pass over the data: validate a row, add its terms, and perhaps evaluate a formula."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from llvmlite import ir

from birdsall.derive.nodes import Statistic
from birdsall.numeric.compiled.accumulators import Tier, Total, as_number, kind_of, operands
from birdsall.numeric.compiled.arithmetic import UNIT, Bounded, run
from birdsall.numeric.compiled.simd import lanes
from birdsall.numeric.compiled.simd.lanes import FLAG, WORD, Lanes, Mask, Variable, code, fma, where
from birdsall.numeric.compiled.simd.memory import (
    Arguments,
    Layout,
    Operand,
    in_every_lane,
    lesser,
    load,
    loop,
)
from birdsall.numeric.compiled.simd.pairs import Pair, head, pair
from birdsall.numeric.compiled.staging import Staged
from birdsall.numeric.primary.state import NOTHING

LANES = 8  # fixed, so that results are the same on every processor
REJECTED, SUSPECT = 1, 2  # a kernel's answer: some bound was too wide; some row may be invalid
_RUN = 512  # a product of this many mantissas cannot overflow
_SLACK = 1 + 2.0**-20  # the bounds are computed in floating point too


@dataclass(frozen=True)
class Feed:
    """One column: how it lies in memory, and which checks it needs."""

    dtype: str
    layout: Layout
    whole: bool
    has_low: bool
    has_high: bool
    prefetch: bool


@dataclass(frozen=True)
class Plan:
    """Everything that a kernel's instructions depend on."""

    feeds: tuple[Feed, ...]
    statistics: tuple[Statistic, ...]
    terms: Staged  # from a row: 1 if its columns suit one another, then each statistic's operands
    formula: Staged | None  # from the statistics: its value, and 1 where it is defined. None asks for totals
    tier: Tier
    running: bool  # start from given totals, and write after every step, not only after the last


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
        return (self.least.get() >= self.low) & (self.most.get() <= self.high) & (self.fault.get() == 0)


def _certain(indicator: Bounded) -> Mask:
    return (head(indicator.value) == 1) & (lanes.lanes(indicator.error) < 0.5)


class _Group:
    """The instructions for one group of records."""

    def __init__(self, plan: Plan, arguments: Arguments, records: list[ir.Value], steps: Lanes) -> None:
        self.plan = plan
        self.columns = [
            Operand(arguments, f"column {index}", records, feed.layout, feed.dtype)
            for index, feed in enumerate(plan.feeds)
        ]
        self.out = Operand(arguments, "out", records, "apart")
        self.term_constants = Operand(arguments, "term constants", records, "shared")
        if plan.formula:
            self.marks = Operand(arguments, "marks", records, "apart")
            self.formula_constants = Operand(arguments, "formula constants", records, "shared")
        settings = Operand(arguments, "settings", records, "shared")
        self.tolerance, *ends = (settings.read(field, WORD(0)) for field in range(1 + 2 * len(plan.feeds)))
        self.guards = [_Guard(*each) for each in zip(plan.feeds, ends[::2], ends[1::2], strict=True)]
        self.unrelated, self.rejected = Variable(0.0), Variable(0.0)
        starts = Operand(arguments, "starts", records, "apart") if plan.running else None
        self.sums = [
            kind_of(statistic, plan.running)(statistic, plan.tier, self._start(index, starts), steps)
            for index, statistic in enumerate(plan.statistics)
        ]

    def _start(self, index: int, starts: Operand | None) -> Total:
        size = self.plan.tier.words
        if starts is None:
            return [NOTHING[self.plan.statistics[index].reduction], *[0.0] * (size - 1)], 0.0
        *words, error = (starts.read(index * (size + 1) + field, WORD(0)) for field in range(size + 1))
        return list(words), error

    def _run(self, part: Staged, inputs: list[Bounded], constants: Operand, step: ir.Value) -> list[Bounded]:
        for index, exact in enumerate(part.exact):
            high, low, error = (constants.read(3 * index + field, step) for field in range(3))
            inputs.append(Bounded(high, 0.0) if exact else Bounded(Pair(high, low), error))
        return run(part.program, inputs, self.plan.tier.bits)

    def add_row(self, step: ir.Value) -> None:
        plan, inputs = self.plan, []
        for feed, column, guard in zip(plan.feeds, self.columns, self.guards, strict=True):
            if feed.prefetch:
                column.prefetch(step)
            value = column.read(0, step)
            guard.watch(value)
            inputs.append(Bounded(value, 0.0))
        relation, *parts = self._run(plan.terms, inputs, self.term_constants, WORD(0))
        if not lanes.is_constant(pair(relation.value).high, 1):
            self.unrelated.set(where(_certain(relation), self.unrelated.get(), 1.0))
        remaining = iter(parts)
        for accumulator, statistic in zip(self.sums, plan.statistics, strict=True):
            accumulator.add(*islice(remaining, len(operands(statistic, plan.tier, plan.running))))

    def sound(self) -> Mask:
        sound = self.unrelated.get() == 0
        for guard in self.guards:
            sound &= guard.sound()
        return sound

    def write(self, step: ir.Value) -> None:
        totals = [accumulator.total() for accumulator in self.sums]
        formula = self.plan.formula
        fields = self._result(formula, totals, step) if formula else self._fields(totals)
        for field, value in enumerate(fields):
            self.out.write(field, step, value)

    def _fields(self, totals: Sequence[Total]) -> list[lanes.Real]:
        sound = self.sound()
        return [each for words, error in totals for each in (*words, where(sound, error * _SLACK, math.nan))]

    def _result(self, formula: Staged, totals: Sequence[Total], step: ir.Value) -> list[lanes.Real]:
        inputs = [as_number(total, self.plan.tier.paired) for total in totals]
        result, defined = self._run(formula, inputs, self.formula_constants, step)
        size = abs(head(result.value))
        error = fma(size, 2 * UNIT, result.error) * _SLACK
        accepted = error <= self.tolerance * lanes.maximum(size - error, 1.0)
        if any(step.op == "constant" and step.value.is_infinite for step in formula.program.instructions):
            exact = (lanes.lanes(result.error) == 0) & (lanes.lanes(pair(result.value).low) == 0)
            accepted |= exact & (size == math.inf)
        accepted &= _certain(defined) & self.sound()
        self.rejected.set(where(accepted, self.rejected.get(), 1.0))
        return [where(accepted, head(result.value), math.nan)]


def _records(arguments: Arguments, group: ir.Value) -> list[ir.Value]:
    """The record in each lane. Spare lanes repeat the last, and a retry picks its records from a list."""
    builder, records = code(), []
    listed = builder.trunc(arguments["listed"], FLAG)
    for lane in range(LANES):
        place = lesser(builder.add(builder.mul(group, WORD(LANES)), WORD(lane)), arguments["last"])
        entry = builder.add(arguments["list"], builder.mul(builder.select(listed, place, WORD(0)), WORD(8)))
        records.append(builder.select(listed, load(entry, WORD), place))
    return records


def write_pass(
    plan: Plan,
    arguments: Arguments,
    builder: ir.IRBuilder,
    address: ir.Value,
    start: ir.Value,
    stop: ir.Value,
) -> ir.Value:
    """The kernel for the groups from `start` to `stop`."""
    with lanes.tracing(builder, LANES):
        arguments.bind(address)
        length, rejected, suspect = arguments["length"], Variable(0.0), Variable(0.0)
        with loop(start, stop) as index:
            group = _Group(plan, arguments, _records(arguments, index), in_every_lane(length))
            with loop(WORD(0), length, _RUN) as first:
                end = lesser(builder.add(first, WORD(_RUN)), length)
                with loop(first, end) as step:
                    group.add_row(step)
                    if plan.running:
                        group.write(step)
                for accumulator in group.sums:
                    accumulator.settle(in_every_lane(builder.sub(end, first)))
            if not plan.running:
                group.write(WORD(0))
            elif plan.formula:  # so that nobody has to search the results for the rejected ones
                group.marks.write(0, WORD(0), group.rejected.get())
            rejected.set(rejected.get() + group.rejected.get())
            suspect.set(where(group.sound(), suspect.get(), 1.0))
        flags = ((rejected, REJECTED), (suspect, SUSPECT))
        return builder.or_(
            *(builder.select((seen.get() > 0).any(), WORD(bit), WORD(0)) for seen, bit in flags)
        )
