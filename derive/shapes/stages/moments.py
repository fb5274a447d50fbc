"""Means, variances and marginals of array unknowns, read from the laws that the integral rules find.

A formula here is an array whose scalar coefficients may hold the scalar unknowns. Averaging those is left to
the caller, by the same means as for any scalar model.
"""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp

from birdsall.derive.algebra.logs import tidy
from birdsall.derive.errors import ModelError
from birdsall.derive.integrals.integrate import expectation, log_integral
from birdsall.derive.records import POSITIVE, REAL, Domains
from birdsall.derive.shapes import nodes
from birdsall.derive.shapes.domains import ArrayDomain, as_symbols
from birdsall.derive.shapes.stages.integrals import Law, without_arrays
from birdsall.derive.shapes.words import canonical, entry_of


@dataclass(frozen=True)
class EntryLaw:
    """The joint log density of one entry, which is the first variable, and of scalars.

    Entry nodes stand for what differs from one entry to the next. With `standard` = (centres, squares) the
    variable is (entry - centre)/sqrt(square), and all the entries share its law.
    """

    log_density: sp.Expr
    support: Domains
    standard: tuple[sp.Expr, sp.Expr] | None = None


@dataclass(frozen=True)
class Chain:
    """A density as that of its scalars, times a law for each array given those after it and the scalars."""

    laws: tuple[Law, ...]
    log_marginal: sp.Expr
    scalars: Domains
    domains: Domains

    @classmethod
    def of(cls, log_density: sp.Expr, support: Domains, given: Domains) -> Chain:
        log_marginal, scalars, laws = without_arrays(log_density, support, given, log_integral)
        return cls(laws, tidy(log_marginal) if laws else log_density, scalars, {**given, **support})

    def mean(self, law: Law) -> sp.Expr:
        if law.rule == "Gaussian":
            return self._over_matrices(law.parameters["mean"], law)
        if law.rule == "Dirichlet":
            weight, total = _weights(law)
            return nodes.Each(weight / total, *law.variable.shape)
        if law.rule == "entrywise":
            return self._entrywise(law, centred=False)
        return _wishart_mean(law, inverted=False)

    def variance(self, law: Law) -> sp.Expr:
        """Of each entry, given the scalars. For a complex entry it is the mean of |z - mean|²."""
        shape = law.variable.shape
        if law.rule == "Gaussian":
            scale, rows, columns = (self._over_matrices(part, law) for part in spread(law))
            across = [nodes.Transpose(nodes.Diagonal(columns))] if shape[1] != 1 else []
            return scale * nodes.Product(nodes.Diagonal(rows), *across)
        if law.rule == "Dirichlet":
            weight, total = _weights(law)
            return nodes.Each(weight * (total - weight) / (total**2 * (total + 1)), *shape)
        if law.rule == "entrywise":
            return self._entrywise(law, centred=True)
        return _wishart_variance(law)

    def covariance(self, law: Law) -> sp.Expr:
        """Of a vector, given the scalars."""
        if law.rule == "Gaussian":
            scale, rows, _ = spread(law)
            return scale * self._over_matrices(rows, law)
        if law.rule == "Dirichlet":
            mean, (_, total) = self.mean(law), _weights(law)
            return (nodes.Diagonal(mean) - nodes.Product(mean, nodes.Transpose(mean))) / (total + 1)
        return nodes.Diagonal(self.variance(law))

    def entry(self, law: Law) -> EntryLaw:
        a, domain = law.variable, self.domains[law.variable]
        assert isinstance(domain, ArrayDomain)
        x = sp.Dummy(a.name, real=True, positive=nodes.Entry(a).is_positive, integer=domain.integer or None)
        if law.rule == "Gaussian" and not domain.complex:
            return self._normal_entry(law, x)
        if law.rule == "Dirichlet":
            weight, total = _weights(law)
            log = (weight - 1) * sp.log(x) + (total - weight - 1) * sp.log(1 - x)
            log += sp.loggamma(total) - sp.loggamma(weight) - sp.loggamma(total - weight)
        elif law.rule == "entrywise":
            log = nodes.replace_loose(law.parameters["log_density"], {nodes.Entry(a): x})
        else:
            raise ModelError(f"an entry of {a} has no marginal in closed form: take it from samples")
        return EntryLaw(log + self.log_marginal, {x: domain.entries, **self.scalars})

    def _normal_entry(self, law: Law, x: sp.Symbol) -> EntryLaw:
        """Where a covariance is itself unknown, its diagonal entry is inverse gamma."""
        (variance, *sides), mean = spread(law), self.mean(law)
        log, limits, lines = self.log_marginal, {x: REAL}, []
        for side in sides[: 1 + (law.variable.shape[1] != 1)]:
            if (owner := self.owner(side, law)) is not None:
                shape, unit = inverse_shape(owner), sp.Dummy("spread", positive=True)
                log -= sp.loggamma(shape) + (shape + 1) * sp.log(unit) + 1 / unit
                variance, limits[unit], side = variance * unit, POSITIVE, owner.parameters["rate"]
            lines.append(nodes.Diagonal(side))
        fixed, variance = variance.as_independent(*limits, *self.scalars, as_Add=False)
        squares = fixed * nodes.Product(lines[0], *map(nodes.Transpose, lines[1:]))
        limits |= self.scalars
        if mean.has(*self.scalars):
            variance *= entry_of(squares)
            return EntryLaw(log + _log_normal(x - entry_of(mean), variance), limits)
        return EntryLaw(log + _log_normal(x, variance), limits, (mean, squares))

    def owner(self, covariance: sp.Expr, law: Law) -> Law | None:
        """The law of the unknown matrix that is this covariance, or its inverse."""
        for other in self.laws:
            if covariance.has(other.variable):
                forms = {"Wishart": nodes.Inverse(other.variable), "inverse Wishart": other.variable}
                if covariance != forms.get(other.rule):
                    raise ModelError(f"{law.variable} depends on {other.variable} in no closed form")
                return other
        return None

    def _over_matrices(self, a: sp.Expr, law: Law) -> sp.Expr:
        """The average over the Wishart matrices, which must enter as the formula or its inverse."""
        a = canonical(a)
        for other in self.laws:
            if a.has(other.variable):
                if a not in (other.variable, nodes.Inverse(other.variable)) or "rate" not in other.parameters:
                    raise ModelError(
                        f"the moments of {law.variable} depend on {other.variable} in no closed form"
                    )
                a = _wishart_mean(other, inverted=a != other.variable)
        return a

    def _entrywise(self, law: Law, centred: bool) -> sp.Expr:
        plain, scalars, back = as_symbols(law.parameters["log_density"], self.domains)
        entry = next(symbol for symbol, node in back.items() if node == nodes.Entry(law.variable))
        limits = {entry: scalars.pop(entry)}

        def average(formula: sp.Expr) -> sp.Expr:
            if (value := expectation(formula, plain, limits, scalars)) is None:
                raise ModelError(f"no rule gives the moments of {law.variable}: take them from samples")
            return value

        value = average((entry - average(entry)) ** 2 if centred else entry)
        return nodes.Each(value.xreplace(back), *law.variable.shape)


