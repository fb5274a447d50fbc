"""Each case's likelihood ratio is the known-signal ratio, averaged over its ensemble (Eq. 3.9).

Samples are in units of the noise's standard deviation, so d = 2E/N0 is the sum of the signal's squares.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import sympy as sp

from birdsall.derive.detection.averages import (
    closed,
    exponential,
    log_energy_density,
    log_normal,
    over_direction,
    over_phase,
    upper_tail,
)
from birdsall.derive.detection.record import CaseFormulas, d, i, m, n, snr, t, x, y, z
from birdsall.derive.records import POSITIVE, REAL, Domain, Step

s, phase = sp.symbols("s theta", real=True)
_AVERAGE = "The known-signal ratio, averaged over the ensemble (Eq. 3.9)"


def known_log_lr(correlation: sp.Expr, energy: sp.Expr) -> sp.Expr:
    """Eq. 4.1, from the sums of x*s and of s^2: one sample's log ratio is linear in those two."""
    sample = sp.expand(log_normal(x, s) - log_normal(x))
    return sample.subs({x * s: correlation, s**2: energy}, simultaneous=True)


def log_pair_mean(product: sp.Expr) -> sp.Expr:
    """ln of the mean under noise of l(s) l(s'), from the sum of s*s'. Averaged over both, it is the index."""
    other = sp.Symbol("other", real=True)
    both = known_log_lr(x * s, s**2) + known_log_lr(x * other, other**2)
    return sp.expand(closed(both + log_normal(x), {x: REAL}, {s: REAL, other: REAL})).subs(s * other, product)


def _with_roc(
    statistic: sp.Symbol, log_lr: sp.Expr, log_noise: sp.Expr, index: sp.Expr, note: str
) -> CaseFormulas:
    threshold = t if statistic.is_positive else z
    log_signal = log_lr + log_noise
    noise, signal = exponential(log_noise), exponential(log_signal)
    pfa, pd = (upper_tail(log, statistic, threshold) for log in (log_noise, log_signal))
    steps = (
        Step(_AVERAGE, (("ln ℓ", log_lr),), note),
        Step(
            f"The density of {statistic}; under signal it is ℓ times that under noise (Theorem 8)",
            (("noise", noise), ("signal", signal)),
        ),
        Step(f"The ROC, for a threshold {threshold} on {statistic}", (("Pfa", pfa), ("Pd", pd))),
        _index_step(index),
    )
    return CaseFormulas(statistic, log_lr, noise, signal, threshold, pfa, pd, index, steps)


def _index_step(index: sp.Expr) -> Step:
    return Step("ln(1 + Var ℓ) under noise (Eq. 4.94)", (("index", index),))


@cache
def known_signal() -> CaseFormulas:
    # The log moment generating function of one sample's x*s is a multiple of s^2. They add up to that of a normal.
    cumulants = closed(t * x * s + log_normal(x), {x: REAL}, {s: REAL}).subs(s**2, d)
    spread = sp.sqrt(cumulants.diff(t, 2))
    note = "x is the correlation with the signal, over its standard deviation under noise."
    return _with_roc(x, known_log_lr(spread * x, d), log_normal(x), log_pair_mean(d), note)


@cache
def unknown_phase() -> CaseFormulas:
    # The correlations with the two quadratures are sqrt(d) times a vector of length sqrt(2y).
    log_lr = over_phase(known_log_lr(sp.sqrt(2 * d * y) * sp.cos(phase), d), phase)
    index = over_phase(log_pair_mean(d * sp.cos(phase)), phase)
    note = "y = r^2/2, where r is the envelope of the matched filter's output, for unit noise in each quadrature."
    return _with_roc(y, log_lr, log_energy_density(sp.Integer(2)), index, note)


@cache
def noise_like() -> CaseFormulas:
    sample = closed(known_log_lr(x * s, s**2) + log_normal(s, variance=snr), {s: REAL})
    log_lr = n * sample.subs(x, 0) + y * sp.factor(sample.diff(x, 2))
    log_noise = log_energy_density(n)
    finite = closed(2 * log_lr + log_noise, {y: POSITIVE}, {snr: Domain(sp.S.Zero, sp.S.One)})
    index = sp.Piecewise((finite, snr < 1), (sp.oo, True))
    note = "Each sample of the signal is normal, with variance snr. y is the sum of x^2/2 over n samples."
    return _with_roc(y, log_lr, log_noise, index, note)


@cache
def broadband() -> CaseFormulas:
    cosine = sp.Symbol("c", real=True)

    def averaged(log: sp.Expr) -> sp.Expr:
        return log.subs(cosine, 0) + over_direction(log.diff(cosine), m)

    log_lr = averaged(known_log_lr(sp.sqrt(2 * d * y) * cosine, d))
    note = "The signal's direction is uniform. y is the sum of x^2/2 over 2m real samples."
    return _with_roc(y, log_lr, log_energy_density(2 * m), averaged(log_pair_mean(d * cosine)), note)


def _channels(one: CaseFormulas, log_lr: sp.Expr, index: sp.Expr, note: str, carriers: str) -> CaseFormulas:
    each = sp.IndexedBase(one.statistic.name)[i]
    log_lr = log_lr.xreplace({one.statistic: each})
    densities = (("noise", one.noise_density), ("signal", one.signal_density))
    steps = (
        Step(_AVERAGE, (("ln ℓ", log_lr),), f"{note} In each, {one.steps[0].note}"),
        Step(
            f"The density of one channel's {one.statistic}",
            densities,
            f"Under signal, {carriers} has the second.",
        ),
        Step(
            "The ROC, for a threshold β on ℓ (Theorem 8)",
            note="Under noise, Pfa is the chance that ℓ > β, and Pd is the integral of ℓ over that event.",
        ),
        _index_step(index),
    )
    return replace(one, log_lr=log_lr, pfa=None, pd=None, index=index, steps=steps)


@cache
def pulse_train() -> CaseFormulas:
    """Independent phases make the average a product over pulses, and so too the mean of l^2."""
    whole = unknown_phase()
    shared = {name: getattr(whole, name).subs(d, d / m) for name in ("log_lr", "signal_density", "index")}
    one = replace(whole, **shared)
    note = "The m channels are the pulses, each with energy d/m and a phase of its own."
    return _channels(one, sp.Sum(one.log_lr, (i, 1, m)), m * one.index, note, "every channel")


def _one_of_m(one: CaseFormulas) -> CaseFormulas:
    """Two draws from the ensemble are the same signal with probability 1/m, and otherwise orthogonal."""
    log_lr = sp.log(sp.Sum(exponential(one.log_lr), (i, 1, m)) / m)
    index = sp.log((1 - 1 / m) * sp.exp(log_pair_mean(sp.S.Zero)) + sp.exp(one.index) / m)
    return _channels(one, log_lr, index, "The m channels are the signals.", "one channel")


@cache
def orthogonal() -> CaseFormulas:
    return _one_of_m(known_signal())


@cache
def orthogonal_unknown_phase() -> CaseFormulas:
    return _one_of_m(unknown_phase())


DERIVATIONS: dict[str, Callable[[], CaseFormulas]] = {
    "known-signal": known_signal,
    "unknown-phase": unknown_phase,
    "noise-like": noise_like,
    "broadband": broadband,
    "pulse-train": pulse_train,
    "orthogonal": orthogonal,
    "orthogonal-unknown-phase": orthogonal_unknown_phase,
}
