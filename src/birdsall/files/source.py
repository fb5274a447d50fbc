"""A file or standard input as bytes: its hash, and how far it has been read."""

from __future__ import annotations

import hashlib
import io
import os
import shutil
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from birdsall.derive.errors import DataError
from birdsall.files.cells import Mark, Piece
from birdsall.files.wanted import Picks

CELLS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Table:
    """What the reader of each format returns."""

    picks: Picks
    pieces: Iterator[Piece]
    mark: Mark
    padded: bool = True  # whether blank rows at the end are only the file's way of ending


@contextmanager
def library_errors(form: str, *kinds: type[BaseException]) -> Iterator[None]:
    """Report what a reading library raises as a fault of the file."""
    try:
        yield
    except kinds as error:
        raise DataError(f"it cannot be read as {form}: {' '.join(str(error).split())[:200]}") from None


class Source(io.RawIOBase):
    """The bytes of a path, or of standard input for "-". `resources` owns whatever is opened.

    A regular file is hashed by a second thread, off the reader's path. A pipe is hashed as it passes.
    """

    def __init__(self, path: str, resources: ExitStack, hashed: bool) -> None:
        self.path, self._resources, self._hashed = path, resources, hashed
        self._hash = hashlib.sha256()
        if path == "-" and sys.stdin is None:
            raise DataError("it is closed")
        self._file = sys.stdin.buffer if path == "-" else resources.enter_context(open(path, "rb"))  # noqa: SIM115
        self._stat = os.stat(path) if path != "-" else None
        self._size = self._stat.st_size if self._stat and stat.S_ISREG(self._stat.st_mode) else None
        self.fraction: float | None = None  # of the work done, where that is known
        self.magic = self._unread = self._file.read(8)
        self._ended, self._stop = False, threading.Event()
        if self._size and hashed:
            again = resources.enter_context(open(path, "rb", buffering=0))  # noqa: SIM115
            self._hasher = threading.Thread(target=self._hash_file, args=(again,), daemon=True)
            self._hasher.start()
            resources.callback(self._hasher.join)
            resources.callback(self._stop.set)

    def _hash_file(self, file: io.FileIO) -> None:
        block = memoryview(bytearray(1 << 22))
        while not self._stop.is_set() and (size := file.readinto(block)):
            self._hash.update(block[:size])
        self._ended = not self._stop.is_set()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer)
        if self._unread:
            size = min(len(self._unread), len(view))
            view[:size], self._unread = self._unread[:size], self._unread[size:]
        else:
            size = self._file.readinto(view)  # type: ignore[union-attr]
        if self._size:
            self.fraction = self._file.tell() / self._size
        elif self._hashed:
            self._hash.update(view[:size])
            self._ended = not size
        return size

    def seekable_path(self) -> str:
        """A path to the same bytes, for formats that cannot be read from front to back."""
        if self._size:
            return self.path
        import tempfile

        path = os.path.join(self._resources.enter_context(tempfile.TemporaryDirectory()), "data")
        with open(path, "wb") as copy:
            shutil.copyfileobj(self, copy)
        return path

    def sha256(self) -> str | None:
        """The hash of the whole file, or None if it was not asked for or a pipe was left before its end."""
        if self._size and self._stat and self._hashed:
            self._hasher.join()
            now = os.fstat(self._file.fileno())
            if (now.st_size, now.st_mtime_ns) != (self._size, self._stat.st_mtime_ns):
                raise DataError("it changed while it was being read")
        return self._hash.hexdigest() if self._ended else None
