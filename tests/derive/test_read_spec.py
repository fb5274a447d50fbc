import math
from contextlib import nullcontext

import pytest
import sympy as sp
from scipy import stats

from birdsall import ModelError
from birdsall.derive.language.keys import renamed_keys
from birdsall.derive.language.model import read_spec
from birdsall.derive.language.named import NAMED

POSITIVE = "(0, oo)"
BASE = {
    "density": "theta*exp(-theta*x)",
    "prior": "b*exp(-b*theta)",
    "observed": {"x": POSITIVE},
    "unknown": {"theta": POSITIVE},
    "hyper": {"b": POSITIVE},
}


@pytest.mark.parametrize(
    ("change", "mention"),
    [
        ({"densty": "x"}, "did you mean 'density'"),
        ({"density": None}, "'density' is missing"),
        ({"prior_kernel": "1"}, "only one of the keys prior and prior_kernel"),
        ({"observed": {"x": "0 to 1"}}, "observed.x: '0 to 1' is not a domain"),
        ({"observed": {"x": "(1, 0)"}}, "is empty"),
        ({"observed": {"x": "0.5..3"}}, "not a whole number"),
        ({"observed": {"x": "1..factorial(9999)"}}, "observed.x: .* more than 3000 digits"),
        ({"prior": "Normal(theta, mean=0, theta=b)*Gamma(theta, shape=b, rate=1)"}, "no keyword 'theta'"),
        ({"density": "(x > 3)", "observed": {"x": "(1, 2)"}}, "zero on its domain"),
        ({"known": {"x": POSITIVE}}, "'x' is already declared"),
        ({"density": "b*exp(-b*x)"}, "density: 'b' is declared under hyper"),
        ({"prior": "x*exp(-x*theta)"}, "prior: 'x' is declared under observed"),
        ({"hyper": {"b": "(c, oo)", "c": "(b, oo)"}}, "refer to one another"),
        ({"values": {"b": 0}}, "b = 0.0 lies outside"),
        ({"values": {"b": "2"}}, "values.b: expected a finite number"),
        ({"values": {"B": 1}}, "did you mean 'b'"),
        ({"density": "Gamma(2, theta)"}, "needs keywords"),
        ({"density": "Gamma(shape=2, rate=theta, scale=1)"}, "give each parameter once"),
        ({"prior": "Normal(theta, mean=0, sdev=b)*Gamma(theta, shape=b, rate=1)"}, "no keyword 'sdev'"),
        ({"density": "Poisson(theta)"}, "distribution on whole numbers"),
    ],
)
def test_a_malformed_model_names_the_place(change, mention):
    with pytest.raises(ModelError, match=mention):
        read_spec(BASE | change)


def test_a_model_that_sympy_cannot_finish_reading_is_refused():
    keys = BASE | {"observed": {"x": "(0, uppergamma(99, lowergamma(99, theta)))"}}
    with pytest.raises(ModelError, match="too involved to read in 0.05 s"):
        read_spec(keys, 0.05)


@pytest.mark.parametrize(
    ("a", "b", "inside"), [(1.7, 24, True), (1e15, 3, True), (1.6, 24, False), (2, 10, False)]
)
def test_a_value_is_held_to_an_end_that_is_a_power(a, b, inside):
    keys = BASE | {"known": {"a": POSITIVE, "b0": POSITIVE, "c": "(0, b0^a)"}}
    with nullcontext() if inside else pytest.raises(ModelError, match="lies outside"):
        assert len(read_spec(keys | {"values": {"a": a, "b0": b, "c": 200}}).values) == 3


def test_sympy_expressions_stand_for_text():
    x, theta = sp.symbols("x theta")
    keys = BASE | {"density": theta * sp.exp(-theta * x), "observed": {x: sp.Interval.open(0, sp.oo)}}
    assert read_spec(keys).digest == read_spec(BASE).digest


def test_a_support_written_as_piecewise_becomes_the_domain():
    spec = read_spec(BASE | {"density": "Piecewise((1/theta, x <= theta), (0, True))"})
    assert (str(spec.density), [str(domain) for domain in spec.observed.values()]) == (
        "1/theta",
        ["(0, theta]"],
    )


