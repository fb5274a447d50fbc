"""Domains: reading them, and narrowing them to where a formula is not zero."""

import re
from collections.abc import Mapping
from dataclasses import replace

import sympy as sp
from sympy.logic.boolalg import Boolean

from birdsall.derive.algebra.invert import bound_on
from birdsall.derive.algebra.separate import one_term
from birdsall.derive.algebra.signs import decide, is_positive, larger, smaller
from birdsall.derive.errors import ModelError
from birdsall.derive.language.formula import parse_formula
from birdsall.derive.records import Domain, Domains
from birdsall.derive.shapes.domains import shaped_domain, shaped_parts

_FORMS = 'write an interval such as "(0, oo)" or "[0, 1]", or a range of whole numbers such as "0..oo"'
_FORMS += ', or a shape such as "vector(d)", "simplex(k)", "positive_definite(d)" or "complex"'


def parse_domain(text: str, symbols: Mapping[str, sp.Symbol], where: str) -> Domain:
    """An interval or a range of whole numbers.

    >>> print(parse_domain("[0, 2*pi)", {}, "observed.x"), parse_domain("1..oo", {}, "observed.k"))
    [0, 2*pi) 1..oo
    """
    text = text.strip()
    if (parts := shaped_parts(text, where)) is not None:
        return _shaped(parts, symbols, where)
    integer = ".." in text
    ends = re.split(r"\.{2,3}", text) if integer else split_at_commas(text[1:-1])
    if len(ends) != 2 or not (integer or (text[0] in "([" and text[-1] in ")]")):
        raise ModelError(f"{where}: {text[:70]!r} is not a domain; {_FORMS}")
    low, high = (parse_formula(end, symbols, where) for end in ends)
    if low == sp.oo or high == -sp.oo or (high - low).is_negative or (high == low and not integer):
        raise ModelError(f"{where}: the domain {text!r} is empty")
    for end in (low, high):
        if not end.is_infinite and (end.has(sp.oo, -sp.oo) or end.is_real is False):
            raise ModelError(f"{where}: the end {end} is not a real number")
        if integer and end.is_number and not (end.is_Integer or end.is_infinite):
            raise ModelError(f"{where}: the end {end} of {text!r} is not a whole number")
    has_low = not low.is_infinite and (integer or text[0] == "[")
    return Domain(low, high, has_low, not high.is_infinite and (integer or text[-1] == "]"), integer)


def _shaped(parts: tuple[str, list[str], str], symbols: Mapping[str, sp.Symbol], where: str) -> Domain:
    def count(text: str) -> sp.Expr:
        value = parse_formula(text, symbols, where)
        if value.is_integer is False or value.is_negative:
            raise ModelError(f"{where}: {value} is not a whole number from 0 up")
        return value

    def entries(text: str) -> Domain:
        if (domain := parse_domain(text, symbols, where)).shape:
            raise ModelError(f"{where}: the entries of an array are numbers, so they cannot lie in {domain}")
        return domain

    return shaped_domain(parts, count, entries)


def split_at_commas(text: str) -> list[str]:
    """Split at the commas that are outside all brackets."""
    depth, parts = 0, [""]
    for char in text:
        depth += (char in "([") - (char in ")]")
        if char == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += char
    return parts


def narrowed(formula: sp.Expr, variables: Domains, domains: Domains) -> tuple[sp.Expr, Domains]:
    """A factor Piecewise((f, bounds), (0, True)) as f, with the bounds moved into the variables' domains."""
    variables, factors = dict(variables), []
    comparisons = formula.atoms(sp.core.relational.Relational)
    waiting = list(sp.Mul.make_args(formula.xreplace({item: decide(item, domains) for item in comparisons})))
    while waiting:
        factor = waiting.pop()
        kept = _only_piece(factor)
        if kept is None:
            factors.append(factor)
            continue
        waiting += sp.Mul.make_args(kept[0])
        for condition in _conjuncts(kept[1]):
            condition = decide(condition, {**domains, **variables})
            if condition != sp.true and not _moved_into(variables, condition, domains):
                factors.append(sp.Piecewise((1, condition), (0, True)))
    return sp.Mul(*factors), variables


def _only_piece(factor: sp.Expr) -> tuple[sp.Expr, Boolean] | None:
    if not isinstance(factor, sp.Piecewise) or sum(piece.expr != 0 for piece in factor.args) != 1:
        return None
    index = next(index for index, piece in enumerate(factor.args) if piece.expr != 0)
    earlier = (sp.Not(piece.cond) for piece in factor.args[:index])
    return factor.args[index].expr, sp.And(factor.args[index].cond, *earlier).to_nnf()


def _conjuncts(condition: Boolean) -> list[Boolean]:
    parts = []
    for part in sorted(sp.And.make_args(condition), key=sp.default_sort_key):
        if isinstance(part, (sp.Lt, sp.Le, sp.Gt, sp.Ge)) and isinstance(part.lts, sp.Abs):
            less = sp.Lt if isinstance(part, (sp.Lt, sp.Gt)) else sp.Le
            parts += [less(sign * part.lts.args[0], part.gts) for sign in (1, -1)]
        else:
            parts.append(part)
    return parts


def _moved_into(variables: dict[sp.Symbol, Domain], condition: Boolean, domains: Domains) -> bool:
    """Whether the condition could be made an end of the last variable that it holds. If so, that is done."""
    mentioned = [symbol for symbol in variables if condition.has(symbol)]
    if not mentioned or not isinstance(condition, (sp.Lt, sp.Le, sp.Gt, sp.Ge)):
        return False
    symbol, known = mentioned[-1], {**domains, **variables}
    if (solved := bound_on(symbol, condition.gts - condition.lts, known)) is None:
        return _moved_as_square(variables, symbol, condition, domains)
    (above, end), closed, domain = solved, isinstance(condition, (sp.Le, sp.Ge)), variables[symbol]
    if domain.integer:
        if not end.is_integer:
            return False
        end, closed = end + (0 if closed else 1 if above else -1), True
    if above:
        low = larger(domain.low, end, known)
        closed = closed and (domain.has_low or low != domain.low)
        variables[symbol] = replace(domain, low=low, has_low=closed)
    else:
        high = smaller(domain.high, end, known)
        closed = closed and (domain.has_high or high != domain.high)
        variables[symbol] = replace(domain, high=high, has_high=closed)
    return True


def _moved_as_square(
    variables: dict[sp.Symbol, Domain], symbol: sp.Symbol, condition: Boolean, domains: Domains
) -> bool:
    """y^2 < c, as on a disc, means that c > 0 and that y lies between the two roots of c."""
    term = one_term(condition.gts - condition.lts, symbol, {**domains, **variables})
    if term is None or term[0] != symbol**2 or symbol.is_integer or not is_positive(-term[1], domains):
        return False
    less, square = (
        sp.Lt if isinstance(condition, (sp.Lt, sp.Gt)) else sp.Le,
        sp.expand_mul(-term[2] / term[1]),
    )
    trial = dict(variables)
    for part in (less(0, square), less(-sp.sqrt(square), symbol), less(symbol, sp.sqrt(square))):
        if decide(part, {**domains, **trial}) != sp.true and not _moved_into(trial, part, domains):
            return False
    variables |= trial
    return True
