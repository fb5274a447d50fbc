"""The three receivers of the 1968 report. Each takes a record in increments, and all reach the same ln l."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import sympy as sp
from flint import arb

from birdsall.decisions import Threshold
from birdsall.derive.errors import AccuracyError, DataError, ModelError
from birdsall.derive.nodes import Indicator, renamed
from birdsall.derive.records import Formulas
from birdsall.derive.shapes.complex_numbers import joined, whole_name
from birdsall.numeric.formulas.balls import precision
from birdsall.numeric.formulas.evaluate import enclose, evaluate
from birdsall.numeric.primary.state import State
from birdsall.numeric.shapes.primary import primary_for
from birdsall.numeric.simulation.crossing import Point, crossings
from birdsall.numeric.simulation.law import Law, plain_value
from birdsall.numeric.simulation.scene import values_by_model

if TYPE_CHECKING:
    from birdsall.detector import Detector
    from birdsall.model import Model

__all__ = ["Adaptive", "FixedReference", "ThreePart"]

_CARRIED = sp.Dummy("carried", real=True)
_SPREADS = np.geomspace(0.5, 6, 96)  # of the deviates that give candidates: an outlier's root is far out
_NO_ROOT = 1e-3  # a gap in ln l that is too wide to blame on rounding


class _Root(NamedTuple):
    at: Point
    gain: arb
    error: float


class _Channel:
    """One hypothesis: its primary processor, and its formulas in the statistics."""

    def __init__(self, model: Model) -> None:
        factorisation, formulas = model.derivation.factorisation, model.derivation.formulas
        assert factorisation is not None and formulas is not None, "a detector's models have been derived"
        self.model, self.spec = model, model.spec
        self.formulas: Formulas = formulas
        self.primary = primary_for(
            model.statistics, factorisation.rows, self.spec.values, self.spec.constants
        )
        ends = (sp.Ge(end, s) if s.reduction == "max" else sp.Le(end, s) for end, s in factorisation.ends)
        self.log_likelihood = sp.Piecewise((factorisation.log_likelihood, sp.And(*ends)), (-sp.oo, True))

    def require_scalars(self, figure: str) -> None:
        if arrays := [symbol.name for symbol in self.spec.domains if not symbol.is_commutative]:
            raise ModelError(f"{figure} is built for scalars, and {arrays[0]} is not one; use ThreePart")

    def inputs(self, state: State) -> dict[sp.Symbol, Any]:
        return {**self.spec.values, **state.values}


class _Receiver:
    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        self._channels = {"signal": _Channel(detector.signal), "noise": _Channel(detector.noise)}
        self.states = {label: channel.primary.empty for label, channel in self._channels.items()}

    @property
    def count(self) -> int:
        """The number of rows so far."""
        return self.states["signal"].count

    def feed(self, data: Any) -> Self:
        """Take one increment, of any number of rows. If it is refused, the receiver is as it was."""
        increments = {label: c.primary.add(c.primary.empty, data) for label, c in self._channels.items()}
        states = {label: state.merge(increments[label]) for label, state in self.states.items()}
        self._adapt(increments, states)
        self.states = states
        return self

    def _adapt(self, increments: Mapping[str, State], states: Mapping[str, State]) -> None:
        """Only the adaptive receiver has more to do than to keep the statistics."""


class FixedReference(_Receiver):
    """Fig. 2: ln l at fixed values of the unknowns, corrected by how their densities have moved (Eq. 22).

    `reference` gives every unknown a value, as "psi" or "signal.psi". Any that the data allow will do.
    """

    def __init__(self, detector: Detector, reference: Mapping[str, Any]) -> None:
        super().__init__(detector)
        specs = {label: channel.spec for label, channel in self._channels.items()}
        self._reference = values_by_model(specs, reference, constants=False)
        self._names, parts = {}, {}
        for label, channel in self._channels.items():
            channel.require_scalars("Fig. 2")
            if missing := [s.name for s in channel.spec.unknown if s not in self._reference[label]]:
                raise ModelError(f"reference: give a value for {label}.{whole_name(missing[0])}")
            if channel.formulas.log_prior.has(sp.DiracDelta):
                raise ModelError(f"the {label} prior has a point mass, and Eq. 22 needs a density")
            symbols = (*channel.spec.domains, *channel.model.statistics)
            names = self._names[label] = {
                symbol: renamed(symbol, f"{symbol.name} ({label})") for symbol in symbols
            }
            moved = channel.formulas.log_prior - channel.model.log_posterior
            parts[label] = channel.log_likelihood.xreplace(names), moved.xreplace(names)
        self._terms = {
            "conditional": parts["signal"][0] - parts["noise"][0],
            "signal": parts["signal"][1],
            "noise": -parts["noise"][1],
        }
        for label, channel in self._channels.items():
            if not math.isfinite(evaluate(channel.formulas.log_prior, self._inputs_of(label))):
                raise ModelError(f"reference: the {label} prior's density is 0 or infinite there")

    def _inputs_of(self, label: str) -> dict[sp.Symbol, Any]:
        return self._channels[label].inputs(self.states[label]) | self._reference[label]

    def _value(self, formula: sp.Expr) -> float:
        inputs = {}
        for label, channel in self._channels.items():
            own = self._inputs_of(label)
            if not evaluate(Indicator(channel.formulas.proper_when), own):
                raise DataError(f"the {label} model's improper prior needs more data")
            if evaluate(channel.log_likelihood, own) == -math.inf:
                raise DataError(f"the data rule out the {label} model's reference value: choose another")
            inputs |= {self._names[label][symbol]: value for symbol, value in own.items()}
        return float(evaluate(formula, inputs, self.detector.tolerance))

    @property
    def terms(self) -> dict[str, float]:
        """The inputs of the adder: ln l(X | psi, eta), ln h_0/h_T at psi, and ln g_T/g_0 at eta."""
        return {name: self._value(term) for name, term in self._terms.items()}

    @property
    def log_lr(self) -> float:
        """The sum of `terms`, taken before rounding, since they may be far larger than it."""
        return self._value(sp.Add(*self._terms.values()))


class Adaptive(_Receiver):
    """Fig. 3: for each increment, values psi* and eta* at which ln l(increment | psi*, eta*) is the exact gain.

    `reference` holds the latest, by hypothesis, `increment` is that gain, and `log_lr` is the sum of the gains.
    """

    def __init__(self, detector: Detector) -> None:
        super().__init__(detector)
        self._laws = {}
        for label, channel in self._channels.items():
            spec, formulas = channel.spec, channel.formulas
            channel.require_scalars("Fig. 3")
            if spec.prior_key == "improper_prior":
                raise ModelError(
                    f"the {label} prior is improper, so it has no density for an increment to move"
                )
            if spec.unknown and all(domain.integer for domain in spec.unknown.values()):
                raise ModelError(
                    f"the {label} model's unknowns are discrete, so in general an increment moves the probability"
                    " of every value, and Fig. 3 has none to choose; use FixedReference or ThreePart"
                )
            after = {
                step.after: spec.hyper[step.before] for step in formulas.update if step.before in spec.hyper
            }
            self._laws[label] = Law(
                formulas.log_posterior, formulas.support, {**spec.constants, **after}, True
            )
        self._sums = dict.fromkeys(self._channels, arb(0))
        self.reference: dict[str, dict[str, Any]] = {}
        self.increment = self.log_lr = 0.0

    def _adapt(self, increments: Mapping[str, State], states: Mapping[str, State]) -> None:
        roots = {label: self._root(label, increments[label], states[label]) for label in states}
        with precision(256):
            sums = {label: self._sums[label] + root.gain for label, root in roots.items()}
            log_lr = float(sums["signal"] - sums["noise"])
            increment = float(roots["signal"].gain - roots["noise"].gain)
        if (error := sum(root.error for root in roots.values())) > self.detector.tolerance * max(
            1, abs(log_lr)
        ):
            raise AccuracyError(
                f"float64 holds the stationary values only well enough for an error of {error:.1g} in ln l;"
                " feed shorter increments, or ask for a wider tolerance"
            )
        self._sums, self.log_lr, self.increment = sums, log_lr, increment
        self.reference = {label: joined({s.name: x for s, x in r.at.items()}) for label, r in roots.items()}

    def _root(self, label: str, increment: State, after: State) -> _Root:
        """By Eq. 14 the density stays as it was where the increment's likelihood equals its evidence."""
        channel, allowed = self._channels[label], self.detector.tolerance / 2
        # Aiming at the whole record's evidence, less the gains so far, keeps the roots' errors from adding up.
        known = channel.inputs(after) | {_CARRIED: self._sums[label]}
        wanted = enclose(channel.model.log_evidence - _CARRIED, known, allowed / 100)
        if not wanted.is_finite():
            raise DataError(f"no value that the {label} prior allows could have produced these data")
        inputs = channel.inputs(increment)

        def gap(point: Mapping[sp.Symbol, Any]) -> Any:
            return plain_value(channel.log_likelihood, {**inputs, **point}) - float(wanted)

        best = _Root({}, arb(0), math.inf)
        for point in crossings(gap, self._candidates(label, after)) if channel.spec.unknown else [{}]:
            gain = enclose(channel.log_likelihood, inputs | point, 1e-15)
            with precision(256):
                root = _Root(point, gain.mid(), float(abs(gain - wanted).upper()))
            if (best := min(best, root, key=lambda each: each.error)).error <= allowed:
                break
        if best.error > _NO_ROOT:
            raise ModelError(
                f"no value of the {label} unknowns was found that keeps its density on these rows"
            )
        return best

    def _candidates(self, label: str, after: State) -> dict[sp.Symbol, Any]:
        """The density falls where it was before and rises where it is after, so these straddle a root."""
        channel, law = self._channels[label], self._laws[label]
        normals = _SPREADS[:, None] * np.random.default_rng(0).standard_normal((len(_SPREADS), law.width))
        drawn = []
        for state in (self.states[label], after):
            inputs = channel.inputs(state)
            update = {
                s.after: evaluate(channel.formulas.inline(s.after), inputs) for s in channel.formulas.update
            }
            drawn.append(law(normals, {symbol: float(value) for symbol, value in (inputs | update).items()}))
        return {symbol: np.concatenate([each[symbol] for each in drawn]) for symbol in law.variables}


class ThreePart(_Receiver):
    """Fig. 4: a primary processor that knows no prior, a secondary one that applies them, and a comparator.

    `states` is all that the primary processor passes on, so priors and thresholds can be chosen last.
    """

    @property
    def log_lr(self) -> float:
        """The secondary processor's output (Eq. 39)."""
        return self.detector.log_lr_of(self.states["signal"], self.states["noise"])

    def with_priors(
        self, signal: Mapping[str, Any] | None = None, noise: Mapping[str, Any] | None = None
    ) -> ThreePart:
        """A receiver that has seen the same data, under other priors: the keys of `Model.with_prior`."""
        other = ThreePart(self.detector.with_priors(signal, noise))
        for label, state in self.states.items():
            if state.values.keys() != other.states[label].values.keys():
                raise ModelError(f"the new {label} prior changes the statistics, so it needs the data again")
        other.states = dict(self.states)
        return other

    def decide(self, threshold: Threshold | float, seed: int | np.random.Generator | None = None) -> bool:
        """Open the comparator's gate: True for "signal". A bare number is a threshold on ln l."""
        rule = threshold if isinstance(threshold, Threshold) else Threshold(threshold)
        return bool(rule.decide(self.log_lr, seed))
