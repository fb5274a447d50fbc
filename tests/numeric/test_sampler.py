"""Draws and tables from densities given as formulas, against exact distribution functions."""

import numpy as np
import pytest
import sympy as sp
from scipy import stats
from sympy import Abs, cos, exp, log, loggamma, oo, pi

from birdsall.derive.errors import AccuracyError
from birdsall.derive.nodes import LogSumExp
from birdsall.derive.records import Domain
from birdsall.numeric.distributions import tables
from birdsall.numeric.distributions.law import Law
from birdsall.numeric.distributions.sampling.sampler import Sampler

t, v, a = sp.symbols("t v a", positive=True)
x = sp.Symbol("x", real=True)
k = sp.Symbol("k", integer=True, nonnegative=True)
DRAWS = 20_000
LIMIT = 2.2 / DRAWS**0.5  # Kolmogorov's statistic passes it once in 8000 trials


def sample(log_density, domains, inputs, size, seed):
    given = dict.fromkeys(inputs, between(0, oo))
    return Law(log_density, domains, given, inputs).sample((size,), np.random.default_rng(seed))


def between(low, high, whole=False):
    return Domain(sp.S(low), sp.S(high), whole, whole, whole)


# (log density, variable, domain, the same distribution in SciPy), each for a = 2.5
CONTINUOUS = {
    "normal": (-((x - a) ** 2) / 8, x, between(-oo, oo), stats.norm(2.5, 2)),
    "gamma": ((a - 1) * log(t) - 3 * t, t, between(0, oo), stats.gamma(2.5, scale=1 / 3)),
    "inverse gamma": (-(a + 1) * log(t) - 1 / t, t, between(0, oo), stats.invgamma(2.5)),
    "Weibull": ((a - 1) * log(t) - t**a, t, between(0, oo), stats.weibull_min(2.5)),
    "lognormal": (-log(t) - log(t) ** 2 / (2 * a**2), t, between(0, oo), stats.lognorm(2.5)),
    "Pareto": (-(a + 1) * log(t), t, between(3, oo), stats.pareto(2.5, scale=3)),
    "beta": ((a - 1) * log(t - 1) - log(3 - t) / 2, t, between(1, 3), stats.beta(2.5, 0.5, 1, 2)),
    "Laplace": (-Abs(x - a), x, between(-oo, oo), stats.laplace(2.5)),
    "Cauchy": (-log(a**2 + x**2), x, between(-oo, oo), stats.cauchy(0, 2.5)),
    "von Mises": (a * cos(x), x, between(-pi, pi), stats.vonmises(2.5)),
    "Gumbel": (-(x - a) - exp(a - x), x, between(-oo, oo), stats.gumbel_r(2.5)),
    "truncated normal": (-(x**2) / 2, x, between(a, oo), stats.truncnorm(2.5, np.inf)),
}
WHOLE = {
    "Poisson": (k * log(a) - loggamma(k + 1), k, between(0, oo, True), stats.poisson(2.5)),
    "geometric": (-k / a, k, between(1, oo, True), stats.geom(-np.expm1(-0.4))),
    "binomial": (
        k * log(a) - loggamma(k + 1) - loggamma(10 - k),
        k,
        between(0, 9, True),
        stats.binom(9, 5 / 7),
    ),
    "negative binomial": (
        loggamma(k + a) - loggamma(k + 1) - k * log(2),
        k,
        between(0, oo, True),
        stats.nbinom(2.5, 0.5),
    ),
    "Zipf": (-a * log(k), k, between(1, oo, True), stats.zipf(2.5)),
    "Zipf, cut short": (-a * log(k), k, between(1, 7, True), stats.zipfian(2.5, 7)),
}


