"""A limit on time that stops SymPy wherever it is, in any thread."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class TimeUp(BaseException):
    """The time ran out. It is no Exception, so that SymPy's own handlers let it through."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise TimeUp inside the block once `seconds` have passed."""
    worker = ctypes.c_ulong(threading.get_ident())
    finished, firing = threading.Event(), threading.Lock()

    def watch() -> None:
        wait = min(seconds, threading.TIMEOUT_MAX)
        while not finished.wait(wait):
            with firing:
                if not finished.is_set():
                    # Signals reach only the main thread, and Windows has no alarm.
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(worker, ctypes.py_object(TimeUp))
            wait = 0.5  # again, in case a bare `except` swallowed it

    def stop() -> None:
        with firing:
            finished.set()

    try:
        try:
            threading.Thread(target=watch, daemon=True).start()
            yield
        finally:
            stop()
    finally:
        stop()  # TimeUp may have landed inside the first call
