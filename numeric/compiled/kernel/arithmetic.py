"""A program run on lanes, in float64 or in double-double, each value with a bound on its error.

How an argument's error spreads to the result comes from the table that every number type shares. Only the
roundings are stated here, where the operation is one of our own.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import sympy as sp

from birdsall.numeric.compiled.simd import elementary, lanes, special
from birdsall.numeric.compiled.simd.lanes import Lanes, fma, is_constant, where
from birdsall.numeric.compiled.simd.pairs import Number, Pair, choose, head, pair, scaled, square_root
from birdsall.numeric.formulas.balls import ball_of, precision
from birdsall.numeric.formulas.operations import CONSTANTS, HELPERS, OPERATIONS
from birdsall.numeric.formulas.program import Program
from birdsall.numeric.primary.state import as_words

UNIT, TINY = CONSTANTS["U"], CONSTANTS["TINY"]
FLOAT_BITS = 50  # what our own float64 functions keep
_PAIR_UNIT = 2.0**-101

FUNCTIONS: dict[str, Callable[[Number, int], elementary.Estimate]] = {
    **{name: getattr(elementary, name) for name in ("log", "log1p", "exp", "expm1", "sin", "cos")},
    **{name: getattr(special, name) for name in ("loggamma", "stirling", "logi0e")},
}
_ARITHMETIC = {"add", "sub", "neg", "mul", "times", "div", "sqrt", "abs", "min", "max", "select"}
_WHOLE = {"less", "atmost", "equal", "not", "and", "or", "sign", "floor"}  # one double holds their results
_COMPOSED = {"pow", "tanh"}
_KNOWN = {"input", "constant", *FUNCTIONS, *_ARITHMETIC, *_WHOLE, *_COMPOSED}


@dataclass(frozen=True)
class Bounded:
    """Lanes or a Pair, and the most that it can be wrong by. The error of an exact value is the number 0."""

    value: Number
    error: Any

    def rounded(self) -> Bounded:
        """As one double. A literal stays a Python number, so that it can be recognised."""
        return Bounded(pair(self.value).high, self.error + abs(pair(self.value).low))


def can_run(program: Program) -> bool:
    return all(step.op in _KNOWN for step in program.instructions)


def run(program: Program, inputs: Sequence[Bounded], bits: int) -> list[Bounded]:
    slots = run_all(program, inputs, bits)
    return [slots[output] for output in program.outputs]


def run_all(program: Program, inputs: Sequence[Bounded], bits: int) -> list[Bounded]:
    """The result of every instruction."""
    slots = list(inputs)
    for step in program.instructions[len(inputs) :]:
        arguments = [slots[arg] for arg in step.args]
        slots.append(apply(step.op, arguments, bits) if arguments else _literal(step.value))
    return slots


def _literal(number: sp.Expr) -> Bounded:
    with precision(256):
        high, low, error = as_words(ball_of(number), 2)
    return Bounded(Pair(high, low), error)


def _passing_nan(extreme: Callable[[Any, Any], Lanes]) -> Callable[[Any, Any], Lanes]:
    def function(first: Any, second: Any) -> Lanes:
        if not isinstance(second, Lanes):
            return extreme(second, first)
        return where(head(first) >= -math.inf, extreme(first, second), math.nan)

    return function


@cache
def _rule(text: str) -> Callable[..., Any]:
    names = {
        **CONSTANTS,
        "where": where,
        "fabs": abs,
        "sqrt": lanes.sqrt,
        "floor": lanes.floor,
        "maximum": _passing_nan(lanes.maximum),
        "minimum": _passing_nan(lanes.minimum),
        "exp": lambda x: sum(elementary.exp(x, FLOAT_BITS)),
    }
    for name, (parameters, body) in HELPERS.items():
        names[name] = eval(f"lambda {parameters}: {body}", names)
    rule: Callable[..., Any] = eval(f"lambda r, a, ea, b=0, eb=0, c=0, ec=0: {text}", names)
    return rule


def _by_table(text: str, result: Any, arguments: Sequence[Bounded]) -> Any:
    return _rule(text)(result, *(part for each in arguments for part in (head(each.value), each.error)))


def spread(op: str, result: Number, arguments: Sequence[Bounded]) -> Any:
    """The error that the arguments' own errors cause in the result."""
    if all(is_constant(each.error, 0) for each in arguments):
        return 0.0
    return _by_table(OPERATIONS[op].spread, head(result), arguments)


