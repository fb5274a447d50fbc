"""A file of each released format still opens. Add a file for a new version; never regenerate an old one."""

import math
from pathlib import Path

import pytest

import birdsall
from birdsall.certificates import check_certificate

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("path", sorted(STORED.glob("state-*.json")), ids=lambda path: path.name)
def test_a_state_opens(path):
    # It holds the exponential rows 0.5, 1.25 and 3.
    model = birdsall.Model(
        "theta*exp(-theta*x)", prior="exp(-theta)", observed={"x": "(0, oo)"}, unknown={"theta": "(0, oo)"}
    )
    assert birdsall.Posterior.load(model, path).log_evidence == pytest.approx(math.log(6 / 5.75**4))


@pytest.mark.parametrize("path", sorted(STORED.glob("certificate-*.json")), ids=lambda path: path.name)
def test_a_certificate_still_checks(path):
    assert check_certificate(path, "none").passed
