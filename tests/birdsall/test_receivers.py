"""The receivers of 1968 must agree with one another, and with Eq. B.14 worked by hand."""

import math
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import birdsall
from birdsall import DataError, Detector, Model, ModelError
from birdsall.decisions import Threshold
from birdsall.receivers import Adaptive, FixedReference, ThreePart

EXAMPLES = Path(__file__).parents[2] / "examples"
RECORD, B14 = (0.5, 1.25, 3.0), 0.613382300064921655699487435491
LINE, POSITIVE = "(-oo, oo)", "(0, oo)"
UNIT_NORMAL = {"density": "exp(-x**2/2)/sqrt(2*pi)", "observed": {"x": LINE}}


@pytest.fixture(scope="module")
def appendix_b():
    return Detector(*(birdsall.load(EXAMPLES / f"appendix-b-{side}.toml") for side in ("signal", "noise")))


def all_three(detector, reference):
    return FixedReference(detector, reference), Adaptive(detector), ThreePart(detector)


def test_each_receiver_gives_the_reports_value_however_the_record_is_cut(appendix_b):
    for increments in ([RECORD], [RECORD[:2], [], RECORD[2:]], [[x] for x in RECORD]):
        for receiver in all_three(appendix_b, {"psi": 7.0, "eta": 1e-3}):
            assert receiver.log_lr == pytest.approx(0, abs=1e-12)
            for increment in increments:
                receiver.feed({"x": increment})
            assert (receiver.count, receiver.log_lr) == (3, pytest.approx(B14, abs=1e-10))


def test_the_fixed_receivers_terms_are_those_of_equation_22(appendix_b):
    psi, eta, total = 0.8, 2.0, sum(RECORD)
    terms = FixedReference(appendix_b, {"signal.psi": psi, "eta": eta}).feed({"x": RECORD}).terms

    def gamma(x, shape, rate):
        return stats.gamma.logpdf(x, shape, scale=1 / rate)

    assert terms == pytest.approx(
        {
            "conditional": np.sum(gamma(RECORD, 2, psi) - gamma(RECORD, 1, eta)),
            "signal": gamma(psi, 2.5, 1.5) - gamma(psi, 8.5, 1.5 + total),
            "noise": gamma(eta, 6, 2 + total) - gamma(eta, 3, 2),
        }
    )


def test_a_far_reference_costs_no_accuracy(appendix_b):
    receiver = FixedReference(appendix_b, {"psi": 1e15, "eta": 1e-200}).feed({"x": RECORD})
    assert receiver.log_lr == pytest.approx(B14, abs=1e-10)


def test_the_adaptive_values_keep_their_densities_and_give_the_increment(appendix_b):
    receiver, total = Adaptive(appendix_b), 0.0
    for count, x in enumerate([*RECORD, 400.0, 1e-9]):
        receiver.feed({"x": x})
        psi, eta = receiver.reference["signal"]["psi"], receiver.reference["noise"]["eta"]
        for value, shape, rate, gain in ((psi, 2.5, 1.5, 2), (eta, 3.0, 2.0, 1)):
            before = stats.gamma.logpdf(value, shape + gain * count, scale=1 / (rate + total))
            after = stats.gamma.logpdf(value, shape + gain * (count + 1), scale=1 / (rate + total + x))
            assert after == pytest.approx(before, abs=1e-9)
        assert receiver.increment == pytest.approx(math.log(psi**2 * x / eta) - (psi - eta) * x)
        total += x


PAIRS = {
    "two unknowns and a covariate": (
        {
            "density": "exp(-(x - A*s)**2/(2*v))/sqrt(2*pi*v)",
            "observed": {"x": LINE},
            "covariates": {"s": LINE},
            "unknown": {"A": LINE, "v": POSITIVE},
        },
        UNIT_NORMAL,
        {"A": 1, "v": 2},
    ),
    "reweighted": (
        {
            "density": "exp(-(x - m)**2/2)/sqrt(2*pi)",
            "prior": "1/(pi*(1 + m**2))",
            "observed": {"x": LINE},
            "unknown": {"m": LINE},
        },
        UNIT_NORMAL,
        {"m": -3},
    ),
    "moving support": (
        {"density": "1/w", "observed": {"x": "(0, w)"}, "unknown": {"w": POSITIVE}},
        {"density": "exp(-x)", "observed": {"x": POSITIVE}},
        {"w": 50},
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_the_receivers_follow_the_running_ratio(name):
    signal, noise, reference = PAIRS[name]
    detector = Detector(Model(**signal), Model(**noise))
    data = {"x": np.array([0.7, 2.5, 0.1, 9.0]), "s": np.array([1.0, 0.0, -1.0, 2.0])}
    for receiver in all_three(detector, reference):
        path = [receiver.feed({"x": x, "s": s}).log_lr for x, s in zip(*data.values(), strict=True)]
        assert path == pytest.approx(detector.running(data), abs=2e-10, rel=2e-10)


def test_a_reference_that_the_data_rule_out_is_refused():
    signal, noise, _ = PAIRS["moving support"]
    receiver = FixedReference(Detector(Model(**signal), Model(**noise)), {"w": 2}).feed({"x": [3.0]})
    with pytest.raises(DataError, match="rule out"):
        _ = receiver.log_lr


def test_a_discrete_unknown_has_no_adaptive_receiver():
    signal = Model(
        density="exp(-(x - j)**2/2)/sqrt(2*pi)", prior="1/3", observed={"x": LINE}, unknown={"j": "1..3"}
    )
    detector = Detector(signal, Model(**UNIT_NORMAL))
    with pytest.raises(ModelError, match="discrete"):
        Adaptive(detector)
    expected = math.log(np.mean([math.exp(j * 0.5 - j**2 / 2) for j in (1, 2, 3)]))
    assert FixedReference(detector, {"j": 3}).feed({"x": 0.5}).log_lr == pytest.approx(expected)


@pytest.mark.parametrize(
    ("reference", "words"),
    [({"psi": 1}, "noise.eta"), ({"psi": 1, "eta": -1}, "outside"), ({"psi": 1, "eta": 1, "a": 2}, "'a'")],
)
def test_a_bad_reference_is_named(appendix_b, reference, words):
    with pytest.raises(ModelError, match=words):
        FixedReference(appendix_b, reference)


def test_a_refused_increment_changes_nothing(appendix_b):
    for receiver in all_three(appendix_b, {"psi": 1, "eta": 1}):
        with pytest.raises(DataError):
            receiver.feed({"x": RECORD}).feed({"x": [1.0, -1.0]})
        assert (receiver.count, receiver.log_lr) == (3, pytest.approx(B14))


def test_priors_and_threshold_can_be_chosen_after_the_data(appendix_b):
    receiver = ThreePart(appendix_b).feed({"x": RECORD})
    later = receiver.with_priors(noise={"prior": "2/(pi*(1 + eta**2))"})

    def evidence(density):
        return density.expect(lambda eta: eta**3 * math.exp(-eta * sum(RECORD)))

    change = math.log(evidence(stats.gamma(3, scale=0.5)) / evidence(stats.halfcauchy()))
    assert later.log_lr == pytest.approx(B14 + change, abs=1e-7)
    assert receiver.decide(0.6) and not receiver.decide(Threshold.from_costs(prior=0.3))
