"""A program as short named statements, in a language that a `Syntax` describes."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import sympy as sp

from birdsall.numeric.export.names import FUNCTIONS, fresh
from birdsall.numeric.formulas.floats import bounded
from birdsall.numeric.formulas.program import Program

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


def _uses(program: Program) -> Counter[int]:
    """How often each instruction that the outputs need is used."""
    uses = Counter(program.outputs)
    for slot in reversed(range(len(program.instructions))):
        if slot in uses:
            uses.update(program.instructions[slot].args)
    return uses


class Writer:
    """Nests each value that is used once, and names the others. `named` holds the names that are chosen."""

    def __init__(self, program: Program, syntax: Syntax, named: Mapping[int, str], taken: set[str]) -> None:
        self.steps, self.outputs, self.uses = program.instructions, program.outputs, _uses(program)
        self.syntax, self.named, self.taken = syntax, named, taken
        self.texts: dict[int, tuple[str, int]] = {}  # with the precedence of its outermost operation
        self.statements: list[Statement] = []
        self._temporaries = 0
        self._open: set[int] = set()  # the named partial results that the next term may assign to again
        # A long sum that is the only result is built up under the name `value`.
        self._spine = set(program.outputs) if len(program.outputs) == 1 else set()
        for slot in reversed(range(len(self.steps))):
            if slot in self._spine and self.steps[slot].op in ("add", "sub") and self.uses[slot] == 1:
                self._spine.add(self.steps[slot].args[0])

    def results(self, inputs: Sequence[str]) -> tuple[str, ...]:
        """Write the statements, given the spelling of each input, and return an expression for each output."""
        self.texts = {slot: (text, _ATOM) for slot, text in enumerate(inputs)}
        for slot in sorted(self.uses.keys() - self.texts.keys()):
            self._write(slot)
        return tuple(self.texts[slot][0] for slot in self.outputs)

    def _write(self, slot: int) -> None:
        step = self.steps[slot]
        if step.op == "constant":
            value, error = map(float, bounded(step.value))
            text = NAMED.get(step.value) or self.syntax.number(value, error)
            self.texts[slot] = text, _PRECEDENCE["neg"] if text.startswith("-") else _ATOM
            return
        left = step.args[0]
        chains = step.op in ("add", "sub") and self.uses[left] == 1 and left not in self.named
        # While the text is too long its parts get names: first the sum so far, and then the longest.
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
        left = parts[0][0] if parts[0][1] >= level else f"({parts[0][0]})"
        return f"{left} {sign} {right}", level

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
