"""Bayes' rule for a model with arrays: proved at every dimension if it can be, and checked at small ones."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import sympy as sp

from birdsall.derive.algebra.logs import split_log
from birdsall.derive.algebra.zero import is_zero
from birdsall.derive.errors import ModelError
from birdsall.derive.language.model import check_values
from birdsall.derive.nodes import LogIntegral, Statistic
from birdsall.derive.pipeline import derive
from birdsall.derive.records import NONNEGATIVE, REAL, Derivation, Domain, Domains
from birdsall.derive.shapes.domains import ArrayDomain, has_sign
from birdsall.derive.shapes.equations import is_definite
from birdsall.derive.shapes.expand import Expansion, entry_values, expanded_spec, scalar_symbols
from birdsall.derive.shapes.nodes import Array, is_complex, shape_of
from birdsall.derive.shapes.values import with_arrays
from birdsall.derive.shapes.words import entry_of, is_hermitian
from birdsall.derive.time_limit import TimeUp, time_limit
from birdsall.numeric.formulas.evaluate import evaluate
from birdsall.proofs_checks.obligations.kernels import PROMISED_DIGITS, TOLERANCE
from birdsall.proofs_checks.obligations.scenes import Later
from birdsall.proofs_checks.outcome import Outcome, Task, digits_of, relative_gap
from birdsall.proofs_checks.reference.integrator import DIGITS
from birdsall.proofs_checks.reference.points import shown
from birdsall.proofs_checks.shapes.examples import Example, by_kernels, mismatch
from birdsall.proofs_checks.shapes.points import exactly, small_sizes, value_of

EXPANDED_SECONDS = 5.0

Pairs = Iterator[tuple[Any, Any]]  # (found, wanted)


class ArrayBayes:
    def __init__(self, derivation: Derivation) -> None:
        assert derivation.factorisation is not None and derivation.formulas is not None
        self.derivation, self.spec = derivation, derivation.spec
        self.factorisation, self.formulas = derivation.factorisation, derivation.formulas

    @cached_property
    def examples(self) -> list[Example]:
        return [Example(self.derivation, small_sizes(self.spec, step), step) for step in range(3)]

    def tasks(self) -> Iterator[Task]:
        spec, formulas, likelihood = self.spec, self.formulas, self.factorisation.log_likelihood
        one_row = likelihood.xreplace({item: item.term for item in self.factorisation.statistics})
        factored = partial(self._identity, [one_row - split_log(spec.density, spec.domains)])
        yield Task("factorisation", "the statistics give the density", factored)
        gap = formulas.log_prior + likelihood - formulas.log_evidence - formulas.log_posterior
        bayes = partial(self._identity, [formulas.inline(gap)])
        name = "Eqs. 14 and 15" if formulas.update else "Eqs. 26 and 35"
        yield Task(name, "prior x likelihood = evidence x posterior", bayes)
        if formulas.update:
            yield Task("two steps", "two updates equal one", self._two_steps)
            yield Task("domain", "the update stays in the domain", self._in_domain)
        for name, statement, pairs, digits in (
            ("Bayes in mpmath", "the same, from the model's own formulas", self._bayes, DIGITS),
            ("predictive", "it is the ratio of two evidences", self._predictive, DIGITS),
            ("array kernel", "they agree with mpmath", self._kernels, PROMISED_DIGITS),
        ):
            yield Task(name, f"{statement}, at dimensions 1 to 3", partial(self._compared, pairs, digits))
        yield Task("scalar engine", "it finds the same evidence, at the smallest dimension", self._as_scalars)
        if spec.claim:
            undecided = partial(Outcome, "undecided", "a claim can be checked only for a scalar model")
            yield Task("claim", "the claim holds", undecided)

    def _identity(self, gaps: list[sp.Expr]) -> Outcome:
        """Whether each gap is zero: by the algebra of arrays, else at points, and then written out."""
        sums = {item: _range(item) for gap in gaps for item in gap.atoms(Statistic) if item.is_commutative}
        if all(is_zero(gap, {**self.spec.domains, **sums}) for gap in gaps):
            return Outcome("proved", "at every dimension")
        for example in self.examples:
            later = {Later.of(item): value for item, value in example.totals([example.next]).items()}
            expand = Expansion(example.exact | later)
            parts = (part for gap in gaps for entry in _entries(gap, expand) for part in entry.as_real_imag())
            if not all(abs(value_of(part, {})) <= 10**-DIGITS for part in parts):
                return Outcome("failed", f"the two sides differ at {shown(example.point)}")
        with suppress(TimeUp), time_limit(EXPANDED_SECONDS):
            small = [small_sizes(self.spec, step, staggered=False) for step in range(3)]
            if all(self._is_zero_at(gap, sizes) for sizes in small for gap in gaps):
                how = "written out in scalars; it is not proved in general"
                return Outcome("proved at dimensions 1 to 3", how)
        return Outcome("checked numerically", "at dimensions 1 to 3", DIGITS)

    def _is_zero_at(self, gap: sp.Expr, sizes: dict[sp.Expr, int]) -> bool:
        stand_ins = {item: _stand_in(item) for item in gap.atoms(Statistic) if not item.is_commutative}
        given, became = scalar_symbols({**self.spec.domains, **dict(stand_ins.values())}, sizes)
        expand = Expansion(given | {item: given[symbol] for item, (symbol, _) in stand_ins.items()})
        domains = {symbol: domain for own in became.values() for symbol, domain in own.items()}
        return all(is_zero(entry, domains) for entry in _entries(gap, expand))

    @cached_property
    def _updated(self) -> dict[sp.Symbol, sp.Expr]:
        return {step.before: self.formulas.inline(step.value) for step in self.formulas.update}

    def _two_steps(self) -> Outcome:
        once, later = self._updated, {item: Later.of(item) for item in self.factorisation.statistics}
        both = {item: item.merged(item, second) for item, second in later.items()}
        return self._identity(
            [value.xreplace(once | later) - value.xreplace(both) for value in once.values()]
        )

    def _in_domain(self) -> Outcome:
        spec, updated = self.spec, self._updated
        if all(
            _stays_in(spec.hyper[s].xreplace(updated), value, spec.domains) for s, value in updated.items()
        ):
            return Outcome("proved", "at every dimension")
        for example in self.examples:
            after = {symbol: evaluate(value, example.computed) for symbol, value in updated.items()}
            try:
                check_values(with_arrays(example.constants | after, spec.constants), spec.constants)
            except ModelError as error:
                return Outcome("failed", f"{error}, from {shown(example.constants)}")
        return Outcome("checked numerically", "at dimensions 1 to 3")

    def _compared(self, pairs: Callable[[Example], Pairs], needed: int) -> Outcome:
        if self.formulas.log_evidence.has(LogIntegral):
            return Outcome("undecided", "the evidence holds a numerical integral")
        worst = 0.0
        for example in self.examples:
            for found, wanted in pairs(example):
                if not (gap := relative_gap(found, wanted)) <= 10.0**-needed:
                    return mismatch(found, wanted, example.point)
                worst = max(worst, gap)
        return Outcome("checked numerically", "at one point for each dimension", digits_of(worst, needed + 6))

    def _exact(self, formula: sp.Expr, example: Example) -> Any:
        return value_of(self.formulas.inline(formula), example.exact)

    def _bayes(self, example: Example) -> Pairs:
        spec, formulas = self.spec, self.formulas
        as_written = spec.prior is not None and spec.prior_key != "prior_kernel"
        log_prior = self._exact(sp.log(spec.prior) if as_written else formulas.log_prior, example)
        logs = (value_of(sp.log(spec.density), exactly(example.point | row)) for row in example.rows)
        yield self._exact(formulas.log_evidence + formulas.log_posterior, example), sum(logs, log_prior)

    def _predictive(self, example: Example) -> Pairs:
        evidence = self.formulas.inline(self.formulas.log_evidence)
        after = value_of(evidence, example.exact | example.totals([*example.rows, example.next]))
        yield self._exact(self.formulas.log_predictive, example), after - self._exact(evidence, example)

    def _kernels(self, example: Example) -> Pairs:
        formulas = self.formulas
        for formula in (formulas.log_evidence, formulas.log_posterior, formulas.log_predictive):
            yield evaluate(formulas.inline(formula), example.computed), self._exact(formula, example)

    def _as_scalars(self) -> Outcome:
        """A second road to the normalisers: the scalar integral rules, on the model written out."""
        sizes = small_sizes(self.spec, 0, staggered=False)
        (small, given), example = expanded_spec(self.spec, sizes), Example(self.derivation, sizes, 0)
        other = derive(small)
        if other.factorisation is None or other.formulas is None:
            return Outcome("undecided", other.reason)
        rows = [entry_values(given, row) for row in example.rows]
        inputs = by_kernels(other.factorisation, entry_values(given, example.constants), rows)
        found = evaluate(other.formulas.inline(other.formulas.log_evidence), inputs)
        wanted = evaluate(self.formulas.inline(self.formulas.log_evidence), example.computed)
        if not relative_gap(found, wanted) <= 2 * TOLERANCE:  # each may be off by the tolerance
            return mismatch(found, wanted, example.constants)
        return Outcome("checked numerically", f"at {shown(sizes)}", PROMISED_DIGITS)


def _entries(formula: sp.Expr, expand: Expansion) -> list[sp.Expr]:
    return [expand(formula)] if formula.is_commutative else list(expand(formula))


def _stays_in(domain: Domain, value: sp.Expr, domains: Domains) -> bool:
    """True only with a proof."""
    signed, entry = has_sign(domains), entry_of(value)
    if isinstance(domain, ArrayDomain) and domain.kind == "positive_definite":
        return is_definite(value, signed)
    if isinstance(domain, ArrayDomain) and domain.total is not None:
        return False
    above = domain.low.is_infinite or signed(entry - domain.low, not domain.has_low)
    below = domain.high.is_infinite or signed(domain.high - entry, not domain.has_high)
    return above and below and (not domain.integer or bool(entry.is_integer))


def _range(item: Statistic) -> Domain:
    return replace(NONNEGATIVE if item.is_nonnegative else REAL, integer=bool(item.is_integer))


def _stand_in(item: Statistic) -> tuple[Array, ArrayDomain]:
    kind = "positive_definite" if is_hermitian(item) else "matrix"
    return Array(item.name, shape_of(item)), ArrayDomain(-sp.oo, sp.oo, kind=kind, complex=is_complex(item))
