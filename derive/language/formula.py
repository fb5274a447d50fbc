"""The formula parser: an allow-list over Python's syntax tree. Nothing that it reads is ever run."""

import ast
import difflib
import operator
import re
import warnings
from collections.abc import Callable, Collection, Mapping
from fractions import Fraction
from functools import partial
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from birdsall.derive.errors import ModelError
from birdsall.derive.language.functions import FUNCTIONS, is_condition, power
from birdsall.derive.language.limits import check_number, reading
from birdsall.derive.records import Domains
from birdsall.derive.shapes.nodes import is_complex
from birdsall.derive.shapes.notation import arithmetic

LONGEST_FORMULA = 10_000  # characters
DEEPEST_NESTING = 40
LONGEST_NUMBER = 400  # digits, and the size of a decimal exponent

Functions = Mapping[str, Callable[..., Any]]

_TYPOGRAPHY = str.maketrans(
    {"−": "-", "–": "-", "×": "*", "·": "*", "÷": "/", "≤": "<=", "≥": ">=", "∞": "oo"}
)
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?:j\b)?)|(?P<name>[^\W\d]\w*)"
    r"|(?P<mark>\*\*|[<>=!]=|\.[TH]\b|[-+*/^(),<>=&|~@\[\]])|(?P<other>\S)"
)
_AFTER_NO_SYMBOL = re.compile(r"\s*(\(|=(?!=))")  # what follows a function or a keyword
_CONSTANTS = {"pi": sp.pi, "π": sp.pi, "oo": sp.oo, "inf": sp.oo, "True": sp.true, "False": sp.false}
_COMPARISONS = {ast.Lt: sp.Lt, ast.LtE: sp.Le, ast.Gt: sp.Gt, ast.GtE: sp.Ge, ast.Eq: sp.Eq, ast.NotEq: sp.Ne}
_CHAINS: dict[type, tuple[Callable[..., Any], Callable[[Any], Any]]] = {
    ast.Add: (arithmetic.add, operator.pos),
    ast.Sub: (arithmetic.add, operator.neg),
    ast.Mult: (arithmetic.multiply, operator.pos),
    ast.Div: (arithmetic.multiply, partial(arithmetic.entrywise, lambda value: 1 / value)),
}
_FUNCTIONS: Functions = {
    name: partial(arithmetic.entrywise, function) for name, function in FUNCTIONS.items()
}


def suggestion(word: str, choices: Collection[str]) -> str:
    """'; did you mean ...?' for the nearest choice, or nothing."""
    lowered = {choice.lower(): choice for choice in choices}
    near = difflib.get_close_matches(word.lower(), lowered, n=1)
    return f"; did you mean {lowered[near[0]]!r}?" if near else ""


def _symbol_tokens(text: str) -> list[re.Match[str]]:
    """The names in a formula or a domain that are neither functions nor keywords."""
    text = text.replace("..", "  ")  # so that the range 0..T holds no transpose
    names = (token for token in _TOKEN.finditer(text) if token.lastgroup == "name")
    return [token for token in names if not _AFTER_NO_SYMBOL.match(text, token.end())]


def names_in(text: str) -> list[str]:
    """The names that a formula or a domain uses as symbols or constants, in order."""
    return [token[0] for token in _symbol_tokens(text.translate(_TYPOGRAPHY))]


def with_names(text: str, names: Mapping[str, str]) -> str:
    """The formula or domain with some of its symbols renamed.

    >>> with_names("Normal(mean=mean*x.T @ T, sd=1)", {"mean": "m", "T": "U"})
    'Normal(mean=m*x.T @ U, sd=1)'
    """
    for token in reversed(_symbol_tokens(text)):
        text = text[: token.start()] + names.get(token[0], token[0]) + text[token.end() :]
    return text


