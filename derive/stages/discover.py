"""The natural conjugate prior, exp(sum of c * phi), with one more hyperparameter for each moving end."""

from dataclasses import replace

import sympy as sp

from birdsall.derive.algebra.logs import log_abs, unlog
from birdsall.derive.algebra.points import inside, sample_points, value_at
from birdsall.derive.algebra.separate import Terms, joined
from birdsall.derive.algebra.signs import is_nonnegative, sign_of, signed_symbol
from birdsall.derive.algebra.zero import normal_form
from birdsall.derive.integrals.integrate import log_integral
from birdsall.derive.language.model import check_names, check_values
from birdsall.derive.nodes import LogIntegral
from birdsall.derive.records import (
    NONNEGATIVE,
    POSITIVE,
    REAL,
    Domain,
    Domains,
    Factorisation,
    Family,
    PriorKey,
    Spec,
)
from birdsall.derive.shapes.declarations import spelled_out
from birdsall.derive.shapes.nodes import has_arrays
from birdsall.derive.shapes.stages.natural import imagined_rows
from birdsall.derive.shapes.values import with_arrays
from birdsall.derive.stages.proper import proper_region
from birdsall.derive.stages.standard import standard_form
from birdsall.derive.stages.support import bound_by, tightened
from birdsall.derive.statistics import fresh_name

WIDE = 1000  # how far out the default puts the two ends that hem in one unknown


def natural_family(spec: Spec, factorisation: Factorisation) -> Family:
    """The family in a textbook's parameters if the integral rules reach it, and else in its coefficients."""
    if has_arrays(spec.density):
        return imagined_rows(spec, factorisation)
    start = _with_ends(spec, factorisation)
    taken = {symbol.name for symbol in (*spec.domains, *start.hyper, factorisation.count)}
    standard = standard_form(start, spec, factorisation, taken)
    return standard or _by_coefficients(start, spec, factorisation, taken)


def with_prior(spec: Spec, family: Family) -> Spec:
    """The model with the family as its prior, at the user's values or else the default ones."""
    constants, given = {**spec.known, **family.hyper}, spelled_out(spec.source).values
    check_names({name: value for name, value in given.items() if name not in _fixed(spec)}, constants)
    defaults = {symbol: value_at(value, spec.exact_values) for symbol, value in family.default.items()}
    values = {symbol: float(value) for symbol, value in defaults.items() if value is not None}
    values = with_arrays(values | {s: given[s.name] for s in constants if s.name in given}, constants)
    check_values(values, constants)
    closed = not family.log_normaliser.has(LogIntegral) and family.name is not None
    closed &= family.proper_when == sp.true or not has_arrays(family.log_kernel)
    prior = unlog(family.log_kernel - (family.log_normaliser if closed else 0))
    key: PriorKey = "prior" if closed else "prior_kernel"
    return replace(
        spec, prior=prior, prior_key=key, unknown=family.unknown, hyper=family.hyper, values=values
    )


def _fixed(spec: Spec) -> set[str]:
    """The known constants that have been replaced by their numbers."""
    return set(spec.source.get("known", {})) - {symbol.name for symbol in spec.known}


def _with_ends(spec: Spec, factorisation: Factorisation) -> Family:
    """The base measure, on a support with a hyperparameter at each moving end."""
    hyper: dict[sp.Symbol, Domain] = {}
    default: dict[sp.Symbol, sp.Expr] = {}
    support = {symbol: _freed(domain, symbol, spec) for symbol, domain in spec.unknown.items()}
    rooms = dict(support)
    for index, (subject, extreme) in enumerate(factorisation.ends):
        own = rooms.get(subject, REAL)
        low = -sp.oo if own.low.has(*spec.unknown) else own.low
        high = sp.oo if own.high.has(*spec.unknown) else own.high
        room = Domain(low, high, own.integer and low != -sp.oo, own.integer and high != sp.oo, own.integer)
        hemmed = sum(other == subject for other, _ in factorisation.ends) > 1
        value = _default_end(room, extreme.reduction == "max", hemmed)
        # Two ends on one unknown, or from one column, must stay in order.
        for earlier, (other, item) in zip(hyper, factorisation.ends[:index], strict=True):
            if item.reduction != extreme.reduction and (other == subject or item.term == extreme.term):
                above = (extreme.reduction == "min") == (other == subject)
                room = replace(room, low=earlier) if above else replace(room, high=earlier)
                value = value if other == subject else inside(room.xreplace(default), sp.Rational(1, 4))
        name = fresh_name({symbol.name for symbol in (*spec.domains, *hyper)}, "m")
        level = signed_symbol(name, room, {**spec.known, **hyper})
        hyper[level], default[level] = room, value
        unknown, above, bound = bound_by(subject, extreme, level, spec)
        support[unknown] = tightened(support[unknown], above, bound, {**spec.known, **hyper, **support})
    # An end that is a scale is measured on its logarithm; otherwise its powers would diverge near exponent 0.
    scales = {s for s, _ in factorisation.ends if any(phi.has(sp.log(s)) for phi, _ in factorisation.terms)}
    log_base = -sp.Add(*(sp.log(subject) for subject in scales if not subject.is_integer))
    return Family(None, log_base, sp.S.Zero, hyper, support, default, sp.true)


def _freed(domain: Domain, symbol: sp.Symbol, spec: Spec) -> Domain:
    """The domain with no end that belongs to the user's own prior."""
    if domain.low.has(*spec.hyper):
        domain = replace(domain, low=sp.S.Zero if symbol.is_nonnegative else -sp.oo, has_low=False)
    return replace(domain, high=sp.oo, has_high=False) if domain.high.has(*spec.hyper) else domain


