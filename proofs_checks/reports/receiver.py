"""Sections 2 to 4 of the 1968 report (Eqs. 1-23 and Fig. 3), on the hypotheses of its appendices."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import sympy as sp

from birdsall.derive.nodes import Statistic
from birdsall.proofs_checks.obligations.cross import CrossChecks, log_evidence
from birdsall.proofs_checks.obligations.kernels import Subject, agrees, running
from birdsall.proofs_checks.obligations.scenes import Later, Scene
from birdsall.proofs_checks.outcome import Outcome
from birdsall.proofs_checks.reference.arithmetic import Number
from birdsall.proofs_checks.reference.line import roots
from birdsall.proofs_checks.reports.appendix_models import (
    Hypothesis,
    Receiver,
    appendix_a,
    appendix_b,
    appendix_b_known,
    row,
)
from birdsall.proofs_checks.reports.row import Row

_QUADRATURE = "mpmath quadrature"


def rows() -> Iterator[Row]:
    yield from _definitions()
    yield from _increments()
    yield from _reproducing()
    both = appendix_b()
    statement = "ln l is the sum of its rows' conditional ln l"
    yield row("23", statement, "mpmath, row by row", [], [_against(both, _by_predictives)])
    statement = "l at psi*, eta*, where h and g do not move, is exact"
    yield row(
        "Fig. 3",
        statement,
        "mpmath, at both roots of each row",
        [],
        [_against(both, _by_crossings(end)) for end in (min, max)],
    )


def _against(receiver: Receiver, reference: Callable[[Receiver, Scene], Number]) -> Outcome:
    """The derived ln l against another way of computing it."""
    examiner, log_lr = receiver.examiner, receiver.ratio.log_lr

    def measure(scene: Scene) -> tuple[Number, Number]:
        return scene.value(log_lr, examiner.calculator), reference(receiver, scene)

    return examiner.measured(measure, examiner.scenes_at_values, 1, log_lr)


def _by_definition(receiver: Receiver, scene: Scene) -> Number:
    sides = (receiver.signal, receiver.noise)
    signal, noise = (
        log_evidence(side.spec, scene.constants, scene.rows, receiver.examiner.calculator) for side in sides
    )
    return signal - noise


def _by_average_ratio(receiver: Receiver, scene: Scene) -> Number:
    ratio = replace(receiver.signal.spec, density=receiver.signal.spec.density / receiver.noise.spec.density)
    return log_evidence(ratio, scene.constants, scene.rows, receiver.examiner.calculator)


def _integrated(side: Hypothesis) -> Outcome:
    return CrossChecks(side.examiner, side.factorisation, side.formulas).evidence()


def _definitions() -> Iterator[Row]:
    both, known = appendix_b(), appendix_b_known()
    yield row("1", "l = f(x|SN)/f(x|N)", "mpmath, on the densities", [], [_against(known, _by_definition)])
    yield row("2", "f(x|SN) is an average over psi", _QUADRATURE, [], [_integrated(both.signal)])
    known_noise = _against(Receiver(both.signal, known.noise), _by_average_ratio)
    yield row("3", "in known noise, l is an average of ratios", _QUADRATURE, [], [known_noise])
    averages = [_integrated(both.noise), _against(both, _by_definition)]
    yield row("4", "f(x|N) is an average, and l a ratio of averages", _QUADRATURE, [], averages)


def _later(formula: sp.Expr) -> sp.Expr:
    return formula.xreplace({item: Later.of(item) for item in formula.atoms(Statistic)})


def _gained(formula: sp.Expr) -> sp.Expr:
    """What the later rows add to a formula in the statistics."""
    return formula.xreplace({item: item + Later.of(item) for item in formula.atoms(Statistic)}) - formula


def _increments() -> Iterator[Row]:
    both = appendix_b()
    examiner, ratio = both.examiner, both.ratio
    nothing = ratio.log_lr.xreplace({item: item.empty for item in ratio.statistics})
    yield row(
        "5",
        "X(0, 0) is the a priori state: l = 1",
        "proved",
        [examiner.holds([(nothing, sp.S.Zero)], "")],
        [],
    )
    restarted = _later(ratio.log_lr).xreplace({step.before: step.after for step in ratio.update})
    proof = examiner.holds([(restarted, _gained(ratio.log_lr))], "")
    yield row("6", "an increment's l, from updated priors, is l(T2)/l(T1)", "proved", [proof], [])
    kernel = agrees(examiner, Subject(ratio.log_lr, ratio.statistics, ratio.rows), running)
    yield row(
        "7",
        "l(T2) = l(T1) times the increment's l",
        "proved; running kernel against mpmath",
        [proof],
        [kernel],
    )


def _prior_change(side: Hypothesis) -> sp.Expr:
    """ln of the posterior at T1 over the posterior at T2."""
    return -_gained(side.examiner.inline(side.formulas.log_posterior))


def _reproducing() -> Iterator[Row]:
    one, both = appendix_a(), appendix_b()
    yield row("12", "f(X) is the integral of prior times likelihood", _QUADRATURE, [], [_integrated(one)])
    sides = (one, both.signal, both.noise)
    yield row("14", "q(T) = q(0) f(X|theta)/f(X)", "proved", [side.bayes.closure() for side in sides], [])
    yield row(
        "15",
        "f(X) = q(0) f(X|theta)/q(T), for any theta",
        "proved",
        [side.bayes.cancellation() for side in sides],
        [],
    )
    for equation, side, statement in (("19", both.noise, "N, by g"), ("20", both.signal, "SN, by h")):
        by_report = _prior_change(side) + _later(side.factorisation.log_likelihood)
        proof = side.examiner.holds(
            [(_gained(side.examiner.inline(side.formulas.log_evidence)), by_report)], ""
        )
        yield row(equation, f"an increment's evidence under {statement}", "proved", [proof], [])
    examiner, signal, noise = both.examiner, both.signal, both.noise
    own = dict(zip((*signal.spec.unknown, *noise.spec.unknown), examiner.spec.unknown, strict=True))
    conditional = signal.factorisation.log_likelihood - noise.factorisation.log_likelihood
    eq_21 = _prior_change(signal) - _prior_change(noise) + _later(conditional)
    proof = examiner.holds([(_gained(both.ratio.log_lr), eq_21.xreplace(own))], "")
    yield row("21", "an increment's l, at any psi and eta", "proved", [proof], [])
    h, g = (
        side.examiner.inline(side.formulas.log_posterior) - side.formulas.log_prior
        for side in (signal, noise)
    )
    proof = examiner.holds([(both.ratio.log_lr, (conditional - h + g).xreplace(own))], "")
    yield row("22", "ln l at any fixed psi and eta (Fig. 2)", "proved", [proof], [])


def _steps(scene: Scene) -> Iterator[Scene]:
    """Each row, as the one that comes after those before it."""
    for index in range(len(scene.rows)):
        yield replace(scene, rows=scene.rows[:index], later=scene.rows[index : index + 1])


def _by_predictives(receiver: Receiver, scene: Scene) -> Number:
    signal, noise = (
        side.examiner.inline(side.formulas.log_predictive) for side in (receiver.signal, receiver.noise)
    )
    return sum(step.value(signal - noise, receiver.examiner.calculator) for step in _steps(scene))


def _by_crossings(choose: Callable[..., Number]) -> Callable[[Receiver, Scene], Number]:
    """The adaptive receiver, which takes one of the places where a row leaves the posterior as it was."""

    def log_lr(receiver: Receiver, scene: Scene) -> Number:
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

    return log_lr
