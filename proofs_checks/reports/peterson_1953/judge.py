"""Rows from identities and from pairs of numbers."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import mpmath
import sympy as sp

from birdsall.derive.algebra.zero import is_zero
from birdsall.derive.detection.record import DOMAINS, d, m
from birdsall.proofs_checks.reports.row import Row

mp = mpmath.mp.clone()  # a context of our own, since mpmath's precision is global
mp.dps = 20

Pairs = Iterable[tuple[Any, Any]]


def proved(equation: str, statement: str, *sides: tuple[sp.Expr, sp.Expr]) -> Row:
    return Row(
        equation, statement, "proved", None, all(is_zero(left - right, DOMAINS) for left, right in sides)
    )


def compared(
    equation: str, statement: str, how: str, pairs: Pairs, digits: int = 10, holds: bool = True
) -> Row:
    """Each pair is a result and its reference. They must agree to this many significant digits."""
    errors = [float(abs(mp.mpf(found) / wanted - 1)) for found, wanted in pairs]
    worst = max(math.inf if math.isnan(error) else error for error in errors)
    agreement = max(0.0, -math.log10(max(worst, 1e-16)))
    return Row(equation, statement, how, agreement, holds and agreement >= digits)


def function(formula: sp.Expr, *symbols: sp.Basic) -> Callable[..., Any]:
    """One of our own formulas, in the context above."""
    names = {
        name: getattr(mp, name)
        for name in ["exp", "log", "sqrt", "besseli", "hyper", "gamma", "erfc", "pi", "mpf", "inf"]
    }
    made: Callable[..., Any] = sp.lambdify(symbols, formula, [names, "mpmath"])
    return lambda *values: made(*map(mp.mpf, values))


def channels(formula: sp.Expr, energy: float, statistics: Sequence[Any]) -> Any:
    """A formula that sums over the channels, at one statistic for each."""
    (base,), names = formula.atoms(sp.IndexedBase), sp.symbols(f"v:{len(statistics)}", positive=True)
    written = formula.subs(m, len(names)).doit().xreplace({base[k + 1]: name for k, name in enumerate(names)})
    return function(written, d, *names)(energy, *statistics)


def normal_tail(deviate: Any) -> Any:
    return mp.erfc(deviate / mp.sqrt(2)) / 2


def normal_deviate(tail: float) -> Any:
    return mp.sqrt(2) * mp.erfinv(1 - 2 * mp.mpf(tail))
