"""How a kernel reaches its arrays, and how it loops.

Every array is seen as (field, group, lane, step), through its own strides, so nothing is ever copied. A
lane holds one record, and a group is as many records as there are lanes.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import NDArray

from birdsall.numeric.compiled.simd.lanes import DOUBLE, WORD, Lanes, Real, call, code, raw, vector_of, width

# What the lanes read at one step: the same number, neighbouring numbers, or numbers from anywhere.
Layout = Literal["shared", "adjacent", "apart"]
_PARTS = ("address", "field", "group", "lane", "step")
_INDEX = ir.IntType(32)


class Arguments:
    """The named integers that a kernel reads. A name gets its place when the kernel first asks for it."""

    def __init__(self) -> None:
        self._places: dict[str, int] = {}

    def bind(self, address: ir.Value) -> None:
        self._address = address

    def __getitem__(self, name: str) -> ir.Value:
        place = self._places.setdefault(name, len(self._places))
        with code().goto_entry_block():
            return load(code().add(self._address, WORD(8 * place)), WORD)

    def packed(self, numbers: Mapping[str, int], arrays: Mapping[str, NDArray[Any]], lanes: int) -> Any:
        """The block to call with. An array of (field, record, step) is cut into groups here."""
        known = dict(numbers)
        for name, array in arrays.items():
            field, *records, step = array.strides
            strides = records if len(records) == 2 else (lanes * records[0], records[0])
            parts = (array.ctypes.data, field, *strides, step)
            known.update({f"{name} {part}": value for part, value in zip(_PARTS, parts, strict=True)})
        return np.array([known[name] for name in self._places], np.int64)


def load(address: ir.Value, kind: ir.Type) -> ir.Value:
    return code().load(code().inttoptr(address, kind.as_pointer()), align=1, typ=kind)


def lesser(first: ir.Value, second: ir.Value) -> ir.Value:
    return code().select(code().icmp_signed("<", first, second), first, second)


def in_every_lane(word: ir.Value) -> Lanes:
    """An integer of the kernel's own, as doubles."""
    return Lanes(_gathered([code().sitofp(word, DOUBLE)] * width()))


def _gathered(scalars: list[ir.Value]) -> ir.Value:
    vector = ir.Constant(vector_of(scalars[0].type), ir.Undefined)
    for lane, scalar in enumerate(scalars):
        vector = code().insert_element(vector, scalar, _INDEX(lane))
    return vector


@contextmanager
def loop(start: ir.Value, stop: ir.Value, step: int = 1) -> Iterator[ir.Value]:
    with cgutils.for_range_slice(code(), start, stop, WORD(step)) as (index, _):
        yield index


class Operand:
    """One array, as the records of the current group see it."""

    def __init__(
        self, arguments: Arguments, name: str, records: list[ir.Value], layout: Layout, dtype: str = "f8"
    ) -> None:
        builder = code()
        address, self._field, self._group, lane, self._step = (arguments[f"{name} {each}"] for each in _PARTS)
        self._layout, self._dtype = layout, np.dtype(dtype)
        self._starts = []
        for record in records if layout == "apart" else records[:1]:
            across = builder.mul(builder.udiv(record, WORD(width())), self._group)
            within = builder.mul(builder.urem(record, WORD(width())), lane)
            self._starts.append(builder.add(address, builder.add(across, within)))

    def _addresses(self, field: int, step: ir.Value) -> list[ir.Value]:
        offset = code().add(code().mul(WORD(field), self._field), code().mul(step, self._step))
        return [code().add(start, offset) for start in self._starts]

    def read(self, field: int, step: ir.Value) -> Lanes:
        size, floating = self._dtype.itemsize, self._dtype.kind == "f"
        kind = {4: ir.FloatType(), 8: DOUBLE}[size] if floating else ir.IntType(8 * size)
        addresses = self._addresses(field, step)
        if self._layout == "adjacent":
            vector = load(addresses[0], vector_of(kind))
        else:
            vector = _gathered([load(address, kind) for address in addresses] * (width() // len(addresses)))
        convert = {"f": code().fpext, "i": code().sitofp}.get(self._dtype.kind, code().uitofp)
        return Lanes(convert(vector, vector_of(DOUBLE)))

    def write(self, field: int, step: ir.Value, number: Real) -> None:
        for lane, address in enumerate(self._addresses(field, step)):
            scalar = code().extract_element(raw(number), _INDEX(lane))
            code().store(scalar, code().inttoptr(address, DOUBLE.as_pointer()))

    def prefetch(self, step: ir.Value) -> None:
        """Ask for a later group's share of one step: the processor cannot foresee reads across records."""
        builder, share = code(), width() * self._dtype.itemsize
        ahead = builder.add(builder.add(self._starts[0], self._group), builder.mul(step, WORD(share)))
        for line in range(0, share, 64):
            pointer = builder.inttoptr(builder.add(ahead, WORD(line)), ir.IntType(8).as_pointer())
            call("llvm.prefetch.p0", ir.VoidType(), pointer, _INDEX(0), _INDEX(3), _INDEX(1))
