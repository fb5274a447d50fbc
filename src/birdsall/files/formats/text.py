"""Delimited text, read in blocks of whole lines.

Python's csv module defines what a block means. `arrow_text` reads a large one many times faster.
"""

from __future__ import annotations

import csv
import gzip
import io
import json
import zlib
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, islice
from typing import IO

import numpy as np

from birdsall.derive.errors import DataError
from birdsall.files.cells import Mark, Piece
from birdsall.files.formats import Pieces, Table, library_errors
from birdsall.files.formats.layout import SAMPLED, Layout, named_layouts, unnamed_layout
from birdsall.files.formats.rows import Row, piece_of, refuse_total
from birdsall.files.source import Source
from birdsall.files.wanted import Request

DELIMITERS = ("\t", ";", ",", "|", " ")  # a space stands for any run of spaces and tabs
SMALL, BLOCK, LONGEST_LINE = 1 << 16, 1 << 21, 1 << 24  # in characters
_WORKERS = 2
_SPACE, _NEWLINE = b" \n"
_STREAM_ERRORS = (EOFError, gzip.BadGzipFile, zlib.error, UnicodeError)


def text_table(source: Source, request: Request) -> Table:
    stream = (
        gzip.GzipFile(fileobj=source.stream) if source.stream.peek(2)[:2] == b"\x1f\x8b" else source.stream
    )
    with library_errors("text", *_STREAM_ERRORS, LookupError):
        encoding = request.encoding or json.detect_encoding(stream.peek(4)[:4])  # by its byte-order mark
        file = io.TextIOWrapper(stream, encoding, errors="backslashreplace")
        head = _block(file, SMALL) + "".join(file.readline(LONGEST_LINE) for _ in range(20))
        head += _rest_of_quote(file, head)
    if "\0" in head:
        raise DataError("it is not text (it holds a zero byte), Parquet, a NumPy array or a spreadsheet")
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
    """Each run of spaces and tabs as one space, with none at the ends of a line. `re` is ten times slower."""
    codes = np.frombuffer(b"\n" + payload.replace(b"\t", b" ") + b"\n", np.uint8)
    gap = (codes == _SPACE) | (codes == _NEWLINE)
    codes = codes[np.append(~((codes[:-1] == _SPACE) & gap[1:]), True)]  # no space before another gap
    return bytes(codes[1:-1][(codes[1:-1] != _SPACE) | (codes[:-2] != _NEWLINE)])  # nor at a line's start


def _rows(text: str, way: str, start: int = 1, strict: bool = True) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=way, skipinitialspace=True, strict=strict)
    number = start
    try:
        for cells in reader:
            # A lone "" is how a table of one column writes a missing value.
            yield number, [None] if cells == [""] and '""' in text else cells
            number = start + reader.line_num
    except csv.Error as error:
        raise DataError(f"row {number} has a quote that is not closed properly ({error})") from None


def _sample(head: str, way: str) -> list[Row]:
    text = _single_spaced(head.encode()).decode() if way == " " else head
    rows: list[Row] = []
    with suppress(DataError):  # it will be reported if this delimiter is the right one
        rows.extend(islice(_rows(text, way, strict=False), SAMPLED))
    return rows


def _pieces(file: IO[str], head: str, layout: Layout, mark: Mark) -> Pieces:
    """The blocks after the header, in order. Workers parse some while the next is read."""

    def more() -> str:
        text = _block(file, BLOCK)
        return text + _rest_of_quote(file, text)

    *titles, head = head.split("\n", layout.after + sum(str(cell).count("\n") for cell in layout.header))
    start, last = len(titles) + 1, None
    waiting: deque[Future[Piece]] = deque()
    with ThreadPoolExecutor(_WORKERS) as pool, library_errors("text", *_STREAM_ERRORS):
        for text in chain([head + more()], iter(more, "")):
            payload = text.encode()
            ends = int(np.count_nonzero(np.frombuffer(payload, np.uint8) == _NEWLINE))  # quicker than count()
            lines = range(start, start + ends + (not text.endswith("\n")))
            waiting.append(pool.submit(_piece, payload, lines, layout, mark))
            last = _last_row(text, start + ends, layout.way) or last
            start += ends
            if len(waiting) > _WORKERS:
                yield waiting.popleft().result()
        if last:
            refuse_total(last, layout)
        while waiting:
            yield waiting.popleft().result()


def _last_row(text: str, final: int, way: str) -> Row | None:
    """The last row that holds anything. `final` is the number of the line that the text ends on."""
    tail = text[-SMALL:]
    filled = tail.rstrip(" \n" + way)
    number = final - tail.count("\n", len(filled))
    return next(((number, cells) for _, cells in _sample(filled.rpartition("\n")[2], way)), None)


def _piece(payload: bytes, lines: range, layout: Layout, mark: Mark) -> Piece:
    payload = _single_spaced(payload) if layout.way == " " else payload
    if len(payload) > SMALL and layout.sample:
        from birdsall.files.formats.arrow_text import plain_piece

        if piece := plain_piece(payload, lines, layout, mark):
            return piece
    return piece_of(_rows(payload.decode(), layout.way, lines.start), layout)
