"""Quantiles of one variable from tables: one table for each set of its parameters."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from scipy.special import ndtr

from birdsall.derive.errors import AccuracyError
from birdsall.derive.nodes import LogIntegral
from birdsall.numeric.distributions.density import plain_value
from birdsall.numeric.distributions.sampling.recipe import Draw
from birdsall.numeric.distributions.sampling.standard import by_rule
from birdsall.numeric.distributions.tables import Aim, Table, attempt, located, tabulate
from birdsall.numeric.formulas.evaluate import Inputs, evaluate, input_shape
from birdsall.numeric.quadrature.line.integrand import Array

FINE, COARSE = 1e-6, 1e-4  # of a table's distribution function: it would take 1e12 or 1e8 draws to see them
MASS_ERROR = 3e-4  # a table whose mass is further than this from 1 has missed something
_DEEPEST = 1e-12  # the least tail that a table is asked to resolve
_LENGTHS = (64, 1024)  # of the plain lists of whole numbers, which are tried in turn
_CURVES, _STEPS, _LISTED = 1024, 128, 1 << 18  # tables at a time, and entries of lists
_MOST_ALONE = 16  # sets that a simulation may hand to Arb, which is a thousand times slower

# From sets of parameters, and the least tail that each will be asked for, to their tables.
Way = Callable[[Inputs, Array], "Table | _Listing"]


class _Listing:
    """The first whole numbers of the range, with their probabilities. It is sound where they hold all the mass."""

    def __init__(self, draw: Draw, length: int, sets: Inputs, least: Array) -> None:
        inputs = _rows(sets, np.s_[:, None])
        low, high = (plain_value(end, inputs) for end in (draw.domain.low, draw.domain.high))
        # One step past the end, so that a range which is listed in full ends with no mass.
        steps = np.arange(min(length, np.nan_to_num(np.max(high - low)) + 2))
        first = np.where(np.isinf(low), np.minimum(high + 2, length // 2) - length, low)
        self._first = np.broadcast_to(first, (len(least), 1))
        places = self._first + steps
        logs = plain_value(draw.log_kernel, {**inputs, draw.variable: places}) - plain_value(
            draw.log_mass, inputs
        )
        masses = np.where((places <= high) & np.isfinite(logs), np.exp(logs), 0.0)
        self._ends = np.cumsum(masses, axis=1)
        whole = (np.abs(self._ends[:, -1] - 1) < MASS_ERROR) & (masses[:, -1] < 1e-18)
        self.errors = np.where(whole, 0.0, np.inf)

    def quantile(self, chances: Array) -> Array:
        return np.asarray(self._first + located(self._ends, chances))


class _Kept(NamedTuple):
    key: bytes
    least: Array
    table: Table | _Listing


class Tabulated:
    """Each set of parameters takes the quickest way that can vouch for itself."""

    def __init__(self, draw: Draw, careful: bool) -> None:
        self._draw, self._careful, self._tolerance = draw, careful, FINE if careful else COARSE
        self._node = LogIntegral(draw.log_kernel, (draw.variable, draw.domain.low, draw.domain.high))
        # Plain doubles cannot be trusted with a posterior, whose terms may be huge and cancel.
        listed = draw.domain.integer and not careful
        self._lists = {partial(_Listing, draw, length): _LISTED // length for length in _LENGTHS if listed}
        self._kept: dict[Way, _Kept] = {}

    def __call__(self, z: Array, inputs: Inputs) -> Array:
        used = {symbol: inputs[symbol] for symbol in self._draw.parameters}
        if not (shape := input_shape(used)):
            return self._through(self._alone, used, z.reshape(1, -1)).reshape(z.shape)
        # One row for each set of parameters, holding all the deviates that share it.
        size = math.prod(shape)
        order = np.argsort(np.broadcast_to(np.arange(size).reshape(shape), z.shape), axis=None, kind="stable")
        sets = {
            s: np.broadcast_to(value, shape).ravel() if np.ndim(value) else value for s, value in used.items()
        }
        values = np.empty(z.size)
        values[order] = self._of_sets(z.ravel()[order].reshape(size, -1), sets).ravel()
        return values.reshape(z.shape)

    def _of_sets(self, z: Array, sets: Inputs) -> Array:
        draw, values = self._draw, np.full(z.shape, np.nan)
        ways: dict[Any, int] = dict(self._lists)
        if draw.match is None:
            ways[self._together] = _STEPS if draw.domain.integer else _CURVES
        waiting = np.arange(len(z))
        for way, at_once in ways.items():
            for start in range(0, waiting.size, at_once):
                rows = waiting[start : start + at_once]
                values[rows] = self._through(way, _rows(sets, rows), z[rows])
            waiting = waiting[np.isnan(values[waiting, 0])]
        if waiting.size and draw.match is not None:
            values[waiting] = by_rule(draw.match, z[waiting], _rows(sets, (waiting, None)), self._careful)
        elif waiting.size > _MOST_ALONE and not self._careful:
            raise self._refusal(_rows(sets, waiting[0]), "float64 cannot resolve its density")
        else:
            for row in waiting:
                values[row] = self._through(self._alone, _rows(sets, row), z[row, None])
        return values

    def _through(self, way: Way, sets: Inputs, z: Array) -> Array:
        """The quantiles, which are nan for each set whose table is not sound."""
        key = b"".join(np.asarray(value, float).tobytes() for value in sets.values())
        least, kept = np.clip(10 * ndtr(-np.abs(z).max(axis=1)), _DEEPEST, 1), self._kept.get(way)
        if kept is None or kept.key != key:
            kept = self._kept[way] = _Kept(key, least, way(sets, least))
        elif (least < kept.least).any():  # a table that is wanted twice will be wanted again
            least[:] = _DEEPEST
            kept = self._kept[way] = _Kept(key, least, way(sets, least))
        sound = kept.table.errors[:, None] <= self._tolerance
        return np.where(sound, kept.table.quantile(ndtr(z)) if sound.any() else z, np.nan)

    def _together(self, sets: Inputs, least: Array) -> Table:
        table = attempt(self._node, sets, Aim(self._tolerance, least))
        table.errors[self._misses_mass(table, sets)] = np.inf
        return table

    def _alone(self, inputs: Inputs, least: Array) -> Table:
        try:
            table = tabulate(self._node, inputs, Aim(self._tolerance, least))
        except AccuracyError as error:
            raise self._refusal(inputs, str(error)) from None
        if self._misses_mass(table, inputs).any():
            raise self._refusal(
                inputs, "a table of its density does not have mass 1, so it may have a hidden spike"
            )
        return table

    def _misses_mass(self, table: Table, inputs: Inputs) -> Array:
        log_mass, sound = self._draw.log_mass, table.errors <= self._tolerance
        if log_mass.has(LogIntegral) or not sound.any():  # the same rules would only agree with themselves
            return ~sound
        wanted, found = evaluate(log_mass, inputs, FINE), table.log_mass
        return np.asarray(np.abs(found.values - wanted) > MASS_ERROR + found.errors + FINE * np.abs(wanted))

    def _refusal(self, inputs: Inputs, reason: str) -> AccuracyError:
        place = ", ".join(f"{symbol} = {float(value):.6g}" for symbol, value in inputs.items())
        return AccuracyError(f"{self._draw.variable} cannot be drawn{' at ' * bool(place)}{place}: {reason}")


def _rows(sets: Inputs, rows: Any) -> dict[sp.Symbol, Any]:
    return {symbol: value[rows] if np.ndim(value) else value for symbol, value in sets.items()}
