"""A model's density or its prior, taken out of the model with just the symbols that bear on it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import sympy as sp

from birdsall.derive.records import Domains, Spec

Key = Literal["density", "prior"]


@dataclass(frozen=True)
class Density:
    formula: sp.Expr
    over: Domains  # its variables
    given: Domains  # its parameters: the formula's other symbols, and those that any of the ends use
    values: Mapping[sp.Symbol, float]  # the model's

    @classmethod
    def of(cls, spec: Spec, key: Key) -> Density:
        formula, over = (spec.density, spec.observed) if key == "density" else (spec.prior, spec.unknown)
        assert formula is not None
        needed = formula.free_symbols | set(over)
        for symbol, domain in reversed(list(spec.domains.items())):
            if symbol in needed:
                needed |= domain.free_symbols
        given = {s: domain for s, domain in spec.domains.items() if s in needed and s not in over}
        return cls(formula, over, given, spec.values)

    @property
    def domains(self) -> Domains:
        return {**self.given, **self.over}
