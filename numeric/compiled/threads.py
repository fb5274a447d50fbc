"""Shares a kernel's tiles among threads. Tiles are independent, so the result is the same for any number."""

from __future__ import annotations

import operator
import threading
from collections import deque
from collections.abc import Callable
from functools import reduce

import numba

_SMALLEST_TASK = 2**17  # in rows of the cheapest pass: below this, starting a thread costs more than it saves


def in_threads(task: Callable[[int, int], int], tiles: int, work: int) -> int:
    """Run `task(start, stop)` over all tiles, and combine the flags that it returns.

    The threads last only for the call. Unlike a pool, they survive a fork and serve any number of callers.
    """
    threads = max(1, min(numba.config.NUMBA_NUM_THREADS, tiles, work // _SMALLEST_TASK))
    size = -(-tiles // max(1, min(16 * threads, work // _SMALLEST_TASK)))
    starts, flags = iter(range(0, tiles, size)), [0]

    def drain() -> None:
        for start in starts:
            flags.append(task(start, min(start + size, tiles)))

    helpers = [threading.Thread(target=drain) for _ in range(threads - 1)]
    for helper in helpers:
        helper.start()
    try:
        drain()
    finally:  # after an interrupt, the arrays must outlive the tasks that are still reading them
        deque(starts, maxlen=0)
        for helper in helpers:
            helper.join()
    return reduce(operator.or_, flags)
