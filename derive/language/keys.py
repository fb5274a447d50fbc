"""A model's keys, from a file or from Python, checked and turned into plain text and numbers."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import sympy as sp
from sympy.printing.str import StrPrinter

from birdsall.derive.errors import ModelError
from birdsall.derive.language.formula import suggestion, with_names
from birdsall.derive.records import ROLES
from birdsall.derive.shapes.declarations import plain_value

DENSITY_KEYS = ("density", "likelihood")
PRIOR_KEYS = ("prior", "prior_kernel", "improper_prior")
KEYS = (*DENSITY_KEYS, *PRIOR_KEYS, *ROLES, "values", "claim", "name", "description")
MOST_SYMBOLS = 200


def plain_keys(keys: Mapping[str, Any]) -> dict[str, Any]:
    """The keys as they would stand in a file. Those that are None or empty tables are dropped."""
    plain: dict[str, Any] = {}
    for key, value in keys.items():
        if key not in KEYS:
            raise ModelError(
                f"unknown key {key!r}{suggestion(str(key), KEYS) or '; the keys are ' + ', '.join(KEYS)}"
            )
        if value is None or (isinstance(value, Mapping) and not value and key in (*ROLES, "values", "claim")):
            continue
        if key in ROLES:
            plain[key] = {name: _domain(item, f"{key}.{name}") for name, item in _table(value, key).items()}
        elif key == "values":
            plain[key] = {name: _number(item, f"values.{name}") for name, item in _table(value, key).items()}
        elif key == "claim":
            plain[key] = _claim(value)
        else:
            plain[key] = _formula(value, key)
    for choices, needed in ((DENSITY_KEYS, True), (PRIOR_KEYS, False)):
        given = [key for key in choices if key in plain]
        if len(given) > 1:
            raise ModelError(f"give only one of the keys {' and '.join(given)}")
        if needed and not given:
            raise ModelError("the key 'density' is missing (or 'likelihood', if it is not normalised)")
    return plain


def renamed_keys(keys: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    """Plain keys with some of the symbols renamed. Claims are dropped."""

    def item(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {names.get(name, name): item(part) for name, part in value.items()}
        return with_names(value, names) if isinstance(value, str) else value

    return {
        k: value if k in ("name", "description") else item(value) for k, value in keys.items() if k != "claim"
    }


def _table(value: Any, key: str) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        example = "{ a = 2.5 }" if key == "values" else '{ x = "(0, oo)" }'
        raise ModelError(f"{key}: expected a table such as {example}, not {str(value)[:70]!r}")
    if len(value) > MOST_SYMBOLS:
        raise ModelError(f"{key}: there are {len(value)} entries; the limit is {MOST_SYMBOLS}")
    for name in map(str, value):
        if not (name.isidentifier() and name.replace("_", "a").isalnum()):
            raise ModelError(
                f"{key}: {name!r} is not a name; use letters, digits and _, starting with a letter"
            )
        if name in (*DENSITY_KEYS, *PRIOR_KEYS) and key != "claim":
            raise ModelError(f"{key}: {name!r} stands inside this table; move it above the line [{key}]")
    return {str(name): item for name, item in value.items()}


def _claim(value: Any) -> dict[str, Any]:
    """Formulas, and tables of formulas."""

    def entry(item: Any, where: str) -> Any:
        if not isinstance(item, Mapping):
            return _formula(item, where)
        return {name: _formula(part, f"{where}.{name}") for name, part in _table(item, where).items()}

    return {name: entry(item, f"claim.{name}") for name, item in _table(value, "claim").items()}


class _Typed(StrPrinter):
    """A SymPy expression as a user would have typed it."""

    def _print_Exp1(self, expr: sp.Expr) -> str:
        return "exp(1)"

    def _print_Float(self, expr: sp.Float) -> str:
        return repr(float(expr))

    def _print_Heaviside(self, expr: sp.Expr) -> str:
        return f"Heaviside({self._print(expr.args[0])})"


def typed(expr: sp.Basic) -> str:
    """The expression as text that the parser reads back."""
    return str(_Typed().doprint(expr))


def _formula(value: Any, where: str) -> str:
    if isinstance(value, sp.Basic):
        return typed(value)
    if isinstance(value, bool) or not isinstance(value, (str, numbers.Real)):
        hint = "; give any other form of prior to `with_prior`" if where == "prior" else ""
        raise ModelError(f"{where}: expected a formula in quotes, not {str(value)[:70]!r}{hint}")
    return str(value)


def _domain(value: Any, where: str) -> Any:
    if isinstance(value, (list, tuple)) and all(isinstance(label, str) for label in value):
        return list(value)
    if isinstance(value, sp.Interval):
        ends = f"{_formula(value.start, where)}, {_formula(value.end, where)}"
        return f"{'(' if value.left_open else '['}{ends}{')' if value.right_open else ']'}"
    if isinstance(value, sp.Set) and value in (sp.S.Naturals0, sp.S.Naturals, sp.S.Integers):
        return f"{value.inf}..oo"
    if not isinstance(value, str):
        raise ModelError(f'{where}: expected a domain in quotes, such as "(0, oo)", not {str(value)[:70]!r}')
    return value


def _number(value: Any, where: str) -> Any:
    is_complex = isinstance(value, complex) or (isinstance(value, str) and value.endswith("j"))
    if is_complex or isinstance(value, (list, tuple)) or getattr(value, "ndim", 0) > 0:
        return plain_value(value, where)
    try:
        number = math.nan if isinstance(value, (str, bytes, bool)) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise ModelError(f"{where}: expected a finite number without quotes, not {repr(value)[:70]}")
    return number
