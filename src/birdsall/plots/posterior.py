"""Prior against posterior."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import birdsall
from birdsall.derive.errors import BirdsallError, ModelError
from birdsall.plots.figure import MOST_IN_LEGEND, finish, labelled, literal, new_figure, styled

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from birdsall.api.posterior import Posterior

Curve = tuple["Posterior", dict[str, Any]]  # and its style
MOST_PANELS = 12
_POINTS = 160  # across each curve's own bulk, so that a narrow one is not stepped over
_PRIOR: dict[str, Any] = {"color": "0.45", "linestyle": "--"}
_DOTS: dict[str, Any] = {"marker": "o", "markersize": 4, "linestyle": "none"}


def prior_and_posterior(posterior: Posterior | Mapping[str, Posterior]) -> Figure:
    """A panel for each unknown: its marginal density, or for an array each entry's mean and deviation.

    A mapping from labels to posteriors of one model draws them together. An improper prior is left out.
    """
    from birdsall.derive.shapes.complex_numbers import whole_name

    fits = {label or "posterior": fit for label, fit in labelled(posterior).items()}
    for fit in fits.values():
        if not isinstance(fit, birdsall.Posterior):
            raise ModelError(
                f"this picture is of a posterior, from model.fit(data), not of a {type(fit).__name__}"
            )
    first = next(iter(fits.values()), None)
    if first is None or not 0 < len(unknown := first.model.spec.unknown) <= MOST_PANELS:
        raise ModelError(f"this picture needs a posterior with 1 to {MOST_PANELS} unknowns")
    curves = list(styled(fits))
    if first.model.spec.prior_key != "improper_prior":
        curves.insert(0, (first.prior, {"label": "prior", **_PRIOR}))
    across = min(len(unknown), 2 if len(unknown) == 4 else 3)
    down = math.ceil(len(unknown) / across)
    figure = new_figure(3 + 3.8 * across, 0.8 + 3.2 * down)
    for place, (symbol, domain) in enumerate(unknown.items(), 1):
        axes = figure.add_subplot(down, across, place)
        if domain.shape:
            _entries(axes, whole_name(symbol.name), curves)
        else:
            _marginals(axes, symbol.name, domain.integer, curves, list(fits.values()))
    handles, labels = figure.axes[0].get_legend_handles_labels()
    if len(labels) <= MOST_IN_LEGEND:
        figure.legend(handles, labels, loc="outside right upper", frameon=False, fontsize="small")
    return figure


def _bulk(fit: Posterior, name: str) -> NDArray[Any]:
    """Where nearly all the mass lies. A heavy tail is cut at a few times the central spread."""
    least, low, high, most = fit.quantile([0.0005, 0.1, 0.9, 0.9995])[name]
    reach = 2 * (high - low) or math.inf  # a point mass may hold the whole centre
    return np.array([max(least, low - reach), min(most, high + reach)], float)


def _grid(name: str, integer: bool, prior: Posterior | None, fits: list[Posterior]) -> NDArray[Any]:
    spans = [_bulk(fit, name) for fit in fits]
    low, high = np.min(spans), np.max(spans)
    if prior is not None:
        with suppress(BirdsallError):  # the prior's own bulk only widens the view
            start, end = _bulk(prior, name)
            room = 1.5 * (high - low) + 3 * integer or math.inf
            low, high = np.clip(start, low - room, low), np.clip(end, high, high + room)
    grid = np.concatenate(
        [np.linspace(start, end, _POINTS) for start, end in (np.array([low, high]), *spans)]
    )
    return np.unique(grid.round() if integer else grid)


def _marginals(axes: Axes, name: str, integer: bool, curves: list[Curve], fits: list[Posterior]) -> None:
    grid = _grid(name, integer, curves[0][0] if len(curves) > len(fits) else None, fits)
    heights = []
    for index, (fit, style) in enumerate(curves):
        atoms = {} if integer else fit.point_masses.get(name, {})
        # Quantiles find a spike that even steps would miss.
        points = np.union1d(grid, np.clip(fit.quantile(np.linspace(0.02, 0.98, 25))[name], grid[0], grid[-1]))
        points = points[~np.isin(points, list(atoms))]
        density = np.exp(fit.log_marginal(name, points))
        if integer and len(points) <= 60:
            places = points + _offset(index, len(curves))
            axes.plot(places, density, **style | _DOTS)
            axes.vlines(places, 0, density, colors=style["color"], linestyles=style.get("linestyle", "-"))
        else:
            axes.plot(points, density, **style)
            axes.fill_between(points, density, color=style["color"], alpha=0.12 * (fit in fits), linewidth=0)
        # A spike, or an end where the density is infinite, runs off the top and does not flatten the rest.
        heights.append(density[np.isin(points, grid if integer else grid[1:-1])].max(initial=0))
        for value, mass in atoms.items():
            _atom(axes, value, mass, style["color"])
    axes.set_ylim(0, 1.08 * max(heights) or 1)
    if integer:
        axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    finish(axes, literal(name), "probability" if integer else "density", legend=False)


def _atom(axes: Axes, value: float, mass: float, colour: Any) -> None:
    """A point mass, as a stem that would reach the panel's top if it were 1."""
    upright = axes.get_xaxis_transform()
    axes.plot([value, value], [0, mass], color=colour, marker="o", markevery=[1], transform=upright)
    axes.text(value, mass, f"  mass {mass:.3g}", color=colour, transform=upright, size="small")


def _offset(index: int, count: int) -> float:
    return 0.4 * (index - (count - 1) / 2) / count


def _entries(axes: Axes, name: str, curves: list[Curve]) -> None:
    for index, (fit, style) in enumerate(curves):
        mean, deviation = np.asarray(fit.mean[name]), np.asarray(fit.sd[name]).real.ravel()
        places = np.arange(mean.size) + _offset(index, len(curves))
        heights = np.abs(mean.ravel()) if np.iscomplexobj(mean) else mean.ravel()
        bars = np.where(np.isfinite(deviation), deviation, np.nan)
        axes.errorbar(places, heights, bars, **style | _DOTS)
        unbounded = places[np.isnan(bars)]  # no bar at all would read as certainty
        axes.vlines(
            unbounded, 0, 1, colors=style["color"], linestyles=":", transform=axes.get_xaxis_transform()
        )
    if mean.size <= 16:
        axes.set_xticks(range(mean.size), [",".join(map(str, entry)) for entry in np.ndindex(mean.shape)])
    up = "|mean| ± sd" if np.iscomplexobj(mean) else "mean ± sd"
    finish(axes, f"entry of {literal(name)}", up, legend=False)
