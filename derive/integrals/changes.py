"""Changes of variable, proposed by looking at the functions that an integrand is made of."""

from collections.abc import Iterator
from dataclasses import dataclass

import sympy as sp

from birdsall.derive.algebra.logs import resplit, split_log
from birdsall.derive.algebra.rational import cancel
from birdsall.derive.algebra.separate import Terms, as_line, joined, separate
from birdsall.derive.algebra.signs import is_nonnegative, signed_symbol, strict_sign
from birdsall.derive.records import Domain, Domains


@dataclass(frozen=True)
class Problem:
    """The integral of exp(sum of terms) over one variable, and how that stands to the original one."""

    terms: Terms
    variable: sp.Symbol
    domain: Domain
    domains: Domains  # of every symbol, the variable included
    meaning: sp.Expr  # this variable, in the original one
    original: sp.Expr  # the original variable, in this one

    @property
    def functions(self) -> list[sp.Expr]:
        return [function for function in self.terms if function != 1]


NEW = sp.Dummy("new", real=True)


@dataclass(frozen=True)
class Change:
    forward: sp.Expr  # the new variable, in the old
    backward: sp.Expr  # the old variable, in NEW
    rising: bool = True
    least: sp.Expr = -sp.oo  # what the new variable falls towards, where it has no value at an end


def changed(problem: Problem) -> Iterator[Problem]:
    """The same integral after each promising change of variable."""
    old = problem.variable
    others = {symbol: domain for symbol, domain in problem.domains.items() if symbol != old}
    for change in dict.fromkeys(_proposals(problem)):
        image = _image(change, old, problem.domain)
        new = signed_symbol(old.name + "'", image, others)
        backward, domains = change.backward.xreplace({NEW: new}), {**others, new: image}
        slope = backward.diff(new) * (1 if change.rising else -1)
        rule = {change.forward: new, old: backward}  # SymPy may not see that one undoes the other
        log = resplit(joined(problem.terms).xreplace(rule), domains) + split_log(slope, domains)
        meaning = change.forward.xreplace({old: problem.meaning})
        original = problem.original.xreplace({old: backward})
        yield Problem(separate(log, [new], domains), new, image, domains, meaning, original)


def _image(change: Change, variable: sp.Symbol, domain: Domain) -> Domain:
    def at(end: sp.Expr, limit: sp.Expr) -> sp.Expr:
        # SymPy cannot take 0**c or exp(c*oo) where only the domains give the sign of c.
        if end.is_infinite or (end == 0 and change.forward.is_Pow):
            return limit
        value = sp.S(change.forward.xreplace({variable: end}))
        if value.has(sp.oo, -sp.oo, sp.zoo, sp.nan):
            return limit
        return cancel(value) if value.is_Mul or value.is_Add else value

    first, last = (domain.low, domain.high) if change.rising else (domain.high, domain.low)
    return Domain(at(first, change.least), at(last, sp.oo), domain.integer, domain.integer, domain.integer)


def _proposals(problem: Problem) -> Iterator[Change]:
    x, low, high = problem.variable, problem.domain.low, problem.domain.high
    inside = [node for f in problem.functions for node in sp.preorder_traversal(f) if node.has(x)]
    if not problem.domain.integer:
        yield from _bends(problem, inside)
        yield from _lines(problem, inside)
        if not (low.is_infinite or high.is_infinite or (low, high) == (0, 1)):
            yield Change((x - low) / (high - low), low + (high - low) * NEW)
    if not low.is_infinite and low != 0:
        yield Change(x - low, NEW + low)
    elif low.is_infinite and not high.is_infinite:
        yield Change(high - x, high - NEW, rising=False)


def _lines(problem: Problem, inside: list[sp.Expr]) -> Iterator[Change]:
    """For each a*x + b in the integrand: the scale that makes it a multiple of 1 + u or 1 - u, and itself."""
    x, domains = problem.variable, problem.domains
    for node in inside:
        slope, rest = (node.is_Add and as_line(node, x, domains)) or (0, 0)
        if rest != 0 and (sign := strict_sign(slope, domains)):
            if problem.domain.low == 0 and abs(slope / rest) != 1 and (side := strict_sign(rest, domains)):
                scale = sign * side * slope / rest
                yield Change(scale * x, NEW / scale)
            yield Change(node, (NEW - rest) / slope, sign > 0)


def _bends(problem: Problem, inside: list[sp.Expr]) -> Iterator[Change]:
    """The changes that are not straight lines."""
    x, domains = problem.variable, problem.domains
    positive = is_nonnegative(x, domains)

    def constant_sign(expr: sp.Expr) -> int:
        return 0 if expr.has(x) else strict_sign(expr, domains)

    for node in inside:
        if isinstance(node, sp.exp) and (sign := constant_sign(rate := cancel(node.args[0] / x))):
            yield Change(node, sp.log(NEW) / rate, sign > 0, least=sp.S.Zero)
        if positive and node.is_Pow and node.base == x and (sign := constant_sign(node.exp)):
            yield Change(node, NEW ** (1 / node.exp), sign > 0, least=sp.S.Zero)
    if positive and any(function != sp.log(x) and function.has(sp.log(x)) for function in problem.functions):
        yield Change(sp.log(x), sp.exp(NEW))
        if sp.log(x) * sp.log(1 - x) in problem.terms:
            yield Change(sp.log(x / (1 - x)), sp.exp(NEW) / (1 + sp.exp(NEW)))
