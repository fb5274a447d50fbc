"""A posterior as a distribution, ready for moments, quantiles and draws."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from birdsall.derive.nodes import Statistic
from birdsall.derive.records import Domains
from birdsall.numeric.distributions.density import log_density_at
from birdsall.numeric.distributions.law import Law, PointLaw
from birdsall.numeric.formulas.evaluate import enclose
from birdsall.numeric.primary.state import State

if TYPE_CHECKING:
    from birdsall.api.model import Model

_AFTER = 1e-60  # the relative accuracy of updated hyperparameters, whose differences may be what matters


def moment_tolerance(tolerance: float) -> float:
    return max(10 * tolerance, 1e-13)


def constants_after(model: Model) -> Domains:
    """The domains of the model's constants, and of its hyperparameters' names after the data."""
    return {**model.spec.constants, **model.spec.hyper_after(model._formulas.after)}


def law_of(model: Model, state: State, tolerance: float) -> Law | PointLaw:
    spec, formulas = model.spec, model._formulas
    inputs: dict[sp.Symbol, Any] = {**spec.values, **state.values}
    if points := getattr(model, "points", None):
        logs = log_density_at(formulas.log_posterior, formulas.support, points, inputs, tolerance)
        return PointLaw(points, np.exp(logs))
    for step in formulas.update:
        inputs[step.after] = enclose(formulas.inline(step.after), inputs, _AFTER, 0.0)
    signed = {item: _signed(item, ball) for item, ball in state.values.items()}
    inputs |= {stand_in: state.values[item] for item, stand_in in signed.items() if stand_in.is_Symbol}
    # With no rows, the normaliser's closed form may be undefined; a proper prior is its own posterior.
    log = formulas.log_posterior if state.count or formulas.update else formulas.log_prior
    support = {symbol: domain.xreplace(signed) for symbol, domain in formulas.support.items()}
    return Law(log.xreplace(signed), support, constants_after(model), inputs, moment_tolerance(tolerance))


def _signed(item: Statistic, ball: Any) -> sp.Expr:
    """The statistic with what its value shows of it, so that more of the integral rules apply."""
    if ball.is_nan():
        return item
    if not ball.is_finite():
        return sp.S(float(ball))
    facts = {"positive": True} if ball > 0 else {"nonnegative": True} if ball >= 0 else {"real": True}
    return Statistic(item.name, item.term, item.reduction, **{**item.assumptions0, **facts})
