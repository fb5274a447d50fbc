"""Spreadsheets."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice
from typing import Any

from birdsall.derive.errors import DataError
from birdsall.files.formats import CELLS_AT_ONCE, Pieces, Table, library_errors
from birdsall.files.formats.layout import SAMPLED, Layout, named_layouts, unnamed_layout
from birdsall.files.formats.rows import is_blank, piece_of, refuse_total
from birdsall.files.source import Source
from birdsall.files.wanted import Request

Sheet = tuple[int, list[list[Any]]]  # the number of its first row, and its rows


def sheet_table(source: Source, request: Request) -> Table:
    """The sheet that was asked for, or else the only one that has the wanted columns."""
    sheets = _sheets(source.seekable_path(), request.sheet)
    layout = _layout(sheets, request)
    first, rows = sheets[layout.way]
    last = next((index for index in reversed(range(len(rows))) if not is_blank(rows[index])), 0)
    refuse_total((first + last, rows[last]), layout)

    def pieces() -> Pieces:
        numbered, step = enumerate(rows, first), CELLS_AT_ONCE // 4
        for start in range(0, len(rows), step):
            source.fraction = start / len(rows)
            yield piece_of(islice(numbered, step), layout)

    return Table(layout.picks, pieces(), layout.mark(request), padded=False)  # error cells arrive as blanks


def _sheets(path: str, only: str | None) -> dict[str, Sheet]:
    """Those that hold anything, by name."""
    from python_calamine import CalamineError, CalamineWorkbook

    with library_errors("a spreadsheet", CalamineError, OSError), open(path, "rb") as file:
        book = CalamineWorkbook.from_filelike(file)
        if only is not None and only not in book.sheet_names:
            raise DataError(f"there is no sheet {only!r} among {', '.join(map(repr, book.sheet_names))}")
        names = book.sheet_names if only is None else [only]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    return {name: (sheet.start[0] + 1, sheet.to_python()) for name, sheet in sheets.items() if sheet.start}


def _layout(sheets: Mapping[str, Sheet], request: Request) -> Layout:
    if not sheets:
        raise DataError("there are no rows")
    heads = {name: list(enumerate(rows[:SAMPLED], first)) for name, (first, rows) in sheets.items()}
    layouts = named_layouts(heads, request)
    if len(choices := [layout.way for layout in layouts] or list(heads)) > 1:
        which, names = "each" if layouts else "none", ", ".join(map(repr, choices))
        raise DataError(f"{which} of the sheets {names} has the columns; choose with --sheet NAME")
    return layouts[0] if layouts else unnamed_layout(heads, request)
