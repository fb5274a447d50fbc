"""What a posterior gives, against SciPy and mpmath on the user's own density and prior."""

import math
import pickle

import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats

from birdsall import DataError, Model, ModelError, Posterior

POSITIVE, REAL = "(0, oo)", "(-oo, oo)"
EXPONENTIAL = {"density": "r*exp(-r*x)", "observed": {"x": POSITIVE}, "unknown": {"r": POSITIVE}}
NORMAL = {"density": "exp(-(x - mu)**2/2)/sqrt(2*pi)", "observed": {"x": REAL}, "unknown": {"mu": REAL}}
UNIFORM = {"density": "1/t", "observed": {"x": "(0, t)"}, "unknown": {"t": POSITIVE}}
XS = [1.0, 2.0, 0.5]


@pytest.fixture(scope="module")
def gamma():
    return Model(**EXPONENTIAL).with_values(a=2, b=3).fit(XS)


@pytest.fixture(scope="module")
def cauchy():
    return Model(**NORMAL, prior="1/(pi*(1 + mu**2))")


def test_a_conjugate_posterior_is_the_textbook_one(gamma):
    known = stats.gamma(5, scale=1 / 6.5)
    assert gamma.hyper == {"a": 5, "b": 6.5}
    assert (gamma.mean["r"], gamma.variance["r"], gamma.sd["r"]) == pytest.approx(
        (*known.stats(), known.std())
    )
    chances = [0, 1e-30, 0.025, 0.5, 0.975, 1]
    assert gamma.quantile(chances)["r"] == pytest.approx(known.ppf(chances), rel=1e-9)
    assert gamma.quantile(1 - 2**-40)["r"] == pytest.approx(known.isf(2**-40), rel=1e-9)
    assert gamma.interval(0.9)["r"] == pytest.approx(known.interval(0.9), rel=1e-9)
    grid = np.array([[-1, 0.0], [0.5, 4]])
    assert gamma.cdf("r", grid) == pytest.approx(known.cdf(grid), abs=1e-10)
    assert gamma.log_density({"r": grid}) == pytest.approx(known.logpdf(grid))
    assert gamma.log_predictive({"x": [-1, 2]}) == pytest.approx(stats.lomax(5, scale=6.5).logpdf([-1, 2]))


def test_a_reweighted_posterior_matches_direct_integration(cauchy):
    def joint(mu):
        return mp.fprod(mp.npdf(x, mu) for x in XS) / (mp.pi * (1 + mu**2))

    def area(weight=lambda mu: 1, top=9):
        return mp.quad(lambda mu: weight(mu) * joint(mu), [-7, 0, top])

    posterior = cauchy.fit(XS)
    with mp.workdps(20):
        total = area()
        mean = area(lambda mu: mu) / total
        assert posterior.log_evidence == pytest.approx(float(mp.log(total)), abs=1e-10)
        assert posterior.mean["mu"] == pytest.approx(float(mean), rel=1e-9)
        assert posterior.variance["mu"] == pytest.approx(
            float(area(lambda mu: (mu - mean) ** 2) / total), rel=1e-9
        )
        assert float(area(top=posterior.quantile(0.8)["mu"]) / total) == pytest.approx(0.8, abs=1e-9)
        predictive = mp.log(area(lambda mu: mp.npdf(3, mu)) / total)
        assert posterior.log_predictive({"x": 3}) == pytest.approx(float(predictive), abs=1e-10)
        assert posterior.log_density({"mu": 1}) == pytest.approx(float(mp.log(joint(1) / total)), abs=1e-10)


@pytest.mark.parametrize("mean", [1.0, 1e12])
def test_a_trillion_rows_leave_the_spread_and_the_predictive_exact(cauchy, mean):
    posterior = Posterior.from_summary(cauchy, {"n": 10**12, "mean": mean, "sd": 1})
    assert posterior.variance["mu"] == pytest.approx(1e-12, rel=1e-8)
    assert posterior.log_predictive({"x": mean + 1}) == pytest.approx(stats.norm.logpdf(1), abs=1e-10)
    assert posterior.interval()["mu"] == pytest.approx(stats.norm(mean, 1e-6).interval(0.95), rel=1e-11)


