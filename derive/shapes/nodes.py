"""Expressions in vectors and matrices of symbolic size.

An array is any expression that is not commutative, and a vector is a matrix of one column. Arrays are added
and scaled by SymPy's own Add and Mul. Every scalar made from them is real and opaque, so the scalar engine
treats it as it would a symbol. The nodes do almost no algebra: that is the work of `words`.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Self

import sympy as sp
from sympy.printing.pretty.stringpict import prettyForm

from birdsall.derive.nodes import Statistic

Shape = tuple[sp.Expr, sp.Expr]


class Size(sp.Symbol):
    """The length of a vector, or the number of categories. Arrays hold it in their shapes, so it keeps its name."""

    __slots__ = ()

    def renamed(self, name: str) -> Size:
        return self


class Array(sp.Symbol):
    """A named vector or matrix. Its `traits` are among complex, definite, positive and nonnegative."""

    __slots__ = ("shape", "traits")
    shape: Shape
    traits: tuple[str, ...]

    def __new__(cls, name: str, shape: Shape, traits: tuple[str, ...] = ()) -> Self:
        self: Self = sp.Symbol.__xnew__(cls, name, commutative=False)
        self.shape, self.traits = shape, traits
        return self

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, bool]]:
        return (self.name, self.shape, self.traits), {}

    def _hashable_content(self) -> tuple[Any, ...]:
        return (self.name, *self.shape, self.traits)

    def renamed(self, name: str) -> Array:
        return Array(name, self.shape, self.traits)


class Node(sp.Expr):
    """A function of arrays, which prints by the templates of its class."""

    text: str
    latex: str
    tight = False  # whether a compound first argument needs brackets

    def __new__(cls, *args: Any) -> Any:
        args = tuple(sp.S(arg) for arg in args)
        value = cls.eval(*args)
        return sp.Expr.__new__(cls, *args) if value is None else value

    @classmethod
    def eval(cls, *args: sp.Expr) -> sp.Expr | None:
        """A simpler value, if there is an obvious one. A statistic of no rows is the scalar 0."""
        return sp.S.Zero if args[0] == 0 else None

    def _filled(self, template: str, printer: Any, brackets: str) -> str:
        parts = [str(printer._print(arg)) for arg in self.args]
        if self.tight and needs_brackets(self.args[0]):
            parts[0] = brackets % parts[0]
        return template.format(*parts)

    def _sympystr(self, printer: Any) -> str:
        return self._filled(self.text, printer, "(%s)")

    def _latex(self, printer: Any) -> str:
        return self._filled(self.latex, printer, r"\left(%s\right)")

    def _pretty(self, printer: Any) -> Any:
        return prettyForm(str(self))


def needs_brackets(factor: sp.Expr) -> bool:
    is_open = isinstance(factor, Statistic) and not factor.name.endswith((")", "]"))
    return bool(factor.is_Add or factor.is_Mul or isinstance(factor, Product) or is_open)


class ArrayNode(Node):
    is_commutative = False


class Identity(ArrayNode):
    text, latex = "I", "I"


class Unit(ArrayNode):
    """Unit(i, k): the vector of length k with 1 at place i, counted from 0, and 0 elsewhere."""

    text, latex = "e[{0}]", "e_{{{0}}}"

    @classmethod
    def eval(cls, *args: sp.Expr) -> None:
        return None


class Transpose(ArrayNode):
    text, latex, tight = "{0}ᵀ", r"{{{0}}}^{{\mathsf T}}", True


class Adjoint(ArrayNode):
    text, latex, tight = "{0}ᴴ", r"{{{0}}}^{{\mathsf H}}", True


class Conjugate(ArrayNode):
    text, latex = "conj({0})", r"\overline{{{0}}}"


class Inverse(ArrayNode):
    text, latex, tight = "{0}⁻¹", "{{{0}}}^{{-1}}", True

    @classmethod
    def eval(cls, *args: sp.Expr) -> sp.Expr | None:
        return sp.zoo if args[0] == 0 else args[0].args[0] if isinstance(args[0], Inverse) else None


class Diagonal(ArrayNode):
    """The diagonal matrix of a vector, or the diagonal of a matrix."""

    text, latex = "diag({0})", r"\operatorname{{diag}}\left({0}\right)"


class Product(ArrayNode):
    text = latex = ""  # it has any number of factors, so no template

    @classmethod
    def eval(cls, *args: sp.Expr) -> sp.Expr | None:
        return sp.S.Zero if 0 in args else args[0] if len(args) == 1 else None

    def _filled(self, template: str, printer: Any, brackets: str) -> str:
        return " ".join((brackets if needs_brackets(a) else "%s") % printer._print(a) for a in self.args)


class Each(ArrayNode):
    """Each(f, rows, columns): the array whose entries are f, a scalar formula in `Entry` nodes."""

    text, latex = "[{0}]", r"\left[{0}\right]"

    @classmethod
    def eval(cls, *args: sp.Expr) -> sp.Expr | None:
        if isinstance(args[0], Entry) and not is_complex(args[0].args[0]):
            return args[0].args[0]
        return super().eval(*args)

    def _filled(self, template: str, printer: Any, brackets: str) -> str:
        return "1" if self.args[0] == 1 else super()._filled(template, printer, brackets)


class ScalarNode(Node):
    is_commutative = True
    is_real = True
    is_number = False

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr | None:
        return None if symbol in self.free_symbols else sp.S.Zero


class Trace(ScalarNode):
    """The real part of the trace. The imaginary part is Trace(-I*a), and x'y is a trace too."""

    text, latex = "tr({0})", r"\operatorname{{tr}}\left({0}\right)"

    def _filled(self, template: str, printer: Any, brackets: str) -> str:
        inside, part = self.args[0], "Re"
        if inside.is_Mul and inside.args[:2] == (-1, sp.I) and len(inside.args) == 3:
            inside, part = inside.args[2], "Im"
        body = str(printer._print(inside))
        body = brackets % body if shape_of(inside) == (1, 1) else template.format(body)
        if not is_complex(self.args[0]):
            return body
        return f"{part} {body}" if template == self.text else rf"\operatorname{{{part}}}{body}"


