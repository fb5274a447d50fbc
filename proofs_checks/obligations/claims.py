"""A `[claim]` table: formulas from a paper or a library, set against the derived ones."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Any

import sympy as sp

from birdsall.derive.algebra.logs import split_log, unlog
from birdsall.derive.errors import ModelError
from birdsall.derive.language.formula import parse_formula, suggestion
from birdsall.derive.language.functions import FUNCTIONS
from birdsall.derive.nodes import Reduction, Statistic
from birdsall.derive.printing import text
from birdsall.derive.records import Derivation, Domains, Formulas, Spec
from birdsall.derive.statistics import count_statistic, statistic
from birdsall.proofs_checks.obligations.identity import Examiner
from birdsall.proofs_checks.outcome import Outcome, Status, Task

RESULTS = ("evidence", "log_evidence", "predictive", "log_predictive")
SUFFIXES = ("n", "new", "post")  # a_n, a_new and a_post all mean a after the data


def reductions(columns: Domains, count: Statistic) -> dict[str, Callable[..., Any]]:
    """The functions that run over the rows. With several arguments, max and min are the ordinary ones."""

    def over_rows(reduction: Reduction, *terms: Any, **keywords: Any) -> sp.Expr:
        if reduction != "sum" and len(terms) > 1:
            return FUNCTIONS[reduction](*terms, **keywords)
        if keywords or len(terms) != 1:
            raise ValueError("sum, mean and prod take one argument: the term for one row")
        term = terms[0] if isinstance(terms[0], sp.Expr) else FUNCTIONS["Piecewise"]((sp.S.One, terms[0]))
        return count if reduction == "sum" and term == 1 else statistic(term, reduction, columns)

    return {
        **{name: partial(over_rows, name) for name in ("sum", "max", "min")},
        "mean": lambda *terms: over_rows("sum", *terms) / count,
        "prod": lambda *terms: sp.exp(over_rows("sum", *map(sp.log, terms))),
    }


def read_claims(derivation: Derivation) -> dict[str, sp.Expr]:
    """Each claim, under a hyperparameter's name after `update.`, or under one of RESULTS."""
    spec, formulas = derivation.spec, derivation.formulas
    after = {step.before.name: step.after for step in formulas.update} if formulas else {}
    count = count_statistic(spec.domains)
    aliases = {f"{name}_{suffix}": name for name in after for suffix in SUFFIXES}
    symbols = {alias: after[name] for alias, name in aliases.items()}
    symbols |= {symbol.name: symbol for symbol in (*after.values(), count, *spec.domains)}
    functions, claims = reductions({**spec.constants, **spec.columns}, count), {}
    for key, formula in _flattened(spec, aliases):
        claims[key] = parse_formula(formula, symbols, f"claim.{key}", functions)
        if fault := _stray_symbol(claims[key], spec, of_row=key in ("predictive", "log_predictive")):
            raise ModelError(f"claim.{key}: {fault}")
    needs = {
        key: [f"update.{name}" for name in after if after[name] in _symbols_inside(claim)]
        for key, claim in claims.items()
    }
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        raise ModelError(f"claim: an update cannot rest on itself: {' -> '.join(error.args[1])}") from None
    return claims


def _flattened(spec: Spec, aliases: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    hyper, seen = [symbol.name for symbol in spec.hyper], set()
    for key, value in spec.claim.items():
        if isinstance(value, Mapping) and key != "update":
            raise ModelError(f"claim.{key}: expected a formula in quotes, not a table")
        for name, formula in value.items() if isinstance(value, Mapping) else [(key, value)]:
            name = name if name in hyper else aliases.get(name, name)
            if name not in hyper and (name not in RESULTS or key == "update"):
                choices = [*hyper, *RESULTS]
                hint = suggestion(name, choices) or f"; the choices are {', '.join(choices)}"
                raise ModelError(f"claim: {name!r} is not a hyperparameter or a result{hint}")
            if name in seen:
                raise ModelError(f"claim: {name!r} is claimed twice")
            seen.add(name)
            yield (f"update.{name}" if name in hyper else name), formula


def _stray_symbol(claim: sp.Expr, spec: Spec, of_row: bool) -> str | None:
    for unknown in spec.unknown:
        if unknown in _symbols_inside(claim):
            return f"the unknown {unknown} cannot stand here, since it is integrated out"
    for column in spec.columns:
        if column in claim.free_symbols and not of_row:
            return f"{column} varies by row; write sum({column}), mean({column}) or the like"
    return None


def _symbols_inside(formula: sp.Expr) -> set[sp.Symbol]:
    return set(formula.free_symbols).union(*(_symbols_inside(item.term) for item in formula.atoms(Statistic)))


def claim_tasks(derivation: Derivation, examiner: Examiner) -> Iterator[Task]:
    for key, claim in read_claims(derivation).items():
        name = key.removeprefix("update.")
        statement = f"the claimed {name if name == key else f'update of {name}'} is right"
        yield Task(f"claim {name}", statement, partial(_judge, key, claim, derivation, examiner))


def _derived(key: str, claim: sp.Expr, spec: Spec, formulas: Formulas) -> sp.Expr:
    """What the claim should equal, or else its logarithm."""
    if key not in RESULTS:
        return next(step.value for step in formulas.update if f"update.{step.before.name}" == key)
    if key.endswith("evidence"):
        return formulas.log_evidence
    if not claim.free_symbols <= spec.domains.keys():
        return formulas.log_predictive
    # It mentions no data, so it speaks of the first row.
    first = formulas.log_predictive.xreplace({step.after: step.before for step in formulas.update})
    return first.xreplace({item: item.empty for item in first.atoms(Statistic)})


def _judge(key: str, claim: sp.Expr, derivation: Derivation, examiner: Examiner) -> Outcome:
    formulas = derivation.formulas
    if formulas is None or (key not in RESULTS and not formulas.update):
        status: Status = "undecided" if derivation.verdict == "undecided" else "failed"
        return Outcome(status, f"there is no such formula. {derivation.reason}")
    right, as_density = _derived(key, claim, derivation.spec, formulas), key in ("evidence", "predictive")
    inside = _inlined_inside(claim, examiner)

    def proof() -> bool:
        gap = (split_log(inside, examiner.domains) if as_density else inside) - right
        return examiner.vanishes(gap) or examiner.vanishes(examiner.opened(examiner.inline(gap)))

    left = sp.log(inside, evaluate=False) if as_density else inside
    outcome = examiner.holds([(left, right)], "the difference reduces to 0", proof)
    if outcome.status != "failed":
        return outcome
    lines = [f"{'its logarithm' if as_density else 'it'}{outcome.detail.removeprefix('it')}"]
    lines.append(f"the right formula is {text(unlog(right) if as_density else right)}")
    if any(right.has(step.after) for step in formulas.update):
        names = (f"{text(step.after)} = {text(step.value)}" for step in formulas.update)
        lines.append(f"where {', '.join(names)}")
    return replace(outcome, detail="\n".join(lines))


def _inlined_inside(formula: sp.Expr, examiner: Examiner) -> sp.Expr:
    """Updated names written out inside sums, where `inline` does not look."""
    rule = {
        item: statistic(term, item.reduction, examiner.spec.columns)
        for item in formula.atoms(Statistic)
        if (term := examiner.inline(_inlined_inside(item.term, examiner))) != item.term
    }
    return sp.S(formula.xreplace(rule))
