"""The C99 target: one file that needs only libm, and serves as its own header."""

import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from birdsall.numeric.export.header import header
from birdsall.numeric.export.kernel import Kernel, NotExportable, Quantity, Vector
from birdsall.numeric.export.library import needed, pieces_of, words_in
from birdsall.numeric.export.names import FUNCTIONS, identifier
from birdsall.numeric.export.routines import NAMED, Routine, Routines, Syntax
from birdsall.numeric.formulas.floats import bounded
from birdsall.numeric.formulas.operations import CONSTANTS, HELPERS, OPERATIONS

LACKS = {"digamma"}
_GUARDS = """#include <float.h>
#include <math.h>

#if defined(__FAST_MATH__) || FLT_EVAL_METHOD == 2
#error "The error bounds need plain IEEE double arithmetic: no -ffast-math, and no x87."
#endif"""


def literal(value: float) -> str:
    if math.isfinite(value):
        return repr(value)
    return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"


def _number(value: float, error: float) -> str:
    if error and not math.isnan(value):
        return f"(bounded){{{literal(value)}, {literal(error)}}}"
    return f"exact({literal(value).removesuffix('.0')})"


SYNTAX = Syntax("b_", {}, literal, _number, column="exact({})")


def _wrapped(line: str) -> str:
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
    return _defined(f"static inline bounded b_{FUNCTIONS[op]}({parameters})", body)


def _defined(signature: str, body: Iterable[str]) -> str:
    return "\n".join([_wrapped(signature), "{", *(_wrapped(f"    {line}") for line in body), "}"])


def library() -> dict[str, str]:
    pieces = {name: f"static const double {name} = {value!r};" for name, value in CONSTANTS.items()}
    for constant, name in NAMED.items():
        value, error = map(float, bounded(constant))
        pieces[name] = f"static const bounded {name} = {{{value!r}, {error!r}}};"
    pieces |= pieces_of("support.c")
    for name, (parameters, body) in HELPERS.items():
        typed = ", ".join(f"double {parameter}" for parameter in parameters.split(", "))
        pieces[name] = _defined(f"static inline double {name}({typed})", [f"return {body};"])
    return pieces | {f"b_{FUNCTIONS[op]}": _operation(op) for op in OPERATIONS if op not in LACKS}


