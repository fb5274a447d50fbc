"""What must hold before a model's formulas can be given numbers."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import sympy as sp
from flint import arb

from birdsall.derive.errors import DataError, ModelError
from birdsall.derive.nodes import Indicator, Statistic
from birdsall.derive.printing import text
from birdsall.derive.shapes.nodes import Size
from birdsall.numeric.formulas.evaluate import enclose, evaluate
from birdsall.numeric.primary.columns import align, read_columns
from birdsall.numeric.primary.processor import Primary
from birdsall.numeric.primary.state import State
from birdsall.numeric.primary.support import checked_doubles, limits_of

if TYPE_CHECKING:
    from birdsall.api.model import Model

_PRIMARIES: WeakKeyDictionary[Model, Primary] = WeakKeyDictionary()


def primary_of(model: Model) -> Primary:
    """The model's primary processor, which is built once."""
    if model not in _PRIMARIES:
        statistics, spec, rows = model.statistics, model.spec, model._factorisation.rows
        if missing := [s.name for s in spec.constants if s not in spec.values and not isinstance(s, Size)]:
            raise ModelError(f"no value was given for {', '.join(missing)}: add it under `values`")
        if not model.spec.holds_arrays:
            _PRIMARIES[model] = Primary(statistics, rows, spec.values, probe=model.log_evidence)
        else:
            from birdsall.numeric.shapes.primary import primary_for

            _PRIMARIES[model] = primary_for(statistics, rows, spec.values, spec.constants)
    return _PRIMARIES[model]


def open_statistics(state: State) -> list[Statistic]:
    return [item for item, ball in state.values.items() if isinstance(ball, arb) and ball.is_nan()]


def require_determined(formula: sp.Basic, state: State, what: str) -> None:
    if needed := [item.name for item in open_statistics(state) if item in formula.free_symbols]:
        raise DataError(f"the summary does not determine {what}: that also needs {', '.join(needed)}")


def is_possible(model: Model, state: State, inputs: Mapping[sp.Symbol, Any]) -> bool:
    """Whether the evidence is above zero. It is a ModelError if an improper prior leaves it infinite."""
    formulas, factorisation = model._formulas, model._factorisation
    if (proper := formulas.inline(formulas.proper_when)) != sp.true:
        require_determined(proper, state, "whether the posterior is proper")
        if not evaluate(Indicator(proper), inputs):
            raise ModelError(
                f"the evidence under the improper prior diverges on these data: it needs {text(proper)}"
            )
    unknown, prior = model.spec.unknown, model.spec.prior
    if state.count == 0 or prior is None:
        return True
    atoms = prior.has(sp.DiracDelta) or hasattr(model, "points") or any(d.integer for d in unknown.values())
    if not (atoms or factorisation.ends or factorisation.log_likelihood.has(Indicator)):
        return True
    for domain in formulas.support.values():
        room = formulas.inline(domain.high - domain.low)
        if room.has(Statistic) and not room.has(*unknown, *open_statistics(state)):
            size = enclose(room, inputs, 0.1, 0.0)
            if size < 0 or (size == 0 and not atoms):
                return False
    # The terms that the unknowns do not touch are no part of the question, and a summary may lack them.
    terms = sp.Add.make_args(formulas.inline(formulas.log_evidence))
    log_mass = sp.Add(*(term for term in terms if term.free_symbols.isdisjoint(open_statistics(state))))
    return float(enclose(log_mass, inputs, 1e-3)) != -math.inf


def require_covariates(model: Model, row: Any) -> None:
    """An observation outside its domain has density 0, but a covariate outside its own is a mistake."""
    if (spec := model.spec).covariates:
        columns = read_columns(row, [symbol.name for symbol in spec.covariates])
        checked_doubles(limits_of(spec.covariates, spec.values), spec.values, align(columns))
