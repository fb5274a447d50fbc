"""Draws as functions of normal deviates must be the quantiles that SciPy knows, far into both tails."""

from itertools import pairwise

import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats

from birdsall.derive.algebra.logs import split_log
from birdsall.derive.errors import AccuracyError
from birdsall.derive.language.model import read_spec
from birdsall.numeric.distributions.sampling.sampler import Sampler
from birdsall.numeric.distributions.sampling.standard import QUANTILES

DEVIATES = np.linspace(-5.9, 5.9, 41)
LINE, POSITIVE = "(-oo, oo)", "(0, oo)"
SCALES = np.array([[0.7], [3.0]])  # of c, one for each record


def law_of(density, **observed):
    spec = read_spec({"density": density, "observed": observed, "known": {"c": POSITIVE}})
    law = Sampler(split_log(spec.density, spec.domains), spec.observed, spec.domains, normalised=True)
    return law, next(iter(spec.known))


RULES = {
    "uniform": ("1/c", "(0, c)", lambda c: stats.uniform(0, c)),
    "log-uniform": ("1/(x*log(1 + c))", "(1, 1 + c)", lambda c: stats.loguniform(1, 1 + c)),
    "power law": ("c*x**(c - 1)/2**c", "(0, 2)", lambda c: stats.powerlaw(c, scale=2)),
    "Pareto": ("c*2**c/x**(c + 1)", "(2, oo)", lambda c: stats.pareto(c, scale=2)),
    "exponential": ("c*exp(-c*(x - 1))", "(1, oo)", lambda c: stats.expon(1, 1 / c)),
    "gamma": ("c**2*x*exp(-c*x)", POSITIVE, lambda c: stats.gamma(2, scale=1 / c)),
    "beta": ("x**(c - 1)*(1 - x)/beta(c, 2)", "(0, 1)", lambda c: stats.beta(c, 2)),
    "beta prime": ("x**(c - 1)/(1 + x)**(c + 2)/beta(c, 2)", POSITIVE, lambda c: stats.betaprime(c, 2)),
    "normal": ("exp(-(x - c)**2/8)/sqrt(8*pi)", LINE, lambda c: stats.norm(c, 2)),
    "discrete uniform": ("1/500", "1..500", lambda c: stats.randint(1, 501)),
    "geometric": ("(1 - exp(-c/99))*exp(-c*x/99)", "0..oo", lambda c: stats.planck(c / 99)),
    "Poisson": ("(c**6)**x*exp(-c**6)/factorial(x)", "0..oo", lambda c: stats.poisson(c**6)),
    "binomial": ("binomial(900, x)*c**x/(1 + c)**900", "0..900", lambda c: stats.binom(900, c / (1 + c))),
    "negative binomial": (
        "binomial(x + 49, x)*c**x/(1 + c)**(x + 50)",
        "0..oo",
        lambda c: stats.nbinom(50, 1 / (1 + c)),
    ),
}
TABLES = {
    "a kink": ("exp(-Abs(x - 3)/c)/(2*c)", LINE, lambda c: stats.laplace(3, c)),
    "heavy tails": ("1/(pi*c*(1 + (x/c)**2))", LINE, lambda c: stats.cauchy(0, c)),
    "narrow and far": (
        "1000/(4*c*cosh(500*(x - 4000)/c)**2)",
        LINE,
        lambda c: stats.logistic(4000, c / 1000),
    ),
    "a circle": ("exp(c*cos(x))/(2*pi*besseli(0, c))", "(-pi, pi)", stats.vonmises),
    "a half line": ("exp(-(x - c)**2/(2*c**2*x))/sqrt(2*pi*x**3)", POSITIVE, stats.invgauss),
    "a jump": (
        "Piecewise((3/(4*c), x < c), (1/(4*c), True))",
        "(0, 2*c)",
        lambda c: stats.rv_histogram(([3, 1], [0, 1, 2]), density=False)(scale=c),
    ),
    "all whole numbers": ("tanh(c/20)*exp(-c*Abs(x)/10)", "-oo..oo", lambda c: stats.dlaplace(c / 10)),
}


def test_every_quantile_function_has_a_case():
    assert RULES.keys() == QUANTILES.keys()


@pytest.mark.parametrize("name", RULES | TABLES)
def test_draws_are_the_true_quantiles(name):
    density, domain, exact = (RULES | TABLES)[name]
    law, c = law_of(density, x=domain)
    [draw] = law.chains[0].draws
    assert (draw.match.rule.name if draw.match else None) == (name if name in RULES else None)
    [x] = law(np.broadcast_to(DEVIATES[:, None], (2, 41, 1)), {c: SCALES}).values()
    truth, chance = exact(SCALES), stats.norm.cdf(DEVIATES)
    if ".." in domain:
        assert ((truth.cdf(x - 1) < chance + 1e-13) & (chance < truth.cdf(x) + 1e-13)).all()
    else:
        tails = np.where(DEVIATES < 0, truth.cdf(x), truth.sf(x)) / stats.norm.sf(np.abs(DEVIATES))
        assert np.abs(tails - 1).max() < (1e-5 if name in RULES else 3e-3)


