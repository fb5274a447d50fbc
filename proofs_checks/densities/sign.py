"""Whether a formula is never negative: by the sign of each factor, or else by a search for a bad point."""

import sympy as sp

from birdsall.derive.algebra.signs import is_nonnegative
from birdsall.derive.records import Domains, Spec
from birdsall.proofs_checks.densities.density import Density, Key
from birdsall.proofs_checks.outcome import Outcome
from birdsall.proofs_checks.reference.arithmetic import UNDEFINED, Arithmetic, NotReal
from birdsall.proofs_checks.reference.calculator import Calculator, Function
from birdsall.proofs_checks.reference.points import Point, Sampler, Spread, shown

POINTS = 400
_SPREADS: tuple[Spread, ...] = ("simple", "moderate", "wide", "corner", "wide")


def never_negative(spec: Spec, key: Key) -> Outcome:
    density = Density.of(spec, key)
    formula = density.formula
    weights = {spike: sp.Dummy("weight", positive=True) for spike in formula.atoms(sp.DiracDelta)}
    if all(_nonnegative(factor, density.domains) for factor in sp.Mul.make_args(formula.xreplace(weights))):
        return Outcome("proved", "by the sign of each factor")
    # A point mass is tried as a tall spike, unless its weight depends on where it stands.
    for spike, weight in weights.items():
        flat = formula.xreplace(weights).diff(weight).free_symbols.isdisjoint(spike.free_symbols)
        formula = formula.xreplace({spike: sp.Integer(10**6 if flat else 0)})
    return _searched(formula, density)


def _nonnegative(factor: sp.Expr, domains: Domains) -> bool:
    if isinstance(factor, sp.binomial):
        top, bottom = factor.args
        return is_nonnegative(bottom, domains) and is_nonnegative(top - bottom + 1, domains)
    if isinstance(factor, (sp.factorial, sp.gamma)):
        return is_nonnegative(factor.args[0], domains)
    if factor.is_Pow and _nonnegative(factor.base, domains):
        return True
    return is_nonnegative(factor, domains)


def _searched(formula: sp.Expr, density: Density) -> Outcome:
    """Doubles look at every point, and 300 digits judge those that they doubt."""
    sampler, careful, domains, seen = Sampler(), Calculator(Arithmetic(300)), density.domains, 0
    # A factor that is positive could only hide the sign, by underflow.
    signed = sp.Mul(*(factor for factor in sp.Mul.make_args(formula) if not factor.is_positive))
    rough = sampler.calculator.function(signed, {})
    for index in range(POINTS):
        point = sampler.point(domains, density.values if index % 3 == 0 else {}, _SPREADS[index % 5])
        if point is None:
            continue
        place = shown({symbol: value for symbol, value in point.items() if formula.has(symbol)})
        try:
            if (
                _is_doubtful(rough, point)
                # Rounding can carry a point past the end of a narrow domain.
                and all(careful.value(domain.contains(symbol), point) for symbol, domain in domains.items())
                and careful.value(signed, point) < -1e-200
            ):
                fault = _negative(float(careful.value(formula, point)), density)
                return Outcome("failed", fault + (place and f" at {place}"))
        except NotReal:
            return Outcome("failed", f"it is not a real number at {place}")
        except UNDEFINED:
            continue
        seen += 1
    return Outcome.held_at(seen)


def _is_doubtful(rough: Function, point: Point) -> bool:
    try:
        return bool(rough(point) < 0)
    except UNDEFINED as error:
        return isinstance(error, ValueError)  # the others are overflows and poles


def _negative(value: float, density: Density) -> str:
    if density.formula.has(sp.DiracDelta):
        return "it, or the weight of a point mass, is negative"
    return f"it is negative: {value:.6g}" if value else "it is negative"
