"""SIMD vectors that look like numbers. Computing with them writes the kernel's instructions.

The vectors are explicit because a compiler may not reorder a compensated sum to vectorise it, and
`fastmath`, which would let it, deletes the compensation. A Python number stands for the same value in
every lane, and exact zeros and ones fold away, so an input with no error costs no arithmetic.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from fractions import Fraction
from typing import Any

from llvmlite import ir

DOUBLE, WORD, FLAG = ir.DoubleType(), ir.IntType(64), ir.IntType(1)
_TRACE: ContextVar[tuple[ir.IRBuilder, int]] = ContextVar("trace")
_LICENCE: ContextVar[tuple[str, ...]] = ContextVar("licence", default=())


@contextmanager
def tracing(builder: ir.IRBuilder, width: int) -> Iterator[None]:
    """Inside this block, arithmetic on `width` lanes is written to `builder`."""
    token = _TRACE.set((builder, width))
    try:
        yield
    finally:
        _TRACE.reset(token)


@contextmanager
def loosely() -> Iterator[None]:
    """For error bounds, whose last bits do not matter: the compiler may fuse steps and share reciprocals."""
    token = _LICENCE.set(("contract", "arcp"))
    try:
        yield
    finally:
        _LICENCE.reset(token)


def code() -> ir.IRBuilder:
    return _TRACE.get()[0]


def width() -> int:
    return _TRACE.get()[1]


def vector_of(kind: ir.Type) -> ir.VectorType:
    return ir.VectorType(kind, width())


def filled(kind: ir.Type, value: float) -> ir.Constant:
    return ir.Constant(vector_of(kind), [ir.Constant(kind, value)] * width())


def raw(number: Real) -> ir.Value:
    return number.value if isinstance(number, Lanes) else filled(DOUBLE, float(number))


def call(name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Call one of LLVM's own functions."""
    module = code().module
    if name not in module.globals:
        ir.Function(module, ir.FunctionType(result, [argument.type for argument in arguments]), name)
    return code().call(module.globals[name], arguments)


def _builtin(name: str, *numbers: Real) -> Lanes:
    return Lanes(call(f"llvm.{name}.v{width()}f64", vector_of(DOUBLE), *map(raw, numbers)))


def _operation(name: str, first: Real, second: Real) -> Lanes:
    return Lanes(getattr(code(), name)(raw(first), raw(second), flags=_LICENCE.get()))


def is_constant(number: Any, value: float) -> bool:
    return isinstance(number, (int, float, Fraction)) and number == value


class Mask:
    """A truth value in each lane."""

    def __init__(self, value: ir.Value | bool) -> None:
        self.value = filled(FLAG, value) if isinstance(value, bool) else value

    def __and__(self, other: Mask | bool) -> Mask:
        return Mask(code().and_(self.value, _mask(other).value))

    def __or__(self, other: Mask | bool) -> Mask:
        return Mask(code().or_(self.value, _mask(other).value))

    def __invert__(self) -> Mask:
        return Mask(code().xor(self.value, filled(FLAG, True)))

    __rand__, __ror__ = __and__, __or__

    def __bool__(self) -> bool:
        raise TypeError("lanes cannot branch: use `where`")

    def any(self) -> ir.Value:
        """One flag for all lanes."""
        packed = code().bitcast(self.value, ir.IntType(width()))
        return code().icmp_unsigned("!=", packed, packed.type(0))


def _mask(truth: Mask | bool) -> Mask:
    return truth if isinstance(truth, Mask) else Mask(bool(truth))


class Lanes:
    """A double in each lane. Every operation rounds once, to nearest, and NaN compares as false."""

    __array_ufunc__ = None  # so that a NumPy scalar on the left defers to us

    def __init__(self, value: ir.Value) -> None:
        self.value = value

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
        return Lanes(code().fneg(self.value))

    def __abs__(self) -> Lanes:
        return _builtin("fabs", self)

    def _compared(self, relation: str, other: Real) -> Mask:
        return Mask(code().fcmp_ordered(relation, self.value, raw(other)))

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
    return Lanes(raw(number))


def fma(first: Real, second: Real, third: Real) -> Any:
    """first * second + third, rounded once."""
    if is_constant(first, 0) or is_constant(second, 0):
        return third
    return lanes(first) * second if is_constant(third, 0) else _builtin("fma", first, second, third)


def where(condition: Mask | bool, then: Real, otherwise: Real) -> Lanes:
    return Lanes(code().select(_mask(condition).value, raw(then), raw(otherwise)))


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


class Variable:
    """Lanes that outlive one turn of a loop or one side of a branch."""

    def __init__(self, start: Real) -> None:
        with code().goto_entry_block():  # LLVM keeps only the entry block's slots in registers
            code().position_at_start(code().block)
            self._slot = code().alloca(vector_of(DOUBLE))
        self.set(start)

    def get(self) -> Lanes:
        return Lanes(code().load(self._slot))

    def set(self, number: Real) -> None:
        code().store(raw(number), self._slot)
