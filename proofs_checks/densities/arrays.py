"""The same questions of a formula in arrays: settled by the rules at every dimension, or else at a small one."""

import math
from collections.abc import Callable
from dataclasses import replace

import sympy as sp

from birdsall.derive.algebra.logs import split_log, tidy, unlog
from birdsall.derive.algebra.signs import decide
from birdsall.derive.algebra.zero import is_zero
from birdsall.derive.integrals.integrate import Integrated, log_integral
from birdsall.derive.nodes import Indicator, LogIntegral
from birdsall.derive.printing import text
from birdsall.derive.records import Spec
from birdsall.derive.shapes.domains import has_sign
from birdsall.derive.shapes.expand import expanded_spec
from birdsall.derive.shapes.stages.integrals import NoRule, over_categories, with_totals
from birdsall.derive.shapes.words import canonical
from birdsall.proofs_checks.densities import mass, sign
from birdsall.proofs_checks.densities.density import Density, Key
from birdsall.proofs_checks.outcome import Outcome
from birdsall.proofs_checks.reference.points import shown
from birdsall.proofs_checks.shapes.points import ArraySampler, exactly, small_sizes, value_of


def never_negative(spec: Spec, key: Key) -> Outcome:
    formula = Density.of(spec, key).formula.replace(sp.factorial, lambda z: sp.gamma(z + 1))
    if all(has_sign(spec.domains)(factor, False) for factor in sp.Mul.make_args(formula)):
        return Outcome("proved", "by the sign of each factor")
    return _in_scalars(sign.never_negative, spec, key, step=1)


def mass_is_one(spec: Spec, key: Key) -> Outcome:
    density = Density.of(spec, key)
    if (found := _by_rules(density)) is None:
        return _in_scalars(mass.mass_is_one, spec, key, step=0)
    if decide(found.converges_when, density.given) == sp.true and is_zero(found.log_value, density.given):
        return Outcome("proved", f"at every dimension, {mass.by_the_rules(found)}")
    for step in range(6):
        point = ArraySampler(step).point(density.given, small_sizes(spec, step))
        if not value_of(found.converges_when, exactly(point)):
            return Outcome("failed", f"its mass is infinite, not 1, at {shown(point)}")
        if not abs(log_mass := value_of(found.log_value, exactly(point))) <= 10**-mass.CLOSED_DIGITS:
            size, general = math.exp(min(log_mass, 700)), text(unlog(tidy(found.log_value)))
            detail = f"its mass is {size:.13g}, not 1, at {shown(point)}; in general it is {general}"
            return Outcome("failed", detail)
    return Outcome("checked numerically", "at dimensions 1 to 3", mass.CLOSED_DIGITS)


def prior_is_proper(spec: Spec) -> Outcome:
    """At the model's values. A dimension that only the data will give is taken to be small."""
    from birdsall.numeric.formulas.evaluate import evaluate

    kernel = Density.of(spec, "prior")
    if (found := _by_rules(kernel)) is None:
        return Outcome("undecided", "the integral rules do not reach it")
    if decide(found.converges_when, kernel.given) == sp.true:
        return Outcome("proved", mass.by_the_rules(found))
    given, needs = small_sizes(spec, 1) | dict(spec.values), text(found.converges_when)
    if evaluate(Indicator(found.converges_when), ArraySampler().point(kernel.given, given)):
        return Outcome("checked numerically", "at the model's values")
    if kernel.given.keys() <= given.keys():
        return Outcome("failed", f"its integral diverges at the model's values; it needs {needs}")
    return Outcome("undecided", f"it needs {needs}, and some values are missing")


def _in_scalars(judge: Callable[[Spec, Key], Outcome], spec: Spec, key: Key, step: int) -> Outcome:
    """The outcome for the model written out at small sizes, where a proof says nothing of the others."""
    sizes = small_sizes(spec, step, staggered=False)
    outcome = judge(expanded_spec(spec, sizes)[0], key)
    if not sizes:
        return outcome
    status = "checked numerically" if outcome.status == "proved" else outcome.status
    return replace(outcome, status=status, detail=f"{outcome.detail}, with {shown(sizes)}")


def _by_rules(density: Density) -> Integrated | None:
    domains, over = density.domains, dict(density.over)
    log = canonical(split_log(density.formula, domains))
    rules: tuple[str, ...] = ()
    for index in [symbol for symbol, domain in over.items() if domain.integer and symbol.is_commutative]:
        if (summed := over_categories(log, index, domains)) is not None:
            log, rules = summed, ("sum over the categories",)
            del over[index]
    try:
        found = log_integral(log, over, {s: domain for s, domain in domains.items() if s not in over})
    except NoRule:
        return None
    value = with_totals(canonical(found.log_value), domains)
    return None if value.has(LogIntegral) else Integrated(value, found.converges_when, rules + found.rules)
