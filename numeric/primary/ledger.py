"""When to compile: once Arb has cost, or is about to cost, about as much as loading a kernel would."""

from __future__ import annotations

from collections.abc import Hashable
from functools import lru_cache

# In microseconds, roughly. Work is counted and never timed, so a program takes the same path on every run.
ROW, RESULT = 3, 50
PATIENCE = 400_000
SMALLEST_JOB = 500  # calling a kernel costs this much


class Ledger:
    """The work that one kind of job has done in this process."""

    def __init__(self) -> None:
        self._spent = 0

    def worth_compiling(self, rows: int, results: int = 0) -> bool:
        cost = rows * ROW + results * RESULT
        if cost < SMALLEST_JOB:
            return False
        self._spent += cost
        return self._spent > PATIENCE


@lru_cache(maxsize=1024)
def ledger_of(job: Hashable) -> Ledger:
    """Shared by equal models, so that the chunks of a stream and the tasks of a cluster add up."""
    return Ledger()
