"""Results as text, for the command line and for `print`."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from birdsall.derive.errors import BirdsallError

if TYPE_CHECKING:
    from birdsall.comparison import Comparison
    from birdsall.detector import Detector
    from birdsall.model import Model
    from birdsall.posterior import Posterior
    from birdsall.simulation import Roc

_WIDEST_CELL = 48  # characters of an array in a table
_MOST_ATOMS = 12  # point masses that are listed for one unknown


def pretty(result: Any, printer: Any, cycle: bool) -> None:
    """A class's `_repr_pretty_`, so that a notebook shows what `print` does."""
    printer.text(str(result))


def shown(value: Any, digits: int = 10) -> str:
    """A value for a reader. Control characters, which a terminal would obey, are spelled out.

    >>> shown([1 / 3, 2.0, None])
    '[0.3333333333, 2, -]'
    """
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(shown(item, digits) for item in value)}]"
    if isinstance(value, (float, complex)):
        return f"{value:.{digits}g}"
    text = "-" if value is None else str(value)
    return text if text.isprintable() else repr(text)[1:-1]


def shown_log(value: float) -> str:
    """A logarithm, whose accuracy near zero is absolute."""
    return shown(round(value, 12) + 0.0, 14)


def table_of(records: Sequence[Mapping[str, Any]], digits: int = 10) -> str:
    """A table with a row for each mapping."""
    header = list(dict.fromkeys(key for record in records for key in record))
    return table(header, [[record.get(key) for key in header] for record in records], digits)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], digits: int = 10) -> str:
    """Aligned columns: numbers to the right and words to the left.

    >>> print(table(["name", "value"], [["a", 2.5], ["rate", 10]]))
    name  value
    a       2.5
    rate     10
    """
    body = [list(row) for row in rows]
    lines = [[shown(cell, digits) for cell in row] for row in [list(header), *body]]
    for column in range(len(header)):
        width = max(len(line[column]) for line in lines)
        numeric = any(isinstance(row[column], numbers.Number) for row in body)
        for line in lines:
            line[column] = line[column].rjust(width) if numeric else line[column].ljust(width)
    return "\n".join("  ".join(line).rstrip() for line in lines)


def posterior_text(fit: Posterior) -> str:
    """The evidence, the hyperparameters and the moments, with the reason for any that is missing."""
    notes: list[str] = []
    blocks = posterior_blocks(figures_of(fit, notes.append, fatal=False), fit.model)
    return "\n\n".join([f"Posterior of {shown(fit.model.name)} after {fit.count} rows", *blocks, *notes])


def comparison_text(record: Comparison) -> str:
    try:
        ratio = ratio_text(record.log_lr, record.detector)
    except BirdsallError as error:
        ratio = f"no ln ℓ: {error}"
    return f"{record.count} rows\n{ratio}"


def ratio_text(log_lr: float, detector: Detector) -> str:
    """ln l, and which model it favours."""
    sides = [f"the signal ({shown(detector.signal.name)})", f"the noise ({shown(detector.noise.name)})"]
    ahead, behind = sides if log_lr > 0 else sides[::-1]
    size = abs(log_lr)
    odds = f"{math.exp(size):.4g}" if size < 700 else f"10^{size / math.log(10):.0f}"
    if odds == "1":
        verdict = "The data favour neither model."
    elif size == math.inf:
        verdict = f"The data rule out {behind}."
    else:
        verdict = f"The data favour {ahead} over {behind} by {odds} to 1."
    return f"ln ℓ = {shown_log(log_lr)}\n{verdict}"


def roc_text(curves: Sequence[Roc]) -> str:
    points = [(curve.n, point) for curve in curves for point in curve]
    is_split = any(point.threshold.split != 1 for _, point in points)
    records = [
        {
            "n": n,
            "ln β": point.threshold.log_beta,
            **({"split": point.threshold.split} if is_split else {}),
            "Pfa": point.pfa,
            "Pfa interval": f"{point.pfa_low:.3g} to {point.pfa_high:.3g}",
            "Pd": point.pd,
            "Pd interval": f"{point.pd_low:.4g} to {point.pd_high:.4g}",
            "method": point.method,
        }
        for n, point in points
    ]
    return f"{table_of(records, 6)}\nSimulated. The intervals are at {100 * curves[0].confidence:g}%."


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


def posterior_blocks(
    result: Mapping[str, Any], model: Model, columns: Mapping[str, list[str]] | None = None
) -> list[str]:
    """The paragraphs that show `figures_of`. `columns` holds the file's names for a vector's entries."""
    from birdsall.derive.shapes.complex_numbers import joined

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


def by_unknown(
    result: Mapping[str, Any], model: Model, columns: Mapping[str, list[str]] | None = None
) -> dict[str, dict[str, Any]]:
    """The figures for each unknown, or for each entry of one that is an array."""
    import numpy as np

    figures = {"mean": result["mean"], "sd": result["sd"]}
    if interval := result.get("interval"):
        for side, sign in enumerate((-1, 1)):
            figures[f"{50 + 50 * sign * interval['mass']:.10g}%"] = {
                k: v[side] for k, v in interval["ends"].items()
            }
    if quantiles := result.get("quantiles"):
        for place, level in enumerate(quantiles["levels"]):
            figures[f"{100 * level:.10g}%"] = {k: v[place] for k, v in quantiles["values"].items()}
    labels = _axis_labels(model, columns or {})
    shapes = {symbol.name: domain.shape for symbol, domain in model.spec.unknown.items()}
    lines: dict[str, dict[str, Any]] = {}
    for title, values in figures.items():
        for name, value in values.items():
            for index, number in np.ndenumerate(value):
                axes = zip(map(str, shapes.get(name, ())), index, strict=False)
                entry = ", ".join(str(labels[size][i] if size in labels else i) for size, i in axes)
                lines.setdefault(f"{name}[{entry}]" if entry else name, {})[title] = number
    return lines


def _axis_labels(model: Model, columns: Mapping[str, list[str]]) -> dict[str, list[str]]:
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
    import numpy as np

    fits = np.size(value) <= _WIDEST_CELL and (not np.ndim(value) or len(shown(value)) <= _WIDEST_CELL)
    return value if fits else f"({' x '.join(map(str, np.shape(value)))} numbers)"
