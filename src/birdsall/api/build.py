"""From a model's keys to its verdict: read, derive, refuse what is wrong, refute what will not factor."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from birdsall.derive.language.model import read_spec
from birdsall.derive.pipeline import derive
from birdsall.derive.printing import text
from birdsall.derive.records import Derivation, Spec
from birdsall.derive.time_limit import TimeUp, time_limit
from birdsall.proofs_checks.refute import Witness, refute
from birdsall.proofs_checks.screen import screen

TIME_LIMIT = 10.0  # seconds, for reading and again for deriving


def build(keys: Mapping[str, Any], seconds: float) -> tuple[Derivation, Witness | None]:
    derivation = _derived(read_spec(keys, max(seconds, TIME_LIMIT)), seconds)
    screen(derivation)
    if derivation.factorisation is None and (witness := refute(derivation)) is not None:
        return replace(derivation, verdict="none", reason=str(witness)), witness
    return derivation, None


def _derived(spec: Spec, seconds: float) -> Derivation:
    try:
        with time_limit(seconds):
            return derive(spec)
    except (TimeUp, RecursionError):
        terms = " with the prior ".join(text(term) for term in (spec.density, spec.prior) if term is not None)
        return Derivation(spec, "undecided", f"The time limit of {seconds:g} s ran out on {terms}.")
