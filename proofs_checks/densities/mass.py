"""Whether a formula has mass 1 for every value of its parameters, or a kernel a finite mass.

There are three methods: the integral rules, birdsall's own quadrature of what they leave, and the reference's
quadrature of the formula as written. A formula fails only on evidence that a second method does not contradict.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache

import sympy as sp

from birdsall.derive.algebra.logs import split_log, unlog
from birdsall.derive.algebra.signs import decide
from birdsall.derive.algebra.zero import is_zero
from birdsall.derive.errors import AccuracyError, ModelError
from birdsall.derive.integrals.integrate import Integrated, log_integral
from birdsall.derive.nodes import LogIntegral
from birdsall.derive.printing import text
from birdsall.derive.records import Domain, Spec
from birdsall.derive.time_limit import TimeUp, time_limit
from birdsall.proofs_checks.densities.density import Density, Key
from birdsall.proofs_checks.outcome import Outcome
from birdsall.proofs_checks.reference.arithmetic import UNDEFINED, Arithmetic, Doubles
from birdsall.proofs_checks.reference.calculator import Calculator
from birdsall.proofs_checks.reference.growth import grows_without_bound
from birdsall.proofs_checks.reference.integrator import Integrator, dimensions, switches
from birdsall.proofs_checks.reference.points import Point, Sampler, Spread, shown

QUICK_SECONDS, THOROUGH_SECONDS = 2.0, 20.0  # for one method, on loading and in `check`
SIDE_POINTS = 100  # tries at finding the other side of a kink
CLOSED_DIGITS, NUMERICAL_DIGITS = 12, 8  # to which a mass must be 1; a constant typed as a double passes

Values = Mapping[sp.Symbol, float]
Pairs = tuple[tuple[sp.Symbol, Domain], ...]


def mass_is_one(spec: Spec, key: Key, thorough: bool = False) -> Outcome:
    """For every value of the parameters. If `thorough`, quadrature may contradict even a proof."""
    density = Density.of(spec, key)
    found = integral_by_rules(density, THOROUGH_SECONDS if thorough else QUICK_SECONDS)
    if found.log_value == 0 and found.converges_when == sp.true:
        contradiction = _contradiction(density) if thorough else None
        return contradiction or Outcome("proved", by_the_rules(found))
    closed = not found.log_value.has(LogIntegral)
    digits, count, doubts = CLOSED_DIGITS if closed else NUMERICAL_DIGITS, 0, []
    quick = Integrator(Arithmetic(30) if closed else Doubles())
    for point in _points(density, 12 if closed else 4):
        count += 1
        with suppress(*UNDEFINED, AccuracyError):
            if (
                quick.value(found.converges_when, point)
                and abs(quick.value(found.log_value, point)) < 10**-digits
            ):
                continue
        outcome = _by_both_quadratures(density, found, point, digits)
        if outcome.status == "failed":
            return outcome
        if outcome.status == "undecided":
            doubts.append(outcome.detail)
    if doubts or not count:
        return _unsettled("; ".join(doubts) or "any point")
    return Outcome("checked numerically", f"at {count} point(s) of the parameters", digits)


def _contradiction(density: Density) -> Outcome | None:
    point = Sampler().point(density.given, {}, "gentle") if dimensions(density.over) < 3 else None
    if point is None or (mass := _by_reference(density, point)) is None or abs(mass - 1) <= 1e-6:
        return None
    return Outcome("undecided", f"the rules give 1, but quadrature gives {mass:.9g} at {shown(point)}")


def _by_both_quadratures(density: Density, found: Integrated, point: Point, digits: int) -> Outcome:
    """The mass at a point where a quick look did not find 1. If it is undecided, the detail is the place."""
    used = density.formula.free_symbols.union(*(domain.free_symbols for domain in density.over.values()))
    place = shown({symbol: value for symbol, value in point.items() if symbol in used})
    log_mass, reference = _log_by_kernels(found, point), _by_reference(density, point)
    own = None if log_mass is None else Doubles().exp(log_mass)
    ones = [abs(mass - 1) < 10**-digits for mass in (own, reference) if mass is not None]
    if (ones and all(ones)) or (reference is not None and _atoms_make_it_one(reference, density, point)):
        return Outcome("checked numerically")
    # Quadrature that does not know the formula can miss a spike, but it cannot invent mass.
    if any(ones) or (own is None and (reference or 0) <= 1):
        return Outcome("undecided", place or "all")
    mass = reference if reference is not None and own in (None, math.inf) else own
    closed = not found.log_value.has(LogIntegral)
    size = "infinite" if mass == math.inf else f"{mass:.13g}" if closed else f"{mass:.9g}"
    detail = f"its mass is {size}, not 1{place and ', at ' + place}"
    if closed and place and mass != math.inf:
        detail += f"; in general it is {text(unlog(found.log_value))}"
    return Outcome("failed", detail)


def prior_is_proper(spec: Spec) -> Outcome:
    """At the model's values. With values missing, one proper member is enough."""
    kernel, sampler = Density.of(spec, "prior"), Sampler()
    outcome = Outcome("undecided", "no values were found inside the domains")
    for _ in range(1 if set(kernel.given) <= set(spec.values) else 8):
        if (point := sampler.point(kernel.given, spec.values, "gentle")) is not None:
            outcome = _mass_is_finite(kernel, point)
            if outcome.passed:
                break
    return outcome


