"""Commands on a small file, whole process, second run, against `python -c "import sympy"`."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import print_table

PAIR = "appendix-b-signal.toml appendix-b-noise.toml"
JOBS = {
    'python -c "import sympy"': ["-c", "import sympy"],
    **{
        f"birdsall {line}": ["-m", "birdsall", *line.split()]
        for line in (
            "--help",
            "derive appendix-a.toml",
            "fit appendix-a.toml lifetimes.csv",
            f"detect {PAIR} lifetimes.csv",
        )
    },
}


def seconds(arguments: list[str], cache: str) -> float:
    # An installed package has bytecode, whatever this shell says about writing it.
    environment = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
    folder, started = Path(__file__).parents[1] / "examples", time.perf_counter()
    subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=True
    )
    return time.perf_counter() - started


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rounds = [[seconds(arguments, scratch) for arguments in JOBS.values()] for _ in range(8)]
    best = [min(times) for times in zip(*rounds[1:], strict=True)]
    rows = ([f"`{name}`", f"{t:.2f} s", f"{t / best[0]:.2f}×"] for name, t in zip(JOBS, best, strict=True))
    print_table(["Command", "Time", "Against the import"], rows)
