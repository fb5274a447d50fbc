"""A running formula as its value at the start of a segment, plus how far it has moved since.

Deep in a record, ln l is a small difference of terms as large as n ln n, and float64 loses it. The start is
therefore found once in double-double, and each instruction is replaced by its change, such as
ln(a + d) - ln(a) = ln(1 + d/a). Changes are no larger than the segment, so float64 holds them, and d/a is
small, so a short series serves. The same rules, run once on sizes, bound the error for the whole segment.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from birdsall.numeric.compiled.kernel.arithmetic import FLOAT_BITS, TINY, UNIT, Bounded, apply
from birdsall.numeric.compiled.simd import lanes
from birdsall.numeric.compiled.simd.elementary import ATANH, series
from birdsall.numeric.compiled.simd.lanes import Lanes, Mask, is_constant, where
from birdsall.numeric.compiled.simd.pairs import head
from birdsall.numeric.formulas.program import Program

_RADIUS = 2.0**-5
_CONDITIONS, _LOGIC = {"less", "atmost", "equal"}, {"not", "and", "or", "select"}
_CURVED = {"div", "log", "log1p", "sqrt", "loggamma"}  # their changes depend on the relative change t
_KNOWN = {"input", "constant", "add", "sub", "neg", "mul", "times", *_CURVED, *_CONDITIONS, *_LOGIC}


def can_follow(program: Program) -> bool:
    return all(step.op in _KNOWN for step in program.instructions)


@dataclass(frozen=True)
class Size:
    """For every step of a segment: the most that a computed number can be, and the most it can be wrong by."""

    most: Any
    error: Any

    @classmethod
    def of(cls, number: Bounded) -> Size:
        return cls(abs(head(number.value)), number.rounded().error)

    def _with(self, op: str, other: Size) -> Size:
        # The table's rules for sums and products grow with their arguments' sizes.
        result = apply(op, [Bounded(self.most, self.error), Bounded(other.most, other.error)], FLOAT_BITS)
        return Size(result.value, result.error)

    def __add__(self, other: Any) -> Size:
        return self if is_constant(other, 0) else self._with("add", other)

    def __mul__(self, other: Any) -> Any:
        return 0.0 if is_constant(other, 0) else self._with("mul", other)

    def __neg__(self) -> Size:
        return self

    __radd__ = __sub__ = __rsub__ = __add__
    __rmul__ = __mul__

    @property
    def reach(self) -> Any:
        return self.most + self.error


def _log1p(t: Lanes) -> Any:
    ratio = t / (t + 2.0)
    return ratio * series(ratio * ratio, ATANH, (_RADIUS / (2 - _RADIUS)) ** 2, FLOAT_BITS)


def _root_less_one(t: Lanes) -> Lanes:
    return t / (lanes.sqrt(t + 1.0) + 1.0)


def _small(function: Callable[[Lanes], Any], t: Any) -> Any:
    """One of the two above. For |t| <= _RADIUS, neither |g/t| nor |g'| exceeds 1.1, and each rounds 5 times."""
    if not isinstance(t, Size):
        return function(t)
    error = where(t.reach <= _RADIUS, t.error * 1.1 + t.most * (5.5 * UNIT) + TINY, math.inf)
    return Size(t.most * 1.1, error)


def _shrunk(number: Any, t: Any) -> Any:
    """number / (1 + t)."""
    if not isinstance(t, Size):
        return number / (t + 1.0)
    return number * Size(1.1, where(t.reach <= _RADIUS, t.error * 1.1 + 2.2 * UNIT, math.inf))


def _selected(condition: Mask, then: Any, otherwise: Any) -> Any:
    if not isinstance(then, Size) and not isinstance(otherwise, Size):
        return where(condition, then, otherwise)
    then, otherwise = (each or Size(0.0, 0.0) for each in (then, otherwise))
    return Size(where(condition, then.most, otherwise.most), where(condition, then.error, otherwise.error))


