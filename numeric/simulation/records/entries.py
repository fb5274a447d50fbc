"""A hypothesis as a simulation sees it: real scalars only, with vectors and matrices written out by entry."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from birdsall.derive.errors import ModelError
from birdsall.derive.records import Derivation, Spec
from birdsall.derive.shapes.complex_numbers import parts
from birdsall.derive.shapes.expand import Expansion, entry_values, expanded_spec
from birdsall.derive.shapes.nodes import Size
from birdsall.numeric.distributions.density import plain_value
from birdsall.numeric.formulas.evaluate import Inputs
from birdsall.numeric.quadrature.line.integrand import Array

LARGEST = 6  # dimension; the determinants are written out in full


@dataclass(frozen=True)
class Hypothesis:
    """`inputs` holds the constants, the covariates and any fixed unknowns. The others are drawn."""

    spec: Spec
    log_prior: sp.Expr
    inputs: Inputs
    arrays: Mapping[sp.Symbol, sp.Matrix]  # each observed vector or matrix, in the scalars

    def columns(self, drawn: Inputs) -> dict[str, Array]:
        """The model's own observed columns, from the scalars."""
        used = set().union(*(matrix.free_symbols for matrix in self.arrays.values()))
        columns = {symbol.name: value for symbol, value in drawn.items() if symbol not in used}
        for symbol, matrix in self.arrays.items():
            cells = [
                [plain_value(part, {**self.inputs, **drawn}) for part in parts(entry)] for entry in matrix
            ]
            array = np.stack(np.broadcast_arrays(*(a + 1j * b if np.ndim(b) else a for a, b in cells)), -1)
            shape = matrix.shape[:1] if symbol.shape[1] == 1 else matrix.shape  # a vector has one axis
            columns[symbol.name] = array.reshape(*array.shape[:-1], *shape)
        return columns


def written_out(derivation: Derivation, values: Inputs, covariates: Mapping[str, Any]) -> Hypothesis:
    """`values` holds the constants, the dimensions and any fixed unknowns."""
    spec = derivation.spec
    if not spec.normalised:
        raise ModelError(f"{spec.name} has a `likelihood`, which cannot be simulated: it needs a `density`")
    if derivation.formulas is None and not spec.unknown.keys() <= values.keys():
        raise ModelError(f"the verdict on {spec.name} is {derivation.verdict}. {derivation.reason}")
    if missing := [symbol.name for symbol in spec.constants if symbol not in values]:
        raise ModelError(f"{spec.name}: values: give a number for {', '.join(missing)}")
    log_prior = derivation.formulas.log_prior if derivation.formulas else sp.S.Zero
    inputs = {**values, **{symbol: covariates[symbol.name] for symbol in spec.covariates}}
    if not spec.holds_arrays:
        return Hypothesis(spec, log_prior, inputs, {})

    sizes = {symbol: int(value) for symbol, value in values.items() if isinstance(symbol, Size)}
    for symbol, domain in spec.domains.items():
        if max((sizes.get(size, size) for size in domain.shape), default=0) > LARGEST:
            raise ModelError(
                f"{spec.name}: simulation takes dimensions up to {LARGEST}, and {symbol} has more"
            )
        if getattr(domain, "kind", "") == "positive_definite" and symbol not in inputs:
            advice = "; fix its true value" * (symbol in spec.unknown)
            raise ModelError(f"{spec.name}: the positive-definite matrix {symbol} cannot be drawn{advice}")
    scalar, given = expanded_spec(replace(spec, density=sp.S.One, prior=None), sizes)
    # With numbers in them, the inverses and determinants of constant matrices collapse at once.
    numbers = entry_values(given, {symbol: value for symbol, value in values.items() if symbol in given})
    exact = {symbol: sp.Rational(float(number)) for symbol, number in numbers.items()}
    expand = Expansion({symbol: entry.xreplace(exact) for symbol, entry in given.items()})
    scalar = replace(scalar, density=expand(spec.density))
    arrays = {symbol: given[symbol] for symbol in spec.observed if symbol in given}
    return Hypothesis(scalar, expand(log_prior), entry_values(given, inputs), arrays)
