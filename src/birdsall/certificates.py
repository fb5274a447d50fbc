"""Checks of a model or a detector, as files: certificates, and reports for a reader."""

from __future__ import annotations

import json
import os
from pathlib import Path

from birdsall.api.detector import Detector, derivations_of
from birdsall.api.model import LARGEST_FILE, Model
from birdsall.derive.errors import DataError, ModelError
from birdsall.derive.language.keys import plain_keys
from birdsall.files.whole import read_whole, write_atomically
from birdsall.proofs_checks.check import Kernels, check, check_pair
from birdsall.proofs_checks.documents.certificate import certificate, models_in, recheck
from birdsall.proofs_checks.documents.writeup import as_latex_document, as_markdown
from birdsall.proofs_checks.outcome import SECONDS, Report

WRITERS = {".md": as_markdown, ".tex": as_latex_document}


def report_on(subject: Model | Detector, kernels: Kernels = "usual", seconds: float = SECONDS) -> Report:
    """The outcome of every obligation. `seconds` limits each. `kernels` is "none", "usual" or "all"."""
    first, *others = derivations_of(subject)
    if isinstance(subject, Model):
        return check(first, kernels, seconds)
    return check_pair(subject.ratio, first, others[0], kernels, seconds)


def write_certificate(
    subject: Model | Detector, path: str | os.PathLike[str], report: Report | None = None
) -> None:
    """Write the JSON record. The checks are made now, unless their report is given."""
    ratio = subject.ratio if isinstance(subject, Detector) else None
    document = certificate(report_on(subject) if report is None else report, derivations_of(subject), ratio)
    write_atomically(path, json.dumps(document, indent=2) + "\n")


def write_report(
    subject: Model | Detector, path: str | os.PathLike[str], report: Report | None = None
) -> None:
    """Write the derivation and its checks as Markdown (.md) or LaTeX (.tex)."""
    if (writer := WRITERS.get(Path(path).suffix.lower())) is None:
        raise DataError(f"{path}: a report's name must end in {' or '.join(WRITERS)}")
    write_atomically(
        path, writer(derivations_of(subject), subject.steps, report_on(subject) if report is None else report)
    )


def check_certificate(
    path: str | os.PathLike[str], kernels: Kernels = "usual", seconds: float = SECONDS
) -> Report:
    """Redo a certificate's work from its own formulas. A file that is not a certificate is a DataError."""
    try:
        document = json.loads(read_whole(path, LARGEST_FILE))
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path}: this is not valid JSON: {error}") from None
    try:
        derivations = [Model(**plain_keys(keys)).derivation for keys in models_in(document)]
        return recheck(document, derivations, kernels, seconds)
    except (DataError, ModelError) as error:
        raise DataError(f"{path}: {error}") from None
