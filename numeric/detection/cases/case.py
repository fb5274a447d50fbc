"""What every case of Part II offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from birdsall.numeric.detection.arrays import Floats
from birdsall.numeric.detection.cases.arguments import (
    MOST_SAMPLES,
    Values,
    count,
    operating_point,
    plain,
    probability,
    real,
    shape_of,
    strength,
)
from birdsall.numeric.detection.cases.units import to_db, to_dprime

if TYPE_CHECKING:
    from birdsall.derive.detection.record import CaseFormulas


@dataclass(frozen=True, eq=False)
class Case(ABC):
    """The optimum receiver for one ensemble of signals in white Gaussian noise, with d = 2E/N0.

    A case's last field is the signal's strength, and any other is a count. Fields and arguments broadcast.
    """

    name: ClassVar[str]
    _most_count: ClassVar[float] = MOST_SAMPLES

    if TYPE_CHECKING:

        @property
        def d(self) -> Any: ...

    def __post_init__(self) -> None:
        *counts, last = self._fields
        checked = {name: count(name, getattr(self, name), self._most_count) for name in counts}
        checked[last] = strength(last, getattr(self, last))
        shape_of(**checked)
        for name, array in checked.items():
            kept = array.copy()
            kept.flags.writeable = False
            single = int if name in counts else float
            object.__setattr__(self, name, kept if kept.ndim else single(kept))

    def pd(self, pfa: ArrayLike) -> Values:
        """The probability of detection at this probability of false alarm."""
        return plain(self._pd(self._rate(pfa)))

    def log_miss(self, pfa: ArrayLike) -> Values:
        """ln(1 - Pd), accurate where Pd rounds to 1."""
        return plain(self._log_miss(self._rate(pfa)))

    def log_beta(self, pfa: ArrayLike) -> Values:
        """The threshold on ln l that gives this probability of false alarm. Its exp is the ROC's slope."""
        return plain(self._log_beta(self._rate(pfa)))

    def pfa(self, log_beta: ArrayLike) -> Values:
        """The probability under noise that ln l is at least this threshold."""
        threshold = real("log_beta", log_beta)
        shape_of(**self._fields, log_beta=threshold)
        *_, (name, value) = self._fields.items()
        silent = np.equal(value, 0)  # then l is 1, whatever is received
        audible = replace(self, **{name: np.where(silent, 1.0, value)})
        with np.errstate(over="ignore"):
            return plain(np.where(silent, threshold <= 0, audible._pfa(np.where(silent, -np.inf, threshold))))

    @property
    def area(self) -> Values:
        """The area under the ROC, which is the share of right answers in a two-interval forced choice."""
        return plain(self._area())

    @property
    def index(self) -> Values:
        """ln(1 + Var l) under noise (Eq. 4.94). For a known signal it is d."""
        return plain(self._index())

    @property
    def db(self) -> Values:
        return to_db(self.d)

    @property
    def dprime(self) -> Values:
        """sqrt(d), which is the d' of a receiver that knows the signal exactly."""
        return to_dprime(self.d)

    def rating(self, pfa: ArrayLike, pd: ArrayLike) -> Values:
        """The energy in dB that a receiver wastes if it reaches only this point with this signal (Sec. 1.6)."""
        pfa, pd = operating_point(pfa, pd, **self._fields)
        *counts, _ = self._fields.values()
        required: Any = self.required_d  # type: ignore[attr-defined]
        with np.errstate(divide="ignore", invalid="ignore"):
            needed = required(pfa, pd, *counts)
            return plain(np.where(needed == self.d, 0.0, 10 * np.log10(np.divide(self.d, needed))))

    @property
    def formulas(self) -> CaseFormulas:
        """ln l, its laws, Pfa, Pd and the index as SymPy expressions, with the steps that derive them."""
        from birdsall.derive.detection.cases import DERIVATIONS

        return DERIVATIONS[self.name]()

    @property
    def _fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _rate(self, pfa: ArrayLike) -> Floats:
        rate = probability("pfa", pfa)
        shape_of(**self._fields, pfa=rate)
        return rate

    def _area(self) -> ArrayLike:
        # Against the normal deviate of Pfa an ROC is smooth, so the trapezoid rule converges geometrically.
        deviates = np.linspace(-7, 7, 57)
        weights = np.exp(-(deviates**2) / 2)
        pfa = ndtr(deviates).reshape(-1, *(1 for _ in shape_of(**self._fields)))
        miss: Floats = np.tensordot(weights / weights.sum(), np.exp(self._log_miss(pfa)), 1)
        return 1 - miss

    @abstractmethod
    def _pd(self, pfa: Floats) -> ArrayLike: ...

    @abstractmethod
    def _log_miss(self, pfa: Floats) -> ArrayLike: ...

    @abstractmethod
    def _log_beta(self, pfa: Floats) -> ArrayLike: ...

    @abstractmethod
    def _pfa(self, log_beta: Floats) -> ArrayLike: ...

    @abstractmethod
    def _index(self) -> ArrayLike: ...
