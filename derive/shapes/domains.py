"""The domains of vectors, matrices and categories."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import sympy as sp

from birdsall.derive.algebra.signs import is_nonnegative, is_positive, signed_symbol
from birdsall.derive.errors import ModelError
from birdsall.derive.nodes import Statistic
from birdsall.derive.records import REAL, Domain, Domains
from birdsall.derive.shapes import nodes

LARGEST_DIMENSION = 5000
_SHAPED = re.compile(r"\s*(?P<kind>[a-z_]+)\s*\((?P<arguments>.*?)\)\s*(?:of\b(?P<entries>.+))?", re.DOTALL)
_ALIASES = {"complex_vector": "vector", "complex_matrix": "matrix", "hermitian": "positive_definite"}
_USAGE = {
    "vector": "vector(length)",
    "matrix": "matrix(rows, columns)",
    "positive_definite": "positive_definite(size)",
    "simplex": "simplex(length)",
    "stochastic": "stochastic(rows, columns)",
    "counts": "counts(length, total)",
    "category": "category(number)",
}
_UNIT = Domain(sp.S.Zero, sp.S.One, has_high=True)
_WHOLE = Domain(sp.S.Zero, sp.oo, has_low=True, integer=True)


@dataclass(frozen=True)
class ArrayDomain(Domain):
    """Arrays of one `shape`. The interval that it inherits holds each entry."""

    kind: str = "vector"
    complex: bool = False
    total: sp.Expr | None = None  # of a vector, or of each row of a matrix

    def __str__(self) -> str:
        arguments = self.shape[:1] if self.kind == "positive_definite" else self.shape
        arguments += (self.total,) if self.kind == "counts" else ()
        text = f"{self.kind}({', '.join(map(str, arguments))})"
        plain = self.total is not None or self.entries == REAL
        return text + (" of complex" if self.complex else "" if plain else f" of {self.entries}")

    @property
    def entries(self) -> Domain:
        return Domain(self.low, self.high, self.has_low, self.has_high, self.integer)

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return set(sp.Tuple(self.low, self.high, self.total or 0, *self.shape).free_symbols)

    def xreplace(self, rule: Mapping[sp.Expr, sp.Expr]) -> ArrayDomain:
        low, high, total = sp.Tuple(self.low, self.high, self.total or 0).xreplace(rule)
        return replace(self, low=low, high=high, total=None if self.total is None else total)


def shaped_parts(text: str, where: str) -> tuple[str, list[str], str] | None:
    """(kind, arguments, the domain of an entry) as text, unless the domain is that of a real number."""
    match = _SHAPED.fullmatch(text)
    if match is None or (kind := _ALIASES.get(match["kind"], match["kind"])) not in _USAGE:
        return None
    arguments = [argument.strip() for argument in match["arguments"].split(",", 1)]
    entries = "complex" if match["kind"] in _ALIASES else (match["entries"] or "").strip()
    if len(arguments) != _USAGE[kind].count(",") + 1:
        raise ModelError(f"{where}: write {text[:70]!r} as {_USAGE[kind]}")
    if entries and kind not in ("vector", "matrix") and (kind, entries) != ("positive_definite", "complex"):
        raise ModelError(f"{where}: the entries of {_USAGE[kind]} cannot be chosen with 'of'")
    for size in dimensions_in(kind, arguments):
        is_number = re.fullmatch("[0-9]{1,9}", size) and 1 < int(size) <= LARGEST_DIMENSION
        if not (is_number or size.isidentifier()):
            raise ModelError(
                f"{where}: the dimension {size[:20]!r} must be a name, or a whole number from 2 to {LARGEST_DIMENSION}"
            )
    return kind, arguments, entries


def dimensions_in(kind: str, arguments: list[str]) -> list[str]:
    return arguments[:1] if kind == "counts" else arguments


def shaped_domain(
    parts: tuple[str, list[str], str], formula: Callable[[str], sp.Expr], interval: Callable[[str], Domain]
) -> Domain:
    """The domain of `shaped_parts`, given readers for a formula and for an interval."""
    kind, arguments, entries = parts
    sizes = tuple(map(formula, dimensions_in(kind, arguments)))
    if kind == "category":
        return Domain(sp.S.Zero, sizes[0] - 1, has_low=True, has_high=True, integer=True)
    if kind == "counts":
        each, total = _WHOLE, formula(arguments[1])
    elif kind in ("simplex", "stochastic"):
        each, total = _UNIT, sp.S.One
    else:
        each, total = REAL if entries in ("", "complex") else interval(entries), None
    shape = sizes * 2 if kind == "positive_definite" else sizes
    ends = (each.low, each.high, each.has_low, each.has_high, each.integer)
    return ArrayDomain(*ends, shape=shape, kind=kind, complex=entries == "complex", total=total)


def array_symbol(name: str, domain: ArrayDomain, domains: Domains) -> nodes.Array:
    entry = signed_symbol(name, domain.entries, domains)
    traits = {
        "complex": domain.complex,
        "definite": domain.kind == "positive_definite",
        "positive": entry.is_positive,
        "nonnegative": entry.is_nonnegative,
    }
    rows, columns = (*domain.shape, sp.S.One)[:2]
    return nodes.Array(name, (rows, columns), tuple(trait for trait, holds in traits.items() if holds))


def as_symbols(
    formula: sp.Expr, domains: Domains
) -> tuple[sp.Expr, dict[sp.Symbol, Domain], dict[sp.Symbol, sp.Expr]]:
    """A formula with a real symbol for each scalar node; the domains, with theirs; and the way back."""
    scalars = {symbol: domain for symbol, domain in domains.items() if symbol.is_commutative}
    rule: dict[sp.Expr, sp.Symbol] = {}
    for node in sorted(nodes.loose(formula, nodes.ScalarNode), key=sp.default_sort_key):
        array = node.args[0]
        if isinstance(node, nodes.Component) and isinstance(domain := domains.get(array), ArrayDomain):
            own = domain.entries
        elif isinstance(node, nodes.Component) and is_tally(array):
            own = _WHOLE
        else:
            own = Domain(sp.S.Zero, sp.oo, not node.is_positive) if node.is_nonnegative else REAL
        signs = signed_symbol("node", own, scalars).assumptions0
        rule[node] = sp.Dummy(f"node{len(rule)}", **signs)
        scalars[rule[node]] = own
    return nodes.replace_loose(formula, rule), scalars, {symbol: node for node, symbol in rule.items()}


def is_tally(a: sp.Expr) -> bool:
    """Whether an array is made of unit vectors, so that its entries are counts."""
    if isinstance(a, nodes.Product | nodes.Transpose):
        return all(map(is_tally, a.args))
    return is_tally(a.term) if isinstance(a, Statistic) else isinstance(a, nodes.Unit)


def has_sign(domains: Domains) -> Callable[[sp.Expr, bool], bool]:
    """A prover that a formula with nodes is positive (strictly), or else not negative."""

    def proved(formula: sp.Expr, strictly: bool) -> bool:
        plain, scalars, _ = as_symbols(formula, domains)
        return (is_positive if strictly else is_nonnegative)(plain, scalars)

    return proved
