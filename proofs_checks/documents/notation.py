"""Derived formulas as text that the safe parser reads back."""

from collections.abc import Iterable
from typing import Any

import sympy as sp
from sympy.printing.str import StrPrinter

from birdsall.derive.errors import DataError
from birdsall.derive.language.formula import parse_formula
from birdsall.derive.language.functions import FUNCTIONS
from birdsall.derive.nodes import Erfc, Indicator, LogIntegral, LogSumExp, Statistic
from birdsall.derive.records import Domains
from birdsall.derive.statistics import fresh_name
from birdsall.proofs_checks.obligations.claims import reductions


class Notation(StrPrinter):
    """Formulas in these symbols. A statistic is written out, as `sum(log(x))`, and the count is `sum(1)`."""

    def __init__(self, symbols: Iterable[sp.Symbol], columns: Domains, count: Statistic) -> None:
        super().__init__()
        self.symbols: dict[str, sp.Symbol] = {}
        for symbol in symbols:  # the parts of a complex number have names such as re(z)
            plain = "".join(char if char.isalnum() else "_" for char in symbol.name)
            self.symbols[fresh_name(self.symbols, plain)] = symbol
        self.names = {symbol: name for name, symbol in self.symbols.items()}
        self.functions: dict[str, Any] = reductions(columns, count) | {
            "Indicator": Indicator,
            "LogSumExp": _log_sum_exp,
            "LogIntegral": _log_integral,
            "erfc": lambda *arguments: Erfc(*arguments),
            "constant": _constant,
            "polygamma": lambda order, z: sp.polygamma(order, z, evaluate=False),
            "ITE": lambda test, yes, no: FUNCTIONS["Or"](test & yes, ~test & no),
        }

    def write(self, formula: sp.Basic) -> str:
        return str(self.doprint(formula))

    def read(self, formula: Any, where: str) -> sp.Expr:
        if not isinstance(formula, str):
            raise DataError(f"{where}: expected a formula in quotes")
        parsed = parse_formula(formula, self.symbols, where, self.functions)
        return sp.S(parsed.xreplace({_NO_VALUE: sp.nan}))

    def _print_Symbol(self, expr: sp.Symbol) -> str:
        if isinstance(expr, Statistic):
            return f"{expr.reduction}({self._print(expr.term)})"
        return self.names.get(expr) or self.names[sp.Symbol(expr.name, **expr.assumptions0)]

    _print_Dummy = _print_Symbol

    def _named(self, name: str, index: int) -> str:
        """A user's symbol may have taken the constant's name."""
        return f"constant({index})" if name in self.symbols else name

    def _print_Pi(self, expr: sp.Expr) -> str:
        return self._named("pi", 0)

    def _print_Infinity(self, expr: sp.Expr) -> str:
        return self._named("oo", 1)

    def _print_NegativeInfinity(self, expr: sp.Expr) -> str:
        return "-" + self._named("oo", 1)

    def _print_EulerGamma(self, expr: sp.Expr) -> str:
        return "constant(2)"

    def _print_BooleanTrue(self, expr: sp.Basic) -> str:
        return self._named("True", 3)

    def _print_BooleanFalse(self, expr: sp.Basic) -> str:
        return self._named("False", 4)

    def _print_NaN(self, expr: sp.Expr) -> str:
        return "constant(5)"

    def _print_Exp1(self, expr: sp.Expr) -> str:
        return "exp(1)"

    def _print_LogIntegral(self, expr: LogIntegral) -> str:
        return f"LogIntegral({', '.join(map(self._print, expr.args))})"


_NO_VALUE = sp.Dummy("undefined", real=True)  # the parser refuses nan itself


def _constant(index: sp.Expr) -> sp.Basic:
    constants = (sp.pi, sp.oo, sp.EulerGamma, sp.true, sp.false, _NO_VALUE)
    if index not in range(len(constants)):
        raise ValueError(f"there is no constant {index}")
    return constants[index]


def _log_sum_exp(*parts: sp.Expr) -> sp.Expr:
    if not parts or len(parts) % 2 or not all(isinstance(part, sp.Expr) for part in parts):
        raise ValueError("LogSumExp takes pairs: a weight and a logarithm")
    return LogSumExp(*parts)


def _log_integral(log_integrand: sp.Expr, *limits: Any) -> sp.Expr:
    ranges = all(
        isinstance(limit, tuple) and len(limit) == 3 and isinstance(limit[0], sp.Symbol) for limit in limits
    )
    if not (
        limits and ranges and all(isinstance(part, sp.Expr) for part in (log_integrand, *sum(limits, ())))
    ):
        raise ValueError("LogIntegral takes a formula and ranges (variable, low, high)")
    for index, (variable, _, _) in enumerate(limits):
        if any(end.has(variable) for _, *ends in limits[: index + 1] for end in ends):
            raise ValueError(f"a range uses {variable} before it is bound")
    return LogIntegral(log_integrand, *limits)
