"""Formulas and derivations as text, LaTeX and JSON."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter, greek_letters_set
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.printer import Printer
from sympy.printing.str import StrPrinter

from birdsall.derive.nodes import LogIntegral, LogSumExp, Statistic, gamma_argument
from birdsall.derive.records import Step
from birdsall.derive.shapes.complex_numbers import whole_name
from birdsall.derive.shapes.notation.display import displayed

_LATEX_TEXT = {char: "\\" + char for char in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "Σ": r"$\Sigma$",
    "ℓ": r"$\ell$",
    "∫": r"$\int$",
}
_SUBSCRIPT = re.compile(
    r"_+|(?<=[^\W\d_])(?=\d+(?:_|$))"
)  # starts at an underscore, or at digits that end a word
_GREEK = {  # Unicode spells lambda without its b
    char: unicodedata.name(char).split()[-1].replace("LAMDA", "LAMBDA").lower()
    for char in "αβγδεζηθικλμνξπρστυφχψω"
}
_GREEK |= {char: _GREEK[char.lower()].title() for char in "ΓΔΘΛΞΠΣΦΨΩ"}


class _InTextbookOrder(Printer):
    """A sum with its statistics last, and a positive term first: `1 - p`, where SymPy would write `-p + 1`."""

    def _as_ordered_terms(self, expr: sp.Expr, order: str | None = None) -> list[sp.Expr]:
        terms = sorted(super()._as_ordered_terms(expr, order), key=lambda term: term.has(Statistic))
        first = next((term for term in terms if not term.could_extract_minus_sign()), terms[0])
        return [first, *(term for term in terms if term is not first)]


class _Text(_InTextbookOrder, StrPrinter):
    def _print_Pow(self, expr: sp.Pow, rational: bool = False) -> str:
        if _is_sum(expr.base) and expr.exp not in (-1, sp.S.Half):
            return f"({expr.base.name})**{self.parenthesize(expr.exp, PRECEDENCE['Pow'])}"
        return str(super()._print_Pow(expr, rational))

    def _print_Exp1(self, expr: sp.Expr) -> str:
        return "exp(1)"

    def _print_log(self, expr: sp.log) -> str:
        z = gamma_argument(expr)
        return f"log({self._print(expr.args[0])})" if z is None else f"loggamma({self._print(z)})"

    def _print_Dummy(self, expr: sp.Dummy) -> str:
        return str(expr.name)

    def _print_Indicator(self, expr: sp.Expr) -> str:
        condition = expr.args[0]
        if isinstance(condition, sp.Eq):
            return f"[{self._print(condition.lhs)} = {self._print(condition.rhs)}]"
        return f"[{self._print(condition)}]"

    def _print_LogSumExp(self, expr: LogSumExp) -> str:
        return str(self._print(expr.plain()))

    def _print_LogIntegral(self, expr: LogIntegral) -> str:
        ranges = ", ".join(
            f"{name} from {self._print(low)} to {self._print(high)}" for name, low, high in expr.limits
        )
        sign = "sum" if all(limit[0].is_integer for limit in expr.limits) else "integral"
        return f"log({sign}(exp({self._print(expr.log_integrand)}), {ranges}))"


class _Latex(_InTextbookOrder, LatexPrinter):
    def doprint(self, expr: sp.Basic) -> str:
        return str(super().doprint(displayed(expr)))

    def _print_Symbol(self, expr: sp.Symbol, style: str = "plain") -> str:
        if (whole := whole_name(expr.name)) != expr.name:
            return rf"\operatorname{{{expr.name[:2].title()}}}{{{self._print(sp.Symbol(whole))}}}"
        stem, *indices = [part for part in _SUBSCRIPT.split(expr.name) if part] or ["_"]
        lower = ",".join(map(_latex_word, indices))
        return _latex_word(stem) + (f"_{{{lower}}}" if indices else "")

    _print_Dummy = _print_Symbol

    def _print_loggamma(self, expr: sp.Expr, exp: str | None = None) -> str:
        body = rf"\ln\Gamma\left({self._print(expr.args[0])}\right)"
        return body if exp is None else rf"\left({body}\right)^{{{exp}}}"

    def _needs_brackets(self, expr: sp.Expr) -> bool:
        return _is_sum(expr) or bool(super()._needs_brackets(expr))

    def parenthesize(self, item: sp.Expr, level: int, is_neg: bool = False, strict: bool = False) -> str:
        if _is_sum(item) and level >= PRECEDENCE["Pow"]:
            return rf"\left({self._print(item)}\right)"
        return str(super().parenthesize(item, level, is_neg, strict))

    def _needs_mul_brackets(self, expr: sp.Expr, first: bool = False, last: bool = False) -> bool:
        return (_is_sum(expr) and not last) or bool(super()._needs_mul_brackets(expr, first, last))


def _is_sum(expr: sp.Expr) -> bool:
    return isinstance(expr, Statistic) and expr.term != 1


def _latex_word(word: str) -> str:
    word = _GREEK.get(word, word)
    if word in greek_letters_set - {"omicron", "lamda"} or word in _GREEK.values():
        return rf"{{\{word}}}"
    if word.isascii() and word.isalnum():
        return word if len(word) == 1 or word.isdigit() else rf"\mathit{{{word}}}"
    return rf"\textit{{{escape_latex(word)}}}"


def escape_latex(words: str) -> str:
    """Words as LaTeX text that compiles with no font package."""

    def escaped(char: str) -> str:
        if char in _LATEX_TEXT:
            return _LATEX_TEXT[char]
        if char in _GREEK:
            return rf"$\{_GREEK[char]}$"
        if char.isspace():
            return " "
        return char if char.isascii() and char.isprintable() else f"U+{ord(char):04X}"

    return "".join(map(escaped, words))


def text(expr: sp.Basic | str) -> str:
    """A formula as one line of text, with ^ for a power."""
    return expr if isinstance(expr, str) else str(_Text().doprint(displayed(expr))).replace("**", "^")


def latex(expr: sp.Basic | str) -> str:
    if isinstance(expr, str):
        return rf"\text{{{escape_latex(expr)}}}"
    return str(_Latex({"ln_notation": True}).doprint(expr))


def as_text(steps: Iterable[Step]) -> str:
    blocks = []
    for step in steps:
        lines = [f"  {text(left)} = {text(right)}" for left, right in step.equations]
        blocks.append("\n".join([step.title, *lines, *([f"  {step.note}"] if step.note else [])]))
    return "\n\n".join(blocks)


def as_latex(steps: Iterable[Step]) -> str:
    """One `aligned` environment, for display mathematics in a paper or a notebook. It needs amsmath."""
    lines = []
    for step in steps:
        lines.append(rf"&\textbf{{{escape_latex(step.title)}}}")
        lines += [rf"&\quad {latex(left)} = {latex(right)}" for left, right in step.equations]
        lines += [rf"&\quad {latex(step.note)}"] if step.note else []
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


def as_json(steps: Iterable[Step]) -> list[dict[str, Any]]:
    return [
        {
            "title": step.title,
            "equations": [
                {"name": text(left), "text": text(right), "latex": latex(right)}
                for left, right in step.equations
            ],
            "note": step.note,
        }
        for step in steps
    ]
