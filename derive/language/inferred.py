"""Declarations that may be left out, because a named distribution implies them."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import sympy as sp

from birdsall.derive.errors import ModelError
from birdsall.derive.language.domains import parse_domain
from birdsall.derive.language.formula import names_in, parse_formula
from birdsall.derive.language.keys import typed
from birdsall.derive.language.named import NAMED, POSITIVE, REAL, keywords_of
from birdsall.derive.records import ROLES


def with_inferred(keys: Mapping[str, Any], density: str, prior: str | None) -> dict[str, Any]:
    """The keys, with each absent table filled from a formula that is one named distribution.

    The observation is x, unless the call names it. A parameter of the density is known if it has a value, a
    covariate if it is a whole number, and otherwise unknown. A parameter of the prior is a hyperparameter.
    """
    found: dict[str, dict[str, str]] = {role: {} for role in ROLES}
    declared = {name for role in ROLES for name in keys.get(role, {})}
    if (call := _one_call(density, "density", declared)) is not None:
        variable, support, parameters = call
        found["observed"][variable] = support
        for name, domain in parameters.items():
            has_value = name in keys.get("values", {})
            found["known" if has_value else "covariates" if ".." in domain else "unknown"][name] = domain
    if prior is not None and (call := _one_call(prior, "prior", declared)) is not None:
        taken = {name for table in found.values() for name in table}
        found["hyper"] = {name: domain for name, domain in call[2].items() if name not in taken}
    tables = {role: {k: v for k, v in table.items() if k not in declared} for role, table in found.items()}
    return {role: table for role, table in tables.items() if table} | dict(keys)


def _one_call(text: str, where: str, declared: set[str]) -> tuple[str, str, dict[str, str]] | None:
    """(variable, support, {bare parameter: domain}), if the text is one call of a named distribution."""
    name = text.partition("(")[0].strip()
    if name not in NAMED:
        return None
    calls: list[tuple[str, dict[str, sp.Expr]]] = []
    variables = ["x"]

    def record(name: str, /, *positional: sp.Expr, **keywords: sp.Expr) -> sp.Expr:
        has_extra = positional and len(positional) + len(keywords) > len(NAMED[name].parameters)
        if has_extra and isinstance(positional[0], sp.Symbol):
            variables.append(str(positional[0]))
            positional = positional[1:]
        calls.append((name, keywords_of(name, positional, keywords)))
        return sp.S.One

    symbols = {word: sp.Symbol(word, real=True) for word in names_in(text) if word not in ("pi", "oo")}
    try:
        parse_formula(text, symbols, where, {key: partial(record, key) for key in NAMED})
    except ModelError:
        if not declared:  # otherwise the real parse knows more, and will say what is wrong
            raise
    if [called for called, _ in calls] != [name]:
        return None
    named, given = NAMED[name], calls[0][1]
    domains = {}
    for key, value in given.items():
        target, formula = named.instead.get(key, (key, key))
        if value.is_Symbol:
            domains[value.name] = (
                named.parameters[target] if formula == key else REAL if key == "logit" else POSITIVE
            )
    if name == "Uniform" and given["high"].is_Symbol and given["low"].is_number:
        domains[given["high"].name] = f"({typed(given['low'])}, oo)"
    own = {named.instead.get(key, (key,))[0]: value for key, value in given.items()}
    support = parse_domain(named.support, own, name)
    return variables[-1], support.written(typed), domains
