"""Exported kernels: right, reproducible, safe to regenerate, and refused with a reason."""

import json
import math
import shlex
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import mpmath
import numpy as np
import pytest

import birdsall
from birdsall.api.export import UntestedKernel, generate
from birdsall.catalogue import CATALOGUE
from birdsall.cli import main
from birdsall.numeric.export.header import REBUILD
from birdsall.numeric.export.kernel import NotExportable, kernel_of
from birdsall.numeric.export.run import C_FLAGS
from birdsall.numeric.formulas.operations import OPERATIONS
from birdsall.proofs_checks.vectors import vectors_for

ROOT = Path(__file__).parents[2]
SIGNAL, NOISE = (str(ROOT / "examples" / f"appendix-b-{side}.toml") for side in ("signal", "noise"))
needs_cc = pytest.mark.skipif(shutil.which("cc") is None, reason="no C compiler")
POSITIVE = "(0, oo)"


@pytest.fixture(scope="module")
def detector():
    return birdsall.Detector(birdsall.load(SIGNAL), birdsall.load(NOISE))


def loaded(source):
    module = type(math)("kernel")
    exec(source, vars(module))  # noqa: S102
    return module


@pytest.fixture(scope="module")
def kernel(detector):
    return loaded(generate(detector).source)


def b14(xs, alpha=(2, 3), beta=(1.5, 2.5)):
    """Eq. B.14, with (rate, shape) for each prior."""
    ln, lngamma = mpmath.log, mpmath.loggamma
    with mpmath.workdps(60):
        (a1, a2), (b1, b2) = map(mpmath.mpf, alpha), map(mpmath.mpf, beta)
        n, s = len(xs), mpmath.fsum(xs)
        logs = mpmath.fsum(map(ln, xs)) + (n + a2) * ln(a1 + s) - (2 * n + b2) * ln(b1 + s)
        gammas = lngamma(2 * n + b2) + lngamma(a2) - lngamma(n + a2) - lngamma(b2)
        return float(logs + gammas + b2 * ln(b1) - a2 * ln(a1))


