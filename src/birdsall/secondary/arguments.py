"""What callers pass to a posterior, checked."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
import sympy as sp

from birdsall.derive.errors import DataError, ModelError
from birdsall.derive.language.formula import suggestion
from birdsall.derive.records import Domains
from birdsall.numeric.primary.columns import Array, as_numbers, read_columns

MOST_DRAWS = 10**8


def tolerance(value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise ModelError(f"the tolerance must be a number between 0 and 1, not {value!r}")
    return float(value)


def named(name: Any, symbols: Domains, role: str) -> sp.Symbol:
    by_name = {symbol.name: symbol for symbol in symbols}
    if not isinstance(name, str) or name not in by_name:
        hint = suggestion(str(name), by_name) or f"; those are: {', '.join(by_name) or 'none'}"
        raise ModelError(f"{name!r} is not {role}{hint}")
    return by_name[name]


def numbers(name: str, value: Any) -> Array:
    values = as_numbers(name, value).astype(float)
    if np.isnan(values).any():
        raise DataError(f"{name} holds nan")
    return values


def chances(value: Any) -> Array:
    values = numbers("probability", value)
    if (outside := (values < 0) | (values > 1)).any():
        raise DataError(f"a probability lies between 0 and 1, but {values[outside].flat[0]} was given")
    return values


def points(at: Any, domains: Domains) -> dict[sp.Symbol, Array]:
    columns = read_columns(at, [symbol.name for symbol in domains])
    return {symbol: columns[symbol.name] for symbol in domains}


def shape(size: Any) -> tuple[int, ...]:
    lengths = tuple(size) if isinstance(size, (tuple, list)) else (size,)
    if not all(isinstance(length, Integral) and int(length) >= 0 for length in lengths):
        raise DataError(f"the number of draws must be a whole number or a tuple of them, not {size!r}")
    if math.prod(map(int, lengths)) > MOST_DRAWS:
        raise DataError(f"at most {MOST_DRAWS} draws are made at once, not {size!r}")
    return tuple(map(int, lengths))


def generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise DataError(
            f"a seed is a whole number that is not negative, or a Generator, not {seed!r}"
        ) from None
