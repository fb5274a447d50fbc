"""The threshold for Pfa = 1e-8 on Appendix B's detector. The target is a 5% standard error in ten seconds."""

import time
from pathlib import Path

from timing import print_table

import birdsall
from birdsall.simulation import operating_point, records

PFA, ERROR = 1e-8, 0.05
EXAMPLES = Path(__file__).parent.parent / "examples"


def row(detector: birdsall.Detector, n: int) -> list[str]:
    started = time.perf_counter()
    point = operating_point(detector, PFA, n, error=ERROR)
    seconds = time.perf_counter() - started
    count, started = 2_000_000 // n, time.perf_counter()
    records(detector.noise, count, n)
    plain_hours = (time.perf_counter() - started) / count / (PFA * ERROR**2) / 3600
    return [
        str(n),
        point.method,
        f"{point.threshold.log_beta:.3f}",
        f"{point.error:.1%}",
        f"{point.pd:.3g}",
        f"{seconds:.1f} s",
        f"{plain_hours:.0f} h",
    ]


if __name__ == "__main__":
    pair = birdsall.Detector(*(birdsall.load(EXAMPLES / f"appendix-b-{s}.toml") for s in ("signal", "noise")))
    header = ["Samples", "Method", "ln β", "Standard error", "Pd", "Time", "Plain simulation (projected)"]
    print_table(header, (row(pair, n) for n in (10, 100, 1000)))
