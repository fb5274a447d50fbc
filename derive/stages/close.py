"""Eq. 14: add the statistics to the prior's coefficients, and solve for the user's own hyperparameters."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import sympy as sp

from birdsall.derive.algebra.basis import reduced, relations
from birdsall.derive.algebra.logs import split_log, tidy
from birdsall.derive.algebra.points import sample_points, value_at
from birdsall.derive.algebra.separate import Terms, joined, separate
from birdsall.derive.algebra.signs import strict_sign
from birdsall.derive.algebra.solve import Equation, Goal, solve_some
from birdsall.derive.algebra.zero import is_zero, normal_form
from birdsall.derive.nodes import Indicator, Statistic
from birdsall.derive.records import Domain, Domains, Factorisation, Spec, Update
from birdsall.derive.shapes.nodes import has_arrays
from birdsall.derive.stages.support import Blocked, bound_by, parts_of
from birdsall.derive.statistics import after_names, total


@dataclass(frozen=True)
class Coefficients:
    """The log prior and the log likelihood over one basis of functions of the unknowns."""

    log_prior: sp.Expr
    prior: Terms
    data: Terms


def coefficients(spec: Spec, factorisation: Factorisation) -> Coefficients:
    assert spec.prior is not None
    log_prior = split_log(spec.prior, spec.domains)
    prior = separate(log_prior, spec.unknown, spec.domains)
    count, columns = factorisation.count, {**spec.known, **factorisation.rows}
    data = {phi: total(t, factorisation.rows, count, columns) for phi, t in factorisation.terms}
    if prior.keys() - data.keys() - {sp.S.One}:
        functions = [phi for phi in (*data, *prior) if not phi.has(Indicator, sp.DiracDelta)]
        prior = reduced(prior, relations(functions, spec.unknown, spec.domains))
    return Coefficients(log_prior, prior, data)


def close(spec: Spec, factorisation: Factorisation, basis: Coefficients) -> tuple[Update, ...]:
    """The update of every hyperparameter, or Blocked with a term that the prior's form cannot absorb."""
    system = _system(spec, factorisation, basis)
    try:
        update = _solved(system)
    except Blocked:
        # Equations that must be solved together, with roots, stay small only if their right sides are names.
        if spec.holds_arrays or not 2 < len(system.equations) <= len(spec.hyper):
            raise
        update = _solved(_with_named_sides(system))
    return _arranged(update, spec.hyper)


@dataclass(frozen=True)
class _System:
    """Eq. 14, term by term: the coefficient at the new hyperparameters is the old one plus the statistic."""

    spec: Spec
    statistics: tuple[Statistic, ...]
    equations: Mapping[sp.Expr, Equation]  # by the term to blame if one cannot be met
    after: Mapping[sp.Symbol, sp.Symbol]
    fixed: Collection[sp.Symbol]  # the hyperparameters that cannot move
    meanings: Mapping[sp.Symbol, sp.Expr] = field(default_factory=dict)  # of any names on the right sides

    @property
    def domains(self) -> Domains:
        return {**self.spec.domains, **self.spec.hyper_after(self.after)}


def _system(spec: Spec, factorisation: Factorisation, basis: Coefficients) -> _System:
    after = after_names(spec.hyper, factorisation.count, spec.domains)
    prior, data = basis.prior, basis.data
    if is_switch(spec) and len({*data, *prior} - {sp.S.One}) > len(after):
        prior, data = _log_odds(prior, spec), _log_odds(data, spec)
    equations: dict[sp.Expr, Equation] = {}
    for phi in sorted({*data, *prior} - {sp.S.One}, key=sp.default_sort_key):
        before, gain = prior.get(phi, sp.S.Zero), data.get(phi, sp.S.Zero)
        equations[phi] = (before.xreplace(after), before + gain)
    for phi in data:
        if not equations[phi][0].has(*after.values()):
            raise Blocked(phi, "the data multiply it, but no hyperparameter of the prior does")
    ends, moved = _end_equations(spec, factorisation, after)
    # A hyperparameter inside a function of the unknowns, or in an end that stays put, cannot move.
    held = set().union(*(item.free_symbols for item in (*equations, *spec.unknown.values()))) - moved
    equations = {right: (left, right) for left, right in ends} | equations
    return _System(spec, factorisation.statistics, equations, after, [h for h in spec.hyper if h in held])


def is_switch(spec: Spec) -> bool:
    """Whether there is one unknown, with two values. Every function of it is then a straight line."""
    return [len(domain.listed(2) or ()) for domain in spec.unknown.values()] == [2]


def _log_odds(terms: Terms, spec: Spec) -> Terms:
    """The terms of a switch as one, whose coefficient is their rise from its first value to its second."""
    ((switch, domain),) = spec.unknown.items()
    first, second = (sp.S(joined(terms).xreplace({switch: end})) for end in (domain.low, domain.high))
    rise = tidy(second - first)
    return terms if rise.has(sp.nan, sp.zoo, sp.oo, -sp.oo) else {switch: rise}


