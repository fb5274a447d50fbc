"""The operators and functions of the model language on arrays and complex numbers, with NumPy's meanings.

Each raises ValueError or TypeError for a misuse, and the parser adds the place.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import sympy as sp

from birdsall.derive.algebra.logs import split_log
from birdsall.derive.algebra.signs import is_nonnegative
from birdsall.derive.records import Domains
from birdsall.derive.shapes import nodes
from birdsall.derive.shapes.complex_numbers import conjugate, modulus, parts
from birdsall.derive.shapes.domains import has_sign
from birdsall.derive.shapes.equations import is_definite
from birdsall.derive.shapes.nodes import Shape, is_complex, shape_of
from birdsall.derive.shapes.words import canonical, entry_of


def is_array(value: Any) -> bool:
    return isinstance(value, sp.Expr) and not value.is_commutative


def add(*terms: sp.Expr) -> sp.Expr:
    if not any(map(is_array, terms)):
        return _real_if_possible(sp.Add(*terms))
    shape = _common_shape(terms)
    return sp.Add(*(term if is_array(term) else term * nodes.ones(shape) for term in terms))


def multiply(*factors: sp.Expr) -> sp.Expr:
    if sum(map(is_array, factors)) > 1:
        return entrywise(sp.Mul, *factors)
    return _real_if_possible(sp.Mul(*factors))


def entrywise(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """A scalar function, applied to each entry if an argument is an array."""
    if not any(map(is_array, arguments)):
        return _real_if_possible(function(*arguments, **keywords))
    value = function(*map(entry_of, arguments), **keywords)
    if not isinstance(value, sp.Expr):
        raise TypeError("vectors and matrices cannot be compared")
    shape = _common_shape(arguments)
    real, imaginary = parts(_real_if_possible(value))
    return nodes.Each(real, *shape) + sp.I * nodes.Each(imaginary, *shape)


def matrix_product(left: sp.Expr, right: sp.Expr) -> sp.Expr:
    """left @ right. A vector is a column, but one on the left that does not fit is taken as a row."""
    (rows, inner), (length, columns) = _shape(left, "@"), _shape(right, "@")
    if inner == 1 and length == rows:
        first, second = (left, right) if columns == 1 else (right, left)
        return matrix_product(transpose(first), second)
    if inner != length:
        raise ValueError(
            f"{left} @ {right}: {_described((rows, inner))} cannot multiply {_described((length, columns))}"
        )
    scales, sides = zip(*map(nodes.scale_and_array, (left, right)), strict=True)
    product = nodes.Product(*(part for side in sides for part in nodes.factors_of(side)))
    return multiply(*scales, _trace(product) if rows == columns == 1 else product)


def transpose(a: sp.Expr) -> sp.Expr:
    return nodes.Transpose(a) if is_array(a) else a


def adjoint(a: sp.Expr) -> sp.Expr:
    return conjugate(a) if not is_array(a) else nodes.Adjoint(a) if is_complex(a) else nodes.Transpose(a)


def _conjugate(a: sp.Expr) -> sp.Expr:
    return conjugate(a) if not is_array(a) else nodes.Conjugate(a) if is_complex(a) else a


def _trace(a: sp.Expr) -> sp.Expr:
    _square(a, "trace")
    return _real_if_possible(nodes.Trace(a) + (sp.I * nodes.Trace(-sp.I * a) if is_complex(a) else 0))


def _sum(a: sp.Expr, axis: sp.Expr | None = None) -> sp.Expr:
    shape = _shape(a, "sum")
    if axis is None or (axis == 0 and shape[1] == 1):
        real, imaginary = parts(entry_of(a))
        return nodes.Total(real, *shape) + sp.I * nodes.Total(imaginary, *shape)
    if axis not in (0, 1) or 1 in shape:
        raise ValueError("the axis of sum is 0 or 1, for a matrix")
    return nodes.Product(a if axis == 1 else transpose(a), nodes.ones((shape[axis], sp.S.One)))


def _prod(domains: Domains, a: sp.Expr) -> sp.Expr:
    shape, entry = _shape(a, "prod"), entry_of(a)
    # gamma has no sign that can be proved of a sum of rows; its logarithm fails, rather than errs, below 0.
    factors = (f for f in sp.Mul.make_args(entry) if not isinstance(f.as_base_exp()[0], sp.gamma))
    if is_complex(a) or not has_sign(domains)(sp.Mul(*factors), False):
        raise ValueError(f"prod needs entries that cannot be negative, and those of {a} may be")
    return sp.exp(nodes.Total(split_log(entry, {}), *shape))


def _det(domains: Domains, a: sp.Expr) -> sp.Expr:
    if not is_definite(_square(a, "det"), has_sign(domains), strictly=False):
        raise ValueError(f"det needs a matrix that is plainly positive definite; exp(logdet({a})) is |det|")
    return sp.exp(nodes.LogDet(a))


def _index(domains: Domains, a: sp.Expr, *places: sp.Expr) -> sp.Expr:
    """a[i] or a[i, j], counted from 0. One index of a matrix gives a row, as a vector."""
    shape = _shape(a, "an index")
    if len(places) > 1 + (shape[1] != 1):
        raise ValueError(f"{a} is {_described(shape)}, so it cannot take {len(places)} indices")
    for place, size in zip(places, shape, strict=False):
        _unit(domains, place, size)
    if len(places) == 1 and shape[1] != 1:
        return nodes.Product(transpose(a), nodes.Unit(places[0], shape[0]))
    row, column = (*places, 0)[:2]
    return nodes.Pick(a, row, column) + (sp.I * nodes.Pick(-sp.I * a, row, column) if is_complex(a) else 0)


def _unit(domains: Domains, place: sp.Expr, size: sp.Expr) -> sp.Expr:
    fits = place.is_integer and is_nonnegative(place, domains) and is_nonnegative(size - 1 - place, domains)
    if not fits:
        raise ValueError(
            f'the index {place} may lie outside 0..{size - 1}; give it the domain "category({size})"'
        )
    return nodes.Unit(place, _dimension(size))


def _log_multigamma(step: sp.Expr, a: sp.Expr, size: sp.Expr) -> sp.Expr:
    if is_array(a) or is_complex(a):
        raise ValueError("multigamma takes a real number and a dimension")
    return nodes.LogMultiGamma(a, _dimension(size), step)


def shaped_functions(domains: Domains) -> dict[str, Callable[..., Any]]:
    """The functions that take arrays or complex numbers whole. The key [] is indexing."""
    return {
        "[]": partial(_index, domains),
        "onehot": partial(_unit, domains),
        "det": partial(_det, domains),
        "prod": partial(_prod, domains),
        "sum": _sum,
        "transpose": transpose,
        "adjoint": adjoint,
        "outer": lambda u, v: matrix_product(u, transpose(v)),
        "logdet": lambda a: nodes.LogDet(_square(a, "logdet")),
        "diag": lambda a: nodes.Diagonal(a if _shape(a, "diag")[1] == 1 else _square(a, "diag")),
        "eye": lambda size: nodes.Identity(_dimension(size)),
        "multigamma": lambda a, size: sp.exp(_log_multigamma(sp.S.Half, a, size)),
        "complex_multigamma": lambda a, size: sp.exp(_log_multigamma(sp.S.One, a, size)),
        "re": partial(entrywise, lambda z: parts(z)[0]),
        "im": partial(entrywise, lambda z: parts(z)[1]),
        **dict.fromkeys(("abs", "Abs"), partial(entrywise, modulus)),
        **dict.fromkeys(("conj", "conjugate"), _conjugate),
        **dict.fromkeys(("trace", "tr"), _trace),
        **dict.fromkeys(("inv", "inverse"), lambda a: nodes.Inverse(_square(a, "inv"))),
    }


def _real_if_possible(value: Any) -> Any:
    """The real part of a scalar such as z*conj(z) or xᴴAx, whose imaginary part cancels."""
    if not isinstance(value, sp.Expr) or is_array(value) or not value.has(sp.I) or value.is_number:
        return value
    real, imaginary = parts(value)
    return real if sp.expand(canonical(imaginary)) == 0 else value


def _described(shape: Shape) -> str:
    return f"a vector of length {shape[0]}" if shape[1] == 1 else f"a {shape[0]} x {shape[1]} matrix"


def _shape(a: Any, user: str) -> Shape:
    if not is_array(a):
        raise ValueError(f"{user} needs a vector or a matrix, but {a} is not one")
    return shape_of(a)


def _square(a: Any, user: str) -> sp.Expr:
    rows, columns = _shape(a, user)
    if rows != columns:
        raise ValueError(f"{user} needs a square matrix, but {a} is {_described((rows, columns))}")
    return a


def _dimension(size: Any) -> sp.Expr:
    if not isinstance(size, nodes.Size) and not (isinstance(size, sp.Integer) and size > 1):
        raise ValueError(f"{size} is not a dimension of this model")
    return size


def _common_shape(values: tuple[Any, ...]) -> Shape:
    first, *others = filter(is_array, values)
    for other in others:
        if shape_of(other) != shape_of(first):
            raise ValueError(
                f"{first} is {_described(shape_of(first))}, but {other} is {_described(shape_of(other))}"
            )
    return shape_of(first)
