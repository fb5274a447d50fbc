"""A quick sign that an integral diverges, which quadrature takes long to find in several variables."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from random import Random

import sympy as sp

from birdsall.derive.records import Domains
from birdsall.proofs_checks.reference.arithmetic import UNDEFINED, Arithmetic, Number
from birdsall.proofs_checks.reference.calculator import Calculator, Values
from birdsall.proofs_checks.reference.integrator import MOST_DIMENSIONS
from birdsall.proofs_checks.reference.line import place

NEAR, FARTHEST = 30, 720  # on the logarithmic scale: e^720 is beyond the largest double
FINEST_STEP, MOST_STEPS = 1e-4, 40
JITTER = 1e-7

Height = Callable[[Sequence[int], float, Sequence[float]], Number]  # of direction, distance and offsets


def grows_without_bound(formula: sp.Expr, limits: Domains, point: Values) -> bool:
    """Whether the mass per octave is still rising at the end of the doubles' range, along some ray.

    Just outside the proper region only a thin fan of rays rises, so each direction's highest ray is sought.
    That ray is then jittered, lest it run along a ridge that narrows as it rises.
    """
    if not 1 < len(limits) <= MOST_DIMENSIONS or any(domain.integer for domain in limits.values()):
        return False
    rough, careful = (_height(formula, limits, point, far // 2) for far in (NEAR, FARTHEST))
    source = Random(0)
    for signs in filter(any, product((1, -1, 0), repeat=len(limits))):
        # Moving along the ray tells nothing, so one offset stays put.
        free = [axis for axis in range(len(signs)) if axis != list(map(abs, signs)).index(1)]
        offsets = _climbed(partial(rough, signs, NEAR), [source.uniform(-1, 1) for _ in signs], free)
        offsets = [offset + source.uniform(JITTER, 2 * JITTER) for offset in offsets]
        if (
            rough(signs, NEAR, offsets) > rough(signs, NEAR / 2, offsets)
            and (far := careful(signs, FARTHEST, offsets)) > FARTHEST
            and far > careful(signs, FARTHEST / 2, offsets)
        ):
            return True
    return False


def _height(formula: sp.Expr, limits: Domains, point: Values, digits: int) -> Height:
    """ln of the mass per unit of the unbounded scale; -inf where the formula has no value."""
    calculator = Calculator(Arithmetic(digits))
    arithmetic, log_size = calculator.arithmetic, calculator.log_size(formula, point)
    ends = {s: [calculator.function(end, point) for end in (d.low, d.high)] for s, d in limits.items()}

    def height(signs: Sequence[int], distance: float, offsets: Sequence[float]) -> Number:
        values: dict[sp.Symbol, Number] = {}
        log = arithmetic.number(0)
        with suppress(*UNDEFINED):
            for (symbol, (low, high)), sign, offset in zip(ends.items(), signs, offsets, strict=True):
                u = arithmetic.number(offset) + sign * distance
                values[symbol], log_slope = place(u, low(values), high(values), arithmetic)
                log += log_slope
            if arithmetic.mp.isfinite(total := log + log_size(values)):
                return total
        return -math.inf

    return height


def _climbed(height: Callable[[list[float]], Number], start: list[float], axes: list[int]) -> list[float]:
    """A compass search for the highest point, which stops early at a summit that is clearly below zero."""
    best, top, step = start, height(start), 1.0
    for _ in range(MOST_STEPS):
        moves = [
            [*best[:axis], best[axis] + shift, *best[axis + 1 :]] for axis in axes for shift in (step, -step)
        ]
        heights = list(map(height, moves))
        if max(heights) > top:
            top, best = max(zip(heights, moves, strict=True))
        elif step < FINEST_STEP or top + 2 * (top - min(heights)) < 0:
            break
        else:
            step /= 2
    return best
