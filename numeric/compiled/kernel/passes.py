"""The one pass over the data: validate each row, add its terms, and write out totals or a formula."""

from __future__ import annotations

from llvmlite import ir

from birdsall.numeric.compiled.kernel.plan import Plan
from birdsall.numeric.compiled.kernel.rows import Rows
from birdsall.numeric.compiled.kernel.writers import writer_for
from birdsall.numeric.compiled.simd.lanes import WORD, Mask, Real, Variable, code, tracing, where
from birdsall.numeric.compiled.simd.memory import Arguments, Group, groups, in_every_lane, lesser, loop

REJECTED, SUSPECT = 1, 2  # a kernel's answer: some bound was too wide; some row may be invalid
_RUN = 512  # a product of this many mantissas cannot overflow
_SHORT_RUN = 24  # for sums that are compensated only between runs. Both hold whole vectors of steps


def write_pass(
    plan: Plan,
    arguments: Arguments,
    builder: ir.IRBuilder,
    address: ir.Value,
    start: ir.Value,
    stop: ir.Value,
) -> ir.Value:
    """The kernel for the tiles from `start` to `stop`."""
    with tracing(builder):
        arguments.bind(address)
        rejected, suspect = Variable(0.0), Variable(0.0)
        with loop(start, stop) as tile, groups(arguments, tile, plan.dealt) as group:
            mark, sound = _write_group(plan, group, arguments["length"])
            rejected.set(rejected.get() + mark)
            suspect.set(where(sound, suspect.get(), 1.0))
        flags = ((rejected, REJECTED), (suspect, SUSPECT))
        return builder.or_(
            *(builder.select((seen.get() != 0).any(), WORD(bit), WORD(0)) for seen, bit in flags)
        )


def _write_group(plan: Plan, group: Group, length: ir.Value) -> tuple[Real, Mask]:
    """One group's records. Returns NaN in the lanes where anything was rejected, and where all rows are valid."""
    builder, rows = code(), Rows(plan, group, in_every_lane(length))
    writer, out = writer_for(plan, group, rows), group.operand("out", "packed" if plan.running else "apart")

    def take(*steps: ir.Value) -> None:
        results = []
        for step, row in zip(steps, rows.read(steps), strict=True):
            rows.add(row)
            results.append(writer.fields(step) if plan.running else [])
        for field, numbers in enumerate(zip(*results, strict=True)):
            out.write_steps(field, steps, numbers)

    run = _SHORT_RUN if plan.tier.by_changes else _RUN
    with loop(WORD(0), length, run) as first:
        end, single = lesser(builder.add(first, WORD(run)), length), first
        if plan.at_once > 1:
            single = builder.and_(end, WORD(-plan.at_once))
            with loop(first, single, plan.at_once) as step:
                take(*(builder.add(step, WORD(later)) for later in range(plan.at_once)))
        with loop(single, end) as step:
            take(step)
        for accumulator in rows.sums:
            accumulator.settle(in_every_lane(builder.sub(end, first)))
    for field, number in enumerate([] if plan.running else writer.fields(WORD(0))):
        out.write_steps(field, [WORD(0)], [number])
    mark = writer.mark()
    if plan.running and plan.formula:  # so that nobody has to search the results for rejected ones
        group.operand("marks").write_steps(0, [WORD(0)], [mark])
    return mark, rows.sound()
