"""The accuracy promise on every path: small and compiled, one record, a batch and running."""

import os
import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import mpmath
import numba
import numpy as np
import pytest

from birdsall import DataError, Detector, Model, ModelError
from birdsall.numeric.primary import ledger
from birdsall.numeric.primary.exact import ExactSums

REAL, POSITIVE = "(-oo, oo)", "(0, oo)"
RATE = {"unknown": {"r": POSITIVE}, "prior": "b**a*r**(a - 1)*exp(-b*r)/gamma(a)"}
RATE |= {"hyper": {"a": POSITIVE, "b": POSITIVE}, "values": {"a": 3, "b": 2}}
WAITS, NUMBERS, COUNTS = ({"observed": {"x": domain}} for domain in (POSITIVE, REAL, "0..oo"))
WAVEFORM = NUMBERS | {"covariates": {"s": REAL}}
NORMAL = "sqrt({0}/(2*pi))*exp(-{0}*(x - {1})**2/2)"
AND_MEAN = RATE | {"unknown": {"m": REAL, "r": POSITIVE}}
AND_MEAN |= {"prior": RATE["prior"] + "*sqrt(r/(2*pi))*exp(-r*m**2/2)"}
MEAN = {"unknown": {"m": REAL}, "prior": "exp(-m**2/2)/sqrt(2*pi)"}
FLAT = {"unknown": {"m": REAL, "r": POSITIVE}, "improper_prior": "exp(-m**2*r/2)/sqrt(2*pi*r)"}

MODELS = {
    "erlang": {"density": "r**2*x*exp(-r*x)", **WAITS, **RATE},
    "exponential": {"density": "r*exp(-r*x)", **WAITS, **RATE},
    "unit rate": {"density": "exp(-x)", **WAITS},
    "weibull": {"density": "3*r*sqrt(x)*exp(-r*x**(3/2))/2", **WAITS, **RATE},
    "lomax": {"density": "r*(1 + x)**(-r - 1)", **WAITS, **RATE},
    "lognormal": {"density": "exp(-(log(x) - m)**2/2)/(x*sqrt(2*pi))", **WAITS, **MEAN},
    "uniform": {
        "density": "1/r",
        "observed": {"x": "(0, r)"},
        "unknown": {"r": "(1, oo)"},
        "prior": "1/r**2",
    },
    "truncated": {"density": "r*exp(-r*x)", **WAITS, "unknown": {"r": "(0, 2)"}, "prior": "1/2"},
    "half-cauchy": {
        "density": "r*exp(-r*x)",
        **WAITS,
        "unknown": {"r": POSITIVE},
        "prior": "2/(pi*(1 + r**2))",
    },
    "poisson": {"density": "r**x*exp(-r)/factorial(x)", **COUNTS, **RATE},
    "geometric": {
        "density": "r**x/(1 + r)**(x + 1)",
        **COUNTS,
        "unknown": {"r": POSITIVE},
        "prior": "(1 + r)**-2",
    },
    "mean": {"density": NORMAL.format("r", "m"), **NUMBERS, **AND_MEAN},
    "no mean": {"density": NORMAL.format("r", "0"), **NUMBERS, **RATE},
    "amplitude": {"density": NORMAL.format("r", "m*s"), **WAVEFORM, **AND_MEAN},
    "known": {"density": NORMAL.format("1", "s"), **WAVEFORM},
    "white": {"density": NORMAL.format("1", "0"), **NUMBERS},
    "flat mean": {"density": NORMAL.format("r", "m"), **NUMBERS, **FLAT},
    "flat": {
        "density": NORMAL.format("r", "0"),
        **NUMBERS,
        "unknown": {"r": POSITIVE},
        "improper_prior": "1/r",
    },
}


@cache
def model(name):
    return Model(**MODELS[name])


@cache
def detector(signal, noise):
    return Detector(model(signal), model(noise))


@pytest.fixture
def on(monkeypatch):
    """on("kernels") or on("arb") sends every job that way, whatever its size."""

    def choose(path):
        monkeypatch.setattr(ledger, "SMALLEST_JOB", 0)
        monkeypatch.setattr(ledger, "PATIENCE", -1 if path == "kernels" else np.inf)

    return choose


