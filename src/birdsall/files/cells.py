"""The cells of one file column, and the numbers or labels that they spell."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Kind = Literal["number", "complex", "label"]
# The decimal mark. The last two stand for a file that does not show it: "either" also doubts 1.234.
Mark = Literal[".", ",", "likely .", "either"]

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", ".", "\\n", "<na>"}
_TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_TYPED = str.maketrans("−－＋．，", "--+.,")  # typeset and full-width signs
_IMAGINARY = re.compile(r"\(?([-+\d.,eE]*[\d.])[ij]\)?")
# By decimal mark: digits, perhaps in threes between thousands marks, then a fraction and an exponent.
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?(\d*|[1-9]\d{{0,2}}([{other}'’\xa0\u202f]\d{{3}})+)([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


@dataclass(frozen=True)
class Coded:
    """Cells as indices into a list of values, so that a repeated value is read once."""

    codes: Array
    values: Sequence[Any]

    @classmethod
    def of(cls, values: Sequence[Any]) -> Coded:
        return cls(np.arange(len(values)), values)


Cells: TypeAlias = "Array | Coded"


@dataclass(frozen=True)
class Piece:
    """Some rows of a file: their numbers there, counted from 1, and the cells of some columns."""

    rows: range | Array
    cells: dict[int, Cells]
    blank: int = 0  # the first blank row that was passed over, if any


class CellError(ValueError):
    """A cell that is not what its column needs. `index` is its place in the piece."""

    index = 0


def is_missing(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and cell.strip().lower() in _MISSING)


def readings(text: str) -> dict[str, float]:
    """What the text is worth under each decimal mark that suits it.

    >>> readings("1,234"), readings("1.234,5")
    ({'.': 1234.0, ',': 1.234}, {',': 1234.5})
    """
    text, found = text.strip().translate(_TYPED), {}
    for mark, spelling in _SPELLINGS.items():
        if spelling.fullmatch(text):
            with suppress(ValueError):
                found[mark] = float(re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", "."))
    return found


def is_number(cell: Any) -> bool:
    """Whether the cell is a number in some spelling, real or complex."""
    for mark in (".", ","):
        with suppress(CellError):
            return _complex(cell, mark) is not None
    return False


def marks_shown(cells: Iterable[Any]) -> set[str]:
    """The decimal marks of those cells that can be read in only one way."""
    found = (readings(cell) for cell in cells if isinstance(cell, str))
    return {mark for reading in found if len(reading) == 1 for mark in reading}


def _number(cell: Any, mark: Mark) -> float:
    if not isinstance(cell, str) or is_missing(cell):
        if isinstance(cell, (int, float, Decimal)):
            return float(cell)
        raise _fault(cell, "is not a real number")
    if cell.strip().lower() in _TRUTH:
        return _TRUTH[cell.strip().lower()]
    found = readings(cell)
    if mark in found:
        return found[mark]
    if not found:
        raise _fault(cell, "is not a finite number" if "inf" in cell.lower() else "is not a number")
    if mark in (".", ","):
        raise _fault(cell, f"is not a number in a file whose decimal mark is {mark!r}")
    if len(set(found.values())) > 1 and (mark == "either" or "," in cell):
        raise _fault(
            cell, f"may be {found['.']:.15g} or {found[',']:.15g}; give --decimal point or --decimal comma"
        )
    return next(iter(found.values()))


def _complex(cell: Any, mark: Mark) -> complex:
    if isinstance(cell, complex):
        return cell
    if isinstance(cell, str) and (
        parts := _IMAGINARY.fullmatch(re.sub(r"\s*([-+])\s*", r"\1", cell.strip()))
    ):
        with suppress(ValueError):
            return complex((parts[1] if mark == "." else parts[1].replace(",", ".")) + "j")
    return _number(cell, mark)


def _label(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)  # a spreadsheet holds every number as a float
    if cell is None or (isinstance(cell, float) and np.isnan(cell)) or not str(cell).strip():
        raise CellError("the value is missing")
    return unicodedata.normalize("NFC", str(cell).strip())


def _fault(cell: Any, problem: str) -> CellError:
    text = "" if cell is None else str(cell).strip()[:60]
    if is_missing(cell):
        return CellError("the value is missing" + (f" ({text})" if text else ""))
    return CellError(f"{text!r} {problem}")


def numbers(cells: Cells, kind: Kind, mark: Mark) -> Array:
    """The cells as an array. Whether a number suits the model is for the model to say."""
    if isinstance(cells, np.ndarray):
        if cells.dtype.kind in ("biufc" if kind == "complex" else "biuf"):
            return cells
        cells = Coded.of(cells.astype(str).tolist() if cells.dtype.kind in "mM" else cells.tolist())
    if mark in (".", "likely ."):  # the usual case, quickly; but `float` also takes nan, inf and 1_000
        with suppress(ValueError, TypeError):
            plain = np.array(list(map(float, cells.values)))
            if np.isfinite(plain).all() and not any("_" in v for v in cells.values if isinstance(v, str)):
                return np.asarray(plain[cells.codes])
    read = _complex if kind == "complex" else _number
    return np.asarray(np.array(_each(cells, lambda cell: read(cell, mark)))[cells.codes])


def arrays(cells: Coded, kind: Kind, mark: Mark) -> Array:
    """Cells that each hold a list, or a list of lists, as one array."""
    read, shapes = _complex if kind == "complex" else _number, []

    def array(cell: Any) -> Array:
        entries = np.array(cell, object)
        values = np.reshape([read(entry, mark) for entry in entries.flat], entries.shape)
        shapes.append(values.shape)
        if values.shape != shapes[0]:
            raise CellError(f"the value has the shape {values.shape}, but those above it have {shapes[0]}")
        return values

    return np.asarray(np.array(_each(cells, array))[cells.codes])


def labels(cells: Cells) -> Coded:
    """The cells as text, with one code for each distinct label."""
    if isinstance(cells, np.ndarray):
        values, codes = np.unique(cells, return_inverse=True)
        cells = Coded(codes, values.astype(str).tolist() if values.dtype.kind in "SM" else values.tolist())
    distinct: dict[str, int] = {}
    merged = [distinct.setdefault(label, len(distinct)) for label in _each(cells, _label)]
    return Coded(np.array(merged, np.min_scalar_type(len(distinct)))[cells.codes], list(distinct))


def _each(cells: Coded, read: Callable[[Any], Any]) -> list[Any]:
    results = []
    for code, value in enumerate(cells.values):
        try:
            results.append(read(value))
        except CellError as error:
            error.index = int(np.argmax(cells.codes == code))
            raise
    return results
