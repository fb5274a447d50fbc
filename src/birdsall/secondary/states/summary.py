"""Statistics from a paper's summary. Those that its figures do not determine are left open."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from numbers import Real
from typing import TYPE_CHECKING, Any, cast

import sympy as sp
from flint import arb

from birdsall.derive.algebra.logs import resplit, substituted
from birdsall.derive.errors import DataError, ModelError
from birdsall.derive.language.domains import split_at_commas
from birdsall.derive.language.formula import parse_formula
from birdsall.derive.nodes import Indicator
from birdsall.derive.printing import text
from birdsall.derive.records import Domains
from birdsall.numeric.formulas.balls import ball_of, precision
from birdsall.numeric.primary.state import State

if TYPE_CHECKING:
    from birdsall.api.model import Model

# In the order in which they are read, since each may need those before it.
KINDS = ("sum", "mean", "ss", "var", "sd", "cov", "corr", "max", "min")
AGREEMENT = sp.Rational(1, 10**9)  # of two figures that determine the same thing
MOST_FIGURES, MOST_OPERATIONS = 200, 60
_FIGURE = re.compile(r"\s*(\w+)\s*(?:\((.*)\))?\s*", re.DOTALL)
_BITS = 512

Vector = dict[sp.Expr, sp.Expr]  # a term, as rational multiples of products of functions of the columns


@dataclass(frozen=True)
class _Figure:
    name: str  # as it was typed
    kind: str  # "n", or one of KINDS
    terms: tuple[sp.Expr, ...]  # what it is of
    value: sp.Expr


@dataclass
class _Sums:
    """The known sums over the rows, in echelon form: {pivot: (term, its sum)}."""

    constants: Mapping[sp.Symbol, sp.Expr]
    columns: Domains
    rows: dict[sp.Expr, tuple[Vector, sp.Expr]] = field(default_factory=dict)

    def _reduced(self, term: sp.Expr) -> tuple[Vector, sp.Expr]:
        """What is left of a term once the known sums are taken from it, and the sum of what was taken."""
        term = resplit(substituted(term, self.constants), self.columns)
        term = term.replace(sp.factorial, lambda x: sp.gamma(x + 1))
        small = sp.count_ops(term) < MOST_OPERATIONS and all(
            not p.exp.is_Number or abs(p.exp) < 9 for p in term.atoms(sp.Pow)
        )
        vector: Vector = {}
        for part in sp.Add.make_args(sp.expand(term, log=False) if small else term):
            number, function = part.as_independent(*self.columns, as_Add=False)
            vector[function] = vector.get(function, sp.S.Zero) + number
        taken = sp.S.Zero
        for pivot, (row, value) in self.rows.items():
            share = vector.get(pivot, sp.S.Zero) / row[pivot]
            vector = {
                key: sp.expand(vector.get(key, 0) - share * row.get(key, 0)) for key in {**vector, **row}
            }
            taken += share * value
        return {key: number for key, number in vector.items() if number != 0}, taken

    def of(self, term: sp.Expr) -> sp.Expr | None:
        left, taken = self._reduced(term)
        return None if left else taken

    def add(self, term: sp.Expr, value: sp.Expr, name: str) -> None:
        left, taken = self._reduced(term)
        if left:
            self.rows[next(iter(left))] = (left, value - taken)
        elif abs(value - taken) > AGREEMENT * abs(value):
            raise DataError(f"summary: {name} contradicts the other figures")

    def centred(self, first: sp.Expr, second: sp.Expr) -> sp.Expr | None:
        """The sum of products about the means."""
        count, one, other, both = (self.of(term) for term in (sp.S.One, first, second, first * second))
        return None if one is None or other is None or both is None else both - one * other / count


def state_from(summary: Mapping[str, float], model: Model, *others: Model) -> State:
    """The model's state. A figure may also use the columns of the other models."""
    spec, statistics = model.spec, model.statistics
    if not isinstance(summary, Mapping) or len(summary) > MOST_FIGURES:
        raise DataError(
            f"a summary is a mapping of at most {MOST_FIGURES} figures, such as {{'n': 10, 'mean(x)': 1.5}}"
        )
    if model.spec.holds_arrays:
        raise ModelError("a summary serves only models whose data and unknowns are single numbers")
    columns, names = dict(model._factorisation.rows), {symbol.name for symbol in spec.domains}
    columns |= {s: d for other in others for s, d in other.spec.covariates.items() if s.name not in names}
    figures = [_figure(name, value, model, columns) for name, value in summary.items()]
    counts = [figure.value for figure in figures if figure.kind == "n"]
    if len(counts) != 1 or not counts[0].is_Integer or counts[0] < 1:
        raise DataError("summary: give n, the number of rows, once and as a whole number above 0")
    sums = _Sums(spec.exact_values, columns)
    sums.add(sp.S.One, counts[0], "n")
    extremes = {}
    for figure in (figure for kind in KINDS for figure in figures if figure.kind == kind):
        if figure.kind in ("max", "min"):
            extremes[figure.kind, figure.terms[0]] = figure.value
        else:
            sums.add(*_as_sum(figure, sums), figure.name)
    _require_attainable(sums, extremes, counts[0])
    values = (
        sums.of(s.term) if s.reduction == "sum" else extremes.get((s.reduction, s.term)) for s in statistics
    )
    with precision(_BITS):
        state = State(
            {s: arb.nan() if v is None else ball_of(v) for s, v in zip(statistics, values, strict=True)}
        )
    _require_signs(state)
    return state


