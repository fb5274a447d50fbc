"""One more row changes a matrix by rank one, so its inverse and determinant need not be found again."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from birdsall.derive.algebra.logs import by_logs, resplit, split_log, tidy
from birdsall.derive.algebra.rational import cancel, factor
from birdsall.derive.algebra.separate import joined
from birdsall.derive.algebra.zero import normal_form
from birdsall.derive.integrals.integrate import log_integral
from birdsall.derive.nodes import Statistic
from birdsall.derive.records import Derivation, Domains, Formulas, Ratio, Spec
from birdsall.derive.shapes import nodes
from birdsall.derive.shapes.domains import as_symbols, has_sign
from birdsall.derive.shapes.equations import is_definite
from birdsall.derive.shapes.notation.arithmetic import adjoint
from birdsall.derive.shapes.stages.integrals import NoRule, without_arrays
from birdsall.derive.shapes.stages.moments import spread
from birdsall.derive.shapes.words import Word, canonical, order, sum_expr, turned, word_expr, words

MOST_LEMMAS = 4
MOST_TO_FACTOR = 400  # operations


def ready_to_compute(formulas: Formulas, spec: Spec) -> Formulas:
    """The formulas with no matrix that is factored afresh for each row or each value of a scalar unknown."""
    determinants = {node: canonical(node) for node in formulas.log_posterior.atoms(nodes.LogDet)}
    return replace(
        formulas,
        log_posterior=formulas.log_posterior.xreplace(determinants),
        log_predictive=_predictive(formulas, spec),
    )


def _predictive(formulas: Formulas, spec: Spec) -> sp.Expr:
    """The predictive as a textbook has it: Student's t for a regression, a ratio of counts for a category."""
    domains = {**spec.domains, **spec.hyper_after(formulas.after)}
    if (normal := _linear_normal(formulas, spec, domains)) is not None:
        return normal
    expr, columns = canonical(formulas.log_predictive), spec.columns
    for _ in range(MOST_LEMMAS):
        found = ((node, _rank_one(node.args[0], columns, domains)) for node in expr.atoms(nodes.Inverse))
        rule = {node: _sherman_morrison(*parts) for node, parts in found if parts}
        if not rule:
            break
        expr = canonical(expr.xreplace(rule))
    determinants = {}
    for node in expr.atoms(nodes.LogDet):
        if parts := _rank_one(node.args[0], columns, domains):
            determinants[node] = canonical(nodes.LogDet(parts[0])) + sp.log(_growth(*parts))
    logs = {
        log: _log_of_sum(log.args[0], columns, domains)
        for log in expr.atoms(sp.log)
        if nodes.loose(log, nodes.Trace)
    }
    expr = nodes.replace_loose(expr, logs | determinants)
    if expr.has(nodes.Pick):  # ln Gamma(a + 1) - ln Gamma(a) is ln a
        plain, scalars, back = as_symbols(expr, domains)
        expr = normal_form(plain, scalars).xreplace(back)
    groups = by_logs(expr)
    rest = groups.pop(sp.S.One, sp.S.Zero)  # an exponent, which is a square once it is put together
    is_rational = not rest.has(nodes.Total, sp.Function) and sp.count_ops(rest) < MOST_TO_FACTOR
    return tidy(joined(groups)) + (_factored(rest, domains) if is_rational else rest)


def _linear_normal(formulas: Formulas, spec: Spec, domains: Domains) -> sp.Expr | None:
    """A normal vector whose mean is Hβ + c, with β normal, is normal: the two covariances add."""
    sides = ((split_log(spec.density, domains), spec.observed), (formulas.log_posterior, spec.unknown))
    axes = [[len(domain.shape) for domain in over.values()] for _, over in sides]
    if not spec.normalised or axes != [[1], [1]]:
        return None
    try:
        ((row,), (unknown,)) = (without_arrays(log, over, domains, log_integral)[2] for log, over in sides)
    except (NoRule, ValueError):
        return None
    if any(law.rule != "Gaussian" or nodes.is_complex(law.variable) for law in (row, unknown)):
        return None
    beta, size, mean = unknown.variable, row.variable.shape[0], canonical(row.parameters["mean"])
    slope = sum_expr({word[:-1]: scale for word, scale in words(mean).items() if word[-1].base == beta}, size)
    noise, own = (scale * rows for scale, rows, _ in map(spread, (row, unknown)))
    if slope == 0 or sp.Tuple(slope, noise, canonical(mean - nodes.Product(slope, beta))).has(beta):
        return None
    covariance = canonical(noise + nodes.Product(slope, own, nodes.Transpose(slope)))
    gap = canonical(row.variable - mean.xreplace({beta: unknown.parameters["mean"]}))
    square = nodes.Trace(nodes.Product(nodes.Transpose(gap), nodes.Inverse(covariance), gap))
    return -square / 2 - nodes.LogDet(covariance) / 2 - size * sp.log(2 * sp.pi) / 2


