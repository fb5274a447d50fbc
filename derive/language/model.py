"""From a model's keys to a Spec."""

from collections.abc import Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, cast

import sympy as sp

from birdsall.derive.algebra.invert import LARGEST_EXACT
from birdsall.derive.algebra.signs import signed_symbol
from birdsall.derive.errors import ModelError
from birdsall.derive.language.domains import narrowed, parse_domain
from birdsall.derive.language.formula import names_in, parse_formula, suggestion
from birdsall.derive.language.inferred import with_inferred
from birdsall.derive.language.keys import DENSITY_KEYS, PRIOR_KEYS, plain_keys
from birdsall.derive.language.limits import READING_SECONDS, reading
from birdsall.derive.language.named import named_functions
from birdsall.derive.records import ROLES, Domain, Domains, PriorKey, Spec
from birdsall.derive.shapes.complex_numbers import part_names
from birdsall.derive.shapes.declarations import Declarations, spelled_out
from birdsall.derive.shapes.domains import ArrayDomain, array_symbol
from birdsall.derive.shapes.nodes import Size
from birdsall.derive.shapes.values import with_arrays

# The roles of the symbols that each formula, and the ends of each kind of domain, may use.
MAY_USE = {
    "known": ("known",),
    "hyper": ("known", "hyper"),
    "covariates": ("known", "covariates"),
    "unknown": ("known", "hyper", "unknown"),
    "observed": ("known", "covariates", "unknown", "observed"),
}


def read_spec(keys: Mapping[str, Any], seconds: float = READING_SECONDS) -> Spec:
    """Parse a model, or raise a ModelError that names the key at fault."""
    with reading("the model", seconds):
        return _spec(plain_keys(keys))


def _spec(source: Mapping[str, Any]) -> Spec:
    density_key = next(key for key in DENSITY_KEYS if key in source)
    prior_key = cast(PriorKey | None, next((key for key in PRIOR_KEYS if key in source), None))
    source = with_inferred(source, source[density_key], source[prior_key] if prior_key else None)
    declarations = spelled_out(source)
    roles = _roles(source) | _roles(declarations.tables)
    symbols, tables = _declared(declarations, roles)
    domains = {symbol: domain for table in tables.values() for symbol, domain in table.items()}

    def formula(key: str, role: str) -> sp.Expr:
        _check_roles(source[key], key, MAY_USE[role], roles)
        named = named_functions(list(tables[role]), domains)
        parsed = parse_formula(source[key], symbols, key, named, domains)
        if parsed.has(sp.oo, -sp.oo):
            raise ModelError(f"{key}: the formula is infinite on its domain")
        parsed, tables[role] = narrowed(parsed, tables[role], domains)
        if parsed == 0:
            raise ModelError(f"{key}: the formula is zero on its domain")
        return parsed

    density = formula(density_key, "observed")
    if not tables["observed"]:
        raise ModelError("the key 'observed' is missing; name the data, as in observed = { x = \"(0, oo)\" }")
    if density.has(sp.DiracDelta):
        raise ModelError(f"{density_key}: DiracDelta is for priors; write an atom of the data with Piecewise")
    if prior_key and not tables["unknown"]:
        raise ModelError(
            f"{prior_key}: a prior is given, but the key 'unknown' names nothing for it to describe"
        )
    if tables["hyper"] and not prior_key:
        raise ModelError("hyper: hyperparameters are declared, but no prior is given")
    prior = formula(prior_key, "unknown") if prior_key else None
    constants, given = {**tables["known"], **tables["hyper"]}, declarations.values
    if prior_key or not tables["unknown"]:  # otherwise the natural prior's names are still to come
        check_names(given, constants)
    values = with_arrays({s: given[s.name] for s in constants if s.name in given}, constants)
    check_values(values, constants)
    return Spec(
        name=source.get("name", "model"),
        density=density,
        normalised=density_key == "density",
        prior=prior,
        prior_key=prior_key,
        values=values,
        claim=source.get("claim", {}),
        source=source,
        **tables,
    )


