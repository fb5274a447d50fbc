"""The three receivers of the 1968 report. Each takes a record in increments, and all reach the same ln l."""

from __future__ import annotations

import math
from collections.abc import Mapping
from copy import copy
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import sympy as sp
from flint import arb

from birdsall.api.comparison import Comparison
from birdsall.decisions import Threshold
from birdsall.derive.errors import AccuracyError, DataError, ModelError
from birdsall.derive.nodes import Indicator, renamed
from birdsall.derive.shapes.complex_numbers import joined, whole_name
from birdsall.numeric.distributions.density import plain_value
from birdsall.numeric.distributions.sampling.sampler import Sampler
from birdsall.numeric.distributions.stationary import Point, crossings
from birdsall.numeric.formulas.balls import precision
from birdsall.numeric.formulas.evaluate import enclose, evaluate
from birdsall.numeric.quadrature.plans.supplied import Supplied
from birdsall.numeric.simulation.records.scene import values_by_model

if TYPE_CHECKING:
    from birdsall.api.detector import Detector
    from birdsall.api.model import Model
    from birdsall.api.posterior import Posterior

__all__ = ["Adaptive", "FixedReference", "ThreePart"]

_CARRIED = sp.Dummy("carried", real=True)
_SPREADS = np.geomspace(0.5, 6, 96)  # of the deviates that give candidates: an outlier's root is far out
_NO_ROOT = 1e-3  # a gap in ln l that is too wide to blame on rounding


class _Root(NamedTuple):
    at: Point
    gain: arb
    error: float


def _log_likelihood(model: Model) -> sp.Expr:
    """ln f(X | unknowns) in the statistics: -oo where the data rule the unknowns out."""
    factorisation = model.derivation.factorisation
    assert factorisation is not None, "a detector's models have been factored"
    ends = (sp.Ge(end, s) if s.reduction == "max" else sp.Le(end, s) for end, s in factorisation.ends)
    return sp.Piecewise((factorisation.log_likelihood, sp.And(*ends)), (-sp.oo, True))


class _Receiver:
    """`record` is the primary processor's output: both hypotheses' statistics, whatever the receiver."""

    def __init__(self, detector: Detector) -> None:
        self.record = Comparison.before(detector)

    @property
    def count(self) -> int:
        """The number of rows so far."""
        return self.record.count

    def feed(self, data: Any) -> Self:
        """Take one increment, of any number of rows. If it is refused, the receiver is as it was."""
        self.record = self.record.update(data)
        return self

    def _require_formulas(self, figure: str) -> None:
        for label, side in self.record._sides.items():
            if arrays := [symbol.name for symbol in side.model.spec.domains if not symbol.is_commutative]:
                raise ModelError(f"{figure} is built for scalars, and {arrays[0]} is not one; use ThreePart")
            if side.formulas.log_prior.has(Supplied):
                raise ModelError(f"{figure} needs the {label} prior as a formula; use ThreePart")


class FixedReference(_Receiver):
    """Fig. 2: ln l at fixed values of the unknowns, corrected by how their densities have moved (Eq. 22).

    `reference` gives every unknown a value, as "psi" or "signal.psi". Any that the data allow will do.
    """

    def __init__(self, detector: Detector, reference: Mapping[str, Any]) -> None:
        super().__init__(detector)
        self._require_formulas("Fig. 2")
        sides = self.record._sides
        specs = {label: side.model.spec for label, side in sides.items()}
        self._reference = values_by_model(specs, reference, constants=False)
        self._names, conditional, moved = {}, {}, {}
        for label, side in sides.items():
            model, log_prior = side.model, side.formulas.log_prior
            if missing := [s.name for s in model.spec.unknown if s not in self._reference[label]]:
                raise ModelError(f"reference: give a value for {label}.{whole_name(missing[0])}")
            if log_prior.has(sp.DiracDelta):
                raise ModelError(f"the {label} prior has a point mass, and Eq. 22 needs a density")
            if not math.isfinite(evaluate(log_prior, side.inputs | self._reference[label])):
                raise ModelError(f"reference: the {label} prior's density is 0 or infinite there")
            symbols = (*model.spec.domains, *model.statistics)
            names = self._names[label] = {s: renamed(s, f"{s.name} ({label})") for s in symbols}
            conditional[label] = _log_likelihood(model).xreplace(names)
            moved[label] = (log_prior - model.log_posterior).xreplace(names)
        self._terms = {
            "conditional": conditional["signal"] - conditional["noise"],
            "signal": moved["signal"],
            "noise": -moved["noise"],
        }

    def _value(self, formula: sp.Expr) -> float:
        inputs: dict[sp.Symbol, Any] = {}
        for label, side in self.record._sides.items():
            own = side.inputs | self._reference[label]
            if not evaluate(Indicator(side.formulas.proper_when), own):
                raise DataError(f"the {label} model's improper prior needs more data")
            if evaluate(_log_likelihood(side.model), own) == -math.inf:
                raise DataError(f"the data rule out the {label} model's reference value: choose another")
            inputs |= {self._names[label][symbol]: value for symbol, value in own.items()}
        return float(evaluate(formula, inputs, self.record.detector.tolerance))

    @property
    def terms(self) -> dict[str, float]:
        """The inputs of the adder: ln l(X | psi, eta), ln h_0/h_T at psi, and ln g_T/g_0 at eta."""
        return {name: self._value(term) for name, term in self._terms.items()}

    @property
    def log_lr(self) -> float:
        """The sum of `terms`, taken before rounding, since they may be far larger than it."""
        return self._value(sp.Add(*self._terms.values()))


