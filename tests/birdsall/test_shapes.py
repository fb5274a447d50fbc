"""Models with vectors, matrices, labels and complex numbers, against SciPy and textbook formulas in mpmath."""

import pickle

import mpmath as mp
import numpy as np
import pytest
from scipy import stats
from scipy.special import betaln, gammaln

import birdsall

approx = lambda value: pytest.approx(value, rel=1e-10, abs=1e-10)
SCALE = np.array([[2.0, 0.5, 0.0], [0.5, 1.0, -0.25], [0.0, -0.25, 3.0]])
CENTRE = np.array([1.0, -2.0, 0.5])


def regression_rows(rows=12, columns=3, seed=0):
    source = np.random.default_rng(seed)
    x = source.normal(size=(rows, columns))
    return {"x": x, "y": x @ source.normal(size=columns) + source.normal(size=rows)}


def student_evidence(x, y, m=CENTRE, precision=SCALE, a=3, b=2, weights=1):
    """The whole record is one multivariate t, which needs no update."""
    shape = b / a * (np.eye(len(y)) / weights + x @ np.linalg.inv(precision) @ x.T)
    return stats.multivariate_t(x @ m, shape, df=2 * a).logpdf(y)


@pytest.fixture(scope="module")
def regression():
    return birdsall.load("linear-regression").with_values(m=CENTRE, Lambda=SCALE, a=3, b=2)


def test_regression_evidence_predictive_and_density(regression):
    data, new = regression_rows(), regression_rows(5, seed=1)
    posterior, evidence = regression.fit(data), student_evidence(**data)
    assert posterior.log_evidence == approx(evidence)
    longer = [
        student_evidence(np.vstack([data["x"], x]), np.append(data["y"], y))
        for x, y in zip(*new.values(), strict=True)
    ]
    assert posterior.log_predictive(new) == approx(np.array(longer) - evidence)
    joint = stats.gamma(3, scale=1 / 2).logpdf(0.7) + stats.multivariate_normal(
        CENTRE, np.linalg.inv(0.7 * SCALE)
    ).logpdf(new["x"])
    joint += stats.norm(new["x"] @ data["x"].T, 0.7**-0.5).logpdf(data["y"]).sum(1)
    assert posterior.log_density({"beta": new["x"], "tau": 0.7}) == approx(joint - evidence)
    assert posterior.log_density({"beta": CENTRE, "tau": -1}) == -np.inf


def test_regression_moments_and_intervals_are_students(regression):
    posterior = regression.fit(regression_rows())
    m, precision, a, b = (posterior.hyper[name] for name in ("m", "Lambda", "a", "b"))
    shape = b / a * np.linalg.inv(precision)
    margins = stats.t(2 * a, m, np.sqrt(np.diag(shape)))
    assert posterior.mean["beta"] == approx(m)
    assert posterior.variance["beta"] == approx(margins.var())
    assert posterior.covariance["beta"] == approx(shape * a / (a - 1))
    assert posterior.mean["tau"] == approx(a / b)
    assert posterior.quantile(0.05)["beta"] == pytest.approx(margins.ppf(0.05), rel=1e-7)


def test_states_merge_pickle_and_save(regression, tmp_path):
    data = regression_rows()
    first, second = ({name: column[part] for name, column in data.items()} for part in (slice(11), 11))
    regression.fit(first).save(tmp_path / "first.json")
    merged = birdsall.Posterior.load(regression, tmp_path / "first.json").merge(
        pickle.loads(pickle.dumps(regression.fit(second)))
    )
    assert merged.log_evidence == approx(student_evidence(**data))
    assert regression.fit({"x": [], "y": []}).log_evidence == approx(0)


def evidence_in_mpmath(x, y, weights):
    with mp.workdps(120):
        x, y, w = mp.matrix(x.tolist()), mp.matrix(y.tolist()), mp.diag(weights.tolist())
        spread, n = mp.inverse(w) + x * x.T * 10**20, len(y)
        square = (y.T * mp.lu_solve(spread, y))[0]
        return float(
            mp.loggamma(1 + n / 2)
            - n * mp.log(2 * mp.pi) / 2
            - mp.log(mp.det(spread)) / 2
            - (1 + n / 2) * mp.log(1 + square / 2)
        )


