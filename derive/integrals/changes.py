"""Changes of variable, proposed by looking at the functions that an integrand is made of."""

from collections.abc import Iterator
from dataclasses import dataclass

import sympy as sp

from birdsall.derive.algebra.logs import resplit, split_log
from birdsall.derive.algebra.rational import cancel
from birdsall.derive.algebra.separate import Terms, joined, separate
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


Change = tuple[sp.Expr, sp.Expr, bool]  # new in old, old in NEW, and whether it rises
NEW = sp.Dummy("new", real=True)


def changed(problem: Problem) -> Iterator[Problem]:
    """The same integral after each promising change of variable."""
    old, domain = problem.variable, problem.domain
    for forward, backward, rising in dict.fromkeys(_proposals(problem)):
        ends = [_image(forward, old, domain.low, -sp.oo if rising else sp.oo)]
        ends.insert(rising, _image(forward, old, domain.high, sp.oo if rising else -sp.oo))
        others = {symbol: item for symbol, item in problem.domains.items() if symbol != old}
        image = Domain(ends[0], ends[1], domain.integer, domain.integer, domain.integer)
        new = signed_symbol(old.name + "'", image, others)
        backward, domains = backward.xreplace({NEW: new}), {**others, new: image}
        slope = backward.diff(new) * (1 if rising else -1)
        log = resplit(joined(problem.terms).xreplace({old: backward}), domains) + split_log(slope, domains)
        meaning, original = (
            forward.xreplace({old: problem.meaning}),
            problem.original.xreplace({old: backward}),
        )
        yield Problem(separate(log, [new], domains), new, image, domains, meaning, original)


def _image(forward: sp.Expr, variable: sp.Symbol, end: sp.Expr, unbounded: sp.Expr) -> sp.Expr:
    value = sp.S(forward.xreplace({variable: end}))
    if value.has(sp.oo, -sp.oo, sp.zoo, sp.nan):
        return unbounded
    return cancel(value) if value.is_Mul or value.is_Add else value


def _proposals(problem: Problem) -> Iterator[Change]:
    x, domains = problem.variable, problem.domains
    low, high = problem.domain.low, problem.domain.high
    inside = [
        node for function in problem.functions for node in sp.preorder_traversal(function) if node.has(x)
    ]
    if not problem.domain.integer:
        yield from _bends(problem, inside)
        for node in inside:
            line = separate(node, [x], domains) if node.is_Add else {}
            if set(line) == {1, x} and (sign := strict_sign(line[x], domains)):
                if low == 0 and abs(line[x] / line[1]) != 1 and (side := strict_sign(line[1], domains)):
                    scale = sign * side * line[x] / line[1]
                    yield scale * x, NEW / scale, True
                yield node, (NEW - line[1]) / line[x], sign > 0
        if not (low.is_infinite or high.is_infinite or (low, high) == (0, 1)):
            yield (x - low) / (high - low), low + (high - low) * NEW, True
    if not low.is_infinite and low != 0:
        yield x - low, NEW + low, True
    elif low.is_infinite and not high.is_infinite:
        yield high - x, high - NEW, False


def _bends(problem: Problem, inside: list[sp.Expr]) -> Iterator[Change]:
    """The changes that are not straight lines."""
    x, domains = problem.variable, problem.domains
    positive = is_nonnegative(x, domains)
    for node in inside:
        rate = cancel(node.args[0] / x) if isinstance(node, sp.exp) else x
        if not rate.has(x) and (sign := strict_sign(rate, domains)):
            yield node, sp.log(NEW) / rate, sign > 0
        power = node.exp if node.is_Pow and node.base == x and positive else x
        if not power.has(x) and (sign := strict_sign(power, domains)):
            yield node, NEW ** (1 / power), sign > 0
    if positive and any(function != sp.log(x) and function.has(sp.log(x)) for function in problem.functions):
        yield sp.log(x), sp.exp(NEW), True
        if sp.log(x) * sp.log(1 - x) in problem.terms:
            yield sp.log(x / (1 - x)), sp.exp(NEW) / (1 + sp.exp(NEW)), True
