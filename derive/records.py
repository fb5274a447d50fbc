"""What the stages pass to one another. Nothing here does mathematics."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import sympy as sp
from sympy.logic.boolalg import Boolean

from birdsall.derive.nodes import Statistic

Verdict = Literal["conjugate", "reweighted", "none", "undecided"]
PriorKey = Literal["prior", "prior_kernel", "improper_prior"]
ROLES = ("known", "hyper", "covariates", "unknown", "observed")  # the tables that declare symbols


@dataclass(frozen=True)
class Domain:
    """A real interval or an integer range. The ends may be formulas in other symbols."""

    low: sp.Expr
    high: sp.Expr
    has_low: bool = False
    has_high: bool = False
    integer: bool = False
    labels: tuple[str, ...] = ()  # the names of the categories 0, 1, ...
    shape: tuple[sp.Expr, ...] = ()  # of a vector or a matrix, whose entries lie in the interval

    def __str__(self) -> str:
        return str(list(self.labels)) if self.labels else self.written(str)

    def written(self, show: Callable[[sp.Expr], str]) -> str:
        low, high = show(self.low), show(self.high)
        if self.integer:
            return f"{low}..{high}"
        return f"{'[' if self.has_low else '('}{low}, {high}{']' if self.has_high else ')'}"

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return set(self.low.free_symbols | self.high.free_symbols)

    def contains(self, value: sp.Expr) -> Boolean:
        """The condition that `value` lies between the ends, unevaluated. Being whole is not part of it."""
        sides = []
        if self.low != -sp.oo:
            sides.append((sp.Ge if self.has_low else sp.Gt)(value, self.low, evaluate=False))
        if self.high != sp.oo:
            sides.append((sp.Le if self.has_high else sp.Lt)(value, self.high, evaluate=False))
        return sp.And(*sides)

    def holds(self, value: sp.Expr) -> Boolean:
        """`contains`, with each comparison that SymPy can settle replaced by true or false."""
        sides = sp.And.make_args(self.contains(value))
        return sp.And(*(side.func(*side.args) for side in sides if side != sp.true))

    def listed(self, most: int) -> list[sp.Expr] | None:
        """The values of an integer range, if it has a fixed number of them and that is at most `most`."""
        if not self.integer:
            return None
        size = self.high - self.low + 1
        return [self.low + step for step in range(size)] if size.is_Integer and size <= most else None

    def xreplace(self, rule: Mapping[sp.Expr, sp.Expr]) -> Domain:
        return replace(self, low=sp.S(self.low.xreplace(rule)), high=sp.S(self.high.xreplace(rule)))


REAL = Domain(-sp.oo, sp.oo)
POSITIVE = Domain(sp.S.Zero, sp.oo)
NONNEGATIVE = Domain(sp.S.Zero, sp.oo, has_low=True)

# In each such mapping a symbol comes after those that its ends mention.
Domains = Mapping[sp.Symbol, Domain]


@dataclass(frozen=True)
class Spec:
    """One hypothesis, parsed. Each symbol carries the sign and wholeness that its domain implies."""

    name: str
    density: sp.Expr
    normalised: bool  # False if it was given as `likelihood`
    prior: sp.Expr | None
    prior_key: PriorKey | None
    observed: Domains
    covariates: Domains
    unknown: Domains
    known: Domains
    hyper: Domains
    values: Mapping[sp.Symbol, float]  # may be incomplete: they are needed only to compute
    claim: Mapping[str, Any]  # the [claim] table, still as text
    source: Mapping[str, Any]  # the keys as text and numbers: `Model(**source)` makes the model again

    @property
    def columns(self) -> Domains:
        return {**self.covariates, **self.observed}

    @property
    def constants(self) -> Domains:
        return {**self.known, **self.hyper}

    @property
    def domains(self) -> Domains:
        return {**self.known, **self.hyper, **self.covariates, **self.unknown, **self.observed}

    @property
    def holds_arrays(self) -> bool:
        return not all(symbol.is_commutative for symbol in self.domains)

    @property
    def exact_values(self) -> dict[sp.Symbol, sp.Rational]:
        """The values of the scalar constants, as the rationals that those doubles are."""
        return {symbol: sp.Rational(value) for symbol, value in self.values.items() if symbol.is_commutative}

    def hyper_after(self, after: Mapping[sp.Symbol, sp.Symbol]) -> Domains:
        """The domains of the hyperparameters, under their names after the data."""
        return {after[old]: domain.xreplace(after) for old, domain in self.hyper.items() if old in after}

    @property
    def digest(self) -> str:
        """SHA-256 of the model's keys, whatever their order or the file's layout and name."""
        keys = {key: value for key, value in self.source.items() if key not in ("name", "description")}
        return hashlib.sha256(json.dumps(keys, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Step:
    """One line of the argument: what was done, and the equations (left, right) that it gave."""

    title: str
    equations: tuple[tuple[sp.Expr | str, sp.Basic], ...] = ()
    note: str = ""


@dataclass(frozen=True)
class Factorisation:
    """ln f = log_base + the sum of phi * t over `terms`. It knows no prior."""

    log_base: sp.Expr  # ln h, of one row
    terms: tuple[tuple[sp.Expr, sp.Expr], ...]  # (phi of the unknowns, t of one row)
    statistics: tuple[Statistic, ...]  # all that a state keeps; the count comes first
    log_likelihood: sp.Expr  # of a record, in statistics, unknowns and known constants
    # Where a support moves: (an unknown, or a formula in several; a statistic). A maximum bounds it from
    # below and a minimum from above.
    ends: tuple[tuple[sp.Expr, Statistic], ...]
    rows: Domains  # what a valid row is; no end here mentions an unknown

    @property
    def count(self) -> Statistic:
        return self.statistics[0]


@dataclass(frozen=True)
class Update:
    """A hyperparameter, its name after the data, and its value, which may use earlier such names."""

    before: sp.Symbol
    after: sp.Symbol
    value: sp.Expr


def inlined(formula: sp.Basic, update: tuple[Update, ...]) -> Any:
    """The formula with each `after` name replaced by its value."""
    for step in reversed(update):
        # Building a loggamma takes Abs of its argument, which on a long one may never return.
        rule = {step.after: step.value}
        gammas = {
            node: node.args[0].xreplace(rule) for node in formula.atoms(sp.loggamma) if node.has(step.after)
        }
        formula = formula.xreplace(
            rule | {node: sp.loggamma(z, evaluate=False) for node, z in gammas.items()}
        )
    return formula


@dataclass(frozen=True)
class Formulas:
    """Bayes' rule for one hypothesis, in statistics, constants and the `after` names of the update."""

    update: tuple[Update, ...]  # empty where the prior has no hyperparameters to move
    log_prior: sp.Expr  # normalised, unless the prior is improper
    log_evidence: sp.Expr  # Eq. 15, or Eq. 35
    log_posterior: sp.Expr  # Eq. 14, or Eq. 26; normalised, and valid on `support`
    support: Domains  # of the posterior
    log_predictive: sp.Expr  # of one more row, which appears as the column symbols
    proper_when: Boolean = sp.true  # if this fails, the evidence diverges (improper priors only)

    @property
    def after(self) -> dict[sp.Symbol, sp.Symbol]:
        """Each hyperparameter's name after the data."""
        return {step.before: step.after for step in self.update}

    def inline(self, formula: sp.Basic) -> Any:
        """The formula with the `after` names written out, ready to evaluate."""
        return inlined(formula, self.update)

    @property
    def inline_support(self) -> Domains:
        """The posterior's support, with the `after` names written out."""
        written = {step.after: self.inline(step.after) for step in self.update}
        return {symbol: domain.xreplace(written) for symbol, domain in self.support.items()}


