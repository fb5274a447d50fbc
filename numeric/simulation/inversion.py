"""Quantiles of any density on a line, from a table. Each row of every array is one set of parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_START = np.sinh(np.linspace(-7.25, 7.25, 49))  # out to 700, where the exponential of a chart overflows
_BEND = 0.004  # how far the log density may sag within a cell near the peak
_NEGLIGIBLE = -40.0  # of a log density, from its peak
_STEEPEST = 0.05  # rise of the log mass along a run of whole numbers
_LEVEL = 1e-6  # stands for a rise of 0, by which one cannot divide
_ROUNDS, _AT_ONCE = 80, 64


@dataclass(frozen=True)
class Table:
    """Cells in order, within each of which the log density is taken to be straight."""

    left: Array
    width: Array
    rise: Array  # of the log density across the cell
    mass: Array

    def quantile(self, probability: Array) -> Array:
        ends = np.cumsum(self.mass, axis=1)
        wanted = probability * ends[:, -1:]
        cell = _first_reaching(ends, wanted)
        left, width, rise, mass, end = (
            np.take_along_axis(part, cell, 1) for part in (self.left, self.width, self.rise, self.mass, ends)
        )
        if not self.width.any():
            return left
        share = np.clip(1 - (end - wanted) / mass, 0, 1)
        return np.asarray(left + width * np.logaddexp(np.log1p(-share), np.log(share) + rise) / rise)


def _first_reaching(ends: Array, wanted: Array) -> Array:
    """`searchsorted`, row by row."""
    last = ends.shape[1] - 1
    cell = np.zeros(wanted.shape, np.intp)
    for bit in reversed(range(last.bit_length())):
        short = np.take_along_axis(ends, np.minimum(cell + ((1 << bit) - 1), last), 1) < wanted
        cell += short << bit
    return cell


def listed(log_mass: Callable[[Array], Array], low: Array, high: Array, offsets: Array) -> Table:
    """Whole numbers, in runs that start at these offsets from the lowest. Round a quantile down to use it."""
    # Stop one cell past the end, so that a range that is listed in full ends with no mass.
    offsets = offsets[: np.searchsorted(offsets, np.max(high - low) + 1) + 2]
    start = np.where(np.isinf(low), np.minimum(high + 2, offsets[-1] // 2) - offsets[-1], low)
    edges = np.minimum(start + offsets, high + 1)
    left, width = edges[:, :-1], np.diff(edges)
    first = log_mass(left)
    rise = log_mass(left + width - 1) - first if width.max() > 1 else np.zeros(first.shape)
    # A run that is far from level is left out, and the missing mass then shows it.
    mass = np.where((width > 0) & ((width == 1) | (np.abs(rise) < _STEEPEST)), width * np.exp(first), 0.0)
    mass *= np.exp(np.clip(np.nan_to_num(rise), -1, 1) / 2)
    return Table(*np.broadcast_arrays(left, np.where(width > 1, width, 0.0), _LEVEL, mass))


def refined(log_density: Callable[[Array], Array]) -> Table:
    """Halve the cells in which the log density bends. Tails are refined too, since rare events live there."""
    nodes = log_density(_START[None, :])
    left, width = (np.broadcast_to(part, nodes[:, 1:].shape) for part in (_START[:-1], np.diff(_START)))
    cells = np.stack([left, width, nodes[:, :-1], log_density(left + width / 2), nodes[:, 1:]])
    for _ in range(_ROUNDS):
        need = _need(*cells[1:])
        count = min(int((need > _BEND).sum(axis=1).max()), _AT_ONCE)
        if not count:
            break
        chosen = np.argpartition(-need, count - 1, axis=1)[None, :, :count]
        left, width, first, middle, last = np.take_along_axis(cells, chosen, 2)
        width = width / 2
        np.put_along_axis(cells, chosen, [left, width, first, log_density(left + width / 2), middle], 2)
        halves = np.stack([left + width, width, middle, log_density(left + 1.5 * width), last])
        cells = np.concatenate([cells, halves], axis=2)
    left, width, first, middle, last = np.take_along_axis(cells, np.argsort(cells[:1], axis=2), 2)
    rise = np.nan_to_num(last - first)
    rise[np.abs(rise) < _LEVEL] = _LEVEL
    # Two thirds of the sag is Simpson's correction. Errors in cell masses add up over the rows of a record.
    sag = np.clip(np.nan_to_num(middle - (first + last) / 2), -1, 1)
    mass = width * np.exp(np.maximum(first, last) + 2 * sag / 3) * -np.expm1(-np.abs(rise)) / np.abs(rise)
    return Table(left, width, rise, mass)


def _need(width: Array, first: Array, middle: Array, last: Array) -> Array:
    height = np.maximum(np.maximum(first, last), middle)
    height = height - height.max(axis=1, keepdims=True)
    sag = np.fmin(np.abs(middle - (first + last) / 2), 10.0)
    breadth = (width * np.exp(height)).sum(axis=1, keepdims=True)
    # A jump never straightens, so its cell is left once it is too narrow to matter.
    return np.where((height > _NEGLIGIBLE) & (width > 1e-7 * breadth), sag * np.exp(height / 10), 0.0)
