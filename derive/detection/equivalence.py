"""k-equivalence (Appendix C of the 1953 report): two likelihood ratios that order all records alike."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

import sympy as sp

from birdsall.derive.algebra.logs import resplit, substituted
from birdsall.derive.algebra.rational import cancel
from birdsall.derive.algebra.signs import is_nonnegative, strict_sign
from birdsall.derive.nodes import Statistic
from birdsall.derive.printing import text
from birdsall.derive.records import Ratio
from birdsall.derive.shapes.nodes import has_arrays
from birdsall.derive.statistics import total
from birdsall.derive.time_limit import TimeUp, time_limit

SECONDS = 10.0
_SMOOTH = (sp.exp, sp.log, sp.loggamma, sp.besseli, sp.erfc, sp.erf, sp.cosh)


@dataclass(frozen=True)
class Equivalence:
    """`statistic` is one in which both ratios are strictly monotone, wherever a verdict was reached."""

    verdict: Literal["equivalent", "not equivalent", "not determined"]
    reason: str
    statistic: sp.Expr | None = None

    def __str__(self) -> str:
        return f"{self.verdict}: {self.reason}"


def equivalence(first: Ratio, second: Ratio, observed: Collection[str]) -> Equivalence:
    """The verdict at the models' values, for any record length and any covariates that carry a signal."""
    try:
        with time_limit(SECONDS):
            ones, others = (list(_rising(ratio, observed)) for ratio in (first, second))
            for one in ones:
                for other in others:
                    if sign := _proportion(one, other, observed):
                        if sign > 0:
                            return Equivalence("equivalent", f"both rise with {text(one)}", one)
                        return Equivalence("not equivalent", f"only the first rises with {text(one)}", one)
    except TimeUp:
        return Equivalence("not determined", f"no shared statistic was found in {SECONDS:g} seconds")
    return Equivalence("not determined", "the two were not shown to be monotone in one shared statistic")


def _data(expr: sp.Expr, observed: Collection[str]) -> list[Statistic]:
    """The statistics that vary from record to record."""
    found = expr.atoms(Statistic)
    return sorted((s for s in found if any(x.name in observed for x in s.term.free_symbols)), key=str)


def _rising(ratio: Ratio, observed: Collection[str]) -> Iterator[sp.Expr]:
    """Parts of ln l that carry all its dependence on the data, signed so that it rises. Innermost first."""
    if has_arrays(ratio.log_lr):
        return
    numbers = {symbol: sp.Rational(value) for symbol, value in ratio.values.items()}
    rows = {symbol: domain.xreplace(numbers) for symbol, domain in ratio.rows.items()}
    opened = {
        s: total(sp.expand(substituted(s.term, numbers), log=False), rows, ratio.statistics[0])
        for s in ratio.statistics[1:]
        if s.reduction == "sum"
    }
    log_lr = substituted(ratio.log_lr, {**numbers, **opened})
    if not (data := _data(log_lr, observed)):
        return
    gathered = sp.expand_mul(log_lr.as_independent(*data, as_Add=True)[1], deep=False)
    for form in dict.fromkeys((log_lr, gathered)):
        for part in dict.fromkeys(sp.postorder_traversal(form)):
            if isinstance(part, sp.Expr) and _data(part, observed) == _data(form, observed):
                inner = sp.Dummy(**{"positive" if is_nonnegative(part, {}) else "real": True})
                outer = form.xreplace({part: inner})
                if not outer.has(*data) and (sign := _direction(outer, inner)):
                    yield sign * part.as_independent(*data, as_Add=True)[1]


def _direction(function: sp.Expr, variable: sp.Symbol) -> int:
    """1 or -1 if the function is proved strictly monotone."""
    # A derivative says nothing across a jump or a pole.
    for node in sp.preorder_traversal(function):
        if node.has(variable):
            if not isinstance(node, (sp.Symbol, sp.Add, sp.Mul, sp.Pow, *_SMOOTH)):
                return 0
            if node.is_Pow and not node.exp.is_positive and not _strict_sign(node.base):
                return 0
    return _strict_sign(resplit(function, {}).diff(variable))


def _strict_sign(expr: sp.Expr) -> int:
    # The count, and a sum such as a waveform's energy, vanish only on a record that can tell nothing.
    expr = expr.xreplace({s: sp.Dummy(positive=True) for s in expr.atoms(Statistic) if s.is_nonnegative})
    return strict_sign(expr, {})


def _proportion(one: sp.Expr, other: sp.Expr, observed: Collection[str]) -> int:
    """The sign of c, if one = c * other with c the same for every record."""
    factor = cancel(one / other)
    return 0 if _data(factor, observed) else _strict_sign(factor)
