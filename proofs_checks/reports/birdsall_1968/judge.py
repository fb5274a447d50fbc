"""Rows from the outcomes of proofs and of comparisons."""

from collections.abc import Sequence

from birdsall.proofs_checks.outcome import Outcome
from birdsall.proofs_checks.reports.row import Row


def row(
    equation: str, statement: str, how: str, proofs: Sequence[Outcome], numbers: Sequence[Outcome]
) -> Row:
    """A row that passes only if every proof is a proof, and every comparison of numbers agrees."""
    faults = [outcome for outcome in proofs if outcome.status != "proved"]
    faults += [outcome for outcome in numbers if not outcome.passed]
    digits = min((outcome.digits or 0 for outcome in numbers), default=None)
    how = f"{faults[0].status}: {faults[0].detail}" if faults else how
    return Row(equation, statement, how, digits, not faults)


def proved(equation: str, statement: str, *proofs: Outcome, how: str = "proved") -> Row:
    return row(equation, statement, how, proofs, ())


def checked(equation: str, statement: str, how: str, *numbers: Outcome) -> Row:
    return row(equation, statement, how, (), numbers)
