"""The upper tail of ln l under one hypothesis. Each target goes to the cheapest method that can reach it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from birdsall.numeric.simulation.estimates.sample import Estimate, Sample
from birdsall.numeric.simulation.estimates.splitting import RAREST, Ladder, climb, split
from birdsall.numeric.simulation.estimates.tilting import FEWEST_ROWS, Tilt
from birdsall.numeric.simulation.levels import Level, Target
from birdsall.numeric.simulation.scores import Scores

# Relative standard errors. Unequal weights hide their own spread below an effective size of about 100.
WIDEST, WIDEST_WEIGHTED = 0.25, 0.1
_BATCH = 1 << 21  # deviates in memory at a time
_PILOT = 1 << 23  # deviates in a pilot run, which cannot be done in batches
_TRIAL = 1 / 8  # of the budget, for a method that has yet to be compared with the others
_COMPONENTS = 1024


@dataclass
class _Method:
    """One way to draw, and all that it has drawn so far. `widest` is the largest error to believe."""

    draw: Callable[[int], Sample]
    scores: Scores
    widest: float
    targets: Sequence[Target]
    sample: Sample | None = None
    spent: float = 0.0

    def enlarged(self, more: int) -> Sample:
        before = self.scores.spent
        batches = math.ceil(more * max(self.scores.width, _COMPONENTS // 8) / _BATCH)
        parts = [self.draw(math.ceil(more / batches)) for _ in range(batches)]
        self.sample = Sample.joined([self.sample, *parts] if self.sample else parts)
        self.spent += self.scores.spent - before
        return self.sample

    def estimates(self, targets: Sequence[Target]) -> dict[Target, Estimate]:
        """Those of the targets that the sample reaches."""
        assert self.sample is not None
        levels = {
            t: t if isinstance(t, Level) else self.sample.level(t) for t in targets if t in self.targets
        }
        return {t: self.sample.estimate(level) for t, level in levels.items() if level is not None}


class Tails:
    """Estimates to a relative standard `error`, as far as `budget` units of work allow."""

    def __init__(self, scores: Scores, rng: np.random.Generator, error: float, budget: float) -> None:
        self._scores, self._rng, self._error, self._budget = scores, rng, error, budget
        self._first = int(max(500, min(50 / error**2, budget / 50 / scores.cost)))
        self._left = budget
        self._believed: dict[tuple[Target, str], Estimate] = {}  # each method's latest word

    @property
    def _found(self) -> dict[Target, Estimate]:
        worst_first = sorted(self._believed.items(), key=lambda item: -item[1].error)
        return {target: estimate for (target, _), estimate in worst_first}

    def estimate(self, targets: Sequence[Target], signal: Scores | None = None) -> dict[Target, Estimate]:
        """The best estimate of each target. `signal` is given where Theorem 8 links it to this hypothesis."""
        scores, rng = self._scores, self._rng
        methods = [_Method(partial(_plain, scores, rng), scores, math.inf, targets)]
        if signal is not None:
            methods.append(_Method(partial(_reweighted, signal, rng), signal, WIDEST_WEIGHTED, targets))
        for method in methods:
            self._pursue(method, _TRIAL)
        ladder = self._pilot(self._unsettled(targets))
        within = list(ladder.found)
        if within and scores.source.rows >= FEWEST_ROWS:
            by_depth = dict(ladder.found.values())  # targets on one rung share their examples
            examples = np.concatenate(list(by_depth.values()))
            tilt = Tilt(scores, rng, examples[:: math.ceil(len(examples) / _COMPONENTS)])
            methods.append(_Method(tilt, scores, WIDEST_WEIGHTED, within))
            self._pursue(methods[-1], _TRIAL)
        # Each has now shown what it can do, so the rest of the work goes first to the best.
        for method in sorted(methods, key=self._work_needed):
            self._pursue(method, 1)
        self._pursue(_Method(partial(split, scores, rng, ladder), scores, WIDEST, within), 1, last=True)
        return self._found

    def _unsettled(self, targets: Sequence[Target]) -> list[Target]:
        found = self._found
        return [t for t in targets if t not in found or found[t].error > self._error]

    def _pilot(self, targets: Sequence[Target]) -> Ladder:
        scores, size = self._scores, int(np.clip(self._first / 20, 400, 2000))
        affordable = size * scores.width <= _PILOT and 10 * size * scores.cost <= self._budget
        return climb(scores, self._rng, targets, size) if targets and affordable else Ladder((), {})

    def _work_needed(self, method: _Method) -> float:
        estimates = method.estimates(self._unsettled(method.targets)) if method.sample else {}
        return min((e.error**2 * method.spent for e in estimates.values()), default=math.inf)

    def _pursue(self, method: _Method, share: float, last: bool = False) -> None:
        """Enlarge a sample while some target is worth it, up to this share of the budget."""
        if not (targets := self._unsettled(method.targets)):
            return
        before = method.spent
        limit = min(share * self._budget, before + self._left)
        sample = method.sample or method.enlarged(self._first // (4 if last else 1))
        while True:
            estimates, room = method.estimates(targets), sample.size * limit / method.spent
            short = (e for e in estimates.values() if e.error > self._error and self._hopeful(e, room, last))
            wanted = [estimate.size_for(self._error) for estimate in short]
            if last and len(estimates) < len(targets):  # some target has yet to be reached at all
                wanted.append(sample.size / WIDEST**2)
            size = int(min(1.1 * max(wanted, default=0), 4 * sample.size, room))
            if size < 1.05 * sample.size:
                break
            sample = method.enlarged(size - sample.size)
        self._left -= method.spent - before
        for target in targets:
            self._believed.pop((target, sample.method), None)
        self._believed |= {(t, sample.method): e for t, e in estimates.items() if e.error <= method.widest}

    def _hopeful(self, estimate: Estimate, room: float, last: bool) -> bool:
        """Whether a sample of `room` families could be believed, and no later method would be cheaper."""
        if last:
            return estimate.size_for(2 * WIDEST) <= room
        cheap = estimate.size_for(self._error) <= _by_splitting(estimate.value, self._error)
        return cheap and estimate.size_for(WIDEST_WEIGHTED) <= room


def _plain(scores: Scores, rng: np.random.Generator, size: int) -> Sample:
    log_lr = scores(rng.standard_normal((size, scores.width)))
    return Sample("plain", size, log_lr, np.ones(size), np.arange(size))


def _reweighted(signal: Scores, rng: np.random.Generator, size: int) -> Sample:
    """Theorem 8: dF_N = dF_SN / l. A record whose weight meets the cap outweighs any rate on its own."""
    drawn = _plain(signal, rng, size)
    weight = np.exp(np.minimum(-drawn.log_lr, 300))
    return Sample("Theorem 8", size, drawn.log_lr, weight, drawn.family, inverse_weights=True)


def _by_splitting(rate: float, error: float) -> float:
    """About how many records splitting would have to score."""
    return (50 + 4 * math.log(max(rate, RAREST)) ** 2) / error**2
