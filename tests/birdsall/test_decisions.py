"""Thresholds, posterior probabilities, Wald's test and k-equivalence."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from birdsall import DataError, Detector, Model, ModelError
from birdsall.decisions import SequentialTest, Threshold, k_equivalence, posterior_probability

LINE, POSITIVE = "(-oo, oo)", "(0, oo)"
STAKES = st.floats(0.01, 100)


def normal(mean="0", variance="1", **keys):
    density = f"exp(-(x - {mean})**2/(2*{variance}))/sqrt(2*pi*{variance})"
    return Model(density=density, observed={"x": LINE}, **keys)


def waveform(amplitude, **keys):
    return normal(f"({amplitude})*s", covariates={"s": LINE}, **keys)


def uncertain(mean, variance):
    prior = f"exp(-(A - {mean})**2/(2*{variance}))/sqrt(2*pi*{variance})"
    return waveform("A", unknown={"A": LINE}, prior=prior)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.floats(0.01, 0.99), STAKES, STAKES, STAKES, STAKES, st.floats(-9, 9))
def test_the_threshold_picks_the_answer_of_greater_expected_value(prior, alarm, miss, hit, rejection, log_lr):
    signal = prior * math.exp(log_lr) / (prior * math.exp(log_lr) + 1 - prior)
    assert posterior_probability(log_lr, prior) == pytest.approx(signal)
    advantage = (signal * hit - (1 - signal) * alarm) - ((1 - signal) * rejection - signal * miss)
    if abs(advantage) > 1e-6:
        assert Threshold.from_costs(prior, alarm, miss, hit, rejection).decide(log_lr) is (advantage > 0)


def test_the_posterior_probability_survives_extremes():
    found = posterior_probability([-math.inf, -700, 1e5, math.inf])
    assert found == pytest.approx([0, math.exp(-700), 1, 1], rel=1e-12, abs=0)


def test_a_tie_is_split_even_if_rounding_moved_it():
    ties = np.full(40_000, 0.1 + 0.2)
    assert Threshold(0.3, split=0.25).decide(ties, seed=1).mean() == pytest.approx(0.25, abs=0.01)
    assert Threshold(math.inf, 0.5).probability([1e308, math.inf]).tolist() == [0, 0.5]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: Threshold(math.nan), "must be a number"),
        (lambda: Threshold(0, split=2), "split"),
        (lambda: Threshold.from_costs(prior=1), "between 0 and 1"),
        (lambda: Threshold.from_costs(prior=[0.1, 0.2]), "one number"),
        (lambda: Threshold.from_costs(0.5, miss=0), r"hit \+ miss"),
        (lambda: posterior_probability(0, prior="half"), "prior probability"),
        (lambda: posterior_probability(0, prior=[[0.1], [0.2, 0.3]]), "prior probability"),
        (lambda: posterior_probability([0, 1, 2], prior=[0.1, 0.2]), "broadcast"),
        (lambda: SequentialTest(None, pfa=0.1, miss=0.1), "Detector"),
        (lambda: SequentialTest(Detector(normal("1"), normal()), pfa=0.6, miss=0.5), "below 1"),
    ],
)
def test_bad_settings_are_refused(call, words):
    with pytest.raises(ModelError, match=words):
        call()


@pytest.mark.parametrize(("log_lr", "seed", "words"), [(math.nan, 0, "ln l"), (1.0, "x", "seed")])
def test_there_is_no_decision_on_nan_or_with_a_bad_seed(log_lr, seed, words):
    with pytest.raises(DataError, match=words):
        Threshold(0).decide(log_lr, seed)


@pytest.mark.parametrize(("sign", "decision"), [(1, "signal"), (-1, "noise")])
def test_the_sequential_test_stops_at_the_first_crossing(sign, decision):
    # Each row adds x - 1/2 to ln l, and both thresholds are ln 19 = 2.94 from 0.
    test = SequentialTest(Detector(normal("1"), normal()), pfa=0.05, miss=0.05)
    assert (test.feed(0.5 + sign * np.array([1.0, 1.0])), test.decision) == (2, None)
    assert test.feed([]) == 0
    assert test.feed(0.5 + sign * np.array([0.9, 0.1, -50.0])) == 2
    assert test.feed([1.0]) == 0
    assert (test.decision, test.count, test.log_lr) == (decision, 4, pytest.approx(3 * sign))


def test_walds_guarantee_holds_on_average_but_not_at_each_noise_level():
    noise = normal("m", unknown={"m": LINE}, prior="exp(-m**2/2)/sqrt(2*pi)")
    test = SequentialTest(Detector(normal("2"), noise), pfa=0.2, miss=0.2)
    assert "0.25 on average over the noise prior, not for each value of m" in test.guarantee
    assert test.guarantee.endswith("P(miss) is at most 0.25.")
    rng = np.random.default_rng(0)

    def alarms(means):
        tests = [SequentialTest(test.detector, 0.2, 0.2) for _ in means]
        for each, mean in zip(tests, means, strict=True):
            each.feed(rng.normal(mean, 1, 12))
        return np.mean([each.decision == "signal" for each in tests])

    assert alarms(rng.normal(size=150)) < 0.25 < alarms(np.full(30, 2.0))


def unknown_phase(amplitude):
    density = f"exp(-((x - {amplitude}*cos(p))**2 + (y - {amplitude}*sin(p))**2)/2)/(2*pi)"
    unknown = {"unknown": {"p": "(-pi, pi)"}, "prior": "1/(2*pi)"} if amplitude else {}
    return Model(
        density=density if amplitude else "exp(-(x**2 + y**2)/2)/(2*pi)",
        observed={"x": LINE, "y": LINE},
        **unknown,
    )


@pytest.mark.parametrize(
    ("models", "verdict"),
    [
        (lambda: (waveform(1), waveform(3), normal()), "equivalent"),
        (lambda: (normal(variance="2"), normal(variance="5"), normal()), "equivalent"),
        (lambda: (unknown_phase(1), unknown_phase(2), unknown_phase(0)), "equivalent"),
        (lambda: (uncertain(0, 1), uncertain(0, 7), normal()), "equivalent"),
        (lambda: (waveform(1), waveform(-1), normal()), "not equivalent"),
        (lambda: (normal(variance="2"), normal(variance="(1/2)"), normal()), "not equivalent"),
        (lambda: (waveform(1), uncertain(0, 1), normal()), "not determined"),
        (lambda: (uncertain(1, 1), uncertain(2, 1), normal()), "not determined"),
        (lambda: (normal("1", "2"), normal("1", "3"), normal()), "not determined"),
    ],
)
def test_k_equivalence(models, verdict):
    first, second, noise = models()
    detectors = Detector(first, noise), Detector(second, noise)
    assert k_equivalence(*detectors).verdict == verdict
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=(40, 3)), "y": rng.normal(size=(40, 3)), "s": np.array([1.0, -2.0, 0.5])}
    orders = [np.argsort(detector.log_lr(data)).tolist() for detector in detectors]
    assert (orders[0] == orders[1]) is (verdict == "equivalent")


def test_k_equivalence_needs_one_noise():
    with pytest.raises(ModelError, match="same noise"):
        k_equivalence(Detector(normal("1"), normal()), Detector(normal("1"), normal(variance="2")))
