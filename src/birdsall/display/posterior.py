"""A posterior's figures, and their text."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from birdsall.derive.errors import BirdsallError
from birdsall.derive.shapes.complex_numbers import joined
from birdsall.display.tables import shown, shown_log, table, table_of

if TYPE_CHECKING:
    from birdsall.api.model import Model
    from birdsall.api.posterior import Posterior

Titles = Mapping[str, list[str]]  # for each of the model's columns, the file's columns that fill it
_WIDEST_CELL = 48  # characters of an array in a table
_MOST_ATOMS = 12  # point masses that are listed for one unknown


def posterior_text(fit: Posterior) -> str:
    """The evidence, the hyperparameters and the moments, with the reason for any that is missing."""
    notes: list[str] = []
    blocks = posterior_blocks(figures_of(fit, notes.append, fatal=False), fit.model, {})
    return "\n\n".join([f"Posterior of {shown(fit.model.name)} after {fit.count} rows", *blocks, *notes])


def figures_of(fit: Posterior, warn: Callable[[str], None], fatal: bool = True) -> dict[str, Any]:
    """What is reported of a posterior. Failure of the evidence is `fatal`, unless a summary left it open."""

    def optional(name: str, compute: Callable[[], Any]) -> Any:
        try:
            return compute()
        except BirdsallError as error:  # what is missing need not cost the user the rest
            warn(f"no {name}: {error}")
            return None

    needed = fatal and not fit.undetermined
    result = {
        "rows": fit.count,
        "log_evidence": fit.log_evidence if needed else optional("evidence", lambda: fit.log_evidence),
        "hyper": optional("hyperparameters", lambda: fit.hyper) or {},
        "mean": optional("means", lambda: fit.mean) or {},
        "sd": optional("standard deviations", lambda: fit.sd) or {},
    }
    if fit.undetermined:
        result["undetermined"] = list(fit.undetermined)
    atoms = optional("point masses", lambda: fit.point_masses) if result["mean"] else None
    if atoms := {name: masses for name, masses in (atoms or {}).items() if masses}:
        result["point_masses"] = atoms
    return result


def posterior_blocks(result: Mapping[str, Any], model: Model, columns: Titles) -> list[str]:
    """The paragraphs that show `figures_of`."""
    evidence = "not determined" if result["log_evidence"] is None else shown_log(result["log_evidence"])
    blocks = [f"ln evidence = {evidence}"]
    if model.verdict == "conjugate" and result["hyper"]:
        before = joined(model.values)
        rows = [[name, _brief(before.get(name)), _brief(value)] for name, value in result["hyper"].items()]
        blocks.append(table(["hyperparameter", "prior", "posterior"], rows))
    if unknowns := by_unknown(result, model, columns):
        blocks.append(table_of([{"unknown": name, **figures} for name, figures in unknowns.items()]))
    for name, atoms in result.get("point_masses", {}).items():
        likeliest = sorted(sorted(atoms, key=atoms.get)[-_MOST_ATOMS:])
        lines = [f"P({name} = {shown(value)}) = {shown(atoms[value])}" for value in likeliest]
        rest = len(atoms) - len(lines)
        blocks.append("\n".join(lines + [f"and {rest} less likely values"] * bool(rest)))
    return blocks


def by_unknown(result: Mapping[str, Any], model: Model, columns: Titles) -> dict[str, dict[str, Any]]:
    """The figures for each unknown, or for each entry of one that is an array."""
    figures = {"mean": result["mean"], "sd": result["sd"]}
    if interval := result.get("interval"):
        for side, sign in enumerate((-1, 1)):
            percent = 50 + 50 * sign * interval["mass"]
            figures[f"{percent:.10g}%"] = {name: ends[side] for name, ends in interval["ends"].items()}
    if quantiles := result.get("quantiles"):
        for place, level in enumerate(quantiles["levels"]):
            figures[f"{100 * level:.10g}%"] = {k: v[place] for k, v in quantiles["values"].items()}
    labels = _axis_labels(model, columns)
    shapes = {symbol.name: domain.shape for symbol, domain in model.spec.unknown.items()}
    lines: dict[str, dict[str, Any]] = {}
    for title, values in figures.items():
        for name, value in values.items():
            for index, number in np.ndenumerate(value):
                axes = zip(map(str, shapes.get(name, ())), index, strict=False)
                entry = ", ".join(str(labels[size][i] if size in labels else i) for size, i in axes)
                lines.setdefault(f"{name}[{entry}]" if entry else name, {})[title] = number
    return lines


def _axis_labels(model: Model, columns: Titles) -> dict[str, list[str]]:
    """By dimension: its categories, or the file's columns if they fill the only vector of that length."""
    spec = model.spec
    vectors = [(s.name, str(d.shape[0])) for s, d in spec.columns.items() if d.shape]
    sizes = [size for _, size in vectors]
    labels = {size: found for size, found in spec.source.get("values", {}).items() if isinstance(found, list)}
    for name, size in vectors:
        found, is_flat = columns.get(name, []), len(spec.domains[model.symbols[name]].shape) == 1
        if is_flat and sizes.count(size) == 1 and size.isidentifier() and len(set(found)) == len(found) > 1:
            labels[size] = ["intercept" if title == "1" else title for title in found]
    return labels


def _brief(value: Any) -> Any:
    fits = np.size(value) <= _WIDEST_CELL and (not np.ndim(value) or len(shown(value)) <= _WIDEST_CELL)
    return value if fits else f"({' x '.join(map(str, np.shape(value)))} numbers)"