@dataclass(frozen=True)
class Family:
    """The natural conjugate prior of a density."""

    name: str | None  # its usual name, if it has one
    log_kernel: sp.Expr
    log_normaliser: sp.Expr  # ln of the kernel's integral: closed, or a LogIntegral
    hyper: Domains
    unknown: Domains  # its support
    default: Mapping[sp.Symbol, sp.Expr]  # a proper member, in known constants
    proper_when: Boolean | None  # within the domains of `hyper`; None: not determined
    only_there: bool = True  # False if members outside that region are not determined


@dataclass(frozen=True)
class Derivation:
    """All that was derived for one hypothesis."""

    spec: Spec  # with the natural prior and its default values filled in, if no prior was given
    verdict: Verdict
    reason: str  # the verdict, explained
    factorisation: Factorisation | None = None  # None if the density would not factor
    formulas: Formulas | None = None
    blocking_term: sp.Expr | None = None  # what would not factor, or what breaks the prior's closure
    natural: Family | None = None  # present if no prior was given


@dataclass(frozen=True)
class Ratio:
    """ln l for two hypotheses (Eqs. 19-23, 39). Constants that share a name get _1 (signal) or _0 (noise)."""

    statistics: tuple[Statistic, ...]  # those that `log_lr` needs, each once; the count comes first
    rows: Domains
    update: tuple[Update, ...]  # of both hypotheses
    named: sp.Expr  # ln l as a textbook prints it, with the `after` names
    log_lr: sp.Expr  # the same, written out and ready to evaluate
    proper_when: Boolean
    constants: Domains
    values: Mapping[sp.Symbol, float]
    # Each hypothesis's own constants, statistics and columns, mapped to the ones used here.
    signal_names: Mapping[sp.Symbol, sp.Expr]
    noise_names: Mapping[sp.Symbol, sp.Expr]
