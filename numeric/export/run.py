"""The targets, and running an export against the test vectors that it carries."""

import importlib.util
import math
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from birdsall.derive.errors import AccuracyError, ModelError
from birdsall.numeric.export.kernel import Kernel, NotExportable, Vector
from birdsall.numeric.export.names import identifier
from birdsall.numeric.export.targets.c.source import c_source
from birdsall.numeric.export.targets.python.arithmetic import JAX, NUMPY
from birdsall.numeric.export.targets.python.source import python_source

SECONDS = 300  # for one run of a compiler or a kernel
C_FLAGS = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-O2")


class CannotRun(Exception):
    """What is needed to run this target is not installed."""


@dataclass(frozen=True)
class Target:
    """`source` prints a kernel; `commands` saves it in a folder and says what runs its self-test there."""

    source: Callable[[Kernel, Sequence[Vector], str], str]
    commands: Callable[[Kernel, str, Path], list[list[str]]]


@dataclass(frozen=True)
class Result:
    """One value from an export, with its bound, beside mpmath's."""

    name: str
    value: float
    error: float
    expected: float

    @property
    def gap(self) -> float:
        return 0.0 if self.value == self.expected else abs(self.value - self.expected)

    @property
    def agrees(self) -> bool:
        return self.gap == 0 or self.gap <= self.error + 2.0**-52 * abs(self.expected) < math.inf

    def relative(self, size: float) -> float:
        return size / max(1.0, abs(self.expected)) if size else 0.0


def _python(needs: str, kernel: Kernel, source: str, folder: Path) -> list[list[str]]:
    if importlib.util.find_spec(needs) is None:
        raise CannotRun(f"{needs} is not installed")
    (folder / "kernel.py").write_text(source, "utf-8")
    return [[sys.executable, "kernel.py"]]


def _c(kernel: Kernel, source: str, folder: Path) -> list[list[str]]:
    name, *options = shlex.split(os.environ.get("CC", "")) or ["cc"]
    if (compiler := shutil.which(name)) is None:
        raise CannotRun(f"there is no C compiler: {name} was not found (CC names another)")
    (folder / "kernel.c").write_text(source, "utf-8")
    macro, program = f"-D{identifier(kernel.name).upper()}_SELF_TEST", str(folder / "kernel")
    build = [os.path.abspath(compiler), *options, *C_FLAGS, macro, "kernel.c", "-o", program, "-lm"]
    return [build, [program]]


TARGETS = {
    "python": Target(partial(python_source, NUMPY), partial(_python, "scipy")),
    "c": Target(c_source, _c),
    "jax": Target(partial(python_source, JAX), partial(_python, "jax")),
}


def target_named(name: str) -> Target:
    if name not in TARGETS:
        raise ModelError(f"there is no target {name!r}; choose from {', '.join(TARGETS)}")
    return TARGETS[name]


def _results_of(command: list[str], folder: str) -> list[Result]:
    try:
        done = subprocess.run(
            command, cwd=folder, capture_output=True, errors="replace", timeout=SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        raise AccuracyError(f"the exported kernel's test took over {SECONDS} s") from None
    lines = [line.split() for line in done.stdout.splitlines() if line.startswith(("ok ", "FAILED "))]
    if done.returncode and not any(line[0] == "FAILED" for line in lines):
        raise AccuracyError(f"the exported kernel did not run: {done.stderr.strip()[-600:]}")
    return [Result(name, *map(float, numbers)) for _, name, *numbers in lines]


def verified(target: Target, kernel: Kernel, vectors: Sequence[Vector], source: str) -> list[Result]:
    """The results of the source's self-test, run in a process of its own, or CannotRun if it cannot start.

    There must be one for each test value, and each must lie within its bound, or AccuracyError is raised.
    """
    with tempfile.TemporaryDirectory() as folder:
        commands = target.commands(kernel, source, Path(folder))
        results = [result for command in commands for result in _results_of(command, folder)]
    wanted = sum(len(vector.expected) + len(vector.hyper) for vector in vectors)
    if len(results) != wanted:
        raise AccuracyError(f"the exported kernel printed {len(results)} results in place of {wanted}")
    for result in results:
        if result.error == math.inf and not result.agrees:
            raise NotExportable(
                f"float64 cannot bound {result.name} of {kernel.name}, even on a short record at the model's"
                " values: a term overflows or cancels completely; compute with birdsall itself"
            )
        if not result.agrees:
            raise AccuracyError(
                f"the exported kernel gives {result.name} = {result.value!r} +/- {result.error:.2g},"
                f" where mpmath gives {result.expected!r}"
            )
    return results