class LogDet(ScalarNode):
    """ln |det a|."""

    text, latex = "logdet({0})", r"\ln\left|{0}\right|"

    @classmethod
    def eval(cls, *args: sp.Expr) -> sp.Expr | None:
        return -sp.oo if args[0] == 0 else None


class Definite(ScalarNode):
    """1 if a Hermitian matrix is positive definite, and 0 if not."""

    text, latex = "[{0} is positive definite]", r"\left[{0}\succ 0\right]"


class Total(ScalarNode):
    """Total(f, rows, columns): the sum of the entries of Each(f, rows, columns)."""

    text, latex = "sum({0})", r"{{\textstyle\sum_\bullet}}\left({0}\right)"

    def _eval_is_extended_positive(self) -> bool | None:
        return self.args[0].is_positive or None

    def _eval_is_extended_nonnegative(self) -> bool | None:
        return self.args[0].is_nonnegative or None


class Component(ScalarNode):
    """The real part of one entry of an array."""

    tight = True

    def _eval_is_extended_positive(self) -> bool | None:
        factors = factors_of(self.args[0])
        return all("positive" in getattr(a, "traits", ()) or a == ones(shape_of(a)) for a in factors) or None

    def _eval_is_extended_nonnegative(self) -> bool | None:
        return "nonnegative" in getattr(self.args[0], "traits", ()) or self._eval_is_extended_positive()


class Entry(Component):
    """The entry at the place that the enclosing Each or Total has reached."""

    text, latex = "{0}", r"{{{0}}}_\bullet"


