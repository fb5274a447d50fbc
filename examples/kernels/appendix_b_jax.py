# A Bayesian kernel written by birdsall (export format 1). Do not edit it.
#
# Rebuild with: birdsall generate examples/appendix-b-signal.toml --against examples/appendix-b-noise.toml --target jax -o examples/kernels/appendix_b_jax.py
#
# Signal: appendix-b-signal
#   sha256    aa661a460e7719e4b7bc7b07e940cc438dc1bea6841d9d2f2257a436e42bc5bf
#   density   psi^2*x*exp(-psi*x)
#   prior     b_1^a_1*psi^(a_1 - 1)*exp(-b_1*psi)/gamma(a_1)
#   unknown   psi in (0, oo)
#
# Noise: appendix-b-noise
#   sha256    82d8f71cefbb8199121ead4ecfdf5ecb95917a569b4a511c4dd1ca1882d31679
#   density   eta*exp(-eta*x)
#   prior     b_0^a_0*eta^(a_0 - 1)*exp(-b_0*eta)/gamma(a_0)
#   unknown   eta in (0, oo)
#
# Columns: x in (0, oo)
# Constants: a_1 in (0, oo), b_1 in (0, oo), a_0 in (0, oo), b_0 in (0, oo)
# State: n (rows), sum_x = Σx, sum_log_x = Σlog(x)
#
# Formulas
#   a_1_n = a_1 + 2*n
#   b_1_n = b_1 + Σx
#   a_0_n = a_0 + n
#   b_0_n = b_0 + Σx
#   log_lr = a_0_n*log(b_0_n) - a_0*log(b_0) + a_1*log(b_1) - a_1_n*log(b_1_n) + loggamma(a_0) -
#       loggamma(a_0_n) - loggamma(a_1) + loggamma(a_1_n) + Σlog(x)
#   log_evidence_signal = a_1*log(b_1) - a_1_n*log(b_1_n) - loggamma(a_1) + loggamma(a_1_n) + Σlog(x)
#   log_predictive_signal = a_1_n*log(b_1_n) + (-a_1_n - 2)*log(b_1_n + x) + log(x) - loggamma(a_1_n)
#       + loggamma(a_1_n + 2)
#   log_evidence_noise = a_0*log(b_0) - a_0_n*log(b_0_n) - loggamma(a_0) + loggamma(a_0_n)
#   log_predictive_noise = a_0_n*log(b_0_n) + (-a_0_n - 1)*log(b_0_n + x) - loggamma(a_0_n) +
#       loggamma(a_0_n + 1)
#
# Use
#   state = accumulate(EMPTY, x)   # the last axis is time; others are separate records
#   value, error = log_lr(state)
#   Each function also takes constants=Constants(...), in place of the model's values.
#   All of it works under jit and vmap; take grad of a result's .value. Importing it turns on float64.
#   A row or a constant outside its domain makes the results NaN.
#   Run this file to test it against the vectors at its end.
#
# Each result is a float64 value with a bound on its absolute error. There is no higher precision to
# fall back on, so compare the bound with what you need: it grows where terms cancel, and is infinite
# where nothing is known. The state holds the statistics in compensated sums, apart from the prior.

# fmt: off
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy import special

jax.config.update("jax_enable_x64", True)


class Bounded(NamedTuple):
    """A value, and a bound on its absolute error."""

    value: Any
    error: Any

    def __add__(self, other): return add(self, other)
    def __radd__(self, other): return add(other, self)
    def __sub__(self, other): return sub(self, other)
    def __rsub__(self, other): return sub(other, self)
    def __mul__(self, other): return mul(self, other)
    def __rmul__(self, other): return mul(other, self)
    def __truediv__(self, other): return div(self, other)
    def __rtruediv__(self, other): return div(other, self)
    def __neg__(self): return neg(self)
    def __float__(self): return float(self.value)


