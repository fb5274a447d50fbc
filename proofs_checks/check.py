"""`check`: every obligation of a model or a detector, proved or checked by a second road."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Literal, get_args

from birdsall.derive.errors import ModelError
from birdsall.derive.records import Derivation, Ratio
from birdsall.proofs_checks.obligations.bayes import bayes_tasks
from birdsall.proofs_checks.obligations.claims import claim_tasks
from birdsall.proofs_checks.obligations.cross import cross_tasks
from birdsall.proofs_checks.obligations.exports import export_tasks
from birdsall.proofs_checks.obligations.hypothesis import Hypothesis
from birdsall.proofs_checks.obligations.identity import Examiner
from birdsall.proofs_checks.obligations.kernels import Subject, kernel_tasks
from birdsall.proofs_checks.obligations.pair import pair_tasks
from birdsall.proofs_checks.outcome import SECONDS, LeftOut, Outcome, Report, Task, is_of_kernel
from birdsall.proofs_checks.reference.points import shown
from birdsall.proofs_checks.refute import ORDER, recomputed, refute
from birdsall.proofs_checks.screen import model_tasks
from birdsall.proofs_checks.shapes.bayes import ArrayBayes
from birdsall.proofs_checks.shapes.pair import array_pair_tasks

__all__ = ["Kernels", "Report", "check", "check_pair"]

Kernels = Literal["none", "usual", "all"]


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
        if not is_of_kernel(task.name)
    ]
    ratio_tasks = array_pair_tasks if signal.spec.holds_arrays or noise.spec.holds_arrays else pair_tasks
    title = f"{signal.spec.name} against {noise.spec.name}"
    return Report.of(title, _chosen([*own, *ratio_tasks(ratio, signal, noise)], kernels), seconds)


def tasks(derivation: Derivation) -> Iterator[Task]:
    spec = derivation.spec
    yield from model_tasks(spec, thorough=True)
    if derivation.factorisation is None or derivation.formulas is None:
        yield from _refutation(derivation)
        yield from () if spec.holds_arrays else claim_tasks(derivation, Examiner(spec))
    elif spec.holds_arrays:
        yield from ArrayBayes(derivation).tasks()
    else:
        side = Hypothesis(derivation)
        yield from bayes_tasks(side)
        yield from cross_tasks(side)
        yield from kernel_tasks(side.examiner, Subject.of_evidence(side))
        yield from export_tasks(side.examiner, (derivation, {}))
        yield from claim_tasks(derivation, side.examiner)


def _refutation(derivation: Derivation) -> Iterator[Task]:
    statement = f"the density is no exponential family of order {ORDER} or less"
    if (witness := refute(derivation)) is None:
        undecided = partial(Outcome, "undecided", derivation.reason)
        yield Task("verdict", f"a conjugate prior exists, or {statement}", undecided)
        return
    statement += f", at {shown(witness.sizes)}" if witness.sizes else ""
    proved = partial(Outcome, "proved", f"Arb encloses the determinant in {witness.determinant}")
    yield Task("refutation", statement, proved)
    yield Task("witness", "mpmath finds the same determinant", partial(recomputed, witness, derivation.spec))


def _chosen(waiting: Iterable[Task], kernels: Kernels) -> Iterator[Task]:
    def not_asked() -> Outcome:
        raise LeftOut("--kernels all runs every kernel")

    if kernels not in (choices := get_args(Kernels)):
        raise ModelError(f"kernels must be one of {', '.join(map(repr, choices))}, not {kernels!r}")
    for task in waiting:
        is_slow = task.name == "jax kernel"  # JAX takes seconds to start
        left_out = is_of_kernel(task.name) if kernels == "none" else kernels == "usual" and is_slow
        yield replace(task, attempt=not_asked) if left_out else task
