"""A formula measured from one point keeps its bound at any other, and keeps the digits that float64 loses."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy as sp
from flint import arb

from birdsall import Model
from birdsall.numeric.formulas import evaluate as module
from birdsall.numeric.formulas.differences import CHANGES, Differences, a, da
from birdsall.numeric.formulas.evaluate import evaluate
from birdsall.numeric.formulas.program import Instruction, Program

COUNT = 12
IN_MPMATH = {
    "add": lambda x, y: x + y,
    "sub": lambda x, y: x - y,
    "neg": lambda x: -x,
    "mul": lambda x, y: x * y,
    "times": lambda x, y: x * y,
    "div": lambda x, y: x / y,
    "sqrt": mpmath.sqrt,
    "exp": mpmath.exp,
    "log": mpmath.log,
    "log1p": mpmath.log1p,
    "abs": abs,
    "loggamma": mpmath.loggamma,
    "tanh": mpmath.tanh,  # these two have no row, and are simply computed again
    "max": lambda x, y: max(x, y),
}


def change_in(op, arity):
    """op(x, y) - op(u, v). Only x and y will move, from u and v, so the change alone is left."""
    inputs = [Instruction("input", value=place) for place in range(2 * arity)]
    calls = [Instruction(op, tuple(range(start, start + arity))) for start in (0, arity)]
    return Program((*inputs, *calls, Instruction("sub", (2 * arity, 2 * arity + 1))), (2 * arity + 2,))


def results(op):
    """(error, bound, true change) for steps that are tiny, large or across zero, and of exact or doubtful size."""
    rng, function = np.random.default_rng(0), IN_MPMATH[op]
    arity = 2 if op in ("add", "sub", "mul", "times", "div", "max") else 1
    for _ in range(40):
        start = 10.0 ** (rng.choice([1, 2, 12], arity) * rng.uniform(-1, 1, arity)) * rng.choice(
            [1, 1, -1], arity
        )
        ends = start[:, None] * (1 + rng.uniform(-3, 3, (arity, COUNT)) * 10.0 ** -rng.integers(0, 12, COUNT))
        doubts = abs(ends) * rng.choice([0, 0, 1e-13, 1e-4], COUNT)
        near = Differences(change_in(op, arity), [*start, *start])
        values, bounds = near(dict(enumerate(zip(ends, doubts, strict=True))))
        for i in np.flatnonzero(np.isfinite(bounds)):
            with mpmath.workdps(80):
                offsets = doubts[:, i] * rng.choice([-1, 1], arity)
                true = function(*map(mpmath.fadd, ends[:, i], offsets)) - function(*map(mpmath.mpf, start))
                yield abs(true - values[i]), bounds[i], abs(true)


@pytest.mark.parametrize("op", [*CHANGES, "tanh", "max"])
def test_no_bound_is_smaller_than_the_true_error(op):
    found = list(results(op))
    assert len(found) > 200
    assert [row for row in found if not row[0] <= row[1]] == []


def test_a_false_row_is_caught(monkeypatch):
    monkeypatch.setitem(CHANGES, "log", da / a)
    assert any(error > bound for error, bound, _ in results("log"))


@pytest.fixture
def in_arb(monkeypatch):
    """The elements of arrays that were left to Arb."""
    certified, seen = module._certified, []
    monkeypatch.setattr(module, "_certified", lambda *given: seen.append(given[1]) or certified(*given))
    return seen


def test_a_predictive_after_a_billion_rows_stays_in_float64(in_arb):
    model = Model("Normal(mean=u, var=v)", unknown={"u": "(-oo, oo)", "v": "(0, oo)"}, improper_prior="1/v")
    posterior, count = model.fit([999.0, 1003.0]), 2**30
    while posterior.count < count:
        posterior = posterior.merge(posterior)
    points = np.linspace(990, 1010, 20_001)
    found = posterior.log_predictive({"x": points})
    assert len(in_arb) < 20
    with mpmath.workdps(50):  # Student's t, about the mean 1001 of rows that all lie 2 from it
        freedom, spread = mpmath.mpf(count - 1), mpmath.mpf(4 * (count + 1))
        scale = -mpmath.log(mpmath.beta(freedom / 2, 0.5) * mpmath.sqrt(spread))
        squares = ((mpmath.mpf(point) - 1001) ** 2 for point in points[::97])
        expected = [float(scale - count * mpmath.log1p(square / spread) / 2) for square in squares]
    assert found[::97] == pytest.approx(expected, rel=1e-10)


def test_what_the_median_cannot_reach_is_left_to_arb(in_arb):
    x, y = sp.symbols("x y", real=True)
    values = np.append(1e9 + np.arange(299) / 8, -1e15)
    found = evaluate((x + 1) ** 2 - x**2 - 2 * y, {x: values.reshape(2, -1), y: np.full((2, 1), arb(10**9))})
    assert found.ravel() == pytest.approx([float(2 * Fraction(v) + 1 - 2 * 10**9) for v in values], rel=1e-10)
    assert 1 <= len(in_arb) and -1e15 in [given[x] for given in in_arb]
