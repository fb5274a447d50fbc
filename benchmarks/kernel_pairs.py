"""The model pairs that benchmarks/kernels.py times, each with its ln l written out as a user would."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

REAL, POSITIVE = "(-oo, oo)", "(0, oo)"
LN_TAU = math.log(2 * math.pi)


@dataclass(frozen=True)
class Pair:
    """`written(log, lgamma)` gives the terms of one row, and ln l from the count and their sums."""

    name: str
    signal: dict[str, Any]
    noise: dict[str, Any]
    draw: Callable[..., Any]  # (generator, waveform, is the signal present?) -> x
    written: Callable[..., tuple[Callable[..., Any], Callable[..., Any]]]
    numpy_sums: Callable[..., Any] | None = None  # where NumPy has a better way than summing the terms
    plain: bool = False  # the statistics are sums of products, so reading the data is the only real cost


def model(density: str, x: str, prior: str | None = None, **unknown: str) -> dict[str, Any]:
    keys = {"density": density, "observed": {"x": x}}
    keys |= {"covariates": {"s": REAL}} if "s)" in density else {}
    return keys | ({"prior": prior, "unknown": unknown} if prior else {})


def appendix_b(log, lgamma):
    def log_lr(n, sums):
        total, logs = sums
        gammas = lgamma(2 * n + 2.0) - lgamma(n + 3.0) + 2 * math.log(1.5) - 2 * math.log(2)
        return logs + (n + 3) * log(2 + total) - (2 * n + 2) * log(1.5 + total) + gammas

    return lambda x, s: (x, log(x)), log_lr


def known_signal(log, lgamma):
    return lambda x, s: (x * s, s * s), lambda n, sums: sums[0] - sums[1] / 2


def unknown_amplitude(log, lgamma):
    return lambda x, s: (x * s, s * s), lambda n, sums: (sums[0] ** 2 / (1 + sums[1]) - log(1 + sums[1])) / 2


def unknown_rate(log, lgamma):
    return lambda x, s: (x,), lambda n, sums: lgamma(n + 1.0) - (n + 1) * log(1 + sums[0]) + sums[0]


def t_test(log, lgamma):
    def log_lr(n, sums):
        total, squares = sums
        ratio = (2 + squares - total**2 / (n + 1)) / (2 + squares)
        return -log(n + 1.0) / 2 - (1 + n / 2) * log(ratio)

    return lambda x, s: (x, x * x), log_lr


def poisson_geometric(log, lgamma):
    def log_lr(n, sums):
        total, factorials = sums
        return lgamma(n + total + 2) - lgamma(n + 1.0) - (total + 1) * log(n + 1.0) - factorials

    return lambda x, s: (x, lgamma(x + 1.0)), log_lr


def lognormal_rayleigh(log, lgamma):
    def terms(x, s):
        y = log(x)
        return y, y * y, x * x

    def log_lr(n, sums):
        logs, log_squares, squares = sums
        lognormal = -logs - n * LN_TAU / 2 - (log(n + 1.0) + log_squares - logs**2 / (n + 1)) / 2
        return lognormal - (logs + lgamma(n + 1.0) - (n + 1) * log(1 + squares / 2))

    return terms, log_lr


def dot(first, second):
    return first @ second if second.ndim == 1 else np.einsum("ij,ij->i", first, second)


def row_sums(x):
    return x.sum() if x.ndim == 1 else x @ np.ones(x.shape[1])


def normal(mean: str, variance: str = "1") -> str:
    return f"exp(-(x - {mean})**2/(2*{variance}))/sqrt(2*pi*{variance})"


WHITE = model(normal("0"), REAL)
INVERSE_GAMMA = "exp(-1/v)/v**2"

PAIRS = (
    Pair(
        "Appendix B",
        model("r**2*x*exp(-r*x)", POSITIVE, "9*r*exp(-3*r/2)/4", r=POSITIVE),
        model("r*exp(-r*x)", POSITIVE, "4*r**2*exp(-2*r)", r=POSITIVE),
        lambda rng, s, present: rng.gamma(1 + present, 1.0, s.size),
        appendix_b,
        lambda x, s: (row_sums(x), row_sums(np.log(x))),
    ),
    Pair(
        "known signal",
        model(normal("s"), REAL),
        WHITE,
        lambda rng, s, present: rng.normal(size=s.size) + present * s,
        known_signal,
        lambda x, s: (dot(x, s), dot(s, s)),
        plain=True,
    ),
    Pair(
        "unknown amplitude",
        model(normal("A*s"), REAL, "exp(-A**2/2)/sqrt(2*pi)", A=REAL),
        WHITE,
        lambda rng, s, present: rng.normal(size=s.size) + present * 0.7 * s,
        unknown_amplitude,
        lambda x, s: (dot(x, s), dot(s, s)),
        plain=True,
    ),
    Pair(
        "unknown rate",
        model("r*exp(-r*x)", POSITIVE, "exp(-r)", r=POSITIVE),
        model("exp(-x)", POSITIVE),
        lambda rng, s, present: rng.exponential(1 + present, s.size),
        unknown_rate,
        lambda x, s: (row_sums(x),),
        plain=True,
    ),
    Pair(
        "t test",
        model(normal("m", "v"), REAL, f"{INVERSE_GAMMA}*exp(-m**2/(2*v))/sqrt(2*pi*v)", m=REAL, v=POSITIVE),
        model(normal("0", "v"), REAL, INVERSE_GAMMA, v=POSITIVE),
        lambda rng, s, present: rng.normal(0.5 * present, 1.3, s.size),
        t_test,
        lambda x, s: (row_sums(x), dot(x, x)),
        plain=True,
    ),
    Pair(
        "Poisson, geometric",
        model("r**x*exp(-r)/factorial(x)", "0..oo", "exp(-r)", r=POSITIVE),
        model("p*(1 - p)**x", "0..oo", "1", p="(0, 1)"),
        lambda rng, s, present: (
            (rng.poisson(3, s.size) if present else rng.geometric(0.25, s.size) - 1) * 1.0
        ),
        poisson_geometric,
    ),
    Pair(
        "lognormal, Rayleigh",
        model("exp(-(log(x) - m)**2/2)/(x*sqrt(2*pi))", POSITIVE, "exp(-m**2/2)/sqrt(2*pi)", m=REAL),
        model("x*exp(-x**2/(2*v))/v", POSITIVE, INVERSE_GAMMA, v=POSITIVE),
        lambda rng, s, present: rng.lognormal(size=s.size) if present else rng.rayleigh(size=s.size),
        lognormal_rayleigh,
    ),
)
