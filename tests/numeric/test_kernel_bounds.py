"""No kernel's error bound is ever smaller than its true error, and none is uselessly wide."""

from itertools import product

import numpy as np
import pytest
import sympy as sp
from flint import arb

from birdsall.derive.nodes import Indicator, Statistic
from birdsall.derive.records import Domain
from birdsall.numeric.compiled.calls import Pass
from birdsall.numeric.compiled.kernel.passes import SUSPECT
from birdsall.numeric.compiled.kernel.plan import COMPENSATED, FULL, PLAIN, WIDE
from birdsall.numeric.compiled.record import record_state
from birdsall.numeric.compiled.totals import state_of
from birdsall.numeric.formulas.balls import precision
from birdsall.numeric.primary.exact import ExactSums
from birdsall.numeric.primary.processor import Primary
from birdsall.numeric.primary.readout import Readout

x, y = sp.Symbol("x", positive=True), sp.Symbol("y", real=True)
ROWS = {x: Domain(sp.S.Zero, sp.oo), y: Domain(-sp.oo, sp.oo)}
COUNT = Statistic("n", sp.S.One)
ONE_BY_ONE = sp.Piecewise((x, x > y), (y / 7, True))

# Each term with its value in Arb's own functions. A third of x is an argument that already has an error.
COMMON = {
    x * y: lambda x, y: x * y,
    (x - y) ** 2: lambda x, y: (x - y) * (x - y),
    y / x: lambda x, y: y / x,
    sp.log(x): lambda x, y: x.log(),
    sp.log(x / 3 + y**2): lambda x, y: (x / 3 + y * y).log(),
    sp.log(x) ** 2: lambda x, y: x.log() * x.log(),
    sp.loggamma(x): lambda x, y: x.lgamma(),
    sp.exp(-x): lambda x, y: (-x).exp(),
    sp.cos(y): lambda x, y: y.cos(),
    sp.sqrt(x): lambda x, y: x.sqrt(),
}
RARE = {
    y * sp.log(1 + x): lambda x, y: y * x.log1p(),
    sp.loggamma(x / 3): lambda x, y: (x / 3).lgamma(),
    sp.exp(y / 3) - 1: lambda x, y: (y / 3).expm1(),
    sp.sin(y / 3): lambda x, y: (y / 3).sin(),
    sp.tanh(y): lambda x, y: y.tanh(),
    x ** sp.Rational(7, 5): lambda x, y: (x.log() * 7 / 5).exp(),
    sp.sqrt(x / 3): lambda x, y: (x / 3).sqrt(),
    1 / (x / 3 + y**2): lambda x, y: 1 / (x / 3 + y * y),
    abs(x / 3 - y): lambda x, y: abs(x / 3 - y),
    sp.Max(x / 3, y): lambda x, y: (x / 3).max(y),
    sp.Min(x / 3, y): lambda x, y: (x / 3).min(y),
    sp.log(sp.besseli(0, x)): lambda x, y: x.bessel_i(0, scaled=True).log() + x,
    Indicator(x > y): lambda x, y: arb(int(x > y)),
    ONE_BY_ONE: lambda x, y: x if x > y else y / 7,
}


def hard_rows(size, seed=0):
    """Ordinary rows, then rows near one, small counts, near ties, and the whole range of exponents."""
    rng = np.random.default_rng(seed)
    near_one = 1 + rng.normal(size=size) * 10 ** rng.uniform(-16, -1, size)
    scales = [rng.uniform(0.5, 30, size), near_one, rng.integers(1, 512, size), rng.exponential(size=size)]
    xs = np.concatenate([*scales, 10 ** rng.uniform(-15, 15, size), 10 ** rng.uniform(-323, 308, size)])
    ys = np.concatenate([rng.uniform(1, 9, size), rng.permutation(xs)[size:] * rng.choice([-1, 1], 5 * size)])
    ys[3 * size : 4 * size] = xs[3 * size : 4 * size] / 3
    return xs, ys


def sums_of(terms):
    return ExactSums([COUNT, *(Statistic(f"t{i}", term) for i, term in enumerate(terms))], ROWS, {})


