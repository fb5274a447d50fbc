"""The natural prior in a textbook's parameters, which the integral rules supply one unknown at a time."""

from dataclasses import dataclass, replace

import sympy as sp

from birdsall.derive.algebra.logs import resplit, tidy
from birdsall.derive.algebra.rational import cancel
from birdsall.derive.algebra.separate import Terms, as_line, joined, separate
from birdsall.derive.algebra.signs import is_nonnegative, is_positive, signed_symbol
from birdsall.derive.integrals.integrate import innermost
from birdsall.derive.integrals.match import Match, matches, problem_of
from birdsall.derive.printing import text
from birdsall.derive.records import POSITIVE, REAL, Domains, Factorisation, Family, Spec
from birdsall.derive.statistics import fresh_name

MOST_FUNCTIONS = 16
_OTHER_NAMES = {
    ("gamma", sp.Pow): "inverse gamma",
    ("truncated gamma", sp.Pow): "truncated inverse gamma",
    ("normal", sp.log): "log-normal",
}


@dataclass(frozen=True)
class _Progress:
    """What is left of the kernel, and the conditional densities taken out of it so far."""

    family: Family
    rest: sp.Expr
    limits: Domains
    gains: dict[sp.Symbol, sp.Expr]  # each coefficient that is still free, and what one row adds to it
    names: tuple[str, ...] = ()


def standard_form(start: Family, spec: Spec, factorisation: Factorisation, taken: set[str]) -> Family | None:
    """The family as a product of the table's densities, if it is one."""
    if len(factorisation.terms) > MOST_FUNCTIONS:
        return None
    gains = {sp.Dummy("c", real=True): t for _, t in factorisation.terms}
    kernel = sp.Add(*(c * phi for c, (phi, _) in zip(gains, factorisation.terms, strict=True)))
    empty = replace(start, log_kernel=sp.S.Zero)
    progress = _Progress(empty, kernel + start.log_kernel, start.unknown, gains)
    while progress.limits:
        domains = {**spec.known, **factorisation.rows, **progress.family.hyper, **progress.limits}
        steps = (
            _taken_out(progress, unknown, match, domains, taken)
            for unknown in innermost(progress.limits)
            for match in matches(problem_of(progress.rest, unknown, progress.limits[unknown], domains))
        )
        if (following := next(filter(None, steps), None)) is None:
            return None
        progress = following
    if progress.gains:
        return None
    constant, kernel = tidy(progress.family.log_kernel).as_independent(*spec.unknown, as_Add=True)
    name = _name(progress.names, start.unknown)
    return replace(progress.family, name=name, log_kernel=kernel, log_normaliser=-constant)


def _name(names: tuple[str, ...], support: Domains) -> str:
    nested = any(not domain.free_symbols.isdisjoint(support) for domain in support.values())
    if nested and all(name.startswith("beta") for name in names):
        return "Dirichlet"
    return "-".join(names) if all(" on " not in name for name in names) else ", then ".join(names)


def _taken_out(
    progress: _Progress, unknown: sp.Symbol, match: Match, domains: Domains, taken: set[str]
) -> _Progress | None:
    """The progress once the rule's density has been taken out, as that of one unknown given the rest."""
    if not (match.rule.sharp or _stays_valid(match, progress.gains, domains)):
        return None
    outer = {symbol: domain for symbol, domain in progress.limits.items() if symbol != unknown}
    if (naming := _named(match, replace(progress, limits=outer), domains, taken)) is None:
        return None
    family, match, solved = naming
    domains = {**domains, **family.hyper}
    if not all(is_positive(value, domains) for value in match.must_be_positive):
        return None
    log_mass = match.log_value.xreplace(solved)
    kernel = joined(separate(progress.rest.xreplace(solved), [unknown], domains))
    conditional = _squared(kernel - log_mass, match, unknown, domains)
    family = replace(family, log_kernel=family.log_kernel + conditional)
    gains = {c: gain for c, gain in progress.gains.items() if c not in solved}
    names = (*progress.names, _called(match, unknown))
    return _Progress(family, resplit(log_mass, domains), outer, gains, names)


