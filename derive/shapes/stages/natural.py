"""The natural prior of a density with arrays: the likelihood of imagined rows, whose statistics are free."""

from __future__ import annotations

import sympy as sp

from birdsall.derive.algebra.signs import signed_symbol
from birdsall.derive.integrals.integrate import log_integral
from birdsall.derive.nodes import Statistic
from birdsall.derive.records import POSITIVE, REAL, Domain, Factorisation, Family, Spec
from birdsall.derive.shapes import nodes
from birdsall.derive.shapes.domains import ArrayDomain, array_symbol, has_sign, is_tally
from birdsall.derive.shapes.equations import is_definite
from birdsall.derive.shapes.words import canonical, entry_of, inner
from birdsall.derive.statistics import fresh_name, total


def imagined_rows(spec: Spec, factorisation: Factorisation) -> Family:
    """The default imagines identity matrices for the squares and zeros for the cross products."""
    count, domains = factorisation.count, {**spec.known, **factorisation.rows}
    kernel = sp.Add(
        *(inner(phi, total(t, factorisation.rows, count, domains)) for phi, t in factorisation.terms)
    )
    hyper: dict[sp.Symbol, Domain] = {}
    default, names = {}, {}
    for item in sorted(kernel.atoms(Statistic), key=lambda item: item.name):
        domain, value = _range(item, spec)
        taken = {symbol.name for symbol in (*spec.domains, *hyper, count)}
        name = fresh_name(taken, *("ABCDGH" if len(domain.shape) == 2 else "abcdgh"))
        symbol = (
            array_symbol(name, domain, {})
            if isinstance(domain, ArrayDomain)
            else signed_symbol(name, domain, {})
        )
        hyper[symbol], default[symbol], names[item] = domain, value, symbol
    if count in names:  # a row for each dimension of the unknowns keeps the default proper at every size
        names[count] += sp.Add(*(size for domain in spec.unknown.values() for size in domain.shape))
    kernel = canonical(kernel.xreplace(names))
    mass = log_integral(kernel, spec.unknown, {**spec.known, **hyper})
    return Family(
        "–".join(mass.rules), kernel, mass.log_value, hyper, spec.unknown, default, mass.converges_when
    )


def _range(item: Statistic, spec: Spec) -> tuple[Domain, sp.Expr]:
    """The domain of the hyperparameter that stands for a statistic, and its default."""
    signed = has_sign(spec.domains)
    if item.is_commutative:
        return (POSITIVE, sp.S.One) if signed(item.term, False) else (REAL, sp.S.Zero)
    shape, is_complex = tuple(size for size in nodes.shape_of(item) if size != 1), nodes.is_complex(item)
    if is_definite(item.term, signed, strictly=False):
        return ArrayDomain(-sp.oo, sp.oo, shape=shape, kind="positive_definite", complex=is_complex), sp.S.One
    kind = "vector" if len(shape) == 1 else "matrix"
    scale, array = nodes.scale_and_array(item.term)
    if not is_complex and signed(scale, False) and (is_tally(array) or signed(entry_of(array), False)):
        return ArrayDomain(sp.S.Zero, sp.oo, has_low=True, shape=shape, kind=kind), sp.S.One
    return ArrayDomain(-sp.oo, sp.oo, shape=shape, kind=kind, complex=is_complex), sp.S.Zero
