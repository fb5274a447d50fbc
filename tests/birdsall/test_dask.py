"""Partitioned data give the answers that the same data give in one piece."""

import numpy as np
import pytest

from birdsall import DataError, Detector, Model

dask = pytest.importorskip("dask")
da, dd, pandas = map(pytest.importorskip, ("dask.array", "dask.dataframe", "pandas"))

REAL = "(-oo, oo)"
AMPLITUDE = {"density": "exp(-(x - A*s)**2/2)/sqrt(2*pi)", "observed": {"x": REAL}, "covariates": {"s": REAL}}


@pytest.fixture(scope="module")
def detector():
    signal = Model(**AMPLITUDE, unknown={"A": REAL}, prior="exp(-A**2/2)/sqrt(2*pi)")
    return Detector(signal, Model(density="exp(-x**2/2)/sqrt(2*pi)", observed={"x": REAL}))


def log_lr(x, s):
    return ((x @ s) ** 2 / (1 + s @ s) - np.log(1 + s @ s)) / 2


def check_every_form(detector, rows):
    x, s = np.random.default_rng(0).normal(size=(2, rows))
    frame = dd.from_pandas(pandas.DataFrame({"x": x, "s": s, "other": 1}), npartitions=5)
    arrays = {"x": da.from_array(x, chunks=rows // 20), "s": da.from_array(s, chunks=rows // 3)}
    evidence = log_lr(x, s) - (x @ x + rows * np.log(2 * np.pi)) / 2
    for data in (frame, arrays, {"x": frame["x"], "s": s}):
        assert detector.log_lr(data) == pytest.approx(log_lr(x, s), abs=1e-10)
        assert detector.signal.fit(data).log_evidence == pytest.approx(evidence, rel=1e-10)
    batch = x[:600].reshape(50, 12)
    got = detector.log_lr({"x": da.from_array(batch, chunks=(20, 5)), "s": s[:12]})
    assert got == pytest.approx(log_lr(batch, s[:12]), abs=1e-10)

    x[555] = np.nan
    frame = dd.from_pandas(pandas.DataFrame({"x": x, "s": s}), chunksize=max(30, rows // 5))
    with pytest.raises(DataError, match="'x', row 555 "):
        detector.signal.fit(frame)
    with pytest.raises(DataError, match="'x', record 46, row 3 "):
        detector.log_lr({"x": da.from_array(batch, chunks=(20, 12)), "s": 1.0})


def test_on_threads(detector):
    check_every_form(detector, 600)


def test_rows_may_be_filtered_so_that_their_number_is_unknown(detector):
    x = da.arange(-50.0, 50.0, chunks=10)
    assert detector.noise.fit(x[x > 0]).count == 49


@pytest.mark.slow
def test_on_two_worker_processes(detector):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "host": "127.0.0.1"}
    options |= dict.fromkeys(("dashboard_address", "worker_dashboard_address"), "127.0.0.1:0")
    with (
        distributed.LocalCluster(**options, scheduler_kwargs={"dashboard": False}) as cluster,
        distributed.Client(cluster) as client,
    ):
        check_every_form(detector, 300_000)
        worked = client.run(lambda: "birdsall.numeric.compiled.record" in __import__("sys").modules)
        assert list(worked.values()) == [True, True]


def test_a_series_is_a_column(detector):
    x = np.array([0.5, -1.0, 2.0, 0.25])
    series = dd.from_pandas(pandas.Series(x, name="x"), npartitions=2)
    assert detector.noise.fit(series).log_evidence == pytest.approx(-(x @ x + 4 * np.log(2 * np.pi)) / 2)
    expected = [log_lr(x[:count], np.ones(count)) for count in range(1, 5)]
    assert detector.running({"x": series, "s": 1.0}) == pytest.approx(expected, abs=1e-10)


def test_complex_columns():
    model = Model("exp(-abs(z)**2)/pi", observed={"z": "complex"})
    z = np.array([1 + 2j, -0.5j, 3.0, 0.25 - 1j])
    frame = dd.from_pandas(pandas.DataFrame({"z": z, "other": 1}), npartitions=2)
    for data in (frame, frame["z"], {"z": da.from_array(z, chunks=3)}):
        assert model.fit(data).log_evidence == pytest.approx(-np.sum(abs(z) ** 2) - 4 * np.log(np.pi))
