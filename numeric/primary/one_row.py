"""Adding a single observation, in a few microseconds: no arrays, and no loops that can be unrolled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp
from flint import arb, ctx

from birdsall.numeric.formulas.balls import ball_function, precision
from birdsall.numeric.primary.columns import EXACT_INTEGERS
from birdsall.numeric.primary.exact import TERM_BITS, ExactSums, is_narrow
from birdsall.numeric.primary.state import COMBINE, SUM_BITS, State


def _as_double(value: Any) -> float:
    """The number in a scalar or in a sequence of one, or NaN, which no domain holds."""
    if type(value) in (list, tuple) and len(value) == 1 or type(value) is np.ndarray and value.shape == (1,):
        value = value[0]
    if isinstance(value, (float, np.float32)):
        return float(value)
    whole = type(value) in (int, bool, np.int64, np.int32, np.uint8, np.bool_)
    return float(value) if whole and -EXACT_INTEGERS < value < EXACT_INTEGERS else float("nan")


def one_row_adder(sums: ExactSums) -> Callable[[State, Any], State | None]:
    """A function that adds one plainly valid row. For anything else it gives None, and says nothing."""
    terms = [statistic.term for statistic in sums.statistics]
    relation = sp.Mul(*(limits.relation for limits in sums.limits))
    symbols = (*sums.values, *(limits.symbol for limits in sums.limits))
    # The text holds only names that are made up here. Everything of the user's is passed as a value.
    names: dict[str, Any] = {
        "terms": ball_function((*terms, relation), symbols),
        "as_double": _as_double,
        "arb": arb,
        "ctx": ctx,
        "precision": precision,
        "State": State,
        "is_narrow": is_narrow,
        **{f"k{index}": arb(value) for index, value in enumerate(sums.values.values())},
    }
    lines = ["keyed = type(data) is dict"]
    for index, limits in enumerate(sums.limits):
        names |= {f"name{index}": limits.symbol.name, f"low{index}": limits.low, f"high{index}": limits.high}
        x = f"x{index}"
        lines += [
            f"{x} = data.get(name{index}) if keyed else {'data' if len(sums.limits) == 1 else None}",
            f"if type({x}) is not float: {x} = as_double({x})",
            f"if not low{index} <= {x} <= high{index}{f' or {x} % 1' * limits.domain.integer}: return None",
        ]
    arguments = [
        *(f"k{i}" for i in range(len(sums.values))),
        *(f"arb(x{i})" for i in range(len(sums.limits))),
    ]
    compute = f"{''.join(f't{i}, ' for i in range(len(terms)))}valid = terms({', '.join(arguments)})"
    sound, totals = ["valid == 1"] * (relation != 1), []
    for index, statistic in enumerate(sums.statistics):
        names |= {f"s{index}": statistic, f"combine{index}": COMBINE[statistic.reduction]}
        sound += [f"is_narrow(t{index}) and t{index}.is_finite()"] * (not _is_exact(statistic.term))
        totals.append(f"s{index}: combine{index}(before[s{index}], t{index})")
    # Sums and products of doubles cost no more at the sums' precision, so that then serves both.
    lines += [f"with precision({SUM_BITS if all(map(_is_exact, terms)) else TERM_BITS}):", f"    {compute}"]
    lines += [f"    if not ({' and '.join(sound) or True}): return None"]
    lines += [f"    ctx.prec = {SUM_BITS}"] * (not all(map(_is_exact, terms)))  # the block restores it
    lines += ["    before = state.values", f"    return State({{{', '.join(totals)}}})"]
    exec("def add(state, data):\n    " + "\n    ".join(lines), names)  # noqa: S102
    adder: Callable[[State, Any], State | None] = names["add"]
    return adder


def _is_exact(term: sp.Expr) -> bool:
    return bool(
        term.is_polynomial() and all(number.is_Integer for number in term.atoms(sp.Number, sp.NumberSymbol))
    )
