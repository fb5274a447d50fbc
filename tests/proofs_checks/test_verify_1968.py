"""`birdsall verify` covers the 1968 report, and its rows can fail."""

import json

import pytest
import sympy as sp

from birdsall.cli import main
from birdsall.proofs_checks.obligations.kernels import small
from birdsall.proofs_checks.reports.birdsall_1968 import any_prior, appendices
from birdsall.proofs_checks.reports.birdsall_1968.hypotheses import appendix_b

EQUATIONS = (
    "1 2 3 4 5 6 7 12 14 15 19 20 21 22 23 25 26 35 36 37-39 A.7 A.9 A.13 B.4 B.5 B.10 B.11 B.12 B.13 B.14"
)


@pytest.mark.slow
def test_every_equation_has_a_row_that_passes(capsys):
    assert main(["verify", "--only", "1968", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)["rows"]
    assert {row["equation"] for row in rows if row["passed"]} >= {*EQUATIONS.split(), "Fig. 3"}


def test_a_misprint_in_b14_fails(monkeypatch):
    monkeypatch.setattr(appendices, "compiled", small)  # which spares this test the compiler
    both = appendix_b()

    def row(formula):
        return appendices.compared("B.14", "", both.examiner, both.ratio, (both.ratio.log_lr, formula))

    assert row(appendices.B14).passed
    assert not row(appendices.B14.replace("(2*T + beta2)*log", "(T + beta2)*log")).passed


def test_the_general_proof_needs_the_updated_prior():
    side = any_prior.General(sp.Symbol("theta"))
    stale = side.integral(side.r * side.function("q"))
    assert any_prior.same(side.evidence("wanted"), side.evidence("q") * side.modifier).status == "proved"
    assert any_prior.same(side.evidence("wanted"), side.evidence("q") * stale).status == "failed"
