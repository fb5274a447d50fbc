"""The logarithm of a product as a sum, and back."""

from collections import defaultdict
from collections.abc import Mapping

import sympy as sp

from birdsall.derive.algebra import rational
from birdsall.derive.algebra.signs import decide, sign_of
from birdsall.derive.nodes import Erfc, Indicator, LogSumExp, Statistic
from birdsall.derive.records import Domains
from birdsall.derive.shapes.nodes import LogDet, LogMultiGamma

MOST_TO_FACTOR = 40  # operations in a sum; SymPy's `factor` takes seconds on long ones
LONGEST_PLAIN_SUM = 12  # operations; a longer sum with an exponential term is taken as a mixture
LARGEST_MILD_POWER = 8  # a larger or symbolic one may underflow, as an exponential does


def split_log(expr: sp.Expr, domains: Domains) -> sp.Expr:
    """ln(expr) as a sum, for an expr that is not negative.

    Each factor becomes ln|factor|, which is always valid. The bars go where the sign is proved.

    >>> x, rate = sp.symbols("x rate", positive=True)
    >>> split_log(rate**2 * x * sp.exp(-rate * x), {})
    -rate*x + 2*log(rate) + log(x)
    """
    return _log_abs(sp.S(expr), domains, 1)


def log_abs(expr: sp.Expr, domains: Domains) -> sp.Expr:
    """ln|expr| as a sum."""
    return _log_abs(sp.S(expr), domains, 0)


def _log_abs(expr: sp.Expr, domains: Domains, sign: int, factored: bool = False) -> sp.Expr:
    """`sign` is that of the expression, or 0 if it is not yet known."""
    if expr.is_Number:
        return -sp.oo if expr == 0 else sp.log(abs(expr))
    if expr.is_Mul:
        signs = [sign_of(factor, domains) if sign else 0 for factor in expr.args]
        if sign and signs.count(0) == 1:  # the one doubtful factor has the sign that is left over
            signs[signs.index(0)] = sign * (-1) ** signs.count(-1)
        pairs = zip(expr.args, signs, strict=True)
        return sp.Add(*(_log_abs(factor, domains, own, factored) for factor, own in pairs))
    if expr.is_Pow:
        # Only a base that is not negative has real fractional powers, and an odd power keeps the sign.
        own = 1 if not expr.exp.is_integer else sign if expr.exp.is_odd else 0
        return expr.exp * _log_abs(expr.base, domains, own, factored)
    if isinstance(expr, sp.exp):
        return expr.args[0]
    if isinstance(expr, sp.Abs):
        return _log_abs(expr.args[0], domains, 0, factored)
    if isinstance(expr, sp.Piecewise):
        return _log_of_pieces(expr, domains, sign)
    if (gammas := _as_gammas(expr)) is not None:
        # At a negative argument loggamma is not real, so evaluation fails and gives no wrong number.
        return sp.Add(*(power * log_gamma(argument) for argument, power in gammas))
    sign = sign or sign_of(expr, domains)
    if expr.is_Add and sign and (tails := _as_tails(sign * expr)) is not None:
        return sp.log(tails)
    if expr.is_Add and not factored and (product := _as_product(expr)) is not None:
        return _log_abs(product, domains, sign, factored=True)
    if expr.is_Add and sign and _is_mixture(expr):
        weights = [sp.Integer(sign_of(term, domains)) for term in expr.args]
        if all(weights):
            return LogSumExp.of(
                (sign * weight, _log_abs(term, domains, weight))
                for weight, term in zip(weights, expr.args, strict=True)
            )
    return sp.log(sign * expr) if sign else sp.log(sp.Abs(expr))


def log_gamma(argument: sp.Expr) -> sp.Expr:
    """loggamma, kept from the duplication formula that SymPy applies to n/2 for a whole n.

    Nor may SymPy take Abs of a formula, which is slow and on a long one may never return.
    """
    if argument.is_number:
        return sp.loggamma(argument)
    has_real_term = any(term.is_Symbol and not term.is_rational for term in sp.Add.make_args(argument))
    if has_real_term or not argument.is_rational:  # the first test is far quicker
        return sp.loggamma(argument, evaluate=False)
    return sp.log(sp.gamma(argument))


