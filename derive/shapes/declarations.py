"""What the shaped domains in a model's keys imply: dimensions, labels, and the parts of complex scalars."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from birdsall.derive.errors import ModelError
from birdsall.derive.records import ROLES, Spec
from birdsall.derive.shapes.complex_numbers import part_names
from birdsall.derive.shapes.domains import LARGEST_DIMENSION, dimensions_in, shaped_parts
from birdsall.derive.shapes.values import sizes_in


@dataclass(frozen=True)
class Declarations:
    """The tables of domains and of values, in which every domain is text and every scalar is real."""

    tables: Mapping[str, Mapping[str, str]]  # by role
    values: Mapping[str, Any]
    dimensions: frozenset[str]
    complex: tuple[str, ...]  # the scalars that were split into two parts
    labels: Mapping[str, tuple[str, ...]]  # by the name of the symbol that takes them


def spelled_out(source: Mapping[str, Any]) -> Declarations:
    tables: dict[str, dict[str, str]] = {role: {} for role in ROLES}
    values = dict(source.get("values", {}))
    dimensions: dict[str, str] = {}
    split, labels = [], {}
    for role in ROLES:
        for name, domain in source.get(role, {}).items():
            where = f"{role}.{name}"
            if isinstance(domain, list):
                labels[name], domain = _labels(domain, where), f"category({len(domain)})"
            if domain.strip() == "complex":
                split.append(name)
                tables[role] |= dict.fromkeys(part_names(name), "(-oo, oo)")
                continue
            tables[role][name] = domain
            if (parts := shaped_parts(domain, where)) is not None:
                sizes = [size for size in dimensions_in(*parts[:2]) if size.isidentifier()]
                dimensions |= dict.fromkeys(sizes, where)
                if parts[0] == "category" and sizes and isinstance(values.get(sizes[0]), list):
                    labels[name] = _labels(values[sizes[0]], f"values.{sizes[0]}")
    for size, where in dimensions.items():
        if any(size in source.get(role, {}) for role in ROLES if role != "known"):
            raise ModelError(f"{where}: the dimension {size!r} must be a known constant")
        if isinstance(values.get(size), list):
            values[size] = float(len(_labels(values[size], f"values.{size}")))
    tables["known"] = dict.fromkeys(dimensions, "1..oo") | tables["known"]
    for name in sorted(values.keys() & split):
        number = _complex(values.pop(name), f"values.{name}")
        values |= zip(part_names(name), (number.real, number.imag), strict=True)
    return Declarations(tables, values, frozenset(dimensions), tuple(split), labels)


def require_same_shapes(signal: Spec, noise: Spec) -> None:
    """Two hypotheses must agree on the shape and labels of a column, and on a dimension that both name."""
    others = {symbol.name: domain for symbol, domain in noise.columns.items()}
    for symbol, domain in signal.columns.items():
        other = others.get(symbol.name, domain)
        if other != domain and (other.shape or domain.shape or other.labels or domain.labels):
            first, second = (list(side.labels) or side for side in (domain, other))
            raise ModelError(f"the column {symbol} is {first} under the signal but {second} under the noise")
    sizes = sizes_in(noise.values)
    for size, number in sizes_in(signal.values).items():
        if sizes.get(size, number) != number:
            raise ModelError(
                f"the dimension {size} is {number} under the signal but {sizes[size]} under the noise; give them two names"
            )


def plain_value(value: Any, where: str, axes: int = 2) -> Any:
    """An array, a list of labels or a complex number as a file holds it: lists, doubles and text like "1+2j"."""
    if hasattr(value, "__array__") and np.ndim(value):
        value = np.asarray(value).tolist()
    if isinstance(value, list | tuple):
        if len(value) > LARGEST_DIMENSION or axes == 0:
            raise ModelError(
                f"{where}: an array has at most two axes, each of at most {LARGEST_DIMENSION} entries"
            )
        return [item if type(item) is float else plain_value(item, where, axes - 1) for item in value]
    if isinstance(value, str):
        return value
    if isinstance(value, bool) or not isinstance(value, numbers.Complex):
        raise ModelError(f"{where}: expected numbers or labels, not {repr(value)[:70]}")
    try:
        number = complex(value)
    except OverflowError:
        raise ModelError(f"{where}: a number is too large for a double") from None
    return str(number).strip("()") if number.imag else number.real


def _complex(value: Any, where: str) -> complex:
    try:
        return complex(*value) if isinstance(value, list) and len(value) == 2 else complex(value)
    except (TypeError, ValueError):
        raise ModelError(
            f'{where}: expected a complex number such as "1+2j", not {repr(value)[:70]}'
        ) from None


def _labels(items: list[Any], where: str) -> tuple[str, ...]:
    if len(items) < 2 or not all(isinstance(item, str) for item in items) or len(set(items)) < len(items):
        raise ModelError(f"{where}: a list here holds two or more different labels, each in quotes")
    return tuple(items)
