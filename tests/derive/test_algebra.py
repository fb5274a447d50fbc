import pytest
import sympy as sp

from birdsall.derive.algebra.basis import relations
from birdsall.derive.algebra.invert import solutions
from birdsall.derive.algebra.logs import split_log, unlog
from birdsall.derive.algebra.points import sample_points
from birdsall.derive.algebra.separate import joined, separate
from birdsall.derive.algebra.signs import is_nonnegative, is_positive
from birdsall.derive.algebra.zero import is_zero
from birdsall.derive.language.formula import parse_formula
from birdsall.derive.language.model import read_spec

RANGES = {"a": "(0, oo)", "p": "(0, 1)", "q": "(0, 1 - p)", "w": "[0, 1]", "m": "(-oo, oo)", "k": "0..3"}
DOMAINS = read_spec({"likelihood": "1", "known": RANGES, "observed": {"x": "(-oo, oo)"}}).domains
SYMBOLS = {symbol.name: symbol for symbol in DOMAINS}


def formula(text):
    return parse_formula(text, SYMBOLS, "test")


def agree(first, second):
    gaps = [complex((first - second).evalf(30, subs=point)) for point in sample_points(DOMAINS, 8, seed=3)]
    return max(map(abs, gaps)) < 1e-20


@pytest.mark.parametrize(
    "text", ["1 - p - q", "1 - exp(-a)", "-log(p)", "(x - m)^2 + a", "log(1 + a) - log(a)"]
)
def test_a_positive_formula_is_proved_so(text):
    assert is_positive(formula(text), DOMAINS)


def test_a_closed_end_counts():
    assert is_nonnegative(formula("1 - w"), DOMAINS) and not is_positive(formula("1 - w"), DOMAINS)


@pytest.mark.parametrize("text", ["p - q", "a - p", "log(a)", "2 - k", "x*m", "1 - p - 2*q", "sin(a)"])
def test_a_formula_that_changes_sign_is_not(text):
    assert not is_nonnegative(formula(text), DOMAINS) and not is_nonnegative(-formula(text), DOMAINS)


@pytest.mark.parametrize(
    "text",
    [
        "x^2*m^2",
        "(p - 1)*(q - 1)",
        "-p/log(p)",
        "(x - m)^2*(1 - p)^a/(a + p)",
        "1 - 1/(1 + exp(-x))",
        "binomial(3, k)*beta(a, p)",
        "Piecewise((a, x < 0), (p^2, True))",
        "p*exp(-x^2) + (1 - p)*exp(-Abs(x - m))",
        "(1 + (x - m)^2/a)^(-a)",
    ],
)
def test_splitting_a_logarithm_keeps_its_value(text):
    log = split_log(formula(text), DOMAINS)
    assert agree(log, sp.log(formula(text)))
    assert agree(unlog(log), formula(text))


@pytest.mark.parametrize(
    "text",
    ["(x - m)^3/a", "cosh(x - m)", "exp(a*x - m)", "Abs(m*x)", "(Abs(x)/Abs(m))^a", "log(m^2*a + m^2*p)"],
)
def test_separating_keeps_the_value_and_parts_the_symbols(text):
    m = SYMBOLS["m"]
    terms = separate(formula(text), [m], DOMAINS)
    assert agree(joined(terms), formula(text))
    assert not any(key.has(SYMBOLS["x"]) or value.has(m) for key, value in terms.items())


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("cos(x - m)", "cos(x)*cos(m) + sin(x)*sin(m)"),
        ("log(1 + exp(x))", "x + log(1 + exp(-x))"),
        ("gamma(a + 2)", "a*(a + 1)*gamma(a)"),
        ("sqrt(x^2 + a)*cos(atan2(sqrt(a), x))", "x"),
        ("(4*a)^p", "2^(2*p)*exp(p*log(a))"),
        ("k*(k - 1)*(k - 2)*(k - 3)", "0"),
    ],
)
def test_an_identity_is_proved_and_a_near_miss_is_not(left, right):
    gap = formula(left) - formula(right)
    assert is_zero(gap, DOMAINS)
    assert not is_zero(gap + sp.Rational(1, 10**40), DOMAINS)


@pytest.mark.parametrize(
    "text", ["sqrt(x^2) - x", "log(x^2) - 2*log(Abs(x) + 1)", "(x^2)^(3/2) - x^3", "Max(a, p) - a"]
)
def test_what_holds_only_in_part_is_not_proved(text):
    assert not is_zero(formula(text), DOMAINS)


def test_a_linear_relation_is_found():
    m = SYMBOLS["m"]
    found = relations([sp.cos(m) ** 2, m, sp.sin(m) ** 2], [m], DOMAINS)
    assert found == {sp.sin(m) ** 2: {sp.cos(m) ** 2: -1, 1: 1}}


@pytest.mark.parametrize(
    ("text", "count"),
    [("3 - 2/m", 1), ("(m - 1)^3", 1), ("exp(-m^2)", 2), ("2^m", 1), ("tanh(Abs(m - 1))", 2), ("a^(-2)", 1)],
)
def test_each_solution_gives_the_value_back(text, count):
    (variable,), value = formula(text).free_symbols, sp.Rational(1, 3)
    found = solutions(formula(text), value, variable)
    assert len(set(found)) == count
    assert all(agree(formula(text).subs(variable, root), value) for root in found)


@pytest.mark.parametrize("text", ["m*exp(m)", "sin(m)"])
def test_what_has_no_inverse_is_not_solved(text):
    assert solutions(formula(text), sp.S.Half, SYMBOLS["m"]) is None
