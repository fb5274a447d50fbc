"""The limit of a formula at a point where logarithms of zero cancel, as in ln|t| - ln|exp(t) - 1| at t = 0.

If a smooth g has a zero of order k at c, then ln|g| is k ln|t - c| + ln|g's k-th Taylor coefficient|, and a
rest that tends to 0. The rests can be dropped only if the formula is linear in the logarithms, with finite
multipliers that are free of t. One multiple of ln|t - c| is then left, which at c is 0 if they cancel.
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import sympy as sp

from birdsall.derive.nodes import Bound, LogIntegral
from birdsall.numeric.formulas.balls import ball_function, ball_of, precision
from birdsall.numeric.formulas.program import inputs_of

_BITS = 512
_HIGHEST_ORDER = 4
# Each is smooth wherever it and its derivatives are finite.
_SMOOTH = (sp.Atom, sp.Add, sp.Mul, sp.Pow, sp.exp, sp.log, sp.sin, sp.cos, sp.sinh, sp.cosh, sp.tanh, sp.erf)

Limit = tuple[sp.Expr, list[sp.Expr]]  # a formula, and what must be finite for it to be the limit


def limit_at(expr: sp.Basic, point: Mapping[sp.Symbol, Any]) -> sp.Expr | None:
    """A formula whose value at the point is that limit, or None if none is found."""
    if len(logs := _smooth_logs(expr)) < 2:
        return None
    with precision(_BITS):
        balls = {symbol: ball_of(number) for symbol, number in point.items()}
        arguments = ball_function(list(logs.values()), list(balls))(*balls.values())
    zeros = [log for log, ball in zip(logs, arguments, strict=True) if ball.is_zero()]
    for symbol, ball in balls.items():
        own = tuple(log for log in zeros if log.has(symbol))
        if len(own) > 1 and not symbol.is_integer and ball.is_finite() and ball == float(ball):
            for formula, needed in _limits(expr, own, symbol, sp.Rational(float(ball))):
                with precision(_BITS):
                    if all(part.is_finite() for part in ball_function(needed, list(balls))(*balls.values())):
                        return formula
    return None


@lru_cache(maxsize=1024)
def _smooth_logs(expr: sp.Basic) -> dict[sp.Expr, sp.Expr]:
    """Each ln g or ln|g| whose g is smooth and is not integrated over, with that g."""
    logs = {log: log.args[0] for log in sp.ordered(expr.atoms(sp.log)) if not log.has(Bound)}
    logs = {log: g.args[0] if isinstance(g, sp.Abs) else g for log, g in logs.items()}
    return {
        log: g for log, g in logs.items() if all(isinstance(n, _SMOOTH) for n in sp.preorder_traversal(g))
    }


@lru_cache(maxsize=256)
def _limits(expr: sp.Basic, logs: tuple[sp.Expr, ...], t: sp.Symbol, at: sp.Rational) -> list[Limit]:
    """From above and from below, since a logarithm without bars may exist on one side only."""
    names = [sp.Dummy(real=True) for _ in logs]
    named = expr.xreplace(dict(zip(logs, names, strict=True)))
    if any(node.has(*names) for node in named.atoms(sp.Rel, LogIntegral)):
        return []
    multipliers = [named.diff(name) for name in names]
    if not all(place.is_Symbol and place not in (t, *names) for place in inputs_of(*multipliers)):
        return []
    terms = [next(_taylor_terms(_smooth_logs(expr)[log], t, at), (0, sp.nan)) for log in logs]
    if any(order == 0 or size.has(sp.nan, sp.zoo, sp.oo, -sp.oo) for order, size in terms):
        return []
    left = sp.expand_mul(sum(order * each for (order, _), each in zip(terms, multipliers, strict=True)))
    pole, limits = left * sp.log(abs(t - at)), []
    for side in (1, -1):
        rests = [
            sp.log(abs(size) if isinstance(log.args[0], sp.Abs) else size * side**order, evaluate=False)
            for log, (order, size) in zip(logs, terms, strict=True)
        ]
        limits.append((pole + named.xreplace(dict(zip(names, rests, strict=True))), [*multipliers, *rests]))
    return limits


def _taylor_terms(g: sp.Expr, t: sp.Symbol, at: sp.Rational) -> Iterator[tuple[int, sp.Expr]]:
    """The order and the coefficient of each term that is not zero for all values of g's other symbols."""
    for order in range(_HIGHEST_ORDER + 1):
        if (derivative := sp.S(g.diff(t, order).xreplace({t: at}))) != 0:
            yield order, derivative / sp.factorial(order)
