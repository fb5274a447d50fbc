"""Section 5 of the 1968 report: any prior, from the natural prior's statistics (Eqs. 25-39).

The general forms are proved for arbitrary functions, from Bayes' rule and the linearity of the integral.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import sympy as sp

from birdsall.derive.nodes import LogIntegral
from birdsall.proofs_checks.obligations.kernels import Subject, agrees, small
from birdsall.proofs_checks.obligations.scenes import Scene
from birdsall.proofs_checks.outcome import Outcome
from birdsall.proofs_checks.reports.birdsall_1968.hypotheses import (
    ERLANG,
    EXPONENTIAL,
    Receiver,
    appendix_b,
    hypothesis,
)
from birdsall.proofs_checks.reports.birdsall_1968.judge import proved, row
from birdsall.proofs_checks.reports.row import Row

_NATURAL_PRIORS = ((2.0, 3.0, 1.5, 2.5), (0.25, 7.0, 9.0, 0.5))  # alpha1, alpha2, beta1, beta2


@dataclass(frozen=True)
class General:
    """One hypothesis, whose likelihood f, natural prior q and wanted prior are arbitrary functions."""

    theta: sp.Symbol

    def function(self, name: str) -> sp.Expr:
        return sp.Function(f"{name}_{self.theta}")(self.theta)

    def integral(self, integrand: sp.Expr) -> sp.Expr:
        """An opaque symbol for the integral, with constant factors outside: only linearity is assumed."""
        constant, varying = sp.cancel(integrand).as_independent(self.theta, as_Add=False)
        return constant * sp.Symbol(f"integral of {varying}")

    def evidence(self, prior: str) -> sp.Expr:  # Eq. 12
        return self.integral(self.function(prior) * self.function("f"))

    def posterior(self, prior: str) -> sp.Expr:  # Eq. 14, which is Bayes' rule
        return self.function(prior) * self.function("f") / self.evidence(prior)

    @property
    def r(self) -> sp.Expr:
        return self.function("wanted") / self.function("q")

    @property
    def modifier(self) -> sp.Expr:
        return self.integral(self.r * self.posterior("q"))


def same(left: sp.Expr, right: sp.Expr) -> Outcome:
    difference = sp.cancel(left - right)
    return Outcome("proved") if difference == 0 else Outcome("failed", f"the difference is {difference}")


def rows() -> Iterator[Row]:
    one, signal, noise = (General(sp.Symbol(name)) for name in ("theta", "psi", "eta"))
    q, f, q_after = one.function("q"), one.function("f"), one.posterior("q")
    wanted, general = one.function("wanted"), partial(proved, how="proved for arbitrary f, q and r")
    proofs = same(one.r * q, wanted), same(one.integral(one.r * q), one.integral(wanted))
    yield general("25", "any prior is r q, wherever q is positive", *proofs)
    proof = same(one.posterior("wanted"), one.r * q_after / one.modifier)
    yield general("26", "its posterior is r q(T) over its integral", proof)
    proof = same(one.evidence("wanted"), one.evidence("q") * one.modifier)
    yield general("35", "its evidence is f1(X) times that integral", proof)
    proof = same(one.evidence("wanted"), q / q_after * one.modifier * f)
    yield general("36", "the same, with Eq. 15 for f1(X)", proof)
    natural, ratio = (signal.evidence(prior) / noise.evidence(prior) for prior in ("q", "wanted"))
    proof = same(ratio, natural * signal.modifier / noise.modifier)
    yield general("37-39", "l is the natural l times a ratio of two integrals", proof)
    yield _independence()


def _independence() -> Row:
    """Appendix B with a log-normal prior on psi and a half-Cauchy prior on eta."""
    natural = appendix_b()
    wanted = Receiver(
        hypothesis(ERLANG, "psi", "exp(-log(psi)^2/2)/(psi*sqrt(2*pi))"),
        hypothesis(EXPONENTIAL, "eta", "2/(pi*(1 + eta^2))"),
    )
    proofs, eq_39 = [], natural.ratio.log_lr
    for sign, start, goal in ((1, natural.signal, wanted.signal), (-1, natural.noise, wanted.noise)):
        log_integrand = goal.formulas.log_prior - start.formulas.log_prior + start.formulas.log_posterior
        # The right side holds no natural hyperparameter.
        proofs.append(
            start.examiner.holds([(start.formulas.log_evidence + log_integrand, goal.log_joint)], "")
        )
        (unknown,) = start.spec.unknown
        eq_39 += sign * LogIntegral(start.examiner.inline(log_integrand), (unknown, 0, sp.oo))
    examiner, ratio = wanted.examiner, wanted.ratio
    hyper = [*natural.noise.spec.hyper, *natural.signal.spec.hyper]
    numbers = [agrees(examiner, Subject.of_ratio(ratio), small)]
    for values in _NATURAL_PRIORS:
        formula = eq_39.xreplace(dict(zip(hyper, map(sp.Rational, values), strict=True)))
        by_eq_39 = partial(Scene.value, formula=formula, calculator=examiner.calculator)
        numbers.append(examiner.matches(ratio.log_lr, by_eq_39, examiner.scenes_at_values))
    how = "proved; kernel, and two natural priors by mpmath"
    return row("39 on B", "the natural prior that was used does not matter", how, proofs, numbers)
