"""Samples of a Gaussian, Dirichlet or Wishart array."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from birdsall.derive.errors import AccuracyError
from birdsall.derive.shapes import nodes
from birdsall.derive.shapes.stages.integrals import Law
from birdsall.derive.shapes.stages.moments import spread
from birdsall.derive.shapes.values import symmetric
from birdsall.derive.shapes.words import canonical
from birdsall.numeric.formulas.balls import precision
from birdsall.numeric.formulas.evaluate import Inputs
from birdsall.numeric.shapes.formulas.arb_matrices import cholesky, rounded
from birdsall.numeric.shapes.formulas.evaluate import BITS
from birdsall.numeric.shapes.formulas.in_balls import ByLapack, InBalls
from birdsall.numeric.shapes.formulas.in_doubles import InDoubles
from birdsall.numeric.shapes.formulas.walk import lengths


class Draws:
    """The law of one array. `drawn` holds samples of the unknowns that it depends on."""

    def __init__(self, law: Law, inline: Callable[[Any], Any], inputs: Inputs, drawn: Inputs) -> None:
        self._law, self._inline, self._inputs, self._drawn = law, inline, inputs, drawn
        self._walk = InDoubles({**inputs, **drawn}, frozenset(drawn), InBalls(inputs, bits=BITS[0]))

    def sample(self, size: int, source: np.random.Generator) -> NDArray[Any]:
        a = self._law.variable
        shape = (size, *lengths(a.shape, self._inputs))
        normal = source.normal(size=shape)
        if nodes.is_complex(a):
            normal = (normal + 1j * source.normal(size=shape)) / np.sqrt(2)
        with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
            if self._law.rule == "Gaussian":
                samples = self._gaussian(normal)
            elif self._law.rule == "Dirichlet":
                samples = self._dirichlet(shape, source)
            else:
                samples = self._wishart(normal, source)
            if not np.isnan(samples).any():
                return np.asarray(samples[..., 0] if a.shape[1] == 1 else samples)
        raise AccuracyError(
            f"{a} cannot be drawn in float64, since a matrix that was drawn is too nearly singular;"
            " give its prior more degrees of freedom, or add data"
        )

    def _gaussian(self, normal: NDArray[Any]) -> Any:
        scale, rows, columns = spread(self._law)
        noise = self._root(rows) @ normal @ _adjoint(self._root(columns))
        mean = self._value(canonical(self._law.parameters["mean"]))
        return mean + noise * np.sqrt(self._value(scale))[..., None, None]

    def _dirichlet(self, shape: tuple[int, ...], source: np.random.Generator) -> Any:
        weights = np.broadcast_to(self._value(self._law.parameters["weights"]), shape)
        # Gamma variables, on the log scale because those of a small shape underflow.
        logs = np.log(source.gamma(weights + 1)) - source.exponential(size=shape) / weights
        axis = 1 if self._law.variable.shape[1] == 1 else 2
        return np.exp(logs - np.logaddexp.reduce(logs, axis, keepdims=True))

    def _wishart(self, normal: NDArray[Any], source: np.random.Generator) -> Any:
        """By Bartlett's decomposition. It serves the inverse Wishart too."""
        parameters, (count, size, _) = self._law.parameters, normal.shape
        step = float(parameters["step"])
        shapes = self._value(parameters["shape"])[..., None] - step * np.arange(size)
        diagonal = np.sqrt(source.gamma(shapes, size=(count, size)))
        factor = np.tril(normal, -1) * np.sqrt(step) + diagonal[..., None] * np.eye(size)
        if self._law.rule == "Wishart":
            factor = self._root(nodes.Inverse(parameters["rate"])) @ factor
        else:
            factor = self._root(parameters["rate"]) @ _adjoint(np.linalg.inv(factor))
        return symmetric(factor @ _adjoint(factor))

    def _value(self, expr: sp.Expr) -> Any:
        return self._walk.value(self._inline(expr)).value

    def _root(self, matrix: sp.Expr) -> NDArray[Any]:
        """The Cholesky factor. That of a fixed matrix is by Arb, unless a bound shows that doubles are enough."""
        if matrix.has(*self._drawn):
            return np.linalg.cholesky(self._value(matrix))
        matrix = self._inline(matrix)
        with precision(BITS[0]):
            doubles = rounded(ByLapack(self._inputs).value(matrix))
            if doubles.log_determinant().error < 1e-6:
                return np.linalg.cholesky(doubles.value)
        with precision(BITS[1]):
            if (factor := cholesky(InBalls(self._inputs).value(matrix))) is None:
                raise AccuracyError(f"{matrix} is too nearly singular to draw samples with")
            return rounded(factor).value


def _adjoint(matrices: NDArray[Any]) -> NDArray[Any]:
    return matrices.conj().swapaxes(-1, -2)
