"""The timer and the table that the benchmarks share."""

import time
from collections.abc import Callable, Iterable, Sequence


def best_time(job: Callable[[], object], budget: float = 0.5, most: int = 25) -> float:
    """The shortest of several runs, in seconds. It stops at `most` runs, or after two if over `budget`.

    The shortest is the least disturbed by other work, and it leaves out a first run that had to compile.
    """
    times: list[float] = []
    while len(times) < 2 or (len(times) < most and sum(times[1:]) < budget):
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return min(times)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, each row as soon as it is ready."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
