"""The functions of the model language, with guards against numbers that would never finish computing."""

from collections.abc import Callable
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from birdsall.derive.algebra.rational import largest_integer, raised
from birdsall.derive.language.limits import ADVICE, check_argument

# The largest size of an argument that is a constant.
_ANY = None
_ELEMENTARY = 1e300  # exp and the waves need as many digits as their argument has
_SPECIAL = 1e100
_FACTORIAL = 10_000
_ORDER = 100  # of zeta or an incomplete gamma, which SymPy writes out in full

_LONGEST_POWER = 200_000  # bits, were it multiplied out
_LONGEST_ROOT = 4000  # bits; SymPy looks for the factors of a number under a root


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    check_argument(exponent, _ELEMENTARY, "an exponent")
    bits = largest_integer(base).bit_length()
    if any(abs(term.as_coeff_Mul()[0]) * bits > _LONGEST_POWER for term in sp.Add.make_args(exponent)):
        raise ValueError(f"a power is too large to hold exactly; if it is meant, {ADVICE}")
    if not exponent.is_Integer and bits > _LONGEST_ROOT:
        raise ValueError(f"a number under a root is too long; {ADVICE}")
    return raised(base, exponent)


def _exp(exponent: sp.Expr) -> sp.Expr:
    powers, rest = [], []
    for term in sp.Add.make_args(exponent):
        check_argument(term, _ELEMENTARY, "an exponent")
        logs = [factor for factor in sp.Mul.make_args(term) if isinstance(factor, sp.log)]
        if len(logs) == 1 and (term / logs[0]).is_comparable:  # SymPy turns exp(c*log(b)) into b**c
            powers.append(power(logs[0].args[0], term / logs[0]))
        else:
            rest.append(term)
    return sp.Mul(*powers, sp.exp(sp.Add(*rest))) if powers else sp.exp(exponent)


def _beta(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    return sp.beta(a, b).rewrite(sp.gamma) if (a + b).is_number else sp.beta(a, b)


def _guarded(name: str, build: Callable[..., Any], limits: tuple[float | None, ...]) -> Callable[..., Any]:
    counts = (1, 2) if name == "log" else (len(limits),) if limits else ()

    def call(*arguments: Any, **keywords: Any) -> Any:
        if keywords or (counts and len(arguments) not in counts) or not arguments:
            wanted = " or ".join(map(str, counts)) or "one or more"
            raise ValueError(f"{name} takes {wanted} argument(s), with no keywords")
        if not all(isinstance(argument, sp.Expr) for argument in arguments):
            raise ValueError(f"the arguments of {name} must be numbers, not conditions or lists")
        for argument, largest in zip(arguments, limits, strict=False):
            if largest is not _ANY:
                check_argument(argument, largest, f"an argument of {name}")
        return build(*arguments)

    return call


def is_condition(value: Any) -> bool:
    return isinstance(value, Boolean) and not isinstance(value, sp.Symbol)


def _piecewise(*pieces: Any) -> sp.Expr:
    for piece in pieces or [None]:
        if not (isinstance(piece, tuple) and len(piece) == 2):
            raise ValueError("Piecewise takes pairs (value, condition)")
        if not (isinstance(piece[0], sp.Expr) and is_condition(piece[1])):
            raise ValueError("each pair of Piecewise is (value, condition), in that order")
    return sp.Piecewise(*pieces, (0, True))


def _logic(link: type) -> Callable[..., Boolean]:
    def call(*conditions: Any) -> Boolean:
        if not all(map(is_condition, conditions)):
            raise ValueError(f"the arguments of {link.__name__} must be conditions")
        return link(*conditions)

    return call


# The limit on each argument, and the functions that are SymPy's own. No limits: any number of arguments.
_SYMPY = {
    (_ANY,): "Abs sign DiracDelta",
    (_ANY, _ANY): "Eq Ne Lt Le Gt Ge atan2",
    (): "Min Max",
    (_ELEMENTARY,): "sin cos tan cot sec csc asin acos atan sinh cosh tanh coth sech csch asinh acosh atanh"
    " floor ceiling",
    (_SPECIAL,): "erf erfc",
    (_FACTORIAL,): "factorial gamma loggamma",
    (_FACTORIAL, _FACTORIAL): "binomial",
    (_FACTORIAL, _SPECIAL): "besseli besselk",
    (_ORDER,): "zeta",
    (_ORDER, _SPECIAL): "lowergamma uppergamma",
}
_TABLE: dict[str, tuple[Callable[..., Any], tuple[float | None, ...]]] = {
    **{name: (getattr(sp, name), limits) for limits, names in _SYMPY.items() for name in names.split()},
    "min": (sp.Min, ()),
    "max": (sp.Max, ()),
    "abs": (sp.Abs, (_ANY,)),
    "sqrt": (lambda value: power(value, sp.S.Half), (_ANY,)),
    "exp": (_exp, (_ANY,)),
    "log": (lambda value, base=sp.E: sp.log(value) / sp.log(base), (_ANY, _ANY)),
    "ln": (sp.log, (_ANY,)),
    "beta": (_beta, (_FACTORIAL, _FACTORIAL)),
    "Heaviside": (lambda value: sp.Piecewise((1, value >= 0), (0, True)), (_ANY,)),
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _guarded(name, *entry) for name, entry in _TABLE.items()},
    **{link.__name__: _logic(link) for link in (sp.And, sp.Or, sp.Not)},
    "Piecewise": _piecewise,
}
