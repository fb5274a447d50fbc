"""The hypotheses of the 1968 appendices, in the report's notation: index 1 is a rate and index 2 a shape."""

from functools import cache, cached_property

from birdsall.derive.language.model import read_spec
from birdsall.derive.pipeline import derive
from birdsall.derive.stages.ratio import likelihood_ratio
from birdsall.proofs_checks.obligations.hypothesis import Hypothesis
from birdsall.proofs_checks.obligations.identity import Examiner
from birdsall.proofs_checks.obligations.pair import pair_examiner

POSITIVE = "(0, oo)"
EXPONENTIAL, ERLANG = "{0}*exp(-{0}*x)", "{0}^2*x*exp(-{0}*x)"
GAMMA = "{1}1^{1}2*{0}^({1}2 - 1)*exp(-{1}1*{0})/gamma({1}2)"


def hypothesis(density: str, parameter: str, prior: str | None = None, **values: float) -> Hypothesis:
    """A density of positive x with one parameter, which is known if no prior is given."""
    keys = {
        "density": density.format(parameter),
        "observed": {"x": POSITIVE},
        "prior": prior,
        "values": values,
    }
    keys["unknown" if prior else "known"] = {parameter: POSITIVE}
    keys["hyper"] = dict.fromkeys(values, POSITIVE) if prior else None
    return Hypothesis(derive(read_spec(keys)))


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
    return hypothesis(EXPONENTIAL, "theta", GAMMA.format("theta", "gamma"), gamma1=1.5, gamma2=2.5)


@cache
def appendix_b() -> Receiver:
    signal = hypothesis(ERLANG, "psi", GAMMA.format("psi", "beta"), beta1=1.5, beta2=2.5)
    noise = hypothesis(EXPONENTIAL, "eta", GAMMA.format("eta", "alpha"), alpha1=2.0, alpha2=3.0)
    return Receiver(signal, noise)


@cache
def appendix_b_known() -> Receiver:
    return Receiver(hypothesis(ERLANG, "psi", psi=0.75), hypothesis(EXPONENTIAL, "eta", eta=1.25))
