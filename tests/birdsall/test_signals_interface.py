"""Broadcasting, edges, units and refusals."""

import subprocess
import sys
from dataclasses import fields

import numpy as np
import pytest
from scipy import stats

from birdsall import ModelError, signals
from birdsall.signals import Broadband, KnownSignal, MatchedFilter, NoiseLike, Orthogonal, approximations

pytestmark = pytest.mark.filterwarnings("error")
every_case = pytest.mark.parametrize("kind", signals.CASES.values())


def made(kind, count, strength):
    return kind(*(count, strength)[-len(fields(kind)) :])


@every_case
def test_arrays_give_what_their_elements_give(kind):
    counts, strengths, pfas = np.array([1, 2]), np.array([0, 0.5, 3]), np.array([1e-3, 0.2])
    case = made(kind, counts[:, None, None], strengths[:, None])
    for name in ("pd", "log_miss", "log_beta", "pfa"):
        whole = np.broadcast_to(getattr(case, name)(pfas), (2, 3, 2))
        for i, j, k in np.ndindex(whole.shape):
            single = getattr(made(kind, counts[i], strengths[j]), name)(pfas[k])
            assert type(single) is float and whole[i, j, k] == pytest.approx(single, rel=1e-12)
    assert case.area.shape == case.index.shape == case.pd(0.1).shape
    assert made(kind, 2, 1.0).pd([]).shape == made(kind, 2, []).log_beta(0.1).shape == (0,)


@every_case
def test_no_signal_is_guessing(kind):
    case = made(kind, 3, 0)
    assert case.pd(1e-5) == pytest.approx(1e-5, rel=1e-12)
    assert (case.log_beta(0.1), case.index, case.db) == (0, 0, -np.inf)
    assert case.area == pytest.approx(0.5, abs=1e-12)
    assert case.pfa([-1, 0, 1]).tolist() == [1, 1, 0]
    assert kind.required_d(0.2, 0.2, *[3] * (len(fields(kind)) - 1)) == 0


@every_case
def test_thresholds_beyond_every_value_of_l(kind):
    assert made(kind, 2, 4).pfa([-np.inf, -1e300, -1e4, 1e6, 1e300, np.inf]).tolist() == [1, 1, 1, 0, 0, 0]


def test_a_case_keeps_its_own_copy():
    d = np.array([1.0, 4.0])
    case = KnownSignal(d)
    d[:] = 0
    assert case.dprime.tolist() == [1, 2]


def test_units():
    assert signals.from_db([0, 30]).tolist() == [1, 1000] and signals.from_dprime(3) == 9
    assert NoiseLike(200, 0.5).db == 20


def test_an_envelope_detector_is_rated_against_the_known_signal():
    pd = stats.ncx2.sf(-2 * np.log(1e-6), 2, 40)
    needed = (stats.norm.isf(1e-6) + stats.norm.ppf(pd)) ** 2
    assert KnownSignal(40).rating(1e-6, pd) == pytest.approx(10 * np.log10(40 / needed))
    assert KnownSignal(40).rating(0.1, 0.1) == np.inf


def test_an_infinite_index_is_fitted_by_certain_detection():
    assert approximations.normal_pd(NoiseLike(4, 2).index, 1e-300) == 1


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda: KnownSignal(-1), "^d must"),
        (lambda: KnownSignal([1, np.nan]), r"^d\[1\] must"),
        (lambda: KnownSignal("4"), "^d must"),
        (lambda: KnownSignal(None), "^d must"),
        (lambda: KnownSignal(1j), "^d must"),
        (lambda: KnownSignal(10**400), "^d must"),
        (lambda: KnownSignal([[1], [1, 2]]), "^d must"),
        (lambda: KnownSignal(np.ma.array([1, 2], mask=[0, 1])), "^d has masked"),
        (lambda: Broadband(2.5, 1), "^m must be a whole"),
        (lambda: NoiseLike(0, 1), "^n must"),
        (lambda: NoiseLike(3, np.inf), "^snr must"),
        (lambda: Broadband([1, 2], [1, 2, 3]), r"m \(2,\), d \(3,\)"),
        (lambda: KnownSignal([1, 2]).pd([0.1] * 3), r"pfa \(3,\)"),
        (lambda: KnownSignal(1).pd(0), "^pfa must"),
        (lambda: Orthogonal(2, 1).log_miss(1), "^pfa must"),
        (lambda: KnownSignal(1).pfa(np.nan), "^log_beta must"),
        (lambda: KnownSignal.required_d(0.1, 1), "^pd must"),
        (lambda: Broadband.required_d(0.1, [0.5, 0.05], 3), "0.05 < 0.1"),
        (lambda: Orthogonal.index_with_priors(1, [0.5, 0.2]), "^priors must"),
        (lambda: approximations.orthogonal_d(4, 0), "^index must"),
        (lambda: signals.from_dprime(-1), "^dprime must"),
        (lambda: MatchedFilter([]), "^signal must"),
        (lambda: MatchedFilter([1, 2], 0), "^noise must"),
        (lambda: MatchedFilter([1, 2], [1, 2, 3]), "^noise must have shape"),
        (lambda: MatchedFilter([1, 2], [[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: MatchedFilter([1, 2], [[1, 2], [2, 1]]), "positive definite"),
    ],
)
def test_a_bad_argument_is_named(ask, words):
    with pytest.raises(ModelError, match=words):
        ask()


def test_single_numbers_never_wait_for_a_compiler():
    program = (
        "import sys; from birdsall import signals as s;"
        "s.Broadband.required_d(1e-6, 0.9, 10); s.PulseTrain(2, 9).pd(0.1);"
        "assert not {'numba', 'sympy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
