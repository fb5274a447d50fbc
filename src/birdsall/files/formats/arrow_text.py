"""A large block of delimited text, read by Arrow. Its answer is taken only if every line is a plain row."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from birdsall.files.cells import Array, Cells, Coded, Mark, Piece, readings
from birdsall.files.formats.arrow import cells_of
from birdsall.files.formats.layout import Layout


def plain_piece(payload: bytes, lines: range, layout: Layout, mark: Mark) -> Piece | None:
    """The rows of the payload, whose lines have these numbers in the file; or None, if any needs a closer look."""
    if _has_comment(payload, layout) or (table := _parsed(payload, layout, mark)) is None:
        return None
    rows: range | Array = lines
    blank = 0
    if len(lines) != len(table):  # Arrow passes over empty lines
        breaks = np.flatnonzero(np.frombuffer(b"\n" + payload + b"\n", np.uint8) == ord("\n"))
        filled = np.diff(breaks) > 1
        rows, blank = lines.start + np.flatnonzero(filled), lines.start + int(np.argmin(filled))
    if len(rows) != len(table) or not len(rows):
        return None
    columns = {index: table[str(index)] for index in layout.picks.used()}
    cells = {i: cells_of(c.chunk(0) if c.num_chunks == 1 else c.combine_chunks()) for i, c in columns.items()}
    usual = all(_is_usual(column, layout.header[index : index + 1]) for index, column in cells.items())
    return Piece(rows, cells, blank) if usual else None


def _has_comment(payload: bytes, layout: Layout) -> bool:
    """Arrow would not notice one, if the first column is not wanted."""
    start = rb'\n[ \t"]*#' + (b"" if layout.starts_with_numbers else b" ")
    return b"#" in payload and re.search(start, b"\n" + payload) is not None


def _parsed(payload: bytes, layout: Layout, mark: Mark) -> Any:
    """The wanted columns, named by position, with the types that the file's first row suggests."""
    picks, first = layout.picks, layout.sample[0][1]
    names = [str(index) for index in range(max(len(first), len(picks.names)))]
    types = dict.fromkeys(names[len(picks.names) :], pa.null())  # what follows a row's last delimiter
    number = pa.int64() if mark == "either" else pa.float64()  # only whole numbers are beyond doubt
    for index in picks.used():
        is_numeric = index not in picks.used("label") and index < len(first) and readings(str(first[index]))
        types[names[index]] = number if is_numeric else pa.string()
    try:
        return csv.read_csv(
            pa.py_buffer(payload),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(payload) + 1),
            csv.ParseOptions(delimiter=layout.way),
            csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=[""],
                decimal_point="," if mark == "," else ".",
            ),
        )
    except pa.ArrowInvalid:
        return None


def _is_usual(cells: Cells, header: Sequence[str]) -> bool:
    """Whether no cell hints at a missing value, a comment, a repeated header or a quote after a space."""
    if isinstance(cells, Coded):
        return all(isinstance(v, str) and v not in header and v.strip()[:1] not in '#"' for v in cells.values)
    return bool(np.isfinite(cells).all())
