"""Weighted values of ln l, and the probability of passing a threshold that they support."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate

import numpy as np
from scipy.special import betaincinv

from birdsall.numeric.quadrature.line.integrand import Array
from birdsall.numeric.simulation.levels import Level, side_of


@dataclass(frozen=True)
class Sample:
    """Records that come in `size` independent families. The mean of a family's weights is a probability.

    A family is one record, unless that record was split. Those that can pass no threshold may be left out.
    """

    method: str
    size: int
    log_lr: Array
    weight: Array
    family: Array
    inverse_weights: bool = False  # each weight is 1/l

    @staticmethod
    def joined(parts: Sequence[Sample]) -> Sample:
        *starts, size = accumulate((part.size for part in parts), initial=0)
        return replace(
            parts[0],
            size=size,
            log_lr=np.concatenate([part.log_lr for part in parts]),
            weight=np.concatenate([part.weight for part in parts]),
            family=np.concatenate([part.family + start for part, start in zip(parts, starts, strict=True)]),
        )

    @cached_property
    def _tail(self) -> tuple[Array, Array]:
        order = np.argsort(-self.log_lr)
        return self.log_lr[order], np.cumsum(self.weight[order]) / self.size

    def level(self, rate: float) -> Level | None:
        """The threshold that is passed at this rate, or None if the whole sample weighs less."""
        values, tail = self._tail
        if (place := np.searchsorted(tail, rate)) == len(tail):
            return None
        side = side_of(self.log_lr, values[place])
        above, on = (self.weight[side == which].sum() / self.size for which in (1, 0))
        # One family is no evidence of an atom, and a coin that is never tossed would only puzzle.
        split = np.clip((rate - above) / on, 0, 1) if np.ptp(self.family[side == 0]) else 1.0
        return Level(float(values[place]), float(split))

    def estimate(self, level: Level) -> Estimate:
        side = side_of(self.log_lr, level.log_beta)
        reached = np.flatnonzero(side >= 0)
        weights = self.weight[reached]
        shares = np.bincount(self.family[reached], weights * np.where(side[reached], 1, level.split))
        total, squares = float(shares.sum()), float(shares @ shares)
        heaviest = float(weights.max()) if reached.size else 1.0
        if self.inverse_weights:
            heaviest = math.exp(min(-level.log_beta, 300))
        variance = max(squares - total**2 / self.size, 0) / (self.size * (self.size - 1))
        effective = total**2 / squares if squares else 0.0
        return Estimate(level, min(total / self.size, 1.0), variance, heaviest / self.size, effective, self)


@dataclass(frozen=True)
class Estimate:
    level: Level
    value: float
    variance: float
    unseen: float  # what one more record above the threshold could add: the sample cannot rule that out
    effective_size: float  # the number of equal weights that would give the same accuracy
    sample: Sample = field(repr=False)

    @property
    def error(self) -> float:
        """The standard error, relative to the value."""
        return math.hypot(math.sqrt(self.variance), self.unseen) / self.value if self.value else math.inf

    def size_for(self, error: float) -> float:
        """The number of families that would bring the relative error down to this."""
        if not self.value:
            return self.sample.size / error**2
        spread, unseen = self.variance / (self.value * error) ** 2, self.unseen / (self.value * error)
        return self.sample.size * (spread / 2 + math.hypot(spread / 2, unseen))

    def interval(self, confidence: float) -> tuple[float, float]:
        """Quantiles of beta distributions with the estimate's moments, allowing for one unseen record.

        With equal weights this is all but Clopper and Pearson's interval.
        """
        tail, unseen = (1 - confidence) / 2, min(self.unseen, 0.5)

        def quantile(mean: float, variance: float, probability: float) -> float:
            count = mean * (1 - mean) / variance if variance else 0.0
            return float(betaincinv(mean * count, (1 - mean) * count, probability)) if count else mean

        low, high = (unseen * share for share in (self.value, 1 - self.value))
        return (
            quantile(self.value - low, self.variance + low**2, tail),
            quantile(self.value + high, self.variance + high**2, 1 - tail),
        )
