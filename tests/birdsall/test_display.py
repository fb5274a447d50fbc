"""What `print` and a notebook show, and the slips that people make with data frames."""

import math
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import birdsall


def in_a_notebook(result):
    shown = []
    # IPython prefers a class's own __repr__ to a _repr_pretty_ that it inherits.
    vars(type(result))["_repr_pretty_"](result, SimpleNamespace(text=shown.append), False)
    return " ".join(shown[0].split())


@pytest.fixture(scope="module")
def detector():
    return birdsall.Detector(*(birdsall.Model(f"Exponential(rate={rate})") for rate in (1, 2)))


def test_a_posterior_shows_its_figures():
    text = in_a_notebook(birdsall.load("exponential", {"a": 2, "b": 1}).fit([1, 2]))
    assert f"ln evidence = {math.log(6 / 4**4):.9f}"[:-1] in text
    assert "a 2 4 b 1 4 unknown mean sd rate 1 0.5" in text


def test_a_notebook_shows_the_reason_for_a_verdict():
    verdict, formulas = birdsall.Model("Cauchy(loc=m_0, scale=1)")._repr_markdown_().split("\n\n")
    assert verdict.startswith("**Verdict: none.**") and r"m\_0" in verdict.partition("at fault")[2]
    assert formulas.startswith(r"$$\begin{aligned}")


def test_steps_show_as_equations():
    steps = birdsall.load("exponential").steps
    assert "  b_n = b + Σx" in repr(steps).splitlines()
    assert steps._repr_latex_().startswith(r"$$\begin{aligned}")


def test_a_sweep_is_a_table():
    sweep = birdsall.load("exponential", {"b": 1}).fit([1]).sweep(a=[1])
    assert in_a_notebook(sweep) == f"a log_evidence mean(rate) 1 {math.log(1 / 4):.10g} 1"


def test_a_posterior_that_is_still_improper_says_why():
    text = str(birdsall.Model("Exponential(rate=r)", improper_prior="1/r").fit([]))
    assert "ln evidence = not determined" in text and "no evidence: " in text


def test_a_comparison_and_an_roc_show_their_figures(detector):
    assert f"over the noise (model) by {math.exp(3) / 2:.4g} to 1" in in_a_notebook(detector.fit([3.0]))
    assert "Pfa interval" in in_a_notebook(detector.roc(2, pfa=[0.1]))


def test_only_the_likeliest_point_masses_are_listed():
    prior = birdsall.Points({"rate": np.arange(1, 101)})
    text = str(birdsall.load("exponential").fit([1.0]).with_prior(prior))
    assert "P(rate = 12)" in text and "P(rate = 13)" not in text and "88 less likely" in text


def test_a_model_is_not_taken_for_a_detector_nor_a_posterior_for_a_state(detector):
    with pytest.raises(birdsall.ModelError, match="expected a Detector"):
        birdsall.decisions.SequentialTest(detector.signal, 0.01, 0.01)
    with pytest.raises(birdsall.ModelError, match="a state must come from"):
        detector.running([1.0], detector.signal.fit([1.0]))


def test_a_frame_of_one_column_is_one_record(detector):
    frame = pl.DataFrame({"hours": [1.0, 2.0]})
    assert detector.log_lr({"x": frame}) == pytest.approx(3 - math.log(4))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("hours.csv", "not the text 'hours.csv'"),
        (pl.LazyFrame({"x": [1.0]}), "collect"),
        (pl.DataFrame({"X": [1.0]}), "did you mean 'X'"),
        ({"hours": np.ones(1)}, r"{'x': data\['hours'\]}"),
    ],
)
def test_the_wrong_data_get_a_way_forward(detector, data, words):
    with pytest.raises(birdsall.DataError, match=words):
        detector.log_lr(data)
