"""Random draws from any density, one variable at a time, each given those before it.

Unlike simulation.transport, which trades care for speed, this holds however narrow the density is.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from birdsall.derive.errors import ModelError
from birdsall.derive.integrals.match import Match, matches, problem_of
from birdsall.derive.nodes import Indicator, LogIntegral, LogSumExp
from birdsall.derive.printing import text
from birdsall.derive.records import Domain, Domains
from birdsall.numeric.distributions.parts import Part, first_marginal, integrated, parts_of
from birdsall.numeric.distributions.tables import attempt, tabulate
from birdsall.numeric.formulas.evaluate import evaluate
from birdsall.numeric.formulas.floats import float_function
from birdsall.numeric.formulas.program import inputs_of
from birdsall.numeric.quadrature.integrate import Inputs, shape_of
from birdsall.numeric.quadrature.line.integrand import Array
from birdsall.numeric.quadrature.plans.plan import Limit, components
from birdsall.numeric.quadrature.plans.supplied import Supplied

TOLERANCE = 1e-6  # of a tabulated distribution function: it would take 1e12 draws to see it
RECORDS = 1024  # tables at a time


def sample(
    log_density: sp.Expr,
    domains: Domains,
    inputs: Inputs,
    size: int | Sequence[int],
    seed: Any = None,
    given: Domains | None = None,
) -> dict[sp.Symbol, Array]:
    """Independent draws of the variables in `domains`, as arrays of doubles of shape `size`.

    The density need not be normalised. `inputs` holds the other symbols' values, which broadcast against
    `size`, and `given` their domains, which help to find closed forms. `seed` may be a Generator.

    >>> x, rate = sp.symbols("x rate", positive=True)
    >>> draws = sample(-rate * x, {x: Domain(sp.S.Zero, sp.oo)}, {rate: np.array([[1.0], [5.0]])}, (2, 9999), 0)
    >>> draws[x].mean(axis=1).round(1)
    array([1. , 0.2])
    """
    shape = (size,) if isinstance(size, (int, np.integer)) else tuple(size)
    needed = log_density.free_symbols.union(*(domain.free_symbols for domain in domains.values()))
    inputs = {symbol: value for symbol, value in inputs.items() if symbol in needed and symbol not in domains}
    records = shape_of(inputs)
    flat = {s: np.broadcast_to(v, records).ravel() if shape_of({s: v}) else v for s, v in inputs.items()}
    owners = np.broadcast_to(np.arange(math.prod(records)).reshape(records), shape).ravel()
    draws = _Draws(flat, owners, {s: d for s, d in (given or {}).items() if s not in domains})
    generator, results = np.random.default_rng(seed), {symbol: np.empty(owners.size) for symbol in domains}
    parts = parts_of(_varying(log_density, domains), domains, draws.given) if domains and owners.size else []
    masses = [integrated(part.log, part.limits, draws.given) for part in parts] if len(parts) > 1 else parts
    for part, chosen in zip(parts, draws.shared_out(masses, generator), strict=True):
        for symbol, values in _of_part(part, draws.only(chosen), generator).items():
            results[symbol][chosen] = values
    return {symbol: values.reshape(shape) for symbol, values in results.items()}


@dataclass(frozen=True)
class _Draws:
    """The draws to be made. Each has an owner: its index into those inputs that are arrays."""

    inputs: Mapping[sp.Symbol, Any]
    owners: Array
    given: Domains

    def only(self, chosen: Any) -> _Draws:
        return _Draws(self.inputs, self.owners[chosen], self.given)

    def knowing(self, symbol: sp.Symbol, domain: Domain, values: Array) -> _Draws:
        inputs = {**_taken(self.inputs, self.owners), symbol: values}
        return _Draws(inputs, np.arange(values.size), {**self.given, symbol: domain})

    def values(self, expr: sp.Expr, floor: float = 0.0, tolerance: float = 1e-12) -> Array:
        if expr.is_Number:
            return np.broadcast_to(float(expr), self.owners.shape)
        found = evaluate(expr, self.inputs, tolerance, floor)
        return np.asarray(found[self.owners] if np.ndim(found) else np.broadcast_to(found, self.owners.shape))

    def shared_out(self, log_masses: Sequence[Any], generator: np.random.Generator) -> list[Any]:
        """For each part, which of the draws fall in it."""
        if len(log_masses) < 2:
            return [slice(None)] * len(log_masses)
        total = LogSumExp.of((sp.S.One, mass) for mass in log_masses)
        shares = np.exp([self.values(mass - total, 1.0, TOLERANCE) for mass in log_masses])
        choices = (
            generator.random(self.owners.size) >= np.cumsum(shares / shares.sum(axis=0), axis=0)[:-1]
        ).sum(axis=0)
        return [choices == index for index in range(len(log_masses))]


def _taken(inputs: Inputs, rows: Any) -> dict[sp.Symbol, Any]:
    return {symbol: value[rows] if shape_of({symbol: value}) else value for symbol, value in inputs.items()}


def _varying(log: sp.Expr, variables: Any) -> sp.Expr:
    return sp.Add(*(term for term in sp.Add.make_args(log) if not term.free_symbols.isdisjoint(variables)))


def _of_part(part: Part, draws: _Draws, generator: np.random.Generator) -> dict[sp.Symbol, Array]:
    results: dict[sp.Symbol, Array] = {}
    limits = dict(part.limits)
    while limits and draws.owners.size:
        log, variable, domain = first_marginal(Part(_varying(part.log, limits), limits, {}), draws.given)
        pieces = components(_varying(log, [variable]), ((variable, domain.low, domain.high),))
        masses = [_log_mass(*piece, domain, draws.given) for piece in pieces] if len(pieces) > 1 else pieces
        values = results[variable] = np.empty(draws.owners.size)
        for piece, chosen in zip(pieces, draws.shared_out(masses, generator), strict=True):
            if (some := draws.only(chosen)).owners.size:
                values[chosen] = _of_piece(*piece, domain, some, generator)
        del limits[variable]
        draws = draws.knowing(variable, domain, values) if limits or part.fixed else draws
    return results | {
        symbol: draws.values(value) for symbol, value in part.fixed.items() if draws.owners.size
    }


def _log_mass(log: sp.Expr, limits: tuple[Limit, ...], domain: Domain, given: Domains) -> sp.Expr:
    return integrated(log, {limits[0][0]: domain}, given) if len(limits) == 1 else LogIntegral(log, *limits)


def _of_piece(
    log: sp.Expr, limits: tuple[Limit, ...], domain: Domain, draws: _Draws, generator: np.random.Generator
) -> Array:
    log = _varying(log, [variable for variable, _, _ in limits])
    simple = len(limits) == 1 and not (domain.integer or log.has(Supplied))
    match = _standard(log, limits[0][0], domain, tuple(draws.given.items())) if simple else None
    values = (
        _by_rule(match, draws, generator)
        if match
        else _from_tables(LogIntegral(log, *limits), draws, generator)
    )
    if domain.integer:
        return values
    # A draw nearer to an open end than doubles can tell apart must still lie inside.
    low, high = draws.values(domain.low), draws.values(domain.high)
    ends = [end if end.strides[0] else end[:1] for end in (low, high)]
    return np.asarray(np.clip(values, np.nextafter(ends[0], np.inf), np.nextafter(ends[1], -np.inf)))


@lru_cache(maxsize=256)
def _standard(
    log: sp.Expr, variable: sp.Symbol, domain: Domain, given: tuple[tuple[sp.Symbol, Domain], ...]
) -> Match | None:
    """The row of the table of integrals that the density follows, if that row has quick quantiles."""
    from birdsall.numeric.simulation.quantiles import QUANTILES

    found = matches(problem_of(log, variable, domain, {**dict(given), variable: domain}))
    return next((match for match in found if match.rule.name in QUANTILES), None)


def _by_rule(match: Match, draws: _Draws, generator: np.random.Generator) -> Array:
    from birdsall.numeric.simulation.quantiles import FARTHEST, QUANTILES

    # A parameter that all the draws share stays a single number, for which some quantiles are far quicker.
    formulas = {key.name: sp.S(value) for key, value in {**match.parameters, **match.constants}.items()}
    parameters = {name: draws.values(formula, 1e-300) for name, formula in formulas.items()}
    shared = {name: values if values.strides[0] else values[0] for name, values in parameters.items()}
    deviates = np.clip(generator.standard_normal(draws.owners.size), -FARTHEST, FARTHEST)
    with np.errstate(all="ignore"):
        standard = QUANTILES[match.rule.name](deviates, **shared)
    if np.isnan(standard).any() or not all(
        draws.values(Indicator(item), 1.0).all() for item in match.conditions
    ):
        raise ModelError(
            f"a density has no finite mass here: it needs {', '.join(map(text, match.conditions))}"
        )
    problem = match.problem
    inputs = {**_taken(draws.inputs, draws.owners), problem.variable: standard}
    symbols = inputs_of(problem.original)
    return np.asarray(float_function([problem.original], symbols).values(*(inputs[s] for s in symbols))[0])


def _from_tables(node: LogIntegral, draws: _Draws, generator: np.random.Generator) -> Array:
    inputs = {symbol: draws.inputs[symbol] for symbol in node.free_symbols}
    if not shape_of(inputs):
        return tabulate(node, inputs, TOLERANCE).draw(np.zeros(draws.owners.size, int), generator)
    used, owners = np.unique(draws.owners, return_inverse=True)
    order, values = np.argsort(owners, kind="stable"), np.empty(owners.size)
    bounds = np.searchsorted(owners[order], np.arange(used.size + 1))
    for start in range(0, used.size, RECORDS):
        rows = used[start : start + RECORDS]
        table, places = (
            attempt(node, _taken(inputs, rows), TOLERANCE),
            order[bounds[start] : bounds[start + rows.size]],
        )
        sound = table.errors <= TOLERANCE
        if (places := places[sound[owners[places] - start]]).size:
            with np.errstate(all="ignore"):
                values[places] = table.draw(owners[places] - start, generator)
        for owner in start + np.flatnonzero(~sound):
            places = order[bounds[owner] : bounds[owner + 1]]
            alone = tabulate(node, _taken(inputs, used[owner]), TOLERANCE)
            values[places] = alone.draw(np.zeros(places.size, int), generator)
    return values
