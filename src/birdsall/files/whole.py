"""Files that are read or written whole: models, states, certificates, kernels and pictures."""

import os
import shutil
from pathlib import Path

from birdsall.derive.errors import DataError


def read_whole(path: str | os.PathLike[str], largest: int) -> bytes:
    """The file's bytes. The caller adds its name to a DataError."""
    try:
        with open(os.fspath(path), "rb") as file:
            contents = file.read(largest + 1)
    except OSError as error:
        raise DataError(error.strerror) from None
    if len(contents) > largest:
        raise DataError(f"a file of this kind may have at most {largest} bytes")
    return contents


def write_atomically(path: str | os.PathLike[str], contents: str | bytes) -> None:
    """Replace a file so that a reader, or a crash, finds the old contents or the new and never a part.

    Text is written as UTF-8 with the line ends it has. A symbolic link and a file's permissions are kept.
    """
    payload = contents.encode() if isinstance(contents, str) else contents
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device must not be replaced
        Path(path).write_bytes(payload)
        return
    target = Path(os.path.realpath(path))
    scratch = target.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with scratch.open("xb") as file:
            if target.exists():
                shutil.copymode(target, scratch)
            file.write(payload)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None  # not the scratch file's name
    finally:
        if os.path.lexists(scratch):
            scratch.unlink()
