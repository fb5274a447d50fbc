import math

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from birdsall import ModelError
from birdsall.derive.language.formula import parse_formula

x, y = sp.symbols("x y", positive=True)
SYMBOLS = {"x": x, "y": y}
seeded = settings(max_examples=150, deadline=None, derandomize=True, database=None)


def parse(text, symbols=SYMBOLS):
    return parse_formula(text, symbols, "density")


# (text, its value at x = 0.7 and y = 1.3, by Python's own arithmetic)
leaves = st.sampled_from([("x", 0.7), ("y", 1.3), ("2", 2.0), ("0.25", 0.25), ("1e-1", 0.1), ("pi", math.pi)])
trees = st.recursive(
    leaves,
    lambda inner: st.one_of(
        st.builds(lambda a, b: (f"({a[0]} + {b[0]})", a[1] + b[1]), inner, inner),
        st.builds(lambda a, b: (f"{a[0]}*{b[0]}", a[1] * b[1]), inner, inner),
        st.builds(lambda a, b: (f"{a[0]}/({b[0]})", a[1] / b[1]), inner, inner),
        st.builds(lambda a: (f"({a[0]})^2", a[1] ** 2), inner),
        st.builds(lambda a: (f"sqrt({a[0]})", math.sqrt(a[1])), inner),
        st.builds(lambda a: (f"log(2 + {a[0]})", math.log(2 + a[1])), inner),
    ),
    max_leaves=6,
)


@seeded
@given(trees)
def test_a_formula_has_the_value_that_python_gives_it(tree):
    assert float(parse(tree[0]).subs({x: 0.7, y: 1.3})) == pytest.approx(tree[1], rel=1e-12)


@seeded
@given(
    st.lists(
        st.sampled_from(
            [
                "x",
                "y",
                "9",
                "0",
                ".5",
                "oo",
                "(",
                ")",
                ",",
                "+",
                "-",
                "*",
                "/",
                "^",
                "<",
                "==",
                "&",
                "~",
                "=",
                "exp",
                "gamma",
                "Piecewise",
                "Max",
                "if",
                ".",
                "'",
                "[",
            ]
        ),
        max_size=12,
    )
)
def test_any_text_gives_a_formula_or_our_error(tokens):
    try:
        assert isinstance(parse(" ".join(tokens)), sp.Expr)
    except ModelError as error:
        assert str(error).startswith("density: ")


def test_numbers_are_exact_and_a_caret_binds_as_a_power():
    assert parse("-0.1*x^2^y") == -sp.Rational(1, 10) * x ** (2**y)


@pytest.mark.parametrize("name", ["lambda", "gamma", "E", "N", "S", "pi", "in", "None", "θ", "µ"])
def test_any_identifier_is_a_name(name):
    symbol = sp.Symbol(name, positive=True)
    assert parse(f"{name}*gamma({name})", {name: symbol}) == symbol * sp.gamma(symbol)


@pytest.mark.parametrize("text", ["24^1.623456789", "exp(1.623456789*log(24))", "(24*x)^1.623456789"])
def test_a_number_takes_a_power_with_many_decimals(text):
    assert float(parse(text).subs(x, 1)) == pytest.approx(24**1.623456789, rel=1e-14)


def test_a_long_sum_is_not_deep():
    assert parse(" + ".join(["x"] * 500)) == 500 * x


@pytest.mark.parametrize(
    ("text", "mention"),
    [
        ("x.__class__", "unexpected '.'"),
        ("__import__(x)", "no function '__import__'"),
        ("2x", "operator such as \\* is missing"),
        ("epx(x)", "did you mean 'exp'"),
        ("X*y", "did you mean 'x'"),
        ("e^x", "write exp"),
        ("exp(x", "1 '\\(' but 0"),
        ("x/0", "not a real number"),
        ("9**9**9**9", "too large"),
        ("(2*x)^(10^100)", "too large"),
        ("exp(10^100*log(2))", "too large"),
        ("factorial(10^9)", "above 10000"),
        ("factorial(9999) - 1", "more than 3000 digits"),
        ("loggamma(9999)", "more than 3000 digits"),
        ("sinh(exp(1e18))", "argument of sinh is too large"),
        ("asinh(exp(-1e18))", "argument of asinh is too small"),
        ("2^exp(1e99)", "exponent is too large"),
        ("erfc(1e308)", "argument of erfc is too large"),
        ("besselk(1e18, 1e-20)", "argument of besselk is too large"),
        ("x*asin(2)", "asin\\(2\\) is not a real number"),
        ("besselk(9999, 10000.5)", "could not be computed"),
        ("1e999999999", "limit of 400 digits"),
        ("exp(" * 60 + "x" + ")" * 60, "nested deeper"),
        ("x+" * 6000 + "x", "limit is 10000"),
        ("Piecewise((x < 1, x), (0, True))", "value, condition"),
    ],
)
def test_a_bad_formula_is_refused_with_the_cause(text, mention):
    with pytest.raises(ModelError, match=mention):
        parse(text)
