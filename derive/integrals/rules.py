"""The table of integrals and series. Each row is a density whose mass is 1.

An integrand matches a row if it is made of the same functions of u. Its integral is then read off the
row's normalising constant. To add a rule, add a row: a test integrates every row numerically.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import sympy as sp
from sympy import cos, exp, log, loggamma, lowergamma, oo, pi, sin, sqrt, uppergamma

from birdsall.derive.nodes import Erfc
from birdsall.derive.records import NONNEGATIVE, POSITIVE, REAL, Domain

u = sp.Symbol("u", real=True)
LOW, HIGH = sp.symbols("low high", real=True)  # any finite end
SHIFT = sp.Wild("r", exclude=[u])  # a constant inside one of the functions
c1, c2, c3 = COEFFICIENTS = sp.symbols("c1:4", real=True)  # of `functions`, in order


@dataclass(frozen=True)
class Rule:
    name: str
    ends: tuple[sp.Expr, sp.Expr]
    functions: tuple[sp.Expr, ...]
    parameters: Mapping[sp.Symbol, tuple[sp.Expr, Domain]]  # each from the coefficients, and its domain
    log_constant: sp.Expr  # the density is exp(log_constant + sum of coefficient * function)
    # True if the integral diverges whenever a parameter leaves its domain. Otherwise the formula merely
    # stops being valid, and the rule fires only where the domains are proved.
    sharp: bool = True
    integer: bool = False
    fixed: tuple[sp.Expr, ...] = ()  # combinations of the coefficients that must be zero
    width: sp.Expr | None = None  # what high - low must be


@cache
def rules() -> tuple[Rule, ...]:
    a, b, k = sp.symbols("a b k", positive=True)
    m, p = sp.symbols("m p", real=True)
    c = sp.Symbol("c", nonnegative=True)
    zero, one = sp.S.Zero, sp.S.One
    shape, rate = (c1 + 1, POSITIVE), (-c2, POSITIVE)
    gamma = ((log(u), u), {a: shape, b: rate})
    normal = ((u, u**2), {k: (-2 * c2, POSITIVE), m: (-c1 / (2 * c2), REAL)})
    gauss = (log(k) - log(2 * pi) - k * m**2) / 2
    log_beta = loggamma(a) + loggamma(b) - loggamma(a + b)
    # The mass between two ends is taken from the nearer tail, so that no digits cancel.
    away, half = sp.Abs(m - (LOW + HIGH) / 2), (HIGH - LOW) / 2
    between = Erfc((away - half) * sqrt(k / 2)) - Erfc((away + half) * sqrt(k / 2))
    gamma_between = sp.Piecewise(
        (log(uppergamma(a, b * LOW) - uppergamma(a, b * HIGH)), b * LOW > a),
        (log(lowergamma(a, b * HIGH) - lowergamma(a, b * LOW)), True),
    )
    decay = {b: (-c1, POSITIVE)}
    # fmt: off
    return (
        Rule("uniform", (LOW, HIGH), (), {}, -log(HIGH - LOW)),
        Rule("power law", (zero, HIGH), (log(u),), {a: shape}, log(a) - a * log(HIGH)),
        Rule("Pareto", (LOW, oo), (log(u),), {a: (-c1 - 1, POSITIVE)}, log(a) + a * log(LOW)),
        Rule("gamma", (zero, oo), *gamma, a * log(b) - loggamma(a)),
        Rule("beta", (zero, one), (log(u), log(1 - u)), {a: shape, b: (c2 + 1, POSITIVE)}, -log_beta),
        Rule("beta prime", (zero, oo), (log(u), log(1 + u)), {a: shape, b: (-c1 - c2 - 1, POSITIVE)}, -log_beta),
        Rule("normal", (-oo, oo), *normal, gauss),
        Rule("exponential", (LOW, oo), (u,), decay, log(b) + b * LOW),
        Rule("von Mises", (LOW, HIGH), (cos(u), sin(u)),
             {c: (sqrt(c1**2 + c2**2), NONNEGATIVE), m: (sp.atan2(c2, c1), Domain(-pi, pi, True, True))},
             -log(2 * pi) - log(sp.besseli(0, c)), width=2 * pi),
        Rule("generalised inverse Gaussian", (zero, oo), (log(u), u, 1 / u),
             {p: (c1 + 1, REAL), a: (-2 * c2, POSITIVE), b: (-2 * c3, POSITIVE)},
             p * (log(a) - log(b)) / 2 - log(2) - log(sp.besselk(p, sqrt(a * b))), sharp=False),
        Rule("log-uniform", (LOW, HIGH), (log(u),), {}, -log(log(HIGH) - log(LOW)), fixed=(c1 + 1,)),
        Rule("truncated power law", (LOW, HIGH), (log(u),), {a: shape},
             log(a) - a * log(HIGH) - log(1 - exp(a * (log(LOW) - log(HIGH)))), sharp=False),
        Rule("truncated Pareto", (LOW, HIGH), (log(u),), {a: (-c1 - 1, POSITIVE)},
             log(a) + a * log(LOW) - log(1 - exp(a * (log(LOW) - log(HIGH)))), sharp=False),
        Rule("truncated exponential", (LOW, HIGH), (u,), decay,
             log(b) + b * LOW - log(1 - exp(b * (LOW - HIGH))), sharp=False),
        Rule("truncated exponential", (LOW, HIGH), (u,), {b: (c1, POSITIVE)},
             log(b) - b * HIGH - log(1 - exp(b * (LOW - HIGH))), sharp=False),
        Rule("truncated gamma", (zero, HIGH), *gamma, a * log(b) - log(lowergamma(a, b * HIGH)), sharp=False),
        Rule("truncated gamma", (LOW, oo), *gamma, a * log(b) - log(uppergamma(a, b * LOW)), sharp=False),
        Rule("truncated gamma", (LOW, HIGH), *gamma, a * log(b) - gamma_between, sharp=False),
        Rule("truncated normal", (LOW, oo), *normal, gauss + log(2) - log(Erfc((LOW - m) * sqrt(k / 2))), sharp=False),
        Rule("truncated normal", (-oo, HIGH), *normal, gauss + log(2) - log(Erfc((m - HIGH) * sqrt(k / 2))), sharp=False),
        Rule("truncated normal", (LOW, HIGH), *normal, gauss + log(2) - log(between), sharp=False),
        Rule("discrete uniform", (LOW, HIGH), (), {}, -log(HIGH - LOW + 1), integer=True),
        Rule("geometric", (LOW, oo), (u,), decay, log(1 - exp(-b)) + b * LOW, integer=True),
        Rule("Poisson", (zero, oo), (u, loggamma(u + 1)), {m: (c1, REAL)}, -exp(m), integer=True, fixed=(c2 + 1,)),
        Rule("binomial", (zero, HIGH), (u, loggamma(u + 1), loggamma(HIGH - u + 1)), {m: (c1, REAL)},
             loggamma(HIGH + 1) - HIGH * log(1 + exp(m)), integer=True, fixed=(c2 + 1, c3 + 1)),
        Rule("negative binomial", (zero, oo), (u, loggamma(u + 1), loggamma(u + SHIFT)), decay,
             SHIFT * log(1 - exp(-b)) - loggamma(SHIFT), integer=True, fixed=(c2 + 1, c3 - 1)),
        Rule("zeta", (one, oo), (log(u),), {a: (-c1 - 1, POSITIVE)}, -log(sp.zeta(a + 1)), integer=True),
    )
    # fmt: on