def test_moments_that_do_not_exist(cauchy):
    prior = cauchy.fit([])
    assert math.isnan(prior.mean["mu"]) and math.isnan(prior.variance["mu"]) and prior.log_evidence == 0
    assert prior.quantile(0.975)["mu"] == pytest.approx(stats.cauchy.ppf(0.975), rel=1e-9)
    student = prior.with_prior(stats.t(2, loc=1))
    assert student.mean["mu"] == pytest.approx(1) and student.variance["mu"] == math.inf
    assert Model(**EXPONENTIAL, prior="1/(1 + r)**2").fit([]).mean["r"] == math.inf


def test_two_unknowns_have_their_marginals_and_joint_draws():
    keys = {"observed": {"x": REAL}, "unknown": {"mu": REAL, "tau": POSITIVE}}
    density, prior = (
        "sqrt(tau/(2*pi))*exp(-tau*(x - mu)**2/2)",
        "sqrt(tau/(2*pi))*exp(-tau*mu**2/2)*tau*exp(-tau)",
    )
    posterior = Model(density=density, prior=prior, **keys).fit(XS)
    shape, rate, centre = 3.5, 1 + (5.25 - 3.5**2 / 4) / 2, 3.5 / 4
    known = {
        "mu": stats.t(2 * shape, centre, (rate / shape / 4) ** 0.5),
        "tau": stats.gamma(shape, scale=1 / rate),
    }
    draws = posterior.sample(5000, seed=0)
    for name, marginal in known.items():
        assert posterior.variance[name] == pytest.approx(marginal.var(), rel=1e-9)
        assert posterior.interval()[name] == pytest.approx(marginal.interval(0.95), rel=1e-8)
        assert posterior.log_marginal(name, [0.3, 2]) == pytest.approx(marginal.logpdf([0.3, 2]), abs=1e-9)
    assert stats.kstest((draws["mu"] - centre) * np.sqrt(4 * draws["tau"]), stats.norm.cdf).pvalue > 1e-4
    assert np.array_equal(draws["mu"], posterior.sample(5000, seed=0)["mu"])


def test_the_marginal_of_an_unknown_whose_range_depends_on_another():
    density = "Piecewise((p, Eq(x, 0)), (q, Eq(x, 1)), (1 - p - q, True))"
    model = Model(
        density=density, observed={"x": "0..2"}, unknown={"p": "(0, 1)", "q": "(0, 1 - p)"}, prior="2"
    )
    assert model.fit([0, 1, 1, 2]).interval()["q"] == pytest.approx(stats.beta(3, 4).interval(0.95), rel=1e-9)


def test_a_whole_unknown_with_a_heavy_tail():
    model = Model(density="1/N", observed={"x": "1..N"}, unknown={"N": "1..oo"}, prior="6/(pi*N)**2")
    posterior, tail = model.fit([3, 60, 19, 42]), lambda start: special.zeta(6, start) / special.zeta(6, 60)
    assert posterior.mean["N"] == pytest.approx(special.zeta(5, 60) / special.zeta(6, 60), rel=1e-9)
    top = posterior.quantile(0.999)["N"]
    assert tail(top + 1) <= 0.001 < tail(top)
    assert posterior.log_density({"N": [59, 60.5]}).tolist() == [-math.inf] * 2
    draws = posterior.sample(4000, seed=1)["N"]
    assert (
        draws.dtype.kind == "i"
        and draws.min() == 60
        and (draws > 70).mean() == pytest.approx(tail(71), abs=0.03)
    )


