"""Proofs that an expression is zero, by reduction to a normal form with identities that always hold."""

import sympy as sp

from birdsall.derive.algebra.logs import by_logs, log_gamma, split_log, unlog
from birdsall.derive.algebra.rational import cancel
from birdsall.derive.algebra.signs import decide, is_nonnegative, is_positive, sign_of
from birdsall.derive.nodes import Indicator, LogIntegral, LogSumExp
from birdsall.derive.records import Domains
from birdsall.derive.shapes.domains import as_symbols
from birdsall.derive.shapes.equations import scalar_conditions
from birdsall.derive.shapes.nodes import has_arrays

MOST_VALUES = 64  # a finite range up to this size is tried value by value
LONGEST_SHIFT = 30  # steps of ln Gamma(z + 1) = ln Gamma(z) + ln z


def is_zero(expr: sp.Expr, domains: Domains) -> bool:
    """True only if the expression is proved to be zero wherever it is defined on the domains.

    >>> a = sp.Symbol("a", positive=True)
    >>> is_zero(sp.loggamma(a + 1) - sp.loggamma(a) - sp.log(2 * a) + sp.log(2), {})
    True
    """
    expr = sp.S(expr)
    if expr == 0:
        return True
    if expr.has(sp.nan, sp.zoo):
        return False
    if has_arrays(expr):
        plain = (as_symbols(condition, domains)[:2] for condition in scalar_conditions(expr))
        return all(not has_arrays(condition) and is_zero(condition, scalars) for condition, scalars in plain)
    if not expr.has(Indicator, sp.Piecewise) and normal_form(expr, domains) == 0:
        return True
    for symbol, domain in domains.items():
        if expr.has(symbol) and (values := domain.listed(MOST_VALUES)) is not None:
            cases = ({symbol: value} for value in values)
            return all(
                is_zero(expr.xreplace(case), {s: d.xreplace(case) for s, d in domains.items() if s != symbol})
                for case in cases
            )
    if not expr.has(Indicator, sp.Piecewise):
        return False
    # True on both sides of a comparison is true everywhere.
    comparison = min(expr.atoms(sp.core.relational.Relational), key=sp.default_sort_key, default=None)
    if comparison is None:
        return False
    settled = decide(comparison, domains)
    truths = (sp.true, sp.false) if settled == comparison else (settled,)
    return all(
        is_zero(expr.xreplace({comparison: truth, comparison.negated: ~truth}), domains) for truth in truths
    )


def normal_form(expr: sp.Expr, domains: Domains) -> sp.Expr:
    """An equal expression in which what can cancel has cancelled."""
    expr = sp.S(expr)
    if expr.has(sp.Abs) and not expr.has(Indicator, sp.Piecewise):
        # What stands under a logarithm is positive.
        expr = expr.xreplace({sp.Abs(node.args[0]): node.args[0] for node in expr.atoms(sp.log)})
    groups = by_logs(_rewritten(expr, domains))
    return sp.Add(*(key * _lowest_terms(value) for key, value in groups.items()))


def _lowest_terms(expr: sp.Expr) -> sp.Expr:
    if expr.is_Atom:
        return expr
    top, bottom = sp.together(expr).as_numer_denom()
    top = _expanded(top)
    has_roots = any(not power.exp.is_Integer for power in top.atoms(sp.Pow))
    if has_roots and _expanded(sp.together(top).as_numer_denom()[0]) == 0:  # once squared, they may cancel
        return sp.S.Zero
    if top == 0 or bottom.is_Number:
        return top / bottom
    return cancel(top / bottom)


