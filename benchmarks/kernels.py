"""ln l against hand-written NumPy, jitted float64 JAX and a plain numba loop, on data from each hypothesis.

    python benchmarks/kernels.py [--part record|batch|running|inputs|latency] [--pair NAME]

All times are wall-clock, and each contender uses as many threads as it likes. They take turns, since the speed
of memory on a shared host drifts over seconds, and each keeps its best run.
The peers neither validate the data nor bound their error. JAX is handed arrays that it already holds.
"Peers differ" is their largest difference from birdsall in a sample of the results, as a share of max(1, |ln l|).

"Memory" is the time to read the columns on all cores and do next to nothing with them, and for `running` also
to fill a new output array. Where the best peer takes less than the target times that, no kernel can meet it.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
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
TARGETS = {"record": 2, "batch": 2, "running": 3}  # times the speed of the best peer
NEAR_MEMORY = 1.5  # the target instead, for one record of plain sums
THREADS = numba.config.NUMBA_NUM_THREADS
POOL, TURNS = ThreadPoolExecutor(THREADS), 5
STREAMS = 4  # that each thread reads at once: memory delivers them faster than a single one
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
def touch(x, s, out):
    """One vectorised pass, in several streams. The compiler drops whichever of `s` and `out` is None."""
    total = 0.0
    for i in range(x.shape[1]):
        for stream in range(STREAMS):
            value = x[stream, i] if s is None else x[stream, i] + s[stream, i]
            if out is None:
                total += value
            else:
                out[stream, i] = value
    return total


def memory_job(x, s, writes):
    size = x.size - x.size % (THREADS * STREAMS)

    def pieces(array):
        return [None] * THREADS if array is None else array.ravel()[:size].reshape(THREADS, STREAMS, -1)

    return lambda: list(POOL.map(touch, pieces(x), pieces(s), pieces(np.empty(x.size) if writes else None)))


@cache
def detector_of(index):
    return birdsall.Detector(birdsall.Model(**PAIRS[index].signal), birdsall.Model(**PAIRS[index].noise))


@cache
def contenders(index, part):
    pair, detector = PAIRS[index], detector_of(index)
    jitted = jax.jit(array_peer(pair, part, jnp, jax.scipy.special.gammaln))
    ours = detector.running if part == "running" else detector.log_lr
    return ours, array_peer(pair, part, np, gammaln), jitted, loop_peer(pair, part)


def in_turns(jobs):
    """Each job's best time. One that is five times slower than the first gets only two turns."""
    times = [math.inf] * len(jobs)
    for turn in range(TURNS):
        for index, job in enumerate(jobs):
            if turn < 2 or times[index] < 5 * times[0]:
                times[index] = min(times[index], best_time(job, 0.05))
        time.sleep(0.2)  # the last job is NumPy's, whose BLAS threads keep spinning for a while
    return times


def verdict(pair, part, ours, peer, memory):
    if peer >= TARGETS[part] * ours:
        return "met"
    if part == "record" and pair.plain and ours <= NEAR_MEMORY * memory:
        return "met, as plain sums"
    return "missed: memory forbids it" if peer < TARGETS[part] * memory else "missed"


def compare(index, part, samples):
    pair, shape = PAIRS[index], SHAPES[part]
    x, s = samples[: math.prod(shape)].reshape(shape), WAVEFORM[: shape[-1]]
    by_us, by_numpy, by_jax, by_loop = contenders(index, part)
    held = jax.block_until_ready((jnp.asarray(x), jnp.asarray(s)))  # or the copy runs while we are timed
    memory = memory_job(x, s if "covariates" in pair.signal and part != "batch" else None, part == "running")
    jobs = (
        partial(by_us, {"x": x, "s": s}),
        partial(by_loop, x, s),
        lambda: by_jax(*held).block_until_ready(),
        partial(by_numpy, x, s),
    )
    ours, memory, *times = in_turns([jobs[0], memory, *jobs[1:]])
    answer, *others = (np.asarray(job()).ravel()[::-9973].copy() for job in jobs)
    differ = max(np.max(np.abs(other - answer) / np.maximum(1, np.abs(answer))) for other in others)
    assert differ < 1e-3, f"{pair.name}: the peers compute something else"
    return [
        *(f"{seconds / x.size * 1e9:.2f}" for seconds in (ours, *times, memory)),
        f"**{min(times) / ours:.1f}**",
        f"{ours / memory:.1f}",
        verdict(pair, part, ours, min(times), memory),
        f"{differ:.0e}",
    ]


