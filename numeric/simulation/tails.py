"""The upper tail of ln l under one hypothesis. Each target goes to the cheapest method that can reach it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from birdsall.numeric.simulation.sample import Estimate, Level, Sample
from birdsall.numeric.simulation.scores import Scores
from birdsall.numeric.simulation.splitting import RAREST, Target, climb, split
from birdsall.numeric.simulation.tilting import FEWEST_ROWS, Tilt

# Relative standard errors. Unequal weights hide their own spread until the effective sample size is about 100.
WIDEST, WIDEST_WEIGHTED = 0.25, 0.1
_BATCH = 1 << 21  # deviates in memory at a time
_PILOT = 1 << 23  # deviates in a pilot run, which cannot be done in batches
_COMPONENTS = 1024


class Tails:
    """Estimates to a relative standard `error`, as far as `budget` units of work allow."""

    def __init__(self, scores: Scores, rng: np.random.Generator, error: float, budget: float) -> None:
        self._scores, self._rng, self._error, self._budget = scores, rng, error, budget
        self._spent = 0.0
        self._first = int(max(500, min(50 / error**2, budget / 50 / scores.cost)))
        self.found: dict[Target, Estimate] = {}

    def estimate(self, targets: Sequence[Target], signal: Scores | None = None) -> dict[Target, Estimate]:
        """The best estimate of each target. `signal` is given where Theorem 8 links it to this hypothesis."""
        scores, aside = self._scores, self._budget / 8
        self._pursue(partial(self._plain, scores), scores, targets, aside, widest=math.inf)
        if signal is not None and (left := self._unsettled(targets)):
            self._pursue(partial(self._reweighted, signal), signal, left, aside, WIDEST_WEIGHTED)
        size = int(np.clip(self._first / 20, 400, 2000))
        affordable = size * scores.width <= _PILOT and 10 * size * scores.cost <= self._budget
        if not (affordable and (left := self._unsettled(targets))):
            return self.found
        ladder = climb(scores, self._rng, left, size)
        if scores.source.rows >= FEWEST_ROWS and ladder.found:
            examples = np.concatenate(list(dict(ladder.found.values()).values()))
            tilt = Tilt(scores, self._rng, examples[:: math.ceil(len(examples) / _COMPONENTS)])
            self._pursue(tilt, scores, list(ladder.found), math.inf, WIDEST_WEIGHTED)
        if left := self._unsettled(list(ladder.found)):
            draw = partial(split, scores, self._rng, ladder)
            self._pursue(draw, scores, left, math.inf, WIDEST, last=True)
        return self.found

    def _unsettled(self, targets: Sequence[Target]) -> list[Target]:
        return [t for t in targets if t not in self.found or self.found[t].error > self._error]

    def _plain(self, scores: Scores, size: int) -> Sample:
        log_lr = scores(self._rng.standard_normal((size, scores.width)))
        return Sample("plain", size, log_lr, np.ones(size), np.arange(size))

    def _reweighted(self, signal: Scores, size: int) -> Sample:
        """Theorem 8: dF_N = dF_SN / l. By Markov's inequality no rare threshold is low enough to feel the cap."""
        drawn = self._plain(signal, size)
        weight = np.exp(np.minimum(-drawn.log_lr, 300))
        return Sample("Theorem 8", size, drawn.log_lr, weight, drawn.family, inverse_weights=True)

    def _drawn(self, draw: Callable[[int], Sample], scores: Scores, size: int) -> Sample:
        before = scores.spent
        batches = math.ceil(size * max(scores.width, _COMPONENTS // 8) / _BATCH)
        sample = reduce(Sample.joined, (draw(math.ceil(size / batches)) for _ in range(batches)))
        self._spent += scores.spent - before
        return sample

    def _pursue(
        self,
        draw: Callable[[int], Sample],
        scores: Scores,
        targets: Sequence[Target],
        allowance: float,
        widest: float,
        last: bool = False,
    ) -> None:
        """Enlarge a sample for as long as some target is worth it, then keep whatever it improves."""
        start = self._spent
        sample = self._drawn(draw, scores, self._first // (4 if last else 1))
        while True:
            levels = {t: t if isinstance(t, Level) else sample.level(t) for t in targets}
            estimates = {t: sample.estimate(level) for t, level in levels.items() if level is not None}
            each = (self._spent - start) / sample.size
            room = sample.size + (self._budget - self._spent) / each
            wanted = [sample.size / WIDEST**2] * (last and len(estimates) < len(targets))
            for estimate in estimates.values():
                size = estimate.size_for(self._error)
                if last:
                    hopeful = estimate.size_for(2 * widest) <= room
                else:
                    hopeful = size <= min(self._by_splitting(estimate.value), allowance / each)
                wanted += [size] * (hopeful and estimate.error > self._error)
            size = int(min(1.1 * max(wanted, default=0), 4 * sample.size, room))
            if size < 1.05 * sample.size:
                break
            sample = sample.joined(self._drawn(draw, scores, size - sample.size))
        for target, estimate in estimates.items():
            known = self.found.get(target)
            if estimate.error <= widest and (known is None or estimate.error < known.error):
                self.found[target] = estimate

    def _by_splitting(self, rate: float) -> float:
        """About how many records splitting would have to score."""
        return (50 + 4 * math.log(max(rate, RAREST)) ** 2) / self._error**2