def parse_formula(
    text: str,
    symbols: Mapping[str, sp.Expr],
    where: str,
    functions: Functions | None = None,
    domains: Domains | None = None,
    arrays: bool = False,
) -> sp.Expr:
    """The formula as a SymPy expression with exact numbers. `where` names the key in messages.

    `domains` show that an index lies in its range, and that the entries of a product are not negative.
    With `arrays`, the whole formula may be a vector or a matrix.

    >>> parse_formula("lambda*exp(-0.5*lambda^2)", {"lambda": sp.Symbol("lambda")}, "density")
    lambda*exp(-lambda**2/2)
    """
    if len(text) > LONGEST_FORMULA:
        raise ModelError(f"{where}: the formula has {len(text)} characters; the limit is {LONGEST_FORMULA}")
    known: Functions = {**_FUNCTIONS, **arithmetic.shaped_functions(domains or {}), **(functions or {})}
    reader = _Reader(text.translate(_TYPOGRAPHY), symbols, where, known)
    with reading(f"{where}: {_shown(text)}"):
        value = reader.number(reader.tree(), 0)
    if arrays and not value.is_commutative:
        return value
    if not value.is_commutative:
        raise ModelError(f"{where}: {_shown(text)} is an array, not a number; use sum, prod, trace or @")
    if value.has(sp.nan, sp.zoo, sp.AccumBounds) or is_complex(value):
        raise ModelError(
            f"{where}: {_shown(text)} is not a real number; look for a division by zero or a root of a negative number"
        )
    return value


def _shown(text: str) -> str:
    return repr(text if len(text) <= 70 else text[:67] + "...")


