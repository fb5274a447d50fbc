"""A limit on time that stops SymPy wherever it is, in any thread."""

import _thread
import ctypes
import time
from collections.abc import Iterator
from contextlib import contextmanager

PATIENCE = 8  # a block that gets no processor is stopped after this many times its limit
AGAIN = 0.5  # seconds until the next try, in case a bare `except` swallowed the last

# The threads that are starting a watcher. Until it runs, CPython gives it their identity, and their TimeUp.
_starting: list[int] = []


class TimeUp(BaseException):
    """The time ran out. It is no Exception, so that SymPy's own handlers let it through."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise TimeUp inside the block once it has had `seconds` of processor time.

    Processor time keeps a verdict from depending on how busy the machine is. Limits may nest, so TimeUp can
    land on any line here; that is why this thread never waits for a lock, as `threading` would have it do.
    """
    # Signals reach only the main thread, and Windows has no alarm.
    interrupt = ctypes.pythonapi.PyThreadState_SetAsyncExc
    worker = _thread.get_ident()
    target, exception = ctypes.c_ulong(worker), ctypes.py_object(TimeUp)
    used, started = time.process_time(), time.monotonic()
    running, gate = [True], _thread.allocate_lock()
    gate.acquire()

    def watch() -> None:
        _starting.remove(worker)
        wait = seconds
        while not gate.acquire(timeout=max(0.001, min(wait, _thread.TIMEOUT_MAX))) and running[0]:
            wait = min(used + seconds - time.process_time(), started + PATIENCE * seconds - time.monotonic())
            # No other thread can run between this test and the call.
            if wait <= 0 and running[0] and worker not in _starting:
                interrupt(target, exception)
                wait = AGAIN

    try:
        _starting.append(worker)
        _thread.start_new_thread(watch, ())
        yield
    finally:
        running[0] = False
        gate.release()
