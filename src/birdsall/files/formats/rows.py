"""Rows of cells, from a text file or a sheet: which of them are data."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from birdsall.derive.errors import DataError
from birdsall.files.cells import Coded, Piece

if TYPE_CHECKING:
    from birdsall.files.formats.layout import Layout

Row: TypeAlias = tuple[int, Sequence[Any]]  # its number in the file, and its cells
_TOTAL = re.compile(r"\s*(grand |sub)?(totals?|sum|mean|average)\s*:?\s*", re.IGNORECASE)
_SHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]?|##+")  # #N/A, #DIV/0!, or a column too narrow to show


def is_blank(cells: Sequence[Any]) -> bool:
    return all(isinstance(cell, str) and not cell.strip() for cell in cells)


def is_comment(cells: Sequence[Any]) -> bool:
    """Whether the row begins with a # that is neither a spreadsheet's error nor a label such as #12."""
    first = str(cells[0]).strip()
    return first.startswith("#") and not (_SHEET_ERROR.fullmatch(first) or first.lstrip("#").isdigit())


def has_width(cells: Sequence[Any], names: Sequence[str]) -> bool:
    """Whether the cells line up with the names, give or take empty ones at the end."""
    if len(cells) >= len(names):
        return is_blank(cells[len(names) :])
    return any(names) and is_blank(names[len(cells) :])


def piece_of(rows: Iterable[Row], layout: Layout) -> Piece:
    """The rows of data among these. Blank rows, comments and a repeated header are passed over."""
    names, used = layout.picks.names, layout.picks.used()
    numbers, kept, blank = [], [], 0
    for number, cells in rows:
        if number <= layout.after or (cells and cells == layout.header):
            continue
        if is_blank(cells):
            blank = blank or number
            continue
        if isinstance(cells[0], str) and "#" in cells[0] and _is_left_out(number, cells, layout):
            continue
        if len(cells) != len(names) and (not has_width(cells, names) or len(cells) <= used[-1]):
            raise DataError(_ragged(number, cells, layout))
        numbers.append(number)
        kept.append(cells)
    columns = {index: Coded.of([cells[index] for cells in kept]) for index in used}
    return Piece(np.array(numbers, int), dict(columns), blank)


def _is_left_out(number: int, cells: Sequence[Any], layout: Layout) -> bool:
    """Whether the row is a comment. One that has a cell for every column may instead hold a label."""
    if len(cells) != len(layout.picks.names) or len(cells) == 1:
        return is_comment(cells)
    first = cells[0].strip()
    if not first.startswith("#") or _SHEET_ERROR.fullmatch(first):
        return False
    is_spaced = first.startswith("# ")
    if (is_spaced and layout.starts_with_numbers) or (first == "#" and layout.way == " "):
        return True
    if is_spaced or layout.starts_with_numbers:
        raise DataError(f"row {number}, {first[:30]!r}, may be a comment or data; remove the row or its #")
    return False


def _ragged(number: int, cells: Sequence[Any], layout: Layout) -> str:
    picks, begins = layout.picks, ", ".join(repr(str(cell)[:30]) for cell in cells[:4])
    count = f"{len(cells)} cell{'s' * (len(cells) != 1)}"
    problem = f"row {number} has {count} ({begins}), but the table has {len(picks.names)}"
    if len(cells) < len(picks.names):
        return f"{problem}, so column {picks.title(len(cells))!r} or an earlier one is missing"
    return problem + ("; a comma inside a value needs quotes" if layout.way == "," else "")


def refuse_total(last: Row, layout: Layout) -> None:
    """A closing row of totals would pass for one more observation."""
    number, cells = last
    if number <= layout.after:
        return
    for index, cell in enumerate(cells):
        others = (row[index : index + 1] for own, row in layout.sample if own != number)
        if _TOTAL.fullmatch(str(cell)) and [cell] not in others:  # the word may be an ordinary label
            raise DataError(
                f"row {number} is marked {cell.strip()!r}, so it is not an observation; remove it"
            )
