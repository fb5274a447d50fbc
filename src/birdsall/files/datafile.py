"""A data file of any format as a stream of chunks that a model can take."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from types import TracebackType
from typing import Any, Self

import numpy as np

from birdsall.derive.errors import DataError
from birdsall.files.cells import Array, CellError, Coded, Piece, labels, numbers
from birdsall.files.source import CELLS_AT_ONCE, Source, Table
from birdsall.files.wanted import ONES, Request, Wanted

GROUP = ""  # the name under which the column that divides rows into groups is wanted
_CHUNK_CELLS = 32  # about the memory of a chunk's own objects, in numbers


@dataclass(frozen=True)
class Chunk:
    """Rows of one group, under the model's column names. `rows` holds their numbers in the file."""

    columns: dict[str, Array]
    rows: range | Array
    group: str | None = None


class DataFile:
    """A context manager over a path, or over standard input for "-". Iterate over it once.

    A DataError raised inside the `with` block gains the file's name.
    """

    def __init__(self, path: str, request: Request) -> None:
        self.path, self.request, self.name = path, request, "standard input" if path == "-" else path

    def __enter__(self) -> Self:
        with ExitStack() as resources:
            resources.enter_context(self._naming_the_file())
            self.source = Source(self.path, resources, self.request.hashed)
            self._table = _table_of(self.source, self.request)
            resources.callback(getattr(self._table.pieces, "close", list))
            self._resources = resources.pop_all()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._resources.__exit__(kind, error, trace)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except DataError as error:
            raise DataError(f"{self.name}: {error}") from None

    @property
    def columns(self) -> dict[str, list[str]]:
        """For each of the model's columns, the file's columns that supply it."""
        picks = self._table.picks
        return {
            want.name: list(map(picks.title, found)) for want, found in picks.indices.items() if want.name
        }

    def __iter__(self) -> Iterator[Chunk]:
        chunks = self._chunks()
        return _pooled(chunks) if any(want.name == GROUP for want in self.request.columns) else chunks

    def _chunks(self) -> Iterator[Chunk]:
        # With one column, a blank row and a missing value look alike.
        doubtful, blank = len(self._table.picks.names) == 1 and not self.request.skip_blank, 0
        for piece in self._table.pieces:
            blank = blank or piece.blank
            if (
                doubtful
                and blank
                and (not self._table.padded or (len(piece.rows) and piece.rows[-1] > blank))
            ):
                problem = "the value is missing; if the row is only blank, give --skip-blank"
                raise _at(blank, [self._table.picks.title(0)], problem)
            if not len(piece.rows):
                continue
            columns, groups = {}, None
            for want, found in self._table.picks.indices.items():
                parts = [self._read(piece, index, want, len(found)) for index in found]
                if want.name == GROUP:
                    groups = parts[0]
                else:
                    columns[want.name] = _assembled(want, parts)
            chunk = Chunk(columns, piece.rows)
            yield from [chunk] if groups is None else _grouped(chunk, groups)

    @contextmanager
    def placing(self, chunk: Chunk) -> Iterator[None]:
        """Restate a model's complaint about a row of the chunk with the file's row and column."""
        try:
            yield
        except DataError as error:
            if not hasattr(error, "problem"):
                raise
            from birdsall.derive.shapes.complex_numbers import whole_name

            fault: Any = error
            name = whole_name(fault.column)
            raise _at(chunk.rows[fault.row], self.columns.get(name, [name]), fault.problem) from None

    def _read(self, piece: Piece, index: int, want: Wanted, among: int) -> Any:
        if index == ONES:
            return np.ones(len(piece.rows))
        kind = "number" if want.kind == "complex" and among == 2 and not want.axes else want.kind
        try:
            cells = piece.cells[index]
            return labels(cells) if kind == "label" else numbers(cells, kind, self._table.mark)
        except CellError as error:
            raise _at(piece.rows[error.index], [self._table.picks.title(index)], str(error)) from None


def _at(row: int, titles: list[str], problem: str) -> DataError:
    return DataError(
        f"row {row}, column{'s' * (len(titles) > 1)} {', '.join(map(repr, titles[:8]))}: {problem}"
    )


def _table_of(source: Source, request: Request) -> Table:
    """A file's first bytes tell its format. The readers are imported late because Arrow is slow to load."""
    if source.magic.startswith(b"PAR1"):
        from birdsall.files.arrow import parquet_table

        return parquet_table(source, request)
    if source.magic.startswith((b"\x93NUMPY", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from birdsall.files.arrays import npy_table, npz_table, sheet_table

        read = (
            npy_table
            if source.magic[0] == 0x93
            else npz_table
            if source.path.endswith(".npz")
            else sheet_table
        )
        return read(source, request)
    from birdsall.files.text import text_table

    return text_table(source, request)


def _assembled(want: Wanted, parts: list[Any]) -> Array:
    """One column of the model, with a row's value on the axes after the first."""
    parts = [np.array(part.values)[part.codes] if isinstance(part, Coded) else part for part in parts]
    if want.kind == "complex" and not want.axes and len(parts) == 2:
        parts = [np.column_stack(parts).astype(float).view(complex)[:, 0]]
    if len(parts) == 1 and parts[0].ndim == 1 + want.axes:
        return np.asarray(parts[0])
    flat = np.column_stack([part.reshape(len(part), -1) for part in parts])
    side = math.isqrt(flat.shape[1]) if want.axes == 2 else flat.shape[1]
    if side**want.axes != flat.shape[1]:
        needs = "a square matrix" if want.axes else "one number"
        raise DataError(f"{want.name} is {needs} in each row, but is given {flat.shape[1]} numbers")
    return flat.reshape(len(flat), *[side] * want.axes)


def _grouped(chunk: Chunk, groups: Coded) -> Iterator[Chunk]:
    """The rows of each group, in the order in which the groups first appear."""
    order = np.argsort(groups.codes, kind="stable")
    parts = np.split(order, np.cumsum(np.bincount(groups.codes))[:-1])
    rows = chunk.rows
    for code in sorted(range(len(parts)), key=lambda code: parts[code][0]):
        part = parts[code]
        numbers = part + rows.start if isinstance(rows, range) else rows[part]
        yield Chunk(
            {name: column[part] for name, column in chunk.columns.items()}, numbers, groups.values[code]
        )


def _pooled(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Each group's small chunks joined, since a model's cost is mostly for each chunk and not for each row."""
    while True:
        held: dict[str | None, list[Chunk]] = {}
        cells = 0
        for chunk in chunks:
            held.setdefault(chunk.group, []).append(chunk)
            cells += _CHUNK_CELLS + sum(column.size for column in chunk.columns.values())
            if cells > 4 * CELLS_AT_ONCE:
                break
        if not held:
            return
        for group, parts in held.items():
            columns = {
                name: np.concatenate([part.columns[name] for part in parts]) for name in parts[0].columns
            }
            yield Chunk(columns, np.concatenate([part.rows for part in parts]), group)