class Total(NamedTuple):
    """A statistic: it lies within `error` of value + low."""

    value: Any
    low: Any = 0.0
    error: Any = 0.0


class Constants(NamedTuple):
    """Known constants and the hyperparameters of the prior."""

    a_1: Any = 2.5
    b_1: Any = 1.5
    a_0: Any = 3.0
    b_0: Any = 2.0


class State(NamedTuple):
    """All that must be kept of a record."""

    n: Total
    sum_x: Total
    sum_log_x: Total


class Hyper(NamedTuple):
    """The hyperparameters of the posterior."""

    a_1: Bounded
    b_1: Bounded
    a_0: Bounded
    b_0: Bounded


DEFAULTS = Constants()
EMPTY = State(Total(0.0), Total(0.0), Total(0.0))


def accumulate(state, x, constants=DEFAULTS):
    """The state after more rows. The last axis of a column is time."""
    valid = checked(valid_constants(constants), "constants") & checked(valid_row(x, constants), "row")
    x = exact(x)
    rows = State(
        over_rows(_sum, EMPTY.n, valid, 1),
        over_rows(_sum, EMPTY.sum_x, valid, x),
        over_rows(_sum, EMPTY.sum_log_x, valid, log(x)),
    )
    return merge(state, rows)


def merge(first, second):
    """The state of two records together."""
    return State(
        _sum(first.n, second.n),
        _sum(first.sum_x, second.sum_x),
        _sum(first.sum_log_x, second.sum_log_x),
    )


def update(state, constants=DEFAULTS):
    """The hyperparameters after the record."""
    valid = checked(valid_constants(constants), "constants") & ~jnp.isnan(state.n.value)
    a_1 = exact(constants.a_1)
    b_1 = exact(constants.b_1)
    a_0 = exact(constants.a_0)
    b_0 = exact(constants.b_0)
    n = read(state.n)
    sum_x = read(state.sum_x)
    a_1_n = a_1 + 2 * n
    b_1_n = b_1 + sum_x
    a_0_n = a_0 + n
    b_0_n = b_0 + sum_x
    return Hyper(finish(valid, a_1_n), finish(valid, b_1_n), finish(valid, a_0_n), finish(valid, b_0_n))


def log_lr(state, constants=DEFAULTS):
    """ln l, the log likelihood ratio of signal to noise."""
    valid = checked(valid_constants(constants), "constants") & ~jnp.isnan(state.n.value)
    a_1 = exact(constants.a_1)
    b_1 = exact(constants.b_1)
    a_0 = exact(constants.a_0)
    b_0 = exact(constants.b_0)
    n = read(state.n)
    sum_x = read(state.sum_x)
    sum_log_x = read(state.sum_log_x)
    t1 = 2 * n
    a_1_n = a_1 + t1
    b_1_n = b_1 + sum_x
    a_0_n = a_0 + n
    b_0_n = b_0 + sum_x
    value = stirling(a_0) - stirling(a_1) + a_0 * log1p(sum_x / b_0)
    value = value + (a_1 - 0.5) * log1p(t1 / a_1)
    value = value + n * log(b_0_n)
    value = value + 2 * (log(a_1_n) - 1) * n
    value = value + sum_log_x
    value = value + stirling(a_1_n)
    value = value - stirling(a_0_n)
    value = value - a_1 * log1p(sum_x / b_1)
    value = value - (log(a_0_n) - 1) * n
    value = value - (a_0 - 0.5) * log1p(n / a_0)
    value = value - t1 * log(b_1_n)
    return finish(valid, value)


def log_evidence_signal(state, constants=DEFAULTS):
    """ln f(X), the log evidence, under signal."""
    valid = checked(valid_constants(constants), "constants") & ~jnp.isnan(state.n.value)
    a_1 = exact(constants.a_1)
    b_1 = exact(constants.b_1)
    n = read(state.n)
    sum_x = read(state.sum_x)
    sum_log_x = read(state.sum_log_x)
    t1 = 2 * n
    a_1_n = a_1 + t1
    b_1_n = b_1 + sum_x
    value = (a_1 - 0.5) * log1p(t1 / a_1) - stirling(a_1) + 2 * (log(a_1_n) - 1) * n
    value = value + sum_log_x
    value = value + stirling(a_1_n)
    value = value - a_1 * log1p(sum_x / b_1)
    value = value - t1 * log(b_1_n)
    return finish(valid, value)


