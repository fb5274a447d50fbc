"""Each range as the whole line, by a logarithm or a logit of the distance to its ends.

A factor that vanishes at an end is rewritten in that distance, so (1 - p)**-0.999 loses nothing near p = 1.
"""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp

from birdsall.numeric.formulas.primitives import log1p

HIGHEST_DEGREE = 8

_ABOVE, _BELOW = sp.Dummy("above", positive=True), sp.Dummy("below", positive=True)


def softplus(u: sp.Expr) -> sp.Expr:
    return sp.Max(u, 0, evaluate=False) + log1p(sp.exp(-sp.Abs(u)), evaluate=False)


@dataclass(frozen=True)
class Chart:
    """`variable` as a rising function of `u`."""

    variable: sp.Symbol
    low: sp.Expr
    high: sp.Expr
    u: sp.Symbol
    centre: sp.Expr = sp.S.Zero  # on the whole line, where u is 0

    @property
    def logarithmic(self) -> bool:
        return bool(self.low != -sp.oo or self.high != sp.oo)

    @property
    def _bounded(self) -> bool:
        return bool(self.low != -sp.oo and self.high != sp.oo)

    @property
    def _length(self) -> sp.Expr:
        """An empty range keeps a defined integrand, which a gate then shuts."""
        length = self.high - self.low
        return length if length.is_nonnegative else sp.Abs(length, evaluate=False)

    @property
    def _gaps(self) -> dict[sp.Expr, sp.Expr]:
        """The distances to the two ends, and their logarithms."""
        u, length = self.u, self._length
        if not self._bounded:
            return {sp.log(_ABOVE): u, sp.log(_BELOW): -u, _ABOVE: sp.exp(u), _BELOW: sp.exp(-u)}
        return {
            sp.log(_ABOVE): sp.log(length) - softplus(-u),
            sp.log(_BELOW): sp.log(length) - softplus(u),
            _ABOVE: length / (1 + sp.exp(-u)),
            _BELOW: length / (1 + sp.exp(u)),
        }

    @property
    def log_jacobian(self) -> sp.Expr:
        if self._bounded:
            return sp.log(self._length) - softplus(self.u) - softplus(-self.u)
        return self.u if self.low != -sp.oo else -self.u if self.high != sp.oo else sp.S.Zero

    def position(self, value: sp.Expr) -> sp.Expr:
        """The u at which the variable has this value. It is undefined outside the range."""
        above = _log(value - self.low) if self.low != -sp.oo else 0
        below = _log(self.high - value) if self.high != sp.oo else 0
        return above - below if self.logarithmic else value - self.centre

    def pull(self, expr: sp.Basic) -> sp.Basic:
        """The expression in u."""
        if not (self.logarithmic and expr.has(self.variable)):
            return expr.xreplace({self.variable: self.centre + self.u})
        plain = self.low + _ABOVE if self.low != -sp.oo else self.high - _BELOW
        return self._in_gaps(expr).xreplace({self.variable: plain}).xreplace(self._gaps)

    def _in_gaps(self, expr: sp.Basic) -> sp.Basic:
        if not expr.has(self.variable):
            return expr
        if (expr.is_Add or expr.is_Symbol) and (factored := self._factored(expr)) is not None:
            return factored
        parts = [self._in_gaps(part) for part in expr.args]
        if isinstance(expr, sp.log):
            powers = [factor.as_base_exp() for factor in sp.Mul.make_args(parts[0])]
            gaps = [(base, power) for base, power in powers if base in (_ABOVE, _BELOW)]
            rest = sp.Mul(*(base**power for base, power in powers if base not in (_ABOVE, _BELOW)))
            return sp.Add(*(power * sp.log(base) for base, power in gaps)) + sp.log(rest)
        return expr.func(*parts) if parts else expr

    def _factored(self, expr: sp.Expr) -> sp.Expr | None:
        if (coefficients := polynomial(expr, self.variable, HIGHEST_DEGREE)) is None:
            return None
        factor = sp.S.One
        for end, gap in ((self.low, _ABOVE), (self.high, -_BELOW)):
            while not end.is_infinite and len(coefficients) > 1:
                quotient = [coefficients[0]]
                for coefficient in coefficients[1:]:
                    quotient.append(sp.expand_mul(quotient[-1] * end + coefficient))
                if quotient.pop() != 0:
                    break
                coefficients, factor = quotient, factor * gap
        rest = sp.Add(*(item * self.variable**power for power, item in enumerate(reversed(coefficients))))
        return None if factor == 1 else factor * rest


def _log(value: sp.Expr) -> sp.Expr:
    return value.args[0] if isinstance(value, sp.exp) else sp.log(value, evaluate=False)


def polynomial(expr: sp.Expr, variable: sp.Symbol, most: int) -> list[sp.Expr] | None:
    """The coefficients, highest power first, if it is a polynomial of at most that degree."""
    if not expr.has(variable):
        return [expr]
    if expr == variable:
        return [sp.S.One, sp.S.Zero]
    repeated = expr.is_Pow and expr.exp.is_Integer and 0 < expr.exp <= most
    if not (expr.is_Add or expr.is_Mul or repeated):
        return None
    total = {0: sp.S.Zero if expr.is_Add else sp.S.One}
    for part in [expr.base] * int(expr.exp) if repeated else expr.args:
        if (found := polynomial(part, variable, most)) is None:
            return None
        terms = list(enumerate(reversed(found)))
        if not expr.is_Add:
            terms, total = [(i + j, a * b) for i, a in total.items() for j, b in terms], {}
        for power, coefficient in terms:
            total[power] = total.get(power, sp.S.Zero) + coefficient
        if max(total) > most:
            return None
    return [total[power] for power in range(max(total), -1, -1)]
