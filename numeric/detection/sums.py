"""The exact ROC of a likelihood ratio that is a function of a sum of independent terms.

Only the law under noise is computed. The law under signal is l times it (Theorem 8).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from birdsall.derive.errors import AccuracyError
from birdsall.numeric.detection.arrays import Floats
from birdsall.numeric.detection.convolution import Goal, Law, law_of_mean, tabulate
from birdsall.numeric.detection.gamma import inverse_log_0f1, log_0f1
from birdsall.numeric.detection.panels import Function, Tails

MOST_TERMS = 10**6
LEAST_D, MOST_D = 1e-20, 1e6
# A table serves every Pfa down to one of these. The deeper it goes, the longer it takes.
_LEAST_PFAS = (1e-12, 1e-40, 1e-120, 5e-324)
_LOWEST_LOG_ENERGY = -90.0  # an exponential variable is below exp of this too rarely to count


@dataclass(frozen=True)
class Ensemble:
    """One term's law under noise, and ln l as a function of v = ln(mean of the terms), and back."""

    term: Law
    log_lr: Function
    statistic: Function


Kind = Callable[[int, float, Goal], Ensemble]


def known_signals(m: int, d: float, goal: Goal) -> Ensemble:
    """The terms are exp(sqrt(d) x), for a standard normal x."""
    width = math.sqrt(d)
    span = (-14 * width, math.sqrt(2 * goal.reach) * width)
    term = tabulate(lambda v: -(v * v / d + math.log(2 * math.pi * d)) / 2, 0.0, width, span, goal)
    return Ensemble(term, lambda v: v - d / 2, lambda log_lr: log_lr + d / 2)


def unknown_phases(m: int, d: float, goal: Goal) -> Ensemble:
    """The terms are I0(r sqrt(d)) - 1. Without the 1 their logarithms have no lower end."""

    def log_bessel(v: Floats) -> tuple[Floats, Floats]:
        return np.logaddexp(0, v), -np.logaddexp(0, -v)

    return _envelopes(d, log_bessel, _log_expm1, 1, goal)


def pulses(m: int, d: float, goal: Goal) -> Ensemble:
    """The terms are ln I0(r sqrt(d/m))."""
    return _envelopes(d / m, lambda v: (np.exp(v), v), _log, m, goal)


def _log(value: Floats) -> Floats:
    return np.log(np.maximum(value, 1e-300))


def _log_expm1(value: Floats) -> Floats:
    return np.maximum(value, 0) + _log(-np.expm1(-np.maximum(value, 0)))


def _envelopes(
    d: float, log_bessel: Callable[[Floats], tuple[Floats, Floats]], inverse: Function, times: int, goal: Goal
) -> Ensemble:
    """`log_bessel` takes ln of a term to ln I0(r sqrt(d)), and gives ln of its derivative too.

    At the mean of the terms, the same function less d/2, `times` over, is ln l.
    """
    energies = np.array([math.exp(_LOWEST_LOG_ENERGY), 1.0, 2.0, goal.reach + 10])
    # v is measured from a typical term: the mean's narrow law needs the fine spacing of numbers near 0.
    lowest, centre, beyond, highest = inverse(log_0f1(1.0, energies * d / 2)[0])

    def log_density(v: Floats) -> Floats:
        value, log_rate = log_bessel(centre + v)
        w = inverse_log_0f1(1.0, value)
        energy = 2 * w / d  # r^2/2, which is exponential
        log: Floats = np.log(energy / log_0f1(1.0, w)[1]) - energy + log_rate
        return log

    return Ensemble(
        tabulate(log_density, 0.0, beyond - centre, (lowest - centre, highest - centre), goal),
        lambda v: times * (log_bessel(centre + v)[0] - d / 2),
        lambda log_lr: inverse(log_lr / times + d / 2) - centre,
    )


@dataclass(frozen=True)
class Curve:
    """An ROC, for each Pfa from the one that it was made for up to 1."""

    ensemble: Ensemble
    noise: Tails
    signal: Tails

    def log_beta(self, pfa: Floats) -> Floats:
        return self.ensemble.log_lr(self.noise.quantile(pfa))

    def pfa(self, log_beta: Floats) -> Floats:
        below, above = self.noise.at(self.ensemble.statistic(log_beta))
        pfa: Floats = np.exp(above - np.logaddexp(below, above))
        return pfa

    def pd(self, pfa: Floats) -> Floats:
        return -np.expm1(self.log_miss(pfa))

    def log_miss(self, pfa: Floats) -> Floats:
        below, above = self.signal.at(self.noise.quantile(pfa))
        likely = below > -math.log(2)
        # Where Pd is small it is summed itself, so the table has to cover the signal's upper tail.
        if np.any(likely & (np.abs(np.logaddexp(below, above)) > 1e-7)):
            raise AccuracyError("the distribution of the likelihood ratio lost some of its mass")
        return np.where(likely, np.log1p(-np.exp(np.minimum(above, -0.1))), below)


def refuse_out_of_range(m: int, d: float) -> None:
    if m > MOST_TERMS:
        raise AccuracyError(f"the exact ROC is computed for m up to {MOST_TERMS:g}, not {m:g}")
    if not LEAST_D <= d <= MOST_D:
        raise AccuracyError(f"the exact ROC is computed for d from {LEAST_D:g} to {MOST_D:g}, not {d:g}")


def curve(kind: Kind, m: int, d: float, least_pfa: float) -> Curve:
    refuse_out_of_range(m, d)
    return _curve(kind, m, d, next(pfa for pfa in _LEAST_PFAS if pfa <= least_pfa))


def false_alarms(kind: Kind, m: int, d: float, log_beta: Floats) -> Floats:
    """Pfa at these thresholds, from the first table that is deep enough."""
    for least in _LEAST_PFAS:
        pfa = curve(kind, m, d, least).pfa(log_beta)
        if np.all(pfa >= least):
            break
    return pfa


@lru_cache(maxsize=256)
def _curve(kind: Kind, m: int, d: float, least_pfa: float) -> Curve:
    # Under signal, a normal deviate lies up to about 7 beyond the threshold's, which is at most this.
    deviate = math.sqrt(2 * (math.log(m) - math.log(least_pfa)))
    depth = -math.log(least_pfa) + 4 * deviate + 8
    # An error in one term's law moves the mean of m terms by sqrt(m) times as many of its own widths.
    error = 1e-12 if m <= 2 else 1e-8 / math.sqrt(m)
    goal = Goal(error, depth, depth + 4 * deviate + 30 + math.log(m))
    ensemble = kind(m, d, goal)
    law = law_of_mean(ensemble.term, m, goal)
    noise = Tails.of(law.log_density, law.edges)
    if not abs(noise.above[0]) < 1e-7:
        raise AccuracyError(f"the distribution of the likelihood ratio is out of reach at m = {m}, d = {d:g}")
    signal = Tails.of(lambda v: law.log_density(v) + ensemble.log_lr(v) - noise.above[0], noise.edges)
    return Curve(ensemble, noise, signal)
