"""The one table of what each instruction computes in floating point, and how wrong it can be.

Each entry is text that is an expression in both Python and C, so NumPy, numba and the exports all run
the same rule. The arguments are a, b, c with error bounds ea, eb, ec, and r is the computed result. The
error of r is at most `spread + rounding`. A bound of NaN or inf means that nothing is known, so `maximum`
and `minimum` must pass a NaN on. A value that has overflowed has such a bound.
"""

from dataclasses import dataclass

CONSTANTS = {
    "U": 2.0**-53,  # the relative error of one rounding
    "TINY": 2.0**-1022,  # covers underflow, even where subnormal numbers are flushed to zero
    "SLACK": 1 + 2.0**-30,  # a finished bound is multiplied by this, to cover its own roundings
}

# name: (parameters, expression). Each may use those before it.
HELPERS = {
    # A lower limit for a positive number. The 2 keeps the subtraction's own rounding harmless.
    "least": ("x, e", "maximum(x - 2 * e, 0.0)"),
    # The change in r when its logarithm changes by at most t.
    "scaled": ("r, t", "(fabs(r) + TINY) * t / least(1.0, t)"),
    # 0 if a and b are surely in the order that their values show, else 1.
    "doubt": ("a, b, e", "where((fabs(a - b) > 2 * e) | (e == 0), 0.0, 1.0)"),
}


@dataclass(frozen=True)
class Operation:
    """`spread` is the error that the arguments' errors cause, and `rounding` the operation's own."""

    arity: int
    value: str
    spread: str
    rounding: str = "0.0"

    @property
    def error(self) -> str:
        return self.spread if self.rounding == "0.0" else f"{self.spread} + {self.rounding}"


def _ulps(count: int) -> str:
    return f"{count} * U * fabs(r) + TINY"


def _comparison(sign: str) -> Operation:
    return Operation(2, f"where(a {sign} b, 1.0, 0.0)", "doubt(a, b, ea + eb)")


def _extreme(name: str, sign: str) -> Operation:
    unsure = "doubt(a, b, ea + eb) > 0"
    return Operation(2, f"{name}(a, b)", f"where({unsure}, maximum(ea, eb), where(a {sign} b, ea, eb))")


_PRODUCT = "(fabs(a) + ea) * eb + fabs(b) * ea"
_ZERO = "(a == 0) & (ea == 0)"
_POWER = "(fabs(b) + eb) * ea / least(fabs(a), ea) + eb * (fabs(log(fabs(a))) + where(a < 0, 4.0, 0.0))"
_ZETA = "(a + ea) * eb / least(b, eb) + ea * (fabs(log(b)) + 2 + 2 / least(a - 1, ea))"
# With h = |order| + 1, a scaled log-Bessel function has slopes below h/x and ln(2 + 2h/x) + 1.
_BESSEL = "(fabs(a) + ea + 1) * eb / least(b, eb) + ea * (log(2 + 2 * (fabs(a) + ea + 1) / least(b, eb)) + 1)"
_BESSEL_ROUNDING = "U * (1024 + 32 * fabs(r) + 16 * minimum(fabs(a), a * a / b))"
_GAMMA_ROUNDING = "U * (1024 + 32 * (fabs(r) + a * (1 + fabs(log(minimum(a, b))))))"

