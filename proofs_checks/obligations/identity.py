"""An identity is first attacked with numbers, and then proved."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property

import sympy as sp
from sympy.logic.boolalg import Boolean

from birdsall.derive.algebra.basis import reduced, relations
from birdsall.derive.algebra.separate import separate
from birdsall.derive.algebra.zero import is_zero
from birdsall.derive.errors import AccuracyError
from birdsall.derive.nodes import LogIntegral, Statistic
from birdsall.derive.records import Spec, Update
from birdsall.derive.statistics import count_statistic, statistic, total
from birdsall.derive.time_limit import TimeUp, time_limit
from birdsall.proofs_checks.outcome import Outcome
from birdsall.proofs_checks.reference.arithmetic import UNDEFINED, Number
from birdsall.proofs_checks.reference.integrator import DIGITS, Integrator
from birdsall.proofs_checks.reference.points import Spread
from birdsall.proofs_checks.obligations.scenes import Scene, Stage

PROOF_SECONDS = 8.0

Pair = tuple[sp.Expr, sp.Expr]  # (the formula on trial, what it should equal)
Measure = Callable[[Scene], tuple[Number, Number]]

# The smallest scenes come first, so that a counterexample is small.
_PLAN: tuple[tuple[Spread, int], ...] = (
    *(("simple", size) for size in (1, 1, 2, 2, 3)),
    *(("moderate", size) for size in (1, 2, 3, 5, 9)),
)


class Examiner:
    """Tries identities in one model's symbols: its constants, unknowns, statistics and updated names."""

    def __init__(self, spec: Spec, update: Sequence[Update] = (), proper_when: Boolean = sp.true) -> None:
        self.spec, self.update, self.proper_when = spec, update, proper_when
        self.stage, self.calculator = Stage(spec), Integrator()
        after = {step.before: step.after for step in update}
        self.domains = {**spec.domains, **{after[h]: spec.hyper[h].xreplace(after) for h in after if h in spec.hyper}}

    def inline(self, formula: sp.Basic) -> sp.Expr:
        for step in reversed(self.update):
            formula = sp.S(formula).xreplace({step.after: step.value})
        return sp.S(formula)

    @cached_property
    def scenes(self) -> list[Scene]:
        return self.proper(self.stage.scenes(_PLAN))

    @cached_property
    def scenes_at_values(self) -> list[Scene]:
        return self.proper(self.stage.scenes([("gentle", size) for size in (3, 4, 5, 6)], at_values=True))

    def proper(self, scenes: Iterable[Scene]) -> list[Scene]:
        def is_proper(scene: Scene) -> bool:
            with suppress(*UNDEFINED):
                return bool(scene.value(self.inline(self.proper_when), self.calculator))
            return False

        return [scene for scene in scenes if is_proper(scene)]

    def holds(self, pairs: Sequence[Pair], how: str, proof: Callable[[], bool] | None = None) -> Outcome:
        """Proved, if no scene refutes the pairs and each difference reduces to zero."""
        tried = [self.compare(left, right) for left, right in pairs]
        if failure := next((outcome for outcome in tried if outcome.status == "failed"), None):
            return failure
        if attempt_proof(proof or (lambda: all(self.vanishes(left - right) for left, right in pairs))):
            return Outcome("proved", how)
        return min(tried, key=lambda outcome: outcome.digits or -1)

    def compare(self, left: sp.Expr, right: sp.Expr, scenes: Sequence[Scene] | None = None) -> Outcome:
        left, right = self.inline(left), self.inline(right)
        if left.has(LogIntegral) and not (left - right).has(LogIntegral):  # it cancels, whatever its value
            nodes = left.atoms(LogIntegral) & right.atoms(LogIntegral)
            linear = {node: sp.S.Zero for node in nodes if node in sp.Add.make_args(left) or -node in sp.Add.make_args(left)}
            left, right = left.xreplace(linear), right.xreplace(linear)
        slow = left.has(LogIntegral) or right.has(LogIntegral)
        # A kernel may be improper at drawn hyperparameters, so it is tried at the model's own.
        at_values = slow or self.spec.prior_key == "prior_kernel" and not self._closed_everywhere(left, right)
        chosen = scenes if scenes is not None else self.scenes_at_values if at_values else self.scenes

        def measure(scene: Scene) -> tuple[Number, Number]:
            expected = scene.value(right, self.calculator)
            try:
                return scene.value(left, self.calculator), expected
            except UNDEFINED:
                return math.nan, expected

        return self.measured(measure, chosen, 1 if slow else len(chosen), left, right)

    def _closed_everywhere(self, *formulas: sp.Expr) -> bool:
        with suppress(*UNDEFINED):
            return all(math.isfinite(scene.value(f, self.calculator)) for scene in self.scenes for f in formulas)
        return False

    def measured(self, measure: Measure, scenes: Iterable[Scene], enough: int, *formulas: sp.Basic) -> Outcome:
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
                shown = [self._shown(value, gap) for value in (found, expected)]
                return Outcome("failed", f"it gives {shown[0]}, not {shown[1]}, at {scene.described(*formulas)}")
            digits.append(digits_of(max(gap, self.calculator.error), DIGITS))
            if len(digits) == enough:
                break
        if not digits:
            return Outcome("undecided", why)
        return Outcome("checked numerically", f"at {len(digits)} point(s), with mpmath", min(digits))

    def _shown(self, value: Number, gap: float) -> str:
        if value != value:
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
            return sp.Add(*(weight * total(function, columns, count, self.domains) for function, weight in parts))

        return sp.S(formula.xreplace({item: open_up(item) for item in formula.atoms(Statistic)}))


def attempt_proof(proof: Callable[[], bool]) -> bool:
    """A proof that takes too long, or that SymPy cannot carry through, is no proof."""
    with suppress(TimeUp, RecursionError, TypeError, ValueError, sp.PolynomialError), time_limit(PROOF_SECONDS):
        return proof()
    return False


def relative_gap(found: Number, expected: Number) -> float:
    return 0.0 if found == expected else float(abs(found - expected) / max(1, abs(expected)))


def digits_of(gap: float, most: int) -> int:
    """The digits of agreement that a relative gap stands for."""
    return most if gap == 0 else min(most, max(0, math.floor(-math.log10(gap)))) if math.isfinite(gap) else 0
