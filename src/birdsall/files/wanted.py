"""What a model wants from a file, and which of the file's columns supply it."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from birdsall.derive.errors import DataError
from birdsall.files.cells import Kind, Mark

Hashing = Literal["usual", "sha256", "blake3"] | None
GROUP = ""  # the name under which the column that divides rows into groups is wanted
ONES = -1  # in place of a column's index: the constant 1, for an intercept


@dataclass(frozen=True)
class Wanted:
    """One column of the model. A source is a header, a position `#2`, a pattern `lag*`, or `1`."""

    name: str
    sources: tuple[str, ...] = ()  # none: look for `name`
    kind: Kind = "number"
    axes: int = 0  # of one row's value: 1 for a vector, 2 for a matrix

    @property
    def sought(self) -> tuple[str, ...]:
        return self.sources or (self.name,)


@dataclass(frozen=True)
class Request:
    """The columns to read, and the answers to what a file may leave ambiguous."""

    columns: tuple[Wanted, ...]
    decimal: Mark | None = None
    sheet: str | None = None
    encoding: str | None = None
    hashing: Hashing = "usual"
    skip_blank: bool = False  # in a table of one column, where a blank row might be a missing value


@dataclass(frozen=True)
class Picks:
    """A file's column names (empty where it gives none), and the indices that serve each wanted column."""

    names: tuple[str, ...]
    indices: dict[Wanted, tuple[int, ...]]

    def used(self, *kinds: Kind) -> list[int]:
        chosen = (found for want, found in self.indices.items() if want.kind in kinds or not kinds)
        return sorted({index for found in chosen for index in found} - {ONES})

    def title(self, index: int) -> str:
        return "1" if index == ONES else self.names[index] or f"#{index + 1}"


class NoSuchColumn(DataError):
    """These names do not include a wanted one, so they may not be the header at all."""


def pick(wanted: Sequence[Wanted], names: Sequence[str], *, by_name: bool = False) -> Picks:
    """Match the wanted columns to the names. Unless `by_name`, a lone column needs no matching name."""
    lone = not by_name and len(wanted) == 1 and not wanted[0].sources and names
    if lone and (len(names) == 1 or (wanted[0].axes and not any(names))):
        return Picks(tuple(names), {wanted[0]: tuple(range(len(names)))})
    asked = {source for want in wanted for source in want.sought}
    indices = {
        want: tuple(index for source in want.sought for index in _find(source, want, names, asked))
        for want in wanted
    }
    return Picks(tuple(names), indices)


def _plain(name: str) -> str:
    """The name without case, invisible marks, or spaces, `_` and `-` between its words."""
    joined = re.sub(r"(?<=\w)[\s_-]+(?=\w)|[\ufeff\u200b]", "", unicodedata.normalize("NFKC", name))
    return joined.strip("' ").casefold()


def _find(source: str, want: Wanted, names: Sequence[str], asked: set[str]) -> list[int]:
    found = [index for index, name in enumerate(names) if name == source]
    # A model may have both n and N, and then case matters.
    if not found and sum(_plain(other) == _plain(source) for other in asked) == 1:
        found = [index for index, name in enumerate(names) if _plain(name) == _plain(source)]
    if len(found) > 1:
        places = " and ".join(f"#{index + 1}" for index in found)
        hint = f"choose one by position, as in {_option(want)}#{found[0] + 1}"
        raise DataError(f"columns {places} are each named {source!r}; {hint}")
    if found:
        return found
    if re.fullmatch(r"#[1-9]\d{0,8}", source) and int(source[1:]) <= len(names):
        return [int(source[1:]) - 1]
    if want.axes and source == "1":
        return [ONES]
    if want.axes and source.endswith("*"):
        stem = _plain(source[:-1].rstrip("_- "))
        found = [index for index, name in enumerate(names) if _plain(name).startswith(stem)]
    if not found:
        raise NoSuchColumn(_absence(source, want, names))
    return found


def _option(want: Wanted) -> str:
    return f"--column {want.name}=" if want.name != GROUP else "--by "


def _absence(source: str, want: Wanted, names: Sequence[str]) -> str:
    if not any(names):
        count = f"{len(names)} column{'s' * (len(names) != 1)}"
        hint = f"choose by position, as in {_option(want)}#1"
        return f"there is no column {source!r} among {count} with no header; {hint}"
    listed = ", ".join(repr(name[:40]) for name in names[:20]) + (", ..." if len(names) > 20 else "")
    close = difflib.get_close_matches(source, [name[:40] for name in names[:200]], 1)
    choice = "A,B,C" if want.axes else "NAME"
    hint = f"did you mean {close[0]!r}?" if close and want.sources else f"choose with {_option(want)}{choice}"
    return f"there is no column {source!r} among {listed}; {hint}"
