"""The derived formulas against Bayes' rule, applied to the typed density by mpmath."""

import mpmath as mp
import pytest
import sympy as sp

from birdsall import Model, ModelError
from birdsall.derive.detection.equivalence import equivalence
from birdsall.derive.language.model import read_spec
from birdsall.derive.nodes import Statistic
from birdsall.derive.pipeline import derive
from birdsall.derive.printing import text
from birdsall.derive.stages.ratio import likelihood_ratio
from birdsall.derive.time_limit import time_limit

P, R, UNIT = "(0, oo)", "(-oo, oo)", "(0, 1)"


def model(density, x, t, prior=None, hyper=None, **keys):
    keys = {"observed": {"x": x}, "unknown": t and {"t": t}, "hyper": hyper} | keys
    return derive(read_spec({"density": density, "prior": prior} | keys))


def value(formula, values, rows):
    """The formula on rows of one column."""
    numbers = {symbol: sp.Rational(number) for symbol, number in values.items()}
    for item in formula.atoms(Statistic):
        terms = [item.term.xreplace(numbers) for _ in rows]
        terms = [
            term.xreplace(dict.fromkeys(term.free_symbols, sp.Rational(x)))
            for term, x in zip(terms, rows, strict=True)
        ]
        numbers[item] = {"sum": sp.Add, "max": sp.Max, "min": sp.Min}[item.reduction](*terms)
    return float(sp.S(formula.xreplace(numbers)).evalf(30))


def by_quadrature(derivation, rows, ends):
    spec = derivation.spec
    (x,), (t,) = spec.observed, spec.unknown
    joint = spec.prior * sp.Mul(*(spec.density.subs(x, sp.Rational(row)) for row in rows))
    return float(mp.log(mp.quad(sp.lambdify(t, joint.subs(spec.values), "mpmath"), ends)))


