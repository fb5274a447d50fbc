"""Right derivations pass, with the statuses that they have earned, and claims are judged."""

import json
import re

import pytest

from birdsall import Detector, Model, ModelError
from birdsall.certificates import report_on
from birdsall.cli import main
from birdsall.proofs_checks.check import tasks
from birdsall.proofs_checks.outcome import Report, Task

POSITIVE, REAL, UNIT = "(0, oo)", "(-oo, oo)", "(0, 1)"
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


def judged(keys, **claim):
    claims = (task for task in tasks(Model(**keys, claim=claim).derivation) if task.name.startswith("claim"))
    return [task.run() for task in claims]


def test_a_textbook_update_is_proved():
    update = {
        "m": "(k*m + n*mean(x))/k_n",
        "k": "k + n",
        "b": "b + sum((x - mean(x))^2)/2 + k*n*(mean(x) - m)^2/(2*k_new)",
    }
    evidence = "gamma(a_n)/gamma(a)*b^a/b_n^a_n*sqrt(k/k_n)*(2*pi)^(-n/2)"
    assert [item.status for item in judged(NORMAL, update=update, evidence=evidence)] == ["proved"] * 4


@pytest.mark.parametrize(
    ("changes", "claim"),
    [
        ({}, {"predictive": "a_n*b_n^a_n/(b_n + x)^(a_n + 1)"}),
        ({}, {"predictive": "a*b^a/(b + x)^(a + 1)"}),
        (
            {"density": "t^2*x*exp(-t*x)"},
            {"evidence": "prod(x)*b^a*gamma(a + 2*n)/(gamma(a)*(b + sum(x))^(a + 2*n))"},
        ),
        (
            {
                "density": "1/t",
                "prior": "a*b^a/t^(a + 1)",
                "observed": {"x": "(0, t)"},
                "unknown": {"t": "(b, oo)"},
            },
            {"b": "max(b, max(x))"},
        ),
    ],
)
def test_a_true_claim_is_proved(changes, claim):
    assert [item.status for item in judged(EXPONENTIAL | GAMMA | changes, **claim)] == ["proved"]


def test_a_false_claim_gets_a_counterexample_that_is_one():
    (result,) = judged(EXPONENTIAL | GAMMA, b="b + mean(x)")
    assert result.status == "failed" and "the right formula is b + Σx" in result.detail
    claimed, right, b, data = re.match(
        r"it gives (\S+), not (\S+), at b = (\S+); the data x = (.*)", result.detail
    ).groups()
    rows = json.loads(data)
    assert len(rows) == 2
    assert (float(claimed), float(right)) == (float(b) + sum(rows) / 2, float(b) + sum(rows))


@pytest.mark.parametrize(
    ("claim", "words"),
    [
        ({"b": "b + x"}, "write sum(x)"),
        ({"b": "b + t"}, "integrated out"),
        ({"evidnce": "1"}, "did you mean 'evidence'"),
        ({"a": "a_n"}, "rest on itself"),
        ({"a": "sum(x, x)"}, "one argument"),
        ({"a": "a + n", "update": {"a": "a"}}, "twice"),
    ],
)
def test_a_malformed_claim_is_refused(claim, words):
    with pytest.raises(ModelError, match=re.escape(words)):
        judged(EXPONENTIAL | GAMMA, **claim)


@pytest.mark.parametrize(("claim", "status"), [("a + n", 0), ("a + 1", 1), ("a +", 2)])
def test_the_exit_status(tmp_path, capsys, claim, status):
    path = tmp_path / "model.toml"
    path.write_text(
        'density = "p^x*(1 - p)^(1 - x)"\nprior = "p^(a - 1)*(1 - p)^(b - 1)/beta(a, b)"\nobserved = { x = "0..1" }\n'
        'unknown = { p = "(0, 1)" }\nhyper = { a = "(0, oo)", b = "(0, oo)" }\n'
        f'[claim]\nb = "b - sum(x) - a + {claim}"\n'
    )
    assert main(["check", str(path), "--kernels", "none", "--json"]) == status
    if status < 2:
        assert json.loads(capsys.readouterr().out)["passed"] is (status == 0)
