"""Balls for the Bessel and incomplete gamma functions, including the large orders at which Arb's own stall."""

from functools import cache

from flint import arb, arb_poly, ctx, fmpq, fmpq_poly

_LARGE_ORDER = 2000
_LARGE_SHAPE = 100
_MOST_TERMS = 60


@cache
def _debye_polynomial(k: int) -> fmpq_poly:
    if k == 0:
        return fmpq_poly([1])
    last, p = _debye_polynomial(k - 1), fmpq_poly([0, 1])
    return p**2 * (1 - p**2) * last.derivative() / 2 + ((1 - 5 * p**2) * last).integral() / 8


@cache
def _variation(k: int) -> fmpq:
    """An upper limit for the polynomial's total variation on [0, 1]."""
    return sum(map(abs, _debye_polynomial(k).coeffs()))


def _debye(order: arb, x: arb, sign: int) -> arb:
    """I (sign 1) or K (sign -1) by Debye's expansion, with Olver's bound on its remainder."""
    size = (order * order + x * x).sqrt()
    series, p = arb(1), order / size
    for k in range(1, _MOST_TERMS + 1):
        limit = 2 * (2 * _variation(1) / order).exp() * _variation(k) / order**k
        if limit < arb(2) ** -ctx.prec or k == _MOST_TERMS:
            break
        series += arb_poly(_debye_polynomial(k).coeffs())(p) * (sign / order) ** k
    remainder = arb(0, limit.upper())
    growth = (sign * (size + order * (x / (order + size)).log())).exp() / (2 * size).sqrt()
    scale = 1 / (arb.const_sqrt_pi() * (1 + remainder)) if sign > 0 else arb.const_sqrt_pi()
    return scale * growth * (series + remainder)


def besseli(order: arb, x: arb) -> arb:
    return _debye(order, x, 1) if order > _LARGE_ORDER and x > 0 else x.bessel_i(order)


def besselk(order: arb, x: arb) -> arb:
    return _debye(abs(order), x, -1) if abs(order) > _LARGE_ORDER and x > 0 else x.bessel_k(abs(order))


def _far_below(shape: arb, x: arb) -> bool:
    return bool(shape > _LARGE_SHAPE and shape > x > 0 and (shape - x) ** 2 > shape * (ctx.prec // 2))


def lowergamma(shape: arb, x: arb) -> arb:
    if _far_below(shape, x):
        # A continued fraction whose terms are all positive, so its tail lies between 0 and one more term.
        gap, depth = shape - x, ctx.prec
        tail = arb(0).union((depth + 1) * x / (gap + depth + 1))
        for k in range(depth, 0, -1):
            tail = k * x / (gap + k + tail)
        return (shape * x.log() - x).exp() / (gap + tail)
    if x > shape > 1:
        whole, rest = shape.gamma(), (shape * x.log() - x).exp() / (x - shape)  # the rest is below this
        if rest < whole * arb(2) ** -ctx.prec:
            return whole + arb(0, rest.upper())
    if shape > 0 and x > shape / 2:
        return shape.gamma() - x.gamma_upper(shape)
    return x.gamma_lower(shape)


def uppergamma(shape: arb, x: arb) -> arb:
    if _far_below(shape, x) or (x.is_zero() and shape > 0):
        return shape.gamma() - lowergamma(shape, x)
    return x.gamma_upper(shape)
