"""The compiled contour sums give what the interpreted ones give, which other tests compare with Arb."""

import numpy as np
import pytest
from scipy.special import ndtri

from birdsall.numeric.detection import contour
from birdsall.numeric.detection.arrays import compiled, interpreted


def points(function):
    random, size = np.random.default_rng(0), 300
    m = np.ceil(10 ** random.uniform(-0.5, 9, size)) / 2
    pfa = 10 ** -(10 ** random.uniform(-3, 2.4, size))
    if function is contour.quantile:
        return np.array([m, pfa, -ndtri(pfa)])
    level = interpreted(contour.quantile, 2, np.array([m, pfa, -ndtri(pfa)]))
    if function is contour.noncentrality:
        pd = pfa + (1 - pfa) * random.uniform(0.1, 0.999, size)
        return np.array([m, *level, pd, -ndtri(pd)])
    return np.array([m, 10 ** random.uniform(-6, 4, size) * m**0.5, *level, random.choice([-1, 1], size)])


@pytest.mark.parametrize(
    ("function", "results"),
    [(contour.tail, 1), (contour.tails, 3), (contour.quantile, 2), (contour.noncentrality, 1)],
)
def test_compiled_matches_interpreted(function, results):
    arguments = points(function)
    found, wanted = (run(function, results, arguments) for run in (compiled, interpreted))
    np.testing.assert_allclose(found, wanted, rtol=1e-11, atol=1e-300, equal_nan=False)


def test_threads_cover_every_point():
    few = points(contour.tail)
    many = compiled(contour.tail, 1, np.tile(few, 100))
    np.testing.assert_array_equal(many, np.tile(compiled(contour.tail, 1, few), 100))
