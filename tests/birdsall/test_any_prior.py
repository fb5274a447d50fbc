"""Priors chosen after the data have gone."""

import math

import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats

from birdsall import (
    Comparison,
    DataError,
    Detector,
    LogDensity,
    Model,
    ModelError,
    Points,
)
from birdsall.secondary.priors import frozen

POSITIVE, REAL = "(0, oo)", "(-oo, oo)"
RATE = {"observed": {"x": POSITIVE}, "unknown": {"r": POSITIVE}}
XS = [0.5, 1.25, 3.0]
SLEEP = np.array([1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4])


def gamma_evidence(a, b):
    return a * np.log(b) - special.gammaln(a) + special.gammaln(a + 3) - (a + 3) * np.log(b + 4.75)


@pytest.fixture(scope="module")
def posterior():
    return Model(density="r*exp(-r*x)", **RATE).fit(XS)


@pytest.fixture(scope="module")
def appendix_b(posterior):
    return Detector(Model(density="r**2*x*exp(-r*x)", **RATE), posterior.model)


@pytest.fixture(scope="module")
def t_test():
    signal = Model(
        density="exp(-(x - mu)**2/(2*v))/sqrt(2*pi*v)",
        improper_prior="1/(pi*r*sqrt(v)*(1 + mu**2/(r**2*v))*v)",
        observed={"x": REAL},
        unknown={"mu": REAL, "v": POSITIVE},
        hyper={"r": POSITIVE},
        values={"r": 0.5**0.5},
    )
    keys = {"improper_prior": "1/v", "observed": {"x": REAL}, "unknown": {"v": POSITIVE}}
    return Detector(signal, Model(density="exp(-x**2/(2*v))/sqrt(2*pi*v)", **keys))


