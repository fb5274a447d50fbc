"""Right derivations pass, with the statuses that they have earned."""

import pytest

from birdsall import Detector, Model
from birdsall.certificates import report_on
from birdsall.proofs_checks.outcome import Report, Task

POSITIVE, REAL = "(0, oo)", "(-oo, oo)"
GAMMA = {"prior": "b^a*t^(a - 1)*exp(-b*t)/gamma(a)", "hyper": {"a": POSITIVE, "b": POSITIVE}}
EXPONENTIAL = {"density": "t*exp(-t*x)", "observed": {"x": POSITIVE}, "unknown": {"t": POSITIVE}}
NORMAL = {
    "density": "exp(-(x - mu)^2/(2*v))/sqrt(2*pi*v)",
    "prior": "sqrt(k/(2*pi*v))*exp(-k*(mu - m)^2/(2*v))*b^a*v^(-a - 1)*exp(-b/v)/gamma(a)",
    "observed": {"x": REAL},
    "unknown": {"mu": REAL, "v": POSITIVE},
    "hyper": {"m": REAL, "k": POSITIVE, "a": POSITIVE, "b": POSITIVE},
}
slow = pytest.mark.slow

CONJUGATE = [
    pytest.param(EXPONENTIAL | GAMMA, id="no values"),
    pytest.param(EXPONENTIAL | {"prior": "4*t*exp(-2*t)"}, id="no hyperparameters"),
    pytest.param(
        {"density": "1/t", "observed": {"x": "(0, t)"}, "unknown": {"t": POSITIVE}}, id="moving support"
    ),
    pytest.param(NORMAL, id="two unknowns", marks=slow),
    pytest.param(
        {
            "density": "exp(2*cos(x - t))/(2*pi*besseli(0, 2))",
            "observed": {"x": "(-pi, pi)"},
            "unknown": {"t": "(-pi, pi)"},
        },
        id="an angle",
        marks=slow,
    ),
    pytest.param(
        EXPONENTIAL | {"density": "x^(t - 1)*exp(-x)/gamma(t)"}, id="numerical normaliser", marks=slow
    ),
]
OTHERS = [
    pytest.param(EXPONENTIAL | {"prior": "2/(pi*(1 + t^2))"}, id="reweighted"),
    pytest.param(EXPONENTIAL | {"prior": "DiracDelta(t - 1)/4 + 3*DiracDelta(t - 2)/4"}, id="point masses"),
    pytest.param({"density": "exp(-x)", "observed": {"x": POSITIVE}}, id="simple"),
    pytest.param(EXPONENTIAL | {"density": "t*x^(t - 1)*exp(-x^t)"}, id="refuted"),
    pytest.param(EXPONENTIAL | {"improper_prior": "1/t"}, id="improper", marks=slow),
    pytest.param(
        EXPONENTIAL | {"prior_kernel": "t^a*exp(-b*t)", "hyper": {"a": REAL, "b": REAL}},
        id="kernel",
        marks=slow,
    ),
]


@pytest.mark.parametrize("keys", CONJUGATE)
def test_eqs_14_and_15_are_proved(keys):
    report = report_on(Model(**keys), "none")
    assert report, report
    assert report["Eq. 14"].status == report["Eq. 15"].status == "proved"
    assert report["Eq. 12"].status == "checked numerically"
    assert report["Eq. 12"].digits >= (50 if len(keys["unknown"]) == 1 else 8)


@pytest.mark.parametrize("keys", OTHERS)
def test_other_kinds_of_model_pass(keys):
    assert (report := report_on(Model(**keys), "none")), report


@slow
def test_every_kernel_of_a_pair_is_run():
    signal = Model(**EXPONENTIAL | GAMMA | {"density": "t^2*x*exp(-t*x)"})
    report = report_on(Detector(signal, Model(**EXPONENTIAL | GAMMA)), "all")
    assert report, report
    assert report["Eq. 21"].status == "proved"
    assert all(
        report[f"{name} kernel"].digits >= 10 for name in ("small", "compiled", "running", "python", "jax")
    )


def test_an_endless_attempt_is_undecided_and_does_not_pass():
    def endless():
        while True:
            pass

    report = Report.of("endless", [Task("loop", "it ends", endless)], seconds=0.05)
    assert report["loop"].status == "undecided" and not report
