"""Making, dressing and saving a figure."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from birdsall.derive.errors import BirdsallError
from birdsall.files.whole import write_atomically

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


FORMATS = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}  # no dates, so reruns agree
MOST_IN_LEGEND = 20
GUIDE: dict[str, Any] = {"color": "0.45", "linewidth": 1}


def new_figure(width: float = 6.8, height: float = 4.2) -> Figure:
    """A figure that needs no display and leaves pyplot's state alone."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise BirdsallError('pictures need Matplotlib: pip install "birdsall[plot]"') from None

    class Picture(Figure):
        def _repr_png_(self) -> bytes:
            return _rendered(self, "png", dpi=100)

    return Picture(figsize=(width, height), layout="constrained")


def format_of(path: str | os.PathLike[str]) -> str:
    if (form := Path(path).suffix[1:].lower()) not in FORMATS:
        raise BirdsallError(f"{path}: a picture's name must end in .png, .svg or .pdf")
    return form


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write a figure in the format that the name's ending gives."""
    write_atomically(path, _rendered(figure, format_of(path), dpi=150))


def _rendered(figure: Figure, form: str, dpi: int) -> bytes:
    from matplotlib import rc_context

    file = io.BytesIO()
    with rc_context({"svg.hashsalt": "birdsall"}):  # an SVG's ids are otherwise random
        figure.savefig(file, format=form, dpi=dpi, metadata=FORMATS[form])
    return file.getvalue()


@contextmanager
def refusing(expected: str) -> Iterator[None]:
    """Say what was expected, where NumPy cannot make numbers of an argument."""
    try:
        yield
    except (TypeError, ValueError):
        raise BirdsallError(expected) from None


def literal(words: object) -> str:
    """A user's text, which Matplotlib must neither typeset as mathematics nor hide for its leading _."""
    text = str(words).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def labelled(given: Any) -> dict[str, Any]:
    """One curve, or a mapping from labels to curves, as the latter."""
    if isinstance(given, Mapping):
        return {literal(key): value for key, value in given.items()}
    return {"": given}


def styled(curves: Mapping[str, Any]) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Each curve with its label and a colour of its own. Matplotlib's usual colours repeat after ten."""
    from matplotlib import colormaps

    count = len(curves)
    for index, (label, curve) in enumerate(curves.items()):
        colour = f"C{index}" if count <= 10 else colormaps["turbo"](0.05 + 0.9 * index / (count - 1))
        yield curve, {"label": label, "color": colour}


def dots(count: int) -> dict[str, Any]:
    """Markers for a curve of so few points that its line is only a guide."""
    return {"marker": "o", "markersize": 3} if count <= 30 else {}


def finish(axes: Axes, across: str, up: str, legend: bool = True) -> None:
    axes.set(xlabel=across, ylabel=up)
    axes.grid(color="0.9", linewidth=0.6)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    if legend and 0 < len(axes.get_legend_handles_labels()[1]) <= MOST_IN_LEGEND:
        axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize="small")
