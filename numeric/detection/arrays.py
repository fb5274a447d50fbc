"""The scalar functions of `contour` over arrays: interpreted for a few points, compiled for many."""

import inspect
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from birdsall.derive.errors import AccuracyError
from birdsall.numeric.detection import contour

Floats = NDArray[np.float64]
Scalar = Callable[[Any, Sequence[float]], tuple[float, ...]]

# Interpreting this many points takes as long as starting numba. They are counted over all calls.
MOST_INTERPRETED = 3000
_WORK = 32  # of one point, in the units of `in_threads`
_points_seen: Counter[Scalar] = Counter()


def at_each(function: Scalar, results: int, *arguments: ArrayLike) -> Floats:
    """The function at each point of the broadcast arguments. The first axis runs over its results."""
    shape = np.broadcast_shapes(*map(np.shape, arguments))
    points = np.empty((len(arguments), *shape))
    for row, argument in enumerate(arguments):
        points[row] = argument
    points = points.reshape(len(arguments), -1)
    _points_seen[function] += points.shape[1]
    run = compiled if _points_seen[function] > MOST_INTERPRETED else interpreted
    values = run(function, results, points)
    if np.isnan(values).any():
        point = points[:, np.isnan(values).any(axis=0)][:, 0]
        raise AccuracyError(f"the noncentral gamma {function.__name__} did not converge at {point.tolist()}")
    return values.reshape(results, *shape)


def interpreted(function: Scalar, results: int, points: Floats) -> Floats:
    table = _listed_table()
    return np.array([function(table, point) for point in points.T.tolist()]).reshape(-1, results).T


def compiled(function: Scalar, results: int, points: Floats) -> Floats:
    from birdsall.numeric.compiled.threads import in_threads

    count = points.shape[1]
    values = np.empty((results, count))
    kernel, arrays = _kernel(function), (contour.node_table(), points, values)
    if count:
        in_threads(lambda start, stop: kernel(arrays, start, stop), count, _WORK * count)
    return values


@cache
def _listed_table() -> Any:
    return contour.node_table().tolist()  # Python's own floats are the quickest to interpret


@cache
def _jitable(function: Callable[..., Any]) -> Any:
    from numba.extending import register_jitable

    # Only the sums over nodes may be reordered: that lets them fill the vector registers.
    flags = {"contract", "reassoc"} if function is contour.node_sums else {"contract"}
    return register_jitable(fastmath=flags, error_model="numpy", forceinline=True, _nrt=False)(function)


@cache
def _kernel(function: Scalar) -> Callable[[Any, int, int], int]:
    from numba import float64, int64, types

    from birdsall.numeric.compiled.simd.jit import cached

    def loop(arrays: Any, start: int, stop: int) -> int:
        table, points, values = arrays
        for index in range(start, stop):
            found = function(table, points[:, index])
            for row in range(len(found)):
                values[row, index] = found[row]
        return 0

    for _, helper in inspect.getmembers(contour, inspect.isfunction):
        if helper.__module__ == contour.__name__:
            _jitable(helper)
    arrays = types.Tuple((float64[:, :, ::1], float64[:, ::1], float64[:, ::1]))
    sources = inspect.getsource(contour) + inspect.getsource(_jitable) + inspect.getsource(loop)
    return cached(_jitable(loop), int64(arrays, int64, int64), function.__name__ + sources)
