"""The cases with closed forms, against Poisson series of incomplete gamma functions in Arb, and mpmath."""

import math

import mpmath
import numpy as np
import pytest
from flint import arb
from hypothesis import given, settings
from hypothesis import strategies as st

from birdsall import AccuracyError
from birdsall.numeric.formulas.balls import precision
from birdsall.signals import Broadband, KnownSignal, NoiseLike, UnknownPhase

mp = mpmath.mp.clone()
mp.dps = 60
PFAS = (1e-300, 1e-40, 1e-6, 0.3, 0.6, 1 - 1e-9)


def near(wanted, floor=0.0):
    return pytest.approx(float(wanted), rel=1e-11, abs=max(1e-11 * floor, 1e-320))


def poisson(count, mean):
    return (count * mean.log() - mean - (count + 1).lgamma()).exp()


def gamma_tails(shape, y):
    """The upper and lower tails. The smaller is summed from terms that fall away from `shape`."""
    total, a = arb(0), arb(shape)
    if y < a + 2:
        term = poisson(a, y)
        while not term < total * 1e-40:
            total, a = total + term, a + 1
            term *= y / a
        return 1 - total, total
    term = poisson(a - 1, y)
    while a >= 1 and not term < total * 1e-40:
        total, a = total + term, a - 1
        term *= a / y
    total += y.sqrt().erfc() if a == 0.5 else 0
    return total, 1 - total


def threshold(shape, pfa, start):
    y = arb(start)
    for _ in range(3):
        y = (y + (gamma_tails(shape, y)[0] - pfa) / poisson(arb(shape) - 1, y)).mid()
    assert abs(gamma_tails(shape, y)[0] - pfa) < 1e-20 * arb(min(pfa, 1 - pfa))
    return y


def mixture(m, d, y):
    """Pd, the miss probability and l, for the broad-band receiver."""
    lam = arb(d) / 2
    peak = float((arb(m) ** 2 / 4 + lam * y).sqrt() - arb(m) / 2)  # of the terms of the smaller tail
    first, last = max(0, int(peak - 14 * peak**0.5)), int(peak + 14 * peak**0.5) + 60
    weights, steps = [poisson(arb(first), lam)], [poisson(arb(m + first), y)]
    for k in range(first + 1, last):
        weights.append(weights[-1] * lam / k)
        steps.append(steps[-1] * y / (m + k))
    density = sum(w * s * (m + k) / y for k, (w, s) in enumerate(zip(weights, steps, strict=True), first))
    ratio, total = density / poisson(arb(m - 1), y), arb(0)
    if y > m + lam:
        tail = gamma_tails(m + first, y)[0]
        for weight, step in zip(weights, steps, strict=True):
            total, tail = total + weight * tail, tail + step
        return total, 1 - total, ratio
    tail = gamma_tails(m + last, y)[1]
    for weight, step in zip(weights[::-1], steps[::-1], strict=True):
        tail += step
        total += weight * tail
    return 1 - total, total, ratio


def log_miss(pd, miss):
    return (-pd).log1p() if pd < 0.5 else miss.log()


def check_broadband(m, d, pfa):
    case = Broadband(m, d)
    with precision(256):
        pd, miss, ratio = mixture(m, d, threshold(m, pfa, case.threshold(pfa)))
        for same in [case, UnknownPhase(d)] if m == 1 else [case]:
            assert same.pd(pfa) == near(pd)
            assert same.log_miss(pfa) == near(log_miss(pd, miss))
            assert same.log_beta(pfa) == near(ratio.log(), 1)


def check_noise_like(n, snr, pfa):
    case = NoiseLike(n, snr)
    with precision(256):
        y, scale = threshold(n / 2, pfa, case.threshold(pfa) / 2), 1 + arb(snr)
        pd, miss = gamma_tails(n / 2, y / scale)
        assert case.pd(pfa) == near(pd)
        assert case.log_miss(pfa) == near(log_miss(pd, miss))
        assert case.log_beta(pfa) == near(y - y / scale - n * scale.log() / 2, 1)


