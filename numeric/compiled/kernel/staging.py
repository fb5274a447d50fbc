"""Splits a program in two: what is the same for a whole job runs once in Arb, and the rest in the kernel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import sympy as sp

from birdsall.derive.nodes import Statistic, renamed
from birdsall.numeric.formulas.balls import BallFunction, ball_of, compile_balls, precision
from birdsall.numeric.formulas.program import Instruction, Program, inputs_of, lower
from birdsall.numeric.formulas.rewrites import IN_RANGE, RULES
from birdsall.numeric.primary.state import as_words

_BITS = 640


@dataclass(frozen=True, eq=False)  # made once by `staged`, and hashed at every call
class Staged:
    """`program` takes the varying inputs, then the constants that `constants` computes from `fixed`."""

    program: Program
    exact: tuple[bool, ...]  # for each constant: is it one of the model's values, and so a double?
    fixed: tuple[sp.Symbol, ...]
    ahead: BallFunction

    def constants(self, known: Mapping[sp.Symbol, Any]) -> list[float]:
        """The high word, the low word and the error of each constant, end to end."""
        with precision(_BITS):
            balls = self.ahead(*(ball_of(known[symbol]) for symbol in self.fixed))
        return [part for ball in balls for part in as_words(ball, 2)]


@lru_cache(maxsize=256)
def staged(exprs: tuple[sp.Expr, ...], varying: tuple[sp.Symbol, ...], paired: bool) -> Staged:
    """The formulas, with all that does not depend on `varying` taken out."""
    fixed = tuple(symbol for symbol in inputs_of(*exprs) if symbol not in varying)
    # A sum puts its terms without statistics first, so these are made to look like any other constant.
    plain = {
        symbol: renamed(symbol, f"fixed {symbol.name}") for symbol in fixed if isinstance(symbol, Statistic)
    }
    inputs = (*varying, *(plain.get(symbol, symbol) for symbol in fixed))
    # Double-double has bits to spare, so it need not pay for the rewrites that avoid cancellation.
    whole = lower([expr.xreplace(plain) for expr in exprs], inputs, IN_RANGE if paired else RULES)
    steps, outputs = list(whole.instructions), whole.outputs
    moving = set(range(len(varying)))
    order = []
    for index, step in enumerate(whole.instructions):
        if moving.intersection(step.args):
            moving.add(index)
            if step.op == "div" and step.args[1] not in moving and steps[step.args[1]].op != "constant":
                steps += [
                    Instruction("constant", value=sp.S.One),
                    Instruction("div", (len(steps), step.args[1])),
                ]
                steps[index] = Instruction("mul", (step.args[0], len(steps) - 1))
            order.append(index)
    used = sorted({*outputs, *(arg for index in order for arg in steps[index].args)} - moving)
    literal = [index for index in used if steps[index].op == "constant"]
    hoisted = [index for index in used if index not in literal]
    still = [index for index in range(len(inputs), len(steps)) if index not in moving]
    ahead = _part(steps, range(len(varying), len(inputs)), still, hoisted)
    kernel = _part(steps, [*range(len(varying)), *hoisted], [*literal, *order], outputs)
    exact = tuple(index < len(inputs) and inputs[index] in fixed for index in hoisted)
    return Staged(kernel, exact, fixed, compile_balls(ahead))


def _part(
    steps: Sequence[Instruction], inputs: Sequence[int], body: Sequence[int], outputs: Sequence[int]
) -> Program:
    """Some of the steps as a program of their own."""
    places = {index: place for place, index in enumerate((*inputs, *body))}
    first = [Instruction("input", value=place) for place in range(len(inputs))]
    rest = [
        Instruction(steps[i].op, tuple(places[arg] for arg in steps[i].args), steps[i].value) for i in body
    ]
    return Program((*first, *rest), tuple(places[index] for index in outputs))