class Changes:
    """`starts` holds the value of every instruction at the start of the segment."""

    def __init__(self, program: Program, starts: Sequence[Bounded]) -> None:
        self.program, self.starts = program, starts
        one = Bounded(1.0, 0.0)
        self._inverses, self._logs = {}, {}
        for index, step in enumerate(program.instructions):
            if step.op in _CURVED:
                base = starts[step.args[-1]]
                base = apply("add", [base, one], 2 * FLOAT_BITS) if step.op == "log1p" else base
                self._inverses[index] = apply("div", [one, base], FLOAT_BITS)
                if step.op == "loggamma":
                    self._logs[index] = apply("log", [base], FLOAT_BITS)

    def values(self, moves: Sequence[Any]) -> list[Any]:
        """The change in each output, given those of the first inputs."""
        return self._follow(moves, lambda start: head(start.value))

    def sizes(self, moves: Sequence[Size]) -> list[Size]:
        """Bounds on `values`. Where a condition might change within the segment, the error is infinite."""
        return [size or Size(0.0, 0.0) for size in self._follow(moves, Size.of)]

    def _follow(self, moves: Sequence[Any], given: Callable[[Bounded], Any]) -> list[Any]:
        changes = list(moves)
        for index, step in enumerate(self.program.instructions[len(moves) :], len(moves)):
            moved = [changes[arg] for arg in step.args]
            still = all(is_constant(change, 0) for change in moved)
            changes.append(0.0 if still else self._change(index, moved, given))
        return [changes[output] for output in self.program.outputs]

    def _change(self, index: int, moved: Sequence[Any], given: Callable[[Bounded], Any]) -> Any:
        step = self.program.instructions[index]
        op, starts = step.op, [self.starts[arg] for arg in step.args]
        if op in _CONDITIONS | _LOGIC:
            return self._switch(op, starts, moved)
        (a, *_, b), (da, *_, db) = [given(each) for each in starts] * 2, [*moved] * 2
        if op in ("add", "sub", "neg"):
            return da + db if op == "add" else da - db if op == "sub" else -da
        if op in ("mul", "times"):
            return a * db + da * (b + db)
        result, inverse = given(self.starts[index]), given(self._inverses[index])
        t = db * inverse
        if op == "div":
            return da * inverse if is_constant(db, 0) else _shrunk(da * inverse - result * t, t)
        if op != "loggamma":
            return result * _small(_root_less_one, t) if op == "sqrt" else _small(_log1p, t)
        # Stirling's series as far as 1/(12 a), whose change is kept to second order in t.
        one, half, twelfth = (given(Bounded(number, number * UNIT)) for number in (1.0, 0.5, 1 / 12))
        main = da * (given(self._logs[index]) - one) + (a - half + da) * _small(_log1p, t)
        change = main - twelfth * inverse * t * (one - t)
        if isinstance(change, Size):
            left_out = t.reach * inverse.reach * (t.reach * t.reach + inverse.reach * inverse.reach) * 0.1
            return Size(change.most, change.error + left_out)
        return change

    def _switch(self, op: str, starts: Sequence[Bounded], moved: Sequence[Any]) -> Any:
        """A condition is taken not to change. Its Size has an infinite error unless that is sure."""
        sized = any(isinstance(change, Size) for change in moved)
        reaches: list[Any] = [change.reach if isinstance(change, Size) else 0.0 for change in moved]
        if op == "select":
            change = _selected(head(starts[0].value) > 0, *moved[1:])
            change = Size(0.0, 0.0) if sized and not isinstance(change, Size) else change
            doubt = where(lanes.lanes(starts[0].error + reaches[0]) == 0, 0.0, math.inf)
            return Size(change.most, change.error + doubt) if sized else change
        if not sized:
            return 0.0
        widened = [
            Bounded(each.value, each.error + reach) for each, reach in zip(starts, reaches, strict=True)
        ]
        unsure = apply(op, widened, FLOAT_BITS).error if op in _CONDITIONS else sum(reaches)
        return Size(0.0, where(lanes.lanes(unsure) == 0, 0.0, math.inf))
