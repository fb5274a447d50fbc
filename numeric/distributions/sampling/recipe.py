"""How to draw from a density: a mixture of chains, in which each variable is drawn given the earlier ones."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import sympy as sp
from sympy.logic.boolalg import Boolean

from birdsall.derive.algebra.signs import is_nonnegative
from birdsall.derive.integrals.integrate import innermost
from birdsall.derive.integrals.match import Match, matches, problem_of
from birdsall.derive.integrals.pieces import Piece, components
from birdsall.derive.nodes import LogIntegral
from birdsall.derive.records import Domain, Domains
from birdsall.numeric.distributions.parts import Items, integrated, parts_of
from birdsall.numeric.distributions.sampling.standard import QUANTILES


@dataclass(frozen=True, eq=False)
class Draw:
    """One variable, whose density is exp(log_kernel - log_mass)."""

    variable: sp.Symbol
    domain: Domain
    log_kernel: sp.Expr
    log_mass: sp.Expr
    match: Match | None  # the row of the table of integrals that it follows, if that has quick quantiles

    @cached_property
    def parameters(self) -> tuple[sp.Symbol, ...]:
        used = self.log_kernel.free_symbols | self.log_mass.free_symbols | self.domain.free_symbols
        return tuple(sp.ordered(used - {self.variable}))


@dataclass(frozen=True)
class Chain:
    """One part of the mixture. Point masses fix some variables, as formulas in those that are drawn."""

    log: sp.Expr
    fixed: Mapping[sp.Symbol, sp.Expr]
    draws: tuple[Draw, ...] = ()
    converges_when: Boolean = sp.true

    @cached_property
    def log_mass(self) -> sp.Expr:
        return sp.Piecewise((self.log, self.converges_when), (sp.oo, True))


@lru_cache(maxsize=256)
def recipe(log_density: sp.Expr, variables: Items, given: Items, normalised: bool) -> tuple[Chain, ...]:
    """If the density is known to be `normalised`, its last integral need not be taken."""
    others = {symbol: domain for symbol, domain in given if symbol not in dict(variables)}
    parts = parts_of(log_density, dict(variables), others)
    whole = normalised and len(parts) == 1
    return tuple(
        chain
        for part in parts
        for chain in _finished(Chain(part.log, part.fixed), part.limits, others, whole)
    )


def _finished(chain: Chain, left: Domains, given: Domains, normalised: bool) -> Iterator[Chain]:
    """Chains are built from their last draw backwards: `chain.log` is the density of the variables `left`."""
    if chain.log == -sp.oo:
        return
    if not left or chain.log == sp.oo:
        yield chain
        return
    domains = {**given, **left}
    pieces = components(Piece(sp.S.One, chain.log), left)
    if pieces and all(is_nonnegative(piece.weight, domains) for piece in pieces):
        for piece in pieces:
            yield from _finished(replace(chain, log=sp.log(piece.weight) + piece.log), left, given, False)
        return

    variable, match = _last(chain.log, left, domains)
    rest, kernel = chain.log.as_independent(variable, as_Add=True)
    earlier = {symbol: domain for symbol, domain in left.items() if symbol != variable}
    log_mass, converges = -rest, chain.converges_when
    if earlier or not normalised:
        found = integrated(kernel, {variable: left[variable]}, {**given, **earlier})
        log_mass = found.log_value
        if found.converges_when.free_symbols.isdisjoint(earlier):
            converges &= found.converges_when
    draws = (Draw(variable, left[variable], kernel, log_mass, match), *chain.draws)
    yield from _finished(Chain(rest + log_mass, chain.fixed, draws, converges), earlier, given, normalised)


def _last(log: sp.Expr, left: Domains, domains: Domains) -> tuple[sp.Symbol, Match | None]:
    """The variable to draw last: if possible, one that has a standard law when the others are known."""
    for variable in innermost(left):
        kernel = log.as_independent(variable, as_Add=True)[1]
        if not kernel.has(LogIntegral):
            for match in matches(problem_of(kernel, variable, left[variable], domains)):
                if match.rule.name in QUANTILES:
                    return variable, match
    return innermost(left)[0], None
