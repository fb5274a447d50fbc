"""How well any detector does, by seeded simulation from its two models."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from birdsall.api.detector import Detector, require_detector
from birdsall.api.model import Model, require_model
from birdsall.decisions import USUAL_RATES, Threshold, probability
from birdsall.derive.errors import AccuracyError, ModelError
from birdsall.derive.shapes.complex_numbers import joined
from birdsall.display import pretty, roc_text
from birdsall.numeric.detection.cases import arguments
from birdsall.numeric.simulation.estimates.sample import Estimate
from birdsall.numeric.simulation.estimates.splitting import RAREST
from birdsall.numeric.simulation.estimates.tails import WIDEST, WIDEST_WEIGHTED, Tails
from birdsall.numeric.simulation.levels import Level, Target
from birdsall.numeric.simulation.records.scene import Scene, require_whole
from birdsall.numeric.simulation.scores import Scores

__all__ = ["Point", "Rate", "Roc", "operating_point", "rate", "records", "roc"]

MOST_POINTS = 1000
_MOST_VALUES = 1 << 27  # that `records` returns at once
_WORK = 5e8  # at an effort of 1, in draws: about twenty seconds of one core


@dataclass(frozen=True)
class Rate:
    """The probability of saying "signal", with its interval and its relative standard error."""

    value: float
    low: float
    high: float
    error: float
    effective_size: float
    method: str


@dataclass(frozen=True)
class Point:
    """One point of an ROC. `error`, `effective_size` and `method` describe the estimate of Pfa.

    The interval for Pfa is for the true rate of this threshold. If a Pfa was asked for, the interval for Pd
    is for the true curve at that Pfa, so it includes the doubt about the threshold.
    """

    threshold: Threshold
    pfa: float
    pfa_low: float
    pfa_high: float
    pd: float
    pd_low: float
    pd_high: float
    error: float
    effective_size: float
    method: str


@dataclass(frozen=True)
class Roc:
    """The points in the order asked, and the usual rates that were left out for want of support."""

    n: int
    confidence: float
    points: tuple[Point, ...]
    refused: tuple[float, ...] = ()

    def __iter__(self) -> Iterator[Point]:
        return iter(self.points)

    def __str__(self) -> str:
        return roc_text([self])

    _repr_pretty_ = pretty

    @property
    def curve(self) -> tuple[NDArray[Any], ...]:
        """(pfa, pd, pfa_low, pfa_high), as `birdsall.plots.roc` takes it."""
        names = ("pfa", "pd", "pfa_low", "pfa_high")
        return tuple(np.array([getattr(point, name) for point in self.points]) for name in names)


class _Trial:
    """A detector, a scene, and the settings that `roc` describes."""

    def __init__(
        self,
        detector: Detector,
        n: int | None,
        *,
        covariates: Any = None,
        truth: Mapping[str, Any] | None = None,
        seed: int = 0,
        error: float = 0.05,
        confidence: float = 0.95,
        effort: float = 1.0,
    ) -> None:
        require_detector(detector)
        self.detector, self.confidence = detector, probability("confidence", confidence)
        if probability("error", error) > WIDEST_WEIGHTED:
            raise ModelError(f"error must be at most {WIDEST_WEIGHTED}: a smaller sample cannot judge itself")
        if not (isinstance(effort, (int, float)) and 0 < effort < math.inf):
            raise ModelError(f"effort must be a positive number, not {effort!r}")
        models = {"signal": detector.signal, "noise": detector.noise}
        self._detectors = {detector.tolerance: detector}
        self.scene = Scene(models, n, covariates, truth)
        self._error, self._budget = error, effort * _WORK
        streams = np.random.default_rng(require_whole("seed", seed, 0)).spawn(2)
        self._streams = dict(zip(models, streams, strict=True))

    def scores(self, side: str, as_modelled: bool = False) -> Scores:
        source = self.scene.source(side, as_modelled)
        return Scores(source, self.scene.covariates, self.detector.ratio, self._log_lr)

    def _log_lr(self, data: Any, tolerance: float) -> Any:
        """To no more digits than the simulation needs, which keeps far more records in doubles."""
        if tolerance not in self._detectors:
            self._detectors[tolerance] = Detector(self.detector.signal, self.detector.noise, tolerance)
        return self._detectors[tolerance].log_lr(data)

    def tails(self, side: str, targets: Iterable[Target]) -> dict[Target, Estimate]:
        linked = None
        if side == "noise" and not self.scene.truth["noise"]:
            with suppress(ModelError):  # Theorem 8 needs the signal's whole prior, which may not be drawable
                linked = self.scores("signal", as_modelled=True)
        tails = Tails(self.scores(side), self._streams[side], self._error, self._budget)
        return tails.estimate(list(dict.fromkeys(targets)), linked)


def roc(
    detector: Detector,
    n: int | None = None,
    *,
    pfa: ArrayLike | None = None,
    thresholds: Any = None,
    **settings: Any,
) -> Roc:
    """The ROC for records of `n` rows: at each `pfa`, or at each threshold on ln l, or at the usual rates.

    A point that was asked for and that the sample cannot support raises AccuracyError. The settings are:

    - `covariates`: a mapping or data frame, the same in every record. Its length serves for `n`.
    - `truth`: true values for unknowns or known constants, as "rate" or "noise.rate".
    - `seed` (0), `confidence` (0.95), and `error` (0.05): the relative standard error to aim for.
    - `effort` (1): a multiple of the most work that will be spent on it.
    """
    if pfa is not None and thresholds is not None:
        raise ModelError("give either pfa or thresholds, not both")
    targets: list[Target]
    if thresholds is None:
        targets = [float(p) for p in arguments.probability("pfa", USUAL_RATES if pfa is None else pfa).flat]
    else:
        targets = [_level(each) for each in np.ravel(np.array(thresholds, object))]
    if not 0 < len(targets) <= MOST_POINTS:
        raise ModelError(f"an ROC takes from 1 to {MOST_POINTS} points, not {len(targets)}")
    if any(isinstance(target, float) and target < RAREST for target in targets):
        raise AccuracyError(f"simulation does not reach a Pfa below {RAREST:g}")
    trial = _Trial(detector, n, **settings)
    trial.scores("signal")  # a model that cannot be simulated is refused before any work
    alarms = trial.tails("noise", targets)
    refused = [target for target in targets if target not in alarms or alarms[target].error > WIDEST]
    if refused and (pfa is not None or thresholds is not None or len(refused) == len(targets)):
        raise _unsupported(refused)
    kept = [target for target in targets if target not in refused]
    hits = trial.tails("signal", [alarms[target].level for target in kept])
    points = (_point(t, alarms[t], hits[alarms[t].level], trial.confidence) for t in kept)
    rates = tuple(target for target in refused if isinstance(target, float))
    return Roc(trial.scene.rows, trial.confidence, tuple(points), rates)


def operating_point(detector: Detector, pfa: float, n: int | None = None, **settings: Any) -> Point:
    """The threshold for one false-alarm rate, and how well it does. The settings are those of `roc`."""
    return roc(detector, n, pfa=probability("pfa", pfa), **settings).points[0]


def rate(
    detector: Detector,
    threshold: Threshold | float,
    n: int | None = None,
    *,
    under: Literal["signal", "noise"],
    **settings: Any,
) -> Rate:
    """Pd or Pfa alone at one threshold, as for a sweep over `truth`. The settings are those of `roc`."""
    if under not in ("signal", "noise"):
        raise ModelError(f'under must be "signal" or "noise", not {under!r}')
    trial, level = _Trial(detector, n, **settings), _level(threshold)
    found = trial.tails(under, [level])[level]
    low, high = found.interval(trial.confidence)
    if found.error > WIDEST:
        raise _unsupported([level], f" (it is below {high:.2g})")
    return Rate(found.value, low, high, found.error, found.effective_size, found.sample.method)


def records(
    model: Model,
    count: int,
    n: int | None = None,
    *,
    covariates: Any = None,
    truth: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> dict[str, NDArray[Any]]:
    """`count` records of `n` rows, ready for a detector. Each draws the unknowns not in `truth`."""
    require_model(model)
    scene = Scene({"": model}, n, covariates, truth)
    source, rng = scene.source(""), np.random.default_rng(require_whole("seed", seed, 0))
    count = require_whole("count", count, 1, _MOST_VALUES // source.width)
    drawn = source(rng.standard_normal((count, source.width)))
    return joined({**scene.covariates, **{name: np.array(column) for name, column in drawn.items()}})


def _level(given: Any) -> Level:
    threshold = given if isinstance(given, Threshold) else Threshold(given)
    return Level(float(threshold.log_beta), float(threshold.split))


def _unsupported(targets: list[Target], bound: str = "") -> AccuracyError:
    names = (f"ln l = {t.log_beta:.6g}" if isinstance(t, Level) else f"Pfa = {t:g}" for t in targets)
    return AccuracyError(
        f"the simulation cannot support {', '.join(names)}: too few records pass to fix the rate within"
        f" {WIDEST:.0%}{bound}. It may lie beyond the largest ln l, or below {RAREST:g}; if not, raise the effort"
    )


def _point(target: Target, alarm: Estimate, hit: Estimate, confidence: float) -> Point:
    (pfa_low, pfa_high), (pd_low, pd_high) = alarm.interval(confidence), hit.interval(confidence)
    pfa = alarm.value if isinstance(target, Level) else target

    def reach(pd_end: float, pfa_end: float) -> float:
        # If the threshold's true rate were at this end, the right threshold would be the one for this rate.
        level = alarm.sample.level(pfa * alarm.value / pfa_end) or Level(-math.inf, 1.0)
        return math.hypot(pd_end - hit.value, hit.sample.estimate(level).value - hit.value)

    if not isinstance(target, Level):
        pd_low = max(hit.value - reach(pd_low, pfa_high), 0.0)
        pd_high = min(hit.value + reach(pd_high, pfa_low), 1.0)
    return Point(
        threshold=Threshold(*alarm.level),
        pfa=pfa,
        pfa_low=min(pfa_low, pfa),
        pfa_high=max(pfa_high, pfa),
        pd=hit.value,
        pd_low=pd_low,
        pd_high=pd_high,
        error=alarm.error,
        effective_size=alarm.effective_size,
        method=alarm.sample.method,
    )
