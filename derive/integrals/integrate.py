"""Integrals and sums in closed form, one variable at a time. What no rule reaches stays an integral."""

from dataclasses import dataclass, replace

import sympy as sp
from sympy.logic.boolalg import Boolean

from birdsall.derive.algebra.logs import by_logs, split_log, tidy, unlog
from birdsall.derive.algebra.separate import joined
from birdsall.derive.algebra.signs import is_nonnegative
from birdsall.derive.algebra.zero import normal_form
from birdsall.derive.integrals.one_variable import NOTHING, Axis, over_one
from birdsall.derive.integrals.pieces import Piece, components
from birdsall.derive.nodes import LogIntegral, LogSumExp
from birdsall.derive.records import Domains
from birdsall.derive.shapes.stages.integrals import without_arrays


@dataclass(frozen=True)
class Integrated:
    log_value: sp.Expr
    converges_when: Boolean  # as far as the rules can tell: a LogIntegral may still diverge
    rules: tuple[str, ...]


def log_integral(log_integrand: sp.Expr, limits: Domains, given: Domains) -> Integrated:
    """ln of the integral of exp(log_integrand) over `limits`, for other symbols in their `given` domains.

    >>> from birdsall.derive.records import POSITIVE
    >>> t, a, b = sp.symbols("t a b", positive=True)
    >>> log_integral((a - 1) * sp.log(t) - b * t, {t: POSITIVE}, {}).log_value
    -a*log(b) + loggamma(a)
    """
    log, limits, laws = without_arrays(sp.S(log_integrand), limits, given, log_integral)
    start = Piece(sp.S.One, log, tuple(law.converges_when for law in laws), tuple(law.rule for law in laws))
    pieces = _over_all(start, limits, _with(given, limits), closed=False)
    assert pieces is not None, "with weight 1 the integral can always be left as it is"
    converges = _convergence(pieces)
    names = tuple(dict.fromkeys(name for piece in pieces for name in piece.rules))
    return Integrated(sp.oo if converges == sp.false else _log_sum(pieces, given), converges, names)


def expectation(expr: sp.Expr, log_density: sp.Expr, limits: Domains, given: Domains) -> sp.Expr | None:
    """The mean of expr under a normalised density, or None if the rules do not give it.

    Where it does not exist it is oo for an expr that is never negative, and otherwise nan.
    """
    domains = _with(given, limits)
    pieces = _over_all(Piece(sp.S(expr), log_density), limits, domains, closed=True)
    if pieces is None:
        return None
    absent = sp.oo if is_nonnegative(expr, domains) else sp.nan
    if (exists := _convergence(pieces)) == sp.false:
        return absent
    mean = sp.Add(*(piece.weight.xreplace({NOTHING: 0}) * _exp(piece.log, given) for piece in pieces))
    return sp.Piecewise((mean, exists), (absent, True))


def _with(given: Domains, limits: Domains) -> Domains:
    """The variables come last, since their ends may use any given symbol."""
    outside = {s: d for s, d in given.items() if s not in limits and d.free_symbols.isdisjoint(limits)}
    return {**outside, **limits}


def _convergence(pieces: list[Piece]) -> Boolean:
    return sp.And(*(condition for piece in pieces for condition in piece.conditions))


def _exp(log: sp.Expr, domains: Domains) -> sp.Expr:
    """exp(log), as a ratio if the normalisers cancel to one, and else in a form that cannot overflow."""
    log = tidy(log)
    if not log.has(LogSumExp, LogIntegral, sp.Piecewise, sp.erfc):
        groups = by_logs(normal_form(log, domains))
        if all(key == 1 or power.is_Rational for key, power in groups.items()):
            return unlog(joined(groups))
    return sp.exp(log, evaluate=False)


def _log_sum(pieces: list[Piece], domains: Domains) -> sp.Expr:
    weights: dict[sp.Expr, sp.Expr] = {}
    for piece in pieces:
        log = tidy(piece.log)
        weights[log] = weights.get(log, sp.S.Zero) + piece.weight.xreplace({NOTHING: 0})
    pairs = [(weight, log) for log, weight in weights.items() if weight != 0 and log != -sp.oo]
    if len(pairs) == 1:
        return tidy(split_log(pairs[0][0], domains) + pairs[0][1])
    shared = sp.Add(*set.intersection(*(set(sp.Add.make_args(log)) for _, log in pairs))) if pairs else 0
    return shared + LogSumExp.of((weight, log - shared) for weight, log in pairs)


def _over_all(piece: Piece, limits: Domains, domains: Domains, closed: bool) -> list[Piece] | None:
    """The integral as a sum of pieces. What no rule reaches stays a LogIntegral, or gives None if `closed`."""
    if not limits or piece.log == -sp.oo or piece.weight == 0 or sp.false in piece.conditions:
        return [piece]
    if (parts := components(piece, limits)) is not None:
        return _joined([_over_all(part, limits, domains, closed) for part in parts])
    partly = None
    for variable in innermost(limits):
        rest = {symbol: domain for symbol, domain in limits.items() if symbol != variable}
        if (parts := over_one(piece, Axis(variable, domains, rest))) is None:
            continue
        done = _joined([_over_all(part, rest, domains, closed) for part in parts])
        if done is not None and not any(_is_open(part, piece) for part in done):
            return done
        partly = partly or done
    if closed or partly is not None or piece.weight.has(*limits):
        return partly
    outside, inside = piece.log.as_independent(*limits, as_Add=True)
    ends = ((symbol, domain.low, domain.high) for symbol, domain in limits.items())
    return [replace(piece, log=outside + LogIntegral(inside, *ends))]


def _is_open(result: Piece, start: Piece) -> bool:
    return bool(result.log.atoms(LogIntegral) - start.log.atoms(LogIntegral))


def innermost(limits: Domains) -> list[sp.Symbol]:
    """The variables that no other's ends use. Those on the whole line come first: they are often Gaussian."""
    used = set().union(*(domain.free_symbols for domain in limits.values()))
    free = [symbol for symbol in limits if symbol not in used]
    return sorted(free, key=lambda symbol: not (limits[symbol].low.is_infinite or limits[symbol].integer))


def _joined(results: list[list[Piece] | None]) -> list[Piece] | None:
    return None if None in results else [piece for result in results for piece in result or ()]
