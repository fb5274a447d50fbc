"""The hash that says which version of a data set was read."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

Algorithm = Literal["sha256", "blake3"]
LARGEST_FOR_SHA256 = 64_000_000  # bytes
_BLOCK = 1 << 19


def usual_algorithm(size: int | None) -> Algorithm:
    """Published sums are SHA-256, but it is slower than reading a binary file. A pipe has no size."""
    return "blake3" if size is not None and size > LARGEST_FOR_SHA256 else "sha256"


class Digest:
    """A hash that is being taken. It has a value only once it has seen the end of the bytes."""

    def __init__(self, algorithm: Algorithm) -> None:
        self.algorithm = algorithm
        self._hash = _new_hash(algorithm)
        self._ended = False
        self._thread: threading.Thread | None = None

    def update(self, block: memoryview) -> None:
        """An empty block is the end."""
        self._hash.update(block)
        self._ended = not block

    @contextmanager
    def taken_from(self, path: str) -> Iterator[None]:
        """Hash a whole file on a second thread, off the reader's path. Leaving the block abandons it."""
        abandoned = threading.Event()

        def work() -> None:
            block = memoryview(bytearray(_BLOCK))
            while not (self._ended or abandoned.is_set()):
                self.update(block[: file.readinto(block)])

        with open(path, "rb", buffering=0) as file:
            self._thread = threading.Thread(target=work, daemon=True)
            self._thread.start()
            try:
                yield
            finally:
                abandoned.set()
                self._thread.join()

    def value(self) -> str | None:
        """In hexadecimal. It is None if a pipe was left before its end."""
        if self._thread:
            self._thread.join()
        return self._hash.hexdigest() if self._ended else None


def _new_hash(algorithm: Algorithm) -> Any:
    if algorithm == "sha256":
        return hashlib.sha256()
    from blake3 import blake3

    return blake3()
