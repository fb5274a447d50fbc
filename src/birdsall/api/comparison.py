"""One record under both hypotheses: all that is needed to choose the priors later (Eq. 39)."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import sympy as sp

from birdsall.api.detector import Detector, require_detector
from birdsall.api.posterior import Posterior
from birdsall.derive.algebra.logs import tidy
from birdsall.derive.errors import DataError, ModelError
from birdsall.derive.nodes import Statistic, renamed
from birdsall.display import comparison_text, pretty
from birdsall.numeric.formulas.evaluate import evaluate
from birdsall.numeric.primary.state import State
from birdsall.secondary import requirements
from birdsall.secondary.states.identity import carried, label

if TYPE_CHECKING:
    from birdsall.secondary.sweep import Sweep


@dataclass(frozen=True)
class Comparison:
    """A detector and each hypothesis's posterior. `Detector.fit` makes one.

    >>> from birdsall import Detector, Model
    >>> keys = dict(observed={"x": "(0, oo)"}, unknown={"r": "(0, oo)"}, prior="exp(-r)")
    >>> detector = Detector(Model(density="r**2*x*exp(-r*x)", **keys), Model(density="r*exp(-r*x)", **keys))
    >>> record = Comparison.before(detector).update({"x": [1.0, 2.0]})
    >>> round(record.log_lr, 6), round(record.with_priors(noise="r*exp(-r)").log_lr, 6)
    (0.405465, 0.693147)
    """

    detector: Detector
    signal: Posterior
    noise: Posterior

    def __str__(self) -> str:
        return comparison_text(self)

    _repr_pretty_ = pretty

    @classmethod
    def before(cls, detector: Detector) -> Comparison:
        """With no data yet."""
        require_detector(detector)
        return cls(
            detector, *(Posterior.before(m, detector.tolerance) for m in (detector.signal, detector.noise))
        )

    @classmethod
    def load(cls, detector: Detector, *paths: str | os.PathLike[str]) -> Comparison:
        """From saved statistics, merged if there are several. Any priors may be the detector's."""
        from birdsall.secondary.states.store import load

        return cls.before(detector)._at(**load(paths, {"signal": detector.signal, "noise": detector.noise}))

    @classmethod
    def from_summary(cls, detector: Detector, summary: Mapping[str, float]) -> Comparison:
        """From figures such as {"n": 10, "mean(x)": 1.58, "sd(x)": 1.23}."""
        from birdsall.secondary.states.summary import state_from

        models = (detector.signal, detector.noise)
        return cls.before(detector)._at(*(state_from(summary, *pair) for pair in (models, models[::-1])))

    def _at(self, signal: State, noise: State) -> Comparison:
        if signal.count != noise.count:
            raise DataError(f"the two states hold {signal.count} and {noise.count} rows, so not one record")
        return Comparison(self.detector, self.signal._at(signal), self.noise._at(noise))

    def update(self, data: Any) -> Comparison:
        """After more rows. Each must be possible under both hypotheses."""
        return Comparison(self.detector, self.signal.update(data), self.noise.update(data))

    def merge(self, other: Comparison) -> Comparison:
        if not isinstance(other, Comparison):
            raise ModelError(f"a comparison merges with another comparison, not with {type(other).__name__}")
        return Comparison(self.detector, self.signal.merge(other.signal), self.noise.merge(other.noise))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write both hypotheses' statistics to one file, exactly."""
        from birdsall.secondary.states.store import save

        save(path, {role: (side.model, side._state) for role, side in self._sides.items()})

    def with_priors(self, signal: Any = None, noise: Any = None) -> Comparison:
        """The same statistics under other priors, each in any form that `Posterior.with_prior` takes."""
        after = Comparison.before(self.detector.with_priors(signal, noise))
        pairs = ((self.signal, after.signal), (self.noise, after.noise))
        return after._at(*(carried(old._state, old.model, new.model) for old, new in pairs))

    def sweep(self, grid: Mapping[str, Any] | None = None, /, **more: Any) -> Sweep:
        """ln l at every combination of the given hyperparameters. A name that both have takes _1 or _0."""
        from birdsall.secondary.sweep import sweep_comparison

        return sweep_comparison(self, {**(grid or {}), **more})

    @property
    def _sides(self) -> dict[str, Posterior]:
        return {"signal": self.signal, "noise": self.noise}

    @property
    def count(self) -> int:
        return self.signal.count

    @property
    def undetermined(self) -> tuple[str, ...]:
        """The statistics that a summary left open. They may cancel from ln l."""
        return tuple(dict.fromkeys(self.signal.undetermined + self.noise.undetermined))

    def _formula(self) -> tuple[sp.Expr, dict[sp.Symbol, Any]]:
        """ln l and its inputs, as one formula: the two evidences may be far larger than their difference."""
        ratio, shared = self.detector.ratio, dict[str, Statistic]()
        constants = {"signal": ratio.signal_names, "noise": ratio.noise_names}
        evidences, inputs, possible = [], dict[sp.Symbol, Any](), []
        for role, side in self._sides.items():
            model, statistics = side.model, side._state.values
            names = {symbol: constants[role][symbol] for symbol in side.inputs if symbol not in statistics}
            for item in statistics:
                # One that both have gets one symbol, so that it can cancel; but a constant may differ by side.
                if item.is_commutative and item.term.free_symbols.isdisjoint(model.spec.known):
                    names[item] = shared.setdefault(label(item), item)
                else:
                    names[item] = renamed(item, f"{item.name} ({role})")
            inputs |= {names[symbol]: value for symbol, value in side.inputs.items()}
            evidences.append(model.log_evidence.xreplace(names))
            possible.append(requirements.is_possible(model, side._state, side.inputs))
        if not any(possible):
            raise DataError("neither hypothesis can produce these data, so they have no ratio")
        formula = evidences[0] - evidences[1] if all(possible) else sp.oo if possible[0] else -sp.oo
        if self.undetermined:
            formula = tidy(formula)
            requirements.require_determined(formula, State(inputs), "ln l")
        return formula, inputs

    @cached_property
    def log_lr(self) -> float:
        return float(evaluate(*self._formula(), self.detector.tolerance))
