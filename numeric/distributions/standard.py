"""Densities that NumPy draws directly, known by the functions of the variable in their logarithm."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from numpy.random import Generator

from birdsall.derive.algebra.logs import resplit
from birdsall.derive.algebra.separate import Terms, separate
from birdsall.derive.records import Domain

Draw = Callable[..., Any]  # of a generator and one array for each parameter

_LARGEST_RATE = 9e18  # of NumPy's Poisson


@dataclass(frozen=True)
class Standard:
    """The variable is `low + scale * draw(generator, *parameters)`."""

    draw: Draw
    parameters: tuple[sp.Expr, ...]
    low: sp.Expr = sp.S.Zero
    scale: sp.Expr = sp.S.One


def _normal(generator: Generator, mean: Any, sd: Any) -> Any:
    return mean + sd * generator.standard_normal(np.shape(mean))


def _lognormal(generator: Generator, mean: Any, sd: Any) -> Any:
    return np.exp(_normal(generator, mean, sd))


def _gamma_power(generator: Generator, shape: Any, rate: Any, power: Any) -> Any:
    return (generator.standard_gamma(shape) / rate) ** (1 / power)


def _pareto(generator: Generator, shape: Any) -> Any:
    return np.exp(generator.standard_exponential(np.shape(shape)) / shape)


def _geometric(generator: Generator, decay: Any) -> Any:
    return np.floor(generator.standard_exponential(np.shape(decay)) / decay)


def _poisson(generator: Generator, rate: Any) -> Any:
    counts = generator.poisson(np.minimum(rate, _LARGEST_RATE))
    huge = rate > _LARGEST_RATE  # there the normal is right to the last digit that a double has
    return np.where(huge, np.round(_normal(generator, rate, np.sqrt(rate))), counts) if huge.any() else counts


def _binomial(generator: Generator, trials: Any, chance: Any) -> Any:
    return generator.binomial(np.round(trials).astype(np.int64), chance)


@lru_cache(maxsize=256)
def standard(
    log: sp.Expr, variable: sp.Symbol, domain: Domain, given: tuple[tuple[sp.Symbol, Domain], ...]
) -> Standard | None:
    return next(_matches(log, variable, domain, dict(given)), None)


def _matches(
    log: sp.Expr, x: sp.Symbol, domain: Domain, given: dict[sp.Symbol, Domain]
) -> Iterator[Standard]:
    low, high, zero = domain.low, domain.high, sp.S.Zero
    y = sp.Dummy("y", integer=True, nonnegative=True) if domain.integer else sp.Dummy("y", positive=True)

    def terms(value: sp.Expr, top: sp.Expr) -> Terms:
        domains = {**given, y: Domain(zero, top, domain.integer, domain.integer, domain.integer)}
        found = separate(resplit(log.xreplace({x: value}), domains), [y], domains)
        return {key: coefficient for key, coefficient in found.items() if key != 1}

    def bell(found: Terms, z: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        slope = found.get(z, zero) + int(z != x)  # with the Jacobian of a logarithm
        return -slope / (2 * found[z**2]), sp.sqrt(-1 / (2 * found[z**2]))

    if low == -sp.oo:
        found = separate(log, [x], {**given, x: domain})
        if high == sp.oo and not domain.integer and found.keys() - {1, x} == {x**2}:
            yield Standard(_normal, bell(found, x))
    elif domain.integer:
        found, top = terms(low + y, high - low), sp.loggamma(high - low - y + 1)
        slope = found.pop(y, zero)
        if high == sp.oo and not found:
            yield Standard(_geometric, (-slope,), low)
        if high == sp.oo and found == {sp.loggamma(y + 1): -1}:
            yield Standard(_poisson, (sp.exp(slope),), low)
        if found == {sp.loggamma(y + 1): -1, top: -1} or (high - low == 1 and not found):
            yield Standard(_binomial, (high - low, 1 / (1 + sp.exp(-slope))), low)
    elif high == sp.oo:
        found = terms(low + y, sp.oo)
        if found.keys() - {sp.log(y)} == {sp.log(y) ** 2}:
            yield Standard(_lognormal, bell(found, sp.log(y)), low)
        shape = found.pop(sp.log(y), zero) + 1
        if len(found) == 1 and (power := next(iter(found)).as_base_exp())[0] == y and not power[1].has(y):
            yield Standard(_gamma_power, (shape / power[1], -next(iter(found.values())), power[1]), low)
        if low.is_positive and (found := terms(low * y, sp.oo)).keys() == {sp.log(y)}:
            yield Standard(_pareto, (-found[sp.log(y)] - 1,), zero, low)
    else:
        found = terms(low + (high - low) * y, sp.S.One)
        shapes = (found.pop(sp.log(y), zero) + 1, found.pop(sp.log(1 - y), zero) + 1)
        if not found:
            yield Standard(Generator.beta, shapes, low, high - low)
