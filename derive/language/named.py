"""Named distributions, as shorthand for their formulas. The engine sees only the formula."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import sympy as sp

from birdsall.derive.language.domains import parse_domain
from birdsall.derive.language.formula import parse_formula, suggestion
from birdsall.derive.records import Domains

POSITIVE, REAL, UNIT = "(0, oo)", "(-oo, oo)", "(0, 1)"


@dataclass(frozen=True)
class Named:
    """A density in x. `instead` gives other keywords as (the parameter replaced, its formula), in order."""

    density: str
    support: str
    parameters: Mapping[str, str]
    instead: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    positional: bool = False  # true only where no convention can be mistaken for another


_RATE = {"scale": ("rate", "1/scale")}
_SCALE = {"rate": ("scale", "1/rate")}
_SPREAD = {"sd": ("var", "sd^2"), "variance": ("var", "variance"), "precision": ("var", "1/precision")}
_CHANCE = {"odds": ("p", "odds/(1 + odds)"), "logit": ("p", "exp(logit)/(1 + exp(logit))")}
_SHAPE_RATE, _SHAPE_SCALE = {"shape": POSITIVE, "rate": POSITIVE}, {"shape": POSITIVE, "scale": POSITIVE}
_PLACE = {"location": REAL, "scale": POSITIVE}
_LOC = {"loc": ("location", "loc")}

# fmt: off
NAMED = {
    "Bernoulli": Named("p^x*(1 - p)^(1 - x)", "0..1", {"p": UNIT}, _CHANCE, True),
    "Binomial": Named(
        "binomial(trials, x)*p^x*(1 - p)^(trials - x)", "0..trials", {"trials": "0..oo", "p": UNIT},
        _CHANCE | {"n": ("trials", "n")}, True),
    "Geometric": Named("p*(1 - p)^(x - 1)", "1..oo", {"p": UNIT}, _CHANCE, True),
    "NegativeBinomial": Named(
        "gamma(x + size)/(gamma(size)*factorial(x))*p^size*(1 - p)^x", "0..oo", {"size": POSITIVE, "p": UNIT},
        _CHANCE | {"r": ("size", "r"), "mean": ("p", "size/(size + mean)")}),
    "Poisson": Named("rate^x*exp(-rate)/factorial(x)", "0..oo", {"rate": POSITIVE}, {"mean": ("rate", "mean")}, True),
    "Uniform": Named("1/(high - low)", "[low, high]", {"low": REAL, "high": REAL}, positional=True),
    "Beta": Named(
        "x^(a - 1)*(1 - x)^(b - 1)/beta(a, b)", UNIT, {"a": POSITIVE, "b": POSITIVE},
        {"alpha": ("a", "alpha"), "beta": ("b", "beta")}, True),
    "BetaPrime": Named("x^(a - 1)*(1 + x)^(-a - b)/beta(a, b)", POSITIVE, {"a": POSITIVE, "b": POSITIVE}, positional=True),
    "Exponential": Named("rate*exp(-rate*x)", "[0, oo)", {"rate": POSITIVE}, _RATE | {"mean": ("rate", "1/mean")}),
    "Gamma": Named(
        "rate^shape*x^(shape - 1)*exp(-rate*x)/gamma(shape)", POSITIVE, _SHAPE_RATE,
        _RATE | {"mean": ("rate", "shape/mean")}),
    "InverseGamma": Named("scale^shape*x^(-shape - 1)*exp(-scale/x)/gamma(shape)", POSITIVE, _SHAPE_SCALE),
    "ChiSquared": Named("x^(df/2 - 1)*exp(-x/2)/(2^(df/2)*gamma(df/2))", POSITIVE, {"df": POSITIVE}, positional=True),
    "Normal": Named("exp(-(x - mean)^2/(2*var))/sqrt(2*pi*var)", REAL, {"mean": REAL, "var": POSITIVE}, _SPREAD),
    "HalfNormal": Named("sqrt(2/pi)*exp(-x^2/(2*scale^2))/scale", "[0, oo)", {"scale": POSITIVE}),
    "LogNormal": Named(
        "exp(-(log(x) - mu)^2/(2*var))/(x*sqrt(2*pi*var))", POSITIVE, {"mu": REAL, "var": POSITIVE},
        _SPREAD | {"sigma": ("var", "sigma^2")}),
    "StudentT": Named(
        "gamma((df + 1)/2)/(gamma(df/2)*sqrt(pi*df)*scale)*(1 + ((x - location)/scale)^2/df)^(-(df + 1)/2)", REAL,
        {"df": POSITIVE} | _PLACE, _LOC),
    "Cauchy": Named("1/(pi*scale*(1 + ((x - location)/scale)^2))", REAL, _PLACE, _LOC),
    "HalfCauchy": Named("2/(pi*scale*(1 + (x/scale)^2))", "[0, oo)", {"scale": POSITIVE}),
    "Laplace": Named("exp(-Abs(x - location)/scale)/(2*scale)", REAL, _PLACE, _LOC | _SCALE),
    "Logistic": Named("exp((x - location)/scale)/(scale*(1 + exp((x - location)/scale))^2)", REAL, _PLACE, _LOC),
    "Gumbel": Named("exp(-(x - location)/scale - exp(-(x - location)/scale))/scale", REAL, _PLACE, _LOC),
    "Weibull": Named("shape*x^(shape - 1)*exp(-(x/scale)^shape)/scale^shape", POSITIVE, _SHAPE_SCALE),
    "Rayleigh": Named("x*exp(-x^2/(2*scale^2))/scale^2", POSITIVE, {"scale": POSITIVE}),
    "Pareto": Named("shape*scale^shape/x^(shape + 1)", "[scale, oo)", _SHAPE_SCALE),
    "InverseGaussian": Named(
        "sqrt(shape/(2*pi*x^3))*exp(-shape*(x - mean)^2/(2*mean^2*x))", POSITIVE, {"mean": POSITIVE, "shape": POSITIVE}),
    "VonMises": Named(
        "exp(kappa*cos(x - mean))/(2*pi*besseli(0, kappa))", "[-pi, pi]", {"mean": "[-pi, pi]", "kappa": POSITIVE},
        {"concentration": ("kappa", "concentration")}),
}
# For these the support names the kind of array, and d is its dimension. Their variables must be declared.
_VECTOR, _MATRIX, _WISHART = "vector(d)", "positive_definite(d)", {"df": "(d - 1, oo)", "scale": "positive_definite(d)"}
SHAPED = {
    "MultivariateNormal": Named(
        "exp(-(x - mean).T @ inv(covariance) @ (x - mean)/2)/sqrt(det(2*pi*covariance))", _VECTOR,
        {"mean": _VECTOR, "covariance": _MATRIX}, {"precision": ("covariance", "inv(precision)")}),
    "Dirichlet": Named(
        "gamma(sum(alpha))*prod(x^(alpha - 1)/gamma(alpha))", "simplex(d)", {"alpha": "vector(d) of (0, oo)"}, positional=True),
    "Categorical": Named("p[x]", "category(d)", {"p": "simplex(d)"}, positional=True),
    "Multinomial": Named(
        "factorial(trials)*prod(p^x/factorial(x))", "counts(d, trials)", {"trials": "0..oo", "p": "simplex(d)"}, positional=True),
    "Wishart": Named(
        "det(x)^((df - d - 1)/2)*exp(-trace(inv(scale) @ x)/2)/(det(2*scale)^(df/2)*multigamma(df/2, d))", _MATRIX, _WISHART),
    "InverseWishart": Named(
        "det(scale/2)^(df/2)*det(x)^(-(df + d + 1)/2)*exp(-trace(scale @ inv(x))/2)/multigamma(df/2, d)", _MATRIX, _WISHART),
}
# fmt: on


def named_functions(variables: Sequence[sp.Symbol], domains: Domains) -> dict[str, Callable[..., sp.Expr]]:
    """The named distributions as functions for the parser: densities of one of `variables`."""
    return {name: partial(_density, name, variables, domains) for name in NAMED | SHAPED}


def keywords_of(
    name: str, positional: Sequence[sp.Expr], keywords: Mapping[str, sp.Expr]
) -> dict[str, sp.Expr]:
    """The call's arguments by keyword, once each parameter is known to be given exactly once."""
    named = (NAMED | SHAPED)[name]
    if not all(isinstance(argument, sp.Expr) for argument in positional):
        raise ValueError(f"the arguments of {name} must be numbers")
    choices = {
        parameter: [parameter, *(key for key, (target, _) in named.instead.items() if target == parameter)]
        for parameter in named.parameters
    }
    usage = f"{name}({', '.join(' or '.join(f'{key}=' for key in keys) for keys in choices.values())})"
    if positional and not named.positional:
        raise ValueError(f"{name} needs keywords, since conventions differ: {usage}")
    for key in keywords:
        if key not in named.parameters and key not in named.instead:
            raise ValueError(f"{usage} has no keyword {key!r}{suggestion(key, [*choices, *named.instead])}")
    given = dict(zip(named.parameters, positional, strict=False)) | dict(keywords)
    if len(positional) + len(keywords) != len(choices) or not all(
        set(keys) & set(given) for keys in choices.values()
    ):
        raise ValueError(f"give each parameter once: {usage}")
    return given


