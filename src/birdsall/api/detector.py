"""The likelihood-ratio receiver for two hypotheses."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import sympy as sp
from numpy.typing import NDArray
from sympy.logic.boolalg import Boolean

from birdsall.api.model import Model, require_model, update_as_json
from birdsall.derive.errors import ModelError
from birdsall.derive.explain import explain_ratio
from birdsall.derive.language.keys import renamed_keys
from birdsall.derive.printing import as_json, as_latex, as_text, text
from birdsall.derive.records import Derivation, Ratio
from birdsall.derive.shapes.declarations import plain_value
from birdsall.derive.shapes.nodes import Size
from birdsall.derive.shapes.predictive import increment_of
from birdsall.derive.stages.ratio import likelihood_ratio
from birdsall.derive.statistics import fresh_name
from birdsall.display.steps import Steps
from birdsall.numeric.primary.readout import Readout
from birdsall.numeric.primary.state import State
from birdsall.numeric.shapes.primary import ArrayPrimary, primary_for
from birdsall.numeric.shapes.readout import ArrayReadout
from birdsall.secondary import arguments

if TYPE_CHECKING:
    from birdsall.api.comparison import Comparison
    from birdsall.decisions import Threshold
    from birdsall.proofs_checks.check import Report
    from birdsall.secondary.sweep import Sweep
    from birdsall.simulation import Roc

_DIVERGES = "the evidence under an improper prior diverges on these data: it needs {}"


def require_detector(given: Any) -> None:
    if not isinstance(given, Detector):
        raise ModelError(
            f"expected a Detector, not {type(given).__name__}: use birdsall.Detector(signal, noise)"
        )


def derivations_of(subject: Model | Detector) -> list[Derivation]:
    """A model's one, or a detector's two."""
    if isinstance(subject, Detector):
        return [subject.signal.derivation, subject.noise.derivation]
    if not isinstance(subject, Model):
        raise ModelError(f"expected a Model or a Detector, not {type(subject).__name__}: use birdsall.load")
    return [subject.derivation]


def _apart(noise: Model, signal: Model) -> Model:
    """The noise, with a name of its own for each dimension that it shares with the signal by name alone."""
    shared = [domain for column, domain in noise.spec.columns.items() if column.name in signal.symbols]
    tied = set().union(*(domain.free_symbols for domain in shared))
    sizes = [symbol.name for symbol in noise.spec.known if isinstance(symbol, Size) and symbol not in tied]
    taken = {*noise.symbols, *signal.symbols}
    names = {name: fresh_name(taken, f"{name}_0") for name in sizes if name in signal.symbols}
    return noise._with({"claim": None, **renamed_keys(noise.spec.source, names)}) if names else noise


class Detector:
    """ln l = ln f(X | signal) - ln f(X | noise), each averaged over its own prior (Eqs. 1-4).

    Every result is within `tolerance * max(1, |ln l|)` of the exact one, or AccuracyError is raised.

    >>> keys = dict(observed={"x": "(0, oo)"}, unknown={"r": "(0, oo)"}, prior="exp(-r)")
    >>> detector = Detector(Model(density="r**2*x*exp(-r*x)", **keys), Model(density="r*exp(-r*x)", **keys))
    >>> round(detector.log_lr({"x": [1.0, 2.0]}), 12)
    0.405465108108
    >>> detector.running([1.0, 2.0]).round(12)
    array([0.        , 0.40546511])
    """

    def __init__(self, signal: Model, noise: Model, tolerance: float = 1e-10) -> None:
        require_model(signal, "signal")
        require_model(noise, "noise")
        self.signal: Model = signal
        self.noise: Model = _apart(noise, signal)
        self.tolerance: float = arguments.tolerance(tolerance)
        self.ratio: Ratio = likelihood_ratio(signal.derivation, self.noise.derivation)
        self._noise_as_given = noise

    def __reduce__(self) -> tuple[Any, ...]:
        return Detector, (self.signal, self._noise_as_given, self.tolerance)

    @cached_property
    def _readout(self) -> Readout:
        ratio = self.ratio
        conditions: dict[Boolean, str] = {ratio.proper_when: _DIVERGES.format(text(ratio.proper_when))}
        for value, condition in ratio.log_lr.args if isinstance(ratio.log_lr, sp.Piecewise) else ():
            if value is sp.nan:
                conditions[~condition] = "neither hypothesis can produce these data, so they have no ratio"
        primary = primary_for(ratio.statistics, ratio.rows, ratio.values, ratio.constants)
        if isinstance(primary, ArrayPrimary):
            increment = increment_of(ratio, self.signal.derivation, self.noise.derivation)
            return ArrayReadout(primary, ratio.log_lr, conditions, self.tolerance, increment)
        primary.probe = ratio.log_lr
        return Readout(primary, ratio.log_lr, conditions, self.tolerance)

    def log_lr(self, data: Any) -> Any:
        """ln l of one record, or an array of it for a batch. The last axis is time."""
        return self._readout.each(data)

    def running(self, data: Any, start: State | None = None) -> NDArray[Any]:
        """ln l after every observation, in the shape of the data. `start` holds any earlier ones.

        It is NaN for as long as an improper prior's evidence still diverges.
        """
        return self._readout.running(data, self.empty if start is None else self._own(start))

    @property
    def empty(self) -> State:
        """The statistics of no data: where `add` begins, for a record that arrives in pieces."""
        return self._readout.primary.empty

    def add(self, state: State, data: Any) -> State:
        """The statistics after more rows, in one pass for both hypotheses."""
        return self._readout.primary.add(self._own(state), data)

    def log_lr_at(self, state: State) -> float:
        """ln l from the statistics that `add` gave."""
        return self._readout.at(self._own(state))

    def _own(self, state: Any) -> State:
        if not (isinstance(state, State) and set(self.ratio.statistics) <= state.values.keys()):
            raise ModelError("a state must come from this detector's `empty` or `add`")
        return state

    def roc(self, n: int | None = None, **options: Any) -> Roc:
        """The ROC for records of n rows, by seeded simulation, with intervals: see `birdsall.simulation.roc`."""
        from birdsall.simulation import roc

        return roc(self, n, **options)

    def threshold(self, pfa: float, n: int | None = None, **options: Any) -> Threshold:
        """The threshold on ln l that gives this false-alarm rate on records of n rows."""
        from birdsall.simulation import operating_point

        return operating_point(self, pfa, n, **options).threshold

    def check(self) -> Report:
        """Prove what was derived for the pair, and cross-check its kernels at 50 digits."""
        from birdsall.proofs_checks.check import check_pair

        return check_pair(self.ratio, self.signal.derivation, self.noise.derivation)

    def fit(self, data: Any) -> Comparison:
        """Both posteriors, to save, merge, or read under other priors."""
        from birdsall.api.comparison import Comparison

        return Comparison.before(self).update(data)

    def sweep(self, data: Any, /, **grid: Any) -> Sweep:
        """ln l at every combination of the given values of hyperparameters, from one pass over the data."""
        return self.fit(data).sweep(grid)

    def with_priors(self, signal: Any = None, noise: Any = None) -> Detector:
        """The same densities with other priors, each in any form that `Posterior.with_prior` takes."""
        return Detector(
            self.signal if signal is None else self.signal.with_prior(signal),
            self._noise_as_given if noise is None else self._noise_as_given.with_prior(noise),
            self.tolerance,
        )

    @cached_property
    def steps(self) -> Steps:
        return Steps(explain_ratio(self.ratio, self.signal.derivation, self.noise.derivation))

    def to_json(self) -> dict[str, Any]:
        """The formulas, as plain data."""
        ratio = self.ratio
        return {
            "signal": self.signal.to_json(),
            "noise": self.noise.to_json(),
            **update_as_json(ratio.statistics, ratio.update),
            "log_lr": text(ratio.named),
            "values": {
                symbol.name: plain_value(value, symbol.name) for symbol, value in ratio.values.items()
            },
            "steps": as_json(self.steps),
        }

    def to_latex(self) -> str:
        return as_latex(self.steps)

    def _repr_latex_(self) -> str:
        return self.steps._repr_latex_()

    def __str__(self) -> str:
        return as_text(self.steps)

    def __repr__(self) -> str:
        return f"<Detector {self.signal.name} against {self.noise.name}>"
