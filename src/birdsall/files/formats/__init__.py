"""A reader for each format. Each takes a `Source` and a `Request`, and returns a `Table`."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from birdsall.derive.errors import DataError
from birdsall.files.cells import Mark, Piece
from birdsall.files.wanted import Picks

CELLS_AT_ONCE = 1 << 20

Pieces = Generator[Piece, None, None]


@dataclass(frozen=True)
class Table:
    """Which columns were picked, their cells a piece at a time, and the decimal mark of those that are text."""

    picks: Picks
    pieces: Pieces
    mark: Mark
    padded: bool = True  # whether blank rows at the end are only the file's way of ending


@contextmanager
def library_errors(form: str, *kinds: type[BaseException]) -> Iterator[None]:
    """Report what a reading library raises as a fault of the file."""
    try:
        yield
    except kinds as error:
        raise DataError(f"it cannot be read as {form}: {' '.join(str(error).split())[:200]}") from None
