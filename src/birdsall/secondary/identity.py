"""Whether statistics taken for one model may serve another."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from birdsall.derive.errors import ModelError
from birdsall.derive.nodes import Statistic
from birdsall.derive.printing import text
from birdsall.derive.shapes.nodes import Size
from birdsall.numeric.primary.state import State

if TYPE_CHECKING:
    from birdsall.model import Model


def label(statistic: Statistic) -> str:
    """What a statistic is, whatever name it was given."""
    return f"{statistic.reduction}({text(statistic.term)})"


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
    if problem := difference(likelihood_of(second), likelihood_of(first)):
        raise ModelError(f"the other posterior has another likelihood: {problem}")
    one, other = first.spec, second.spec
    same = (one.prior, dict(one.unknown), one.values.keys()) == (
        other.prior,
        dict(other.unknown),
        other.values.keys(),
    )
    if not (
        same and all(np.array_equal(value, other.values[symbol]) for symbol, value in one.values.items())
    ):
        raise ModelError("the two posteriors have different priors; give both the same one with `with_prior`")


def carried(state: State, source: Model, target: Model) -> State:
    """The source's state as the target's. A ModelError says if it lacks what the target needs."""
    if problem := difference(likelihood_of(source), likelihood_of(target)):
        raise ModelError(f"the statistics were taken under another likelihood: {problem}")
    held = {label(item): ball for item, ball in state.values.items()}
    if lacking := [item for item in target.statistics if label(item) not in held]:
        raise ModelError(beyond_the_state(target, lacking))
    return State({item: held[label(item)] for item in target.statistics})


def beyond_the_state(model: Model, lacking: list[Statistic]) -> str:
    ranges = ", ".join(f"{symbol} in {domain}" for symbol, domain in model.spec.unknown.items())
    names = ", ".join(item.name for item in lacking[:3]) + (", ..." if len(lacking) > 3 else "")
    return (
        f"the prior has mass where the statistics cannot say what the likelihood was: {ranges} needs {names},"
        " which was not kept; fit the data again under this prior"
    )
