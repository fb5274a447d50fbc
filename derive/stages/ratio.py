"""The likelihood ratio of two hypotheses (Eqs. 19-23 and 39): the difference of their log evidences."""

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp
from sympy.logic.boolalg import Boolean

from birdsall.derive.algebra.logs import tidy
from birdsall.derive.algebra.signs import decide, larger, signed_symbol, smaller
from birdsall.derive.errors import ModelError
from birdsall.derive.nodes import Indicator, Statistic, renamed
from birdsall.derive.records import (
    Derivation,
    Domain,
    Domains,
    Factorisation,
    Formulas,
    Ratio,
    Spec,
    Update,
    inlined,
)
from birdsall.derive.shapes.declarations import require_same_shapes
from birdsall.derive.stages.improper import require_cancelling
from birdsall.derive.statistics import (
    after_names,
    count_statistic,
    fresh_name,
    statistic,
    statistics_in,
    total,
)

Names = dict[sp.Symbol, sp.Expr]
LABELS = ("signal", "noise")


def likelihood_ratio(signal: Derivation, noise: Derivation) -> Ratio:
    """ln l, with shared statistics once and common terms cancelled."""
    specs = (signal.spec, noise.spec)
    (factors, formulas) = zip(
        *(_parts(side, label) for side, label in zip((signal, noise), LABELS, strict=True)), strict=True
    )
    _require_same_data(*specs)
    require_same_shapes(*specs)
    require_cancelling(signal, noise)
    names = _constant_names(*specs)
    constants = {
        own[s]: d.xreplace(own)
        for spec, own in zip(specs, names, strict=True)
        for s, d in spec.constants.items()
    }
    values = {own[s]: v for spec, own in zip(specs, names, strict=True) for s, v in spec.values.items()}
    rows = _shared_rows(specs, factors, names, constants)
    count = count_statistic([*constants, *rows, *signal.spec.unknown, *noise.spec.unknown])
    domains = {**constants, **rows}

    update: list[Update] = []
    outside = []
    for spec, factorisation, derived, own in zip(specs, factors, formulas, names, strict=True):
        inside = _inside(spec, factorisation, own, rows, domains)
        outside.append(sp.S.Zero if inside == sp.true else statistic(Indicator(~inside), "sum", domains))
        for item in factorisation.statistics:
            term = item.term.xreplace(own)
            if item.reduction != "sum":
                own[item] = statistic(term, item.reduction, domains)
            else:
                own[item] = count if term == 1 else total(Indicator(inside) * term, rows, count, domains)
        taken = [*domains, *(step.after for step in update)]
        after = after_names([own[step.before] for step in derived.update], count, taken)
        own |= {step.after: after[own[step.before]] for step in derived.update}
        update += [
            Update(own[step.before], own[step.after], step.value.xreplace(own)) for step in derived.update
        ]

    first, second = (derived.log_evidence.xreplace(own) for derived, own in zip(formulas, names, strict=True))
    named = _cancelled(tidy(first - second), rows, count, domains)
    # A row that only one hypothesis can produce settles the matter.
    named = sp.Piecewise(
        (sp.nan, outside[0] * outside[1] > 0),
        (-sp.oo, outside[0] > 0),
        (sp.oo, outside[1] > 0),
        (named, True),
    )
    log_lr = inlined(named, tuple(update))
    proper_when = sp.And(
        *(derived.proper_when.xreplace(own) for derived, own in zip(formulas, names, strict=True))
    )
    statistics = statistics_in(count, log_lr, proper_when)
    return Ratio(statistics, rows, tuple(update), named, log_lr, proper_when, constants, values, *names)


def _parts(side: Derivation, label: str) -> tuple[Factorisation, Formulas]:
    if side.factorisation is None or side.formulas is None:
        raise ModelError(f"the {label} model has the verdict {side.verdict}. {side.reason}")
    return side.factorisation, side.formulas


def _require_same_data(signal: Spec, noise: Spec) -> None:
    first, second = (
        {symbol.name: d.integer for symbol, d in spec.observed.items()} for spec in (signal, noise)
    )
    if first.keys() != second.keys():
        raise ModelError(
            f"the signal model observes {', '.join(first)} but the noise model observes {', '.join(second)};"
            " a likelihood ratio needs both to describe the same data"
        )
    for name in first:
        if first[name] != second[name]:
            raise ModelError(
                f"observed.{name} is a whole number under one hypothesis and continuous under the other;"
                " a probability cannot be divided by a density"
            )


