"""Where a natural prior with no closed normaliser is known to be proper."""

import sympy as sp
from sympy.calculus.util import function_range
from sympy.logic.boolalg import Boolean

from birdsall.derive.algebra.separate import Terms
from birdsall.derive.algebra.signs import strict_sign
from birdsall.derive.algebra.solve import Goal, solve_some
from birdsall.derive.records import Domain, Spec


def proper_region(spec: Spec, hyper: Terms, functions: Terms) -> Boolean | None:
    """A region where every member is proper, or None. Both tables are keyed by the statistic t.

    This is the theorem of Diaconis and Ylvisaker (1979). If the unknowns are the natural parameters,
    the prior is proper when the count's coefficient is positive and the others, divided by it, lie
    inside the convex hull of the values that the statistics can take.
    """
    statistics = [t for t in hyper if t != 1]
    natural = {functions[t].as_independent(*spec.unknown, as_Add=False)[1] for t in statistics}
    plain = spec.normalised and len(spec.columns) == 1 and sp.S.One in hyper
    if not plain or natural != set(spec.unknown) or len(statistics) != len(natural):
        return None
    ((x, domain),) = spec.observed.items()
    if domain.free_symbols or any(t.free_symbols != {x} and len(statistics) > 1 for t in statistics):
        return None
    means = {t: hyper[t] / hyper[sp.S.One] for t in statistics}
    try:
        hull = _interval_hull(means, x, domain) if len(means) == 1 else _curve_hull(means, x, domain)
    except Exception:  # noqa: BLE001  SymPy's ranges and limits fail in many ways on kinks
        return None
    return None if hull is None else sp.And(hyper[sp.S.One] > 0, hull)


def _range(t: sp.Expr, x: sp.Symbol, domain: Domain) -> Domain | None:
    free, varying = t.as_independent(x, as_Add=True)
    if varying.free_symbols != {x} or (domain.integer and varying != x):
        return None
    plain = sp.Dummy(real=True)
    values = function_range(varying.xreplace({x: plain}), plain, sp.Interval.open(domain.low, domain.high))
    return Domain(values.inf + free, values.sup + free) if isinstance(values, sp.Interval) else None


def _interval_hull(means: Terms, x: sp.Symbol, domain: Domain) -> Boolean | None:
    ((t, mean),) = means.items()
    values = _range(t, x, domain)
    return None if values is None else values.holds(mean)


def _curve_hull(means: Terms, x: sp.Symbol, domain: Domain) -> Boolean | None:
    """One side of a curve that bends one way and runs off to infinity on that side, at a finite end."""
    if len(means) != 2 or domain.integer:
        return None
    for first, second in (list(means), reversed(list(means))):
        slope, across = first.diff(x), _range(first, x, domain)
        bend = sp.together((second.diff(x) / slope).diff(x) / slope)
        side = strict_sign(bend, {x: domain})
        level = sp.Dummy(real=True)
        undone = solve_some([(first, level)], Goal([x], {x: domain}, lambda *_: False))
        monotone = strict_sign(slope, {x: domain}) != 0
        if not (side and across and undone and monotone):
            continue
        for end, direction in ((domain.low, "+"), (domain.high, "-")):
            if (
                sp.limit(first, x, end, direction).is_finite
                and sp.limit(second, x, end, direction) == side * sp.oo
            ):
                curve = second.xreplace({x: undone[0][1].xreplace({level: means[first]})})
                beyond = means[second] > curve if side > 0 else means[second] < curve
                return sp.And(across.holds(means[first]), beyond)
    return None
