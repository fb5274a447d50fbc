"""Seeded points inside domains, for finding identities and counterexamples. They prove nothing."""

import random

import sympy as sp

from birdsall.derive.records import Domain, Domains

Point = dict[sp.Symbol, sp.Expr]


def inside(domain: Domain, fraction: sp.Rational) -> sp.Expr:
    """A point of the domain that rises with `fraction`, in (0, 1). Infinite ranges give moderate values."""
    low, high = domain.low, domain.high
    if low == -sp.oo and high == sp.oo:
        low, high = sp.Integer(-2), sp.Integer(2)
    reach = 6 if domain.integer else 4
    low, high = (high - reach if low == -sp.oo else low), (low + reach if high == sp.oo else high)
    if domain.integer:
        return low + sp.floor((high - low + 1) * fraction)
    return low + (high - low) * fraction


def sample_points(domains: Domains, count: int, seed: int = 0) -> list[Point]:
    """Points with a rational value for each symbol. The ends may use only symbols of `domains`."""
    source = random.Random(seed)
    points = []
    for _ in range(count):
        point: Point = {}
        for symbol, domain in domains.items():
            value = inside(domain.xreplace(point), sp.Rational(source.randint(50, 950), 997))
            point[symbol] = value if value.is_Rational else sp.Rational(str(value.evalf(12)))
        points.append(point)
    return points


def value_at(expr: sp.Expr, point: Point, digits: int = 30) -> sp.Expr | None:
    """The value as a Float, or None where it is not a finite real number."""
    # Exact powers and factorials of rationals are slow, so only whole values stay exact.
    rounded = {key: value if value.is_Integer else value.evalf(digits) for key, value in point.items()}
    try:
        value = sp.S(expr.xreplace(rounded)).evalf(digits)
    except (TypeError, ValueError, ZeroDivisionError, OverflowError):
        return None
    return value if value.is_Number and value.is_finite else None
