"""Part I: why the likelihood ratio is optimal, and what ties its two laws together."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import sympy as sp
from scipy.optimize import linprog

from birdsall.derive.algebra.logs import split_log
from birdsall.derive.algebra.signs import is_positive
from birdsall.derive.detection import cases
from birdsall.derive.detection.averages import closed, log_gamma_density, log_normal
from birdsall.derive.detection.record import DOMAINS, d, n, snr, x, y
from birdsall.derive.records import POSITIVE, REAL, Domain
from birdsall.numeric.detection.cases.energy import Broadband, NoiseLike, UnknownPhase
from birdsall.numeric.detection.cases.ensembles import Orthogonal, OrthogonalUnknownPhase, PulseTrain
from birdsall.numeric.detection.cases.known import KnownSignal
from birdsall.proofs_checks.reports.peterson_1953.judge import (
    channels,
    compared,
    mp,
    normal_deviate,
    normal_tail,
    proved,
)
from birdsall.proofs_checks.reports.row import Row

# A receiver input with six values, two of which have the same likelihood ratio.
_NOISE = np.array([8, 6, 4, 3, 2, 1]) / 24
_SIGNAL = np.array([1, 3, 2, 7, 3, 8]) / 24

# The laws under signal, written down from the models and not taken from Theorem 8.
_LOG_KNOWN = log_normal(x, sp.sqrt(d))
_LOG_NOISE_LIKE = log_gamma_density(n / 2).subs(y, y / (1 + snr)) - sp.log(1 + snr)


def rows() -> Iterator[Row]:
    yield from _decisions()
    yield from _optimality()
    yield from _theorem_8()
    yield from _moments()
    yield _rating()
    yield from _equivalence()


def _decisions() -> Iterator[Row]:
    prior, noise, signal, pfa, pd, hit, miss, rejection, alarm = sp.symbols(
        "P f g F D a b c e", positive=True
    )
    ratio, bayes = signal / noise, prior * signal / (prior * signal + (1 - prior) * noise)
    yield proved("1.2", "P(SN|x) = P l/(P l + 1 - P)", (bayes, prior * ratio / (prior * ratio + 1 - prior)))
    value = prior * (hit * pd - miss * (1 - pd)) + (1 - prior) * (rejection * (1 - pfa) - alarm * pfa)
    beta = (1 - prior) * (rejection + alarm) / (prior * (hit + miss))
    gain = value - value.subs({pd: 0, pfa: 0})
    yield proved(
        "1.6", "expected value rises with Pd - beta Pfa", (gain, prior * (hit + miss) * (pd - beta * pfa))
    )


def _optimality() -> Iterator[Row]:
    ratio, criteria = _SIGNAL / _NOISE, np.array(list(product((0, 1), repeat=_NOISE.size)))
    gains = [(_SIGNAL - beta * _NOISE, ratio >= beta) for beta in (0.3, 0.5, 1, 2, 5)]
    pairs = [(gain[chosen].sum(), (criteria @ gain).max()) for gain, chosen in gains]
    yield compared(
        "Thm 1", "l >= beta maximises Pd - beta Pfa", "all 64 criteria of a discrete example", pairs
    )

    def best(pfa: float) -> float:
        return float(-linprog(-_SIGNAL, [_NOISE], [pfa], bounds=(0, 1)).fun)

    how = "linear programming, on the same example"
    pairs = [(_SIGNAL[ratio >= beta].sum(), best(_NOISE[ratio >= beta].sum())) for beta in ratio]
    yield compared("Thm 5", "l >= beta maximises Pd at its own Pfa", how, pairs)

    def split(pfa: float) -> float:
        beta = max(level for level in ratio if _NOISE[ratio >= level].sum() >= pfa)
        chance = (pfa - _NOISE[ratio > beta].sum()) / _NOISE[ratio == beta].sum()
        return float(_SIGNAL[ratio > beta].sum() + chance * _SIGNAL[ratio == beta].sum())

    pairs = [(split(pfa), best(pfa)) for pfa in (0.01, 0.1, 0.3, 0.5, 0.9)]
    yield compared("Thm 6, 7", "splitting an atom of l reaches any Pfa optimally", how, pairs)


def _theorem_8() -> Iterator[Row]:
    known, noisy = cases.known_signal(), cases.noise_like()
    laws = ((known, _LOG_KNOWN), (noisy, _LOG_NOISE_LIKE))
    sides = [(split_log(case.signal_density, DOMAINS), direct) for case, direct in laws]
    yield proved("Thm 8", "dF_SN = beta dF_N (known and noise-like signals)", *sides)

    everything = (
        KnownSignal(9), UnknownPhase(9), NoiseLike(5, 2), Broadband(4, 9),
        PulseTrain(4, 9), Orthogonal(4, 9), OrthogonalUnknownPhase(4, 9),
    )  # fmt: skip
    step, weights = 2e-4, np.array([-1, 9, -45, 0, 45, -9, 1]) / 60
    pfa = 0.02 + step * np.arange(-3, 4)
    pairs = [(weights @ case.pd(pfa) / step, np.exp(case.log_beta(0.02))) for case in everything]
    yield compared("2.51", "the ROC's slope is beta", "differences of Pd, in all seven cases", pairs, 8)

    signal = KnownSignal(4)
    integral = mp.quad(lambda log: mp.exp(log) * mp.npdf(log, -2, 2), [signal.log_beta(0.1), 6, 12, 24])
    yield compared(
        "2.52", "F_SN is the integral of l dF_N", "mpmath quadrature", [(signal.pd(0.1), integral)]
    )


def _moments() -> Iterator[Row]:
    known, noisy, power = cases.known_signal(), cases.noise_like(), sp.Symbol("k", positive=True)
    sides, means = [], []
    for case, direct, domain, powers in (
        (known, _LOG_KNOWN, REAL, POSITIVE),
        (noisy, _LOG_NOISE_LIKE, POSITIVE, Domain(sp.S.Zero, 1 + 1 / snr)),  # higher moments are infinite
    ):
        limits, given = {case.statistic: domain}, {power: powers}
        under_noise = closed(power * case.log_lr + split_log(case.noise_density, DOMAINS), limits, given)
        sides.append((under_noise, closed((power - 1) * case.log_lr + direct, limits, given)))
        means.append((under_noise.subs(power, 1), sp.S.Zero))
    yield proved("2.53", "E_N[l^k] = E_SN[l^(k-1)] (the same two cases)", *sides)
    yield proved("2.53", "E_N[l] = 1 (the same two cases)", *means)


def _rating() -> Row:
    # A correlator that ignores half of the signal's energy.
    pd = float(normal_tail(normal_deviate(0.01) - mp.sqrt(8)))
    pairs = [(KnownSignal(16).rating(0.01, pd), 10 * mp.log10(2))]
    return compared("§1.6", "a receiver that uses half the energy loses 3.01 dB", "mpmath", pairs)


def _equivalence() -> Iterator[Row]:
    slopes = [case.log_lr.diff(case.statistic) for case in (cases.known_signal(), cases.noise_like())]
    # I0 is a series in its argument's square with positive coefficients, so it rises with the argument.
    (bessel,) = cases.unknown_phase().log_lr.atoms(sp.besseli)
    rest = cases.unknown_phase().log_lr - sp.log(sp.besseli(0, bessel.argument))
    rising = all(
        is_positive(slope, DOMAINS) for slope in (*slopes, bessel.argument.diff(y))
    ) and not rest.has(y)
    yield Row("App. C", "in three cases l orders inputs alike at any energy", "proved", None, rising)

    def reorders(formula: sp.Expr, spike: float) -> bool:
        weak, strong = (
            channels(formula, energy, (spike, 0.01)) > channels(formula, energy, (2.5, 2.5))
            for energy in (0.01, 25)
        )
        return bool(weak != strong)

    swaps = reorders(cases.orthogonal().log_lr, 4) and reorders(cases.pulse_train().log_lr, 6)
    statement = "for M signals and pulse trains it does not"
    yield Row("App. C", statement, "two inputs change order, by mpmath", None, swaps)
