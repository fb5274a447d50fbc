"""The commands derive, fit and detect. Expected values are Eqs. A.13 and B.14, written out here."""

import csv
import hashlib
import io
import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from blake3 import blake3
from scipy import integrate, stats

from birdsall import AccuracyError
from birdsall.cli import derive, main
from birdsall.cli.frame import data
from birdsall.cli.frame.output import print_json
from birdsall.files import digest

EXAMPLES = Path(__file__).parents[2] / "examples"
A, SIGNAL, NOISE = (EXAMPLES / f"appendix-{name}.toml" for name in ("a", "b-signal", "b-noise"))
LIFETIMES, MACHINES = EXAMPLES / "lifetimes.csv", EXAMPLES / "machines.csv"
X = np.loadtxt(LIFETIMES, skiprows=1)
RECORDS = list(csv.DictReader(MACHINES.read_text().splitlines()))


def log_evidence(x, a=2.5, b=1.5, shape=1):
    """Gamma data of shape 1 or 2, with a gamma prior on the rate."""
    after = a + shape * len(x)
    base = (shape - 1) * np.log(x).sum()
    return base + a * math.log(b) - math.lgamma(a) + math.lgamma(after) - after * math.log(b + sum(x))


def log_lr(x, signal_a=2.5, noise_a=3.0):
    return log_evidence(x, signal_a, shape=2) - log_evidence(x, noise_a, 2.0)


def close(value):
    return pytest.approx(value, rel=1e-10, abs=1e-10)


@pytest.fixture
def run(capsys):
    def run(*argv, status=0):
        assert main(list(map(str, argv))) == status, capsys.readouterr().err
        return capsys.readouterr()

    return run


@pytest.fixture
def result(run):
    return lambda *argv: json.loads(run(*argv, "--json").out)


def modules_after(*argv):
    script = "import sys; from birdsall.cli import main; main(); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", script, *argv], capture_output=True, text=True, check=True)
    assert done.stdout
    return set(done.stderr.split())


def test_help_and_small_jobs_import_only_what_they_need():
    heavy = {"numba", "scipy", "pyarrow", "pandas", "matplotlib", "rich", "blake3"}
    assert not modules_after("--help") & (heavy | {"sympy", "numpy"})
    assert not modules_after("fit", A, LIFETIMES) & heavy


def test_derive_needs_no_file(run, result):
    typed = ["--density", "r*exp(-r*x)", "--observed", "x=(0,oo)", "--unknown", "r=(0,oo)"]
    assert "b + Σx" in run("derive", *typed).out
    assert result("derive", "--density", "Poisson(rate=r)")["verdict"] == "conjugate"
    assert run("derive", SIGNAL, "--against", NOISE, "--latex").out.startswith(r"\begin{aligned}")


def test_fit_states_its_source_and_the_posterior(run, result):
    found = result("fit", A, "--interval", 0.9, LIFETIMES, "--set", "a=4", "--quantiles", "0.5")
    law = stats.gamma(44, scale=1 / (1.5 + X.sum()))
    assert found["log_evidence"] == close(log_evidence(X, a=4))
    assert [found["mean"]["theta"], found["sd"]["theta"]] == close([law.mean(), law.std()])
    assert found["interval"]["ends"]["theta"] == pytest.approx(law.interval(0.9), rel=1e-8)
    assert found["quantiles"]["values"]["theta"] == pytest.approx([law.median()], rel=1e-8)
    text = run("fit", A, LIFETIMES).out
    assert "40 rows" in text and f"SHA-256: {hashlib.sha256(LIFETIMES.read_bytes()).hexdigest()}" in text


def test_the_output_says_which_hash_it_gives(run, result, monkeypatch):
    sha256, quick = (new(LIFETIMES.read_bytes()).hexdigest() for new in (hashlib.sha256, blake3))

    def hashes(*options):
        (file,) = result("fit", A, LIFETIMES, *options)["files"]
        return file["sha256"], file["blake3"]

    assert (hashes(), hashes("--no-hash")) == ((sha256, None), (None, None))
    monkeypatch.setattr(digest, "LARGEST_FOR_SHA256", 10)
    assert (hashes(), hashes("--hash", "sha256")) == ((None, quick), (sha256, None))
    assert f"BLAKE3: {quick}" in run("detect", SIGNAL, NOISE, LIFETIMES).out


def test_a_typed_model_reads_standard_input(result, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"1\n2.5\n")))
    found = result(
        "fit", "--density", "Exponential(rate=r)", "--prior", "Gamma(shape=a, rate=1)", "--set", "a=2", "-"
    )
    assert found["log_evidence"] == close(log_evidence([1, 2.5], 2, 1))


