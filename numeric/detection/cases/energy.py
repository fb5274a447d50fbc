"""The cases whose optimum receiver measures energy. Under noise that is gamma, with shape m and scale 1."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from birdsall.derive.errors import AccuracyError
from birdsall.numeric.detection import gamma
from birdsall.numeric.detection.arrays import Floats
from birdsall.numeric.detection.cases.arguments import Values, count, operating_point, plain
from birdsall.numeric.detection.cases.case import Case
from birdsall.numeric.detection.contour import LARGEST, deviance
from birdsall.numeric.detection.gamma import LOWER, UPPER, Level
from birdsall.numeric.detection.near_chance import refined


def _false_alarms(m: Values, level: Level, size: Floats) -> Floats:
    """The tail at a level that was computed from terms of this size, if their rounding leaves it accurate."""
    y = np.clip(level.y, 1 / LARGEST, LARGEST)
    found = gamma.tail(m, 0.0, Level(y, np.where(y == level.y, level.excess, y - m)), UPPER)
    pfa: Floats = np.exp(found.log)
    hazard = np.exp(np.where(pfa > 0, found.log_density - found.log, -np.inf))
    if np.any((y == level.y) & (1e-15 * np.minimum(size, LARGEST) * hazard > 1e-10)):
        raise AccuracyError("with so many samples, log_beta does not fix Pfa to 1e-10 in double precision")
    return pfa


class _SteadySignal(Case):
    """A signal of fixed energy, in a direction that is uniform over m complex samples."""

    m: Any

    @classmethod
    def _required_d(cls, pfa: ArrayLike, pd: ArrayLike, m: Floats | float) -> Values:
        pfa, pd = operating_point(pfa, pd, m=m)

        def log_slope(lam: Floats, m: Floats, y: Floats, excess: Floats) -> Floats:
            return gamma.tail(m, lam, Level(y, excess), UPPER).log_slope

        level = gamma.quantile(m, pfa)
        return plain(2 * refined(gamma.noncentrality(m, level, pd), pfa, pd, log_slope, m, *level))

    def threshold(self, pfa: ArrayLike) -> Values:
        """The threshold on the sum of |x|^2 over the m complex samples, in units of one's noise variance."""
        rate = self._rate(pfa)
        return plain(gamma.quantile(self.m, rate).y + np.zeros_like(self.d))

    def _pd(self, pfa: Floats) -> Any:
        return np.exp(gamma.log_tail(self.m, self.d / 2, gamma.quantile(self.m, pfa), UPPER))

    def _log_miss(self, pfa: Floats) -> Any:
        return gamma.log_tail(self.m, self.d / 2, gamma.quantile(self.m, pfa), LOWER)

    def _log_beta(self, pfa: Floats) -> Any:
        return gamma.log_density_ratio(self.m, self.d / 2, gamma.quantile(self.m, pfa))

    def _pfa(self, log_beta: Floats) -> Any:
        log = log_beta + self.d / 2
        w = gamma.inverse_log_0f1(self.m, np.clip(log, 1e-300, LARGEST))
        y = np.where(log > 0, 2 * w / self.d, 0.0)
        return _false_alarms(self.m, Level(y, y - self.m), y)

    def _index(self) -> Any:
        return gamma.log_0f1(self.m, np.square(self.d / 2))[0]


@dataclass(frozen=True, eq=False)
class UnknownPhase(_SteadySignal):
    """A signal known except for its carrier phase, which is uniform (Sec. 4.3). Pd is Marcum's Q.

    >>> round(UnknownPhase.required_d(pfa=1e-6, pd=0.9), 6)
    41.627373
    """

    name = "unknown-phase"
    m = 1
    d: Any

    @classmethod
    def required_d(cls, pfa: ArrayLike, pd: ArrayLike) -> Values:
        """The d at which the optimum receiver reaches this point."""
        return cls._required_d(pfa, pd, 1.0)

    def _area(self) -> Any:
        return 1 - np.exp(-self.d / 4) / 2


