"""Forms that read better than those that the algebra works with. They are for printing only."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import sympy as sp

from birdsall.derive.shapes.complex_numbers import PART, parts
from birdsall.derive.shapes.nodes import LogDet

MOST_TO_RECOMBINE = 60  # operations


def displayed(expr: Any) -> Any:
    """Complex numbers whole, and exp(c logdet A) as a power of the determinant."""
    if not isinstance(expr, sp.Basic):
        return expr
    powers = {}
    for node in expr.atoms(sp.exp):
        power, log = node.args[0].as_independent(LogDet, as_Add=False)
        if isinstance(log, LogDet):
            powers[node] = _Determinant(*log.args) ** power
    return _recombined(expr.xreplace(powers))


def _recombined(expr: sp.Basic) -> sp.Basic:
    """Each polynomial in parts is put back into complex numbers, where that is shorter."""
    own = {s: match for s in expr.free_symbols if (match := PART.fullmatch(s.name))}
    if not own or not expr.args:
        return expr
    terms = [term for term in expr.args if expr.is_Add and term.has(*own) and term.is_polynomial(*own)]
    if len(terms) > 1 and sp.count_ops(terms) < MOST_TO_RECOMBINE:
        short = _in_wholes(sp.Add(*terms), own)
        if sp.count_ops(short) <= sp.count_ops(sp.Add(*terms)) + 2:
            return short + _recombined(expr - sp.Add(*terms))
    args = tuple(map(_recombined, expr.args))
    return expr if args == expr.args else expr.func(*args)


def _in_wholes(polynomial: sp.Expr, own: Mapping[sp.Symbol, re.Match[str]]) -> sp.Expr:
    """One squared modulus if it is that, and else a sum of squared moduli and of real and imaginary parts."""
    pairs = {match[2]: (sp.Symbol(match[2]), sp.Symbol(f"{match[2]} bar")) for match in own.values()}
    halves = {}
    for symbol, match in own.items():
        z, bar = pairs[match[2]]
        halves[symbol] = (z + bar) / 2 if match[1] == "re" else (z - bar) / (2 * sp.I)
    mirror = {sp.I: -sp.I} | {a: b for pair in pairs.values() for a, b in (pair, pair[::-1])}
    bars = {bar: _Conjugate(z) for z, bar in pairs.values()}
    whole, shown = sp.expand(polynomial.xreplace(halves)), []
    if not whole.has(sp.I):
        for factor in sp.Mul.make_args(sp.factor(whole)):
            scale = sp.cancel(whole / (factor * factor.xreplace(mirror)))
            if factor.is_Add and not factor.has(*bars) and not scale.has(*mirror):
                shortest = min(factor.args, key=lambda term: len(term.free_symbols))
                return scale * _Modulus(-factor if shortest.could_extract_minus_sign() else factor) ** 2
    left = set(sp.Add.make_args(whole))
    for term in sorted(left, key=sp.default_sort_key, reverse=True):
        scale, monomial = term.as_independent(*(mirror.keys() - {sp.I}), as_Add=False)
        if term in left and (twin := term.xreplace(mirror)) == term:
            root = monomial.xreplace(dict.fromkeys(bars, sp.S.One))
            shown.append(scale * _Modulus(root) ** 2 if monomial != 1 else scale)
        elif term in left:
            real, imaginary = parts(scale)
            inside = monomial.xreplace(bars)
            shown.append(
                2 * real * sp.re(inside, evaluate=False) - 2 * imaginary * sp.im(inside, evaluate=False)
            )
            left.discard(twin)
    return sp.Add(*shown)


class _Modulus(sp.Function):
    def _sympystr(self, printer: Any) -> str:
        return f"|{printer._print(self.args[0])}|"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return rf"\left|{printer._print(self.args[0])}\right|" + (f"^{{{exp}}}" if exp else "")


class _Determinant(_Modulus):
    is_commutative = True

    def _sympystr(self, printer: Any) -> str:
        return f"det({printer._print(self.args[0])})"


class _Conjugate(sp.Function):
    def _sympystr(self, printer: Any) -> str:
        return f"conj({printer._print(self.args[0])})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return rf"\overline{{{printer._print(self.args[0])}}}" + (f"^{{{exp}}}" if exp else "")
