"""Frozen scipy.stats distributions as formulas, which are exact at their ends and may have closed forms."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

import numpy as np

from birdsall.derive.errors import ModelError
from birdsall.derive.statistics import fresh_name

# The density of the standard form in {z}. The fields are SciPy's own names for the shapes.
STANDARD_FORMS = {
    "beta": "{z}**({a} - 1)*(1 - {z})**({b} - 1)/beta({a}, {b})",
    "betaprime": "{z}**({a} - 1)*(1 + {z})**(-{a} - {b})/beta({a}, {b})",
    "arcsine": "1/(pi*sqrt({z})*sqrt(1 - {z}))",
    "cauchy": "1/(pi*(1 + {z}**2))",
    "chi2": "{z}**({df}/2 - 1)*exp(-{z}/2)/(2**({df}/2)*gamma({df}/2))",
    "expon": "exp(-{z})",
    "gamma": "{z}**({a} - 1)*exp(-{z})/gamma({a})",
    "halfcauchy": "2/(pi*(1 + {z}**2))",
    "halfnorm": "sqrt(2/pi)*exp(-{z}**2/2)",
    "invgamma": "{z}**(-{a} - 1)*exp(-1/{z})/gamma({a})",
    "laplace": "exp(-Abs({z}))/2",
    "logistic": "exp(-{z})/(1 + exp(-{z}))**2",
    "lognorm": "exp(-log({z})**2/(2*{s}**2))/({s}*{z}*sqrt(2*pi))",
    "norm": "exp(-{z}**2/2)/sqrt(2*pi)",
    "pareto": "{b}*{z}**(-{b} - 1)",
    "t": "(1 + {z}**2/{df})**(-({df} + 1)/2)/(sqrt({df})*beta(1/2, {df}/2))",
    "uniform": "1",
    "weibull_min": "{c}*{z}**({c} - 1)*exp(-{z}**{c})",
}


def is_frozen(prior: Any) -> bool:
    return hasattr(prior, "support") and (hasattr(prior, "logpdf") or hasattr(prior, "logpmf"))


def is_discrete(frozen: Any) -> bool:
    return not hasattr(frozen, "logpdf") or type(frozen).__name__ == "Binomial"


def support(frozen: Any, name: str) -> tuple[float, float]:
    try:
        low, high = np.asarray(frozen.support(), float).reshape(2)
    except (TypeError, ValueError):
        raise ModelError(
            f"the prior of {name} must be one frozen distribution, such as stats.gamma(2)"
        ) from None
    if not low <= high:
        raise ModelError(f"the prior of {name} has parameters outside their range")
    return float(low), float(high)


def quantiles(frozen: Any) -> list[float]:
    """Places that show the integrator where the mass is."""
    places = (getattr(frozen, "ppf", None) or frozen.icdf)(np.array([1e-6, 0.1, 0.5, 0.9, 1 - 1e-6]))
    return [float(place) for place in places if math.isfinite(place)]


def exactly(number: float) -> str:
    """The double's exact value in the model language, where 0.1 would mean one tenth."""
    return str(Fraction(number)) if math.isfinite(number) else "oo" if number > 0 else "-oo"


def keys_of(frozen: Any, name: str, taken: set[str]) -> dict[str, Any] | None:
    """The keys of `Model.with_prior` for one unknown, or None if the distribution is not in the table."""
    from scipy import stats

    family: Any = getattr(frozen, "dist", None)
    if getattr(family, "name", None) not in STANDARD_FORMS or type(family) is not type(
        getattr(stats, family.name)
    ):
        return None
    order = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = {"loc": 0.0, "scale": 1.0, **dict(zip(order, frozen.args, strict=False)), **frozen.kwds}
    if not all(map(math.isfinite, given.values())):
        return None
    # A number that fixes an end of the support is written in, so that the end and the factor there agree.
    finite = [end for end in (family.a, family.b) if math.isfinite(end)]
    loc, scale = Fraction(float(given["loc"])), Fraction(float(given["scale"]))
    words = ({"loc": f"({loc})"} if finite else {}) | ({"scale": f"({scale})"} if any(finite) else {})
    names = {key: fresh_name(taken, key, f"{key}_{name}") for key in order if key not in words}
    words |= names
    z = f"(({name} - {words['loc']})/{words['scale']})"
    low, high = (
        loc + scale * Fraction(end) if math.isfinite(end) else exactly(end) for end in (family.a, family.b)
    )
    return {
        "prior": f"({STANDARD_FORMS[family.name].format(z=z, **words)})/{words['scale']}",
        "unknown": {name: f"({low}, {high})"},
        "hyper": {own: "(-oo, oo)" if key == "loc" else "(0, oo)" for key, own in names.items()},
        "values": {own: float(given[key]) for key, own in names.items()},
    }