def _density(
    name: str, variables: Sequence[sp.Symbol], domains: Domains, /, *positional: sp.Expr, **keywords: sp.Expr
) -> sp.Expr:
    named = (NAMED | SHAPED)[name]
    if positional and positional[0] in variables and len(positional) + len(keywords) > len(named.parameters):
        variable, positional = positional[0], positional[1:]
    elif len(variables) == 1:
        (variable,) = variables
    else:
        example = variables[0] if variables else "x"
        raise ValueError(f"say which variable {name} is the density of, first: {name}({example}, ...)")
    given = keywords_of(name, positional, keywords)
    for key, (target, formula) in named.instead.items():
        if key in given:
            given[target] = parse_formula(formula, given, name, arrays=True)
    given["x"] = variable
    if name in SHAPED:
        domain = domains[variable]
        given["d"] = domain.shape[0] if domain.shape else domain.high + 1
        if parse_domain(named.support, given, name) != replace(domain, labels=()):
            raise ValueError(
                f"{name} needs {variable} to have a domain such as {named.support}, not {domain}"
            )
        return parse_formula(named.density, given, name, domains=domains)
    if not all(value.is_commutative for value in given.values()):
        raise ValueError(f"{name} is a distribution of one number, and its parameters are numbers")
    density = parse_formula(named.density, given, name)
    support = parse_domain(named.support, given, name)
    if support.integer != bool(variable.is_integer):
        kind = "whole numbers" if support.integer else "an interval"
        raise ValueError(f"{name} is a distribution on {kind}, so give {variable} a domain such as {support}")
    return density * sp.Piecewise((1, support.holds(variable)), (0, True))
