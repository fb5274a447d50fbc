"""Functions that rewrites introduce because float64 can hold them where it cannot hold their parts."""

import sympy as sp
from sympy.codegen.cfunctions import expm1, log1p

__all__ = [
    "DEFINITIONS", "expm1", "log1p", "logerfc", "logi0e", "logive", "logkve", "loglower", "logupper", "stirling",
]  # fmt: skip

stirling, logerfc, logi0e, logive, logkve, loglower, logupper = sp.symbols(
    "stirling logerfc logi0e logive logkve loglower logupper", cls=sp.Function
)

DEFINITIONS = {
    log1p: lambda x: sp.log(1 + x),
    expm1: lambda x: sp.exp(x) - 1,
    stirling: lambda x: sp.loggamma(x) - (x - sp.S.Half) * sp.log(x) + x - sp.log(2 * sp.pi) / 2,
    logerfc: lambda x: sp.log(sp.erfc(x)),
    logi0e: lambda x: sp.log(sp.besseli(0, x)) - abs(x),
    logive: lambda order, x: sp.log(sp.besseli(order, x)) - x,
    logkve: lambda order, x: sp.log(sp.besselk(order, x)) + x,
    loglower: lambda shape, x: sp.log(sp.lowergamma(shape, x)),
    logupper: lambda shape, x: sp.log(sp.uppergamma(shape, x)),
}