@pytest.mark.parametrize("name", [*CONTINUOUS, *WHOLE])
@pytest.mark.parametrize("conditional", [False, True])
def test_draws_follow_the_density(name, conditional):
    log_density, variable, domain, reference = (CONTINUOUS | WHOLE)[name]
    if conditional:  # as when `a` has itself been drawn
        sampler = Sampler(log_density, {variable: domain}, {a: between(0, oo)}, careful=True)
        normals = np.random.default_rng(7).standard_normal((2, DRAWS, 1))
        draws = sampler(normals, {a: np.array([[40.0], [2.5]])})[variable][1]
    else:
        draws = sample(log_density, {variable: domain}, {a: 2.5}, DRAWS, 7)[variable]
    places = reference.ppf(np.linspace(0.02, 0.98, 25))
    assert np.abs((draws[:, None] <= places).mean(axis=0) - reference.cdf(places)).max() < LIMIT


def test_a_mixture_with_a_point_mass():
    log_density = LogSumExp(1, log(sp.DiracDelta(x - 1)), 3, -log(pi) - log(1 + x**2))
    draws = sample(log_density, {x: between(-oo, oo)}, {}, DRAWS, 1)[x]
    assert (draws == 1).mean() == pytest.approx(0.25, abs=LIMIT)
    assert stats.kstest(draws[draws != 1], stats.cauchy.cdf).pvalue > 1e-4


def test_each_variable_is_drawn_given_the_earlier_ones():
    log_density = -v - log(v) - Abs(x) / v
    draws = sample(log_density, {v: between(0, oo), x: between(-oo, oo)}, {}, 2000, 3)
    assert stats.kstest(draws[v], stats.expon.cdf).pvalue > 1e-4
    assert stats.kstest(draws[x] / draws[v], stats.laplace.cdf).pvalue > 1e-4


def test_draws_stay_inside_an_open_end():
    assert sample((a - 1) * log(t) - t, {t: between(0, oo)}, {a: 1e-3}, 1000, 0)[t].min() > 0


@pytest.mark.parametrize("scale", [8.0, 1e4, 1e9])
@pytest.mark.parametrize("tolerance", [1e-9, 1e-13])
def test_a_wide_law_of_whole_numbers_keeps_the_tolerance(scale, tolerance):
    law = Law(-k / a, {k: between(0, 10**15, True)}, {a: between(0, oo)}, {a: scale}, tolerance)
    places = np.floor(scale * np.linspace(0, 8, 3001))
    assert np.abs(law.marginal(k).cdf(places) + np.expm1(-(places + 1) / scale)).max() < tolerance


def test_a_whole_number_that_is_singled_out_keeps_its_mass():
    log_density = sp.Piecewise((0, sp.Eq(k, 10**7)), (-k * log(2), True))
    marginal = Law(log_density, {k: between(1, oo, True)}, {}, {}).marginal(k)
    assert marginal.cdf(np.array([1, 1e7 - 1, 1e7])) == pytest.approx([0.25, 0.5, 1], abs=1e-9)
    assert (sample(log_density, {k: between(1, oo, True)}, {}, DRAWS, 0)[k] == 10**7).mean() == pytest.approx(
        0.5, abs=LIMIT
    )


def test_a_table_that_misses_mass_is_refused(monkeypatch):
    monkeypatch.setattr(tables, "depths", lambda sides, rungs, size: np.where(rungs.t < 1, 0, np.inf))
    with pytest.raises(AccuracyError, match="misses some of its mass"):
        Law(-k / 1000, {k: between(0, oo, True)}, {}, {}).marginal(k).cdf(np.array([5.0]))


def test_quantiles_are_exact_or_refused_in_the_deepest_tails():
    marginal = Law(2 * log(t) - t, {t: between(0, oo)}, {}, {}).marginal(t)
    assert marginal.quantile(np.array([1e-280])) == pytest.approx(stats.gamma(3).ppf(1e-280), rel=1e-9, abs=0)
    with pytest.raises(AccuracyError, match="down to 1e-280"):
        marginal.quantile(np.array([1e-300]))
