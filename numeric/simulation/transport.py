"""A density as a function of standard normal deviates, so that draws can be steered to rare events."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np
import sympy as sp
from scipy import special

from birdsall.derive.detection.recipe import Draw, recipe
from birdsall.derive.errors import AccuracyError
from birdsall.derive.nodes import LogIntegral
from birdsall.derive.records import Domains
from birdsall.numeric.formulas.evaluate import attempt
from birdsall.numeric.formulas.floats import float_function
from birdsall.numeric.formulas.program import inputs_of
from birdsall.numeric.quadrature.plans.charts import Chart
from birdsall.numeric.quadrature.plans.supplied import Supplied
from birdsall.numeric.simulation.inversion import Table, listed, refined
from birdsall.numeric.simulation.quantiles import FARTHEST, QUANTILES, Array

Inputs = Mapping[sp.Symbol, Any]

MASS_ERROR = 3e-4  # a table whose mass is further than this from 1 has missed something
# Ways to list whole numbers, tried in turn. The third has runs that grow, for a tail that falls as a power.
_RUNS = np.append(np.arange(4096.0), np.geomspace(4096, 2.0**52, 12288).round())
_LISTS = (np.arange(65.0), np.arange(1025.0), _RUNS, np.arange(2.0**18))
_BLOCK = 1 << 18  # cells in memory at a time
_U = sp.Dummy("u", real=True)


def plain_value(expr: sp.Expr, inputs: Inputs) -> Any:
    """A formula in float64, with no bound on its error."""
    if expr.has(LogIntegral):
        return attempt(expr, inputs, 1e-6)
    for index, node in enumerate(sp.ordered(expr.atoms(Supplied))):
        name, at = sp.Symbol(f"supplied {index}"), [plain_value(part, inputs) for part in node.args]
        expr, inputs = expr.xreplace({node: name}), {**inputs, name: node.function(*np.broadcast_arrays(*at))}
    symbols = inputs_of(expr)
    return float_function([expr], symbols).values(*(inputs[symbol] for symbol in symbols))[0]


class Transport:
    """Draws `variables` given other symbols. A density that is not `normalised` is scaled to mass 1.

    >>> from birdsall.derive.records import Domain
    >>> x = sp.Symbol("x", positive=True)
    >>> law = Transport(-x, {x: Domain(sp.S.Zero, sp.oo)}, {})
    >>> law(np.zeros((1, law.width)), {})[x].round(4)  # the median
    array([0.6931])
    """

    def __init__(
        self, log_density: sp.Expr, variables: Domains, given: Domains, normalised: bool = False
    ) -> None:
        self.variables = tuple(variables)
        self.chains = recipe(log_density, variables, given, QUANTILES, normalised)
        self.width = len(variables) + (len(self.chains) > 1)  # the last deviate picks the part of a mixture
        self._tables: dict[tuple[int, int], tuple[bytes, Table]] = {}

    @property
    def tabulated(self) -> list[Draw]:
        """The draws that no rule gives. Each needs a table for every set of parameters."""
        draws = (draw for chain in self.chains for draw in chain.draws)
        return [draw for draw in draws if draw.atom is None and (draw.match is None or draw.domain.integer)]

    def __call__(self, normals: Array, inputs: Inputs) -> dict[sp.Symbol, Array]:
        """The last axis of `normals` has length `width`. The inputs broadcast with the others."""
        normals, parts = np.clip(normals, -FARTHEST, FARTHEST), []
        with np.errstate(all="ignore"):
            for chain in self.chains:
                known = dict(inputs)
                for draw in chain.draws:
                    z = normals[..., self.variables.index(draw.variable)]
                    known[draw.variable] = np.broadcast_to(self._drawn(draw, z, known), z.shape)
                parts.append({variable: known[variable] for variable in self.variables})
            if len(parts) == 1:
                return parts[0]
            masses = np.broadcast_arrays(*(plain_value(chain.log_mass, inputs) for chain in self.chains))
        ends = np.cumsum(special.softmax(masses, axis=0), axis=0)
        reached = [special.ndtr(normals[..., -1]) <= end for end in ends[:-1]]
        return {v: np.select(reached, [part[v] for part in parts[:-1]], parts[-1][v]) for v in self.variables}

    def _drawn(self, draw: Draw, z: Array, inputs: Inputs) -> Any:
        if draw.atom is not None:
            return plain_value(draw.atom, inputs)
        if draw.match is not None and not draw.domain.integer:
            return _by_rule(draw, z, inputs)
        formulas = (draw.log_kernel, draw.log_mass, draw.domain.low, draw.domain.high)
        used = {
            symbol: np.asarray(inputs[symbol]) for symbol in inputs if any(f.has(symbol) for f in formulas)
        }
        shape = np.broadcast_shapes(*(array.shape for array in used.values()))
        # One row for each set of parameters, holding all the deviates that share it.
        size = math.prod(shape)
        order = np.argsort(np.broadcast_to(np.arange(size).reshape(shape), z.shape), axis=None, kind="stable")
        sets = {s: np.broadcast_to(a, shape).reshape(size, 1) if a.ndim else a[()] for s, a in used.items()}
        values = np.empty(z.size)
        values[order] = self._from_tables(draw, z.ravel()[order].reshape(size, -1), sets).ravel()
        return values.reshape(z.shape)

    def _from_tables(self, draw: Draw, z: Array, sets: Inputs) -> Array:
        values, waiting = np.empty(z.shape), np.arange(len(z))
        for way, cells in enumerate(map(len, _LISTS) if draw.domain.integer else [256]):
            missed = []
            for rows in np.array_split(waiting, math.ceil(len(waiting) * cells / _BLOCK)):
                inputs = _rows(sets, rows)
                table = self._table(draw, inputs, way)
                found = table.quantile(special.ndtr(z[rows]))
                whole = np.abs(table.mass.sum(axis=1) - 1) < MASS_ERROR
                if draw.domain.integer:
                    whole &= table.mass[:, -1] < 1e-18
                    found = np.floor(found)
                else:
                    found = plain_value(_charted(draw)[0], {**inputs, _U: found})
                values[rows] = found
                missed.append(rows[~whole])
            if not len(waiting := np.concatenate(missed)):
                return values
            if draw.match is not None:
                values[waiting] = _by_rule(draw, z[waiting], _rows(sets, waiting))
                return values
        place = ", ".join(f"{s} = {np.ravel(value)[0]:.6g}" for s, value in _rows(sets, waiting[:1]).items())
        raise AccuracyError(
            f"{draw.variable} cannot be simulated{' at ' * bool(place)}{place}: a table of its density"
            " does not have mass 1, so it has a spike too narrow or a tail too long to list"
        )

    def _table(self, draw: Draw, inputs: Inputs, way: int) -> Table:
        key = b"".join(np.asarray(value, float).tobytes() for value in inputs.values())
        if self._tables.get((id(draw), way), (None,))[0] != key:
            self._tables[id(draw), way] = key, _tabulate(draw, inputs, way)
        return self._tables[id(draw), way][1]


class PointTransport:
    """A prior that is a list of points, drawn by one deviate."""

    width, tabulated = 1, ()

    def __init__(self, log_prior: sp.Expr, points: Inputs) -> None:
        self._points, self._ends = points, np.cumsum(np.exp(plain_value(log_prior, points)))

    def __call__(self, normals: Array, inputs: Inputs) -> dict[sp.Symbol, Array]:
        chosen = np.searchsorted(self._ends, special.ndtr(normals[..., 0]) * self._ends[-1])
        return {symbol: column[chosen] for symbol, column in self._points.items()}


def _rows(sets: Inputs, rows: Array) -> dict[sp.Symbol, Any]:
    return {symbol: value[rows] if np.ndim(value) else value for symbol, value in sets.items()}


def _by_rule(draw: Draw, z: Array, inputs: Inputs) -> Any:
    assert draw.match is not None
    named = {**draw.match.parameters, **draw.match.constants}
    standard = QUANTILES[draw.match.rule.name](
        z, **{k.name: plain_value(v, inputs) for k, v in named.items()}
    )
    problem = draw.match.problem
    return plain_value(problem.original, {**inputs, problem.variable: standard})


@lru_cache(maxsize=64)
def _on_line(variable: sp.Symbol, low: sp.Expr, high: sp.Expr, log: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    chart = Chart(variable, low, high, _U)
    if chart.logarithmic:
        return chart.pull(variable), chart.pull(log) + chart.log_jacobian
    return sp.sinh(_U), log.xreplace({variable: sp.sinh(_U)}) + sp.log(sp.cosh(_U))


def _charted(draw: Draw) -> tuple[sp.Expr, sp.Expr]:
    """The variable and its log kernel, in a coordinate that covers the whole line on a logarithmic scale."""
    return _on_line(draw.variable, draw.domain.low, draw.domain.high, draw.log_kernel)


def _tabulate(draw: Draw, inputs: Inputs, way: int) -> Table:
    shape = np.broadcast_shapes((1, 1), *map(np.shape, inputs.values()))
    log_mass = np.broadcast_to(plain_value(draw.log_mass, inputs), shape)

    def log_density(kernel: sp.Expr, variable: sp.Symbol, at: Array) -> Array:
        logs = plain_value(kernel, {**inputs, variable: at}) - log_mass + np.zeros(at.shape)
        return np.where(np.isfinite(logs), logs, -np.inf)

    if not draw.domain.integer:
        return refined(lambda u: log_density(_charted(draw)[1], _U, u))
    low, high = (np.atleast_2d(plain_value(end, inputs)) for end in (draw.domain.low, draw.domain.high))
    return listed(partial(log_density, draw.log_kernel, draw.variable), low, high, _LISTS[way])
