"""Columns of numbers from whatever holds them. Arrays are never copied here, and values are judged later."""

from __future__ import annotations

import numbers
import os
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from birdsall.derive.errors import DataError
from birdsall.derive.language.formula import suggestion
from birdsall.derive.shapes.complex_numbers import whole_name

Array = NDArray[Any]
EXACT_INTEGERS = 2**53  # a double holds every integer up to here


class RowError(DataError):
    """One value is at fault. `row` counts from 0, and `record` is its place in a batch."""

    def __init__(self, column: str, place: Sequence[Any], problem: str) -> None:
        *record, row = (int(index) for index in place or (0,))
        self.column, self.record, self.row, self.problem = column, tuple(record), row, problem
        within = f"record {', '.join(map(str, record))}, " if record else ""
        super().__init__(f"column {column!r}, {within}row {row} (counting from 0): {problem}")

    def moved(self, offset: Sequence[int]) -> RowError:
        """The same fault, in data of which these were the part that starts at `offset`."""
        place = [index + shift for index, shift in zip((*self.record, self.row), offset, strict=True)]
        return RowError(self.column, place, self.problem)

    def __reduce__(self) -> tuple[Any, ...]:
        return RowError, (self.column, (*self.record, self.row), self.problem)


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns") and getattr(data, "ndim", 2) > 1  # a Dask series has `columns` too


def select_columns(data: Any, names: Sequence[str]) -> dict[str, Any]:
    """The named columns, still in the caller's own types. Bare numbers serve a model with one column."""
    if isinstance(data, (str, os.PathLike)):
        raise DataError(
            f"expected the data, not the text {str(data)[:80]!r}: read a file with pandas or Polars"
        )
    if hasattr(type(data), "collect"):
        raise DataError("a lazy frame holds no rows yet: call its collect() first")
    if isinstance(data, Mapping):
        held = list(data)
    elif getattr(getattr(data, "dtype", None), "names", None):
        held = list(data.dtype.names)
    elif is_frame(data):
        held = list(getattr(data, "column_names", data.columns))  # an Arrow table's `columns` are its arrays
    elif len(wholes := {whole_name(name) for name in names}) == 1:
        return select_columns({wholes.pop(): data}, names)
    else:
        raise DataError(f"the model has the columns {', '.join(names)}: give a mapping or a data frame")
    keys = [str(key) for key in held]
    if not keys:
        return {name: [] for name in names}
    sources = {name: name if name in keys else whole_name(name) for name in names}
    for name in sources.values():
        if name not in keys:
            hint = suggestion(name, keys[:200]) or f"; name one as in {{{name!r}: data[{held[-1]!r}]}}"
            raise DataError(
                f"the data have no column {name!r}; they have {', '.join(map(repr, keys[:20]))}{hint}"
            )
        if keys.count(name) > 1:
            raise DataError(f"the data have more than one column {name!r}")
    columns = {name: data[held[keys.index(source)]] for name, source in sources.items()}
    return {
        name: column if sources[name] == name else _part(name, column) for name, column in columns.items()
    }


def _part(name: str, column: Any) -> Any:
    """re(z) or im(z) of a column z. A Dask array of numbers stays in its pieces."""
    column = column.to_dask_array() if hasattr(column, "to_dask_array") else column
    try:
        is_lazy = hasattr(column, "to_delayed") and column.dtype.kind in "biufc"
        array = column if is_lazy else np.asanyarray(column)
        array = array if array.dtype.kind in "biufc" else array.astype(complex)
    except (TypeError, ValueError):
        raise DataError(
            f"column {whole_name(name)!r} must hold complex numbers, in records of one length"
        ) from None
    return array.real if name.startswith("re") else array.imag


def read_columns(data: Any, names: Sequence[str]) -> dict[str, Array]:
    """The named columns as numeric arrays, each with the shape and the type that it came in.

    >>> read_columns({"x": [1, 2.5], "note": ["a", "b"]}, ["x"])
    {'x': array([1. , 2.5])}
    """
    return {name: as_numbers(name, _series(column)) for name, column in select_columns(data, names).items()}


def _series(column: Any) -> Any:
    """A frame of one column is that column. As an array it would pass for many records of one row each."""
    return np.asarray(column)[:, 0] if is_frame(column) and len(column.columns) == 1 else column


def as_numbers(name: str, column: Any) -> Array:
    """One column as an array of booleans, integers or floats."""
    if isinstance(column, Iterator):
        column = list(column)
    if hasattr(column, "mask") and isinstance(column, np.ndarray) and np.ma.is_masked(column):
        place = np.unravel_index(np.argmax(np.ma.getmaskarray(column)), column.shape)
        raise RowError(name, place, "the value is masked")
    try:
        array = np.asarray(column)
    except ValueError:
        raise DataError(f"column {name!r} is ragged: its records differ in length") from None
    from_python = isinstance(column, (list, tuple))
    if from_python and array.ndim > 1:
        for record, part in enumerate(column):  # NumPy drops the masks of arrays inside a list
            if hasattr(part, "mask") and isinstance(part, np.ndarray) and np.ma.is_masked(part):
                place = np.unravel_index(np.argmax(np.ma.getmaskarray(part)), part.shape)
                raise RowError(name, [record, *place], "the value is masked")
    if array.dtype.kind in "biu":
        return array
    # NumPy rounds a large integer without a word when a list also holds floats.
    if array.dtype.kind == "f" and not (from_python and (np.abs(array) >= EXACT_INTEGERS).any()):
        return array
    cells = np.array(column, object) if from_python else array
    doubles = np.empty(cells.shape)
    for place, cell in np.ndenumerate(cells):
        doubles[place] = _double(name, place, cell)
    return doubles


def _double(name: str, place: Sequence[Any], cell: Any) -> float:
    if cell is None:
        raise RowError(name, place, "the value is missing")
    if isinstance(cell, np.timedelta64) or not isinstance(cell, (numbers.Real, Decimal, np.bool_)):
        shown = repr(str(cell)) if isinstance(cell, str) else str(cell)
        raise RowError(name, place, f"{shown[:80]} is not a real number")
    try:
        double = float(cell)
    except (OverflowError, ValueError):
        raise RowError(name, place, "the value is beyond float64") from None
    if isinstance(cell, numbers.Integral) and int(double) != int(cell):
        raise RowError(name, place, f"float64 cannot hold the integer {cell} exactly")
    return double


def align(columns: Mapping[str, Array]) -> list[Array]:
    """Views of one shape, whose last axis is time."""
    shape = common_shape(columns)
    return [array if array.shape == shape else np.broadcast_to(array, shape) for array in columns.values()]


def common_shape(columns: Mapping[str, Any]) -> tuple[int, ...]:
    """Single numbers and leading axes broadcast."""
    # A list of one number beside a longer list is far more often a slip than a constant.
    lengths = {array.shape[-1] for array in columns.values() if array.ndim == 1}
    try:
        shape = np.broadcast_shapes((1,), *(array.shape for array in columns.values()))
    except ValueError:
        shape = None
    if shape is None or lengths - {shape[-1]}:
        shapes = ", ".join(f"{name} has {_extent(array)}" for name, array in columns.items())
        raise DataError(f"the columns do not line up: {shapes}")
    return shape


def _extent(array: Array) -> str:
    return f"length {array.size}" if array.ndim <= 1 else f"shape {array.shape}"