def _figure(name: Any, value: Any, model: Model, columns: Domains) -> _Figure:
    if isinstance(value, bool) or not isinstance(value, Real) or not -1e308 < cast(float, value) < 1e308:
        raise DataError(f"summary: {name} must be a finite number, not {repr(value)[:70]}")
    number = sp.Integer(value) if isinstance(value, int) else sp.Rational(float(value))
    by_name = {item.name: item for item in model.statistics}
    if name in ("n", "count") or (name in by_name and by_name[name].term == 1):
        return _Figure(name, "n", (), number)
    if name in by_name:
        return _Figure(name, by_name[name].reduction, (by_name[name].term,), number)
    found = _FIGURE.fullmatch(name) if isinstance(name, str) else None
    if found is None or found[1] not in KINDS:
        raise DataError(f"summary: {str(name)[:70]!r} is not n, or one of {', '.join(KINDS)} as in mean(x)")
    kind, observed = found[1], list(model.spec.observed)
    if found[2] is None and (len(observed) > 1 or kind in ("cov", "corr")):
        raise DataError(f"summary: say what {kind} is of, as in mean({observed[0]}) or corr(x, y)")
    symbols = {symbol.name: symbol for symbol in (*model.spec.known, *columns)}
    try:
        terms = (
            tuple(_term(part, symbols, name) for part in split_at_commas(found[2]))
            if found[2]
            else (observed[0],)
        )
    except ModelError as error:
        raise DataError(str(error)) from None
    if len(terms) != (2 if kind in ("cov", "corr") else 1):
        raise DataError(f"summary: {name} has the wrong number of arguments")
    return _Figure(name, kind, terms, number)


def _term(formula: str, symbols: Mapping[str, sp.Symbol], name: str) -> sp.Expr:
    """A formula of the columns; a condition, such as x > 0, counts the rows where it holds."""
    if re.match(r"\s*(Eq|Ne|And|Or)\(|[^()]*[<>]", formula):
        switch = parse_formula(f"Piecewise((1, {formula}), (0, True))", symbols, f"summary: {name}")
        return Indicator(switch.args[0].cond) if isinstance(switch, sp.Piecewise) else switch
    return parse_formula(formula, symbols, f"summary: {name}")


def _as_sum(figure: _Figure, sums: _Sums) -> tuple[sp.Expr, sp.Expr]:
    """A figure as the sum of one term over the rows."""
    name, kind, terms, value = figure.name, figure.kind, figure.terms, figure.value
    first, second, count = terms[0], terms[-1], sums.of(sp.S.One)
    assert count is not None
    if kind in ("sum", "mean"):
        return first, value * (count if kind == "mean" else 1)
    if (value < 0 and len(terms) == 1) or (kind == "corr" and abs(value) > 1):
        raise DataError(f"summary: {name} cannot be {float(value)}")
    one, other = sums.of(first), sums.of(second)
    if one is None or other is None:
        raise DataError(f"summary: {name} is about a mean, so give the mean as well")
    if kind == "corr":
        spreads = [sums.centred(term, term) for term in terms]
        if spreads[0] is None or spreads[1] is None:
            raise DataError(f"summary: {name} needs the sd of each as well")
        return first * second, value * sp.sqrt(spreads[0] * spreads[1], evaluate=False) + one * other / count
    centred = value if kind == "ss" else (count - 1) * value ** (2 if kind == "sd" else 1)
    return first * second, centred + one * other / count


def _require_attainable(sums: _Sums, extremes: Mapping[tuple[str, sp.Expr], sp.Expr], count: sp.Expr) -> None:
    """Refuse figures that no rows could have, as far as a few inequalities show it."""
    for x, domain in sums.columns.items():
        total, squares, logs = sums.of(x), sums.of(x**2), sums.of(sp.log(x)) if x.is_positive else None
        low, high = (substituted(end, sums.constants) for end in (domain.low, domain.high))
        places = [
            extremes.get(("min", x)),
            None if total is None else total / count,
            extremes.get(("max", x)),
        ]
        chain = [place for place in (low, *places, high) if place is not None and place.is_number]
        open_ends = [end for end, closed in ((low, domain.has_low), (high, domain.has_high)) if not closed]
        on_an_end = not domain.integer and any(place in open_ends for place in places)
        if on_an_end or any(a - b > AGREEMENT / 1000 * abs(b) for a, b in pairwise(chain) if b.is_finite):
            raise DataError(
                f"summary: the minimum, mean and maximum of {x} must lie in that order in {domain}"
            )
        if total is not None and squares is not None and squares < total**2 / count:
            raise DataError(
                f"summary: sum({x}^2) is below n*mean^2; a sum of squares about the mean is ss({x})"
            )
        if total is not None and logs is not None and logs / count > sp.log(total / count) + AGREEMENT:
            raise DataError(f"summary: the mean of log({x}) cannot be above the logarithm of its mean")
        for y in sums.columns:
            both, one, other = sums.centred(x, y), sums.centred(x, x), sums.centred(y, y)
            if both is None or one is None or other is None:
                continue
            if both**2 > one * other * (1 + AGREEMENT):
                raise DataError(f"summary: the correlation of {x} and {y} would be beyond 1")


def _require_signs(state: State) -> None:
    for item, ball in state.values.items():
        if (item.is_nonnegative and ball < 0) or (isinstance(item.term, Indicator) and ball > state.count):
            raise DataError(f"summary: the sum of {text(item.term)} cannot be {float(ball):.12g}")
