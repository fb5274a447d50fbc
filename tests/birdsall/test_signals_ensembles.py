"""The exact ROCs of M signals and of the pulse train, against quadrature, an FFT and known bounds."""

import itertools

import mpmath
import numpy as np
import pytest

from birdsall import AccuracyError
from birdsall.proofs_checks.reports.peterson_1953.lattice import operating_point
from birdsall.signals import (
    Broadband,
    KnownSignal,
    Orthogonal,
    OrthogonalUnknownPhase,
    PulseTrain,
    UnknownPhase,
)

mp = mpmath.mp.clone()
mp.dps = 20
KINDS = (Orthogonal, OrthogonalUnknownPhase, PulseTrain)


def two_signals(d, log_beta, shift, side):
    """The chance that l is above (side 1) or below beta, when one correlation has mean `shift`.

    Given the difference w of the two correlations, ln l is linear in their sum, which is independent of w.
    """
    root, mean = mp.sqrt(mp.mpf(d) / 2), mp.mpf(shift) / mp.sqrt(2)

    def log_integrand(w):
        needed = (log_beta + mp.mpf(d) / 2 - mp.log(mp.cosh(root * w))) / root
        return mp.log(mp.ncdf(side * (mean - needed))) - (w - mean) ** 2 / 2

    bends = [sign * 2**k / root for k in range(-1, 6) for sign in (1, -1) if 2**k < root]
    points = sorted([*range(-60, 120), *bends])
    logs = [log_integrand(w) for w in points]
    top = max(logs)
    panels = [
        ends
        for ends, values in zip(itertools.pairwise(points), itertools.pairwise(logs), strict=True)
        if max(values) > top - 40
    ]
    area = mp.fsum(
        mp.quad(lambda w: mp.exp(log_integrand(w) - top), ends, method="gauss-legendre") for ends in panels
    )
    return area * mp.exp(top) / mp.sqrt(2 * mp.pi)


def check_two_signals(d, pfa):
    case = Orthogonal(2, d)
    log_beta, pd = case.log_beta(pfa), case.pd(pfa)
    side = 1 if pfa < 0.5 else -1
    assert float(two_signals(d, log_beta, 0, side)) == pytest.approx(min(pfa, 1 - pfa), rel=1e-10, abs=0)
    if pd < 0.5:
        log_miss = mp.log1p(-two_signals(d, log_beta, mp.sqrt(d), 1))
    else:
        log_miss = mp.log(two_signals(d, log_beta, mp.sqrt(d), -1))
    assert case.log_miss(pfa) == pytest.approx(float(log_miss), rel=1e-10, abs=0)
    assert pd == pytest.approx(float(-mp.expm1(log_miss)), rel=1e-10, abs=0)
    assert case.pfa(log_beta) == pytest.approx(pfa, rel=1e-10, abs=0)


@pytest.mark.parametrize(("d", "pfa"), [(1e-8, 1e-6), (1, 1e-300), (16, 0.999), (1400, 1e-300)])
def test_two_signals(d, pfa):
    check_two_signals(d, pfa)


@pytest.mark.slow
@pytest.mark.parametrize("d", [1e-14, 1e-3, 0.01, 0.1, 0.5, 4, 30, 200, 1400, 1e4])
def test_two_signals_everywhere(d):
    for pfa in (1e-300, 1e-120, 1e-40, 1e-12, 1e-3, 0.5, 1 - 1e-6, 1 - 1e-15):
        check_two_signals(d, pfa)


def check_on_lattice(case, pfa, cells):
    found, miss = operating_point(case.name, case.m, case.d, case.log_beta(pfa), cells)
    assert found == pytest.approx(pfa, rel=1e-6, abs=0)
    assert case.log_miss(pfa) == pytest.approx(np.log(miss), rel=1e-6, abs=0)


@pytest.mark.parametrize("kind", KINDS)
def test_against_a_lattice(kind):
    check_on_lattice(kind(13, 20), 1e-6, 2**12)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("m", "d"), [(3, 0.5), (3, 60), (50, 6), (999, 2), (1000, 16), (1000, 60)])
