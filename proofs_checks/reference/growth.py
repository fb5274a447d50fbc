"""A quick sign that an integral diverges, which quadrature takes long to find in several variables."""

from contextlib import suppress
from itertools import product
from random import Random

import sympy as sp

from birdsall.derive.records import Domains
from birdsall.proofs_checks.reference.arithmetic import UNDEFINED, Arithmetic, Number
from birdsall.proofs_checks.reference.calculator import Calculator, Values
from birdsall.proofs_checks.reference.integrator import MOST_DIMENSIONS
from birdsall.proofs_checks.reference.line import place

FARTHEST = 720  # e^720 is beyond the largest double
RAYS = 4  # in each direction


def grows_without_bound(formula: sp.Expr, limits: Domains, point: Values) -> bool:
    """Whether the mass per octave is still rising at the end of the doubles' range, along some ray.

    The rays are jittered, so that none runs along a ridge that narrows as it rises.
    """
    if not 1 < len(limits) <= MOST_DIMENSIONS or any(domain.integer for domain in limits.values()):
        return False
    calculator, source = Calculator(Arithmetic(FARTHEST // 2)), Random(0)
    arithmetic, log_size = calculator.arithmetic, calculator.log_size(formula, point)

    def height(places: list[float]) -> Number:
        values: dict[sp.Symbol, Number] = {}
        log = arithmetic.number(0)
        for (symbol, domain), u in zip(limits.items(), places, strict=True):
            low, high = (calculator.value(end, {**point, **values}) for end in (domain.low, domain.high))
            values[symbol], log_slope = place(arithmetic.number(u), low, high, arithmetic)
            log += log_slope
        return log + log_size(values)

    # Only rays on which every variable moves: at this precision a special function is quick only far out.
    for signs in list(product((1, -1), repeat=len(limits))) * RAYS:
        jitter = [source.uniform(-1, 1) for _ in signs]
        with suppress(*UNDEFINED):
            far = height([sign * FARTHEST + shift for sign, shift in zip(signs, jitter, strict=True)])
            if far > FARTHEST and far > height(
                [sign * FARTHEST / 2 + shift for sign, shift in zip(signs, jitter, strict=True)]
            ):
                return True
    return False
