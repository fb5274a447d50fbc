"""The cases whose likelihood ratio combines m independent channels, and whose ROC has no closed form."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, ndtri_exp

from birdsall.derive.errors import AccuracyError, ModelError
from birdsall.numeric.detection import sums
from birdsall.numeric.detection.arrays import Floats
from birdsall.numeric.detection.cases.arguments import (
    Values,
    count,
    numbers,
    operating_point,
    plain,
    shape_of,
)
from birdsall.numeric.detection.cases.case import Case
from birdsall.numeric.detection.cases.energy import Broadband, UnknownPhase
from birdsall.numeric.detection.cases.known import KnownSignal
from birdsall.numeric.detection.gamma import log_0f1
from birdsall.numeric.detection.near_chance import is_near_chance


@dataclass(frozen=True, eq=False)
class _Channels(Case):
    _kind: ClassVar[sums.Kind]
    _most_count = 1e100  # the index has a closed form for any m
    m: Any
    d: Any

    @classmethod
    @abstractmethod
    def _bounds(cls, pfa: float, pd: float, m: int) -> tuple[Values, Values]:
        """The d needed by a receiver that knows more than this one, and by one that is worse."""

    @classmethod
    def required_d(cls, pfa: ArrayLike, pd: ArrayLike, m: ArrayLike) -> Values:
        """The total d at which the optimum receiver reaches this point."""
        m = count("m", m, cls._most_count)
        pfa, pd = operating_point(pfa, pd, m=m)
        if np.any(is_near_chance(pfa, pd, 1e-3) & (pd > pfa)):
            raise AccuracyError("pd is too close to pfa for the required d to be found within 1e-6")
        return plain(np.vectorize(cls._required_d, "d")(pfa, pd, m))

    @classmethod
    def _required_d(cls, pfa: float, pd: float, m: float) -> float:
        from scipy.optimize import brentq

        if pd == pfa:
            return 0.0
        sums.refuse_out_of_range(int(m), 1.0)

        def shortfall(dprime: float) -> float:  # in normal deviates, which are nearly linear in d'
            return float(ndtri_exp(cls(m, dprime**2).log_miss(pfa)) + ndtri(pd))

        low, high = map(math.sqrt, cls._bounds(pfa, pd, int(m)))
        return float(
            brentq(shortfall, 0.999 * low, 1.001 * high, xtol=1e-300, rtol=1e-11 if m <= 2 else 1e-8) ** 2
        )

    def _by_curve(
        self, points: Floats, answer: Callable[[int, float, Floats], Floats], silent: Any
    ) -> Floats:
        """`answer(m, d, points)` once for each distinct curve, and `silent` where there is no signal."""
        m, d, points, silent = np.broadcast_arrays(np.asarray(self.m, float), self.d, points, silent)
        result = np.array(silent, float)
        for size, energy in sorted(set(np.broadcast(self.m, self.d))):
            if energy > 0 and (here := (m == size) & (d == energy)).any():
                result[here] = answer(int(size), float(energy), points[here])
        return result

    def _along(self, quantity: Callable[[sums.Curve, Floats], Floats], pfa: Floats, silent: Any) -> Floats:
        kind = type(self)._kind
        return self._by_curve(pfa, lambda m, d, at: quantity(sums.curve(kind, m, d, at.min()), at), silent)

    def _pd(self, pfa: Floats) -> Floats:
        return self._along(sums.Curve.pd, pfa, pfa)

    def _log_miss(self, pfa: Floats) -> Floats:
        return self._along(sums.Curve.log_miss, pfa, np.log1p(-pfa))

    def _log_beta(self, pfa: Floats) -> Floats:
        return self._along(sums.Curve.log_beta, pfa, 0.0)

    def _pfa(self, log_beta: Floats) -> Floats:
        kind = type(self)._kind
        return self._by_curve(log_beta, lambda m, d, at: sums.false_alarms(kind, m, d, at), 0.0)


class PulseTrain(_Channels):
    """m pulses that share the energy d equally, each with a phase of its own: l is a product of Bessel I0.

    >>> round(PulseTrain(m=10, d=60).pd(1e-6), 4)
    0.844
    """

    name = "pulse-train"
    _kind = sums.pulses

    @classmethod
    def _bounds(cls, pfa: float, pd: float, m: int) -> tuple[Values, Values]:
        return UnknownPhase.required_d(pfa, pd), Broadband.required_d(pfa, pd, m)

    def _index(self) -> Any:
        return self.m * log_0f1(1.0, np.square(self.d / (2 * self.m)))[0]


class _OneOfMany(_Channels):
    _single: ClassVar[type[KnownSignal | UnknownPhase]]

    @classmethod
    def index_with_priors(cls, d: ArrayLike, priors: ArrayLike) -> Values:
        """The index where the signals have these probabilities, along the last axis: 1/m becomes sum(p^2)."""
        chances = np.atleast_1d(numbers("priors", priors, "a probability", lambda p: (p >= 0) & (p <= 1)))
        if np.any(np.abs(chances.sum(axis=-1) - 1) > 1e-9):
            raise ModelError("priors must add up to 1 along their last axis")
        single, coincidence = cls._single(d).index, np.square(chances).sum(axis=-1)
        shape_of(d=single, priors=coincidence)
        return plain(_diluted(single, coincidence))

    @classmethod
    def _bounds(cls, pfa: float, pd: float, m: int) -> tuple[Values, Values]:
        # Testing each channel at pfa/m does at least this well.
        return cls._single.required_d(pfa, pd), cls._single.required_d(max(pfa / m, math.ulp(0)), pd)

    def _index(self) -> Any:
        return _diluted(self._single(self.d).index, 1 / self.m)


def _diluted(index: Values, coincidence: Values) -> Any:
    """ln(1 + coincidence*(exp(index) - 1))."""
    moderate = np.log1p(coincidence * np.expm1(np.minimum(index, 700)))
    return np.where(index < 700, moderate, index + np.log(coincidence))


class Orthogonal(_OneOfMany):
    """One of m equally likely orthogonal signals, each known exactly and of energy d.

    >>> round(Orthogonal(m=1000, d=16).pd(0.01), 6)
    0.402548
    """

    name = "orthogonal"
    _kind = sums.known_signals
    _single = KnownSignal


class OrthogonalUnknownPhase(_OneOfMany):
    """One of m equally likely orthogonal signals of energy d, each with a uniform carrier phase."""

    name = "orthogonal-unknown-phase"
    _kind = sums.unknown_phases
    _single = UnknownPhase
