"""Each instruction on Arb's balls, with the infinities and edge cases that Arb leaves undefined.

An infinity is a ball whose midpoint is infinite and whose radius is not. NaN means "undefined, or not
known at this precision". A condition is 0, 1, or a ball that holds both.
"""

from collections.abc import Callable

from flint import arb

from birdsall.numeric.formulas.enclosures import large_orders
from birdsall.numeric.formulas.operations import OPERATIONS

ZERO, ONE, INF, NAN = arb(0), arb(1), arb.pos_inf(), arb.nan()
EITHER = ZERO.union(ONE)


def is_infinite(a: arb) -> bool:
    return not a.is_finite() and not a.is_nan() and a.rad().is_finite()


def _signed_infinity(a: arb, b: arb) -> arb:
    sign = a.sgn() * b.sgn()
    return INF if sign > 0 else -INF if sign < 0 else NAN


def _mul(a: arb, b: arb) -> arb:
    """Zero times infinity is undefined, since t * (1 + 1/t) is not 0 at t = 0. Only "times" makes it 0."""
    return _signed_infinity(a, b) if is_infinite(a) or is_infinite(b) else a * b


def _div(a: arb, b: arb) -> arb:
    if b.is_zero():
        return _signed_infinity(a, ONE)
    if is_infinite(a):
        return _signed_infinity(a, b) if b.is_finite() else NAN
    return ZERO if is_infinite(b) and a.is_finite() else a / b


def _pow(a: arb, b: arb) -> arb:
    if b.is_zero():
        return ONE
    if a.is_zero() or not (a.is_finite() and b.is_finite()):
        return _exp(_mul(b, _log(a)))
    if a.contains(0) and b > 0:
        return arb(0, (a.abs_upper() ** b).abs_upper())
    return a**b


def _limits(function: Callable[[arb], arb], low: arb, high: arb) -> Callable[[arb], arb]:
    """The function, with its limits at -oo and oo."""
    return lambda a: (high if a > 0 else low) if is_infinite(a) else function(a)


_exp = _limits(arb.exp, ZERO, INF)
_erfc = _limits(arb.erfc, arb(2), ZERO)


def _log(a: arb) -> arb:
    return -INF if a.is_zero() else INF if is_infinite(a) and a > 0 else a.log()


def _sqrt(a: arb) -> arb:
    # A ball that straddles zero stands for a true argument that is not negative.
    return arb(0, a.abs_upper().sqrt().upper()) if a.is_finite() and a.contains(0) else a.sqrt()


def _is_pole(a: arb) -> bool:
    return bool(a.is_integer() and a <= 0)


def _gamma(a: arb) -> arb:
    return INF if _is_pole(a) else a.gamma()


def _loggamma(a: arb) -> arb:
    return a.lgamma() if a > 0 else _log(abs(_gamma(a)))


def _lowergamma(shape: arb, x: arb) -> arb:
    return shape.gamma() if is_infinite(x) else large_orders.lowergamma(shape, x)


def _uppergamma(shape: arb, x: arb) -> arb:
    return ZERO if is_infinite(x) else large_orders.uppergamma(shape, x)


def _besselk(order: arb, x: arb) -> arb:
    return INF if x.is_zero() else ZERO if is_infinite(x) else large_orders.besselk(order, x)


def _zeta(s: arb, a: arb) -> arb:
    if s > 2**64 and 0 < a < 2**32:  # Arb's own takes long here, and the first term is all that shows
        rest = (a / (a + 1)) ** s * (1 + (a + 1) / (s - 1))
        return a**-s * ONE.union(1 + rest)
    return s.zeta() if a == 1 else s.zeta(a)


