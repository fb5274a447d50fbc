"""One derived hypothesis, with what its obligations share."""

import sympy as sp

from birdsall.derive.integrals.integrate import Integrated
from birdsall.derive.records import Derivation
from birdsall.proofs_checks.densities.density import Density
from birdsall.proofs_checks.densities.mass import integral_by_rules
from birdsall.proofs_checks.obligations.identity import Examiner


class Hypothesis:
    def __init__(self, derivation: Derivation) -> None:
        spec, factorisation, formulas = derivation.spec, derivation.factorisation, derivation.formulas
        assert factorisation is not None and formulas is not None
        self.derivation, self.spec = derivation, spec
        self.factorisation, self.formulas = factorisation, formulas
        self.normaliser = Integrated(sp.S.Zero, sp.true, ())  # of the prior as written
        if spec.prior_key == "prior_kernel":
            self.normaliser = integral_by_rules(Density.of(spec, "prior"))
        self.examiner = Examiner(spec, formulas.update, formulas.proper_when & self.normaliser.converges_when)
        self.after = formulas.after
        self.one_row = {item: item.term for item in factorisation.statistics}
        self.log_joint = formulas.log_prior + factorisation.log_likelihood
        # Only then is the evidence a ratio of normalisers. Otherwise it is an integral.
        self.reproduces = bool(formulas.update) and spec.prior_key != "improper_prior"
