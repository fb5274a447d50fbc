"""Pictures. Each function returns a Matplotlib figure, which a notebook shows and `save` writes."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from birdsall.derive.errors import BirdsallError, ModelError
from birdsall.files.atomic import write_atomically

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


__all__ = ["bayes_factor", "roc", "running", "save"]

FORMATS = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}  # no dates, so reruns agree
MOST_IN_LEGEND = 20
_GUIDE: dict[str, Any] = {"color": "0.45", "linewidth": 1}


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
    file = io.BytesIO()
    figure.savefig(file, format=form, dpi=dpi, metadata=FORMATS[form])
    return file.getvalue()


def _literal(words: object) -> str:
    """A user's text, which Matplotlib must neither typeset as mathematics nor hide for its leading _."""
    return str(words).replace("$", r"\$").replace("_", " _", int(str(words).startswith("_")))


def _labelled(given: Any) -> dict[str, Any]:
    return (
        {_literal(key): value for key, value in given.items()} if isinstance(given, Mapping) else {"": given}
    )


def _colour(index: int, count: int) -> Any:
    from matplotlib import colormaps

    return f"C{index}" if count <= 10 else colormaps["turbo"](0.05 + 0.9 * index / (count - 1))


def _finish(axes: Axes, across: str, up: str, legend: bool = True) -> None:
    axes.set(xlabel=across, ylabel=up)
    axes.grid(color="0.9", linewidth=0.6)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    if legend and 0 < len(axes.get_legend_handles_labels()[1]) <= MOST_IN_LEGEND:
        axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize="small")


