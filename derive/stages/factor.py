"""Factor the density: ln f = ln h(row) + the sum of phi(unknowns) * t(row)."""

from dataclasses import replace

import sympy as sp

from birdsall.derive.algebra.basis import reduced, relations
from birdsall.derive.algebra.logs import resplit, split_log, tidy
from birdsall.derive.algebra.separate import Terms, joined, separate
from birdsall.derive.algebra.signs import decide
from birdsall.derive.nodes import Indicator
from birdsall.derive.records import Domain, Domains, Factorisation, Spec
from birdsall.derive.shapes.nodes import Size
from birdsall.derive.shapes.words import inner
from birdsall.derive.stages.support import Blocked, moving_ends, valid_rows
from birdsall.derive.statistics import count_statistic, statistics_in, total

MOST_DATA_VALUES = 64  # of a column that is taken value by value
MOST_UNKNOWN_VALUES = 256


def factorise(spec: Spec) -> Factorisation:
    """The factorisation, or Blocked with the term that ties an unknown to the data."""
    domains = spec.domains
    terms = _terms(spec)
    terms = reduced(terms, relations([phi for phi in terms if not phi.has(Indicator)], spec.unknown, domains))
    log_base = tidy(terms.pop(sp.S.One, sp.S.Zero))
    count, rows, ends = count_statistic(domains), valid_rows(spec), moving_ends(spec)
    columns = {**spec.known, **rows}
    summed = (inner(phi, total(t, rows, count, columns)) for phi, t in terms.items())
    log_likelihood = sp.Add(*summed) + total(log_base, rows, count, columns)
    statistics = statistics_in(count, log_likelihood, *(extreme for _, extreme in ends))
    return Factorisation(log_base, tuple(terms.items()), statistics, log_likelihood, ends, rows)


def with_fixed_ranges(spec: Spec) -> Spec:
    """The model with numbers for the constants that end a finite range, so that its values can be listed."""
    ranges = (domain for domain in (*spec.unknown.values(), *spec.columns.values()) if domain.integer)
    used = set().union(*(domain.free_symbols for domain in ranges))
    used = {symbol for symbol in used if not isinstance(symbol, Size)}
    numbers = {s: sp.Integer(value) for s, value in spec.values.items() if s in used and s.is_integer}

    def table(domains: Domains) -> Domains:
        return {s: domain.xreplace(numbers) for s, domain in domains.items() if s not in numbers}

    return replace(
        spec,
        density=sp.S(spec.density.xreplace(numbers)),
        prior=None if spec.prior is None else sp.S(spec.prior.xreplace(numbers)),
        values={symbol: value for symbol, value in spec.values.items() if symbol not in numbers},
        observed=table(spec.observed),
        covariates=table(spec.covariates),
        unknown=table(spec.unknown),
        known=table(spec.known),
        hyper=table(spec.hyper),
    )


def _values(domain: Domain, most: int) -> list[sp.Expr]:
    """The values of a short range of numbers, or none."""
    return (domain.low.is_Integer and domain.listed(most)) or []


def _log_by_values(factor: sp.Expr, spec: Spec) -> sp.Expr:
    """ln of a factor; one given piece by piece on a finite range gets an indicator for each value."""
    conditions = [piece.cond for node in factor.atoms(sp.Piecewise) for piece in node.args]
    for column, domain in spec.columns.items():
        if (values := _values(domain, MOST_DATA_VALUES)) and any(item.has(column) for item in conditions):
            logs = []
            for value in values:
                case, there = sp.Eq(column, value), sp.S(factor.xreplace({column: value}))
                logs.append(
                    Indicator(case) * _log_by_values(there, spec) if there != 0 else sp.log(Indicator(~case))
                )
            return sp.Add(*logs)
    return split_log(factor, spec.domains)


def _terms(spec: Spec) -> Terms:
    """ln f as {phi: t}. A term that will not split is taken value by value, over a symbol with a finite range."""
    domains = spec.domains
    pieces, others = sp.sift(sp.Mul.make_args(spec.density), lambda part: part.has(sp.Piecewise), binary=True)
    smooth = sp.Mul(*others) if pieces else spec.density  # building a product again is slow
    log = split_log(smooth, domains) + sp.Add(*(_log_by_values(factor, spec) for factor in pieces))
    listable = {s: _values(d, MOST_UNKNOWN_VALUES) for s, d in spec.unknown.items()}
    listable |= {s: _values(d, MOST_DATA_VALUES) for s, d in spec.columns.items()}
    while True:
        terms = separate(log, spec.unknown, domains)
        mixed = [phi for phi in terms if phi.has(*spec.columns)]
        if not mixed:
            return terms
        choices = [s for s, values in listable.items() if values and any(phi.has(s) for phi in mixed)]
        if not choices:
            raise Blocked(mixed[0], "it does not split into a function of the unknowns times one of the data")
        symbol = min(choices, key=lambda choice: (choice not in spec.unknown, len(listable[choice])))
        values = listable.pop(symbol)
        tied = joined({phi: terms.pop(phi) for phi in mixed if phi.has(symbol)})
        log = joined(terms)
        log += sp.Add(*(_at_value(tied, symbol, value, spec) for value in values))


def _at_value(log: sp.Expr, symbol: sp.Symbol, value: sp.Integer, spec: Spec) -> sp.Expr:
    """The term where the symbol has one value. It is switched off in rows that the value rules out."""
    ranges = (
        domain.xreplace({symbol: value}).contains(x)
        for x, domain in spec.observed.items()
        if symbol in domain.free_symbols
    )
    rows = {**spec.known, **valid_rows(spec)}
    possible = decide(sp.And(*ranges), rows) if symbol in spec.unknown else sp.true
    there = resplit(sp.S(log.xreplace({symbol: value})), spec.domains)
    if there.has(sp.zoo, sp.nan, sp.oo, -sp.oo):
        raise Blocked(log, f"it is not finite at {symbol} = {value}")
    return Indicator(sp.Eq(symbol, value)) * Indicator(possible) * there
