"""What an export holds, in no particular language: a state, and the quantities computed from it."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import sympy as sp
from sympy.logic.boolalg import Boolean

from birdsall.derive.algebra.signs import decide
from birdsall.derive.errors import ModelError
from birdsall.derive.nodes import Indicator, LogIntegral, Statistic
from birdsall.derive.printing import text
from birdsall.derive.records import Derivation, Domains, Factorisation, Formulas, Ratio, Spec, Update
from birdsall.derive.shapes.components import in_components
from birdsall.derive.stages.ratio import likelihood_ratio
from birdsall.derive.statistics import statistic, statistics_in

Names = Mapping[sp.Symbol, sp.Expr]


class NotExportable(ModelError):
    """The target cannot express this model."""


@dataclass(frozen=True)
class Quantity:
    """A function of the state, and of one more row if `of_row`. `shown` is its textbook form."""

    name: str
    summary: str
    formula: sp.Expr
    shown: sp.Expr
    of_row: bool = False


@dataclass(frozen=True)
class Hypothesis:
    """One model of a kernel. `names` maps its symbols to the kernel's; `suffix` ends its quantities' names."""

    derivation: Derivation
    names: Names
    suffix: str


@dataclass(frozen=True)
class Kernel:
    name: str
    hypotheses: tuple[Hypothesis, ...]
    constants: Domains
    values: Mapping[sp.Symbol, float]
    rows: Domains
    statistics: tuple[Statistic, ...]  # the count comes first
    update: tuple[Update, ...]
    quantities: tuple[Quantity, ...]

    @property
    def covariates(self) -> Domains:
        observed = {symbol.name for symbol in self.hypotheses[0].derivation.spec.observed}
        return {symbol: domain for symbol, domain in self.rows.items() if symbol.name not in observed}


@dataclass(frozen=True)
class Vector:
    """A test vector: a record, one more row, and the value of each quantity and updated hyperparameter."""

    rows: tuple[Mapping[sp.Symbol, float], ...]
    next_row: Mapping[sp.Symbol, float]
    expected: Mapping[str, float]  # by the quantity's name
    hyper: Mapping[sp.Symbol, float]


def kernel_of(model: Derivation, noise: Derivation | None = None) -> Kernel:
    """The kernel of one model, or of a signal model against a noise model."""
    model = _exportable(model)
    if noise is None:
        spec, (factorisation, formulas) = model.spec, _parts(model)
        side = Hypothesis(model, {}, "")
        rows, count = factorisation.rows, factorisation.count
        kernel = Kernel(spec.name, (side,), spec.constants, spec.values, rows, (count,), formulas.update, ())
        return _completed(kernel)
    noise = _exportable(noise)
    ratio = likelihood_ratio(model, noise)
    sides = (Hypothesis(model, ratio.signal_names, "_signal"), Hypothesis(noise, ratio.noise_names, "_noise"))
    name = _pair_name(model.spec, noise.spec)
    kernel = Kernel(
        name, sides, ratio.constants, ratio.values, ratio.rows, ratio.statistics, ratio.update, ()
    )
    return _completed(kernel, _log_lr(ratio))


def _parts(derivation: Derivation) -> tuple[Factorisation, Formulas]:
    if derivation.factorisation is None or derivation.formulas is None:
        name = derivation.spec.name
        raise NotExportable(f"{name} has no kernel: its verdict is {derivation.verdict}. {derivation.reason}")
    return derivation.factorisation, derivation.formulas


def _exportable(derivation: Derivation) -> Derivation:
    """The derivation with any arrays written out in components, unless it cannot be exported."""
    derivation = in_components(derivation)
    spec, (factorisation, formulas) = derivation.spec, _parts(derivation)
    parts = [*(item.term for item in factorisation.statistics), *(step.value for step in formulas.update)]
    used = sp.Tuple(formulas.log_evidence, formulas.log_predictive, *parts)
    if integrals := sorted(map(text, used.atoms(LogIntegral))):
        raise NotExportable(
            f"the evidence of {spec.name} needs a numerical integral, which an export cannot bound:"
            f" {integrals[0][:300]}; choose a prior with a closed form, or compute with birdsall itself"
        )
    if missing := [symbol.name for symbol in spec.constants if symbol not in spec.values]:
        raise ModelError(
            f"{spec.name} has no value for {', '.join(missing)}; a kernel needs one as its default and for"
            " its test vectors, so add it under `values` or use --set"
        )
    return derivation


def _pair_name(signal: Spec, noise: Spec) -> str:
    """appendix-b, from appendix-b-signal and appendix-b-noise."""
    shared = os.path.commonprefix([signal.name, noise.name])
    return shared[:-1] if len(shared) > 1 and not shared[-1].isalnum() else "detector"


def _where(condition: Boolean, value: sp.Expr, otherwise: sp.Expr) -> sp.Expr:
    return sp.Piecewise((value, condition), (otherwise, True))


def _log_lr(ratio: Ratio) -> Quantity:
    summary = "ln l, the log likelihood ratio of signal to noise"
    return Quantity("log_lr", summary, _where(ratio.proper_when, ratio.log_lr, sp.nan), ratio.named)


def _inside(side: Hypothesis, kernel: Kernel) -> Boolean:
    """The condition that a row which suits the kernel also lies in this model's own support."""
    conditions = []
    for column, domain in _parts(side.derivation)[0].rows.items():
        shared = column.xreplace(side.names)
        if domain.xreplace(side.names) != kernel.rows[shared]:
            inside = domain.xreplace(side.names).contains(shared)
            conditions.append(decide(inside, {**kernel.constants, **kernel.rows}))
    return sp.And(*conditions)


def _quantities(side: Hypothesis, kernel: Kernel) -> Iterator[Quantity]:
    formulas, inside = _parts(side.derivation)[1], _inside(side, kernel)
    strays = 0 if inside == sp.true else statistic(Indicator(~inside), "sum", kernel.rows)
    possible, proper = sp.Eq(strays, 0), formulas.inline(formulas.proper_when).xreplace(side.names)
    under = f", under {side.suffix[1:]}" if side.suffix else ""

    # Written out, the evidence shows the rewrites its pairs: loggamma(a + n) - loggamma(a).
    evidence = formulas.inline(formulas.log_evidence).xreplace(side.names)
    evidence = _where(possible, _where(proper, evidence, sp.nan), -sp.oo)
    shown = formulas.log_evidence.xreplace(side.names)
    yield Quantity(f"log_evidence{side.suffix}", f"ln f(X), the log evidence{under}", evidence, shown)

    shown = formulas.log_predictive.xreplace(side.names)
    predictive = _where(possible & proper, _where(inside, shown, -sp.oo), sp.nan)
    summary = f"ln f(row | X), the log predictive of one more row{under}"
    yield Quantity(f"log_predictive{side.suffix}", summary, predictive, shown, of_row=True)


def _completed(kernel: Kernel, *more: Quantity) -> Kernel:
    quantities = (*more, *(item for side in kernel.hypotheses for item in _quantities(side, kernel)))
    formulas = [*(item.formula for item in quantities), *(step.value for step in kernel.update)]
    return replace(kernel, quantities=quantities, statistics=statistics_in(kernel.statistics[0], *formulas))
