"""SymPy's `cancel` and `factor`, kept from reading exp(5000*x) as a polynomial of degree 5000."""

from collections.abc import Callable

import sympy as sp

HIGHEST_DEGREE = 40  # a power that would count for more is hidden behind a symbol


def cancel(expr: sp.Expr) -> sp.Expr:
    return _masked(sp.cancel, sp.S(expr))


def factor(expr: sp.Expr) -> sp.Expr:
    return _masked(sp.factor, expr)


def _masked(method: Callable[[sp.Expr], sp.Expr], expr: sp.Expr) -> sp.Expr:
    hidden = sorted(filter(_has_high_degree, expr.atoms(sp.exp, sp.Pow)), key=sp.default_sort_key)
    masks = {node: sp.Dummy(**node.assumptions0) for node in hidden}
    return sp.S(method(expr.xreplace(masks))).xreplace({mask: node for node, mask in masks.items()})


def _has_high_degree(power: sp.Expr) -> bool:
    multiples = (term.as_coeff_Mul(rational=True)[0] for term in sp.Add.make_args(sp.expand_mul(power.exp)))
    return any(abs(multiple.p) > HIGHEST_DEGREE for multiple in multiples)