def check_terms(terms, tier, size):
    sums, (xs, ys) = sums_of(terms), hard_rows(size)
    statistics = sums.statistics[1:]
    totals = Pass(sums, statistics, [xs[:, None], ys[:, None]], tier).totals()[0][..., 0]
    vouched = totals[:, -1] < np.inf
    assert vouched[:, :size].all()
    assert np.median(totals[:, -1, :size] / (1 + np.abs(totals[:, 0, :size])), axis=1).max() < 1e-12
    with precision(4400):
        for index, (term, exact) in enumerate(terms.items()):
            for row in np.flatnonzero(vouched[index]):
                (ball,) = state_of(totals[index : index + 1, :, row], statistics[:1]).values.values()
                with precision(400):
                    truth = exact(arb(xs[row]), arb(ys[row]))
                assert ball.overlaps(truth), (term, xs[row], ys[row], ball.str(40), truth.str(40))


@pytest.mark.parametrize("tier", [PLAIN, FULL], ids=["plain", "full"])
def test_common_terms_lie_within_their_bounds(tier):
    check_terms(COMMON, tier, 200)


@pytest.mark.slow
@pytest.mark.parametrize(
    "tier", [PLAIN, COMPENSATED, WIDE, FULL], ids=["plain", "compensated", "wide", "full"]
)
def test_all_terms_lie_within_their_bounds(tier):
    check_terms(COMMON, tier, 2000)
    check_terms(RARE, tier, 2000)


@pytest.mark.parametrize("tier", [PLAIN, COMPENSATED], ids=["plain", "compensated"])
def test_sums_with_logarithms_lie_within_their_bounds(tier):
    """Rows that repeat make the logarithm's errors add up, and ln x = -ln(1/x) hides them from the total."""
    sums = sums_of([sp.log(x), sp.log(x) ** 2, y * sp.log(x)])
    first = 10 ** np.random.default_rng(5).uniform(-300, 300, (300, 1))
    xs = np.hstack([first, 1 / first] * 3 + [np.ones_like(first)])
    columns = [xs, np.ones_like(xs)]
    totals = Pass(sums, sums.statistics[1:], columns, tier).totals()[0][..., 0]
    assert (totals[:, -1] < 1e-13 * (1 + np.log(first[:, 0]) ** 2)).all()
    for record, row in enumerate(xs):
        balls = state_of(totals[..., record], sums.statistics[1:]).values.values()
        with precision(300):
            logs = [arb(each).log() for each in row]
            truths = sum(logs), sum(each * each for each in logs), sum(logs)
        assert all(map(arb.contains, balls, truths)), row


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("column", [0, 1])
def test_a_value_that_is_not_finite_is_noticed_even_when_multiplied_by_zero(column, bad):
    sums = ExactSums([COUNT, Statistic("t", x * y)], dict.fromkeys(ROWS, ROWS[y]), {})
    columns = np.zeros((2, 5, 5))
    assert not Pass(sums, sums.statistics[1:], list(columns), PLAIN).totals()[1]
    np.fill_diagonal(columns[column], bad)
    totals, flags = Pass(sums, sums.statistics[1:], list(columns), PLAIN).totals()
    assert flags & SUSPECT and np.isnan(totals[0, -1]).all()


@pytest.mark.parametrize("dtype", ["f8", pytest.param("f4", marks=pytest.mark.slow), "i2"])
def test_every_row_of_every_record_is_added_once(dtype):
    sums, rng = sums_of([y]), np.random.default_rng(6)
    for records, length in product([1, 7, 8, 9, 383, 1025, 3001], [2, 3, 15, 32, 513]):
        ys = rng.integers(-999, 999, (records, length)).astype(dtype)
        columns = [np.broadcast_to(1.0, ys.shape), ys]
        totals = Pass(sums, sums.statistics[1:], columns, COMPENSATED).totals()[0]
        assert (totals[0, 0, :, 0] == ys.sum(axis=1, dtype="f8")).all(), (records, length)
        running = Pass(sums, sums.statistics[1:], columns, COMPENSATED, np.zeros((1, 3, records))).totals()[0]
        assert (running[0, 0] == ys.cumsum(axis=1, dtype="f8")).all(), (records, length)


