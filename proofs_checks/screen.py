"""The checks made on loading: a model that is shown to be wrong is refused, and any other loads."""

from collections.abc import Iterator
from functools import partial

import sympy as sp

from birdsall.derive.errors import ModelError
from birdsall.derive.records import Derivation, Domains
from birdsall.proofs_checks.mass import mass_is_finite, mass_is_one, never_negative
from birdsall.proofs_checks.outcome import Outcome, Task
from birdsall.proofs_checks.reference.points import Sampler

SECONDS = 5.0  # for each check; `check` allows longer

_ADVICE = {
    "density mass": "Mend the formula or its domain, or give it as `likelihood` if it is not meant to be normalised.",
    "prior mass": "Mend the formula or its domain, or give it as `prior_kernel` to have the constant found.",
    "prior is proper": "Mend the formula or its values. A Detector also takes an `improper_prior`, where its constant cancels.",
}


def screen(derivation: Derivation) -> None:
    """Raise ModelError for a density or prior that is negative or has the wrong mass."""
    spec, found = derivation.spec, derivation.natural is not None
    for task in model_tasks(derivation):
        about_prior, at_values = task.name.startswith("prior"), task.name == "prior is proper"
        if at_values and not set(spec.constants) <= set(spec.values):
            continue
        if about_prior and found and not at_values:  # it was built to be a density
            continue
        if (result := task.run(SECONDS)).status == "failed":
            prior = "the natural prior" if found else spec.prior_key
            key = prior if about_prior else "density" if spec.normalised else "likelihood"
            raise ModelError(
                f"{key}: {result.detail}. {_ADVICE.get(task.name, 'Mend the formula or its domains.')}"
            )


def holds_arrays(derivation: Derivation) -> bool:
    return not all(symbol.is_commutative for symbol in derivation.spec.domains)


def model_tasks(derivation: Derivation, thorough: bool = False) -> Iterator[Task]:
    """What must hold of the model itself, before anything is derived from it."""
    spec, values = derivation.spec, derivation.spec.values
    if holds_arrays(derivation):
        from birdsall.proofs_checks.shapes.mass import mass_tasks

        yield from mass_tasks(spec)
        return
    domains = _needed(spec.density, spec.observed, spec.domains)
    yield Task(
        "density sign",
        "the density is never negative",
        partial(never_negative, spec.density, domains, values),
    )
    if spec.normalised:
        given = {symbol: domain for symbol, domain in domains.items() if symbol not in spec.observed}
        attempt = partial(mass_is_one, spec.density, spec.observed, given, values, thorough)
        yield Task("density mass", "the density has mass 1 for all parameters", attempt)
    if spec.prior is None:
        return
    domains = _needed(spec.prior, spec.unknown, spec.domains)
    given = {symbol: domain for symbol, domain in domains.items() if symbol not in spec.unknown}
    yield Task(
        "prior sign", "the prior is never negative", partial(never_negative, spec.prior, domains, values)
    )
    if spec.prior_key == "prior":
        attempt = partial(mass_is_one, spec.prior, spec.unknown, given, values, thorough)
        yield Task("prior mass", "the prior has mass 1 for all hyperparameters", attempt)
    if spec.prior_key == "prior_kernel":
        yield Task(
            "prior is proper", "the prior kernel has a finite mass", partial(_proper, derivation, given)
        )


def _proper(derivation: Derivation, given: Domains) -> Outcome:
    """At the model's values. With values missing, one proper member is enough."""
    spec, sampler = derivation.spec, Sampler()
    outcome = Outcome("undecided", "no values were found inside the domains")
    for _ in range(1 if set(given) <= set(spec.values) else 8):
        if (point := sampler.point(given, spec.values, "gentle")) is not None:
            outcome = mass_is_finite(spec.prior, spec.unknown, given, point)
            if outcome.passed:
                break
    return outcome


def _needed(formula: sp.Expr, variables: Domains, domains: Domains) -> Domains:
    """The domains of the variables, of the formula's symbols, and of those that their ends use."""
    needed = formula.free_symbols | set(variables)
    for symbol in reversed(list(domains)):
        if symbol in needed:
            needed |= domains[symbol].free_symbols
    return {symbol: domain for symbol, domain in domains.items() if symbol in needed}
