"""The natural prior in a textbook's parameters, which the integral rules supply one unknown at a time."""

from dataclasses import dataclass, replace

import sympy as sp

from birdsall.derive.algebra.logs import resplit, tidy
from birdsall.derive.algebra.rational import cancel
from birdsall.derive.algebra.separate import joined, separate
from birdsall.derive.algebra.signs import is_nonnegative, is_positive, signed_symbol
from birdsall.derive.integrals.integrate import innermost
from birdsall.derive.integrals.match import Match, matches, problem_of
from birdsall.derive.integrals.rules import POSITIVE, REAL
from birdsall.derive.printing import text
from birdsall.derive.records import Domains, Factorisation, Family, Spec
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
    progress = _Progress(
        replace(start, log_kernel=sp.S.Zero), kernel + start.log_kernel, start.unknown, gains
    )
    while progress.limits:
        domains = {**spec.known, **factorisation.rows, **progress.family.hyper, **progress.limits}
        steps = (
            _taken_out(progress, match, domains, taken)
            for unknown in innermost(progress.limits)
            for match in matches(problem_of(progress.rest, unknown, progress.limits[unknown], domains))
        )
        if (following := next(filter(None, steps), None)) is None:
            return None
        progress = following
    if progress.gains:
        return None
    constant, kernel = tidy(progress.family.log_kernel).as_independent(*spec.unknown, as_Add=True)
    return replace(
        progress.family,
        name=_name(progress.names, start.unknown),
        log_kernel=kernel,
        log_normaliser=-constant,
    )


def _name(names: tuple[str, ...], support: Domains) -> str:
    nested = any(not domain.free_symbols.isdisjoint(support) for domain in support.values())
    if nested and all(name.startswith("beta") for name in names):
        return "Dirichlet"
    return "-".join(names) if all(" on " not in name for name in names) else ", then ".join(names)


def _taken_out(progress: _Progress, match: Match, domains: Domains, taken: set[str]) -> _Progress | None:
    """Give the rule's parameters names of their own, in exchange for as many free coefficients."""
    rule, problem = match.rule, match.problem
    unknown = next(symbol for symbol in progress.limits if problem.variable.name.rstrip("'") == symbol.name)
    outer = {symbol: domain for symbol, domain in progress.limits.items() if symbol != unknown}
    if not (rule.sharp or _stays_valid(match, progress.gains, domains)):
        return None
    hyper, default = dict(progress.family.hyper), dict(progress.family.default)
    solved: dict[sp.Symbol, sp.Expr] = {}
    parameters = {}
    for parameter, value in match.parameters.items():
        parameters[parameter] = sp.S.Zero
        domain = rule.parameters[parameter][1]
        for function, coefficient in separate(cancel(value.xreplace(solved)), outer, domains).items():
            coefficient = coefficient.xreplace(solved)
            free = [c for c in progress.gains if coefficient.has(c)]
            if free:
                symbol = signed_symbol(
                    fresh_name(taken | {s.name for s in hyper}, parameter.name), domain, {}
                )
                hyper[symbol], default[symbol] = domain, sp.Integer(domain == POSITIVE)
                if rule.width is None:
                    line = separate(coefficient, free[:1], domains)
                    if set(line) - {1} != {free[0]}:
                        return None
                    root = cancel((symbol - line.get(sp.S.One, 0)) / line[free[0]])
                    solved = {c: item.xreplace({free[0]: root}) for c, item in solved.items()} | {
                        free[0]: root
                    }
                coefficient = symbol
            parameters[parameter] += function * coefficient
    if rule.width is not None and (solved := _from_polar(match, parameters, progress.gains)) == {}:
        return None
    domains = {**domains, **hyper}
    needed = (value for key, value in parameters.items() if rule.parameters[key][1] == POSITIVE)
    if not all(is_positive(value, domains) for value in needed):
        return None
    log_mass = replace(match, parameters=parameters).log_value.xreplace(solved)
    kernel = progress.rest.xreplace(solved)
    own = separate(kernel, [unknown], domains)
    outside = own.pop(sp.S.One, sp.S.Zero)
    conditional = _squared(joined(own) + outside - log_mass, match, parameters, unknown, {**domains, **outer})
    family = replace(
        progress.family, log_kernel=progress.family.log_kernel + conditional, hyper=hyper, default=default
    )
    gains = {c: gain for c, gain in progress.gains.items() if c not in solved}
    return _Progress(
        family, resplit(log_mass, domains), outer, gains, (*progress.names, _called(match, unknown))
    )


def _stays_valid(match: Match, gains: dict[sp.Symbol, sp.Expr], domains: Domains) -> bool:
    """No row can push a parameter out of the range where the rule's formula holds."""
    nothing = dict.fromkeys(gains, sp.S.Zero)
    return all(
        match.rule.parameters[key][1] == REAL
        or is_nonnegative(sp.expand_mul(value.xreplace(gains) - value.xreplace(nothing)), domains)
        for key, value in match.parameters.items()
    )


def _from_polar(
    match: Match, parameters: dict[sp.Symbol, sp.Expr], gains: dict[sp.Symbol, sp.Expr]
) -> dict[sp.Symbol, sp.Expr]:
    radius, angle = parameters.values()
    solved = {
        match.problem.terms.get(wave(match.problem.variable)): radius * wave(angle)
        for wave in (sp.cos, sp.sin)
    }
    return solved if all(c in gains for c in solved) else {}


def _squared(
    log: sp.Expr, match: Match, parameters: dict[sp.Symbol, sp.Expr], unknown: sp.Symbol, domains: Domains
) -> sp.Expr:
    """The conditional log density with its terms gathered, and a square or a cosine completed."""
    square = sp.S.Zero
    if match.rule.name.endswith("normal"):
        precision, mean = parameters.values()
        square = -precision * (match.problem.meaning - mean) ** 2 / 2
    elif match.rule.width is not None:
        radius, angle = parameters.values()
        square = radius * sp.cos(match.problem.meaning - angle)
    terms = separate(log - square, [unknown], domains)
    free = terms.pop(sp.S.One, sp.S.Zero)
    logs, plain = sp.S.Zero, sp.S.Zero
    for term in sp.Add.make_args(tidy(free)):
        logs, plain = (logs + term, plain) if term.has(sp.Function) else (logs, plain + term)
    return square + joined({phi: cancel(c) for phi, c in terms.items()}) + logs + cancel(plain)


def _called(match: Match, unknown: sp.Symbol) -> str:
    meaning, name = match.problem.meaning, match.rule.name
    if meaning == unknown:
        return name
    if meaning in (1 / unknown, sp.log(unknown)) and (name, meaning.func) in _OTHER_NAMES:
        return _OTHER_NAMES[name, meaning.func]
    return f"{name} on {text(meaning)}"
