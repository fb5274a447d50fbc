"""Quantiles at standard normal deviates z, for the rows of the table of integrals that have quick ones.

Each takes the row's parameters by name, and its ends as `low` and `high`.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from scipy import special

from birdsall.derive.errors import ModelError
from birdsall.derive.integrals.match import Match
from birdsall.derive.nodes import Indicator
from birdsall.derive.printing import text
from birdsall.numeric.distributions.density import plain_value
from birdsall.numeric.formulas.evaluate import Inputs, evaluate
from birdsall.numeric.quadrature.line.integrand import Array

FARTHEST = 8.0  # deviates are clipped here, where the normal distribution function is still below 1
_CELLS = 1 << 13
# Beyond such a shape or variance, SciPy's inverses lose their tails, give nan or do not return.
_LARGE = 1e6


def _nearly_normal(z: Array, mean: Any, variance: Any, skew: Any) -> Array:
    """By Cornish and Fisher's expansion, within 2e-5 standard deviations for a law that is `_LARGE`."""
    return np.asarray(mean + np.sqrt(variance) * (z + skew * (z * z - 1) / 6))


def _by_nearer_tail(z: Array, lower: Callable[..., Any], upper: Callable[..., Any], *shapes: Any) -> Array:
    z, *spread = np.broadcast_arrays(z, *shapes)
    result = np.empty(z.shape)
    for inverse, side in ((lower, z <= 0), (upper, z > 0)):
        result[side] = inverse(*(shape[side] for shape in spread), special.ndtr(-np.abs(z[side])))
    return result


@lru_cache(maxsize=32)
def _gamma_table(shape: float) -> tuple[Array, Array]:
    z = np.linspace(-FARTHEST, FARTHEST, _CELLS + 1)
    logs = np.log(_by_nearer_tail(z, special.gammaincinv, special.gammainccinv, shape))
    return logs, np.append(np.diff(logs), 0.0)


def _gamma(z: Array, shape: Any) -> Array:
    if np.any(large := shape > _LARGE):
        usual = _gamma(z, np.where(large, 1.0, shape))
        return np.where(large, _nearly_normal(z, shape, shape, 2 / np.sqrt(shape)), usual)
    if np.ndim(shape) or shape < 0.1:
        return _by_nearer_tail(z, special.gammaincinv, special.gammainccinv, shape)
    # The logarithm is so nearly straight in z that a table gives it to 5e-6, at a thirtieth of the cost.
    logs, slopes = _gamma_table(float(shape))
    place = (z + FARTHEST) * (_CELLS / (2 * FARTHEST))
    cell = place.astype(np.intp)
    place -= cell
    place *= slopes.take(cell)
    place += logs.take(cell)
    return np.exp(place, out=place)


def _beta(z: Array, a: Any, b: Any) -> Array:
    if np.any(large := np.minimum(a, b) > _LARGE):
        p, q, usual = a / (a + b), b / (a + b), _beta(z, np.where(large, 1.0, a), np.where(large, 1.0, b))
        skew = 2 * (q - p) / np.sqrt(a * q)
        return np.where(large, _nearly_normal(z, p, p * q / (a + b + 1), skew), usual)
    # At a shape of exactly 1000, and no other, SciPy 1.17's inverses go wrong when the other shape is large.
    a, b = (np.where(shape == 1000, np.nextafter(1000, 0), shape) for shape in (a, b))
    return _by_nearer_tail(z, special.betaincinv, special.betainccinv, a, b)


def _counts(name: str, z: Array, *parameters: Any) -> Array:
    from scipy import stats

    law = getattr(stats, name)
    mean, variance, skew, kurtosis = law.stats(*parameters, moments="mvsk")
    large = (variance > _LARGE) & (kurtosis < 6 / _LARGE)
    usual = law.ppf(np.where(large, 0.0, special.ndtr(z)), *parameters)
    return np.where(large, np.rint(_nearly_normal(z, mean, variance, skew)), usual)


def _negative_binomial(z: Array, b: Any, r: Any) -> Array:
    """Far out it is a gamma law, and SciPy's search for a count beyond 2**53 would never end."""
    limit = np.floor(_gamma(z, r) / np.expm1(b))
    far = (limit > _LARGE**2) & (r <= _LARGE)
    return np.where(far, limit, _counts("nbinom", np.where(far, -np.inf, z), r, -np.expm1(-b)))


QUANTILES: Mapping[str, Callable[..., Any]] = {
    "uniform": lambda z, low, high: low + (high - low) * special.ndtr(z),
    "log-uniform": lambda z, low, high: low * (high / low) ** special.ndtr(z),
    "power law": lambda z, a, high: high * np.exp(special.log_ndtr(z) / a),
    "Pareto": lambda z, a, low: low * np.exp(-special.log_ndtr(-z) / a),
    "exponential": lambda z, b, low: low + _gamma(z, 1.0) / b,
    "gamma": lambda z, a, b: _gamma(z, a) / b,
    "beta": _beta,
    "beta prime": lambda z, a, b: _beta(z, a, b) / _beta(-z, b, a),
    "normal": lambda z, k, m: m + z / np.sqrt(k),
    "discrete uniform": lambda z, low, high: np.minimum(low + (high - low + 1) * special.ndtr(z) // 1, high),
    "geometric": lambda z, b, low: low + np.floor(-special.log_ndtr(-z) / b),
    "Poisson": lambda z, m: _counts("poisson", z, np.exp(m)),
    "binomial": lambda z, m, high: _counts("binom", z, high, special.expit(m)),
    "negative binomial": _negative_binomial,
}


def value_of(expr: sp.Expr, inputs: Inputs, careful: bool) -> Any:
    if expr.is_Number:
        return np.float64(expr)
    return np.float64(evaluate(expr, inputs, 1e-12, floor=1e-300)) if careful else plain_value(expr, inputs)


def by_rule(match: Match, z: Array, inputs: Inputs, careful: bool) -> Any:
    """The quantiles of the matched law, taken back through any changes of variable."""
    if careful and not all(np.all(evaluate(Indicator(item), inputs)) for item in match.conditions):
        needs = ", ".join(map(text, match.conditions))
        raise ModelError(f"a density has no finite mass here: it needs {needs}")
    named = {**match.parameters, **match.constants}
    parameters = {key.name: value_of(sp.S(value), inputs, careful) for key, value in named.items()}
    standard = QUANTILES[match.rule.name](z, **parameters)
    return plain_value(match.problem.original, {**inputs, match.problem.variable: standard})