def _default_end(room: Domain, lower: bool, hemmed: bool) -> sp.Expr:
    if room.integer and not (edge := room.low if lower else room.high).is_infinite:
        return edge
    if not hemmed:
        return inside(room, sp.S.Half if room.low.is_infinite else sp.Rational(1, 4))
    if (room.low if lower else room.high).is_infinite:
        return sp.Integer(-WIDE if lower else WIDE)
    return inside(room, sp.Rational(1 if lower else WIDE - 1, WIDE))


def _by_coefficients(start: Family, spec: Spec, factorisation: Factorisation, taken: set[str]) -> Family:
    """The family as a kernel, with a hyperparameter for the coefficient of each statistic."""
    columns = {**spec.known, **factorisation.rows}
    groups = _by_statistic(factorisation, columns)
    bounded = not any(d.low.is_infinite or d.high.is_infinite for d in start.unknown.values())
    rows = _pseudo_rows(factorisation.rows, 3 + len(spec.unknown))
    hyper, default, kernel = dict(start.hyper), dict(start.default), {}
    for t, phi in groups.items():
        # On a bounded support the flat prior is proper. Elsewhere a few rows' likelihood usually is.
        signed = not bounded and is_nonnegative(t, columns)
        domain = REAL if not signed else POSITIVE if t == 1 else NONNEGATIVE
        wishes = "abcdgh" if len(groups) <= 6 else [f"c{number}" for number in range(1, len(groups) + 1)]
        symbol = signed_symbol(fresh_name(taken | {s.name for s in hyper}, *wishes), domain, {})
        hyper[symbol], kernel[phi] = domain, symbol
        default[symbol] = sp.S.Zero if bounded else sp.Add(*(t.xreplace(row) for row in rows))
    log_kernel = joined(kernel) + start.log_kernel
    if not bounded and not factorisation.ends:
        log_kernel += _log_jacobian([phi for t, phi in groups.items() if t != 1], spec)
    log_kernel += _log_base_measure(log_kernel.xreplace(default), start, spec)
    result = log_integral(log_kernel, start.unknown, {**spec.known, **hyper})
    family = Family(None, log_kernel, result.log_value, hyper, start.unknown, default, result.converges_when)
    if not result.log_value.has(LogIntegral):
        return family
    region = proper_region(spec, {t: kernel[phi] for t, phi in groups.items()}, groups)
    return replace(family, proper_when=region, only_there=region == sp.true)


def _log_jacobian(natural: list[sp.Expr], spec: Spec) -> sp.Expr:
    """The measure that is flat in the natural parameters, under which a few rows' likelihood is proper."""
    if len(natural) != len(spec.unknown) or len(natural) > 3 or any(s.is_integer for s in spec.unknown):
        return sp.S.Zero
    jacobian = sp.Matrix(natural).jacobian(list(spec.unknown))
    determinant = normal_form(jacobian.det(method="berkowitz"), spec.domains)
    if (
        determinant == 0
        or determinant.has(sp.Derivative, sp.polygamma)
        or not sign_of(determinant, spec.domains)
    ):
        return sp.S.Zero
    return log_abs(determinant, spec.domains).as_independent(*spec.unknown, as_Add=True)[1]


def _by_statistic(factorisation: Factorisation, columns: Domains) -> Terms:
    """{t: phi}, where functions that always gain in proportion share one coefficient. The count comes last."""
    groups: Terms = {}
    for phi, t in factorisation.terms:
        scale, varying = sp.factor_terms(t).as_independent(*factorisation.rows, as_Add=False)
        sign = sign_of(varying, columns) or 1
        groups[sign * varying] = groups.get(sign * varying, sp.S.Zero) + sign * scale * phi
    return dict(sorted(groups.items(), key=lambda group: group[0] == 1))


def _pseudo_rows(columns: Domains, count: int) -> list[dict[sp.Symbol, sp.Expr]]:
    """Rows that spread over each column's range, in another order for each column."""
    rows = []
    for index in range(count):
        row: dict[sp.Symbol, sp.Expr] = {}
        for shift, (column, domain) in enumerate(columns.items()):
            fraction = sp.Rational((index + shift) % count + 1, count + 1) * sp.Rational(19, 20)
            row[column] = inside(domain.xreplace(row), fraction)
        rows.append(row)
    return rows


def _log_base_measure(log_kernel: sp.Expr, start: Family, spec: Spec) -> sp.Expr:
    """A fixed factor 1/(1 + unknown^2), where the likelihood does not die away as the unknown grows."""
    constants = sample_points({**spec.known, **start.hyper}, 1)[0] | spec.exact_values

    def far_out(symbol: sp.Symbol, value: sp.Expr) -> sp.Expr | None:
        point = dict(constants)
        for other, domain in start.unknown.items():
            point[other] = value if other == symbol else inside(domain.xreplace(point), sp.Rational(2, 5))
        return value_at(log_kernel, point)

    def lingers(symbol: sp.Symbol, side: sp.Expr) -> bool:
        """Whether it falls more slowly than the power -1.2."""
        far, farther = (far_out(symbol, side * sp.Rational(size)) for size in (1000.5, 4000.5))
        return far is not None and farther is not None and bool(farther - far > -1.2 * sp.log(4))

    sides = (
        (s, sp.sign(end)) for s, d in start.unknown.items() for end in (d.low, d.high) if end.is_infinite
    )
    return -sp.Add(*{sp.log(1 + symbol**2) for symbol, side in sides if lingers(symbol, side)})