@pytest.mark.parametrize("name", ["linear-regression", "weighted-regression"])
@pytest.mark.parametrize("trouble", ["offset", "collinear", "duplicate", "tiny"])
def test_the_promise_holds_on_hard_designs(name, trouble):
    x, y = regression_rows(15).values()
    weights = np.linspace(0.3, 3, 15) if name == "weighted-regression" else np.ones(15)
    x[:, 0] = 1
    x[:, 2] = {
        "offset": x[:, 2] + 1e9,
        "collinear": x[:, 1] + 1e-9 * x[:, 2],
        "duplicate": x[:, 1],
        "tiny": x[:, 2] * 1e-150,
    }[trouble]
    y += 1e7
    posterior = birdsall.load(name).with_values(Lambda=1e-20).fit({"x": x, "y": y, "w": weights})
    assert posterior.log_evidence == approx(evidence_in_mpmath(x, y, weights))


def test_a_large_dimension_comes_from_the_data_and_goes_through_lapack():
    data = regression_rows(70, 60)
    posterior = birdsall.load("linear-regression").fit(data)
    assert posterior.log_evidence == approx(
        student_evidence(**data, m=np.zeros(60), precision=np.eye(60), a=1, b=1)
    )
    assert posterior.hyper["m"] == approx(
        np.linalg.solve(np.eye(60) + data["x"].T @ data["x"], data["x"].T @ data["y"])
    )


def test_an_autoregression_is_a_regression_on_lags():
    series = np.random.default_rng(0).normal(size=15).cumsum()
    model = birdsall.load("autoregression").with_values(m=CENTRE, Lambda=SCALE, a=3, b=2)
    by_hand = np.array([series[t : t + 3][::-1] for t in range(12)])
    assert model.fit({"lags": birdsall.lagged(series, 3), "x": series[3:]}).log_evidence == approx(
        student_evidence(by_hand, series[3:])
    )


NORMALS = {
    "mean": ({"Sigma": SCALE, "C": 2}, lambda h: {"mu": stats.multivariate_normal(h["m"], h["C"])}),
    "covariance": ({"mu": CENTRE, "Psi": SCALE}, lambda h: {"Sigma": stats.invwishart(h["nu"], h["Psi"])}),
    "precision": ({"mu": CENTRE, "W": SCALE}, lambda h: {"Lambda": stats.wishart(h["nu"], h["W"])}),
    "mean-covariance": (
        {"m": CENTRE, "Psi": SCALE},
        lambda h: {
            "mu": stats.multivariate_normal(h["m"], SCALE / h["kappa"]),
            "Sigma": stats.invwishart(h["nu"], h["Psi"]),
        },
    ),
    "mean-precision": (
        {"m": CENTRE, "W": SCALE},
        lambda h: {
            "mu": stats.multivariate_normal(h["m"], SCALE / h["kappa"]),
            "Lambda": stats.wishart(h["nu"], h["W"]),
        },
    ),
}


@pytest.mark.parametrize("unknown", NORMALS)
def test_multivariate_normals_obey_bayes_rule_in_scipys_densities(unknown):
    values, laws = NORMALS[unknown]
    model, x = birdsall.load(f"multivariate-normal-{unknown}").with_values(values), regression_rows()["x"]
    posterior, point = model.fit({"x": x}), {"mu": CENTRE, "Sigma": SCALE, "Lambda": np.linalg.inv(SCALE)}
    before, after = (
        sum(law.logpdf(point[name]) for name, law in laws(p.hyper).items())
        for p in (model.fit({"x": x[:0]}), posterior)
    )
    assert posterior.log_evidence == approx(
        before + stats.multivariate_normal(CENTRE, SCALE).logpdf(x).sum() - after
    )
    assert posterior.log_density(point) == approx(after)
    for name, law in laws(posterior.hyper).items():
        if name != "mu":
            assert posterior.mean[name] == approx(law.mean())
            assert posterior.variance[name] == approx(law.var())


