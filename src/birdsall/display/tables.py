"""Values and tables as text."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any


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
