"""The obligations of a likelihood ratio whose hypotheses hold arrays."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from birdsall.derive.nodes import LogIntegral
from birdsall.derive.records import Derivation, Ratio
from birdsall.numeric.formulas.evaluate import evaluate
from birdsall.proofs_checks.obligations.kernels import PROMISED_DIGITS, TOLERANCE
from birdsall.proofs_checks.outcome import Outcome, Task, relative_gap
from birdsall.proofs_checks.shapes.examples import ROWS, by_kernels, mismatch
from birdsall.proofs_checks.shapes.points import ArraySampler, exactly, small_sizes, totals, value_of


def array_pair_tasks(ratio: Ratio, signal: Derivation, noise: Derivation) -> Iterator[Task]:
    statement = "the kernels' ln l is the difference of the log evidences in mpmath, at dimensions 1 to 3"
    yield Task("Eq. 21", statement, partial(_is_difference, ratio, signal, noise))


def _is_difference(ratio: Ratio, signal: Derivation, noise: Derivation) -> Outcome:
    if ratio.log_lr.has(LogIntegral):
        return Outcome("undecided", "the ratio holds a numerical integral")
    for step in range(3):
        sampler, sizes = ArraySampler(step), small_sizes(noise.spec, step) | small_sizes(signal.spec, step)
        constants = sampler.point(ratio.constants, sizes)
        rows = [sampler.point(ratio.rows, constants) for _ in range(ROWS)]
        evidences = []
        for side, names in ((signal, ratio.signal_names), (noise, ratio.noise_names)):
            assert side.factorisation is not None and side.formulas is not None
            own = {symbol: constants[names[symbol]] for symbol in side.spec.constants}
            own_rows = [{column: row[names[column]] for column in side.spec.columns} for row in rows]
            given = exactly(own) | totals(side.factorisation.statistics, own, own_rows)
            evidences.append(value_of(side.formulas.inline(side.formulas.log_evidence), given))
        found, wanted = (
            evaluate(ratio.log_lr, by_kernels(ratio, constants, rows)),
            evidences[0] - evidences[1],
        )
        if not relative_gap(found, wanted) <= TOLERANCE:
            return mismatch(found, wanted, constants)
    return Outcome("checked numerically", "at one point for each dimension", PROMISED_DIGITS)
