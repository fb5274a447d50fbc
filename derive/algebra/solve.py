"""Solving a system for its unknowns by structure. SymPy's `solve` is slow, so it comes last."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import sympy as sp

from birdsall.derive.algebra.invert import solutions
from birdsall.derive.algebra.logs import split_log, unlog
from birdsall.derive.algebra.rational import factor
from birdsall.derive.algebra.separate import one_term, separate
from birdsall.derive.algebra.signs import sign_of, strict_sign
from birdsall.derive.algebra.zero import normal_form
from birdsall.derive.records import Domains
from birdsall.derive.shapes.equations import solved_array

Equation = tuple[sp.Expr, sp.Expr]  # the unknowns stand only on the left
Solution = list[tuple[sp.Symbol, sp.Expr]]  # a value may use earlier unknowns

MOST_TO_DIVIDE = 40  # operations in an equation that is factored


@dataclass(frozen=True)
class Goal:
    """What is solved for."""

    unknowns: Sequence[sp.Symbol]
    domains: Domains
    wanted: Callable[[sp.Symbol, sp.Expr], bool]  # picks among several roots

    def only_unknown(self, expr: sp.Expr) -> sp.Symbol | None:
        present = [symbol for symbol in self.unknowns if expr.has(symbol)]
        return present[0] if len(present) == 1 else None


def solve_some(equations: Sequence[Equation], goal: Goal) -> Solution:
    """Values for one or more of the unknowns, or none if no method finds any."""
    equations = [(left, right) for left, right in equations if left.has(*goal.unknowns)]
    arrays = [symbol for symbol in goal.unknowns if not symbol.is_commutative]
    scalar = [(left, right) for left, right in equations if left.is_commutative and not left.has(*arrays)]
    attempts = (
        method(scalar, goal) for method in (_alone, _polar, _eliminated, _divided, _exponentiated, _by_sympy)
    )
    return next(chain(_in_arrays(equations, goal), *attempts), [])


def _alone(equations: Sequence[Equation], goal: Goal) -> Iterator[Solution]:
    """An equation that holds one unknown, in one function that can be undone."""
    risky: list[Solution] = []  # these divide by something that may be zero
    for left, right in sorted(equations, key=lambda equation: sp.count_ops(equation[0])):
        unknown = goal.only_unknown(left)
        if unknown is None or (term := one_term(left, unknown, goal.domains)) is None:
            continue
        function, slope, rest = term
        roots = _roots(function, _quotient(right - rest, slope), unknown)
        found = [[(unknown, root)] for root in roots if len(roots) == 1 or goal.wanted(unknown, root)]
        if strict_sign(slope, goal.domains):
            yield from found
        else:
            risky += found
    yield from risky


def _roots(function: sp.Expr, value: sp.Expr, unknown: sp.Symbol) -> list[sp.Expr]:
    """With nothing held unevaluated, since a root must cancel when it is put back in."""
    roots = solutions(function, value, unknown) or []
    return [root.replace(sp.UnevaluatedExpr, lambda held: held) for root in roots]


def _in_arrays(equations: Sequence[Equation], goal: Goal) -> Iterator[Solution]:
    """An equation between arrays that holds one unknown."""

    def solve_scalar(gap: sp.Expr, symbol: sp.Symbol) -> sp.Expr | None:
        found = _alone([(gap, sp.S.Zero)], replace(goal, unknowns=[symbol]))
        return next((value for ((_, value),) in found), None)

    for left, right in equations:
        if left.is_commutative or (unknown := goal.only_unknown(left)) is None:
            continue
        if (value := solved_array(left - right, unknown, solve_scalar)) is not None:
            yield [(unknown, value)]


def _quotient(top: sp.Expr, bottom: sp.Expr) -> sp.Expr:
    """top/bottom, with the number in the bottom multiplied through, as a textbook would have it."""
    number, rest = sp.factor_terms(bottom).as_coeff_Mul()
    terms = [sp.expand_mul(term / number, deep=False) for term in sp.Add.make_args(top)]
    if rest == 1:
        return sp.Add(*terms)
    forms = [sp.Add(*terms) / rest, sp.Add(*(term / rest for term in terms))]
    return min(forms, key=lambda form: (form.as_numer_denom()[1] == rest and form.is_Add, sp.count_ops(form)))


def _polar(equations: Sequence[Equation], goal: Goal) -> Iterator[Solution]:
    """The pair r*cos(angle) = x, r*sin(angle) = y."""
    waves = {node for left, _ in equations for node in left.atoms(sp.cos) if node.has(*goal.unknowns)}
    for angle in sorted((node.args[0] for node in waves), key=sp.default_sort_key):
        symbol, *others = angle.free_symbols & set(goal.unknowns)
        sides = {}
        for left, right in equations:
            for wave in (sp.cos, sp.sin):
                sign, radius = (left / wave(angle)).as_coeff_Mul()
                if left.has(wave(angle)) and not radius.has(symbol):
                    sides[wave] = (radius, right / sign)
        if not others and len(sides) == 2 and sides[sp.cos][0] == sides[sp.sin][0]:
            (radius, x), (_, y), domain = sides[sp.cos], sides[sp.sin], goal.domains[symbol]
            centre = sp.S.Zero if (domain.high - domain.low).is_infinite else (domain.low + domain.high) / 2
            # The angle is measured from the middle of its range, so that atan2 lands inside that range.
            middle = angle.xreplace({symbol: centre})
            cosine, sine = sp.cos(middle), sp.sin(middle)
            turn = middle + sp.atan2(y * cosine - x * sine, x * cosine + y * sine, evaluate=False)
            for first in _alone([(radius, sp.sqrt(x**2 + y**2))], goal):
                yield from ([*first, (symbol, root)] for root in _roots(angle, turn, symbol))


def _eliminated(equations: Sequence[Equation], goal: Goal) -> Iterator[Solution]:
    """Gaussian elimination, with each product of unknowns as a column, until one unknown stands alone."""
    rows = [separate(left - right, goal.unknowns, goal.domains) for left, right in equations]
    columns = {function for row in rows for function in row} - {sp.S.One}
    unknowns = set(goal.unknowns)
    for column in sorted(columns, key=lambda f: (-len(f.free_symbols & unknowns), sp.default_sort_key(f))):
        holders = (row for row in rows if column in row)
        pivot = min(holders, key=lambda row: sp.count_ops(row[column]), default=None)
        if pivot is None:
            continue
        rows.remove(pivot)
        for index, row in enumerate(rows):
            if column in row:  # without division, so that no pivot can be zero
                keys = [key for key in {**row, **pivot} if key != column]
                new = {key: row.get(key, 0) * pivot[column] - pivot.get(key, 0) * row[column] for key in keys}
                rows[index] = {key: value for key, value in new.items() if key == 1 or sp.expand(value) != 0}
        combined = [
            (sp.Add(*(f * c for f, c in row.items() if f != 1)), -row.get(sp.S.One, sp.S.Zero))
            for row in rows
        ]
        yield from _alone(combined, goal)


def _divided(equations: Sequence[Equation], goal: Goal) -> Iterator[Solution]:
    """Elimination by division: each positive unknown that stands as a plain power is divided out in turn."""
    rows = [
        (factor(left), right)
        for left, right in equations
        if right.is_Symbol and sp.count_ops(left) < MOST_TO_DIVIDE
    ]
    for symbol in (symbol for symbol in goal.unknowns if symbol.is_positive):
        powers = {row: row[0].as_coeff_exponent(symbol) for row in rows}
        rows = [row for row in rows if not powers[row][0].has(symbol)]
        pivot = next((row for row in rows if powers[row][1] != 0 and sign_of(row[0], goal.domains)), None)
        if pivot is None:
            continue
        sign, divided = sign_of(pivot[0], goal.domains), []
        for row in (row for row in rows if row != pivot):
            power = -powers[row][1] / powers[pivot][1]
            left = normal_form(row[0] * unlog(power * split_log(sign * pivot[0], goal.domains)), goal.domains)
            divided.append((factor(left), row[1] * (sign * pivot[1]) ** power))
        rows = divided
        yield from _alone(rows, goal)


def _exponentiated(equations: Sequence[Equation], goal: Goal) -> Iterator[Solution]:
    """A difference of logarithms, such as the log odds ln p - ln(1 - p), is a ratio once exponentiated."""
    for left, right in equations:
        if left.has(sp.log) and not (ratio := unlog(left)).has(sp.Function):
            top, bottom = ratio.as_numer_denom()
            value_top, value_bottom = unlog(right).as_numer_denom()
            yield from _alone([(top * value_bottom - bottom * value_top, sp.S.Zero)], goal)


def _by_sympy(equations: Sequence[Equation], goal: Goal) -> Iterator[Solution]:
    present = [symbol for symbol in goal.unknowns if any(left.has(symbol) for left, _ in equations)]
    lefts = list(dict.fromkeys(left for left, _ in equations))[: len(present)]
    # It is quick only on small algebraic systems, with plain symbols on the right.
    if not 0 < len(present) == len(lefts) <= 3 or any(left.has(sp.Function) for left in lefts):
        return
    rights = {sp.Dummy(): dict(equations)[left] for left in lefts}
    gaps = [left - right for left, right in zip(lefts, rights, strict=True)]
    try:
        roots = sp.solve(gaps, present, dict=True, simplify=False, check=False)
    except NotImplementedError:
        return
    for root in roots:
        solution = [
            (symbol, sp.signsimp(root[symbol].xreplace(rights))) for symbol in present if symbol in root
        ]
        if len(solution) == len(present) and all(goal.wanted(*pair) for pair in solution):
            yield solution