def test_labels_are_categories():
    model = birdsall.load("categorical-dirichlet").with_values(k=["red", "green", "blue"], alpha=[1, 2, 3])
    posterior = model.fit({"x": ["blue", "red", "blue"]})
    assert posterior.log_evidence == approx(np.log(3 / 6 * 1 / 7 * 4 / 8))
    assert posterior.log_predictive({"x": ["green", "blue"]}) == approx(np.log([2 / 9, 5 / 9]))
    assert posterior.variance["p"] == approx(stats.dirichlet([2, 2, 5]).var())
    assert posterior.log_density({"p": [[0.25, 0.25, 0.5], [0.5, 0.5, 0.5]]}) == approx(
        [stats.dirichlet([2, 2, 5]).logpdf([0.25, 0.25, 0.5]), -np.inf]
    )
    with pytest.raises(birdsall.DataError, match="row 1 .*'pink' is not a category"):
        model.fit({"x": ["red", "pink"]})


def test_labels_serve_a_scalar_model_too():
    keys = {"observed": {"x": ["no", "yes"]}, "unknown": {"p": "(0, 1)"}, "prior": "1"}
    assert birdsall.Model(density="p**x*(1 - p)**(1 - x)", **keys).fit(
        {"x": ["yes", "yes", "no"]}
    ).log_evidence == approx(betaln(3, 2))


def test_multinomial_and_markov_chain():
    counts = (
        birdsall.load("multinomial-dirichlet").with_values(alpha=0.5).fit({"x": [[3, 0, 4]], "trials": 7})
    )
    assert counts.log_evidence == approx(stats.dirichlet_multinomial([0.5] * 3, 7).logpmf([3, 0, 4]))
    days = ["sun", "sun", "rain", "sun", "sun"]
    chain = (
        birdsall.load("markov-chain")
        .with_values(k=["sun", "rain"])
        .fit({"previous": days[:-1], "x": days[1:]})
    )
    assert chain.log_evidence == approx(np.log(1 / 2 * 1 / 3 * 1 / 2 * 2 / 4))
    assert chain.mean["P"] == approx(np.array([[3 / 5, 2 / 5], [2 / 3, 1 / 3]]))


def complex_rows(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=(*shape, 2)) @ [1, 1j]


def complex_student(x, y, a=1, b=1):
    spread = np.eye(len(y)) + x @ x.conj().T
    square = (y.conj() @ np.linalg.solve(spread, y)).real
    return (
        gammaln(a + len(y))
        - len(y) * np.log(np.pi)
        - np.linalg.slogdet(spread)[1]
        - (a + len(y)) * np.log(b + square)
    )


def test_complex_regression_and_amplitude():
    x, y = complex_rows(9, 2), complex_rows(9, seed=1)
    posterior = birdsall.load("complex-regression").fit({"x": x, "y": y})
    assert posterior.log_evidence == approx(complex_student(x, y))
    assert posterior.mean["h"] == approx(np.linalg.solve(np.eye(2) + x.conj().T @ x, x.conj().T @ y))
    amplitude = birdsall.load("complex-amplitude").with_values(m=1 + 2j).fit({"s": x[:, 0], "x": y})
    assert amplitude.log_evidence == approx(complex_student(x[:, :1], y - (1 + 2j) * x[:, 0]))
    assert amplitude.hyper["m"] == approx((1 + 2j + x[:, 0].conj() @ y) / (1 + x[:, 0].conj() @ x[:, 0]))


def test_the_complex_detector_is_a_function_of_the_normalised_correlation_alone():
    detector = birdsall.Detector(
        birdsall.load("complex-amplitude-jeffreys"), birdsall.load("complex-noise-jeffreys")
    )
    s, x = complex_rows(32), complex_rows(5, 32, seed=1)
    energy = (abs(s) ** 2).sum()
    correlation = abs(x @ s.conj()) ** 2 / (energy * (abs(x) ** 2).sum(1))
    wanted = -np.log1p(energy) - 32 * np.log1p(-correlation * energy / (1 + energy))
    for power in (1e-30, 1, 1e30):
        assert detector.log_lr({"s": s, "x": x * power**0.5}) == approx(wanted)


