"""The obligations that are inequalities: where the updated hyperparameters lie, and where the posterior does."""

from contextlib import suppress
from dataclasses import replace

import sympy as sp

from birdsall.derive.algebra.signs import is_nonnegative, is_positive, larger, smaller
from birdsall.derive.nodes import Statistic
from birdsall.derive.records import Domain, Domains, Spec
from birdsall.derive.statistics import statistic
from birdsall.proofs_checks.obligations.hypothesis import Hypothesis
from birdsall.proofs_checks.obligations.identity import attempt_proof
from birdsall.proofs_checks.obligations.scenes import Scene, listed
from birdsall.proofs_checks.outcome import Outcome
from birdsall.proofs_checks.reference.arithmetic import UNDEFINED, Number
from birdsall.proofs_checks.reference.points import Point, shown

TRIALS = 12  # values of the unknowns tried against each scene's rows


def update_stays_inside(side: Hypothesis) -> Outcome:
    examiner = side.examiner
    for before, after in side.after.items():
        domain = side.spec.hyper[before].xreplace(side.after)
        parts = (domain.low, after, domain.high)
        for scene in examiner.scenes:
            with suppress(*UNDEFINED):
                if _is_between(domain, *(examiner.value(part, scene) for part in parts)):
                    continue
            place = scene.described(*map(examiner.inline, parts))
            return Outcome("failed", f"{after} leaves {side.spec.hyper[before]} at {place}")
    if attempt_proof(lambda: all(_one_row_stays_inside(symbol, side) for symbol in side.after)):
        return Outcome("proved", "for one row, and so by induction for any record")
    return Outcome.held_at(len(examiner.scenes))


def _is_between(domain: Domain, low: Number, value: Number, high: Number) -> bool:
    above = low <= value if domain.has_low else low < value
    below = value <= high if domain.has_high else value < high
    return bool(above and below and not (domain.integer and value % 1))


def _one_row_stays_inside(symbol: sp.Symbol, side: Hypothesis) -> bool:
    """The room at each end is positive after a row, or else no less than it was before."""
    domain, domains = side.spec.hyper[symbol], {**side.spec.constants, **side.factorisation.rows}

    def moved(formula: sp.Expr) -> sp.Expr:
        return sp.S(side.examiner.inline(formula.xreplace(side.after)).xreplace(side.one_row))

    if isinstance(moved(symbol), sp.atan2):
        holds_pi = domain.high > sp.pi or (domain.high == sp.pi and domain.has_high)
        return bool(domain.low <= -sp.pi and holds_pi)
    for end, room, closed in (
        (domain.low, symbol - domain.low, domain.has_low),
        (domain.high, domain.high - symbol, domain.has_high),
    ):
        if end.is_infinite or (is_nonnegative if closed else is_positive)(moved(room), domains):
            continue
        if not is_nonnegative(sp.factor(moved(room) - room), domains):
            return False
    return not domain.integer or bool(moved(symbol).is_integer)


def support_is_right(side: Hypothesis) -> Outcome:
    """Unknowns are drawn from the prior's support and from the posterior's, and set against the rows."""
    examiner, unknown, support, tried = side.examiner, side.spec.unknown, side.formulas.inline_support, 0
    ends = sp.Tuple(*(end for domain in support.values() for end in (domain.low, domain.high)))
    for scene in examiner.scenes[5:]:
        values = scene.values(ends, examiner.calculator)
        given = scene.constants | {s: float(value) for s, value in values.items() if isinstance(s, Statistic)}
        for domains in (unknown, support) * (TRIALS if ends.free_symbols else 1):
            if (point := examiner.stage.sampler.point(domains, given, "moderate")) is None:
                continue
            if fault := _misplaced(point, scene, support, side):
                place = shown({symbol: point[symbol] for symbol in unknown})
                return Outcome("failed", f"{fault} {place}, after {listed(scene.rows)}")
            tried += 1
    expected = _plain_support(side.spec)
    if expected is not None and all(
        (support[s].low, support[s].high) == (domain.low, domain.high) for s, domain in expected.items()
    ):
        return Outcome("proved", "its ends are the prior's, or the extreme rows where those are nearer")
    return Outcome.held_at(tried)


def _misplaced(point: Point, scene: Scene, support: Domains, side: Hypothesis) -> str | None:
    spec, inside = side.spec, side.examiner.stage.sampler.is_inside
    if not all(inside(side.factorisation.rows, point | row) for row in scene.rows):
        return "valid rows are refused at"
    possible = inside(spec.unknown, point) and all(inside(spec.columns, point | row) for row in scene.rows)
    if possible == inside(support, point):
        return None
    return "it leaves out" if possible else "it takes in"


def _plain_support(spec: Spec) -> Domains | None:
    """The posterior's support, if each end that moves is simply an unknown."""
    support = dict(spec.unknown)
    for column, domain in spec.observed.items():
        if domain.high in support:
            own, top = support[domain.high], statistic(column, "max", {})
            support[domain.high] = replace(own, low=larger(own.low, top, {}))
        if domain.low in support:
            own, bottom = support[domain.low], statistic(column, "min", {})
            support[domain.low] = replace(own, high=smaller(own.high, bottom, {}))
        if any(end not in support and end.has(*support) for end in (domain.low, domain.high)):
            return None
    return support
