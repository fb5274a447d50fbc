"""Integrals, sums and roots along one variable.

`mpmath.quad` depends on the scale and never warns. Here the range is mapped onto the whole line, the peak
is found there, and the trapezoid rule is refined around it until it stops changing.
"""

import math
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from birdsall.proofs_checks.reference.arithmetic import UNDEFINED, Arithmetic, Number

MOST_HALVINGS = 9
MOST_TERMS = 4000  # of a sum, before its tail is taken as an integral
_OUTWARDS = (0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 16, 24, 32)
_SCAN = sorted({0.0, *_OUTWARDS, *(-u for u in _OUTWARDS)})


class Height(NamedTuple):
    """A value of an integrand."""

    log: Number  # of its size
    sign: int = 1
    error: float = 0.0  # relative


class Area(NamedTuple):
    value: Number  # always an mpf, whose exponent cannot overflow
    error: Number  # an estimate; infinite if the integrand does not fall away

    @property
    def relative_error(self) -> float:
        return float(self.error / abs(self.value)) if self.value else math.inf if self.error else 0.0

    def plus(self, other: "Area") -> "Area":
        return Area(self.value + other.value, self.error + other.error)


Integrand = Callable[[Number], Height]


def place(u: Number, low: Number, high: Number, arithmetic: Arithmetic) -> tuple[Number, Number]:
    """The point of (low, high) that u stands for, and ln dx/du."""
    grown = arithmetic.exp(u)
    if low == -math.inf and high == math.inf:
        return (grown - 1 / grown) / 2, arithmetic.log((grown + 1 / grown) / 2)
    if high == math.inf:
        return low + grown, u
    if low == -math.inf:
        return high - 1 / grown, -u
    below, above = (high - low) / (1 + 1 / grown), (high - low) / (1 + grown)
    return (low + below if u < 0 else high - above), arithmetic.log(below / (1 + grown))


def integral(integrand: Integrand, low: Number, high: Number, arithmetic: Arithmetic) -> Area:
    """The integral of a function that is smooth inside the range."""
    mp = arithmetic.mp

    def height(u: Number) -> Height | None:
        if abs(u) > arithmetic.reach:
            return None
        # Beside an end that is not 0, and far out, the leading digits of x say nothing.
        with arithmetic.finer(1.5 * float(abs(u)) if (low if u < 0 else high) else 0):
            try:
                x, log_slope = place(arithmetic.number(u), low, high, arithmetic)
                log, sign, error = integrand(x) if low < x < high else Height(math.nan)
            except UNDEFINED:
                return None
            return Height(log + log_slope, sign, error) if log < math.inf else None

    @cache
    def level(u: Number) -> Number:
        return found.log if (found := height(u)) else -math.inf

    grid = list(_SCAN) if arithmetic.digits > 5 else [-4.0, -1.5, 0.0, 1.5, 4.0]
    while level(best := max(grid, key=level)) - level(end := max(grid[0], grid[-1], key=level)) < 10:
        if abs(2 * end) > arithmetic.reach:
            return Area(mp.exp(level(best)), mp.inf)
        grid = sorted([*grid, 2 * end])
    if level(best) == -math.inf:
        return Area(mp.zero, mp.zero if height(0.0) else mp.inf)
    index = grid.index(best)
    centre, width = _peak(level, *map(arithmetic.number, grid[index - 1 : index + 2]))
    top = level(centre)
    seen = [u for u in grid if level(u) > top - 2.4 * arithmetic.digits - 5] + [centre]
    total, error = _trapezoid(height, centre, width, top, (min(seen), max(seen)), arithmetic)
    return Area(mp.exp(top) * total, mp.exp(top) * error)


def _peak(
    level: Callable[[Number], Number], left: Number, best: Number, right: Number
) -> tuple[Number, Number]:
    """Narrow a bracket until the function is nearly level across it. Gives its centre and width."""
    for _ in range(150):
        if level(best) - min(level(left), level(right)) < 2:
            break
        trial = (best + (left if best - left > right - best else right)) / 2
        if level(trial) > level(best):
            left, best, right = (left, trial, best) if trial < best else (best, trial, right)
        else:
            left, right = (trial, right) if trial < best else (left, trial)
    return best, min(right - left, 2)


