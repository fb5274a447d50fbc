"""birdsall roc, as a user types it."""

import json
import math
import runpy
import sys
from pathlib import Path

import pytest
from scipy import stats

from birdsall.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
PAIR = [str(EXAMPLES / f"appendix-b-{side}.toml") for side in ("signal", "noise")]


def points(capsys, *words):
    assert main(["roc", *words, "--json"]) == 0
    return json.loads(capsys.readouterr().out)["points"]


def test_an_exact_case_gives_the_reports_numbers(capsys):
    found = points(capsys, "known-signal", "--d", "4", "--pfa", "0.25", "0.1")
    assert [point["pd"] for point in found] == pytest.approx([0.9075, 0.7638], abs=5e-5)
    [point] = points(capsys, "known-signal", "--db", "10", "--threshold", "0")
    assert point["pfa"] == pytest.approx(stats.norm.sf(math.sqrt(10) / 2))
    assert points(capsys, "known-signal", "--d", "1", "--threshold", "0")[0]["log_beta"] == 0


def test_a_point_gives_the_strength_needed_or_a_receivers_rating(capsys):
    needed = (stats.norm.isf(0.023) + stats.norm.ppf(0.98)) ** 2
    words = ["known-signal", "--pfa", "0.023", "--pd", "0.98"]
    assert points(capsys, *words)[0]["d"] == pytest.approx(needed)
    assert points(capsys, *words, "--d", "100")[0]["rating"] == pytest.approx(10 * math.log10(100 / needed))


def test_a_pair_is_simulated_with_covariates_from_a_file(capsys, tmp_path):
    for name, mean, more in (("signal", "s", 'covariates = { s = "(-oo, oo)" }'), ("noise", "0", "")):
        model = f'density = "exp(-(x - {mean})**2/2)/sqrt(2*pi)"\nobserved = {{ x = "(-oo, oo)" }}\n{more}'
        (tmp_path / f"{name}.toml").write_text(model)
    (tmp_path / "wave.csv").write_text("volts\n1\n-1\n1\n1\n")
    models = [str(tmp_path / name) for name in ("signal.toml", "noise.toml")]
    data = ["--covariates", str(tmp_path / "wave.csv"), "--column", "s=volts"]
    [point] = points(capsys, *models, *data, "--pfa", "0.1")
    assert point["n"] == 4 and point["pd_low"] < 0.7638 < point["pd_high"] < point["pd_low"] + 0.04


@pytest.mark.parametrize(
    "words", [["noise-like", "--n", "8", "--snr", "1", "2"], [*PAIR, "--n", "2", "3", "--pfa", "0.1", "0.5"]]
)
def test_the_table_and_the_picture(capsys, tmp_path, words):
    assert main(["roc", *words, "--plot", str(tmp_path / "roc.svg"), "--scale", "normal"]) == 0
    assert "Pfa" in capsys.readouterr().out
    assert "<svg" in (tmp_path / "roc.svg").read_text()


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "name two models"),
        (["orthogonal", "--d", "4"], 2, "--m and --d"),
        (["known-signal", "--d", "4", "--m", "2"], 2, "takes --d"),
        (["known-signal", "--pd", "0.9"], 2, "needs --pfa"),
        (PAIR[:1], 2, "NOISE"),
        ([*PAIR, "--d", "4"], 2, "an exact case"),
        (PAIR, 2, "give n"),
        ([*PAIR, "--n", "3", "--true", "eta=-1"], 2, "outside its domain"),
        ([*PAIR, "--n", "3", "--pfa", "1e-30"], 3, "1e-12"),
    ],
)
def test_mistakes_get_one_line(capsys, words, status, message):
    assert main(["roc", *words]) == status
    assert message in capsys.readouterr().err


def test_the_example_draws_its_family(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["roc_family.py", str(tmp_path / "family.png")])
    figure = runpy.run_path(str(EXAMPLES / "roc_family.py"))["figure"]
    assert len(figure.axes[0].get_legend().get_texts()) == 8
    assert (tmp_path / "family.png").read_bytes().startswith(b"\x89PNG")
