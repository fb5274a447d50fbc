"""Results as strict JSON and as aligned text."""

import json
import math
import sys
from collections.abc import Mapping
from typing import Any

from birdsall.display import shown, shown_log, table, table_of

__all__ = ["plain", "print_json", "shown", "shown_log", "table", "table_of", "warn"]


def print_json(result: Any) -> None:
    print(json.dumps(plain(result), indent=2, allow_nan=False))


def warn(message: str) -> None:
    print(f"birdsall: warning: {shown(message)}", file=sys.stderr)


def plain(value: Any) -> Any:
    """The value in JSON's own types. JSON has no infinity, so that becomes text which `float` reads back.

    >>> plain({"mean": [1.5, float("inf")], "gain": 1 + 2j})
    {'mean': [1.5, 'Infinity'], 'gain': [1.0, 2.0]}
    """
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, complex):
        return plain([value.real, value.imag])
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value
