"""How an obligation ends, and the report that lists them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from birdsall.derive.errors import AccuracyError
from birdsall.derive.time_limit import TimeUp, time_limit

Status = Literal["proved", "proved at dimensions 1 to 3", "checked numerically", "failed", "undecided"]

SECONDS = 60.0  # for each obligation


class LeftOut(Exception):
    """A cross-check does not apply to this model or this machine. The report says so."""


@dataclass(frozen=True)
class Outcome:
    status: Status
    detail: str = ""  # how it was shown, or the point at which it fails
    digits: int | None = None  # of agreement, where numbers were compared

    @classmethod
    def held_at(cls, points: int) -> Outcome:
        """The outcome of a search that found no counterexample."""
        if not points:
            return cls("undecided", "no point was found")
        return cls("checked numerically", f"at {points} points")

    @property
    def passed(self) -> bool:
        return self.status not in ("failed", "undecided")


def relative_gap(found: Any, expected: Any) -> float:
    return 0.0 if found == expected else float(abs(found - expected) / max(1, abs(expected)))


def digits_of(gap: float, most: int) -> int:
    """The digits of agreement that a relative gap stands for."""
    if not math.isfinite(gap):
        return 0
    return most if gap == 0 else min(most, max(0, math.floor(-math.log10(gap))))


def is_of_kernel(name: str) -> bool:
    """Whether the obligation of this name runs a kernel. A claim's name ends in one of the user's."""
    return name.endswith(" kernel") and not name.endswith("claim kernel")


@dataclass(frozen=True)
class Obligation:
    """One thing that must hold, and what became of it."""

    name: str
    statement: str
    status: Status
    detail: str = ""
    digits: int | None = None

    @property
    def passed(self) -> bool:
        return Outcome(self.status).passed

    @property
    def result(self) -> str:
        return self.status if self.digits is None else f"{self.status}, {self.digits} digits"


@dataclass(frozen=True)
class Task:
    """An obligation that has not been tried yet."""

    name: str
    statement: str
    attempt: Callable[[], Outcome]

    def run(self, seconds: float = SECONDS) -> Obligation:
        try:
            with time_limit(seconds):
                outcome = self.attempt()
        except TimeUp:
            outcome = Outcome("undecided", f"no answer in {seconds:g} s")
        except AccuracyError as error:
            outcome = Outcome("undecided", str(error))
        return Obligation(self.name, self.statement, outcome.status, outcome.detail, outcome.digits)


@dataclass(frozen=True)
class Report:
    """The obligations of a model or a detector. It is true if each is proved or checked numerically."""

    title: str
    obligations: tuple[Obligation, ...]
    left_out: Mapping[str, str] = field(default_factory=dict)  # the cross-checks that were not made, and why

    @classmethod
    def of(cls, title: str, tasks: Iterable[Task], seconds: float = SECONDS) -> Report:
        obligations, left_out = [], {}
        for task in list(tasks):  # a malformed claim is refused before any work is done
            try:
                obligations.append(task.run(seconds))
            except LeftOut as why:
                left_out[task.name] = str(why)
        return cls(title, tuple(obligations), left_out)

    @property
    def passed(self) -> bool:
        return all(item.passed for item in self.obligations)

    def __bool__(self) -> bool:
        return self.passed

    def __getitem__(self, name: str) -> Obligation:
        return {item.name: item for item in self.obligations}[name]

    @property
    def summary(self) -> str:
        statuses = [item.status for item in self.obligations]
        counts = ", ".join(f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses))
        return f"{'Passed' if self.passed else 'NOT passed'}: {counts}."

    @property
    def omissions(self) -> list[str]:
        reasons = dict.fromkeys(self.left_out.values())
        names = ([name for name, own in self.left_out.items() if own == why] for why in reasons)
        return [f"Left out: {', '.join(group)} ({why})." for group, why in zip(names, reasons, strict=True)]

    def to_json(self) -> dict[str, Any]:
        obligations = list(map(asdict, self.obligations))
        return {
            "title": self.title,
            "passed": self.passed,
            "obligations": obligations,
            "left_out": dict(self.left_out),
        }

    def __str__(self) -> str:
        names = max(len(item.name) for item in self.obligations)
        results = max(len(item.result) for item in self.obligations)
        lines = [self.title]
        for item in self.obligations:
            lines.append(f"  {item.name:{names}}  {item.result:{results}}  {item.statement}")
            if not item.passed:
                lines += [f"      {line}" for line in item.detail.splitlines()]
        lines += [f"  {line}" for line in self.omissions]
        # A name comes from a file, and a terminal would obey its control characters.
        return "\n".join(line if line.isprintable() else repr(line)[1:-1] for line in [*lines, self.summary])

    __repr__ = __str__
