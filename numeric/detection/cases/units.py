"""d = 2E/N0 in the other units that people use."""

import numpy as np
from numpy.typing import ArrayLike

from birdsall.numeric.detection.cases.arguments import Values, numbers, plain, real, strength


def to_db(d: ArrayLike) -> Values:
    """10 log10(d). E/N0 is 3.01 dB less.

    >>> to_db(100), from_db(20)
    (20.0, 100.0)
    """
    with np.errstate(divide="ignore"):
        return plain(10 * np.log10(strength("d", d)))


def from_db(db: ArrayLike) -> Values:
    with np.errstate(over="ignore"):
        return plain(10 ** (real("db", db) / 10))


def to_dprime(d: ArrayLike) -> Values:
    """d' = sqrt(d): the distance between two normal laws, in standard deviations.

    >>> to_dprime(16), from_dprime(4)
    (4.0, 16.0)
    """
    return plain(np.sqrt(strength("d", d)))


def from_dprime(dprime: ArrayLike) -> Values:
    return plain(numbers("dprime", dprime, "a number from 0 to 1e+50", lambda x: (x >= 0) & (x <= 1e50)) ** 2)
