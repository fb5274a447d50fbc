"""An expression as a sum of (function of some variables) * (coefficient free of them)."""

from collections import defaultdict
from collections.abc import Collection

import sympy as sp

from birdsall.derive.algebra.logs import log_abs, split_log
from birdsall.derive.algebra.rational import cancel, raised
from birdsall.derive.algebra.signs import is_nonnegative, sign_of
from birdsall.derive.records import Domains
from birdsall.derive.shapes.nodes import Node
from birdsall.derive.shapes.stages.separate import with_inner_products
from birdsall.derive.shapes.words import inner

HIGHEST_POWER = 12
MOST_TERMS = 400

Terms = dict[sp.Expr, sp.Expr]


def separate(expr: sp.Expr, variables: Collection[sp.Symbol], domains: Domains) -> Terms:
    """{function: coefficient}, with the part free of the variables under the key 1.

    Only what holds a variable is expanded. What will not come apart stays whole inside its key.
    A function and its coefficient may be arrays, and the term is then their inner product.

    >>> x, mu = sp.symbols("x mu", real=True)
    >>> separate(sp.cos(x - mu) + x**2, [mu], {})
    {1: x**2, sin(mu): sin(x), cos(mu): cos(x)}
    """
    expr, scalar_terms = sp.S(expr), _Separator(frozenset(variables), domains).terms
    inside_arrays = any(node.has(*variables) for node in expr.atoms(Node))
    terms = (
        with_inner_products(expr, variables, domains, scalar_terms) if inside_arrays else scalar_terms(expr)
    )
    return {key: terms[key] for key in sorted(terms, key=sp.default_sort_key)}


def joined(terms: Terms) -> sp.Expr:
    return sp.Add(*(inner(key, value) for key, value in terms.items()))


def one_term(expr: sp.Expr, variable: sp.Symbol, domains: Domains) -> tuple[sp.Expr, sp.Expr, sp.Expr] | None:
    """(function, slope, rest), if the expression is slope * function + rest with the variable in one function."""
    terms = separate(expr, [variable], domains)
    rest = terms.pop(sp.S.One, sp.S.Zero)
    return (*terms.popitem(), rest) if len(terms) == 1 else None


def as_line(expr: sp.Expr, variable: sp.Symbol, domains: Domains) -> tuple[sp.Expr, sp.Expr] | None:
    """(slope, rest), if the expression is slope * variable + rest."""
    term = one_term(expr, variable, domains)
    return term[1:] if term is not None and term[0] == variable else None


