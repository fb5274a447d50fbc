"""The signal needed for a Pd barely above Pfa, where inverting the tail would subtract near equals."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial.legendre import leggauss
from numpy.typing import ArrayLike

from birdsall.numeric.detection.arrays import Floats


def is_near_chance(pfa: Floats, pd: Floats, within: float) -> np.typing.NDArray[np.bool_]:
    """Whether both tails have moved by at most this fraction."""
    return pd - pfa <= within * np.minimum(pfa, 1 - pd)


def refined(
    rough: Floats, pfa: Floats, pd: Floats, log_slope: Callable[..., Floats], *arguments: ArrayLike
) -> Floats:
    """The strength s at which Pd - Pfa is the integral of the slope of Pd from 0 to s.

    `rough` has a small absolute error, which is all that the mean of the slope needs.
    `log_slope(s, *arguments)` is ln of the derivative of Pd by s.
    """
    near = np.broadcast_to(is_near_chance(pfa, pd, 0.05), rough.shape)
    if not near.any():
        return rough
    start, gain, *rest = (np.broadcast_to(item, rough.shape)[near] for item in (rough, pd - pfa, *arguments))
    nodes, weights = leggauss(6)
    logs = log_slope(np.maximum(start, 0) * (1 + nodes[:, None]) / 2, *rest)
    log_mean = logs[0] + np.log(weights @ np.exp(logs - logs[0]) / 2)
    result = np.array(rough)
    with np.errstate(divide="ignore"):
        result[near] = np.exp(np.log(gain) - log_mean)
    return result
