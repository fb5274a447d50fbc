"""`check`: every obligation of a model or a detector, proved or checked by a second road."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Literal

from birdsall.derive.errors import ModelError
from birdsall.derive.records import Derivation, Ratio
from birdsall.proofs_checks.obligations.bayes import Bayes
from birdsall.proofs_checks.obligations.claims import claim_tasks
from birdsall.proofs_checks.obligations.cross import CrossChecks
from birdsall.proofs_checks.obligations.exports import export_tasks
from birdsall.proofs_checks.obligations.identity import Examiner
from birdsall.proofs_checks.obligations.kernels import Subject, kernel_tasks
from birdsall.proofs_checks.obligations.pair import is_difference, pair_examiner
from birdsall.proofs_checks.outcome import SECONDS, LeftOut, Outcome, Report, Task
from birdsall.proofs_checks.refute import ORDER, recomputed, refute
from birdsall.proofs_checks.screen import holds_arrays, model_tasks
from birdsall.proofs_checks.shapes.bayes import ArrayBayes
from birdsall.proofs_checks.shapes.pair import pair_tasks

__all__ = ["Kernels", "Report", "check", "check_pair"]

Kernels = Literal["none", "usual", "all"]

# By the end of a task's name. JAX takes seconds to start.
_NOT_RUN: dict[str, tuple[str, ...]] = {"none": (" kernel",), "usual": ("jax kernel",), "all": ()}


def check(derivation: Derivation, kernels: Kernels = "usual", seconds: float = SECONDS) -> Report:
    """The report on one hypothesis. `seconds` limits each obligation."""
    title = f"{derivation.spec.name}: {derivation.verdict}"
    return Report.of(title, _chosen(tasks(derivation), kernels), seconds)


def check_pair(
    ratio: Ratio, signal: Derivation, noise: Derivation, kernels: Kernels = "usual", seconds: float = SECONDS
) -> Report:
    """Each hypothesis's obligations, and then those of the likelihood ratio and its kernels."""
    own = [
        replace(task, name=f"{label}: {task.name}")
        for label, side in (("signal", signal), ("noise", noise))
        for task in tasks(side)
        if not task.name.endswith(" kernel")
    ]
    shared = (pair_tasks if holds_arrays(signal) or holds_arrays(noise) else _ratio_tasks)(
        ratio, signal, noise
    )
    return Report.of(
        f"{signal.spec.name} against {noise.spec.name}", _chosen([*own, *shared], kernels), seconds
    )


def tasks(derivation: Derivation) -> Iterator[Task]:
    spec, factorisation, formulas = derivation.spec, derivation.factorisation, derivation.formulas
    yield from model_tasks(derivation, thorough=True)
    if factorisation is None or formulas is None:
        yield from _refutation(derivation)
        yield from () if holds_arrays(derivation) else claim_tasks(derivation, Examiner(spec))
    elif holds_arrays(derivation):
        yield from ArrayBayes(derivation).tasks()
    else:
        bayes = Bayes(spec, factorisation, formulas)
        evidence, proper_when = map(formulas.inline, (formulas.log_evidence, formulas.proper_when))
        yield from bayes.tasks(derivation.verdict == "conjugate")
        yield from CrossChecks(bayes.examiner, factorisation, formulas).tasks()
        yield from kernel_tasks(
            bayes.examiner, Subject(evidence, factorisation.statistics, factorisation.rows, proper_when)
        )
        yield from export_tasks(bayes.examiner, (derivation, {}))
        yield from claim_tasks(derivation, bayes.examiner)


def _ratio_tasks(ratio: Ratio, signal: Derivation, noise: Derivation) -> Iterator[Task]:
    examiner = pair_examiner(ratio, signal, noise)
    name = "Eq. 39" if "reweighted" in (signal.verdict, noise.verdict) else "Eq. 21"
    yield Task(
        name,
        "ln l is the difference of the log evidences",
        partial(is_difference, examiner, ratio, signal, noise),
    )
    subject = Subject(ratio.log_lr, ratio.statistics, ratio.rows, ratio.proper_when)
    yield from kernel_tasks(examiner, subject, of_detector=True)
    yield from export_tasks(examiner, (signal, ratio.signal_names), (noise, ratio.noise_names))


def _refutation(derivation: Derivation) -> Iterator[Task]:
    statement = f"the density is no exponential family of order {ORDER} or less"
    if (witness := refute(derivation)) is None:
        yield Task(
            "verdict",
            f"a conjugate prior exists, or {statement}",
            partial(Outcome, "undecided", derivation.reason),
        )
        return
    yield Task(
        "refutation",
        statement,
        partial(Outcome, "proved", f"Arb encloses the determinant in {witness.determinant}"),
    )
    yield Task("witness", "mpmath finds the same determinant", partial(recomputed, witness, derivation.spec))


def _chosen(waiting: Iterable[Task], kernels: Kernels) -> Iterator[Task]:
    def not_asked() -> Outcome:
        raise LeftOut("--kernels all runs every kernel")

    if kernels not in _NOT_RUN:
        raise ModelError(f"kernels must be one of {', '.join(map(repr, _NOT_RUN))}, not {kernels!r}")
    return (
        replace(task, attempt=not_asked) if task.name.endswith(_NOT_RUN[kernels]) else task
        for task in waiting
    )