def test_each_group_has_its_own_result(run, result):
    options = [MACHINES, "--column", "x=Hours", "--by", "machine"]
    hours = {m: [float(row["hours"]) for row in RECORDS if row["machine"] == m] for m in "ABC"}
    fits, ratios = result("fit", A, *options)["groups"], result("detect", SIGNAL, NOISE, *options)["groups"]
    assert {g["group"]: g["log_evidence"] for g in fits} == close(
        {m: log_evidence(x) for m, x in hours.items()}
    )
    assert {g["group"]: g["log_lr"] for g in ratios} == close({m: log_lr(x) for m, x in hours.items()})
    assert f"{log_lr(hours['B']):.10g}" in run("detect", SIGNAL, NOISE, *options).out


def test_labels_and_vectors_reach_the_model(result):
    faults = ["bearing", "seal", "motor"]
    found = result(
        "fit", "categorical-dirichlet", MACHINES, "--column", "x=fault", "--set", f"k={json.dumps(faults)}"
    )
    counts = np.array([sum(row["fault"] == fault for row in RECORDS) for fault in faults])
    assert found["mean"]["p"] == close((counts + 1) / 63)
    found = result("fit", "linear-regression", MACHINES, "--column", "y=hours", "--column", "x=1,load")
    design = np.array([[1, float(row["load"])] for row in RECORDS])
    y = [float(row["hours"]) for row in RECORDS]
    assert found["mean"]["beta"] == close(np.linalg.solve(np.eye(2) + design.T @ design, design.T @ y))


def test_states_merge_and_take_a_new_prior_with_no_data(run, result, tmp_path):
    for name, part in (("a", X[:15]), ("b", X[15:])):
        np.savetxt(tmp_path / name, part)
        run("detect", SIGNAL, NOISE, tmp_path / name, "--save", tmp_path / f"{name}.state")
    states = ["--resume", tmp_path / "a.state", "--resume", tmp_path / "b.state"]
    assert result("detect", SIGNAL, NOISE, *states, "--set", "noise.a=7")["log_lr"] == close(
        log_lr(X, noise_a=7)
    )
    assert result("detect", SIGNAL, NOISE, tmp_path / "b", *states[:2])["log_lr"] == close(log_lr(X))
    area = integrate.quad(
        lambda r: (r**40 * math.exp(-r * X.sum())) * stats.lognorm.pdf(r, 1), 0, 3, epsabs=0
    )[0]
    found = result("fit", NOISE, *states, "--prior", "LogNormal(mu=0, sigma=1)")
    assert (found["verdict"], found["log_evidence"]) == ("reweighted", close(math.log(area)))
    found = result("detect", SIGNAL, NOISE, *states, "--prior", "noise=LogNormal(mu=0, sigma=1)")
    assert found["log_lr"] == close(log_evidence(X, shape=2) - math.log(area))