def check_names(given: Mapping[str, float], constants: Domains) -> None:
    names = [symbol.name for symbol in constants]
    for name in given:
        if name not in names:
            hint = suggestion(name, names) or f"; those are: {', '.join(names) or 'none'}"
            raise ModelError(f"values: {name!r} is not a known constant or a hyperparameter{hint}")


def check_values(values: Mapping[sp.Symbol, float], constants: Domains) -> None:
    values = {symbol: value for symbol, value in values.items() if symbol.is_commutative}
    exact = {symbol: sp.Rational(value) for symbol, value in values.items()}
    # An exact power or factorial of any but a small whole number may never end.
    rounded = {s: v if v.is_Integer and abs(v) <= LARGEST_EXACT else v.evalf(60) for s, v in exact.items()}
    for symbol, value in values.items():
        domain = constants[symbol]
        if domain.free_symbols - set(values):
            continue
        is_rational = all(end.is_infinite or end.is_rational_function() for end in (domain.low, domain.high))
        try:
            inside = domain.xreplace(exact if is_rational else rounded).holds(exact[symbol]) == sp.true
        except TypeError:  # an end is not real at these values
            inside = False
        if not inside or (domain.integer and not value.is_integer()):
            raise ModelError(f"values: {symbol} = {value!r} lies outside its domain {domain}")


def _roles(source: Mapping[str, Any]) -> dict[str, str]:
    roles: dict[str, str] = {}
    for role in ROLES:
        for name in source.get(role, {}):
            if name in roles:
                raise ModelError(f"{role}: {name!r} is already declared under {roles[name]}")
            roles[name] = role
    return roles


def _check_roles(text: str, where: str, allowed: tuple[str, ...], roles: Mapping[str, str]) -> None:
    for name in names_in(text):
        if roles.get(name, allowed[0]) not in allowed:
            raise ModelError(
                f"{where}: {name!r} is declared under {roles[name]}, but only symbols under"
                f" {', '.join(allowed)} may stand here"
            )


def _declared(
    declarations: Declarations, roles: Mapping[str, str]
) -> tuple[dict[str, sp.Expr], dict[str, Domains]]:
    """Each symbol and domain, in the order given except that a symbol follows those that its ends use."""
    symbols: dict[str, sp.Expr] = {}
    domains: dict[sp.Symbol, Domain] = {}
    texts = {name: text for role in ROLES for name, text in declarations.tables[role].items()}
    needs = {name: [word for word in names_in(text) if word in texts] for name, text in texts.items()}
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        cycle = error.args[1]
        raise ModelError(
            f"{roles[cycle[0]]}: the domains refer to one another: {' -> '.join(cycle)}"
        ) from None
    for name, text in texts.items():
        _check_roles(text, f"{roles[name]}.{name}", MAY_USE[roles[name]], roles)
    while len(symbols) < len(texts):
        name = next(name for name in texts if name not in symbols and set(needs[name]) <= set(symbols))
        domain = parse_domain(texts[name], symbols, f"{roles[name]}.{name}")
        if isinstance(domain, ArrayDomain):
            symbols[name] = array_symbol(name, domain, domains)
        else:
            kind = Size if name in declarations.dimensions else sp.Symbol
            symbols[name] = signed_symbol(name, domain, domains, kind)
            if kind is Size and not (symbols[name].is_integer and symbols[name].is_positive):
                raise ModelError(f'known.{name}: a dimension needs whole numbers from 1 up, such as "1..oo"')
        domains[symbols[name]] = replace(domain, labels=declarations.labels.get(name, ()))
    for name in declarations.complex:
        real, imaginary = (symbols[part] for part in part_names(name))
        symbols[name] = real + sp.I * imaginary
    return symbols, {role: {s: d for s, d in domains.items() if roles[s.name] == role} for role in ROLES}
