"""Arrays of doubles with a bound on each entry's error, over BLAS and LAPACK. Leading axes are a batch.

A failure, such as a Cholesky factorisation that breaks down, gives NaN, and the caller moves up to Arb.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

UNIT = 2.0**-53
TINY = 1e-305  # covers what underflows, in a value or in its bound
UP = 1 + 1e-9  # covers the rounding of the bounds themselves, in sums of up to a million terms


@dataclass(frozen=True)
class Bounded:
    """Values, real or complex, each within `error` of the exact one. The last two axes are the matrix."""

    value: NDArray[Any]
    error: NDArray[np.float64]

    @classmethod
    def exact(cls, value: Any) -> Bounded:
        value = np.asarray(value)
        return cls(value.astype(np.result_type(value, float), copy=False), np.broadcast_to(0.0, value.shape))

    def mapped(self, rearrange: Any) -> Bounded:
        """The same entries in other places."""
        return Bounded(rearrange(self.value), rearrange(self.error))

    def __add__(self, other: Bounded) -> Bounded:
        value = self.value + other.value
        return Bounded(value, (self.error + other.error + UNIT * abs(value)) * UP)

    def __neg__(self) -> Bounded:
        return Bounded(-self.value, self.error)

    def __mul__(self, other: Bounded) -> Bounded:
        return self._bilinear(other, np.multiply, 1)

    def __matmul__(self, other: Bounded) -> Bounded:
        return self._bilinear(other, np.matmul, self.value.shape[-1])

    def _bilinear(self, other: Bounded, times: Any, length: int) -> Bounded:
        value, size = times(self.value, other.value), abs(other.value)
        rounding = UNIT * (3 * length if np.iscomplexobj(value) else length)
        error = times(abs(self.value), rounding * size + other.error) + times(self.error, size + other.error)
        # Below 1e-290 the bound on a factor's share of the rounding may itself have underflowed.
        lost = TINY * (1 + (times(abs(self.value), np.ones(size.shape)) if size[size < 1e-290].any() else 0))
        return Bounded(value, error * UP + lost)

    def conjugate(self) -> Bounded:
        return Bounded(self.value.conj(), self.error)

    def transpose(self) -> Bounded:
        return self.mapped(lambda array: array.swapaxes(-1, -2))

    def real(self) -> Bounded:
        return Bounded(self.value.real, self.error)

    def summed(self, axis: Any) -> Bounded:
        value = self.value.sum(axis)
        terms = self.value.size // max(value.size, 1)
        return Bounded(value, (self.error + terms * UNIT * abs(self.value)).sum(axis) * UP)

    def upper(self) -> NDArray[np.float64]:
        return abs(self.value) + self.error

    def inverse(self) -> Bounded:
        """With X from LAPACK and R = I - XA, the inverse is X + RX + R²X + ..."""
        scaled, scales = self._equilibrated()
        guess = _lapack(np.linalg.inv, scaled.value)
        residual = (Bounded.exact(np.eye(guess.shape[-1])) + -(Bounded.exact(guess) @ scaled)).upper()
        norm, first = residual.sum(-1).max(-1)[..., None, None], residual @ abs(guess)
        rest = np.where(norm < 0.5, 2 * norm * first.max(-2, keepdims=True), np.nan)
        return Bounded(guess * scales, (first + rest) * scales * UP + TINY)

    def log_determinant(self) -> Bounded:
        """Of a positive-definite matrix; a finite bound proves that it is one.

        With L from Cholesky and F = A⁻¹(A - LLᴴ), the error is |ln det(I - F)| <= |tr F| + |F|².
        """
        scaled, scales = self._equilibrated()
        root = Bounded.exact(_lapack(np.linalg.cholesky, scaled.value))
        change = scaled.inverse().upper() @ (scaled + -(root @ root.transpose().conjugate())).upper()
        squares = (change**2).sum((-1, -2))
        bound = np.where(squares < 0.2, np.trace(change, axis1=-1, axis2=-2) + squares, np.nan)
        logs = np.log(np.concatenate([diagonal(root.value).real, diagonal(scales) ** -0.5], -1))
        total = Bounded(2 * logs, 8 * UNIT * (abs(logs) + 1)).summed(-1)
        return Bounded(total.value, (total.error + bound) * UP)

    def _equilibrated(self) -> tuple[Bounded, NDArray[np.float64]]:
        """The matrix times powers of two that bring its diagonal near 1, and those powers."""
        halves = np.frexp(abs(diagonal(self.value)))[1] // 2
        scales = np.ldexp(1.0, -(halves[..., :, None] + halves[..., None, :]))
        return Bounded(self.value * scales, self.error * scales + TINY), scales


def diagonal(matrices: NDArray[Any]) -> NDArray[Any]:
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def _lapack(routine: Any, matrices: NDArray[Any]) -> NDArray[Any]:
    """NumPy gives up on a whole batch for one singular matrix, so the batch is halved until that one is found."""
    try:
        return routine(matrices)  # type: ignore[no-any-return]
    except np.linalg.LinAlgError:
        flat = matrices.reshape(-1, *matrices.shape[-2:])
        if len(flat) == 1:
            return np.full_like(matrices, np.nan)
        halves = [_lapack(routine, half) for half in np.array_split(flat, 2)]
        return np.concatenate(halves).reshape(matrices.shape)
