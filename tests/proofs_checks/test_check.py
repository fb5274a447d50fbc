"""Right derivations pass, with the statuses that they have earned."""

import pytest
import sympy as sp

from birdsall import Detector, Model
from birdsall.certificates import report_on
from birdsall.derive.records import Update
from birdsall.proofs_checks.check import tasks
from birdsall.proofs_checks.obligations import identity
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


def test_coupled_updates_are_compared_without_being_written_out():
    """Each name uses the last one five times, so written out the formula would have 5^40 terms."""
    derivation = Model(**EXPONENTIAL | GAMMA).derivation
    count, names = derivation.factorisation.count, sp.symbols("c:41", positive=True)
    values = [count, *(last * (last + 3) / (last + 1) - 2 * last / (last + 1) + 1 for last in names[:-1])]
    update = tuple(Update(sp.Dummy(), name, value) for name, value in zip(names, values, strict=True))
    outcome = identity.Examiner(derivation.spec, update).compare(names[-1], count + 40)
    assert (outcome.status, outcome.digits) == ("checked numerically", 50)
    assert identity.Examiner(derivation.spec, update[:3]).compare(names[2], count + 3).status == "failed"


@slow
def test_the_predictive_of_a_prior_with_a_correlation_is_decided(monkeypatch):
    monkeypatch.setattr(identity, "PROOF_SECONDS", 0.5)  # no proof is found, however long it is sought
    model = Model(
        "Normal(mean=u + w*t, sd=1)",
        prior="Normal(u, mean=m, sd=s) * Normal(w, mean=k + rho*z*(u - m)/s, var=z^2*(1 - rho^2))",
        covariates={"t": REAL},
        unknown={"u": REAL, "w": REAL},
        hyper={"s": POSITIVE, "z": POSITIVE, "rho": "(-1, 1)", "m": REAL, "k": REAL},
    )
    (task,) = (task for task in tasks(model.derivation) if task.name == "predictive")
    assert task.run().passed