def _centred(op: str, function: Callable[..., arb]) -> Callable[..., arb]:
    """The function at the midpoints, widened by the table's rule.

    Taken on whole balls, a function that grows exponentially would be wider than its own size.
    """
    names = {
        "fabs": abs,
        "log": arb.log,
        "minimum": arb.min,
        "maximum": lambda a, b: a.max(arb(b)),
        "least": _least,
    }
    parameters = "a, ea" if OPERATIONS[op].arity == 1 else "a, b, ea, eb"
    spread = eval(f"lambda {parameters}: {OPERATIONS[op].spread}", names)

    def enclosure(*balls: arb) -> arb:
        if all(ball.is_exact() for ball in balls):
            return function(*balls)
        middles = [ball.mid() for ball in balls]
        return function(*middles) + arb(0, spread(*middles, *(ball.rad() for ball in balls)).abs_upper())

    return enclosure


def _least(x: arb, error: arb) -> arb:
    return (x - 2 * error).max(ZERO)


def _decided(yes: bool, no: bool) -> arb:
    return ONE if yes else ZERO if no else EITHER


def _select(condition: arb, a: arb, b: arb) -> arb:
    return b if condition.is_zero() else a if condition.is_exact() else a.union(b)


def _extreme(a: arb, b: arb, sign: int) -> arb:
    if a > b or a < b or a == b:
        return a if (a > b) == (sign > 0) else b
    return a.max(b) if sign > 0 else a.min(b)


ENCLOSURES: dict[str, Callable[..., arb]] = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "neg": lambda a: -a,
    "mul": _mul,
    "times": lambda a, b: ZERO if a.is_zero() else _mul(a, b),
    "div": _div,
    "sqrt": _limits(_sqrt, NAN, INF),
    "pow": _pow,
    "exp": _exp,
    "expm1": _limits(arb.expm1, -ONE, INF),
    "log": _log,
    "log1p": lambda a: a.log1p() if a.is_finite() and a > -1 else _log(1 + a),
    "sin": arb.sin,
    "cos": arb.cos,
    "tanh": _limits(arb.tanh, -ONE, ONE),
    "asinh": _limits(arb.asinh, -INF, INF),
    "atan2": arb.atan2,
    "abs": abs,
    "min": lambda a, b: _extreme(a, b, -1),
    "max": lambda a, b: _extreme(a, b, 1),
    "sign": arb.sgn,
    "floor": _limits(arb.floor, -INF, INF),
    "less": lambda a, b: _decided(a < b, a >= b),
    "atmost": lambda a, b: _decided(a <= b, a > b),
    "equal": lambda a, b: _decided(a == b, a != b),
    "not": lambda a: _decided(a.is_zero(), a == 1),
    "and": lambda a, b: _decided(a == 1 and b == 1, a.is_zero() or b.is_zero()),
    "or": lambda a, b: _decided(a == 1 or b == 1, a.is_zero() and b.is_zero()),
    "select": _select,
    "gamma": _limits(_gamma, NAN, INF),
    "loggamma": _limits(_loggamma, NAN, INF),
    "stirling": lambda a: a.lgamma() - (a - 0.5) * a.log() + a - (2 * arb.pi()).log() / 2,
    "digamma": arb.digamma,
    "zeta": _zeta,
    "erf": _limits(arb.erf, -ONE, ONE),
    "erfc": _erfc,
    "logerfc": lambda a: _log(_erfc(a)),
    "besseli": large_orders.besseli,
    "besselk": _besselk,
    "logi0e": lambda x: abs(x).bessel_i(0, scaled=True).log(),
    "logive": lambda order, x: _log(large_orders.besseli(order, x)) - x,
    "logkve": lambda order, x: _log(_besselk(order, x)) + x,
    "lowergamma": _lowergamma,
    "uppergamma": _uppergamma,
    "loglower": lambda shape, x: _log(_lowergamma(shape, x)),
    "logupper": lambda shape, x: _log(_uppergamma(shape, x)),
}
for _op in ("logerfc", "logi0e", "logive", "logkve", "loglower", "logupper"):
    ENCLOSURES[_op] = _centred(_op, ENCLOSURES[_op])
