"""A complex scalar is its two real parts, so every stage after the parser sees only real numbers."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import sympy as sp

from birdsall.derive.errors import ModelError
from birdsall.derive.shapes.nodes import is_complex

PART = re.compile(r"(re|im)\((\w+)\)")


def part_names(name: str) -> tuple[str, str]:
    return f"re({name})", f"im({name})"


def whole_name(name: str) -> str:
    """The name that the user gave.

    >>> whole_name("im(z)"), whole_name("x")
    ('z', 'x')
    """
    match = PART.fullmatch(name)
    return match[2] if match else name


def joined(values: Mapping[str, Any], unit: complex = 1j) -> dict[str, Any]:
    """The mapping with each pair of parts made one entry, re + unit*im. Variances join with a unit of 1."""
    result = {}
    for name, value in values.items():
        real, imaginary = part_names(whole_name(name))
        if name in (real, imaginary) and real in values and imaginary in values:
            result[whole_name(name)] = values[real] + unit * values[imaginary]
        else:
            result[name] = value
    return result


def parts(z: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The real and imaginary parts of a scalar formula whose symbols are real. Nothing is expanded."""
    if not is_complex(z):
        return z, sp.S.Zero
    if z == sp.I:
        return sp.S.Zero, sp.S.One
    if z.is_Add:
        real, imaginary = zip(*map(parts, z.args), strict=True)
        return sp.Add(*real), sp.Add(*imaginary)
    if z.is_Mul:
        return _product([parts(factor) for factor in z.args])
    if isinstance(z, sp.exp):
        size, angle = parts(z.args[0])
        return sp.exp(size) * sp.cos(angle), sp.exp(size) * sp.sin(angle)
    if z.is_Pow and z.exp.is_Integer and abs(z.exp) <= 8:
        a, b = parts(z.base)
        base = (a, b) if z.exp > 0 else (a / (a**2 + b**2), -b / (a**2 + b**2))
        return _product([base] * abs(int(z.exp)))
    raise ModelError(f"{z} is not supported: complex numbers take arithmetic, exp, abs, conj, re and im")


def conjugate(z: sp.Expr) -> sp.Expr:
    real, imaginary = parts(z)
    return real - sp.I * imaginary


def modulus(z: sp.Expr) -> sp.Expr:
    real, imaginary = parts(z)
    return sp.sqrt(real**2 + imaginary**2) if imaginary else sp.Abs(real)


def _product(factors: list[tuple[sp.Expr, sp.Expr]]) -> tuple[sp.Expr, sp.Expr]:
    a, b = sp.S.One, sp.S.Zero
    for c, d in factors:
        a, b = a * c - b * d, a * d + b * c
    return a, b


def whole_form(expr: sp.Expr) -> sp.Expr:
    """The formula with z for both re(z) and im(z), so that terms that belong together look alike."""
    return expr.xreplace(
        {s: sp.Symbol(whole_name(s.name)) for s in expr.free_symbols if PART.fullmatch(s.name)}
    )
