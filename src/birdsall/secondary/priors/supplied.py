"""Models whose prior is a Python function or a list of points. Their formulas are Eqs. 26 and 35 as they stand."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import sympy as sp

from birdsall.api.model import Model
from birdsall.derive.errors import DataError, ModelError
from birdsall.derive.nodes import Indicator, LogIntegral
from birdsall.derive.records import Derivation, Domains, Formulas
from birdsall.derive.stages.support import support_after
from birdsall.numeric.distributions.density import is_inside
from birdsall.numeric.formulas.evaluate import evaluate
from birdsall.numeric.primary.columns import Array
from birdsall.numeric.quadrature.line.sums import LONGEST
from birdsall.numeric.quadrature.plans.supplied import Supplied
from birdsall.secondary import arguments

MASS = 1e-9  # how far from 1 a function's mass may be
_REASON = "The prior is given by {}. The statistics serve it, by Eqs. 26 and 35."


def on_domains(model: Model, domains: Mapping[str, str]) -> Model:
    """The density with these domains for its unknowns, under a flat prior that is only a stand-in."""
    for name in domains:
        arguments.named(name, model.spec.unknown, "an unknown")
    moving = [s.name for s, d in model.spec.unknown.items() if d.free_symbols & model.spec.hyper.keys()]
    if model.derivation.natural is None and (lacking := [name for name in moving if name not in domains]):
        raise ModelError(
            f"the domain of {lacking[0]} came with the old prior; give the new one under `unknown`"
        )
    if not domains and not moving:
        return model
    try:
        base = model.with_prior(improper_prior="1", unknown=domains)
        _ = base.statistics
    except ModelError as error:
        ranges = ", ".join(f"{name} in {domain}" for name, domain in domains.items())
        raise ModelError(
            f"the prior has mass where the likelihood is not known: with {ranges}, {error}"
        ) from None
    return base


def vectorised(function: Callable[..., Any]) -> Callable[..., Array]:
    """The function on arrays of one shape, with nan wherever it has no value."""

    def one(*point: float) -> float:
        try:
            return float(function(*point))
        except (ArithmeticError, ValueError):  # the far tails are probed too
            return np.nan
        except TypeError as error:
            raise ModelError(
                f"the prior's function must take the {len(point)} unknown(s) and give a number: {error}"
            ) from error

    def call(*points: Array) -> Array:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            try:
                return np.broadcast_to(np.asarray(function(*map(np.array, points)), float), points[0].shape)
            except (TypeError, ValueError):  # it was written for one number at a time
                return np.asarray(np.frompyfunc(one, len(points), 1)(*points), float)

    return call


class _Supplied(Model):
    """`base` lends its factorisation, and its keys to whatever prior comes next."""

    def _install(
        self, base: Model, log_prior: sp.Expr, integral: Callable[[sp.Expr, Domains], sp.Expr], words: str
    ) -> None:
        spec, factorisation = base.spec, base._factorisation
        support = support_after(spec, factorisation.ends)
        log_base, log_likelihood = factorisation.log_likelihood.as_independent(*spec.unknown, as_Add=True)
        log_mass = integral(log_likelihood, support)
        one_more = {item: item.merged(item, item.term) for item in factorisation.statistics}
        formulas = Formulas(
            update=(),
            log_prior=log_prior,
            log_evidence=log_mass + log_base,
            log_posterior=log_prior + log_likelihood - log_mass,
            support=support,
            log_predictive=log_mass.xreplace(one_more)
            - log_mass
            + sp.expand_mul(log_base.xreplace(one_more) - log_base),
        )
        values = {symbol: value for symbol, value in spec.values.items() if symbol in spec.known}
        spec = replace(spec, prior=sp.exp(log_prior), prior_key="prior", hyper={}, values=values, claim={})
        self.time_limit, self.witness = base.time_limit, None
        self.derivation = Derivation(spec, "reweighted", _REASON.format(words), factorisation, formulas)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise ModelError("this needs a prior that is a formula; apply the function or the points last")

    with_values = check = __reduce_ex__ = _refuse


class FunctionModel(_Supplied):
    def __init__(
        self, base: Model, function: Callable[..., Array], marks: Sequence[Sequence[float]], normalise: bool
    ) -> None:
        log_prior = Supplied.named("log_prior", function, marks)(*base.spec.unknown)

        def integral(log_likelihood: sp.Expr, support: Domains) -> sp.Expr:
            return LogIntegral(log_prior + log_likelihood, *((s, d.low, d.high) for s, d in support.items()))

        log_total = integral(sp.S.Zero, base.spec.unknown)
        found = evaluate(log_total, base.spec.values, MASS / 10)
        if not (abs(found) <= MASS or (normalise and np.isfinite(found))):
            ranges = ", ".join(f"{symbol} in {domain}" for symbol, domain in base.spec.unknown.items())
            raise ModelError(
                f"the prior's mass over {ranges} is {np.exp(min(found, 700)):.10g}, not 1. If it is known only up to"
                " a constant, use LogDensity(function, normalise=True); if it has a narrow spike, name its place in `marks`"
            )
        shift = log_total if normalise else sp.S.Zero
        self._install(base, log_prior - shift, lambda *parts: integral(*parts) - shift, "a function")


class PointModel(_Supplied):
    def __init__(self, model: Model, points: Any, weights: Any) -> None:
        base, self.points, logs = _weighted(model, points, weights)
        index, columns = sp.Symbol("point", integer=True), list(self.points.values())
        places = {key: number for number, key in enumerate(zip(*(c.tolist() for c in columns), strict=True))}

        def entry(name: str, column: Array) -> sp.Expr:
            return Supplied.named(name, lambda j: column.take(j.astype(int), mode="clip"), exact=True)(index)

        def log_weight(*point: float) -> float:
            return float(logs[places[point]]) if point in places else -np.inf

        def integral(log_likelihood: sp.Expr, support: Domains) -> sp.Expr:
            sides = (side for s, d in support.items() for side in sp.And.make_args(d.contains(s)))
            gate = sp.log(
                Indicator(sp.And(*(side for side in sides if side.free_symbols - set(base.spec.domains))))
            )
            term = (log_likelihood + gate).xreplace({s: entry(s.name, c) for s, c in self.points.items()})
            return LogIntegral(term + entry("log_weight", logs), (index, 0, logs.size - 1))

        lookup = Supplied.named(
            "log_weight", lambda *at: np.asarray(np.frompyfunc(log_weight, len(at), 1)(*at), float)
        )
        self._install(base, lookup(*self.points), integral, f"{logs.size} weighted points")


def _weighted(model: Model, points: Any, weights: Any) -> tuple[Model, dict[sp.Symbol, Array], Array]:
    """The model that the points lie in, the distinct points with any weight, and ln of their shares."""
    columns = [
        np.atleast_1d(column).astype(float)
        for column in arguments.points(points, model.spec.unknown).values()
    ]
    weights = (
        np.ones(columns[0].shape) if weights is None else np.atleast_1d(arguments.numbers("weights", weights))
    )
    if any(column.shape != weights.shape or column.ndim != 1 for column in columns):
        raise DataError("the points and their weights must be flat lists of one length")
    if weights.size > LONGEST or not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise DataError(
            f"give at most {LONGEST} points, with finite weights that are not negative and not all 0"
        )
    distinct, which = np.unique(np.stack(columns)[:, weights > 0], axis=1, return_inverse=True)
    totals = np.bincount(which.ravel(), weights[weights > 0] / weights.max())
    by_symbol = dict(zip(model.spec.unknown, distinct, strict=True))
    if not (inside := is_inside(model.spec.unknown, by_symbol, model.spec.values)).all():
        symbols = model.spec.unknown.items()
        point = ", ".join(f"{s} = {by_symbol[s][inside.argmin()]} (its domain is {d})" for s, d in symbols)
        raise ModelError(
            f"the prior has mass where the statistics cannot say what the likelihood was: {point}"
        )
    ends = {
        s.name: str(d.xreplace({h: sp.Rational(model.spec.values[h]) for h in model.spec.hyper}))
        for s, d in model.spec.unknown.items()
        if d.free_symbols & model.spec.hyper.keys()
    }
    base = on_domains(model, ends)
    named = {symbol.name: column for symbol, column in by_symbol.items()}
    return base, {symbol: named[symbol.name] for symbol in base.spec.unknown}, np.log(totals / totals.sum())
