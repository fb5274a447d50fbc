"""Certificates are redone and not believed, and reports compile."""

import copy
import json
import shutil
import subprocess

import pytest

from birdsall import DataError, Detector, Model, load
from birdsall.certificates import check_certificate, report_on, write_certificate, write_report

POSITIVE = "(0, oo)"
BERNOULLI = {
    "density": "p^x*(1 - p)^(1 - x)",
    "prior": "p^(a - 1)*(1 - p)^(b - 1)/beta(a, b)",
    "observed": {"x": "0..1"},
    "unknown": {"p": "(0, 1)"},
    "hyper": {"a": POSITIVE, "b": POSITIVE},
}
AWKWARD = {
    "name": "100% & <b>_odd_ $x$ {#} ~^\\ é 名",
    "density": "lambda*exp(-lambda*x_1_b)",
    "prior": "pi^größe*lambda^(größe - 1)*exp(-pi*lambda)/gamma(größe)",
    "observed": {"x_1_b": POSITIVE},
    "unknown": {"lambda": POSITIVE},
    "hyper": {"größe": POSITIVE, "pi": POSITIVE},
    "claim": {"pi": "pi + 1"},
}


@pytest.fixture(scope="module")
def document(tmp_path_factory):
    path, model = tmp_path_factory.mktemp("certificate") / "model.json", Model(**BERNOULLI)
    write_certificate(model, path, report_on(model, "none"))
    return json.loads(path.read_text())


def rechecked(document, folder, place=(), value=None):
    edited = entry = copy.deepcopy(document)
    for key in place[:-1]:
        entry = entry[key]
    if place:
        entry[place[-1]] = value
    (folder / "edited.json").write_text(json.dumps(edited))
    return check_certificate(folder / "edited.json", "none")


def test_a_certificate_passes(document, tmp_path):
    assert (report := rechecked(document, tmp_path)), report


FIRST, FORMULAS = ("hypotheses", 0), ("hypotheses", 0, "formulas")
slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("place", "value", "obligation"),
    [
        ((*FORMULAS, "update", "a_n"), "a + sum(1)", "Eq. 14"),
        (("obligations", -1, "digits"), 60, "certificate record"),
        ((*FIRST, "sha256"), "0" * 64, "certificate model"),
        pytest.param((*FORMULAS, "log_evidence"), "0", "Eq. 15", marks=slow),
        pytest.param((*FORMULAS, "support", "p", "high"), "1/2", "support", marks=slow),
        pytest.param((*FIRST, "model", "density"), "p^(1 - x)*(1 - p)^x", "factorisation", marks=slow),
        pytest.param((*FIRST, "verdict"), "none", "certificate model", marks=slow),
        pytest.param(("obligations", -1, "status"), "proved", "certificate record", marks=slow),
        pytest.param(("obligations",), [], "certificate record", marks=slow),
    ],
)
def test_an_edited_certificate_fails(document, tmp_path, place, value, obligation):
    assert rechecked(document, tmp_path, place, value)[obligation].status == "failed"


@pytest.mark.parametrize(
    ("place", "value"),
    [
        (("version",), 2),
        (("format",), None),
        (("hypotheses",), [3]),
        (("obligations", 0), "proved"),
        ((*FIRST, "model"), {"time_limit": "x"}),
        ((*FORMULAS, "terms"), [None]),
        ((*FORMULAS, "statistics"), ["a"]),
        ((*FORMULAS, "update", "a_n"), "a_n + 1"),
        ((*FORMULAS, "log_prior"), "__import__('os')"),
        ((*FORMULAS, "log_prior"), "LogIntegral(p, 3)"),
        ((*FORMULAS, "log_prior"), "constant(99)"),
        ((*FORMULAS, "log_prior"), "LogIntegral(1, (a, 0, a))"),
        ((*FORMULAS, "support", "p", "low"), "p"),
        ((*FORMULAS, "log_evidence"), "sum(x^3)"),
    ],
)
def test_a_malformed_certificate_is_a_data_error(document, tmp_path, place, value):
    with pytest.raises(DataError, match="edited.json"):
        rechecked(document, tmp_path, place, value)


@pytest.mark.parametrize("content", [b"", b"\xff\xfe", b"[]", b"[" * 100_000], ids=range(4))
def test_a_file_that_is_no_certificate_is_a_data_error(tmp_path, content):
    (tmp_path / "other.json").write_bytes(content)
    with pytest.raises(DataError, match="other.json"):
        check_certificate(tmp_path / "other.json")


@slow
def test_a_reweighted_pair_goes_round(tmp_path):
    keys = {"observed": {"x": POSITIVE}, "unknown": {"t": POSITIVE}}
    signal = Model(density="t^2*x*exp(-t*x)", prior="2/(pi*(1 + t^2))", **keys)
    detector = Detector(signal, Model(density="t*exp(-t*x)", **keys))
    write_certificate(detector, tmp_path / "pair.json", report_on(detector, "none"))
    document = json.loads((tmp_path / "pair.json").read_text())
    assert rechecked(document, tmp_path)
    wrong = document["ratio"]["log_lr"] + " + sum(1)/1000"
    assert rechecked(document, tmp_path, ("ratio", "log_lr"), wrong)["Eq. 39"].status == "failed"


@pytest.fixture(scope="module")
def awkward():
    model = Model(**AWKWARD)
    return model, report_on(model, "none")


def test_markdown_escapes_names_and_shows_the_failure(awkward, tmp_path):
    write_report(awkward[0], tmp_path / "report.md", awkward[1])
    words = (tmp_path / "report.md").read_text("utf-8")
    assert "<b>" not in words and "| claim pi |" in words and "the right formula is" in words


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles(awkward, tmp_path):
    write_report(awkward[0], tmp_path / "report.tex", awkward[1])
    command = ["pdflatex", "-draftmode", "-halt-on-error", "-interaction=nonstopmode", "report.tex"]
    done = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, errors="replace", check=False
    )
    assert done.returncode == 0, done.stdout[-1000:]


def test_an_array_model_has_a_certificate_and_an_edited_one_fails(tmp_path):
    model, path = load("categorical-dirichlet"), tmp_path / "proof.json"
    write_certificate(model, path, report_on(model, kernels="none"))
    assert check_certificate(path, kernels="none")
    document = json.loads(path.read_text())
    steps = document["hypotheses"][0]["steps"]
    steps[-1] += " + 1"
    path.write_text(json.dumps(document))
    assert check_certificate(path, kernels="none")["certificate model"].detail == "steps differs"


def test_a_report_shows_values_that_are_arrays(tmp_path):
    model = load("categorical-dirichlet").with_values(alpha=[1, 2, 3.5])
    write_report(model, tmp_path / "report.md", report_on(model, kernels="none"))
    assert r"alpha = \[1.0, 2.0, 3.5\]" in (tmp_path / "report.md").read_text("utf-8")
