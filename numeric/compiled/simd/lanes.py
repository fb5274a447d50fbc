"""SIMD vectors that look like numbers. Computing with them writes the kernel's instructions.

The vectors are explicit because a compiler may not reorder a compensated sum to vectorise it, and
`fastmath`, which would let it, deletes the compensation. A Python number stands for the same value in
every lane, and exact zeros and ones fold away, so an input with no error costs no arithmetic.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from fractions import Fraction
from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba.core import codegen, config

LANES = 8  # on every processor, so that the order in which rows are added is the same on all
DEAL = 4  # the lanes that share one block of a long record
# The lanes are held in vectors as long as the processor's own. Given longer ones, LLVM spends more on
# repacking their masks than on the arithmetic.
_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDTH = 8 if "+avx512dq" in _FEATURES else 4
DOUBLE, WORD, FLAG = ir.DoubleType(), ir.IntType(64), ir.IntType(1)
DOUBLES, WORDS = ir.VectorType(DOUBLE, WIDTH), ir.VectorType(WORD, WIDTH)
Parts = tuple[ir.Value, ...]

_TRACE: ContextVar[ir.IRBuilder] = ContextVar("trace")
_LICENCE: ContextVar[tuple[str, ...]] = ContextVar("licence", default=())


@contextmanager
def _setting(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def tracing(builder: ir.IRBuilder) -> AbstractContextManager[None]:
    """A block in which arithmetic on lanes is written to `builder`."""
    return _setting(_TRACE, builder)


def loosely() -> AbstractContextManager[None]:
    """A block in which the compiler may fuse steps and share reciprocals: never around compensation."""
    return _setting(_LICENCE, ("contract", "arcp"))


def code() -> ir.IRBuilder:
    return _TRACE.get()


def filled(kind: ir.Type, value: float) -> ir.Constant:
    return ir.Constant(ir.VectorType(kind, WIDTH), [ir.Constant(kind, value)] * WIDTH)


def each(instruction: Callable[..., ir.Value], *operands: Any) -> Parts:
    """One instruction for each part."""
    return tuple(map(instruction, *map(_parts, operands)))


def _parts(operand: Any) -> Parts:
    if isinstance(operand, (Lanes, Mask)):
        return operand.parts
    part = filled(FLAG, operand) if isinstance(operand, bool) else filled(DOUBLE, float(operand))
    return (part,) * (LANES // WIDTH)


def call(name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Call one of LLVM's own functions."""
    module = code().module
    if name not in module.globals:
        ir.Function(module, ir.FunctionType(result, [argument.type for argument in arguments]), name)
    return code().call(module.globals[name], arguments)


def _builtin(name: str, *numbers: Real) -> Lanes:
    return Lanes(each(partial(call, f"llvm.{name}.v{WIDTH}f64", DOUBLES), *numbers))


def _operation(name: str, *numbers: Real) -> Lanes:
    return Lanes(each(partial(getattr(code(), name), flags=_LICENCE.get()), *numbers))


def is_constant(number: Any, value: float) -> bool:
    return isinstance(number, (int, float, Fraction)) and number == value


class Mask:
    """A truth value in each lane."""

    def __init__(self, parts: Parts) -> None:
        self.parts = parts

    def __and__(self, other: Mask | bool) -> Mask:
        return Mask(each(code().and_, self, other))

    def __or__(self, other: Mask | bool) -> Mask:
        return Mask(each(code().or_, self, other))

    def __invert__(self) -> Mask:
        return Mask(each(code().xor, self, True))

    __rand__, __ror__ = __and__, __or__

    def __bool__(self) -> bool:
        raise TypeError("lanes cannot branch: use `where`")

    def any(self) -> ir.Value:
        """One flag for all lanes."""
        packed = code().bitcast(reduce(code().or_, self.parts), ir.IntType(WIDTH))
        return code().icmp_unsigned("!=", packed, packed.type(0))


class Lanes:
    """A double in each lane. Every operation rounds once, to nearest, and NaN compares as false."""

    def __init__(self, parts: Parts) -> None:
        self.parts = parts

    def __add__(self, other: Real) -> Lanes:
        return self if is_constant(other, 0) else _operation("fadd", self, other)

    def __sub__(self, other: Real) -> Lanes:
        return self if is_constant(other, 0) else _operation("fsub", self, other)

    def __rsub__(self, other: Real) -> Lanes:
        return -self if is_constant(other, 0) else _operation("fsub", other, self)

    def __mul__(self, other: Real) -> Any:
        if is_constant(other, 0):
            return 0.0
        return self if is_constant(other, 1) else _operation("fmul", self, other)

    def __truediv__(self, other: Real) -> Lanes:
        return _operation("fdiv", self, other)

    def __rtruediv__(self, other: Real) -> Any:
        return 0.0 if is_constant(other, 0) else _operation("fdiv", other, self)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Lanes:
        return _operation("fneg", self)

    def __abs__(self) -> Lanes:
        return _builtin("fabs", self)

    def _compared(self, relation: str, other: Real) -> Mask:
        return Mask(each(partial(code().fcmp_ordered, relation), self, other))

    def __lt__(self, other: Real) -> Mask:
        return self._compared("<", other)

    def __le__(self, other: Real) -> Mask:
        return self._compared("<=", other)

    def __gt__(self, other: Real) -> Mask:
        return self._compared(">", other)

    def __ge__(self, other: Real) -> Mask:
        return self._compared(">=", other)

    def __eq__(self, other: Real) -> Mask:  # type: ignore[override]
        return self._compared("==", other)

    def __ne__(self, other: Real) -> Mask:  # type: ignore[override]
        return ~(self == other)

    def __bool__(self) -> bool:
        raise TypeError("lanes cannot branch: use `where`")


Real = Lanes | float | Fraction


def lanes(number: Real) -> Lanes:
    return Lanes(_parts(number))


def fma(first: Real, second: Real, third: Real) -> Any:
    """first * second + third, rounded once."""
    if is_constant(first, 0) or is_constant(second, 0):
        return third
    return lanes(first) * second if is_constant(third, 0) else _builtin("fma", first, second, third)


def where(condition: Mask | bool, then: Real, otherwise: Real) -> Lanes:
    return Lanes(each(code().select, condition, then, otherwise))


def maximum(first: Real, second: Real) -> Lanes:
    """The larger, or `second` if either is NaN: one instruction."""
    return where(lanes(first) > second, first, second)


def minimum(first: Real, second: Real) -> Lanes:
    """The smaller, or `second` if either is NaN."""
    return where(lanes(first) < second, first, second)


def sqrt(number: Real) -> Lanes:
    return _builtin("sqrt", number)


def floor(number: Real) -> Lanes:
    return _builtin("floor", number)


def on_bits(instruction: Callable[..., ir.Value], *numbers: Real) -> Lanes:
    """Work on the doubles' bit patterns, as integers."""

    def through_words(*parts: ir.Value) -> ir.Value:
        return code().bitcast(instruction(*(code().bitcast(part, WORDS) for part in parts)), DOUBLES)

    return Lanes(each(through_words, *numbers))


class Variable:
    """Lanes that outlive one turn of a loop or one side of a branch."""

    def __init__(self, start: Real) -> None:
        with code().goto_entry_block():  # LLVM keeps only the entry block's slots in registers
            code().position_at_start(code().block)
            self._slots = [code().alloca(DOUBLES) for _ in _parts(start)]
        self.set(start)

    def get(self) -> Lanes:
        return Lanes(tuple(map(code().load, self._slots)))

    def set(self, number: Real) -> None:
        for part, slot in zip(_parts(number), self._slots, strict=True):
            code().store(part, slot)
