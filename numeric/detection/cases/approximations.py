"""The 1953 report's approximations. No case uses them; `birdsall verify` prints their errors."""

import numpy as np
from numpy.typing import ArrayLike

from birdsall.numeric.detection.cases.arguments import (
    Values,
    count,
    numbers,
    plain,
    probability,
    shape_of,
    strength,
)
from birdsall.numeric.detection.cases.known import KnownSignal


def noise_like_index(n: ArrayLike, snr: ArrayLike) -> Values:
    """Eq. 4.37: (2n - 1)(1 - sqrt(N/(N + S)))^2, for many samples and a small S/N."""
    n, snr = count("n", n), strength("snr", snr)
    shape_of(n=n, snr=snr)
    return plain((2 * n - 1) * np.expm1(-np.log1p(snr) / 2) ** 2)


def weak_noise_like_index(n: ArrayLike, snr: ArrayLike) -> Values:
    """The limit of Eq. 4.37: (n/2)(S/N)^2."""
    n, snr = count("n", n), strength("snr", snr)
    shape_of(n=n, snr=snr)
    return plain(n / 2 * snr**2)


def weak_pulse_index(m: ArrayLike, d: ArrayLike) -> Values:
    """Eq. 4.71: d^2/(4m), for the pulse train and the broad-band receiver when d/m is small.

    >>> weak_pulse_index(m=100, d=20)
    1.0
    """
    m, d = count("m", m), strength("d", d)
    shape_of(m=m, d=d)
    return plain(d**2 / (4 * m))


def normal_pd(index: ArrayLike, pfa: ArrayLike) -> Values:
    """Eq. 4.94: Pd on the known-signal ROC whose d is this index. It can be far from the true Pd."""
    index, pfa = numbers("index", index, "a number from 0 up", lambda x: x >= 0), probability("pfa", pfa)
    shape_of(index=index, pfa=pfa)
    return KnownSignal(np.minimum(index, 1e4)).pd(pfa)  # Pd has rounded to 1 by then, at any Pfa


def orthogonal_d(m: ArrayLike, index: ArrayLike) -> Values:
    """Eq. 5.2: ln m + ln(exp(index) - 1), the d that gives m orthogonal signals this index, if it is large."""
    m, index = count("m", m, 1e100), numbers("index", index, "a positive number", lambda x: x > 0)
    shape_of(m=m, index=index)
    return plain(np.log(m) + index + np.log(-np.expm1(-index)))