def log_predictive_signal(state, x, constants=DEFAULTS):
    """ln f(row | X), the log predictive of one more row, under signal."""
    valid = checked(valid_constants(constants), "constants") & ~jnp.isnan(state.n.value)
    valid = valid & checked(valid_covariates(x, constants), "row")
    a_1 = exact(constants.a_1)
    b_1 = exact(constants.b_1)
    n = read(state.n)
    sum_x = read(state.sum_x)
    x = exact(x)
    a_1_n = a_1 + 2 * n
    b_1_n = b_1 + sum_x
    t1 = a_1_n + 2
    value = 2 * log(t1) + (a_1_n - 0.5) * log1p(2 / a_1_n) + log(x) + stirling(t1)
    value = value - stirling(a_1_n)
    value = value - 2 * log(b_1_n + x)
    value = value - a_1_n * log1p(x / b_1_n)
    value = value - 2
    result = only_where(valid_row(x, constants), value, -jnp.inf)
    return finish(valid, result)


def log_evidence_noise(state, constants=DEFAULTS):
    """ln f(X), the log evidence, under noise."""
    valid = checked(valid_constants(constants), "constants") & ~jnp.isnan(state.n.value)
    a_0 = exact(constants.a_0)
    b_0 = exact(constants.b_0)
    n = read(state.n)
    sum_x = read(state.sum_x)
    a_0_n = a_0 + n
    b_0_n = b_0 + sum_x
    value = (log(a_0_n) - 1) * n - stirling(a_0) + (a_0 - 0.5) * log1p(n / a_0)
    value = value + stirling(a_0_n)
    value = value - a_0 * log1p(sum_x / b_0)
    value = value - n * log(b_0_n)
    return finish(valid, value)


def log_predictive_noise(state, x, constants=DEFAULTS):
    """ln f(row | X), the log predictive of one more row, under noise."""
    valid = checked(valid_constants(constants), "constants") & ~jnp.isnan(state.n.value)
    valid = valid & checked(valid_covariates(x, constants), "row")
    a_0 = exact(constants.a_0)
    b_0 = exact(constants.b_0)
    n = read(state.n)
    sum_x = read(state.sum_x)
    x = exact(x)
    a_0_n = a_0 + n
    b_0_n = b_0 + sum_x
    value = (a_0_n - 0.5) * log1p(1 / a_0_n) + log1p(a_0_n) + stirling(a_0_n + 1)
    value = value - log(b_0_n + x)
    value = value - stirling(a_0_n)
    value = value - a_0_n * log1p(x / b_0_n)
    value = value - 1
    result = only_where(valid_row(x, constants), value, -jnp.inf)
    return finish(valid, result)


def valid_constants(constants=DEFAULTS):
    return (
        (constants.a_1 > 0)
        & (constants.a_1 < jnp.inf)
        & (constants.b_1 > 0)
        & (constants.b_1 < jnp.inf)
        & (constants.a_0 > 0)
        & (constants.a_0 < jnp.inf)
        & (constants.b_0 > 0)
        & (constants.b_0 < jnp.inf)
    )


def valid_row(x, constants=DEFAULTS):
    x = exact(x).value
    return (x > 0) & (x < jnp.inf)


def valid_covariates(x, constants=DEFAULTS):
    x = exact(x).value
    return (x <= jnp.inf)


# Arithmetic that carries a bound on its error. U is the relative error of one rounding.
U = 1.1102230246251565e-16
TINY = 2.2250738585072014e-308
SLACK = 1.0000000009313226


