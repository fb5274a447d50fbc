"""Simulated ROCs against exact ones, which are worked here without the derivation or the simulation."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, special, stats

import birdsall
from birdsall import AccuracyError, DataError, Detector, Model, ModelError
from birdsall.simulation import operating_point, rate, records, roc

EXAMPLES = Path(__file__).parents[2] / "examples"
LINE, POSITIVE = "(-oo, oo)", "(0, oo)"


def normal(mean="0", **keys):
    return Model(density=f"exp(-(x - {mean})**2/2)/sqrt(2*pi)", observed={"x": LINE}, **keys)


@cache
def appendix_b():
    return Detector(*(birdsall.load(EXAMPLES / f"appendix-b-{side}.toml") for side in ("signal", "noise")))


@cache
def known_signal():
    return Detector(normal("s", covariates={"s": LINE}), normal())


@cache
def unknown_amplitude():
    keys = {"covariates": {"s": LINE}, "unknown": {"A": LINE}, "prior": "exp(-A**2/2)/sqrt(2*pi)"}
    return Detector(normal("A*s", **keys), normal())


@cache
def coin():
    keys = {"observed": {"x": "0..1"}}
    biased = Model(density="p**x*(1 - p)**(1 - x)", prior="2*p", unknown={"p": "(0, 1)"}, **keys)
    return Detector(biased, Model(density="(3/10)**x*(7/10)**(1 - x)", **keys))


@cache
def complex_amplitude():
    return Detector(birdsall.load("complex-amplitude-jeffreys"), birdsall.load("complex-noise-jeffreys"))


def waveform(n, energy):
    wave = np.cos(np.arange(n) * 0.7) + 0.2
    return wave * math.sqrt(energy / (wave @ wave))


@dataclass(frozen=True)
class Case:
    """`pfa` and `pd` are exact, as functions of the threshold and of the split."""

    detector: Callable
    n: int
    rate: float
    method: str
    pfa: Callable
    pd: Callable | None = None
    settings: dict = field(default_factory=dict)


def known(n, d, pfa, method):
    def tail(sign):
        return lambda t, _: stats.norm.sf(t, sign * d / 2, math.sqrt(d))

    return Case(known_signal, n, pfa, method, tail(-1), tail(1), {"covariates": {"s": waveform(n, d)}})


def two_sided(n, energy, pfa, method):
    """The event has two separate parts, and a method that finds only one is wrong by half."""

    def tail(variance):
        return lambda t, _: stats.chi2.sf((2 * t + math.log1p(energy)) * (1 + energy) / energy / variance, 1)

    settings = {"covariates": {"s": waveform(n, energy)}}
    return Case(unknown_amplitude, n, pfa, method, tail(1), tail(1 + energy), settings)


def coins(n, pfa, method):
    heads = np.arange(n + 1)
    laws = stats.binom.pmf(heads, n, 0.3), stats.betabinom.pmf(heads, n, 2, 1)
    log_lr = np.log(laws[1]) - stats.binom.logpmf(heads, n, 0.3)

    def tail(law):
        return lambda t, split: law @ np.where(np.abs(log_lr - t) < 1e-7, split, log_lr > t)

    return Case(coin, n, pfa, method, *map(tail, laws))


def gamma_shapes(n, pfa, method):
    """Eq. B.14, by inverting the moment function. Under noise x/S is uniform on the simplex."""
    total = np.exp(np.linspace(-8, 22, 1501)) * n
    log_weights = stats.betaprime.logpdf(total, n, 3, scale=2) + np.log(total * 0.02)
    rest = n * np.log(total) + (n + 3) * np.log(2 + total) - (2 * n + 2.5) * np.log(1.5 + total)
    rest += math.lgamma(2 * n + 2.5) - math.lgamma(n + 3) + math.log(1.5**2.5 / 4 / math.gamma(2.5))

    def log_moment(s):
        spread = math.lgamma(n) + n * special.loggamma(1 + s) - special.loggamma(n + n * s)
        return spread + special.logsumexp(log_weights + np.multiply.outer(s, rest), axis=-1)

    @cache
    def line(power, real):
        s = real + 1j * np.linspace(0, 40 if n < 50 else 80 / math.sqrt(n), 801)
        return s, log_moment(s + power)

    def tail(power):  # the law under signal is l times that under noise
        def beyond(t, _):
            reals = np.arange(0.2, 4.1 - power, 0.2)
            s, logs = line(power, reals[np.argmin(log_moment(reals + power) - reals * t - np.log(reals))])
            return np.trapezoid((np.exp(logs - s * t) / s).real, s.imag) / math.pi

        return beyond

    return Case(appendix_b, n, pfa, method, tail(0), tail(1) if n < 1000 else None)


def constant_rate(pfa, power, method, n=32):
    """ln l = -ln(1 + E) - n ln(1 - rho^2 E/(1 + E)), and rho^2 is beta(1, n - 1) at any noise power."""
    wave = np.exp(0.3j * np.arange(n) ** 2)

    def tail(t, _):
        return (1 + math.expm1(-(t + math.log1p(n)) / n) * (1 + n) / n) ** (n - 1)

    return Case(
        complex_amplitude, n, pfa, method, tail, None, {"covariates": {"s": wave}, "truth": {"v": power}}
    )


QUICK = {
    "plain": known(3, 2, 0.2, "plain"),
    "Theorem 8": known(3, 16, 1e-5, "Theorem 8"),
    "Pd near 1": known(2, 150, 1e-4, "splitting"),
    "two parts": two_sided(50, 0.01, 1e-5, "tilting"),
    "atoms": coins(12, 0.02, "plain"),
}
FULL = QUICK | {
    "two parts, short": two_sided(3, 0.01, 1e-6, "splitting"),
    "rare atoms": coins(40, 1e-7, "Theorem 8"),
    "Appendix B, 10": gamma_shapes(10, 1e-6, "splitting"),
    "Appendix B, 100": gamma_shapes(100, 1e-8, "Theorem 8"),
    "Appendix B, 1000": gamma_shapes(1000, 1e-5, "tilting"),
}


def misses(case, seeds, error):
    """How often each interval misses the truth, and the errors of the estimates in standard errors."""
    first = operating_point(case.detector(), case.rate, case.n, error=error, **case.settings)
    assert first.method == case.method
    curve = None
    if case.pd and first.threshold.split == 1:
        near = first.threshold.log_beta
        level = optimize.newton(
            lambda t: math.log(case.pfa(t, 1) / case.rate), near, x1=near + 1e-3, tol=1e-6
        )
        curve = case.pd(level, 1)
    missed, errors = np.zeros(2), []
    for seed in seeds:
        point = operating_point(case.detector(), case.rate, case.n, error=error, seed=seed, **case.settings)
        threshold = point.threshold.log_beta, point.threshold.split
        pfa = case.pfa(*threshold)
        pd = curve or (case.pd(*threshold) if case.pd else point.pd)
        missed += [not point.pfa_low <= pfa <= point.pfa_high, not point.pd_low <= pd <= point.pd_high]
        errors.append(math.log(pfa / point.pfa) / point.error)
    return missed, np.array(errors)


def assert_covers(case, runs):
    missed, errors = misses(case, range(1, runs + 1), error=0.1)
    assert missed.max() <= stats.binom.isf(0.002, runs, 0.05)
    # An interval that was merely very wide would pass the first test, and fail here.
    low, high = stats.chi2.ppf([0.001, 0.999], runs)
    assert low < errors @ errors < high


@pytest.mark.parametrize("name", QUICK)
def test_the_intervals_cover_the_exact_curve(name):
    assert_covers(QUICK[name], runs=10)


@pytest.mark.slow
@pytest.mark.parametrize("name", FULL)
def test_the_intervals_cover_at_their_stated_rate(name):
    assert_covers(FULL[name], runs=200 if name in QUICK else 30)


def assert_near(case, error=0.05):
    point = operating_point(case.detector(), case.rate, case.n, error=error, **case.settings)
    assert point.error <= error
    assert case.pfa(point.threshold.log_beta, 1) == pytest.approx(case.rate, rel=3 * error, abs=0)
    return point


@pytest.mark.parametrize("n", [100, *(pytest.param(n, marks=pytest.mark.slow) for n in (10, 1000))])
def test_appendix_b_reaches_one_false_alarm_in_a_hundred_million(n):
    assert_near(gamma_shapes(n, 1e-8, ""))


@pytest.mark.parametrize(
    ("pfa", "power"),
    [
        (1e-2, 1e-9),
        (1e-4, 1e12),
        *(pytest.param(pfa, power, marks=pytest.mark.slow) for pfa in (1e-6, 1e-8) for power in (0.01, 300)),
    ],
)
def test_the_complex_detector_has_its_exact_rate_at_any_noise_power(pfa, power):
    assert_near(constant_rate(pfa, power, ""))


def test_a_threshold_on_an_atom_is_split_to_give_the_rate():
    # Of 3 tosses, 3 heads have the chance 0.027 and 2 heads 0.189.
    threshold = coin().threshold(0.1, 3, error=0.01)
    assert threshold.log_beta == pytest.approx(coin().log_lr([1, 1, 0]))
    assert threshold.split == pytest.approx((0.1 - 0.027) / 0.189, abs=0.01)


def test_a_rate_beyond_the_sample_is_refused_and_left_out_of_the_usual_curve():
    # With one toss the top atom has mass 0.3, and no sample can show that nothing rarer lies above it.
    with pytest.raises(AccuracyError, match="Pfa = 1e-09"):
        operating_point(coin(), 1e-9, 1, effort=0.01)
    with pytest.raises(AccuracyError, match="ln l = 50"):
        roc(coin(), 3, thresholds=[0, 50], effort=0.01)
    curve = roc(coin(), 1, effort=0.01)
    assert 1e-6 in curve.refused and all(point.pfa > max(curve.refused) for point in curve)


def test_fixed_parameters_give_pd_against_amplitude():
    wave = waveform(5, 4.0)
    edge = math.sqrt((2 * 1.5 + math.log(5)) * 5 / 4)
    for amplitude in (0.0, -1.5):
        found = rate(unknown_amplitude(), 1.5, under="signal", covariates={"s": wave}, truth={"A": amplitude})
        exact = stats.norm.sf(edge, 2 * amplitude) + stats.norm.cdf(-edge, 2 * amplitude)
        assert found.value == pytest.approx(exact, rel=3 * found.error)


def test_a_true_noise_level_that_the_detector_does_not_know_moves_pfa():
    keys = {"observed": {"x": LINE}, "known": {"v": POSITIVE}, "values": {"v": 1}}
    models = (Model(density=f"exp(-(x - {mean})**2/(2*v))/sqrt(2*pi*v)", **keys) for mean in (1, 0))
    [point] = roc(Detector(*models), 4, thresholds=[6], truth={"noise.v": 1.5})
    assert point.pfa == pytest.approx(stats.norm.sf(8, 0, math.sqrt(6)), rel=3 * point.error)
    assert point.pd == pytest.approx(stats.norm.sf(8, 4, 2), abs=0.003)


def test_a_reweighted_prior_is_drawn_from_and_integrated_over():
    detector = Detector(normal("m", unknown={"m": LINE}, prior="1/(pi*(1 + m**2))"), normal())
    [point] = roc(detector, 1, thresholds=[detector.log_lr([2.0])], effort=0.2)
    inside = stats.cauchy.expect(lambda m: stats.norm.cdf(2, m) - stats.norm.cdf(-2, m))
    assert point.pfa == pytest.approx(2 * stats.norm.sf(2), rel=3 * point.error)
    assert point.pd == pytest.approx(1 - inside, abs=point.pd_high - point.pd_low)


def test_supports_that_differ_make_an_atom_at_infinity():
    wide, narrow = (Model(density=f"1/{top}", observed={"x": f"(0, {top})"}) for top in (2, 1))
    point = operating_point(Detector(wide, narrow), 0.2, 2)
    assert (point.threshold.log_beta, point.threshold.split) == pytest.approx((-math.log(4), 0.2))
    assert point.pd == pytest.approx(0.75 + 0.25 * 0.2, abs=0.01)


def test_data_far_from_the_origin_are_scored_exactly():
    detector = Detector(normal("10**9 - 1"), normal("10**9"))
    point = operating_point(detector, 0.1, 4, effort=0.002)
    assert stats.norm.sf(point.threshold.log_beta, -2, 2) == pytest.approx(0.1, rel=3 * point.error)


def test_a_seed_repeats_and_another_differs():
    first, again, other = (appendix_b().roc(3, pfa=0.1, seed=seed, error=0.1) for seed in (5, 5, 6))
    assert first == again != other


def test_records_come_back_under_the_users_names():
    data = records(complex_amplitude().signal, 4000, covariates={"s": [1j, 2]}, truth={"v": 2, "A": 1 + 1j})
    assert data["x"].mean(axis=0) == pytest.approx([-1 + 1j, 2 + 2j], abs=0.08)
    assert complex_amplitude().log_lr({"x": data["x"][:3], "s": data["s"]}).shape == (3,)


@pytest.mark.parametrize(("given", "meant"), [("0.5", 0.5), (np.array(0.5), 0.5), ("1+2j", 1 + 2j)])
def test_a_complex_truth_is_read_as_a_value_is(given, meant):
    data = records(complex_amplitude().signal, 1, covariates={"s": [1, 1]}, truth={"v": 1e-12, "A": given})
    assert data["x"] == pytest.approx(meant, abs=1e-4)


def test_records_that_overflow_are_refused():
    with pytest.raises(AccuracyError, match="x: inf is outside .* narrow the prior"):
        records(birdsall.load("exponential").with_values(a=1e-3, b=1e-3), 100, 2)


def test_records_need_a_model():
    with pytest.raises(ModelError, match="must be a Model"):
        records(coin(), 1, 1)


def censored():
    keys = {"observed": {"x": POSITIVE}, "unknown": {"r": POSITIVE}, "prior": "exp(-r)"}
    return Detector(Model(likelihood="exp(-r*x)", **keys), appendix_b().noise)


def vague():
    return Detector(appendix_b().signal, appendix_b().noise.with_values(a=1e-3))


@pytest.mark.parametrize(
    ("detector", "settings", "error", "words"),
    [
        (censored, {"n": 3}, ModelError, "cannot be simulated"),
        (vague, {"n": 3}, AccuracyError, "fix the true parameters"),
        (appendix_b, {}, ModelError, "give n"),
        (appendix_b, {"n": 2.5}, ModelError, "whole number"),
        (appendix_b, {"n": 10**9}, ModelError, "100000"),
        (appendix_b, {"n": 3, "pfa": [0.1, 1]}, ModelError, "between 0 and 1"),
        (appendix_b, {"n": 3, "pfa": 1e-20}, AccuracyError, "below 1e-12"),
        (appendix_b, {"n": 3, "error": 0.5}, ModelError, "at most 0.1"),
        (appendix_b, {"n": 3, "truth": {"rate": 1}}, ModelError, "noise.eta, signal.psi"),
        (appendix_b, {"n": 3, "truth": {"eta": 0}}, ModelError, "outside its domain"),
        (known_signal, {"n": 3}, ModelError, "values of s"),
        (known_signal, {"n": 3, "covariates": {"s": [1, 2]}}, DataError, "2 rows"),
        (known_signal, {"covariates": {"s": [1, math.nan]}}, DataError, "row 1"),
        (complex_amplitude, {"covariates": {"s": [1, 1j]}}, ModelError, "improper"),
        (complex_amplitude, {"covariates": {"s": [1, 1j]}, "truth": {"A": 1}}, ModelError, "v"),
    ],
)
def test_what_cannot_be_simulated_is_refused_with_its_cause(detector, settings, error, words):
    with pytest.raises(error, match=words):
        roc(detector(), **settings)


def test_a_vector_of_coefficients_gives_the_chi_squared_curve():
    # The columns are orthogonal, of energy 3: ln l is 3/8 of a chi-square on 2 degrees, less ln 4.
    signal = Model(
        density="exp(-(x - s @ b)**2/2)/sqrt(2*pi)",
        prior="exp(-b.T @ b/2)/(2*pi)",
        observed={"x": LINE},
        covariates={"s": "vector(2)"},
        unknown={"b": "vector(2)"},
    )
    detector, settings = Detector(signal, normal()), {"covariates": {"s": [[1, 1], [1, -1], [1, 0], [0, 1]]}}
    point = operating_point(detector, 1e-3, error=0.1, **settings)
    edge = (point.threshold.log_beta + math.log(4)) * 8 / 3
    assert stats.chi2.sf(edge, 2) == pytest.approx(1e-3, rel=3 * point.error)
    assert point.pd == pytest.approx(stats.chi2.sf(edge / 4, 2), abs=0.02)
    fixed = rate(detector, point.threshold, under="signal", truth={"b": [2, -1]}, error=0.1, **settings)
    assert fixed.value == pytest.approx(stats.ncx2.sf(edge, 2, 15), abs=0.02)


def test_observed_vectors_have_their_covariance():
    covariance = np.array([[2, 1, 0], [1, 2, 0.5], [0, 0.5, 1]])
    model = birdsall.load("multivariate-normal-mean", {"Sigma": covariance.tolist(), "C": 3})
    x = records(model, 20_000, 2)["x"]
    assert np.cov(x[:, 0] - x[:, 1], rowvar=False) == pytest.approx(2 * covariance, abs=0.12)
    assert np.cov(x[:, 0], rowvar=False) == pytest.approx(covariance + 3 * np.eye(3), abs=0.2)


@pytest.mark.parametrize(
    ("prior", "mean", "variance"),
    [
        (lambda: birdsall.Points({"m": [-1, 3]}, [3, 1]), 0, 3),
        (lambda: birdsall.LogDensity(lambda m: -np.abs(m - 2), normalise=True), 2, 2),
    ],
)
def test_priors_that_are_not_formulas_are_drawn_from(prior, mean, variance):
    model = normal("m", unknown={"m": LINE}).fit({}).with_prior(prior()).model
    x = records(model, 20_000, 1)["x"]
    assert (x.mean(), x.var()) == pytest.approx((mean, variance + 1), abs=0.12)
