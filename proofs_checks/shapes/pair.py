"""The obligations of a likelihood ratio whose hypotheses hold arrays."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from birdsall.derive.nodes import LogIntegral
from birdsall.derive.records import Derivation, Ratio
from birdsall.numeric.formulas.evaluate import evaluate
from birdsall.numeric.shapes.primary import primary_for
from birdsall.proofs_checks.outcome import Outcome, Task
from birdsall.proofs_checks.shapes.points import (
    ROWS,
    ArraySampler,
    described,
    exactly,
    small_sizes,
    totals,
    value_of,
)


def pair_tasks(ratio: Ratio, signal: Derivation, noise: Derivation) -> Iterator[Task]:
    statement = "the kernels' ln l is the difference of the log evidences in mpmath, at dimensions 1 to 3"
    yield Task("Eq. 21", statement, partial(_is_difference, ratio, signal, noise))


def _is_difference(ratio: Ratio, signal: Derivation, noise: Derivation) -> Outcome:
    if ratio.log_lr.has(LogIntegral):
        return Outcome("undecided", "the ratio holds a numerical integral")
    for step in range(3):
        sampler = ArraySampler(step)
        constants = sampler.point(
            ratio.constants, small_sizes(noise.spec, step) | small_sizes(signal.spec, step)
        )
        rows = [sampler.point(ratio.rows, constants) for _ in range(ROWS)]
        evidences = []
        for side, names in ((signal, ratio.signal_names), (noise, ratio.noise_names)):
            assert side.factorisation is not None and side.formulas is not None
            own = {symbol: constants[names[symbol]] for symbol in side.spec.constants}
            own_rows = [{column: row[names[column]] for column in side.spec.columns} for row in rows]
            given = exactly(own) | totals(side.factorisation.statistics, own, own_rows)
            evidences.append(value_of(side.formulas.inline(side.formulas.log_evidence), given))
        primary = primary_for(ratio.statistics, ratio.rows, constants)
        state = primary.add(primary.empty, {s.name: np.array([row[s] for row in rows]) for s in ratio.rows})
        found, wanted = (
            evaluate(ratio.log_lr, {**constants, **state.values}),
            float(evidences[0] - evidences[1]),
        )
        if not abs(found - wanted) <= 1e-10 * max(1, abs(wanted)):
            return Outcome("failed", f"{found!r} against {wanted!r}, at {described(constants)}")
    return Outcome("checked numerically", "at one point for each dimension", 10)
