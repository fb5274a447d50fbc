"""The second road's own quadrature, against integrals whose values are known."""

import pytest
import sympy as sp

from birdsall.derive.records import Domain
from birdsall.proofs_checks.reference.integrator import Integrator

x, k = sp.Symbol("x", real=True), sp.Symbol("k", integer=True)
LINE, HALF, UNIT = Domain(-sp.oo, sp.oo), Domain(sp.S.Zero, sp.oo), Domain(sp.S.Zero, sp.S.One)
fifth = sp.Rational(1, 5)

KNOWN = {
    "a tiny scale": (x * sp.exp(-x * 10**20), {x: HALF}, sp.Rational(1, 10**40)),
    "a heavy tail": (1 / (1 + x**2), {x: LINE}, sp.pi),
    "singular ends": (x ** (fifth - 1) * (1 - x) ** -fifth, {x: UNIT}, sp.pi / sp.sin(sp.pi / 5)),
    "a kink": (sp.exp(-abs(x - fifth)), {x: LINE}, sp.Integer(2)),
    "a logarithmic pole, and a tail that rounds away": (sp.log(1 + x**-2), {x: LINE}, 2 * sp.pi),
    "a hidden spike": (
        sp.exp(-(x**2)) + 10**9 * sp.exp(-(10**18) * (x - 7) ** 2),
        {x: LINE},
        2 * sp.sqrt(sp.pi),
    ),
    "a point mass": (sp.exp(-x) * (1 + sp.DiracDelta(2 * x - 2)), {x: HALF}, 1 + sp.exp(-1) / 2),
    "a sum": (1 / sp.factorial(k), {k: Domain(sp.S.Zero, sp.oo, integer=True)}, sp.E),
}


@pytest.mark.parametrize("name", KNOWN)
def test_fifty_digits(name):
    integrand, limits, exact = KNOWN[name]
    area = Integrator().area(integrand, limits, {})
    assert area.relative_error < 1e-50
    assert abs(sp.Float(str(area.value), 70) / exact - 1).evalf(70) < 1e-50


def test_a_nested_integral_is_within_its_estimate():
    y = sp.Symbol("y", real=True)
    area = Integrator().area(x * y, {x: UNIT, y: Domain(sp.S.Zero, 1 - x)}, {})
    assert abs(area.value * 24 - 1) <= area.relative_error + 1e-15 < 1e-8


@pytest.mark.parametrize("integrand", [1 / (1 + x), sp.exp(-x) / x, sp.exp(x), x**fifth * sp.exp(x * sp.pi)])
def test_a_divergent_integral_never_settles(integrand):
    assert not Integrator().area(integrand, {x: HALF}, {}).relative_error < 1e-3
