"""The time to derive, load and check each scalar model of the catalogue, and `sympy.integrate` beside it.

python benchmarks/derivation.py
"""

import statistics
import time
import tomllib
from contextlib import suppress

import sympy as sp
from sympy.core.cache import clear_cache
from timing import print_table

import birdsall
from birdsall.derive.algebra import signs
from birdsall.derive.language.model import read_spec
from birdsall.derive.pipeline import derive
from birdsall.derive.time_limit import TimeUp, time_limit

PEER_SECONDS = 5
PAIRS = """bernoulli binomial geometric negative-binomial poisson exponential erlang-2 gamma-rate rayleigh weibull
pareto-shape normal-mean normal-variance normal-precision laplace-scale von-mises-direction""".split()  # noqa: SIM905


def cold(job, *arguments):
    """(seconds, result), with nothing remembered from earlier models."""
    clear_cache()
    signs._proved.cache_clear()
    started = time.perf_counter()
    result = job(*arguments)
    return time.perf_counter() - started, result


def by_sympy(spec):
    """The evidence of a record, with the likelihood already factored for it; None if it fails."""
    likelihood = sp.expand_power_exp(sp.exp(derive(spec).factorisation.log_likelihood)).rewrite(sp.Pow)
    plain = {
        s: sp.Dummy(positive=True) for s in likelihood.free_symbols if s.name[0] == "Σ" and s.is_nonnegative
    }
    integrand = sp.powsimp(sp.powdenest(likelihood.xreplace(plain) * spec.prior))
    ((unknown, domain),) = spec.unknown.items()
    with suppress(TimeUp), time_limit(PEER_SECONDS):
        seconds, result = cold(
            lambda: sp.integrate(integrand, (unknown, domain.low, domain.high), conds="none")
        )
        return None if result.has(sp.Integral) else seconds
    return None


def main():
    birdsall.load("poisson").check()  # the imports
    specs = {entry.name: read_spec(tomllib.loads(entry.text)) for entry in birdsall.catalog()}
    scalar = {name: spec for name, spec in specs.items() if all(s.is_commutative for s in spec.domains)}
    jobs = {
        "derive": {name: cold(derive, spec)[0] for name, spec in scalar.items()},
        "load, with the mass checks": {name: cold(birdsall.load, name)[0] for name in scalar},
        "check": {name: cold(birdsall.load(name).check)[0] for name in PAIRS[::3]},
    }
    rows = [
        (
            job,
            len(times),
            f"{statistics.median(times.values()):.3f} s",
            f"{max(times.values()):.2f} s ({max(times, key=times.get)})",
        )
        for job, times in jobs.items()
    ]
    print_table(["job", "models", "median", "slowest"], rows)
    peer = {name: by_sympy(specs[name]) for name in PAIRS}
    solved = [name for name in PAIRS if peer[name]]
    ratios = [peer[name] / jobs["derive"][name] for name in solved]
    print_table(
        ["pairs", f"solved by sympy.integrate in {PEER_SECONDS} s", "its time over ours: median", "least"],
        [(len(PAIRS), len(solved), f"{statistics.median(ratios):.1f}×", f"{min(ratios):.1f}×")],
    )


if __name__ == "__main__":
    main()