def test_committed_kernels_are_current(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    paths = sorted(path for path in (ROOT / "examples" / "kernels").iterdir() if path.is_file())
    assert [path.name for path in paths] == ["appendix_b.c", "appendix_b.py", "appendix_b_jax.py"]
    for path in paths:
        command = shlex.split(path.read_text("utf-8").partition(REBUILD)[2].splitlines()[0])
        assert Path(command[-1]).resolve() == path.resolve()
        assert main([*command[1:], "--check"]) == 0, capsys.readouterr()


def test_batches_merges_and_other_constants(kernel):
    xs = np.random.default_rng(0).exponential(size=(3, 101))
    state = kernel.merge(
        kernel.accumulate(kernel.EMPTY, xs[:, :40]), kernel.accumulate(kernel.EMPTY, xs[:, 40:])
    )
    for constants, priors in [
        ({}, ()),
        ({"a_0": 1e15, "b_0": 1e15, "a_1": 1e-12}, ((1e15, 1e15), (1.5, 1e-12))),
    ]:
        value, error = kernel.log_lr(state, kernel.Constants(**constants))
        assert np.all(np.abs(value - [b14(row, *priors) for row in xs]) <= error) and np.all(error < 1e-11)
    value, error = kernel.log_lr(kernel.accumulate(kernel.EMPTY, []))
    assert abs(value) <= error < 1e-12


def test_a_predictive_keeps_its_digits_after_1e12_rows(kernel):
    state = kernel.accumulate(kernel.EMPTY, [0.1])
    for _ in range(40):
        state = kernel.merge(state, state)
    with mpmath.workdps(60):
        shape, rate = 3 + mpmath.mpf(2**40), 2 + 2**40 * mpmath.mpf(0.1)
        expected = mpmath.log(shape * rate**shape / (rate + 0.25) ** (shape + 1))
    value, error = kernel.log_predictive_noise(state, 0.25)
    assert abs(value - expected) <= error < 1e-12


def test_bad_input_is_never_a_number(kernel):
    with pytest.raises(ValueError, match=r"row\[1\]"):
        kernel.accumulate(kernel.EMPTY, [1.0, -1.0])
    with pytest.raises(ValueError, match="constants"):
        kernel.log_lr(kernel.EMPTY, kernel.Constants(a_0=0.0))
    with pytest.raises(ValueError, match="row"):
        kernel.log_predictive_noise(kernel.EMPTY, math.nan)
    assert kernel.log_predictive_noise(kernel.EMPTY, -1.0) == (-math.inf, 0)


def test_hypotheses_with_different_supports():
    wide = birdsall.Model(density="1/2", observed={"x": "(0, 2)"})
    narrow = birdsall.Model(density="2*x", observed={"x": "(0, 1)"})
    kernel = loaded(generate(birdsall.Detector(narrow, wide)).source)
    state = kernel.accumulate(kernel.EMPTY, [[0.5, 0.25], [0.5, 1.5]])
    assert kernel.log_lr(state).value == pytest.approx([math.log(2), -math.inf])
    assert kernel.log_evidence_signal(state).value == pytest.approx([math.log(0.5), -math.inf])
    assert kernel.log_predictive_signal(kernel.EMPTY, [0.5, 1.5]).value == pytest.approx([0, -math.inf])


def test_a_tie_between_whole_numbers_is_decided():
    density = "Piecewise((1/2, Eq(x + k, 4)), (1/4, True))"
    model = birdsall.Model(density=density, observed={"x": "0..2"}, covariates={"k": "2..4"})
    kernel = loaded(generate(model).source)
    value, error = kernel.log_evidence(kernel.accumulate(kernel.EMPTY, [3, 3], [1, 2]))
    assert abs(value - math.log(1 / 8)) <= error < 1e-13


def test_jax_kernel_under_jit_vmap_and_grad(detector):
    jax = pytest.importorskip("jax")
    kernel = loaded(generate(detector, "jax").source)

    def log_lr(xs, shape):
        return kernel.log_lr(kernel.accumulate(kernel.EMPTY, xs), kernel.Constants(a_1=shape)).value

    xs = np.array([[0.5, 1.25], [3.0, 0.1], [1.0, -1.0]])
    values, slopes = jax.jit(jax.vmap(jax.value_and_grad(log_lr, argnums=1), (0, None)))(xs, 2.5)
    assert values[:2].tolist() == pytest.approx([b14(row) for row in xs[:2]], rel=1e-12)
    expected = [
        float(mpmath.psi(0, 6.5) - mpmath.psi(0, 2.5)) + math.log(1.5 / (1.5 + sum(row))) for row in xs[:2]
    ]
    assert slopes[:2].tolist() == pytest.approx(expected, rel=1e-9)
    assert math.isnan(values[2])


@needs_cc
def test_c_kernel_is_clean_and_serves_as_its_own_header(tmp_path):
    (tmp_path / "main.c").write_text("""
        #define APPENDIX_B_HEADER
        #include "appendix_b.c"
        #include <stdio.h>
        int main(void) {
            const double x[] = {0.5, 1.25, 3.0, -1.0};
            for (size_t rows = 3; rows <= 4; rows++) {
                appendix_b_state state = appendix_b_accumulate(appendix_b_empty, rows, x, appendix_b_defaults);
                appendix_b_bounded result = appendix_b_log_lr(state, appendix_b_defaults);
                printf("%.17g %.17g ", result.value, result.error);
            }
        }\n""")
    folder = ROOT / "examples" / "kernels"
    command = [
        "cc",
        *C_FLAGS,
        "-Werror",
        f"-I{folder}",
        "main.c",
        folder / "appendix_b.c",
        "-o",
        "main",
        "-lm",
    ]
    subprocess.run(command, cwd=tmp_path, check=True)
    value, error, invalid, unknown = map(float, subprocess.check_output(tmp_path / "main").split())
    assert abs(value - 0.613382300064921655699) <= error < 1e-12
    assert math.isnan(invalid) and unknown == math.inf


@pytest.mark.parametrize("target", ["python", pytest.param("c", marks=needs_cc)])
def test_awkward_names_and_text(target, tmp_path):
    model = birdsall.Model(
        name='*/ 1 ??/\nimport os """ \\',
        density="double*λ*exp(-double*λ*log)",
        prior="state^lambda*λ^(lambda - 1)*exp(-state*λ)/gamma(lambda)",
        observed={"log": POSITIVE},
        covariates={"double": "(1/3, pi)"},
        unknown={"λ": POSITIVE},
        hyper={"lambda": POSITIVE, "state": POSITIVE},
        values={"lambda": 2, "state": 3},
    )
    export = generate(model, target, tmp_path / "kernel")
    assert len(export.results) == 12 and "\nimport os" not in export.source


def test_check_finds_a_stale_file_and_changes_nothing(tmp_path, capsys):
    path = tmp_path / "kernel.py"
    command = ["generate", NOISE, "--target", "python", "-o", str(path)]
    assert main([*command, "--check"]) == 1 and not path.exists()
    capsys.readouterr()
    assert main([*command, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["values_tested"] == 12
    written = path.read_bytes()
    assert main([*command, "--check"]) == 0
    assert main([*command, "--check", "--set", "a=4"]) == 1
    assert "--set a=4" in capsys.readouterr().out and path.read_bytes() == written
    path.write_bytes(written.replace(b"log1p(", b"log(", 1))
    assert main([*command, "--check"]) == 1


def test_a_wrong_kernel_does_not_replace_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "kernel.py"
    path.write_text("old")
    monkeypatch.setitem(OPERATIONS, "log1p", replace(OPERATIONS["log1p"], value="log1p(a) + 1e-11"))
    with pytest.raises(birdsall.AccuracyError, match="where mpmath gives"):
        generate(birdsall.load(NOISE), "python", path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_vectors_do_not_trust_the_derived_update():
    derivation = birdsall.load(NOISE).derivation
    first, second = derivation.formulas.update
    wrong = replace(derivation.formulas, update=(replace(first, value=first.value + 1), second))
    with pytest.raises(birdsall.ModelError, match=r"fails Eq\. 15"):
        vectors_for(kernel_of(replace(derivation, formulas=wrong)))


def test_with_no_compiler_it_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.warns(UntestedKernel, match="no C compiler"):
        export = generate(birdsall.load(NOISE), "c", tmp_path / "kernel.c")
    assert export.results == () and (tmp_path / "kernel.c").read_text("utf-8") == export.source


def test_refusals_give_the_reason():
    with pytest.raises(NotExportable, match="numerical integral"):
        generate(birdsall.load("gamma-shape"), "c")
    with pytest.raises(birdsall.ModelError, match="no value for r"):
        generate(birdsall.Model(density="r*exp(-r*x)", observed={"x": POSITIVE}, known={"r": POSITIVE}))
    with pytest.raises(birdsall.ModelError, match="no target 'rust'"):
        generate(birdsall.load(NOISE), "rust")


@pytest.mark.slow
@needs_cc
@pytest.mark.parametrize("place", range(0, len(list(CATALOGUE.glob("*.toml"))), 2))
def test_catalogue_models_agree_with_mpmath(place, tmp_path):
    model = birdsall.load(sorted(CATALOGUE.glob("*.toml"))[place])
    sizes = {symbol.name: 2 for symbol in model.spec.known if symbol not in model.spec.values}
    try:
        export = generate(
            model.with_values(sizes) if sizes else model,
            "python" if place % 6 == 0 else "c",
            tmp_path / "kernel",
        )
    except NotExportable as refusal:
        pytest.skip(str(refusal))
    assert max(result.relative(result.error) for result in export.results) < 1e-10


@pytest.mark.slow
@pytest.mark.parametrize("name", ["poisson-gig", "exponential-truncated-prior", "unknown-phase", "uniform"])
def test_special_functions_in_jax_have_values_and_gradients(name):
    jax = pytest.importorskip("jax")
    kernel = loaded(generate(birdsall.load(name), "jax").source)
    assert kernel.self_test()
    state = kernel.accumulate(kernel.EMPTY, *kernel.TEST_VECTORS[0][0])
    function = jax.jit(jax.value_and_grad(lambda constants: kernel.log_evidence(state, constants).value))
    for field, slope in function(kernel.DEFAULTS)[1]._asdict().items():
        at = getattr(kernel.DEFAULTS, field)
        up, down = (function(kernel.DEFAULTS._replace(**{field: at + step}))[0] for step in (1e-6, -1e-6))
        assert float(slope) == pytest.approx(float(up - down) / 2e-6, abs=1e-6)
