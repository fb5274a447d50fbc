"""A kernel as C: its types, its functions, its self-test, and the file that holds them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from birdsall.numeric.export.header import header
from birdsall.numeric.export.kernel import Kernel, NotExportable, Quantity, Vector
from birdsall.numeric.export.library import needed, words_in
from birdsall.numeric.export.names import identifier
from birdsall.numeric.export.routines import Routine, Routines
from birdsall.numeric.export.targets.c.arithmetic import LACKS, SYNTAX, defined, library, literal, wrapped

_GUARDS = """#include <float.h>
#include <math.h>

#if defined(__FAST_MATH__) || FLT_EVAL_METHOD == 2
#error "The error bounds need plain IEEE double arithmetic: no -ffast-math, and no x87."
#endif"""


@dataclass(frozen=True)
class _Function:
    summary: str
    signature: str
    body: list[str]

    def definition(self) -> str:
        parameters = re.findall(r"(\w+)[,)]", self.signature)
        used = words_in("\n".join(self.body))
        return defined(self.signature, [*(f"(void){p};" for p in parameters if p not in used), *self.body])


class _Printer:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.prefix = kernel, identifier(kernel.name)
        self.routines = Routines(kernel, SYNTAX)
        self.names = self.routines.names
        self.columns = [self.names[column] for column in kernel.rows]
        self.state, self.constants = f"{self.prefix}_state state", f"{self.prefix}_constants constants"

    def usage(self) -> list[str]:
        p, columns = self.prefix, ", ".join(self.columns)
        return [
            f"{p}_state state = {p}_accumulate({p}_empty, rows, {columns}, {p}_defaults);",
            f"{p}_bounded result = {p}_{self.kernel.quantities[0].name}(state, {p}_defaults);",
            "A row or a constant outside its domain makes the results NaN.",
            f"Link with -lm. To use this file as its own header, define {p.upper()}_HEADER and include it.",
            f"Compile it with -D{p.upper()}_SELF_TEST for a program that tests it against the vectors at its end.",
        ]

    def types(self) -> Iterator[str]:
        kernel, names, p = self.kernel, self.names, self.prefix
        yield _struct(
            "A value, and a bound on its absolute error.", f"{p}_bounded", "double", ["value", "error"]
        )
        summary = "A statistic: it lies within `error` of value + low."
        yield _struct(summary, f"{p}_total", "double", ["value", "low", "error"])
        summary = "Known constants and the hyperparameters of the prior."
        yield _struct(summary, f"{p}_constants", "double", [names[s] for s in kernel.constants] or ["unused"])
        totals = [names[item] for item in kernel.statistics]
        yield _struct("All that must be kept of a record.", f"{p}_state", f"{p}_total", totals)
        if hyper := [names[step.before] for step in kernel.update]:
            yield _struct("The hyperparameters of the posterior.", f"{p}_hyper", f"{p}_bounded", hyper)
        yield f"extern const {p}_constants {p}_defaults;\nextern const {p}_state {p}_empty;"

    def values(self) -> str:
        kernel, p = self.kernel, self.prefix
        defaults = ", ".join(f".{self.names[s]} = {float(kernel.values[s])!r}" for s in kernel.constants)
        empty = ", ".join(f"{{{literal(float(item.empty))}, 0.0, 0.0}}" for item in kernel.statistics)
        lines = [
            f"const {p}_constants {p}_defaults = {{{defaults or 0}}};",
            f"const {p}_state {p}_empty = {{{empty}}};",
        ]
        return "\n".join(map(wrapped, lines))

    def checks(self) -> Iterator[_Function]:
        for check in self.routines.checks():
            signature = f"static int {check.name}({self._row() if check.of_row else ''}{self.constants})"
            result = f"return {' && '.join(check.tests) or 1};"
            yield _Function("", signature, [*self._body(check.routine), result])

    def functions(self) -> Iterator[_Function]:
        kernel, names, p = self.kernel, self.names, self.prefix
        pointers = "".join(f"const double *{column}, " for column in self.columns)
        signature = f"{p}_state {p}_accumulate({self.state}, size_t rows, {pointers}{self.constants})"
        row = "".join(f"{column}[row], " for column in self.columns)
        step = f"    state = add_row(state, {row}constants);"
        body = ["for (size_t row = 0; row < rows; row++)", step, "return state;"]
        yield _Function("The state after more rows.", signature, body)

        fields = [(names[item], f"total_{item.reduction}") for item in kernel.statistics]
        body = [f"first.{name} = {combine}(first.{name}, second.{name});" for name, combine in fields]
        signature = f"{p}_state {p}_merge({p}_state first, {p}_state second)"
        yield _Function("The state of two records together.", signature, [*body, "return first;"])

        if kernel.update:
            update = self.routines.update()
            results = ", ".join(f"finish(valid, {result})" for result in update.results)
            body = [self._valid(), *self._body(update), f"return ({p}_hyper){{{results}}};"]
            signature = f"{p}_hyper {p}_update({self.state}, {self.constants})"
            yield _Function("The hyperparameters after the record.", signature, body)
        yield from map(self._quantity, kernel.quantities)

    def add_row(self) -> _Function:
        terms, row = self.routines.terms(), "".join(f"{column}, " for column in self.columns)
        body = [
            f"const int valid = valid_constants(constants) && valid_row({row}constants);",
            *self._body(terms),
        ]
        for item, term in zip(self.kernel.statistics, terms.results, strict=True):
            field = f"state.{self.names[item]}"
            body.append(f"{field} = total_{item.reduction}({field}, of_row(valid, {term}));")
        signature = f"static {self.prefix}_state add_row({self.state}, {self._row()}{self.constants})"
        return _Function("", signature, [*body, "return state;"])

    def _row(self) -> str:
        return "".join(f"double {column}, " for column in self.columns)

    def _valid(self, *more: str) -> str:
        count = f"!isnan(state.{self.names[self.kernel.statistics[0]]}.value)"
        return f"const int valid = {' && '.join(['valid_constants(constants)', count, *more])};"

    def _quantity(self, quantity: Quantity) -> _Function:
        routine, p = self.routines.quantity(quantity), self.prefix
        body, row = [self._valid()], ""
        if quantity.of_row:
            arguments, row = ", ".join([*self.columns, "constants"]), self._row()
            body = [self._valid(f"valid_covariates({arguments})"), f"if (!valid_row({arguments}))"]
            body.append("    return finish(valid, exact(-INFINITY));")
        body += [*self._body(routine), f"return finish(valid, {routine.results[0]});"]
        signature = f"{p}_bounded {p}_{quantity.name}({self.state}, {row}{self.constants})"
        return _Function(f"{quantity.summary}.", signature, body)

    def _body(self, routine: Routine) -> Iterator[str]:
        for symbol in routine.reads:
            if symbol in self.kernel.constants:
                yield f"const bounded {self.names[symbol]} = exact(constants.{self.names[symbol]});"
            elif symbol in self.kernel.statistics:
                yield f"const bounded {self.names[symbol]} = of_total(state.{self.names[symbol]});"
        again = {statement.name for statement in routine.statements if not statement.first}
        for statement in routine.statements:
            declared = "bounded " if statement.name in again else "const bounded "
            yield f"{declared if statement.first else ''}{statement.name} = {statement.text};"

    def _test_case(self, vector: Vector) -> Iterator[str]:
        """The rows are added in two parts, so that `merge` is tested too."""
        kernel, p, half = self.kernel, self.prefix, len(vector.rows) // 2
        arrays = {column: f"column{place}" for place, column in enumerate(kernel.rows)}
        for column, array in arrays.items():
            yield f"static const double {array}[] = {{{', '.join(literal(row[column]) for row in vector.rows)}}};"
        for name, size, start in (("first", half, ""), ("second", len(vector.rows) - half, f" + {half}")):
            columns = "".join(f"{array}{start}, " for array in arrays.values())
            yield f"const {p}_state {name} = {p}_accumulate({p}_empty, {size}, {columns}constants);"
        yield f"const {self.state} = {p}_merge(first, second);"
        row = "".join(f"{literal(vector.next_row[column])}, " for column in kernel.rows)
        of_row = {quantity.name for quantity in kernel.quantities if quantity.of_row}
        for name, value in self.routines.expected(vector).items():
            function, dot, field = name.partition(".")
            call = f"{p}_{function}(state, {row if name in of_row else ''}constants){dot}{field}"
            yield f'failures += report("{name}", {call}, {literal(value)});'

    def self_test(self, vectors: Sequence[Vector]) -> Iterator[str]:
        yield _REPORT
        body = [f"const {self.prefix}_constants constants = {self.prefix}_defaults;", "int failures = 0;"]
        for vector in vectors:
            body += ["{", *(f"    {line}" for line in self._test_case(vector)), "}"]
        comment = "/* The vectors were computed by mpmath from the model's own density and prior. */\n"
        yield comment + defined("int main(void)", [*body, "return failures != 0;"])


