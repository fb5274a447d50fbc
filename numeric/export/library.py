"""Support code for a target, of which an export gets only the pieces that it uses."""

import re
from collections.abc import Mapping
from importlib import resources

_WORD = re.compile(r"(?<![\w.])[A-Za-z_]\w*")
_COMMENT = re.compile(r'/\*.*?\*/|""".*?"""|# [^\n]*', re.DOTALL)
_DEFINED = re.compile(r"^(?:def |class |static [\w ]+? )(\w+)[(:]", re.MULTILINE)


def words_in(code: str) -> set[str]:
    return set(_WORD.findall(_COMMENT.sub("", code)))


def renamed(code: str, spellings: Mapping[str, str]) -> str:
    return _WORD.sub(lambda word: spellings.get(word[0], word[0]), code)


def pieces_of(target: str, filename: str) -> dict[str, str]:
    """The definitions in a target's file, by name. Two blank lines separate them."""
    source = (
        resources.files(f"birdsall.numeric.export.targets.{target}").joinpath(filename).read_text("utf-8")
    )
    return {found[1]: piece.strip() for piece in source.split("\n\n\n") if (found := _DEFINED.search(piece))}


def needed(code: str, library: Mapping[str, str]) -> list[str]:
    """The pieces that `code` uses, directly or not, in the library's order."""
    used: set[str] = set()
    waiting = [code]
    while waiting:
        new = (words_in(waiting.pop()) & library.keys()) - used
        used |= new
        waiting += [library[name] for name in new]
    return [piece for name, piece in library.items() if name in used]
