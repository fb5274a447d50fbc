"""How a kernel reaches its arrays, and how it loops.

Every array is seen as (field, record, lane, step), through its own strides, so nothing is ever copied. Only
the blocks of one long record have lanes, to which their rows are dealt out.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import NDArray

from birdsall.numeric.compiled.simd.lanes import (
    DEAL,
    DOUBLE,
    DOUBLES,
    FLAG,
    LANES,
    WIDTH,
    WORD,
    Lanes,
    Real,
    call,
    code,
    lanes,
)
from birdsall.numeric.compiled.simd.shuffles import joined, shuffled, transposed

# Where the lanes' numbers lie: all in one place; side by side; each lane's steps side by side; or anywhere.
Layout = Literal["shared", "adjacent", "packed", "apart"]
_STRIDES = ("address", "field", "record", "lane", "step")
_INDEX = ir.IntType(32)
_AHEAD = 1024  # bytes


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

    def packed(self, numbers: Mapping[str, int], arrays: Mapping[str, NDArray[Any]]) -> NDArray[np.int64]:
        """The block to call with. An array of (field, record, step) has no lanes."""
        known = dict(numbers)
        for name, array in arrays.items():
            field, *records, step = array.strides
            strides = records if len(records) == 2 else (records[0], 0)
            parts = (array.ctypes.data, field, *strides, step)
            known.update({f"{name} {part}": value for part, value in zip(_STRIDES, parts, strict=True)})
        return np.array([known[name] for name in self._places], np.int64)


def load(address: ir.Value, kind: ir.Type) -> ir.Value:
    return code().load(code().inttoptr(address, kind.as_pointer()), align=1, typ=kind)


def store(address: ir.Value, value: ir.Value) -> None:
    code().store(value, code().inttoptr(address, value.type.as_pointer()), align=8)


def prefetch(address: ir.Value, ahead: int = _AHEAD, cache: int = 1) -> None:
    """Ask for what lies so many bytes on. The processor does not follow many streams by itself."""
    pointer = code().inttoptr(code().add(address, WORD(ahead)), ir.IntType(8).as_pointer())
    call("llvm.prefetch.p0", ir.VoidType(), pointer, _INDEX(0), _INDEX(4 - cache), _INDEX(1))


def _vectors(scalars: Sequence[ir.Value]) -> tuple[ir.Value, ...]:
    vectors = [ir.Constant(ir.VectorType(scalars[0].type, WIDTH), ir.Undefined)] * (LANES // WIDTH)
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
    return Lanes(_vectors([code().sitofp(word, DOUBLE)] * LANES))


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


@contextmanager
def groups(arguments: Arguments, tile: ir.Value, dealt: bool) -> Iterator[Group]:
    """A loop over one tile of records, or of blocks if the rows were `dealt` out.

    The tile is cut into a stretch for each lane, since memory delivers several streams faster than one. In
    a last, short tile the stretches overlap. A second try picks its records from a list, one to a stretch.
    """
    builder, count = code(), LANES // (DEAL if dealt else 1)
    first = builder.mul(tile, builder.mul(arguments["stretch"], WORD(count)))
    left, listed = builder.sub(arguments["records"], first), builder.trunc(arguments["listed"], FLAG)
    stretch = lesser(arguments["stretch"], builder.udiv(builder.add(left, WORD(count - 1)), WORD(count)))
    origins = []
    for each in range(count):
        origin = builder.add(first, lesser(builder.mul(stretch, WORD(each)), builder.sub(left, stretch)))
        entry = builder.add(arguments["list"], builder.mul(builder.select(listed, origin, WORD(0)), WORD(8)))
        origins.append(builder.select(listed, load(entry, WORD), origin))
    with loop(WORD(0), stretch) as turn:
        yield Group(arguments, origins, turn, dealt)


@dataclass(frozen=True)
class Group:
    """What the lanes work on together: the record, or the block, that lies `turn` places after each origin."""

    arguments: Arguments
    origins: Sequence[ir.Value]
    turn: ir.Value
    dealt: bool

    def operand(self, name: str, layout: Layout = "apart", dtype: str = "f8") -> Operand:
        return Operand(self, name, layout, np.dtype(dtype))


class Operand:
    """One array, as a group sees it."""

    def __init__(self, group: Group, name: str, layout: Layout, dtype: np.dtype[Any]) -> None:
        builder, self._layout, self._dtype = code(), layout, dtype
        address, self._field, per_record, per_lane, self._step = (
            group.arguments[f"{name} {stride}"] for stride in _STRIDES
        )
        if layout == "packed":
            self._step = WORD(dtype.itemsize)
        size, floating = dtype.itemsize, dtype.kind == "f"
        self._kind = {4: ir.FloatType(), 8: DOUBLE}[size] if floating else ir.IntType(8 * size)
        starts = [
            builder.add(
                builder.add(address, builder.mul(origin, per_record)), builder.mul(WORD(lane), per_lane)
            )
            for origin in group.origins
            for lane in range(DEAL if group.dealt else 1)
        ]
        self._starts = starts[::DEAL] if layout == "adjacent" else starts
        self._offset = builder.mul(group.turn, per_record)
        if layout == "shared":
            self._starts, self._offset = [address], WORD(0)

    def _addresses(self, field: int, step: ir.Value) -> list[ir.Value]:
        builder = code()
        offset = builder.add(builder.mul(WORD(field), self._field), builder.mul(step, self._step))
        return [builder.add(start, builder.add(self._offset, offset)) for start in self._starts]

    def _as_doubles(self, vectors: Iterable[ir.Value]) -> Lanes:
        convert = {"f": code().fpext, "i": code().sitofp}.get(self._dtype.kind, code().uitofp)
        return Lanes(tuple(convert(vector, DOUBLES) for vector in vectors))

    def read(self, field: int, step: ir.Value) -> Lanes:
        addresses = self._addresses(field, step)
        if self._layout == "adjacent":
            pieces = [load(each, ir.VectorType(self._kind, DEAL)) for each in addresses]
            return self._as_doubles(map(joined, _parts(pieces)))
        scalars = [load(address, self._kind) for address in addresses]
        return self._as_doubles(_vectors(scalars * (LANES // len(addresses))))

    def read_steps(self, field: int, steps: Sequence[ir.Value]) -> list[Lanes]:
        """Steps in a row, a power of two of them. Those that lie side by side come in one load for each lane."""
        count = len(steps)
        if self._layout != "packed" or count == 1:
            return [self.read(field, step) for step in steps]
        addresses = self._addresses(field, steps[0])
        for address in addresses:
            prefetch(address)
        pieces = [load(address, ir.VectorType(self._kind, count)) for address in addresses]
        parts = [transposed([joined(part[i::count]) for i in range(count)]) for part in _parts(pieces)]
        return [self._as_doubles(vectors) for vectors in zip(*parts, strict=True)]

    def write_steps(self, field: int, steps: Sequence[ir.Value], numbers: Sequence[Real]) -> None:
        """The reverse of `read_steps`, for doubles. Several steps need the packed layout."""
        count, addresses = len(steps), self._addresses(field, steps[0])
        for address in addresses if count > 1 else ():
            prefetch(address)
        parts = map(transposed, zip(*(lanes(number).parts for number in numbers), strict=True))
        pieces = [
            shuffled(vector, vector, range(first, first + count))
            for vectors in parts
            for first in range(0, WIDTH, count)
            for vector in vectors
        ]
        for address, piece in zip(addresses, pieces, strict=True):
            store(address, piece)


def _parts(pieces: Sequence[ir.Value]) -> list[Sequence[ir.Value]]:
    """The pieces that make up each vector of lanes."""
    size = len(pieces) * WIDTH // LANES
    return [pieces[first : first + size] for first in range(0, len(pieces), size)]
