"""The Python and JAX targets. They differ only in their imports and in how they treat bad input."""

import inspect
import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import sympy as sp

from birdsall.numeric.export.header import header
from birdsall.numeric.export.kernel import Kernel, Quantity, Vector
from birdsall.numeric.export.library import needed, pieces_of, renamed, words_in
from birdsall.numeric.export.names import FUNCTIONS
from birdsall.numeric.export.routines import NAMED, Check, Routine, Routines, Syntax
from birdsall.numeric.formulas import floats
from birdsall.numeric.formulas.operations import CONSTANTS, HELPERS, OPERATIONS


@dataclass(frozen=True)
class Dialect:
    module: str  # its name for NumPy
    imports: str
    special: str  # the import of SciPy's special functions
    decorator: str
    checked: str
    compile: str  # what the self-test does to its function before calling it
    usage: tuple[str, ...]
    more_rounding: Mapping[str, str]  # where its library is less accurate than the table assumes


NUMPY = Dialect(
    "np",
    "import numpy as np",
    "from scipy import special",
    '@np.errstate(all="ignore")\n',
    """def checked(valid, what):
    if not np.all(valid):
        index = [int(place) for place in np.argwhere(~np.asarray(valid))[0]] if np.ndim(valid) else ""
        raise ValueError(f"{what}{index}: a value is outside its domain (see the top of this file)")
    return valid""",
    "{}",
    ("A row or a constant outside its domain raises ValueError.",),
    {},
)
JAX = Dialect(
    "jnp",
    "import jax\nimport jax.numpy as jnp",
    "from jax.scipy import special",
    "",
    '''def checked(valid, what):
    """Traced code cannot raise an error, so whatever depends on an invalid input is NaN."""
    return valid''',
    "jax.jit({})",
    (
        "All of it works under jit and vmap; take grad of a result's .value. Importing it turns on float64.",
        "A row or a constant outside its domain makes the results NaN.",
    ),
    {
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


def library(dialect: Dialect) -> dict[str, str]:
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


def _call(opening: str, items: Iterable[str], indent: str = "", closing: str = ")") -> str:
    """A bracketed list on one line if it fits, and else with a line for each item."""
    items = list(items)
    line = f"{indent}{opening}{', '.join(items)}{closing}"
    if len(line) <= 110 and "\n" not in line:
        return line
    inner = textwrap.indent("".join(f"{item},\n" for item in items), indent + "    ")
    return f"{indent}{opening}\n{inner}{indent}{closing}"


class _Printer:
    def __init__(self, kernel: Kernel, dialect: Dialect) -> None:
        self.kernel, self.dialect = kernel, dialect
        self.routines = Routines(kernel, SYNTAX)
        self.names = self.routines.names
        self.columns = ", ".join(self.names[column] for column in kernel.rows)

    def usage(self) -> list[str]:
        first = self.kernel.quantities[0].name
        return [
            f"state = accumulate(EMPTY, {self.columns})   # the last axis is time; others are separate records",
            f"value, error = {first}(state)",
            "Each function also takes constants=Constants(...), in place of the model's values.",
            *self.dialect.usage,
            "Run this file to test it against the vectors at its end.",
        ]

    def records(self) -> Iterator[str]:
        kernel, names = self.kernel, self.names
        constants = [
            f"{names[symbol]}: Any = {float(kernel.values[symbol])!r}" for symbol in kernel.constants
        ]
        yield _record("Constants", "Known constants and the hyperparameters of the prior.", constants)
        totals = [f"{names[item]}: Total" for item in kernel.statistics]
        yield _record("State", "All that must be kept of a record.", totals)
        if kernel.update:
            hyper = [f"{names[step.before]}: Bounded" for step in kernel.update]
            yield _record("Hyper", "The hyperparameters of the posterior.", hyper)
        empty = (f"Total({literal(float(item.empty))})" for item in kernel.statistics)
        yield "DEFAULTS = Constants()\n" + _call("EMPTY = State(", empty)

    def functions(self) -> Iterator[str]:
        kernel, names = self.kernel, self.names
        terms = self.routines.terms()
        combined = (
            f"over_rows(_{item.reduction}, EMPTY.{names[item]}, valid, {term})"
            for item, term in zip(kernel.statistics, terms.results, strict=True)
        )
        valid = f'    valid = {_CONSTANTS_VALID} & checked(valid_row({self.columns}, constants), "row")'
        result = [_call("rows = State(", combined, "    "), "    return merge(state, rows)"]
        summary = "The state after more rows. The last axis of a column is time."
        yield self._function(f"accumulate(state, {self.columns}, {_DEFAULTS})", summary, terms, result, valid)

        merged = (f"_{s.reduction}(first.{names[s]}, second.{names[s]})" for s in kernel.statistics)
        result = [_call("return State(", merged, "    ")]
        yield self._function("merge(first, second)", "The state of two records together.", None, result)

        if kernel.update:
            update = self.routines.update()
            result = [_call("return Hyper(", (_finished(value) for value in update.results), "    ")]
            summary = "The hyperparameters after the record."
            yield self._function(f"update(state, {_DEFAULTS})", summary, update, result, self._valid())
        yield from map(self._quantity, kernel.quantities)
        yield from map(self._check, self.routines.checks())

    def _check(self, check: Check) -> str:
        columns = [self.names[column] for column in self.kernel.rows if check.of_row]
        tests = [f"({test})" if " " in test else test for test in check.tests] or ["True"]
        lines = [f"    {c} = exact({c}).value" for c in columns if c in words_in(" ".join(tests))]
        joined = renamed(" & ".join(tests), {"floor": "np.floor"})
        if len(joined) > 96:
            joined = "(\n        " + joined.replace(" & ", "\n        & ") + "\n    )"
        signature = f"{check.name}({', '.join([*columns, _DEFAULTS])})"
        return self._function(signature, "", check.routine, [*lines, f"    return {joined}"])

    def _valid(self) -> str:
        return (
            f"    valid = {_CONSTANTS_VALID} & ~np.isnan(state.{self.names[self.kernel.statistics[0]]}.value)"
        )

    def _quantity(self, quantity: Quantity) -> str:
        routine, valid, row = self.routines.quantity(quantity), self._valid(), ""
        value, result = routine.results[0], []
        if quantity.of_row:
            row = f"{self.columns}, "
            valid += f'\n    valid = valid & checked(valid_covariates({row}constants), "row")'
            value, result = (
                "result",
                [f"    result = only_where(valid_row({row}constants), {value}, -np.inf)"],
            )
        signature = f"{quantity.name}(state, {row}{_DEFAULTS})"
        return self._function(
            signature, f"{quantity.summary}.", routine, [*result, f"    return {_finished(value)}"], valid
        )

    def _function(
        self, signature: str, summary: str, routine: Routine | None, result: list[str], valid: str = ""
    ) -> str:
        lines = [f"{self.dialect.decorator}def {signature}:"]
        lines += [f'    """{summary}"""'] if summary else []
        lines += [valid] if valid else []
        if routine:
            lines += [f"    {self.names[symbol]} = {self._read(symbol)}" for symbol in routine.reads]
            lines += [f"    {statement.name} = {statement.text}" for statement in routine.statements]
        return "\n".join(lines + result)

    def _read(self, symbol: sp.Symbol) -> str:
        name = self.names[symbol]
        if symbol in self.kernel.statistics:
            return f"read(state.{name})"
        return f"exact(constants.{name})" if symbol in self.kernel.constants else f"exact({name})"

    def self_test(self, vectors: Sequence[Vector]) -> Iterator[str]:
        kernel, names = self.kernel, self.names
        cases = []
        for vector in vectors:
            columns = (_call("[", (literal(row[c]) for row in vector.rows), closing="]") for c in kernel.rows)
            expected = {**vector.expected, **{f"update.{names[s]}": v for s, v in vector.hyper.items()}}
            parts = [
                _call("[", columns, closing="]"),
                _call("[", (literal(vector.next_row[column]) for column in kernel.rows), closing="]"),
                _call("{", (f'"{name}": {literal(value)}' for name, value in expected.items()), closing="}"),
            ]
            cases.append(_call("(", parts))
        comment = (
            "# (columns, one more row, results), computed by mpmath from the model's own density and prior.\n"
        )
        yield comment + _call("TEST_VECTORS = [", cases, closing="]")
        results = [f'"{q.name}": {q.name}(state{", *row" if q.of_row else ""})' for q in kernel.quantities]
        results += [f'"update.{names[s.before]}": hyper.{names[s.before]}' for s in kernel.update]
        yield (
            _RESULTS
            + ("    hyper = update(state)\n" if kernel.update else "")
            + _call("return {", results, "    ", "}")
        )
        yield _SELF_TEST.replace("_results", self.dialect.compile.format("_results"))


_DEFAULTS = "constants=DEFAULTS"
_CONSTANTS_VALID = 'checked(valid_constants(constants), "constants")'
_RESULTS = """def _results(columns, row):
    half = columns.shape[-1] // 2
    state = merge(accumulate(EMPTY, *columns[:, :half]), accumulate(EMPTY, *columns[:, half:]))
"""
_SELF_TEST = '''def self_test():
    """Print each result beside mpmath's, and return whether all lie within their bounds."""
    compute, passed = _results, True
    for columns, row, expected in TEST_VECTORS:
        results = compute(np.asarray(columns), row)
        for name, wanted in expected.items():
            value, error = map(float, results[name])
            good = value == wanted or abs(value - wanted) <= error + 2 * U * abs(wanted) < np.inf
            print("ok" if good else "FAILED", name, value, error, wanted)
            passed = passed and good
    return passed


if __name__ == "__main__":
    raise SystemExit(0 if self_test() else 1)'''


def _finished(value: str) -> str:
    return f"finish(valid, {value})"


def _record(name: str, summary: str, fields: list[str]) -> str:
    lines = [f"class {name}(NamedTuple):", f'    """{summary}"""', "", *(f"    {field}" for field in fields)]
    return "\n".join(lines).rstrip()


def module(code: list[str], ending: list[str], dialect: Dialect) -> str:
    """`code`, with its imports above it and the support that it uses between it and `ending`."""
    support = pieces_of("support.py.txt")
    types = [support.pop("Bounded"), support.pop("Total")]
    helpers = needed(
        "\n".join(types + code + ending), support | {"checked": dialect.checked} | library(dialect)
    )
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


def source(dialect: Dialect, kernel: Kernel, vectors: Sequence[Vector], command: str) -> str:
    printer = _Printer(kernel, dialect)
    comment = "".join(f"# {line}".rstrip() + "\n" for line in header(kernel, command, printer.usage()))
    body = module([*printer.records(), *printer.functions()], list(printer.self_test(vectors)), dialect)
    return f"{comment}\n# fmt: off\n{body}"
