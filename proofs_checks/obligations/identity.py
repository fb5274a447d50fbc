"""An identity is first attacked with numbers, and then proved."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import sympy as sp
from sympy.logic.boolalg import Boolean

from birdsall.derive.algebra.basis import reduced, relations
from birdsall.derive.algebra.separate import separate
from birdsall.derive.algebra.zero import is_zero
from birdsall.derive.errors import AccuracyError
from birdsall.derive.nodes import LogIntegral, Statistic
from birdsall.derive.records import Spec, Update, inlined
from birdsall.derive.statistics import count_statistic, statistic, total
from birdsall.derive.time_limit import TimeUp, time_limit
from birdsall.proofs_checks.obligations.scenes import Scene, Stage
from birdsall.proofs_checks.outcome import Outcome, digits_of, relative_gap
from birdsall.proofs_checks.reference.arithmetic import UNDEFINED, Number
from birdsall.proofs_checks.reference.integrator import DIGITS, Integrator
from birdsall.proofs_checks.reference.points import Spread

PROOF_SECONDS = 20.0

Pair = tuple[sp.Expr, sp.Expr]  # (the formula on trial, what it should equal)
Reference = Callable[[Scene], Number]  # what a formula should give, found in another way
Measure = Callable[[Scene], tuple[Number, Number]]  # (found, expected)

# The smallest scenes come first, so that a counterexample is small.
_PLAN: tuple[tuple[Spread, int], ...] = (
    *(("simple", size) for size in (1, 1, 2, 2, 3)),
    *(("moderate", size) for size in (1, 2, 3, 5, 9)),
)
_PLAN_AT_VALUES: tuple[tuple[Spread, int], ...] = tuple(("gentle", size) for size in (3, 4, 5, 6))


class Examiner:
    """Tries identities in one model's symbols: its constants, unknowns, statistics and updated names."""

    def __init__(self, spec: Spec, update: tuple[Update, ...] = (), proper_when: Boolean = sp.true) -> None:
        self.spec, self.update, self.proper_when = spec, update, proper_when
        self.stage, self.calculator = Stage(spec), Integrator()
        self.domains = {**spec.domains, **spec.hyper_after({step.before: step.after for step in update})}

    def inline(self, formula: sp.Basic) -> sp.Expr:
        return sp.S(inlined(sp.S(formula), self.update))

    def value(self, formula: sp.Basic, scene: Scene) -> Number:
        """Each updated name is computed once: written out, coupled updates make a formula enormous."""
        needed, steps = formula.free_symbols, list[Update]()
        for step in reversed(self.update):
            if step.after in needed:
                needed, steps = needed | step.value.free_symbols, [step, *steps]
        point = scene.values(sp.Tuple(*needed), self.calculator)
        for step in steps:
            point[step.after] = self.calculator.value(step.value, point)
        return self.calculator.value(formula, point)

    @cached_property
    def scenes(self) -> list[Scene]:
        return list(self.stage.scenes(_PLAN, self.is_proper))

    @cached_property
    def scenes_at_values(self) -> list[Scene]:
        return list(self.stage.scenes(_PLAN_AT_VALUES, self.is_proper, at_values=True))

    def lengthened(self, scene: Scene, size: int) -> Scene:
        """The scene with a record of that many rows, made by shuffling a few dozen."""
        pool = [*scene.rows, *self.stage.rows(scene.constants | scene.unknowns, "moderate", 40)]
        return replace(scene, rows=tuple(self.stage.sampler.source.choices(pool, k=size)))

    def is_proper(self, scene: Scene) -> bool:
        with suppress(*UNDEFINED):
            return bool(self.value(self.proper_when, scene))
        return False

    def holds(self, pairs: Sequence[Pair], how: str, proof: Callable[[], bool] | None = None) -> Outcome:
        """Proved, if no scene refutes the pairs and each difference reduces to zero."""
        tried = [self.compare(left, right) for left, right in pairs]
        if failure := next((outcome for outcome in tried if outcome.status == "failed"), None):
            return failure
        if attempt_proof(proof or (lambda: all(self.vanishes(left - right) for left, right in pairs))):
            return Outcome("proved", how)
        return min(tried, key=lambda outcome: outcome.digits or -1)

    def compare(self, left: sp.Expr, right: sp.Expr) -> Outcome:
        slow_terms = sp.S.Zero  # integrals that stand on both sides, and so need no quadrature
        if sp.Tuple(left, right, *(step.value for step in self.update)).has(LogIntegral):
            left, right = self.inline(left), self.inline(right)
            shared = set(sp.Add.make_args(left)) & set(sp.Add.make_args(right))
            slow_terms = sp.Add(*(term for term in shared if term.has(LogIntegral)))
        # A point mass has no value, so a smooth function stands for it on both sides.
        spikes = [
            spike for spike in sp.Tuple(left, right).atoms(sp.DiracDelta) if spike.has(*self.spec.unknown)
        ]
        smooth = {spike: sp.exp(spike.args[0]) for spike in spikes}
        left, right = (sp.S((side - slow_terms).xreplace(smooth)) for side in (left, right))
        slow = left.has(LogIntegral) or right.has(LogIntegral)
        # No rule says where such an integral converges, so it is tried at the model's own values.
        chosen = self.scenes_at_values if slow else self.scenes

        def measure(scene: Scene) -> tuple[Number, Number]:
            expected = self.value(right, scene)
            try:
                return self.value(left, scene), expected
            except UNDEFINED:
                return math.nan, expected

        return self._measured(measure, chosen, 1 if slow else len(chosen), left, right)

    def matches(
        self, formula: sp.Expr, reference: Reference, scenes: Iterable[Scene], *shown: sp.Basic
    ) -> Outcome:
        """The formula against a costly reference, at the first of the scenes where both have a value."""

        def measure(scene: Scene) -> tuple[Number, Number]:
            expected = reference(scene)
            return self.value(formula, scene), expected

        return self._measured(measure, scenes, 1, formula, *shown)

    def _measured(
        self, measure: Measure, scenes: Iterable[Scene], enough: int, *formulas: sp.Basic
    ) -> Outcome:
        """Compare (found, expected) at scenes, until `enough` of them have given an answer."""
        digits, why = [], "no point was found at which the formulas are defined"
        for scene in scenes:
            self.calculator.error = 0.0
            try:
                found, expected = measure(scene)
            except AccuracyError as error:
                why = str(error)
                continue
            except UNDEFINED:
                continue
            gap = relative_gap(found, expected)
            if not gap <= 10.0**-DIGITS + 10 * self.calculator.error:
                given, wanted = (self._shown(value, gap) for value in (found, expected))
                place = scene.described(*map(self.inline, formulas))
                return Outcome("failed", f"it gives {given}, not {wanted}, at {place}")
            digits.append(digits_of(max(gap, self.calculator.error), DIGITS))
            if len(digits) == enough:
                break
        if not digits:
            return Outcome("undecided", why)
        return Outcome("checked numerically", f"at {len(digits)} point(s), with mpmath", min(digits))

    def _shown(self, value: Number, gap: float) -> str:
        if math.isnan(value):
            return "no real value"
        mp = self.calculator.arithmetic.mp
        return str(mp.nstr(mp.mpf(value), max(10, digits_of(gap, DIGITS) + 4))).removesuffix(".0")

    def vanishes(self, expr: sp.Expr, constant_too: bool = True) -> bool:
        """True only if the expression is proved zero, or else free of the unknowns, coefficient by coefficient."""
        unknown = self.spec.unknown
        terms = separate(expr, unknown, self.domains)
        if not constant_too:
            terms.pop(sp.S.One, None)
        if all(map(self._is_zero, terms.values())):
            return True
        terms = reduced(terms, relations(list(terms), unknown, self.domains))
        if all(self._is_zero(value) for key, value in terms.items() if constant_too or key != 1):
            return True
        return constant_too and bool(terms.keys() - {1}) and self._is_zero(expr)

    def _is_zero(self, expr: sp.Expr) -> bool:
        """The newest name is written out first: most of a formula then cancels while it is still small."""
        for step in reversed(self.update):
            if sp.expand_mul(expr) == 0:
                return True
            expr = sp.S(expr.xreplace({step.after: step.value}))
        return sp.expand_mul(expr) == 0 or is_zero(expr, self.domains)

    def opened(self, formula: sp.Expr) -> sp.Expr:
        """The formula with each sum multiplied out, so that equal sums are written alike."""
        columns = self.spec.columns
        count = count_statistic(self.spec.domains)

        def open_up(item: Statistic) -> sp.Expr:
            term = self.opened(item.term)
            if item.reduction != "sum":
                return statistic(term, item.reduction, columns)
            parts = separate(term, columns, self.domains).items()
            return sp.Add(
                *(weight * total(function, columns, count, self.domains) for function, weight in parts)
            )

        return sp.S(formula.xreplace({item: open_up(item) for item in formula.atoms(Statistic)}))


def attempt_proof(proof: Callable[[], bool]) -> bool:
    """A proof that takes too long, or that SymPy cannot carry through, is no proof."""
    with (
        suppress(TimeUp, RecursionError, TypeError, ValueError, sp.PolynomialError),
        time_limit(PROOF_SECONDS),
    ):
        return proof()
    return False
