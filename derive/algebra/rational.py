"""SymPy's `cancel`, `factor` and powers, kept from the high degrees that it reads into an exponent."""

from collections.abc import Callable

import sympy as sp

HIGHEST_DEGREE = 40  # a power that would count for more is hidden behind a symbol
LONGEST_RADICAND = 1000  # bits


def cancel(expr: sp.Expr) -> sp.Expr:
    return _masked(sp.cancel, sp.S(expr))


def factor(expr: sp.Expr) -> sp.Expr:
    return _masked(sp.factor, expr)


def raised(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    """base**exponent. SymPy writes 24**(p/q) as the q-th root of an integer with about q digits.

    >>> raised(sp.Integer(24), sp.Rational(623456789, 10**9))
    2*2**(870370367/1000000000)*3**(623456789/1000000000)
    """
    number = abs(base.as_coeff_Mul(rational=True)[0])
    order = max(term.as_coeff_Mul(rational=True)[0].q for term in sp.Add.make_args(exponent))
    if order == 1 or number in (0, 1) or order * max(number.p, number.q).bit_length() <= LONGEST_RADICAND:
        return base**exponent
    primes = sp.factorrat(number, limit=2**15)
    return sp.Mul(
        *(prime ** (times * exponent) for prime, times in primes.items()), (base / number) ** exponent
    )


def largest_integer(expr: sp.Basic) -> int:
    """Among the numerators and denominators that the formula holds."""
    return max((max(abs(number.p), number.q) for number in expr.atoms(sp.Rational)), default=1)


def _masked(method: Callable[[sp.Expr], sp.Expr], expr: sp.Expr) -> sp.Expr:
    """With nothing that the method would read as it does exp(5000*x): a polynomial of degree 5000."""
    hidden = sorted(filter(_has_high_degree, expr.atoms(sp.exp, sp.Pow)), key=sp.default_sort_key)
    masks = {node: sp.Dummy(**node.assumptions0) for node in hidden}
    return sp.S(method(expr.xreplace(masks))).xreplace({mask: node for node, mask in masks.items()})


def _has_high_degree(power: sp.Expr) -> bool:
    multiples = (term.as_coeff_Mul(rational=True)[0] for term in sp.Add.make_args(sp.expand_mul(power.exp)))
    return any(abs(multiple.p) > HIGHEST_DEGREE for multiple in multiples)