@dataclass(frozen=True, eq=False)
class Broadband(_SteadySignal):
    """The square-law sum over m complex samples, for a steady signal whose total is d.

    >>> round(Broadband(m=10, d=600).log_miss(1e-6), 6)
    -149.109728
    """

    name = "broadband"
    m: Any
    d: Any

    @classmethod
    def required_d(cls, pfa: ArrayLike, pd: ArrayLike, m: ArrayLike) -> Values:
        """The total d at which the receiver reaches this point."""
        return cls._required_d(pfa, pd, count("m", m))


@dataclass(frozen=True, eq=False)
class NoiseLike(Case):
    """n real samples of variance N under noise and N + S under signal, where snr = S/N (Sec. 4.4).

    >>> round(NoiseLike(n=100, snr=0.5).pd(0.01), 6)
    0.740174
    """

    name = "noise-like"
    n: Any
    snr: Any

    @property
    def d(self) -> Values:
        """2E/N0 for the signal's mean energy, which is n*snr."""
        return plain(self.n * self.snr)

    @classmethod
    def required_snr(cls, pfa: ArrayLike, pd: ArrayLike, n: ArrayLike) -> Values:
        """The S/N at which the optimum receiver reaches this point."""
        m = count("n", n) / 2
        pfa, pd = operating_point(pfa, pd, n=m)

        def log_slope(snr: Floats, m: Floats, y: Floats, excess: Floats) -> Floats:
            level = _in_signal_units(m, snr, Level(y, excess))
            log: Floats = gamma.tail(m, 0.0, level, UPPER).log_density + np.log(level.y / (1 + snr))
            return log

        high, low = gamma.quantile(m, pfa), gamma.quantile(m, pd)
        gap = np.where(high.y < m / 2, high.y - low.y, high.excess - low.excess)
        return plain(refined(gap / low.y, pfa, pd, log_slope, m, *high))

    @classmethod
    def required_d(cls, pfa: ArrayLike, pd: ArrayLike, n: ArrayLike) -> Values:
        """n times `required_snr`."""
        return plain(count("n", n) * cls.required_snr(pfa, pd, n))

    def threshold(self, pfa: ArrayLike) -> Values:
        """The threshold on the sum of x^2 over the n samples, in units of N."""
        rate = self._rate(pfa)
        return plain(2 * gamma.quantile(self.n / 2, rate).y + np.zeros_like(self.snr))

    def _log_tail(self, pfa: Floats, side: float) -> Floats:
        m = self.n / 2
        return gamma.log_tail(m, 0.0, _in_signal_units(m, self.snr, gamma.quantile(m, pfa)), side)

    def _pd(self, pfa: Floats) -> Any:
        return np.exp(self._log_tail(pfa, UPPER))

    def _log_miss(self, pfa: Floats) -> Any:
        return self._log_tail(pfa, LOWER)

    def _line(self) -> tuple[Any, Any]:
        """ln l is slope*(y - n/2) - offset."""
        slope = self.snr / (1 + self.snr)
        return slope, self.n / 2 * np.vectorize(deviance, "d")(-slope, 1 / (1 + self.snr))

    def _log_beta(self, pfa: Floats) -> Any:
        slope, offset = self._line()
        return slope * gamma.quantile(self.n / 2, pfa).excess - offset

    def _pfa(self, log_beta: Floats) -> Any:
        m, (slope, offset) = self.n / 2, self._line()
        excess = (log_beta + offset) / slope
        return _false_alarms(m, Level(m + excess, excess), offset / slope + np.abs(excess))

    def _index(self) -> Any:
        snr = np.minimum(self.snr, 1.0)
        with np.errstate(divide="ignore"):
            return -self.n / 2 * np.where(snr < 0.5, np.log1p(-snr * snr), np.log((1 - snr) * (1 + snr)))


def _in_signal_units(m: Floats, snr: Floats, level: Level) -> Level:
    return Level(level.y / (1 + snr), (level.excess - m * snr) / (1 + snr))
