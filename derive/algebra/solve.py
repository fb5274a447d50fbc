"""Solving a system for its unknowns by structure. SymPy's `solve` is slow, so it comes last."""

from collections.abc import Callable, Iterator, Sequence

import sympy as sp

from birdsall.derive.algebra.logs import split_log, unlog
from birdsall.derive.algebra.rational import factor
from birdsall.derive.algebra.separate import separate
from birdsall.derive.algebra.signs import sign_of, strict_sign
from birdsall.derive.algebra.zero import normal_form
from birdsall.derive.records import Domains
from birdsall.derive.shapes.equations import solved_array

Equation = tuple[sp.Expr, sp.Expr]  # the unknowns stand only on the left
Solution = list[tuple[sp.Symbol, sp.Expr]]  # a value may use earlier unknowns
IsWanted = Callable[[sp.Symbol, sp.Expr], bool]  # picks among several roots


def solve_some(
    equations: Sequence[Equation], unknowns: Sequence[sp.Symbol], domains: Domains, wanted: IsWanted
) -> Solution:
    """Values for one or more of the unknowns, or none if no method finds any."""
    equations = [(left, right) for left, right in equations if left.has(*unknowns)]
    for solution in _in_arrays(equations, unknowns, domains, wanted):
        return solution
    arrays = [symbol for symbol in unknowns if not symbol.is_commutative]
    equations = [(left, right) for left, right in equations if left.is_commutative and not left.has(*arrays)]
    for method in (_alone, _polar, _eliminated, _divided, _by_sympy):
        for solution in method(equations, unknowns, domains, wanted):
            return solution
    return []


def _alone(
    equations: Sequence[Equation], unknowns: Sequence[sp.Symbol], domains: Domains, wanted: IsWanted
) -> Iterator[Solution]:
    """An equation that holds one unknown, in one function that can be undone."""
    risky: list[Solution] = []  # these divide by something that may be zero
    for left, right in sorted(equations, key=lambda equation: sp.count_ops(equation[0])):
        present = [symbol for symbol in unknowns if left.has(symbol)]
        terms = separate(left, present, domains) if len(present) == 1 else {}
        rest = terms.pop(sp.S.One, sp.S.Zero)
        if len(terms) == 1:
            ((function, coefficient),) = terms.items()
            roots = _undone(function, _quotient(right - rest, coefficient), present[0])
            found = [[(present[0], root)] for root in roots if len(roots) == 1 or wanted(present[0], root)]
            if strict_sign(coefficient, domains):
                yield from found
            else:
                risky += found
    yield from risky


def _in_arrays(
    equations: Sequence[Equation], unknowns: Sequence[sp.Symbol], domains: Domains, wanted: IsWanted
) -> Iterator[Solution]:
    """An equation between arrays that holds one unknown."""

    def solve_scalar(gap: sp.Expr, symbol: sp.Symbol) -> sp.Expr | None:
        return next((value for ((_, value),) in _alone([(gap, sp.S.Zero)], [symbol], domains, wanted)), None)

    for left, right in equations:
        present = [symbol for symbol in unknowns if left.has(symbol)]
        is_ready = len(present) == 1 and not left.is_commutative
        if is_ready and (value := solved_array(left - right, present[0], solve_scalar)) is not None:
            yield [(present[0], value)]


def _quotient(top: sp.Expr, bottom: sp.Expr) -> sp.Expr:
    """top/bottom, with the number in the bottom multiplied through, as a textbook would have it."""
    number, rest = sp.factor_terms(bottom).as_coeff_Mul()
    terms = [sp.expand_mul(term / number, deep=False) for term in sp.Add.make_args(top)]
    forms = [sp.Add(*terms) / rest, sp.Add(*(term / rest for term in terms))]
    return min(forms, key=lambda form: (form.as_numer_denom()[1] == rest and form.is_Add, sp.count_ops(form)))


def _undone(function: sp.Expr, value: sp.Expr, unknown: sp.Symbol) -> list[sp.Expr]:
    """The roots of function(unknown) = value."""
    if function == unknown:
        return [value]
    if isinstance(function, (sp.log, sp.exp)):
        return _undone(function.args[0], (sp.exp if function.func is sp.log else sp.log)(value), unknown)
    if function.is_Pow and not function.exp.has(unknown):
        root = value ** (1 / function.exp)
        signs = (1,) if function.base.is_nonnegative or function.exp == -1 else (1, -1)
        return [item for sign in signs for item in _undone(function.base, sign * root, unknown)]
    if function.is_Add or function.is_Mul:
        free, rest = function.as_independent(unknown, as_Add=function.is_Add)
        if rest != function:
            return _undone(rest, value - free if function.is_Add else value / free, unknown)
    return []


