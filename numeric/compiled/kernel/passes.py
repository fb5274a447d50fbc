"""The one pass over the data: validate each row, add its terms, and write out totals or a formula."""

from __future__ import annotations

from llvmlite import ir

from birdsall.numeric.compiled.kernel.plan import Plan
from birdsall.numeric.compiled.kernel.rows import Rows
from birdsall.numeric.compiled.kernel.writers import writer_for
from birdsall.numeric.compiled.simd.lanes import WORD, Variable, tracing, where
from birdsall.numeric.compiled.simd.memory import Arguments, Group, in_every_lane, lesser, loop

REJECTED, SUSPECT = 1, 2  # a kernel's answer: some bound was too wide; some row may be invalid
_RUN = 512  # a product of this many mantissas cannot overflow
_SHORT_RUN = 25  # for sums that are compensated only between runs


def write_pass(
    plan: Plan,
    arguments: Arguments,
    builder: ir.IRBuilder,
    address: ir.Value,
    start: ir.Value,
    stop: ir.Value,
) -> ir.Value:
    """The kernel for the groups from `start` to `stop`."""
    with tracing(builder, plan.lanes):
        arguments.bind(address)
        length, rejected, suspect = arguments["length"], Variable(0.0), Variable(0.0)
        run = _SHORT_RUN if plan.tier.by_changes else _RUN
        with loop(start, stop) as index:
            group = Group(arguments, index, plan.dealt)
            rows = Rows(plan, group, in_every_lane(length))
            writer = writer_for(plan, group, rows)
            with loop(WORD(0), length, run) as first:
                end = lesser(builder.add(first, WORD(run)), length)
                with loop(first, end) as step:
                    rows.add(step)
                    if plan.running:
                        writer.write(step)
                for accumulator in rows.sums:
                    accumulator.settle(in_every_lane(builder.sub(end, first)))
            if not plan.running:
                writer.write(WORD(0))
            mark = writer.mark()
            if plan.running and plan.formula:  # so that nobody has to search the results for rejected ones
                group.operand("marks").write(0, WORD(0), mark)
            rejected.set(rejected.get() + mark)
            suspect.set(where(rows.sound(), suspect.get(), 1.0))
        flags = ((rejected, REJECTED), (suspect, SUSPECT))
        return builder.or_(
            *(builder.select((seen.get() != 0).any(), WORD(bit), WORD(0)) for seen, bit in flags)
        )