def substituted(expr: sp.Expr, rule: Mapping[sp.Expr, sp.Expr]) -> sp.Expr:
    """`xreplace`, with each loggamma rebuilt by `log_gamma` and each power by `raised`."""
    if expr in rule:
        return sp.S(rule[expr])
    args = tuple(substituted(part, rule) for part in expr.args)
    if args == expr.args:
        return expr
    if isinstance(expr, sp.log) and args[0].is_Add and not args[0].is_number:
        return sp.log(*args, evaluate=False)  # SymPy would find nothing to do, and slowly
    if expr.is_Pow:
        return rational.raised(*args)
    return log_gamma(*args) if isinstance(expr, sp.loggamma) else expr.func(*args)


def _as_gammas(expr: sp.Expr) -> list[tuple[sp.Expr, int]] | None:
    if isinstance(expr, sp.gamma):
        return [(expr.args[0], 1)]
    if isinstance(expr, sp.factorial):
        return [(expr.args[0] + 1, 1)]
    if isinstance(expr, sp.binomial):
        top, bottom = expr.args
        return [(top + 1, 1), (bottom + 1, -1), (top - bottom + 1, -1)]
    if isinstance(expr, sp.beta):
        first, second = expr.args
        return [(first, 1), (second, 1), (first + second, -1)]
    return None


def _as_tails(expr: sp.Expr) -> sp.Expr | None:
    """erf(a) + erf(b) by the tails of the normal law, which do not cancel far from its mean."""
    terms = [term.as_coeff_Mul() for term in expr.args]
    inner = [sign * node.args[0] for sign, node in terms if isinstance(node, sp.erf) and abs(sign) == 1]
    if len(terms) == len(inner) == 2:
        half = sp.expand_mul((inner[0] + inner[1]) / 2)
        away = sp.Abs(sp.expand_mul((inner[0] - inner[1]) / 2))
        return Erfc(away - half) - Erfc(away + half)
    return None


def _is_mixture(expr: sp.Expr) -> bool:
    """A sum of densities, whose terms would underflow one by one."""
    if expr.has(sp.DiracDelta, sp.Piecewise):
        return True
    steep = [term for term in expr.args if term.has(sp.exp) or _has_steep_power(term)]
    return len(steep) > 1 or (len(steep) == 1 and sp.count_ops(expr) > LONGEST_PLAIN_SUM)


def _has_steep_power(expr: sp.Expr) -> bool:
    return any(not power.exp.is_Number or abs(power.exp) > LARGEST_MILD_POWER for power in expr.atoms(sp.Pow))


def _as_product(expr: sp.Expr) -> sp.Expr | None:
    """A sum as a product of simpler factors, if it is one."""
    if all(term.as_coeff_Mul()[1].is_Atom for term in expr.args):
        content, rest = expr.primitive()
        return None if content == 1 else sp.Mul(content, rest, evaluate=False)
    size = sp.count_ops(expr)
    if expr.has(sp.DiracDelta, sp.Piecewise) or (size > LONGEST_PLAIN_SUM and _is_mixture(expr)):
        return None
    product = sp.factor_terms(sp.together(expr)) if size <= 5 * MOST_TO_FACTOR else expr
    if size <= MOST_TO_FACTOR and not _has_steep_power(expr):
        # `factor` multiplies squares out, which is worth it only if it finds more factors.
        product = max(product, rational.factor(expr), key=_number_of_factors)
    return None if product.is_Add else product


def _number_of_factors(product: sp.Expr) -> int:
    parts = (factor.as_base_exp() for factor in sp.Mul.make_args(product) if not factor.is_Number)
    return sum(abs(int(power)) if power.is_Integer else 1 for _, power in parts)


