"""Tails of the noncentral gamma law, and their inverses, at a cost that does not depend on the arguments.

Y is gamma with shape m + K and scale 1, where K is Poisson with mean lam. So 2Y is chi-square with 2m
degrees of freedom and noncentrality 2*lam. Its moment generating function gives

    P(Y > y) = 1/(2 pi i) * integral of z^-m exp(lam/z + y z - lam - y) dz/(1 - z).

On the parabola z = c (1 + iu)^2, drawn near the saddle point, the integrand falls like a Gaussian in u and
hardly oscillates, so the midpoint rule converges geometrically. The rule's error from the pole at z = 1 is
known in closed form, and is added back. With c > 1 the same sum gives the lower tail.

A point is passed as both y and excess = y - m: for a large m only the second keeps the digits that matter.

This is plain scalar Python, which small jobs run as it stands and numba compiles for large ones.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

NODES = 32
LARGEST = 1e100  # of lam and y: the table of nodes ends there
_LEVELS = 680
_SHIFT = 3.0  # of y*c beyond the saddle. It keeps the parabola away from the singularity at z = 0
_REACH = 6.0  # the last node has y*c*u^2 >= 36
_CLOSE = 2e-5  # a miss of the log tail from which one more Halley step reaches rounding error
_MOST_STEPS = 60
_SHORT_SUM = 128  # terms, up to which a series is quicker than the contour


@cache
def node_table() -> NDArray[np.float64]:
    """Functions of t = 1 + iu at the nodes, for steps that fall by 2^(1/4) from one level to the next."""
    step = _REACH / NODES / np.sqrt(_SHIFT * 2 ** (np.arange(_LEVELS) / 2))
    u = step[:, None] * (np.arange(NODES) + 0.5)
    square, angle = u * u, np.arctan(u)
    log, inverse = np.log1p(square), 1 / (1 + square)
    series = u * square * np.polyval([(-1) ** k / (2 * k + 3) for k in range(14, -1, -1)], square)
    bend = np.where(u < 0.3, series, u - angle)
    outer = (-square - log, 2 * bend)  # t^2 - 1 - 2 ln t
    inner = (  # t^-2 - 1 + 2 ln t
        log - square * (3 + square) * inverse**2,
        2 * u * square * (2 + square) * inverse**2 - 2 * bend,
    )
    return np.stack([u, inverse, log, 2 * angle, *outer, *inner], axis=1)


def small_exp(x: float, y: float) -> tuple[float, float]:
    """exp(x + iy) within about 1e-14 where the nodes need it. It has no branch, so that loops vectorise."""
    x, y = x * (1 / 64), y * (1 / 64)
    twice, norm = x + x, x * x + y * y
    # Taylor's polynomial of degree 11, reduced modulo the real quadratic whose root is x + iy.
    a, b = 1 / 39916800, 1 / 3628800
    for coefficient in (1 / 362880, 1 / 40320, 1 / 5040, 1 / 720, 1 / 120, 1 / 24, 1 / 6, 0.5, 1.0, 1.0):
        a, b = b + twice * a, coefficient - norm * a
    x, y = a * x + b, a * y
    for _ in range(6):
        x, y = x * x - y * y, (x + x) * y
    return x, y


def node_sums(
    table: Any, level: int, outer: float, inner: float, rest: float, q: float
) -> tuple[float, float, float, float]:
    """The real parts of the sums for the tail, and for the densities of shapes m, m + 1 and m + 2."""
    row = table[level]
    total = first = second = third = 0.0
    for k in range(NODES):
        u, inverse = row[0][k], row[1][k]
        x, y = small_exp(
            outer * row[4][k] + inner * row[6][k] + rest * row[2][k],
            outer * row[5][k] + inner * row[7][k] + rest * row[3][k],
        )
        pole, twice = q + u * u, u + u
        total += ((x - y * u) * pole - (y + x * u) * twice) / (pole * pole + twice * twice)
        first += x - y * u
        second += (x + y * u) * inverse
        third += (x * (1 - 3 * u * u) + y * u * (3 - u * u)) * (inverse * inverse * inverse)
    return total, first, second, third


def deviance(q: float, ratio: float) -> float:
    """q - ln(1 + q), given ratio = 1 + q too."""
    if abs(q) > 0.1:
        return q - (math.log1p(q) if q > -0.5 else math.log(ratio))
    w = q / (2 + q)
    s = w * w
    return w * (q - 2 * s * (1 / 3 + s * (1 / 5 + s * (1 / 7 + s * (1 / 9 + s * (1 / 11 + s / 13))))))


def log_tail(
    table: Any, m: float, lam: float, y: float, excess: float, side: float
) -> tuple[float, float, float, float, float]:
    """ln of the upper (side 1) or lower (side -1) tail, and the densities of shapes m, m + 1 and m + 2.

    The densities come as a logarithmic scale and then three multiples of it.
    """
    saddle = (m + math.sqrt(m * m + 4 * lam * y)) / 2
    outer = saddle + _SHIFT  # y*c
    ratio = y / outer  # 1/c
    inner = lam * ratio
    rest = _SHIFT + _SHIFT * inner / saddle  # outer - inner - m
    gap = excess - lam
    q = (gap - rest) / (outer + lam)  # 1/c - 1
    scale = -m * deviance(q, ratio) - q * (lam * q + rest)

    level = max(0, min(_LEVELS - 1, int(math.log(outer / _SHIFT) * (2 / math.log(2)))))
    step = 2 * table[level][0][0]
    total, first, second, third = node_sums(table, level, outer, inner, rest, q)
    weight, found, root = step * (2 / math.pi), math.copysign(1.0, q), math.sqrt(ratio)
    total *= found * weight
    if found * gap * step < math.pi * root:  # a pole further away than this leaves no trace in the sum
        decay = 2 * math.pi * abs(q) / ((1 + root) * step)
        if decay + scale < 40:
            total += math.exp(-decay - scale) / (1 + math.exp(-decay))
    log = scale + math.log(total) if found == side else math.log1p(-math.exp(scale) * total)
    return log, scale, weight * first / ratio, weight * second, weight * third * ratio


def poisson_sum(m: float, lam: float, y: float) -> tuple[float, float]:
    """ln of the upper tail, and for lam = 0 the density over that tail. m must be whole.

    The tail is the chance that a Poisson count of mean y is less than m + K. With few terms this is the
    quicker way. Its error in the logarithm is absolute, so it says nothing of the lower tail.
    """
    newest = row = 1.0
    for k in range(1, int(m)):
        newest *= y / k
        row += newest
    hazard, total, count = newest / row, row, 0.0
    while lam > 0 and row > 1e-17 * total:  # a row is the chance for one value of K
        count += 1
        share = lam / (count * (count + m - 1))
        newest *= share * y
        row = row * (share * (count + m - 1)) + newest
        total += row
    return min(0.0, math.log(total) - lam - y), hazard


def halley(miss: float, slope: float, bend: float) -> float:
    """The step to the root of a log tail, whose tail has second derivative `bend` times its first."""
    newton = -miss / slope
    return newton / min(2.0, max(0.5, 1 + newton * (bend - slope) / 2))


def tail(table: Any, point: Sequence[float]) -> tuple[float]:
    m, lam, y, excess, side = point
    # Where Pd is close to 1 the contour is kept, so that it rounds to 1 smoothly.
    if side > 0 and m == int(m) and max(2 * m, 2 * lam, y) <= _SHORT_SUM and lam < y + 30:
        return (poisson_sum(m, lam, y)[0],)
    return (log_tail(table, m, lam, y, excess, side)[0],)


def tails(table: Any, point: Sequence[float]) -> tuple[float, float, float]:
    """ln of a tail, of the density, and of the derivative of the upper tail by lam."""
    m, lam, y, excess, side = point
    log, scale, first, second, _ = log_tail(table, m, lam, y, excess, side)
    return log, scale + math.log(first), scale + math.log(second)


def quantile(table: Any, point: Sequence[float]) -> tuple[float, float]:
    """y and y - m, where P(Y > y) = upper with lam = 0. The normal deviate of `upper` gives the start."""
    m, upper, deviate = point
    side = 1.0 if upper < 0.5 else -1.0
    target = math.log(min(upper, 1 - upper))
    w = deviate / (3 * math.sqrt(m)) - 1 / (9 * m)  # the cube root of Y is nearly normal
    excess = m * w * (3 + w * (3 + w))
    y = m + excess
    if w < -0.5:
        y = math.exp((math.log1p(-upper) + math.lgamma(m + 1)) / m)
        excess = y - m
    for _ in range(_MOST_STEPS):
        if side > 0 and m <= _SHORT_SUM and m == int(m):
            log, hazard = poisson_sum(m, 0.0, y)
        else:
            log, scale, density, _, _ = log_tail(table, m, 0.0, y, excess, side)
            hazard = density * math.exp(scale - log)
        step = max(-0.9 * y, halley(log - target, -side * hazard, -(excess + 1) / y))
        y, excess = (y + step, y + step - m) if y + step < m / 2 else (m + (excess + step), excess + step)
        if abs(log - target) < _CLOSE:
            return y, excess
    return math.nan, math.nan


def noncentrality(table: Any, point: Sequence[float]) -> tuple[float]:
    """lam, where P(Y > y) = upper. The normal deviate of `upper` gives the start."""
    m, y, excess, upper, deviate = point
    side = 1.0 if upper < 0.5 else -1.0
    target = math.log(min(upper, 1 - upper))
    offset = m / 2 - 0.25  # the square root of Y - offset is nearly normal
    lam = max(0.0, max(0.0, math.sqrt(max(0.0, y - offset)) - deviate * math.sqrt(0.5)) ** 2 - offset)
    for _ in range(_MOST_STEPS):
        log, scale, _, second, third = log_tail(table, m, lam, y, excess, side)
        lam += max(-lam, halley(log - target, side * second * math.exp(scale - log), third / second - 1))
        if abs(log - target) < _CLOSE:
            return (lam,)
    return (math.nan,)
