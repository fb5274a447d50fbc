"""A kernel's formulas as short named statements, in a language that a `Syntax` describes."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import sympy as sp

from birdsall.derive.records import Domains
from birdsall.numeric.export.kernel import Kernel, Quantity
from birdsall.numeric.export.names import FUNCTIONS, fresh, names_in
from birdsall.numeric.formulas.floats import bounded
from birdsall.numeric.formulas.program import Lowering, Program
from birdsall.numeric.formulas.rewrites import RULES

Limit = tuple[sp.Symbol, str, sp.Expr]  # such as (x, ">", 0)

_WIDTH = 76  # of an expression, beyond which its parts get names
NAMED = {sp.pi: "PI", sp.EulerGamma: "EULER"}
_PRECEDENCE = {"add": 1, "sub": 1, "mul": 2, "div": 2, "neg": 3}
_ATOM = 4


@dataclass(frozen=True)
class Syntax:
    """How a language spells a call and a number. Operations in `infix` are written with their sign."""

    prefix: str
    infix: Mapping[str, str]
    literal: Callable[[float], str]
    number: Callable[[float, float], str]  # from its value and its error
    column: str = "{}"  # a column's value as a bounded number, from its name


@dataclass(frozen=True)
class Statement:
    name: str
    text: str
    first: bool = True  # False if it assigns to a name again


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
    """The routines that every target prints."""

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
        tests += [
            f"{self._raw(s)} == floor({self._raw(s)})" for s, domain in domains.items() if domain.integer
        ]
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
        named = {
            lowering.define(step.after, step.value): self.names[step.after] for step in self.kernel.update
        }
        return self._printed(lowering.program([lowering.slot(output) for output in outputs]), named)

    def _printed(self, program: Program, named: Mapping[int, str]) -> Routine:
        uses = _uses(program)
        reads = {slot: symbol for slot, symbol in enumerate(self._symbols) if slot in uses}
        writer = _Writer(program, self.syntax, uses, named, set(self.names.values()))
        for slot, symbol in reads.items():
            spelling = self.syntax.column if symbol in self.kernel.rows else "{}"
            writer.texts[slot] = spelling.format(self.names[symbol]), _ATOM
        for slot in sorted(uses.keys() - reads.keys()):
            writer.write(slot)
        self.operations |= {program.instructions[slot].op for slot in uses}
        results = tuple(writer.texts[slot][0] for slot in program.outputs)
        return Routine(tuple(reads.values()), tuple(writer.statements), results)


def _compared_wholes(outputs: Sequence[sp.Expr], kernel: Kernel) -> list[sp.Expr]:
    """The whole sums and products that are compared. Rounded to whole numbers they lose their error bound,
    which would otherwise leave every tie undecided."""
    nodes = sp.Tuple(*outputs).atoms(sp.Rel, sp.Min, sp.Max)
    sides = {side for node in nodes for side in node.args}
    sides |= {item.term for item in kernel.statistics if item.reduction != "sum"}
    return list(sp.ordered(side for side in sides if side.is_integer and (side.is_Add or side.is_Mul)))


def _uses(program: Program) -> Counter[int]:
    """How often each instruction that the outputs need is used."""
    uses = Counter(program.outputs)
    for slot in reversed(range(len(program.instructions))):
        if slot in uses:
            uses.update(program.instructions[slot].args)
    return uses


class _Writer:
    """Nests each value that is used once, and names the others."""

    def __init__(
        self, program: Program, syntax: Syntax, uses: Counter[int], named: Mapping[int, str], taken: set[str]
    ) -> None:
        self.steps, self.syntax, self.uses = program.instructions, syntax, uses
        self.named, self.taken = named, taken
        self.texts: dict[int, tuple[str, int]] = {}  # with the precedence of its outermost operation
        self.statements: list[Statement] = []
        self._temporaries = 0
        self._open: set[int] = set()  # the named partial results that the next term may assign to again
        # A long sum that is the only result is built up under the name `value`.
        self._spine = set(program.outputs) if len(program.outputs) == 1 else set()
        for slot in reversed(range(len(self.steps))):
            if slot in self._spine and self.steps[slot].op in ("add", "sub") and uses[slot] == 1:
                self._spine.add(self.steps[slot].args[0])

    def write(self, slot: int) -> None:
        step = self.steps[slot]
        if step.op == "constant":
            value, error = map(float, bounded(step.value))
            text = NAMED.get(step.value) or self.syntax.number(value, error)
            self.texts[slot] = text, _PRECEDENCE["neg"] if text.startswith("-") else _ATOM
            return
        left = step.args[0]
        chains = step.op in ("add", "sub") and self.uses[left] == 1 and left not in self.named
        for arg in sorted(
            step.args, key=lambda arg: (not (chains and arg == left), -len(self.texts[arg][0]))
        ):
            if len(self._applied(slot)[0]) > _WIDTH and self._is_compound(arg):
                self._name(arg)
        self.texts[slot] = self._applied(slot)
        if chains and left in self._open and slot not in self.named:
            self.statements.append(Statement(self.texts[left][0], self.texts[slot][0], first=False))
            self.texts[slot] = self.texts[left]
            self._open.add(slot)
        elif self.uses[slot] > 1 or slot in self.named:
            self._name(slot)

    def _is_compound(self, slot: int) -> bool:
        return bool(self.steps[slot].args) and not self.texts[slot][0].isidentifier()

    def _applied(self, slot: int) -> tuple[str, int]:
        step = self.steps[slot]
        parts = [self.texts[arg] for arg in step.args]
        plain = all(self.steps[arg].op == "constant" for arg in step.args) and "PI" not in dict(parts)
        if step.op not in self.syntax.infix or plain:  # plain numbers would be rounded with no bound kept
            return f"{self.syntax.prefix}{FUNCTIONS[step.op]}({', '.join(text for text, _ in parts)})", _ATOM
        level, sign = _PRECEDENCE[step.op], self.syntax.infix[step.op]
        # Rounding is not associative, so a right operand of the same precedence keeps its brackets.
        right = parts[-1][0] if parts[-1][1] > level else f"({parts[-1][0]})"
        if len(parts) == 1:
            return sign + right, level
        return f"{parts[0][0] if parts[0][1] >= level else f'({parts[0][0]})'} {sign} {right}", level

    def _name(self, slot: int) -> None:
        step = self.steps[slot]
        if slot in self.named:
            name = self.named[slot]
        elif slot in self._spine and self.uses[slot] == 1 and "value" not in self.taken:
            name = "value"
        elif len(step.args) == 1 and (inner := self.texts[step.args[0]][0]).isidentifier():
            name = fresh(f"{FUNCTIONS[step.op]}_{inner}", self.taken)
        else:
            self._temporaries += 1
            name = fresh(f"t{self._temporaries}", self.taken)
        self.taken.add(name)
        self.statements.append(Statement(name, self.texts[slot][0]))
        self.texts[slot] = name, _ATOM
        if step.op in ("add", "sub") or name == "value":
            self._open.add(slot)
