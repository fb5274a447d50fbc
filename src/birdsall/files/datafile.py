"""A data file of any format as a stream of chunks that a model can take."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from birdsall.derive.errors import DataError
from birdsall.files.cells import Array, CellError, Coded, Piece, arrays, labels, numbers
from birdsall.files.formats import CELLS_AT_ONCE, Table
from birdsall.files.source import Source
from birdsall.files.wanted import GROUP, ONES, Request, Wanted

_CHUNK_CELLS = 32  # about the memory of a chunk's own objects, in numbers


@dataclass(frozen=True)
class Chunk:
    """Rows of one group, under the model's column names. `rows` holds their numbers in the file."""

    columns: dict[str, Array]
    rows: range | Array
    group: str | None = None


@contextmanager
def open_data(path: str, request: Request) -> Iterator[DataFile]:
    """A path, or standard input for "-". A DataError raised inside the `with` block gains the file's name."""
    name = "standard input" if path == "-" else path
    try:
        with ExitStack() as resources:
            source = Source(path, resources, request.hashing)
            table = _table_of(source, request)
            resources.enter_context(closing(table.pieces))
            yield DataFile(name, request, source, table)
    except DataError as error:
        raise DataError(f"{name}: {error}") from None


def _table_of(source: Source, request: Request) -> Table:
    """A file's first bytes tell its format. The readers are imported late because Arrow is slow to load."""
    magic = source.stream.peek(8)
    if magic.startswith(b"PAR1"):
        from birdsall.files.formats.arrow import parquet_table as read
    elif magic.startswith(b"\x93NUMPY"):
        from birdsall.files.formats.arrays import npy_table as read
    elif magic.startswith(b"PK\x03\x04") and source.path.endswith(".npz"):  # a zip archive, as .xlsx is
        from birdsall.files.formats.arrays import npz_table as read
    elif magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from birdsall.files.formats.sheets import sheet_table as read
    else:
        from birdsall.files.formats.text import text_table as read
    return read(source, request)


@dataclass(frozen=True)
class DataFile:
    """An open file. Iterate over it once."""

    name: str
    request: Request
    source: Source
    table: Table

    @property
    def columns(self) -> dict[str, list[str]]:
        """For each of the model's columns, the file's columns that supply it."""
        picks = self.table.picks
        titles = {want.name: list(map(picks.title, found)) for want, found in picks.indices.items()}
        return {name: found for name, found in titles.items() if name != GROUP}

    def __iter__(self) -> Iterator[Chunk]:
        chunks = self._chunks()
        return _pooled(chunks) if any(want.name == GROUP for want in self.request.columns) else chunks

    @contextmanager
    def placing(self, chunk: Chunk) -> Iterator[None]:
        """Restate a model's complaint about a row of the chunk with the file's row and column."""
        from birdsall.derive.shapes.complex_numbers import whole_name
        from birdsall.numeric.primary.columns import RowError

        try:
            yield
        except RowError as error:
            name = whole_name(error.column)
            raise _at(chunk.rows[error.row], self.columns.get(name, [name]), error.problem) from None

    def _chunks(self) -> Iterator[Chunk]:
        for piece in self._pieces():
            columns, groups = {}, None
            for want, found in self.table.picks.indices.items():
                parts = [self._read(piece, index, want, len(found)) for index in found]
                if want.name == GROUP:
                    groups = parts[0]
                else:
                    columns[want.name] = _assembled(want, parts)
            chunk = Chunk(columns, piece.rows)
            yield from [chunk] if groups is None else _grouped(chunk, groups)

    def _pieces(self) -> Iterator[Piece]:
        """Those that hold rows. With one column a blank row and a missing value look alike, so it is refused."""
        table, blank = self.table, 0
        doubtful = len(table.picks.names) == 1 and not self.request.skip_blank
        for piece in table.pieces:
            blank = blank or piece.blank
            is_followed = len(piece.rows) and piece.rows[-1] > blank
            if doubtful and blank and (is_followed or not table.padded):
                problem = "the value is missing; if the row is only blank, give --skip-blank"
                raise _at(blank, [table.picks.title(0)], problem)
            if len(piece.rows):
                yield piece

    def _read(self, piece: Piece, index: int, want: Wanted, among: int) -> Any:
        if index == ONES:
            return np.ones(len(piece.rows))
        kind = "number" if want.kind == "complex" and among == 2 and not want.axes else want.kind
        try:
            cells = piece.cells[index]
            if want.axes and isinstance(cells, Coded) and list in map(type, cells.values):
                return arrays(cells, kind, self.table.mark)
            return labels(cells) if kind == "label" else numbers(cells, kind, self.table.mark)
        except CellError as error:
            raise _at(piece.rows[error.index], [self.table.picks.title(index)], str(error)) from None


def _at(row: int, titles: list[str], problem: str) -> DataError:
    names = ", ".join(map(repr, titles[:8]))
    return DataError(f"row {row}, column{'s' * (len(titles) > 1)} {names}: {problem}")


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
