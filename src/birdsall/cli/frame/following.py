"""One record on its way through `detect`, keeping only what the options call for."""

from __future__ import annotations

import argparse
import csv
import sys

import numpy as np

from birdsall.api.comparison import Comparison
from birdsall.api.detector import Detector
from birdsall.decisions import SequentialTest
from birdsall.derive.shapes.complex_numbers import whole_name
from birdsall.files.cells import Array
from birdsall.files.datafile import Chunk


class Record:
    """The statistics so far, and perhaps a sequential test, the path of ln l and the covariates."""

    def __init__(self, detector: Detector, args: argparse.Namespace, comparison: Comparison | None) -> None:
        self.comparison = comparison  # both hypotheses' statistics so far, or None if they are not wanted
        self.detector, self.args, self.state = detector, args, detector.empty
        self.test = SequentialTest(detector, args.pfa, args.miss) if args.sequential else None
        self.traced = args.running or (args.plot and not args.sweep)
        self.path: list[Array] = []  # in full, for JSON
        self.outline = (np.zeros(0), np.zeros(0))  # enough of it to draw
        # A false-alarm rate belongs to this record's own covariates, so those alone are kept.
        varying = (*detector.signal.spec.covariates, *detector.noise.spec.covariates)
        simulated = args.pfa is not None and not args.sequential
        self.covariates: dict[str, list[Array]] = {whole_name(s.name): [] for s in varying if simulated}

    @property
    def count(self) -> int:
        return self.state.count if self.comparison is None else self.comparison.count

    @property
    def log_lr(self) -> float:
        return self.detector.log_lr_at(self.state) if self.comparison is None else self.comparison.log_lr

    def take(self, chunk: Chunk) -> int:
        """Add the chunk's rows, or as many as a sequential test needs, and return that number."""
        path = self.test._follow(chunk.columns) if self.test else None
        used = len(chunk.rows if path is None else path)
        if not used:
            return 0
        columns = {name: column[:used] for name, column in chunk.columns.items()}
        if self.traced:
            self._trace(chunk, self.detector.running(columns, self.state) if path is None else path)
        if self.traced or self.comparison is None:
            self.state = self.detector.add(self.state, columns)
        if self.comparison is not None:
            self.comparison = self.comparison.update(columns)
        for name, parts in self.covariates.items():
            parts.append(np.array(columns[name]))
        return used

    def _trace(self, chunk: Chunk, path: Array) -> None:
        counts = self.state.count + np.arange(1, len(path) + 1)
        if self.args.running and self.args.json:
            self.path.append(path)
        elif self.args.running:
            group = [] if chunk.group is None else [[chunk.group] * len(path)]
            lines = zip(*group, chunk.rows[: len(path)], counts.tolist(), path.tolist(), strict=True)
            csv.writer(sys.stdout, lineterminator="\n").writerows(lines)
        if self.args.plot:
            from birdsall.plots.ratio import thinned

            self.outline = thinned(np.append(self.outline[0], counts), np.append(self.outline[1], path))
