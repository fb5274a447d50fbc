"""From ln l to a decision: Part I of the 1953 report, and Wald's sequential test."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from birdsall.derive.errors import DataError, ModelError
from birdsall.numeric.detection.cases import arguments
from birdsall.numeric.simulation.levels import side_of

if TYPE_CHECKING:
    from birdsall.api.detector import Detector
    from birdsall.derive.detection.equivalence import Equivalence

__all__ = ["SequentialTest", "Threshold", "k_equivalence", "posterior_probability"]

USUAL_RATES = (0.9, 0.7, 0.5, 0.3, 0.1, 0.03, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)  # of false alarms, in a table


def probability(name: str, given: float) -> float:
    if (array := arguments.probability(name, given)).ndim:
        raise ModelError(f"{name} must be one number, not {given!r:.80}")
    return float(array)


def _log_lrs(given: ArrayLike) -> NDArray[Any]:
    return arguments.numbers("ln l", given, "a number", lambda x: ~np.isnan(x), DataError)


def _plain(array: NDArray[Any]) -> Any:
    return array if array.ndim else array.item()


def posterior_probability(log_lr: ArrayLike, prior: ArrayLike = 0.5) -> Any:
    """P(signal | data) = P l / (P l + 1 - P), for the prior probability P of a signal (Eq. 1.2).

    >>> round(posterior_probability(math.log(3), prior=0.25), 12)
    0.5
    """
    log_lr, prior = _log_lrs(log_lr), arguments.probability("the prior probability", prior)
    arguments.shape_of(log_lr=log_lr, prior=prior)
    log_odds = log_lr + np.log(prior) - np.log1p(-prior)
    return _plain(np.exp(-np.logaddexp(0, -log_odds)))


@dataclass(frozen=True)
class Threshold:
    """Say "signal" if ln l is above `log_beta`, and with probability `split` if it is equal (Theorems 6, 7).

    >>> Threshold(2.0, split=0.25).probability([1.0, 2.0, 3.0])
    array([0.  , 0.25, 1.  ])
    """

    log_beta: float
    split: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.log_beta, numbers.Real) or math.isnan(self.log_beta):
            raise ModelError(f"a threshold on ln l must be a number, not {self.log_beta!r:.80}")
        if not (isinstance(self.split, numbers.Real) and 0 <= self.split <= 1):
            raise ModelError(f"split must be a probability, not {self.split!r:.80}")

    @classmethod
    def from_costs(
        cls,
        prior: float,
        false_alarm: float = 1.0,
        miss: float = 1.0,
        hit: float = 0.0,
        rejection: float = 0.0,
    ) -> Threshold:
        """The greatest expected value (Eq. 1.6), for the costs of the errors and the values of right answers.

        >>> round(math.exp(Threshold.from_costs(prior=0.2, miss=8).log_beta), 12)
        0.5
        """
        prior = probability("the prior probability", prior)
        stakes = {"rejection + false_alarm": (rejection, false_alarm), "hit + miss": (hit, miss)}
        for name, pair in stakes.items():
            if not (all(isinstance(part, numbers.Real) for part in pair) and 0 < sum(pair) < math.inf):
                raise ModelError(
                    f"{name} must be positive and finite, or one answer is best whatever the data;"
                    f" it is {pair[0]!r} + {pair[1]!r}"
                )
        log_stakes = math.log(rejection + false_alarm) - math.log(hit + miss)
        return cls(math.log1p(-prior) - math.log(prior) + log_stakes)

    def probability(self, log_lr: ArrayLike) -> Any:
        """The chance of saying "signal": 0, 1, or `split` on a tie."""
        return _plain(np.array([0.0, self.split, 1.0])[side_of(_log_lrs(log_lr), self.log_beta) + 1, ...])

    def decide(self, log_lr: ArrayLike, seed: int | np.random.Generator | None = None) -> Any:
        """True for "signal". Only a tie uses `seed`; one seed on every call would break all ties alike."""
        from birdsall.secondary.arguments import generator

        chance = np.asarray(self.probability(log_lr))
        return _plain(np.asarray(generator(seed).random(chance.shape) < chance))


class SequentialTest:
    """Wald's test: stop when ln l reaches ln((1 - miss)/pfa) or falls to ln(miss/(1 - pfa)).

    `decision` is None until then. `guarantee` says what the two rates promise for this pair of models.
    """

    def __init__(self, detector: Detector, pfa: float, miss: float) -> None:
        from birdsall.api.detector import require_detector

        require_detector(detector)
        self.pfa, self.miss = probability("pfa", pfa), probability("miss", miss)
        if pfa + miss >= 1:
            raise ModelError(f"pfa + miss must be below 1, which guessing achieves; it is {pfa + miss:g}")
        self.detector, self._state = detector, detector.empty
        self.lower, self.upper = math.log(miss) - math.log1p(-pfa), math.log1p(-miss) - math.log(pfa)
        self.count, self.log_lr = 0, 0.0
        self.decision: Literal["signal", "noise"] | None = None

    def __repr__(self) -> str:
        return f"<SequentialTest: {self.decision or 'undecided'} after {self.count} rows, ln l = {self.log_lr:.6g}>"

    def feed(self, data: Any) -> int:
        """Take rows up to the first crossing, and return how many that was."""
        return len(self._follow(data))

    def _follow(self, data: Any) -> NDArray[Any]:
        """ln l after each row that is taken."""
        if self.decision is not None:
            return np.zeros(0)
        path = self.detector.running(data, self._state)
        if path.ndim != 1:
            raise DataError(f"a sequential test follows one record, but the data have the shape {path.shape}")
        crossings = np.flatnonzero((path >= self.upper) | (path <= self.lower))
        if crossings.size:
            path = path[: crossings[0] + 1]
            self.decision = "signal" if path[-1] >= self.upper else "noise"
        else:
            self._state = self.detector.add(self._state, data)
        self.count += path.size
        self.log_lr = float(path[-1]) if path.size else self.log_lr
        return path

    @property
    def guarantee(self) -> str:
        """What is promised about the two error rates, in words."""
        signal, noise = self.detector.signal.spec, self.detector.noise.spec
        if noise.prior_key == "improper_prior":
            return "No error rate is guaranteed: an improper prior gives no distribution to average over."
        if not (signal.normalised and noise.normalised):
            return "No error rate is guaranteed: a `likelihood` is not known to be a density of the data."
        claims = []
        for error, log_bound, label, spec in (
            ("false alarm", -self.upper, "noise", noise),
            ("miss", self.lower, "signal", signal),
        ):
            names = ", ".join(symbol.name for symbol in spec.unknown)
            caveat = f" on average over the {label} prior, not for each value of {names}" if names else ""
            claims.append(f"P({error}) is at most {math.exp(log_bound):.4g}{caveat}.")
        return " ".join(claims)


def k_equivalence(first: Detector, second: Detector) -> Equivalence:
    """Whether two signal ensembles in one noise order all records alike (Appendix C of the 1953 report).

    The result's `verdict` is "equivalent", "not equivalent" or "not determined". The first two are proved.
    """
    from birdsall.api.detector import require_detector
    from birdsall.derive.detection.equivalence import equivalence

    for detector in (first, second):
        require_detector(detector)
    one, other = ((d.noise.derivation.formulas, d.noise.spec.digest) for d in (first, second))
    if one != other:
        raise ModelError("k-equivalence compares two signals in the same noise, but the noise models differ")
    return equivalence(first.ratio, second.ratio, [symbol.name for symbol in first.noise.spec.observed])
