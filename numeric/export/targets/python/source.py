"""A kernel as Python: its records, its functions and its self-test."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence

import sympy as sp

from birdsall.numeric.export.header import header
from birdsall.numeric.export.kernel import Kernel, Quantity, Vector
from birdsall.numeric.export.library import renamed, words_in
from birdsall.numeric.export.routines import Check, Routine, Routines
from birdsall.numeric.export.targets.python.arithmetic import SYNTAX, Dialect, literal, module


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
        constants = [f"{names[s]}: Any = {float(kernel.values[s])!r}" for s in kernel.constants]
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
        count = self.names[self.kernel.statistics[0]]
        return f"    valid = {_CONSTANTS_VALID} & ~np.isnan(state.{count}.value)"

    def _quantity(self, quantity: Quantity) -> str:
        routine, valid, row = self.routines.quantity(quantity), self._valid(), ""
        result = [f"    return {_finished(routine.results[0])}"]
        if quantity.of_row:
            row = f"{self.columns}, "
            valid += f'\n    valid = valid & checked(valid_covariates({row}constants), "row")'
            inside = f"    result = only_where(valid_row({row}constants), {routine.results[0]}, -np.inf)"
            result = [inside, f"    return {_finished('result')}"]
        signature = f"{quantity.name}(state, {row}{_DEFAULTS})"
        return self._function(signature, f"{quantity.summary}.", routine, result, valid)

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
            expected = self.routines.expected(vector)
            parts = [
                _call("[", columns, closing="]"),
                _call("[", (literal(vector.next_row[column]) for column in kernel.rows), closing="]"),
                _call("{", (f'"{name}": {literal(value)}' for name, value in expected.items()), closing="}"),
            ]
            cases.append(_call("(", parts))
        yield _VECTORS + _call("TEST_VECTORS = [", cases, closing="]")
        results = [f'"{q.name}": {q.name}(state{", *row" if q.of_row else ""})' for q in kernel.quantities]
        results += [f'"update.{names[s.before]}": hyper.{names[s.before]}' for s in kernel.update]
        update = "    hyper = update(state)\n" if kernel.update else ""
        yield _RESULTS + update + _call("return {", results, "    ", "}")
        yield _SELF_TEST.replace("_results", self.dialect.compile.format("_results"))


_DEFAULTS = "constants=DEFAULTS"
_CONSTANTS_VALID = 'checked(valid_constants(constants), "constants")'
_VECTORS = "# (columns, one more row, results), computed by mpmath from the model's own density and prior.\n"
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


def python_source(dialect: Dialect, kernel: Kernel, vectors: Sequence[Vector], command: str) -> str:
    printer = _Printer(kernel, dialect)
    comment = "".join(f"# {line}".rstrip() + "\n" for line in header(kernel, command, printer.usage()))
    body = module([*printer.records(), *printer.functions()], list(printer.self_test(vectors)), dialect)
    return f"{comment}\n# fmt: off\n{body}"