@dataclass(frozen=True)
class _Function:
    summary: str
    signature: str
    body: list[str]

    def definition(self) -> str:
        parameters = re.findall(r"(\w+)[,)]", self.signature)
        used = words_in("\n".join(self.body))
        return _defined(self.signature, [*(f"(void){p};" for p in parameters if p not in used), *self.body])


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
        yield f"/* A value, and a bound on its absolute error. */\n{_struct('double', ['value', 'error'], f'{p}_bounded')}"
        total = _struct("double", ["value", "low", "error"], f"{p}_total")
        yield f"/* A statistic: it lies within `error` of value + low. */\n{total}"
        constants = _struct("double", [names[s] for s in kernel.constants] or ["unused"], f"{p}_constants")
        yield f"/* Known constants and the hyperparameters of the prior. */\n{constants}"
        state = _struct(f"{p}_total", [names[item] for item in kernel.statistics], f"{p}_state")
        yield f"/* All that must be kept of a record. */\n{state}"
        if kernel.update:
            hyper = _struct(f"{p}_bounded", [names[step.before] for step in kernel.update], f"{p}_hyper")
            yield f"/* The hyperparameters of the posterior. */\n{hyper}"
        yield f"extern const {p}_constants {p}_defaults;\nextern const {p}_state {p}_empty;"

    def values(self) -> str:
        kernel, p = self.kernel, self.prefix
        defaults = ", ".join(f".{self.names[s]} = {float(kernel.values[s])!r}" for s in kernel.constants)
        empty = ", ".join(f"{{{literal(float(item.empty))}, 0.0, 0.0}}" for item in kernel.statistics)
        lines = [
            f"const {p}_constants {p}_defaults = {{{defaults or 0}}};",
            f"const {p}_state {p}_empty = {{{empty}}};",
        ]
        return "\n".join(map(_wrapped, lines))

    def checks(self) -> Iterator[_Function]:
        for check in self.routines.checks():
            signature = f"static int {check.name}({self._row() if check.of_row else ''}{self.constants})"
            result = f"return {' && '.join(check.tests) or 1};"
            yield _Function("", signature, [*self._body(check.routine), result])

    def functions(self) -> Iterator[_Function]:
        kernel, names, p = self.kernel, self.names, self.prefix
        pointers = "".join(f"const double *{column}, " for column in self.columns)
        signature = f"{p}_state {p}_accumulate({self.state}, size_t rows, {pointers}{self.constants})"
        step = (
            f"    state = add_row(state, {''.join(f'{column}[row], ' for column in self.columns)}constants);"
        )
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
            if symbol not in self.kernel.rows:
                name = self.names[symbol]
                read = (
                    f"exact(constants.{name})"
                    if symbol in self.kernel.constants
                    else f"of_total(state.{name})"
                )
                yield f"const bounded {name} = {read};"
        again = {statement.name for statement in routine.statements if not statement.first}
        for statement in routine.statements:
            declared = "bounded " if statement.name in again else "const bounded "
            yield f"{declared if statement.first else ''}{statement.name} = {statement.text};"

    def self_test(self, vectors: Sequence[Vector]) -> Iterator[str]:
        kernel, names, p = self.kernel, self.names, self.prefix
        yield _REPORT
        body = [f"const {p}_constants constants = {p}_defaults;", "int failures = 0;"]
        for vector in vectors:
            arrays = [f"column{place}" for place in range(len(kernel.rows))]
            half, rest = len(vector.rows) // 2, len(vector.rows) - len(vector.rows) // 2
            case = [
                f"static const double {array}[] = {{{', '.join(literal(row[column]) for row in vector.rows)}}};"
                for array, column in zip(arrays, kernel.rows, strict=True)
            ]
            for name, size, start in (("first", half, ""), ("second", rest, f" + {half}")):
                columns = "".join(f"{array}{start}, " for array in arrays)
                case.append(
                    f"const {p}_state {name} = {p}_accumulate({p}_empty, {size}, {columns}constants);"
                )
            case.append(f"const {self.state} = {p}_merge(first, second);")
            row = "".join(f"{literal(vector.next_row[column])}, " for column in kernel.rows)
            calls = {
                q.name: f"{p}_{q.name}(state, {row if q.of_row else ''}constants)" for q in kernel.quantities
            }
            checks = [(name, calls[name], value) for name, value in vector.expected.items()]
            checks += [
                (f"update.{names[s]}", f"{p}_update(state, constants).{names[s]}", v)
                for s, v in vector.hyper.items()
            ]
            case += [
                f'failures += report("{name}", {call}, {literal(value)});' for name, call, value in checks
            ]
            body += ["{", *(f"    {line}" for line in case), "}"]
        comment = "/* The vectors were computed by mpmath from the model's own density and prior. */\n"
        yield comment + _defined("int main(void)", [*body, "return failures != 0;"])


_REPORT = r"""#include <stdio.h>

/* Print a result beside mpmath's, and return 1 unless it lies within its bound. */
static int report(const char *name, bounded result, double wanted)
{
    const double allowed = result.error + DBL_EPSILON * fabs(wanted);
    const int good = result.value == wanted || (fabs(result.value - wanted) <= allowed && isfinite(allowed));
    printf("%s %s %.17g %.17g %.17g\n", good ? "ok" : "FAILED", name, result.value, result.error, wanted);
    return !good;
}"""


def _struct(kind: str, fields: list[str], name: str) -> str:
    return f"typedef struct {{\n{_wrapped(f'    {kind} ' + ', '.join(fields))};\n}} {name};"


def _commented(line: str) -> str:
    """A line that can neither end the comment, open another, nor form a trigraph."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", f" * {line}".rstrip())


def source(kernel: Kernel, vectors: Sequence[Vector], command: str) -> str:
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
        *(f"/* {function.summary} */\n{_wrapped(function.signature)};" for function in public),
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
