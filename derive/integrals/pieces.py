"""Ways of taking an integral apart: a mixture into its components, a range at its kinks."""

from dataclasses import dataclass, replace

import sympy as sp
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from birdsall.derive.algebra.logs import resplit
from birdsall.derive.algebra.rational import cancel
from birdsall.derive.algebra.separate import Terms, as_line, joined, separate
from birdsall.derive.algebra.signs import decide, is_positive
from birdsall.derive.nodes import Indicator, LogSumExp
from birdsall.derive.records import Domain, Domains

HIGHEST_TILT = 8


@dataclass(frozen=True)
class Piece:
    """weight * exp(log), which holds under the conditions. Only the weight may be negative."""

    weight: sp.Expr
    log: sp.Expr
    conditions: tuple[Boolean, ...] = ()
    rules: tuple[str, ...] = ()


def components(piece: Piece, variables: Domains) -> list[Piece] | None:
    """The piece as a sum, if it has a mixture as a factor."""
    terms = sp.Add.make_args(piece.log)
    mixture = next((term for term in terms if isinstance(term, LogSumExp) and term.has(*variables)), None)
    if mixture is None:
        return None
    rest = piece.log - mixture
    return [replace(piece, weight=piece.weight * weight, log=rest + log) for weight, log in mixture.pairs]


def untilted(terms: Terms, variable: sp.Symbol) -> tuple[sp.Expr, sp.Expr] | None:
    """(a polynomial factor, the logarithm of the rest), if the integrand has such a factor."""
    tilt, rest = sp.S.One, {}
    for function, power in terms.items():
        inner = function.args[0] if isinstance(function, sp.log) else None
        whole = power.is_Integer and 0 < power <= HIGHEST_TILT
        if whole and isinstance(inner, sp.Abs) and power.is_even:
            tilt *= inner.args[0] ** power
        elif whole and inner is not None and inner.is_Add:
            tilt *= inner**power
        else:
            rest[function] = power
    return (tilt, joined(rest)) if tilt.has(variable) else None


def at(piece: Piece, variable: sp.Symbol, value: sp.Expr, domains: Domains) -> Piece:
    """The piece at one value of the variable, where c*ln(0) is -oo unless c = 0."""
    log = piece.log.xreplace({variable: value})
    if log.has(sp.zoo, sp.nan, sp.oo):
        log = sp.S.Zero
        for function, coefficient in separate(piece.log, [variable], domains).items():
            there = sp.S(function.xreplace({variable: value}))
            if there.has(sp.zoo, sp.nan, sp.oo):
                there, coefficient = sp.log(Indicator(sp.Eq(coefficient, 0))), sp.S.One
            log += -sp.oo if there.has(sp.zoo) else there * coefficient
    weight = sp.S(piece.weight.xreplace({variable: value}))
    return replace(piece, weight=weight, log=-sp.oo if log.has(-sp.oo) else resplit(log, domains))


def spike_of(
    term: sp.Expr, variable: sp.Symbol, domain: Domain, domains: Domains
) -> tuple[sp.Expr, sp.Expr, Boolean] | None:
    """For ln DiracDelta(a line in the variable): its place, ln of its mass, and whether it lies in the range."""
    is_delta = isinstance(term, sp.log) and isinstance(term.args[0], sp.DiracDelta)
    if not (is_delta and (line := as_line(term.args[0].args[0], variable, domains))):
        return None
    slope, root = line[0], -line[1] / line[0]
    return root, -sp.log(sp.Abs(slope)), replace(domain, has_low=True, has_high=True).contains(root)


def point_mass(piece: Piece, variable: sp.Symbol, domain: Domain, domains: Domains) -> Piece | None:
    """The integral over the variable, if a DiracDelta fixes its value."""
    for term in sp.Add.make_args(piece.log):
        if spike := spike_of(term, variable, domain, domains):
            root, log_mass, inside = spike
            log, rules = piece.log - term + log_mass, (*piece.rules, "point mass")
            found = at(replace(piece, log=log, rules=rules), variable, root, domains)
            return replace(found, weight=found.weight * Indicator(decide(inside, domains)))
    return None


def halves(
    log: sp.Expr, variable: sp.Symbol, domain: Domain, domains: Domains
) -> tuple[Domain, Domain] | None:
    """The range cut at a kink, or at the centre of a quadratic under a logarithm."""
    gaps = [node.args[0] for node in log.atoms(sp.Abs)]
    gaps += [node.lhs - node.rhs for node in log.atoms(Relational)]
    gaps += [node.args[0] - node.args[1] for node in log.atoms(sp.Max, sp.Min)]
    arguments = [node.args[0] for node in log.atoms(sp.log)]
    gaps += [argument.diff(variable) for argument in arguments if argument.is_polynomial(variable)]
    for gap in sorted(gaps, key=sp.default_sort_key):
        if line := as_line(gap, variable, domains):
            root = cancel(-line[1] / line[0])
            sides = (root - domain.low, domain.high - root)
            if all(side == sp.oo or is_positive(side, domains) for side in sides):
                return Domain(domain.low, root), Domain(root, domain.high)
    return None


def settled(log: sp.Expr, domains: Domains) -> sp.Expr:
    """The logarithm with each comparison that the domains decide put in."""
    log = log.xreplace({node: decide(node, domains) for node in log.atoms(Relational)})
    return -sp.oo if log.has(sp.zoo, sp.nan) else resplit(log, domains)
