"""How to draw from a density: a mixture of chains, in which each variable is drawn given the earlier ones."""

from collections.abc import Collection
from dataclasses import dataclass

import sympy as sp

from birdsall.derive.algebra.signs import is_positive
from birdsall.derive.integrals.integrate import innermost, log_integral
from birdsall.derive.integrals.match import Match, matches, problem_of
from birdsall.derive.integrals.pieces import Piece, components, point_mass
from birdsall.derive.nodes import LogIntegral
from birdsall.derive.records import Domain, Domains


@dataclass(frozen=True)
class Draw:
    """One variable, whose density is exp(log_kernel - log_mass)."""

    variable: sp.Symbol
    domain: Domain
    log_kernel: sp.Expr
    log_mass: sp.Expr
    match: Match | None = None  # the row of the table of integrals that it follows
    atom: sp.Expr | None = None  # its value, if a point mass fixes it


@dataclass(frozen=True)
class Chain:
    log_mass: sp.Expr  # oo where it diverges
    draws: tuple[Draw, ...]


def recipe(
    log_density: sp.Expr, variables: Domains, given: Domains, rules: Collection[str], normalised: bool
) -> tuple[Chain, ...]:
    """The parts of the mixture. `rules` names the rows of the table that the caller can draw from."""
    domains = {**{symbol: domain for symbol, domain in given.items() if symbol not in variables}, **variables}
    parts = _parts(log_density, variables, domains)
    return tuple(_chain(part, variables, domains, rules, normalised and len(parts) == 1) for part in parts)


def _parts(log: sp.Expr, variables: Domains, domains: Domains) -> list[sp.Expr]:
    pieces = components(Piece(sp.S.One, log), variables)
    if pieces is None or not all(is_positive(piece.weight, domains) for piece in pieces):
        return [log]
    return [part for piece in pieces for part in _parts(sp.log(piece.weight) + piece.log, variables, domains)]


def _chain(log: sp.Expr, left: Domains, domains: Domains, rules: Collection[str], normalised: bool) -> Chain:
    draws: list[Draw] = []
    converges = sp.true
    while left:
        options = [_draw(log, variable, domains, rules) for variable in innermost(left)]
        variable, kernel, rest, match, atom = next((o for o in options if o[3:] != (None, None)), options[0])
        left = {symbol: domain for symbol, domain in left.items() if symbol != variable}
        if normalised and not left:
            mass = -rest
        else:
            found = log_integral(kernel, {variable: domains[variable]}, domains)
            mass = found.log_value
            if found.converges_when.free_symbols.isdisjoint(left):
                converges &= found.converges_when
        draws.append(Draw(variable, domains[variable], kernel, mass, match, atom))
        if (log := rest + mass) == sp.oo:
            break
    return Chain(sp.Piecewise((log, converges), (sp.oo, True)), tuple(reversed(draws)))


def _draw(
    log: sp.Expr, variable: sp.Symbol, domains: Domains, rules: Collection[str]
) -> tuple[sp.Symbol, sp.Expr, sp.Expr, Match | None, sp.Expr | None]:
    """The terms with the variable and those without, and any rule or point mass that gives its law."""
    rest, kernel = log.as_independent(variable, as_Add=True)
    for delta in kernel.atoms(sp.DiracDelta):
        if point_mass(Piece(sp.S.One, sp.log(delta)), variable, domains[variable], domains):
            line = delta.args[0]
            return variable, kernel, rest, None, -line.xreplace({variable: 0}) / line.diff(variable)
    found = (
        () if kernel.has(LogIntegral) else matches(problem_of(kernel, variable, domains[variable], domains))
    )
    return variable, kernel, rest, next((match for match in found if match.rule.name in rules), None), None
