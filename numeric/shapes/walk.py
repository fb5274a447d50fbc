"""One formula in arrays, computed in either of two number types: doubles with bounds, or Arb's balls."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from functools import cache, cached_property, lru_cache, reduce
from typing import Any

import numpy as np
import sympy as sp
from flint import acb, acb_mat, arb, arb_mat

from birdsall.derive.errors import ModelError
from birdsall.derive.nodes import Bound, LogIntegral
from birdsall.derive.shapes import nodes
from birdsall.derive.shapes.complex_numbers import parts
from birdsall.derive.shapes.values import filled
from birdsall.numeric.formulas.balls import ball_function, ball_of, precision
from birdsall.numeric.formulas.floats import bounded, float_function
from birdsall.numeric.shapes import arb_matrices
from birdsall.numeric.shapes.arb_matrices import Balls, cells, from_cells, from_doubles
from birdsall.numeric.shapes.matrices import Bounded, diagonal

Inputs = Mapping[sp.Symbol, Any]
Operation = Any
_PLACES = "0, 1, ..."  # the name of the vector that holds its own indices


@lru_cache(maxsize=4096)
def leaves_of(
    formula: sp.Basic, varying: frozenset[sp.Symbol] | None
) -> tuple[sp.Basic, dict[sp.Symbol, sp.Expr]]:
    """A scalar formula with a symbol for each node, and what each of its symbols stands for.

    If `varying` is given, each largest part that is free of it is one symbol, so that it is rounded only once.
    """
    names: dict[sp.Expr, sp.Symbol] = {}

    def is_fixed(part: sp.Basic) -> bool:
        loops = part.has(Bound, LogIntegral) or nodes.loose(part, nodes.Entry)
        return (
            varying is not None
            and isinstance(part, sp.Expr)
            and not loops
            and varying.isdisjoint(part.free_symbols)
        )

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

    # What a number type supplies: ways in, the algebra of matrices, and ways from a matrix to a scalar.
    taken: Operation
    number: Operation
    matrix: Operation
    formula: Operation
    each: Operation
    scaled: Operation
    product: Operation
    inverse: Operation
    conjugate: Operation
    diagonal: Operation
    trace: Operation
    total: Operation
    place: Operation
    pick: Operation
    log_determinant: Operation
    definite: Operation

    def __init__(
        self,
        inputs: Inputs,
        varying: frozenset[sp.Symbol] = frozenset(),
        fixed: InBalls | None = None,
        bits: int = 53,
    ) -> None:
        self.inputs, self.varying, self.fixed, self.bits = inputs, varying, fixed, bits
        self._known: dict[sp.Expr, Any] = {}

    def move_to(self, inputs: Inputs) -> None:
        """Take other values of the varying symbols, and keep what does not depend on them."""
        self.inputs = inputs
        self._known = {
            part: value for part, value in self._known.items() if self.varying.isdisjoint(part.free_symbols)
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
        return tuple(int(self._input(size) if size.is_Symbol else size) for size in sizes)

    def _input(self, symbol: sp.Symbol) -> Any:
        if symbol not in self.inputs:
            raise ModelError(f"no value was given for {symbol.name}: add it under `values`")
        return self.inputs[symbol]

    def _scalar(self, expr: sp.Expr) -> Any:
        match expr:
            case sp.Symbol():
                return self.number(self._input(expr))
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
                return reduce(self._applied_to, a.args[-2::-1], self.value(a.args[-1]))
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
                return self.matrix(
                    (self.place(self.value(place))[..., None] == np.arange(*self.size(size)))[..., None]
                )
        return self.each(a.args[0], self.size(*a.args[1:]))

    def _applied_to(self, right: Any, factor: sp.Expr) -> Any:
        return self.product(self.value(factor), right)

    def _named(self, symbol: sp.Symbol) -> Any:
        rows, columns = nodes.shape_of(symbol)
        if symbol.name == _PLACES:
            return self.matrix(np.arange(*self.size(rows))[:, None])
        given = self._input(symbol)
        if isinstance(given, Bounded | arb_mat | acb_mat):
            return self.taken(given)
        if isinstance(given, arb):  # a statistic of no rows, made before its size was known
            return self.matrix(np.zeros(self.size(rows, columns)))
        if np.ndim(given) == 0:
            return self.matrix(filled(symbol, given, self.size(rows, columns)))
        return self.matrix(given[..., None] if columns == 1 else given)


class InBalls(Walk):
    """At one point. Call it inside `precision(bits)`."""

    number, matrix, product = staticmethod(ball_of), staticmethod(from_doubles), staticmethod(operator.mul)
    conjugate = staticmethod(arb_matrices.conjugate)

    def taken(self, value: Any) -> Any:
        return value

    def formula(self, expr: sp.Expr) -> arb:
        plain, leaves = self.leaves(expr)
        return ball_function([plain], list(leaves))(*map(self.value, leaves.values()))[0]

    def each(self, formula: sp.Expr, shape: tuple[int, int]) -> arb_mat:
        plain, leaves = self.leaves(formula)
        function, count = ball_function([plain], list(leaves)), shape[0] * shape[1]
        lists = [
            [entry.real for entry in self.value(leaf.args[0]).entries()]
            if isinstance(leaf, nodes.Entry)
            else [self.value(leaf)] * count
            for leaf in leaves.values()
        ]
        return arb_mat(
            *shape,
            [function(*numbers)[0] for numbers in (zip(*lists, strict=True) if lists else [()] * count)],
        )

    def scaled(self, matrix: Balls, real: arb, imaginary: arb) -> Balls:
        return matrix * real if imaginary == 0 else acb_mat(matrix) * acb(real, imaginary)

    def diagonal(self, matrix: Balls, is_vector: bool) -> Balls:
        return from_cells(
            np.diag(cells(matrix)[:, 0]) if is_vector else np.diag(cells(matrix))[:, None], matrix
        )

    def trace(self, matrix: Balls) -> arb:
        return matrix.trace().real

    def total(self, matrix: arb_mat) -> arb:
        return sum(matrix.entries(), arb(0))

    def place(self, number: arb) -> Any:
        return np.array(float(number))

    def pick(self, matrix: Balls, row: arb, column: arb) -> arb:
        return matrix[int(float(row)), int(float(column))].real

    def _applied_to(self, right: Balls, factor: sp.Expr) -> Balls:
        return (
            self.solve(factor.args[0], right)
            if isinstance(factor, nodes.Inverse)
            else self.value(factor) * right
        )

    def inverse(self, a: sp.Expr) -> Balls:
        return self.solve(a, self.value(nodes.Identity(nodes.shape_of(a)[0])))

    def solve(self, a: sp.Expr, right: Balls) -> Balls:
        return arb_matrices.solve(self.value(a), right)

    def log_determinant(self, a: sp.Expr) -> arb:
        return abs(self.value(a).det()).log()

    def definite(self, matrix: Balls) -> arb:
        """A matrix that no precision shows to be definite counts as singular."""
        if np.isfinite(arb_matrices.rounded(matrix).log_determinant().error):
            return arb(1)
        with precision(1024):
            return arb(int(arb_matrices.cholesky(matrix) is not None))


class ByLapack(InBalls):
    """Balls, but with LAPACK's factors where Arb's would cost a hundred times as much."""

    @cached_property
    def _doubles(self) -> Callable[[sp.Expr], Bounded]:
        return cache(lambda a: arb_matrices.rounded(self.value(a)))

    @np.errstate(all="ignore")
    def solve(self, a: sp.Expr, right: Balls) -> Balls:
        """One step of refinement, with the residual in Arb, doubles the digits."""
        inverse = self._doubles(a).inverse()
        guess = from_doubles(inverse.value @ arb_matrices.rounded(right).value)
        return guess + arb_matrices.from_bounded(
            inverse @ arb_matrices.rounded(right - self.value(a) * guess)
        )

    @np.errstate(all="ignore")
    def log_determinant(self, a: sp.Expr) -> arb:
        found = self._doubles(a).log_determinant()
        return arb(float(found.value), float(found.error)) if np.isfinite(found.error) else arb.nan()


class InDoubles(Walk):
    """At a batch of points, along the leading axes."""

    matrix, product = staticmethod(Bounded.exact), staticmethod(operator.matmul)
    conjugate = staticmethod(Bounded.conjugate)

    def inverse(self, a: sp.Expr) -> Any:
        return self.value(a).inverse()

    def log_determinant(self, a: sp.Expr) -> Any:
        return self.value(a).log_determinant()

    def taken(self, value: Any) -> Bounded:
        return (
            value
            if isinstance(value, Bounded)
            else self.number(value)
            if isinstance(value, arb)
            else arb_matrices.rounded(value)
        )

    def number(self, value: Any) -> Bounded:
        return value if isinstance(value, Bounded) else Bounded(*np.broadcast_arrays(*bounded(value)))

    def formula(self, expr: sp.Expr) -> Bounded:
        plain, leaves = self.leaves(expr)
        return self._applied(plain, {symbol: self.value(leaf) for symbol, leaf in leaves.items()}, ())

    def each(self, formula: sp.Expr, shape: tuple[int, int]) -> Bounded:
        plain, leaves = self.leaves(formula)
        numbers = {
            symbol: self.value(leaf.args[0]).real()
            if isinstance(leaf, nodes.Entry)
            else _widened(self.value(leaf))
            for symbol, leaf in leaves.items()
        }
        return self._applied(plain, numbers, shape)

    def _applied(
        self, plain: sp.Expr, numbers: Mapping[sp.Symbol, Bounded], shape: tuple[int, ...]
    ) -> Bounded:
        [pair] = float_function([plain], list(numbers))(*((x.value, x.error) for x in numbers.values()))
        value, error, _ = np.broadcast_arrays(*pair, np.empty(shape))
        return Bounded(value, error)

    def scaled(self, matrix: Bounded, real: Bounded, imaginary: Bounded) -> Bounded:
        if imaginary.upper().any():
            real = Bounded(real.value + 1j * imaginary.value, real.error + imaginary.error)
        return _widened(real) * matrix

    def diagonal(self, matrix: Bounded, is_vector: bool) -> Bounded:
        return matrix.mapped(lambda a: a * np.eye(a.shape[-2]) if is_vector else diagonal(a)[..., None])

    def trace(self, matrix: Bounded) -> Bounded:
        return matrix.real().mapped(diagonal).summed(-1)

    def total(self, matrix: Bounded) -> Bounded:
        return matrix.summed(-1).summed(-1)

    def place(self, number: Bounded) -> Any:
        return number.value

    def pick(self, matrix: Bounded, row: Bounded, column: Bounded) -> Bounded:
        batch = np.broadcast_shapes(matrix.value.shape[:-2], row.value.shape, column.value.shape)
        place = (*np.indices(batch, sparse=True), row.value.astype(int), column.value.astype(int))
        return matrix.real().mapped(lambda a: np.broadcast_to(a, batch + a.shape[-2:])[place])

    def definite(self, matrix: Bounded) -> Bounded:
        return Bounded(
            np.ones(matrix.value.shape[:-2]), np.where(np.isfinite(matrix.log_determinant().error), 0, np.inf)
        )


def _widened(number: Bounded) -> Bounded:
    return number.mapped(lambda a: np.asarray(a)[..., None, None])
