"""Finding the row of the table that an integrand matches, after changes of variable."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain

import sympy as sp
from sympy.logic.boolalg import Boolean

from birdsall.derive.algebra.logs import resplit, substituted
from birdsall.derive.algebra.separate import separate
from birdsall.derive.algebra.signs import decide, is_positive, signed_symbol
from birdsall.derive.algebra.zero import is_zero
from birdsall.derive.integrals.changes import Problem, changed
from birdsall.derive.integrals.rules import COEFFICIENTS, HIGH, LOW, SHIFT, Rule, rules, u
from birdsall.derive.nodes import gamma_argument
from birdsall.derive.records import POSITIVE, Domain, Domains

MOST_CHANGES = 3
_BENDABLE = (sp.log, sp.exp, sp.Abs)  # any other function of the variable survives every change


@dataclass(frozen=True)
class Match:
    rule: Rule
    problem: Problem
    parameters: Mapping[sp.Symbol, sp.Expr]
    constants: Mapping[sp.Expr, sp.Expr]  # the ends, and any shift

    @property
    def must_be_positive(self) -> list[sp.Expr]:
        needed = [value for key, value in self.parameters.items() if self.rule.parameters[key][1] == POSITIVE]
        return needed + ([self.constants[SHIFT]] if SHIFT in self.constants else [])

    @property
    def conditions(self) -> list[Boolean]:
        """What keeps each parameter in its domain."""
        return [decide(sp.Gt(value, 0), self.problem.domains) for value in self.must_be_positive]

    @property
    def log_value(self) -> sp.Expr:
        constant = substituted(self.rule.log_constant, {**self.parameters, **self.constants})
        return self.problem.terms.get(sp.S.One, 0) - resplit(constant, self.problem.domains)


def problem_of(log_integrand: sp.Expr, variable: sp.Symbol, domain: Domain, domains: Domains) -> Problem:
    others = {symbol: item for symbol, item in domains.items() if symbol != variable}
    signed = signed_symbol(variable.name + "'", domain, others)  # a part of a range may have a sign
    domains = {**others, signed: domain}
    terms = separate(log_integrand.xreplace({variable: signed}), [signed], domains)
    return Problem(terms, signed, domain, domains, variable, signed)


def matches(problem: Problem) -> Iterator[Match]:
    """Every match, those with the fewest changes of variable first."""
    level: Iterable[Problem] = [problem]
    seen = set()
    for _ in range(MOST_CHANGES + 1):
        tried = []
        for item in level:
            shape = (item.domain, frozenset(f.xreplace({item.variable: u}) for f in item.functions))
            if shape not in seen:
                seen.add(shape)
                tried.append(item)
                yield from filter(None, (_matched(rule, item) for rule in rules()))
        level = chain.from_iterable(map(changed, filter(_promising, tried)))  # made only when asked for


def _promising(problem: Problem) -> bool:
    """Whether a change of variable could leave no more functions than a rule has."""
    functions = problem.functions
    if problem.domain.integer:
        return len(functions) <= 3
    calls = sp.Tuple(*functions).atoms(sp.Function)
    if any(call.has(problem.variable) and not isinstance(call, _BENDABLE) for call in calls):
        return False
    logs = [function for function in functions if isinstance(function, sp.log)]
    if all(function.has(sp.log) for function in functions):
        return len(functions) <= 5
    if len(logs) <= 1:
        return len(functions) <= 3
    return len(functions) == 3 and not problem.domain.low.is_infinite


def _matched(rule: Rule, problem: Problem) -> Match | None:
    domain, x = problem.domain, problem.variable
    if rule.integer != domain.integer or len(problem.functions) > len(rule.functions):
        return None
    constants = {}
    for wanted, end in zip(rule.ends, (domain.low, domain.high), strict=True):
        if wanted in (LOW, HIGH) and not end.is_infinite:
            constants[wanted] = end
        elif wanted != end:
            return None
    functions = [function.xreplace({u: x, **constants}) for function in rule.functions]
    spelled = {gamma_argument(function): function for function in problem.functions}
    functions = [spelled.get(f.args[0], f) if isinstance(f, sp.loggamma) else f for f in functions]
    left = [function for function in problem.functions if function not in functions]
    if rule.log_constant.has(SHIFT):  # the rule's last function is loggamma(u + SHIFT)
        argument = gamma_argument(left[0]) if left else None
        if argument is None or (argument - x).has(x):
            return None
        constants[SHIFT], functions[-1] = argument - x, left.pop(0)
    if left:
        return None
    if sp.log(u) in rule.functions and LOW in constants and not is_positive(domain.low, problem.domains):
        return None
    read = {c: problem.terms.get(f, sp.S.Zero) for c, f in zip(COEFFICIENTS, functions, strict=False)}
    gaps = [*rule.fixed, *([] if rule.width is None else [HIGH - LOW - rule.width])]
    if not all(is_zero(gap.xreplace(read | constants), problem.domains) for gap in gaps):
        return None
    parameters = {key: _neat(sp.S(value.xreplace(read))) for key, (value, _) in rule.parameters.items()}
    return Match(rule, problem, parameters, constants)


def _neat(value: sp.Expr) -> sp.Expr:
    is_fraction = not value.as_numer_denom()[1].is_Number
    return sp.factor_terms(sp.together(value)) if is_fraction else sp.expand_mul(value)
