"""The 1953 rows of `verify` pass, and fail when a fault is planted."""

from dataclasses import replace

import pytest

from birdsall.derive.detection import cases
from birdsall.derive.detection.record import d
from birdsall.numeric.detection.cases.known import KnownSignal
from birdsall.proofs_checks.reports import peterson_1953
from birdsall.proofs_checks.reports.peterson_1953 import known
from birdsall.proofs_checks.reports.peterson_1953.judge import compared


def failures(rows):
    return {row.equation for row in rows if not row.passed}


def test_every_row_passes():
    rows = peterson_1953.rows()
    assert not failures(rows)
    assert {"1.2", "1.6", "2.51", "2.53", "4.1", "4.8", "4.37", "4.71", "4.94", "5.2"} <= {
        row.equation for row in rows
    }


@pytest.mark.parametrize(("field", "equation"), [("log_lr", "4.2"), ("pd", "4.5-4.8")])
def test_a_wrong_formula_is_caught(monkeypatch, field, equation):
    right = cases.known_signal()
    wrong = replace(right, **{field: getattr(right, field).subs(d, 2 * d)})
    monkeypatch.setattr(cases, "known_signal", lambda: wrong)
    assert failures(known.rows()) == {equation}


def test_a_wrong_number_is_caught(monkeypatch):
    right = KnownSignal._pd
    monkeypatch.setattr(KnownSignal, "_pd", lambda case, pfa: right(case, pfa) * (1 + 1e-9))
    assert failures(known.rows()) == {"4.8", "§5.1.1"}


def test_nan_is_no_agreement():
    assert not compared("", "", "", [(1.0, 1.0), (float("nan"), 1.0)]).passed