def apply(op: str, arguments: Sequence[Bounded], bits: int) -> Bounded:
    """One instruction."""
    paired = bits > FLOAT_BITS and op not in _WHOLE
    arguments = [Bounded(pair(each.value), each.error) if paired else each.rounded() for each in arguments]
    if op in _COMPOSED:
        return _composed(op, arguments, bits)
    if op in ("mul", "div") and (exact := _by_power_of_two(op, *arguments)):
        return exact
    if op in FUNCTIONS:
        argument = arguments[0].value
        value, rounding = FUNCTIONS[op](
            Pair(head(argument), argument.low) if paired else head(argument), bits
        )
        if op not in ("log", "loggamma") or not is_constant(pair(argument).low, 0):
            rounding = rounding + TINY  # those two are far from underflow at any double, or exactly zero
    elif paired and op in ("min", "max"):
        return _paired_extreme(op, *arguments)
    elif paired:
        value, rounding = _paired(op, *(each.value for each in arguments), doubt=arguments[0].error)
    else:
        value = lanes.lanes(_by_table(OPERATIONS[op].value, None, arguments))
        with lanes.loosely():
            rounding = _by_table(OPERATIONS[op].rounding, value, arguments)
    with lanes.loosely():
        return Bounded(value, spread(op, value, arguments) + rounding)


def _by_power_of_two(op: str, first: Bounded, second: Bounded) -> Bounded | None:
    """Halving and doubling round nothing, short of underflow."""
    for number, other in ((second, first), (first, second))[: 2 if op == "mul" else 1]:
        literal = pair(number.value).high
        if isinstance(literal, float) and math.frexp(literal)[0] == 0.5 and number.error == 0:
            factor = literal if op == "mul" else 1 / literal
            if pair(number.value).low == 0 and factor <= 1:  # a larger one needs a rounding to show overflow
                return Bounded(scaled(other.value, factor), other.error * factor + TINY)
    return None


def _paired(op: str, a: Pair, b: Any = None, c: Any = None, *, doubt: Any) -> elementary.Estimate:
    if op in ("add", "sub"):
        total, spill = a.sum_and_spill(b if op == "add" else -b)
        return total, spill * (8 * UNIT)
    if op == "neg":
        return -a, 0.0
    if op == "abs":
        return scaled(a, where(head(a) < 0, -1.0, 1.0)), 0.0
    if op == "select":
        return choose(head(a) > 0, b, c), where(lanes.lanes(doubt) > 0, abs(b.low) + abs(c.low), 0.0)
    if op in ("mul", "times"):
        product = a * (choose(head(a) == 0, 0.0, b) if op == "times" else b)
        size, exact = abs(head(product)), is_constant(a.low, 0) and is_constant(b.low, 0)
        # With no allowance where none is due, a sum of products that is exactly zero is known to be so.
        underflow = where((size < 2.0**-900) & (head(a) != 0) & (head(b) != 0), TINY, 0.0)
        # The relative part stays for an exact product too, so that overflow shows in the bound.
        return product, fma(size, lanes.lanes(0.0) if exact else _PAIR_UNIT, underflow)
    # The remainder that gives the low part may underflow, and is then divided by something small.
    result, divisor = (a / b, b) if op == "div" else (square_root(a),) * 2
    underflow = where(head(a) == 0, 0.0, TINY / lanes.minimum(abs(head(divisor)), 1.0))
    return result, fma(abs(head(result)), _PAIR_UNIT, underflow)


def _paired_extreme(op: str, first: Bounded, second: Bounded) -> Bounded:
    a, b = first.rounded(), second.rounded()
    wins = head(a.value) < b.value if op == "min" else head(a.value) > b.value
    unsure = _by_table("doubt(a, b, ea + eb)", None, [a, b]) > 0
    error = where(unsure, (a.error + b.error) * 2.0, where(wins, first.error, second.error))
    return Bounded(choose(wins, first.value, second.value), error)


def _composed(op: str, arguments: Sequence[Bounded], bits: int) -> Bounded:
    if op == "tanh":
        excess = apply("expm1", [apply("add", [*arguments, *arguments], bits)], bits)
        return apply("div", [excess, apply("add", [excess, Bounded(2.0, 0.0)], bits)], bits)
    base, exponent = arguments
    power = apply("exp", [apply("mul", [exponent, apply("log", [base], bits)], bits)], bits)
    zero = (head(base.value) == 0) & (base.error == 0) & (head(exponent.value) > exponent.error * 2.0)
    return Bounded(choose(zero, 0.0, power.value), where(zero, 0.0, power.error))