def _log_of_pieces(expr: sp.Piecewise, domains: Domains, sign: int) -> sp.Expr:
    total, earlier = sp.S.Zero, sp.false
    pieces = [(piece.expr, piece.cond) for piece in expr.args]
    for value, condition in [*pieces, (sp.S.Zero, sp.true)]:
        here = decide(sp.And(condition, sp.Not(earlier)).to_nnf(), domains)
        earlier = sp.Or(earlier, condition)
        if here == sp.false:
            continue
        if value == 0:
            total += sp.log(Indicator(sp.Not(here).to_nnf()))
        else:
            total += Indicator(here) * _log_abs(value, domains, sign)
    return total


def resplit(expr: sp.Expr, domains: Domains) -> sp.Expr:
    """Every logarithm in the expression split, as is needed after a substitution."""
    return expr.replace(sp.log, lambda argument: split_log(argument, domains))


def by_logs(expr: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """The expression as {logarithm: its coefficient}, with what remains under the key 1."""
    groups: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    waiting = list(sp.Add.make_args(expr))
    while waiting:
        term = waiting.pop()
        factors = sp.Mul.make_args(term)
        sums = [part for part in factors if part.is_Add and any(map(_is_log, sp.preorder_traversal(part)))]
        logs = [part for part in factors if _is_log(part)]
        if len(sums) == 1 and not logs:
            rest = sp.Mul(*(part for part in factors if part is not sums[0]))
            waiting += [rest * part for part in sums[0].args]
        elif len(logs) == 1:
            groups[logs[0]] += sp.Mul(*(part for part in factors if part is not logs[0]))
        else:
            groups[sp.S.One] += term
    return {key: value for key, value in groups.items() if value != 0}


def _is_log(expr: sp.Basic) -> bool:
    return isinstance(expr, (sp.log, sp.loggamma, LogDet, LogMultiGamma))


def tidy(expr: sp.Expr) -> sp.Expr:
    """Each logarithm once, as a textbook writes it, with ln 2 + ln pi as ln(2 pi)."""
    groups = {key: sp.expand_mul(value) for key, value in by_logs(expr).items()}
    of_integers = [key for key in groups if isinstance(key, sp.log) and key.args[0].is_Integer]
    for key in sorted((key for key in of_integers if 1 < key.args[0] < 2**64), reverse=True):
        root, power = sp.perfect_power(key.args[0]) or (0, 0)
        if sp.log(root) in groups:  # ln 4 joins ln 2
            groups[sp.log(root)] += sp.expand_mul(power * groups.pop(key))
    numbers: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.One)
    total = sp.S.Zero
    for key, value in groups.items():
        if isinstance(key, sp.log) and key.is_number:
            numbers[value] *= key.args[0]
        else:
            total += _gathered(value) if key == 1 else key * value
    return total + sp.Add(*(value * sp.log(number) for value, number in numbers.items()))


def _gathered(expr: sp.Expr) -> sp.Expr:
    """k*S - S as (k - 1)*S, for each statistic S but the count."""
    sums = [item for item in expr.free_symbols if isinstance(item, Statistic) and item.term != 1]
    groups: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for term in sp.Add.make_args(expr):
        constant, varying = term.as_independent(*sums, as_Add=False) if sums else (term, sp.S.One)
        groups[varying] += constant
    return sp.Add(*(varying * constant for varying, constant in groups.items()))


def unlog(expr: sp.Expr) -> sp.Expr:
    """exp(expr) as a product of powers: the inverse of `split_log`."""
    product, exponent = sp.S.One, sp.S.Zero
    for key, value in by_logs(expr).items():
        if isinstance(key, sp.log) and not value.has(sp.log):
            product *= rational.raised(key.args[0], value)
        elif isinstance(key, sp.loggamma):
            product *= sp.gamma(key.args[0]) ** value
        else:
            exponent += key * value
    sums = [term for term in sp.Add.make_args(exponent) if isinstance(term, LogSumExp)]
    for node in sums:
        product *= sp.Add(*(weight * unlog(log) for weight, log in node.pairs))
    return product * sp.exp(exponent - sp.Add(*sums))