def thinned(
    counts: NDArray[Any], values: NDArray[Any], most: int = 4000
) -> tuple[NDArray[Any], NDArray[Any]]:
    """At most about `most` points that look the same: the lowest and highest of each stretch, and the last."""
    if len(values) <= most:
        return counts, values
    edges = np.unique(np.searchsorted(counts, np.linspace(counts[0], counts[-1], most // 2)))
    stretches = zip(edges[:-1], np.split(values, edges[1:]), strict=False)
    extremes = [start + find(part) for start, part in stretches for find in (np.argmin, np.argmax)]
    kept = np.unique([0, *extremes, len(values) - 1])
    return counts[kept], values[kept]


def running(log_lr: ArrayLike | Mapping[str, Any], thresholds: ArrayLike = ()) -> Figure:
    """ln l after each observation, with thresholds on ln l.

    `log_lr` is one record's `Detector.running`, or a mapping from labels to those or to (counts, values).
    """
    figure, records = new_figure(), _labelled(log_lr)
    axes = figure.subplots()
    axes.axhline(0, **_GUIDE)
    for index, (label, record) in enumerate(records.items()):
        record = np.asarray(record, float)
        if record.ndim != 1 and not (isinstance(log_lr, Mapping) and record.shape[:-1] == (2,)):
            raise BirdsallError("give one record's running ln l, or a mapping from labels to records")
        counts, values = thinned(*(record if record.ndim == 2 else (np.arange(1, len(record) + 1), record)))
        colour = _colour(index, len(records))
        axes.plot(
            counts,
            values,
            color=colour,
            label=label,
            linewidth=1.2,
            marker="o",
            markersize=4,
            markevery=[-1] if len(values) else None,
        )
        for place in np.flatnonzero(np.isinf(values))[:1]:  # a row that one hypothesis cannot produce
            up = bool(values[place] > 0)
            axes.plot(
                counts[place], up, "v^"[up], color=colour, clip_on=False, transform=axes.get_xaxis_transform()
            )
    levels = np.sort(np.atleast_1d(thresholds))
    names = ["noise at or below", "signal at or above"] if len(levels) == 2 else ["threshold"] * len(levels)
    for name, level in reversed(list(zip(names, levels, strict=True))):
        axes.axhline(
            level,
            color="black",
            linewidth=1,
            linestyle=":" if name[0] == "n" else "--",
            label=f"{name} {level:.3g}",
        )
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    _finish(axes, "observations", r"$\ln\,\ell$")
    return figure


def bayes_factor(
    name: str, values: ArrayLike, log_lr: ArrayLike | Mapping[str, ArrayLike], up: str = ""
) -> Figure:
    """ln l, the log Bayes factor, at each value of the hyperparameter `name`. `up` relabels the vertical axis."""
    figure, curves, across = new_figure(), _labelled(log_lr), np.asarray(values, float)
    axes, order = figure.subplots(), np.argsort(across)
    for index, (label, curve) in enumerate(curves.items()):
        marker = "o" if len(across) <= 30 else None
        axes.plot(
            across[order],
            np.asarray(curve)[order],
            color=_colour(index, len(curves)),
            label=label,
            marker=marker,
            markersize=3,
        )
    if 0 < 30 * across.min() <= across.max():
        axes.set_xscale("log")
    if not up and (low := axes.get_ylim()[0]) < 0 < axes.get_ylim()[1]:
        axes.axhspan(low, 0, color="0.95", zorder=0, label="favours noise")
        axes.set_ylim(bottom=low)
    _finish(axes, _literal(name), up or r"log Bayes factor, $\ln\,\ell$")
    return figure


def roc(
    curves: Mapping[str, Sequence[ArrayLike]], scale: Literal["linear", "log", "normal"] = "linear"
) -> Figure:
    """Pd against Pfa. Each curve is (pfa, pd), or (pfa, pd, pfa_low, pfa_high) with an interval for Pfa.

    "log" makes the Pfa axis logarithmic. On "normal" (normal-deviate) axes a known signal's ROC is straight.
    """
    if scale not in ("linear", "log", "normal"):
        raise BirdsallError(f"the scale must be linear, log or normal, not {scale!r}")
    figure = new_figure(6.8, 5.2)
    axes = figure.subplots()
    for index, (label, curve) in enumerate(_labelled(curves).items()):
        points = np.array(np.broadcast_arrays(*map(np.atleast_1d, curve)), float)
        shown = {"linear": points[0] >= 0, "log": points[0] > 0, "normal": (points[:2] % 1 > 0).all(axis=0)}
        points = points[:, shown[scale]]
        pfa, pd, *interval = points[:, np.lexsort(points[1::-1])]
        colour = _colour(index, len(curves))
        axes.plot(pfa, pd, color=colour, label=label, marker="o" if len(pfa) <= 30 else None, markersize=3)
        if interval:
            axes.hlines(pd, interval[0], interval[1], colors=[colour], alpha=0.5)
    if scale == "normal":
        _normal_deviate_axes(axes)
    else:
        axes.set(xscale=scale, ylim=(0, 1.01))
        axes.set_xlim(
            0 if scale == "linear" else None, 1 if scale == "linear" else min(1, axes.get_xlim()[1])
        )
    chance = np.union1d(
        np.geomspace(max(axes.get_xlim()[0], 1e-300), axes.get_xlim()[1], 400), axes.get_xlim()
    )
    axes.plot(chance, chance, linestyle=":", label="chance", scalex=False, scaley=False, **_GUIDE)
    _finish(axes, "probability of false alarm", "probability of detection")
    return figure


def _normal_deviate_axes(axes: Axes) -> None:
    from scipy.special import ndtr, ndtri

    def deviate(p: Any) -> Any:
        return ndtri(np.clip(p, 1e-300, 1 - 1e-16))

    powers = [1, 2, 3, 4, 6, 8, 10, 12, 15, 20, 30, 50, 100, 150, 200, 300]
    marks = {0.5: "0.5"}
    for k in powers:
        marks[10.0**-k] = f"{10.0**-k:g}" if k < 4 else f"$10^{{-{k}}}$"
        marks |= {1 - 10.0**-k: f"{1 - 10.0**-k:g}" if k < 5 else f"$1-10^{{-{k}}}$"} if k <= 6 else {}
    marks |= {0.3: "0.3", 0.7: "0.7"}
    axes.set_xscale("function", functions=(deviate, ndtr))
    axes.set_yscale("function", functions=(deviate, ndtr))
    for axis, limit, extent in (
        (axes.xaxis, axes.set_xlim, axes.dataLim.intervalx),
        (axes.yaxis, axes.set_ylim, axes.dataLim.intervaly),
    ):
        low, high = min(deviate(extent[0]), -1.3) - 0.1, min(max(deviate(extent[1]), 1.3), 4.8) + 0.1
        ticks: list[float] = []
        for mark in marks:  # the more important first, and then those that there is room for
            if low < deviate(mark) < high and all(
                abs(deviate(mark) - deviate(t)) > (high - low) / 11 for t in ticks
            ):
                ticks.append(mark)
        axis.set_ticks(ticks, [marks[tick] for tick in ticks])
        limit(ndtr(low), ndtr(high))