@pytest.mark.parametrize(
    "prior",
    [
        "9*r*exp(-3*r)",
        {"prior_kernel": "r*exp(-c*r)", "hyper": {"c": POSITIVE}, "values": {"c": 3}},
        stats.gamma(2, scale=1 / 3),
        {"r": stats.gengamma(2, 1, scale=1 / 3)},
        lambda r: np.log(9 * r) - 3 * r,
        lambda r: math.log(9 * r) - 3 * r,
        LogDensity(lambda r: np.log(r) - 3 * r, normalise=True),
    ],
)
def test_every_form_of_one_prior_gives_one_answer(posterior, prior):
    after, known = posterior.with_prior(prior), stats.gamma(5, scale=1 / 7.75)
    assert after.log_evidence == pytest.approx(gamma_evidence(2, 3), abs=1e-10)
    assert (after.mean["r"], after.quantile(0.1)["r"]) == pytest.approx(
        (known.mean(), known.ppf(0.1)), rel=1e-9
    )
    assert after.log_density([-1, 0.5]) == pytest.approx(known.logpdf([-1, 0.5]), abs=1e-10)
    assert after.log_predictive([2]) == pytest.approx(stats.lomax(5, scale=7.75).logpdf([2]), abs=1e-10)
    assert after.update([1]).mean["r"] == pytest.approx(6 / 8.75, rel=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("name", frozen.STANDARD_FORMS)
def test_the_table_of_scipy_densities(name):
    family = getattr(stats, name)
    prior = family(*(2.5, 1.5)[: family.numargs], loc=0.1, scale=0.7)
    model = Model(
        density="exp(-(x - m)**2/2)/sqrt(2*pi)",
        observed={"x": REAL},
        unknown={"m": REAL},
        prior="exp(-Abs(m))/2",
    )
    places = prior.ppf([0.1, 0.6, 0.99])
    assert model.fit([]).with_prior(prior).log_density(places) == pytest.approx(
        prior.logpdf(places), abs=1e-10
    )


def test_weighted_points(posterior):
    after = posterior.with_prior(Points([0.5, 1, 2, 1, 9], [1, 2, 3, 1, 0]))
    rates = np.array([0.5, 1, 2])
    joint = np.array([1, 3, 3]) / 7 * rates**3 * np.exp(-4.75 * rates)
    shares = joint / joint.sum()
    assert after.log_evidence == pytest.approx(np.log(joint.sum()), abs=1e-12)
    assert after.point_masses["r"] == pytest.approx(dict(zip(rates, shares, strict=True)))
    assert after.variance["r"] == pytest.approx(shares @ rates**2 - (shares @ rates) ** 2)
    assert after.log_predictive([1]) == pytest.approx([np.log(shares @ (rates * np.exp(-rates)))])
    assert after.quantile([0, 0.5, 1])["r"].tolist() == [0.5, 1, 2]
    assert set(after.sample(500, seed=0)["r"]) == set(rates)


def test_a_spike_in_a_function_is_missed_loudly_and_found_by_its_mark(posterior):
    def spiked(r):
        return np.logaddexp(-r, stats.norm(0.7371, 1e-4).logpdf(r)) - np.log(2)

    with pytest.raises(ModelError, match=r"mass .* 0\.5, not 1"):
        posterior.with_prior(spiked)
    with mp.workdps(20):
        spike = mp.quad(
            lambda r: mp.npdf(r, 0.7371, 1e-4) * r**3 * mp.exp(-4.75 * r), [0.736, 0.7371, 0.7382]
        )
    after = posterior.with_prior(LogDensity(spiked, marks={"r": [0.7371]}))
    assert after.log_evidence == pytest.approx(
        np.log((float(spike) + np.exp(gamma_evidence(1, 1))) / 2), abs=1e-10
    )


def test_a_distribution_brings_its_support_and_the_next_prior_does_not_inherit_it(posterior):
    narrow = posterior.with_prior(stats.triang(0.3, 0.1, 0.5))
    assert narrow.quantile([0, 1])["r"] == pytest.approx([0.1, 0.6])
    assert narrow.with_prior("exp(-r)").log_evidence == pytest.approx(gamma_evidence(1, 1))


def test_mass_where_the_statistics_are_silent_is_refused(posterior):
    for prior in (stats.norm(1), Points([-1, 2])):
        with pytest.raises(ModelError, match="has mass where"):
            posterior.with_prior(prior)
    density = "exp(-(x - cos(j*t))**2/2)/sqrt(2*pi)"
    tones = Model(
        density=density, prior="1/3", observed={"x": REAL}, covariates={"t": REAL}, unknown={"j": "1..3"}
    )
    heard = tones.fit({"x": [0.3], "t": [1.0]})
    likelihoods = stats.norm(np.cos([2, 3])).pdf(0.3)
    assert heard.with_prior(stats.randint(2, 4)).log_evidence == pytest.approx(np.log(likelihoods.mean()))
    with pytest.raises(ModelError, match="was not kept"):
        heard.with_prior(stats.randint(1, 5))


@pytest.mark.parametrize(
    "prior", [[1, 2], stats.gamma, stats.gamma(-1), lambda: 0, Points([1], [-1]), {"s": stats.expon()}]
)
def test_what_is_no_prior_is_refused(posterior, prior):
    with pytest.raises((ModelError, DataError)):
        posterior.with_prior(prior)


def test_a_detector_takes_new_priors_before_or_after_the_data(appendix_b):
    priors = {
        "signal": stats.gengamma(2.5, 1, scale=1 / 1.5),
        "noise": lambda r: stats.gamma(3, scale=0.5).logpdf(r),
    }
    wanted = 0.613382300064921655699487435491  # Eq. B.14 by mpmath
    assert appendix_b.fit(XS).with_priors(**priors).log_lr == pytest.approx(wanted, abs=1e-10)
    detector = appendix_b.with_priors(**priors)
    assert detector.log_lr([XS, XS]) == pytest.approx([wanted] * 2, abs=1e-10)
    assert detector.running(XS)[-1] == pytest.approx(wanted, abs=1e-10)


def test_the_ratio_is_exact_where_two_huge_evidences_cancel(posterior):
    record = Comparison.from_summary(Detector(posterior.model, posterior.model), {"n": 10**12, "mean": 0.5})
    priors = stats.lognorm(1), stats.halfcauchy()
    assert record.with_priors(*priors).log_lr == pytest.approx(
        priors[0].logpdf(2) - priors[1].logpdf(2), abs=1e-10
    )


def test_a_sweep_is_each_prior_in_turn(posterior, appendix_b):
    a, b = np.array([[0.5], [2.0]]), np.array([1.0, 3.0, 9.0])
    sweep = posterior.sweep(a=a.ravel(), b=b)
    assert sweep.log_evidence == pytest.approx(gamma_evidence(a, b))
    assert sweep.mean["r"] == pytest.approx((a + 3) / (b + 4.75))
    assert sweep.rows()[1] == pytest.approx(
        {"a": 0.5, "b": 3, "log_evidence": gamma_evidence(0.5, 3), "mean(r)": 3.5 / 7.75}
    )
    ratios = appendix_b.sweep(XS, a_1=[2.5], b_1=[1.5], a_0=[1, 3], b_0=[2]).log_lr
    assert ratios[0, 0, 1, 0] == pytest.approx(0.613382300064921655699)
    for grid in ({"a": [1, -1]}, {"c": [1]}, {"a": []}, {}):
        with pytest.raises((ModelError, DataError)):
            posterior.sweep(**grid)


@pytest.mark.parametrize(
    "scale",
    [1, 60, pytest.param(1e-100, marks=pytest.mark.slow), pytest.param(1e100, marks=pytest.mark.slow)],
)
def test_the_published_bayes_factor_in_any_unit(t_test, scale):
    assert math.exp(t_test.log_lr(SLEEP * scale)) == pytest.approx(17.25888, abs=5e-6)


@pytest.mark.parametrize(("t", "n", "wanted"), [(40, 10**4, 737.406960692428), (50, 10**5, 1228.95833825205)])
def test_the_t_test_from_a_summary(t_test, t, n, wanted):
    record = Comparison.from_summary(t_test, {"n": n, "mean": t / n**0.5, "sd": 1})
    assert record.log_lr == pytest.approx(wanted, rel=1e-12)


@pytest.mark.parametrize("scale", [1e-150, pytest.param(1e150, marks=pytest.mark.slow)])
def test_the_t_test_is_the_same_at_the_ends_of_float64(scale):
    keys = {"density": "Normal(mean=mu, var=v)", "improper_prior": "Cauchy(mu, location=0, scale=sqrt(v))/v"}
    noise = Model("Normal(mean=0, var=v)", improper_prior="1/v")
    detector, rows = Detector(Model(**keys), noise), np.array([1.2, 2.4, -0.3, 1.3])
    assert detector.log_lr(scale * rows) == pytest.approx(detector.log_lr(rows), abs=2e-10)