def test_a_point_mass_keeps_its_share():
    posterior = Model(**NORMAL, prior="DiracDelta(mu)/2 + exp(-mu**2/2)/sqrt(8*pi)").fit([1.5])
    null = 1 / (1 + stats.norm(0, 2**0.5).pdf(1.5) / stats.norm.pdf(1.5))
    slab = stats.norm(0.75, 0.5**0.5)
    assert posterior.point_masses == {"mu": {0.0: pytest.approx(null)}}
    assert posterior.mean["mu"] == pytest.approx(0.75 * (1 - null))
    assert posterior.quantile([0.3, 0.9])["mu"] == pytest.approx([0, slab.isf(0.1 / (1 - null))], abs=1e-9)
    assert posterior.log_density({"mu": [0, 1]}) == pytest.approx(np.log(1 - null) + slab.logpdf([0, 1]))
    assert (posterior.sample(4000, seed=2)["mu"] == 0).mean() == pytest.approx(null, abs=0.03)


def test_a_support_that_moves():
    posterior = Model(**UNIFORM, prior="exp(-t)").fit([1, 3])
    assert posterior.log_density({"t": 2.9}) == -math.inf and posterior.quantile(0)["t"] == 3
    assert posterior.mean["t"] == pytest.approx(3 * special.expn(1, 3) / special.expn(2, 3), rel=1e-9)
    with pytest.raises(ModelError, match="could have produced"):
        _ = posterior.with_prior(stats.uniform(0, 2)).mean


def test_a_distributions_support_does_not_outlive_it(gamma):
    model = gamma.model.with_prior(stats.uniform(0, 2)).with_prior("exp(-r)")
    assert model.fit(XS).mean["r"] == pytest.approx(4 / 4.5)


def test_the_order_of_updates_and_merges_does_not_matter(cauchy):
    whole, first = cauchy.fit(XS), cauchy.fit(XS[:1])
    again = Model(**cauchy.spec.source).fit(XS[1:])
    for posterior in (first.update(XS[1:]), first.merge(again), pickle.loads(pickle.dumps(whole))):
        assert (posterior.count, posterior.log_evidence) == (3, whole.log_evidence)
    assert first.count == 1


def test_only_like_posteriors_merge(gamma, cauchy):
    for other, words in ((cauchy.fit([]), "likelihood"), (gamma.with_prior("exp(-r)"), "priors"), (3, "int")):
        with pytest.raises(ModelError, match=words):
            gamma.merge(other)


def test_an_improper_posterior_is_refused():
    model = Model(**EXPONENTIAL, improper_prior="1/r")
    assert model.fit(XS).mean["r"] == pytest.approx(3 / 3.5)
    for ask in (
        lambda p: p.log_evidence,
        lambda p: p.mean,
        lambda p: p.sample(1),
        lambda p: p.log_density([1]),
    ):
        with pytest.raises(ModelError, match="diverges"):
            ask(model.fit([]))


@pytest.mark.parametrize(
    ("ask", "error", "words"),
    [
        (lambda p: p.quantile(1.5), DataError, "between 0 and 1"),
        (lambda p: p.interval(math.nan), DataError, "nan"),
        (lambda p: p.log_density({"r": math.nan}), DataError, "nan"),
        (lambda p: p.log_density({"rate": 1}), DataError, "'r'"),
        (lambda p: p.cdf("s", 1), ModelError, "not an unknown"),
        (lambda p: p.sample(-1), DataError, "whole number"),
        (lambda p: p.sample(10**10), DataError, "at most"),
        (lambda p: p.sample(1, seed="x"), DataError, "seed"),
        (lambda p: p.model.fit([], tolerance=0), ModelError, "tolerance"),
        (
            lambda p: Model(**EXPONENTIAL, prior="c*exp(-c*r)", hyper={"c": POSITIVE}).fit([]),
            ModelError,
            "for c",
        ),
    ],
)
def test_bad_arguments_are_named(gamma, ask, error, words):
    with pytest.raises(error, match=words):
        ask(gamma)