def check_required(m, pfa, pd):
    """The target lies between the exact Pd for a little less and a little more than the answer."""
    d, snr = Broadband.required_d(pfa, pd, m), NoiseLike.required_snr(pfa, pd, m)
    with precision(256):
        y = threshold(m, pfa, Broadband(m, 0).threshold(pfa))
        assert mixture(m, d * (1 - 1e-10), y)[0] < pd < mixture(m, d * (1 + 1e-10), y)[0]
        high, low = (threshold(m / 2, p, NoiseLike(m, 0).threshold(p) / 2) for p in (pfa, pd))
        assert snr == pytest.approx(float(high / low - 1), rel=1e-10, abs=0)


@pytest.mark.parametrize("m", [1, 2, 64, 128, 129, 3000])
@pytest.mark.parametrize("d", [1e-9, 0.7, 30, 1500, 1e5])
def test_broadband(m, d):
    for pfa in PFAS:
        check_broadband(m, d, pfa)


@pytest.mark.parametrize("n", [1, 2, 3, 129, 20_001])
@pytest.mark.parametrize("snr", [1e-9, 0.03, 2, 1e12, 1e100])
def test_noise_like(n, snr):
    for pfa in PFAS:
        check_noise_like(n, snr, pfa)


def test_a_million_pulses():
    check_broadband(10**6, 7e4, 1e-300)
    check_noise_like(2 * 10**6, 0.01, 1e-6)


@pytest.mark.parametrize("m", [1, 7, 1000])
@pytest.mark.parametrize(
    ("pfa", "pd"),
    [
        (1e-6, 0.9),
        (1e-300, 1 - 2**-53),
        (1e-300, 1e-200),
        (0.9, 0.99),
        (1e-100, 1.0000001e-100),
        (0.5, 0.5 + 1e-13),
    ],
)
def test_required_strength(m, pfa, pd):
    check_required(m, pfa, pd)


@pytest.mark.slow
def test_the_whole_range_at_random():
    random = np.random.default_rng(1953)
    for _ in range(400):
        m = int(10 ** (6.5 * random.random() ** 2))
        pfa = (
            10 ** -(10 ** random.uniform(-2, 2.477))
            if random.random() < 0.9
            else 1 - 10 ** random.uniform(-15, -1)
        )
        spread = 10 ** random.uniform(-10, 3) if random.random() < 0.4 else 10 ** random.uniform(0, 3.3)
        check_broadband(m, spread * m**0.5, pfa)
        check_noise_like(m, spread / m**0.5, pfa)
        odds = math.log(pfa / (1 - pfa)) + 10 ** random.uniform(-8, 3)
        if pfa < (pd := 1 / (1 + math.exp(-odds))) < 1:
            check_required(m, pfa, pd)


@pytest.mark.parametrize("m", [10**9, 5 * 10**14])
def test_very_many_samples(m):
    """Against the inverse Laplace transform on a vertical line through the saddle point."""

    def log_upper(lam, y):
        width = mp.sqrt(m + 2 * lam)
        saddle = (y - m - lam) / width**2

        def term(k):
            s = saddle + 1j * k / (4 * width)
            return mp.re(mp.exp(lam * s / (1 - s) - m * mp.log(1 - s) - s * y) / s)

        return mp.log(mp.fsum(map(term, range(-50, 51))) / (8 * mp.pi * width))

    root = m**0.5
    y = m + root * mp.findroot(lambda z: log_upper(0, m + root * z) - mp.log(1e-300), 37)
    d, snr = 50 * root, 25 / root
    assert Broadband(m, d).pd(1e-300) == near(pd := mp.exp(log_upper(mp.mpf(d) / 2, y)))
    assert Broadband.required_d(1e-300, float(pd), m) == near(d)
    assert NoiseLike(2 * m, snr).pd(1e-300) == near(mp.exp(log_upper(0, y / (1 + mp.mpf(snr)))))


