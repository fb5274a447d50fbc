"""How a kernel reaches its arrays, and how it loops.

Every array is seen as (field, block, lane, step), through its own strides, so nothing is ever copied.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import NDArray

from birdsall.numeric.compiled.simd.lanes import (
    DOUBLE,
    DOUBLES,
    FLAG,
    WIDTH,
    WORD,
    Lanes,
    Real,
    call,
    code,
    lane_count,
    lanes,
)

# What the lanes read at one step: the same number; neighbouring numbers; one from each of several short
# records that follow one another; or numbers from anywhere.
Layout = Literal["shared", "adjacent", "packed", "apart"]
_STRIDES = ("address", "field", "block", "lane", "step")
_INDEX = ir.IntType(32)
_CACHE_LINE, _AHEAD = 64, 2048


class Arguments:
    """The named integers that a kernel reads. A name gets its place when the kernel first asks for it."""

    def __init__(self) -> None:
        self._places: dict[str, int] = {}

    def bind(self, address: ir.Value) -> None:
        self._address = address

    def __getitem__(self, name: str) -> ir.Value:
        place = self._places.setdefault(name, len(self._places))
        with code().goto_entry_block():
            return _load(code().add(self._address, WORD(8 * place)), WORD)

    def packed(self, numbers: Mapping[str, int], arrays: Mapping[str, NDArray[Any]]) -> NDArray[np.int64]:
        """The block to call with. An array of (field, record, step) is all one block."""
        known = dict(numbers)
        for name, array in arrays.items():
            field, *records, step = array.strides
            strides = records if len(records) == 2 else (0, records[0])
            parts = (array.ctypes.data, field, *strides, step)
            known.update({f"{name} {part}": value for part, value in zip(_STRIDES, parts, strict=True)})
        return np.array([known[name] for name in self._places], np.int64)


def _load(address: ir.Value, kind: ir.Type) -> ir.Value:
    return code().load(code().inttoptr(address, kind.as_pointer()), align=1, typ=kind)


def _vectors(scalars: Sequence[ir.Value]) -> tuple[ir.Value, ...]:
    vectors = [ir.Constant(ir.VectorType(scalars[0].type, WIDTH), ir.Undefined)] * (lane_count() // WIDTH)
    for lane, scalar in enumerate(scalars):
        vectors[lane // WIDTH] = code().insert_element(vectors[lane // WIDTH], scalar, _INDEX(lane % WIDTH))
    return tuple(vectors)


def _scalars(number: Real) -> list[ir.Value]:
    return [
        code().extract_element(part, _INDEX(lane)) for part in lanes(number).parts for lane in range(WIDTH)
    ]


def lesser(first: ir.Value, second: ir.Value) -> ir.Value:
    return code().select(code().icmp_signed("<", first, second), first, second)


def in_every_lane(word: ir.Value) -> Lanes:
    """An integer of the kernel's own, as doubles."""
    return Lanes(_vectors([code().sitofp(word, DOUBLE)] * lane_count()))


def looked_up(name: str, table: Sequence[float], places: Lanes) -> Lanes:
    """The table's entries at places that are known to lie within it."""
    builder, kind = code(), ir.ArrayType(DOUBLE, len(table))
    if name not in builder.module.globals:
        stored = ir.GlobalVariable(builder.module, kind, name)
        stored.initializer, stored.global_constant, stored.linkage = kind(list(table)), True, "private"
    indices = ([WORD(0), builder.fptosi(place, WORD)] for place in _scalars(places))
    return Lanes(
        _vectors([builder.load(builder.gep(builder.module.globals[name], each)) for each in indices])
    )


@contextmanager
def loop(start: ir.Value, stop: ir.Value, step: int = 1) -> Iterator[ir.Value]:
    with cgutils.for_range_slice(code(), start, stop, WORD(step)) as (index, _):
        yield index


class Group:
    """The lanes' records, or their shares of one block if it was `dealt` to them.

    Spare lanes repeat the last record, and a second try picks its records from a list.
    """

    def __init__(self, arguments: Arguments, index: ir.Value, dealt: bool) -> None:
        builder, self.arguments = code(), arguments
        self.block, self.records = (index, list(map(WORD, range(lane_count())))) if dealt else (WORD(0), [])
        for lane in range(0 if dealt else lane_count()):
            listed = builder.trunc(arguments["listed"], FLAG)
            place = lesser(builder.add(builder.mul(index, WORD(lane_count())), WORD(lane)), arguments["last"])
            entry = builder.add(
                arguments["list"], builder.mul(builder.select(listed, place, WORD(0)), WORD(8))
            )
            self.records.append(builder.select(listed, _load(entry, WORD), place))

    def operand(self, name: str, layout: Layout = "apart", dtype: str = "f8") -> Operand:
        return Operand(self, name, layout, np.dtype(dtype))


class Operand:
    """One array, as a group sees it."""

    def __init__(self, group: Group, name: str, layout: Layout, dtype: np.dtype[Any]) -> None:
        builder, self._layout, self._dtype = code(), layout, dtype
        address, self._field, block, self._lane, self._step = (
            group.arguments[f"{name} {s}"] for s in _STRIDES
        )
        if layout == "packed":
            self._step = WORD(dtype.itemsize)
        address = builder.add(address, builder.mul(group.block, block))
        records = group.records[:: {"shared": lane_count(), "adjacent": WIDTH}.get(layout, 1)]
        self._starts = [builder.add(address, builder.mul(record, self._lane)) for record in records]

    def _addresses(self, field: int, step: ir.Value) -> list[ir.Value]:
        offset = code().add(code().mul(WORD(field), self._field), code().mul(step, self._step))
        return [code().add(start, offset) for start in self._starts]

    def read(self, field: int, step: ir.Value) -> Lanes:
        size, floating = self._dtype.itemsize, self._dtype.kind == "f"
        kind = {4: ir.FloatType(), 8: DOUBLE}[size] if floating else ir.IntType(8 * size)
        addresses = self._addresses(field, step)
        if self._layout == "adjacent":
            vectors = tuple(_load(address, ir.VectorType(kind, WIDTH)) for address in addresses)
        else:
            vectors = _vectors(
                [_load(address, kind) for address in addresses] * (lane_count() // len(addresses))
            )
        convert = {"f": code().fpext, "i": code().sitofp}.get(self._dtype.kind, code().uitofp)
        return Lanes(tuple(convert(vector, DOUBLES) for vector in vectors))

    def write(self, field: int, step: ir.Value, number: Real) -> None:
        for address, scalar in zip(self._addresses(field, step), _scalars(number), strict=True):
            code().store(scalar, code().inttoptr(address, DOUBLE.as_pointer()))

    def prefetch(self, step: ir.Value) -> None:
        """Ask early for as much as one step reads. The processor cannot foresee reads across records."""
        if self._layout not in ("adjacent", "packed"):
            return
        builder, share = code(), lane_count() * self._dtype.itemsize
        ahead = (
            WORD(_AHEAD)
            if self._layout == "adjacent"
            else builder.add(builder.mul(self._lane, WORD(lane_count())), WORD(_AHEAD))
        )
        address = builder.add(builder.add(self._starts[0], ahead), builder.mul(step, WORD(share)))
        for line in range(0, share, _CACHE_LINE):
            pointer = builder.inttoptr(builder.add(address, WORD(line)), ir.IntType(8).as_pointer())
            call("llvm.prefetch.p0", ir.VoidType(), pointer, _INDEX(0), _INDEX(3), _INDEX(1))
