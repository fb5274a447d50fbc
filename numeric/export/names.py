"""Identifiers for a model's symbols that are legal, distinct and recognisable in every target."""

import keyword
import re
import unicodedata
from collections.abc import Collection

import sympy as sp

from birdsall.derive.nodes import Statistic
from birdsall.derive.printing import text
from birdsall.numeric.export.kernel import Kernel
from birdsall.numeric.formulas.operations import OPERATIONS

_LONGEST = 28
_CALLED = {"abs": "absolute", "min": "smaller", "max": "larger", "pow": "power"}
_CALLED |= {"not": "negation", "and": "both", "or": "either"}
FUNCTIONS = {op: _CALLED.get(op, op) for op in OPERATIONS}  # what each instruction is called

_C = """asm auto bool case char const default do double enum errno extern false float goto i386 inline int
    linux long math_errhandling register restrict short signed size_t sizeof static stderr stdin stdout struct
    switch true typedef typeof union unix unsigned void volatile BUFSIZ EOF INFINITY NAN NULL"""
_OURS = """Bounded Constants Hyper State Total DEFAULTS EMPTY EULER PI U TINY SLACK bounded checked combine constants
    exact finish first holds jax jnp np of_row only_where over_rows read result row rows second special state
    total valid valid_constants valid_covariates valid_row value isnan unused
    add_row merge of_total total_max total_min total_sum"""
_RESERVED = {*keyword.kwlist, *_C.split(), *_OURS.split(), *FUNCTIONS.values()}
_RESERVED |= {f"b_{name}" for name in FUNCTIONS.values()}
# The families of macros that math.h and float.h define.
_RESERVED_START = re.compile(r"[\d_]|(M|FP|DBL|FLT|LDBL|HUGE|MATH|DECIMAL)_([A-Z]|[12]_)")
_SIGNS = {"^2": " squared ", "<=": " le ", ">=": " ge ", "<": " lt ", ">": " gt ", "=": " is "}
_SIGNS |= {" + ": " plus ", " - ": " minus ", "/": " over "}


def identifier(words: str) -> str:
    """ASCII letters, digits and single underscores.

    >>> identifier("λ₀"), identifier("appendix-b"), identifier("2 rates")
    ('lambda0', 'appendix_b', 'v2_rates')
    """
    letters = []
    for char in unicodedata.normalize("NFKD", words):
        title = unicodedata.name(char, "").replace("LAMDA", "LAMBDA").split()
        if title[:1] == ["GREEK"]:
            letters.append(title[-1].title() if char.isupper() else title[-1].lower())
        elif not unicodedata.combining(char):
            letters.append(char if char.isascii() or not char.isalnum() else f"u{ord(char):x}")
    name = "_".join(re.findall("[A-Za-z0-9]+", "".join(letters)))
    return f"v{name}" if not name or _RESERVED_START.match(name) else name


def fresh(wish: str, taken: Collection[str]) -> str:
    wish = f"{wish}_" if wish in _RESERVED else wish
    options = (wish, *(f"{wish.rstrip('_')}_{number}" for number in range(2, len(taken) + 3)))
    return next(name for name in options if name not in taken)


def _wish(symbol: sp.Symbol) -> str:
    if not isinstance(symbol, Statistic) or symbol.term == 1:
        return identifier(symbol.name)
    words = text(symbol.term)
    for sign, word in _SIGNS.items():
        words = words.replace(sign, word)
    name = identifier(f"{symbol.reduction} {words}")
    return name if len(name) <= _LONGEST else name[:_LONGEST].rpartition("_")[0]


def names_in(kernel: Kernel) -> dict[sp.Symbol, str]:
    """The user's own names have first choice."""
    symbols = [*kernel.rows, *kernel.constants, *kernel.statistics, *(step.after for step in kernel.update)]
    names: dict[sp.Symbol, str] = {}
    for symbol in sorted(symbols, key=lambda symbol: _wish(symbol) != symbol.name):
        names[symbol] = fresh(_wish(symbol), names.values())
    return names
