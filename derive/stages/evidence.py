"""The evidence, the posterior and the predictive: by Eq. 15 if the prior reproduces, else by Eqs. 26 and 35."""

from dataclasses import replace

import sympy as sp
from sympy.logic.boolalg import Boolean

from birdsall.derive.algebra.logs import substituted, tidy
from birdsall.derive.algebra.separate import joined
from birdsall.derive.algebra.signs import signed_symbol
from birdsall.derive.integrals.integrate import log_integral
from birdsall.derive.integrals.one_variable import MOST_VALUES
from birdsall.derive.nodes import Indicator, LogIntegral, Statistic
from birdsall.derive.records import Domain, Factorisation, Formulas, Spec, Update, inlined
from birdsall.derive.stages.close import Coefficients
from birdsall.derive.stages.support import support_after
from birdsall.derive.statistics import total, with_data

LONGEST_TO_TIDY = 4000  # nodes; multiplying a longer formula out takes minutes


def simple(spec: Spec, factorisation: Factorisation) -> Formulas:
    """With no unknown, the evidence is the likelihood."""
    return Formulas((), sp.S.Zero, _log_base(spec, factorisation), sp.S.Zero, {}, factorisation.log_base)


def reproduced(
    spec: Spec, factorisation: Factorisation, basis: Coefficients, update: tuple[Update, ...]
) -> Formulas:
    """Eq. 15: the unknowns cancel, and the ratio of the prior's constants is left."""
    log_mass = _log_mass(spec, basis)
    log_prior = basis.log_prior - log_mass
    constant = basis.prior.get(sp.S.One, sp.S.Zero) - log_mass
    after = {step.before: step.after for step in update if step.value != step.before}
    ratio = tidy(constant - substituted(constant, after))
    support = {symbol: domain.xreplace(after) for symbol, domain in spec.unknown.items()}
    # The predictive is the evidence of one row, with the posterior as the prior.
    one_row = after | {item: item.term for item in factorisation.statistics}
    next_values = {step.after: sp.S(inlined(step.after, update).xreplace(one_row)) for step in update}
    log_predictive = substituted(ratio, after | next_values) + factorisation.log_base
    is_short = sum(1 for _ in sp.preorder_traversal(log_predictive)) <= LONGEST_TO_TIDY
    return Formulas(
        update,
        log_prior,
        log_evidence=tidy(ratio + _log_base(spec, factorisation)),
        log_posterior=substituted(log_prior, after),
        support=support,
        log_predictive=tidy(log_predictive) if is_short else log_predictive,
    )


def integrated(
    spec: Spec, factorisation: Factorisation, basis: Coefficients, update: tuple[Update, ...]
) -> Formulas:
    """Eqs. 26 and 35. The natural prior q cancels from r*q, so the statistics and the prior are enough."""
    log_prior = basis.log_prior - _log_mass(spec, basis)
    log_joint = log_prior + joined(basis.data)
    log_mass, converges = _log_joint_mass(log_joint, spec, factorisation)
    one_more = {item: item.merged(item, item.term) for item in factorisation.statistics}
    return Formulas(
        update,
        log_prior,
        log_evidence=tidy(log_mass + _log_base(spec, factorisation)),
        log_posterior=log_joint - log_mass,
        support=support_after(spec, factorisation.ends),
        log_predictive=tidy(log_mass.xreplace(one_more) - log_mass + factorisation.log_base),
        proper_when=converges if spec.prior_key == "improper_prior" else sp.true,
    )


def _log_base(spec: Spec, factorisation: Factorisation) -> sp.Expr:
    rows = factorisation.rows
    return tidy(total(factorisation.log_base, rows, factorisation.count, {**spec.known, **rows}))


def _log_mass(spec: Spec, basis: Coefficients) -> sp.Expr:
    if spec.prior_key != "prior_kernel":
        return sp.S.Zero
    return log_integral(basis.log_prior, spec.unknown, spec.constants).log_value


def _log_joint_mass(log_joint: sp.Expr, spec: Spec, factorisation: Factorisation) -> tuple[sp.Expr, Boolean]:
    """The integral of prior times likelihood. The rules may assume that the record has a row."""
    signed = with_data(factorisation.statistics, {**spec.known, **factorisation.rows})
    back: dict[sp.Expr, sp.Expr] = {stand_in: item for item, stand_in in signed.items()}
    given, limits = dict(spec.constants), {}
    for symbol, domain in support_after(spec, factorisation.ends).items():
        ends, prior = [domain.low, domain.high], spec.unknown[symbol]
        if prior.listed(MOST_VALUES) is not None:
            # A short range is written out, with the values that the data rule out switched off.
            by_data = (side for side in sp.And.make_args(domain.contains(symbol)) if side.has(Statistic))
            log_joint, ends = log_joint + sp.log(Indicator(sp.And(*by_data))), [prior.low, prior.high]
        is_nested = not prior.free_symbols.isdisjoint(spec.unknown)
        for side, end in enumerate(ends):
            if end.has(Statistic) and not end.has(*spec.unknown) and not is_nested:
                # A name for the end, known to lie inside the prior's range.
                room = Domain(prior.low, prior.high, integer=prior.integer)
                ends[side] = signed_symbol("end", room, given, sp.Dummy)
                given[ends[side]], back[ends[side]] = room, end
        limits[symbol] = replace(domain, low=ends[0], high=ends[1])
    result = log_integral(log_joint.xreplace(signed), limits, given)
    log_mass, converges = substituted(result.log_value, back), result.converges_when.xreplace(back)
    if not _needs_a_row(log_mass, factorisation):
        return log_mass, converges
    if spec.prior_key == "improper_prior":
        return log_mass, converges & (factorisation.count > 0)
    return sp.Piecewise((log_mass, factorisation.count > 0), (0, True)), converges


def _needs_a_row(log_mass: sp.Expr, factorisation: Factorisation) -> bool:
    """Whether the closed part of the formula fails on a record with no rows."""
    closed = log_mass.replace(LogIntegral, lambda *_: sp.S.Zero)
    if closed.has(*(extreme for _, extreme in factorisation.ends)):
        return True
    try:
        empty = sp.S(closed.xreplace({item: item.empty for item in factorisation.statistics}))
    except (TypeError, ValueError):  # a comparison with an undefined side
        return True
    return bool(empty.has(sp.nan, sp.zoo, sp.oo, -sp.oo))
