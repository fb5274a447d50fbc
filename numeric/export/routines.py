"""The routines that every target prints: a kernel's quantities, its update, its terms and its checks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import sympy as sp

from birdsall.derive.records import Domains
from birdsall.numeric.export.kernel import Kernel, Quantity, Vector
from birdsall.numeric.export.names import names_in
from birdsall.numeric.export.statements import Statement, Syntax, Writer
from birdsall.numeric.formulas.floats import bounded
from birdsall.numeric.formulas.program import Lowering, Program
from birdsall.numeric.formulas.rewrites import RULES

Limit = tuple[sp.Symbol, str, sp.Expr]  # such as (x, ">", 0)


@dataclass(frozen=True)
class Routine:
    """`reads` are the kernel's symbols that it uses, and `results` an expression for each output."""

    reads: tuple[sp.Symbol, ...]
    statements: tuple[Statement, ...]
    results: tuple[str, ...]


@dataclass(frozen=True)
class Check:
    """A test of domains: all of `tests` must hold. `routine` computes the ends that are not plain numbers."""

    name: str
    of_row: bool
    tests: tuple[str, ...]
    routine: Routine


class Routines:
    def __init__(self, kernel: Kernel, syntax: Syntax) -> None:
        self.kernel, self.syntax, self.names = kernel, syntax, names_in(kernel)
        self._symbols = (*kernel.constants, *kernel.statistics, *kernel.rows)
        # A symbol's assumptions would answer the very question that a check of its domain asks.
        self._plain = {symbol: sp.Symbol(f"v{place:04}") for place, symbol in enumerate(self._symbols)}
        self.operations: set[str] = set()

    def quantity(self, quantity: Quantity) -> Routine:
        return self._routine([quantity.formula])

    def update(self) -> Routine:
        return self._routine([step.after for step in self.kernel.update])

    def terms(self) -> Routine:
        """What one row adds to each statistic."""
        return self._routine([item.term for item in self.kernel.statistics])

    def expected(self, vector: Vector) -> dict[str, float]:
        """A test vector's values, under the names that a self-test prints."""
        return {**vector.expected, **{f"update.{self.names[s]}": value for s, value in vector.hyper.items()}}

    def checks(self) -> Iterator[Check]:
        kernel = self.kernel
        numbers = [(symbol, "<=", sp.oo) for symbol in kernel.rows if symbol not in kernel.covariates]
        yield self._check("valid_constants", False, kernel.constants, [])
        yield self._check("valid_row", True, kernel.rows, [])
        yield self._check("valid_covariates", True, kernel.covariates, numbers)

    def _check(self, name: str, of_row: bool, domains: Domains, limits: list[Limit]) -> Check:
        for symbol, domain in domains.items():
            limits.append((symbol, ">=" if domain.has_low and domain.low != -sp.oo else ">", domain.low))
            limits.append((symbol, "<=" if domain.has_high and domain.high != sp.oo else "<", domain.high))
        tests, computed = [], []
        for symbol, sign, end in limits:
            if end.is_Symbol or (end.is_Number and bounded(end)[1] == 0):
                tests.append(f"{self._raw(symbol)} {sign} {self._raw(end)}")
            else:
                computed.append(sp.Rel(self._plain[symbol], end.xreplace(self._plain), sign))
        wholes = (self._raw(symbol) for symbol, domain in domains.items() if domain.integer)
        tests += [f"{whole} == floor({whole})" for whole in wholes]
        lowering = Lowering(list(self._plain.values()), RULES)
        routine = self._printed(lowering.program([lowering.slot(test) for test in computed]), {})
        return Check(name, of_row, (*tests, *(f"holds({result})" for result in routine.results)), routine)

    def _raw(self, value: sp.Expr) -> str:
        if value.is_Number:
            return self.syntax.literal(float(value)).removesuffix(".0")
        return self.names[value] if value in self.kernel.rows else f"constants.{self.names[value]}"

    def _routine(self, outputs: Sequence[sp.Expr]) -> Routine:
        lowering = Lowering(self._symbols, RULES)
        for whole in _compared_wholes(outputs, self.kernel):
            lowering.define(whole, sp.floor(whole + sp.S.Half, evaluate=False))
        named = {lowering.define(s.after, s.value): self.names[s.after] for s in self.kernel.update}
        return self._printed(lowering.program([lowering.slot(output) for output in outputs]), named)

    def _printed(self, program: Program, named: Mapping[int, str]) -> Routine:
        inputs = [
            self.syntax.column.format(self.names[s]) if s in self.kernel.rows else self.names[s]
            for s in self._symbols
        ]
        writer = Writer(program, self.syntax, named, set(self.names.values()))
        results = writer.results(inputs)
        self.operations |= {program.instructions[slot].op for slot in writer.uses}
        reads = tuple(symbol for slot, symbol in enumerate(self._symbols) if slot in writer.uses)
        return Routine(reads, tuple(writer.statements), results)


def _compared_wholes(outputs: Sequence[sp.Expr], kernel: Kernel) -> list[sp.Expr]:
    """The whole sums and products that are compared. Rounded to whole numbers they lose their error bound,
    which would otherwise leave every tie undecided."""
    nodes = sp.Tuple(*outputs).atoms(sp.Rel, sp.Min, sp.Max)
    sides = {side for node in nodes for side in node.args}
    sides |= {item.term for item in kernel.statistics if item.reduction != "sum"}
    return list(sp.ordered(side for side in sides if side.is_integer and (side.is_Add or side.is_Mul)))
