"""Certificates: a model, its formulas and the outcome of each obligation, as versioned JSON.

Nothing in a certificate is believed. Checking one puts its formulas through every obligation again.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from birdsall.derive.errors import DataError
from birdsall.derive.explain import explain
from birdsall.derive.language.formula import LONGEST_FORMULA
from birdsall.derive.printing import text
from birdsall.derive.records import Derivation, Ratio
from birdsall.derive.stages.ratio import likelihood_ratio
from birdsall.proofs_checks.check import Kernels, check, check_pair
from birdsall.proofs_checks.documents.formulas import (
    field,
    read_formulas,
    read_ratio,
    write_formulas,
    write_ratio,
)
from birdsall.proofs_checks.obligations.kernels import MOST_DIGITS, PROMISED_DIGITS
from birdsall.proofs_checks.outcome import SECONDS, Obligation, Report, is_of_kernel
from birdsall.proofs_checks.refute import refute

FORMAT, VERSION = "birdsall certificate", 1


def certificate(
    report: Report, derivations: Sequence[Derivation], ratio: Ratio | None = None
) -> dict[str, Any]:
    """The record of one hypothesis, or of the signal, the noise and their ratio."""
    document = {"format": FORMAT, "version": VERSION, "hypotheses": list(map(_entry, derivations))}
    if ratio is not None:
        readable = _ratio_is_read(ratio, derivations)
        document["ratio"] = write_ratio(ratio, *derivations) if readable else {"log_lr": text(ratio.named)}
    results = [
        {"name": item.name, "status": item.status, "digits": item.digits} for item in report.obligations
    ]
    return document | {"obligations": results}


def _entry(derivation: Derivation) -> dict[str, Any]:
    formulas = {"formulas": write_formulas(derivation)} if _is_read(derivation) else {}
    return {"model": dict(derivation.spec.source), **_facts(derivation), **formulas}


def _is_read(derivation: Derivation) -> bool:
    """Whether the formulas are read back. Those beyond the parser are compared with a new derivation."""
    if derivation.formulas is None or derivation.spec.holds_arrays:
        return False
    return _fits(write_formulas(derivation))


def _ratio_is_read(ratio: Ratio, derivations: Sequence[Derivation]) -> bool:
    return all(map(_is_read, derivations)) and _fits(write_ratio(ratio, *derivations))


def _fits(table: dict[str, Any]) -> bool:
    return all(len(str(entry)) <= LONGEST_FORMULA for entry in table.values())


def _facts(derivation: Derivation) -> dict[str, Any]:
    """The entries that must come out the same, letter for letter."""
    facts: dict[str, Any] = {"sha256": derivation.spec.digest, "verdict": derivation.verdict}
    if derivation.formulas is None:
        return facts | {"witness": witness.to_json() if (witness := refute(derivation)) else None}
    facts["proper_when"] = text(derivation.formulas.proper_when)
    if not _is_read(derivation):
        facts["steps"] = [
            f"{text(left)} = {text(right)}" for step in explain(derivation) for left, right in step.equations
        ]
    return facts


def models_in(document: Any) -> list[dict[str, Any]]:
    """The keys of each model in a certificate."""
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError("this is not a birdsall certificate")
    if (version := field(document, "version", int)) != VERSION:
        raise DataError(f"this certificate has version {version}, and only version {VERSION} can be read")
    hypotheses = field(document, "hypotheses", list)
    if len(hypotheses) != (2 if "ratio" in document else 1):
        raise DataError("hypotheses: expected one, or two and their ratio")
    for item in field(document, "obligations", list):
        field(item, "name", str), field(item, "status", str)
        if item.get("digits") is not None:
            field(item, "digits", int)
    return [field(hypothesis, "model", dict) for hypothesis in hypotheses]


def recheck(
    document: dict[str, Any],
    derivations: Sequence[Derivation],
    kernels: Kernels = "usual",
    seconds: float = SECONDS,
) -> Report:
    """Redo the work. `derivations` are of `models_in(document)`; their own formulas are set aside."""
    recorded = list(zip(document["hypotheses"], derivations, strict=True))
    sides = [
        read_formulas(field(entry, "formulas", dict), own) if _is_read(own) else own
        for entry, own in recorded
    ]
    changed = [
        f"{key} differs"
        for entry, own in recorded
        for key, fact in _facts(own).items()
        if entry.get(key) != json.loads(json.dumps(fact))
    ]
    if len(sides) == 1:
        report = check(sides[0], kernels, seconds)
    else:
        ratio, table = likelihood_ratio(*derivations), field(document, "ratio", dict)
        if _ratio_is_read(ratio, derivations):
            ratio = read_ratio(table, ratio, *derivations)
        elif table.get("log_lr") != text(ratio.named):
            changed.append("log_lr differs")
        report = check_pair(ratio, sides[0], sides[1], kernels, seconds)
    differences = list(_differences(document["obligations"], report))
    own = (
        _compared("certificate model", "the hash and the verdict are the model's", changed),
        _compared("certificate record", "each recorded outcome is found again", differences),
    )
    return Report(f"certificate of {report.title}", (*report.obligations, *own), report.left_out)


def _compared(name: str, statement: str, faults: list[str]) -> Obligation:
    return Obligation(name, statement, "failed" if faults else "proved", "\n".join(faults) or "by comparison")


def _differences(recorded: list[dict[str, Any]], report: Report) -> Iterator[str]:
    found = {item.name: item for item in report.obligations}
    for entry in recorded:
        name, status, digits = entry["name"], entry["status"], entry.get("digits")
        if name not in found:
            if name not in report.left_out:
                yield f"there is no obligation {name!r}"
        elif status != found[name].status:
            yield f"{name} is recorded as {status!r}, but is {found[name].status}"
        elif digits != found[name].digits and not _machine_may_differ(name, digits):
            yield f"{name} is recorded with {digits} digits, but has {found[name].digits}"
    for name in found:
        if not is_of_kernel(name) and all(entry["name"] != name for entry in recorded):
            yield f"{name} is not recorded"


def _machine_may_differ(name: str, digits: int | None) -> bool:
    """The last digits of a double depend on the machine."""
    return is_of_kernel(name) and digits is not None and PROMISED_DIGITS <= digits <= MOST_DIGITS