@pytest.mark.parametrize("offset", [0, 1e6])
def test_a_detector_on_vectors_in_batches_and_running(offset):
    keys = {"observed": {"y": "(-oo, oo)"}, "unknown": {"tau": "(0, oo)"}, "prior": "exp(-tau)"}
    signal, noise = (
        birdsall.load("linear-regression"),
        birdsall.Model(density="Normal(mean=0, precision=tau)", **keys),
    )
    detector, x = birdsall.Detector(signal, noise), regression_rows(6)["x"] + offset
    y = np.random.default_rng(1).normal(size=(2, 6))
    wanted = [
        [
            signal.fit({"x": x[:n], "y": record[:n]}).log_evidence
            - stats.multivariate_t(np.zeros(n), df=2).logpdf(record[:n])
            for n in range(1, 7)
        ]
        for record in y
    ]
    assert detector.running({"x": x, "y": y}) == approx(np.array(wanted))
    assert detector.log_lr({"x": x, "y": y}) == approx(np.array(wanted)[:, -1])


SAMPLED = {
    "linear-regression": regression_rows(),
    "multivariate-regression": {
        "x": regression_rows()["x"],
        "y": regression_rows(columns=2, seed=2)["x"] @ [[1, 1], [0, 1]],
    },
    "multivariate-normal-mean-precision": {"x": regression_rows()["x"] @ SCALE},
    "markov-chain": {"previous": [0, 1, 1, 2], "x": [1, 1, 2, 0]},
    "poisson-rates-by-group": {"group": [0, 1, 1], "x": [4, 0, 2]},
    "complex-covariance": {"x": complex_rows(9, 2) @ [[1, 1j], [0, 1]]},
    "complex-regression": {"x": complex_rows(9, 2), "y": complex_rows(9, seed=1)},
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SAMPLED)
def test_samples_have_the_posteriors_moments(name):
    posterior = birdsall.load(name).fit(SAMPLED[name])
    for unknown, samples in posterior.sample(20000, seed=0).items():
        spread = np.sqrt(posterior.variance[unknown])
        assert np.all(abs(samples.mean(0) - posterior.mean[unknown]) < 4.5 * spread / np.sqrt(20000))
        assert samples.std(0) == pytest.approx(spread, rel=0.05)


@pytest.mark.parametrize("unknown", ["covariance", "precision"])
def test_draws_that_are_singular_in_doubles_are_refused(unknown):
    prior = birdsall.load(f"multivariate-normal-mean-{unknown}").with_values(d=2, nu=1.005).fit({"x": []})
    with pytest.raises(birdsall.AccuracyError, match="too nearly singular"):
        prior.sample(100, seed=0)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("linear-regression", {"x": [1.0, 2.0], "y": [1.0, 2.0]}, r"needs the shape \(rows, d\)"),
        ("linear-regression", {"x": [[1.0, 2.0], [3.0, np.nan]], "y": [1.0, 2.0]}, "'x', row 1 .*missing"),
        ("linear-regression", {"x": [[1.0, 2.0], [3.0, 4.0]], "y": [1.0, np.inf]}, "'y', row 1"),
        ("linear-regression", {"x": [[1.0, 2.0], [3.0]], "y": [1.0, 2.0]}, "ragged"),
        ("linear-regression", {"x": [[1.0, 2.0]], "y": [1.0, 2.0]}, "do not line up"),
        ("linear-regression", {"x": [[1.0, 2j]], "y": [1.0]}, "row 0 .*not a real number"),
        ("multinomial-dirichlet", {"x": [[1, 2], [1, 1]], "trials": 3}, "row 1 .*do not add up to trials"),
        ("categorical-dirichlet", {"x": [0, 3]}, "row 1 .*outside"),
        ("categorical-dirichlet", {"x": ["a", "b"]}, "list the labels as the value of k"),
        ("wishart-scale", {"S": [[[1.0, 2.0], [2.0, 1.0]]]}, "not positive definite"),
    ],
)
def test_bad_rows_are_named(name, data, message):
    with pytest.raises(birdsall.DataError, match=message):
        birdsall.load(name).fit(data)


def test_a_dimension_from_the_data_must_suit_the_values_and_the_earlier_rows():
    model = birdsall.load("multivariate-normal-covariance")
    with pytest.raises(birdsall.ModelError, match="nu = 10.0 lies outside"):
        model.fit({"x": np.ones((3, 12))})
    with pytest.raises(birdsall.DataError, match="where d = 2"):
        model.fit({"x": np.ones((3, 2))}).update({"x": np.ones((3, 4))})
    with pytest.raises(birdsall.ModelError, match="where d = 2"):
        model.fit({"x": np.ones((3, 2))}).merge(model.fit({"x": np.ones((3, 4))}))