def exact(x):
    return x if isinstance(x, Bounded) else Bounded(jnp.asarray(x, dtype=jnp.float64), 0.0)


def read(total):
    return Bounded(jnp.asarray(total.value, dtype=jnp.float64), total.error + jnp.abs(total.low))


def finish(valid, x):
    """The result as it is handed out: a bound that is not a number becomes infinite."""
    value, error = only_where(valid, x, jnp.nan)
    error = jnp.where(jnp.isnan(value) | jnp.isnan(error), jnp.inf, error * SLACK)
    return Bounded(jnp.broadcast_to(value, error.shape)[()], error[()])


def only_where(valid, x, otherwise):
    value, error = exact(x)
    return Bounded(jnp.where(valid, value, otherwise), jnp.where(valid, error, 0.0))


def _two_sum(a, b):
    """a + b, and exactly what its rounding lost."""
    total = a + b
    part = total - a
    return total, jnp.where(jnp.isfinite(total), (a - (total - part)) + (b - part), 0.0)


def _sum(first, second):
    high, lost = _two_sum(first.value, second.value)
    rounding = 2 * U * (jnp.abs(first.low) + jnp.abs(second.low) + jnp.abs(lost))
    error = (first.error + second.error + rounding) * (1 + 8 * U)
    return Total(*_two_sum(high, first.low + second.low + lost), error)


