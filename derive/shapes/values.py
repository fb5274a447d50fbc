"""Numbers for array symbols: their sizes, and whether they lie in their domains."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from birdsall.derive.errors import ModelError
from birdsall.derive.records import Domains
from birdsall.derive.shapes.domains import LARGEST_DIMENSION, ArrayDomain
from birdsall.derive.shapes.nodes import Array, Size, shape_of

SLACK = 1e-12  # in a sum of probabilities or in symmetry, relative: what rounding can explain
Sizes = dict[sp.Expr, int]


def fit_sizes(sizes: Sizes, shape: tuple[sp.Expr, ...], actual: tuple[int, ...]) -> str | None:
    """Note the dimensions that an array shows. Returns what is wrong, if they do not fit those known."""
    for size, length in zip(shape, actual, strict=True):
        wanted = int(size) if size.is_Integer else sizes.setdefault(size, length)
        if wanted != length:
            return f"has an axis of length {length}, where {'' if size.is_Integer else f'{size} = '}{wanted} is needed"
        if not 1 <= length <= LARGEST_DIMENSION:
            return f"has an axis of length {length}; the limits are 1 and {LARGEST_DIMENSION}"
    return None


def sizes_in(values: Mapping[sp.Symbol, Any]) -> Sizes:
    """The dimensions that are given, and those that the matrices of a state show."""
    sizes: Sizes = {symbol: int(value) for symbol, value in values.items() if isinstance(symbol, Size)}
    for symbol, value in values.items():
        if hasattr(value, "nrows") and (
            problem := fit_sizes(sizes, shape_of(symbol), (value.nrows(), value.ncols()))
        ):
            raise ModelError(f"the statistic {symbol} {problem}")
    return sizes


def filled(symbol: Array, value: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    """One number stands for a multiple of the identity if the matrix is definite, and else for every entry."""
    return value * np.eye(shape[0]) if "definite" in symbol.traits else np.full(shape, value)


def with_arrays(values: Mapping[sp.Symbol, Any], constants: Domains) -> dict[sp.Symbol, Any]:
    """The values as checked arrays and doubles, with the dimensions that the arrays show.

    A single number for an array stays a number, since its size may come only with the data.
    """
    result = {s: _array(s, value, constants[s]) for s, value in values.items()}
    for symbol, size in result.items():
        if isinstance(symbol, Size) and not (size == int(size) and 1 <= size <= LARGEST_DIMENSION):
            raise ModelError(
                f"values: {symbol} = {size:g} is not a whole number from 1 to {LARGEST_DIMENSION}"
            )
    sizes = sizes_in(result)
    for symbol, value in result.items():
        if np.ndim(value) and (problem := fit_sizes(sizes, constants[symbol].shape, value.shape)):
            raise ModelError(f"values: {symbol} {problem}")
    result |= {symbol: float(size) for symbol, size in sizes.items()}
    for symbol, value in result.items():
        if isinstance(symbol, Array) and isinstance(domain := constants[symbol], ArrayDomain):
            shape = tuple(int(sizes.get(size, size if size.is_Integer else 1)) for size in domain.shape)
            array = value if np.ndim(value) else filled(symbol, value, shape)
            if fault := first_fault(array[None], domain, result):
                raise ModelError(f"values: {symbol} lies outside its domain {domain}: {fault[1]}")
            if np.ndim(value):
                result[symbol] = symmetric(value) if domain.kind == "positive_definite" else value
                result[symbol].setflags(write=False)
    return result


def _array(symbol: sp.Symbol, value: Any, domain: Any) -> Any:
    is_complex = getattr(domain, "complex", False)
    wanted = f"a {domain}, or one number" if domain.shape else "one real number"
    try:
        array = np.array(value, dtype=object).astype(complex)
    except (TypeError, ValueError):
        array = np.array(np.nan)
    fits = array.ndim in (0, len(domain.shape)) and (is_complex or not array.imag.any())
    if not (fits and np.isfinite(array).all()):
        raise ModelError(f"values: {symbol} must be {wanted}, not {str(value)[:70]}")
    array = array if is_complex else array.real.copy()
    return array if array.ndim else array.item()


def symmetric(matrices: NDArray[Any]) -> NDArray[Any]:
    """The Hermitian matrices with these lower triangles. The upper ones may differ by rounding."""
    below = np.tril(matrices, -1)
    return below + below.conj().swapaxes(-1, -2) + matrices.real * np.eye(matrices.shape[-1])  # type: ignore[no-any-return]


def first_fault(
    arrays: NDArray[Any], domain: ArrayDomain, known: Mapping[sp.Symbol, Any]
) -> tuple[int, str] | None:
    """The first array along the leading axis that is outside the domain, and why.

    `known` holds the symbols that the domain mentions; the total may be given for each array.
    """
    firsts = ((int(np.argmax(bad)), problem) for bad, problem in faults(arrays, domain, known) if bad.any())
    return min(firsts, key=lambda fault: fault[0], default=None)


def faults(
    arrays: NDArray[Any], domain: ArrayDomain, known: Mapping[sp.Symbol, Any]
) -> list[tuple[NDArray[Any], str]]:
    """For each way to be outside the domain, which of the arrays are."""
    axes = tuple(range(1, arrays.ndim))
    finite = np.isfinite(arrays).all(axes)
    found = [(~finite, "an entry is missing or infinite")]
    for end, closed, sign in ((domain.low, domain.has_low, 1), (domain.high, domain.has_high, -1)):
        if not end.is_infinite and (level := _value(end, known)) is not None:
            gap = sign * (arrays - np.reshape(level, np.shape(level) + (1,) * len(axes)))
            outside = ~(gap >= 0 if closed else gap > 0)  # an end that is not real holds nothing
            found.append((outside.any(axes), f"an entry is outside {domain.entries}"))
    if domain.integer:
        found.append(((arrays != np.floor(arrays)).any(axes), "an entry is not a whole number"))
    if domain.total is not None and (total := _value(domain.total, known)) is not None:
        gap = abs(arrays.sum(-1).reshape(len(arrays), -1) - np.reshape(total, (-1, 1)))
        found.append(((gap > SLACK).any(1), f"the entries do not add up to {domain.total}"))
    if domain.kind == "positive_definite":
        arrays = np.where(finite[:, None, None], arrays, 0)
        roots = np.sqrt(abs(np.diagonal(arrays, axis1=1, axis2=2)))
        scales = roots[:, :, None] * roots[:, None, :]
        lopsided = abs(arrays - arrays.conj().swapaxes(1, 2)) > SLACK * scales
        found.append((lopsided.any(axes), f"it is not {'Hermitian' if domain.complex else 'symmetric'}"))
        least = np.linalg.eigvalsh(arrays / np.where(scales > 0, scales, 1))[:, 0]
        singular = least <= arrays.shape[-1] * 2.0**-52
        found.append((singular, "it is not positive definite, or too nearly singular to tell"))
    return found


def _value(formula: sp.Expr, known: Mapping[sp.Symbol, Any]) -> Any:
    """A formula in plain doubles, or None while a symbol has no value."""
    symbols = sorted(formula.free_symbols, key=str)
    if any(symbol not in known for symbol in symbols):
        return None
    if formula.is_Symbol:
        return known[formula]

    def at(*numbers: float) -> float:
        value = formula.xreplace(dict(zip(symbols, map(sp.Float, numbers), strict=True)))
        return float(value) if value.is_extended_real else np.nan

    return np.vectorize(at)(*(known[symbol] for symbol in symbols)) if symbols else float(formula)
