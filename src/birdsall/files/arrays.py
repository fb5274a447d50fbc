"""NumPy files and spreadsheets."""

from __future__ import annotations

import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from birdsall.derive.errors import DataError
from birdsall.files.cells import Piece
from birdsall.files.grid import HEADER_WITHIN, is_blank, named_layouts, piece_of, refuse_total, unnamed_layout
from birdsall.files.source import CELLS_AT_ONCE, Source, Table, library_errors
from birdsall.files.wanted import Request, pick

_NUMPY_ERRORS = (
    ValueError,
    EOFError,
    OverflowError,
    SyntaxError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


def npy_table(source: Source, request: Request) -> Table:
    """The first axis counts rows. The columns are the fields, or else the second axis."""
    path = source.seekable_path()

    def mapped() -> Any:
        with library_errors("a NumPy array of numbers", *_NUMPY_ERRORS):
            return np.atleast_1d(np.load(path, mmap_mode="r").view(np.ndarray))

    shape, fields = mapped().shape, mapped().dtype.names
    whole = len(shape) != 2 or (
        len(request.columns) == 1 and request.columns[0].axes and not request.columns[0].sources
    )
    picks = pick(request.columns, fields or [""] * (1 if whole else shape[1]))
    step = 4 * CELLS_AT_ONCE // max(math.prod(shape[1:]), 1) + 1

    def pieces() -> Iterator[Piece]:
        for start in range(0, shape[0], step):
            part = mapped()[start : start + step]  # a fresh mapping, so that pages already read are let go
            source.fraction = start / shape[0]
            cells = {i: part[fields[i]] if fields else part if whole else part[:, i] for i in picks.used()}
            yield Piece(range(start + 1, start + len(part) + 1), cells)

    return Table(picks, pieces(), request.decimal or "likely .")


def npz_table(source: Source, request: Request) -> Table:
    """Each array is a column."""
    with library_errors("NumPy arrays of numbers", *_NUMPY_ERRORS), np.load(source.seekable_path()) as arrays:
        picks = pick(request.columns, arrays.files)
        cells: dict[int, Any] = {index: np.atleast_1d(arrays[picks.names[index]]) for index in picks.used()}
    lengths = {picks.names[index]: len(column) for index, column in cells.items()}
    if len(set(lengths.values())) != 1:
        raise DataError(f"the arrays differ in length: {lengths}")
    return Table(
        picks, iter([Piece(range(1, max(lengths.values()) + 1), cells)]), request.decimal or "likely ."
    )


def sheet_table(source: Source, request: Request) -> Table:
    """The sheet that was asked for, or else the only one that has the wanted columns."""
    from python_calamine import CalamineError, CalamineWorkbook

    with library_errors("a spreadsheet", CalamineError, OSError), open(source.seekable_path(), "rb") as file:
        book = CalamineWorkbook.from_filelike(file)
        if request.sheet is not None and request.sheet not in book.sheet_names:
            raise DataError(
                f"there is no sheet {request.sheet!r} among {', '.join(map(repr, book.sheet_names))}"
            )
        names = book.sheet_names if request.sheet is None else [request.sheet]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    filled = {name: (sheet.start[0], sheet.to_python()) for name, sheet in sheets.items() if sheet.start}
    heads = {
        name: list(enumerate(rows[: 5 * HEADER_WITHIN], top + 1)) for name, (top, rows) in filled.items()
    }
    if not heads:
        raise DataError("there are no rows")
    layouts = named_layouts(heads, request)
    if len(choices := [layout.way for layout in layouts] or list(heads)) > 1:
        which = "each" if layouts else "none"
        raise DataError(
            f"{which} of the sheets {', '.join(map(repr, choices))} has the columns; choose with --sheet NAME"
        )
    layout = layouts[0] if layouts else unnamed_layout(heads, request)
    top, rows = filled[layout.way]
    last = next(index for index in reversed(range(len(rows))) if not is_blank(rows[index]) or not index)
    refuse_total((top + 1 + last, rows[last]), layout)

    def pieces() -> Iterator[Piece]:
        numbered, step = enumerate(rows, top + 1), CELLS_AT_ONCE // 4
        for start in range(0, len(rows), step):
            source.fraction = start / len(rows)
            yield piece_of(islice(numbered, step), layout)

    return Table(layout.picks, pieces(), layout.mark(request), padded=False)  # error cells arrive as blanks
