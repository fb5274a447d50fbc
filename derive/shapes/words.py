"""A canonical form for formulas in arrays, at any dimension.

An array is a sum of words with scalar coefficients, and a word is a product of letters that do not commute.
Only laws that hold at every size are used: distribution, A A⁻¹ = I, the symmetry of a symmetric letter, and
the invariance of a trace under rotation and transposition. Formulas with one canonical form are thus equal.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from functools import lru_cache, reduce
from itertools import product
from typing import Any, NamedTuple

import sympy as sp

from birdsall.derive.algebra.logs import log_abs
from birdsall.derive.nodes import Statistic
from birdsall.derive.shapes import nodes
from birdsall.derive.shapes.complex_numbers import conjugate, modulus, parts
from birdsall.derive.shapes.nodes import Shape, is_complex, shape_of


class Letter(NamedTuple):
    base: sp.Expr
    transposed: bool = False
    conjugated: bool = False
    inverted: bool = False

    @property
    def shape(self) -> Shape:
        rows, columns = shape_of(self.base)
        return (columns, rows) if self.transposed else (rows, columns)

    def turned(self, transpose: bool, conjugate: bool) -> Letter:
        transposed, conjugated = self.transposed ^ transpose, self.conjugated ^ conjugate
        if transposed and is_hermitian(self.base):
            transposed, conjugated = False, not conjugated
        return Letter(self.base, transposed, conjugated and is_complex(self.base), self.inverted)

    def inverse(self) -> Letter:
        return self._replace(inverted=not self.inverted)

    @property
    def expr(self) -> sp.Expr:
        value = nodes.Inverse(self.base) if self.inverted else self.base
        if self.transposed:
            return (nodes.Adjoint if self.conjugated else nodes.Transpose)(value)
        return nodes.Conjugate(value) if self.conjugated else value


Word = tuple[Letter, ...]
Sum = dict[Word, sp.Expr]  # the empty word is the identity
TURNS = ((False, False), (True, True), (True, False), (False, True))


def turned(word: Word, transpose: bool, conjugate: bool) -> Word:
    return tuple(letter.turned(transpose, conjugate) for letter in (word[::-1] if transpose else word))


def inverted(word: Word) -> Word:
    return tuple(letter.inverse() for letter in word[::-1])


def rotations(word: Word) -> Iterator[Word]:
    return (word[start:] + word[:start] for start in range(len(word)))


def order(word: Word) -> tuple[Any, ...]:
    """A total order that puts first the way a textbook would write a word."""
    awkward = sum(letter.conjugated != letter.transposed for letter in word if is_complex(letter.base))
    letters = [(letter.transposed, sp.default_sort_key(letter.base), letter[2:]) for letter in word]
    return len(word), awkward, letters


def word_expr(word: Word, size: sp.Expr) -> sp.Expr:
    return nodes.Product(*(letter.expr for letter in word)) if word else nodes.Identity(size)


def sum_expr(terms: Sum, size: sp.Expr) -> sp.Expr:
    return sp.Add(*(scale * word_expr(word, size) for word, scale in terms.items()))


def collected(terms: Iterable[tuple[Word, sp.Expr]]) -> Sum:
    found: Sum = {}
    for word, scale in terms:
        found[word] = found.get(word, sp.S.Zero) + scale
    return {word: scale for word, scale in found.items() if scale != 0 and sp.expand_mul(scale) != 0}


@lru_cache(maxsize=4096)
def words(a: sp.Expr) -> Sum:
    """The array as a sum of words. The result is cached, and must not be changed."""
    if a == 0:
        return {}
    if a.is_Add:
        return collected(term for arg in a.args for term in words(arg).items())
    if a.is_Mul:
        scale, array = nodes.scale_and_array(a)
        return collected((word, canonical(scale) * own) for word, own in words(array).items())
    if isinstance(a, nodes.Identity):
        return {(): sp.S.One}
    if isinstance(a, nodes.Product):
        return reduce(_product, map(words, a.args))
    if isinstance(a, nodes.Transpose | nodes.Adjoint | nodes.Conjugate):
        flip, bar = not isinstance(a, nodes.Conjugate), not isinstance(a, nodes.Transpose)
        return {turned(w, flip, bar): conjugate(c) if bar else c for w, c in words(a.args[0]).items()}
    if isinstance(a, nodes.Inverse):
        scale, letters = _square_factors(a.args[0])
        result: Sum = {(): 1 / scale}
        for letter in inverted(letters):
            is_sum = letter.base.is_Add and not letter.inverted
            result = _product(result, words(letter.expr) if is_sum else {(letter,): sp.S.One})
        return result
    if isinstance(a, nodes.Each):
        return collected(_entrywise_words(a))
    if isinstance(a, nodes.Diagonal):
        size = shape_of(a)[0]
        inside = ((word_expr(word, size), scale) for word, scale in words(a.args[0]).items())
        return {
            () if v == nodes.ones((size, 1)) else (Letter(nodes.Diagonal(v)),): scale for v, scale in inside
        }
    return {(Letter(a),): sp.S.One}


def _entrywise_words(a: nodes.Each) -> Iterator[tuple[Word, sp.Expr]]:
    """A letter for each term of the formula. A term that is one bare entry gives back its array."""
    for monomial, scale in _monomials(a.args[0]):
        piece = nodes.Each(monomial, *a.args[1:])
        terms = {(Letter(piece),): sp.S.One} if isinstance(piece, nodes.Each) else words(piece)
        yield from ((word, scale * own) for word, own in terms.items())


@lru_cache(maxsize=4096)
def canonical(expr: sp.Expr) -> sp.Expr:
    """The canonical form of an array, or a scalar formula with each of its nodes in canonical form."""
    if not expr.is_commutative:
        return sum_expr(words(expr), shape_of(expr)[0])
    return nodes.replace_loose(expr, {node: _scalar(node) for node in nodes.loose(expr, nodes.ScalarNode)})


@lru_cache(maxsize=4096)
def is_hermitian(a: sp.Expr) -> bool:
    """True only if the array is proved equal to its adjoint."""
    rows, columns = shape_of(a)
    if rows != columns:
        return False
    if isinstance(a, nodes.Array):
        return "definite" in a.traits
    if isinstance(a, Statistic):
        return is_hermitian(a.term)
    if isinstance(a, nodes.Diagonal):
        return not is_complex(a)
    if isinstance(a, nodes.Each):
        return all(
            is_hermitian(e.args[0]) and not is_complex(e.args[0]) for e in nodes.loose(a.args[0], nodes.Entry)
        )
    return not words(a - nodes.Adjoint(a))


def trace_of(word: Word, size: sp.Expr) -> sp.Expr:
    """The complex trace of a word, as re + I*im."""
    while len(word) > 1 and word[0] == word[-1].inverse():
        word, size = word[1:-1], word[0].shape[1]
    if not word:
        return size
    cuts = [place for place, letter in enumerate(word) if letter.shape[0] == 1]
    if len(cuts) > 1:
        first, second = cuts[:2]
        return trace_of(word[first:second], sp.S.One) * trace_of(word[second:] + word[:first], sp.S.One)
    ways = [
        (way, -1 if bar else 1)
        for flip, bar in TURNS
        for way in rotations(turned(word, flip, bar))
        if not cuts or way[0].shape[0] == 1
    ]
    best = min((way for way, _ in ways), key=order)
    if (entry := _picked(best)) is not None:
        return entry
    if len(best) == 2 and best[0].transposed != best[1].transposed:
        bases = [letter.base for letter in best if not letter.inverted and not is_complex(letter.base)]
        if len(bases) == 2 and any(isinstance(base, nodes.Each) for base in bases):
            return _scalar(nodes.Total(nodes.Entry(bases[0]) * nodes.Entry(bases[1]), *shape_of(bases[0])))
    # A word that is its own conjugate, up to rotation and transposition, gives both signs: it is real.
    sign = sum({sign for way, sign in ways if way == best})
    inside = word_expr(best, size)
    return nodes.Trace(inside) + sp.I * sign * nodes.Trace(-sp.I * inside)


def _picked(word: Word) -> sp.Expr | None:
    """A real letter between unit vectors is one of its entries."""
    others = [letter for letter in word if not isinstance(letter.base, nodes.Unit)]
    if len(others) != 1 or others[0].inverted or is_complex(others[0].base) or len(word) not in (2, 3):
        return None
    way = next(
        way
        for flip in (False, True)
        for way in rotations(turned(word, flip, False))
        if way[0] == Letter(others[0].base)
    )
    column = way[1].base.args[0] if len(way) == 3 else 0
    return _scalar(nodes.Pick(way[0].base, way[-1].base.args[0], column))


def _scalar(node: sp.Expr) -> sp.Expr:
    a = node.args[0]
    if isinstance(node, nodes.Trace):
        size = shape_of(a)[0]
        return sp.Add(*(parts(scale * trace_of(word, size))[0] for word, scale in words(a).items()))
    if isinstance(node, nodes.LogDet):
        scale, letters = _square_factors(a)
        logs = ((-1 if letter.inverted else 1) * nodes.LogDet(letter.base) for letter in letters)
        return shape_of(a)[0] * log_abs(modulus(scale), {}) + sp.Add(*logs)
    if isinstance(node, nodes.Total):
        return sp.Add(*(scale * _total(f, node.args[1:]) for f, scale in _monomials(a)))
    if isinstance(node, nodes.Component) and not is_complex(a):
        return sp.Add(*(c * _component(node, word_expr(w, shape_of(a)[0])) for w, c in words(a).items()))
    return node.func(*map(canonical, node.args))


def _component(node: sp.Expr, a: sp.Expr) -> sp.Expr:
    if not isinstance(a, nodes.Each):
        return node.func(a, *node.args[1:])
    entries = nodes.loose(a.args[0], nodes.Entry)
    return nodes.replace_loose(a.args[0], {e: node.func(e.args[0], *node.args[1:]) for e in entries})


def _monomials(formula: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """The terms of a formula in entries, each as (what varies from entry to entry, what does not)."""
    for term in _multiplied_out(canonical(formula)):
        varying, fixed = sp.sift(
            sp.Mul.make_args(term), lambda f: bool(nodes.loose(f, nodes.Entry)), binary=True
        )
        yield sp.Mul(*varying), sp.Mul(*fixed)


def _multiplied_out(expr: sp.Expr) -> tuple[sp.Expr, ...]:
    """The terms of a formula, with just those products multiplied out that hold an entry."""
    if not nodes.loose(expr, nodes.Entry):
        return (expr,)
    if expr.is_Add:
        return tuple(sp.Add.make_args(sp.Add(*(term for arg in expr.args for term in _multiplied_out(arg)))))
    is_power = expr.is_Pow and expr.exp.is_Integer and 1 < expr.exp <= 4
    if not (is_power or expr.is_Mul):
        return (expr,)
    factors = [expr.base] * int(expr.exp) if is_power else expr.args
    return tuple(reduce(operator.mul, choice) for choice in product(*map(_multiplied_out, factors)))


def _total(monomial: sp.Expr, shape: Shape) -> sp.Expr:
    if monomial == 1:
        return shape[0] * shape[1]
    for entry in sorted(nodes.loose(monomial, nodes.Entry), key=sp.default_sort_key):
        if (place := _place_of_one(entry.args[0])) is not None:  # it is 0 at every other place
            off, on = (nodes.replace_loose(monomial, {entry: sp.Integer(value)}) for value in (0, 1))
            if not off.has(sp.zoo, sp.nan, sp.oo):
                return canonical(nodes.Total(off, *shape) + nodes.Pick(nodes.Each(on - off, *shape), *place))
    pair = (monomial.base,) * 2 if monomial.is_Pow and monomial.exp == 2 else sp.Mul.make_args(monomial)
    if len(pair) == 2 and all(isinstance(factor, nodes.Entry) for factor in pair):
        left, right = ((entry.args[0] + nodes.Conjugate(entry.args[0])) / 2 for entry in pair)
        return _scalar(nodes.Trace(nodes.Product(nodes.Transpose(left), right)))
    return nodes.Total(monomial, *shape)


def _place_of_one(a: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    match nodes.factors_of(a):
        case (nodes.Unit(args=(row, _)),):
            return row, sp.S.Zero
        case (nodes.Unit(args=(row, _)), nodes.Transpose(args=(nodes.Unit(args=(column, _)),))):
            return row, column
    return None


def _product(left: Sum, right: Sum) -> Sum:
    return collected(_joined(u, v, a * b) for u, a in left.items() for v, b in right.items())


def _joined(left: Word, right: Word, scale: sp.Expr) -> tuple[Word, sp.Expr]:
    """The product of two words, with inverses cancelled and any part of size 1 x 1 moved into the scale."""
    while left and right and left[-1] == right[0].inverse():
        left, right = left[:-1], right[1:]
    word = left + right
    starts = [place for place, letter in enumerate(word) if letter.shape[0] == 1]
    ends = [place + 1 for place, letter in enumerate(word) if letter.shape[1] == 1]
    if starts and ends and starts[0] < ends[-1]:
        scale *= trace_of(word[starts[0] : ends[-1]], sp.S.One)
        word = word[: starts[0]] + word[ends[-1] :]
    return word, scale


def _square_factors(a: sp.Expr) -> tuple[sp.Expr, Word]:
    """A square array as a scalar times square letters. A sum becomes one letter, led by a coefficient of 1."""
    terms, size = words(a), shape_of(a)[0]
    if len(terms) == 1:
        ((word, scale),) = terms.items()
        if all(letter.shape == (size, size) for letter in word):
            return scale, word
    leaders = [word for word, scale in terms.items() if scale.is_positive]
    leaders.sort(key=lambda word: (any(letter.base.has(Statistic) for letter in word), order(word)))
    scale = terms[leaders[0]] if leaders else sp.S.One
    rest = {word: sp.factor_terms(own / scale) for word, own in terms.items()}
    if is_complex(a):
        # A sum and its conjugate must become the same letter.
        other = {turned(word, False, True): conjugate(own) for word, own in rest.items()}
        if sorted(map(order, other)) < sorted(map(order, rest)):
            return scale, (Letter(sum_expr(other, size), conjugated=True),)
    return scale, (Letter(sum_expr(rest, size)),)


def inner(first: sp.Expr, second: sp.Expr) -> sp.Expr:
    """Re tr(firstᴴ second), which for scalars is the product."""
    if first.is_commutative or second == 0:
        return first * second
    return canonical(nodes.Trace(nodes.Product(nodes.Adjoint(first), second)))


def entry_of(a: sp.Expr) -> sp.Expr:
    """A scalar formula for any one entry of an array. A scalar stands for itself."""
    if a.is_commutative:
        return a
    if a.is_Add or a.is_Mul:
        return a.func(*map(entry_of, a.args))
    if isinstance(a, nodes.Each):
        return a.args[0]
    return nodes.Entry(a) + (sp.I * nodes.Entry(-sp.I * a) if is_complex(a) else 0)
