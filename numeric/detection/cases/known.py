"""The signal known exactly (Sec. 4.2)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, ndtr, ndtri

from birdsall.numeric.detection.arrays import Floats
from birdsall.numeric.detection.cases.arguments import Values, operating_point, plain
from birdsall.numeric.detection.cases.case import Case
from birdsall.numeric.detection.near_chance import refined


@dataclass(frozen=True, eq=False)
class KnownSignal(Case):
    """ln l is normal, with variance d and mean -d/2 under noise or d/2 under signal.

    >>> round(KnownSignal(d=4).pd(0.1), 4)
    0.7638
    """

    name = "known-signal"
    d: Any

    @classmethod
    def required_d(cls, pfa: ArrayLike, pd: ArrayLike) -> Values:
        """The d at which the optimum receiver reaches this point."""
        pfa, pd = operating_point(pfa, pd)

        def log_slope(dprime: Floats, deviate: Floats) -> Floats:
            return -((dprime + deviate) ** 2 + np.log(2 * np.pi)) / 2  # type: ignore[no-any-return]

        deviate = ndtri(pfa)
        return plain(refined(ndtri(pd) - deviate, pfa, pd, log_slope, deviate) ** 2)

    def _pd(self, pfa: Floats) -> Any:
        return np.exp(log_ndtr(np.sqrt(self.d) + ndtri(pfa)))

    def _log_miss(self, pfa: Floats) -> Any:
        return log_ndtr(-ndtri(pfa) - np.sqrt(self.d))

    def _log_beta(self, pfa: Floats) -> Any:
        return -ndtri(pfa) * np.sqrt(self.d) - self.d / 2

    def _pfa(self, log_beta: Floats) -> Any:
        return np.exp(log_ndtr(-(log_beta + self.d / 2) / np.sqrt(self.d)))

    def _area(self) -> Any:
        return ndtr(np.sqrt(self.d / 2))

    def _index(self) -> Any:
        return np.copy(self.d)
