"""A program run in Arb's ball arithmetic, where each result encloses the exact answer."""

import threading
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sympy as sp
from flint import arb, ctx, fmpq

from birdsall.numeric.formulas.enclosures import ENCLOSURES, INF, NAN
from birdsall.numeric.formulas.program import Program, lower

BallFunction = Callable[..., tuple[arb, ...]]

_LOCK = threading.RLock()
_NAMED = {sp.pi: arb.pi, sp.EulerGamma: arb.const_euler, sp.oo: lambda: INF, -sp.oo: lambda: -INF}

# Where every value is finite these are the same as their enclosures, and cost no Python call.
_INLINE = {"add": "{} + {}", "sub": "{} - {}", "neg": "-{}"}
_INLINE_IF_FINITE = {"mul": "{} * {}", "times": "{} * {}", "div": "{} / {}", "loggamma": "{}.lgamma()"}
_INLINE_IF_FINITE |= {name: f"{{}}.{name}()" for name in ("log", "exp", "sqrt")}


class precision:
    """A block in which Arb works to `bits`. Its precision is global, so other threads wait their turn."""

    __slots__ = ("_before", "_bits")

    def __init__(self, bits: int) -> None:
        self._bits = bits

    def __enter__(self) -> None:
        _LOCK.acquire()
        self._before, ctx.prec = ctx.prec, self._bits

    def __exit__(self, *error: object) -> None:
        ctx.prec = self._before
        _LOCK.release()


def ball_of(number: Any) -> arb:
    """A number, or a pair (value, error), as a ball. Floats and integers are exact."""
    if isinstance(number, arb):
        return number
    if isinstance(number, (float, int)):
        return arb(number)
    if isinstance(number, tuple):
        return arb(*map(float, number))
    if isinstance(number, (Fraction, sp.Rational)):
        whole = number.denominator == 1
        return arb(number.numerator if whole else fmpq(number.numerator, number.denominator))
    if isinstance(number, sp.Basic):
        if number is sp.nan:
            return NAN
        return _NAMED[number]() if number in _NAMED else ball_function([number], [])()[0]
    return ball_of(number.item()) if number.dtype.kind != "f" else arb(float(number))


def _compiled(program: Program, inline: dict[str, str], last_lines: list[str], **names: Any) -> BallFunction:
    """The program as Python source, run once. It holds only our own names, never any text of the user's."""
    names |= {f"op_{op}": function for op, function in ENCLOSURES.items()} | {"ball_of": ball_of}
    lines = []
    for index, step in enumerate(program.instructions):
        arguments = [f"v{arg}" for arg in step.args]
        if step.op in inline:
            lines.append(f"v{index} = {inline[step.op].format(*arguments)}")
        elif step.args:
            lines.append(f"v{index} = op_{step.op}({', '.join(arguments)})")
        elif step.op == "constant":
            with precision(64):
                ball = ball_of(step.value)
            if ball.is_exact():
                names[f"v{index}"] = ball
            else:
                names[f"c{index}"] = step.value
                lines.append(f"v{index} = ball_of(c{index})")
    outputs = "".join(f"v{output}, " for output in program.outputs)
    inputs = ", ".join(f"v{step.value}" for step in program.instructions if step.op == "input")
    body = [*lines, *(line.format(inputs) for line in last_lines), f"return ({outputs})"]
    exec(f"def function({inputs}):\n    " + "\n    ".join(body), names)  # noqa: S102
    function: BallFunction = names["function"]
    return function


def compile_balls(program: Program) -> BallFunction:
    """A function from one ball for each input to one for each output. Call it inside `precision`."""

    @lru_cache(maxsize=1)
    def careful() -> BallFunction:
        return _compiled(program, _INLINE, [])

    # A condition turns NaN into a finite ball, so its result is looked at as well.
    tests = [f"v{output}.is_finite()" for output in program.outputs]
    for index, step in enumerate(program.instructions):
        if step.op in ("less", "atmost", "equal", "sign"):
            tests.append(f"v{index}.is_exact()")
    retry = f"if not ({' and '.join(tests) or True}): return careful()({{}})"
    return _compiled(program, _INLINE | _INLINE_IF_FINITE, [retry], careful=careful)


@lru_cache(maxsize=1024)
def _ball_function(exprs: tuple[sp.Basic, ...], inputs: tuple[sp.Expr, ...]) -> BallFunction:
    return compile_balls(lower(exprs, inputs))


def ball_function(exprs: Sequence[sp.Basic], inputs: Sequence[sp.Expr]) -> BallFunction:
    """The formulas, as written, as a function of `inputs`.

    >>> x = sp.Symbol("x")
    >>> with precision(128):
    ...     ball_function([x * sp.log(x), x + 1], [x])(arb(0))
    (0, 1.0000000000000000000000000000000000000)
    """
    return _ball_function(tuple(exprs), tuple(inputs))
