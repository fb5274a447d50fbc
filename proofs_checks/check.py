"""`check`: every obligation of a model or a detector, proved or checked by a second road."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from birdsall.derive.records import Derivation, Ratio
from birdsall.proofs_checks.obligations.bayes import Bayes
from birdsall.proofs_checks.obligations.claims import claim_tasks
from birdsall.proofs_checks.obligations.cross import CrossChecks
from birdsall.proofs_checks.obligations.identity import Examiner
from birdsall.proofs_checks.obligations.kernels import Subject, kernel_tasks
from birdsall.proofs_checks.obligations.pair import is_difference, pair_examiner
from birdsall.proofs_checks.outcome import SECONDS, Outcome, Report, Task
from birdsall.proofs_checks.refute import ORDER, recomputed, refute
from birdsall.proofs_checks.screen import model_tasks

__all__ = ["Report", "check", "check_pair"]


def check(derivation: Derivation, kernels: bool = True, seconds: float = SECONDS) -> Report:
    """The report on one hypothesis. `seconds` limits each obligation; `kernels=False` leaves the compilers out."""
    return Report.of(f"{derivation.spec.name}: {derivation.verdict}", tasks(derivation, kernels), seconds)


def check_pair(
    ratio: Ratio, signal: Derivation, noise: Derivation, kernels: bool = True, seconds: float = SECONDS
) -> Report:
    """Each hypothesis's obligations, and then those of the likelihood ratio and its kernels."""
    waiting = [
        replace(task, name=f"{label}: {task.name}")
        for label, side in (("signal", signal), ("noise", noise))
        for task in tasks(side, kernels=False)
    ]
    examiner = pair_examiner(ratio, signal, noise)
    name = "Eq. 39" if "reweighted" in (signal.verdict, noise.verdict) else "Eq. 21"
    attempt = partial(is_difference, examiner, ratio, signal, noise)
    waiting.append(Task(name, "the log likelihood ratio is the difference of the log evidences", attempt))
    if kernels:
        waiting += kernel_tasks(examiner, Subject(ratio.log_lr, ratio.statistics, ratio.rows))
    return Report.of(f"{signal.spec.name} against {noise.spec.name}", waiting, seconds)


def tasks(derivation: Derivation, kernels: bool = True) -> Iterator[Task]:
    spec, factorisation, formulas = derivation.spec, derivation.factorisation, derivation.formulas
    yield from model_tasks(derivation, thorough=True)
    if factorisation is None or formulas is None:
        yield from _refutation(derivation)
        yield from claim_tasks(derivation, Examiner(spec))
        return
    bayes = Bayes(spec, factorisation, formulas)
    yield from bayes.tasks()
    yield from CrossChecks(bayes.examiner, factorisation, formulas).tasks()
    if kernels:
        subject = Subject(formulas.inline(formulas.log_evidence), factorisation.statistics, factorisation.rows)
        yield from kernel_tasks(bayes.examiner, subject)
    yield from claim_tasks(derivation, bayes.examiner)


def _refutation(derivation: Derivation) -> Iterator[Task]:
    statement = f"the density is no exponential family of order {ORDER} or less"
    if (witness := refute(derivation)) is None:
        yield Task("verdict", f"a conjugate prior exists, or {statement}", partial(Outcome, "undecided", derivation.reason))
        return
    detail = f"Arb encloses the determinant in {witness.determinant}"
    yield Task("refutation", statement, partial(Outcome, "proved", detail))
    yield Task("witness", "mpmath finds the same determinant", partial(recomputed, witness, derivation.spec))
