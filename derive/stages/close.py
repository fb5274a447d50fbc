"""Eq. 14: add the statistics to the prior's coefficients, and solve for the user's own hyperparameters."""

from dataclasses import dataclass, replace

import sympy as sp

from birdsall.derive.algebra.basis import reduced, relations
from birdsall.derive.algebra.logs import split_log
from birdsall.derive.algebra.points import sample_points, value_at
from birdsall.derive.algebra.separate import Terms, separate
from birdsall.derive.algebra.signs import is_positive
from birdsall.derive.algebra.solve import Equation, solve_some
from birdsall.derive.algebra.zero import is_zero, normal_form
from birdsall.derive.nodes import Indicator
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
    count, columns = factorisation.statistics[0], {**spec.known, **factorisation.rows}
    data = {phi: total(t, factorisation.rows, count, columns) for phi, t in factorisation.terms}
    if prior.keys() - data.keys() - {sp.S.One}:
        functions = [phi for phi in (*data, *prior) if not phi.has(Indicator, sp.DiracDelta)]
        prior = reduced(prior, relations(functions, spec.unknown, spec.domains))
    return Coefficients(log_prior, prior, data)


def close(spec: Spec, factorisation: Factorisation, basis: Coefficients) -> tuple[Update, ...]:
    """The update of every hyperparameter, or Blocked with a term that the prior's form cannot absorb."""
    after = after_names(spec.hyper, factorisation.statistics[0], spec.domains)
    domains = {**spec.domains, **{after[h]: domain.xreplace(after) for h, domain in spec.hyper.items()}}
    equations: dict[sp.Expr, Equation] = {}
    for phi in {**basis.data, **basis.prior}.keys() - {sp.S.One}:
        before, gain = basis.prior.get(phi, sp.S.Zero), basis.data.get(phi, sp.S.Zero)
        equations[phi] = (before.xreplace(after), before + gain)
    equations = {phi: equations[phi] for phi in sorted(equations, key=sp.default_sort_key)}
    for phi in basis.data:
        if not equations[phi][0].has(*after.values()):
            raise Blocked(phi, "the data multiply it, but no hyperparameter of the prior does")
    ends, moved = _end_equations(spec, factorisation, after)
    # A hyperparameter inside a function of the unknowns, or in an end that stays put, cannot move.
    held = set().union(
        *(phi.free_symbols for phi in equations), *(d.free_symbols for d in spec.unknown.values())
    )
    fixed = {after[h]: h for h in spec.hyper if h in held - moved}
    system = {other: (side, other) for side, other in ends} | equations
    try:
        update = _solved(system, {}, fixed, after, domains, spec, factorisation)
    except Blocked:
        # Equations that must be solved together, with roots, stay small only if their right sides are names.
        if not 2 < len(system) <= len(after) or not all(symbol.is_commutative for symbol in domains):
            raise
        names = {right: _name_for(right, domains) for _, right in system.values()}
        named = {phi: (left, names[right]) for phi, (left, right) in system.items()}
        meanings = {name: right for right, name in names.items()}
        update = _solved(named, meanings, fixed, after, domains, spec, factorisation)
    return _arranged(update, spec.hyper)


def _name_for(expr: sp.Expr, domains: Domains) -> sp.Symbol:
    signs = {"positive": is_positive(expr, domains) or None, "negative": is_positive(-expr, domains) or None}
    return sp.Dummy(real=True, **signs)


def _solved(
    system: dict[sp.Expr, Equation],
    meanings: dict[sp.Symbol, sp.Expr],
    fixed: dict[sp.Symbol, sp.Expr],
    after: dict[sp.Symbol, sp.Symbol],
    domains: Domains,
    spec: Spec,
    factorisation: Factorisation,
) -> tuple[Update, ...]:
    """The update that satisfies every equation. `meanings` holds what any names on their right sides stand for."""
    before = {new: old for old, new in after.items()}
    nothing = {item: item.empty for item in factorisation.statistics} | before

    def returns_the_prior(symbol: sp.Symbol, value: sp.Expr) -> bool:
        return _vanishes((value - symbol).xreplace(meanings).xreplace(nothing), spec.constants)

    solved = dict(fixed)
    while left := [symbol for symbol in after.values() if symbol not in solved]:
        still = {new: old for new, old in solved.items() if old in after}
        equations = [(side.xreplace(still), other) for side, other in system.values()]
        # With more hyperparameters than equations, the last one stays as it is.
        solved |= solve_some(equations, left, domains, returns_the_prior) or [(left[-1], before[left[-1]])]
    update = tuple(Update(before[symbol], symbol, value) for symbol, value in solved.items())
    for phi, (side, other) in system.items():
        gap = side - other
        if not (_cancels(gap, update, domains) if meanings else _holds(gap, update, spec, factorisation)):
            raise Blocked(phi, "no update was found that gives it the coefficient that the data leave")
    return tuple(replace(step, value=step.value.xreplace(meanings)) for step in update)


def _cancels(gap: sp.Expr, update: tuple[Update, ...], domains: Domains) -> bool:
    for step in reversed(update):
        if gap.has(step.after):
            gap = normal_form(gap.xreplace({step.after: step.value}), domains)
    return bool(gap == 0)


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


def _holds(gap: sp.Expr, update: tuple[Update, ...], spec: Spec, factorisation: Factorisation) -> bool:
    """Put in the newest value first: the equation that gave it then vanishes while it is still small."""
    sums = {item: Domain(sp.S.One, sp.oo) for item in factorisation.statistics}
    for step in reversed(update):
        if gap.has(step.after):
            gap = gap.xreplace({step.after: step.value})
            if sp.count_ops(gap) < 80 and sp.expand_mul(gap) == 0:
                return True
    return _vanishes(gap, {**spec.constants, **sums}) and is_zero(gap, spec.constants)


def _vanishes(expr: sp.Expr, domains: Domains) -> bool:
    """False if a point shows that the expression is not zero."""
    if has_arrays(expr):
        return True
    values = (value_at(expr, point) for point in sample_points(domains, 3))
    return all(value is None or abs(value) < 1e-18 for value in values) and not expr.has(sp.nan, sp.zoo, sp.I)