_REPORT = r"""#include <stdio.h>

/* Print a result beside mpmath's, and return 1 unless it lies within its bound. */
static int report(const char *name, bounded result, double wanted)
{
    const double allowed = result.error + DBL_EPSILON * fabs(wanted);
    const int good = result.value == wanted || (fabs(result.value - wanted) <= allowed && isfinite(allowed));
    printf("%s %s %.17g %.17g %.17g\n", good ? "ok" : "FAILED", name, result.value, result.error, wanted);
    return !good;
}"""


def _struct(summary: str, name: str, kind: str, fields: list[str]) -> str:
    members = wrapped(f"    {kind} {', '.join(fields)}")
    return f"/* {summary} */\ntypedef struct {{\n{members};\n}} {name};"


def _commented(line: str) -> str:
    """A line that can neither end the comment, open another, nor form a trigraph."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", f" * {line}".rstrip())


def c_source(kernel: Kernel, vectors: Sequence[Vector], command: str) -> str:
    printer = _Printer(kernel)
    p, guard = printer.prefix, printer.prefix.upper()
    public = list(printer.functions())
    code = [printer.values(), *(f.definition() for f in (*printer.checks(), printer.add_row(), *public))]
    if lacking := sorted(printer.routines.operations & LACKS):
        raise NotExportable(f"libm has no {lacking[0]}, which {kernel.name} needs; try the python target")
    comment = "\n".join(["/*", *map(_commented, header(kernel, command, printer.usage())), " */"])
    pieces = [
        comment,
        f"#ifndef {guard}_DECLARED\n#define {guard}_DECLARED\n\n#include <stddef.h>",
        '#ifdef __cplusplus\nextern "C" {\n#endif',
        *printer.types(),
        *(f"/* {function.summary} */\n{wrapped(function.signature)};" for function in public),
        f"#ifdef __cplusplus\n}}\n#endif\n#endif\n\n#ifndef {guard}_HEADER",
        _GUARDS,
        "/* Arithmetic that carries a bound on its error. U is the relative error of one rounding. */",
        f"typedef {p}_bounded bounded;\ntypedef {p}_total total;",
        *needed("\n".join(code), library()),
        "/* The model. */",
        *code,
        f"#ifdef {guard}_SELF_TEST",
        *printer.self_test(vectors),
        "#endif\n#endif",
    ]
    return "\n\n".join(pieces) + "\n"
