"""A joint density taken apart: into its point masses and the marginal of one variable; and the parts' weights."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import sympy as sp
from flint import arb

from birdsall.derive.algebra.signs import is_positive, larger, smaller
from birdsall.derive.errors import AccuracyError, ModelError
from birdsall.derive.integrals.integrate import Integrated, log_integral
from birdsall.derive.integrals.pieces import Piece, at, spike_of
from birdsall.derive.nodes import Indicator, LogIntegral, LogSumExp
from birdsall.derive.records import Domain, Domains
from birdsall.derive.time_limit import TimeUp, time_limit
from birdsall.numeric.formulas.balls import precision
from birdsall.numeric.formulas.evaluate import Inputs, enclose
from birdsall.numeric.quadrature import integrate as quadrature
from birdsall.numeric.quadrature.line.integrand import Array
from birdsall.numeric.quadrature.plans.supplied import Supplied

Items = tuple[tuple[sp.Symbol, Domain], ...]  # domains, as the key of a cache

SECONDS = 5.0  # for a closed form, after which the integral is taken numerically


@dataclass(frozen=True)
class Part:
    """exp(log) is a density over `limits`. The other variables are `fixed`, as formulas in those."""

    log: sp.Expr
    limits: Domains
    fixed: dict[sp.Symbol, sp.Expr]


def parts_of(log: sp.Expr, limits: Domains, given: Domains, keep: sp.Symbol | None = None) -> list[Part]:
    """The density as a sum of parts with no DiracDelta. If `keep` is fixed in a part, it is a constant."""
    waiting, done = [Part(log, limits, {})], []
    while waiting:
        part = waiting.pop()
        terms = [term for term in sp.Add.make_args(part.log) if term.has(sp.DiracDelta)]
        if not terms:
            if part.log != -sp.oo:
                done.append(part)
        elif isinstance(terms[0], LogSumExp):
            rest = part.log - terms[0]
            waiting += [replace(part, log=rest + sp.log(weight) + log) for weight, log in terms[0].pairs]
        else:
            waiting.append(_pinned(part, terms[0], given, keep))
    return done[::-1]


def _pinned(part: Part, term: sp.Expr, given: Domains, keep: sp.Symbol | None) -> Part:
    domains = {**given, **part.limits}
    for variable in sorted(part.limits, key=lambda symbol: symbol != keep)[::-1]:
        if spike := spike_of(term, variable, part.limits[variable], domains):
            root, log_mass, inside = spike
            there = at(Piece(sp.S.One, part.log - term + log_mass), variable, root, domains)
            log, rule = there.log + sp.log(Indicator(inside)), {variable: root}
            limits = {s: domain.xreplace(rule) for s, domain in part.limits.items() if s != variable}
            fixed = {symbol: sp.S(value.xreplace(rule)) for symbol, value in part.fixed.items()}
            return Part(-sp.oo if log.has(sp.zoo, sp.nan) else log, limits, fixed | rule)
    raise ModelError(f"the point mass in {term} must be a factor DiracDelta(unknown - value)")


def outermost(part: Part, variable: sp.Symbol, given: Domains) -> Part:
    """The same region, with the variable's range first and free of the others."""
    log, limits, domain = part.log, dict(part.limits), part.limits[variable]
    del limits[variable]
    ends = []
    for sign, end, kind in ((1, domain.low, sp.Max), (-1, domain.high, sp.Min)):
        waiting, kept = list(end.args) if isinstance(end, kind) else [end], [-sign * sp.oo]
        while waiting:
            end = waiting.pop()
            other = next((symbol for symbol in reversed(limits) if end.has(symbol)), None)
            if other is None:
                kept.append(end)
                continue
            slope, old = end.diff(other), limits[other]
            rises = is_positive(sign * slope, given)
            if slope.has(*part.limits) or not (rises or is_positive(-sign * slope, given)):
                log += sp.log(Indicator(sp.Ge(sign * variable, sign * end, evaluate=False)))
                continue
            # The bound on the variable becomes one on the other, whose own extreme then bounds the variable.
            bound = (variable - end.xreplace({other: 0})) / slope
            if rises:
                limits[other] = replace(old, high=smaller(old.high, bound, given))
            else:
                limits[other] = replace(old, low=larger(old.low, bound, given))
            extreme = old.low if rises else old.high
            if not extreme.is_infinite:
                waiting.append(sp.S(end.xreplace({other: extreme})))
        if len(kept) == 1 and (sign * variable).is_nonnegative:  # no bound is left but the symbol's own sign
            kept.append(sp.S.Zero)
        ends.append(kind(*kept))
    return Part(log, {variable: replace(domain, low=ends[0], high=ends[1]), **limits}, part.fixed)


def integrated(log: sp.Expr, limits: Domains, given: Domains) -> Integrated:
    """The integral of exp(log) over `limits`: closed as far as the rules go."""
    return (
        _integrated(log, tuple(limits.items()), tuple(given.items()))
        if limits
        else Integrated(log, sp.true, ())
    )


@lru_cache(maxsize=256)
def _integrated(log: sp.Expr, limits: Items, given: Items) -> Integrated:
    if not log.has(Supplied):
        with suppress(TimeUp), time_limit(SECONDS):
            return log_integral(log, dict(limits), dict(given))
    ends = ((symbol, domain.low, domain.high) for symbol, domain in limits)
    return Integrated(LogIntegral(log, *ends), sp.true, ())


def weighed(log_masses: Sequence[sp.Expr], inputs: Inputs, tolerance: float, of: str) -> tuple[Array, arb]:
    """Each part's share of the whole mass, and ln of the whole."""
    logs = [_absolutely(mass, inputs, tolerance / 4) for mass in log_masses]
    with precision(quadrature.BITS[-1]):
        top = max((log.mid() for log in logs if log.is_finite()), default=arb.nan())
        masses = [arb(0) if float(log) == -math.inf else (log - top).exp() for log in logs]
        total = sum(masses, arb(0))
        shares, log_total = np.array([float(mass / total) for mass in masses]), top + total.log()
    if not log_total.rad() <= tolerance:
        raise AccuracyError(f"the density of {of} could not be normalised; ask for a wider tolerance")
    return shares, log_total


def _absolutely(log: sp.Expr, inputs: Inputs, tolerance: float) -> arb:
    """A logarithm to within the tolerance, however large it is."""
    if isinstance(log, LogIntegral):
        return quadrature.log_integral(log, inputs, tolerance)
    rough = enclose(log, inputs, 1e-3)
    return enclose(log, inputs, tolerance / (1 + abs(float(rough)))) if rough.is_finite() else rough