def _polar(
    equations: Sequence[Equation], unknowns: Sequence[sp.Symbol], domains: Domains, wanted: IsWanted
) -> Iterator[Solution]:
    """The pair r*cos(angle) = x, r*sin(angle) = y."""
    waves = {node for left, _ in equations for node in left.atoms(sp.cos) if node.has(*unknowns)}
    for angle in sorted((node.args[0] for node in waves), key=sp.default_sort_key):
        symbol, *others = angle.free_symbols & set(unknowns)
        sides = {}
        for left, right in equations:
            for wave in (sp.cos, sp.sin):
                sign, radius = (left / wave(angle)).as_coeff_Mul()
                if left.has(wave(angle)) and not radius.has(symbol):
                    sides[wave] = (radius, right / sign)
        if not others and len(sides) == 2 and sides[sp.cos][0] == sides[sp.sin][0]:
            (radius, x), (_, y), domain = sides[sp.cos], sides[sp.sin], domains[symbol]
            centre = sp.S.Zero if (domain.high - domain.low).is_infinite else (domain.low + domain.high) / 2
            middle = angle.xreplace({symbol: centre})
            cosine, sine = sp.cos(middle), sp.sin(middle)
            turn = middle + sp.atan2(y * cosine - x * sine, x * cosine + y * sine, evaluate=False)
            for first in _alone([(radius, sp.sqrt(x**2 + y**2))], unknowns, domains, wanted):
                yield from ([*first, (symbol, root)] for root in _undone(angle, turn, symbol))


def _eliminated(
    equations: Sequence[Equation], unknowns: Sequence[sp.Symbol], domains: Domains, wanted: IsWanted
) -> Iterator[Solution]:
    """Gaussian elimination, with each product of unknowns as a column, until one unknown stands alone."""
    rows = [separate(left - right, unknowns, domains) for left, right in equations]
    columns = {function for row in rows for function in row} - {sp.S.One}
    for column in sorted(
        columns, key=lambda f: (-len(f.free_symbols & set(unknowns)), sp.default_sort_key(f))
    ):
        pivot = min(
            (row for row in rows if column in row), key=lambda row: sp.count_ops(row[column]), default=None
        )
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
        yield from _alone(combined, unknowns, domains, wanted)


def _divided(
    equations: Sequence[Equation], unknowns: Sequence[sp.Symbol], domains: Domains, wanted: IsWanted
) -> Iterator[Solution]:
    """Elimination by division: each positive unknown that stands as a plain power is divided out in turn."""
    rows = [(factor(left), right) for left, right in equations if right.is_Symbol and sp.count_ops(left) < 40]
    for symbol in (symbol for symbol in unknowns if symbol.is_positive):
        powers = {row: row[0].as_coeff_exponent(symbol) for row in rows}
        rows = [row for row in rows if not powers[row][0].has(symbol)]
        pivot = next((row for row in rows if powers[row][1] != 0 and sign_of(row[0], domains)), None)
        if pivot is None:
            continue
        sign, divided = sign_of(pivot[0], domains), []
        for row in (row for row in rows if row != pivot):
            power = -powers[row][1] / powers[pivot][1]
            left = normal_form(row[0] * unlog(power * split_log(sign * pivot[0], domains)), domains)
            divided.append((factor(left), row[1] * (sign * pivot[1]) ** power))
        rows = divided
        yield from _alone(rows, unknowns, domains, wanted)


def _by_sympy(
    equations: Sequence[Equation], unknowns: Sequence[sp.Symbol], domains: Domains, wanted: IsWanted
) -> Iterator[Solution]:
    present = [symbol for symbol in unknowns if any(left.has(symbol) for left, _ in equations)]
    lefts = list(dict.fromkeys(left for left, _ in equations))[: len(present)]
    # It is quick only on small algebraic systems, with plain symbols on the right.
    if not 0 < len(present) == len(lefts) <= 3 or any(left.has(sp.Function) for left in lefts):
        return
    rights = {sp.Dummy(): dict(equations)[left] for left in lefts}
    try:
        roots = sp.solve(
            [left - right for left, right in zip(lefts, rights, strict=True)],
            present,
            dict=True,
            simplify=False,
            check=False,
        )
    except NotImplementedError:
        return
    for root in roots:
        solution = [
            (symbol, sp.signsimp(root[symbol].xreplace(rights))) for symbol in present if symbol in root
        ]
        if len(solution) == len(present) and all(wanted(*pair) for pair in solution):
            yield solution
