"""Whether a formula is a density: never negative, and of mass 1 for every value of its parameters.

A formula fails only on evidence that a second method does not contradict.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache

import sympy as sp

from birdsall.derive.algebra.logs import split_log, unlog
from birdsall.derive.algebra.signs import decide, is_nonnegative
from birdsall.derive.algebra.zero import is_zero
from birdsall.derive.errors import AccuracyError, ModelError
from birdsall.derive.integrals.integrate import Integrated, log_integral
from birdsall.derive.nodes import LogIntegral
from birdsall.derive.printing import text
from birdsall.derive.records import Domain, Domains
from birdsall.derive.time_limit import TimeUp, time_limit
from birdsall.proofs_checks.outcome import Outcome
from birdsall.proofs_checks.reference.arithmetic import UNDEFINED, Arithmetic, Doubles, NotReal
from birdsall.proofs_checks.reference.calculator import Calculator
from birdsall.proofs_checks.reference.growth import grows_without_bound
from birdsall.proofs_checks.reference.integrator import Integrator, dimensions, switches
from birdsall.proofs_checks.reference.points import Point, Sampler, Spread, shown

QUICK_SECONDS, THOROUGH_SECONDS = 2.0, 20.0  # for one method, on loading and in `check`
SIGN_POINTS, SIDE_POINTS = 400, 100
CLOSED_DIGITS, NUMERICAL_DIGITS = 12, 8  # to which a mass must be 1; a constant typed as a double passes

Values = Mapping[sp.Symbol, float]
Pairs = tuple[tuple[sp.Symbol, Domain], ...]


def never_negative(formula: sp.Expr, domains: Domains, values: Values) -> Outcome:
    weights = {spike: sp.Dummy("weight", positive=True) for spike in formula.atoms(sp.DiracDelta)}
    if all(_nonnegative(factor, domains) for factor in sp.Mul.make_args(formula.xreplace(weights))):
        return Outcome("proved", "by the sign of each factor")
    # A point mass is tried as a tall spike, unless its weight depends on where it stands.
    for spike, weight in weights.items():
        flat = formula.xreplace(weights).diff(weight).free_symbols.isdisjoint(spike.free_symbols)
        formula = formula.xreplace({spike: sp.Integer(10**6 if flat else 0)})
    sampler, seen = Sampler(), 0
    # A factor that is positive could only hide the sign, by underflow.
    signed = sp.Mul(*(factor for factor in sp.Mul.make_args(formula) if not factor.is_positive))
    rough, careful = sampler.calculator.function(signed, {}), Calculator(Arithmetic(300))
    spreads: tuple[Spread, ...] = ("simple", "moderate", "wide", "corner", "wide")
    for index in range(SIGN_POINTS):
        if (point := sampler.point(domains, values if index % 3 == 0 else {}, spreads[index % 5])) is None:
            continue
        try:
            doubtful = rough(point) < 0
        except UNDEFINED as error:
            doubtful = isinstance(error, ValueError)
        seen += 1
        place = shown({symbol: value for symbol, value in point.items() if formula.has(symbol)})
        try:
            # Rounding can carry a point past the end of a narrow domain.
            if not doubtful or not all(careful.value(d.contains(s), point) for s, d in domains.items()):
                continue
            if careful.value(signed, point) < -1e-200:
                value = float(careful.value(formula, point))
                size = (
                    "it, or the weight of a point mass, is negative"
                    if weights
                    else "it is negative" + (f": {value:.6g}" if value else "")
                )
                return Outcome("failed", size + (place and f" at {place}"))
        except NotReal:
            return Outcome("failed", f"it is not a real number at {place}")
        except UNDEFINED:
            seen -= 1
    return (
        Outcome("checked numerically", f"at {seen} points")
        if seen
        else Outcome("undecided", "no point was found")
    )


def _nonnegative(factor: sp.Expr, domains: Domains) -> bool:
    if isinstance(factor, sp.binomial):
        top, bottom = factor.args
        return is_nonnegative(bottom, domains) and is_nonnegative(top - bottom + 1, domains)
    if isinstance(factor, (sp.factorial, sp.gamma)):
        return is_nonnegative(factor.args[0], domains)
    if factor.is_Pow and _nonnegative(factor.base, domains):
        return True
    return is_nonnegative(factor, domains)


def mass_is_one(
    formula: sp.Expr, over: Domains, given: Domains, values: Values, thorough: bool = False
) -> Outcome:
    """For every value of the symbols in `given`. If `thorough`, quadrature may contradict even a proof."""
    found = integral_by_rules(formula, over, given, THOROUGH_SECONDS if thorough else QUICK_SECONDS)
    if found.log_value == 0 and found.converges_when == sp.true:
        point = Sampler().point(given, {}, "gentle") if thorough and dimensions(over) < 3 else None
        mass = None if point is None else _by_reference(formula, over, point)
        if point is not None and mass is not None and abs(mass - 1) > 1e-6:
            return Outcome(
                "undecided", f"the rules give 1, but quadrature gives {mass:.9g} at {shown(point)}"
            )
        return Outcome("proved", f"by the integral rules: {', '.join(found.rules)}")
    closed = not found.log_value.has(LogIntegral)
    digits = CLOSED_DIGITS if closed else NUMERICAL_DIGITS
    quick = Integrator(Arithmetic(30) if closed else Doubles())
    used = formula.free_symbols.union(*(domain.free_symbols for domain in over.values()))
    doubts, count = [], 0
    for point in _points(given, values, 12 if closed else 4, switches(formula)):
        count += 1
        with suppress(*UNDEFINED, AccuracyError):
            if (
                quick.value(found.converges_when, point)
                and abs(quick.value(found.log_value, point)) < 10**-digits
            ):
                continue
        place = shown({symbol: value for symbol, value in point.items() if symbol in used})
        first, second = _by_kernels(found, point), _by_reference(formula, over, point)
        ones = [abs(mass - 1) < 10**-digits for mass in (first, second) if mass is not None]
        if second is not None and any(
            abs(mass - 1) < 1e-8 for mass in _with_atoms(second, formula, over, point)
        ):
            continue
        # Quadrature that does not know the formula can miss a spike, but it cannot invent mass.
        if not any(ones) and (first is not None or (second or 0) > 1):
            mass = second if first is None or (first == math.inf and second is not None) else first
            general = (
                f"; in general it is {text(unlog(found.log_value))}"
                if closed and place and mass != math.inf
                else ""
            )
            size = "infinite" if mass == math.inf else f"{mass:.13g}" if closed else f"{mass:.9g}"
            return Outcome("failed", f"its mass is {size}, not 1{place and ', at ' + place}{general}")
        if not (ones and all(ones)):
            doubts.append(place or "all")
    if doubts or not count:
        return Outcome(
            "undecided", f"the integral could not be settled at {'; '.join(doubts) or 'any point'}"
        )
    return Outcome("checked numerically", f"at {count} point(s) of the parameters", digits)


def mass_is_finite(kernel: sp.Expr, over: Domains, given: Domains, point: Values) -> Outcome:
    """At one value of the symbols in `given`."""
    found = integral_by_rules(kernel, over, given)
    if not found.log_value.has(LogIntegral) and found.converges_when == sp.true:
        return Outcome("proved", f"by the integral rules: {', '.join(found.rules)}")
    place = shown({symbol: value for symbol, value in point.items() if symbol in given})
    if found.log_value.has(LogIntegral) and grows_without_bound(kernel, over, point):
        return Outcome("failed", f"its integral diverges{place and ' at ' + place}")
    log_mass = _log_by_kernels(found, point)
    if log_mass is not None and math.isfinite(log_mass):
        return Outcome("checked numerically", f"at {place}")
    second = _by_reference(kernel, over, point)
    if log_mass is not None and not second:
        what = "diverges" if log_mass > 0 else "is zero"
        condition = found.converges_when
        needs = "" if condition in (sp.true, sp.false) else f"; it needs {text(condition)}"
        return Outcome("failed", f"its integral {what}{place and ' at ' + place}{needs}")
    if second and log_mass is None:
        return Outcome("checked numerically", f"at {place}")
    return Outcome("undecided", f"the integral could not be settled at {place}")


def integral_by_rules(
    formula: sp.Expr, over: Domains, given: Domains, seconds: float = THOROUGH_SECONDS
) -> Integrated:
    """The integral as far as the rules take it in that time."""
    with suppress(TimeUp), time_limit(seconds):
        return _by_rules(formula, tuple(over.items()), tuple(given.items()))
    limits = ((symbol, domain.low, domain.high) for symbol, domain in over.items())
    return Integrated(LogIntegral(sp.log(formula, evaluate=False), *limits), sp.true, ())


@lru_cache(maxsize=256)
def _by_rules(formula: sp.Expr, over: Pairs, given: Pairs) -> Integrated:
    found = log_integral(split_log(formula, dict(given + over)), dict(over), dict(given))
    is_one = not found.log_value.has(LogIntegral, sp.oo) and is_zero(found.log_value, dict(given))
    return Integrated(
        sp.S.Zero if is_one else found.log_value, decide(found.converges_when, dict(given)), found.rules
    )


def _points(given: Domains, values: Values, count: int, gaps: list[sp.Expr]) -> Iterator[Point]:
    """Points of the parameters, on both sides of each gap that depends on them alone."""
    sampler, seen = Sampler(), []
    for index in range(count + 1):
        spread: Spread = "wide" if index > 6 else "gentle" if index == 1 else "moderate"
        own = {symbol: value for symbol, value in values.items() if symbol in given and index == 0}
        if (point := sampler.point(given, own, spread)) is not None and point not in seen:
            seen.append(point)
            yield point
    for gap in (gap for gap in gaps if gap.free_symbols <= set(given)):
        with suppress(*UNDEFINED):
            sides = {sampler.calculator.value(gap, point) > 0 for point in seen}
            for index in range(SIDE_POINTS if len(sides) == 1 else 0):
                point = sampler.point(given, {}, "wide" if 2 * index < SIDE_POINTS else "corner")
                if point is not None and (sampler.calculator.value(gap, point) > 0) not in sides:
                    yield point
                    break


def _log_by_kernels(found: Integrated, point: Values) -> float | None:
    from birdsall.numeric.formulas.evaluate import evaluate

    with suppress(*UNDEFINED, AccuracyError):
        if not Calculator(Arithmetic(30)).value(found.converges_when, point):
            return math.inf
        try:
            log_mass = float(
                evaluate(
                    found.log_value, point, tolerance=1e-10 if found.log_value.has(LogIntegral) else 1e-14
                )
            )
        except ModelError as error:  # it is raised also for an integral that is beyond the method
            return math.inf if "diverge" in str(error) else None
        return None if math.isnan(log_mass) else log_mass
    return None


def _by_kernels(found: Integrated, point: Values) -> float | None:
    log_mass = _log_by_kernels(found, point)
    return None if log_mass is None else Doubles().exp(log_mass)


def _by_reference(formula: sp.Expr, over: Domains, point: Values) -> float | None:
    with suppress(TimeUp, AccuracyError, *UNDEFINED), time_limit(QUICK_SECONDS):
        area = Integrator(Arithmetic(15)).area(formula, over, point)
        return float(area.value) if area.relative_error < 1e-9 else None
    return None


def _with_atoms(mass: float, formula: sp.Expr, over: Domains, point: Values) -> Iterator[float]:
    """The mass, if the places that a Piecewise singles out hold probabilities, as x = 0 does for rainfall."""
    (symbol, domain), *others = over.items()
    if others or domain.integer or not formula.has(sp.Piecewise):
        return
    calculator = Calculator(Arithmetic(30))
    places = {end for end, closed in ((domain.low, domain.has_low), (domain.high, domain.has_high)) if closed}
    places = {end for end in places if any(gap.xreplace({symbol: end}) == 0 for gap in switches(formula))}
    places |= {test.rhs for test in formula.atoms(sp.Eq, sp.Ne) if test.lhs == symbol}
    with suppress(*UNDEFINED):
        there = [{**point, symbol: calculator.value(place, point)} for place in places]
        yield from [mass + sum(float(calculator.value(formula, at)) for at in there)] if there else []
