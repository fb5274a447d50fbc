"""Cross-checks: the derived formulas against mpmath on the density and the prior as the user wrote them."""

from collections.abc import Iterator, Sequence
from functools import partial

import sympy as sp

from birdsall.derive.nodes import Statistic
from birdsall.derive.records import Spec
from birdsall.proofs_checks.obligations.hypothesis import Hypothesis
from birdsall.proofs_checks.obligations.identity import Reference
from birdsall.proofs_checks.obligations.scenes import Scene
from birdsall.proofs_checks.outcome import LeftOut, Outcome, Task
from birdsall.proofs_checks.reference.arithmetic import Number
from birdsall.proofs_checks.reference.integrator import MOST_DIMENSIONS, Integrator, dimensions
from birdsall.proofs_checks.reference.points import Point


def log_evidence(spec: Spec, constants: Point, rows: Sequence[Point], calculator: Integrator) -> Number:
    """Eq. 12, straight from the model."""
    point, factors = dict(constants), []
    for index, row in enumerate(rows):
        own = {column: sp.Symbol(f"{column.name}[{index}]", **column.assumptions0) for column in spec.columns}
        point |= {own[column]: value for column, value in row.items()}
        factors.append(spec.density.xreplace(own))
        for column, domain in spec.observed.items():
            if not domain.free_symbols.isdisjoint(spec.unknown):
                factors.append(sp.Piecewise((1, domain.contains(column).xreplace(own)), (0, True)))
    if not spec.unknown:
        return sum(calculator.arithmetic.log(calculator.value(factor, point)) for factor in factors)
    log_joint = calculator.log_integral(sp.Mul(spec.prior, *factors), spec.unknown, point)
    if spec.prior_key == "prior_kernel":
        return log_joint - calculator.log_integral(spec.prior, spec.unknown, point)
    return log_joint


def cross_tasks(side: Hypothesis) -> Iterator[Task]:
    if side.spec.unknown:
        statement = "posterior and evidence match the density, row by row"
        yield Task("Bayes' rule at points", statement, partial(_at_points, side))
    yield Task("Eq. 12", "the evidence matches direct integration", partial(evidence_by_integration, side))
    if dimensions(side.spec.unknown) <= 1:
        yield Task("Eq. 8", "the predictive matches direct integration", partial(_predictive, side))


def _at_points(side: Hypothesis) -> Outcome:
    """Eqs. 14 and 15 together. The prior's constant cancels here, and is the business of Eq. 12."""
    spec, formulas = side.spec, side.formulas
    joint = formulas.log_evidence + formulas.log_posterior
    log_likelihood = Statistic("ln f", sp.log(spec.density, evaluate=False))
    if spec.prior_key == "prior_kernel":
        return side.examiner.compare(joint - formulas.log_prior, log_likelihood)
    return side.examiner.compare(joint, log_likelihood + sp.log(spec.prior, evaluate=False))


def evidence_by_integration(side: Hypothesis) -> Outcome:
    if dimensions(side.spec.unknown) > MOST_DIMENSIONS:
        raise LeftOut(f"direct integration stops at {MOST_DIMENSIONS} unknowns")
    return _matches(side, side.formulas.log_evidence, lambda scene: _integrated(side, scene, scene.rows))


def _predictive(side: Hypothesis) -> Outcome:
    def gain(scene: Scene) -> Number:
        return _integrated(side, scene, (*scene.rows, scene.later[0])) - _integrated(side, scene, scene.rows)

    return _matches(side, side.formulas.log_predictive, gain)


def _integrated(side: Hypothesis, scene: Scene, rows: Sequence[Point]) -> Number:
    return log_evidence(side.spec, scene.constants, rows, side.examiner.calculator)


def _matches(side: Hypothesis, formula: sp.Expr, reference: Reference) -> Outcome:
    examiner, scenes = side.examiner, []
    # Doubles cannot hold every scale, so nested integrals are tried first at moderate constants.
    if dimensions(side.spec.unknown) > 1 and side.spec.prior_key != "prior_kernel":
        scenes = list(examiner.stage.scenes([("gentle", 3), ("gentle", 4)], examiner.is_proper))
    count = side.factorisation.count  # so that a counterexample shows its rows
    return examiner.matches(formula, reference, [*scenes, *examiner.scenes_at_values], count)
