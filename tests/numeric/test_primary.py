"""Reading, validating and accumulating rows."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from flint import fmpq
from hypothesis import given, settings
from hypothesis import strategies as st

from birdsall import DataError, ModelError
from birdsall.derive.nodes import Statistic
from birdsall.derive.records import Domain
from birdsall.numeric.primary.processor import Primary

x, c = sp.symbols("x c", real=True)
k, trials = sp.symbols("k trials", integer=True, nonnegative=True)
COUNT, TOTAL, SQUARES = Statistic("n", sp.S.One), Statistic("s", x), Statistic("q", x**2)
LARGEST, SUCCESSES = Statistic("m", x, "max"), Statistic("k", k)
REALS = Primary([COUNT, TOTAL, SQUARES, LARGEST], {x: Domain(-sp.oo, sp.oo)}, {})
BINOMIAL = {
    trials: Domain(sp.S.One, sp.oo, True, False, True),
    k: Domain(sp.S.Zero, trials, True, True, True),
}


def is_exactly(ball, number):
    return ball.is_exact() and ball.fmpq() == fmpq(number.numerator, number.denominator)


@settings(max_examples=40)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8), st.data())
def test_sums_of_doubles_are_exact_however_they_are_added(values, data):
    cut, by_rows = data.draw(st.integers(0, len(values))), REALS.empty
    for value in values:
        by_rows = REALS.add(by_rows, {"x": value})
    merged = REALS.add(REALS.empty, values[:cut]).merge(REALS.add(REALS.empty, values[cut:]))
    for state in (by_rows, merged, pickle.loads(pickle.dumps(merged))):
        assert state.count == len(values)
        assert is_exactly(state.values[TOTAL], sum(map(Fraction, values)))
        assert is_exactly(state.values[SQUARES], sum(Fraction(value) ** 2 for value in values))
        assert float(state.values[LARGEST]) == max(values)


def test_an_empty_state_pickles():
    assert float(pickle.loads(pickle.dumps(REALS.empty)).values[LARGEST]) == -np.inf


def test_every_kind_of_table_is_read():
    pandas, polars, pyarrow = map(pytest.importorskip, ("pandas", "polars", "pyarrow"))
    table = {"x": [1, 2, 4], "note": ["a", "b", "c"]}
    tables = [table, pandas.DataFrame(table), polars.DataFrame(table), pyarrow.table(table)]
    columns = [
        [1, 2, 4],
        (1.0, 2, 4),
        iter([1, 2, 4]),
        pandas.Series([1, 2, 4], dtype="Int64"),
        polars.Series([1, 2, 4]),
    ]
    arrays = [np.array([1, 2, 4], dtype) for dtype in ("f2", "f4", ">f8", "u1", "i8", object, [("x", "f8")])]
    for data in (*tables, *columns, *arrays):
        assert float(REALS.add(REALS.empty, data).values[SQUARES]) == 21, data
    for nothing in ({}, {"x": []}, [], pandas.DataFrame()):
        assert REALS.add(REALS.empty, nothing).count == 0


@pytest.mark.parametrize(
    ("column", "row", "words"),
    [
        ([1.0, np.nan], 1, "missing"),
        ([1.0, 2.0, None], 2, "missing"),
        ([np.inf], 0, "inf is not a finite"),
        (np.ma.array([1.0, 2.0], mask=[False, True]), 1, "masked"),
        ([1.0, "2"], 1, "'2' is not a real number"),
        ([1.0, 1j], 1, "1j is not a real number"),
        (np.array(["2020-01-01"], "datetime64[D]"), 0, "2020-01-01"),
        ([0.5, 2**53 + 1], 1, "9007199254740993"),
        (np.array([2**53, 2**53 + 1]), 1, "9007199254740993"),
        (2**53 + 1, 0, "9007199254740993"),
        ([10**400], 0, "beyond float64"),
    ],
)
def test_a_bad_value_is_named(column, row, words):
    with pytest.raises(DataError, match=f"column 'x', row {row} .*{words}") as caught:
        REALS.add(REALS.empty, {"x": column})
    assert (caught.value.column, pickle.loads(pickle.dumps(caught.value)).row) == ("x", row)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({"k": [1]}, "no column 'trials'"),
        ([1, 2], "give a mapping"),
        ({"k": [1, 2], "trials": [3]}, "do not line up"),
        ({"k": [[1, 2], [1]], "trials": 3}, "ragged"),
        ({"k": [[1, 2]], "trials": 3}, "one axis"),
        ({"k": 4, "trials": 3}, r"4 is outside the domain 0..trials, where trials = 3"),
    ],
)
def test_a_bad_table_is_explained(data, words):
    primary = Primary([COUNT, SUCCESSES], BINOMIAL, {})
    with pytest.raises(DataError, match=words):
        primary.add(primary.empty, data)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(
    ("value", "words"), [(2.5, "whole"), (-1, "outside"), (8, "trials = 7"), (np.nan, "missing")]
)
def test_the_first_bad_row_is_found(compiled, value, words):
    primary, successes = Primary([COUNT, SUCCESSES], BINOMIAL, {}, compiled), np.full(9000, 7.0)
    assert float(primary.add(primary.empty, {"k": successes, "trials": 7}).values[SUCCESSES]) == 63000
    successes[[5001, 8000]] = value
    with pytest.raises(DataError, match=f"'k', row 5001 .*{words}"):
        primary.add(primary.empty, {"k": successes, "trials": 7})


def test_the_ends_of_a_domain_are_exact():
    primary = Primary([COUNT], {x: Domain(c / 3, sp.pi)}, {c: 1.0})
    # The double nearest 1/3 lies below it, and the one nearest pi lies below pi.
    assert primary.add(primary.empty, [np.nextafter(1 / 3, 1), np.pi]).count == 2
    for outside in (1 / 3, np.nextafter(np.pi, 4)):
        with pytest.raises(DataError, match="outside"):
            primary.add(primary.empty, outside)


def test_a_constant_needs_a_value():
    with pytest.raises(ModelError, match="no value is given for c"):
        Primary([COUNT, Statistic("d", abs(x - c))], {x: Domain(-sp.oo, sp.oo)}, {})


def test_states_of_different_models_do_not_merge():
    with pytest.raises(ModelError, match="different statistics"):
        REALS.empty.merge(Primary([COUNT, SUCCESSES], BINOMIAL, {}).empty)


@pytest.mark.parametrize(
    ("offset", "scale"), [(1e12, 1), (1e9, 1), (1e159, 1e150), (1e-141, 1e-150), (0, 1e-170)]
)
def test_a_compiled_state_keeps_the_spread_of_offset_data(offset, scale):
    values = offset + scale * np.random.default_rng(0).normal(size=4001)
    primary = Primary(REALS.statistics, REALS.rows, {}, compiled=True)
    state, exact = primary.add(primary.empty, values), list(map(Fraction, values))
    spread = sum(value**2 for value in exact) - sum(exact) ** 2 / len(exact)
    assert state.values[SQUARES].overlaps(REALS.add(REALS.empty, values).values[SQUARES])
    assert state.values[SQUARES].rad().fmpq() < fmpq(spread.numerator, spread.denominator * 10**13)
    assert is_exactly(state.values[TOTAL], sum(exact)) or offset == 0
    assert float(state.values[LARGEST]) == values.max()
