"""The derived formulas of Part II, against the textbook's."""

import pytest
import sympy as sp

from birdsall.derive.detection.cases import DERIVATIONS
from birdsall.derive.detection.record import d, m, n, snr, x, y

TEXTBOOK = {
    "known-signal": (sp.sqrt(d) * x - d / 2, d),
    "unknown-phase": (sp.log(sp.besseli(0, sp.sqrt(2 * d * y))) - d / 2, sp.log(sp.besseli(0, d))),
    "noise-like": (y * snr / (1 + snr) - n * sp.log(1 + snr) / 2, -n * sp.log(1 - snr**2) / 2),
    "broadband": tuple(
        sp.log(sp.gamma(m) * (2 / size) ** (m - 1) * sp.besseli(m - 1, size)) - less
        for size, less in ((sp.sqrt(2 * d * y), d / 2), (d, 0))
    ),
}


@pytest.mark.parametrize("name", TEXTBOOK)
def test_ratio_and_index(name):
    point, formulas = {d: 3, m: 4, n: 5, snr: sp.Rational(2, 7), x: -2, y: 6}, DERIVATIONS[name]()
    for found, wanted in zip((formulas.log_lr, formulas.index), TEXTBOOK[name], strict=True):
        assert abs(found.subs(point).n(40) - wanted.subs(point).n(40)) < 1e-35


@pytest.mark.parametrize("name", DERIVATIONS)
def test_every_derivation_prints(name):
    formulas = DERIVATIONS[name]()
    assert "Theorem 8" in str(formulas) and formulas.to_latex().startswith(r"\begin{aligned}")
    assert formulas.to_json()[-1]["equations"][0]["name"] == "index"
