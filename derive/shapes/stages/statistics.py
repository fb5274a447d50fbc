"""Sums over the rows of terms that hold arrays, with the constant matrices taken outside."""

from __future__ import annotations

from collections.abc import Callable

import sympy as sp

from birdsall.derive.algebra.separate import separate
from birdsall.derive.nodes import Statistic
from birdsall.derive.printing import text
from birdsall.derive.records import Domains
from birdsall.derive.shapes import nodes
from birdsall.derive.shapes.stages.separate import PROBE
from birdsall.derive.shapes.words import inner


def array_total(
    term: sp.Expr, columns: Domains, domains: Domains, summed: Callable[[sp.Expr], sp.Expr]
) -> sp.Expr:
    """The sum of a scalar or an array. `summed` gives the statistic for a scalar function of the row."""
    if not term.is_commutative:  # an array is known by its inner product with an arbitrary one
        probe = nodes.Array(PROBE, nodes.shape_of(term), ("complex",) * nodes.is_complex(term))
        return separate(array_total(inner(probe, term), columns, domains, summed), [probe], domains)[probe]
    parts = (
        constant * summed(function) if function.is_commutative else inner(array_statistic(function), constant)
        for function, constant in separate(term, columns, domains).items()
    )
    return sp.Add(*parts)


def array_statistic(term: sp.Expr) -> Statistic:
    """Sums of products of real columns are named as in a regression: XᵀX and Xᵀy, where X has the rows x."""
    scale, array = nodes.scale_and_array(term)
    match (scale, *nodes.factors_of(array)):
        case (1, first, nodes.Transpose(args=(second,))) if _is_letter(first) and _is_letter(second):
            name = f"{first.name.upper()}ᵀ{second.name.upper()}"
        case (second, first) if _is_letter(first) and _is_letter(second) and nodes.shape_of(first)[1] == 1:
            name = f"{first.name.upper()}ᵀ{second.name}"
        case _:
            is_bare = term.is_Symbol or isinstance(term, nodes.Each | nodes.Unit)
            name = f"Σ{text(term)}" if is_bare else f"Σ({text(term)})"
    return Statistic(name, term, commutative=False)


def _is_letter(a: sp.Expr) -> bool:
    return bool(a.is_Symbol and len(a.name) == 1 and "a" <= a.name <= "z" and not nodes.is_complex(a))