def over_rows(combine, empty, valid, term):
    """Combine a term along the last axis, half against half. An invalid row makes it NaN."""
    value, error = only_where(valid, term, jnp.nan)
    parts = Total(*jnp.broadcast_arrays(jnp.atleast_1d(value), 0.0, error))
    while (size := parts.value.shape[-1]) != 1:
        half = max(1, (size + 1) // 2)
        shape = (*parts.value.shape[:-1], 2 * half - size)
        even = [jnp.append(part, jnp.full(shape, fill), axis=-1) for part, fill in zip(parts, empty, strict=True)]
        parts = combine(Total(*(part[..., :half] for part in even)), Total(*(part[..., half:] for part in even)))
    return Total(*(part[..., 0] for part in parts))


def checked(valid, what):
    """Traced code cannot raise an error, so whatever depends on an invalid input is NaN."""
    return valid


def add(x, y):
    a, ea = exact(x)
    b, eb = exact(y)
    r = a + b
    return Bounded(r, ea + eb + U * jnp.abs(r) + jnp.where(jnp.abs(a) == jnp.abs(b), 0.0, TINY))


def sub(x, y):
    a, ea = exact(x)
    b, eb = exact(y)
    r = a - b
    return Bounded(r, ea + eb + U * jnp.abs(r) + jnp.where(jnp.abs(a) == jnp.abs(b), 0.0, TINY))


def neg(x):
    a, ea = exact(x)
    r = -a
    return Bounded(r, ea)


def mul(x, y):
    a, ea = exact(x)
    b, eb = exact(y)
    r = a * b
    return Bounded(r, (jnp.abs(a) + ea) * eb + jnp.abs(b) * ea + U * jnp.abs(r) + TINY)


def div(x, y):
    a, ea = exact(x)
    b, eb = exact(y)
    r = a / b
    error = (
        ea / _least(jnp.abs(b), eb) + jnp.abs(r) * (eb / _least(jnp.abs(b), eb)) + U * jnp.abs(r) + TINY
    )
    return Bounded(r, error)


def log(x):
    a, ea = exact(x)
    r = jnp.log(a)
    return Bounded(r, ea / _least(a, ea) + 4 * U * jnp.abs(r))


def log1p(x):
    a, ea = exact(x)
    r = jnp.log1p(a)
    error = (
        ea / _least(1 + a, ea) + 8 * U * jnp.abs(r) + TINY + jnp.where(a < -0.25, 512 * U * jnp.abs(r),
        0.0)
    )
    return Bounded(r, error)


def stirling(x):
    a, ea = exact(x)
    r = _stirling(a)
    error = (
        ea / _least(a, ea) / jnp.maximum(2.0, 12 * _least(a, ea)) + U * jnp.where(a < 10, 256 + 16 *
        jnp.abs(r), 1.0) + jnp.where(a < 10, 512 * U, 0.0)
    )
    return Bounded(r, error)


def _least(x, e):
    return jnp.maximum(x - 2 * e, 0.0)


def _stirling(x):
    """lgamma(x) less (x - 1/2) ln x - x + ln(2 pi)/2."""
    small, large = jnp.where(x < 10, x, 1.0), jnp.where(x < 10, 10.0, x)
    series = 0.0
    for term in (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12):
        series = series / large / large + term
    direct = special.gammaln(small) - (small - 0.5) * jnp.log(small) + small - 0.9189385332046728
    return jnp.where(x < 10, direct, series / large)


# (columns, one more row, results), computed by mpmath from the model's own density and prior.
TEST_VECTORS = [
    (
        [[1.739, 2.011, 2.118, 2.55, 3.935, 1.379, 2.799]],
        [1.85],
        {
            "log_lr": 2.952576041076906,
            "log_evidence_signal": -12.05375217154045,
            "log_predictive_signal": -1.3103701517916382,
            "log_evidence_noise": -15.006328212617358,
            "log_predictive_noise": -1.6635988905339034,
            "update.a_1": 16.5,
            "update.b_1": 18.031,
            "update.a_0": 10.0,
            "update.b_0": 18.531,
        },
    ),
    (
        [[3.629, 3.637, 1.868, 2.454, 2.622, 2.744, 3.481]],
        [2.889],
        {
            "log_lr": 3.294834331082092,
            "log_evidence_signal": -13.623266221996015,
            "log_predictive_signal": -1.738652147682436,
            "log_evidence_noise": -16.918100553078105,
            "log_predictive_noise": -2.1404707022271685,
            "update.a_1": 16.5,
            "update.b_1": 21.935,
            "update.a_0": 10.0,
            "update.b_0": 22.435,
        },
    ),
    (
        [[0.5, 3.0, 2.0, 2.0, 0.5, 3.0, 0.5]],
        [0.5],
        {
            "log_lr": 1.0279224267417018,
            "log_evidence_signal": -10.810852586500776,
            "log_predictive_signal": -0.8556807013296855,
            "log_evidence_noise": -11.838775013242477,
            "log_predictive_noise": -0.7001486783299614,
            "update.a_1": 16.5,
            "update.b_1": 13.0,
            "update.a_0": 10.0,
            "update.b_0": 13.5,
        },
    ),
]


def _results(columns, row):
    half = columns.shape[-1] // 2
    state = merge(accumulate(EMPTY, *columns[:, :half]), accumulate(EMPTY, *columns[:, half:]))
    hyper = update(state)
    return {
        "log_lr": log_lr(state),
        "log_evidence_signal": log_evidence_signal(state),
        "log_predictive_signal": log_predictive_signal(state, *row),
        "log_evidence_noise": log_evidence_noise(state),
        "log_predictive_noise": log_predictive_noise(state, *row),
        "update.a_1": hyper.a_1,
        "update.b_1": hyper.b_1,
        "update.a_0": hyper.a_0,
        "update.b_0": hyper.b_0,
    }


def self_test():
    """Print each result beside mpmath's, and return whether all lie within their bounds."""
    compute, passed = jax.jit(_results), True
    for columns, row, expected in TEST_VECTORS:
        results = compute(jnp.asarray(columns), row)
        for name, wanted in expected.items():
            value, error = map(float, results[name])
            good = value == wanted or abs(value - wanted) <= error + 2 * U * abs(wanted) < jnp.inf
            print("ok" if good else "FAILED", name, value, error, wanted)
            passed = passed and good
    return passed


if __name__ == "__main__":
    raise SystemExit(0 if self_test() else 1)
