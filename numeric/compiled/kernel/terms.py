"""What a pass computes from each row, and which accumulator takes it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, islice

import sympy as sp

from birdsall.derive.nodes import Indicator, Statistic
from birdsall.numeric.compiled.kernel.accumulators import Accumulator, Extreme, LogSum, Move, Sum
from birdsall.numeric.compiled.kernel.plan import FULL, Term, Terms, Tier
from birdsall.numeric.compiled.kernel.staging import staged
from birdsall.numeric.formulas.program import Program
from birdsall.numeric.primary.support import Limits


@lru_cache(maxsize=256)
def terms_of(
    limits: tuple[Limits, ...], statistics: tuple[Statistic, ...], tier: Tier, running: bool
) -> Terms:
    kinds = [_kind(statistic, statistics, tier, running) for statistic in statistics]
    operands = [_operands(each.term, kind, tier) for each, kind in zip(statistics, kinds, strict=True)]
    relation, columns = sp.Mul(*(each.relation for each in limits)), tuple(each.symbol for each in limits)
    row = staged((relation, *chain(*operands)), columns, tier.paired)
    outputs, terms = iter(row.program.outputs[1:]), []
    for statistic, kind, wanted in zip(statistics, kinds, operands, strict=True):
        slots, plain = tuple(islice(outputs, len(wanted))), kind in (Sum, Move)
        logs = [
            slot for slot in slots if plain and not tier.paired and _is_log(row.program, slot, len(columns))
        ]
        carried = [slot for slot in slots if plain and slot < len(columns)]
        terms.append(Term(statistic, kind, slots, tuple(logs), tuple(carried)))
    return Terms(row, tuple(terms))


def _kind(
    statistic: Statistic, statistics: Sequence[Statistic], tier: Tier, running: bool
) -> type[Accumulator]:
    term = statistic.term
    if statistic.reduction != "sum":
        return Extreme
    if running:
        return Move if tier.by_changes else Sum
    # The logarithm of a gamma function or an exponential has a better form than its argument has.
    plain_log = isinstance(term, sp.log) and term.atoms(sp.Function) - term.atoms(sp.Abs) == {term}
    needed_anyway = sum(other.term.has(term) for other in statistics) > 1
    # A product loses a tiny u in ln(1 + u), and the last tier has no other to fall back on.
    near_one = plain_log and tier == FULL and term.args[0].as_coeff_Add()[0] == 1
    return LogSum if plain_log and not needed_anyway and not near_one else Sum


def _operands(term: sp.Expr, kind: type[Accumulator], tier: Tier) -> tuple[sp.Expr, ...]:
    """The term, its two factors, or the argument of its logarithm."""
    if kind is LogSum:
        return (term.args[0],)
    if kind is not Extreme and not tier.paired and not term.has(Indicator):
        if term.is_Pow and term.exp == 2:
            return term.base, term.base
        if term.is_Mul and not any(factor.is_Pow and factor.exp.is_negative for factor in term.args):
            return tuple(term.as_two_terms())
    return (term,)


def _is_log(program: Program, slot: int, columns: int) -> bool:
    step = program.instructions[slot]
    return step.op == "log" and step.args[0] < columns
