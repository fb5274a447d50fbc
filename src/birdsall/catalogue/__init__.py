"""The catalogue: model files that ship with birdsall. They hold densities and no answers."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

CATALOGUE = Path(__file__).parent


@dataclass(frozen=True)
class Entry:
    """`birdsall.load(entry.name)` gives the model, and `text` is its file."""

    name: str
    description: str
    text: str

    def __repr__(self) -> str:
        return f"<{self.name}: {self.description}>"


def catalog(search: str = "") -> list[Entry]:
    """The entries whose name or description holds every word of `search`, in any letter case.

    >>> [entry.name for entry in catalog("Swerling cross-section")]
    ['swerling-1', 'swerling-3']
    """
    words, found = search.casefold().split(), []
    for path in sorted(CATALOGUE.glob("*.toml"), key=lambda file: file.stem):
        text = path.read_text("utf-8")
        entry = Entry(path.stem, tomllib.loads(text)["description"], text)
        if all(word in f"{entry.name} {entry.description}".casefold() for word in words):
            found.append(entry)
    return found
