"""SymPy's `cancel` and `factor`, kept from reading exp(5000*x) as a polynomial of degree 5000."""

from collections.abc import Callable

import sympy as sp

HIGHEST_DEGREE = 40


def cancel(expr: sp.Expr) -> sp.Expr:
    return _masked(sp.cancel, sp.S(expr))


def factor(expr: sp.Expr) -> sp.Expr:
    return _masked(sp.factor, expr)


def _masked(method: Callable[[sp.Expr], sp.Expr], expr: sp.Expr) -> sp.Expr:
    steep = sorted(filter(_is_steep, expr.atoms(sp.exp, sp.Pow)), key=sp.default_sort_key)
    masks = {node: sp.Dummy(**node.assumptions0) for node in steep}
    return sp.S(method(expr.xreplace(masks))).xreplace({mask: node for node, mask in masks.items()})


def _is_steep(power: sp.Expr) -> bool:
    multiples = (term.as_coeff_Mul(rational=True)[0] for term in sp.Add.make_args(sp.expand_mul(power.exp)))
    return any(abs(multiple.p) > HIGHEST_DEGREE for multiple in multiples)
