"""The likelihood ratio of two hypotheses (Eqs. 19-23 and 39): the difference of their log evidences."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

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


@dataclass(frozen=True)
class _Side:
    """One hypothesis. Each step adds to `names`, which maps the side's own symbols to those of the ratio."""

    spec: Spec
    factorisation: Factorisation
    formulas: Formulas
    names: dict[sp.Symbol, sp.Expr] = field(default_factory=dict)

    @classmethod
    def of(cls, derivation: Derivation, label: str) -> "_Side":
        if derivation.factorisation is None or derivation.formulas is None:
            raise ModelError(f"the {label} model has the verdict {derivation.verdict}. {derivation.reason}")
        return cls(derivation.spec, derivation.factorisation, derivation.formulas)


def likelihood_ratio(signal: Derivation, noise: Derivation) -> Ratio:
    """ln l, with shared statistics once and common terms cancelled."""
    sides = first, second = _Side.of(signal, "signal"), _Side.of(noise, "noise")
    _require_same_data(signal.spec, noise.spec)
    require_same_shapes(signal.spec, noise.spec)
    require_cancelling(signal, noise)

    constants = _name_constants(first, second)
    rows = _name_columns(first, second, constants)
    count = count_statistic([*constants, *rows, *signal.spec.unknown, *noise.spec.unknown])
    domains = {**constants, **rows}
    outside = [_name_statistics(side, rows, count, domains) for side in sides]
    update = _name_updates(sides, count, domains)

    evidences = [side.formulas.log_evidence.xreplace(side.names) for side in sides]
    difference = _cancelled(tidy(evidences[0] - evidences[1]), rows, count, domains)
    # A row that only one hypothesis can produce settles the matter.
    settled = ((sp.nan, outside[0] * outside[1] > 0), (-sp.oo, outside[0] > 0), (sp.oo, outside[1] > 0))
    named = sp.Piecewise(*settled, (difference, True))
    log_lr = inlined(named, update)
    proper_when = sp.And(*(side.formulas.proper_when.xreplace(side.names) for side in sides))
    statistics = statistics_in(count, log_lr, proper_when)
    values = {side.names[symbol]: value for side in sides for symbol, value in side.spec.values.items()}
    return Ratio(
        statistics, rows, update, named, log_lr, proper_when, constants, values, first.names, second.names
    )


def _require_same_data(signal: Spec, noise: Spec) -> None:
    first, second = ({s.name: d.integer for s, d in spec.observed.items()} for spec in (signal, noise))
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


def _name_constants(signal: _Side, noise: _Side) -> Domains:
    """Each constant keeps its name unless the other model has it too, for something else."""
    taken = {symbol.name for side in (signal, noise) for symbol in side.spec.domains}
    constants = {}
    for side, other, suffix in ((signal, noise.spec, "_1"), (noise, signal.spec, "_0")):
        for symbol, domain in side.spec.constants.items():
            alike = (
                symbol in side.spec.known and other.known.get(symbol) == domain and not domain.free_symbols
            )
            is_shared = alike and side.spec.values.get(symbol) == other.values.get(symbol)
            clashes = not is_shared and any(symbol.name == item.name for item in other.domains)
            side.names[symbol] = (
                renamed(symbol, fresh_name(taken, symbol.name + suffix)) if clashes else symbol
            )
            taken.add(side.names[symbol].name)
            constants[side.names[symbol]] = domain.xreplace(side.names)
    return constants


def _name_columns(signal: _Side, noise: _Side, constants: Domains) -> Domains:
    """One symbol for each column. An observation may suit either model; a covariate must suit both."""
    rows: dict[sp.Symbol, Domain] = {}
    observed = [symbol.name for symbol in signal.spec.observed]
    covariates = dict.fromkeys(symbol.name for side in (signal, noise) for symbol in side.spec.covariates)
    for name in (*covariates, *observed):
        users = [(side, s) for side in (signal, noise) for s in side.factorisation.rows if s.name == name]
        own = [side.factorisation.rows[s].xreplace(side.names) for side, s in users]
        domain, symbol = own[0], users[0][1]
        if own[-1] != domain:
            domain = _combined(domain, own[-1], name in observed, {**constants, **rows})
        if users[-1][1] != symbol:
            symbol = signed_symbol(name, domain, {**constants, **rows})
        rows[symbol] = domain
        for side, original in users:
            side.names[original] = symbol
    return rows


def _name_statistics(side: _Side, rows: Domains, count: Statistic, domains: Domains) -> sp.Expr:
    """Sums run over the rows that this side can produce. The result is the number of the other rows."""
    inside = _inside(side, rows, domains)
    for item in side.factorisation.statistics:
        term = item.term.xreplace(side.names)
        if item.reduction != "sum":
            side.names[item] = statistic(term, item.reduction, domains)
        else:
            side.names[item] = count if term == 1 else total(Indicator(inside) * term, rows, count, domains)
    return sp.S.Zero if inside == sp.true else statistic(Indicator(~inside), "sum", domains)


def _name_updates(sides: Iterable[_Side], count: Statistic, domains: Domains) -> tuple[Update, ...]:
    update: list[Update] = []
    for side in sides:
        names, steps = side.names, side.formulas.update
        taken = [*domains, *(step.after for step in update)]
        after = after_names([names[step.before] for step in steps], count, taken)
        names |= {step.after: after[names[step.before]] for step in steps}
        update += [
            Update(names[step.before], names[step.after], step.value.xreplace(names)) for step in steps
        ]
    return tuple(update)


def _combined(first: Domain, second: Domain, widest: bool, domains: Domains) -> Domain:
    low = (smaller if widest else larger)(first.low, second.low, domains)
    high = (larger if widest else smaller)(first.high, second.high, domains)
    has_low = all(item.has_low for item in (first, second) if item.low == low) and not low.is_infinite
    has_high = all(item.has_high for item in (first, second) if item.high == high) and not high.is_infinite
    return Domain(low, high, has_low, has_high, first.integer or second.integer)


def _inside(side: _Side, rows: Domains, domains: Domains) -> Boolean:
    """The condition that a valid row lies in this model's own support."""
    conditions = []
    for column in side.spec.observed:
        own, shared = side.factorisation.rows[column].xreplace(side.names), rows[side.names[column]]
        low = -sp.oo if own.low == shared.low else own.low
        high = sp.oo if own.high == shared.high else own.high
        conditions.append(decide(replace(own, low=low, high=high).contains(side.names[column]), domains))
    return sp.And(*conditions)


def _cancelled(log_lr: sp.Expr, rows: Domains, count: Statistic, domains: Domains) -> sp.Expr:
    """Multiply out the sums of powers if a statistic then drops out, as x^2 does from (x - s)^2 - x^2."""
    opened = {
        item: total(sp.expand(item.term, log=False, power_exp=False, power_base=False), rows, count, domains)
        for item in log_lr.atoms(Statistic)
        if item.reduction == "sum"
        and item.term.is_commutative
        and item.term.has(sp.Add)
        and sp.count_ops(item.term) < 40
    }
    before = set().union(*(opened.get(item, item).atoms(Statistic) for item in log_lr.atoms(Statistic)))
    result = tidy(log_lr.xreplace(opened))
    return result if before - result.atoms(Statistic) - {count} else log_lr
