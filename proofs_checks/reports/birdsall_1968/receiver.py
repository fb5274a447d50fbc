"""Sections 2 to 4 of the 1968 report (Eqs. 1-23 and Fig. 3), on the hypotheses of its appendices."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import sympy as sp

from birdsall.derive.nodes import Statistic
from birdsall.proofs_checks.obligations.bayes import cancellation, closure
from birdsall.proofs_checks.obligations.cross import evidence_by_integration, log_evidence
from birdsall.proofs_checks.obligations.hypothesis import Hypothesis
from birdsall.proofs_checks.obligations.kernels import Subject, agrees, running
from birdsall.proofs_checks.obligations.scenes import Later, Scene
from birdsall.proofs_checks.outcome import Outcome
from birdsall.proofs_checks.reference.arithmetic import Number
from birdsall.proofs_checks.reference.line import roots
from birdsall.proofs_checks.reports.birdsall_1968.hypotheses import (
    Receiver,
    appendix_a,
    appendix_b,
    appendix_b_known,
)
from birdsall.proofs_checks.reports.birdsall_1968.judge import checked, proved, row
from birdsall.proofs_checks.reports.row import Row

_QUADRATURE = "mpmath quadrature"


def rows() -> Iterator[Row]:
    yield from _definitions()
    yield from _increments()
    yield from _reproducing()
    both = appendix_b()
    statement = "ln l is the sum of its rows' conditional ln l"
    yield checked("23", statement, "mpmath, row by row", _against(both, _by_predictives))
    statement = "l at psi*, eta*, where h and g do not move, is exact"
    crossings = (_against(both, partial(_by_crossings, choose)) for choose in (min, max))
    yield checked("Fig. 3", statement, "mpmath, at both roots of each row", *crossings)


def _against(receiver: Receiver, reference: Callable[[Receiver, Scene], Number]) -> Outcome:
    """The derived ln l against another way of computing it."""
    examiner = receiver.examiner
    return examiner.matches(receiver.ratio.log_lr, partial(reference, receiver), examiner.scenes_at_values)


def _by_definition(receiver: Receiver, scene: Scene) -> Number:
    given = scene.constants, scene.rows, receiver.examiner.calculator
    return log_evidence(receiver.signal.spec, *given) - log_evidence(receiver.noise.spec, *given)


def _by_average_ratio(receiver: Receiver, scene: Scene) -> Number:
    ratio = replace(receiver.signal.spec, density=receiver.signal.spec.density / receiver.noise.spec.density)
    return log_evidence(ratio, scene.constants, scene.rows, receiver.examiner.calculator)


def _definitions() -> Iterator[Row]:
    both, known = appendix_b(), appendix_b_known()
    yield checked("1", "l = f(x|SN)/f(x|N)", "mpmath, on the densities", _against(known, _by_definition))
    yield checked("2", "f(x|SN) is an average over psi", _QUADRATURE, evidence_by_integration(both.signal))
    known_noise = _against(Receiver(both.signal, known.noise), _by_average_ratio)
    yield checked("3", "in known noise, l is an average of ratios", _QUADRATURE, known_noise)
    averages = evidence_by_integration(both.noise), _against(both, _by_definition)
    yield checked("4", "f(x|N) is an average, and l a ratio of averages", _QUADRATURE, *averages)


def _later(formula: sp.Expr) -> sp.Expr:
    return formula.xreplace({item: Later.of(item) for item in formula.atoms(Statistic)})


def _gained(formula: sp.Expr) -> sp.Expr:
    """What the later rows add to a formula in the statistics."""
    return formula.xreplace({item: item + Later.of(item) for item in formula.atoms(Statistic)}) - formula


def _increments() -> Iterator[Row]:
    both = appendix_b()
    examiner, ratio = both.examiner, both.ratio
    nothing = ratio.log_lr.xreplace({item: item.empty for item in ratio.statistics})
    yield proved("5", "X(0, 0) is the a priori state: l = 1", examiner.holds([(nothing, sp.S.Zero)], ""))
    restarted = _later(ratio.log_lr).xreplace({step.before: step.after for step in ratio.update})
    proof = examiner.holds([(restarted, _gained(ratio.log_lr))], "")
    yield proved("6", "an increment's l, from updated priors, is l(T2)/l(T1)", proof)
    kernel, how = agrees(examiner, Subject.of_ratio(ratio), running), "proved; running kernel against mpmath"
    yield row("7", "l(T2) = l(T1) times the increment's l", how, [proof], [kernel])


def _prior_change(side: Hypothesis) -> sp.Expr:
    """ln of the posterior at T1 over the posterior at T2."""
    return -_gained(side.examiner.inline(side.formulas.log_posterior))


def _reproducing() -> Iterator[Row]:
    one, both = appendix_a(), appendix_b()
    integrated, sides = evidence_by_integration(one), (one, both.signal, both.noise)
    yield checked("12", "f(X) is the integral of prior times likelihood", _QUADRATURE, integrated)
    yield proved("14", "q(T) = q(0) f(X|theta)/f(X)", *map(closure, sides))
    yield proved("15", "f(X) = q(0) f(X|theta)/q(T), for any theta", *map(cancellation, sides))
    for equation, side, statement in (("19", both.noise, "N, by g"), ("20", both.signal, "SN, by h")):
        gained = _gained(side.examiner.inline(side.formulas.log_evidence))
        by_report = _prior_change(side) + _later(side.factorisation.log_likelihood)
        proof = side.examiner.holds([(gained, by_report)], "")
        yield proved(equation, f"an increment's evidence under {statement}", proof)
    examiner, signal, noise = both.examiner, both.signal, both.noise
    own = dict(zip((*signal.spec.unknown, *noise.spec.unknown), examiner.spec.unknown, strict=True))
    conditional = signal.factorisation.log_likelihood - noise.factorisation.log_likelihood
    eq_21 = _prior_change(signal) - _prior_change(noise) + _later(conditional)
    proof = examiner.holds([(_gained(both.ratio.log_lr), eq_21.xreplace(own))], "")
    yield proved("21", "an increment's l, at any psi and eta", proof)
    h, g = (
        side.examiner.inline(side.formulas.log_posterior) - side.formulas.log_prior
        for side in (signal, noise)
    )
    proof = examiner.holds([(both.ratio.log_lr, (conditional - h + g).xreplace(own))], "")
    yield proved("22", "ln l at any fixed psi and eta (Fig. 2)", proof)


def _steps(scene: Scene) -> Iterator[Scene]:
    """Each row, as the one that comes after those before it."""
    for index in range(len(scene.rows)):
        yield replace(scene, rows=scene.rows[:index], later=scene.rows[index : index + 1])


def _by_predictives(receiver: Receiver, scene: Scene) -> Number:
    signal, noise = (
        side.examiner.inline(side.formulas.log_predictive) for side in (receiver.signal, receiver.noise)
    )
    return sum(step.value(signal - noise, receiver.examiner.calculator) for step in _steps(scene))


def _by_crossings(choose: Callable[..., Number], receiver: Receiver, scene: Scene) -> Number:
    """The adaptive receiver, which takes one of the places where a row leaves the posterior as it was."""
    calculator = receiver.examiner.calculator

    def log_density(side: Hypothesis, step: Scene) -> Number:
        (unknown,), change = side.spec.unknown, _prior_change(side)
        fixed = step.values(change, calculator)
        function = calculator.function(change, fixed)
        crossing = choose(roots(lambda x: function({unknown: x}), 0, math.inf, calculator.arithmetic))
        return calculator.arithmetic.log(calculator.value(side.spec.density, fixed | {unknown: crossing}))

    return sum(
        log_density(receiver.signal, step) - log_density(receiver.noise, step) for step in _steps(scene)
    )
