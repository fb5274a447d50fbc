"""Delimited text, read in blocks of whole lines.

Python's csv module defines what a block means. Arrow reads a large block many times faster, and its answer
is taken only where every line is a plain row of the table.
"""

from __future__ import annotations

import csv
import gzip
import io
import json
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, islice
from typing import IO

import numpy as np

from birdsall.derive.errors import DataError
from birdsall.files.cells import Cells, Coded, Mark, Piece, readings
from birdsall.files.grid import (
    HEADER_WITHIN,
    Layout,
    Row,
    named_layouts,
    piece_of,
    refuse_total,
    unnamed_layout,
)
from birdsall.files.source import Source, Table, library_errors
from birdsall.files.wanted import Request

DELIMITERS = ("\t", ";", ",", "|", " ")  # a space stands for any run of spaces and tabs
SMALL, BLOCK, LONGEST_LINE = 1 << 16, 1 << 21, 1 << 24  # in characters
_WORKERS = 2
_STREAM_ERRORS = (EOFError, gzip.BadGzipFile, zlib.error, UnicodeError)


def text_table(source: Source, request: Request) -> Table:
    stream = io.BufferedReader(gzip.GzipFile(fileobj=source) if source.magic[:2] == b"\x1f\x8b" else source)
    with library_errors("text", *_STREAM_ERRORS, LookupError):
        encoding = request.encoding or json.detect_encoding(stream.peek(4)[:4])  # by its byte-order mark
        file = io.TextIOWrapper(stream, encoding, errors="backslashreplace")
        head = _block(file, SMALL) + "".join(file.readline(LONGEST_LINE) for _ in range(20))
        head += _rest_of_quote(file, head)
    if "\0" in head:
        raise DataError("it is not text, Parquet, a NumPy array or a spreadsheet")
    ways = {way: _sample(head, way) for way in DELIMITERS if way == "\t" or way in head.replace("\t", " \t")}
    layouts = named_layouts(ways, request)
    layout = layouts[0] if layouts else unnamed_layout(ways, request)
    mark = layout.mark(request)
    return Table(layout.picks, _pieces(file, head, layout, mark), mark)


def _block(file: IO[str], size: int) -> str:
    """About `size` characters, ending with a whole line."""
    text, rest = file.read(size), file.readline(LONGEST_LINE)
    if len(rest) == LONGEST_LINE:
        raise DataError(f"a line has more than {LONGEST_LINE} characters")
    return text + rest


def _rest_of_quote(file: IO[str], text: str) -> str:
    """More lines, if the text ends inside quotes. A stray quote only makes the block a little longer."""
    lines = []
    if '"' in text and text.count('"') % 2:
        for _ in range(1000):
            lines.append(file.readline(LONGEST_LINE))
            if lines[-1].count('"') % 2:
                break
    return "".join(lines)


def _single_spaced(payload: bytes) -> bytes:
    """Each run of spaces and tabs as one space, with none at the ends of a line."""
    codes = np.frombuffer(b"\n" + payload.replace(b"\t", b" ") + b"\n", np.uint8)
    gap = (codes == 32) | (codes == 10)
    codes = codes[np.append(~((codes[:-1] == 32) & gap[1:]), True)]
    return bytes(codes[1:-1][(codes[1:-1] != 32) | (codes[:-2] != 10)])


def _rows(text: str, way: str, before: int = 0, strict: bool = True) -> Iterator[Row]:
    if way == " ":
        text = _single_spaced(text.encode()).decode()
    reader = csv.reader(io.StringIO(text), delimiter=way, skipinitialspace=True, strict=strict)
    number = before + 1
    try:
        for cells in reader:
            # A lone "" is how a table of one column writes a missing value.
            yield number, [None] if cells == [""] and '""' in text else cells
            number = before + reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"row {number} has a quote that is not closed properly ({error})") from None