def _mass_is_finite(kernel: Density, point: Point) -> Outcome:
    found = integral_by_rules(kernel)
    closed, condition = not found.log_value.has(LogIntegral), found.converges_when
    if closed and condition == sp.true:
        return Outcome("proved", by_the_rules(found))
    place = shown({symbol: value for symbol, value in point.items() if symbol in kernel.given})
    if not closed and grows_without_bound(kernel.formula, kernel.over, point):
        return Outcome("failed", f"its integral diverges{place and ' at ' + place}")
    log_mass = _log_by_kernels(found, point)
    finite = Outcome("checked numerically", f"at {place}" if place else "by quadrature")
    if log_mass is not None and math.isfinite(log_mass):
        return finite
    reference = _by_reference(kernel, point)
    if log_mass is not None and not reference:
        what = "diverges" if log_mass > 0 else "is zero"
        needs = "" if condition in (sp.true, sp.false) else f"; it needs {text(condition)}"
        return Outcome("failed", f"its integral {what}{place and ' at ' + place}{needs}")
    return finite if reference and log_mass is None else _unsettled(place)


def _unsettled(place: str) -> Outcome:
    return Outcome("undecided", f"the integral could not be settled at {place or 'all'}")


def by_the_rules(found: Integrated) -> str:
    return f"by the integral rules: {', '.join(found.rules)}"


def integral_by_rules(density: Density, seconds: float = THOROUGH_SECONDS) -> Integrated:
    """The integral as far as the rules take it in that time."""
    with suppress(TimeUp), time_limit(seconds):
        return _by_rules(density.formula, tuple(density.over.items()), tuple(density.given.items()))
    limits = ((symbol, domain.low, domain.high) for symbol, domain in density.over.items())
    return Integrated(LogIntegral(sp.log(density.formula, evaluate=False), *limits), sp.true, ())


@lru_cache(maxsize=256)
def _by_rules(formula: sp.Expr, over: Pairs, given: Pairs) -> Integrated:
    found = log_integral(split_log(formula, dict(given + over)), dict(over), dict(given))
    is_one = not found.log_value.has(LogIntegral, sp.oo) and is_zero(found.log_value, dict(given))
    condition = decide(found.converges_when, dict(given))
    return Integrated(sp.S.Zero if is_one else found.log_value, condition, found.rules)


def _points(density: Density, count: int) -> Iterator[Point]:
    """The model's values and `count` more points, and then both sides of each kink in the parameters alone."""
    sampler, given, seen = Sampler(), density.given, []
    for index in range(count + 1):
        spread: Spread = "wide" if index > 6 else "gentle" if index == 1 else "moderate"
        own = {symbol: value for symbol, value in density.values.items() if symbol in given and index == 0}
        if (point := sampler.point(given, own, spread)) is not None and point not in seen:
            seen.append(point)
            yield point
    for gap in (gap for gap in switches(density.formula) if gap.free_symbols <= set(given)):
        with suppress(*UNDEFINED):
            sides = {sampler.calculator.value(gap, point) > 0 for point in seen}
            for index in range(SIDE_POINTS if len(sides) == 1 else 0):
                point = sampler.point(given, {}, "wide" if 2 * index < SIDE_POINTS else "corner")
                if point is not None and (sampler.calculator.value(gap, point) > 0) not in sides:
                    yield point
                    break


def _log_by_kernels(found: Integrated, point: Values) -> float | None:
    from birdsall.numeric.formulas.evaluate import evaluate

    tolerance = 1e-10 if found.log_value.has(LogIntegral) else 1e-14
    try:
        if not Calculator(Arithmetic(30)).value(found.converges_when, point):
            return math.inf
        return float(evaluate(found.log_value, point, tolerance))
    except (*UNDEFINED, AccuracyError):
        return None
    except ModelError as error:  # it is raised also for an integral that is beyond the method
        from birdsall.numeric.quadrature.integrate import DivergenceError  # slow to import

        return math.inf if isinstance(error, DivergenceError) else None


def _by_reference(density: Density, point: Values) -> float | None:
    with suppress(TimeUp, AccuracyError, *UNDEFINED), time_limit(QUICK_SECONDS):
        area = Integrator(Arithmetic(15)).area(density.formula, density.over, point)
        return float(area.value) if area.relative_error < 1e-9 else None
    return None


def _atoms_make_it_one(mass: float, density: Density, point: Values) -> bool:
    """Whether the rest is probability at places that a Piecewise singles out, as at x = 0 for rainfall."""
    formula, ((symbol, domain), *others) = density.formula, density.over.items()
    if others or domain.integer or not formula.has(sp.Piecewise):
        return False
    calculator = Calculator(Arithmetic(30))
    places = {end for end, closed in ((domain.low, domain.has_low), (domain.high, domain.has_high)) if closed}
    places = {end for end in places if any(gap.xreplace({symbol: end}) == 0 for gap in switches(formula))}
    places |= {test.rhs for test in formula.atoms(sp.Eq, sp.Ne) if test.lhs == symbol}
    with suppress(*UNDEFINED):
        there = [{**point, symbol: calculator.value(place, point)} for place in places]
        atoms = sum(float(calculator.value(formula, at)) for at in there)
        return bool(places) and abs(mass + atoms - 1) < 1e-8
    return False