@pytest.fixture
def rows_in_arb(monkeypatch):
    """How many rows each call added in Arb: right answers must not come from falling back."""
    counts, chunks = [], ExactSums._chunks
    monkeypatch.setattr(ExactSums, "_chunks", lambda *args: counts.append(len(args[1][0])) or chunks(*args))
    return counts


def assert_promise(got, want):
    got, want = np.asarray(got), np.asarray(want, float)
    assert got.shape == want.shape
    with np.errstate(invalid="ignore"):
        close = np.abs(got - want) <= 1e-10 * np.maximum(1, np.abs(want))
    assert np.where(np.isfinite(want), close, (got == want) | np.isnan(got) & np.isnan(want)).all()


def appendix_b(rows, repeats=1):
    """Eq. B.14 with both priors gamma(3, 2), in mpmath."""
    with mpmath.workdps(50):
        n, total = repeats * len(rows), 2 + repeats * mpmath.fsum(map(float, rows))
        logs = repeats * mpmath.fsum(mpmath.log(float(row)) for row in rows)
        return float(logs - n * mpmath.log(total) + mpmath.loggamma(2 * n + 3) - mpmath.loggamma(n + 3))


@pytest.mark.parametrize("path", ["arb", "kernels"])
def test_every_path_agrees_with_the_report(on, path):
    on(path)
    pair, x = detector("erlang", "exponential"), np.random.default_rng(0).exponential(size=(2, 5, 11))
    want = np.array([[[appendix_b(row[: i + 1]) for i in range(11)] for row in plane] for plane in x])
    assert_promise(pair.running(x), want)
    assert_promise(pair.log_lr({"x": x}), want[..., -1])
    assert_promise(pair.log_lr(x[0, 0]), want[0, 0, -1])
    start = pair.add(pair.empty, x[0, 0, :4])
    assert_promise(pair.running(x[0, 0, 4:], start), want[0, 0, 4:])
    assert_promise(pair.log_lr_at(pair.add(start, x[0, 0, 4:])), want[0, 0, -1])
    assert_promise(pair.fit(x[0, 0]).log_lr, want[0, 0, -1])


def test_empty_data():
    pair = detector("erlang", "exponential")
    assert_promise(pair.log_lr([]), 0)
    assert_promise(pair.log_lr(np.empty((3, 0))), [0, 0, 0])
    assert pair.log_lr(np.empty((0, 4))).shape == (0,)
    assert pair.running(np.empty((3, 0))).shape == (3, 0)


def test_a_million_logarithms_near_the_threshold(rows_in_arb):
    pair, rows = detector("erlang", "exponential"), [0.2, 1.301559]
    x, want = np.tile(rows, 500_000), appendix_b(rows, 500_000)
    assert abs(want) < 5
    assert_promise(pair.log_lr(x), want)
    assert_promise(pair.log_lr_at(pair.add(pair.empty, x)), want)
    repeats = np.unique(np.geomspace(1, 499_999, 60).astype(int))
    running = pair.running(x[:-1])
    assert np.isfinite(running).all()
    assert_promise(running[2 * repeats - 1], [appendix_b(rows, int(repeat)) for repeat in repeats])
    assert sum(rows_in_arb) < 10


def test_a_trillion_rows_by_merging():
    pair, rows = detector("erlang", "exponential"), [0.2, 1.301559]
    state = pair.add(pair.empty, rows)
    for _ in range(39):
        state = state.merge(state)
    assert_promise(pair.log_lr_at(state), appendix_b(rows, 2**39))


def test_any_layout_thread_count_or_caller_gives_the_same_bits(on, tmp_path, monkeypatch):
    on("kernels")
    pair, x = detector("erlang", "exponential"), np.random.default_rng(1).integers(1, 200, 300_001)
    want, mapped = pair.log_lr(x * 1.0), np.memmap(tmp_path / "x", "f4", "w+", shape=x.shape)
    mapped[:] = x
    forms = [x, x.astype(">f8"), np.repeat(x * 1.0, 2)[::2], mapped]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(pair.log_lr, forms * 2)) == [want] * 8
    for threads in (1, 5):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        assert pair.log_lr(x * 1.0) == want