def _constant_names(signal: Spec, noise: Spec) -> tuple[Names, Names]:
    """Each constant keeps its name unless the other model has it too, for something else."""
    taken = {symbol.name for spec in (signal, noise) for symbol in spec.domains}
    both = []
    for spec, other, suffix in ((signal, noise, "_1"), (noise, signal, "_0")):
        names: Names = {}
        for symbol, domain in spec.constants.items():
            same = symbol in spec.known and other.known.get(symbol) == domain and not domain.free_symbols
            if same and spec.values.get(symbol) == other.values.get(symbol):
                names[symbol] = symbol
            elif any(symbol.name == item.name for item in other.domains):
                names[symbol] = renamed(symbol, fresh_name(taken, symbol.name + suffix))
                taken.add(names[symbol].name)
            else:
                names[symbol] = symbol
        both.append(names)
    return both[0], both[1]


def _shared_rows(
    specs: tuple[Spec, Spec],
    factors: tuple[Factorisation, ...],
    names: tuple[Names, Names],
    constants: Domains,
) -> Domains:
    """One symbol for each column. An observation may suit either model; a covariate must suit both."""
    rows: dict[sp.Symbol, Domain] = {}
    observed = [symbol.name for symbol in specs[0].observed]
    covariates = dict.fromkeys(symbol.name for spec in specs for symbol in spec.covariates)
    for name in (*covariates, *observed):
        sides = [
            (own, s, d)
            for f, own in zip(factors, names, strict=True)
            for s, d in f.rows.items()
            if s.name == name
        ]
        first, second = (sides[index][2].xreplace(sides[index][0]) for index in (0, -1))
        domain = (
            first if first == second else _combined(first, second, name in observed, {**constants, **rows})
        )
        symbol = (
            sides[0][1] if sides[0][1] == sides[-1][1] else signed_symbol(name, domain, {**constants, **rows})
        )
        rows[symbol] = domain
        for own, original, _ in sides:
            own[original] = symbol
    return rows


def _combined(first: Domain, second: Domain, widest: bool, domains: Domains) -> Domain:
    low = (smaller if widest else larger)(first.low, second.low, domains)
    high = (larger if widest else smaller)(first.high, second.high, domains)
    has_low = all(item.has_low for item in (first, second) if item.low == low) and not low.is_infinite
    has_high = all(item.has_high for item in (first, second) if item.high == high) and not high.is_infinite
    return Domain(low, high, has_low, has_high, first.integer or second.integer)


def _inside(spec: Spec, factorisation: Factorisation, own: Names, rows: Domains, domains: Domains) -> Boolean:
    """The condition that a valid row lies in this model's own support."""
    conditions = []
    for column in spec.observed:
        domain, shared = factorisation.rows[column].xreplace(own), rows[own[column]]
        if domain != shared:
            low, high = (
                (-sp.oo if domain.low == shared.low else domain.low),
                (sp.oo if domain.high == shared.high else domain.high),
            )
            conditions.append(decide(replace(domain, low=low, high=high).contains(own[column]), domains))
    return sp.And(*conditions)


def _cancelled(log_lr: sp.Expr, rows: Domains, count: Statistic, domains: Domains) -> sp.Expr:
    """Multiply out the sums of powers if a statistic then drops out, as x^2 does from (x - s)^2 - x^2."""
    opened: Mapping[Statistic, sp.Expr] = {
        item: total(sp.expand(item.term, log=False, power_exp=False, power_base=False), rows, count, domains)
        for item in log_lr.atoms(Statistic)
        if item.reduction == "sum"
        and item.term.is_commutative
        and item.term.has(sp.Add)
        and sp.count_ops(item.term) < 40
    }
    before = log_lr.xreplace(opened).atoms(Statistic) | (log_lr.atoms(Statistic) - set(opened))
    before |= set().union(*(value.atoms(Statistic) for value in opened.values()))
    result = tidy(log_lr.xreplace(opened))
    return result if before - result.atoms(Statistic) - {count} else log_lr
