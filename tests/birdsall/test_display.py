"""What `print` and a notebook show, and the slips that people make with data frames."""

import math
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import birdsall


def in_a_notebook(result):
    shown = []
    result._repr_pretty_(SimpleNamespace(text=shown.append), False)
    return " ".join(shown[0].split())


@pytest.fixture(scope="module")
def detector():
    return birdsall.Detector(*(birdsall.Model(f"Exponential(rate={rate})") for rate in (1, 2)))


def test_a_posterior_shows_its_figures():
    text = in_a_notebook(birdsall.load("exponential", {"a": 2, "b": 1}).fit([1, 2]))
    assert f"ln evidence = {math.log(6 / 4**4):.9f}"[:-1] in text
    assert "a 2 4 b 1 4 unknown mean sd rate 1 0.5" in text


def test_a_posterior_that_is_still_improper_says_why():
    text = str(birdsall.Model("Exponential(rate=r)", improper_prior="1/r").fit([]))
    assert "ln evidence = not determined" in text and "no evidence: " in text


def test_a_comparison_and_an_roc_show_their_figures(detector):
    assert f"over the noise (model) by {math.exp(3) / 2:.4g} to 1" in in_a_notebook(detector.fit([3.0]))
    assert "Pfa interval" in in_a_notebook(detector.roc(2, pfa=[0.1]))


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
