"""The pictures hold the numbers that they claim to show."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import birdsall
from birdsall import plots


def line(figure, label):
    return next(each for each in figure.axes[0].lines if each.get_label() == label).get_data()


def test_prior_and_posterior_are_the_two_gamma_densities():
    model = birdsall.load(Path(__file__).parents[2] / "examples" / "appendix-a.toml")
    figure = plots.prior_and_posterior(model.fit({"x": [2.0] * 400}))
    for label, shape, rate in (("prior", 2.5, 1.5), ("posterior", 402.5, 801.5)):
        theta, density = line(figure, label)
        assert density == pytest.approx(stats.gamma.pdf(theta, shape, scale=1 / rate), rel=1e-8)
    assert np.trapezoid(density, theta) == pytest.approx(1, abs=0.002)


def test_a_long_path_keeps_its_spikes_and_its_ends():
    path = np.random.default_rng(0).normal(size=200_000)
    path[[12_345, 150_001]] = 9, -9
    counts, values = line(plots.running({"record": path}), "record")
    assert len(counts) < 5000 and {1, 12_346, 150_002, 200_000} <= set(counts)
    assert (values == path[counts.astype(int) - 1]).all()


def test_a_known_signals_roc_is_straight_on_normal_deviate_axes():
    pfa = np.r_[0, np.geomspace(1e-8, 0.5, 20), 1]
    figure = plots.roc({"d = 4": (pfa, stats.norm.sf(stats.norm.isf(pfa) - 2))}, "normal")
    across, up = figure.axes[0].transData.transform(np.transpose(line(figure, "d = 4"))).T
    slopes = np.diff(up) / np.diff(across)
    assert len(slopes) == 19 and slopes == pytest.approx(slopes[0])


def test_labels_are_not_typeset_and_files_are_reproducible(tmp_path):
    for name in ("a.svg", "b.svg"):
        plots.save(plots.bayes_factor(r"$\oops$", [1, 2], {"_x": [0.5, 1]}), tmp_path / name)
    assert (tmp_path / "a.svg").read_bytes() == (tmp_path / "b.svg").read_bytes()
    assert "_x" in (tmp_path / "a.svg").read_text()


def test_a_case_and_a_threshold_are_drawn_as_they_are():
    pfa, pd = line(plots.roc({"exact": birdsall.signals.KnownSignal(d=4)}), "exact")
    assert len(pfa) > 50 and pd == pytest.approx(stats.norm.sf(stats.norm.isf(pfa) - 2))
    assert list(line(plots.running([0, 1], birdsall.decisions.Threshold(2)), "threshold 2")[1]) == [2, 2]


def test_a_sweep_of_no_values_is_refused():
    with pytest.raises(birdsall.BirdsallError, match="one ln l for each value"):
        plots.bayes_factor("a", [], [])


@pytest.mark.parametrize("draw", [plots.roc, plots.running, plots.prior_and_posterior])
def test_the_wrong_object_is_refused(draw):
    with pytest.raises(birdsall.BirdsallError):
        draw(object())
