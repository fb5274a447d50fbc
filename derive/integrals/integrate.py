"""Integrals and sums in closed form, one variable at a time. What no rule reaches stays an integral."""

from dataclasses import dataclass, replace

import sympy as sp
from sympy.logic.boolalg import Boolean

from birdsall.derive.algebra.logs import by_logs, split_log, tidy, unlog
from birdsall.derive.algebra.separate import joined, separate
from birdsall.derive.algebra.signs import decide, is_nonnegative, is_positive, sign_of
from birdsall.derive.algebra.zero import normal_form
from birdsall.derive.integrals.match import Match, matches, problem_of
from birdsall.derive.integrals.pieces import Piece, at, components, halves, point_mass, settled, untilted
from birdsall.derive.nodes import Indicator, LogIntegral, LogSumExp
from birdsall.derive.records import Domain, Domains
from birdsall.derive.shapes.stages.integrals import without_arrays

MOST_VALUES = 256  # a finite sum up to this length is written out
MOST_SPLITS = 6

# Multiplies a term that is zero, but whose integral must converge for a moment to exist.
_NOTHING = sp.Dummy("nothing", positive=True)


@dataclass(frozen=True)
class Integrated:
    log_value: sp.Expr
    converges_when: Boolean  # as far as the rules can tell: a LogIntegral may still diverge
    rules: tuple[str, ...]


