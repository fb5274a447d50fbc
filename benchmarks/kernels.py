"""ln l against hand-written NumPy, jitted float64 JAX and a plain numba loop, on data from each hypothesis.

    python benchmarks/kernels.py [--part record|batch|running|latency] [--pair NAME]

The peers neither validate the data nor bound their error. JAX is handed arrays that it already holds.
"Peers differ" is their largest difference from birdsall, as a share of max(1, |ln l|).
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import timeit
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numba
import numpy as np
from kernel_pairs import PAIRS
from scipy.special import gammaln
from timing import best_time, print_table

import birdsall

jax.config.update("jax_enable_x64", True)
SHAPES = {"record": (30_000_000,), "batch": (1_000_000, 32), "running": (10_000_000,)}
TITLES = {"record": "One record of 3e7", "batch": "1e6 records of 32", "running": "Running over 1e7"}
THREADS = numba.config.NUMBA_NUM_THREADS
WAVEFORM = np.tile(np.sin(0.4 * np.arange(1, 33)), 1_000_000)


def array_peer(pair, part, xp, lgamma):
    terms, log_lr = pair.written(xp.log, lgamma)

    def peer(x, s):
        if part == "running":
            return log_lr(xp.arange(1.0, x.size + 1), [xp.cumsum(term) for term in terms(x, s)])
        if xp is np and pair.numpy_sums:
            return log_lr(x.shape[-1], pair.numpy_sums(x, s))
        return log_lr(x.shape[-1], [term.sum(axis=-1) for term in terms(x, s)])

    return peer


def loop_peer(pair, part):
    terms, log_lr = map(numba.njit, pair.written(math.log, math.lgamma))
    zeros = (0.0,) * len(terms(1.0, 1.0))
    added = numba.njit(
        [lambda a, b: (a[0] + b[0],), lambda a, b: (a[0] + b[0], a[1] + b[1])][len(zeros) - 1]
        if len(zeros) < 3
        else lambda a, b: (a[0] + b[0], a[1] + b[1], a[2] + b[2])
    )

    @numba.njit
    def record(x, s):
        sums = zeros
        for i in range(len(x)):
            sums = added(sums, terms(x[i], s[i]))
        return log_lr(len(x), sums)

    @numba.njit
    def batch(x, s, out):
        for i in range(len(x)):
            out[i] = record(x[i], s)
        return out

    @numba.njit
    def running(x, s, out):
        sums = zeros
        for i in range(len(x)):
            sums = added(sums, terms(x[i], s[i]))
            out[i] = log_lr(i + 1, sums)
        return out

    loop = {"batch": batch, "running": running}.get(part)
    return record if loop is None else lambda x, s: loop(x, s, np.empty(len(x)))


@numba.njit(nogil=True, fastmath=True)
def add_up(column):
    total = 0.0
    for i in range(len(column)):
        total += column[i]
    return total


def reading_time(columns):
    """The floor for any pass: one vectorised, uncompensated sum of each column, on all cores."""
    pieces = [piece for column in columns for piece in np.array_split(column.ravel(), THREADS)]
    with ThreadPoolExecutor(THREADS) as pool:
        return best_time(lambda: list(pool.map(add_up, pieces)), 0.2)


@cache
def contenders(index, part):
    pair = PAIRS[index]
    detector = birdsall.Detector(birdsall.Model(**pair.signal), birdsall.Model(**pair.noise))
    jitted = jax.jit(array_peer(pair, part, jnp, jax.scipy.special.gammaln))
    ours = detector.running if part == "running" else detector.log_lr
    return ours, array_peer(pair, part, np, gammaln), jitted, loop_peer(pair, part)


def compare(index, part, samples):
    pair, shape = PAIRS[index], SHAPES[part]
    x, s = samples.reshape(shape), WAVEFORM[: shape[-1]]
    ours, by_numpy, by_jax, by_loop = contenders(index, part)
    held = jnp.asarray(x), jnp.asarray(s)
    jobs = (
        partial(ours, {"x": x, "s": s}),
        partial(by_loop, x, s),
        lambda: by_jax(*held).block_until_ready(),
        partial(by_numpy, x, s),  # last, because BLAS threads keep spinning for a while
    )
    answers = {}
    times = [best_time(lambda job=job: answers.update({job: job()}), 0.25) for job in jobs[:1]]
    reading = reading_time([x, s] if "covariates" in pair.signal else [x])
    times += [best_time(lambda job=job: answers.update({job: job()}), 0.2) for job in jobs[1:]]
    answer, *others = answers.values()
    differ = max(
        np.max(np.abs(np.asarray(other) - answer) / np.maximum(1, np.abs(answer))) for other in others
    )
    assert differ < 1e-3, f"{pair.name}: the peers compute something else"
    figures = [f"{time / x.size * 1e9:.2f}" for time in (*times, reading)]
    against_reading = f"{times[0] / reading:.2f}" if pair.plain else ""
    return [*figures, f"**{min(times[1:]) / times[0]:.1f}**", against_reading, f"{differ:.0e}"]


def throughput(part, chosen):
    for index in chosen:
        for present, label in enumerate(("noise", "signal")):
            waveform = WAVEFORM[: math.prod(SHAPES[part])]
            samples = PAIRS[index].draw(np.random.default_rng(index), waveform, present)
            yield [PAIRS[index].name, label, *compare(index, part, samples)]


FIRST_CALL = """
import sys, time, numpy, birdsall
from kernel_pairs import PAIRS
pair = PAIRS[int(sys.argv[1])]
x = pair.draw(numpy.random.default_rng(0), s := numpy.ones(2_000_000), 0)
detector = birdsall.Detector(birdsall.Model(**pair.signal), birdsall.Model(**pair.noise))
started = time.perf_counter()
getattr(detector, sys.argv[2])({"x": x, "s": s})
print(time.perf_counter() - started)
"""


def first_call(index, method, folder):
    command = [sys.executable, "-c", FIRST_CALL, str(index), method]
    environment = os.environ | {"BIRDSALL_CACHE": folder}
    return float(subprocess.check_output(command, cwd=Path(__file__).parent, env=environment))


def latency(index):
    posterior = birdsall.Model(**PAIRS[index].signal).fit({})
    update = min(timeit.repeat(partial(posterior.update, {"x": 2.0, "s": 0.5}), number=2000)) / 2000
    with tempfile.TemporaryDirectory() as folder:
        calls = [first_call(index, method, folder) for method in ("log_lr", "running", "log_lr")]
    return [PAIRS[index].name, f"{update * 1e6:.1f}", *(f"{seconds:.1f}" for seconds in calls)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--part", choices=[*SHAPES, "latency"], action="append")
    parser.add_argument("--pair", choices=[pair.name for pair in PAIRS], action="append")
    arguments = parser.parse_args()
    parts = arguments.part or [*SHAPES, "latency"]
    chosen = [index for index, pair in enumerate(PAIRS) if pair.name in (arguments.pair or [pair.name])]
    header = "pair,data,birdsall,numba loop,JAX,NumPy,reading,best peer / ours,ours / reading,peers differ"
    for part in (part for part in parts if part in SHAPES):
        print(f"{TITLES[part]}, in ns a sample\n")
        print_table(header.split(","), throughput(part, chosen))
    if "latency" in parts:
        header = (
            "pair,update of one row (µs),first log_lr (s),first running (s),log_lr from the disk cache (s)"
        )
        print_table(header.split(","), map(latency, chosen))


if __name__ == "__main__":
    main()