def test_flat_priors_give_least_squares_once_there_are_enough_rows():
    model = birdsall.load("linear-regression").with_prior(improper_prior="1/tau")
    data = regression_rows()
    assert model.fit(data).mean["beta"] == approx(np.linalg.lstsq(data["x"], data["y"])[0])
    with pytest.raises(birdsall.ModelError, match="diverges"):
        _ = model.fit(regression_rows(2)).log_evidence


@pytest.mark.slow
def test_an_export_is_written_out_in_components(regression):
    kernel, data = {"__name__": "kernel"}, regression_rows()
    exec(birdsall.generate(regression).source, kernel)  # noqa: S102
    value, _ = kernel["log_evidence"](kernel["accumulate"](kernel["EMPTY"], *data["x"].T, data["y"]))
    assert value == approx(student_evidence(**data))
    with pytest.raises(birdsall.ModelError, match="too large to write out"):
        birdsall.generate(birdsall.load("linear-regression").with_values(d=5))


@pytest.mark.slow
def test_a_long_running_ratio_keeps_the_promise(regression):
    keys = {"observed": {"y": "(-oo, oo)"}, "unknown": {"tau": "(0, oo)"}, "prior": "exp(-tau)"}
    detector = birdsall.Detector(regression, birdsall.Model(density="Normal(mean=0, precision=tau)", **keys))
    x, y = regression_rows(900)["x"], np.random.default_rng(1).normal(size=900)
    running = detector.running({"x": x, "y": y})
    for n in (1, 129, 700, 900):
        assert running[n - 1] == approx(detector.log_lr({"x": x[:n], "y": y[:n]}))


@pytest.mark.slow
def test_dask_arrays_are_reduced_by_parts(regression):
    import dask.array as da

    data = regression_rows()
    parts = {"x": da.from_array(data["x"], (5, 2)), "y": da.from_array(data["y"], 7)}
    assert regression.fit(parts).log_evidence == approx(student_evidence(**data))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "density", "prior", "data"),
    [
        ("categorical-dirichlet", "Categorical(p)", "Dirichlet(alpha)", {"x": [0, 2, 2]}),
        ("multinomial-dirichlet", "Multinomial(trials, p)", "Dirichlet(alpha)", {"x": [[1, 2]], "trials": 3}),
        (
            "multivariate-normal-mean-precision",
            "MultivariateNormal(mean=mu, precision=Lambda)",
            "MultivariateNormal(mu, mean=m, precision=kappa*Lambda)*Wishart(Lambda, df=nu, scale=W)",
            regression_rows(),
        ),
        ("wishart-scale", "Wishart(df=df, scale=Sigma)", "InverseWishart(df=nu, scale=Psi)", {"S": [SCALE]}),
    ],
)
def test_named_distributions_are_their_formulas(name, density, prior, data):
    model = birdsall.load(name)
    named = birdsall.Model(**model.spec.source | {"density": density, "prior": prior})
    assert named.fit(data).log_evidence == approx(model.fit(data).log_evidence)


@pytest.mark.parametrize("offset", [0, 1e12])
def test_entries_far_from_zero_keep_their_accuracy(offset):
    model = birdsall.Model(
        density="exp(-(y - x @ beta)**2/2)/sqrt(2*pi)",
        prior="MultivariateNormal(beta, mean=m, precision=L)",
        observed={"y": "(-oo, oo)"},
        covariates={"x": "vector(2)"},
        unknown={"beta": "vector(2)"},
        hyper={"m": "vector(2)", "L": "positive_definite(2)"},
        values={"m": offset, "L": 2},
    )
    posterior = model.fit({"x": np.eye(2), "y": [offset + 1, offset + 2]})
    shifted = stats.norm([1 / 3, 2 / 3], 3**-0.5)
    assert posterior.cdf("beta", offset) == approx(shifted.cdf(0))
    assert posterior.log_marginal("beta", offset) == approx(shifted.logpdf(0))


def test_an_array_with_no_mean_has_no_variance(regression):
    assert np.isnan(regression.with_values(a=0.4).fit(regression_rows(0)).variance["beta"]).all()
    assert np.isinf(regression.with_values(a=0.8).fit(regression_rows(0)).variance["beta"]).all()
