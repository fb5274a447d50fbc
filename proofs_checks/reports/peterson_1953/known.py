"""The signal known exactly: the normal integrals of Sec. 4.2, the matched filter, and Sec. 5.1.1."""

from collections.abc import Iterator

import numpy as np
import sympy as sp

from birdsall.derive.algebra.logs import split_log
from birdsall.derive.detection import cases
from birdsall.derive.detection.averages import closed
from birdsall.derive.detection.record import DOMAINS, d, t, x, z
from birdsall.derive.records import REAL, Domain
from birdsall.numeric.detection.cases.known import KnownSignal
from birdsall.numeric.detection.cases.matched import MatchedFilter
from birdsall.proofs_checks.reports.peterson_1953.judge import (
    compared,
    mp,
    normal_deviate,
    normal_tail,
    proved,
)
from birdsall.proofs_checks.reports.row import Row

# The report's own symbols. `integral` is that of x(t) s(t), and alpha is 2/N0 times it.
E, N0, W = sp.symbols("E N0 W", positive=True)
integral, alpha = sp.symbols("integral alpha", real=True)


def rows() -> Iterator[Row]:
    yield from _derived()
    yield from _evaluated()
    yield from _filters()
    yield from _worked_numbers()


def _derived() -> Iterator[Row]:
    known, energy = cases.known_signal(), {d: 2 * E / N0}
    # With 2W samples a second, a sum over samples is 2W times an integral. The noise power is N0 W.
    log_lr = cases.known_log_lr(2 * W * integral / (N0 * W), 2 * W * E / (N0 * W))
    yield proved("4.1", "ln l = (2/N0) integral of x s - E/N0", (log_lr, 2 * integral / N0 - E / N0))
    statement = "the correlation over N0 is (ln l)/2 + E/(2 N0)"
    yield proved("5.3", statement, (integral / N0, log_lr / 2 + E / (2 * N0)))

    noise, signal = (split_log(density, DOMAINS) for density in (known.noise_density, known.signal_density))
    cumulants = [closed(t * known.log_lr + law, {x: REAL}) for law in (noise, signal)]
    normal = [mean * t + d * t**2 / 2 for mean in (-d / 2, d / 2)]
    yield proved(
        "4.2", "ln l is normal: variance d, means -d/2 and d/2", *zip(cumulants, normal, strict=True)
    )

    at_alpha = {z: alpha / sp.sqrt(d)}
    scale = (sp.log(N0) - sp.log(4 * sp.pi) - sp.log(E)) / 2
    for equation, name, ours, mean in (
        ("4.3, 4.4", "F_N", known.pfa, 0),
        ("4.5-4.8", "F_SN", known.pd, 2 * E / N0),
    ):
        printed = scale - N0 / (4 * E) * (x - mean) ** 2
        tail = closed(printed, {x: Domain(alpha, sp.oo)}, {alpha: REAL})
        derived = split_log(sp.S(ours).subs(at_alpha).subs(energy), DOMAINS)
        yield proved(equation, f"{name} is the printed normal integral", (derived, tail))


def _evaluated() -> Iterator[Row]:
    false_alarms, detections = [], []
    for energy, log_beta in ((0.25, -0.3), (4, 0.5), (16, 30)):
        case, width = KnownSignal(energy), mp.sqrt(energy)
        pfa = case.pfa(log_beta)
        false_alarms.append((pfa, normal_tail((log_beta + energy / 2) / width)))
        detections.append((case.pd(pfa), normal_tail((log_beta - energy / 2) / width)))
    yield compared("4.4", "Pfa = Q((ln beta + d/2)/sqrt d)", "KnownSignal against mpmath", false_alarms)
    yield compared("4.8", "Pd = Q((ln beta - d/2)/sqrt d)", "KnownSignal against mpmath", detections)


def _filters() -> Iterator[Row]:
    times = np.arange(6)
    signal, record = np.sin(times + 1.0), np.cos(2.0 * times) + 0.3
    coloured = 0.8 ** np.abs(times[:, None] - times)
    for equation, statement, covariance in (
        ("4.10", "the filter h(t) = s(T - t), read at T, gives ln l", 0.5 * np.eye(times.size)),
        ("Part II", "coloured noise is whitened first", coloured),
    ):
        receiver, inverse = MatchedFilter(signal, covariance), mp.matrix(covariance.tolist()) ** -1
        noise, shifted = mp.matrix(record.tolist()), mp.matrix(record.tolist()) - mp.matrix(signal.tolist())
        exact = (noise.T * inverse * noise - shifted.T * inverse * shifted)[0] / 2
        filtered = np.convolve(record, receiver.impulse_response)[times.size - 1] - receiver.d / 2
        white = MatchedFilter(receiver.whiten(signal)).log_lr(receiver.whiten(record))
        pairs = [(found, exact) for found in (filtered, receiver.log_lr(record), white)]
        yield compared(equation, statement, "mpmath, on the normal densities", pairs)


def _worked_numbers() -> Iterator[Row]:
    """The report read these from its curves, so they hold to about a unit in the second place."""
    how = "mpmath; within 0.01 of the report"
    for energy, pfa, printed in ((4, 0.25, 0.90), (4, 0.10, 0.76), (16, 0.023, 0.98)):
        pd, exact = KnownSignal(energy).pd(pfa), normal_tail(normal_deviate(pfa) - mp.sqrt(energy))
        statement = f"E = {energy // 2} N0, Pfa {pfa}: Pd {pd:.4f} (printed {printed:.2f})"
        yield compared("§5.1.1", statement, how, [(pd, exact)], holds=bool(abs(float(pd) - printed) < 0.01))
    needed = KnownSignal.required_d(0.023, 0.98) / 2
    pairs = [(needed, (normal_deviate(0.023) - normal_deviate(0.98)) ** 2 / 2)]
    statement = f"Pfa 0.023, Pd 0.98: E = {needed:.3f} N0 (printed 8)"
    yield compared(
        "§5.1.1", statement, "mpmath; rounds to the report's", pairs, holds=bool(np.rint(needed) == 8)
    )
