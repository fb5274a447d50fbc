"""A model under another prior, in any of the forms that a prior may take."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sympy as sp

from birdsall.api.model import Model
from birdsall.derive.errors import ModelError
from birdsall.derive.language.keys import PRIOR_KEYS
from birdsall.derive.shapes.complex_numbers import whole_name
from birdsall.secondary import arguments
from birdsall.secondary.priors import frozen
from birdsall.secondary.priors.supplied import FunctionModel, PointModel, on_domains, vectorised


@dataclass(frozen=True)
class LogDensity:
    """A prior as a function that takes the unknowns, in the order declared, and gives ln of their density.

    `unknown` replaces some of their domains. `marks` names the places of an unknown's spikes and kinks. The
    mass must be 1, which shows that no spike was missed, unless `normalise` is set.
    """

    function: Callable[..., Any]
    unknown: Mapping[str, str] = field(default_factory=dict)
    marks: Mapping[str, Sequence[float]] = field(default_factory=dict)
    normalise: bool = False


@dataclass(frozen=True)
class Points:
    """A prior with all its mass at some points, given by name. The weights need not sum to 1."""

    points: Any
    weights: Any = None


def with_prior(model: Model, prior: Any = None, **keys: Any) -> Model:
    """The same density under a formula, a frozen scipy.stats distribution, a function or `Points`.

    A mapping is either the keys of `Model.with_prior`, or a frozen distribution for each unknown.
    """
    model = model._declared or model  # a distribution's support does not outlive it
    if isinstance(prior, Mapping) and not any(map(frozen.is_frozen, prior.values())):
        return with_prior(model, **{**prior, **keys})
    if prior is None or isinstance(prior, (str, sp.Basic, int, float)):
        return _with_formula(model, {"prior": prior, **keys})
    if keys.keys() - {"unknown"} or (keys and not callable(prior)):
        raise ModelError(f"{', '.join(keys)} may be given only with a prior that is a formula")
    if not model.spec.unknown or model.spec.holds_arrays:
        raise ModelError("a prior that is not a formula needs a model whose unknowns are single numbers")
    if hasattr(prior, "xk"):  # scipy.stats.rv_discrete(values=...)
        prior = Points(prior.xk, prior.pk)
    if isinstance(prior, Points):
        return PointModel(model, prior.points, prior.weights)
    if isinstance(prior, Mapping) or frozen.is_frozen(prior):
        result = _independent(model, prior)
        result._declared = model
        return result
    if hasattr(prior, "logpdf"):  # a multivariate distribution, or a density estimate
        return with_prior(model, lambda *points: _jointly(prior, points))
    if callable(prior):
        prior = LogDensity(prior, keys.get("unknown") or {})
    if not isinstance(prior, LogDensity):
        forms = "a formula, a frozen scipy.stats distribution, a function or Points"
        raise ModelError(f"a prior is {forms}, not {type(prior).__name__}")
    return _with_function(model, prior)


def _with_formula(model: Model, keys: Mapping[str, Any]) -> Model:
    """The old prior goes, with its hyperparameters, their values and any claim."""
    for key in keys.keys() - {*PRIOR_KEYS, "hyper", "values", "unknown"}:
        allowed = f"{', '.join(PRIOR_KEYS)}, hyper, values and unknown"
        raise ModelError(f"a new prior takes the keys {allowed}, not {key!r}")
    source = model.spec.source
    known = {whole_name(symbol.name) for symbol in model.spec.known}
    kept = {name: value for name, value in source.get("values", {}).items() if name in known}
    merged = {
        "values": kept | dict(keys.get("values") or {}),
        "unknown": {**source.get("unknown", {}), **(keys.get("unknown") or {})},
    }
    return model._with({**dict.fromkeys((*PRIOR_KEYS, "hyper", "claim")), **keys, **merged})


def _with_function(model: Model, prior: LogDensity) -> Model:
    base = on_domains(model, prior.unknown)
    for name in prior.marks:
        arguments.named(name, base.spec.unknown, "an unknown")
    marks = [arguments.numbers(s.name, prior.marks.get(s.name, ())).ravel() for s in base.spec.unknown]
    return FunctionModel(
        base, vectorised(prior.function), [m[np.isfinite(m)].tolist() for m in marks], prior.normalise
    )


def _jointly(distribution: Any, points: Sequence[Any]) -> Any:
    rows = np.stack(points, axis=-1).reshape(-1, len(points))
    return np.reshape(distribution.logpdf(rows if len(points) > 1 else rows[:, 0]), np.shape(points[0]))


def _independent(model: Model, prior: Any) -> Model:
    unknown = {symbol.name: domain for symbol, domain in model.spec.unknown.items()}
    each = dict(prior) if isinstance(prior, Mapping) else dict.fromkeys(list(unknown)[:1], prior)
    if each.keys() != unknown.keys() or not all(map(frozen.is_frozen, each.values())):
        raise ModelError(f"give a frozen distribution for each of {', '.join(unknown)}, in a mapping by name")
    domains = {}
    for name, domain in unknown.items():
        low, high = map(frozen.exactly, frozen.support(each[name], name))
        if domain.integer and not frozen.is_discrete(each[name]):
            raise ModelError(f"{name} is a whole number, so its prior must be a discrete distribution")
        domains[name] = f"{low}..{high}" if frozen.is_discrete(each[name]) else f"({low}, {high})"
    base, parts = on_domains(model, domains), []
    taken = {symbol.name for symbol in model.spec.domains if symbol not in model.spec.hyper}
    for name in unknown:
        if (part := frozen.keys_of(each[name], name, taken)) is not None:
            parts.append(part)
            taken |= part["hyper"].keys()
    if len(parts) == len(unknown):  # each has a formula
        tables = {
            key: {k: v for part in parts for k, v in part[key].items()}
            for key in ("unknown", "hyper", "values")
        }
        return model.with_prior(prior="*".join(f"({part['prior']})" for part in parts), **tables)
    ordered = [each[symbol.name] for symbol in base.spec.unknown]
    logs = [item.logpmf if frozen.is_discrete(item) else item.logpdf for item in ordered]

    def log_density(*points: Any) -> Any:
        return sum(log(point) for log, point in zip(logs, points, strict=True))

    return FunctionModel(base, vectorised(log_density), [frozen.quantiles(item) for item in ordered], False)
