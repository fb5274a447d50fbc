"""Rows of cells as people lay them out, in a text file or a sheet: finding the header and the data."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from birdsall.derive.errors import DataError
from birdsall.files.cells import Coded, Mark, Piece, is_missing, is_number, marks_shown
from birdsall.files.wanted import NoSuchColumn, Picks, Request, pick

Row: TypeAlias = tuple[int, Sequence[Any]]  # its number in the file, and its cells
HEADER_WITHIN = 200  # rows
_JUDGED = 20  # rows under a would-be header
_TOTAL = re.compile(r"\s*(grand |sub)?(totals?|sum|mean|average)\s*:?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """Where a table stands and how to read it."""

    way: str  # which splitting of the file won: a delimiter, or a sheet's name
    after: int  # the data follow this row
    header: Sequence[Any]  # as written; empty if there is none
    picks: Picks
    sample: Sequence[Row]  # the first rows of data

    def mark(self, request: Request) -> Mark:
        """The decimal mark. Only the wanted columns themselves can show that 1.234 or 1,234 is a thousand."""
        if request.decimal:
            return request.decimal
        used = self.picks.used("number", "complex")
        own = [cells[index] for _, cells in self.sample for index in used if index < len(cells)]
        if shown := marks_shown(own):
            return "." if "." in shown else ","
        others = marks_shown(cell for _, cells in self.sample[:_JUDGED] for cell in cells)
        if others == {","} and not any("." in str(cell) for cell in own):
            return ","
        return "either" if self.way == ";" and others != {"."} else "likely ."


def is_blank(cells: Sequence[Any]) -> bool:
    return all(isinstance(cell, str) and not cell.strip() for cell in cells)


def _is_comment(cells: Sequence[Any]) -> bool:
    return (
        str(cells[0]).lstrip().startswith("#")
        and not re.fullmatch(r"#[A-Z/0]+[!?]?|#+\d*", str(cells[0]).strip())
        or cells[0] == "#"
    )


def _names(cells: Sequence[Any], way: str) -> list[str]:
    names = [f"{cell:g}" if isinstance(cell, float) else " ".join(str(cell).split()) for cell in cells]
    if names[0] == "#":  # NumPy writes its header as a comment
        return names[1:] if way == " " else names
    return [names[0].removeprefix("#").strip(), *names[1:]]


def _has_width(cells: Sequence[Any], names: Sequence[str]) -> bool:
    """Whether the cells line up with the names, give or take empty ones at the end."""
    return is_blank(cells[len(names) :]) and (
        len(cells) >= len(names) or (any(names) and is_blank(names[len(cells) :]))
    )


def _fits(cells: Sequence[Any], picks: Picks) -> bool:
    numeric = picks.used("number", "complex")
    return _has_width(cells, picks.names) and all(i < len(cells) and is_number(cells[i]) for i in numeric)


def named_layouts(ways: Mapping[str, Sequence[Row]], request: Request) -> list[Layout]:
    """Each splitting in which some row names the wanted columns. The best fit to its data comes first."""
    sources = [source for want in request.columns for source in want.sources or (want.name,)]
    if all(re.fullmatch(r"#\d+|\*|1", source) for source in sources):
        return []
    found = [layout for way, rows in ways.items() if (layout := _named(way, rows, request))]

    def misfit(layout: Layout) -> float:
        judged = layout.sample[:_JUDGED]
        return sum(not _fits(cells, layout.picks) for _, cells in judged) / max(len(judged), 1)

    return sorted(found, key=misfit)


def _named(way: str, rows: Sequence[Row], request: Request) -> Layout | None:
    filled = [row for row in rows if not is_blank(row[1])]
    layout = None
    for place, (number, cells) in enumerate(filled[:HEADER_WITHIN]):
        # A title may happen to hold the names, so look on; but never past a row of data.
        if layout and _fits(cells, layout.picks):
            break
        try:
            picks = pick(request.columns, _names(cells, way), by_name=True)
        except NoSuchColumn:
            if all(map(is_number, cells)):
                break
            continue
        layout = Layout(way, number, cells, picks, filled[place + 1 :])
    return layout


def unnamed_layout(ways: Mapping[str, Sequence[Row]], request: Request) -> Layout:
    """The table that the numbers suggest, for columns that are chosen by position or stand alone."""
    bodies = {
        way: [row for row in rows if not is_blank(row[1]) and not _is_comment(row[1])]
        for way, rows in ways.items()
    }

    def numeric_share(way: str) -> tuple[float, bool]:
        rows = [cells for _, cells in bodies[way][:HEADER_WITHIN][-_JUDGED:]]
        cells = [cell for row in rows for cell in row[:50]]
        return sum(map(is_number, cells)) / max(len(cells), 1), all(
            len(row) > 1 for row in rows
        ) and way != request.decimal

    way = max(ways, key=numeric_share)
    if not (body := bodies[way]):
        raise DataError("there are no rows")
    width = Counter(len(cells) for _, cells in body).most_common(1)[0][0]
    first = next((n for n, cells in body if len(cells) == width and any(map(is_number, cells))), None)
    above = [row for row in body if row[0] < (first or body[0][0] + (width > 1 or len(body) == 1))]
    # Of the last paragraph above the numbers, take the first row: a later one may be a bad value.
    start = max((i for i in range(1, len(above)) if above[i][0] > above[i - 1][0] + 1), default=0)
    for number, cells in above[start:]:
        doubtful = any(is_missing(cell) or re.match(r"\s*[-+.]?\d", str(cell)) for cell in cells)
        if len(cells) >= width and not (doubtful and width == 1):
            sample = [row for row in body if row[0] > number]
            return Layout(way, number, cells, pick(request.columns, _names(cells, way)), sample)
    try:
        return Layout(way, body[0][0] - 1, (), pick(request.columns, [""] * width), body)
    except NoSuchColumn as error:
        commas = (
            "; if the commas are decimal marks, give --decimal comma" if way == "," and width == 2 else ""
        )
        raise NoSuchColumn(f"{error}{commas}") from None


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
        if len(cells) != len(names) or len(names) == 1:
            if isinstance(cells[0], str) and _is_comment(cells):
                continue
            if not _has_width(cells, names) or len(cells) <= used[-1]:
                raise DataError(_ragged(number, cells, layout))
        numbers.append(number)
        kept.append(cells)
    return Piece(
        np.array(numbers, int), {index: Coded.of([cells[index] for cells in kept]) for index in used}, blank
    )


def _ragged(number: int, cells: Sequence[Any], layout: Layout) -> str:
    picks, begins = layout.picks, ", ".join(repr(str(cell)[:30]) for cell in cells[:4])
    counts = (
        f"has {len(cells)} cell{'s' * (len(cells) != 1)} ({begins}), but the table has {len(picks.names)}"
    )
    if len(cells) < len(picks.names):
        return f"row {number} {counts}, so column {picks.title(len(cells))!r} or an earlier one is missing"
    return f"row {number} {counts}" + ("; a comma inside a value needs quotes" if layout.way == "," else "")


def refuse_total(last: Row, layout: Layout) -> None:
    """A closing row of totals would pass for one more observation."""
    for index, cell in enumerate(last[1]):
        usual = any(
            cells[index : index + 1] == [cell] for number, cells in layout.sample if number != last[0]
        )
        if _TOTAL.fullmatch(str(cell)) and last[0] > layout.after and not usual:
            raise DataError(
                f"row {last[0]} is marked {cell.strip()!r}, so it is not an observation; remove it"
            )