class Adaptive(_Receiver):
    """Fig. 3: for each increment, values psi* and eta* at which ln l(increment | psi*, eta*) is its gain.

    `reference` holds the latest values, by hypothesis. `increment` is that gain, and `log_lr` the gains' sum.
    """

    def __init__(self, detector: Detector) -> None:
        super().__init__(detector)
        self._require_formulas("Fig. 3")
        self._empty, self._samplers = self.record, {}
        for label, side in self.record._sides.items():
            spec, formulas = side.model.spec, side.formulas
            if spec.prior_key == "improper_prior":
                raise ModelError(f"the {label} prior is improper, so it has no density for Fig. 3 to keep")
            if spec.unknown and all(domain.integer for domain in spec.unknown.values()):
                raise ModelError(
                    f"the {label} model's unknowns are discrete, so in general an increment moves the"
                    " probability of every value, and Fig. 3 has none to choose; use another receiver"
                )
            given = {**spec.constants, **spec.hyper_after(formulas.after)}
            self._samplers[label] = Sampler(formulas.log_posterior, formulas.support, given, normalised=True)
        self._sums = dict.fromkeys(self._samplers, arb(0))
        self.reference: dict[str, dict[str, Any]] = {}
        self.increment = self.log_lr = 0.0

    def feed(self, data: Any) -> Self:
        alone = self._empty.update(data)
        record = self.record.merge(alone)
        roots = {label: self._root(label, alone._sides[label], side) for label, side in record._sides.items()}
        with precision(256):
            sums = {label: self._sums[label] + root.gain for label, root in roots.items()}
            log_lr = float(sums["signal"] - sums["noise"])
            increment = float(roots["signal"].gain - roots["noise"].gain)
        error = sum(root.error for root in roots.values())
        if error > record.detector.tolerance * max(1, abs(log_lr)):
            raise AccuracyError(
                f"float64 holds the stationary values only well enough for an error of {error:.1g} in ln l;"
                " feed shorter increments, or ask for a wider tolerance"
            )
        self.record, self._sums, self.log_lr, self.increment = record, sums, log_lr, increment
        self.reference = {label: joined({s.name: x for s, x in r.at.items()}) for label, r in roots.items()}
        return self

    def _root(self, label: str, alone: Posterior, after: Posterior) -> _Root:
        """By Eq. 14 the density stays as it was where the increment's likelihood equals its evidence."""
        model, allowed = after.model, after.tolerance / 2
        # Aiming at the whole evidence, less the gains so far, keeps the roots' errors from adding up.
        wanted = enclose(
            model.log_evidence - _CARRIED, after.inputs | {_CARRIED: self._sums[label]}, allowed / 100
        )
        if not wanted.is_finite():
            raise DataError(f"no value that the {label} prior allows could have produced these data")
        log_likelihood, inputs = _log_likelihood(model), alone.inputs

        def gap(point: Mapping[sp.Symbol, Any]) -> Any:
            return plain_value(log_likelihood, {**inputs, **point}) - float(wanted)

        best = _Root({}, arb(0), math.inf)
        for point in crossings(gap, self._candidates(label, after)) if model.spec.unknown else [{}]:
            gain = enclose(log_likelihood, inputs | point, 1e-15)
            with precision(256):
                root = _Root(point, gain.mid(), float(abs(gain - wanted).upper()))
            if (best := min(best, root, key=lambda each: each.error)).error <= allowed:
                break
        if best.error > _NO_ROOT:
            raise ModelError(
                f"no value of the {label} unknowns was found that keeps its density on these rows"
            )
        return best

    def _candidates(self, label: str, after: Posterior) -> dict[sp.Symbol, Any]:
        """The density falls where it was before and rises where it is after, so these straddle a root."""
        sampler, formulas, drawn = self._samplers[label], after.formulas, []
        normals = np.random.default_rng(0).standard_normal((len(_SPREADS), sampler.width))
        normals *= _SPREADS[:, None]
        for inputs in (self.record._sides[label].inputs, after.inputs):
            update = {step.after: evaluate(formulas.inline(step.after), inputs) for step in formulas.update}
            drawn.append(sampler(normals, {s: float(value) for s, value in (inputs | update).items()}))
        return {symbol: np.concatenate([each[symbol] for each in drawn]) for symbol in sampler.variables}


class ThreePart(_Receiver):
    """Fig. 4: a primary processor that knows no prior, a secondary one that applies them, and a comparator.

    Only `record` passes from the first to the second, so priors and thresholds can be chosen last.
    """

    @property
    def log_lr(self) -> float:
        """The secondary processor's output (Eq. 39)."""
        return self.record.log_lr

    def with_priors(self, signal: Any = None, noise: Any = None) -> ThreePart:
        """A receiver that has seen the same data, under priors as `Posterior.with_prior` takes them."""
        other = copy(self)
        other.record = self.record.with_priors(signal, noise)
        return other

    def decide(self, threshold: Threshold | float, seed: int | np.random.Generator | None = None) -> bool:
        """Open the comparator's gate: True for "signal". A bare number is a threshold on ln l."""
        rule = threshold if isinstance(threshold, Threshold) else Threshold(threshold)
        return bool(rule.decide(self.log_lr, seed))
