"""What is kept of a record: its statistics, each as a ball that contains the exact value."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from flint import acb_mat, arb, arb_mat

from birdsall.derive.errors import ModelError
from birdsall.derive.nodes import Statistic
from birdsall.derive.shapes.values import sizes_in
from birdsall.numeric.formulas.balls import precision

# Products of two doubles span 4200 bits, so their sums never round. Short numbers stay cheap.
SUM_BITS = 4400


def _larger(first: arb, second: arb) -> arb:
    return first if first >= second else second if second >= first else first.max(second)


def _smaller(first: arb, second: arb) -> arb:
    return first if first <= second else second if second <= first else first.min(second)


COMBINE: Mapping[str, Callable[[arb, arb], arb]] = {"sum": operator.add, "max": _larger, "min": _smaller}
NOTHING: Mapping[str, float] = {"sum": 0.0, "max": float("-inf"), "min": float("inf")}


@dataclass(frozen=True, slots=True, eq=False)
class State:
    """The statistics of the rows seen so far. It knows no prior, and it pickles without loss."""

    values: Mapping[Statistic, arb]

    @classmethod
    def empty(cls, statistics: Iterable[Statistic]) -> State:
        """The state of a record with no rows."""
        return cls({statistic: arb(NOTHING[statistic.reduction]) for statistic in statistics})

    @property
    def count(self) -> int:
        """The number of rows."""
        ball = next(ball for key, ball in self.values.items() if key.term == 1 and key.reduction == "sum")
        mantissa, exponent = ball.mid().man_exp()
        return int(mantissa) << int(exponent)

    def merge(self, other: State) -> State:
        """The state of both records together."""
        if self.values.keys() != other.values.keys():
            raise ModelError("these states keep different statistics, so they cannot be merged")
        if any(not key.is_commutative for key in self.values):
            if not (self.count and other.count):  # an empty state may not know its dimensions
                return self if self.count else other
            sizes_in({**sizes_in(self.values), **other.values})
        with precision(SUM_BITS):
            return State(
                {key: COMBINE[key.reduction](ball, other.values[key]) for key, ball in self.values.items()}
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack_state, ({key: _pack(ball) for key, ball in self.values.items()},)


def as_words(ball: arb, count: int) -> list[float]:
    """`count` doubles, largest first, and then a bound on how far their sum is from any point of the ball."""
    if not ball.is_finite():
        return [float(ball), *[0.0] * (count - 1), 0.0 if ball.is_exact() and not ball.is_nan() else math.inf]
    words = []
    with precision(SUM_BITS):
        for _ in range(count):
            words.append(float(ball))
            ball = ball - words[-1]
        return [*words, 0.0 if ball.is_zero() else math.nextafter(float(ball.abs_upper()), math.inf)]


def _pack(ball: arb | arb_mat) -> Any:
    if isinstance(ball, acb_mat):
        return {"real": _pack(ball.real), "imaginary": _pack(ball.imag)}
    if isinstance(ball, arb_mat):
        return [[_pack(entry) for entry in row] for row in ball.tolist()]
    if not (ball.mid().is_finite() and ball.rad().is_finite()):
        return float(ball) if ball.is_exact() else float("nan")
    return tuple(tuple(map(int, part.man_exp())) for part in (ball.mid(), ball.rad()))


def _unpack(packed: Any) -> arb | arb_mat:
    if isinstance(packed, dict):
        with precision(SUM_BITS):
            return acb_mat(_unpack(packed["real"])) + acb_mat(_unpack(packed["imaginary"])) * 1j
    if isinstance(packed, list):
        return arb_mat([[_unpack(entry) for entry in row] for row in packed])
    return arb(packed) if isinstance(packed, float) else arb(*packed)


def _unpack_state(packed: Mapping[Statistic, Any]) -> State:
    return State({key: _unpack(ball) for key, ball in packed.items()})
