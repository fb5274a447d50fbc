"""A derivation with arrays as a derivation in their components, for targets that have only scalars."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from birdsall.derive.errors import ModelError
from birdsall.derive.records import Derivation, Domains, Factorisation, Formulas, Spec, Update
from birdsall.derive.shapes import nodes
from birdsall.derive.shapes.complex_numbers import parts
from birdsall.derive.shapes.expand import Expansion, entry_values, expanded_spec, scalar_symbols
from birdsall.derive.shapes.values import sizes_in
from birdsall.derive.statistics import statistics_in, total

LARGEST_MATRIX = 4  # that is inverted, since the formula grows as the factorial
MOST_ENTRIES = 64  # of one array


def in_components(derivation: Derivation) -> Derivation:
    """The same formulas at the model's own dimensions, with a symbol such as m[0] for each entry."""
    spec, factorisation, formulas = derivation.spec, derivation.factorisation, derivation.formulas
    if factorisation is None or formulas is None or not spec.holds_arrays:
        return derivation
    sizes = sizes_in(spec.values)
    _require_small(spec, formulas, sizes)
    small, given = expanded_spec(spec, sizes)
    given |= scalar_symbols(spec.hyper_after(formulas.after), sizes)[0]
    count, rows = factorisation.count, small.columns

    def summed(term: sp.Expr) -> sp.Expr:
        real, imaginary = (total(sp.expand_mul(part), rows, count, small.domains) for part in parts(term))
        return real + sp.I * imaginary

    for item in factorisation.statistics:
        if nodes.has_arrays(item.term):
            term = Expansion(given)(item.term)
            given[item] = summed(term) if item.is_commutative else term.applyfunc(summed)
    expand = Expansion(given)
    scalar = Formulas(
        _by_entries(formulas.update, expand, small.hyper),
        expand(formulas.log_prior),
        expand(formulas.log_evidence),
        expand(formulas.log_posterior),
        small.unknown,
        expand(formulas.log_predictive),
        expand(formulas.proper_when),
    )
    likelihood = expand(factorisation.log_likelihood)
    factors = Factorisation(
        expand(factorisation.log_base), (), statistics_in(count, likelihood), likelihood, (), rows
    )
    values = {symbol: float(value) for symbol, value in entry_values(given, spec.values).items()}
    return replace(
        derivation, spec=replace(small, values=values), factorisation=factors, formulas=scalar, natural=None
    )


def _by_entries(update: tuple[Update, ...], expand: Expansion, hyper: Domains) -> tuple[Update, ...]:
    """A step for each real part of each free entry. A symmetric matrix shows some of them twice."""
    found: dict[sp.Symbol, Update] = {}
    for step in update:
        sides = (step.before, step.after, step.value)
        entries = [[expand(side)] if side.is_commutative else expand(side) for side in sides]
        for entry in zip(*entries, strict=True):
            for before, after, value in zip(*map(parts, entry), strict=True):
                if before in hyper:
                    found.setdefault(before, Update(before, after, value))
    return tuple(found.values())


def _require_small(spec: Spec, formulas: Formulas, sizes: dict[sp.Expr, int]) -> None:
    if missing := [s.name for s in spec.known if isinstance(s, nodes.Size) and s not in sizes]:
        raise ModelError(
            f"{spec.name} is written out entry by entry, so it needs a value for {', '.join(missing)}"
        )
    inverted = formulas.inline(formulas.log_evidence).atoms(nodes.Inverse, nodes.LogDet)
    largest = max((nodes.shape_of(node.args[0])[0].xreplace(sizes) for node in inverted), default=1)
    entries = max(sp.Mul(*domain.shape).xreplace(sizes) for domain in spec.domains.values())
    if largest > LARGEST_MATRIX or entries > MOST_ENTRIES:
        raise ModelError(
            f"{spec.name} is too large to write out entry by entry: the limits are {MOST_ENTRIES} entries in an"
            f" array, and {LARGEST_MATRIX} x {LARGEST_MATRIX} for a matrix that is inverted"
        )
