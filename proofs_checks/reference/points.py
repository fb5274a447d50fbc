"""Seeded points inside domains. They are doubles, so that the kernels can be given the very same ones."""

import math
from collections.abc import Mapping
from random import Random
from typing import Any, Literal

import numpy as np
import sympy as sp

from birdsall.derive.records import Domains
from birdsall.proofs_checks.reference.arithmetic import UNDEFINED, Doubles
from birdsall.proofs_checks.reference.calculator import Calculator

Point = dict[sp.Symbol, float]
# simple: small whole numbers and halves. gentle: clear of the ends. wide: from 0.001 to 1000.
# corner: very near an end, or very far out.
Spread = Literal["simple", "gentle", "moderate", "wide", "corner"]

MOST_TRIES = 30
_SIMPLE = (1.0, 2.0, 3.0, 0.5, 4.0, 0.25, -1.0, 0.75, -2.0, 0.0, -0.5)


class Sampler:
    """A reproducible source of points."""

    def __init__(self, seed: int = 0) -> None:
        self.source = Random(seed)
        self.calculator = Calculator(Doubles())

    def point(self, domains: Domains, given: Mapping[sp.Symbol, float], spread: Spread) -> Point | None:
        """`given`, with a value for each further symbol of `domains`. None if they seem to leave no room."""
        for _ in range(MOST_TRIES):
            point = dict(given)
            for symbol, domain in domains.items():
                ends = self.ends(domains, symbol, point)
                if ends is None:
                    break
                if symbol not in given:
                    point[symbol] = (self._whole if domain.integer else self._real)(*ends, spread)
                elif not ends[0] <= point[symbol] <= ends[1]:
                    break
            else:
                return point
        return None

    def is_inside(self, domains: Domains, point: Point) -> bool:
        """Whether each symbol's value lies in its domain, ends included."""
        ranges = ((point[symbol], self.ends(domains, symbol, point)) for symbol in domains)
        return all(ends is not None and ends[0] <= value <= ends[1] for value, ends in ranges)

    def ends(self, domains: Domains, symbol: sp.Symbol, point: Point) -> tuple[float, float] | None:
        """The ends of a symbol's domain, unless it is empty there."""
        domain = domains[symbol]
        try:
            low, high = (float(self.calculator.value(end, point)) for end in (domain.low, domain.high))
        except UNDEFINED:
            return None
        if domain.integer:
            low = low if math.isinf(low) else float(math.ceil(low))
            high = high if math.isinf(high) else float(math.floor(high))
        return (low, high) if low < high or (domain.integer and low == high) else None

    def _whole(self, low: float, high: float, spread: Spread) -> float:
        far = int(10 ** self.source.uniform(0, 2.3))
        reach = {"simple": 3, "wide": far, "corner": far}.get(spread, 7)
        if math.isinf(low):
            low = -(reach // 2) if math.isinf(high) else high - reach
        if high - low > 64:
            high = low + reach
        return float(self.source.randint(int(low), int(high)))

    def _real(self, low: float, high: float, spread: Spread) -> float:
        uniform = self.source.uniform
        if spread == "simple" and (fitting := [value for value in _SIMPLE if low < value < high]):
            return self.source.choice(fitting[:4] if low >= 0 else fitting)
        step = {"gentle": uniform(1.2, 4), "wide": 10 ** uniform(-3, 3)}.get(spread, uniform(0.2, 4))
        if spread == "corner":
            step, spread = 10 ** (uniform(2, 7) * self.source.choice((-1, 1))), "wide"
        if math.isinf(low) and math.isinf(high):
            value = step * self.source.choice((-1, 1)) if spread == "wide" else uniform(-2.5, 2.5)
        elif math.isinf(low) or math.isinf(high):
            end, direction = (high, -1) if math.isinf(low) else (low, 1)
            value = end + direction * step * max(1.0, abs(end) * 1e-6)
        else:
            share = {"gentle": uniform(0.3, 0.7), "wide": step / (1 + step)}.get(spread, uniform(0.05, 0.95))
            value = low + (high - low) * share
        short = float(f"{value:.4g}")
        return short if low < short < high else value


def shown(point: Mapping[sp.Symbol, Any]) -> str:
    """A point for a message."""
    return ", ".join(f"{symbol.name} = {number(value)}" for symbol, value in point.items())


def number(value: Any) -> str:
    """A number or an array, as a user would type it."""
    return str(np.asarray(value).tolist()).removesuffix(".0")
