"""The limit of a formula at a point where logarithms of zero cancel, as in ln|t| - ln|exp(t) - 1| at t = 0.

If a smooth g has a zero of order k at c, then ln|g| is k ln|t - c| + ln|g's k-th Taylor coefficient|, and a
rest that tends to 0. Where the multiples of ln|t - c| cancel exactly, what is left is the limit.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import sympy as sp

from birdsall.derive.nodes import Bound
from birdsall.numeric.formulas.balls import ball_function, ball_of, precision

_HIGHEST_ORDER = 4
# Each is smooth wherever it and its derivatives are finite.
_SMOOTH = (sp.Atom, sp.Add, sp.Mul, sp.Pow, sp.exp, sp.log, sp.sin, sp.cos, sp.sinh, sp.cosh, sp.tanh, sp.erf)


def limit_at(expr: sp.Basic, point: Mapping[sp.Symbol, Any]) -> sp.Expr | None:
    """A formula whose value at the point is that limit, or None if none is found."""
    if len(logs := _smooth_logs(expr)) < 2:
        return None
    with precision(128):
        balls = {symbol: ball_of(number) for symbol, number in point.items()}
        arguments = ball_function(list(logs.values()), list(balls))(*balls.values())
    zeros = {log: g for (log, g), ball in zip(logs.items(), arguments, strict=True) if ball.is_zero()}
    for symbol, ball in balls.items() if zeros else ():
        if ball.is_finite() and ball == float(ball) and all(g.has(symbol) for g in zeros.values()):
            distance = sp.Dummy(real=True)  # ln|t - c|
            rule = {log: _near(g, symbol, sp.Rational(float(ball)), distance) for log, g in zeros.items()}
            if None not in rule.values() and sp.expand_mul((near := expr.xreplace(rule)).diff(distance)) == 0:
                return near.xreplace({distance: sp.S.Zero})
    return None


@lru_cache(maxsize=1024)
def _smooth_logs(expr: sp.Basic) -> dict[sp.Expr, sp.Expr]:
    """Each ln g or ln|g| whose g is smooth and is not integrated over, with that g."""
    logs = {log: log.args[0] for log in sp.ordered(expr.atoms(sp.log)) if not log.has(Bound)}
    logs = {log: g.args[0] if isinstance(g, sp.Abs) else g for log, g in logs.items()}
    return {
        log: g for log, g in logs.items() if all(isinstance(n, _SMOOTH) for n in sp.preorder_traversal(g))
    }


def _near(g: sp.Expr, symbol: sp.Symbol, at: sp.Rational, distance: sp.Symbol) -> sp.Expr | None:
    """ln|g| near a place where g is zero for all values of its other symbols."""
    for order in range(_HIGHEST_ORDER + 1):
        coefficient = sp.S(g.diff(symbol, order).xreplace({symbol: at})) / sp.factorial(order)
        if coefficient != 0:
            is_finite = not coefficient.has(sp.nan, sp.zoo, sp.oo, -sp.oo)
            return order * distance + sp.log(abs(coefficient)) if order and is_finite else None
    return None
