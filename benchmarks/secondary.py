"""The secondary processor against SciPy: 10,000 records of exponential data under a log-normal prior.

Both sides start from the statistics and are asked for 1e-10. Errors are against mpmath, on a few records.
"""

from collections.abc import Iterator
from functools import partial

import mpmath as mp
import numpy as np
from scipy.integrate import tanhsinh
from timing import best_time, print_table

import birdsall
from birdsall.numeric.formulas.evaluate import evaluate

RECORDS, CHECKED = 10_000, 8
CENTRE, WIDTH = 0.5, 0.7
MODEL = birdsall.Model(
    density="rate*exp(-rate*x)",
    prior="exp(-(log(rate) - m)**2/(2*w**2))/(rate*w*sqrt(2*pi))",
    observed={"x": "(0, oo)"},
    unknown={"rate": "(0, oo)"},
    hyper={"m": "(-oo, oo)", "w": "(0, oo)"},
    values={"m": CENTRE, "w": WIDTH},
)
CONSTANT = np.log(WIDTH * np.sqrt(2 * np.pi))


def ours(count: float, sums: np.ndarray) -> np.ndarray:
    return evaluate(
        MODEL.log_evidence, {**MODEL.spec.values, **dict(zip(MODEL.statistics, (count, sums), strict=True))}
    )


def scipys(count: float, sums: np.ndarray) -> np.ndarray:
    def log_integrand(rate: np.ndarray, total: np.ndarray) -> np.ndarray:
        log = np.log(rate)
        return (count - 1) * log - rate * total - (log - CENTRE) ** 2 / (2 * WIDTH**2)

    with np.errstate(all="ignore"):
        return (
            tanhsinh(log_integrand, 0, np.inf, args=(sums,), log=True, rtol=np.log(1e-10)).integral - CONSTANT
        )


def exact(count: float, total: float) -> float:
    with mp.workdps(40):
        n, s = mp.mpf(count), mp.mpf(total)

        def log_integrand(u: mp.mpf) -> mp.mpf:
            return n * u - s * mp.exp(u) - (u - CENTRE) ** 2 / (2 * mp.mpf(WIDTH) ** 2)

        peak = mp.log(n / s)
        edges = [peak + step / mp.sqrt(n) for step in (-30, -8, -3, 0, 3, 8, 14)]
        area = mp.quad(lambda u: mp.exp(log_integrand(u) - log_integrand(peak)), edges)
        return float(log_integrand(peak) + mp.log(area) - CONSTANT)


def rows() -> Iterator[list[str]]:
    generator = np.random.default_rng(0)
    for count in (10, 100, 10**4, 10**12):
        sums = generator.gamma(count, 1 / generator.lognormal(CENTRE, WIDTH, RECORDS))
        wanted = np.array([exact(count, total) for total in sums[:CHECKED]])
        # SciPy refines to its last level on long records, so a tenth of them shows its pace.
        batches = (sums, sums if count <= 100 else sums[: RECORDS // 10])
        jobs = [partial(side, count, batch) for side, batch in zip((ours, scipys), batches, strict=True)]
        times = [best_time(job) / batch.size for job, batch in zip(jobs, batches, strict=True)]
        errors = [np.max(np.abs(job()[:CHECKED] - wanted) / np.maximum(1, np.abs(wanted))) for job in jobs]
        figures = [f"{1e6 * time:.1f} µs" for time in times]
        yield [f"{count:g}", *figures, f"{times[1] / times[0]:.0f}x", *(f"{error:.0e}" for error in errors)]


if __name__ == "__main__":
    print_table(
        ["rows in a record", "birdsall", "tanhsinh", "ratio", "birdsall's error", "tanhsinh's error"], rows()
    )
