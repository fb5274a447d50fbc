"""Integral rules over a vector or a matrix: Gaussian, Wishart, Dirichlet, multinomial, and entry by entry.

Each rule looks at the terms <function, coefficient> that hold the variable, and nothing else.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from birdsall.derive.algebra.separate import Terms, separate
from birdsall.derive.errors import ModelError
from birdsall.derive.nodes import Bound, Indicator, LogIntegral
from birdsall.derive.printing import text
from birdsall.derive.records import Domains
from birdsall.derive.shapes import nodes
from birdsall.derive.shapes.domains import ArrayDomain, as_symbols, has_sign
from birdsall.derive.shapes.equations import is_definite
from birdsall.derive.shapes.words import Letter, canonical, entry_of, inner, sum_expr, word_expr, words

ScalarIntegral = Callable[[sp.Expr, Domains, Domains], Any]


class NoRule(ModelError):
    """An array that cannot be integrated out, or that varies inside a numerical integral."""

    def __init__(self, term: sp.Expr) -> None:
        super().__init__(
            f"no rule reaches the integral that holds {text(term)}, and a numerical one can hold only scalars"
        )
        self.term = term


@dataclass(frozen=True, eq=False)
class Law:
    """One array integrated out. What the rule found is its distribution, given the variables that remain."""

    rule: str
    variable: nodes.Array
    log_mass: sp.Expr
    converges_when: Boolean
    parameters: Mapping[str, sp.Expr]


def without_arrays(
    log_integrand: sp.Expr, limits: Domains, given: Domains, scalar_integral: ScalarIntegral
) -> tuple[sp.Expr, Domains, tuple[Law, ...]]:
    """The integrand with the arrays integrated out, the limits left, and the laws found."""
    laws: list[Law] = []
    limits = dict(limits)
    while arrays := _arrays(limits):
        attempts = (_law(log_integrand, a, {**given, **limits}, scalar_integral) for a in arrays)
        if (law := next(filter(None, attempts), None)) is None:
            raise NoRule(arrays[0])
        laws.append(law)
        log_integrand = law.log_mass
        del limits[law.variable]
    return log_integrand, limits, tuple(laws)


def require_fixed_arrays(formula: sp.Expr) -> None:
    """No array may change with the variable of a numerical integral."""
    for node in sp.ordered(formula.atoms(nodes.Node)):
        if node.has(Bound):
            raise NoRule(node)


def _arrays(limits: Domains) -> list[nodes.Array]:
    """A mean goes before its covariance, which leaves the formulas that a textbook has."""
    return sorted((s for s in limits if isinstance(s, nodes.Array)), key=lambda s: "definite" in s.traits)


def _law(expr: sp.Expr, a: nodes.Array, domains: Domains, scalar_integral: ScalarIntegral) -> Law | None:
    domain = domains[a]
    assert isinstance(domain, ArrayDomain)
    terms = separate(expr, [a], domains)
    rest = terms.pop(sp.S.One, sp.S.Zero)
    if domain.kind == "positive_definite":
        law = _wishart(terms, a, domains)
    elif domain.total is not None:
        law = _multinomial(terms, a, domain.total) if domain.integer else _dirichlet(terms, a, domains)
    else:
        is_whole_space = domain.low == -sp.oo and domain.high == sp.oo and not domain.integer
        law = None if domain.complex else _entrywise(terms, a, domains, scalar_integral)
        if is_whole_space and (normal := _gaussian(terms, a, domains)):
            # Where both rules apply, a product of scalars is the simpler mass.
            law = replace(normal, log_mass=law.log_mass, converges_when=law.converges_when) if law else normal
    return law and replace(law, log_mass=rest + canonical(law.log_mass))


def _gaussian(terms: Terms, a: nodes.Array, domains: Domains) -> Law | None:
    """exp(<a, H> - <a, U a V>/2) is normal with mean U⁻¹HV⁻¹ and covariances U⁻¹ (rows) and V⁻¹ (columns)."""
    (rows, columns), half = a.shape, 1 if "complex" in a.traits else sp.S.Half
    shift, sides = sp.S.Zero, []
    for key, coefficient in terms.items():
        if key == a:
            shift = coefficient
        elif key == nodes.Each(nodes.Entry(a) ** 2, *a.shape) and columns == 1:
            sides.append((nodes.Diagonal(-2 * coefficient), nodes.Identity(columns)))
        elif (pair := _quadratic(key, -2 * coefficient, a)) is not None:
            sides.append(pair)
        else:
            return None
    if not sides:
        return None
    if (factors := _common_side(sides)) is None:
        if (factors := _common_side([pair[::-1] for pair in sides])) is None:
            return None
        factors = factors[::-1]
    left, right = map(canonical, factors)
    others = [nodes.Inverse(right)] if columns != 1 else []
    mean = nodes.Product(nodes.Inverse(left), shift, *others)
    volume = rows * columns * sp.log(2 * sp.pi) - columns * nodes.LogDet(left) - rows * nodes.LogDet(right)
    proper = _definite(left, domains) & _definite(right, domains)
    log_mass = half * volume + inner(shift, mean) / 2
    return Law("Gaussian", a, log_mass, proper, {"mean": mean, "rows": left, "columns": right})


def _quadratic(key: sp.Expr, coefficient: sp.Expr, a: nodes.Array) -> tuple[sp.Expr, sp.Expr] | None:
    """(U, V), if <key, coefficient> is tr(aᴴ U a V)."""
    if key.is_commutative:
        return None
    ((word, scale),) = words(key).items()
    middle, plain = word[1:-1], Letter(a)
    if scale != 1 or len(word) < 2 or any(letter.base.has(a) for letter in middle):
        return None
    if (word[0], word[-1]) == (plain, plain.turned(True, True)):
        return coefficient, word_expr(middle, a.shape[1])
    if (word[-1], word[0]) == (plain, plain.turned(True, True)):
        return word_expr(middle, a.shape[0]), coefficient
    return None


def _common_side(sides: list[tuple[sp.Expr, sp.Expr]]) -> tuple[sp.Expr, sp.Expr] | None:
    """One (U, V) for a sum of forms whose V differ only by a scalar."""
    first, total = words(sides[0][1]), sp.S.Zero
    for left, right in sides:
        own = words(right)
        ratios = {sp.cancel(own[word] / first[word]) for word in own} if own.keys() == first.keys() else set()
        if len(ratios) != 1:
            return None
        total += ratios.pop() * left
    return total, sides[0][1]


def _wishart(terms: Terms, a: nodes.Array, domains: Domains) -> Law | None:
    """|W|^(shape - offset) exp(-<W, rate>), where W is the matrix or its inverse."""
    size, step = a.shape[0], sp.S.One if "complex" in a.traits else sp.S.Half
    offset = step * (size - 1) + 1
    power = terms.get(nodes.LogDet(a), sp.S.Zero)
    for key, sign, name in ((a, 1, "Wishart"), (nodes.Inverse(a), -1, "inverse Wishart")):
        if terms.keys() - {nodes.LogDet(a)} == {key}:
            shape, rate = sp.expand(sign * (power + offset)), canonical(-terms[key])
            log_mass = nodes.LogMultiGamma(shape, size, step) - shape * nodes.LogDet(rate)
            proper = _definite(rate, domains) & _positive(shape - offset + 1, domains)
            return Law(name, a, log_mass, proper, {"shape": shape, "rate": rate, "step": step})
    return None


def _dirichlet(terms: Terms, a: nodes.Array, domains: Domains) -> Law | None:
    """Each row of a stochastic matrix is a simplex."""
    logs = nodes.Each(sp.log(nodes.Entry(a)), *a.shape)
    if terms.keys() - {logs}:
        return None
    weights = canonical(terms.get(logs, 0) + nodes.ones(a.shape))
    log_mass = nodes.Total(sp.loggamma(entry_of(weights)), *a.shape)
    if a.shape[1] == 1:
        log_mass -= sp.loggamma(nodes.Total(entry_of(weights), *a.shape))
    else:
        sums = nodes.Product(weights, nodes.ones((a.shape[1], sp.S.One)))
        log_mass -= nodes.Total(sp.loggamma(nodes.Entry(sums)), a.shape[0], 1)
    return Law("Dirichlet", a, log_mass, _everywhere(entry_of(weights) > 0, a, domains), {"weights": weights})


def _multinomial(terms: Terms, a: nodes.Array, total: sp.Expr) -> Law | None:
    """The multinomial theorem: the sum of Π wᵃ/a! over counts with a given total is (Σw)^total/total!."""
    factorials = nodes.Each(sp.loggamma(nodes.Entry(a) + 1), *a.shape)
    if terms.keys() - {a} != {factorials} or terms[factorials] != -nodes.ones(a.shape):
        return None
    weights = sp.exp(entry_of(terms.get(a, sp.S.Zero)))
    log_mass = total * sp.log(nodes.Total(weights, *a.shape)) - sp.loggamma(total + 1)
    return Law(
        "multinomial", a, log_mass, sp.true, {"weights": nodes.Each(weights, *a.shape), "total": total}
    )


def _entrywise(terms: Terms, a: nodes.Array, domains: Domains, scalar_integral: ScalarIntegral) -> Law | None:
    """Where no term joins two entries, the integral is a product of integrals of one variable."""
    if not terms or not all(key == a or isinstance(key, nodes.Each) for key in terms):
        return None
    kernel = sp.Add(*(entry_of(key) * entry_of(value) for key, value in terms.items()))
    plain, scalars, back = as_symbols(kernel, domains)
    own = [symbol for symbol, node in back.items() if node.has(a)]
    if [back[symbol] for symbol in own] != [nodes.Entry(a)]:
        return None
    found = scalar_integral(plain, {own[0]: scalars.pop(own[0])}, scalars)
    if found.log_value.has(LogIntegral):
        return None
    proper = _everywhere(sp.S(found.converges_when).xreplace(back), a, domains)
    log_mass = found.log_value.xreplace(back)
    return Law("entrywise", a, nodes.Total(log_mass, *a.shape), proper, {"log_density": kernel - log_mass})


def _positive(scalar: sp.Expr, domains: Domains) -> Boolean:
    return sp.true if has_sign(domains)(scalar, True) else scalar > 0


def _everywhere(condition: Boolean, a: nodes.Array, domains: Domains) -> Boolean:
    if isinstance(condition, sp.Gt) and has_sign(domains)(condition.lhs - condition.rhs, True):
        return sp.true
    return sp.true if condition == sp.true else nodes.Total(1 - Indicator(condition), *a.shape) < 1


def _definite(matrix: sp.Expr, domains: Domains) -> Boolean:
    """The condition that a matrix is positive definite, with a common factor taken out of it."""
    terms, signed, size = words(matrix), has_sign(domains), nodes.shape_of(matrix)[0]
    if is_definite(sum_expr(terms, size), signed):
        return sp.true
    first = next(iter(terms.values()), sp.S.One)
    rest = sum_expr({word: sp.factor_terms(scale / first) for word, scale in terms.items()}, size)
    if is_definite(rest, signed):
        return _positive(first, domains)
    return nodes.Definite(rest if signed(first, True) else matrix) > 0


def over_categories(log_term: sp.Expr, index: sp.Symbol, domains: Domains) -> sp.Expr | None:
    """ln of the sum of exp(log_term) over an index that only picks entries, which becomes a sum of entries."""
    log_term, size, rule = canonical(log_term), domains[index].high + 1, {}
    for pick in nodes.loose(log_term, nodes.Pick):
        (a, *place), shape = pick.args, nodes.shape_of(pick.args[0])
        if place.count(index) == 1 and shape[axis := place.index(index)] == size and domains[index].low == 0:
            line = nodes.Product(
                nodes.Transpose(a) if axis else a, nodes.Unit(place[1 - axis], shape[1 - axis])
            )
            rule[pick] = nodes.Entry(a if shape[1] == 1 else line)
    entry = nodes.replace_loose(log_term, rule)
    return None if entry.has(index) or not rule else sp.log(canonical(nodes.Total(sp.exp(entry), size, 1)))


def with_totals(expr: sp.Expr, domains: Domains) -> sp.Expr:
    """The formula with what the domains say of sums put in: a simplex, or a stochastic row, adds up to 1."""
    rule = {}
    for node in expr.atoms(nodes.Total):
        match node.args[0]:
            case nodes.Entry(args=(nodes.Product(args=(nodes.Transpose(args=(a,)), nodes.Unit())),)):
                pass
            case nodes.Entry(args=(a,)) if node.args[2] == 1:
                pass
            case _:
                continue
        if (total := getattr(domains.get(a), "total", None)) is not None:
            rule[node] = total
    return expr.xreplace(rule)
