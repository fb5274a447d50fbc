"""A second road to the ROC of a sum of channels: round each term to a lattice, and convolve by FFT.

It shares nothing with the product's method. The signal's law is written down, not taken from Theorem 8.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy import fft, special


def operating_point(name: str, m: int, d: float, log_beta: float, cells: int = 2**13) -> tuple[float, float]:
    """Pfa and the miss probability at this threshold, extrapolated from lattices of three spacings."""
    coarse, middle, fine = (_on_lattice(name, m, d, log_beta, cells * parts) for parts in (1, 2, 4))
    first, second = (4 * middle - coarse) / 3, (4 * fine - middle) / 3
    # An envelope's energy has a density that jumps at 0, which leaves an error of the third order.
    gain = 16 if name == "orthogonal" else 8
    pfa, miss = (gain * second - first) / (gain - 1)
    return float(pfa), float(miss)


def _on_lattice(name: str, m: int, d: float, log_beta: float, cells: int) -> Any:
    shift = np.sqrt(d / m if name == "pulse-train" else d)

    def log_bessel(r: Any) -> Any:
        return np.log(special.i0e(shift * r)) + shift * r

    def normal(mean: float) -> Callable[[Any], Any]:
        return lambda x: np.exp(-((x - mean) ** 2) / 2) / np.sqrt(2 * np.pi)

    def rice(mean: float) -> Callable[[Any], Any]:
        return lambda r: r * np.exp(-((r - mean) ** 2) / 2) * special.i0e(mean * r)

    term: Callable[[Any], Any]
    if name == "orthogonal":
        term, total = lambda x: np.exp(shift * x), m * np.exp(log_beta + d / 2)
    elif name == "pulse-train":
        term, total = log_bessel, log_beta + d / 2
    else:
        term, total = lambda r: np.expm1(log_bessel(r)), m * np.expm1(log_beta + d / 2)
    law, lowest = (normal, -12.0) if name == "orthogonal" else (rice, 0.0)
    points = np.linspace(lowest, 12 + shift, 2**15)
    noise, signal = (
        _rounded(lambda x: term(x) * cells / total, law(mean), points, cells) for mean in (0.0, shift)
    )
    others = _power(noise, m - 1)
    with_signal = _power(signal, m) if name == "pulse-train" else _convolved(others, signal)
    below = [masses[:cells].sum() + masses[cells] / 2 for masses in (_convolved(others, noise), with_signal)]
    return np.array([1 - below[0], below[1]])


def _rounded(place: Callable[[Any], Any], density: Callable[[Any], Any], points: Any, cells: int) -> Any:
    """The masses at 0..cells, where each value is shared between its two neighbours so as to keep the mean."""
    edges = points
    for _ in range(3):  # the cells' edges, each time interpolated among closer neighbours
        edges = np.union1d(points, np.interp(np.arange(cells + 2), place(edges), edges))
    nodes, weights = leggauss(2)
    half = np.diff(edges)[:, None] / 2
    x = edges[:-1, None] + half * (1 + nodes)
    mass, position = (density(x) * half * weights).ravel(), np.minimum(place(x), cells + 1).ravel()
    cell = position.astype(int)
    upper = mass * (position - cell)
    masses = np.bincount(cell, mass - upper, cells + 3) + np.bincount(cell + 1, upper, cells + 3)
    wide = masses.astype(np.longdouble)  # Pfa comes out as 1 less a sum
    return (wide / wide.sum())[: cells + 1]


def _convolved(first: Any, second: Any) -> Any:
    size = fft.next_fast_len(2 * first.size, real=True)
    return fft.irfft(fft.rfft(first, size) * fft.rfft(second, size), size)[: first.size]


def _power(masses: Any, count: int) -> Any:
    if count <= 1:
        return masses if count else np.eye(1, masses.size, dtype=masses.dtype)[0]
    half = _power(masses, count // 2)
    square = _convolved(half, half)
    return _convolved(square, masses) if count % 2 else square
