"""The kernels that compute a formula, each against mpmath on the same record."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from birdsall.derive.errors import AccuracyError, DataError, ModelError
from birdsall.derive.nodes import LogIntegral, Statistic
from birdsall.derive.records import Domains
from birdsall.numeric.primary.processor import Primary
from birdsall.numeric.primary.readout import Readout
from birdsall.proofs_checks.obligations.identity import Examiner, digits_of, relative_gap
from birdsall.proofs_checks.obligations.scenes import Scene
from birdsall.proofs_checks.outcome import Outcome, Task
from birdsall.proofs_checks.reference.arithmetic import UNDEFINED

PROMISED_DIGITS = 10
TOLERANCE = 10.0**-PROMISED_DIGITS
MOST_DIGITS = 15
LONG = 301  # rows: several turns of a vector loop, and some left over

Data = Mapping[str, NDArray[np.float64]]
Kernel = Callable[[Data], float]


@dataclass(frozen=True)
class Subject:
    """A formula in statistics, as the kernels are given it."""

    formula: sp.Expr
    statistics: Sequence[Statistic]
    rows: Domains


def kernel_tasks(examiner: Examiner, subject: Subject) -> Iterator[Task]:
    yield Task("small kernel", "ball arithmetic keeps the accuracy promised", partial(agrees, examiner, subject, _small))


def _small(subject: Subject, values: Mapping[sp.Symbol, float]) -> Kernel:
    return Readout(Primary(subject.statistics, subject.rows, values), subject.formula, {}, TOLERANCE).each


def agrees(
    examiner: Examiner, subject: Subject, build: Callable[[Subject, Mapping[sp.Symbol, float]], Kernel]
) -> Outcome:
    digits, why = [], "no record was found on which the formula is defined"
    for scene in _records(examiner, subject):
        examiner.calculator.error = 0.0
        try:
            expected = scene.value(subject.formula, examiner.calculator)
        except (*UNDEFINED, AccuracyError):
            continue
        data = {column.name: np.array([row[column] for row in scene.rows]) for column in scene.rows[0]}
        where = scene.described(subject.formula)[:400]
        try:
            found = float(build(subject, scene.constants)(data))
        except (DataError, ModelError) as error:
            return Outcome("failed", f"it refuses {where}: {error}")
        gap, slack = relative_gap(found, expected), examiner.calculator.error
        if not gap <= TOLERANCE + 10 * slack:
            return Outcome("failed", f"it gives {found!r}, not {float(expected)!r}, at {where}")
        digits.append(digits_of(max(gap, slack), MOST_DIGITS))
    if not digits:
        return Outcome("undecided", why)
    return Outcome("checked numerically", f"on {len(digits)} record(s), against mpmath", min(digits))


def _records(examiner: Examiner, subject: Subject) -> Iterator[Scene]:
    """A short record and a long one, at one value of the constants, so that a kernel is built once."""
    for scene in examiner.scenes_at_values[:1]:
        yield scene
        if not subject.formula.has(LogIntegral):
            rows = examiner.stage.rows(scene.constants | scene.unknowns, "moderate", LONG)
            yield Scene(scene.constants, scene.unknowns, tuple(rows), scene.later)
