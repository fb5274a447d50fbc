"""Undoing a formula from the outside in, to solve an equation or an inequality for one variable."""

import sympy as sp

from birdsall.derive.algebra.rational import largest_integer
from birdsall.derive.algebra.separate import one_term
from birdsall.derive.algebra.signs import is_nonnegative, is_positive, strict_sign
from birdsall.derive.records import Domains

LARGEST_EXACT = 1000  # SymPy takes exp(c*log(b)) and b**c exactly, which for larger numbers may never end

_INVERSES = {sp.log: sp.exp, sp.exp: sp.log, sp.atan: sp.tan, sp.tanh: sp.atanh, sp.sinh: sp.asinh}


def solutions(expr: sp.Expr, value: sp.Expr, variable: sp.Symbol) -> list[sp.Expr] | None:
    """The solutions of expr = value, or None unless the variable occurs once, in functions with inverses.

    Some may not be real. Where the numbers are large, a part is held in an UnevaluatedExpr.

    >>> x, y = sp.symbols("x y", real=True)
    >>> solutions(sp.log(1 + x**2), y, x)
    [sqrt(exp(y) - 1), -sqrt(exp(y) - 1)]
    """
    if expr == variable:
        return [value]
    if expr.count(variable) != 1:
        return None
    if value.has(sp.I, sp.zoo, sp.nan):
        return []
    inner = next(part for part in expr.args if part.has(variable))
    if (values := _values_of(inner, expr, value)) is None:
        return None
    possible = (item for item in dict.fromkeys(values) if not (inner.is_nonnegative and item.is_negative))
    return all_roots([solutions(inner, item, variable) for item in possible])


def all_roots(parts: list[list[sp.Expr] | None]) -> list[sp.Expr] | None:
    """The lists end to end, or None if any could not be found."""
    return None if None in parts else [root for part in parts for root in part or ()]


def _values_of(inner: sp.Expr, expr: sp.Expr, value: sp.Expr) -> list[sp.Expr] | None:
    """The values of one argument of expr at which expr = value."""
    others = [part for part in expr.args if part is not inner]
    if expr.is_Add:
        return [value - sp.Add(*others)]
    if expr.is_Mul:
        return [value / sp.Mul(*others)]
    if value != 0 and largest_integer(sp.Tuple(value, *others)) > LARGEST_EXACT:
        value = sp.UnevaluatedExpr(value)
    if expr.is_Pow:
        return [sp.log(value) / sp.log(expr.base)] if inner is expr.exp else _bases(expr, value)
    if isinstance(expr, sp.Abs):
        return [value, -value]
    return [_INVERSES[expr.func](value)] if expr.func in _INVERSES else None


def _bases(power: sp.Pow, value: sp.Expr) -> list[sp.Expr]:
    if not power.exp.is_Integer and value == 0:
        return [value]
    root = value ** (1 / power.exp)
    # Only a base that is not negative has real fractional powers.
    if power.base.is_nonnegative or power.exp == -1 or not power.exp.is_Integer:
        return [root]
    return [sp.sign(value) * abs(value) ** (1 / power.exp)] if power.exp.is_odd else [root, -root]


def bound_on(symbol: sp.Symbol, gap: sp.Expr, domains: Domains) -> tuple[bool, sp.Expr] | None:
    """Solve gap > 0 for the symbol: (True, b) means symbol > b, and (False, b) means symbol < b."""
    if (term := one_term(gap, symbol, domains)) is None:
        return None
    function, slope, rest = term
    if not (sign := strict_sign(slope, domains)):
        return None
    above, level = sign > 0, sp.expand_mul(-rest / slope)
    if function == symbol:
        return above, level
    if (bound := _bound_inside(function, above, level, domains, bool(symbol.is_integer))) is None:
        return None
    inner, (above, level) = function.args[0], bound
    if level.has(symbol):  # it stands in an exponent
        return None
    if inner == symbol:
        return bound
    return bound_on(symbol, inner - level if above else level - inner, domains)


def _bound_inside(
    function: sp.Expr, above: bool, level: sp.Expr, domains: Domains, whole: bool
) -> tuple[bool, sp.Expr] | None:
    """A bound on a monotone function, as a bound on its argument or its base."""
    if isinstance(function, sp.log):
        return above, sp.exp(level)
    if isinstance(function, sp.exp):
        return (above, sp.log(level)) if is_positive(level, domains) else None
    if not function.is_Pow or not (sign := strict_sign(function.exp, domains)):
        return None
    is_root = function.exp.is_Rational and not function.exp.is_Integer  # so its base is not negative
    if not (is_root or is_nonnegative(function.base, domains)):
        return None
    if is_nonnegative(level, domains):
        return above == (sign > 0), level ** (1 / function.exp)
    if not (above and sign > 0):
        return None
    # A negative level is no bound. Max would shut out a base of 0, which counts if the variable is whole.
    root = 1 / function.exp
    return True, sp.sign(level) * abs(level) ** root if whole else sp.Max(level, 0) ** root
