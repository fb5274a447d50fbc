"""The kernels that compute a formula, each against mpmath on the same records."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from sympy.logic.boolalg import Boolean

from birdsall.derive.errors import AccuracyError, DataError, ModelError
from birdsall.derive.nodes import LogIntegral, Statistic
from birdsall.derive.records import Domains, Ratio
from birdsall.numeric.primary.processor import Primary
from birdsall.numeric.primary.readout import Readout
from birdsall.proofs_checks.obligations.hypothesis import Hypothesis
from birdsall.proofs_checks.obligations.identity import Examiner
from birdsall.proofs_checks.obligations.scenes import Scene
from birdsall.proofs_checks.outcome import LeftOut, Outcome, Task, digits_of, relative_gap
from birdsall.proofs_checks.reference.arithmetic import UNDEFINED, Number

PROMISED_DIGITS, MOST_DIGITS = 10, 15
TOLERANCE = 10.0**-PROMISED_DIGITS
SHORT, LONG = 9, 301  # rows: one turn of a vector loop or many, and some left over

Values = Mapping[sp.Symbol, float]
Data = Mapping[str, NDArray[np.float64]]
Kernel = Callable[[Data], Mapping[int, float]]  # gives the value after each of some numbers of rows


@dataclass(frozen=True)
class Subject:
    """A formula in statistics, as the kernels are given it."""

    formula: sp.Expr
    statistics: Sequence[Statistic]
    rows: Domains
    proper_when: Boolean = sp.true

    @classmethod
    def of_evidence(cls, side: Hypothesis) -> Subject:
        evidence, proper_when = map(
            side.formulas.inline, (side.formulas.log_evidence, side.formulas.proper_when)
        )
        return cls(evidence, side.factorisation.statistics, side.factorisation.rows, proper_when)

    @classmethod
    def of_ratio(cls, ratio: Ratio) -> Subject:
        return cls(ratio.log_lr, ratio.statistics, ratio.rows, ratio.proper_when)


def kernel_tasks(examiner: Examiner, subject: Subject, of_detector: bool = False) -> Iterator[Task]:
    builders = {"small": (small, "ball arithmetic"), "compiled": (compiled, "the compiled pass")}
    builders |= {"running": (running, "the compiled running output")} if of_detector else {}
    for name, (build, words) in builders.items():
        yield Task(f"{name} kernel", f"{words} matches mpmath", partial(agrees, examiner, subject, build))


def _readout(subject: Subject, values: Values, compiled: bool) -> Readout:
    primary = Primary(subject.statistics, subject.rows, values, compiled)
    if compiled and not primary.can_compile:
        raise LeftOut(
            "the compiler lacks a function that the statistics use, so ball arithmetic does all the work"
        )
    return Readout(primary, subject.formula, {subject.proper_when: "the evidence diverges"}, TOLERANCE)


def _size(data: Data) -> int:
    return len(next(iter(data.values())))


def small(subject: Subject, values: Values) -> Kernel:
    readout = _readout(subject, values, compiled=False)
    return lambda data: {_size(data): readout.each(data)}


def compiled(subject: Subject, values: Values) -> Kernel:
    return partial(_filled, _readout(subject, values, compiled=True), False)


def running(subject: Subject, values: Values) -> Kernel:
    return partial(_filled, _readout(subject, values, compiled=True), True)


def _filled(readout: Readout, after_each_row: bool, data: Data) -> dict[int, float]:
    """What the compiled kernels vouch for by themselves, with nothing made up by ball arithmetic."""
    from birdsall.numeric.compiled.jobs import fill

    primary, size = readout.primary, _size(data)
    out = np.empty(size if after_each_row else ())
    fill(readout, primary.columns(data), out, primary.empty if after_each_row else None)
    found = {count: out[count - 1] for count in (size // 2 + 1, size)} if after_each_row else {size: out[()]}
    return {count: float(value) for count, value in found.items() if not np.isnan(value)}


def agrees(
    examiner: Examiner,
    subject: Subject,
    build: Callable[[Subject, Values], Kernel],
    reference: sp.Expr | None = None,
) -> Outcome:
    """The kernel against mpmath's value of `reference`, which by default is the kernel's own formula."""
    reference, digits, kernel = subject.formula if reference is None else reference, [], None
    for record in _records(examiner, subject):
        data = {column.name: np.array([row[column] for row in record.rows]) for column in record.rows[0]}
        unknowns = {s: value for s, value in record.unknowns.items() if s in subject.formula.free_symbols}
        try:
            kernel = kernel or build(subject, record.constants | unknowns)
            results = kernel(data)
        except (DataError, ModelError) as error:
            return Outcome("failed", f"it refuses {_place(record, subject)}: {error}")
        for count, found in results.items():
            scene = replace(record, rows=record.rows[:count])
            if (expected := _expected(examiner, scene, reference)) is None:
                continue
            gap, slack = relative_gap(float(found), expected), examiner.calculator.error
            if not gap <= TOLERANCE + 10 * slack:
                fault = f"it gives {float(found)!r}, not {float(expected)!r}"
                return Outcome("failed", f"{fault}, at {_place(scene, subject)}")
            digits.append(digits_of(max(gap, slack), MOST_DIGITS))
    if not digits:
        return Outcome("undecided", "no record was found on which both the kernel and mpmath give a value")
    return Outcome("checked numerically", f"on {len(digits)} record(s), against mpmath", min(digits))


def _place(scene: Scene, subject: Subject) -> str:
    words = scene.described(subject.formula)
    return words if len(scene.rows) < 10 else f"{words[:200]} ... ({len(scene.rows)} rows)"


def _expected(examiner: Examiner, scene: Scene, formula: sp.Expr) -> Number | None:
    examiner.calculator.error = 0.0
    with suppress(*UNDEFINED, AccuracyError):
        return scene.value(formula, examiner.calculator) if examiner.is_proper(scene) else None
    return None


def _records(examiner: Examiner, subject: Subject) -> Iterator[Scene]:
    """A short record and a long one, at one value of the constants, so that a kernel is built once."""
    for scene in examiner.scenes_at_values[:1]:
        yield examiner.lengthened(scene, SHORT)
        if not subject.formula.has(LogIntegral):
            yield examiner.lengthened(scene, LONG)
