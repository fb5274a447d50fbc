"""Special functions on the logarithmic scale, in float64. Each gives NaN where it cannot be trusted.

Exports copy these functions by their source, so they use nothing but `np` and `special`, and no branches.
"""

from typing import Any

import numpy as np
from scipy import special


def stirling(x: Any) -> Any:
    """lgamma(x) less (x - 1/2) ln x - x + ln(2 pi)/2."""
    small, large = np.where(x < 10, x, 1.0), np.where(x < 10, 10.0, x)
    series: Any = 0.0
    for term in (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12):
        series = series / large / large + term
    direct = special.gammaln(small) - (small - 0.5) * np.log(small) + small - 0.9189385332046728
    return np.where(x < 10, direct, series / large)


def logerfc(x: Any) -> Any:
    """ln erfc(x)."""
    near, far = np.where(x < 20, x, 0.0), np.where(x < 20, 20.0, x)
    series: Any = 1.0
    for k in range(10, 0, -1):
        series = 1 - series * (k - 0.5) / far / far
    tail = np.log(series / far) - far * far - 0.5723649429247001
    return np.where(x < 20, np.log(special.erfc(near)), tail)


def logi0e(x: Any) -> Any:
    """ln I0(x) - |x|."""
    return np.log(special.i0e(x))


def debye(order: Any, x: Any, sign: float) -> Any:
    """ln I(x) - x (sign 1) or ln K(x) + x (sign -1) by Debye's expansion, for hypot(order, x) >= 50."""
    size = np.hypot(order, x)
    square = (order / size) ** 2
    series, power, polynomial = 1.0, 1.0, [1.0]
    for k in range(12):
        # Debye's recurrence for the polynomials, each divided by its lowest power.
        following = [0.0] * (k + 2)
        for j, coefficient in enumerate(polynomial):
            degree = k + 2 * j
            following[j] += coefficient * (degree / 2 + 1 / (8 * degree + 8))
            following[j + 1] -= coefficient * (degree / 2 + 5 / (8 * degree + 24))
        polynomial, power, value = following, power * sign / size, 0.0
        for coefficient in reversed(polynomial):
            value = value * square + coefficient
        series = series + power * value
    excess = order * (order / (size + x))
    exponent = excess - order * np.log1p((order + excess) / x)
    return sign * (exponent - 0.5723649429247001) + np.log(series) - 0.5 * np.log(2 * size)


def logive(order: Any, x: Any) -> Any:
    """ln I(order, x) - x, for order > -1 and x > 0."""
    far = np.hypot(order, x) >= 50
    low, near = np.where(far, 0.0, order), np.where(far, 1.0, x)
    series = 1.0
    for k in range(70, 0, -1):
        series = 1 + series * (near * near / 4) / (k * (k + low))
    direct = np.log(series) + low * np.log(near / 2) - special.gammaln(low + 1) - near
    return np.where(far, debye(order, np.where(far, x, 50.0), 1.0), direct)


def logkve(order: Any, x: Any) -> Any:
    """ln K(order, x) + x, for x > 0."""
    far = np.hypot(order, x) >= 50
    low, near = np.where(far, 0.0, np.abs(order))[..., None], np.where(far, 1.0, x)[..., None]
    # The trapezoid rule on the integral of exp(-x cosh t) cosh(order t), which is exact at fine steps.
    step = np.log(2 + (100 + 12 * low) / near) / 255
    t = step * np.arange(256)
    logs = low * t - 2 * near * np.sinh(t / 2) ** 2
    peak = np.max(logs, axis=-1, keepdims=True)
    terms = np.exp(logs - peak) * (1 + np.exp(-2 * low * t)) * np.where(t > 0, 0.5, 0.25)
    direct = peak + np.log(step * np.sum(terms, axis=-1, keepdims=True))
    direct = np.where(step * np.sqrt(np.hypot(low, near) + 12) < 0.7, direct, np.nan)[..., 0]
    return np.where(far, debye(np.abs(order), np.where(far, x, 50.0), -1.0), direct)


def gamma_tails(shape: Any, x: Any) -> Any:
    """Whether x is far below the shape, whether it is far above, and there ln of the smaller integral."""
    low, high = np.maximum(shape - 4 * np.sqrt(shape), 0.01 * shape), shape + 4 * np.sqrt(shape) + 2
    near, far = np.where(x < low, x, low), np.where(x > high, x, high)
    left = right = 0.0
    for k in range(60, 0, -1):
        left = k * near / (shape - near + k + left)
        right = k * ((shape - k) / (far - shape + 2 * k + 1 + right))
    fraction = np.where(x < low, shape - near + left, far - shape + 1 + right)
    return x < low, x > high, shape * np.log(x) - x - np.log(fraction)


def other_share(shape: Any, tail: Any) -> Any:
    """The share of the whole integral outside a far tail. The cap holds back rounding at a huge shape."""
    return -np.expm1(np.minimum(tail - special.gammaln(shape), -4.0))


def loglower(shape: Any, x: Any) -> Any:
    """ln of the integral of t^(shape - 1) e^-t from 0 to x."""
    below, above, tail = gamma_tails(shape, x)
    middle = ~below & ~above & (shape > 0) & (shape < 1e6)
    share = special.gammainc(np.where(middle, shape, 1.0), np.where(middle, x, 1.0))
    share = np.where(middle, share, np.where(above | below, other_share(shape, tail), np.nan))
    return np.where(below, tail, np.log(share) + special.gammaln(shape))


def logupper(shape: Any, x: Any) -> Any:
    """ln of the integral of t^(shape - 1) e^-t from x to infinity."""
    below, above, tail = gamma_tails(shape, x)
    below = below & (shape > 1)
    middle = ~below & ~above & (shape > 0) & (shape < 1e6)
    share = special.gammaincc(np.where(middle, shape, 1.0), np.where(middle, x, 1.0))
    share = np.where(middle, share, np.where(above | below, other_share(shape, tail), np.nan))
    return np.where(above, tail, np.log(share) + special.gammaln(shape))
