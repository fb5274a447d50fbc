"""The formulas of one case, and the symbols that they share."""

from dataclasses import dataclass
from typing import Any

import sympy as sp

from birdsall.derive.printing import as_json, as_latex, as_text
from birdsall.derive.records import POSITIVE, REAL, Domain, Domains, Step

d, snr, t, y = sp.symbols("d snr t y", positive=True)
m, n = sp.symbols("m n", positive=True)  # counts, but no step needs them to be whole
i = sp.Symbol("i", integer=True)
x, z = sp.symbols("x z", real=True)

COUNT = Domain(sp.S.One, sp.oo, has_low=True)
DOMAINS: Domains = {
    d: POSITIVE,
    snr: POSITIVE,
    m: COUNT,
    n: COUNT,
    t: POSITIVE,
    y: POSITIVE,
    x: REAL,
    z: REAL,
}


@dataclass(frozen=True)
class CaseFormulas:
    """ln l as a function of a statistic, and the statistic's laws.

    With m channels the statistic and its densities are those of one channel, `log_lr` is a sum over the
    channels, and `pfa` and `pd` are None: they have no formula shorter than an m-fold integral.
    """

    statistic: sp.Symbol
    log_lr: sp.Expr
    noise_density: sp.Expr
    signal_density: sp.Expr  # by Theorem 8
    threshold: sp.Symbol  # on the statistic
    pfa: sp.Expr | None
    pd: sp.Expr | None
    index: sp.Expr  # Eq. 4.94
    steps: tuple[Step, ...]

    def __str__(self) -> str:
        return as_text(self.steps)

    def to_latex(self) -> str:
        return as_latex(self.steps)

    def to_json(self) -> list[dict[str, Any]]:
        return as_json(self.steps)

    def _repr_latex_(self) -> str:
        return f"$${self.to_latex()}$$"
