"""No bound in the table of operations is smaller than the true error, in any language that runs it."""

import ctypes
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from flint import arb

from birdsall.numeric.export.library import needed
from birdsall.numeric.export.names import FUNCTIONS
from birdsall.numeric.export.targets.c import arithmetic as c
from birdsall.numeric.export.targets.python import arithmetic as python
from birdsall.numeric.formulas import floats
from birdsall.numeric.formulas.balls import precision
from birdsall.numeric.formulas.enclosures import ENCLOSURES
from birdsall.numeric.formulas.operations import CONSTANTS, OPERATIONS

LOGICAL = {"and": 2, "or": 2, "not": 1, "select": 1}  # how many of the arguments are conditions
SPECIAL = ("logive", "logkve", "loglower", "logupper", "zeta")
EDGES = (0.0, 1.0, 2.0, 0.5, 10.0, 20.0, 50.0, 1e-300, 1e300, 709.0, 745.0, 1 - 2**-53, 1 + 2**-52)


def numbers(rng, count):
    values = 10.0 ** (rng.choice([0.5, 2, 5, 15, 150, 307], count) * rng.uniform(-1, 1, count))
    values = np.where(rng.random(count) < 0.1, rng.choice(EDGES, count), values)
    return values * np.where(rng.random(count) < 0.25, -1, 1)


def arguments(op, count):
    """Values, their bounds, and the direction in which each true value lies."""
    rng = np.random.default_rng(0)
    values = [numbers(rng, count) for _ in range(OPERATIONS[op].arity)]
    if op in SPECIAL:
        order = np.where(
            (1e-13 < abs(values[0])) & (abs(values[0]) < 1e15), values[0], rng.uniform(0, 60, count)
        )
        near = order + 6 * rng.normal(size=count) * np.sqrt(abs(order))
        values = [order, abs(np.where(rng.random(count) < 0.4, near, values[1]))]
        values[0] = np.where(order > 100, 2.0, order) if op == "zeta" else order
    elif len(values) == 2:
        values[1] = np.where(
            rng.random(count) < 0.2, values[0] * rng.choice([1, -1, 1 + 1e-15], count), values[1]
        )
    errors = [
        abs(x) * np.where(rng.random(count) < 0.6, 0, 10.0 ** rng.uniform(-16, 0, count)) for x in values
    ]
    errors = [np.where(error < 1e-290, 0.0, error) for error in errors]
    signs = [rng.choice([-1, 1], count) for _ in values]
    for place in range(LOGICAL.get(op, 0)):
        values[place], errors[place] = rng.integers(0, 2, (2, count)).astype(float)
        signs[place] = (1 - 2 * values[place]).astype(int) * rng.integers(0, 2, count)
    return values, errors, signs


def failures(op, run, count):
    """The arguments at which the bound is too small. Most must have a finite bound, or nothing is tested."""
    values, errors, signs = arguments(op, count)
    with np.errstate(all="ignore"):
        result, bound = np.broadcast_arrays(*map(np.asarray, run(op, values, errors)))
    found, tested = [], 0
    for i in np.flatnonzero(np.isfinite(bound) & np.isfinite(result)):
        allowed = bound[i] * CONSTANTS["SLACK"]
        for bits in (256, 2400):
            with precision(bits):
                true = (
                    arb(x[i]) + int(s[i]) * arb(e[i]) for x, e, s in zip(values, errors, signs, strict=True)
                )
                gap = abs(ENCLOSURES[op](*true) - result[i])
                if gap <= allowed or gap > allowed:
                    tested += 1
                    found += [([x[i] for x in values + errors], float(gap), allowed)] if gap > allowed else []
                    break
    assert tested > count / 4
    return found


def in_numpy(op, values, errors):
    value, error = floats.operation(op)
    result = value(*values)
    return result, error(result, *values, *errors)


def exported(dialect, wrap):
    namespace = {}
    exec(python.module(["def used():\n    return " + ", ".join(FUNCTIONS.values())], [], dialect), namespace)  # noqa: S102
    return lambda op, values, errors: wrap(namespace[FUNCTIONS[op]])(
        *map(namespace["Bounded"], values, errors)
    )


@pytest.fixture(scope="module")
def in_c(tmp_path_factory):
    if shutil.which("cc") is None:
        pytest.skip("no C compiler")
    code = "\n".join(
        f"bounded run_{op}(bounded *x) {{ return b_{FUNCTIONS[op]}({', '.join(f'x[{i}]' for i in range(row.arity))}); }}"
        for op, row in OPERATIONS.items()
        if op not in c.LACKS
    )
    start = "#include <float.h>\n#include <math.h>\ntypedef struct { double value, error; } bounded;"
    folder = tmp_path_factory.mktemp("c")
    (folder / "all.c").write_text("\n".join([start, *needed(code, c.library()), code]))
    flags = "-std=c99 -pedantic -Wall -Wextra -Werror -O1 -shared -fPIC"
    subprocess.run(["cc", *flags.split(), "all.c", "-o", "all.so", "-lm"], cwd=folder, check=True)
    library = ctypes.CDLL(str(folder / "all.so"))

    class Bounded(ctypes.Structure):
        _fields_ = (("value", ctypes.c_double), ("error", ctypes.c_double))

    def run(op, values, errors):
        function = getattr(library, f"run_{op}")
        function.restype = Bounded
        rows = np.stack([np.stack(pair, axis=-1) for pair in zip(values, errors, strict=True)], axis=1)
        results = [function(row.ctypes) for row in rows]
        return [r.value for r in results], [r.error for r in results]

    return run


@pytest.fixture(scope="module")
def in_python():
    return exported(python.NUMPY, lambda function: function)


@pytest.fixture(scope="module")
def in_jax():
    return exported(python.JAX, pytest.importorskip("jax").jit)


@pytest.mark.parametrize("op", OPERATIONS)
def test_bound_holds_in_numpy(op):
    assert failures(op, in_numpy, 200) == []


@pytest.mark.parametrize("op", OPERATIONS)
def test_bound_holds_in_exported_python(op, in_python):
    assert failures(op, in_python, 40) == []


@pytest.mark.parametrize("op", [op for op in OPERATIONS if op not in c.LACKS])
def test_bound_holds_in_c(op, in_c):
    assert failures(op, in_c, 150) == []


@pytest.mark.slow
@pytest.mark.parametrize("op", OPERATIONS)
def test_bound_holds_on_many_points_in_every_language(op, in_c, in_jax):
    for run in (in_numpy, in_jax) if op in c.LACKS else (in_numpy, in_jax, in_c):
        assert failures(op, run, 6000)[:3] == [], run.__qualname__


@pytest.mark.parametrize("fault", [{"rounding": "0.0"}, {"spread": "0.5 * ea / a"}])
def test_a_bound_that_is_too_small_is_caught(fault, monkeypatch):
    monkeypatch.setitem(OPERATIONS, "log", replace(OPERATIONS["log"], **fault))
    monkeypatch.setattr(floats, "operation", floats.operation.__wrapped__)
    assert failures("log", in_numpy, 300)
