"""What a simulation is told: the record's length, its covariates and any true parameters, all checked."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from birdsall.derive.errors import DataError, ModelError
from birdsall.derive.nodes import Indicator
from birdsall.derive.records import Derivation, Spec
from birdsall.derive.shapes.complex_numbers import joined, whole_name
from birdsall.derive.statistics import count_statistic
from birdsall.numeric.formulas.evaluate import evaluate
from birdsall.numeric.primary.processor import Primary
from birdsall.numeric.simulation.quantiles import Array
from birdsall.numeric.simulation.source import Columns, Source

LONGEST = 100_000  # rows; the pilot run of a rare event holds hundreds of records at once


def require_whole(name: str, value: Any, least: int, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        limit = f"from {least} to {most}" if most < math.inf else f"of at least {least}"
        raise ModelError(f"{name} must be a whole number {limit}, not {value!r:.80}")
    return int(value)


def require_scalars(spec: Spec, purpose: str) -> None:
    if arrays := [symbol.name for symbol in spec.domains if not symbol.is_commutative]:
        raise ModelError(f"{spec.name}: {purpose} needs scalars, but {arrays[0]} is a vector or a matrix")


class Scene:
    """`models` are by label. A name in `truth` is either "label.name", or bare for every model that has it."""

    def __init__(
        self,
        models: Mapping[str, Derivation],
        rows: int | None,
        covariates: Any,
        truth: Mapping[str, Any] | None,
    ) -> None:
        self._models = models
        specs = {label: model.spec for label, model in models.items()}
        for spec in specs.values():
            require_scalars(spec, "simulation")
            if missing := [symbol.name for symbol in spec.constants if symbol not in spec.values]:
                raise ModelError(f"{spec.name}: values: give a number for {', '.join(missing)}")
        columns = {name: c for spec in specs.values() for name, c in _covariates(spec, covariates).items()}
        lengths = [len(column) for column in columns.values() if len(column) != 1]
        if rows is None and not lengths:
            raise ModelError("give n, the number of rows in a record")
        self.rows = require_whole("n", lengths[0] if rows is None else rows, 1, LONGEST)
        for name, column in columns.items():
            if len(column) not in (1, self.rows):
                raise DataError(
                    f"the covariate {name!r} has {len(column)} rows, but a record has {self.rows}"
                )
        self.covariates = {name: c if len(c) > 1 else c[0] for name, c in columns.items()}
        self.truth = settings_by_model(specs, truth or {}, constants=True)

    def source(self, label: str, as_modelled: bool = False) -> Source:
        return Source(
            self._models[label], self.rows, self.covariates, {} if as_modelled else self.truth[label]
        )

    def as_data(self, observed: Columns) -> dict[str, Array]:
        """Drawn columns and the covariates, under the user's names."""
        return joined({**self.covariates, **{name: np.array(column) for name, column in observed.items()}})


def _covariates(spec: Spec, given: Any) -> dict[str, Array]:
    if not spec.covariates:
        return {}
    if given is None:
        names = ", ".join(dict.fromkeys(whole_name(symbol.name) for symbol in spec.covariates))
        raise ModelError(f"{spec.name} has covariates, which are not simulated: give the values of {names}")
    primary = Primary([count_statistic(spec.domains)], spec.covariates, spec.values)
    primary.add(primary.empty, given)
    return {name: np.asarray(c, float) for name, c in zip(primary.names, primary.columns(given), strict=True)}


def settings_by_model(
    specs: Mapping[str, Spec], given: Mapping[str, Any], constants: bool
) -> dict[str, dict[str, float]]:
    """Values for unknowns, and perhaps for known constants, by label and then by the name of a real symbol."""
    if not isinstance(given, Mapping):
        raise ModelError(f"give the parameters' values as a mapping from their names, not {given!r:.80}")
    result, offered = {}, {}
    for label, spec in specs.items():
        values = result[label] = {}
        for symbol in (*spec.unknown, *(spec.known if constants else ())):
            name = whole_name(symbol.name)
            offered[name] = offered[f"{label}.{name}"] = f"{label}.{name}".lstrip(".")
            if (key := next((key for key in (f"{label}.{name}", name) if key in given), None)) is not None:
                values[symbol.name] = _part(
                    key, given[key], symbol.name.removesuffix(f"({name})"), name != symbol.name
                )
        _require_inside(spec, values)
    for key in given:
        if key not in offered:
            names = ", ".join(sorted(set(offered.values()))) or "none"
            raise ModelError(f"{key!r} is not a parameter that can be fixed; those are: {names}")
    return result


def _part(key: str, value: Any, part: str, is_complex: bool) -> float:
    if not (
        isinstance(value, numbers.Complex if is_complex else numbers.Real) and np.isfinite(complex(value))
    ):
        raise ModelError(f"{key} must be one finite number, not {value!r:.80}")
    return complex(value).imag if is_complex and part == "im" else complex(value).real


def _require_inside(spec: Spec, values: Mapping[str, float]) -> None:
    known = {
        **spec.values,
        **{symbol: values[symbol.name] for symbol in spec.domains if symbol.name in values},
    }
    for symbol, domain in spec.domains.items():
        if symbol.name in values and domain.free_symbols <= known.keys():
            value, stand_in = known[symbol], sp.Dummy(real=True)
            inside = evaluate(Indicator(domain.contains(stand_in)), {**known, stand_in: value})
            if not inside or (domain.integer and value % 1):
                raise ModelError(f"{spec.name}: {symbol} = {value:g} is outside its domain, {domain}")
