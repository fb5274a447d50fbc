"""What keeps the reading of a formula short: limits on its numbers, and behind them a limit on time.

The limit on time is not enough alone, since it cannot stop one operation on a long integer.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import sympy as sp
from mpmath.libmp import NoConvergence

from birdsall.derive.algebra.rational import largest_integer
from birdsall.derive.errors import ModelError
from birdsall.derive.time_limit import TimeUp, time_limit

READING_SECONDS = 10.0
# Asked for an integer's sign, SymPy may first test whether it is prime, in a time cubic in its length.
MOST_DIGITS = 3000
SMALLEST_ARGUMENT = 1e-300  # mpmath adds as many digits as a small argument has zeros
ADVICE = "declare it as a known constant and give it under `values`"
NUMERICAL_FAILURES = (ArithmeticError, MemoryError, NoConvergence)

_TOO_LONG = 10**MOST_DIGITS
_is_reading = ContextVar("is_reading", default=False)


def check_number(value: sp.Basic) -> None:
    """Raise ValueError if the formula holds too long a number, or is a constant that is not real."""
    if largest_integer(value) >= _TOO_LONG:
        raise ValueError(f"a number has more than {MOST_DIGITS} digits; {ADVICE}")
    if value.is_Function or value.is_Pow:
        number = _evaluated(value)
        if number is not None and number.has(sp.I) and not value.has(sp.I):
            raise ValueError(f"{value} is not a real number")


def check_argument(argument: sp.Expr, largest: float, what: str) -> None:
    """Raise ValueError if the argument is a finite constant of a size above `largest`, or all but 0."""
    number = _evaluated(argument)
    if number is None or not number.is_finite:
        return
    if abs(number) > largest:
        raise ValueError(f"{what} is too large, above {largest:g}; {ADVICE}")
    if 0 < abs(number) < SMALLEST_ARGUMENT:
        raise ValueError(f"{what} is too small, below {SMALLEST_ARGUMENT:g}; {ADVICE}")


def _evaluated(value: sp.Basic) -> sp.Expr | None:
    if not (isinstance(value, sp.Expr) and value.is_number):
        return None
    try:
        return value.evalf(20)
    except (ValueError, *NUMERICAL_FAILURES):
        raise ValueError(f"the constant {str(value)[:70]} could not be computed; {ADVICE}") from None


@contextmanager
def reading(what: str, seconds: float = READING_SECONDS) -> Iterator[None]:
    """Raise a ModelError where SymPy takes too long or cannot compute a number. The outermost call rules."""
    if _is_reading.get():
        yield
        return
    started, token = time.monotonic(), _is_reading.set(True)
    try:
        with time_limit(seconds):
            yield
    except (TimeUp, RecursionError) as error:
        if isinstance(error, TimeUp) and time.monotonic() - started < seconds:
            raise  # the caller's own limit
        raise ModelError(f"{what} is too involved to read in {seconds:g} s") from None
    except NUMERICAL_FAILURES:
        raise ModelError(f"{what} holds a constant that could not be computed; {ADVICE}") from None
    finally:
        _is_reading.reset(token)
