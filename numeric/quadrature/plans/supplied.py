"""A term of an integrand that is a Python function, and not a formula."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
import sympy as sp

from birdsall.numeric.quadrature.line.integrand import EPSILON, Array, Estimate


class Supplied(sp.Function):
    """ln of a density that only `function` can compute. `marks` holds places of interest for each argument."""

    is_extended_real = True
    function: ClassVar[Callable[..., Array]]
    marks: ClassVar[Sequence[Sequence[float]]]

    @staticmethod
    def of(function: Callable[..., Array], marks: Sequence[Sequence[float]]) -> Any:
        return type(Supplied)("log_prior", (Supplied,), {"function": staticmethod(function), "marks": marks})


def called(function: Callable[..., Array], arguments: Sequence[Estimate]) -> Estimate:
    """The function's values. Their error is a few roundings, and what the arguments' own errors change."""
    values = function(*(argument.values for argument in arguments))
    moved = [function(*(point + sign * error for point, error in arguments)) for sign in (-1, 1)]
    # At an end of the range one of the two steps leaves it.
    change = np.fmin(*(np.abs(other - values) for other in moved))
    errors = np.nan_to_num(change, nan=np.inf, posinf=np.inf) + 8 * EPSILON * (1 + np.abs(values))
    return Estimate(values, np.where(values == -np.inf, 0.0, errors))
