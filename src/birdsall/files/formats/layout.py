"""Tables as people lay them out, in a text file or a sheet: finding the delimiter, the header and the data."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from birdsall.derive.errors import DataError
from birdsall.files.cells import Mark, is_missing, is_number, marks_shown
from birdsall.files.formats.rows import Row, has_width, is_blank, is_comment
from birdsall.files.wanted import NoSuchColumn, Picks, Request, pick

SAMPLED = 1000  # rows that a layout is chosen from
_HEADER_WITHIN = 200  # rows
_JUDGED = 20  # rows under a would-be header

Ways = Mapping[str, Sequence[Row]]  # the first rows, under each delimiter or of each sheet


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

    @cached_property
    def starts_with_numbers(self) -> bool:
        """Whether the first column holds numbers, so that a # there is no part of a label."""
        firsts = [cells[0] for _, cells in self.sample[:_JUDGED] if not str(cells[0]).startswith("#")]
        return bool(firsts) and all(map(is_number, firsts))


def named_layouts(ways: Ways, request: Request) -> list[Layout]:
    """Each splitting in which some row names the wanted columns. The best fit to its data comes first."""
    sources = [source for want in request.columns for source in want.sought]
    if all(re.fullmatch(r"#\d+|\*|1", source) for source in sources):
        return []

    def misfit(layout: Layout) -> float:
        judged = layout.sample[:_JUDGED]
        return sum(not _fits(cells, layout.picks) for _, cells in judged) / max(len(judged), 1)

    return sorted(filter(None, (_named(way, rows, request) for way, rows in ways.items())), key=misfit)


def _named(way: str, rows: Sequence[Row], request: Request) -> Layout | None:
    filled = [row for row in rows if not is_blank(row[1])]
    layout = None
    for place, (number, cells) in enumerate(filled[:_HEADER_WITHIN]):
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


def _names(cells: Sequence[Any], way: str) -> list[str]:
    names = [f"{cell:g}" if isinstance(cell, float) else " ".join(str(cell).split()) for cell in cells]
    if names[0] == "#":  # NumPy writes its header as a comment
        return names[1:] if way == " " else names
    return [names[0].removeprefix("#").strip(), *names[1:]]


def _fits(cells: Sequence[Any], picks: Picks) -> bool:
    numeric = picks.used("number", "complex")
    return has_width(cells, picks.names) and all(i < len(cells) and is_number(cells[i]) for i in numeric)


def unnamed_layout(ways: Ways, request: Request) -> Layout:
    """The table that the numbers suggest, for columns that are chosen by position or stand alone."""
    bodies = {
        way: [(number, cells) for number, cells in rows if not (is_blank(cells) or is_comment(cells))]
        for way, rows in ways.items()
    }

    def merit(way: str) -> tuple[float, bool]:
        """The share of cells that are numbers; and, to break a tie, whether the delimiter splits every row."""
        head = bodies[way][:_HEADER_WITHIN]
        rows = [cells for _, cells in head[len(head) // 2 :][-_JUDGED:]]  # well below any title
        cells = [cell for row in rows for cell in row[:50]]
        splits = way != request.decimal and all(len(row) > 1 for row in rows)
        return sum(map(is_number, cells)) / max(len(cells), 1), splits

    way = max(ways, key=merit)
    if not (body := bodies[way]):
        raise DataError("there are no rows")
    width = Counter(len(cells) for _, cells in body).most_common(1)[0][0]
    if header := _header(body, width):
        number, cells = header
        sample = [row for row in body if row[0] > number]
        return Layout(way, number, cells, pick(request.columns, _names(cells, way)), sample)
    try:
        return Layout(way, body[0][0] - 1, (), pick(request.columns, [""] * width), body)
    except NoSuchColumn as error:
        if way == "," and width == 2:
            raise NoSuchColumn(f"{error}; if the commas are decimal marks, give --decimal comma") from None
        raise


def _header(body: Sequence[Row], width: int) -> Row | None:
    """The row above the numbers that names the columns, if there is one."""
    first = next((n for n, cells in body if len(cells) == width and any(map(is_number, cells))), None)
    if first is None:  # with no numbers, a lone column is taken to be labels from its first row on
        above = body[:1] if width > 1 or len(body) == 1 else []
    else:
        above = [row for row in body if row[0] < first]
    # Of the last paragraph above the numbers, take the first row: a later one may be a bad value.
    start = max((i for i in range(1, len(above)) if above[i][0] > above[i - 1][0] + 1), default=0)
    for number, cells in above[start:]:
        like_a_value = any(is_missing(cell) or re.match(r"\s*[-+.]?\d", str(cell)) for cell in cells)
        like_a_title = width > 1 and is_blank(cells[1:]) and number != above[-1][0]  # a sheet pads it
        if len(cells) >= width and not (like_a_title or (like_a_value and width == 1)):
            return number, cells
    return None
