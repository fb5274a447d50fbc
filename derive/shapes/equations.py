"""Equations in arrays: solving one for a symbol, and reducing one to equations in scalars."""

from __future__ import annotations

from collections.abc import Callable

import sympy as sp

from birdsall.derive.nodes import Statistic
from birdsall.derive.shapes import nodes
from birdsall.derive.shapes.nodes import shape_of
from birdsall.derive.shapes.words import (
    Letter,
    Sum,
    canonical,
    entry_of,
    inverted,
    is_hermitian,
    sum_expr,
    word_expr,
    words,
)

MOST_INVERSES = 8
_NEW_LETTER = "inverted sum"


def solved_array(
    gap: sp.Expr, target: sp.Symbol, solve_scalar: Callable[[sp.Expr, sp.Symbol], sp.Expr | None]
) -> sp.Expr | None:
    """The value of `target` at which an array is zero, if it stands there once or entry by entry."""
    terms, shape = words(gap), shape_of(gap)
    if target.is_commutative:
        scales = [scale for scale in terms.values() if scale.has(target)]
        return solve_scalar(scales[0], target) if scales else None
    holding = [word for word in terms if any(letter.base.has(target) for letter in word)]
    if any(scale.has(target) for scale in terms.values()) or not holding:
        return None
    bases = [letter.base for word in holding for letter in word]
    if any(isinstance(base, nodes.Each) and base.has(target) for base in bases):
        entry = sp.Dummy(real=True, positive=nodes.Entry(target).is_positive)
        formula = nodes.replace_loose(entry_of(canonical(gap)), {nodes.Entry(target): entry})
        value = None if formula.has(target) else solve_scalar(formula, entry)
        return None if value is None else nodes.Each(value, *shape)
    places = [place for place, letter in enumerate(holding[0]) if letter.base.has(target)]
    if len(holding) != 1 or len(places) != 1:
        return None
    word, place = holding[0], places[0]
    left, letter, right = word[:place], word[place], word[place + 1 :]
    if letter.base != target or any(other.shape[0] != other.shape[1] for other in left + right):
        return None
    rest = {
        other: sp.expand_mul(sp.factor_terms(-scale / terms[word]))
        for other, scale in terms.items()
        if other != word
    }
    value = _between(inverted(left), rest, inverted(right), shape[0])
    return letter._replace(base=value).expr


def _between(left: tuple[Letter, ...], terms: Sum, right: tuple[Letter, ...], size: sp.Expr) -> sp.Expr:
    """left (terms) right as a textbook writes it: a factor is multiplied in only where it cancels."""
    bottoms = {sp.denom(sp.together(scale)) for scale in terms.values()}
    bottom = bottoms.pop() if len(bottoms) == 1 else sp.S.One
    middle = sum_expr(
        {word: sp.cancel(scale * bottom) if bottom != 1 else scale for word, scale in terms.items()}, size
    )
    if left and all(word[: len(left)] == inverted(left) for word in terms):
        middle, left = canonical(nodes.Product(word_expr(left, size), middle)), ()
    if right and all(word[-len(right) :] == inverted(right) for word in terms):
        middle, right = canonical(nodes.Product(middle, word_expr(right, size))), ()
    return (
        nodes.Product(*(letter.expr for letter in left), middle, *(letter.expr for letter in right)) / bottom
    )


def scalar_conditions(expr: sp.Expr) -> list[sp.Expr]:
    """Scalars in canonical form, such that the scalar or array `expr` is zero if they all are."""
    expr = canonical(expr)
    for number in range(MOST_INVERSES):
        sums = {node.args[0] for node in expr.atoms(nodes.Inverse) if node.args[0].is_Add}
        ordered = sorted(sums, key=lambda a: (a.count(nodes.Inverse), sp.default_sort_key(a)))
        rule = next(filter(None, (_named(a, f"{_NEW_LETTER} {number}") for a in ordered)), None)
        if rule is None or expr == 0:
            break
        expr = canonical(expr.xreplace(rule))
    if expr.is_commutative:
        return [expr]
    is_entrywise = any(len(word) == 1 and isinstance(word[0].base, nodes.Each) for word in words(expr))
    if is_entrywise and not nodes.is_complex(expr):
        return [canonical(entry_of(expr))]
    return list(words(expr).values())


def _named(a: sp.Expr, name: str) -> dict[sp.Expr, sp.Expr] | None:
    """A change of variable that makes a sum one letter, so that it cancels against its inverse."""
    terms, shape = words(a), shape_of(a)
    traits = ("complex",) * nodes.is_complex(a) + ("definite",) * is_hermitian(a)
    alone = [word[0] for word in terms if len(word) == 1 and word[0].base.is_Symbol]
    for letter in sorted(alone, key=lambda letter: isinstance(letter.base, Statistic)):
        rest, scale = (
            sum_expr({w: own for w, own in terms.items() if w != (letter,)}, shape[0]),
            terms[letter,],
        )
        if scale.is_nonzero and not rest.has(letter.base) and not letter.base.name.startswith(_NEW_LETTER):
            value = (nodes.Array(name, shape, traits) - rest) / scale
            return {letter.base: letter._replace(base=value).expr}
    return None


def is_definite(a: sp.Expr, positive: Callable[[sp.Expr, bool], bool], strictly: bool = True) -> bool:
    """True only if the form of a matrix shows it positive definite, or else semidefinite.

    `positive(scalar, strictly)` proves signs.
    """
    if a.is_Add:
        semi = all(is_definite(term, positive, strictly=False) for term in a.args)
        return semi and any(is_definite(term, positive, strictly) for term in a.args)
    if a.is_Mul:
        scale, array = nodes.scale_and_array(a)
        has_sign = not nodes.is_complex(scale) and positive(scale, strictly)
        return has_sign and is_definite(array, positive, strictly)
    if isinstance(a, nodes.Inverse | nodes.Conjugate | nodes.Transpose | nodes.Adjoint):
        return is_definite(a.args[0], positive, strictly)
    if isinstance(a, nodes.Diagonal):
        of_real_vector = shape_of(a.args[0])[1] == 1 and not nodes.is_complex(a)
        return of_real_vector and positive(entry_of(a.args[0]), strictly)
    if isinstance(a, Statistic):
        return not strictly and is_definite(a.term, positive, strictly)
    if isinstance(a, nodes.Product) and not strictly:  # Bᴴ M B, where B may be singular
        first, *middle, last = (part for arg in a.args for part in nodes.factors_of(arg))
        mirrored = shape_of(first) == shape_of(last)[::-1] and not words(first - nodes.Adjoint(last))
        return mirrored and (not middle or is_definite(nodes.Product(*middle), positive, strictly))
    return isinstance(a, nodes.Identity) or "definite" in getattr(a, "traits", ())
