"""ln l against the number of observations, and against a hyperparameter."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from birdsall.plots.figure import GUIDE, dots, finish, labelled, literal, new_figure, refusing, styled

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from birdsall.decisions import Threshold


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


def running(log_lr: ArrayLike | Mapping[str, Any], thresholds: ArrayLike | Threshold = ()) -> Figure:
    """ln l after each observation, with thresholds on ln l.

    `log_lr` is one record's `Detector.running`, or a mapping from labels to those or to (counts, values).
    """
    figure = new_figure()
    axes = figure.subplots()
    axes.axhline(0, **GUIDE)
    for record, style in styled(labelled(log_lr)):
        with refusing("give one record's running ln l, or a mapping from labels to records"):
            record = np.asarray(record, float)
            if record.ndim != 1 and not (isinstance(log_lr, Mapping) and record.shape[:-1] == (2,)):
                raise ValueError
        counts, values = thinned(*(record if record.ndim == 2 else (np.arange(1, len(record) + 1), record)))
        end: dict[str, Any] = {"marker": "o", "markersize": 4, "markevery": [-1]} if len(values) else {}
        axes.plot(counts, values, linewidth=1.2, **style, **end)
        for place in np.flatnonzero(np.isinf(values))[:1]:  # a row that one hypothesis cannot produce
            height, arrow = (1, "^") if values[place] > 0 else (0, "v")
            upright = axes.get_xaxis_transform()
            axes.plot(counts[place], height, arrow, color=style["color"], clip_on=False, transform=upright)
    with refusing("thresholds are numbers, or a Threshold"):
        levels = np.sort(np.array(getattr(thresholds, "log_beta", thresholds), float), axis=None)
    names = ["noise at or below", "signal at or above"] if len(levels) == 2 else ["threshold"] * len(levels)
    for name, level in reversed(list(zip(names, levels, strict=True))):
        dashes = ":" if name.startswith("noise") else "--"
        axes.axhline(level, color="black", linewidth=1, linestyle=dashes, label=f"{name} {level:.3g}")
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    finish(axes, "observations", r"$\ln\,\ell$")
    return figure


def bayes_factor(
    name: str, values: ArrayLike, log_lr: ArrayLike | Mapping[str, ArrayLike], up: str = ""
) -> Figure:
    """ln l, the log Bayes factor, at each value of the hyperparameter `name`. `up` relabels the vertical axis."""
    with refusing("give one ln l for each value of the hyperparameter, as from a sweep of that one alone"):
        across = np.asarray(values, float).reshape(-1)
        is_wide = 0 < 30 * across.min() <= across.max()
        curves = {label: np.asarray(c, float).reshape(across.shape) for label, c in labelled(log_lr).items()}
    figure = new_figure()
    axes, order = figure.subplots(), np.argsort(across)
    for curve, style in styled(curves):
        axes.plot(across[order], curve[order], **style, **dots(len(across)))
    if is_wide:
        axes.set_xscale("log")
    if not up and (low := axes.get_ylim()[0]) < 0 < axes.get_ylim()[1]:
        axes.axhspan(low, 0, color="0.95", zorder=0, label="favours noise")
        axes.set_ylim(bottom=low)
    finish(axes, literal(name), up or r"log Bayes factor, $\ln\,\ell$")
    return figure
