"""Sums and extremes over the rows of a record, and the names that birdsall makes up."""

from collections.abc import Collection, Iterable

import sympy as sp

from birdsall.derive.algebra.signs import is_nonnegative, is_positive
from birdsall.derive.nodes import Reduction, Statistic, renamed
from birdsall.derive.printing import text
from birdsall.derive.records import Domains
from birdsall.derive.shapes.complex_numbers import whole_form
from birdsall.derive.shapes.nodes import has_arrays
from birdsall.derive.shapes.stages.statistics import array_total


def fresh_name(taken: Collection[str], *wishes: str) -> str:
    """The first wish that is free, or else the first with a number added."""
    numbered = (f"{wishes[0]}{number}" for number in range(2, len(taken) + 3))
    return next(name for name in (*wishes, *numbered) if name not in taken)


def count_statistic(symbols: Iterable[sp.Symbol]) -> Statistic:
    name = fresh_name({symbol.name for symbol in symbols}, "n", "T", "count")
    return Statistic(name, sp.S.One, "sum", integer=True, nonnegative=True)


def statistic(term: sp.Expr, reduction: Reduction, columns: Domains) -> Statistic:
    if reduction != "sum":
        return Statistic(f"{reduction}({text(term)})", term, reduction, extended_real=True)
    bare = (
        term.is_Symbol
        or isinstance(term, sp.Function)
        or (term.is_Pow and term.base.is_Add and term.exp == 2)
    )
    name = f"Σ{text(term)}" if bare else f"Σ({text(term)})"
    return Statistic(name, term, "sum", **{"nonnegative" if is_nonnegative(term, columns) else "real": True})


def total(term: sp.Expr, columns: Domains, count: Statistic, domains: Domains | None = None) -> sp.Expr:
    """The sum of a term over the rows, with constants taken outside and nothing multiplied out.

    `domains` may add those of the constants, so that more signs can be proved.

    >>> from birdsall.derive.records import Domain
    >>> x, k = sp.symbols("x k", positive=True)
    >>> total((k - 1) * sp.log(x) - x + k, {x: Domain(sp.S.Zero, sp.oo)}, count_statistic([x, k]))
    k*n + Σlog(x)*(k - 1) - Σx
    """
    if has_arrays(sp.S(term)):
        known = domains or columns
        return array_total(
            term, columns, known, lambda each: count if each == 1 else statistic(each, "sum", known)
        )
    parts = []
    # Terms that differ only in which part of a complex number they take, as in |x|^2, share a statistic.
    alike: dict[tuple[sp.Expr, sp.Expr], sp.Expr] = {}
    for part in sp.Add.make_args(sp.S(term)):
        constant, varying = part.as_independent(*columns, as_Add=False)
        if varying == 1 or part == 0:
            parts.append(part * count)
        elif varying.is_Add:
            parts += [constant * inner for inner in sp.Add.make_args(total(varying, columns, count, domains))]
        else:
            sign = -1 if constant.could_extract_minus_sign() else 1
            key = (sign * constant, whole_form(varying))
            alike[key] = alike.get(key, sp.S.Zero) + sign * varying
    for (constant, _), varying in alike.items():
        sign = -1 if varying.could_extract_minus_sign() else 1
        parts.append(sign * constant * statistic(sign * varying, "sum", domains or columns))
    return sp.Add(*parts)


def statistics_in(count: Statistic, *formulas: sp.Basic) -> tuple[Statistic, ...]:
    """The statistics that the formulas use: the count, then the rest by name."""
    found = set().union(*(formula.atoms(Statistic) for formula in formulas)) - {count}
    return (count, *sorted(found, key=lambda item: (len(item.name), item.name)))


def with_data(statistics: Iterable[Statistic], columns: Domains) -> dict[Statistic, sp.Symbol]:
    """Positive stand-ins for the sums that are positive once there is at least one row."""
    sums = (item for item in statistics if item.reduction == "sum" and is_positive(item.term, columns))
    return {item: sp.Dummy(item.name, positive=True) for item in sums}


def after_names(
    hyper: Iterable[sp.Symbol], count: Statistic, taken: Iterable[sp.Symbol]
) -> dict[sp.Symbol, sp.Symbol]:
    """A symbol for each hyperparameter's value after the data: a_n for a."""
    names, after = {symbol.name for symbol in taken}, {}
    for symbol in hyper:
        name = fresh_name(names, f"{symbol.name}_{count.name}")
        names.add(name)
        after[symbol] = renamed(symbol, name)
    return after