def _named(
    match: Match, progress: _Progress, domains: Domains, taken: set[str]
) -> tuple[Family, Match, Terms] | None:
    """Give the rule's parameters names of their own, in exchange for as many free coefficients.

    The result is the family with those hyperparameters, the match in them, and each coefficient in them.
    """
    hyper, default = dict(progress.family.hyper), dict(progress.family.default)
    is_polar = match.rule.width is not None
    solved: Terms = {}
    parameters = dict.fromkeys(match.parameters, sp.S.Zero)
    for parameter, value in match.parameters.items():
        domain = match.rule.parameters[parameter][1]
        for function, coefficient in separate(
            cancel(value.xreplace(solved)), progress.limits, domains
        ).items():
            coefficient = coefficient.xreplace(solved)
            if (free := next((c for c in progress.gains if coefficient.has(c)), None)) is None:
                parameters[parameter] += function * coefficient
                continue
            symbol = signed_symbol(fresh_name(taken | {s.name for s in hyper}, parameter.name), domain, {})
            hyper[symbol], default[symbol] = domain, sp.Integer(domain == POSITIVE)
            parameters[parameter] += function * symbol
            if not is_polar:
                if (line := as_line(coefficient, free, domains)) is None:
                    return None
                root = {free: cancel((symbol - line[1]) / line[0])}
                solved = {c: item.xreplace(root) for c, item in solved.items()} | root
    match = replace(match, parameters=parameters)
    if is_polar and not (solved := _from_polar(match, progress.gains)):
        return None
    return replace(progress.family, hyper=hyper, default=default), match, solved


def _stays_valid(match: Match, gains: dict[sp.Symbol, sp.Expr], domains: Domains) -> bool:
    """No row can push a parameter out of the range where the rule's formula holds."""
    nothing = dict.fromkeys(gains, sp.S.Zero)
    return all(
        match.rule.parameters[key][1] == REAL
        or is_nonnegative(sp.expand_mul(value.xreplace(gains) - value.xreplace(nothing)), domains)
        for key, value in match.parameters.items()
    )


def _from_polar(match: Match, gains: Terms) -> Terms:
    """The coefficients of the cosine and the sine in the radius and the angle, if both are free."""
    (radius, angle), terms, x = match.parameters.values(), match.problem.terms, match.problem.variable
    solved = {terms.get(wave(x)): radius * wave(angle) for wave in (sp.cos, sp.sin)}
    return solved if all(c in gains for c in solved) else {}


def _squared(log: sp.Expr, match: Match, unknown: sp.Symbol, domains: Domains) -> sp.Expr:
    """The conditional log density with its terms gathered, and a square or a cosine completed."""
    square = sp.S.Zero
    if match.rule.name.endswith("normal"):
        precision, mean = match.parameters.values()
        square = -precision * (match.problem.meaning - mean) ** 2 / 2
    elif match.rule.width is not None:
        radius, angle = match.parameters.values()
        square = radius * sp.cos(match.problem.meaning - angle)
    terms = separate(log - square, [unknown], domains)
    free = sp.Add.make_args(tidy(terms.pop(sp.S.One, sp.S.Zero)))
    logs, plain = sp.sift(free, lambda term: term.has(sp.Function), binary=True)
    return sp.Add(square, joined({phi: cancel(c) for phi, c in terms.items()}), *logs, cancel(sp.Add(*plain)))


def _called(match: Match, unknown: sp.Symbol) -> str:
    meaning, name = match.problem.meaning, match.rule.name
    if meaning == unknown:
        return name
    if meaning in (1 / unknown, sp.log(unknown)) and (name, meaning.func) in _OTHER_NAMES:
        return _OTHER_NAMES[name, meaning.func]
    return f"{name} on {text(meaning)}"
