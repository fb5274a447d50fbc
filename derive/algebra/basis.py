"""Linear relations among functions, such as cos^2 + sin^2 = 1: found numerically, then proved."""

from collections.abc import Collection, Sequence
from fractions import Fraction

import sympy as sp

from birdsall.derive.algebra.points import sample_points, value_at
from birdsall.derive.algebra.separate import Terms
from birdsall.derive.algebra.signs import relevant_domains
from birdsall.derive.algebra.zero import normal_form
from birdsall.derive.records import Domains
from birdsall.derive.shapes.nodes import has_arrays

MOST_FUNCTIONS = 24
NEGLIGIBLE = 1e-20  # against the 30 digits of `value_at`


def relations(
    functions: Sequence[sp.Expr], variables: Collection[sp.Symbol], domains: Domains
) -> dict[sp.Expr, Terms]:
    """Each function that is a rational combination of earlier ones and a constant, as that combination."""
    functions = [
        function for function in dict.fromkeys(functions) if function != 1 and not has_arrays(function)
    ]
    if not 1 < len(functions) <= MOST_FUNCTIONS or all(map(_is_monomial, functions)):
        return {}
    needed = dict(reversed(relevant_domains(sp.Tuple(*functions), domains)))
    points = sample_points(needed, len(functions) + 3)
    # Elimination, in which each row remembers which combination of the functions it is.
    rows: list[tuple[int, list[sp.Expr], Terms]] = []
    found = {}
    for function in functions:
        values = [value_at(function, point) for point in points]
        if any(value is None for value in values):
            continue
        row, made_of = [sp.S(value) - values[0] for value in values], {function: sp.S.One}
        size = max(abs(sp.S(value)) for value in values)
        for pivot, earlier, parts in rows:
            ratio = row[pivot] / earlier[pivot]
            row = [value - ratio * other for value, other in zip(row, earlier, strict=True)]
            made_of |= {key: made_of.get(key, 0) - ratio * weight for key, weight in parts.items()}
        pivot = max(range(len(row)), key=lambda index: abs(row[index]))
        if abs(row[pivot]) > NEGLIGIBLE * size:
            rows.append((pivot, row, made_of))
            continue
        weights = {key: -_rational(weight) for key, weight in made_of.items() if key != function}
        rest = normal_form(function - sp.Add(*(key * weight for key, weight in weights.items())), domains)
        if rest.free_symbols.isdisjoint(variables):
            found[function] = {key: weight for key, weight in (weights | {sp.S.One: rest}).items() if weight}
    return found


def reduced(terms: Terms, known: dict[sp.Expr, Terms]) -> Terms:
    """The terms, with each dependent function replaced by its combination."""
    result: Terms = {}
    for function, coefficient in terms.items():
        for key, weight in known.get(function, {function: sp.S.One}).items():
            result[key] = result.get(key, sp.S.Zero) + weight * coefficient
    return {key: value for key, value in result.items() if value != 0}


def _rational(value: sp.Expr) -> sp.Rational:
    return sp.Rational(Fraction(float(value)).limit_denominator(1000))


def _is_monomial(function: sp.Expr) -> bool:
    """Distinct products of powers of symbols and of logarithms of linear forms are independent."""
    for factor in sp.Mul.make_args(function):
        base = factor.as_base_exp()[0]
        if isinstance(base, sp.log):
            if not all(term.as_coeff_Mul()[1].is_Atom for term in sp.Add.make_args(base.args[0])):
                return False
        elif not base.is_Symbol:
            return False
    return True
