"""Redraw Fig. 4.1 of Peterson and Birdsall 1953: the ROCs of a signal known exactly, for d = 2E/N0 up to 16.

Usage: python roc_family.py [PICTURE]. The points come from the derived detector, by simulation.
"""

import sys
from fractions import Fraction

import numpy as np

import birdsall
from birdsall import plots, signals

STRENGTHS = [Fraction(2) ** power for power in range(-2, 5)]
ROWS = 4

line = "(-oo, oo)"
noise = birdsall.Model(density="exp(-x**2/2)/sqrt(2*pi)", observed={"x": line})
signal = birdsall.Model(density="exp(-(x - s)**2/2)/sqrt(2*pi)", observed={"x": line}, covariates={"s": line})
detector = birdsall.Detector(signal, noise)

pfa = np.union1d(np.geomspace(1e-9, 0.01, 60), np.linspace(0.01, 0.999, 200))
figure = plots.roc({f"d = {d}": (pfa, signals.KnownSignal(float(d)).pd(pfa)) for d in STRENGTHS})

axes = figure.axes[0]
for d in STRENGTHS:
    waveform = np.full(ROWS, np.sqrt(float(d) / ROWS))  # in noise of variance 1, d is the sum of its squares
    simulated = detector.roc(pfa=[0.02, 0.1, 0.25, 0.5, 0.75], covariates={"s": waveform})
    axes.plot(*simulated.curve[:2], "k.", markersize=4)
axes.set_title("A signal known exactly: exact curves, simulated points")

path = sys.argv[1] if len(sys.argv) > 1 else "roc-family.png"
plots.save(figure, path)
print(f"wrote {path}")