def test_memory_does_not_grow_with_the_data(on):
    on("kernels")
    pair, x = detector("erlang", "exponential"), np.ones(4_000_000, np.float32)
    pair.log_lr(x[:100])
    tracemalloc.start()
    pair.log_lr(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 20


@pytest.mark.parametrize("path", ["arb", "kernels"])
def test_a_bad_row_is_found_in_a_batch_and_in_a_long_record(on, path):
    on(path)
    pair, batch, record = detector("erlang", "exponential"), np.ones((3, 7, 9)), np.ones(5000)
    batch[2, 1, 4], record[4321] = -2.5, np.nan
    for method in (pair.log_lr, pair.running):
        with pytest.raises(DataError, match=r"'x', record 2, 1, row 4 .*-2\.5 is outside"):
            method(batch)
        with pytest.raises(DataError, match="'x', row 4321 .*missing"):
            method(record)


@pytest.mark.parametrize("path", ["arb", pytest.param("kernels", marks=pytest.mark.slow)])
def test_an_improper_prior_has_no_ratio_until_its_evidence_converges(on, path):
    on(path)
    pair = detector("flat mean", "flat")
    assert np.isnan(pair.running([0.0, 1.0, 2.0])).tolist() == [True, False, False]
    with pytest.raises(DataError, match="record 1: .*diverges"):
        pair.log_lr([[1.0, 2.0], [0.0, 0.0]])


def test_a_row_that_only_the_noise_can_produce_settles_the_matter():
    assert detector("exponential", "white").running([1.0, -1.0, 1.0])[1:].tolist() == [-np.inf, -np.inf]


def test_misuse_is_explained():
    pair = detector("erlang", "exponential")
    with pytest.raises(ModelError, match="must be a Model"):
        Detector("signal.toml", pair.noise)
    with pytest.raises(ModelError, match="tolerance"):
        Detector(pair.signal, pair.noise, tolerance=0)
    assert pickle.loads(pickle.dumps(pair)).log_lr([1.0, 2.0]) == pair.log_lr([1.0, 2.0])


def waits(rng, shape):
    return {"x": rng.exponential(size=shape)}


def counts(mean):
    return lambda rng, shape: {"x": rng.poisson(mean, shape)}


def normals(offset=0.0, amplitude=0.0, scale=1.0):
    def draw(rng, shape):
        s = rng.normal(size=shape[-1])
        return {"x": scale * (offset + amplitude * s + rng.normal(size=shape)), "s": s}

    return draw


CASES = {
    "tiny waits": ("erlang", "exponential", lambda rng, shape: {"x": 1e-150 * rng.exponential(size=shape)}),
    "nested rate": ("exponential", "unit rate", waits),
    "powers": ("weibull", "lomax", waits),
    "logarithms": ("lognormal", "exponential", waits),
    "moving support": ("uniform", "exponential", waits),
    "incomplete gamma": ("truncated", "unit rate", waits),
    "counts": ("poisson", "geometric", counts(3)),
    "huge counts": ("poisson", "geometric", counts(1e12)),
    "t test": ("mean", "no mean", normals()),
    "offset 1e9": ("mean", "no mean", normals(offset=1e9)),
    "offset 1e12": ("mean", "amplitude", normals(offset=1e12)),
    "scale 1e150": ("mean", "no mean", normals(scale=1e150)),
    "scale 1e-150": ("flat mean", "flat", normals(scale=1e-150)),
    "strong waveform": ("amplitude", "no mean", normals(amplitude=1e9)),
    "amplitude": ("amplitude", "no mean", normals()),
    "known signal": ("known", "white", normals(amplitude=0.5)),
    "supports differ": ("exponential", "white", normals(offset=2)),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_kernels_agree_with_arb(on, case):
    *names, draw = CASES[case]
    pair, rng = detector(*names), np.random.default_rng(2)
    batch, record = draw(rng, (37, 9)), draw(rng, (2003,))
    answers = []
    for path in ("kernels", "arb"):
        on(path)
        state = pair.add(pair.empty, record)
        answers.append([pair.log_lr(batch), pair.running(batch), pair.log_lr(record), pair.log_lr_at(state)])
        answers[-1].append(pair.running(record))
    for got, want in zip(*answers, strict=True):
        assert_promise(got, want)


@pytest.mark.slow
@pytest.mark.parametrize("case", ["nested rate", "powers", "logarithms", "t test", "amplitude"])
def test_deep_in_a_running_record(on, rows_in_arb, case):
    *names, draw = CASES[case]
    pair, data = detector(*names), draw(np.random.default_rng(3), (400_777,))
    on("kernels")
    running, state = pair.running(data), pair.empty
    assert np.isfinite(running).all() and sum(rows_in_arb) < 5000
    ends = np.unique(np.geomspace(1000, len(running), 40).round().astype(int))
    for start, end in zip([0, *ends], ends, strict=False):
        state = pair.add(state, {name: column[start:end] for name, column in data.items()})
        assert_promise(running[end - 1], pair.log_lr_at(state))
    # Tighter tolerances move the line between the tiers, where a bound that is too small would show.
    finest = Detector(pair.signal, pair.noise, 1e-14).running(data)
    for tolerance in (1e-10, 1e-11, 1e-12):
        error = np.abs(Detector(pair.signal, pair.noise, tolerance).running(data) - finest)
        assert (error <= (tolerance + 1e-14) * np.maximum(1, np.abs(finest))).all()


@pytest.mark.slow
def test_priors_from_vague_to_overwhelming(on):
    rng = np.random.default_rng(4)
    for _ in range(12):
        priors = (dict(zip("ab", 10 ** rng.uniform(-12, 15, 2), strict=True)) for _ in range(2))
        pair = Detector(*map(Model.with_values, (model("erlang"), model("exponential")), priors))
        batch, answers = waits(rng, (4100, 3)), []
        for path, part in (("kernels", batch["x"]), ("arb", batch["x"][:40])):
            on(path)
            answers.append([pair.log_lr(part)[:40], pair.running(part)[:40]])
        for got, want in zip(*answers, strict=True):
            assert_promise(got, want)


@pytest.mark.slow
def test_statistics_from_kernels_feed_an_integral(on):
    pair, x = detector("half-cauchy", "unit rate"), np.random.default_rng(5).exponential(size=(20, 6))
    on("kernels")
    integrals = [
        mpmath.quad(
            lambda r, total=total: 2 * r**6 * mpmath.exp(total * (1 - r)) / (mpmath.pi * (1 + r**2)),
            [0, 1, 4, mpmath.inf],
        )
        for total in x.sum(axis=1).tolist()
    ]
    assert_promise(pair.log_lr(x), [float(mpmath.log(integral)) for integral in integrals])
    assert_promise(pair.running(x)[:, -1], pair.log_lr(x))


@pytest.mark.slow
def test_a_state_too_rough_for_its_evidence_is_made_again(on):
    keys = {
        "density": NORMAL.format("s", "m"),
        **NUMBERS,
        "covariates": {"s": POSITIVE},
        "unknown": {"m": REAL},
    }
    weighted = Model(**keys, prior="exp(-(m - 10**13)**2/2)/sqrt(2*pi)")
    rng, answers = np.random.default_rng(6), []
    data = {"x": 1e13 + rng.normal(size=4000), "s": rng.uniform(1, 2, 4000)}
    for path in ("kernels", "arb"):
        on(path)
        answers.append(weighted.fit(data).log_evidence)
    assert_promise(*answers)


SCRIPT = f"""
import sys, numpy, birdsall
pair = birdsall.Detector(birdsall.Model(**{MODELS["erlang"]}), birdsall.Model(**{MODELS["exponential"]}))
pair.log_lr(numpy.ones((20, 20))), pair.running(numpy.ones(500)), pair.signal.fit(numpy.ones(5000)).log_evidence
assert "numba" not in sys.modules
print(pair.log_lr(numpy.ones(200_000)))
from birdsall.numeric.compiled.simd.jit import _KERNELS
print(sum(len(kernel.stats.cache_hits) for kernel in _KERNELS.values()))
"""


@pytest.mark.slow
def test_small_jobs_need_no_compiler_and_no_state_of_the_cache_does_harm(tmp_path):
    def hits(folder):
        environment = os.environ | {"BIRDSALL_CACHE": str(folder)}
        value, count = subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment).split()
        assert_promise(float(value), appendix_b([1.0], 200_000))
        return int(count)

    assert [hits(tmp_path), hits(tmp_path)] == [0, 1]
    for path in tmp_path.rglob("*.nbc"):
        path.write_bytes(b"damaged")
    assert hits(tmp_path) == 0
    (tmp_path / "file").touch()
    assert hits(tmp_path / "file" / "unwritable") == 0
