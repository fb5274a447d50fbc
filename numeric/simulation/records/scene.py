"""What a simulation is told: the record's length, its covariates and any true parameters, all checked."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
import sympy as sp

from birdsall.derive.errors import DataError, ModelError
from birdsall.derive.language.model import check_values
from birdsall.derive.records import Derivation, Spec
from birdsall.derive.shapes.complex_numbers import whole_name
from birdsall.derive.shapes.values import with_arrays
from birdsall.derive.statistics import count_statistic
from birdsall.numeric.quadrature.line.integrand import Array
from birdsall.numeric.shapes.primary import primary_for
from birdsall.numeric.shapes.rows import read_rows, sizes_shown
from birdsall.numeric.simulation.records.entries import written_out
from birdsall.numeric.simulation.records.source import Source

Values = dict[sp.Symbol, Any]

LONGEST = 100_000  # rows in a record


def require_whole(name: str, value: Any, least: int, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        limit = f"from {least} to {most}" if most < math.inf else f"of at least {least}"
        raise ModelError(f"{name} must be a whole number {limit}, not {value!r:.80}")
    return int(value)


class Derived(Protocol):
    """A model. One whose prior is a list of weighted points also has `points`."""

    derivation: Derivation


class Scene:
    """`models` are by label. A name in `truth` is either "label.name", or bare for each that has it."""

    def __init__(
        self,
        models: Mapping[str, Derived],
        rows: int | None,
        covariates: Any,
        truth: Mapping[str, Any] | None,
    ) -> None:
        self._models = models
        specs = {label: model.derivation.spec for label, model in models.items()}
        self.truth = values_by_model(specs, {} if truth is None else truth, constants=True)
        self._sizes: dict[str, Values] = {}
        columns: dict[str, Array] = {}
        for label, spec in specs.items():
            self._sizes[label], own = _covariates(spec, covariates)
            columns |= own
        lengths = [len(column) for column in columns.values() if len(column) != 1]
        if rows is None and not lengths:
            raise ModelError("give n, the number of rows in a record")
        self.rows = require_whole("n", lengths[0] if rows is None else rows, 1, LONGEST)
        for name, column in columns.items():
            if len(column) not in (1, self.rows):
                raise DataError(
                    f"the covariate {name!r} has {len(column)} rows, but a record has {self.rows}"
                )
        # A scalar covariate that never changes is one value, and then needs one table and not one for each row.
        # An array keeps its axis of rows, without which it could be read as a column of numbers.
        self.covariates = {
            name: c[0] if c.ndim == 1 and (c == c[0]).all() else np.broadcast_to(c, (self.rows, *c.shape[1:]))
            for name, c in columns.items()
        }

    def source(self, label: str, as_modelled: bool = False) -> Source:
        model, points = self._models[label].derivation, getattr(self._models[label], "points", None)
        values = {**model.spec.values, **self._sizes[label], **({} if as_modelled else self.truth[label])}
        hypothesis = written_out(model, with_arrays(values, model.spec.domains), self.covariates)
        return Source(hypothesis, self.rows, points)


def _covariates(spec: Spec, given: Any) -> tuple[Values, dict[str, Array]]:
    """The dimensions that the covariates show, and their columns, each with an axis for the rows."""
    if not spec.covariates:
        return {}, {}
    if given is None:
        names = ", ".join(dict.fromkeys(whole_name(symbol.name) for symbol in spec.covariates))
        raise ModelError(f"{spec.name} has covariates, which are not simulated: give the values of {names}")
    primary = primary_for([count_statistic(spec.domains)], spec.covariates, spec.values, spec.constants)
    primary.add(primary.empty, given)
    sizes = sizes_shown(given, spec.covariates, spec.values)
    columns, leading = read_rows(given, spec.covariates, {**spec.values, **sizes})
    return sizes, {symbol.name: (c if leading else c[None]) + 0.0 for symbol, c in columns.items()}


def values_by_model(
    specs: Mapping[str, Spec], given: Mapping[str, Any], constants: bool
) -> dict[str, Values]:
    """Checked values for unknowns, and perhaps for known constants, by the label of their model."""
    if not isinstance(given, Mapping):
        raise ModelError(f"give the parameters' values as a mapping from their names, not {given!r:.80}")
    result, offered = {}, {}
    for label, spec in specs.items():
        values = {}
        for symbol in (*spec.unknown, *(spec.known if constants else ())):
            name = whole_name(symbol.name)
            offered[name] = offered[f"{label}.{name}"] = f"{label}.{name}".lstrip(".")
            if keys := [key for key in (f"{label}.{name}", name) if key in given]:
                values[symbol] = _part(symbol, given[keys[0]])
        try:
            checked = with_arrays({**spec.values, **values}, spec.domains)
            check_values(checked, spec.domains)
        except ModelError as error:
            raise ModelError(f"{spec.name}: {str(error).removeprefix('values: ')}") from None
        result[label] = {symbol: checked[symbol] for symbol in values}
    for key in given:
        if key not in offered:
            names = ", ".join(sorted(set(offered.values()))) or "none"
            raise ModelError(f"{key!r} is not a parameter that can be fixed; those are: {names}")
    return result


def _part(symbol: sp.Symbol, value: Any) -> Any:
    """A complex scalar is two symbols, and each takes its part of the value."""
    if symbol.name == (name := whole_name(symbol.name)):
        return value
    try:
        number = complex(value)
    except (TypeError, ValueError, OverflowError):
        raise ModelError(f"{name} must be one complex number, not {value!r:.80}") from None
    return number.imag if symbol.name.startswith("im(") else number.real
