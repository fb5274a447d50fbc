"""The obligations that make a derivation right: each is an identity, or an inequality, in its own formulas."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import sympy as sp

from birdsall.derive.algebra.logs import split_log
from birdsall.derive.algebra.signs import is_nonnegative, is_positive, larger, smaller
from birdsall.derive.integrals.integrate import Integrated, log_integral
from birdsall.derive.nodes import Statistic
from birdsall.derive.printing import text
from birdsall.derive.records import Domain, Domains, Factorisation, Formulas, Spec
from birdsall.derive.statistics import statistic
from birdsall.proofs_checks.mass import integral_by_rules
from birdsall.proofs_checks.obligations.identity import Examiner, attempt_proof
from birdsall.proofs_checks.obligations.scenes import Later, Scene, listed, other
from birdsall.proofs_checks.outcome import Outcome, Task
from birdsall.proofs_checks.reference.arithmetic import UNDEFINED
from birdsall.proofs_checks.reference.points import Point, shown

TRIALS = 12  # values of the unknowns tried against each scene's rows


class Bayes:
    """The obligations of one hypothesis."""

    def __init__(self, spec: Spec, factorisation: Factorisation, formulas: Formulas) -> None:
        self.spec, self.factorisation, self.formulas = spec, factorisation, formulas
        self.normaliser = Integrated(sp.S.Zero, sp.true, ())
        if spec.prior_key == "prior_kernel":
            self.normaliser = integral_by_rules(spec.prior, spec.unknown, spec.constants)
        self.examiner = Examiner(spec, formulas.update, formulas.proper_when & self.normaliser.converges_when)
        self.after = {step.before: step.after for step in formulas.update}
        self.one_row = {item: item.term for item in factorisation.statistics}
        # Only then is the evidence a ratio of normalisers. Otherwise it is an integral.
        self.reproduces = bool(formulas.update) and spec.prior_key != "improper_prior"

    def tasks(self, conjugate: bool = False) -> Iterator[Task]:
        """A `conjugate` prior may have no hyperparameters. Eq. 14 then gives the posterior itself."""
        literal = conjugate and bool(self.spec.unknown) and not self.formulas.update
        yield Task("factorisation", "the statistics give the likelihood", self.factors)
        yield Task("support", "the posterior lives where the prior and the data allow", self.support)
        if self.spec.unknown:
            yield Task("prior", "the prior in the formulas is the model's own", self.prior)
        if self.formulas.update:
            yield Task("Eq. 14", "prior times likelihood is the prior's form at the update", self.closure)
            yield Task("update domain", "the update stays in the hyperparameters' domain", self.stays_inside)
        if literal:
            yield Task(
                "Eq. 14",
                "the posterior is prior times likelihood over its integral",
                partial(self.integral, of_posterior=True),
            )
        if self.reproduces or literal or not self.spec.unknown:
            yield Task("Eq. 15", "the unknowns cancel, and the evidence is left", self.cancellation)
        else:
            yield Task("Eq. 26", "posterior times evidence is prior times likelihood", self.cancellation)
            yield Task("Eq. 35", "the evidence is the integral of prior times likelihood", self.integral)
        yield Task("two steps", "two records in turn give what they give together", self.two_steps)
        yield Task("predictive", "the predictive is the evidence that one more row adds", self.predictive)

    def factors(self) -> Outcome:
        """One row is enough, since `two_steps` shows that the log likelihood adds."""
        factorisation = self.factorisation
        by_terms = factorisation.log_base + sp.Add(*(phi * t for phi, t in factorisation.terms))
        by_statistics = factorisation.log_likelihood.xreplace(self.one_row)
        if (mixed := self._mixed()) is not None:
            return Outcome("failed", f"{text(mixed)} holds both the data and an unknown")
        density, split = (
            sp.log(self.spec.density, evaluate=False),
            split_log(self.spec.density, self.spec.domains),
        )
        return self.examiner.holds(
            [(by_terms, density), (by_statistics, density)],
            "ln f, split into a sum, less the factored form reduces to 0",
            lambda: (
                self.examiner.vanishes(by_terms - split) and self.examiner.vanishes(by_statistics - by_terms)
            ),
        )

    def _mixed(self) -> sp.Expr | None:
        factorisation, spec = self.factorisation, self.spec
        of_data = [factorisation.log_base, *self.one_row.values(), *(t for _, t in factorisation.terms)]
        of_unknowns = [factorisation.log_likelihood, *(phi for phi, _ in factorisation.terms)]
        wrong = [part for part in of_data if part.free_symbols & set(spec.unknown)]
        return next(
            iter(wrong + [part for part in of_unknowns if part.free_symbols & set(spec.columns)]), None
        )

    def prior(self) -> Outcome:
        spec, log_mass = self.spec, self.normaliser.log_value
        split = split_log(spec.prior, spec.domains)
        return self.examiner.holds(
            [(self.formulas.log_prior, sp.log(spec.prior, evaluate=False) - log_mass)],
            "the difference of the logarithms reduces to 0",
            lambda: self.examiner.vanishes(self.formulas.log_prior - split + log_mass),
        )

    def closure(self) -> Outcome:
        formulas, examiner = self.formulas, self.examiner
        for step in formulas.update:
            if step.value.free_symbols & {*self.spec.unknown, *self.spec.columns}:
                return Outcome("failed", f"the update {text(step.value)} is not a function of the statistics")
        moved = {step.before: step.after for step in formulas.update if step.value != step.before}
        updated = formulas.log_prior.xreplace(moved)
        joint = formulas.log_prior + self.factorisation.log_likelihood
        second = {symbol: other(symbol) for symbol in self.spec.unknown}
        pairs = [(updated - updated.xreplace(second), joint - joint.xreplace(second))]
        pairs += [(formulas.log_posterior, updated)] if self.reproduces else []
        return examiner.holds(
            pairs,
            "each function of the unknowns has one coefficient on both sides",
            lambda: (
                examiner.vanishes(updated - joint, constant_too=False)
                and all(examiner.vanishes(left - right) for left, right in pairs[1:])
            ),
        )

    def cancellation(self) -> Outcome:
        formulas = self.formulas
        if formulas.log_evidence.free_symbols & {*self.spec.unknown, *self.spec.columns}:
            return Outcome(
                "failed", f"the evidence {text(formulas.log_evidence)} is not a function of the statistics"
            )
        pair = (
            formulas.log_evidence + formulas.log_posterior,
            formulas.log_prior + self.factorisation.log_likelihood,
        )
        return self.examiner.holds([pair], "each coefficient of the difference reduces to 0")

    def integral(self, of_posterior: bool = False) -> Outcome:
        formulas = self.formulas
        joint = formulas.log_prior + self.factorisation.log_likelihood
        found = log_integral(joint, self._support(), self.spec.constants)
        how = (
            f"by the integral rules: {', '.join(found.rules)}" if found.rules else "it is that very integral"
        )
        if of_posterior:
            return self.examiner.holds([(formulas.log_posterior, joint - found.log_value)], how)
        return self.examiner.holds([(formulas.log_evidence, found.log_value)], how)

    def two_steps(self) -> Outcome:
        statistics, inline = self.factorisation.statistics, self.examiner.inline
        later = {item: Later.of(item) for item in statistics}
        both = {item: item.merged(item, later[item]) for item in statistics}
        likelihood = self.factorisation.log_likelihood
        pairs = [(likelihood + likelihood.xreplace(later), likelihood.xreplace(both))]
        for step in self.formulas.update:
            value = inline(step.value)
            pairs.append((value.xreplace(later | self.after), value.xreplace(both)))
        return self.examiner.holds(
            pairs, "the difference reduces to 0 for each hyperparameter and for the likelihood"
        )

    def predictive(self) -> Outcome:
        evidence = self.examiner.inline(self.formulas.log_evidence)
        if self.reproduces:  # by Eq. 14 the posterior is the next row's prior
            expected = evidence.xreplace(self.after | self.one_row)
        else:
            expected = (
                evidence.xreplace({item: item.merged(item, item.term) for item in self.one_row}) - evidence
            )
        return self.examiner.holds([(self.formulas.log_predictive, expected)], "the difference reduces to 0")

    def stays_inside(self) -> Outcome:
        examiner = self.examiner
        for step in self.formulas.update:
            domain = self.spec.hyper[step.before].xreplace(self.after)
            parts = [examiner.inline(part) for part in (domain.low, step.after, domain.high)]
            for scene in examiner.scenes:
                if not self._lies_within(scene, parts, domain):
                    where = scene.described(*parts)
                    return Outcome("failed", f"{step.after} leaves {self.spec.hyper[step.before]} at {where}")
        if attempt_proof(lambda: all(map(self._one_row_stays_inside, self.after))):
            return Outcome("proved", "for one row, and so by induction for any record")
        if not examiner.scenes:
            return Outcome("undecided", "no point was found")
        return Outcome("checked numerically", f"at {len(examiner.scenes)} points")

    def _lies_within(self, scene: Scene, parts: list[sp.Expr], domain: Domain) -> bool:
        with suppress(*UNDEFINED):
            low, value, high = (scene.value(part, self.examiner.calculator) for part in parts)
            above, below = (
                low <= value if domain.has_low else low < value,
                value <= high if domain.has_high else value < high,
            )
            return bool(above and below and not (domain.integer and value % 1))
        return False

    def _one_row_stays_inside(self, symbol: sp.Symbol) -> bool:
        domain, domains = self.spec.hyper[symbol], {**self.spec.constants, **self.factorisation.rows}

        def moved(formula: sp.Expr) -> sp.Expr:
            return sp.S(self.examiner.inline(formula.xreplace(self.after)).xreplace(self.one_row))

        if isinstance(moved(symbol), sp.atan2):
            return bool(
                domain.low <= -sp.pi and (domain.high > sp.pi or (domain.high == sp.pi and domain.has_high))
            )
        for end, room, closed in (
            (domain.low, symbol - domain.low, domain.has_low),
            (domain.high, domain.high - symbol, domain.has_high),
        ):
            if end.is_infinite or (is_nonnegative if closed else is_positive)(moved(room), domains):
                continue
            if not is_nonnegative(sp.factor(moved(room) - room), domains):
                return False
        return not domain.integer or bool(moved(symbol).is_integer)

    def _support(self) -> Domains:
        moved = {step.after: self.examiner.inline(step.value) for step in self.formulas.update}
        return {symbol: domain.xreplace(moved) for symbol, domain in self.formulas.support.items()}

    def support(self) -> Outcome:
        examiner, support, tried = self.examiner, self._support(), 0
        ends = sp.Tuple(*(end for domain in support.values() for end in (domain.low, domain.high)))
        for scene in examiner.scenes[5:]:
            statistics = {
                s: float(v)
                for s, v in scene.values(ends, examiner.calculator).items()
                if isinstance(s, Statistic)
            }
            for domains in (self.spec.unknown, support) * (
                TRIALS if self.spec.unknown and ends.free_symbols else 1
            ):
                drawn = examiner.stage.sampler.point(domains, scene.constants | statistics, "moderate")
                if drawn is not None and (wrong := self._misplaced(drawn, scene, support)):
                    return Outcome(
                        "failed",
                        f"{wrong} {shown({s: drawn[s] for s in self.spec.unknown})}, after {listed(scene.rows)}",
                    )
                tried += drawn is not None
        expected = self._plain_support()
        if expected is not None and all(
            (support[s].low, support[s].high) == (d.low, d.high) for s, d in expected.items()
        ):
            return Outcome("proved", "its ends are the prior's, or the extreme rows where those are nearer")
        return (
            Outcome("checked numerically", f"at {tried} points")
            if tried
            else Outcome("undecided", "no point was found")
        )

    def _misplaced(self, point: Point, scene: Scene, support: Domains) -> str:
        def inside(domains: Domains, more: Point) -> bool:
            return self.examiner.stage.sampler.point(domains, point | more, "moderate") is not None

        if not all(inside(self.factorisation.rows, row) for row in scene.rows):
            return "valid rows are refused at"
        possible = inside(self.spec.unknown, {}) and all(inside(self.spec.columns, row) for row in scene.rows)
        return "" if possible == inside(support, {}) else "it leaves out" if possible else "it takes in"

    def _plain_support(self) -> Domains | None:
        """The posterior's support, if each end that moves is simply an unknown."""
        support = dict(self.spec.unknown)
        for column, domain in self.spec.observed.items():
            if domain.high in support:
                own, top = support[domain.high], statistic(column, "max", {})
                support[domain.high] = replace(own, low=larger(own.low, top, {}))
            if domain.low in support:
                own, bottom = support[domain.low], statistic(column, "min", {})
                support[domain.low] = replace(own, high=smaller(own.high, bottom, {}))
            if any(end not in support and end.has(*support) for end in (domain.low, domain.high)):
                return None
        return support
