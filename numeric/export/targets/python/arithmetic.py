"""The two dialects, and the arithmetic with bounds that a kernel copies from."""

import inspect
import math
import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass

from birdsall.numeric.export.library import needed, pieces_of, renamed, words_in
from birdsall.numeric.export.names import FUNCTIONS
from birdsall.numeric.export.statements import NAMED, Syntax
from birdsall.numeric.formulas import floats
from birdsall.numeric.formulas.operations import CONSTANTS, HELPERS, OPERATIONS


@dataclass(frozen=True)
class Dialect:
    module: str  # its name for NumPy
    imports: str
    special: str  # the import of SciPy's special functions
    decorator: str
    checked: str  # the function that is called on invalid input
    compile: str  # what the self-test does to its function before calling it
    usage: tuple[str, ...]
    more_rounding: Mapping[str, str]  # where its library is less accurate than the table assumes


NUMPY = Dialect(
    module="np",
    imports="import numpy as np",
    special="from scipy import special",
    decorator='@np.errstate(all="ignore")\n',
    checked="""def checked(valid, what):
    if not np.all(valid):
        index = [int(place) for place in np.argwhere(~np.asarray(valid))[0]] if np.ndim(valid) else ""
        raise ValueError(f"{what}{index}: a value is outside its domain (see the top of this file)")
    return valid""",
    compile="{}",
    usage=("A row or a constant outside its domain raises ValueError.",),
    more_rounding={},
)
JAX = Dialect(
    module="jnp",
    imports="import jax\nimport jax.numpy as jnp",
    special="from jax.scipy import special",
    decorator="",
    checked='''def checked(valid, what):
    """Traced code cannot raise an error, so whatever depends on an invalid input is NaN."""
    return valid''',
    compile="jax.jit({})",
    usage=(
        "All of it works under jit and vmap; take grad of a result's .value. Importing it turns on float64.",
        "A row or a constant outside its domain makes the results NaN.",
    ),
    more_rounding={
        **dict.fromkeys(("add", "sub"), "where(fabs(a) == fabs(b), 0.0, TINY)"),  # XLA flushes subnormals
        "log1p": "where(a < -0.25, 512 * U * fabs(r), 0.0)",
        "loggamma": "32 * U * (fabs(r) + 2)",
        "stirling": "where(a < 10, 512 * U, 0.0)",
        "logupper": "where(b < 1, 4096 * U / a, 0.0)",
    },
)


def literal(value: float) -> str:
    if math.isfinite(value):
        return repr(value)
    return "np.nan" if math.isnan(value) else "np.inf" if value > 0 else "-np.inf"


def _number(value: float, error: float) -> str:
    if error and not math.isnan(value):
        return f"Bounded({literal(value)}, {literal(error)})"
    return literal(value).removesuffix(".0")


SYNTAX = Syntax("", {"add": "+", "sub": "-", "mul": "*", "div": "/", "neg": "-"}, literal, _number)


def _operation(op: str, spellings: dict[str, str], more: str | None) -> str:
    row = OPERATIONS[op]
    letters = list(zip("xyz"[: row.arity], "abc", strict=False))
    lines = [f"def {FUNCTIONS[op]}({', '.join(name for name, _ in letters)}):"]
    lines += [f"    {letter}, e{letter} = exact({name})" for name, letter in letters]
    lines.append(f"    r = {renamed(row.value, spellings)}")
    error = renamed(f"{row.error} + {more}" if more else row.error, spellings)
    if len(error) < 84:
        return "\n".join([*lines, f"    return Bounded(r, {error})"])
    wrapped = textwrap.wrap(error, 104, initial_indent=" " * 8, subsequent_indent=" " * 8)
    return "\n".join([*lines, "    error = (", *wrapped, "    )", "    return Bounded(r, error)"])


def _library(dialect: Dialect) -> dict[str, str]:
    """The arithmetic with bounds, from the table of operations, and the special functions that it calls."""
    from birdsall.numeric.formulas import special

    ours = dict(inspect.getmembers(special, inspect.isfunction))
    private = {name: f"_{name}" for name in (*HELPERS, *ours)}
    spellings = private | {name: f"np.{name}" for name in floats.NUMPY} | {"fabs": "np.abs"}
    spellings |= {name: f"special.{theirs}" for name, theirs in floats.SCIPY.items()}
    pieces = {FUNCTIONS[op]: _operation(op, spellings, dialect.more_rounding.get(op)) for op in OPERATIONS}
    for name, (parameters, body) in HELPERS.items():
        pieces[private[name]] = f"def {private[name]}({parameters}):\n    return {renamed(body, spellings)}"
    for name, function in ours.items():
        source = re.sub(r": (Any|float)| -> Any", "", inspect.getsource(function).strip())
        pieces[private[name]] = renamed(source, private)
    return pieces


def module(code: list[str], ending: list[str], dialect: Dialect) -> str:
    """`code`, with its imports above it and the support that it uses between it and `ending`."""
    support = pieces_of("python", "support.py.txt")
    types = [support.pop("Bounded"), support.pop("Total")]
    everything = support | {"checked": dialect.checked} | _library(dialect)
    helpers = needed("\n".join(types + code + ending), everything)
    used = words_in("\n".join(code + helpers + ending))
    numbers = [f"{name} = {value!r}" for name, value in CONSTANTS.items()]
    numbers += [
        f"{name} = {_number(*map(float, floats.bounded(c)))}" for c, name in NAMED.items() if name in used
    ]
    imports = ["from typing import Any, NamedTuple", "", dialect.imports]
    imports += [dialect.special] if "special" in used else []
    imports += ["", 'jax.config.update("jax_enable_x64", True)'] if dialect is JAX else []
    divider = "# Arithmetic that carries a bound on its error. U is the relative error of one rounding.\n"
    pieces = ["\n".join(imports), *types, *code, divider + "\n".join(numbers), *helpers, *ending]
    return renamed("\n\n\n".join(pieces), {"np": dialect.module}) + "\n"