def spread(law: Law) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """A Gaussian's covariance as a scalar, a matrix for the rows and a matrix for the columns."""
    scale, sides = sp.Integer(2 if "complex" in law.variable.traits else 1), []
    for name in ("rows", "columns"):
        inverse = canonical(nodes.Inverse(law.parameters[name]))
        own, side = (sp.S.One, inverse) if inverse.is_Add else nodes.scale_and_array(inverse)
        scale *= own
        sides.append(side)
    return scale, sides[0], sides[1]


def _log_normal(gap: sp.Expr, variance: sp.Expr) -> sp.Expr:
    return -(gap**2) / (2 * variance) - sp.log(2 * sp.pi * variance) / 2


def _weights(law: Law) -> tuple[sp.Expr, sp.Expr]:
    """An entry of a Dirichlet's weights, and the sum of its vector or row."""
    weights, (rows, columns) = law.parameters["weights"], law.variable.shape
    if columns == 1:
        return entry_of(weights), nodes.Total(entry_of(weights), rows, 1)
    sums = nodes.Product(weights, nodes.ones((columns, sp.S.One)), nodes.ones((sp.S.One, columns)))
    return entry_of(weights), nodes.Entry(sums)


def inverse_shape(law: Law) -> sp.Expr:
    """The shape of the inverse gamma law of a diagonal entry of the inverse Wishart matrix."""
    return law.parameters["shape"] - law.parameters["step"] * (law.variable.shape[0] - 1)


def _wishart_mean(law: Law, inverted: bool) -> sp.Expr:
    rate = law.parameters["rate"]
    if (law.rule == "Wishart") != inverted:
        return law.parameters["shape"] * nodes.Inverse(rate)
    room = inverse_shape(law) - 1
    return sp.Piecewise((1 / room, room > 0), (sp.nan, True)) * rate


def _wishart_variance(law: Law) -> sp.Expr:
    shape, rate, step = (law.parameters[name] for name in ("shape", "rate", "step"))
    matrix = nodes.Inverse(rate) if law.rule == "Wishart" else rate
    diagonal = nodes.Diagonal(matrix)
    corners = nodes.Entry(nodes.Product(diagonal, nodes.Transpose(diagonal)))
    square = nodes.Entry(matrix) ** 2 + (nodes.Entry(-sp.I * matrix) ** 2 if step == 1 else 0)
    if law.rule == "Wishart":
        return shape * nodes.Each(corners if step == 1 else (square + corners) / 2, *law.variable.shape)
    room = inverse_shape(law) - 1
    top = square + room * corners if step == 1 else ((room + 1) * square + room * corners) / 2
    scale = sp.Piecewise((1 / (room**2 * (room - 1) * (room + step)), room > 1), (sp.oo, True))
    return scale * nodes.Each(top, *law.variable.shape)