def _trapezoid(
    height: Callable[[Number], Height | None],
    centre: Number,
    width: Number,
    top: Number,
    seen: tuple[Number, Number],
    arithmetic: Arithmetic,
) -> tuple[Number, Number]:
    """The integral of exp(height - top) and its error, with u = centre + width * sinh(t)."""
    tolerance = 10.0 ** -(arithmetic.digits + 1)

    @cache
    def node(t: float) -> tuple[Number, Number, float] | None:
        grown = arithmetic.exp(arithmetic.number(t))
        u = centre + width * (grown - 1 / grown) / 2
        if (found := height(u)) is None:
            return None
        return u, found.sign * arithmetic.exp(found.log - top) * width * (grown + 1 / grown) / 2, found.error

    total = change = cut = inherited = math.inf
    for halvings in range(1, MOST_HALVINGS + 1):
        step, terms, cut, inherited = 0.5**halvings, [], 0.0, 0.0
        for direction in (1, -1):
            t, last = (0.0 if direction > 0 else -step), math.inf
            while found := node(t):
                u, last, error = found
                terms.append(last)
                inherited += step * abs(last) * min(error, 1.0)
                if abs(last) < tolerance * width / 100 and not seen[0] <= u <= seen[1]:
                    break
                t += direction * step
            cut += abs(last)
        before, total = total, step * sum(terms)
        change = abs(total - before)
        if halvings > 1 and change <= max(tolerance * abs(total), cut / 10, inherited / 10):
            break
    return total, change + cut + inherited


def summed(integrand: Integrand, low: Number, high: Number, arithmetic: Arithmetic) -> Area:
    """The sum over the whole numbers from low to high."""
    mp = arithmetic.mp
    if low == -math.inf:
        start = min(high, 0)
        mirrored = summed(lambda x: integrand(-x), -start, math.inf, arithmetic)
        return mirrored.plus(summed(integrand, start + 1, high, arithmetic))
    total, terms = Area(mp.zero, mp.zero), []
    most = MOST_TERMS if arithmetic.digits > 20 else MOST_TERMS // 10
    for step in range(most):
        if low + step > high:
            return total
        log, sign, error = integrand(arithmetic.number(low + step))
        terms.append(sign * mp.exp(log))
        total = total.plus(Area(terms[-1], abs(terms[-1]) * error))
        spent = max(map(abs, terms[-8:])) < abs(total.value) * mp.mpf(10) ** -(arithmetic.digits + 8)
        if spent and step > 60 and high - low > most:
            return total
    # Euler-Maclaurin about the midpoints, to first order.
    tail = integral(integrand, arithmetic.number(low + most - 0.5), high + 0.5, arithmetic)
    slope = (2 * terms[-1] - 3 * terms[-2] + terms[-3]) / 24
    third = abs(terms[-1] - 3 * terms[-2] + 3 * terms[-3] - terms[-4])
    far_end = mp.exp(integrand(high).log) if high < math.inf else 0
    return total.plus(tail).plus(Area(slope, third + far_end))


def roots(
    function: Callable[[Number], Number], low: Number, high: Number, arithmetic: Arithmetic
) -> list[Number]:
    """The places inside the range where the function is seen to change sign."""
    samples = []
    for u in sorted({*_SCAN, *(step / 4 for step in range(-16, 17))}):
        x = place(arithmetic.number(u), low, high, arithmetic)[0]
        try:
            samples.append((x, function(x)))
        except UNDEFINED:
            continue
    found = [x for (x, y), (_, after) in pairwise(samples) if y == 0 != after]
    found += [_root(function, *left, *right) for left, right in pairwise(samples) if left[1] * right[1] < 0]
    return sorted(x for x in found if low < x < high)


def _root(function: Callable[[Number], Number], a: Number, at_a: Number, b: Number, at_b: Number) -> Number:
    """The Illinois method, which is exact at once on a straight line."""
    for _ in range(200):
        x = (a * at_b - b * at_a) / (at_b - at_a)
        if not min(a, b) < x < max(a, b):
            return b if math.isnan(x) else min(max(x, min(a, b)), max(a, b))
        if (at_x := function(x)) == 0:
            return x
        a, at_a = (b, at_b) if at_x * at_b < 0 else (a, at_a / 2)
        b, at_b = x, at_x
    return b
