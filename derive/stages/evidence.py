"""The evidence, the posterior and the predictive: by Eq. 15 if the prior reproduces, else by Eqs. 26 and 35."""

from dataclasses import replace

import sympy as sp
from sympy.logic.boolalg import Boolean

from birdsall.derive.algebra.logs import substituted, tidy
from birdsall.derive.algebra.separate import joined
from birdsall.derive.algebra.signs import signed_symbol
from birdsall.derive.integrals.integrate import MOST_VALUES, log_integral
from birdsall.derive.nodes import Indicator, LogIntegral, Statistic
from birdsall.derive.records import Domain, Factorisation, Formulas, Spec, Update
from birdsall.derive.stages.close import Coefficients
from birdsall.derive.stages.support import support_after
from birdsall.derive.statistics import total, with_data

LONGEST_TO_TIDY = 2000  # operations; multiplying a longer formula out takes minutes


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
    ratio = tidy(constant - constant.xreplace(after))
    support = {symbol: domain.xreplace(after) for symbol, domain in spec.unknown.items()}
    formulas = Formulas(
        update,
        log_prior,
        tidy(ratio + _log_base(spec, factorisation)),
        log_prior.xreplace(after),
        support,
        sp.S.Zero,
    )
    # The predictive is the evidence of one row, with the posterior as the prior.
    one_row = {item: item.term for item in factorisation.statistics}
    log_predictive = formulas.inline(ratio).xreplace(after | one_row) + factorisation.log_base
    is_short = sp.count_ops(log_predictive) <= LONGEST_TO_TIDY
    return replace(formulas, log_predictive=tidy(log_predictive) if is_short else log_predictive)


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
    return tidy(total(factorisation.log_base, rows, factorisation.statistics[0], {**spec.known, **rows}))


def _log_mass(spec: Spec, basis: Coefficients) -> sp.Expr:
    if spec.prior_key != "prior_kernel":
        return sp.S.Zero
    return log_integral(basis.log_prior, spec.unknown, spec.constants).log_value


def _log_joint_mass(log_joint: sp.Expr, spec: Spec, factorisation: Factorisation) -> tuple[sp.Expr, Boolean]:
    """The integral of prior times likelihood. The rules may assume that the record has a row."""
    count = factorisation.statistics[0]
    signed = with_data(factorisation.statistics, {**spec.known, **factorisation.rows})
    back: dict[sp.Expr, sp.Expr] = {stand_in: item for item, stand_in in signed.items()}
    given, limits = dict(spec.constants), {}
    for symbol, domain in support_after(spec, factorisation.ends).items():
        ends, prior = [domain.low, domain.high], spec.unknown[symbol]
        if prior.integer and (prior.high - prior.low).is_Integer and prior.high - prior.low < MOST_VALUES:
            # A short range is written out, with the values that the data rule out switched off.
            possible = sp.And(
                *(side for side in sp.And.make_args(domain.contains(symbol)) if side.has(Statistic))
            )
            log_joint, ends = log_joint + sp.log(Indicator(possible)), [prior.low, prior.high]
        for side, end in enumerate(ends):
            if (
                end.has(Statistic)
                and not end.has(*spec.unknown)
                and prior.free_symbols.isdisjoint(spec.unknown)
            ):
                # A name for the end, known to lie inside the prior's range.
                room = Domain(prior.low, prior.high, integer=prior.integer)
                ends[side] = signed_symbol("end", room, given, sp.Dummy)
                given[ends[side]], back[ends[side]] = room, end
        limits[symbol] = replace(domain, low=ends[0], high=ends[1])
    result = log_integral(log_joint.xreplace(signed), limits, given)
    log_mass, converges = substituted(result.log_value, back), result.converges_when.xreplace(back)
    closed = log_mass.replace(LogIntegral, lambda *_: sp.S.Zero)
    if closed.has(*(item for _, item in factorisation.ends)) or _undefined_without_data(
        closed, factorisation
    ):
        if spec.prior_key == "improper_prior":
            converges &= count > 0
        else:
            log_mass = sp.Piecewise((log_mass, count > 0), (0, True))
    return log_mass, converges


def _undefined_without_data(formula: sp.Expr, factorisation: Factorisation) -> bool:
    try:
        empty = sp.S(formula.xreplace({item: item.empty for item in factorisation.statistics}))
    except (TypeError, ValueError):  # a comparison with an undefined side
        return True
    return bool(empty.has(sp.nan, sp.zoo, sp.oo, -sp.oo))
