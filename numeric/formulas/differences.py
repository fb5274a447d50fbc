"""A formula at many points, as its value at one of them plus how far each step moves from there.

After n rows a predictive is a small difference of terms that grow with n, and float64 loses it. Arb finds
those terms once. Their changes from point to point stay small, so float64 holds them, with the usual bound.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import sympy as sp

from birdsall.numeric.formulas.balls import BallFunction, ball_of, compile_balls, precision
from birdsall.numeric.formulas.floats import Bounded, FloatFunction, bounded, float_function
from birdsall.numeric.formulas.primitives import expm1, log1p, loggamma
from birdsall.numeric.formulas.program import Instruction, Program

_BITS = 512
_STILL = (0.0, 0.0)

# The result is r where the arguments are a and b. They change by da and db, and so become a1 and b1.
r, a, da, a1, b, db, b1 = VARIABLES = sp.symbols("r a da a1 b db b1", real=True)
CHANGES = {
    "add": da + db,
    "sub": da - db,
    "neg": -da,
    "mul": a * db + da * b1,
    "times": a * db + da * b1,
    "div": (da - r * db) / b1,
    "sqrt": da / (r + sp.sqrt(a1)),
    "exp": r * expm1(da),
    "log": log1p(da / a),
    "log1p": log1p(da / (1 + a)),
    "abs": sp.Piecewise((sp.sign(a) * da, abs(da) < abs(a)), (abs(a1) - r, True)),
    "loggamma": loggamma(a + da) - loggamma(a),  # which a rewrite keeps from cancelling
}


class Differences:
    """A program of one output near one point. Every step is bounded, so any other point may be asked for."""

    def __init__(self, program: Program, point: Sequence[Any]) -> None:
        self._program = program
        with precision(_BITS):
            self._starts = list(map(bounded, _every_step(program)(*map(ball_of, point))))

    def __call__(self, moved: Mapping[int, Bounded]) -> Bounded:
        """The output, where the inputs at these places have these values."""
        starts, (output,) = self._starts, self._program.outputs
        values = dict(enumerate(starts)) | dict(moved)
        changes = {place: _applied("sub", value, starts[place]) for place, value in moved.items()}
        for slot, step in enumerate(self._program.instructions):
            if changes.keys().isdisjoint(step.args):
                continue
            if step.op in CHANGES:
                known = [part for i in step.args for part in (starts[i], changes.get(i, _STILL), values[i])]
                change = float_function([CHANGES[step.op]], VARIABLES[: 1 + len(known)])
                [changes[slot]] = change(starts[slot], *known)
                values[slot] = _applied("add", starts[slot], changes[slot])
            else:
                values[slot] = _applied(step.op, *(values[arg] for arg in step.args))
                changes[slot] = _applied("sub", values[slot], starts[slot])
        return values[output]


@lru_cache(maxsize=256)
def _every_step(program: Program) -> BallFunction:
    return compile_balls(Program(program.instructions, tuple(range(len(program.instructions)))))


def _applied(op: str, *arguments: Bounded) -> Bounded:
    places = tuple(range(len(arguments)))
    steps = (*(Instruction("input", value=place) for place in places), Instruction(op, places))
    return FloatFunction(Program(steps, (len(places),)))(*arguments)[0]
