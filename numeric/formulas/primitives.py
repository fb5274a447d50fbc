"""Functions that rewrites introduce because float64 can hold them where it cannot hold their parts."""

import sympy as sp

# SymPy's own loggamma turns into log(gamma(z)) when z is whole. This one stays as it is.
loggamma, log1p, expm1 = sp.symbols("loggamma log1p expm1", cls=sp.Function)
stirling, logerfc, logi0e, logive, logkve, loglower, logupper = sp.symbols(
    "stirling logerfc logi0e logive logkve loglower logupper", cls=sp.Function
)

DEFINITIONS = {
    loggamma: sp.loggamma,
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
