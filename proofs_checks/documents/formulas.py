"""The formulas of a derivation as plain data, and back."""

from dataclasses import replace
from typing import Any, TypeVar

import sympy as sp

from birdsall.derive.errors import DataError
from birdsall.derive.nodes import Statistic
from birdsall.derive.records import Derivation, Domain, Factorisation, Formulas, Ratio, Update, inlined
from birdsall.derive.statistics import count_statistic
from birdsall.proofs_checks.documents.notation import Notation

_RESULTS = ("log_prior", "log_evidence", "log_posterior", "log_predictive")

Kind = TypeVar("Kind")


def field(table: Any, key: str, kind: type[Kind]) -> Kind:
    """An entry of a table that came from a file."""
    if not isinstance(table, dict) or not isinstance(table.get(key), kind):
        words = {dict: "a table", list: "a list", str: "text", int: "a whole number", bool: "true or false"}
        raise DataError(f"the entry {key!r} is missing, or is not {words[kind]}")
    found: Kind = table[key]
    return found


def _notation(derivation: Derivation) -> Notation:
    spec = derivation.spec
    assert derivation.formulas is not None
    symbols = [*spec.domains, *(step.after for step in derivation.formulas.update)]
    return Notation(symbols, spec.domains, count_statistic(spec.domains))


def write_formulas(derivation: Derivation) -> dict[str, Any]:
    factorisation, formulas, notation = derivation.factorisation, derivation.formulas, _notation(derivation)
    assert factorisation is not None and formulas is not None
    write = notation.write
    return {
        "log_base": write(factorisation.log_base),
        "terms": [{"phi": write(phi), "t": write(t)} for phi, t in factorisation.terms],
        "statistics": list(map(write, factorisation.statistics)),
        "log_likelihood": write(factorisation.log_likelihood),
        "update": {write(step.after): write(step.value) for step in formulas.update},
        **{name: write(getattr(formulas, name)) for name in _RESULTS},
        "support": {
            write(s): {"low": write(d.low), "high": write(d.high)} for s, d in formulas.support.items()
        },
    }


def read_formulas(table: Any, derivation: Derivation) -> Derivation:
    """The derivation with the table's formulas in place of its own. It lends its symbols, and `proper_when`."""
    assert derivation.factorisation is not None and derivation.formulas is not None
    notation, own = _notation(derivation), derivation.formulas

    def read(source: Any, key: str) -> sp.Expr:
        return notation.read(field(source, key, str), key)

    statistics = _statistics(table, notation)
    terms = tuple((read(term, "phi"), read(term, "t")) for term in field(table, "terms", list))
    factorisation = replace(
        derivation.factorisation,
        log_base=read(table, "log_base"),
        terms=terms,
        statistics=statistics,
        log_likelihood=read(table, "log_likelihood"),
    )
    given = field(table, "support", dict)
    ends = {symbol: field(given, notation.write(symbol), dict) for symbol in own.support}
    support = {
        s: replace(d, low=read(ends[s], "low"), high=read(ends[s], "high")) for s, d in own.support.items()
    }
    for index, (symbol, domain) in enumerate(support.items()):
        if domain.free_symbols & {*list(support)[index:], *derivation.spec.columns}:
            raise DataError(f"support: an end of {symbol} uses itself, a later unknown or a column")
    formulas = Formulas(
        update=_update(table, own.update, notation),
        support=support,
        proper_when=own.proper_when,
        **{name: read(table, name) for name in _RESULTS},
    )
    _require_known(factorisation, formulas)
    return replace(derivation, factorisation=factorisation, formulas=formulas)


def _statistics(table: Any, notation: Notation) -> tuple[Statistic, ...]:
    statistics = tuple(notation.read(item, "statistics") for item in field(table, "statistics", list))
    if not (
        statistics and all(isinstance(item, Statistic) for item in statistics) and statistics[0].term == 1
    ):
        raise DataError("statistics: expected sum(1), and then sums, maxima and minima")
    if any(item.term.has(Statistic) for item in statistics):
        raise DataError("statistics: one statistic stands inside another")
    return statistics


def _update(table: Any, own: tuple[Update, ...], notation: Notation) -> tuple[Update, ...]:
    given, steps = field(table, "update", dict), {notation.write(step.after): step for step in own}
    if given.keys() != steps.keys():
        raise DataError(f"update: expected the entries {', '.join(steps) or '(none)'}")
    waiting = [
        replace(step, value=notation.read(given[name], f"update.{name}")) for name, step in steps.items()
    ]
    done: list[Update] = []
    while waiting:
        ready = [step for step in waiting if not step.value.has(*(other.after for other in waiting))]
        if not ready:
            raise DataError("update: its entries rest on one another in a circle")
        done.append(ready[0])
        waiting.remove(ready[0])
    return tuple(done)


def _require_known(factorisation: Factorisation, formulas: Formulas) -> None:
    """A formula may use only the statistics that are listed."""
    parts = [factorisation.log_likelihood, formulas.proper_when]
    parts += [getattr(formulas, name) for name in _RESULTS]
    parts += [step.value for step in formulas.update]
    parts += [end for domain in formulas.support.values() for end in (domain.low, domain.high)]
    for item in sp.Tuple(*parts).atoms(Statistic) - set(factorisation.statistics):
        raise DataError(f"statistics: {item} is used but not listed")


def _ratio_notation(ratio: Ratio, signal: Derivation, noise: Derivation) -> Notation:
    symbols = dict.fromkeys([*ratio.constants, *ratio.rows, *signal.spec.unknown, *noise.spec.unknown])
    domains: dict[sp.Symbol, Domain] = {**ratio.constants, **ratio.rows}
    return Notation([*symbols, *(step.after for step in ratio.update)], domains, ratio.statistics[0])


def write_ratio(ratio: Ratio, signal: Derivation, noise: Derivation) -> dict[str, Any]:
    write = _ratio_notation(ratio, signal, noise).write
    return {
        "statistics": list(map(write, ratio.statistics)),
        "update": {write(step.after): write(step.value) for step in ratio.update},
        "log_lr": write(ratio.named),
    }


def read_ratio(table: Any, ratio: Ratio, signal: Derivation, noise: Derivation) -> Ratio:
    notation = _ratio_notation(ratio, signal, noise)
    named = notation.read(field(table, "log_lr", str), "log_lr")
    update, statistics = _update(table, ratio.update, notation), _statistics(table, notation)
    log_lr = sp.S(inlined(named, update))
    for item in log_lr.free_symbols - {*statistics, *ratio.constants}:
        raise DataError(f"log_lr: {item} is neither a constant nor a listed statistic")
    return replace(ratio, statistics=statistics, update=update, named=named, log_lr=log_lr)
