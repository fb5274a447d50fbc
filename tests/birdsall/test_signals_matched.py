"""The matched filter, against ratios of normal densities."""

import mpmath
import numpy as np
import pytest
from scipy import linalg, stats

from birdsall import AccuracyError, DataError, ModelError
from birdsall.signals import MatchedFilter

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("noise", [2.0, np.arange(1.0, 7), linalg.toeplitz(0.7 ** np.arange(6))])
def test_matched_filter_gives_the_ratio_of_normal_densities(noise):
    random = np.random.default_rng(0)
    signal, x = random.standard_normal(6), random.standard_normal((3, 2, 9))
    covariance = noise if np.ndim(noise) == 2 else noise * np.eye(6)
    windows, receiver = np.lib.stride_tricks.sliding_window_view(x, 6, axis=-1), MatchedFilter(signal, noise)
    law = stats.multivariate_normal(cov=covariance)
    wanted = law.logpdf(windows - signal) - law.logpdf(windows)
    for found in (receiver.scan(x), receiver.log_lr(windows), receiver.correlate(windows) - receiver.d / 2):
        np.testing.assert_allclose(found, wanted, atol=1e-12)
    np.testing.assert_allclose(receiver.whiten(receiver.whiten(covariance).T), np.eye(6), atol=1e-12)


def test_complex_samples_are_pairs_of_real_ones():
    random = np.random.default_rng(1)
    signal, x, *rows = random.standard_normal((8, 4)) + 1j * random.standard_normal((8, 4))
    covariance = np.conj(rows).T @ rows
    pairs = np.block([[covariance.real, -covariance.imag], [covariance.imag, covariance.real]]) / 2
    receiver, real = MatchedFilter(signal, covariance), MatchedFilter(np.r_[signal.real, signal.imag], pairs)
    assert receiver.d == pytest.approx(real.d)
    assert [receiver.log_lr(x), *receiver.scan(x)] == pytest.approx([real.log_lr(np.r_[x.real, x.imag])] * 2)


def test_a_nearly_singular_covariance_is_solved_accurately_or_refused():
    with mpmath.workdps(50):
        exact = mpmath.lu_solve(mpmath.matrix(linalg.hilbert(5).tolist()), mpmath.ones(5, 1))
    assert MatchedFilter(np.ones(5), linalg.hilbert(5)).d == pytest.approx(float(sum(exact)), rel=1e-10)
    with pytest.raises(AccuracyError, match="singular"):
        MatchedFilter(np.cos(np.arange(12)), linalg.hilbert(12))


@pytest.mark.parametrize(
    ("x", "words"), [([1, 2, 3], "2 samples"), ([1, np.nan], r"x\[1\]"), ([1j, 0], "real")]
)
def test_a_bad_record_is_named(x, words):
    with pytest.raises(DataError, match=words):
        MatchedFilter([1, 2]).log_lr(x)


def test_a_complex_signal_of_python_objects_stays_complex():
    assert MatchedFilter(np.array([1j, 2], object)).d == 10


def test_the_tolerance_is_one_number():
    with pytest.raises(ModelError, match="one number"):
        MatchedFilter([1.0, 2.0], tolerance=[])
