"""Cross-checks: the derived formulas against mpmath on the density and the prior as the user wrote them."""

from collections.abc import Iterator, Sequence

import sympy as sp

from birdsall.derive.records import Factorisation, Formulas, Spec
from birdsall.proofs_checks.obligations.identity import Examiner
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
    return calculator.log_integral(sp.Mul(spec.prior, *factors), spec.unknown, point) - _log_mass(
        spec, point, calculator
    )


def _log_mass(spec: Spec, constants: Point, calculator: Integrator) -> Number:
    return (
        calculator.log_integral(spec.prior, spec.unknown, constants)
        if spec.prior_key == "prior_kernel"
        else 0
    )


class CrossChecks:
    def __init__(self, examiner: Examiner, factorisation: Factorisation, formulas: Formulas) -> None:
        self.examiner, self.spec, self.calculator = examiner, examiner.spec, examiner.calculator
        self.count, self.formulas = factorisation.statistics[0], formulas
        self.size = dimensions(self.spec.unknown)

    def tasks(self) -> Iterator[Task]:
        if self.spec.unknown:
            yield Task(
                "Bayes' rule at points",
                "posterior and evidence match the density, row by row",
                self.at_points,
            )
        yield Task("Eq. 12", "the evidence matches direct integration", self.evidence)
        if self.size <= 1:
            yield Task("Eq. 8", "the predictive matches direct integration", self.predictive)

    def at_points(self) -> Outcome:
        """Eqs. 14 and 15 together. The prior's constant cancels here, and is the business of Eq. 12."""
        formulas, count = self.formulas, self.count
        log_likelihood = type(count)("ln f", sp.log(self.spec.density, evaluate=False))
        if self.spec.prior_key == "prior_kernel":
            return self.examiner.compare(
                formulas.log_evidence + formulas.log_posterior - formulas.log_prior, log_likelihood
            )
        joint = log_likelihood + sp.log(self.spec.prior, evaluate=False)
        return self.examiner.compare(formulas.log_evidence + formulas.log_posterior, joint)

    def evidence(self) -> Outcome:
        if self.size > MOST_DIMENSIONS:
            raise LeftOut(f"direct integration stops at {MOST_DIMENSIONS} unknowns")
        formula = self.examiner.inline(self.formulas.log_evidence)

        def measure(scene: Scene) -> tuple[Number, Number]:
            expected = log_evidence(self.spec, scene.constants, scene.rows, self.calculator)
            return scene.value(formula, self.calculator), expected

        return self.examiner.measured(measure, self._scenes(), 1, formula, self.count)

    def predictive(self) -> Outcome:
        formula = self.examiner.inline(self.formulas.log_predictive)

        def measure(scene: Scene) -> tuple[Number, Number]:
            records = ((*scene.rows, scene.later[0]), scene.rows)
            after, before = (
                log_evidence(self.spec, scene.constants, rows, self.calculator) for rows in records
            )
            return scene.value(formula, self.calculator), after - before

        return self.examiner.measured(measure, self._scenes(), 1, formula, self.count)

    def _scenes(self) -> list[Scene]:
        """Doubles cannot hold every scale, so nested integrals are tried first at moderate constants."""
        examiner = self.examiner
        if self.size < 2 or self.spec.prior_key == "prior_kernel":
            return examiner.scenes_at_values
        return [
            *examiner.stage.scenes([("gentle", 3), ("gentle", 4)], examiner.is_proper),
            *examiner.scenes_at_values,
        ]