# (rule, parameters, ln of the density or the mass at x, up to a constant; the mean and the standard deviation)
EXTREMES = [
    ("gamma", {"a": 1e10, "b": 1.0}, lambda x: (10**10 - 1) * mp.log(x) - x, 1e10, 1e5),
    ("beta", {"a": 1e3, "b": 1e9}, lambda x: 999 * mp.log(x) + (10**9 - 1) * mp.log1p(-x), 1e-6, 3.2e-8),
    ("beta", {"a": 1e18, "b": 3e18}, lambda x: 10**18 * mp.log(x * (1 - x) ** 3), 0.25, 2.2e-10),
    ("Poisson", {"m": 28.0}, lambda x: 28 * x - mp.loggamma(x + 1), np.exp(28), np.exp(14)),
    (
        "negative binomial",
        {"b": 1e-16, "r": 400.0},
        lambda x: mp.log(mp.rf(x + 1, 399)) - x / 10**16,
        4e18,
        2e17,
    ),
]


@pytest.mark.parametrize(("name", "parameters", "log", "mean", "sd"), EXTREMES)
def test_quantiles_hold_where_scipy_s_do_not(name, parameters, log, mean, sd):
    deviates = np.array([-5.5, -1.0, 5.5])
    with np.errstate(all="ignore"):
        cuts = (QUANTILES[name](deviates, **parameters) - mean) / sd
    with mp.workdps(40):
        top = log(mp.mpf(mean))
        pieces = pairwise([-12, *cuts, 12])
        masses = [mp.quad(lambda s: mp.exp(log(mean + sd * s) - top), ends, maxdegree=4) for ends in pieces]
    wanted = np.diff(stats.norm.cdf([-np.inf, *deviates, np.inf]))
    assert np.array(masses, float) / float(sum(masses)) == pytest.approx(wanted, rel=1e-4, abs=0)


def test_variables_that_depend_on_one_another_are_drawn_in_turn():
    law, _ = law_of("exp(-t)*sqrt(t/(2*pi))*exp(-t*m**2/2)", m=LINE, t=POSITIVE)
    drawn = {s.name: x for s, x in law(np.random.default_rng(0).normal(size=(5000, 2)), {}).items()}
    assert stats.kstest(drawn["m"], stats.t(2).cdf).pvalue > 0.01
    assert stats.kstest(drawn["m"] * np.sqrt(drawn["t"]), "norm").pvalue > 0.01


def test_a_mixture_keeps_its_spike_and_its_point_mass():
    spike = "exp(-(x - 5)**2*10**16/2)*10**8/sqrt(2*pi)"
    spec = read_spec(
        {
            "density": "exp(-(y - x)**2/2)/sqrt(2*pi)",
            "prior": f"DiracDelta(x - 1)/5 + 3*{spike}/10 + 1/(2*pi*(1 + x**2))",
            "observed": {"y": LINE},
            "unknown": {"x": LINE},
        }
    )
    law = Sampler(split_log(spec.prior, spec.domains), spec.unknown, {})
    [x] = law(np.random.default_rng(0).normal(size=(20_000, law.width)), {}).values()
    shares = np.mean(x == 1), np.mean(np.abs(x - 5) < 1e-6), np.mean(x < 0)
    assert shares == pytest.approx([0.2, 0.3, 0.25], abs=0.01)


def test_a_power_tail_of_whole_numbers_is_reached():
    law, _ = law_of("4/(x*(x + 1)*(x + 2))", x="1..oo")
    deviates = np.array([4.5, 5.5, 6.5])
    [x] = law(deviates[:, None], {}).values()
    assert (x % 1 == 0).all()
    assert 2 / ((x + 1) * (x + 2)) == pytest.approx(stats.norm.sf(deviates), rel=3e-3, abs=0)


def test_a_tail_with_no_mean_is_reached():
    law, _ = law_of("1/(zeta(3/2)*x**(3/2))", x="1..oo")
    deviates = np.array([3.5, 5.5])
    [x] = law(deviates[:, None], {}).values()
    assert special.zeta(1.5, x + 1) / special.zeta(1.5) == pytest.approx(
        stats.norm.sf(deviates), rel=3e-3, abs=0
    )


@pytest.mark.parametrize("scales", [2.0, SCALES])
def test_a_table_that_misses_mass_is_refused(scales):
    law, c = law_of("exp(-Abs(x)/c)/(3*c)", x=LINE)
    with pytest.raises(AccuracyError, match=r"x cannot be drawn at c = .* mass 1"):
        law(np.zeros((2, 1, 1)), {c: scales})


def test_a_kept_table_is_deepened_for_a_later_tail():
    law, c = law_of(*TABLES["a kink"][:1], x=LINE)
    for deviate in (0.1, 7.0):
        [x] = law(np.full((1, 1), -deviate), {c: 2.0}).values()
        assert stats.laplace(3, 2).cdf(x) == pytest.approx(stats.norm.sf(deviate), rel=3e-3, abs=0)


def test_each_record_has_its_own_mixture():
    law, c = law_of("(exp(-Abs(x)) + c*exp(-Abs(x - 100*c)))/(2 + 2*c)", x=LINE)
    [x] = law(np.random.default_rng(0).normal(size=(2, 5000, law.width)), {c: SCALES}).values()
    assert (np.abs(x - 100 * SCALES) < 30).mean(axis=1) == pytest.approx([0.7 / 1.7, 3 / 4], abs=0.025)
