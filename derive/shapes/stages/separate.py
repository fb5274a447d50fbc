"""Terms as inner products <function of some variables, coefficient>, where both may be arrays.

(xᵀβ)² is <ββᵀ, xxᵀ>, ln p[x] is <ln p, e[x]>, and (x - μ)ᵀΛ(x - μ) holds <Λμ, -2x>.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import sympy as sp

from birdsall.derive.nodes import Statistic
from birdsall.derive.records import Domains
from birdsall.derive.shapes import nodes
from birdsall.derive.shapes.complex_numbers import conjugate
from birdsall.derive.shapes.nodes import shape_of
from birdsall.derive.shapes.words import (
    TURNS,
    Letter,
    Word,
    canonical,
    order,
    rotations,
    turned,
    word_expr,
    words,
)

Terms = dict[sp.Expr, sp.Expr]
Pair = tuple[sp.Expr, sp.Expr]
PROBE = "?"  # the name of a stand-in array, which must never end up inside a function of other variables


def with_inner_products(
    expr: sp.Expr,
    variables: Collection[sp.Symbol],
    domains: Domains,
    scalar_terms: Callable[[sp.Expr], Terms],
) -> Terms:
    """The terms that the scalar separator finds, with the nodes in each function taken apart."""
    # Scalar variables need no more than the scalar separator, unless one is an index.
    indices = [node.args[1:] for node in expr.atoms(nodes.Pick)] + [
        node.args[0] for node in expr.atoms(nodes.Unit)
    ]
    if all(symbol.is_commutative for symbol in variables) and not sp.Tuple(*indices).has(*variables):
        return scalar_terms(canonical(expr))
    splitter = _Splitter(frozenset(variables), list(domains), scalar_terms)
    found: Terms = {}
    for function, coefficient in scalar_terms(canonical(expr)).items():
        for key, value in splitter.pairs(function):
            found[key] = found.get(key, sp.S.Zero) + coefficient * value
    found = {
        key: value if key.is_commutative else canonical(value) for key, value in found.items() if value != 0
    }
    return {key: value for key, value in found.items() if value != 0}


@dataclass(frozen=True)
class _Splitter:
    variables: frozenset[sp.Symbol]
    declared: list[sp.Symbol]
    scalar_terms: Callable[[sp.Expr], Terms]

    def varies(self, expr: sp.Expr) -> bool:
        return not self.variables.isdisjoint(expr.free_symbols)

    def fixed_symbols(self, expr: sp.Expr) -> set[sp.Symbol]:
        return {s for s in expr.free_symbols - self.variables if not isinstance(s, nodes.Size)}

    def pairs(self, function: sp.Expr) -> list[Pair]:
        factors = sp.Mul.make_args(function)
        holders = [factor for factor in factors if nodes.loose(factor, nodes.ScalarNode)]
        chosen = [factor for factor in holders if self.fixed_symbols(factor)] or holders
        scalar, part = sp.Mul(*(factor for factor in factors if factor not in chosen)), sp.Mul(*chosen)
        found = chosen and (self.of_total(part) or self.of_picks(part) or self.of_traces(part))
        return [(scalar * key, value) for key, value in found] if found else [(function, sp.S.One)]

    def of_total(self, part: sp.Expr) -> list[Pair] | None:
        if not isinstance(part, nodes.Total):
            return None
        formula, *shape = part.args
        terms = self.scalar_terms(formula).items()
        return [
            (sp.S.One, nodes.Total(c, *shape)) if f == 1 else (nodes.Each(f, *shape), nodes.Each(c, *shape))
            for f, c in terms
        ]

    def of_picks(self, part: sp.Expr) -> list[Pair] | None:
        """f(a[i], b[i]) is <f(a, b), e[i]>."""
        picks = nodes.loose(part, nodes.ScalarNode)
        if not all(isinstance(pick, nodes.Pick) for pick in picks):
            return None
        places = {(*pick.args[1:], *shape_of(pick.args[0])) for pick in picks}
        if len(places) != 1:
            return None
        ((row, column, *shape),) = places
        each = nodes.Each(nodes.replace_loose(part, {p: nodes.Entry(p.args[0]) for p in picks}), *shape)
        unit = nodes.Unit(row, shape[0])
        if shape[1] != 1:
            unit = nodes.Product(unit, nodes.Transpose(nodes.Unit(column, shape[1])))
        if self.varies(each) == self.varies(unit):
            return None
        return [(each, unit) if self.varies(each) else (unit, each)]

    def of_traces(self, part: sp.Expr) -> list[Pair] | None:
        factors = (part.base,) * 2 if part.is_Pow and part.exp == 2 else sp.Mul.make_args(part)
        traces = [trace for factor in factors if (trace := _as_trace(factor)) is not None]
        if len(traces) != len(factors) or len(traces) > 2:
            return None
        if len(traces) == 1:
            return self.of_word(traces[0][0], [traces[0][1]])
        (a, u), (b, v) = traces
        if not (u[0].shape[0] == v[0].shape[0] == 1 and self.fixed_symbols(part)):
            return None
        # Re(y) Re(z) = Re(y z)/2 + Re(y conj z)/2, and a product of two 1 x 1 words is one word.
        halves = [
            self.of_word(
                a * (conjugate(b) if bar else b) / 2,
                [turned(u, i, False) + turned(v, j, bar) for i, j in product((False, True), repeat=2)],
            )
            for bar in (False, True)
        ]
        return halves[0] + halves[1] if halves[0] and halves[1] else None

    def of_word(self, scale: sp.Expr, spellings: list[Word]) -> list[Pair] | None:
        """Re(scale tr w) as <key, coefficient>, averaged over the ways that give the best key."""
        ways = [
            (self.cost(key), key, rest, conjugate(scale) if bar else scale)
            for word, (flip, bar) in product(spellings, TURNS)
            for key, rest in self.cuts(turned(word, flip, bar))
        ]
        if not ways:
            return None
        best = min(ways, key=lambda way: way[0])[1]
        same = [own * word_expr(rest, best[0].shape[0]) for _, key, rest, own in ways if key == best]
        return [(word_expr(best, best[0].shape[0]), sp.Add(*same) / len(same))]

    def cuts(self, word: Word) -> Iterator[tuple[Word, Word]]:
        """Each (key, rest) with tr(word) = tr(keyᴴ rest) in which the key holds all that varies."""
        for way in rotations(word):
            places = [place for place, letter in enumerate(way) if self.varies(letter.base)]
            key, rest = turned(way[: places[-1] + 1], True, True), way[places[-1] + 1 :]
            # Of words that wholly vary, only tr A and tr BBᴴ are better seen as products with the identity.
            simple = len(key) == 1 or (len(key) == 2 and key == turned(key, True, True))
            if places[0] == 0 and key[0].shape[0] != 1 and (rest or simple):
                yield key, rest

    def cost(self, key: Word) -> tuple[Any, ...]:
        """A key may enclose constants, as in BΣ⁻¹Bᵀ. Those declared first, the known ones, are preferred."""
        enclosed = set().union(*(self.fixed_symbols(letter.base) for letter in key))
        ranks = [
            self.declared.index(s)
            if s in self.declared
            else len(self.declared) + (isinstance(s, Statistic) or s.name == PROBE)
            for s in enclosed
        ]
        return max(ranks, default=-1), order(key)


def _as_trace(node: sp.Expr) -> tuple[sp.Expr, Word] | None:
    """(scale, word), if the node is Re(scale tr word)."""
    if isinstance(node, nodes.Trace):
        word, scale = _unreduced(node.args[0])
        return scale, word
    if isinstance(node, nodes.Pick) and shape_of(node.args[0])[1] == 1 and node.args[0].is_Symbol:
        unit = nodes.Unit(node.args[1], shape_of(node.args[0])[0])
        return sp.S.One, (Letter(unit, transposed=True), Letter(node.args[0]))
    return None


def _unreduced(a: sp.Expr) -> tuple[Word, sp.Expr]:
    """The letters of a canonical trace. `words` would turn a product of size 1 x 1 into a scalar."""
    scale, array = nodes.scale_and_array(a)
    return tuple(letter for factor in nodes.factors_of(array) for letter in next(iter(words(factor)))), scale
