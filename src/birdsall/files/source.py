"""A file or standard input as bytes: its hash, and how far it has been read."""

from __future__ import annotations

import io
import os
import shutil
import stat
import sys
from contextlib import ExitStack
from typing import Any

from birdsall.derive.errors import DataError
from birdsall.files.digest import Digest, usual_algorithm
from birdsall.files.wanted import Hashing


class Source(io.RawIOBase):
    """The bytes of a path, or of standard input for "-". `resources` owns whatever is opened.

    Read them through `stream`. A regular file is hashed by a second thread, and a pipe as it passes.
    """

    def __init__(self, path: str, resources: ExitStack, hashing: Hashing) -> None:
        if path == "-" and sys.stdin is None:
            raise DataError("it is closed")
        self.path, self._resources = path, resources
        self._file: Any = sys.stdin.buffer if path == "-" else resources.enter_context(open(path, "rb"))  # noqa: SIM115
        self._stamp = None if path == "-" else self._size_and_time()
        self._size = self._stamp[0] if self._stamp else None
        self.fraction: float | None = None  # of the work done, where that is known
        self._digest = None
        if hashing is not None:
            self._digest = Digest(usual_algorithm(self._size) if hashing == "usual" else hashing)
            if self._size:
                resources.enter_context(self._digest.taken_from(path))
        self.stream = io.BufferedReader(self)

    def _size_and_time(self) -> tuple[int, int] | None:
        status = os.fstat(self._file.fileno())
        return (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._file.readinto(buffer)
        if self._size:
            self.fraction = self._file.tell() / self._size
        elif self._digest:
            self._digest.update(memoryview(buffer)[:size])
        return size

    def seekable_path(self) -> str:
        """A path to the same bytes, for formats that cannot be read from front to back."""
        if self._size:
            return self.path
        import tempfile

        path = os.path.join(self._resources.enter_context(tempfile.TemporaryDirectory()), "data")
        with open(path, "wb") as copy:
            shutil.copyfileobj(self.stream, copy)
        return path

    def hashes(self) -> dict[str, str]:
        """The hash of the whole file under its algorithm's name, if one was taken."""
        if self._digest is None or (value := self._digest.value()) is None:
            return {}
        if self._size and self._size_and_time() != self._stamp:
            raise DataError("it changed while it was being read")
        return {self._digest.algorithm: value}
