"""NumPy files."""

from __future__ import annotations

import math
import tokenize
import zipfile
import zlib
from typing import Any

import numpy as np

from birdsall.derive.errors import DataError
from birdsall.files.cells import Piece
from birdsall.files.formats import CELLS_AT_ONCE, Pieces, Table, library_errors
from birdsall.files.source import Source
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
    want, *others = request.columns
    whole = len(shape) != 2 or (want.axes and not want.sources and not others)  # the array is one column
    picks = pick(request.columns, fields or [""] * (1 if whole else shape[1]))
    step = 4 * CELLS_AT_ONCE // max(math.prod(shape[1:]), 1) + 1

    def pieces() -> Pieces:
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
    pieces = (Piece(range(1, length + 1), cells) for length in set(lengths.values()))
    return Table(picks, pieces, request.decimal or "likely .")