@pytest.mark.parametrize(("tier", "bits"), [(COMPENSATED, 70), (FULL, 92)], ids=["compensated", "full"])
def test_long_sums_lie_within_their_bounds(tier, bits):
    sums, rng = sums_of([y, x * y, y**2, sp.log(x)]), np.random.default_rng(1)
    for offset, scale in ((0, 1), (1e12, 1), (0, 1e140), (1e-100, 1e-109)):
        columns = [np.abs(offset + scale * rng.normal(size=5003)), offset + scale * rng.normal(size=5003)]
        state, exact = record_state(sums, columns, tier), sums.add(sums.empty, columns)
        for statistic, ball in state.values.items():
            assert ball.overlaps(exact.values[statistic]), (statistic.term, offset, scale)
            assert 0 <= ball.rad() < 2.0 ** (7 - bits) * abs(ball), (statistic.term, offset, scale)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("term", "scale", "exact"),
    [(sp.log(1 + x), 1e-150, arb.log1p), (sp.log(sp.besseli(0, x)), 1e-3, lambda x: x.bessel_i(0).log())],
)
def test_a_sum_of_tiny_terms_keeps_its_own_digits(term, scale, exact):
    sums, xs = sums_of([term]), scale * np.random.default_rng(2).uniform(1, 2, 803)
    with precision(1000):
        truth = sum(exact(arb(each)) for each in xs)
    for state in (record_state(sums, [xs, xs], FULL), sums.add(sums.empty, [xs, xs])):
        ball = state.values[sums.statistics[1]]
        assert ball.overlaps(truth) and ball.rel_accuracy_bits() > 75


@pytest.mark.slow
@pytest.mark.parametrize("tolerance", [1e-10, 1e-11, 3e-12, 1e-12])
def test_changes_within_a_segment_keep_the_promise(tolerance):
    """Every rule for a change, in a formula whose terms cancel, at tolerances that leave it little room."""
    n, (u, v) = COUNT, (Statistic("u", x**2), Statistic("v", x * y))
    formula = 2 * n * sp.log(u / n) + 2 * sp.sqrt(n * (n + v)) - 2 * u - v * n / u + sp.loggamma(n + v) / n
    rng, primary = np.random.default_rng(3), Primary([n, u, v], ROWS, {}, compiled=True)
    xs, ys = rng.rayleigh(0.5**0.5, 300_000), rng.normal(size=300_000)
    head, tail = ({"x": xs[part], "y": ys[part]} for part in (slice(250_000), slice(250_000, None)))
    start = primary.add(primary.empty, head)
    running = Readout(primary, formula, {}, tolerance).running(tail, start)
    with precision(200):
        count, squares, products = (start.values[each] for each in (n, u, v))
        for step, (a, b) in enumerate(zip(map(arb, tail["x"]), map(arb, tail["y"]), strict=True)):
            count, squares, products = count + 1, squares + a * a, products + a * b
            if step % 37 == 0:
                truth = (
                    2 * count * (squares / count).log()
                    + 2 * (count * (count + products)).sqrt()
                    - 2 * squares
                )
                truth += (count + products).lgamma() / count - products * count / squares
                assert abs(truth - running[step]) <= tolerance * max(1, abs(float(truth))), step


@pytest.mark.slow
def test_a_state_is_fine_enough_to_be_merged_many_times():
    """With these rows alone the 1 hides the error in their scatter, but after merging it no longer does."""
    n, total, squares = COUNT, Statistic("t", y), Statistic("q", y**2 / 3)
    formula = n * sp.log(1 + 3 * squares - total**2 / n)
    data = {"x": 1.0, "y": 1e5 + 1e-6 * np.random.default_rng(4).normal(size=4000)}
    answers = []
    for compiled in (True, False):
        primary = Primary([n, total, squares], ROWS, {}, compiled, formula)
        state = primary.add(primary.empty, data)
        for _ in range(28):
            state = state.merge(state)
        answers.append(Readout(primary, formula, {}, 1e-10).at(state))
    assert answers[0] == pytest.approx(answers[1], rel=1e-10)
