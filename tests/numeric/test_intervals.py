"""The interval that a weighted sample gives for a rate."""

import numpy as np
import pytest
from scipy import stats

from birdsall.numeric.simulation.estimates.sample import Sample
from birdsall.numeric.simulation.levels import Level


@pytest.mark.parametrize("hits", [0, 1, 7, 400, 1000])
def test_with_equal_weights_the_interval_is_nearly_clopper_and_pearsons(hits):
    sample = Sample("plain", 1000, 1.0 * (np.arange(1000) < hits), np.ones(1000), np.arange(1000))
    exact = stats.binomtest(hits, 1000).proportion_ci(0.95)
    assert sample.estimate(Level(0.5, 1)).interval(0.95) == pytest.approx(tuple(exact), rel=0.01, abs=0)
