"""Whether a density or a prior on arrays is one: by the rules at every dimension, or else at the smallest."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import sympy as sp

from birdsall.derive.algebra.logs import split_log, tidy, unlog
from birdsall.derive.algebra.signs import decide
from birdsall.derive.algebra.zero import is_zero
from birdsall.derive.integrals.integrate import Integrated, log_integral
from birdsall.derive.nodes import Indicator, LogIntegral
from birdsall.derive.printing import text
from birdsall.derive.records import Derivation, Domains, Spec
from birdsall.derive.shapes.domains import has_sign
from birdsall.derive.shapes.expand import expanded_spec
from birdsall.derive.shapes.stages.integrals import NoRule, over_categories, with_totals
from birdsall.derive.shapes.words import canonical
from birdsall.derive.stages.factor import factorise
from birdsall.derive.stages.support import Blocked
from birdsall.derive.time_limit import TimeUp, time_limit
from birdsall.proofs_checks.mass import CLOSED_DIGITS, mass_is_one, never_negative
from birdsall.proofs_checks.outcome import Outcome, Task
from birdsall.proofs_checks.shapes.points import ArraySampler, described, exactly, small_sizes, value_of

WRITING_SECONDS = 5.0


def mass_tasks(spec: Spec) -> Iterator[Task]:
    """The same obligations, under the same names, as for a scalar model."""
    yield Task("density sign", "the density is never negative", partial(_sign, spec, "density"))
    if spec.normalised:
        yield Task(
            "density mass",
            "the density has mass 1 for all parameters",
            partial(_mass, spec, "density", "observed"),
        )
    if spec.prior is not None:
        yield Task("prior sign", "the prior is never negative", partial(_sign, spec, "prior"))
    if spec.prior_key == "prior":
        yield Task(
            "prior mass",
            "the prior has mass 1 for all hyperparameters",
            partial(_mass, spec, "prior", "unknown"),
        )
    if spec.prior_key == "prior_kernel":
        yield Task("prior is proper", "the prior kernel has a finite mass", partial(_proper, spec))


def written_out(derivation: Derivation) -> tuple[str, Derivation]:
    """A model that would not factor, in scalars at its smallest size; and words that say so, if it had arrays."""
    if all(symbol.is_commutative for symbol in derivation.spec.domains):
        return "", derivation
    sizes = small_sizes(derivation.spec, 0, staggered=False)
    where = f"At {described(sizes)}: " if sizes else ""
    with suppress(TimeUp), time_limit(WRITING_SECONDS):
        small = replace(expanded_spec(derivation.spec, sizes)[0], prior=None, prior_key=None, hyper={})
        try:
            return where, replace(derivation, spec=small, factorisation=factorise(small))
        except Blocked as blocked:
            return where, replace(derivation, spec=small, blocking_term=blocked.term)
    return where, derivation


def _sign(spec: Spec, key: str) -> Outcome:
    factors = sp.Mul.make_args(getattr(spec, key))
    if all(
        has_sign(spec.domains)(factor.replace(sp.factorial, lambda z: sp.gamma(z + 1)), False)
        for factor in factors
    ):
        return Outcome("proved", "by the sign of each factor")
    small, _ = expanded_spec(spec, sizes := small_sizes(spec, 1, staggered=False))
    return _only_at(sizes, never_negative(getattr(small, key), small.domains, {}))


def _only_at(sizes: dict[sp.Expr, int], outcome: Outcome) -> Outcome:
    status = "checked numerically" if outcome.status == "proved" and sizes else outcome.status
    return replace(
        outcome,
        status=status,
        detail=f"{outcome.detail}, with {described(sizes)}" if sizes else outcome.detail,
    )


def _by_rules(formula: sp.Expr, over: Domains, domains: Domains) -> Integrated | None:
    log, over = canonical(split_log(formula, domains)), dict(over)
    rules: tuple[str, ...] = ()
    for index in list(over):
        if (
            over[index].integer
            and index.is_commutative
            and (summed := over_categories(log, index, domains)) is not None
        ):
            log, rules = summed, ("sum over the categories",)
            del over[index]
    with suppress(NoRule):
        found = log_integral(log, over, {s: d for s, d in domains.items() if s not in over})
        value = with_totals(canonical(found.log_value), domains)
        return (
            None if value.has(LogIntegral) else Integrated(value, found.converges_when, rules + found.rules)
        )
    return None


def _mass(spec: Spec, key: str, role: str) -> Outcome:
    over = getattr(spec, role)
    given = {
        s: d for s, d in spec.domains.items() if s not in over and (role == "observed" or s in spec.constants)
    }
    if (found := _by_rules(getattr(spec, key), over, {**given, **over})) is None:
        small, _ = expanded_spec(spec, sizes := small_sizes(spec, 0, staggered=False))
        over = getattr(small, role)
        given = {
            s: d
            for s, d in small.domains.items()
            if s not in over and (role == "observed" or s in small.constants)
        }
        return _only_at(sizes, mass_is_one(getattr(small, key), over, given, {}))
    if decide(found.converges_when, given) == sp.true and is_zero(found.log_value, given):
        return Outcome("proved", f"at every dimension, by the integral rules: {', '.join(found.rules)}")
    for step in range(6):
        point = ArraySampler(step).point(given, small_sizes(spec, step))
        place = described(
            {
                s: value
                for s, value in point.items()
                if s in small_sizes(spec, step) or getattr(spec, key).has(s)
            }
        )
        if not value_of(found.converges_when, exactly(point)):
            return Outcome("failed", f"its mass is infinite, not 1, at {place}")
        if not abs(log_mass := value_of(found.log_value, exactly(point))) <= 10**-CLOSED_DIGITS:
            general = text(unlog(tidy(found.log_value)))
            return Outcome(
                "failed",
                f"its mass is {math.exp(min(log_mass, 700)):.13g}, not 1, at {place}; in general it is {general}",
            )
    return Outcome("checked numerically", "at dimensions 1 to 3", CLOSED_DIGITS)


def _proper(spec: Spec) -> Outcome:
    """At the model's values. A dimension that only the data will give is taken to be small."""
    from birdsall.numeric.formulas.evaluate import evaluate

    assert spec.prior is not None
    if (found := _by_rules(spec.prior, spec.unknown, {**spec.constants, **spec.unknown})) is None:
        return Outcome("undecided", "the integral rules do not reach it")
    if decide(found.converges_when, spec.constants) == sp.true:
        return Outcome("proved", f"by the integral rules: {', '.join(found.rules)}")
    point = ArraySampler().point(spec.constants, small_sizes(spec, 1) | dict(spec.values))
    if evaluate(Indicator(found.converges_when), point):
        return Outcome("checked numerically", "at the model's values")
    if set(spec.constants) - set(small_sizes(spec, 0)) <= set(spec.values):
        return Outcome(
            "failed", f"its integral diverges at the model's values; it needs {text(found.converges_when)}"
        )
    return Outcome("undecided", f"it needs {text(found.converges_when)}, and some values are missing")