def deviate(tail):
    if tail > 0.5:
        return -deviate(1 - tail)
    return mp.findroot(lambda z: mp.log(mp.ncdf(-z) / tail), (2 * -math.log(tail)) ** 0.5)


@pytest.mark.parametrize("pfa", PFAS)
def test_known_signal(pfa):
    z = deviate(pfa)
    for d in (0, 1e-9, 4, 1400, 1e9):
        case, pd = KnownSignal(d), mp.ncdf(mp.sqrt(d) - z)
        assert case.pd(pfa) == near(pd)
        assert case.log_miss(pfa) == near(mp.log1p(-pd) if pd < 0.5 else mp.log(mp.ncdf(z - mp.sqrt(d))))
        assert case.log_beta(pfa) == near(z * mp.sqrt(d) - d / 2, 1)
    for pd in (pfa + 1e-6 * min(pfa, 1 - pfa), 1 - 1e-12):
        assert KnownSignal.required_d(pfa, pd) == near((z - deviate(pd)) ** 2)


@pytest.mark.parametrize("m", [1, 2, 30, 10**6, 10**12])
@pytest.mark.parametrize("d", [1e-9, 1, 50, 5000])
def test_index(m, d):
    assert Broadband(m, d).index == near(mp.log(mp.hyp0f1(m, mp.mpf(d) ** 2 / 4, maxterms=10**5)))


def test_noise_like_index_is_infinite_from_equal_powers():
    snr = [1e-9, 0.3, 1 - 2**-40]
    wanted = [float(-3 * mp.log(1 - mp.mpf(ratio) ** 2)) for ratio in snr]
    np.testing.assert_allclose(NoiseLike(6, [*snr, 1, 7]).index, [*wanted, np.inf, np.inf], rtol=1e-13)


@pytest.mark.parametrize("m", [1, 2, 25])
@pytest.mark.parametrize("strength", [0.01, 3, 60])
def test_area_is_the_chance_that_the_signal_interval_has_more_energy(m, strength):
    def beats(shape, other, share):
        return mp.betainc(other, shape, 0, share, regularized=True)

    lam = mp.mpf(strength) / 2
    area = mp.fsum(mp.exp(-lam) * lam**k / mp.factorial(k) * beats(m + k, m, 0.5) for k in range(120))
    assert Broadband(m, strength).area == near(area)
    assert NoiseLike(m, strength).area == near(beats(m / 2, m / 2, (1 + 2 * lam) / (2 + 2 * lam)))
    if m == 1:
        assert UnknownPhase(strength).area == near(area)
        assert KnownSignal(strength).area == near(mp.ncdf(0, -mp.sqrt(strength), mp.sqrt(2)))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(1, 10**6), st.floats(-3, 3), st.floats(-300, -0.01))
def test_pfa_undoes_log_beta(m, log_d, log_pfa):
    d, pfa = 10**log_d, 10**log_pfa
    for case in (KnownSignal(d), UnknownPhase(d), Broadband(m, d), NoiseLike(m, d / m)):
        assert case.pfa(case.log_beta(pfa)) == pytest.approx(pfa, rel=1e-10, abs=0)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(2, 10**15), st.floats(-3, 9), st.floats(-300, -0.01))
def test_knowing_less_about_the_signal_costs(m, log_d, log_pfa):
    d, pfa = 10**log_d, 10**log_pfa
    known, phase, broad = (case.log_miss(pfa) for case in (KnownSignal(d), UnknownPhase(d), Broadband(m, d)))
    assert known < phase < broad < math.log1p(-pfa)


def test_a_threshold_that_cannot_fix_pfa_is_refused():
    case = Broadband(10**14, 1e7)
    with pytest.raises(AccuracyError, match="log_beta"):
        case.pfa(case.log_beta(1e-6))


def test_no_signal_is_no_trouble_at_the_limits():
    assert Broadband(m=10**15, d=0).pfa([-5, 0, 5]).tolist() == [1, 1, 0]
    assert Broadband.required_d(5e-324, 5e-324, m=2) == 0
