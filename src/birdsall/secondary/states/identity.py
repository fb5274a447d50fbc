"""Whether statistics taken for one model may serve another."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from birdsall.derive.errors import ModelError
from birdsall.derive.language.formula import with_names
from birdsall.derive.nodes import Statistic
from birdsall.derive.printing import text
from birdsall.derive.shapes.nodes import Size
from birdsall.numeric.primary.state import State

if TYPE_CHECKING:
    from birdsall.api.model import Model

Entry = Mapping[str, Any]  # a `likelihood`, and the `statistics` that were taken for it by label


def label(statistic: Statistic) -> str:
    """What a statistic is, whatever name it was given."""
    return f"{statistic.reduction}({text(statistic.term)})"


def _entry_of(model: Model, state: State) -> Entry:
    statistics = {label(item): ball for item, ball in state.values.items()}
    return {"likelihood": likelihood_of(model), "statistics": statistics}


def likelihood_of(model: Model) -> dict[str, Any]:
    """All that decides which rows are valid and what they add to the statistics, as plain data."""
    spec = model.spec
    written = next(spec.source[key] for key in ("density", "likelihood") if key in spec.source)
    # A dimension may come from the data, and the statistics' own shapes show it.
    known = {s.name: spec.values[s] for s in spec.known if s in spec.values and not isinstance(s, Size)}
    return {
        "written": "".join(written.split()),
        "density": text(spec.density),
        "columns": {symbol.name: str(domain) for symbol, domain in spec.columns.items()},
        "known": {name: repr(np.asarray(value).tolist()) for name, value in known.items()},
    }


def _dimensions(model: Model) -> set[str]:
    return {symbol.name for symbol in model.spec.known if isinstance(symbol, Size)}


def restated(entry: Entry, model: Model) -> Entry:
    """The entry with the model's name for each dimension, which is the one that stands in the same place."""
    other, own, dimensions = entry["likelihood"], likelihood_of(model), _dimensions(model)
    if not (dimensions and difference(other, own)):
        return entry
    pairs = [(other["columns"].get(name, ""), domain) for name, domain in own["columns"].items()]
    names: dict[str, str] = {}
    for pair in (*pairs, (other["written"], own["written"])):
        for old, new in zip(*(re.findall(r"\w+", each) for each in pair), strict=False):
            if new in dimensions and old not in other["columns"] | other["known"]:
                names.setdefault(old, new)
    likelihood = {
        "written": with_names(other["written"], names),
        "density": with_names(other["density"], names),
        "columns": {name: with_names(domain, names) for name, domain in other["columns"].items()},
        "known": other["known"],
    }
    statistics = {with_names(name, names): value for name, value in entry["statistics"].items()}
    return entry if difference(likelihood, own) else {"likelihood": likelihood, "statistics": statistics}


def difference(first: Mapping[str, Any], second: Mapping[str, Any]) -> str | None:
    """How the first likelihood differs from the second, if it does."""
    if first["written"] != second["written"] and first["density"] != second["density"]:
        return f"its density is {first['density'][:200]}, and not {second['density'][:200]}"
    for table in ("columns", "known"):
        for name in {**first[table], **second[table]}:
            one, other = (side[table].get(name, "absent") for side in (first, second))
            if one != other:
                return f"its {name[:80]} is {one[:80]}, and not {other[:80]}"
    return None


def require_same_model(first: Model, second: Model) -> None:
    other = restated(_entry_of(second, State({})), first)
    if problem := difference(other["likelihood"], likelihood_of(first)):
        raise ModelError(f"the other posterior has another likelihood: {problem}")
    if _prior_of(first) != _prior_of(second):
        raise ModelError("the two posteriors have different priors; give both the same one with `with_prior`")


def _prior_of(model: Model) -> tuple[Any, ...]:
    """With each dimension named for its place, since its own name does not matter."""
    spec, dimensions = model.spec, _dimensions(model)
    domains = sorted((s.name, str(domain)) for s, domain in spec.domains.items() if s.name not in dimensions)
    words = (word for _, domain in domains for word in re.findall(r"\w+", domain) if word in dimensions)
    names = {name: f"#{place}" for place, name in enumerate(dict.fromkeys(words))}
    prior = with_names(text(spec.prior), names) if model.spec.holds_arrays else spec.prior
    unknown = {symbol.name: with_names(str(domain), names) for symbol, domain in spec.unknown.items()}
    return prior, unknown, {names.get(name, name): np.asarray(v).tolist() for name, v in model.values.items()}


def carried(state: State, source: Model, target: Model) -> State:
    """The source's state as the target's. A ModelError says if it lacks what the target needs."""
    entry = restated(_entry_of(source, state), target)
    if problem := difference(entry["likelihood"], likelihood_of(target)):
        raise ModelError(f"the statistics were taken under another likelihood: {problem}")
    return State(needed_by(target, entry["statistics"]))


def needed_by(model: Model, *holdings: Mapping[str, Any]) -> dict[Statistic, Any]:
    """The model's statistics, from the first of these tables by label that has them all."""
    labels = {item: label(item) for item in model.statistics}
    for held in holdings:
        if held.keys() >= set(labels.values()):
            return {item: held[name] for item, name in labels.items()}
    lacking = [item.name for item, name in labels.items() if name not in holdings[0]]
    names = ", ".join(lacking[:3]) + (", ..." if len(lacking) > 3 else "")
    ranges = ", ".join(f"{symbol} in {domain}" for symbol, domain in model.spec.unknown.items())
    raise ModelError(
        f"the prior has mass where the statistics cannot say what the likelihood was: {ranges} needs {names},"
        " which was not kept; fit the data again under this prior"
    )
