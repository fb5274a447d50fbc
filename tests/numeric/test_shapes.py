"""Bounds on Gram matrices and on LAPACK's results, against exact rational arithmetic."""

import numpy as np
import pytest
from flint import arb, arb_mat, fmpq, fmpq_mat
from hypothesis import given, settings
from hypothesis import strategies as st

from birdsall.numeric.formulas.balls import precision
from birdsall.numeric.shapes.formulas.matrices import Bounded
from birdsall.numeric.shapes.sums import gram as grams

seeds = given(st.integers(0, 2**32))
quick = settings(max_examples=25, derandomize=True, deadline=None)


def exact(array):
    return fmpq_mat([[fmpq(*value.as_integer_ratio()) for value in row] for row in array.tolist()])


def assert_encloses(ball, columns, relative):
    wanted = exact(columns).transpose() * exact(columns)
    with precision(9000):
        for i, j in np.ndindex(ball.nrows(), ball.ncols()):
            assert ball[i, j].contains(arb(wanted[i, j]))
            assert ball[i, j].rad() <= relative * (arb(wanted[i, i]) * arb(wanted[j, j])).sqrt()


@quick
@seeds
def test_slices_enclose_the_gram_matrix_at_any_scale(seed):
    source = np.random.default_rng(seed)
    columns = source.normal(size=(40, 4)) + source.choice([0, 1e9], 4)
    columns *= 10.0 ** source.choice([-300, -150, 0, 0, 150], (source.choice([1, 40]), 4))
    assert_encloses(grams.gram([columns[:, :3], columns[:, 3:]]), columns, 1e-50)


@pytest.mark.parametrize(("rows", "width"), [(1, 1), (67, 5), (1000, 9), (33000, 2)])
def test_the_compiled_pass_encloses_the_gram_matrix(monkeypatch, rows, width):
    monkeypatch.setattr(grams, "WORTH_COMPILING", 0)
    monkeypatch.setattr(grams, "_sliced", None)  # it must not fall back
    source = np.random.default_rng(rows)
    columns = np.asfortranarray(
        source.standard_t(3, (rows, width + 1)) * 10.0 ** source.integers(-60, 60, width + 1)
    )
    columns = columns[:, : 1 if rows == 1 else None]
    assert_encloses(grams.gram([columns[:, :width], columns[:, width:]]), columns, 1e-25)


def test_offset_data_leave_the_compiled_pass_for_exact_sums(monkeypatch):
    monkeypatch.setattr(grams, "WORTH_COMPILING", 0)
    columns = np.random.default_rng(0).normal(size=(200, 3)) + 1e9
    assert_encloses(grams.gram([columns]), columns, 0)
    columns[7, 1] = np.nan
    assert grams.gram([columns]) is None


@quick
@seeds
def test_lapack_bounds_hold_for_every_matrix_within_the_errors(seed):
    source = np.random.default_rng(seed)
    size, condition = source.integers(1, 7), 10.0 ** source.uniform(0, 9)
    basis, scales = np.linalg.qr(source.normal(size=(size, size)))[0], 10.0 ** source.integers(-70, 70, size)
    matrix = basis * np.geomspace(1, condition, size) @ basis.T * np.outer(scales, scales)
    matrix = np.tril(matrix) + np.tril(matrix, -1).T
    error = abs(matrix) * source.choice([0, 1e-15, 1e-13])
    inverse, log = Bounded(matrix, error).inverse(), Bounded(matrix, error).log_determinant()
    moved = exact(matrix) + exact(error * source.choice([-1, 1], error.shape))
    with precision(400):
        assert arb(float(log.value), float(log.error)).contains(arb(moved.det()).log())
        assert log.error < 1e-10 * condition
        wanted = arb_mat(moved.inv())
        for i, j in np.ndindex(size, size):
            assert abs(wanted[i, j] - inverse.value[i, j]) <= inverse.error[i, j]


def test_one_singular_matrix_spoils_only_its_own_place_in_a_batch():
    batch = np.array([np.eye(2) * 2, np.ones((2, 2)), np.eye(2)])
    log = Bounded.exact(batch).log_determinant()
    assert np.isfinite(log.error).tolist() == [True, False, True]
    assert log.value[0] == pytest.approx(np.log(4))
