"""How C spells numbers and functions, and the arithmetic with bounds that a kernel copies from."""

import math
import re
import textwrap
from collections.abc import Iterable

from birdsall.numeric.export.library import pieces_of
from birdsall.numeric.export.names import FUNCTIONS
from birdsall.numeric.export.statements import NAMED, Syntax
from birdsall.numeric.formulas.floats import bounded
from birdsall.numeric.formulas.operations import CONSTANTS, HELPERS, OPERATIONS

LACKS = {"digamma"}


def literal(value: float) -> str:
    if math.isfinite(value):
        return repr(value)
    return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"


def _number(value: float, error: float) -> str:
    if error and not math.isnan(value):
        return f"(bounded){{{literal(value)}, {literal(error)}}}"
    return f"exact({literal(value).removesuffix('.0')})"


SYNTAX = Syntax("b_", {}, literal, _number, column="exact({})")


def wrapped(line: str) -> str:
    """The line, broken after a comma or a sign if it is too long."""
    glued = re.sub(r"(?<=\w) (?=[\w*])", "@", line)
    lines = textwrap.wrap(
        glued, 110, subsequent_indent=" " * 8, break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(lines).replace("@", " ")


def _operation(op: str) -> str:
    row = OPERATIONS[op]
    letters = list(zip("xyz"[: row.arity], "abc", strict=False))
    parts = ", ".join(f"{letter} = {name}.value, e{letter} = {name}.error" for name, letter in letters)
    body = [
        f"const double {parts};",
        f"const double r = {row.value};",
        f"return (bounded){{r, {row.error}}};",
    ]
    parameters = ", ".join(f"bounded {name}" for name, _ in letters)
    return defined(f"static inline bounded b_{FUNCTIONS[op]}({parameters})", body)


def defined(signature: str, body: Iterable[str]) -> str:
    return "\n".join([wrapped(signature), "{", *(wrapped(f"    {line}") for line in body), "}"])


def library() -> dict[str, str]:
    pieces = {name: f"static const double {name} = {value!r};" for name, value in CONSTANTS.items()}
    for constant, name in NAMED.items():
        value, error = map(float, bounded(constant))
        pieces[name] = f"static const bounded {name} = {{{value!r}, {error!r}}};"
    pieces |= pieces_of("c", "support.c")
    for name, (parameters, body) in HELPERS.items():
        typed = ", ".join(f"double {parameter}" for parameter in parameters.split(", "))
        pieces[name] = defined(f"static inline double {name}({typed})", [f"return {body};"])
    return pieces | {f"b_{FUNCTIONS[op]}": _operation(op) for op in OPERATIONS if op not in LACKS}