class Pick(Component):
    """Pick(a, i, j): the entry in row i and column j, counted from 0."""

    text, latex = "{0}[%s]", "{{{0}}}_{{%s}}"

    def _filled(self, template: str, printer: Any, brackets: str) -> str:
        place = "{1}" if shape_of(self.args[0])[1] == 1 else "{1}, {2}"
        return super()._filled(template % place, printer, brackets)


class LogMultiGamma(ScalarNode):
    """LogMultiGamma(a, d, s) = s d (d - 1)/2 ln(pi) + the sum of ln Gamma(a - s j) over j < d.

    The step s is 1/2 for real matrices and 1 for complex ones.
    """

    text, latex = "log_%smultigamma({0}, {1})", r"\ln%s\Gamma_{{{1}}}\left({0}\right)"

    def _filled(self, template: str, printer: Any, brackets: str) -> str:
        marks = ("c", r"\tilde") if self.args[2] == 1 else ("", "")
        return super()._filled(template % marks[template == self.latex], printer, brackets)

    @classmethod
    def eval(cls, *args: sp.Expr) -> sp.Expr | None:
        a, size, step = args
        return cls.written_out(a, size, step) if size.is_Integer and size <= 3 else None

    @staticmethod
    def written_out(a: sp.Expr, size: sp.Integer, step: sp.Expr) -> sp.Expr:
        gammas = (sp.loggamma(a - step * j) for j in range(size))
        return step * size * (size - 1) / 2 * sp.log(sp.pi) + sp.Add(*gammas)


@lru_cache(maxsize=4096)
def has_arrays(expr: sp.Basic) -> bool:
    return bool(sp.S(expr).has(Node)) or any(not symbol.is_commutative for symbol in sp.S(expr).free_symbols)


def scale_and_array(term: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The scalar factor and the array of a Mul."""
    scalars, (array,) = term.args_cnc()
    return sp.Mul(*scalars), array


def factors_of(a: sp.Expr) -> tuple[sp.Expr, ...]:
    return tuple(a.args) if isinstance(a, Product) else (a,)


def shape_of(a: sp.Expr) -> Shape:
    if isinstance(a, Array):
        return a.shape
    if isinstance(a, Statistic):
        return shape_of(a.term)
    if isinstance(a, Identity):
        return a.args[0], a.args[0]
    if isinstance(a, Unit):
        return a.args[1], sp.S.One
    if isinstance(a, Each):
        return a.args[1], a.args[2]
    if isinstance(a, Product):
        return shape_of(a.args[0])[0], shape_of(a.args[-1])[1]
    rows, columns = shape_of(scale_and_array(a)[1] if a.is_Mul else a.args[0])
    if isinstance(a, Diagonal):
        return rows, rows if columns == 1 else sp.S.One
    return (columns, rows) if isinstance(a, Transpose | Adjoint) else (rows, columns)


def is_complex(a: sp.Expr) -> bool:
    """Whether a scalar or an array may have an imaginary part."""
    if isinstance(a, Array):
        return "complex" in a.traits
    if isinstance(a, Statistic):
        return is_complex(a.term)
    return a == sp.I or (not isinstance(a, ScalarNode) and any(map(is_complex, a.args)))


def ones(shape: Shape) -> sp.Expr:
    return Each(1, *shape)


def loose(expr: sp.Basic, kind: type[Node]) -> set[sp.Expr]:
    """The nodes of a kind that lie inside no other node."""
    if isinstance(expr, Node):
        return {expr} if isinstance(expr, kind) else set()
    return set().union(*(loose(arg, kind) for arg in expr.args))


def replace_loose(expr: sp.Expr, rule: dict[sp.Expr, sp.Expr]) -> sp.Expr:
    """Like xreplace, but it does not look inside nodes, where an Entry belongs to another loop."""
    if expr in rule or isinstance(expr, Node) or not expr.args:
        return rule.get(expr, expr)
    args = tuple(replace_loose(arg, rule) for arg in expr.args)
    return expr if args == expr.args else expr.func(*args)
