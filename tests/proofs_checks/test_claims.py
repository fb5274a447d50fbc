"""A claimed formula is proved, or refuted at a point, and a malformed one is refused."""

import json
import re

import pytest

from birdsall import Model, ModelError
from birdsall.certificates import report_on
from birdsall.cli import main
from birdsall.proofs_checks.check import tasks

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


def test_a_claim_about_a_hyperparameter_named_kernel_is_not_left_out_with_the_kernels():
    keys = {
        "prior": "kernel*exp(-kernel*t)",
        "hyper": {"kernel": POSITIVE},
        "claim": {"kernel": "kernel + 7"},
    }
    report = report_on(
        Model(likelihood="exp(-t*x)", observed={"x": POSITIVE}, unknown={"t": POSITIVE}, **keys), "none"
    )
    assert report["claim kernel"].status == "failed"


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