class _Separator:
    def __init__(self, variables: frozenset[sp.Symbol], domains: Domains) -> None:
        self.variables, self.domains = variables, domains

    def varies(self, expr: sp.Basic) -> bool:
        return not self.variables.isdisjoint(expr.free_symbols)

    def terms(self, expr: sp.Expr) -> Terms:
        if not self.varies(expr):
            return {sp.S.One: expr} if expr != 0 else {}
        if expr.is_Add:
            return _summed([pair for term in expr.args for pair in self.terms(term).items()])
        if expr.is_Mul:
            return self.product([self.terms(factor) for factor in expr.args])
        if expr.is_Pow:
            return self.power(expr.base, expr.exp)
        if isinstance(expr, sp.exp):
            return self.exponential(expr.args[0])
        if isinstance(expr, sp.log):
            return self.logarithm(expr)
        if isinstance(expr, sp.Abs):
            return self.absolute(expr.args[0])
        if isinstance(expr, (sp.sin, sp.cos, sp.sinh, sp.cosh)):
            return self.wave(expr)
        if isinstance(expr, (sp.Max, sp.Min)) and len(expr.args) == 2:
            sign = sign_of(expr.args[0] - expr.args[1], self.domains)
            if sign:
                return self.terms(expr.args[(sign > 0) != isinstance(expr, sp.Max)])
        if isinstance(expr, sp.loggamma):
            expr = sp.loggamma(sp.expand_mul(expr.args[0]))
        return {expr: sp.S.One}

    def product(self, factors: list[Terms]) -> Terms:
        result: Terms = {sp.S.One: sp.S.One}
        for factor in factors:
            if len(result) * len(factor) > MOST_TERMS:
                factor = {joined(factor): sp.S.One}
            pairs = ((f * g, c * d) for f, c in result.items() for g, d in factor.items())
            result = _summed([self.monomial(f, c) for f, c in pairs])
        return result

    def monomial(self, function: sp.Expr, coefficient: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        if function.is_Mul and (
            function.has(sp.exp) or any(not p.exp.is_Number for p in function.atoms(sp.Pow))
        ):
            function = sp.powsimp(function, combine="exp")
        free, function = function.as_independent(*self.variables, as_Add=False)
        return function, coefficient * free

    def single(self, expr: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
        """(function, coefficient), if the expression is one such product."""
        terms = self.terms(expr)
        if len(terms) == 1:
            return next(iter(terms.items()))
        first = next(iter(terms.values()), sp.S.One)
        if first.is_number or sp.count_ops(expr) > 60:
            return None
        ratios = {key: cancel(value / first) for key, value in terms.items()}
        return (joined(ratios), first) if all(ratio.is_number for ratio in ratios.values()) else None

    def power(self, base: sp.Expr, exponent: sp.Expr) -> Terms:
        if self.varies(exponent):
            if not self.varies(base) and is_nonnegative(base, self.domains):
                return self.exponential(exponent * sp.log(base))
            return {base**exponent: sp.S.One}
        if exponent.is_Integer and 0 < exponent <= HIGHEST_POWER:
            return self.product([self.terms(base)] * int(exponent))
        if (pair := self.single(base)) is None:
            return {base**exponent: sp.S.One}
        function, coefficient = pair
        if not exponent.is_integer:  # the base is not negative, so its two parts have one sign
            sign = sign_of(function, self.domains) or sign_of(coefficient, self.domains)
            function, coefficient = (sign * part if sign else sp.Abs(part) for part in pair)
        key, value = self.monomial(sp.expand_power_base(function**exponent), raised(coefficient, exponent))
        return {key: value}

    def exponential(self, exponent: sp.Expr) -> Terms:
        terms = self.terms(exponent)
        free = terms.pop(sp.S.One, sp.S.Zero)
        key, value = self.monomial(sp.exp(joined(terms)), sp.exp(free))
        return {key: value}

    def logarithm(self, expr: sp.log) -> Terms:
        argument = expr.args[0]
        split = split_log(argument, self.domains)
        if split != expr:
            return self.terms(split)
        bare = argument.args[0] if isinstance(argument, sp.Abs) else argument
        if bare.is_Add and (pair := self.single(bare)) is not None and not pair[1].is_number:
            return self.terms(log_abs(pair[0], self.domains) + log_abs(pair[1], self.domains))
        return {expr: sp.S.One}

    def absolute(self, inside: sp.Expr) -> Terms:
        if sign := sign_of(inside, self.domains):
            return self.terms(sign * inside)
        function, coefficient = self.single(inside) or (inside, sp.S.One)
        return dict([self.monomial(sp.Abs(function), sp.Abs(coefficient))])

    def wave(self, expr: sp.Expr) -> Terms:
        terms = self.terms(expr.args[0])
        shift = terms.pop(sp.S.One, sp.S.Zero)
        if shift == 0:
            return {expr: sp.S.One}
        first, second = sp.Dummy(), sp.Dummy()
        added = sp.expand_trig(expr.func(first + second))
        return self.terms(added.xreplace({first: joined(terms), second: shift}))


def _summed(pairs: list[tuple[sp.Expr, sp.Expr]]) -> Terms:
    groups: dict[sp.Expr, list[sp.Expr]] = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    sums = {key: sp.Add(*values) for key, values in groups.items()}
    return {key: value for key, value in sums.items() if value != 0}
