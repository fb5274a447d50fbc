"""Proofs of sign. An interval is mapped onto a positive symbol, and SymPy reads off the result."""

from collections.abc import Iterator
from functools import cache, lru_cache

import sympy as sp
from sympy.logic.boolalg import Boolean

from birdsall.derive.nodes import Indicator, gamma_argument
from birdsall.derive.records import Domain, Domains

MOST_OPERATIONS = 120  # a longer formula is not expanded, and its sign stays unknown
MOST_CASES = 100

Relevant = tuple[tuple[sp.Symbol, Domain], ...]


def is_positive(expr: sp.Expr, domains: Domains) -> bool:
    """True only if expr > 0 is proved on the whole of the domains."""
    return _proved(sp.S(expr), relevant_domains(sp.S(expr), domains), True)


def is_nonnegative(expr: sp.Expr, domains: Domains) -> bool:
    """True only if expr >= 0 is proved on the whole of the domains."""
    return _proved(sp.S(expr), relevant_domains(sp.S(expr), domains), False)


def sign_of(expr: sp.Expr, domains: Domains) -> int:
    """1 if expr >= 0 is proved, -1 if expr <= 0 is, and otherwise 0."""
    return 1 if is_nonnegative(expr, domains) else -1 if is_nonnegative(-expr, domains) else 0


def strict_sign(expr: sp.Expr, domains: Domains) -> int:
    """1 if expr > 0 is proved, -1 if expr < 0 is, and otherwise 0."""
    return 1 if is_positive(expr, domains) else -1 if is_positive(-expr, domains) else 0


def decide(condition: Boolean, domains: Domains) -> Boolean:
    """The condition, with each inequality that the domains settle replaced by true or false."""
    if isinstance(condition, (sp.And, sp.Or, sp.Not)):
        return condition.func(*(decide(part, domains) for part in condition.args))
    if isinstance(condition, (sp.Gt, sp.Lt, sp.Ge, sp.Le)):
        gap, strict = condition.gts - condition.lts, isinstance(condition, (sp.Gt, sp.Lt))
        if (is_positive if strict else is_nonnegative)(gap, domains):
            return sp.true
        if (is_nonnegative if strict else is_positive)(-gap, domains):
            return sp.false
    return condition


def larger(first: sp.Expr, second: sp.Expr, domains: Domains) -> sp.Expr:
    """Max(first, second), resolved where the domains allow."""
    if first.is_infinite or second.is_infinite:
        return second if first == -sp.oo or second == sp.oo else first
    sign = sign_of(first - second, domains)
    return first if sign > 0 else second if sign < 0 else sp.Max(first, second)


def smaller(first: sp.Expr, second: sp.Expr, domains: Domains) -> sp.Expr:
    """Min(first, second), resolved where the domains allow."""
    top = larger(first, second, domains)
    return second if top == first else first if top == second else sp.Min(first, second)


def signed_symbol(name: str, domain: Domain, domains: Domains, kind: type = sp.Symbol) -> sp.Symbol:
    """A symbol that carries the sign and wholeness of its domain."""
    facts = {"integer" if domain.integer else "real": True}
    for end, closed, strict, weak in (
        (domain.low, domain.has_low, "positive", "nonnegative"),
        (-domain.high, domain.has_high, "negative", "nonpositive"),
    ):
        if not end.is_infinite and is_nonnegative(end, domains):
            facts[strict if not closed or is_positive(end, domains) else weak] = True
            break
    return kind(name, **facts)


def relevant_domains(expr: sp.Expr, domains: Domains) -> Relevant:
    """The domains that the expression depends on, dependants first."""
    needed, found = set(expr.free_symbols), []
    for symbol, domain in reversed(list(domains.items())):
        if symbol in needed and symbol.is_commutative:
            needed |= domain.free_symbols
            found.append((symbol, domain))
    return tuple(found)