OPERATIONS = {
    "add": Operation(2, "a + b", "ea + eb", "U * fabs(r)"),
    "sub": Operation(2, "a - b", "ea + eb", "U * fabs(r)"),
    "neg": Operation(1, "-a", "ea"),
    "mul": Operation(2, "a * b", _PRODUCT, "U * fabs(r) + TINY"),
    # A product in which an exact zero on the left wins, so that 0 * log(0) = 0.
    "times": Operation(
        2,
        "a * where(a == 0, where(fabs(b) < 1e308, b, 0.0), b)",
        f"where({_ZERO}, 0.0, {_PRODUCT} + TINY)",
        "U * fabs(r)",
    ),
    "div": Operation(
        2, "a / b", "ea / least(fabs(b), eb) + fabs(r) * (eb / least(fabs(b), eb))", "U * fabs(r) + TINY"
    ),
    "sqrt": Operation(1, "sqrt(a)", "minimum(ea / (r + TINY), sqrt(ea))", "U * r"),
    "pow": Operation(2, "pow(a, b)", f"where({_ZERO} & (b >= 2 * eb), 0.0, scaled(r, {_POWER}))", _ulps(8)),
    "exp": Operation(1, "exp(a)", "exp(a + 2 * ea) * minimum(ea, 1.0)", _ulps(4)),
    "expm1": Operation(1, "expm1(a)", "exp(a + 2 * ea) * minimum(ea, 1.0)", _ulps(8)),
    "log": Operation(1, "log(a)", "ea / least(a, ea)", "4 * U * fabs(r)"),
    "log1p": Operation(1, "log1p(a)", "ea / least(1 + a, ea)", _ulps(8)),
    "sin": Operation(1, "sin(a)", "ea", _ulps(8)),
    "cos": Operation(1, "cos(a)", "ea", _ulps(8)),
    "tanh": Operation(1, "tanh(a)", "ea", _ulps(16)),
    "asinh": Operation(1, "asinh(a)", "ea / maximum(least(fabs(a), ea), 1.0)", _ulps(16)),
    # The angle jumps by 2 pi across the negative axis. A zero has no sign here.
    "atan2": Operation(
        2,
        "atan2(where(a == 0, fabs(a), a), where(b == 0, fabs(b), b))",
        "where(ea + eb == 0, 0.0, where((b < 0) & (ea > 0) & (fabs(a) <= 2 * ea), 7.0,"
        " (ea + eb) / least(maximum(fabs(a), fabs(b)), ea + eb)))",
        _ulps(8),
    ),
    "abs": Operation(1, "fabs(a)", "ea"),
    "min": _extreme("minimum", "<"),
    "max": _extreme("maximum", ">"),
    "sign": Operation(1, "where(a > 0, 1.0, where(a < 0, -1.0, 0.0))", "2 * doubt(a, 0.0, ea)"),
    "floor": Operation(1, "floor(a)", "(doubt(a, r, ea) + doubt(a - r, 1.0, ea)) * (ea + 1)"),
    "less": _comparison("<"),
    "atmost": _comparison("<="),
    "equal": _comparison("=="),
    "not": Operation(1, "1 - a", "ea"),
    "and": Operation(2, "a * b", "minimum((a + ea) * eb + b * ea, 1.0)"),
    "or": Operation(2, "maximum(a, b)", "minimum((1 - a + ea) * eb + (1 - b) * ea, 1.0)"),
    "select": Operation(
        3, "where(a > 0, b, c)", "where(ea > 0, fabs(b - c) + eb + ec, where(a > 0, eb, ec))"
    ),
    # |digamma(a)| < (|lgamma(a)| + 1)/a + 2, which needs no further logarithm.
    "loggamma": Operation(
        1, "lgamma(a)", "(fabs(r) + 1) * (ea / least(a, ea)) + 2 * ea", "8 * U * (fabs(r) + 2)"
    ),
    "stirling": Operation(
        1,
        "stirling(a)",
        "ea / least(a, ea) / maximum(2.0, 12 * least(a, ea))",
        "U * where(a < 10, 256 + 16 * fabs(r), 1.0)",
    ),
    "digamma": Operation(
        1, "digamma(a)", "ea / least(a, ea) * (1 + 1 / least(a, ea))", "32 * U * (fabs(r) + 1)"
    ),
    "zeta": Operation(
        2, "zeta(a, b)", f"scaled(r, {_ZETA})", "(64 + 4 * a) * U * fabs(r) + TINY * (64 + 2 * b / (a - 1))"
    ),
    "erf": Operation(1, "erf(a)", "1.13 * ea", _ulps(16)),
    "logerfc": Operation(1, "logerfc(a)", "ea * (2 * maximum(a + ea, 0.0) + 1.5)", "16 * U * (fabs(r) + 1)"),
    "logi0e": Operation(1, "logi0e(a)", "ea / maximum(least(fabs(a), ea), 1.0)", "16 * U * (fabs(r) + 2)"),
    "logive": Operation(2, "logive(a, b)", f"{_BESSEL} + ea / least(a + 1, ea)", _BESSEL_ROUNDING),
    "logkve": Operation(2, "logkve(a, b)", _BESSEL, _BESSEL_ROUNDING),
    # The slope in the shape is the mean of ln t over the part of the gamma density that is kept.
    "loglower": Operation(
        2,
        "loglower(a, b)",
        "(a + ea) * eb / least(b, eb) + ea * (fabs(log(minimum(a, b))) + 2 + 1 / least(a, ea))",
        _GAMMA_ROUNDING,
    ),
    "logupper": Operation(
        2,
        "logupper(a, b)",
        "eb * (1 + 1 / least(b, eb)) + ea * (log(a + b + 1) + 2 + 1 / least(a, ea))",
        _GAMMA_ROUNDING,
    ),
}
