"""The few kinds of expression that derived formulas need and SymPy lacks."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal, Self

import sympy as sp

Reduction = Literal["sum", "max", "min"]


class Statistic(sp.Symbol):
    """The sum, maximum or minimum of `term` over the rows of a record. The count is the sum of 1.

    It is an atom, so algebra never looks inside it. With no rows it is 0, -oo or oo.
    """

    __slots__ = ("reduction", "term")
    term: sp.Expr
    reduction: Reduction

    def __new__(cls, name: str, term: sp.Expr, reduction: Reduction = "sum", **signs: bool) -> Self:
        self: Self = sp.Symbol.__xnew__(cls, name, **signs)
        self.term, self.reduction = term, reduction
        return self

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, bool]]:
        return (self.name, self.term, self.reduction), self._assumptions_orig

    def _hashable_content(self) -> tuple[Any, ...]:
        return (*super()._hashable_content(), self.term, self.reduction)

    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        return 2, 0, "Tally"  # sorts after "Symbol", so that a product prints as k*n

    @property
    def empty(self) -> sp.Expr:
        """The value on a record with no rows."""
        return {"sum": sp.S.Zero, "max": -sp.oo, "min": sp.oo}[self.reduction]

    def merged(self, first: sp.Expr, second: sp.Expr) -> sp.Expr:
        """The value on two records together, from the value on each."""
        return {"sum": sp.Add, "max": sp.Max, "min": sp.Min}[self.reduction](first, second)

    def _latex(self, printer: Any) -> str:
        if self.term == 1:
            return str(printer._print(sp.Symbol(self.name)))
        if not self.name.startswith("Σ") and "ᵀ" in self.name:
            return str(self.name).replace("ᵀ", r"^{\mathsf T} ")
        term = printer.doprint(self.term)
        if self.term.is_Add:
            term = rf"\left({term}\right)"
        return rf"{{\textstyle\{self.reduction} {term}}}"


class Bound(sp.Symbol):
    """A variable of integration. It prints as the unknown that it stands for, but is not equal to it."""

    __slots__ = ()


def renamed(symbol: sp.Symbol, name: str) -> sp.Symbol:
    """A symbol like this one, under another name. A part of a complex number stays one: re(m_n)."""
    if hasattr(symbol, "renamed"):  # an array or a dimension
        return symbol.renamed(name)
    if not symbol.is_commutative:
        return Statistic(name, symbol.term, commutative=False)
    if symbol.name.endswith(")") and name.startswith(symbol.name):
        name = f"{symbol.name[:-1]}{name.removeprefix(symbol.name)})"
    return sp.Symbol(name, **symbol.assumptions0)


def gamma_argument(function: sp.Expr) -> sp.Expr | None:
    """z, for loggamma(z) or the log(gamma(z)) that SymPy makes of it when z is whole."""
    if isinstance(function, sp.log) and isinstance(function.args[0], sp.gamma):
        return function.args[0].args[0]
    return function.args[0] if isinstance(function, sp.loggamma) else None


class Erfc(sp.erfc):
    """erfc, kept as written. SymPy turns erfc(-z) into 2 - erfc(z), which cancels to nothing in the tail."""

    @classmethod
    def eval(cls, argument: sp.Expr) -> sp.Expr | None:
        return sp.erfc.eval(argument) if argument.is_infinite or argument == 0 else None

    def _eval_evalf(self, precision: int) -> sp.Expr | None:
        return sp.erfc(self.args[0], evaluate=False)._eval_evalf(precision)

    def _sympystr(self, printer: Any) -> str:
        return f"erfc({printer._print(self.args[0])})"


class Indicator(sp.Function):
    """1 where the condition holds and 0 elsewhere. A term that it switches off is 0 even if undefined."""

    is_integer = True
    is_nonnegative = True

    @classmethod
    def eval(cls, condition: sp.Basic) -> sp.Expr | None:
        return {sp.true: sp.S.One, sp.false: sp.S.Zero}.get(condition)

    def _eval_power(self, exponent: sp.Expr) -> sp.Expr | None:
        return self if exponent.is_positive else None

    def _eval_evalf(self, precision: int) -> None:
        return None

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return sp.S.Zero

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return rf"\left[{printer._print(self.args[0])}\right]"


class LogSumExp(sp.Function):
    """ln(w1*exp(l1) + w2*exp(l2) + ...), with arguments w1, l1, w2, l2, ... A weight may be negative."""

    is_extended_real = True

    @classmethod
    def of(cls, pairs: Iterable[tuple[sp.Expr, sp.Expr]]) -> sp.Expr:
        kept = [(weight, log) for weight, log in pairs if weight != 0 and log != -sp.oo]
        if len(kept) == 1:
            return sp.log(kept[0][0]) + kept[0][1]
        return cls(*(part for pair in kept for part in pair)) if kept else -sp.oo

    @property
    def pairs(self) -> tuple[tuple[sp.Expr, sp.Expr], ...]:
        return tuple(zip(self.args[::2], self.args[1::2], strict=True))

    def plain(self) -> sp.Expr:
        """The same value in SymPy's own functions."""
        return sp.log(sp.Add(*(weight * sp.exp(log, evaluate=False) for weight, log in self.pairs)))

    def _eval_evalf(self, precision: int) -> sp.Expr | None:
        return self.plain()._eval_evalf(precision) if self.is_number else None

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return self.plain().diff(symbol)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return str(printer._print(self.plain() if exp is None else self.plain() ** sp.Symbol(exp)))


class LogIntegral(sp.Expr):
    """ln of the integral of exp(log_integrand), where no rule gives a closed form.

    `limits` holds (variable, low, high), outermost first, so an end may use an earlier variable. An
    integer variable is summed over low..high, ends included. An empty range gives -oo.
    """

    is_commutative = True
    is_extended_real = True

    def __new__(cls, log_integrand: sp.Expr, *limits: tuple[sp.Symbol, sp.Expr, sp.Expr]) -> Self:
        bound = {variable: Bound(variable.name, **variable.assumptions0) for variable, _, _ in limits}
        parts = (sp.S(log_integrand), *(sp.Tuple(*limit) for limit in limits))
        self: Self = sp.Expr.__new__(cls, *(part.xreplace(bound) for part in parts))
        return self

    @property
    def log_integrand(self) -> sp.Expr:
        return self.args[0]

    @property
    def limits(self) -> tuple[tuple[sp.Symbol, sp.Expr, sp.Expr], ...]:
        return tuple(tuple(limit) for limit in self.args[1:])

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        inside = set().union(*(part.free_symbols for part in self.args))
        return inside - {variable for variable, _, _ in self.limits}

    def plain(self) -> sp.Expr:
        """The same value as SymPy's own Integral or Sum."""
        value = sp.exp(self.log_integrand, evaluate=False)
        for limit in reversed(self.limits):
            value = (sp.Sum if limit[0].is_integer else sp.Integral)(value, limit)
        return sp.log(value, evaluate=False)

    def _latex(self, printer: Any) -> str:
        return str(printer._print(self.plain()))