def test_groups_resume_from_a_folder_of_states(run, result, tmp_path):
    (first := tmp_path / "1.csv").write_text("g,x\n../a,1\nb%2F,2\n../a,3\n")
    (second := tmp_path / "2.csv").write_text("g,x\nc,4\n../a,5\n")
    groups = {"../a": [1, 3, 5], "b%2F": [2], "c": [4]}
    run("detect", SIGNAL, NOISE, first, "--by", "g", "--save", tmp_path / "one")
    resumed = ["--by", "g", "--resume", tmp_path / "one"]
    found = result("detect", SIGNAL, NOISE, second, *resumed)["groups"]
    assert {g["group"]: g["log_lr"] for g in found} == close({g: log_lr(x) for g, x in groups.items()})
    run("fit", NOISE, second, "--by", "g", "--save", tmp_path / "two")
    found = result("fit", NOISE, *resumed, "--resume", tmp_path / "two")["groups"]
    assert {g["group"]: g["log_evidence"] for g in found} == close(
        {g: log_evidence(x, 3, 2) for g, x in groups.items()}
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1.csv", "2.csv", "one", "two"]


def test_each_regression_takes_its_own_columns(run, result, tmp_path):
    y, load = ([float(row[name]) for row in RECORDS] for name in ("hours", "load"))

    def evidence(*columns, a=1):
        design = np.column_stack(columns)
        return stats.multivariate_t(shape=(np.eye(60) + design @ design.T) / a, df=2 * a).logpdf(y)

    detect = ["detect", "linear-regression", "linear-regression", "--column", "y=hours"]
    detect += ["--column", "x=1,load", "--column", "noise.x=1"]
    ones = np.ones(60)
    assert result(*detect, MACHINES)["log_lr"] == close(evidence(ones, load) - evidence(ones))
    run(*detect, MACHINES, "--save", tmp_path / "state")
    found = result(*detect, "--resume", tmp_path / "state", "--sweep", "noise.a=1,3")["sweep"]
    assert [row["log_lr"] for row in found] == close(
        [evidence(ones, load) - evidence(ones, a=a) for a in (1, 3)]
    )
    assert "repeat --column noise.x" in run(*detect[:3], "--resume", tmp_path / "state", status=2).err


@pytest.mark.slow
def test_a_design_of_one_constant_column_is_simulated(result):
    detect = ["detect", "linear-regression", "linear-regression", MACHINES, "--column", "y=hours"]
    found = result(*detect, "--column", "x=1,load", "--column", "noise.x=1", "--pfa", 0.3, "--error", 0.1)
    assert found["pfa"]["low"] < 0.3 < found["pfa"]["high"] < found["pd"]["high"]


def test_the_text_names_coefficients_and_the_favoured_model(run):
    out = run("fit", "linear-regression", MACHINES, "--column", "y=hours", "--column", "x=1,load").out
    assert "beta[intercept]" in out and "beta[load]" in out
    odds = (
        f"the noise (appendix-b-noise) over the signal (appendix-b-signal) by {math.exp(-log_lr(X)):.4g} to 1"
    )
    assert odds in run("detect", SIGNAL, NOISE, LIFETIMES).out


def test_a_summary_gives_what_it_determines(run, result):
    summary = ["--summary", "n=40", "--summary", f"mean={X.mean()}"]
    assert result("fit", A, *summary)["log_evidence"] == close(log_evidence(X))
    out, err = run("fit", SIGNAL, *summary, "--json")
    assert json.loads(out)["log_evidence"] is None and "log(x)" in err
    assert json.loads(out)["hyper"]["b"] == close(1.5 + X.sum())


def test_a_sweep_names_its_hypothesis(result):
    found = result("detect", SIGNAL, NOISE, LIFETIMES, "--sweep", "signal.a=1:4:3:log", "--set", "a=5")[
        "sweep"
    ]
    assert found == [close({"signal.a": a, "log_lr": log_lr(X, a, 5)}) for a in (1, 2, 4)]
    found = result("fit", A, LIFETIMES, "--sweep", "b=1,2")["sweep"]
    assert [row["log_evidence"] for row in found] == close([log_evidence(X, b=b) for b in (1, 2)])


def test_thresholds_and_costs_give_the_decision(run, result):
    detect = ["detect", SIGNAL, NOISE, LIFETIMES]
    assert result(*detect, "--threshold", -7)["decision"] == "noise"
    assert "decision: signal" in run(*detect, "--threshold", "-7.3").out
    found = result(*detect, "--p-signal", 0.2, "--cost", "miss=8000")
    assert (found["decision"], found["threshold"]) == ("signal", close(math.log(4 / 8000)))
    assert found["posterior_probability"] == close(1 / (1 + 4 * math.exp(-log_lr(X))))


def test_a_sequential_test_stops_at_the_first_crossing(run, result):
    path = [log_lr(X[:n]) for n in range(1, 41)]
    stop = next(n for n, value in enumerate(path, 1) if abs(value) >= math.log(99))
    detect = ["detect", SIGNAL, NOISE, LIFETIMES, "--running"]
    found = result(*detect, "--sequential", "--pfa", 0.01, "--miss", 0.01)
    assert (found["decision"], found["rows"], found["running"]) == ("noise", stop, close(path[:stop]))
    table = np.loadtxt(io.StringIO(run(*detect).out), delimiter=",", skiprows=1)
    assert table.T.tolist() == [list(range(2, 42)), list(range(1, 41)), close(path)]


@pytest.mark.slow
def test_a_false_alarm_rate_gives_the_threshold(result):
    random = np.random.default_rng(0)
    noise = random.exponential(1 / random.gamma(3, 1 / 2, (20_000, 1)), (20_000, 40))
    found = result("detect", SIGNAL, NOISE, LIFETIMES, "--pfa", 0.05)
    assert np.mean([log_lr(x) > found["threshold"] for x in noise]) == pytest.approx(0.05, abs=0.01)
    assert found["decision"] == "noise"


@pytest.mark.parametrize(
    ("argv", "words"),
    [
        (["fit", A], "name a DATA file"),
        (["detect", SIGNAL, LIFETIMES], "after the models"),
        (["fitt", A], "did you mean fit?"),
        (["fit", A, LIFETIMES, "--intervl", 0.9], "did you mean --interval?"),
        (["fit", A, LIFETIMES, "--save", "absent/a.state"], "there is no folder absent"),
        (["fit", A, "--resume", EXAMPLES], "goes with --by"),
        (["fit", A, MACHINES, "--by", "machine", "--save", EXAMPLES], "exists"),
        (["detect", "weibull", NOISE, LIFETIMES, "--sweep", "k=1,2"], "use --set"),
        (["fit", A, "absent.csv"], "absent.csv: No such file"),
        (["fit", "absent.toml", LIFETIMES], "no such model file"),
        (["fit", A, MACHINES, "--column", "x=huors"], "did you mean 'hours'?"),
        (["fit", A, MACHINES, "--column", "hours=x"], "did you mean --column x=hours?"),
        (["fit", A, LIFETIMES, "--set", "a=two"], "expected a number"),
        (["fit", A, LIFETIMES, "--save", LIFETIMES], "would overwrite"),
        (["fit", A, LIFETIMES, "--plot", "picture.bmp"], "must end in .png"),
        (["detect", SIGNAL, NOISE, LIFETIMES, "--set", "c=1"], "neither model has a constant 'c'"),
        (["detect", SIGNAL, NOISE, LIFETIMES, "--sweep", "a=1,2"], "write signal.a or noise.a"),
        (["detect", SIGNAL, NOISE, LIFETIMES, "--hyper", "c=(0,oo)"], "give --prior too"),
        (
            ["detect", SIGNAL, "log-normal-mean", LIFETIMES, "--sweep", "a=1,2", "--sweep", "signal.a=3"],
            "twice",
        ),
        (["fit", A, MACHINES, "--column", "x=hours", "--column", "x=load"], "gives x twice"),
        (["detect", SIGNAL, NOISE, LIFETIMES, "--true", "eta=1"], "--true is for the simulation"),
        (["check", "absent.json", "--density", "1"], "is checked as it stands"),
        (["detect", SIGNAL, NOISE, LIFETIMES, "--cost", "miss=2"], "needs --p-signal"),
        (["detect", SIGNAL, NOISE, LIFETIMES, "--sequential"], "--pfa and --miss"),
        (["fit", A, "--summary", "n=3", "--summary", "n=4"], "a figure twice"),
        (["fit", "multivariate-normal-mean", LIFETIMES, "--sweep", "m=1,2"], "m is an array"),
    ],
)
def test_a_mistake_gets_one_line(run, argv, words):
    out, err = run(*argv, status=2)
    assert not out and words in err and err.count("\n") == 1


def test_the_models_complaint_has_the_files_row_and_column(run, tmp_path):
    (path := tmp_path / "bad.csv").write_text("Title\n\ng,Hours\na,1\nb,2\n\nb,-3\n")
    err = run("fit", A, path, "--column", "x=hours", "--by", "g", status=2).err
    assert err == f"birdsall: {path}: row 7, column 'Hours': -3.0 is outside the domain (0, oo)\n"


def test_a_gap_in_a_bare_column_is_passed_over_only_on_request(run, result, tmp_path):
    (path := tmp_path / "gap.csv").write_text("x\n1\n\n2\n\n\n")
    assert "row 3, column 'x': the value is missing" in run("fit", A, path, status=2).err
    assert result("fit", A, path, "--skip-blank")["log_evidence"] == close(log_evidence([1, 2]))


@pytest.mark.parametrize(("error", "status"), [(AccuracyError("too wide"), 3), (KeyboardInterrupt(), 130)])
def test_exit_statuses(run, monkeypatch, error, status):
    def fail(args):
        raise error

    monkeypatch.setattr(derive, "run", fail)
    assert run("derive", A, status=status).err.count("\n") == 1


def test_a_closed_pipe_ends_the_command_quietly():
    with subprocess.Popen([sys.executable, "-m", "birdsall", "derive", A], stdout=-1, stderr=-1) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_json_is_strict(capsys):
    print_json({"a": np.array([np.inf, -np.inf, np.nan])})
    assert json.loads(capsys.readouterr().out, parse_constant=pytest.fail) == {
        "a": ["Infinity", "-Infinity", "NaN"]
    }


def test_a_terminal_gets_a_progress_bar(run, monkeypatch):
    monkeypatch.setattr(data, "_PATIENCE", -1)
    assert not run("fit", A, LIFETIMES).err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "300")
    assert "40 rows" in run("fit", A, LIFETIMES).err


def test_each_picture_is_written(run, tmp_path):
    run("fit", A, LIFETIMES, "--plot", tmp_path / "a.png")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    run("detect", SIGNAL, NOISE, LIFETIMES, "--threshold", 1.25, "--plot", tmp_path / "b.svg")
    assert "threshold 1.25" in (tmp_path / "b.svg").read_text()
    run("detect", SIGNAL, NOISE, LIFETIMES, "--sweep", "noise.b=1,2", "--plot", tmp_path / "c.svg")
    assert "noise.b" in (tmp_path / "c.svg").read_text()


def test_a_missing_matplotlib_is_explained_before_the_work(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert "birdsall[plot]" in run("fit", A, "absent.csv", "--plot", "a.png", status=2).err
