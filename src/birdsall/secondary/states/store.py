"""State files: statistics as exact binary balls in JSON, beside the likelihood that they were taken for."""

from __future__ import annotations

import hashlib
import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from flint import acb, acb_mat, arb, arb_mat

from birdsall.derive.errors import DataError, ModelError
from birdsall.derive.nodes import Statistic
from birdsall.derive.shapes.values import sizes_in
from birdsall.files.whole import read_whole, write_atomically
from birdsall.numeric.formulas.balls import precision
from birdsall.numeric.primary.state import SUM_BITS, State
from birdsall.secondary.states.identity import difference, label, likelihood_of, needed_by, restated

if TYPE_CHECKING:
    from birdsall.api.model import Model

FORMAT, VERSION = "birdsall state", 1
LARGEST_FILE = 1 << 28  # bytes; room for a Gram matrix in dimension 1000

Path = str | os.PathLike[str]

_NUMBER = r"(-?[0-9a-f]{1,4000})p(-?[0-9]{1,18})"  # a hexadecimal whole number times a power of 2
_BALL = re.compile(rf"{_NUMBER}(?: \+/- {_NUMBER})?")
_WORDS = {"inf": math.inf, "-inf": -math.inf, "undetermined": math.nan}


def save(path: Path, states: Mapping[str, tuple[Model, State]]) -> None:
    body = {
        role: {
            "likelihood": likelihood_of(model),
            "statistics": {label(item): _written(value) for item, value in state.values.items()},
        }
        for role, (model, state) in states.items()
    }
    record = {"format": FORMAT, "version": VERSION, "states": body, "sha256": _digest(body)}
    try:
        write_atomically(path, json.dumps(record, indent=1, ensure_ascii=False) + "\n")
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from None


def load(paths: Sequence[Path], models: Mapping[str, Model]) -> dict[str, State]:
    """For each role, the merged state of all the files."""
    if not paths:
        raise DataError("no state file was given")
    merged: dict[str, State] = {}
    for path in paths:
        try:
            stored = _read(path)
            for role, model in models.items():
                state = _state(stored, role, model)
                sizes_in({**model.spec.values, **state.values})  # refuses a dimension of another length
                merged[role] = merged[role].merge(state) if role in merged else state
        except (DataError, ModelError) as error:
            raise type(error)(f"{path}: {error}") from None
    return merged


def _digest(body: Any) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


def _read(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(read_whole(path, LARGEST_FILE))
        if not isinstance(record, dict) or record.get("format") != FORMAT:
            raise ValueError
        intact = record.get("sha256") == _digest(record.get("states"))
    except (ValueError, TypeError, RecursionError):
        raise DataError("this is not a state file, or it is cut short") from None
    if record.get("version") != VERSION:
        raise DataError(f"its version is {record.get('version')!r:.20}, and this birdsall reads {VERSION}")
    if not intact:
        raise DataError("its checksum is wrong: the file has been damaged or edited")
    states: dict[str, Any] = record.get("states", {})
    if not (isinstance(states, dict) and states and all(map(_is_entry, states.values()))):
        raise DataError("its states are malformed")
    return states


def _is_entry(entry: Any) -> bool:
    match entry:
        case {
            "likelihood": {
                "written": str(),
                "density": str(),
                "columns": dict(columns),
                "known": dict(known),
            },
            "statistics": dict(),
        }:
            return all(isinstance(item, str) for item in (*columns.values(), *known.values()))
    return False


def _state(stored: Mapping[str, Any], role: str, model: Model) -> State:
    """From the entry of this role if it suits the model, and else from any that does."""
    entries = [restated(stored[key], model) for key in sorted(stored, key=lambda key: key != role)]
    own = likelihood_of(model)
    problems = [difference(entry["likelihood"], own) for entry in entries]
    if role in stored and problems[0]:
        # Two regressions differ only in such a column, and the other's entry would make them one and the same.
        columns = own["columns"].keys()
        for name in entries[0]["likelihood"]["columns"].keys() - columns:
            if (common := name.removesuffix("_0")) in columns:
                raise ModelError(
                    f"this state's {role} has a column {name} of its own, and {model.name} has not;"
                    f" on the command line, repeat --column noise.{common}=..."
                )
    suitable = [entry["statistics"] for entry, problem in zip(entries, problems, strict=True) if not problem]
    if not suitable:
        raise ModelError(f"this state is of another likelihood than {model.name}'s: {problems[0]}")
    return State({item: _value(written, item) for item, written in needed_by(model, *suitable).items()})


def _written(value: Any) -> Any:
    if isinstance(value, (arb_mat, acb_mat)):
        return [[_written(entry) for entry in row] for row in value.tolist()]
    if isinstance(value, acb):
        return {"re": _written(value.real), "im": _written(value.imag)}
    if not value.is_finite():
        return str(float(value)) if value.rad().is_finite() and not value.is_nan() else "undetermined"
    parts = (part.man_exp() for part in (value.mid(), value.rad())[: 1 if value.is_exact() else 2])
    return " +/- ".join(f"{int(mantissa):x}p{exponent}" for mantissa, exponent in parts)


def _value(written: Any, item: Statistic) -> Any:
    try:
        with precision(SUM_BITS):
            value = _ball(written) if item.is_commutative else _matrix(written)
    except (ValueError, TypeError, KeyError):
        raise DataError(f"{label(item)} is not a number in the stored form") from None
    if item.is_commutative and not value.is_nan():
        whole = item.term != 1 or (value.is_exact() and value.is_integer() and value < 2**1000)
        if not whole or (item.is_nonnegative and value < 0):
            raise DataError(f"{label(item)} cannot be {value.str(12)}")
    elif item.term == 1:
        raise DataError("the number of rows is missing")
    return value


def _matrix(rows: Any) -> Any:
    if any(isinstance(entry, dict) for row in rows for entry in row):
        return acb_mat([[acb(_ball(entry["re"]), _ball(entry["im"])) for entry in row] for row in rows])
    return arb_mat([[_ball(entry) for entry in row] for row in rows])


def _ball(written: str) -> arb:
    if written in _WORDS:
        return arb(_WORDS[written])
    if (found := _BALL.fullmatch(written)) is None:
        raise ValueError
    middle = (int(found[1], 16), int(found[2]))
    if found[3] is None:
        return arb(middle)
    # Arb rounds a radius up when it takes one, so it is given a shade less than the one that it must end with.
    return arb(middle, ((int(found[3], 16) << 40) - 1, int(found[4]) - 40))
