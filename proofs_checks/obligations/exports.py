"""The exported kernels, each written out and run in a process of its own against mpmath's test vectors."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

from birdsall.derive.errors import AccuracyError, ModelError
from birdsall.derive.records import Derivation
from birdsall.numeric.export.kernel import Kernel, Names, NotExportable, Vector, kernel_of
from birdsall.numeric.export.run import TARGETS, CannotRun, verified
from birdsall.proofs_checks.obligations.identity import Examiner
from birdsall.proofs_checks.obligations.kernels import MOST_DIGITS
from birdsall.proofs_checks.outcome import LeftOut, Outcome, Task, digits_of
from birdsall.proofs_checks.vectors import vectors_for


def export_tasks(examiner: Examiner, *sides: tuple[Derivation, Names]) -> Iterator[Task]:
    """For one hypothesis, or for a signal and a noise, each with its names in the examiner's symbols."""

    @cache
    def prepared() -> tuple[Kernel, list[Vector]]:
        kernel = kernel_of(*(_with_values(*side, examiner) for side in sides))
        return kernel, vectors_for(kernel)

    def attempt(name: str) -> Outcome:
        try:
            kernel, vectors = prepared()
            source = TARGETS[name].source(kernel, vectors, "birdsall check")
            try:
                results = verified(TARGETS[name], kernel, vectors, source)
            except AccuracyError as error:
                return Outcome("failed", str(error))
        except NotExportable:
            raise LeftOut("this model has no such export; `birdsall generate` says why") from None
        except CannotRun as why:
            raise LeftOut(str(why)) from None
        except ModelError as error:
            return Outcome("failed", str(error))
        digits = min(digits_of(result.relative(result.gap), MOST_DIGITS) for result in results)
        return Outcome("checked numerically", f"{len(results)} values lie within their error bounds", digits)

    for name in TARGETS:
        statement = f"the {name} export matches mpmath within its bounds"
        yield Task(f"{name} kernel", statement, partial(attempt, name))


def _with_values(derivation: Derivation, names: Names, examiner: Examiner) -> Derivation:
    """An export needs a number for each constant, so those that are missing come from a scene."""
    if not examiner.scenes_at_values:
        return derivation
    constants = examiner.scenes_at_values[0].constants
    values = {symbol: constants[names.get(symbol, symbol)] for symbol in derivation.spec.constants}
    return replace(derivation, spec=replace(derivation.spec, values=values))
