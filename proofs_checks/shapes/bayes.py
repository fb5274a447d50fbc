"""Bayes' rule for a model with arrays: proved at every dimension if it can be, and checked at small ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import sympy as sp

from birdsall.derive.algebra.logs import split_log
from birdsall.derive.algebra.zero import is_zero
from birdsall.derive.errors import ModelError
from birdsall.derive.language.model import check_values
from birdsall.derive.nodes import LogIntegral, Statistic
from birdsall.derive.pipeline import derive
from birdsall.derive.records import Derivation, Domain
from birdsall.derive.shapes.domains import ArrayDomain, has_sign
from birdsall.derive.shapes.equations import is_definite
from birdsall.derive.shapes.expand import Expansion, entry_values, expanded_spec, scalar_symbols
from birdsall.derive.shapes.nodes import Array, is_complex, shape_of
from birdsall.derive.shapes.values import with_arrays
from birdsall.derive.shapes.words import entry_of, is_hermitian
from birdsall.derive.time_limit import TimeUp, time_limit
from birdsall.numeric.formulas.evaluate import evaluate
from birdsall.numeric.shapes.primary import primary_for
from birdsall.proofs_checks.outcome import Outcome, Task
from birdsall.proofs_checks.shapes.points import Example, described, exactly, small_sizes, totals, value_of

EXPANDED_SECONDS = 5.0
REFERENCE_DIGITS, KERNEL_DIGITS = 50, 10


class ArrayBayes:
    def __init__(self, derivation: Derivation) -> None:
        assert derivation.factorisation is not None and derivation.formulas is not None
        self.derivation, self.spec = derivation, derivation.spec
        self.factorisation, self.formulas = derivation.factorisation, derivation.formulas

    @cached_property
    def examples(self) -> list[Example]:
        return [Example(self.derivation, small_sizes(self.spec, step), step) for step in range(3)]

    def tasks(self) -> Iterator[Task]:
        spec, formulas, statistics = self.spec, self.formulas, self.factorisation.statistics
        likelihood = self.factorisation.log_likelihood
        one_row = likelihood.xreplace({item: item.term for item in statistics}) - split_log(
            spec.density, spec.domains
        )
        yield Task("factorisation", "the statistics give the density", partial(self._identity, [one_row]))
        bayes = formulas.inline(
            formulas.log_prior + likelihood - formulas.log_evidence - formulas.log_posterior
        )
        name = "Eqs. 14 and 15" if formulas.update else "Eqs. 26 and 35"
        yield Task(name, "prior x likelihood = evidence x posterior", partial(self._identity, [bayes]))
        if formulas.update:
            yield Task("two steps", "two updates equal one", lambda: self._identity(self._two_steps()))
            yield Task("domain", "the update stays in the domain", self._in_domain)
        yield Task(
            "Bayes in mpmath",
            "the same, from the model's own formulas, at dimensions 1 to 3",
            partial(self._compared, self._bayes, REFERENCE_DIGITS),
        )
        yield Task(
            "predictive",
            "it is the ratio of two evidences, at dimensions 1 to 3",
            partial(self._compared, self._predictive, REFERENCE_DIGITS),
        )
        yield Task(
            "array kernel",
            "they agree with mpmath, at dimensions 1 to 3",
            partial(self._compared, self._kernels, KERNEL_DIGITS),
        )
        yield Task("scalar engine", "it finds the same evidence, at the smallest dimension", self._as_scalars)
        if spec.claim:
            yield Task(
                "claim",
                "the claim holds",
                lambda: Outcome("undecided", "a claim can be checked only for a scalar model"),
            )

    def _identity(self, gaps: list[sp.Expr]) -> Outcome:
        domains = {
            **self.spec.domains,
            **{s: _range(s) for gap in gaps for s in gap.atoms(Statistic) if s.is_commutative},
        }
        if all(is_zero(gap, domains) for gap in gaps):
            return Outcome("proved", "at every dimension")
        for example in self.examples:
            given = example.exact | {
                _again(item): value
                for item, value in totals(example.statistics, example.constants, [example.next]).items()
            }
            for gap in gaps:
                entries = [Expansion(given)(gap)] if gap.is_commutative else Expansion(given)(gap)
                if any(
                    not abs(value_of(part, {})) <= 10**-REFERENCE_DIGITS
                    for entry in entries
                    for part in entry.as_real_imag()
                ):
                    return Outcome("failed", f"the two sides differ at {described(example.point)}")
        try:
            with time_limit(EXPANDED_SECONDS):
                if all(
                    self._is_zero_at(gap, small_sizes(self.spec, step, False))
                    for step in range(3)
                    for gap in gaps
                ):
                    return Outcome(
                        "proved at dimensions 1 to 3", "written out in scalars; it is not proved in general"
                    )
        except TimeUp:
            pass
        return Outcome("checked numerically", "at dimensions 1 to 3", REFERENCE_DIGITS)

    def _is_zero_at(self, gap: sp.Expr, sizes: dict[sp.Expr, int]) -> bool:
        stand_ins = {item: _stand_in(item) for item in gap.atoms(Statistic) if not item.is_commutative}
        given, became = scalar_symbols({**self.spec.domains, **dict(stand_ins.values())}, sizes)
        value = Expansion(given | {item: given[symbol] for item, (symbol, _) in stand_ins.items()})(gap)
        domains = {symbol: domain for own in became.values() for symbol, domain in own.items()}
        return all(is_zero(entry, domains) for entry in ([value] if gap.is_commutative else value))

    def _two_steps(self) -> list[sp.Expr]:
        once = {step.before: self.formulas.inline(step.value) for step in self.formulas.update}
        again = {item: _again(item) for item in self.factorisation.statistics}
        both = {item: item.merged(item, second) for item, second in again.items()}
        return [value.xreplace(once | again) - value.xreplace(both) for value in once.values()]

    def _in_domain(self) -> Outcome:
        signed, steps = has_sign(self.spec.domains), self.formulas.update

        def is_proved(value: sp.Expr, domain: Domain) -> bool:
            if getattr(domain, "kind", "") == "positive_definite":
                return is_definite(value, signed)
            ends = (
                (entry_of(value) - domain.low, domain.low, domain.has_low),
                (domain.high - entry_of(value), domain.high, domain.has_high),
            )
            return getattr(domain, "total", None) is None and all(
                end.is_infinite or signed(gap, not closed) for gap, end, closed in ends
            )

        if all(is_proved(self.formulas.inline(step.value), self.spec.hyper[step.before]) for step in steps):
            return Outcome("proved", "at every dimension")
        for example in self.examples:
            after = {
                step.before: evaluate(self.formulas.inline(step.value), example.computed) for step in steps
            }
            try:
                check_values(with_arrays(example.constants | after, self.spec.constants), self.spec.constants)
            except ModelError as error:
                return Outcome("failed", f"{error}, from {described(example.constants)}")
        return Outcome("checked numerically", "at dimensions 1 to 3")

    def _compared(self, pairs: Callable[[Example], Iterator[tuple[Any, Any]]], needed: int) -> Outcome:
        worst = 10.0 ** -(needed + 6)
        if self.formulas.log_evidence.has(LogIntegral):
            return Outcome("undecided", "the evidence holds a numerical integral")
        for example in self.examples:
            for found, wanted in pairs(example):
                if not (error := float(abs(found - wanted) / max(1, abs(wanted)))) <= 10.0**-needed:
                    return Outcome(
                        "failed", f"{float(found)!r} against {float(wanted)!r}, at {described(example.point)}"
                    )
                worst = max(worst, error)
        return Outcome("checked numerically", "at one point for each dimension", int(-math.log10(worst)))

    def _exact(self, formula: sp.Expr, example: Example) -> Any:
        return value_of(self.formulas.inline(formula), example.exact)

    def _bayes(self, example: Example) -> Iterator[tuple[Any, Any]]:
        spec, formulas = self.spec, self.formulas
        log_prior = (
            formulas.log_prior
            if spec.prior is None or spec.prior_key == "prior_kernel"
            else sp.log(spec.prior)
        )
        logs = (value_of(sp.log(spec.density), exactly(example.point | row)) for row in example.rows)
        yield (
            self._exact(formulas.log_evidence + formulas.log_posterior, example),
            sum(logs, self._exact(log_prior, example)),
        )

    def _predictive(self, example: Example) -> Iterator[tuple[Any, Any]]:
        more = example.exact | totals(example.statistics, example.constants, [*example.rows, example.next])
        evidence = self.formulas.inline(self.formulas.log_evidence)
        yield (
            self._exact(self.formulas.log_predictive, example),
            value_of(evidence, more) - self._exact(evidence, example),
        )

    def _kernels(self, example: Example) -> Iterator[tuple[Any, Any]]:
        for formula in (
            self.formulas.log_evidence,
            self.formulas.log_posterior,
            self.formulas.log_predictive,
        ):
            yield evaluate(self.formulas.inline(formula), example.computed), self._exact(formula, example)

    def _as_scalars(self) -> Outcome:
        """A second road to the normalisers: the scalar integral rules, on the model written out."""
        sizes = small_sizes(self.spec, 0, staggered=False)
        (small, given), example = expanded_spec(self.spec, sizes), Example(self.derivation, sizes, 0)
        other = derive(small)
        if other.factorisation is None or other.formulas is None:
            return Outcome("undecided", other.reason)
        values = entry_values(given, example.constants)
        columns = entry_values(given, {s: np.array([row[s] for row in example.rows]) for s in example.next})
        primary = primary_for(other.factorisation.statistics, other.factorisation.rows, values)
        state = primary.add(primary.empty, {symbol.name: column for symbol, column in columns.items()})
        found = evaluate(other.formulas.inline(other.formulas.log_evidence), {**values, **state.values})
        wanted = evaluate(self.formulas.inline(self.formulas.log_evidence), example.computed)
        if abs(found - wanted) > 2e-10 * max(1, abs(wanted)):
            return Outcome("failed", f"{found!r} against {wanted!r}, at {described(example.constants)}")
        return Outcome("checked numerically", f"at {described(sizes)}", KERNEL_DIGITS)


def _again(item: Statistic) -> Statistic:
    """The same statistic, of a second record."""
    return Statistic(f"{item.name}'", item.term, item.reduction, **item._assumptions_orig)


def _range(item: Statistic) -> Domain:
    return Domain(
        sp.S.Zero if item.is_nonnegative else -sp.oo,
        sp.oo,
        bool(item.is_nonnegative),
        integer=bool(item.is_integer),
    )


def _stand_in(item: Statistic) -> tuple[Array, ArrayDomain]:
    kind = "positive_definite" if is_hermitian(item) else "matrix"
    return Array(item.name, shape_of(item)), ArrayDomain(-sp.oo, sp.oo, kind=kind, complex=is_complex(item))
