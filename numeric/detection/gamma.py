"""The gamma and noncentral gamma laws on arrays. `contour` defines m, lam and Y."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import i0e, i1e, ndtri

from birdsall.derive.errors import AccuracyError
from birdsall.numeric.detection import contour
from birdsall.numeric.detection.arrays import Floats, at_each

UPPER, LOWER = 1.0, -1.0


class Level(NamedTuple):
    """A value of Y, and its excess over m."""

    y: Floats
    excess: Floats


class Tail(NamedTuple):
    log: Floats
    log_density: Floats
    log_slope: Floats  # of the upper tail, by lam


def tail(m: ArrayLike, lam: ArrayLike, level: Level, side: float) -> Tail:
    return Tail(*at_each(contour.tails, 3, m, lam, *level, side))


def log_tail(m: ArrayLike, lam: ArrayLike, level: Level, side: float) -> Floats:
    log: Floats = at_each(contour.tail, 1, m, lam, *level, side)[0]
    return log


def log_density_ratio(m: ArrayLike, lam: ArrayLike, level: Level) -> Floats:
    """ln of the density over the central one, which is ln 0F1(; m; lam*y) - lam."""
    m, lam, y, excess = np.broadcast_arrays(m, lam, *level)
    log = np.empty(y.shape)
    direct = (lam < 1000) | (m == 1)  # elsewhere the two terms can cancel to too few digits
    log[direct] = log_0f1(m[direct], (lam * y)[direct])[0] - lam[direct]
    log[~direct] = _compared(m[~direct], lam[~direct], Level(y[~direct], excess[~direct]))[0]
    return log


def _compared(m: Floats, lam: Floats, level: Level) -> tuple[Floats, Floats]:
    """The log density ratio, and the derivative of ln 0F1(; m; lam*y) by ln lam."""
    signal, noise = tail(m, lam, level, UPPER), tail(m, 0.0, level, UPPER)
    return signal.log_density - noise.log_density, lam * np.exp(signal.log_slope - signal.log_density)


def quantile(m: ArrayLike, upper: Floats) -> Level:
    """The level that the central law exceeds with this probability."""
    if np.ndim(m) == 0 and m == 1:  # the exponential law
        y = -np.log(upper)
        return Level(y, y - 1)
    return Level(*at_each(contour.quantile, 2, m, upper, -ndtri(upper)))


def noncentrality(m: ArrayLike, level: Level, upper: Floats) -> Floats:
    """The lam at which the level is exceeded with this probability."""
    lam: Floats = at_each(contour.noncentrality, 1, m, *level, upper, -ndtri(upper))[0]
    return lam


def log_0f1(m: ArrayLike, w: ArrayLike) -> tuple[Floats, Floats]:
    """ln 0F1(; m; w), for w >= 0, and its derivative by ln w. I0(x) is 0F1(; 1; x^2/4)."""
    m, w = np.broadcast_arrays(np.asarray(m, float), np.asarray(w, float))
    log, slope = np.empty(w.shape), np.empty(w.shape)

    small = w <= 4 * m
    shape, argument = m[small], w[small]
    term, total, moment = np.ones(shape.shape), np.zeros(shape.shape), np.zeros(shape.shape)
    for k in range(1, 34):
        term *= argument / (k * (shape + k - 1))
        total += term
        moment += k * term
    log[small], slope[small] = np.log1p(total), moment / (1 + total)

    bessel = ~small & (m == 1)
    x = 2 * np.sqrt(w[bessel])
    log[bessel], slope[bessel] = x + np.log(i0e(x)), x / 2 * i1e(x) / i0e(x)

    # It is exp(lam) times the ratio of two densities, for any lam*y = w. Nothing cancels where y = m + lam.
    rest = ~small & ~bessel
    shape, argument = m[rest], w[rest]
    lam = 2 * argument / (shape + np.sqrt(shape**2 + 4 * argument))
    ratio, slope[rest] = _compared(shape, lam, Level(shape + lam, lam))
    log[rest] = lam + ratio
    return log, slope


def inverse_log_0f1(m: ArrayLike, log: Floats) -> Floats:
    """The w at which ln 0F1(; m; w) has this positive value."""
    w: Floats = np.multiply(m, log) + log**2 / 4
    for _ in range(40):  # Newton's method on ln ln 0F1 against ln w, whose slope lies between 1/2 and 1
        value, slope = log_0f1(m, w)
        step = np.log(log / value) * value / slope
        w = w * np.exp(step)
        if np.all(np.abs(step) < 1e-9):
            return w
    raise AccuracyError("the threshold on the energy did not converge")
