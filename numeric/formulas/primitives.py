"""The functions that a program has an instruction for, and every other function in terms of those."""

from collections.abc import Callable

import sympy as sp

# Rewrites introduce these, because float64 can hold them where it cannot hold their parts; special.py says
# what each is. SymPy's own loggamma turns into log(gamma(z)) when z is whole, and this one stays as it is.
loggamma, log1p, expm1 = sp.symbols("loggamma log1p expm1", cls=sp.Function)
stirling, logerfc, logi0e, logive, logkve, loglower, logupper = sp.symbols(
    "stirling logerfc logi0e logive logkve loglower logupper", cls=sp.Function
)

# By SymPy's name for a function, its instruction. A folded one takes any number of arguments, two at a time.
_SAME_NAME = """exp expm1 log log1p sin cos tanh asinh atan2 sign floor erf erfc gamma loggamma besseli besselk
    lowergamma uppergamma stirling logerfc logi0e logive logkve loglower logupper"""
DIRECT = {name: name for name in _SAME_NAME.split()} | {"Abs": "abs", "Not": "not", "ITE": "select"}
FOLDED = {"Min": "min", "Max": "max", "And": "and", "Or": "or"}

# Functions that are other functions by definition.
DEFINED: dict[str, Callable[..., sp.Basic]] = {
    "factorial": lambda x: sp.gamma(x + 1),
    "beta": lambda a, b: sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b),
    "binomial": lambda n, k: sp.gamma(n + 1) / (sp.gamma(k + 1) * sp.gamma(n - k + 1)),
    "RisingFactorial": lambda x, k: sp.gamma(x + k) / sp.gamma(x),
    "expint": lambda order, x: x ** (order - 1) * sp.uppergamma(1 - order, x, evaluate=False),
    "polygamma": lambda k, x: (-1) ** (k + 1) * sp.factorial(k) * sp.zeta(k + 1, x, evaluate=False),
    "cot": lambda x: sp.cos(x) / sp.sin(x),
    "tan": lambda x: sp.sin(x) / sp.cos(x),
    "sec": lambda x: 1 / sp.cos(x),
    "csc": lambda x: 1 / sp.sin(x),
    "coth": lambda x: 1 / sp.tanh(x),
    "sech": lambda x: 1 / sp.cosh(x),
    "csch": lambda x: 1 / sp.sinh(x),
    "cosh": lambda x: (sp.exp(x) + sp.exp(-x)) / 2,
    "sinh": lambda x: sp.tanh(x) * sp.cosh(x),
    "atan": lambda x: sp.atan2(x, 1, evaluate=False),
    "acot": lambda x: sp.atan2(1 / x, 1, evaluate=False),
    "asin": lambda x: sp.atan2(x, sp.sqrt((1 - x) * (1 + x)), evaluate=False),
    "acos": lambda x: sp.atan2(sp.sqrt((1 - x) * (1 + x)), x, evaluate=False),
    "acosh": lambda x: sp.log(x + sp.sqrt((x - 1) * (x + 1))),
    "atanh": lambda x: (sp.log(1 + x) - sp.log(1 - x)) / 2,
    "ceiling": lambda x: -sp.floor(-x, evaluate=False),
    "frac": lambda x: x - sp.floor(x),
    "Mod": lambda x, y: x - y * sp.floor(x / y),
    "Heaviside": lambda x, middle: sp.Piecewise((0, x < 0), (1, x > 0), (middle, True)),
    "DiracDelta": lambda x: sp.Piecewise((sp.oo, sp.Eq(x, 0)), (0, True)),
    "KroneckerDelta": lambda x, y: sp.Eq(x, y),
    "Xor": lambda *conditions: sp.Xor(*conditions).to_nnf(),
    "Exp1": lambda: sp.exp(1, evaluate=False),
    "BooleanTrue": lambda: sp.S.One,
    "BooleanFalse": lambda: sp.S.Zero,
    "ComplexInfinity": lambda: sp.nan,
    **dict.fromkeys(("Indicator", "re", "conjugate", "UnevaluatedExpr"), lambda x: x),
}
