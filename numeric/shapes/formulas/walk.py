"""The walk over a formula in arrays, which leaves the arithmetic to a number type."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import sympy as sp
from flint import acb_mat, arb, arb_mat

from birdsall.derive.errors import ModelError
from birdsall.derive.nodes import Bound, LogIntegral
from birdsall.derive.shapes import nodes
from birdsall.derive.shapes.complex_numbers import parts
from birdsall.derive.shapes.values import filled
from birdsall.numeric.formulas.balls import precision
from birdsall.numeric.formulas.evaluate import Inputs
from birdsall.numeric.shapes.formulas.matrices import Bounded

Operation = Any
_PLACES = "0, 1, ..."  # the name of the vector that holds its own indices


def value_given(symbol: sp.Symbol, inputs: Inputs) -> Any:
    if symbol not in inputs:
        raise ModelError(f"no value was given for {symbol.name}: add it under `values`")
    return inputs[symbol]


def lengths(sizes: Iterable[sp.Expr], inputs: Inputs) -> tuple[int, ...]:
    """The dimensions as whole numbers."""
    return tuple(int(value_given(size, inputs) if size.is_Symbol else size) for size in sizes)


def array_shape(a: sp.Expr, inputs: Inputs) -> tuple[int, ...]:
    """The shape that NumPy gives it, in which a vector has one axis."""
    return lengths((size for size in nodes.shape_of(a) if size != 1), inputs)


@lru_cache(maxsize=4096)
def leaves_of(
    formula: sp.Basic, varying: frozenset[sp.Symbol] | None
) -> tuple[sp.Basic, dict[sp.Symbol, sp.Expr]]:
    """A scalar formula with a symbol for each node, and what each of its symbols stands for.

    If `varying` is given, each largest part that is free of it is one symbol, so that it is rounded only once.
    """
    names: dict[sp.Expr, sp.Symbol] = {}

    def is_fixed(part: sp.Basic) -> bool:
        if varying is None or not isinstance(part, sp.Expr) or not varying.isdisjoint(part.free_symbols):
            return False
        return not (
            part.has(Bound, LogIntegral) or nodes.loose(part, nodes.Entry)
        )  # these change inside a loop

    def visit(part: Any) -> Any:
        if isinstance(part, Bound) or not (part.free_symbols or part.has(nodes.Node)):
            return part
        if part.is_Symbol or isinstance(part, nodes.Node) or is_fixed(part):
            if part.has(Bound):
                raise ModelError(f"{part} lies inside a numerical integral, which can hold only fixed arrays")
            return names.setdefault(part, part if part.is_Symbol else sp.Dummy(str(part)[:60], real=True))
        args = part.args
        if (part.is_Add or part.is_Mul) and len(fixed := [arg for arg in args if is_fixed(arg)]) > 1:
            args = (part.func(*fixed), *(arg for arg in args if arg not in fixed))
        return part.func(*map(visit, args))

    return visit(formula), {symbol: part for part, symbol in names.items()}


class Walk:
    """Computes each part once. Parts free of the `varying` symbols are left to `fixed`, if there is one."""

    # What a number type supplies. A name in capitals is a formula; the other arguments are its own values.
    taken: Operation  # (a value of the `fixed` walk, or a matrix that was given)
    number: Operation  # (a scalar input)
    matrix: Operation  # (a NumPy array)
    formula: Operation  # (SCALAR), from the values of its leaves
    each: Operation  # (SCALAR, shape), for each entry of the arrays in it
    scaled: Operation  # (matrix, real part, imaginary part)
    applied: Operation  # (matrix, LEFT_FACTOR)
    inverse: Operation  # (MATRIX)
    log_determinant: Operation  # (MATRIX)
    conjugate: Operation  # (matrix)
    diagonal: Operation  # (matrix, whether it is a vector)
    trace: Operation  # (matrix)
    total: Operation  # (matrix)
    definite: Operation  # (matrix), giving 1 or 0
    pick: Operation  # (matrix, row, column)
    place: Operation  # (a whole number), giving it as a NumPy array

    def __init__(
        self,
        inputs: Inputs,
        varying: frozenset[sp.Symbol] = frozenset(),
        fixed: Walk | None = None,
        bits: int = 53,
    ) -> None:
        self.inputs, self.varying, self.fixed, self.bits = inputs, varying, fixed, bits
        self._known: dict[sp.Expr, Any] = {}

    def move_to(self, inputs: Inputs) -> None:
        """Take other values of the varying symbols, and keep what does not depend on them."""
        self.inputs = inputs
        self._known = {
            e: value for e, value in self._known.items() if self.varying.isdisjoint(e.free_symbols)
        }

    def value(self, expr: sp.Expr) -> Any:
        if expr not in self._known:
            if self.fixed and self.varying.isdisjoint(expr.free_symbols):
                with precision(self.fixed.bits):
                    self._known[expr] = self.taken(self.fixed.value(expr))
            else:
                self._known[expr] = self._scalar(expr) if expr.is_commutative else self._array(expr)
        return self._known[expr]

    def leaves(self, formula: sp.Basic) -> tuple[Any, dict[sp.Symbol, sp.Expr]]:
        return leaves_of(formula, self.varying if self.fixed else None)

    def size(self, *sizes: sp.Expr) -> tuple[int, ...]:
        return lengths(sizes, self.inputs)

    def _scalar(self, expr: sp.Expr) -> Any:
        match expr:
            case sp.Symbol():
                return self.number(value_given(expr, self.inputs))
            case nodes.Trace(args=(a,)):
                return self.trace(self.value(a))
            case nodes.LogDet(args=(nodes.Inverse(args=(a,)),)):
                return -self.value(nodes.LogDet(a))
            case nodes.LogDet(args=(a,)):
                return self.log_determinant(a)
            case nodes.Definite(args=(a,)):
                return self.definite(self.value(a))
            case nodes.Total():
                return self.total(self.each(expr.args[0], self.size(*expr.args[1:])))
            case nodes.Pick(args=(a, row, column)):
                return self.pick(self.value(a), self.value(row), self.value(column))
            case nodes.LogMultiGamma(args=(a, size, step)):
                places = nodes.Entry(nodes.Array(_PLACES, (size, sp.S.One)))
                gammas = nodes.Total(sp.loggamma(a - step * places), size, 1)
                return self.value(step * size * (size - 1) / 2 * sp.log(sp.pi) + gammas)
        return self.formula(expr)

    def _array(self, a: sp.Expr) -> Any:
        match a:
            case sp.Symbol():
                return self._named(a)
            case sp.Add():
                return reduce(operator.add, map(self.value, a.args))
            case sp.Mul():
                scale, array = nodes.scale_and_array(a)
                return self.scaled(self.value(array), *map(self.value, parts(scale)))
            case nodes.Product():
                return reduce(self.applied, a.args[-2::-1], self.value(a.args[-1]))
            case nodes.Inverse(args=(inside,)):
                return self.inverse(inside)
            case nodes.Transpose(args=(inside,)):
                return self.value(inside).transpose()
            case nodes.Conjugate(args=(inside,)):
                return self.conjugate(self.value(inside))
            case nodes.Adjoint(args=(inside,)):
                return self.conjugate(self.value(inside)).transpose()
            case nodes.Diagonal(args=(inside,)):
                return self.diagonal(self.value(inside), nodes.shape_of(inside)[1] == 1)
            case nodes.Identity(args=(size,)):
                return self.matrix(np.eye(self.size(size)[0]))
            case nodes.Unit(args=(place, size)):
                is_there = self.place(self.value(place))[..., None] == np.arange(*self.size(size))
                return self.matrix(is_there[..., None])
        return self.each(a.args[0], self.size(*a.args[1:]))

    def _named(self, symbol: sp.Symbol) -> Any:
        rows, columns = nodes.shape_of(symbol)
        if symbol.name == _PLACES:
            return self.matrix(np.arange(*self.size(rows))[:, None])
        given = value_given(symbol, self.inputs)
        if isinstance(given, Bounded | arb_mat | acb_mat):
            return self.taken(given)
        if isinstance(given, arb):  # a statistic of no rows, made before its size was known
            return self.matrix(np.zeros(self.size(rows, columns)))
        if np.ndim(given) == 0:
            return self.matrix(filled(symbol, given, self.size(rows, columns)))
        return self.matrix(given[..., None] if columns == 1 else given)
