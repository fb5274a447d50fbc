"""The hypotheses of the 1968 appendices, in the report's notation: index 1 is a rate and index 2 a shape."""

from functools import cache, cached_property

import sympy as sp

from birdsall.derive.language.formula import parse_formula
from birdsall.derive.language.model import read_spec
from birdsall.derive.pipeline import derive
from birdsall.derive.records import Derivation, Factorisation, Formulas
from birdsall.derive.stages.ratio import likelihood_ratio
from birdsall.proofs_checks.obligations.bayes import Bayes
from birdsall.proofs_checks.obligations.claims import reductions
from birdsall.proofs_checks.obligations.identity import Examiner
from birdsall.proofs_checks.obligations.pair import pair_examiner
from birdsall.proofs_checks.outcome import Outcome
from birdsall.proofs_checks.reports.row import Row

POSITIVE = "(0, oo)"
EXPONENTIAL, ERLANG = "{0}*exp(-{0}*x)", "{0}^2*x*exp(-{0}*x)"
GAMMA = "{1}1^{1}2*{0}^({1}2 - 1)*exp(-{1}1*{0})/gamma({1}2)"


class Hypothesis:
    """A density of positive x with one parameter, which is known if no prior is given."""

    def __init__(self, density: str, parameter: str, prior: str | None = None, **values: float) -> None:
        keys = {
            "density": density.format(parameter),
            "observed": {"x": POSITIVE},
            "prior": prior,
            "values": values,
        }
        keys["unknown" if prior else "known"] = {parameter: POSITIVE}
        keys["hyper"] = dict.fromkeys(values, POSITIVE) if prior else None
        self.derivation: Derivation = derive(read_spec(keys))
        assert self.derivation.factorisation is not None and self.derivation.formulas is not None
        self.spec = self.derivation.spec
        self.factorisation: Factorisation = self.derivation.factorisation
        self.formulas: Formulas = self.derivation.formulas
        self.bayes = Bayes(self.spec, self.factorisation, self.formulas)
        self.examiner = self.bayes.examiner


class Receiver:
    """Two hypotheses, whose constants have different names and so keep them in the ratio."""

    def __init__(self, signal: Hypothesis, noise: Hypothesis) -> None:
        self.signal, self.noise = signal, noise
        self.ratio = likelihood_ratio(signal.derivation, noise.derivation)

    @cached_property
    def examiner(self) -> Examiner:
        return pair_examiner(self.ratio, self.signal.derivation, self.noise.derivation)


@cache
def appendix_a() -> Hypothesis:
    return Hypothesis(EXPONENTIAL, "theta", GAMMA.format("theta", "gamma"), gamma1=1.5, gamma2=2.5)


@cache
def appendix_b() -> Receiver:
    signal = Hypothesis(ERLANG, "psi", GAMMA.format("psi", "beta"), beta1=1.5, beta2=2.5)
    return Receiver(
        signal, Hypothesis(EXPONENTIAL, "eta", GAMMA.format("eta", "alpha"), alpha1=2.0, alpha2=3.0)
    )


@cache
def appendix_b_known(psi: float = 0.75, eta: float = 1.25) -> Receiver:
    return Receiver(Hypothesis(ERLANG, "psi", psi=psi), Hypothesis(EXPONENTIAL, "eta", eta=eta))


def printed(formula: str, examiner: Examiner, count: sp.Symbol) -> sp.Expr:
    """A formula as the report prints it, with T for the number of observations."""
    symbols = {symbol.name: symbol for symbol in examiner.spec.domains} | {"T": count}
    return parse_formula(formula, symbols, "the report", reductions(examiner.spec.columns, count))


def row(equation: str, statement: str, how: str, proofs: list[Outcome], numbers: list[Outcome]) -> Row:
    """A row that passes only if every proof is a proof, and every comparison of numbers agrees."""
    faults = [outcome for outcome in proofs if outcome.status != "proved"]
    faults += [outcome for outcome in numbers if not outcome.passed]
    digits = min((outcome.digits or 0 for outcome in numbers), default=None)
    return Row(
        equation, statement, f"{faults[0].status}: {faults[0].detail}" if faults else how, digits, not faults
    )
