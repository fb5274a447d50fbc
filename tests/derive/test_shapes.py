"""The algebra of arrays and the language for them. The reference is the same formula written out in numbers."""

import random

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import birdsall
from birdsall.derive.algebra.separate import joined, separate
from birdsall.derive.algebra.zero import is_zero
from birdsall.derive.language.model import read_spec
from birdsall.derive.printing import text
from birdsall.derive.shapes import nodes
from birdsall.derive.shapes.expand import Expansion
from birdsall.derive.shapes.words import canonical

d = nodes.Size("d", integer=True, positive=True)
ONE = sp.S.One
A, B = nodes.Array("A", (d, d), ("definite",)), nodes.Array("B", (d, d))
H = nodes.Array("H", (d, d), ("complex", "definite"))
u, v, z = nodes.Array("u", (d, ONE)), nodes.Array("v", (d, ONE)), nodes.Array("z", (d, ONE), ("complex",))
NUMBERS = {
    d: sp.Integer(2),
    A: sp.Matrix([[3, 1], [1, 2]]),
    B: sp.Matrix([[1, -2], [5, 3]]),
    H: sp.Matrix([[4, 1 + 2 * sp.I], [1 - 2 * sp.I, 3]]),
    u: sp.Matrix([2, -3]),
    v: sp.Matrix([1, 7]),
    z: sp.Matrix([1 - sp.I, 2 + 3 * sp.I]),
}


def random_square(source, depth):
    if depth == 0:
        return source.choice([A, B, H, nodes.Identity(d), nodes.Inverse(A + 2 * H), nodes.Inverse(B)])
    first, second = (random_square(source, depth - 1) for _ in range(2))
    outer = nodes.Product(source.choice([u, z, u - v]), nodes.Adjoint(source.choice([v, z])))
    turn = source.choice([nodes.Transpose, nodes.Adjoint, nodes.Conjugate])
    entrywise = nodes.Each(nodes.Entry(B) * (nodes.Entry(A) + 1), d, d)
    return source.choice(
        [
            first + sp.I * second,
            nodes.Product(first, second),
            turn(first),
            first + outer,
            first + entrywise,
            nodes.Diagonal(u + v),
        ]
    )


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_the_canonical_form_and_the_separation_keep_the_value(seed):
    source = random.Random(seed)
    trace = nodes.Trace(random_square(source, 2))
    bracket = nodes.Trace(nodes.Product(nodes.Adjoint(z + u), random_square(source, 1), v))
    for expr in (trace, bracket**2):
        wanted = Expansion(NUMBERS)(expr)
        assert Expansion(NUMBERS)(canonical(expr)) == wanted
        assert Expansion(NUMBERS)(joined(separate(expr, [source.choice([u, v, z, B, H])], {}))) == wanted


def test_identities_are_proved_and_near_misses_are_not():
    inverse = nodes.Inverse(A + B)
    assert is_zero(nodes.Product(inverse, A) + nodes.Product(inverse, B) - nodes.Identity(d), {})
    assert not is_zero(nodes.Product(inverse, A) + nodes.Product(B, inverse) - nodes.Identity(d), {})
    assert is_zero(nodes.LogDet(2 * nodes.Inverse(A)) + nodes.LogDet(A) - d * sp.log(2), {})
    assert not is_zero(nodes.Product(A, B) - nodes.Product(B, A), {})
    assert not is_zero(H - nodes.Transpose(H), {})


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("linear-regression", "Lambda_n = Lambda + XᵀX"),
        ("linear-regression", "m_n = Lambda_n⁻¹ (Lambda m + Xᵀy)"),
        ("categorical-dirichlet", "alpha_n = alpha + Σe[x]"),
        ("complex-covariance", "Psi_n = Psi + Σ(x xᴴ)"),
        ("complex-amplitude", "b_n = b + kappa*|m|^2 - kappa_n*|m_n|^2 + Σ(|x|^2)"),
        ("complex-amplitude", "|x - A*s|^2"),
    ],
)
def test_it_prints_as_a_textbook_does(name, line):
    assert line in str(birdsall.load(name))


def test_the_derivation_does_not_depend_on_the_dimension():
    model = birdsall.load("multivariate-normal-mean-covariance")
    assert text(model.with_values(d=500, nu=502).log_evidence) == text(model.with_values(d=2).log_evidence)


KEYS = {"observed": {"x": "vector(d)"}, "unknown": {"B": "matrix(d, p)", "S": "positive_definite(d)"}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"density": "exp(-x)"}, "is an array, not a number"),
        ({"density": "exp(-x @ B @ x)"}, "cannot multiply"),
        ({"density": "exp(-trace(B))"}, "needs a square matrix"),
        ({"density": "exp(-sum(x + B))"}, "is a vector of length d, but B is a d x p matrix"),
        ({"density": "x[d]"}, "may lie outside"),
        ({"density": "prod(x)"}, "cannot be negative"),
        ({"density": "det(S - eye(d))"}, "plainly positive definite"),
        ({"density": "(x > 0)"}, "cannot be compared"),
        ({"density": "exp(1j*sum(x))"}, "not a real number"),
        ({"observed": {"x": "vector(2*d)"}}, "must be a name"),
        ({"observed": {"x": "simplex(d) of complex"}}, "cannot be chosen"),
        ({"observed": {"x": ["a", "a"]}}, "different labels"),
        ({"hyper": {"d": "1..oo"}}, "must be a known constant"),
        (
            {"known": {"K": "positive_definite(d)"}, "values": {"K": [[1, 2], [2, 1]]}},
            "not positive definite",
        ),
        ({"known": {"K": "positive_definite(d)"}, "values": {"K": [[2, 1], [0, 2]]}}, "not symmetric"),
        ({"known": {"w": "simplex(d)"}, "values": {"w": [0.5, 0.6]}}, "do not add up to 1"),
        ({"known": {"w": "vector(d)"}, "values": {"w": [1, 2], "d": 3}}, "length 2, where d = 3"),
        ({"known": {"w": "vector(d)"}, "values": {"w": [1, "2j"]}}, "must be a vector"),
        ({"known": {"c": "(0, oo)"}, "values": {"c": [1, 2]}}, "one real number"),
        ({"known": {"w": "vector(d)"}, "values": {"w": [[[1], [1, 2]]]}}, "at most two axes"),
        ({"known": {"w": "vector(d)"}, "values": {"w": [1, 10**400]}}, "too large for a double"),
        ({"known": {"w": "vector(d) of simplex(3)"}}, "entries of an array are numbers"),
        ({"known": {"w": "counts(d, 1/2)"}}, "1/2 is not a whole number"),
        (
            {"known": {"c": "(-oo, oo)", "w": "vector(d) of (0, sqrt(c))"}, "values": {"c": -1, "w": [1, 2]}},
            "an entry is outside",
        ),
        ({"values": {"d": 2.5}}, "not a whole number"),
    ],
)
def test_a_misuse_is_named(change, message):
    with pytest.raises(birdsall.ModelError, match=message):
        read_spec({"density": "exp(-x @ x)"} | KEYS | change)