def _expanded(expr: sp.Expr) -> sp.Expr:
    """Multiplied out, with sin^2 as 1 - cos^2."""
    expr = sp.expand(expr, log=False)
    if expr.has(sp.sin):
        squares = {
            power: power.base ** (power.exp % 2) * (1 - sp.cos(power.base.args[0]) ** 2) ** (power.exp // 2)
            for power in expr.atoms(sp.Pow)
            if isinstance(power.base, sp.sin) and power.exp.is_Integer and power.exp > 1
        }
        expr = sp.expand(expr.xreplace(squares), log=False)
    return expr


def _rewritten(expr: sp.Basic, domains: Domains) -> sp.Basic:
    """Functions rewritten, from the inside out, in a few that are independent of one another."""
    if expr.is_Atom or isinstance(expr, (LogIntegral, Indicator, sp.Piecewise)):
        return expr
    if isinstance(expr, LogSumExp):
        terms = (weight * unlog(normal_form(log, domains)) for weight, log in expr.pairs)
        return _log(normal_form(sp.Add(*terms), domains), domains)
    if isinstance(expr, sp.log):
        split = split_log(expr.args[0], domains)
        if split != expr and not isinstance(split, LogSumExp):
            return _rewritten(split, domains)
    if isinstance(expr, (sp.factorial, sp.binomial, sp.beta)):
        return _rewritten(expr.rewrite(sp.gamma), domains)
    if expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer):
        return expr.func(*(_rewritten(part, domains) for part in expr.args))
    rebuilt = expr.func(*(normal_form(part, domains) for part in expr.args))
    if rebuilt.func != expr.func:
        return rebuilt if rebuilt.has(expr.func) else _rewritten(rebuilt, domains)
    return _identity(rebuilt, domains)


def _identity(expr: sp.Expr, domains: Domains) -> sp.Expr:
    first = expr.args[0]
    if isinstance(expr, sp.log):
        return _log(first, domains)
    if isinstance(expr, (sp.loggamma, sp.gamma)):
        log = _shifted_loggamma(first, domains)
        return log if isinstance(expr, sp.loggamma) else unlog(log)
    if expr.is_Pow and (not expr.exp.is_integer or is_nonnegative(first, domains)):
        return unlog(sp.expand_mul(expr.exp * _log(first, domains)))
    if isinstance(expr, sp.exp):
        return unlog(first)
    if isinstance(expr, sp.Abs):
        return sign_of(first, domains) * first or expr
    if isinstance(expr, (sp.sinh, sp.cosh, sp.tanh, sp.coth, sp.sech, sp.csch)):
        return expr.rewrite(sp.exp)
    if isinstance(expr, (sp.tan, sp.cot, sp.sec, sp.csc)):
        sine, cosine = sp.sin(first), sp.cos(first)
        forms = {sp.tan: sine / cosine, sp.cot: cosine / sine, sp.sec: 1 / cosine, sp.csc: 1 / sine}
        return _rewritten(forms[expr.func], domains)
    if isinstance(expr, (sp.sin, sp.cos)):
        added = sp.expand_trig(expr)
        return _rewritten(added, domains) if expr.has(sp.atan2) and added != expr else added
    if isinstance(expr, sp.erfc):
        return 1 - sp.erf(first)
    if isinstance(expr, sp.uppergamma) and is_positive(first, domains):
        return _rewritten(sp.gamma(first), domains) - sp.lowergamma(*expr.args)
    if isinstance(expr, sp.besselk):
        order, z = expr.args
        if abs(order) == sp.S.Half:
            return _rewritten(sp.sqrt(sp.pi / (2 * z)) * sp.exp(-z), domains)
        return sp.besselk(-order, z) if order.could_extract_minus_sign() else expr
    return expr


def _log(argument: sp.Expr, domains: Domains) -> sp.Expr:
    """The logarithm, split into those of irreducible factors and of primes."""
    split = split_log(argument, domains)
    rule = {node: node.plain() for node in split.atoms(LogSumExp)}
    for node in split.atoms(sp.log):
        if node.args[0].is_Rational and node.args[0] > 0:
            primes = sp.factorrat(node.args[0], limit=10_000)
            rule[node] = sp.Add(*(power * sp.log(prime) for prime, power in primes.items()))
    return split.xreplace(rule)


def _shifted_loggamma(argument: sp.Expr, domains: Domains) -> sp.Expr:
    argument = sp.expand_mul(argument)
    steps = sp.floor(argument.as_coeff_Add()[0])
    start = argument - steps
    if not is_positive(start, domains) and steps > 0:  # stop short of the pole
        start, steps = start + 1, steps - 1
    if abs(steps) > LONGEST_SHIFT or not is_positive(start, domains):
        return log_gamma(argument)
    logs = (_log(start + step, domains) for step in range(min(steps, 0), max(steps, 0)))
    return log_gamma(start) + sp.sign(steps) * sp.Add(*logs)
