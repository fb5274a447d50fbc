"""Pd and the required d on 100,000 points, against vectorised SciPy. Run: python benchmarks/signals.py"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import special, stats
from timing import best_time, print_table

from birdsall import signals

POINTS = 100_000
Job = Callable[[], object]


def scipy_threshold(m, pfa):
    return -2 * np.log(pfa) if m == 1 else 2 * special.gammainccinv(m, pfa)


def scipy_pd(m, d, pfa):
    return stats.ncx2.sf(scipy_threshold(m, pfa), 2 * m, d)


def scipy_required_d(m, pfa, pd):
    return special.chndtrinc(scipy_threshold(m, pfa), 2 * m, 1 - pd)


def our_pd(m, d, pfa):
    return (signals.UnknownPhase(d) if m == 1 else signals.Broadband(m, d)).pd(pfa)


def our_required_d(m, pfa, pd):
    return signals.UnknownPhase.required_d(pfa, pd) if m == 1 else signals.Broadband.required_d(pfa, pd, m)


def compared(title: tuple[str, ...], ours: Job, theirs: Job) -> tuple[str, ...]:
    difference = np.max(np.abs(np.divide(ours(), theirs()) - 1))
    mine, peer = (best_time(job) / POINTS * 1e6 for job in (ours, theirs))
    return (*title, f"{mine:.3f}", f"{peer:.3f}", f"{peer / mine:.1f}x", f"{difference:.0e}")


def rows() -> Iterator[tuple[str, ...]]:
    """On a grid the threshold is found once for each Pfa, by both. Scattered points each need their own."""
    random = np.random.default_rng(0)
    layouts = {
        "400 x 250 grid": (np.linspace(0, 1, 400)[:, None], np.linspace(0, 1, 250)),
        "scattered": (random.random(POINTS), random.random(POINTS)),
    }
    for m in (1, 10, 100, 1000):
        case = "unknown phase" if m == 1 else f"broad-band, m = {m}"
        for layout, (across, along) in layouts.items():
            pfa, pd = 10 ** (-12 + 10 * across), 0.1 + 0.899 * along
            d = our_required_d(m, 1e-12, 0.999) * 10 ** (-2 * along)  # the 20 dB over which Pd rises
            jobs = (partial(job, m, d, pfa) for job in (our_pd, scipy_pd))
            yield compared((case, "Pd", layout), *jobs)
            jobs = (partial(job, m, pfa, pd) for job in (our_required_d, scipy_required_d))
            yield compared((case, "required d", layout), *jobs)


if __name__ == "__main__":
    header = ("case", "quantity", "points", "birdsall, µs", "SciPy, µs", "speed-up", "largest difference")
    print_table(header, rows())
