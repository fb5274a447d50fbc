"""The functions of the model language, with guards against numbers that would never finish computing."""

from collections.abc import Callable
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

MOST_BITS = 200_000  # of an exact number
LARGEST_FACTORIAL = 10_000  # and so of a literal argument of gamma, beta or binomial
LARGEST_ORDER = 100  # of a literal order of zeta or an incomplete gamma, which SymPy writes out in full

_LARGEST_ARGUMENT = 1e300  # of exp or a wave, which need as many digits as their argument has
_ADVICE = "declare it as a known constant and give it under `values`"


def _bits(expr: sp.Basic) -> int:
    return max((max(abs(n.p).bit_length(), n.q.bit_length()) for n in expr.atoms(sp.Rational)), default=1)


def check_size(value: Any) -> None:
    if isinstance(value, sp.Expr) and _bits(value.as_coeff_Mul()[0]) > MOST_BITS:
        raise ValueError(f"a number has more than {MOST_BITS} bits")


def _largest_literal(expr: sp.Expr) -> sp.Expr:
    return max((abs(term.as_coeff_Mul()[0]) for term in sp.Add.make_args(expr)), default=sp.S.Zero)


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    if _largest_literal(exponent) * _bits(base) > MOST_BITS:
        raise ValueError(f"a power is too large to hold exactly; if it is meant, {_ADVICE}")
    if not exponent.is_Integer and _bits(base) > 4000:
        raise ValueError(f"a number under a root is too long; {_ADVICE}")
    return base**exponent


def _exp(exponent: sp.Expr) -> sp.Expr:
    for term in sp.Add.make_args(exponent):
        logs = [factor for factor in sp.Mul.make_args(term) if isinstance(factor, sp.log)]
        if len(logs) == 1:  # SymPy turns exp(c*log(b)) into b**c
            power(logs[0].args[0], term / logs[0])
        if term.is_number and term.is_finite and abs(term) > _LARGEST_ARGUMENT:
            raise ValueError(f"an exponent is too large; {_ADVICE}")
    return sp.exp(exponent)


def _guarded(
    name: str, build: Callable[..., Any], counts: tuple[int, ...], largest: float
) -> Callable[..., Any]:
    def call(*arguments: Any, **keywords: Any) -> Any:
        if keywords or (counts and len(arguments) not in counts) or not arguments:
            wanted = " or ".join(map(str, counts)) or "one or more"
            raise ValueError(f"{name} takes {wanted} argument(s), with no keywords")
        if not all(isinstance(argument, sp.Expr) for argument in arguments):
            raise ValueError(f"the arguments of {name} must be numbers, not conditions or lists")
        checked = arguments[:1] if largest == LARGEST_ORDER else arguments
        if any(item.is_number and item.is_finite and abs(item) > largest for item in checked):
            raise ValueError(f"a literal argument of {name} is above {largest:g}; {_ADVICE}")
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


_ANY = float("inf")
_WAVES = "sin cos tan cot sec csc asin acos atan floor ceiling"
_PLAIN = "Abs sign sinh cosh tanh coth sech csch asinh acosh atanh erf erfc DiracDelta"
_TABLE: dict[str, tuple[Callable[..., Any], tuple[int, ...], float]] = {
    **{name: (getattr(sp, name), (1,), _LARGEST_ARGUMENT) for name in _WAVES.split()},
    **{name: (getattr(sp, name), (1,), _ANY) for name in _PLAIN.split()},
    **{name: (getattr(sp, name), (1,), LARGEST_FACTORIAL) for name in ("factorial", "gamma", "loggamma")},
    **{
        name: (getattr(sp, name), (2,), _ANY)
        for name in ["Eq", "Ne", "Lt", "Le", "Gt", "Ge", "atan2", "besseli", "besselk"]
    },
    **{name: (getattr(sp, name), (2,), LARGEST_ORDER) for name in ("lowergamma", "uppergamma")},
    **{name: (getattr(sp, name.title()), (), _ANY) for name in ("Min", "Max", "min", "max")},
    "abs": (sp.Abs, (1,), _ANY),
    "sqrt": (lambda value: power(value, sp.S.Half), (1,), _ANY),
    "exp": (_exp, (1,), _ANY),
    "log": (lambda value, base=sp.E: sp.log(value) / sp.log(base), (1, 2), _ANY),
    "ln": (sp.log, (1,), _ANY),
    "binomial": (sp.binomial, (2,), LARGEST_FACTORIAL),
    "beta": (
        lambda a, b: sp.beta(a, b).rewrite(sp.gamma) if (a + b).is_number else sp.beta(a, b),
        (2,),
        LARGEST_FACTORIAL,
    ),
    "zeta": (sp.zeta, (1,), LARGEST_ORDER),
    "Heaviside": (lambda value: sp.Piecewise((1, value >= 0), (0, True)), (1,), _ANY),
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _guarded(name, *entry) for name, entry in _TABLE.items()},
    **{link.__name__: _logic(link) for link in (sp.And, sp.Or, sp.Not)},
    "Piecewise": _piecewise,
}
