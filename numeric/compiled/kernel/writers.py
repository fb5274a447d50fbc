"""What a pass writes out: totals, or a formula's values. NaN marks whatever it cannot vouch for."""

from __future__ import annotations

import math
from typing import Any

from llvmlite import ir

from birdsall.numeric.compiled.kernel.accumulators import as_number
from birdsall.numeric.compiled.kernel.arithmetic import UNIT, run, run_all
from birdsall.numeric.compiled.kernel.changes import Changes, Size
from birdsall.numeric.compiled.kernel.plan import WIDE, Plan
from birdsall.numeric.compiled.kernel.rows import Rows, constants_of, is_certain, starts_of
from birdsall.numeric.compiled.kernel.staging import Staged
from birdsall.numeric.compiled.simd import lanes
from birdsall.numeric.compiled.simd.lanes import WORD, Lanes, Mask, Variable, fma, where
from birdsall.numeric.compiled.simd.memory import Group
from birdsall.numeric.compiled.simd.pairs import head, pair

_SLACK = 1 + 2.0**-20  # the bounds are computed in floating point too


def _keeps_promise(size: Lanes, error: Any, tolerance: Lanes) -> Mask:
    error = lanes.lanes(error) * _SLACK
    kept: Mask = error <= tolerance * lanes.maximum(size - error, 1.0)
    return kept


class TotalsWriter:
    def __init__(self, rows: Rows) -> None:
        self.rows = rows

    def fields(self, step: ir.Value) -> list[lanes.Real]:
        """What to write after this step."""
        totals, sound = [accumulator.total() for accumulator in self.rows.sums], self.rows.sound()
        return [each for words, error in totals for each in (*words, where(sound, error * _SLACK, math.nan))]

    def mark(self) -> lanes.Real:
        """After the last step: NaN for a record of which anything was rejected."""
        return 0.0


class FormulaWriter:
    """Evaluates the formula and its bound afresh each time."""

    def __init__(self, plan: Plan, formula: Staged, group: Group, rows: Rows) -> None:
        self.tier, self.formula, self.rows = plan.tier, formula, rows
        self.constants = group.operand("formula constants", "shared")
        self.rejected = Variable(0.0)

    def fields(self, step: ir.Value) -> list[lanes.Real]:
        program = self.formula.program
        totals = [as_number(accumulator.total(), self.tier.paired) for accumulator in self.rows.sums]
        result, defined = run(
            program, totals + constants_of(self.formula, self.constants, step), self.tier.bits
        )
        size = abs(head(result.value))
        accepted = _keeps_promise(size, fma(size, 2 * UNIT, result.error), self.rows.tolerance)
        if any(each.op == "constant" and each.value.is_infinite for each in program.instructions):
            exact = (lanes.lanes(result.error) == 0) & (lanes.lanes(pair(result.value).low) == 0)
            accepted |= exact & (size == math.inf)
        accepted &= is_certain(defined) & self.rows.sound()
        self.rejected.set(where(accepted, self.rejected.get(), math.nan))
        return [where(accepted, head(result.value), math.nan)]

    def mark(self) -> lanes.Real:
        return self.rejected.get()


class ChangesWriter:
    """Follows the formula from the start of a segment, and judges the segment as a whole, at its end."""

    def __init__(self, plan: Plan, formula: Staged, group: Group, rows: Rows) -> None:
        self.rows = rows
        inputs = [as_number(total, paired=True) for total in starts_of(plan, group)]
        inputs += constants_of(formula, group.operand("formula constants", "shared"), WORD(0))
        starts = run_all(formula.program, inputs, WIDE.bits)
        self.changes = Changes(formula.program, starts)
        self.start, self.defined = (starts[output] for output in formula.program.outputs)
        self.least = Variable(math.inf)

    def fields(self, step: ir.Value) -> list[lanes.Real]:
        moves = [move.value() for move in self.rows.sums]
        with lanes.loosely():
            change = self.changes.values(moves)[0]
        value = head(self.start.value) + change
        self.least.set(lanes.minimum(self.least.get(), abs(value)))
        return [value]

    def mark(self) -> lanes.Real:
        change, switch = self.changes.sizes([Size(*move.bounds()) for move in self.rows.sums])
        start = Size.of(self.start)
        error = start.error + change.error + (start.most + change.most) * UNIT
        accepted = _keeps_promise(self.least.get(), error, self.rows.tolerance) & self.rows.sound()
        return where(accepted & is_certain(self.defined) & (lanes.lanes(switch.error) == 0), 0.0, math.nan)


def writer_for(plan: Plan, group: Group, rows: Rows) -> TotalsWriter | FormulaWriter | ChangesWriter:
    if plan.formula is None:
        return TotalsWriter(rows)
    return (ChangesWriter if plan.tier.by_changes else FormulaWriter)(plan, plan.formula, group, rows)
