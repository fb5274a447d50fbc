"""The receiver operating characteristic."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from birdsall.derive.errors import BirdsallError
from birdsall.plots.figure import GUIDE, dots, finish, labelled, new_figure, refusing, styled

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def _ticks() -> dict[float, str]:
    """Probabilities to mark on a normal-deviate axis, with their labels. The more important come first."""
    ticks = {0.5: "0.5"}
    for k in (1, 2, 3, 4, 6, 8, 10, 12, 15, 20, 30, 50, 100, 150, 200, 300):
        small = 10.0**-k
        ticks[small] = f"{small:g}" if k < 4 else f"$10^{{-{k}}}$"
        if k <= 6:
            ticks[1 - small] = f"{1 - small:g}" if k < 5 else f"$1-10^{{-{k}}}$"
    return ticks | {0.3: "0.3", 0.7: "0.7"}


_TICKS = _ticks()


def roc(curves: Any, scale: Literal["linear", "log", "normal"] = "linear") -> Figure:
    """Pd against Pfa, for one curve or a mapping from labels to curves.

    A curve is the result of `Detector.roc`, a case from `signals`, (pfa, pd), or (pfa, pd, pfa_low, pfa_high).

    "log" makes the Pfa axis logarithmic. On "normal" (normal-deviate) axes a known signal's ROC is straight.
    """
    if scale not in ("linear", "log", "normal"):
        raise BirdsallError(f"the scale must be linear, log or normal, not {scale!r}")
    figure = new_figure(6.8, 5.2)
    axes = figure.subplots()
    for curve, style in styled(labelled(curves)):
        points = _points(curve)
        shown = {"linear": points[0] >= 0, "log": points[0] > 0, "normal": (points[:2] % 1 > 0).all(axis=0)}
        points = points[:, shown[scale]]
        pfa, pd, *interval = points[:, np.lexsort(points[1::-1])]
        axes.plot(pfa, pd, **style, **dots(len(pfa)))
        if interval:
            axes.hlines(pd, interval[0], interval[1], colors=[style["color"]], alpha=0.5)
    if scale == "normal":
        _normal_deviate_axes(axes)
    elif scale == "log":
        axes.set(xscale="log", ylim=(0, 1.01))
        axes.set_xlim(right=min(1, axes.get_xlim()[1]))
    else:
        axes.set(xlim=(0, 1), ylim=(0, 1.01))
    left, right = axes.get_xlim()
    chance = np.union1d(np.geomspace(max(left, 1e-300), right, 400), [left, right])
    axes.plot(chance, chance, linestyle=":", label="chance", scalex=False, scaley=False, **GUIDE)
    finish(axes, "probability of false alarm", "probability of detection")
    return figure


def _points(curve: Any) -> NDArray[Any]:
    if callable(getattr(curve, "pd", None)):
        pfa = np.union1d(np.geomspace(1e-6, 0.1, 60), np.linspace(0.1, 0.999, 40))
        curve = pfa, curve.pd(pfa)
    with refusing("a curve is a detector's ROC, one case from `signals`, or (pfa, pd)"):
        points = np.array(np.broadcast_arrays(*map(np.atleast_1d, getattr(curve, "curve", curve))), float)
        if points.shape[:-1] not in ((2,), (4,)):
            raise ValueError
    return points


def _normal_deviate_axes(axes: Axes) -> None:
    from scipy.special import ndtr, ndtri

    def deviate(p: Any) -> Any:
        return ndtri(np.clip(p, 1e-300, 1 - 1e-16))

    axes.set_xscale("function", functions=(deviate, ndtr))
    axes.set_yscale("function", functions=(deviate, ndtr))
    for axis, limit, extent in (
        (axes.xaxis, axes.set_xlim, axes.dataLim.intervalx),
        (axes.yaxis, axes.set_ylim, axes.dataLim.intervaly),
    ):
        low, high = min(deviate(extent[0]), -1.3) - 0.1, min(max(deviate(extent[1]), 1.3), 4.8) + 0.1
        ticks: list[float] = []
        for tick in _TICKS:
            has_room = all(abs(deviate(tick) - deviate(other)) > (high - low) / 11 for other in ticks)
            if has_room and low < deviate(tick) < high:
                ticks.append(tick)
        axis.set_ticks(ticks, [_TICKS[tick] for tick in ticks])
        limit(ndtr(low), ndtr(high))