def _end_equations(
    spec: Spec, factorisation: Factorisation, after: dict[sp.Symbol, sp.Symbol]
) -> tuple[list[Equation], set[sp.Symbol]]:
    """Each moving end must meet an end of the prior that is the same bound, at a level of its own."""
    equations, moved = [], set()
    for subject, extreme in factorisation.ends:
        unknown, above, _ = bound_by(subject, extreme, extreme, spec)
        domain = spec.unknown[unknown]
        parts = parts_of(domain.low if above else domain.high, above)
        levels = [sp.expand_mul(subject.xreplace({unknown: part})) for part in parts if not part.is_infinite]
        level = next((item for item in levels if item.has(*spec.hyper) and not item.has(*spec.unknown)), None)
        if level is None:
            raise Blocked(extreme, f"it bounds {subject}, but no hyperparameter sets that end of the prior")
        equations.append((level.xreplace(after), extreme.merged(level, extreme)))
        moved |= level.free_symbols
    return equations, moved


def _with_named_sides(system: _System) -> _System:
    signs = {1: {"positive": True}, -1: {"negative": True}, 0: {}}
    rights = (right for _, right in system.equations.values())
    names = {right: sp.Dummy(real=True, **signs[strict_sign(right, system.domains)]) for right in rights}
    equations = {phi: (left, names[right]) for phi, (left, right) in system.equations.items()}
    return replace(system, equations=equations, meanings={name: right for right, name in names.items()})


def _solved(system: _System) -> tuple[Update, ...]:
    """The update that satisfies every equation."""
    before, domains = {new: old for old, new in system.after.items()}, system.domains
    no_data = {item: item.empty for item in system.statistics} | before

    def returns_the_prior(symbol: sp.Symbol, value: sp.Expr) -> bool:
        return _vanishes((value - symbol).xreplace(system.meanings).xreplace(no_data), system.spec.constants)

    solved = {system.after[old]: old for old in system.fixed}
    while left := [symbol for symbol in before if symbol not in solved]:
        unmoved = {new: value for new, value in solved.items() if value in system.after}
        equations = [(side.xreplace(unmoved), other) for side, other in system.equations.values()]
        found = solve_some(equations, Goal(left, domains, returns_the_prior))
        # With more hyperparameters than equations, the last one stays as it is.
        solved |= found or [(left[-1], before[left[-1]])]
    update = tuple(Update(before[symbol], symbol, value) for symbol, value in solved.items())
    for phi, (side, other) in system.equations.items():
        gap = side - other
        if not (_cancels(gap, update, domains) if system.meanings else _holds(gap, update, system)):
            raise Blocked(phi, "no update was found that gives it the coefficient that the data leave")
    return tuple(replace(step, value=step.value.xreplace(system.meanings)) for step in update)


def _holds(gap: sp.Expr, update: tuple[Update, ...], system: _System) -> bool:
    """Put in the newest value first: the equation that gave it then vanishes while it is still small."""
    for step in reversed(update):
        if gap.has(step.after):
            gap = gap.xreplace({step.after: step.value})
            if sp.count_ops(gap) < 80 and sp.expand_mul(gap) == 0:
                return True
    constants, sums = system.spec.constants, dict.fromkeys(system.statistics, Domain(sp.S.One, sp.oo))
    return _vanishes(gap, {**constants, **sums}) and is_zero(gap, constants)


def _cancels(gap: sp.Expr, update: tuple[Update, ...], domains: Domains) -> bool:
    """For values with roots, which grow unless the gap is reduced after each one is put in."""
    for step in reversed(update):
        if gap.has(step.after):
            gap = normal_form(gap.xreplace({step.after: step.value}), domains)
    return bool(gap == 0)


def _vanishes(expr: sp.Expr, domains: Domains) -> bool:
    """False if a point shows that the expression is not zero."""
    if has_arrays(expr):
        return True
    values = (value_at(expr, point) for point in sample_points(domains, 3))
    return all(value is None or abs(value) < 1e-18 for value in values) and not expr.has(sp.nan, sp.zoo, sp.I)


def _arranged(update: tuple[Update, ...], hyper: Domains) -> tuple[Update, ...]:
    """In the user's order where the dependence allows, with earlier results put in where that is shorter."""
    shortened: dict[sp.Symbol, Update] = {}
    for step in update:
        value = step.value
        for earlier in shortened.values():
            put_in = value.xreplace({earlier.after: earlier.value})
            if earlier.value == earlier.before or sp.count_ops(put_in) < sp.count_ops(value):
                value = put_in
        shortened[step.before] = Update(step.before, step.after, value)
    waiting, done = [shortened[symbol] for symbol in hyper], []
    while waiting:
        done.append(next(step for step in waiting if not step.value.has(*(other.after for other in waiting))))
        waiting.remove(done[-1])
    return tuple(done)