def test_against_a_lattice_everywhere(kind, m, d):
    for pfa in (1e-8, 0.1):
        check_on_lattice(kind(m, d), pfa, 2**15 if m > 100 else 2**13)


def test_a_thousand_signals():
    assert Orthogonal(1000, 16).pd(0.01) == pytest.approx(0.402548, abs=5e-7)


@pytest.mark.parametrize("d", [1e-6, 5, 3000])
def test_one_channel_is_the_single_signal(d):
    pfa = np.array([1e-200, 1e-8, 0.5, 1 - 1e-12])
    for kind, single in zip(KINDS, (KnownSignal, UnknownPhase, UnknownPhase), strict=True):
        np.testing.assert_allclose(kind(1, d).log_miss(pfa), single(d).log_miss(pfa), rtol=1e-10)
        np.testing.assert_allclose(kind(1, d).log_beta(pfa), single(d).log_beta(pfa), rtol=1e-10, atol=1e-10)
        assert kind(1, d).area == pytest.approx(single(d).area, abs=1e-10)


def test_weak_pulses_are_summed_by_a_square_law():
    pfa = np.array([1e-30, 1e-8, 0.9])
    np.testing.assert_allclose(PulseTrain(10**5, 30).pd(pfa), Broadband(10**5, 30).pd(pfa), rtol=1e-6)


@pytest.mark.parametrize(
    ("kind", "single"), [(Orthogonal, KnownSignal), (OrthogonalUnknownPhase, UnknownPhase)]
)
def test_the_optimum_lies_between_taking_the_largest_and_knowing_which(kind, single):
    m, d, pfa = 8, 400, np.array([1e-12, 1e-3, 0.5])
    each = -np.expm1(np.log1p(-pfa) / m)
    largest = single(d).log_miss(each) + (m - 1) * np.log1p(-each)
    assert np.all(single(d).log_miss(pfa) < kind(m, d).log_miss(pfa))
    assert np.all(kind(m, d).log_miss(pfa) < largest)
    assert np.all(kind(m, d).log_miss(pfa) > largest - 0.1)


@pytest.mark.parametrize("kind", KINDS)
def test_required_d_reaches_the_point(kind):
    d = kind.required_d(1e-6, 0.9, 4)
    assert kind(4, d).pd(1e-6) == pytest.approx(0.9, rel=1e-7)
    assert kind(4, 2 * d).rating(1e-6, 0.9) == pytest.approx(10 * np.log10(2))


def test_area_against_simulated_forced_choices():
    x = np.random.default_rng(0).standard_normal((2, 400_000, 5))
    x[1, :, 0] += 2
    noise, signal = np.exp(2 * x).sum(axis=-1)
    assert Orthogonal(5, 4).area == pytest.approx(np.mean(signal > noise), abs=0.002)


@pytest.mark.parametrize("m", [1, 2, 10**9, 10**40])
@pytest.mark.parametrize("d", [1e-12, 3, 699, 701, 1e5])
def test_indices(m, d):
    with mp.workdps(200):
        wanted = [mp.log(1 + (single - 1) / m) for single in (mp.exp(d), mp.besseli(0, d))]
        wanted.append(m * mp.log(mp.besseli(0, mp.mpf(d) / m)))
    np.testing.assert_allclose([kind(m, d).index for kind in KINDS], list(map(float, wanted)), rtol=1e-12)


@pytest.mark.parametrize(
    "ask",
    [
        lambda: Orthogonal(10**9, 16).pd(0.01),
        lambda: PulseTrain(3, 1e9).pd(0.01),
        lambda: Orthogonal.required_d(0.01, 0.9, 10**9),
        lambda: Orthogonal.required_d(0.01, 0.0100000001, 4),
    ],
)
def test_what_is_out_of_reach_is_refused(ask):
    with pytest.raises(AccuracyError):
        ask()
