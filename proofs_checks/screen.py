"""The checks made on loading: a model that is shown to be wrong is refused, and any other loads."""

from collections.abc import Iterator
from functools import partial

from birdsall.derive.errors import ModelError
from birdsall.derive.records import Derivation, Spec
from birdsall.proofs_checks.densities import arrays, mass, sign
from birdsall.proofs_checks.outcome import Task

SECONDS = 5.0  # for each check; `check` allows longer

_ADVICE = {
    "density mass": "Mend the formula or its domain, or give it as `likelihood` if it is not meant to be normalised.",
    "prior mass": "Mend the formula or its domain, or give it as `prior_kernel` to have the constant found.",
    "prior is proper": "Mend the formula or its values. A Detector also takes an `improper_prior`, where its constant cancels.",
}


def screen(derivation: Derivation) -> None:
    """Raise ModelError for a density or prior that is negative or has the wrong mass."""
    spec, found = derivation.spec, derivation.natural is not None
    for task in model_tasks(spec):
        about_prior, at_values = task.name.startswith("prior"), task.name == "prior is proper"
        if at_values and not set(spec.constants) <= set(spec.values):
            continue
        if about_prior and found and not at_values:  # it was built to be a density
            continue
        if (result := task.run(SECONDS)).status == "failed":
            prior = "the natural prior" if found else spec.prior_key
            key = prior if about_prior else "density" if spec.normalised else "likelihood"
            advice = _ADVICE.get(task.name, "Mend the formula or its domains.")
            raise ModelError(f"{key}: {result.detail}. {advice}")


def model_tasks(spec: Spec, thorough: bool = False) -> Iterator[Task]:
    """What must hold of the model itself, before anything is derived from it."""
    if spec.holds_arrays:
        signed, proper = partial(arrays.never_negative, spec), partial(arrays.prior_is_proper, spec)
        unit = partial(arrays.mass_is_one, spec)
    else:
        signed, proper = partial(sign.never_negative, spec), partial(mass.prior_is_proper, spec)
        unit = partial(mass.mass_is_one, spec, thorough=thorough)
    yield Task("density sign", "the density is never negative", partial(signed, "density"))
    if spec.normalised:
        yield Task("density mass", "the density has mass 1 for all parameters", partial(unit, "density"))
    if spec.prior is not None:
        yield Task("prior sign", "the prior is never negative", partial(signed, "prior"))
    if spec.prior_key == "prior":
        yield Task("prior mass", "the prior has mass 1 for all hyperparameters", partial(unit, "prior"))
    if spec.prior_key == "prior_kernel":
        yield Task("prior is proper", "the prior kernel has a finite mass", proper)