LINE, HALF = [-mp.inf, 0, mp.inf], [0, 1, mp.inf]
CASES = {
    "mean and strength": (
        ("Bernoulli(t)", "0..1", UNIT, "Beta(m*k, (1 - m)*k)", {"m": UNIT, "k": P}),
        {"m": 0.4, "k": 6}, [1, 0, 1], [0, 1], "conjugate"),
    "mean and deviation": (
        ("Poisson(t)", "0..oo", P, "Gamma(shape=m^2/s^2, rate=m/s^2)", {"m": P, "s": P}),
        {"m": 2, "s": 1}, [3, 0, 4], HALF, "conjugate"),
    "logit, written two ways": (
        ("Bernoulli(logit=t)", "0..1", R, "exp(-b*t)/(1 + exp(-t))^(a + b)/beta(a, b)", {"a": P, "b": P}),
        {"a": 2, "b": 3}, [1, 1, 0], LINE, "conjugate"),
    "angle on another turn": (
        ("exp(cos(x - t))/(2*pi*besseli(0, 1))", "(0, 2*pi)", "(0, 2*pi)",
         "exp(c*cos(t - m))/(2*pi*besseli(0, c))", {"c": P, "m": "(0, 2*pi)"}),
        {"c": 2, "m": 5}, [4, 6], [0, 2 * mp.pi], "conjugate"),
    "pieces": (
        ("Piecewise(((1 - t)^2, Eq(x, 0)), (2*t*(1 - t), Eq(x, 1)), (t^2, True))", "0..2", UNIT),
        {}, [0, 1, 1, 2], [0, 1], "conjugate"),
    "both ends move": (("1/(2*t)", "(-t, t)", P), {}, [0.5, -3], [3, mp.inf], "conjugate"),
    "Weibull scale": (("Weibull(shape=3, scale=t)", P, P), {}, [0.5, 1.5], HALF, "conjugate"),
    "literal prior": (("Poisson(t)", "0..oo", P, "4*t*exp(-2*t)"), {}, [2, 1], HALF, "conjugate"),
    "half of a whole number": (
        ("Normal(mean=0, precision=t)", R, P, "ChiSquared(3)"), {}, [0.5, 2, -1], HALF, "conjugate"),
    "an angle's sine and cosine": (
        ("cos(t)^(2*x)*sin(t)^(2 - 2*x)", "0..1", "(0, pi/2)", "2*cos(t)^(2*a - 1)*sin(t)^(2*b - 1)/beta(a, b)",
         {"a": P, "b": P}), {"a": 2.5, "b": 1.5}, [1, 0, 1], [0, mp.pi / 2], "conjugate"),
    "an axis, which repeats after half a turn": (
        ("exp(cos(2*(x - t)))/(pi*besseli(0, 1))", "(0, pi)", "(0, pi)", "exp(c*cos(2*(t - m)))/(pi*besseli(0, c))",
         {"c": P, "m": "(0, pi)"}), {"c": 2, "m": 2.5}, [0.5, 3], [0, mp.pi], "conjugate"),
    "mixture": (
        ("Poisson(t)", "0..oo", P, "Gamma(shape=2, rate=1)/4 + 3*Gamma(shape=9, rate=2)/4"),
        {}, [2, 5], HALF, "reweighted"),
    "tilt": (("Normal(mean=t, sd=1)", R, R, "t^2*Normal(mean=0, sd=1)"), {}, [0.5, 2], LINE, "reweighted"),
    "kink": (
        ("Normal(mean=t, sd=1)", R, R, "Laplace(location=0, scale=c)", {"c": P}),
        {"c": 0.5}, [0.5, -2], LINE, "reweighted"),
    "prior that ignores the end": (
        ("1/t", "(0, t)", P, "LogNormal(mu=0, sigma=1)"), {}, [0.5, 2], [2, mp.inf], "reweighted"),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_the_evidence_is_the_integral_of_prior_times_likelihood(name):
    arguments, values, rows, ends, verdict = CASES[name]
    derivation = model(*arguments, values=values)
    formulas = derivation.formulas
    assert derivation.verdict == verdict
    got = value(formulas.inline(formulas.log_evidence), derivation.spec.values, rows)
    assert got == pytest.approx(by_quadrature(derivation, rows, ends), rel=1e-9)


@pytest.mark.parametrize("name", CASES)
def test_the_predictive_is_a_ratio_of_evidences(name):
    arguments, values, rows, ends, _ = CASES[name]
    derivation = model(*arguments, values=values)
    formulas, (x,) = derivation.formulas, derivation.spec.observed
    got = value(
        formulas.inline(formulas.log_predictive).xreplace({x: sp.Rational(rows[0])}),
        derivation.spec.values,
        rows,
    )
    expected = by_quadrature(derivation, [*rows, rows[0]], ends) - by_quadrature(derivation, rows, ends)
    assert got == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(
    ("x", "t", "row", "possible"),
    [
        ("(-1, t^2)", "0..2", -0.5, 3),
        ("(-1, t^2)", "0..2", 1, 1),
        ("[-t, t)", "1..3", -2, 2),
        ("[-t, t)", "1..3", 2, 1),
    ],
)
def test_a_whole_unknown_keeps_each_value_that_could_give_the_row(x, t, row, possible):
    posterior = Model(likelihood="1", observed={"x": x}, unknown={"t": t}, prior="1/3").fit({"x": [row]})
    assert posterior.log_evidence == pytest.approx(float(mp.log(possible / 3)))


@pytest.mark.parametrize(
    ("x", "rows"),
    [
        ("(sqrt(t) - 1, 3]", "(-1, 3]"),
        ("[-3, -t^2]", "[-3, 0)"),
        ("(0, 1 - 1/(1 + t))", "(0, 1)"),
        ("(t, t + 1)", "(0, oo)"),
    ],
)
def test_a_row_that_no_value_of_the_unknown_can_give_is_not_valid(x, rows):
    (domain,) = model(None, x, P, "exp(-t)", likelihood="1").factorisation.rows.values()
    assert str(domain) == rows


@pytest.mark.parametrize("x", ["vector(d) of (-t, t)", "vector(2) of (t, oo)"])
def test_an_array_whose_support_moves_is_undecided(x):
    derivation = model(None, x, P, likelihood="1/t")
    assert (derivation.verdict, "it is an array" in derivation.reason) == ("undecided", True)


def updates(derivation):
    return {step.after.name: text(step.value) for step in derivation.formulas.update}


def test_the_update_reads_as_in_a_textbook():
    assert updates(model("t*exp(-t*x)", P, P)) == {"a_n": "a + n", "b_n": "b + Σx"}


def test_made_up_names_avoid_the_users():
    derivation = model("Gamma(shape=n, rate=t*a)", P, P, known={"n": P, "a": P})
    assert updates(derivation) == {"a2_T": "a2 + n*T", "b_T": "b + a*Σx"}


@pytest.mark.parametrize("scale", ["w", "0.001"])
def test_a_large_literal_in_an_exponent_is_no_polynomial_degree(scale):
    prior = f"Logistic(location=5000, scale={scale})"
    with time_limit(20):
        assert model("Normal(mean=t, sd=1)", R, R, prior, {"w": P}).verdict == "reweighted"


def test_a_mismatch_names_the_term():
    derivation = model("Weibull(shape=3, scale=t)", P, P, "InverseGamma(shape=a, scale=b)", {"a": P, "b": P})
    assert (derivation.verdict, str(derivation.blocking_term)) == ("reweighted", "t**(-3)")


def test_a_density_that_will_not_factor_names_the_term():
    derivation = model("Laplace(location=t, scale=1)", R, R)
    assert (derivation.verdict, str(derivation.blocking_term)) == ("undecided", "Abs(t - x)")


def test_the_region_for_beta_shapes_is_the_known_one():
    family = derive(read_spec({"density": "Beta(p, q)"})).natural
    for point in [(1, 1, 1), (1, 1, 2), (0.3, 3, 1), (0.3, 1, 1)]:
        a, b, c = point
        holds = family.proper_when.subs(dict(zip(family.hyper, point, strict=True)))
        assert bool(holds) == (mp.exp(-a / c) + mp.exp(-b / c) < 1)


def test_appendix_b_has_the_published_ratio():
    prior = ("Gamma(shape=a, rate=b)", {"a": P, "b": P})
    signal = model("t^2*x*exp(-t*x)", P, P, *prior, values={"a": 2.5, "b": 1.5})
    ratio = likelihood_ratio(signal, model("t*exp(-t*x)", P, P, *prior, values={"a": 3, "b": 2}))
    assert [item.name for item in ratio.statistics] == ["n", "Σx", "Σlog(x)"]
    assert value(ratio.log_lr, ratio.values, [0.5, 1.25, 3]) == pytest.approx(0.613382300064921655, rel=1e-15)


def test_common_terms_cancel_to_the_correlator():
    noise = {"known": {"N": P}, "values": {"N": 2}}
    signal = model("Normal(mean=s, var=N)", R, None, covariates={"s": R}, **noise)
    ratio = likelihood_ratio(signal, model("Normal(mean=0, var=N)", R, None, **noise))
    assert text(ratio.log_lr) == "Σ(s*x)/N - Σ(s^2)/(2*N)"


def test_equivalence_takes_a_double_as_an_exponent():
    def weibull(scale):
        return model(
            "Weibull(shape=k, scale=s)", P, None, known={"k": P, "s": P}, values={"k": 1.7, "s": scale}
        )

    first, second = (likelihood_ratio(weibull(scale), weibull(12)) for scale in (24, 40))
    assert equivalence(first, second, ["x"]).verdict == "equivalent"


def test_a_row_outside_one_support_settles_the_ratio():
    ratio = likelihood_ratio(model("1/2", "(0, 2)", None), model("1", "(0, 1)", None))
    assert value(ratio.log_lr, {}, [0.5, 0.7]) == pytest.approx(-2 * float(mp.log(2)))
    assert value(ratio.log_lr, {}, [0.5, 1.5]) == float("inf")


@pytest.mark.parametrize(
    ("prior", "mention"),
    [
        ("1/v", "improper in t"),
        ("Normal(t, mean=0, var=v)/v^2", "differ"),
        ("Normal(t, mean=0, var=v)/v", None),
    ],
)
def test_an_improper_prior_must_cancel(prior, mention):
    signal = model("Normal(mean=t, var=v)", R, R, improper_prior=prior, unknown={"t": R, "v": P})
    noise = model("Normal(mean=0, var=v)", R, R, improper_prior="1/v", unknown={"v": P})
    if mention is None:
        # With t ~ N(0, v), the ratio is (1 + n)^(-1/2) * (1 - (sum x)^2/((1 + n) sum x^2))^(-n/2).
        assert value(likelihood_ratio(signal, noise).log_lr, {}, [1, 2]) == pytest.approx(
            float(mp.log(2.5 / mp.sqrt(3)))
        )
    else:
        with pytest.raises(ModelError, match=mention):
            likelihood_ratio(signal, noise)
