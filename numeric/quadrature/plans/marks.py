"""What the formula says of the integrand's shape: its kinks, its likely peaks, and whether it is plain."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import combinations

import sympy as sp
from sympy.core.relational import Relational
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from birdsall.derive.algebra.invert import all_roots, solutions
from birdsall.derive.nodes import Indicator, LogSumExp, Statistic
from birdsall.numeric.quadrature.plans.charts import polynomial

Terms = dict[sp.Expr, sp.Expr]

STEPPED = (sp.floor, sp.ceiling, sp.Mod, TrigonometricFunction)
LONGEST_PERIOD = 20  # whole numbers: half the least margin that a surveyed sum is given


@dataclass(frozen=True)
class Mark:
    """A value of the variable; or, if it is not `solved`, an expression that is zero there."""

    where: sp.Expr
    kink: bool = False
    guess: bool = False
    solved: bool = True


def collected(expr: sp.Expr, variables: Collection[sp.Symbol]) -> Terms:
    """{function of the variables: coefficient}. No power is expanded, since that could lose digits."""
    terms: Terms = {}
    for term in sp.Add.make_args(expr):
        constant, varying = term.as_independent(*variables, as_Add=False)
        inner = collected(varying, variables) if varying.is_Add else {varying: sp.S.One}
        for function, coefficient in inner.items():
            terms[function] = terms.get(function, sp.S.Zero) + constant * coefficient
    return {function: coefficient for function, coefficient in terms.items() if coefficient != 0}


def marks_of(
    terms: Terms, others: Collection[sp.Basic], variable: sp.Symbol, low: sp.Expr, high: sp.Expr
) -> list[Mark]:
    """The marks of a sum of terms, and of the conditions and limits that go with it."""
    marks = []
    bare = [function for function in terms if function.as_base_exp()[0] == variable]
    for part in (*(function for function in terms if function not in bare), *others):
        for feature, kink, searched in _features(part, variable):
            roots = [] if feature.is_positive or feature.is_negative else _zeros(feature, variable)
            if roots is not None:
                marks += [Mark(root, kink) for root in roots]
            elif searched:
                marks.append(Mark(feature, kink, solved=False))
            square = polynomial(feature, variable, 2) or []
            if len(square) == 3 and feature.count(variable) > 1:
                marks.append(Mark(sp.cancel(-square[1] / (2 * square[0]))))
    marks += [Mark(sp.S.Zero, kink=True) for power in bare if not power.as_base_exp()[1].is_positive]
    marks += [Mark(root, guess=True) for root in _likely_peaks(terms, variable)]
    distinct: dict[sp.Expr, Mark] = {}
    for mark in sorted(marks, key=lambda mark: (not mark.kink, mark.guess)):
        if not (mark.solved and _is_outside(mark.where, low, high)):
            distinct.setdefault(mark.where, mark)
    return list(distinct.values())


def _is_outside(value: sp.Expr, low: sp.Expr, high: sp.Expr) -> bool:
    if value.has(sp.I, sp.zoo, sp.nan, sp.oo, -sp.oo):
        return True
    return any(not gap.is_infinite and gap.is_nonpositive for gap in (value - low, high - value))


def _features(expr: sp.Basic, variable: sp.Symbol) -> Iterator[tuple[sp.Expr, bool, bool]]:
    """Each expression at whose zero something happens; whether that is a kink; whether it is worth a search."""
    for node in sp.preorder_traversal(expr):
        if not node.args or not node.has(variable):
            continue
        if node.is_Relational or isinstance(node, (sp.Max, sp.Min)):
            found = [(first - second, True, True) for first, second in combinations(node.args, 2)]
        elif isinstance(node, (sp.Abs, sp.sign, sp.log, sp.loggamma)):
            found = [(node.args[0], True, not isinstance(node, sp.loggamma))]
        elif node.is_Pow:
            found = [(node.base, not (node.exp.is_Integer and node.exp > 0), True), (node.exp, False, False)]
        elif isinstance(node, sp.Function) and not isinstance(node, (*STEPPED, Indicator, LogSumExp)):
            found = [(part, False, False) for part in node.args if isinstance(part, sp.Expr)]
        else:
            found = []
        yield from (item for item in found if item[0].has(variable))


def _zeros(expr: sp.Expr, variable: sp.Symbol) -> list[sp.Expr] | None:
    """Its zeros, some perhaps not real; None if they cannot be written down."""
    if not expr.has(variable) or isinstance(expr, (sp.exp, sp.besseli, sp.besselk, sp.gamma)):
        return []
    if expr.is_Mul or expr.is_Pow:  # a pole is a feature of the power that makes it
        return all_roots([_zeros(part, variable) for part in (expr.args if expr.is_Mul else [expr.base])])
    if expr.count(variable) == 1:
        return solutions(expr, sp.S.Zero, variable)
    stand_in = sp.Dummy(real=True)
    inner = [node for node in expr.atoms(sp.log, sp.exp, sp.Abs) if node.count(variable) == 1]
    for atom in (variable, *sorted(inner, key=sp.default_sort_key)):
        simpler = expr.xreplace({atom: stand_in}).as_numer_denom()[0]
        if not simpler.has(variable) and (found := polynomial(simpler, stand_in, 2)) is not None:
            return all_roots([solutions(atom, root, variable) for root in _roots(found)])
    return None


def _roots(coefficients: list[sp.Expr]) -> list[sp.Expr]:
    if len(coefficients) < 3:
        return [-coefficients[1] / coefficients[0]] if len(coefficients) == 2 else []
    a, b, c = coefficients
    return [(-b + sign * sp.sqrt(b**2 - 4 * a * c)) / (2 * a) for sign in (-1, 1)]


def _likely_peaks(terms: Terms, variable: sp.Symbol) -> list[sp.Expr]:
    """The likelihood and the prior may each have a peak, and either can hide the other from a search."""
    no_data = dict.fromkeys(sp.Tuple(*terms.values()).atoms(Statistic), sp.S.Zero)
    before = {key: value.xreplace(no_data) for key, value in terms.items() if key.has(variable)}
    prior = {
        key: value
        for key, value in before.items()
        if value != 0 and not (key * value).has(Statistic, sp.nan, sp.zoo)
    }
    data = _of_the_data(terms, variable)
    return _balances(data, variable) + ([] if prior.keys() <= data.keys() else _balances(prior, variable))


def _of_the_data(terms: Terms, variable: sp.Symbol) -> Terms:
    return {key: value for key, value in terms.items() if key.has(variable) and (key * value).has(Statistic)}


def _balances(data: Terms, variable: sp.Symbol) -> list[sp.Expr]:
    """Where the slopes of two of a few terms cancel: the likely peaks of their sum."""
    if len(data) > 3 or any(
        key.has(sp.loggamma, sp.Abs, Indicator) or key.count(variable) > 1 for key in data
    ):
        return []
    peaks: list[sp.Expr] = []
    for (first, one), (second, other) in combinations(data.items(), 2):
        slopes = sp.powsimp(first.diff(variable) / second.diff(variable))
        if not slopes.has(sp.Derivative, sp.Subs):
            peaks += _zeros(slopes + sp.factor_terms(other) / sp.factor_terms(one), variable) or ()
    return peaks


def is_plain(terms: Terms, variable: sp.Symbol) -> bool:
    """Whether the likelihood has one peak, and the prior's peaks are at its marks.

    It is so if the data weigh a line and at most two monotone curves, and every other term has at most one fold.
    """
    data = _of_the_data(terms, variable)
    for function in terms:
        nodes = [node for node in sp.preorder_traversal(function) if node.has(variable)]
        powers = [node for node in nodes if node.is_Pow and node.exp.is_Integer and not node.base.is_positive]
        folds = [node for node in powers if node.exp.is_even] + [n for n in nodes if isinstance(n, sp.Abs)]
        if any(isinstance(node, (*STEPPED, LogSumExp, sp.Piecewise)) for node in nodes) or len(folds) > 1:
            return False
        if _occurrences(function, variable) > 1 or any(abs(node.exp) > 2 for node in powers):
            return False
        if function in data and any(node.args[0].is_Add for node in folds):
            return False
    curves = [function for function in data if function != variable]
    return len(curves) <= 2 and len([function for function in terms if function.has(variable)]) <= 5


def is_sparse(expr: sp.Basic, variable: sp.Symbol) -> bool:
    """Whether a condition may single out whole numbers that lie so far apart that a survey steps over them."""

    def repeats_soon(node: sp.Expr) -> bool:
        turn = 2 * sp.pi if isinstance(node, TrigonometricFunction) else sp.S.One
        slope = (node.args[0] / node.args[1] if isinstance(node, sp.Mod) else node.args[0]).diff(variable)
        return bool(slope.is_number and abs(slope) * LONGEST_PERIOD >= turn)

    conditions = sp.Tuple(*expr.atoms(Relational, sp.sign, sp.Max, sp.Min))
    return not all(repeats_soon(node) for node in conditions.atoms(*STEPPED) if node.has(variable))


def _occurrences(expr: sp.Basic, variable: sp.Symbol) -> int:
    """How often the variable stands in it, counting a ratio of two lines, which is monotone, as once."""
    sides = expr.as_numer_denom() if expr.is_Mul and expr.count(variable) == 2 else ()
    if sides and all(len(polynomial(side, variable, 1) or ()) == 2 for side in sides):
        return 1
    return 1 if expr == variable else sum(_occurrences(part, variable) for part in expr.args)