class _Reader:
    def __init__(self, text: str, symbols: Mapping[str, sp.Expr], where: str, functions: Functions) -> None:
        self.text, self.symbols, self.where, self.functions = text, symbols, where, functions
        self.tokens = list(_TOKEN.finditer(text))

    def error(self, message: str) -> ModelError:
        return ModelError(f"{self.where}: {message}")

    def tree(self) -> ast.expr:
        """Names and numbers become placeholders, so that `lambda` is a name and 0.1 stays exact."""
        lines: list[str] = []
        for index, token in enumerate(self.tokens):
            place = f"at character {token.start() + 1} of {_shown(self.text)}"
            if token.lastgroup == "other":
                raise self.error(f"unexpected {token[0]!r} {place}")
            is_logic = token[0] in ("and", "or", "not") and token[0] not in self.symbols
            word = token[0].replace("^", "**") if token.lastgroup == "mark" or is_logic else f"_{index}"
            ended = lines and (lines[-1][0] in "_)].")
            if ended and (word[0] == "_" or (word == "(" and self.tokens[index - 1].lastgroup != "name")):
                raise self.error(f"an operator such as * is missing before {token[0]!r} {place}")
            lines.append(word)
        if not lines:
            raise self.error("the formula is empty")
        if lines.count("(") != lines.count(")"):
            raise self.error(f"{_shown(self.text)} has {lines.count('(')} '(' but {lines.count(')')} ')'")
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse("(\n" + "\n".join(lines) + "\n)", mode="eval").body
        except SyntaxError as error:  # one token to a line, so the line number finds the token
            token = self.tokens[max(0, min((error.lineno or 0) - 2, len(lines) - 1))]
            raise self.error(
                f"cannot read {_shown(self.text)} at character {token.start() + 1} ({token[0]!r})"
            ) from None
        except (RecursionError, MemoryError):
            raise self.error(f"the formula is nested deeper than {DEEPEST_NESTING} levels") from None

    def word(self, placeholder: str | None) -> str:
        if placeholder is None:
            raise self.error("** may stand only between two values")
        return self.tokens[int(placeholder[1:])][0]

    def number(self, node: ast.expr, depth: int) -> sp.Expr:
        value = self.value(node, depth)
        if isinstance(value, sp.Expr):
            return value
        if isinstance(value, Boolean):  # a comparison used as a factor is 1 or 0
            return sp.Piecewise((1, value), (0, True))
        raise self.error("a list in brackets stands where a number is needed")

    def condition(self, node: ast.expr, depth: int) -> Boolean:
        value = self.value(node, depth)
        if not is_condition(value):
            raise self.error(
                f"{value} stands where a condition is needed; put brackets round each comparison"
            )
        return value

    def value(self, node: ast.expr, depth: int) -> Any:
        if depth > DEEPEST_NESTING:
            raise self.error(f"the formula is nested deeper than {DEEPEST_NESTING} levels")
        try:
            value = self.built(node, depth + 1)
            if isinstance(value, sp.Basic):
                check_number(value)
        except (TypeError, ValueError, ArithmeticError, NotImplementedError, AttributeError) as error:
            raise self.error(f"in {_shown(self.text)}: {str(error).strip()}") from None
        return value

    def built(self, node: ast.expr, depth: int) -> Any:
        match node:
            case ast.Name(id=placeholder):
                return self.leaf(self.word(placeholder))
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                return self.number(operand, depth) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.UnaryOp(operand=operand):
                return sp.Not(self.condition(operand, depth))
            case ast.BinOp(op=ast.Pow(), left=left, right=right):
                return arithmetic.entrywise(power, self.number(left, depth), self.number(right, depth))
            case ast.BinOp(op=ast.MatMult(), left=left, right=right):
                return arithmetic.matrix_product(self.number(left, depth), self.number(right, depth))
            case ast.Attribute(value=array, attr=mark):
                turn = arithmetic.transpose if mark == "T" else arithmetic.adjoint
                return turn(self.number(array, depth))
            case ast.Subscript(value=array, slice=index):
                places = index.elts if isinstance(index, ast.Tuple) else [index]
                return self.functions["[]"](*(self.number(part, depth) for part in (array, *places)))
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr() as link, left=left, right=right):
                both = (self.condition(left, depth), self.condition(right, depth))
                return sp.And(*both) if isinstance(link, ast.BitAnd) else sp.Or(*both)
            case ast.BinOp(op=link) if type(link) in _CHAINS:
                return self.chain(node, _CHAINS[type(link)][0], depth)
            case ast.BoolOp(op=word, values=values):
                conditions = [self.condition(value, depth) for value in values]
                return sp.And(*conditions) if isinstance(word, ast.And) else sp.Or(*conditions)
            case ast.Compare(left=left, ops=links, comparators=others):
                sides = [self.number(side, depth) for side in (left, *others)]
                if not all(side.is_commutative for side in sides):
                    raise self.error("vectors and matrices cannot be compared")
                return sp.And(*(_COMPARISONS[type(link)](*sides[i : i + 2]) for i, link in enumerate(links)))
            case ast.Tuple(elts=items):
                return tuple(self.value(item, depth) for item in items)
            case ast.Call(func=ast.Name(id=placeholder)):
                return self.call(self.word(placeholder), node, depth)
        raise self.error(f"{_shown(self.text)} is not a formula")

    def chain(self, node: ast.expr, combine: Callable[..., Any], depth: int) -> sp.Expr:
        """A long sum or product, which the tree holds as deep nesting."""
        parts = []
        while isinstance(node, ast.BinOp) and _CHAINS.get(type(node.op), (None,))[0] is combine:
            parts.append(_CHAINS[type(node.op)][1](self.number(node.right, depth)))
            node = node.left
        return combine(self.number(node, depth), *reversed(parts))

    def leaf(self, word: str) -> sp.Basic:
        if word[0] in "0123456789." and word[-1] == "j":
            return sp.I * self.leaf(word[:-1])
        if word[0] in "0123456789.":
            exponent = word.lower().partition("e")[2]
            if len(word) > LONGEST_NUMBER or abs(int(exponent or 0)) > LONGEST_NUMBER:
                raise self.error(f"the number {_shown(word)} is beyond the limit of {LONGEST_NUMBER} digits")
            return sp.Rational(Fraction(word))
        if word in self.symbols:
            return self.symbols[word]
        if word in _CONSTANTS:
            return _CONSTANTS[word]
        hint = "; write exp(...) for powers of e" if word in ("e", "E") else suggestion(word, self.symbols)
        if not hint and not self.where.startswith("claim"):
            tables = "hyper" if "prior" in self.where else "unknown, known, observed or covariates"
            hint = f'; declare it under {tables}, as in {tables.partition(",")[0]} = {{ {word} = "(0, oo)" }}'
        raise self.error(f"the symbol {word!r} is not declared{hint}")

    def call(self, name: str, node: ast.Call, depth: int) -> Any:
        if name not in self.functions:
            is_value = name in self.symbols or name[0] in "0123456789."
            hint = f"; for a product write {name}*(...)" if is_value else suggestion(name, self.functions)
            raise self.error(f"there is no function {name!r}{hint}")
        arguments = [self.value(argument, depth) for argument in node.args]
        keywords = {self.word(keyword.arg): self.number(keyword.value, depth) for keyword in node.keywords}
        if len(keywords) < len(node.keywords):
            raise self.error(f"{name} is given one keyword twice")
        return self.functions[name](*arguments, **keywords)