def log_integral(log_integrand: sp.Expr, limits: Domains, given: Domains) -> Integrated:
    """ln of the integral of exp(log_integrand) over `limits`, for other symbols in their `given` domains.

    >>> t, a, b = sp.symbols("t a b", positive=True)
    >>> log_integral((a - 1) * sp.log(t) - b * t, {t: Domain(sp.S.Zero, sp.oo)}, {}).log_value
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
    mean = sp.Add(*(piece.weight.xreplace({_NOTHING: 0}) * _exp(piece.log, given) for piece in pieces))
    return sp.Piecewise((mean, exists), (absent, True))


def _with(given: Domains, limits: Domains) -> Domains:
    """The variables come last, since their ends may use any given symbol."""
    return {
        **{s: d for s, d in given.items() if s not in limits and d.free_symbols.isdisjoint(limits)},
        **limits,
    }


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
        weights[log] = weights.get(log, sp.S.Zero) + piece.weight.xreplace({_NOTHING: 0})
    pairs = [(weight, log) for log, weight in weights.items() if weight != 0 and log != -sp.oo]
    if len(pairs) == 1:
        return tidy(split_log(pairs[0][0], domains) + pairs[0][1])
    shared = sp.Add(*set.intersection(*(set(sp.Add.make_args(log)) for _, log in pairs))) if pairs else 0
    return shared + LogSumExp.of((weight, log - shared) for weight, log in pairs)


def _over_all(piece: Piece, limits: Domains, domains: Domains, closed: bool) -> list[Piece] | None:
    if not limits or piece.log == -sp.oo or piece.weight == 0 or sp.false in piece.conditions:
        return [piece]
    if (parts := components(piece, limits)) is not None:
        return _joined([_over_all(part, limits, domains, closed) for part in parts])
    partly = None
    for variable in innermost(limits):
        rest = {symbol: domain for symbol, domain in limits.items() if symbol != variable}
        parts = _over_one(piece, variable, limits[variable], domains, rest, MOST_SPLITS)
        done = (
            _joined([_over_all(part, rest, domains, closed) for part in parts]) if parts is not None else None
        )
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


def _over_one(
    piece: Piece, variable: sp.Symbol, domain: Domain, domains: Domains, outer: Domains, splits: int
) -> list[Piece] | None:
    if piece.log == -sp.oo:
        return []
    size = domain.high - domain.low + 1
    if domain.integer and size.is_Integer and size <= MOST_VALUES:
        counted = replace(piece, rules=(*piece.rules, "finite sum"))
        return [at(counted, variable, domain.low + step, domains) for step in range(size)]
    if (fixed := point_mass(piece, variable, domain, domains)) is not None:
        return [fixed]
    if not domain.integer and piece.log.has(Indicator):  # a closed end holds no mass
        piece = replace(piece, log=settled(piece.log, {**domains, variable: Domain(domain.low, domain.high)}))
    if (found := _by_rule(piece, variable, domain, domains, outer)) is not None:
        return found
    if splits == 0:
        return None
    if not domain.integer and (ranges := halves(piece.log, variable, domain, domains)) is not None:
        results: list[Piece] = []
        for part in ranges:
            within = {**domains, variable: part}
            side = _over_one(
                replace(piece, log=settled(piece.log, within)), variable, part, within, outer, splits - 1
            )
            if side is None:
                break
            results += side
        else:
            return results
    if (tilt := untilted(separate(piece.log, [variable], domains), variable)) is not None:
        return _over_one(
            replace(piece, weight=piece.weight * tilt[0], log=tilt[1]),
            variable,
            domain,
            domains,
            outer,
            splits - 1,
        )
    return None


def _by_rule(
    piece: Piece, variable: sp.Symbol, domain: Domain, domains: Domains, outer: Domains
) -> list[Piece] | None:
    plain = _first_match(piece.log, variable, domain, domains, outer)
    if plain is None:
        return None
    match, conditions = plain
    base = Piece(sp.S.One, match.log_value, piece.conditions + conditions, (*piece.rules, match.rule.name))
    problem, results = match.problem, []
    x, weight = problem.variable, piece.weight.xreplace({variable: problem.original})
    for function, coefficient in separate(weight, [x], problem.domains).items():
        power = sp.S.Zero if function == 1 else function.as_coeff_exponent(x)[1]
        if function == 1:
            results.append(replace(base, weight=coefficient))
        elif match.rule.name == "normal" and function == x**power and power.is_Integer and power > 0:
            results.append(
                replace(base, weight=coefficient * _normal_moment(int(power), *match.parameters.values()))
            )
        else:  # a factor of one sign joins the logarithm
            if not (sign := sign_of(function, problem.domains)):
                return None
            log = joined(problem.terms) + split_log(sign * function, problem.domains)
            if (tilted := _first_match(log, x, problem.domain, problem.domains, outer)) is None:
                return None
            results.append(
                Piece(sign * coefficient, tilted[0].log_value, base.conditions + tilted[1], base.rules)
            )
    return results


def _normal_moment(order: int, precision: sp.Expr, mean: sp.Expr) -> sp.Expr:
    terms = (
        sp.binomial(order, 2 * j) * sp.factorial2(2 * j - 1) * mean ** (order - 2 * j) / precision**j
        for j in range(order // 2 + 1)
    )
    return sp.Add(*terms) + (_NOTHING / sp.sqrt(precision) ** order if order % 2 else 0)


def _first_match(
    log: sp.Expr, variable: sp.Symbol, domain: Domain, domains: Domains, outer: Domains
) -> tuple[Match, tuple[Boolean, ...]] | None:
    """The first rule that may fire, with its conditions in symbols that are not integrated."""
    for match in matches(problem_of(log, variable, domain, domains)):
        conditions = [_without(condition, outer, domains) for condition in match.conditions]
        if all(item == sp.true or (match.rule.sharp and not item.has(*outer)) for item in conditions):
            return match, tuple(conditions)
    return None


def _without(condition: Boolean, outer: Domains, domains: Domains) -> Boolean:
    """`c*g > 0` as `c > 0`, where g is a positive function of the outer variables."""
    if outer and condition.has(*outer):
        terms = separate(condition.gts - condition.lts, outer, domains)
        if len(terms) == 1 and is_positive(next(iter(terms)), domains):
            return decide(sp.Gt(next(iter(terms.values())), 0), domains)
    return condition
