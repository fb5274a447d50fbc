"""The integrals of Part II: averages over noise, phase and direction, each closed by the table of rules."""

import sympy as sp

from birdsall.derive.algebra.logs import split_log, tidy, unlog
from birdsall.derive.algebra.zero import is_zero
from birdsall.derive.detection.record import DOMAINS, t, x, y
from birdsall.derive.integrals.integrate import log_integral
from birdsall.derive.nodes import LogIntegral
from birdsall.derive.records import NONNEGATIVE, POSITIVE, REAL, Domain, Domains

HALF = sp.S.Half


def log_normal(value: sp.Expr, mean: sp.Expr = sp.S.Zero, variance: sp.Expr = sp.S.One) -> sp.Expr:
    return -((value - mean) ** 2) / (2 * variance) - split_log(2 * sp.pi * variance, DOMAINS) / 2


def log_gamma_density(shape: sp.Expr) -> sp.Expr:
    return (shape - 1) * sp.log(y) - y - sp.loggamma(shape)


def closed(log_integrand: sp.Expr, limits: Domains, given: Domains | None = None) -> sp.Expr:
    """ln of an integral that the rules are known to reach."""
    value = log_integral(log_integrand, limits, {**DOMAINS, **(given or {})}).log_value
    assert not value.has(LogIntegral), f"no rule integrates exp({log_integrand})"
    return value


def over_phase(log_value: sp.Expr, phase: sp.Symbol) -> sp.Expr:
    """ln of the mean of exp(log_value) over a uniform phase."""
    return closed(log_value - sp.log(2 * sp.pi), {phase: Domain(sp.S.Zero, 2 * sp.pi)})


def over_direction(length: sp.Expr, pairs: sp.Expr) -> sp.Expr:
    """ln of the mean of exp(length*c), where c is one coordinate of a uniform direction in 2*pairs dimensions.

    c^2 has a beta law. Odd moments vanish, and the ratio of successive terms of the series names the function.
    """
    square, k = sp.Symbol("square", positive=True), sp.Symbol("k", nonnegative=True)
    kernel = (k - HALF) * sp.log(square) + (pairs - 3 * HALF) * sp.log(1 - square)
    moment = closed(kernel, {square: Domain(sp.S.Zero, sp.S.One)}, {k: NONNEGATIVE})
    term = exponential(moment) / sp.gamma(2 * k + 1)
    top, bottom = sp.fraction(sp.cancel(sp.expand_func(term.subs(k, k + 1) / term) * (k + 1)))
    above, below = ([-root for root in sp.roots(side, k, multiple=True)] for side in (top, bottom))
    return sp.log(sp.hyper(above, below, length**2 * sp.LC(top, k) / sp.LC(bottom, k)))


def log_energy_density(samples: sp.Expr) -> sp.Expr:
    """The law of y = sum of x^2/2 over standard normal samples, found by its Laplace transform."""
    transform = samples * closed(log_normal(x) - t * x**2 / 2, {x: REAL})
    shape = -transform.diff(t).subs(t, 0)  # the mean
    assert is_zero(closed(log_gamma_density(shape) - t * y, {y: POSITIVE}) - transform, DOMAINS)
    return log_gamma_density(shape)


def upper_tail(log_density: sp.Expr, statistic: sp.Symbol, threshold: sp.Symbol) -> sp.Expr:
    """The mass above the threshold: in closed form, or as an Integral where no rule applies."""
    log = log_integral(log_density, {statistic: Domain(threshold, sp.oo)}, DOMAINS).log_value
    if log.has(LogIntegral):
        return sp.Integral(exponential(log_density), (statistic, threshold, sp.oo))
    return exponential(log)


def exponential(log: sp.Expr) -> sp.Expr:
    """exp(log), with logarithms turned back into factors."""
    return sp.powsimp(unlog(tidy(log)), combine="exp")
