"""One line of `birdsall verify`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """An equation of a report, what it says, how it was checked, and the outcome."""

    equation: str
    statement: str
    how: str
    digits: float | None  # of agreement; None for a proof, which is exact
    passed: bool
