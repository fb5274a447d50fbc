"""Completing the square. Sums of squares about the origin cancel in doubles when the data lie far from it.

About the vertex they do not, and the cancellation moves into constants, which are computed in Arb.
"""

from __future__ import annotations

from collections.abc import Collection

import sympy as sp

from birdsall.derive.algebra.separate import joined, separate
from birdsall.numeric.quadrature.plans.marks import collected

MOST_OPERATIONS = 200


def completed(
    log: sp.Expr, x: sp.Symbol, u: sp.Symbol, outer: Collection[sp.Symbol], inner: Collection[sp.Symbol]
) -> tuple[sp.Expr, sp.Expr] | None:
    """The vertex of the terms in x and x**2, and `log` in u = x - vertex; None if it has no simple vertex."""
    terms = collected(log, [x])
    if not (x in terms and x**2 in terms) or sp.count_ops([terms[x], terms[x**2]]) > MOST_OPERATIONS:
        return None
    variables = [*outer, *inner]
    slopes, bends = (separate(terms.pop(power), variables, {}) for power in (x, x**2))
    if len(bends) != 1:
        return None
    ((function, bend),) = bends.items()
    # Any centre is right. With no data there is no vertex, and the origin serves.
    shares = {key / function: -value / (2 * bend) for key, value in slopes.items()}
    if not bend.is_nonzero:
        shares = {key: sp.Piecewise((share, sp.Ne(bend, 0)), (0, True)) for key, share in shares.items()}
    names = {key: sp.Dummy(real=True) for key in shares}
    centre = joined(names)
    if centre.has(*inner) or not centre.is_polynomial(*outer or [u]):
        return None
    square = function * bend * (centre + u) ** 2 + joined(slopes) * (centre + u)
    log = joined(separate(square, [u, *variables], {})) + joined(terms).xreplace({x: centre + u})
    values = {names[key]: share for key, share in shares.items()}
    return centre.xreplace(values), log.xreplace(values)