def test_a_named_distribution_implies_the_declarations():
    source = read_spec({"density": "Binomial(trials=m, p=p)", "prior": "Beta(a, b)"}).source
    assert (source["observed"], source["covariates"]) == ({"x": "0..m"}, {"m": "0..oo"})
    assert (source["unknown"], source["hyper"]) == ({"p": "(0, 1)"}, {"a": POSITIVE, "b": POSITIVE})


def test_an_implied_domain_may_end_at_e():
    spec = read_spec({"density": "Uniform(exp(1), b)"})
    assert [domain.low for domain in spec.domains.values()] == [sp.E, sp.E]


def test_renaming_a_symbol_leaves_a_keyword_of_the_same_name():
    source = read_spec({"density": "Binomial(trials=trials, p=p)"}).source
    renamed = read_spec(renamed_keys(source, {"trials": "m"})).source
    assert (renamed["density"], renamed["observed"]) == ("Binomial(trials=m, p=p)", {"x": "0..m"})


PEERS = {
    "Bernoulli(logit=0.4)": stats.bernoulli(1 / (1 + math.exp(-0.4))),
    "Binomial(7, 0.3)": stats.binom(7, 0.3),
    "Geometric(0.3)": stats.geom(0.3),
    "NegativeBinomial(r=2.5, mean=4)": stats.nbinom(2.5, 2.5 / 6.5),
    "Poisson(2.5)": stats.poisson(2.5),
    "Uniform(1, 4)": stats.uniform(1, 3),
    "Beta(2, 3.5)": stats.beta(2, 3.5),
    "BetaPrime(2, 3.5)": stats.betaprime(2, 3.5),
    "Exponential(mean=3)": stats.expon(scale=3),
    "Gamma(shape=2.5, scale=3)": stats.gamma(2.5, scale=3),
    "InverseGamma(shape=2.5, scale=3)": stats.invgamma(2.5, scale=3),
    "ChiSquared(5)": stats.chi2(5),
    "Normal(mean=1, precision=4)": stats.norm(1, 0.5),
    "HalfNormal(scale=2)": stats.halfnorm(scale=2),
    "LogNormal(mu=1, sigma=0.5)": stats.lognorm(0.5, scale=math.e),
    "StudentT(df=5, loc=1, scale=2)": stats.t(5, 1, 2),
    "Cauchy(location=1, scale=2)": stats.cauchy(1, 2),
    "HalfCauchy(scale=2)": stats.halfcauchy(scale=2),
    "Laplace(location=1, rate=2)": stats.laplace(1, 0.5),
    "Logistic(location=1, scale=2)": stats.logistic(1, 2),
    "Gumbel(location=1, scale=2)": stats.gumbel_r(1, 2),
    "Weibull(shape=1.5, scale=2)": stats.weibull_min(1.5, scale=2),
    "Rayleigh(scale=2)": stats.rayleigh(scale=2),
    "Pareto(shape=2.5, scale=2)": stats.pareto(2.5, scale=2),
    "InverseGaussian(mean=2, shape=3)": stats.invgauss(2 / 3, scale=3),
    "VonMises(mean=0.5, kappa=2)": stats.vonmises(2, 0.5),
}


@pytest.mark.parametrize("name", NAMED)
def test_a_named_distribution_agrees_with_scipy(name):
    (text,) = (text for text in PEERS if text.startswith(name + "("))
    spec, peer = read_spec({"density": text}), PEERS[text]
    (x,) = spec.observed
    point = peer.ppf(0.8)
    expected = peer.pmf(point) if x.is_integer else peer.pdf(point)
    assert float(spec.density.subs(x, sp.Rational(point))) == pytest.approx(expected, rel=1e-12)


def test_a_named_distribution_may_name_its_variable():
    source = read_spec({"density": "Poisson(y, rate=r)", "prior": "Gamma(r, shape=a, rate=1)"}).source
    assert (source["observed"], source["hyper"]) == ({"y": "0..oo"}, {"a": POSITIVE})
