"""Integrals of formulas over domains, with their kinks, mixtures and point masses."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise

import sympy as sp

from birdsall.derive.errors import AccuracyError
from birdsall.derive.nodes import LogIntegral, LogSumExp
from birdsall.derive.records import Domain, Domains
from birdsall.proofs_checks.reference.arithmetic import Arithmetic, Doubles, Number
from birdsall.proofs_checks.reference.calculator import Calculator, Function, Values
from birdsall.proofs_checks.reference.line import Area, Height, integral, roots, summed

DIGITS = 50
NESTED_DIGITS = {2: 9, 3: 3}  # by the number of variables
MOST_DIMENSIONS = max(NESTED_DIGITS)
MOST_COMPONENTS = 64
WIDEST_ERROR = 1e-3  # an integral that is less sure than this says nothing


class Integrator(Calculator):
    """A calculator that also integrates. `error` adds up the error estimates of the logarithms it has given.

    >>> x = sp.Symbol("x", real=True)
    >>> spike = sp.exp(-(10**12) * (x - 3000) ** 2) * 10**6 / sp.sqrt(sp.pi)
    >>> abs(Integrator().log_integral(spike, {x: Domain(-sp.oo, sp.oo)}, {})) < 1e-50
    True
    """

    def __init__(self, arithmetic: Arithmetic | None = None) -> None:
        super().__init__(arithmetic or Arithmetic(DIGITS))
        self.error = 0.0
        self._areas: dict[object, Area] = {}

    def function(self, expr: sp.Basic, fixed: Values) -> Function:
        if not isinstance(expr, LogIntegral):
            return super().function(expr, fixed)
        limits = {name: Domain(low, high, integer=bool(name.is_integer)) for name, low, high in expr.limits}
        integrand = sp.exp(expr.log_integrand, evaluate=False)
        return lambda values: self.log_integral(integrand, limits, {**fixed, **values})

    def log_integral(self, expr: sp.Expr, limits: Domains, point: Values) -> Number:
        area = self.area(expr, limits, point)
        if not area.relative_error <= WIDEST_ERROR:
            raise AccuracyError("the cross-check's own quadrature did not settle")
        self.error += area.relative_error
        return self.arithmetic.number(self.arithmetic.log(area.value))

    def area(self, expr: sp.Expr, limits: Domains, point: Values) -> Area:
        """The integral, over real variables, and the sum, over whole ones. Nested integrals are in doubles."""
        used = expr.free_symbols.union(*(domain.free_symbols for domain in limits.values()))
        point = {symbol: value for symbol, value in point.items() if symbol in used and symbol not in limits}
        key = (expr, tuple(limits.items()), frozenset(point.items()))
        if key not in self._areas:
            if (size := dimensions(limits)) > MOST_DIMENSIONS:
                raise AccuracyError(f"the cross-check integrates over at most {MOST_DIMENSIONS} variables")
            worker = self if size < 2 else Integrator(Doubles(NESTED_DIGITS[size]))
            total = Area(self.arithmetic.mp.zero, self.arithmetic.mp.zero)
            for component in _components(expr, limits):
                total = total.plus(worker._nested(component, list(limits.items()), point)({}))
            self._areas[key] = total
        return self._areas[key]

    def _nested(
        self, expr: sp.Expr, limits: list[tuple[sp.Symbol, Domain]], fixed: Values
    ) -> Callable[[Values], Area]:
        """The integral over the first variable and those inside it, as a function of those outside."""
        (variable, domain), arithmetic = limits[0], self.arithmetic
        inside = [symbol for symbol, _ in limits[1:]]
        low, high = self.function(domain.low, fixed), self.function(domain.high, fixed)
        spikes = [part for part in sp.Mul.make_args(expr) if isinstance(part, sp.DiracDelta)]
        if spike := next((part for part in spikes if part.has(variable) and not part.has(*inside)), None):
            slope = spike.args[0].diff(variable)
            if slope.has(variable):
                raise AccuracyError(f"the cross-check cannot place the point mass {spike}")
            where = self.function(-spike.args[0].xreplace({variable: sp.S.Zero}) / slope, fixed)
            weight = self._height(expr.xreplace({spike: 1 / abs(slope)}), limits[1:], fixed)

            def at_spike(values: Values) -> Area:
                if not low(values) <= where(values) <= high(values):
                    return Area(arithmetic.mp.zero, arithmetic.mp.zero)
                return summed(lambda _: weight({**values, variable: where(values)}), 0, 0, arithmetic)

            return at_spike
        height = self._height(expr, limits[1:], fixed)
        breaks = {*switches(expr), *_poles(expr, variable)}
        gaps = [self.function(gap, fixed) for gap in breaks if gap.has(variable) and not gap.has(*inside)]

        def along(values: Values) -> Area:
            def on_line(function: Function) -> Callable[[Number], Number]:
                return lambda x: function({**values, variable: x})

            start, stop = low(values), high(values)
            if domain.integer:
                first, last = -_whole_below(-start), _whole_below(stop)
                return summed(on_line(height), first, last, arithmetic)
            total = Area(arithmetic.mp.zero, arithmetic.mp.zero)
            if start < stop:
                kinks = {x for gap in gaps for x in roots(on_line(gap), start, stop, arithmetic)}
                for left, right in pairwise([start, *sorted(kinks), stop]):
                    total = total.plus(integral(on_line(height), left, right, arithmetic))
            return total

        return along

    def _height(
        self, expr: sp.Expr, limits: list[tuple[sp.Symbol, Domain]], fixed: Values
    ) -> Callable[[Values], Height]:
        if limits:
            inner = self._nested(expr, limits, fixed)

            def of_inner(values: Values) -> Height:
                area = inner(values)
                log = self.arithmetic.number(self.arithmetic.mp.log(abs(area.value)))
                return Height(log, -1 if area.value < 0 else 1, area.relative_error)

            return of_inner
        # A factor that is zero switches the others off, even where they are undefined.
        signed = [self.function(part, fixed) for part in sp.Mul.make_args(expr) if _may_not_be_positive(part)]
        size = self.log_size(expr, fixed)

        def of_formula(values: Values) -> Height:
            sign = 1
            for factor in signed:
                if not (value := factor(values)):
                    return Height(-math.inf)
                sign = -sign if value < 0 else sign
            return Height(size(values), sign)

        return of_formula


def dimensions(limits: Domains) -> int:
    """The number of variables, leaving out those that take only a few values."""
    sizes = [domain.high - domain.low if domain.integer else sp.oo for domain in limits.values()]
    return sum(not (size.is_Integer and size < MOST_COMPONENTS) for size in sizes)


def switches(expr: sp.Expr) -> list[sp.Expr]:
    """The expressions at whose zeros the formula may have a kink or a jump."""
    gaps = {node.args[0] for node in expr.atoms(sp.Abs, sp.sign)}
    gaps |= {node.lhs - node.rhs for node in expr.atoms(sp.core.relational.Relational)}
    for node in expr.atoms(sp.Max, sp.Min):
        gaps |= {a - b for a in node.args for b in node.args if a.compare(b) < 0}
    return sorted((gap for gap in gaps if not gap.has(sp.oo, -sp.oo)), key=sp.default_sort_key)


def _poles(expr: sp.Expr, variable: sp.Symbol) -> list[sp.Expr]:
    """The linear expressions at whose zeros a logarithm in the formula may be infinite."""
    powers = {power for log in expr.atoms(sp.log) for power in log.atoms(sp.Pow) if power.exp.is_even}
    bases = (power.base for power in powers if not power.base.is_nonnegative)
    return [base for base in bases if base.has(variable) and not base.diff(variable).has(variable)]


def _whole_below(end: Number) -> Number:
    return end if abs(end) == math.inf else end - end % 1


def _may_not_be_positive(factor: sp.Expr) -> bool:
    steep = isinstance(factor, (sp.exp, sp.gamma, sp.factorial, sp.binomial, sp.beta))
    if factor.is_Pow:
        return bool(factor.exp.is_odd) and _may_not_be_positive(factor.base)
    return not (steep or factor.is_positive)


def _components(expr: sp.Expr, limits: Domains) -> Iterator[sp.Expr]:
    """A mixture term by term, since a narrow term is invisible beside a wide one."""
    waiting, count = [expr], 1
    while waiting:
        factors = list(sp.Mul.make_args(waiting.pop()))
        for index, factor in enumerate(factors):
            terms = _terms(factor) if factor.has(*limits) else []
            if terms and (count + len(terms) <= MOST_COMPONENTS or factor.has(sp.DiracDelta)):
                waiting += [sp.Mul(*factors[:index], term, *factors[index + 1 :]) for term in terms]
                count += len(terms) - 1
                break
        else:
            yield sp.Mul(*factors)


def _terms(factor: sp.Expr) -> list[sp.Expr]:
    if isinstance(factor, sp.exp):
        parts = sp.Add.make_args(factor.args[0])
        for mixture in (part for part in parts if isinstance(part, LogSumExp)):
            rest = factor.args[0] - mixture
            return [weight * sp.exp(rest + log, evaluate=False) for weight, log in mixture.pairs]
        for spike in (part for part in parts if isinstance(part, sp.log) and part.has(sp.DiracDelta)):
            return [spike.args[0] * sp.exp(factor.args[0] - spike, evaluate=False)]
    if not factor.is_Add:
        return []
    peaked = factor.has(sp.exp) or any(
        not power.exp.is_Number or abs(power.exp) > 8 or power.exp < 0 for power in factor.atoms(sp.Pow)
    )
    # A difference stays whole, since its terms may diverge one by one.
    is_difference = any(term.could_extract_minus_sign() for term in factor.args)
    return list(factor.args) if factor.has(sp.DiracDelta) or (peaked and not is_difference) else []
