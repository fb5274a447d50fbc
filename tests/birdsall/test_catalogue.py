import json
import tomllib
from pathlib import Path

import pytest

import birdsall
from birdsall.catalogue.table import priors_table
from birdsall.cli import main

ENTRIES = birdsall.catalog()
TABLE = Path(__file__).parents[2] / "docs" / "conjugate-priors.md"
QUICK = ("binomial", "normal-gamma", "uniform")


def marked(entries):
    return [pytest.param(e, id=e.name, marks=() if e.name in QUICK else pytest.mark.slow) for e in entries]


def test_there_are_eighty_distinct_pairs_and_no_answers():
    files = [tomllib.loads(entry.text) for entry in ENTRIES]
    pairs = {
        json.dumps({k: v for k, v in keys.items() if k not in ("description", "values")}) for keys in files
    }
    assert len(pairs) == len(files) >= 80
    assert not any("claim" in keys for keys in files)


@pytest.mark.parametrize("entry", marked(ENTRIES))
def test_a_model_passes_its_check(entry):
    report = birdsall.load(entry.name).check()
    assert report.passed, str(report)


@pytest.mark.parametrize("entry", marked(ENTRIES))
def test_the_table_in_the_manual_is_current(entry):
    section = priors_table([entry]).removeprefix(priors_table([]))
    assert section in TABLE.read_text("utf-8"), "run `birdsall catalog --table > docs/conjugate-priors.md`"


def test_the_table_lists_the_whole_catalogue():
    page = TABLE.read_text("utf-8")
    assert page.startswith(priors_table([]))
    assert [line[3:] for line in page.splitlines() if line.startswith("## ")] == [e.name for e in ENTRIES]


def test_a_search_keeps_the_models_with_every_word(capsys):
    assert main(["catalog", "CENSORED", "weibull", "--json"]) == 0
    assert [item["name"] for item in json.loads(capsys.readouterr().out)] == ["weibull-censored"]


def test_a_copy_loads_and_never_replaces_a_file(tmp_path, capsys):
    path = tmp_path / "mine.toml"
    assert main(["catalog", "--copy", "poisson", "-o", str(path)]) == 0
    assert main(["catalog", "--copy", "rayleigh", "-o", str(path)]) == 2
    assert birdsall.load(path).spec.digest == birdsall.load("poisson").spec.digest
    assert main(["catalog", "--copy", "poison"]) == 2
    assert "did you mean 'poisson'" in capsys.readouterr().err
