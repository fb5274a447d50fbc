"""An improper prior has an arbitrary constant. A likelihood ratio means something only if it cancels."""

import sympy as sp

from birdsall.derive.algebra.points import sample_points
from birdsall.derive.algebra.zero import is_zero
from birdsall.derive.errors import ModelError
from birdsall.derive.integrals.integrate import log_integral
from birdsall.derive.nodes import LogIntegral, renamed
from birdsall.derive.printing import text
from birdsall.derive.records import Derivation, Domains
from birdsall.derive.shapes.nodes import has_arrays

AGREEMENT = 1e-12  # of the two marginal priors' logarithms, where only a numerical integral gives one


def require_cancelling(signal: Derivation, noise: Derivation) -> None:
    """With the unshared unknowns integrated out, both priors must be one function of the shared ones."""
    improper = [side.spec.prior_key == "improper_prior" for side in (signal, noise)]
    if not any(improper):
        return
    if not all(improper):
        raise _refusal(f"only the {'signal' if improper[0] else 'noise'} model has one")
    others = {symbol.name for symbol in noise.spec.unknown}
    shared = {symbol: domain for symbol, domain in signal.spec.unknown.items() if symbol.name in others}
    if not shared:
        raise _refusal("the two models have no unknown of the same name")
    for symbol, domain in shared.items():
        if noise.spec.unknown.get(symbol) != domain or not domain.free_symbols <= {*shared, *domain.shape}:
            raise _refusal(f"{symbol} does not have one fixed domain in both models")
    first, second = _log_marginal(signal, "signal", shared), _log_marginal(noise, "noise", shared)
    gap = first - second
    if not is_zero(gap, shared) and (has_arrays(gap) or not _agree(gap, sample_points(shared, 3))):
        names = ", ".join(map(str, shared))
        raise _refusal(
            f"as functions of {names} their logarithms differ: {text(first)} against {text(second)}"
        )


def _refusal(why: str) -> ModelError:
    return ModelError(
        f"improper_prior: its arbitrary constant does not cancel from the likelihood ratio, since {why}"
    )


def _log_marginal(side: Derivation, label: str, shared: Domains) -> sp.Expr:
    spec = side.spec
    assert side.formulas is not None
    numbers = spec.exact_values
    own = {symbol: domain for symbol, domain in spec.unknown.items() if symbol not in shared}
    result = log_integral(side.formulas.log_prior, own, spec.domains)
    if result.converges_when.xreplace(numbers) == sp.false:
        raise _refusal(
            f"the {label} model's prior is improper in {', '.join(map(str, own))}, which the other lacks"
        )
    # Constants that are left belong to this model alone, whatever they are called.
    apart = {symbol: renamed(symbol, f"{symbol} ({label})") for symbol in spec.constants}
    return result.log_value.xreplace(apart | numbers)


def _agree(difference: sp.Expr, points: list[dict[sp.Symbol, sp.Expr]]) -> bool:
    for point in points:
        value = difference.xreplace(point)
        value = value.xreplace({node: node.plain() for node in value.atoms(LogIntegral)}).evalf(15)
        if not (value.is_Number and value.is_finite and abs(value) < AGREEMENT):
            return False
    return True
