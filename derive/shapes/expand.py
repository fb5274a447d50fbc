"""Formulas in arrays, written out in scalars at fixed small dimensions. None of the algebra of `words` is used."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp

from birdsall.derive.nodes import Indicator
from birdsall.derive.records import POSITIVE, ROLES, Domain, Domains, Spec
from birdsall.derive.shapes import nodes
from birdsall.derive.shapes.complex_numbers import conjugate, part_names, parts
from birdsall.derive.shapes.domains import ArrayDomain
from birdsall.derive.shapes.values import filled


class Expansion:
    """`given` holds a whole number for each dimension, a SymPy matrix for each array, and any other values."""

    def __init__(self, given: Mapping[sp.Expr, Any]) -> None:
        self._known = dict(given)

    def __call__(self, expr: Any) -> Any:
        """A scalar formula, or a matrix of them."""
        expr = sp.S(expr)
        if expr not in self._known:
            is_array = isinstance(expr, sp.Expr) and not expr.is_commutative
            self._known[expr] = self._array(expr).applyfunc(_in_two_parts) if is_array else self._scalar(expr)
        return self._known[expr]

    def _scalar(self, expr: sp.Basic) -> Any:
        match expr:
            case nodes.Trace(args=(a,)):
                return parts(self(a).trace())[0]
            case nodes.LogDet(args=(a,)):
                return sp.log(_determinant(self(a)))
            case nodes.Definite(args=(a,)):
                return Indicator(
                    sp.And(*(_determinant(self(a)[:n, :n]) > 0 for n in range(1, self(a).rows + 1)))
                )
            case nodes.Total():
                return sp.Add(*self._each(*expr.args))
            case nodes.Pick(args=(a, row, column)):
                places = np.ndindex(self(a).shape)
                pieces = [
                    (parts(self(a)[i, j])[0], sp.Eq(self(row), i) & sp.Eq(self(column), j)) for i, j in places
                ]
                return sp.Piecewise(*pieces[:-1], (pieces[-1][0], True))
            case nodes.LogMultiGamma():
                return expr.written_out(*map(self, expr.args))
        return expr.func(*map(self, expr.args)) if expr.args else expr

    def _array(self, a: sp.Expr) -> sp.Matrix:
        match a:
            case sp.Add():
                return reduce(operator.add, map(self, a.args))
            case sp.Mul() | nodes.Product():
                return reduce(operator.mul, map(self, a.args))
            case nodes.Transpose(args=(inside,)):
                return self(inside).T
            case nodes.Conjugate(args=(inside,)):
                return self(inside).applyfunc(conjugate)
            case nodes.Adjoint(args=(inside,)):
                return self(inside).applyfunc(conjugate).T
            case nodes.Inverse(args=(inside,)):
                return self(inside).adjugate() / _determinant(self(inside))
            case nodes.Diagonal(args=(inside,)):
                return sp.diag(*self(inside)) if nodes.shape_of(inside)[1] == 1 else self(inside).diagonal().T
            case nodes.Identity(args=(size,)):
                return sp.eye(self(size))
            case nodes.Unit(args=(place, size)):
                return sp.Matrix([Indicator(sp.Eq(self(place), i)) for i in range(self(size))])
        return self._each(*a.args)

    def _each(self, formula: sp.Expr, rows: sp.Expr, columns: sp.Expr) -> sp.Matrix:
        arrays = {entry: self(entry.args[0]) for entry in nodes.loose(formula, nodes.Entry)}

        def at(i: int, j: int) -> sp.Expr:
            return self(
                nodes.replace_loose(formula, {entry: parts(a[i, j])[0] for entry, a in arrays.items()})
            )

        return sp.Matrix(self(rows), self(columns), at)


def _in_two_parts(z: sp.Expr) -> sp.Expr:
    real, imaginary = parts(z)
    return real + sp.I * imaginary


def _determinant(matrix: sp.Matrix) -> sp.Expr:
    """By cofactors, with nothing multiplied out. That of a Hermitian matrix is real."""

    def expanded(m: sp.Matrix) -> sp.Expr:
        minors = ((-1) ** j * m[0, j] * expanded(m.minor_submatrix(0, j)) for j in range(m.cols))
        return m[0, 0] if m.rows == 1 else sp.Add(*minors)

    return parts(expanded(matrix))[0]


def scalar_symbols(
    domains: Domains, sizes: Mapping[sp.Expr, int]
) -> tuple[dict[sp.Expr, Any], dict[sp.Symbol, Domains]]:
    """What Expansion needs, with a symbol for each free entry; and the domains that each old symbol became.

    Up to 2 x 2 the domains of a definite matrix are exact. Beyond that they hold other matrices too.
    """
    given: dict[sp.Expr, Any] = {size: sp.Integer(number) for size, number in sizes.items()}
    became: dict[sp.Symbol, Domains] = {}
    for symbol, domain in domains.items():
        if isinstance(domain, ArrayDomain):
            shape = sp.Tuple(*symbol.shape).xreplace(given)
            given[symbol], became[symbol] = _entries(symbol, domain.xreplace(given), shape)
        elif symbol not in sizes:
            became[symbol] = {symbol: domain.xreplace(given)}
    return given, became


def _entries(a: nodes.Array, domain: ArrayDomain, shape: tuple[int, int]) -> tuple[sp.Matrix, Domains]:
    matrix, own = sp.zeros(*shape), {}
    signs = {trait: True for trait in a.traits if trait in ("positive", "nonnegative")}

    def new(name: str, inside: Domain, **facts: bool | None) -> sp.Symbol:
        symbol = sp.Symbol(name, real=True, **facts)
        own[symbol] = inside
        return symbol

    is_definite = domain.kind == "positive_definite"
    for i, j in sorted(np.ndindex(*shape), key=lambda place: is_definite and place[0] != place[1]):
        name = f"{a.name}[{i}]" if a.shape[1] == 1 else f"{a.name}[{i},{j}]"
        line, place = (matrix[:, 0], i) if a.shape[1] == 1 else (matrix[i, :], j)
        if domain.total is not None:
            left = domain.total - sum(line)
            inside = replace(domain.entries, high=left, has_high=domain.integer)
            matrix[i, j] = (
                left if place == len(line) - 1 else new(name, inside, integer=domain.integer or None, **signs)
            )
        elif is_definite and i == j:
            matrix[i, j] = new(name, POSITIVE, positive=True)
        elif is_definite and i > j:
            matrix[i, j] = conjugate(matrix[j, i])
        else:
            room = matrix[i, i] * matrix[j, j] if is_definite else sp.oo
            for unit, part in zip((1, sp.I), part_names(name) if domain.complex else [name], strict=False):
                inside = Domain(-sp.sqrt(room), sp.sqrt(room)) if is_definite else domain.entries
                symbol = new(part, inside, integer=domain.integer or None, **signs)
                matrix[i, j], room = matrix[i, j] + unit * symbol, room - symbol**2 if is_definite else room
    return matrix, own


def entry_values(given: Mapping[sp.Expr, Any], values: Mapping[sp.Symbol, Any]) -> dict[sp.Symbol, Any]:
    """The values of the scalar symbols, from those of the arrays. Leading axes are kept."""
    found = {}
    for symbol, value in values.items():
        if symbol not in given:
            found[symbol] = value
        elif not symbol.is_commutative:
            shape = given[symbol].shape
            if np.ndim(value) == 0:
                value = filled(symbol, value, shape)
            elif symbol.shape[1] == 1:
                value = value[..., None]
            for i, j in np.ndindex(shape):
                entry = value[..., i, j]
                sides = zip(parts(given[symbol][i, j]), (entry.real, entry.imag), strict=True)
                found |= {part: number[()] for part, number in sides if part.is_Symbol and "[" in part.name}
    return found


def expanded_spec(spec: Spec, sizes: Mapping[sp.Expr, int]) -> tuple[Spec, dict[sp.Expr, Any]]:
    """The same model in scalars, with no values, and what each array and dimension became."""
    given, became = scalar_symbols(spec.domains, sizes)
    expand = Expansion(given)
    tables: dict[str, Any] = {
        role: {s: d for symbol in getattr(spec, role) for s, d in became.get(symbol, {}).items()}
        for role in ROLES
    }
    prior = None if spec.prior is None else expand(spec.prior)
    return replace(spec, density=expand(spec.density), prior=prior, values={}, claim={}, **tables), given
