"""The integral over one variable: written out, at a point mass, by a rule, or cut up until a rule fits."""

from dataclasses import dataclass, replace

import sympy as sp
from sympy.logic.boolalg import Boolean

from birdsall.derive.algebra.logs import split_log
from birdsall.derive.algebra.separate import joined, separate
from birdsall.derive.algebra.signs import decide, is_positive, sign_of
from birdsall.derive.integrals.match import Match, matches, problem_of
from birdsall.derive.integrals.pieces import Piece, at, halves, point_mass, settled, untilted
from birdsall.derive.nodes import Indicator
from birdsall.derive.records import Domain, Domains

MOST_VALUES = 256  # a finite sum up to this length is written out
MOST_SPLITS = 6

# Multiplies a term that is zero, but whose integral must converge for a moment to exist.
NOTHING = sp.Dummy("nothing", positive=True)


@dataclass(frozen=True)
class Axis:
    """The variable that is integrated now."""

    variable: sp.Symbol
    domains: Domains  # of every symbol, the variable included
    outer: Domains  # the variables that are integrated later

    @property
    def domain(self) -> Domain:
        return self.domains[self.variable]

    def within(self, part: Domain) -> "Axis":
        return replace(self, domains={**self.domains, self.variable: part})


def over_one(piece: Piece, axis: Axis, splits: int = MOST_SPLITS) -> list[Piece] | None:
    """The integral as a sum of pieces that are free of the variable, or None."""
    variable, domain, domains = axis.variable, axis.domain, axis.domains
    if piece.log == -sp.oo:
        return []
    if (values := domain.listed(MOST_VALUES)) is not None:
        counted = replace(piece, rules=(*piece.rules, "finite sum"))
        return [at(counted, variable, value, domains) for value in values]
    if (fixed := point_mass(piece, variable, domain, domains)) is not None:
        return [fixed]
    if not domain.integer and piece.log.has(Indicator):  # a closed end holds no mass
        piece = replace(piece, log=settled(piece.log, axis.within(Domain(domain.low, domain.high)).domains))
    if (found := _by_rule(piece, axis)) is not None or splits == 0:
        return found
    if not domain.integer and (found := _by_halves(piece, axis, splits - 1)) is not None:
        return found
    if (tilt := untilted(separate(piece.log, [variable], domains), variable)) is None:
        return None
    return over_one(replace(piece, weight=piece.weight * tilt[0], log=tilt[1]), axis, splits - 1)


def _by_halves(piece: Piece, axis: Axis, splits: int) -> list[Piece] | None:
    if (ranges := halves(piece.log, axis.variable, axis.domain, axis.domains)) is None:
        return None
    results: list[Piece] = []
    for half in map(axis.within, ranges):
        if (side := over_one(replace(piece, log=settled(piece.log, half.domains)), half, splits)) is None:
            return None
        results += side
    return results


def _by_rule(piece: Piece, axis: Axis) -> list[Piece] | None:
    """A rule for exp(log), and then one for each term of the weight."""
    if (plain := _first_match(piece.log, axis)) is None:
        return None
    match, conditions = plain
    base = Piece(sp.S.One, match.log_value, piece.conditions + conditions, (*piece.rules, match.rule.name))
    problem, results = match.problem, []
    x, weight = problem.variable, piece.weight.xreplace({axis.variable: problem.original})
    for function, coefficient in separate(weight, [x], problem.domains).items():
        power = function.as_coeff_exponent(x)[1]
        if function == 1:
            results.append(replace(base, weight=coefficient))
        elif match.rule.name == "normal" and function == x**power and power.is_Integer and power > 0:
            moment = _normal_moment(int(power), *match.parameters.values())
            results.append(replace(base, weight=coefficient * moment))
        else:  # a factor of one sign joins the logarithm
            if not (sign := sign_of(function, problem.domains)):
                return None
            log = joined(problem.terms) + split_log(sign * function, problem.domains)
            if (tilted := _first_match(log, Axis(x, problem.domains, axis.outer))) is None:
                return None
            needs = base.conditions + tilted[1]
            results.append(Piece(sign * coefficient, tilted[0].log_value, needs, base.rules))
    return results


def _normal_moment(order: int, precision: sp.Expr, mean: sp.Expr) -> sp.Expr:
    terms = (
        sp.binomial(order, 2 * j) * sp.factorial2(2 * j - 1) * mean ** (order - 2 * j) / precision**j
        for j in range(order // 2 + 1)
    )
    return sp.Add(*terms) + (NOTHING / sp.sqrt(precision) ** order if order % 2 else 0)


def _first_match(log: sp.Expr, axis: Axis) -> tuple[Match, tuple[Boolean, ...]] | None:
    """The first rule that may fire, with its conditions in symbols that are not integrated."""
    for match in matches(problem_of(log, axis.variable, axis.domain, axis.domains)):
        conditions = [_without(condition, axis.outer, axis.domains) for condition in match.conditions]
        if all(item == sp.true or (match.rule.sharp and not item.has(*axis.outer)) for item in conditions):
            return match, tuple(conditions)
    return None


def _without(condition: Boolean, outer: Domains, domains: Domains) -> Boolean:
    """`c*g > 0` as `c > 0`, where g is a positive function of the outer variables."""
    if outer and condition.has(*outer):
        terms = separate(condition.gts - condition.lts, outer, domains)
        if len(terms) == 1 and is_positive(next(iter(terms)), domains):
            return decide(sp.Gt(next(iter(terms.values())), 0), domains)
    return condition
