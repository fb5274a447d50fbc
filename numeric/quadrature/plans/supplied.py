"""A part of a formula that only a Python function can compute: a user's log density, or a table's entry."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import sympy as sp

from birdsall.numeric.quadrature.line.integrand import EPSILON, Array, Estimate


class Supplied(sp.Function):
    """`function` of its arguments. Where it is -inf, so is the whole integrand."""

    is_real = True
    function: ClassVar[Callable[..., Array]]
    marks: ClassVar[Sequence[Sequence[float]]]  # places of interest, for each argument
    exact: ClassVar[bool]

    @staticmethod
    def named(
        name: str, function: Callable[..., Array], marks: Sequence[Sequence[float]] = (), exact: bool = False
    ) -> Any:
        facts = {"function": staticmethod(function), "marks": marks, "exact": exact}
        metaclass: Any = type(Supplied)
        return metaclass(name, (Supplied,), facts)

    @classmethod
    def eval(cls, *arguments: sp.Expr) -> sp.Expr | None:
        if not all(argument.is_Rational for argument in arguments):
            return None
        (value,) = cls.function(*(np.array([float(argument)]) for argument in arguments))
        return sp.Rational(value) if np.isfinite(value) else sp.S(value)

    @classmethod
    def at(cls, arguments: Sequence[Estimate]) -> Estimate:
        """Its values. Their error is a few roundings, and what the arguments' own errors change."""
        points = np.broadcast_arrays(*(argument.values for argument in arguments))
        values = cls.function(*points)
        if cls.exact:
            return Estimate(values, np.zeros(values.shape))
        errors = 8 * EPSILON * (1 + np.abs(values))
        for index, (_, error) in enumerate(arguments):
            moved = (
                [*points[:index], points[index] + step, *points[index + 1 :]] for step in (-error, error)
            )
            # Beside a jump one of the two steps may cross it.
            errors += np.fmin(*(np.abs(cls.function(*other) - values) for other in moved))
        return Estimate(values, np.where(values == -np.inf, 0.0, np.where(errors >= 0, errors, np.inf)))


def with_supplied(
    expr: sp.Expr, inputs: Mapping[sp.Symbol, Any]
) -> tuple[sp.Expr, dict[sp.Symbol, Any], Any]:
    """The formula with each function of the inputs made an input itself, and where one of them is -inf."""
    inputs, shut = dict(inputs), np.False_
    for index, node in enumerate(sp.ordered(expr.atoms(Supplied))):
        if node.free_symbols <= inputs.keys():
            name = sp.Symbol(f"supplied {index}", real=True)
            points = [Estimate(np.asarray(inputs.get(part, part), float), np.zeros(())) for part in node.args]
            values = node.at(points).values
            expr, shut = expr.xreplace({node: name}), shut | (values == -np.inf)
            inputs[name] = np.where(values == -np.inf, 0.0, values)
    return expr, inputs, shut
