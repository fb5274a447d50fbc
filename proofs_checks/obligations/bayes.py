"""The identities that make a derivation right, each in the derivation's own formulas."""

from collections.abc import Iterator
from functools import partial

import sympy as sp

from birdsall.derive.algebra.logs import split_log
from birdsall.derive.integrals.integrate import log_integral
from birdsall.derive.printing import text
from birdsall.proofs_checks.densities.mass import by_the_rules
from birdsall.proofs_checks.obligations.hypothesis import Hypothesis
from birdsall.proofs_checks.obligations.ranges import support_is_right, update_stays_inside
from birdsall.proofs_checks.obligations.scenes import Later, other
from birdsall.proofs_checks.outcome import Outcome, Task


def bayes_tasks(side: Hypothesis) -> Iterator[Task]:
    unknown, update = side.spec.unknown, side.formulas.update
    # A conjugate prior may have no hyperparameters. Eq. 14 then gives the posterior itself.
    literal = side.derivation.verdict == "conjugate" and unknown and not update
    by_ratio = side.reproduces or literal or not unknown
    for applies, name, statement, attempt in (
        (True, "factorisation", "the statistics give the likelihood", factors),
        (True, "support", "the posterior lives where the prior and the data allow", support_is_right),
        (unknown, "prior", "the prior in the formulas is the model's own", prior),
        (update, "Eq. 14", "prior times likelihood is the prior's form at the update", closure),
        (update, "update domain", "the update stays in the hyperparameters' domain", update_stays_inside),
        (literal, "Eq. 14", "the posterior is prior times likelihood over its integral", posterior),
        (by_ratio, "Eq. 15", "the unknowns cancel, and the evidence is left", cancellation),
        (not by_ratio, "Eq. 26", "posterior times evidence is prior times likelihood", cancellation),
        (not by_ratio, "Eq. 35", "the evidence is the integral of prior times likelihood", evidence),
        (True, "two steps", "two records in turn give what they give together", two_steps),
        (True, "predictive", "the predictive is the evidence that one more row adds", predictive),
    ):
        if applies:
            yield Task(name, statement, partial(attempt, side))


def factors(side: Hypothesis) -> Outcome:
    """One row is enough, since `two_steps` shows that the log likelihood adds."""
    spec, factorisation, examiner = side.spec, side.factorisation, side.examiner
    of_data = [factorisation.log_base, *side.one_row.values(), *(t for _, t in factorisation.terms)]
    of_unknowns = [factorisation.log_likelihood, *(phi for phi, _ in factorisation.terms)]
    mixed = [part for part in of_data if part.free_symbols & set(spec.unknown)]
    mixed += [part for part in of_unknowns if part.free_symbols & set(spec.columns)]
    if mixed:
        return Outcome("failed", f"{text(mixed[0])} holds both the data and an unknown")
    by_terms = factorisation.log_base + sp.Add(*(phi * t for phi, t in factorisation.terms))
    by_statistics = factorisation.log_likelihood.xreplace(side.one_row)
    written, split = sp.log(spec.density, evaluate=False), split_log(spec.density, spec.domains)
    return examiner.holds(
        [(by_terms, written), (by_statistics, written)],
        "ln f, split into a sum, less the factored form reduces to 0",
        lambda: examiner.vanishes(by_terms - split) and examiner.vanishes(by_statistics - by_terms),
    )


def prior(side: Hypothesis) -> Outcome:
    spec, log_prior, log_mass = side.spec, side.formulas.log_prior, side.normaliser.log_value
    return side.examiner.holds(
        [(log_prior, sp.log(spec.prior, evaluate=False) - log_mass)],
        "the difference of the logarithms reduces to 0",
        lambda: side.examiner.vanishes(log_prior - split_log(spec.prior, spec.domains) + log_mass),
    )


def _is_not_of_statistics(formula: sp.Expr, side: Hypothesis) -> bool:
    return bool(formula.free_symbols & {*side.spec.unknown, *side.spec.columns})


def closure(side: Hypothesis) -> Outcome:
    """The two sides differ by a constant, so their changes between two values of the unknowns are compared."""
    formulas, examiner, joint = side.formulas, side.examiner, side.log_joint
    for step in formulas.update:
        if _is_not_of_statistics(step.value, side):
            return Outcome("failed", f"the update {text(step.value)} is not a function of the statistics")
    moved = {step.before: step.after for step in formulas.update if step.value != step.before}
    updated = formulas.log_prior.xreplace(moved)
    second = {symbol: other(symbol) for symbol in side.spec.unknown}
    pairs = [(updated - updated.xreplace(second), joint - joint.xreplace(second))]
    pairs += [(formulas.log_posterior, updated)] if side.reproduces else []

    def proof() -> bool:
        closed = examiner.vanishes(updated - joint, constant_too=False)
        return closed and (not side.reproduces or examiner.vanishes(formulas.log_posterior - updated))

    return examiner.holds(pairs, "each function of the unknowns has one coefficient on both sides", proof)


def cancellation(side: Hypothesis) -> Outcome:
    log_evidence = side.formulas.log_evidence
    if _is_not_of_statistics(log_evidence, side):
        return Outcome("failed", f"the evidence {text(log_evidence)} is not a function of the statistics")
    pair = (log_evidence + side.formulas.log_posterior, side.log_joint)
    return side.examiner.holds([pair], "each coefficient of the difference reduces to 0")


def evidence(side: Hypothesis) -> Outcome:
    return _is_the_integral(side.formulas.log_evidence, side)


def posterior(side: Hypothesis) -> Outcome:
    return _is_the_integral(side.log_joint - side.formulas.log_posterior, side)


def _is_the_integral(formula: sp.Expr, side: Hypothesis) -> Outcome:
    found = log_integral(side.log_joint, side.formulas.inline_support, side.spec.constants)
    how = by_the_rules(found) if found.rules else "it is that very integral"
    return side.examiner.holds([(formula, found.log_value)], how)


def two_steps(side: Hypothesis) -> Outcome:
    statistics, likelihood = side.factorisation.statistics, side.factorisation.log_likelihood
    later = {item: Later.of(item) for item in statistics}
    both = {item: item.merged(item, later[item]) for item in statistics}
    pairs = [(likelihood + likelihood.xreplace(later), likelihood.xreplace(both))]
    for step in side.formulas.update:
        value = side.examiner.inline(step.value)
        pairs.append((value.xreplace(later | side.after), value.xreplace(both)))
    how = "the difference reduces to 0 for each hyperparameter and for the likelihood"
    return side.examiner.holds(pairs, how)


def predictive(side: Hypothesis) -> Outcome:
    log_evidence = side.examiner.inline(side.formulas.log_evidence)
    if side.reproduces:  # by Eq. 14 the posterior is the next row's prior
        expected = log_evidence.xreplace(side.after | side.one_row)
    else:
        one_more = {item: item.merged(item, term) for item, term in side.one_row.items()}
        expected = log_evidence.xreplace(one_more) - log_evidence
    return side.examiner.holds([(side.formulas.log_predictive, expected)], "the difference reduces to 0")