def throughput(parts, chosen):
    """The rows of each part's table. One draw serves them all."""
    rows = {part: [] for part in parts}
    for index in chosen:
        for present, label in enumerate(("noise", "signal")):
            waveform = WAVEFORM[: max(math.prod(SHAPES[part]) for part in parts)]
            samples = PAIRS[index].draw(np.random.default_rng(index), waveform, present)
            for part in parts:
                rows[part].append([PAIRS[index].name, label, *compare(index, part, samples)])
    return rows


def other_inputs(index):
    """One record of 1e7 as it may arrive, and then `fit`, which keeps its sums to 100 bits."""
    pair, detector, s = PAIRS[index], detector_of(index), WAVEFORM[:10_000_000]
    x = pair.draw(np.random.default_rng(index), s, 0)
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "x.npy"), x)
        forms = x, x.astype("f4"), np.ceil(x).astype("i8"), np.repeat(x, 2)[::2], np.load(path, "r")
        jobs = [partial(detector.log_lr, {"x": form, "s": s}) for form in forms]
        jobs.append(partial(detector.signal.fit, {"x": x, "s": s}))
        return [pair.name, *(f"{best_time(job, 0.05) / x.size * 1e9:.2f}" for job in jobs)]


FIRST_CALL = """
import sys, time, numpy, birdsall
from kernel_pairs import PAIRS
pair = PAIRS[int(sys.argv[1])]
x = pair.draw(numpy.random.default_rng(0), s := numpy.ones(2_000_000), 0)
detector = birdsall.Detector(birdsall.Model(**pair.signal), birdsall.Model(**pair.noise))
started = time.perf_counter()
detector.running({"x": x, "s": s})
print(time.perf_counter() - started)
"""


def first_call(index):
    """In a new process with an empty cache, so with numba's import. `running` has the most to compile."""
    command = [sys.executable, "-c", FIRST_CALL, str(index)]
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"BIRDSALL_CACHE": folder}
        return float(subprocess.check_output(command, cwd=Path(__file__).parent, env=environment))


def latency(index):
    posterior = detector_of(index).signal.fit({})
    update = min(timeit.repeat(partial(posterior.update, {"x": 2.0, "s": 0.5}), number=2000)) / 2000
    small = partial(detector_of(index).log_lr, {"x": np.arange(1.0, 33), "s": WAVEFORM[:32]})
    return [
        PAIRS[index].name,
        f"{update * 1e6:.1f}",
        f"{best_time(small) * 1e6:.0f}",
        f"{first_call(index):.1f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--part", choices=[*SHAPES, "inputs", "latency"], action="append")
    parser.add_argument("--pair", choices=[pair.name for pair in PAIRS], action="append")
    arguments = parser.parse_args()
    parts = arguments.part or [*SHAPES, "inputs", "latency"]
    chosen = [index for index, pair in enumerate(PAIRS) if pair.name in (arguments.pair or [pair.name])]
    header = (
        "pair,data,birdsall,numba loop,JAX,NumPy,memory,best peer / ours,ours / memory,target,peers differ"
    )
    compared = [part for part in parts if part in SHAPES]
    for part, rows in throughput(compared, chosen if compared else []).items():
        print(f"{TITLES[part]}, in ns a sample. The target is {TARGETS[part]} times the best peer.\n")
        print_table(header.split(","), rows)
    if "inputs" in parts:
        print("One record of 1e7 in other forms, in ns a sample.\n")
        header = "pair,float64,float32,int64,every second,memory-mapped,fit"
        print_table(header.split(","), map(other_inputs, chosen))
    if "latency" in parts:
        print("Latency. The targets are 10 µs and 10 s.\n")
        header = "pair,update of one row (µs),log_lr of 32 rows (µs),first large call (s)"
        print_table(header.split(","), map(latency, chosen))


if __name__ == "__main__":
    main()
