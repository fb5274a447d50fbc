"""The checker is itself checked: every planted fault that changes a value must make an obligation fail."""

import random
from dataclasses import replace
from functools import cache
from itertools import combinations

import pytest
import sympy as sp

from birdsall import Model
from birdsall.numeric.compiled import jobs
from birdsall.proofs_checks.check import tasks
from birdsall.proofs_checks.obligations import exports, kernels

POSITIVE, REAL, UNIT = "(0, oo)", "(-oo, oo)", "(0, 1)"
BOTH = {"a": POSITIVE, "b": POSITIVE}
MODELS = {
    "erlang": {
        "density": "t^2*x*exp(-t*x)",
        "prior": "b^a*t^(a - 1)*exp(-b*t)/gamma(a)",
        "observed": {"x": POSITIVE},
        "unknown": {"t": POSITIVE},
        "hyper": BOTH,
    },
    "binomial": {
        "density": "binomial(m, x)*p^x*(1 - p)^(m - x)",
        "prior": "p^(a - 1)*(1 - p)^(b - 1)/beta(a, b)",
        "covariates": {"m": "1..oo"},
        "observed": {"x": "0..m"},
        "unknown": {"p": UNIT},
        "hyper": BOTH,
    },
    "normal": {
        "density": "exp(-(x - mu)^2/(2*v))/sqrt(2*pi*v)",
        "observed": {"x": REAL},
        "unknown": {"mu": REAL, "v": POSITIVE},
    },
    "uniform": {
        "density": "1/t",
        "prior": "a*b^a/t^(a + 1)",
        "observed": {"x": "(0, t)"},
        "unknown": {"t": "(b, oo)"},
        "hyper": BOTH,
    },
    "kernel": {
        "density": "t^x*exp(-t)/factorial(x)",
        "prior_kernel": "t^(a - 1)*exp(-b*t)",
        "observed": {"x": "0..oo"},
        "unknown": {"t": POSITIVE},
        "hyper": BOTH,
    },
}
FORMULAS = ("log_prior", "log_evidence", "log_posterior", "log_predictive")
EACH = 12  # faults in one formula


@cache
def derivation_of(name):
    return Model(**MODELS[name]).derivation


def mutants(formula):
    """The formula with a term dropped, negated or shifted, or with two symbols swapped."""
    symbols = sorted(formula.free_symbols, key=str)
    found = [formula + sp.Rational(1, 10**6)]
    for term in sp.Add.make_args(formula):
        found += [formula - term, formula - 2 * term]
    found += [formula.xreplace({symbol: symbol + 1}) for symbol in symbols]
    found += [formula.xreplace({one: other, other: one}) for one, other in combinations(symbols, 2)]
    return [mutant for mutant in dict.fromkeys(found) if changes_a_value(formula, mutant)]


def changes_a_value(formula, mutant):
    """By SymPy's own arithmetic, which the checker does not use."""
    source = random.Random(1)
    for _ in range(3):
        point = {
            symbol: sp.Float(source.uniform(0.1, 0.9), 30) for symbol in sorted(formula.free_symbols, key=str)
        }
        if not abs((formula.xreplace(point) - sp.S(mutant.xreplace(point))).evalf(30)) < 1e-20:
            return True
    return False


def some(formula, count=EACH):
    found = mutants(formula)
    return random.Random(0).sample(found, min(count, len(found)))


def faulty_derivations(name):
    derivation = derivation_of(name)
    formulas, factorisation = derivation.formulas, derivation.factorisation
    for index, step in enumerate(formulas.update):
        for mutant in some(step.value):
            update = (*formulas.update[:index], replace(step, value=mutant), *formulas.update[index + 1 :])
            yield f"{step.after} = {mutant}", replace(derivation, formulas=replace(formulas, update=update))
    for field in FORMULAS:
        for mutant in some(getattr(formulas, field)):
            yield f"{field} = {mutant}", replace(derivation, formulas=replace(formulas, **{field: mutant}))
    for mutant in some(factorisation.log_likelihood):
        yield (
            f"likelihood = {mutant}",
            replace(derivation, factorisation=replace(factorisation, log_likelihood=mutant)),
        )
    # A wrong normaliser that is used everywhere alike leaves Eqs. 14 and 15 true.
    for step in formulas.update:
        before, after = step.before**2, step.after**2
        wrong = replace(
            formulas,
            log_prior=formulas.log_prior + before,
            log_posterior=formulas.log_posterior + after,
            log_evidence=formulas.log_evidence + before - after,
        )
        yield f"normaliser times exp({before})", replace(derivation, formulas=wrong)


def is_caught(derivation, ending=None):
    chosen = (
        task
        for task in tasks(derivation)
        if (task.name.endswith(ending) if ending else not task.name.endswith(("kernel", "sign", "mass")))
    )
    return any(task.run().status == "failed" for task in chosen)


def missed(faults):
    return [words for words, derivation in faults if not is_caught(derivation)]


def test_a_sample_of_faults_is_caught():
    assert not missed(random.Random(0).sample(list(faulty_derivations("erlang")), 20))


@pytest.mark.slow
def test_every_fault_in_the_formulas_is_caught():
    assert not any(is_caught(derivation_of(name)) for name in MODELS)
    faults = [fault for name in MODELS for fault in faulty_derivations(name)]
    assert len(faults) >= 300
    assert not missed(faults)


def test_a_wrong_support_is_caught():
    derivation = derivation_of("uniform")
    assert is_caught(
        replace(derivation, formulas=replace(derivation.formulas, support=derivation.spec.unknown))
    )


def evidence_of(derivation):
    return derivation.formulas.inline(derivation.formulas.log_evidence)


@pytest.mark.parametrize("count", [3, pytest.param(40, marks=pytest.mark.slow)])
def test_faults_in_the_small_kernel_are_caught(monkeypatch, count):
    derivation, readout = derivation_of("erlang"), kernels.Readout
    assert not is_caught(derivation, "small kernel")
    for mutant in some(evidence_of(derivation), count):
        monkeypatch.setattr(
            kernels, "Readout", lambda primary, _, *rest, wrong=mutant: readout(primary, wrong, *rest)
        )
        assert is_caught(derivation, "small kernel"), mutant


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault",
    [lambda x: x[:-1], lambda x: x[:256], lambda x: x.astype("float32").astype(float)],
    ids=["last row lost", "tail lost", "single precision"],
)
def test_faults_in_the_compiled_pass_are_caught(monkeypatch, fault):
    derivation, record_state = derivation_of("erlang"), jobs.record_state
    assert not is_caught(derivation, "compiled kernel")
    monkeypatch.setattr(
        jobs,
        "record_state",
        lambda sums, columns, *rest: record_state(sums, list(map(fault, columns)), *rest),
    )
    assert is_caught(derivation, "compiled kernel")


@pytest.mark.slow
def test_faults_in_an_export_are_caught(monkeypatch):
    derivation, kernel_of = derivation_of("erlang"), exports.kernel_of
    assert not is_caught(derivation, "python kernel")
    for mutant in some(evidence_of(derivation), 6):

        def faulty(*sides, wrong=mutant):
            kernel = kernel_of(*sides)
            return replace(
                kernel, quantities=(replace(kernel.quantities[0], formula=wrong), *kernel.quantities[1:])
            )

        monkeypatch.setattr(exports, "kernel_of", faulty)
        assert is_caught(derivation, "python kernel"), mutant