def _rank_one(a: sp.Expr, columns: Domains, domains: Domains) -> tuple[sp.Expr, sp.Expr, sp.Expr] | None:
    """(A, c, w), if the matrix is A + c wwᴴ with A positive definite and w holding the row."""
    size, base, outer = nodes.shape_of(a)[0], {}, {}
    for word, scale in words(a).items():
        cut = next((place + 1 for place, letter in enumerate(word) if letter.shape[1] == 1), None)
        if cut is None:
            base[word] = scale
        else:
            outer[word[:cut], turned(word[cut:], True, True)] = scale
    vectors: list[Word] = sorted({vector for pair in outer for vector in pair}, key=order)
    pivot = next((v for v in vectors if (v, v) in outer and word_expr(v, size).has(*columns)), None)
    if pivot is None or not base or not is_definite(sum_expr(base, size), has_sign(domains)):
        return None
    scale = _factored(outer[pivot, pivot], domains)
    gaps = (
        outer.get((u, v), 0) * scale - outer.get((u, pivot), 0) * outer.get((pivot, v), 0)
        for u in vectors
        for v in vectors
    )
    if scale == 0 or sum_expr(base, size).has(*columns) or any(_factored(gap, domains) != 0 for gap in gaps):
        return None
    vector = sum_expr({v: _factored(outer.get((v, pivot), 0) / scale, domains) for v in vectors}, size)
    return sum_expr(base, size), scale, vector


def _growth(base: sp.Expr, scale: sp.Expr, vector: sp.Expr) -> sp.Expr:
    return 1 + scale * nodes.Trace(nodes.Product(adjoint(vector), nodes.Inverse(base), vector))


def _sherman_morrison(base: sp.Expr, scale: sp.Expr, vector: sp.Expr) -> sp.Expr:
    inverse = nodes.Inverse(base)
    change = nodes.Product(inverse, vector, adjoint(vector), inverse)
    return inverse - scale / _growth(base, scale, vector) * change


def _log_of_sum(argument: sp.Expr, columns: Domains, domains: Domains) -> sp.Expr:
    """ln(b + change) as ln b + ln(1 + change/b), so that the large multiple of ln b cancels exactly."""
    base = sp.Add(*(term for term in sp.Add.make_args(argument) if not term.has(nodes.Node, *columns)))
    if base == argument or not base.is_positive:
        return sp.log(argument)
    return sp.log(base) + sp.log(1 + _factored(argument - base, domains) / base)


def _factored(expr: sp.Expr, domains: Domains) -> sp.Expr:
    plain, _, back = as_symbols(sp.S(expr), domains)
    lowest = cancel(sp.expand(plain) if plain.has(sp.I) else plain)
    return (lowest if lowest.has(sp.I) else factor(lowest)).xreplace(back)


def increment_of(ratio: Ratio, signal: Derivation, noise: Derivation) -> sp.Expr | None:
    """What one more row adds to ln l: the ratio of the predictives, if the ratio's own statistics give it."""
    sides = []
    for side, names in ((signal, ratio.signal_names), (noise, ratio.noise_names)):
        assert side.formulas is not None
        predictive = side.formulas.inline(side.formulas.log_predictive)
        if not nodes.has_arrays(predictive):
            predictive = resplit(predictive, side.spec.domains)
            logs = {
                log: _log_of_sum(log.args[0], side.spec.columns, side.spec.domains)
                for log in predictive.atoms(sp.log)
            }
            predictive = tidy(predictive.xreplace(logs))
        sides.append(predictive.xreplace(names))
    gap = sides[0] - sides[1]
    only_sums = all(item.reduction == "sum" for item in ratio.statistics)
    is_plain = only_sums and not ratio.log_lr.has(sp.Piecewise)
    return gap if is_plain and gap.atoms(Statistic) <= set(ratio.statistics) else None
