"""The report's approximations. A row states the error, and passes if the report's claim for it holds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy as sp

from birdsall.derive.detection import cases
from birdsall.derive.detection.record import d, m, n, snr
from birdsall.numeric.detection.cases import approximations
from birdsall.numeric.detection.cases.energy import Broadband, NoiseLike
from birdsall.numeric.detection.cases.ensembles import Orthogonal, OrthogonalUnknownPhase, PulseTrain
from birdsall.numeric.detection.cases.known import KnownSignal
from birdsall.proofs_checks.reports.peterson_1953.judge import (
    compared,
    mp,
    normal_deviate,
    normal_tail,
    proved,
)
from birdsall.proofs_checks.reports.row import Row

_HOW = "the formula by mpmath; its error against ours"


def rows() -> Iterator[Row]:
    yield from _weak_signals()
    yield from _normal_fit()
    yield from _energy_law()


def _error(approximate: Any, exact: Any) -> Any:
    return approximate / exact - 1


def _leading(formula: sp.Expr, strength: sp.Symbol) -> sp.Expr:
    """The Taylor polynomial of degree 2 about no signal."""
    terms = (formula.diff(strength, k).subs(strength, 0) * strength**k / sp.factorial(k) for k in range(3))
    return sp.hyperexpand(sp.Add(*terms))


def _weak_signals() -> Iterator[Row]:
    finite = cases.noise_like().index.args[0].expr
    yield proved(
        "4.37", "for a weak signal the index tends to (n/2)(S/N)^2", (_leading(finite, snr), n * snr**2 / 2)
    )
    samples, ratio = np.array([1000, 100_000]), np.array([0.1, 0.01])
    exact = NoiseLike(samples, ratio).index
    for name, formula, reference in (
        ("first form", approximations.noise_like_index, 1999 * (1 - mp.sqrt(1 / mp.mpf(1.1))) ** 2),
        ("second form", approximations.weak_noise_like_index, 500 * mp.mpf(0.1) ** 2),
    ):
        found = np.asarray(formula(samples, ratio))
        rough, fine = _error(found, exact)
        statement = f"{name}, n 1000, S/N 0.1: index off by {rough:+.1%}"
        yield compared("4.37", statement, _HOW, [(found[0], reference)], holds=abs(fine) < abs(rough) / 5)

    limits = [(_leading(case.index, d), d**2 / (4 * m)) for case in (cases.pulse_train(), cases.broadband())]
    yield proved("4.71", "for weak pulses both indices tend to d^2/(4M)", *limits)
    pulses, energy = np.array([10, 1000]), np.array([10, 100])
    found = np.asarray(approximations.weak_pulse_index(pulses, energy))
    for kind in (PulseTrain, Broadband):
        rough, fine = _error(found, kind(pulses, energy).index)
        statement = f"{kind.name}, M 10, d 10: index off by {rough:+.1%}"
        yield compared(
            "4.71", statement, _HOW, [(found[0], mp.mpf(100) / 40)], holds=abs(fine) < abs(rough) / 5
        )


def _normal_fit() -> Iterator[Row]:
    yield proved("4.94", "where ln l is normal, the index is d", (cases.known_signal().index, d))
    case = Orthogonal(1000, 16)
    fitted, index = approximations.normal_pd(case.index, 0.01), mp.log(1 + mp.expm1(16) / 1000)
    statement = f"M 1000, d 16, Pfa 0.01: Pd {fitted:.3f}, but truly {case.pd(0.01):.3f}"
    pairs = [(fitted, normal_tail(normal_deviate(0.01) - mp.sqrt(index)))]
    pairs.append((approximations.normal_pd(KnownSignal(4).index, 0.01), KnownSignal(4).pd(0.01)))
    yield compared("4.94", statement, _HOW, pairs)


def _energy_law() -> Iterator[Row]:
    """The claim is an error under 10% for d > 3. It fails where the phase is unknown."""
    energy = np.geomspace(3, 300, 30)
    for kind, equation, single, claimed in (
        (Orthogonal, "4.103", mp.exp(3), True),
        (OrthogonalUnknownPhase, "4.118", mp.besseli(0, 3), False),
    ):
        found = np.asarray(approximations.orthogonal_d(100, kind(100, energy).index))
        worst = np.abs(_error(found, energy)).max()
        statement = f"against {equation}, d is off by up to {worst:.1%} for d >= 3"
        yield compared(
            "5.2", statement, _HOW, [(found[0], mp.log(single - 1))], holds=(worst < 0.1) == claimed
        )
