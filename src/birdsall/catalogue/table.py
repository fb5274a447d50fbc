"""The table of conjugate priors, derived and proved from the catalogue's densities."""

from collections.abc import Iterable

from birdsall.api.model import load
from birdsall.catalogue import Entry
from birdsall.derive.printing import text
from birdsall.proofs_checks.check import tasks
from birdsall.proofs_checks.outcome import LeftOut

_HEADING = """\
# Conjugate priors

`birdsall catalog --table` writes this page. The catalogue's files hold only the densities and the priors;
each formula here is derived from them. `a_n` is `a` after the data, `n` is the number of rows, and Σ sums
over the rows. The last line of each entry gives the status of its main obligations, in the words of
[Check a new family](check-a-family.md). `birdsall check NAME` runs all of them.
"""
_SHOWN = (
    "density mass",
    "prior mass",
    "factorisation",
    "Eq. 14",
    "Eq. 15",
    "Eqs. 14",
    "Eq. 26",
    "Eq. 35",
    "predictive",
)
LONGEST_FORMULA = 900  # characters


def priors_table(entries: Iterable[Entry]) -> str:
    return "\n".join([_HEADING, *map(_section, entries)])


def _section(entry: Entry) -> str:
    model = load(entry.name)
    source, formulas = model.spec.source, model.derivation.formulas
    assert formulas is not None, "every model in the catalogue has statistics"
    keys = ("density", "likelihood", "prior", "prior_kernel", "improper_prior")
    rows = [(key.replace("_", " "), _code(source[key])) for key in keys if key in source]
    if formulas.update:
        rows.append(
            ("update", "<br>".join(_code(f"{text(s.after)} = {text(s.value)}") for s in formulas.update))
        )
    rows += [
        ("ln evidence", _code(text(formulas.log_evidence))),
        ("ln predictive", _code(text(formulas.log_predictive))),
    ]
    statuses: dict[str, list[str]] = {}
    for task in tasks(model.derivation):
        if task.name.startswith(_SHOWN):
            try:
                statuses.setdefault(task.run().status, []).append(task.name)
            except LeftOut:
                continue
    rows.append(
        ("status", "; ".join(f"**{status}**: {', '.join(names)}" for status, names in statuses.items()))
    )
    lines = [
        f"## {entry.name}",
        "",
        f"{entry.description}.",
        "",
        f"| verdict | {model.verdict} |",
        "|---|---|",
    ]
    return "\n".join([*lines, *(f"| {name} | {value} |" for name, value in rows), ""])


def _code(formula: str) -> str:
    if len(formula) > LONGEST_FORMULA:
        return "too long for this page; `birdsall derive` prints it"
    return "`" + " ".join(formula.split()).replace("|", r"\|") + "`"
