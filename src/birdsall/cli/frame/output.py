"""Results as strict JSON, warnings, and the account of where a result's data came from."""

from __future__ import annotations

import argparse
import json
import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from birdsall.display import shown

Results = Mapping[str | None, dict[str, Any]]  # by group; without --by, the only key is None
HASHES = {"sha256": "SHA-256", "blake3": "BLAKE3"}


@dataclass(frozen=True)
class Reading:
    """What was taken from one file. `hashes` is empty if none was taken."""

    file: str
    rows: int
    hashes: dict[str, str]
    columns: dict[str, list[str]]

    def __str__(self) -> str:
        renamed = [
            f"{name} from {', '.join(found)}" for name, found in self.columns.items() if found != [name]
        ]
        what = ", ".join([f"{self.file}: {self.rows} row{'s' * (self.rows != 1)}", *renamed])
        hashes = [f"{HASHES[algorithm]}: {value}" for algorithm, value in self.hashes.items()]
        return "\n".join([shown(what), *(hashes or ["hash: not taken"])])

    def to_json(self) -> dict[str, Any]:
        hashes = dict.fromkeys(HASHES) | self.hashes
        return {"file": self.file, "rows": self.rows, **hashes, "columns": self.columns}


def sources_text(args: argparse.Namespace, readings: Sequence[Reading], results: Results) -> str:
    lines = [f"resumed from {shown(path)}" for path in args.resume]
    if args.summary:
        lines.append("summary: " + ", ".join(f"{shown(name)} = {value:.15g}" for name, value in args.summary))
    lines += map(str, readings)
    if args.resume or len(lines) > 1:
        lines.append(f"{_rows(results)} rows in all")
    if args.save:
        lines.append(f"statistics saved to {shown(args.save)}")
    return "\n".join(lines)


def results_json(args: argparse.Namespace, readings: Sequence[Reading], results: Results) -> dict[str, Any]:
    """The sources, and then the one result or a list of the groups'."""
    stored = {"states": args.resume, "summary": dict(args.summary), "saved": args.save}
    sources = {"rows": _rows(results), "files": [reading.to_json() for reading in readings]}
    sources |= {key: value for key, value in stored.items() if value}
    if None in results:
        return sources | results[None]
    return sources | {
        "by": args.by,
        "groups": [{"group": group, **result} for group, result in results.items()],
    }


def _rows(results: Results) -> int:
    return sum(result["rows"] for result in results.values())


def print_json(result: Any) -> None:
    print(json.dumps(_plain(result), indent=2, allow_nan=False))


def warn(message: str) -> None:
    print(f"birdsall: warning: {shown(message)}", file=sys.stderr)


def _plain(value: Any) -> Any:
    """The value in JSON's own types. JSON has no infinity, so that becomes text which `float` reads back.

    >>> _plain({"mean": [1.5, float("inf")], "gain": 1 + 2j})
    {'mean': [1.5, 'Infinity'], 'gain': [1.0, 2.0]}
    """
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if isinstance(value, complex):
        return _plain([value.real, value.imag])
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value