@lru_cache(maxsize=20_000)
def _proved(expr: sp.Expr, relevant: Relevant, strict: bool) -> bool:
    known = expr.is_extended_positive if strict else expr.is_extended_nonnegative
    if known is not None:
        return bool(known)
    if isinstance(expr, sp.DiracDelta):
        return not strict
    if isinstance(expr, (sp.sin, sp.cos)):
        angle = expr.args[0] + (sp.pi / 2 if isinstance(expr, sp.cos) else 0)
        return _proved(angle, relevant, strict) and _proved(sp.pi - angle, relevant, strict)
    if expr.is_Mul and all(_proved(factor, relevant, strict) for factor in expr.args):
        return True
    if expr.is_Pow and _proved(expr.base, relevant, strict):
        return True
    if isinstance(expr, sp.Piecewise) and all(_proved(piece.expr, relevant, strict) for piece in expr.args):
        return True
    has_log_gamma = any(gamma_argument(log) is not None for log in expr.atoms(sp.log, sp.loggamma))
    if has_log_gamma or expr.has(sp.nan, sp.zoo) or sp.count_ops(expr) > MOST_OPERATIONS:
        return False
    if expr.has(Indicator):  # substitution inside a comparison is slow, and seldom settles it
        switches = {node: sp.Dummy(nonnegative=True) for node in expr.atoms(Indicator)}
        return _proved(expr.xreplace(switches), relevant, strict)
    if (node := min(expr.atoms(sp.Max, sp.Min), key=sp.default_sort_key, default=None)) is not None:
        # It equals one of its arguments; and an added Max is at least any one of them.
        added = not (expr - (node if isinstance(node, sp.Max) else -node)).has(node)
        cases = (_proved(sp.S(expr.xreplace({node: part})), relevant, strict) for part in node.args)
        return any(cases) if added else all(cases)
    logs = [term.as_coeff_Mul() for term in sp.Add.make_args(expr)]
    if all(power.is_Integer and abs(power) < 10 and isinstance(log, sp.log) for power, log in logs):
        return _proved(sp.Mul(*(log.args[0] ** power for power, log in logs)) - 1, relevant, strict)
    for number, case in enumerate(_cases(expr, relevant)):
        if number >= MOST_CASES or not _evident(case, strict):
            return False
    return True


def _cases(expr: sp.Expr, relevant: Relevant) -> Iterator[sp.Expr]:
    """The expression on the inside of each interval and at each closed end."""
    if not relevant:
        yield expr
        return
    (symbol, domain), rest = relevant[0], relevant[1:]
    # One argument of a Max or Min gives a wider interval, and a far cheaper proof.
    low = domain.low.args[0] if isinstance(domain.low, sp.Max) else domain.low
    high = domain.high.args[0] if isinstance(domain.high, sp.Min) else domain.high
    symbol_says_all = high == sp.oo and (low == -sp.oo or (low == 0 and symbol.is_nonnegative))
    if symbol_says_all or not expr.has(symbol):
        yield from _cases(expr, rest)
        return
    u = sp.Dummy(positive=True)
    within = high - u if low.is_infinite else low + u if high.is_infinite else (low + high * u) / (1 + u)
    ends = [end for end, closed in ((low, domain.has_low), (high, domain.has_high)) if closed]
    for value in (within, *(end for end in ends if not end.is_infinite)):
        yield from _cases(sp.S(expr.xreplace({symbol: value})), rest)


def _evident(expr: sp.Expr, strict: bool) -> bool:
    if expr.has(sp.nan, sp.zoo):
        return False
    for form in (expr, _ranged(expr)):
        top, bottom = (sp.expand(part, log=False) for part in sp.together(form).as_numer_denom())
        if bottom.is_negative:
            top, bottom = -top, -bottom
        if bottom.is_positive and (top.is_positive if strict else top.is_nonnegative):
            return True
        if not expr.has(sp.Function):
            break
    return False


def _ranged(expr: sp.Expr) -> sp.Expr:
    """Each function whose range is known, replaced by a formula in a new symbol that covers that range."""
    stand_in = cache(_over_its_range)  # equal calls share a symbol, so that they can cancel
    return expr.replace(lambda node: isinstance(node, sp.Function) and node.args[-1].is_real, stand_in)


def _over_its_range(call: sp.Expr) -> sp.Expr:
    u, first, last = sp.Dummy(positive=True), call.args[0], call.args[-1]
    sign = 1 if _evidently_positive(last) else -1 if _evidently_positive(-last) else 0
    match call:
        case sp.exp():
            return (1 + u) ** sign if sign else u
        case sp.log() if sign > 0:
            return u if _evidently_positive(last - 1) else -u if _evidently_positive(1 - last) else call
        case sp.erf() | sp.tanh():
            return sign * u / (1 + u) if sign else (u - 1) / (u + 1)
        case sp.erfc():
            return 2 * u / (1 + u)
        case sp.besselk() | sp.uppergamma() if sign > 0:
            return u
        case sp.lowergamma() | sp.beta() if sign > 0 and _evidently_positive(first):
            return u
        case sp.besseli() if first == 0 or (sign > 0 and first.is_nonnegative):
            return u
        case sp.zeta(args=(_,)) if _evidently_positive(last - 1):
            return 1 + u
    return call


def _evidently_positive(expr: sp.Expr) -> bool:
    top, bottom = sp.together(expr).as_numer_denom()
    return bool((sp.expand(top) / sp.expand(bottom)).is_positive)
