"""Rare events by splitting: records that pass a level are copied and jostled, and then meet a higher one.

A pilot run (subset simulation) chooses the levels. They are then held fixed, so that the descendants of each
first record give an unbiased estimate that is independent of all others, however badly the jostling mixes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from birdsall.numeric.quadrature.line.integrand import Array
from birdsall.numeric.simulation.estimates.sample import Sample
from birdsall.numeric.simulation.levels import Level, Target, side_of
from birdsall.numeric.simulation.scores import Scores

RAREST = 1e-12  # the tables of quantiles, and the clipping of deviates, are good to about 1e-15
_SHARE = 0.25  # of the pilot that passes each level
_ACCEPTED = 0.35  # of the moves, at the best length of step
_KEPT = 256  # records of the pilot, as examples of each target


@dataclass(frozen=True)
class Rung:
    level: float
    copies: int
    step: float


@dataclass(frozen=True)
class Ladder:
    rungs: tuple[Rung, ...]
    # For each target within reach: the number of rungs below it, and the deviates of records near it.
    found: dict[Target, tuple[int, Array]]


def _offspring(
    scores: Scores, rng: np.random.Generator, normals: Array, values: Array, rung: Rung, moves: int
) -> tuple[Array, Array, float]:
    """`copies` states of a Markov chain from each record, and the share of the moves that was accepted."""
    states, accepted = [], 0.0
    for _ in range(rung.copies * moves):
        # This move leaves the normal law unchanged in any dimension, so only the level can reject it.
        trial = rng.standard_normal(normals.shape)
        trial *= rung.step
        trial += math.sqrt(1 - rung.step**2) * normals
        tried = scores(trial)
        failed = side_of(tried, rung.level) <= 0
        trial[failed], tried[failed] = normals[failed], values[failed]
        normals, values, accepted = trial, tried, accepted + 1 - failed.mean()
        states.append((normals, values))
    kept_normals, kept_values = zip(*states[moves - 1 :: moves], strict=True)
    return np.concatenate(kept_normals), np.concatenate(kept_values), accepted / len(states)


def climb(scores: Scores, rng: np.random.Generator, targets: Sequence[Target], size: int) -> Ladder:
    """The pilot run, with `size` records on each rung."""
    normals = rng.standard_normal((size, scores.width))
    values, mass, step = scores(normals), 1.0, 0.7
    rungs: list[Rung] = []
    found: dict[Target, tuple[int, Array]] = {}
    while mass > RAREST:
        level = float(np.quantile(values, 1 - _SHARE, method="higher"))
        passed = side_of(values, level) > 0
        mass *= float(passed.mean())
        examples = normals[rng.permutation(len(normals))[:_KEPT]]
        for target in targets:
            if not mass or (target.log_beta <= level if isinstance(target, Level) else target >= mass):
                found.setdefault(target, (len(rungs), examples))
        if len(found) == len(targets):
            break
        rungs.append(Rung(level, max(2, round(1 / passed.mean())), step))
        rung = Rung(
            level, max(2, round(size / passed.sum())), step
        )  # the pilot itself is brought back to size
        normals, values, accepted = _offspring(scores, rng, normals[passed], values[passed], rung, moves=2)
        step = min(1.0, step * math.exp(2 * (accepted - _ACCEPTED) - 0.1))
    return Ladder(tuple(rungs[: max((depth for depth, _ in found.values()), default=0)]), found)


def split(scores: Scores, rng: np.random.Generator, ladder: Ladder, size: int) -> Sample:
    """The descendants of `size` records. Those that stop well short of every target are left out."""
    normals = rng.standard_normal((size, scores.width))
    values, family, weight = scores(normals), np.arange(size), 1.0
    lowest = min(depth for depth, _ in ladder.found.values()) - 2
    stopped = []
    for depth, rung in enumerate([*ladder.rungs, Rung(math.inf, 0, 0)]):
        passed = side_of(values, rung.level) > 0
        kept = ~passed & (depth >= lowest)
        stopped.append((values[kept], np.full(kept.sum(), weight), family[kept]))
        if not passed.any():
            break
        normals, values, _ = _offspring(scores, rng, normals[passed], values[passed], rung, moves=1)
        family, weight = np.tile(family[passed], rung.copies), weight / rung.copies
    log_lr, weights, families = map(np.concatenate, zip(*stopped, strict=True))
    return Sample("splitting", size, log_lr, weights, families)