def _sample(head: str, way: str) -> list[Row]:
    rows: list[Row] = []
    with suppress(DataError):  # it will be reported if this delimiter is the right one
        rows.extend(islice(_rows(head, way, strict=False), 5 * HEADER_WITHIN))
    return rows


def _pieces(file: IO[str], head: str, layout: Layout, mark: Mark) -> Iterator[Piece]:
    def more() -> str:
        text = _block(file, BLOCK)
        return text + _rest_of_quote(file, text)

    *titles, head = head.split("\n", layout.after + sum(str(cell).count("\n") for cell in layout.header))
    before, last = len(titles), None
    waiting: deque[Future[Piece]] = deque()
    with ThreadPoolExecutor(_WORKERS) as pool, library_errors("text", *_STREAM_ERRORS):
        for text in chain([head + more()], iter(more, "")):
            payload = text.encode()
            ends = int(np.count_nonzero(np.frombuffer(payload, np.uint8) == 10))
            waiting.append(pool.submit(_piece, text, payload, before, ends, layout, mark))
            if closing := text[-SMALL:].rstrip(" \n" + layout.way).rpartition("\n")[2]:
                after = text[text.rindex(closing) :].count("\n")
                last = (before + ends - after + 1, _sample(closing, layout.way)[:1])
            before += ends
            if len(waiting) > _WORKERS:
                yield waiting.popleft().result()
        if last and last[1]:
            refuse_total((last[0], last[1][0][1]), layout)
        while waiting:
            yield waiting.popleft().result()


def _piece(text: str, payload: bytes, before: int, ends: int, layout: Layout, mark: Mark) -> Piece:
    quick = _arrow_piece(payload, before, ends, layout, mark) if len(text) > SMALL and layout.sample else None
    return quick or piece_of(_rows(text, layout.way, before), layout)


def _arrow_piece(payload: bytes, before: int, ends: int, layout: Layout, mark: Mark) -> Piece | None:
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    from birdsall.files.arrow import cells_of

    picks, first = layout.picks, layout.sample[0][1]
    names = [str(index) for index in range(max(len(first), len(picks.names)))]
    types = dict.fromkeys(names[len(picks.names) :], pa.null())
    for index in picks.used():
        spelled = (
            {} if index in picks.used("label") else readings("".join(map(str, first[index : index + 1])))
        )
        if mark == "either":  # only whole numbers are beyond doubt
            types[names[index]] = pa.int64() if spelled else pa.string()
        else:
            types[names[index]] = pa.float64() if spelled else pa.string()
    payload = _single_spaced(payload) if layout.way == " " else payload
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(payload),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(payload) + 1),
            arrow_csv.ParseOptions(delimiter=layout.way),
            arrow_csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=[""],
                decimal_point="," if mark == "," else ".",
            ),
        )
    except pa.ArrowInvalid:
        return None
    rows: range | np.ndarray = range(before + 1, before + 1 + ends + (not payload.endswith(b"\n")))
    blank = 0
    if len(rows) != len(table):
        breaks = np.flatnonzero(np.frombuffer(b"\n" + payload + b"\n", np.uint8) == 10)
        filled = np.diff(breaks) > 1
        rows, blank = before + 1 + np.flatnonzero(filled), before + 1 + int(np.argmin(filled))
    if len(rows) != len(table) or not len(rows):
        return None
    columns = {index: table[names[index]] for index in picks.used()}
    cells = {i: cells_of(c.chunk(0) if c.num_chunks == 1 else c.combine_chunks()) for i, c in columns.items()}
    usual = all(_is_usual(column, layout.header[index : index + 1]) for index, column in cells.items())
    return Piece(rows, cells, blank) if usual else None


def _is_usual(cells: Cells, header: Sequence[str]) -> bool:
    """Whether no cell hints at a missing value, a comment, a repeated header or a quote after a space."""
    if isinstance(cells, Coded):
        return all(isinstance(v, str) and v not in header and v.strip()[:1] not in '#"' for v in cells.values)
    return bool(np.isfinite(cells).all())
