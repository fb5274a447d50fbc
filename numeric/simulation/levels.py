"""Thresholds on ln l, and ties with them. Discrete data reach one value by sums that round differently."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

TIE = 1e-9  # relative to max(1, |ln l|): a few times the error that a detector allows itself by default


class Level(NamedTuple):
    """A threshold on ln l, and the share of a tie that passes it."""

    log_beta: float
    split: float


Target = float | Level  # a rate whose threshold is wanted, or a threshold whose rate is


def side_of(log_lr: NDArray[Any], level: float) -> NDArray[np.int8]:
    """1 above the level, -1 below it, and 0 on it."""
    margin = TIE * max(1.0, abs(level)) if np.isfinite(level) else 0.0
    return np.asarray(np.subtract(log_lr > level + margin, log_lr < level - margin, dtype=np.int8))
