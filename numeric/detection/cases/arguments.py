"""Checks of the numbers that callers pass, which name the argument and the element at fault."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from birdsall.derive.errors import BirdsallError, ModelError
from birdsall.numeric.detection.arrays import Floats
from birdsall.numeric.detection.contour import LARGEST

Values = float | Floats  # a float where every argument was a single number

MOST_SAMPLES = 1e15


def numbers(
    name: str,
    value: ArrayLike,
    wanted: str,
    valid: Callable[[NDArray[Any]], NDArray[np.bool_]],
    error: type[BirdsallError] = ModelError,
    dtype: type = float,
) -> NDArray[Any]:
    """The value as an array, each element of which is `valid`."""
    try:
        array = np.asarray(value)
        # Python's large integers and fractions arrive as objects.
        array = array.astype(dtype, casting="unsafe" if array.dtype == object else "same_kind", copy=False)
    except (TypeError, ValueError, OverflowError):
        raise error(f"{name} must be {wanted}, or an array of such, not {repr(value)[:60]}") from None
    if np.ma.is_masked(value):
        raise error(f"{name} has masked elements; fill or remove them")
    if not (good := valid(array)).all():
        place = np.argwhere(~good)[0].tolist()
        raise error(f"{name}{place or ''} must be {wanted}, not {array[tuple(place)]}")
    return array


def probability(name: str, value: ArrayLike) -> Floats:
    return numbers(name, value, "a number strictly between 0 and 1", lambda p: (p > 0) & (p < 1))


def strength(name: str, value: ArrayLike) -> Floats:
    return numbers(name, value, f"a number from 0 to {LARGEST:g}", lambda d: (d >= 0) & (d <= LARGEST))


def count(name: str, value: ArrayLike, most: float = MOST_SAMPLES) -> Floats:
    wanted = f"a whole number from 1 to {most:g}"
    return numbers(name, value, wanted, lambda m: (m >= 1) & (m <= most) & (m == np.floor(m)))


def real(name: str, value: ArrayLike) -> Floats:
    return numbers(name, value, "a number", lambda x: ~np.isnan(x))


def shape_of(**arguments: ArrayLike) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*map(np.shape, arguments.values()))
    except ValueError:
        shapes = ", ".join(f"{name} {np.shape(value)}" for name, value in arguments.items())
        raise ModelError(f"these shapes do not broadcast together: {shapes}") from None


def operating_point(pfa: ArrayLike, pd: ArrayLike, **others: ArrayLike) -> tuple[Floats, Floats]:
    pfa, pd = probability("pfa", pfa), probability("pd", pd)
    shape_of(pfa=pfa, pd=pd, **others)
    if np.any(worse := pd < pfa):
        first_pfa, first_pd = (item[worse][0] for item in np.broadcast_arrays(pfa, pd))
        raise ModelError(f"pd must be at least pfa, which guessing achieves, but {first_pd} < {first_pfa}")
    return pfa, pd


def plain(array: ArrayLike) -> Values:
    values = np.asarray(array, float)
    return values if values.ndim else float(values)
