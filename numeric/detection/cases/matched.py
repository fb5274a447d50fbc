"""The optimum receiver for a known signal, on sampled waveforms (Eqs. 4.1, 4.10 and 5.3)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from birdsall.derive.errors import AccuracyError, DataError, ModelError
from birdsall.numeric.detection.cases.arguments import Values, numbers, plain
from birdsall.numeric.detection.cases.known import KnownSignal

Samples = NDArray[Any]


class MatchedFilter:
    """The correlator for `signal` in Gaussian noise of mean zero. A complex signal means circular noise.

    `noise` is one variance, a variance for each sample, or a covariance matrix. `tolerance` limits the
    error that inverting the matrix leaves in the output, in units of the output's standard deviation.

    >>> receiver = MatchedFilter([1.0, -1.0, 2.0], noise=0.5)
    >>> receiver.d, receiver.log_lr([1.0, 0.0, 1.5])
    (12.0, 2.0)
    """

    def __init__(self, signal: ArrayLike, noise: ArrayLike = 1.0, tolerance: float = 1e-10) -> None:
        waveform = numbers("signal", signal, "a finite number", np.isfinite, dtype=complex)
        if waveform.ndim != 1 or not waveform.size:
            raise ModelError(f"signal must be a sequence of samples, but has shape {waveform.shape}")
        self._type = complex if np.iscomplexobj(signal) or waveform.imag.any() else float
        self._signal = np.array(waveform if self._type is complex else waveform.real)
        covariance = numbers("noise", noise, "a finite number", np.isfinite, dtype=self._type)
        limit = numbers("tolerance", tolerance, "a positive number", lambda x: x > 0)
        if limit.ndim:
            raise ModelError(f"tolerance must be one number, but has shape {limit.shape}")
        size = waveform.size
        if covariance.shape not in ((), (size,), (size, size)):
            raise ModelError(
                f"noise must have shape (), ({size},) or ({size}, {size}), not {covariance.shape}"
            )
        with np.errstate(over="ignore", invalid="ignore"):
            if covariance.ndim == 2:
                self._root = _cholesky(covariance)
                weights = _solved(covariance, self._root, self._signal, float(limit))
            else:
                numbers("noise", covariance, "a positive variance", _is_positive, dtype=complex)
                self._root, weights = np.sqrt(covariance.real), self._signal / covariance.real
            # Each part of a complex sample carries half of its variance.
            self._weights = weights.conj() * (2 if self._type is complex else 1)
            self.case = KnownSignal((self._signal @ self._weights).real)

    @property
    def d(self) -> float:
        """2E/N0, after whitening."""
        return float(self.case.d)

    @property
    def impulse_response(self) -> Samples:
        """h(t) = s(T - t), with the whitening built in. The real part of its output at T is `correlate`."""
        return self._weights[::-1].copy()

    def whiten(self, x: ArrayLike) -> Samples:
        """The record, transformed causally so that its noise is white and has variance 1."""
        from scipy.linalg import solve_triangular

        samples = self._record(x)
        if self._root.ndim < 2:
            return np.asarray(samples / self._root)
        columns = samples.reshape(-1, self._signal.size).T
        return np.asarray(solve_triangular(self._root, columns, lower=True).T.reshape(samples.shape))

    def correlate(self, x: ArrayLike) -> Values:
        """(2/N0) times the integral of x s: normal with variance d, and mean 0 or d. The last axis is time."""
        return plain((self._record(x) @ self._weights).real)

    def log_lr(self, x: ArrayLike) -> Values:
        """ln l, which is the correlation less d/2."""
        return plain(((self._record(x) - self._signal / 2) @ self._weights).real)

    def scan(self, x: ArrayLike) -> NDArray[np.float64]:
        """ln l for each window of a longer record: element k is for a signal that starts at sample k."""
        samples = self._record(x, longer=True)
        output = np.empty((*samples.shape[:-1], samples.shape[-1] - self._signal.size + 1))
        # Directly, since an FFT would spread the rounding error of one loud stretch over the quiet ones.
        for record in np.ndindex(samples.shape[:-1]):
            output[record] = np.convolve(samples[record], self._weights[::-1], "valid").real
        return output - self.d / 2

    def _record(self, x: ArrayLike, longer: bool = False) -> Samples:
        wanted = "a finite number" if self._type is complex else "a finite real number"
        samples, size = numbers("x", x, wanted, np.isfinite, DataError, self._type), self._signal.size
        if not samples.ndim or samples.shape[-1] < size or (samples.shape[-1] > size and not longer):
            amount = f"at least {size}" if longer else size
            raise DataError(f"x must have {amount} samples on its last axis, but has shape {samples.shape}")
        return samples


def _is_positive(values: Samples) -> Samples:
    return np.asarray((values.real > 0) & (values.imag == 0))


def _cholesky(covariance: Samples) -> Samples:
    scale = np.sqrt(np.abs(covariance.diagonal()))
    if np.any(uneven := np.abs(covariance - covariance.conj().T) > 1e-12 * np.outer(scale, scale)):
        row, column = np.argwhere(uneven)[0]
        raise ModelError(f"noise must be symmetric (Hermitian), but is not at row {row}, column {column}")
    try:
        return np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        raise ModelError("noise must be a positive definite covariance matrix") from None


def _solved(covariance: Samples, root: Samples, signal: Samples, tolerance: float) -> Samples:
    """covariance^-1 signal. Residuals in extended precision improve it, and show the error that is left."""
    from scipy.linalg import cho_solve

    wide = covariance.astype(np.result_type(covariance, np.longdouble))
    weights: Samples = cho_solve((root, True), signal)
    for _ in range(4):
        residual = (signal - wide @ weights).astype(signal.dtype)
        step = cho_solve((root, True), residual, check_finite=False)
        weights = weights + step
        if abs(np.vdot(step, residual)) <= tolerance**2 * abs(np.vdot(weights, signal)):
            return weights
    raise AccuracyError(
        f"the noise covariance is too near singular for a tolerance of {tolerance:g}; "
        "add white noise to its diagonal, or ask for a wider tolerance"
    )
