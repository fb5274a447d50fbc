"""Columns whose rows are vectors, matrices or labels: reading them, lining them up, and judging them."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from birdsall.derive.errors import DataError
from birdsall.derive.records import Domain, Domains
from birdsall.derive.shapes.domains import ArrayDomain
from birdsall.derive.shapes.nodes import Size
from birdsall.derive.shapes.values import Sizes, first_fault, fit_sizes, sizes_in, symmetric
from birdsall.numeric.primary.columns import RowError, as_numbers, select_columns

Rows = dict[sp.Symbol, NDArray[Any]]


def sizes_shown(data: Any, rows: Domains, values: Mapping[sp.Symbol, Any]) -> Sizes:
    """The dimensions that the data show and the values do not."""
    sizes, columns = sizes_in(values), _read(data, rows)
    single = any(array.ndim == 0 for array in columns.values())  # else a bare list may be rows or entries
    for symbol, array in columns.items():
        if (shape := rows[symbol].shape) and array.size + array.ndim > 1:
            if array.ndim < len(shape) + (not single):
                raise DataError(_needs(symbol, rows[symbol], array))
            _fit(sizes, symbol, shape, array)
    return {symbol: size for symbol, size in sizes.items() if symbol not in values}


def read_rows(data: Any, rows: Domains, values: Mapping[sp.Symbol, Any]) -> tuple[Rows, tuple[int, ...]]:
    """Each column with the same leading axes, which are returned too, and then the axes of its own shape."""
    sizes, columns, leading = sizes_in(values), _read(data, rows), {}
    for symbol, array in columns.items():
        shape = rows[symbol].shape
        if array.shape == (0,):
            array = columns[symbol] = array.reshape(0, *(int(sizes.get(size, size)) for size in shape))
        if array.ndim < len(shape):
            raise DataError(_needs(symbol, rows[symbol], array))
        _fit(sizes, symbol, shape, array)
        leading[symbol] = array.shape[: array.ndim - len(shape)]
    try:
        common = np.broadcast_shapes(*leading.values())
    except ValueError:
        common = None
    if common is None or any(len(own) == 1 and own != common[-1:] for own in leading.values()):
        shapes = ", ".join(f"{symbol} has shape {array.shape}" for symbol, array in columns.items())
        raise DataError(f"the columns do not line up: {shapes}")
    return {s: np.broadcast_to(a, common + a.shape[len(leading[s]) :]) for s, a in columns.items()}, common


def as_doubles(columns: Rows) -> Rows:
    return {s: a.astype(complex if np.iscomplexobj(a) else float, copy=False) for s, a in columns.items()}


def count_of(columns: Rows) -> int:
    return len(next(iter(columns.values())))


def part_of(columns: Rows, place: Any) -> Rows:
    return {symbol: array[place] for symbol, array in columns.items()}


def checked_arrays(
    columns: Rows, rows: Domains, values: Mapping[sp.Symbol, Any], trusted: Collection[sp.Symbol] = ()
) -> Rows:
    """One record's columns as doubles, or a RowError for an array outside its domain."""
    result = as_doubles(columns)
    for symbol, domain in rows.items():
        if isinstance(domain, ArrayDomain) and symbol not in trusted and len(array := result[symbol]):
            if fault := first_fault(array, domain, {**values, **result}):
                raise RowError(symbol.name, (fault[0],), f"{fault[1]}, and the domain is {domain}")
            if columns[symbol].dtype.kind in "iu" and (huge := abs(array) > 2**53).any():
                raise RowError(symbol.name, (np.argwhere(huge)[0, 0],), "an integer is beyond 2**53")
            result[symbol] = symmetric(array) if domain.kind == "positive_definite" else array
    return result


def with_category_numbers(data: Any, rows: Domains) -> Any:
    """The data, with numbers in place of the labels of each column that has them."""
    if not any(domain.labels for domain in rows.values()):
        return data
    selected = select_columns(data, [symbol.name for symbol in rows])
    labelled = {symbol.name: domain for symbol, domain in rows.items() if domain.labels}
    return selected | {name: _category_numbers(name, selected[name], d) for name, d in labelled.items()}


def _category_numbers(name: str, column: Any, domain: Domain) -> Any:
    """The place of each label among the domain's. Numbers are left as they are."""
    array = np.asarray(column)
    if array.dtype.kind not in "USOT" or not any(isinstance(cell, str | bytes) for cell in array.flat):
        return column
    found, places = np.unique(array.astype(str), return_inverse=True)
    numbers = {label: number for number, label in enumerate(domain.labels)}
    coded = np.array([numbers.get(label, -1) for label in found.tolist()])[places].reshape(array.shape)
    if (coded < 0).any():
        place = np.unravel_index(np.argmax(coded < 0), coded.shape)
        if numbers:
            advice = f"the labels are {list(domain.labels[:20])}"
        else:
            where = (
                f"the value of {min(map(str, domain.free_symbols))}" if domain.free_symbols else "its domain"
            )
            advice = f"list the labels as {where}, as in {found[:20].tolist()}"
        raise RowError(name, place, f"{str(array[place])[:80]!r} is not a category; {advice}")
    return coded


def lagged(series: Any, order: int) -> NDArray[Any]:
    """Row t holds the `order` values before series[order + t], the latest first: an autoregression's covariate.

    >>> lagged([1, 2, 3, 4], 2).tolist()
    [[2, 1], [3, 2]]
    """
    series = np.asarray(series)
    if not isinstance(order, int | np.integer) or not 1 <= order <= len(np.atleast_1d(series)):
        raise DataError(f"the order must be a whole number from 1 to the length of the series, not {order!r}")
    return np.column_stack([series[order - lag : len(series) - lag] for lag in range(1, order + 1)])


def _read(data: Any, rows: Domains) -> Rows:
    selected = select_columns(data, [symbol.name for symbol in rows])
    return {symbol: _numbers(symbol.name, selected[symbol.name], domain) for symbol, domain in rows.items()}


def _numbers(name: str, column: Any, domain: Domain) -> NDArray[Any]:
    if not isinstance(domain, ArrayDomain):
        is_category = domain.labels or domain.high.has(Size)
        return as_numbers(name, _category_numbers(name, column, domain) if is_category else column)
    if not isinstance(column, list | tuple) and np.asarray(column).dtype == object:
        column = np.asarray(column).tolist()  # a data frame's column of lists
    try:
        if domain.complex and np.iscomplexobj(column):
            return np.asarray(column)
        return as_numbers(name, column)
    except RowError as error:  # its last index is that of an entry
        place = (*error.record, error.row)[: -len(domain.shape)]
        raise RowError(name, place, error.problem) from None
    except ValueError:
        raise DataError(f"column {name!r} is ragged: its rows differ in length") from None


def _fit(sizes: Sizes, symbol: sp.Symbol, shape: tuple[sp.Expr, ...], array: NDArray[Any]) -> None:
    if problem := fit_sizes(sizes, shape, array.shape[array.ndim - len(shape) :]):
        raise DataError(f"column {symbol.name!r}, of shape {array.shape}, {problem}")


def _needs(symbol: sp.Symbol, domain: Domain, array: NDArray[Any]) -> str:
    wanted = ", ".join(("rows", *map(str, domain.shape)))
    return f"column {symbol.name!r} holds a {domain} in each row, so it needs the shape ({wanted}), not {array.shape}"
