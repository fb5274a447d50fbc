"""Standalone kernels in Python, C and JAX, tested before they replace the old file."""

from __future__ import annotations

import os
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path

from birdsall.api.detector import Detector, derivations_of
from birdsall.api.model import Model
from birdsall.derive.errors import ModelError
from birdsall.files.whole import write_atomically
from birdsall.numeric.export.header import without_command
from birdsall.numeric.export.kernel import kernel_of
from birdsall.numeric.export.run import CannotRun, Result, target_named, verified
from birdsall.proofs_checks.vectors import vectors_for


class UntestedKernel(UserWarning):
    """A kernel was written but could not be run here."""


@dataclass(frozen=True)
class Export:
    """A kernel's source. `results` are from its run against mpmath, and are empty if it was not run."""

    source: str = field(repr=False)
    results: tuple[Result, ...] = field(default=(), repr=False)
    stale: bool = False  # whether the file was missing or different before the call


def generate(
    subject: Model | Detector,
    target: str = "python",
    path: str | os.PathLike[str] | None = None,
    *,
    check: bool = False,
    name: str | None = None,
    command: str | None = None,
) -> Export:
    """The kernel of a model or a detector, for the target "python", "c" or "jax".

    With `path`, the kernel is run against its test vectors and then replaces that file; with `check` as well,
    it is only compared with the file. `name` starts the names in C, and `command` is the one in the header.

    >>> model = Model(density="r*exp(-r*x)", prior="exp(-r)", observed={"x": "(0, oo)"}, unknown={"r": "(0, oo)"})
    >>> kernel = {"__name__": "kernel"}
    >>> exec(generate(model).source, kernel)
    >>> value, error = kernel["log_evidence"](kernel["accumulate"](kernel["EMPTY"], [1.0]))
    >>> print(f"{value:.6f}", error < 1e-13)
    -1.386294 True
    """
    language = target_named(target)
    if check and path is None:
        raise ModelError("a check needs the path of the file to compare")
    kernel = kernel_of(*derivations_of(subject))
    kernel = replace(kernel, name=name or kernel.name)
    vectors = vectors_for(kernel)
    kind, named = "model" if isinstance(subject, Model) else "detector", f", name={name!r}" if name else ""
    source = language.source(
        kernel, vectors, command or f"birdsall.generate({kind}, {target!r}, path{named})"
    )
    if path is None:
        return Export(source)
    old = Path(path).read_text("utf-8", errors="replace") if Path(path).is_file() else ""
    stale = without_command(old) != without_command(source)
    if check:
        return Export(source, stale=stale)
    results: list[Result] = []
    try:
        results = verified(language, kernel, vectors, source)
    except CannotRun as reason:
        warnings.warn(f"the kernel was not tested: {reason}", UntestedKernel, stacklevel=2)
    if old != source:  # an unchanged file keeps its time, so that `make` has nothing to redo
        write_atomically(path, source)
    return Export(source, tuple(results), stale)
