"""The obligation of a detector: ln l is the difference of the two log evidences."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import sympy as sp

from birdsall.derive.nodes import Statistic
from birdsall.derive.records import Derivation, Domain, Ratio
from birdsall.derive.statistics import statistic
from birdsall.proofs_checks.obligations.exports import export_tasks
from birdsall.proofs_checks.obligations.identity import Examiner
from birdsall.proofs_checks.obligations.kernels import Subject, kernel_tasks
from birdsall.proofs_checks.outcome import Outcome, Task


def pair_tasks(ratio: Ratio, signal: Derivation, noise: Derivation) -> Iterator[Task]:
    examiner = pair_examiner(ratio, signal, noise)
    name = "Eq. 39" if "reweighted" in (signal.verdict, noise.verdict) else "Eq. 21"
    attempt = partial(_is_difference, examiner, ratio, signal, noise)
    yield Task(name, "ln l is the difference of the log evidences", attempt)
    yield from kernel_tasks(examiner, Subject.of_ratio(ratio), of_detector=True)
    yield from export_tasks(examiner, (signal, ratio.signal_names), (noise, ratio.noise_names))


def pair_examiner(ratio: Ratio, signal: Derivation, noise: Derivation) -> Examiner:
    """An examiner in the ratio's symbols, whose rows are possible under both hypotheses."""
    unknown: dict[sp.Symbol, Domain] = {}
    factors = []
    for side, names in ((signal, ratio.signal_names), (noise, ratio.noise_names)):
        own = {symbol: sp.Dummy(symbol.name, **symbol.assumptions0) for symbol in side.spec.unknown}
        rule = {**names, **own}
        unknown |= {own[symbol]: domain.xreplace(rule) for symbol, domain in side.spec.unknown.items()}
        inside = sp.And(*(domain.contains(column) for column, domain in side.spec.observed.items()))
        factors += [side.spec.density.xreplace(rule), sp.Piecewise((1, inside.xreplace(rule)), (0, True))]
    both = replace(signal.spec, density=sp.Mul(*factors), prior=None, prior_key=None, values=ratio.values)
    both = replace(both, observed=ratio.rows, covariates={}, unknown=unknown, known=ratio.constants, hyper={})
    return Examiner(both, ratio.update, ratio.proper_when)


def _is_difference(examiner: Examiner, ratio: Ratio, signal: Derivation, noise: Derivation) -> Outcome:
    expected = _evidence(signal, ratio.signal_names) - _evidence(noise, ratio.noise_names)

    def proof() -> bool:
        return examiner.vanishes(examiner.opened(ratio.log_lr - expected))

    pairs = [(ratio.log_lr, expected), (ratio.named, expected)]
    return examiner.holds(pairs, "the difference reduces to 0", proof)


def _evidence(side: Derivation, names: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    """In the ratio's constants and columns, but with this hypothesis's own statistics."""
    assert side.formulas is not None
    evidence = side.formulas.inline(side.formulas.log_evidence)
    rule = {symbol: names[symbol] for symbol in (*side.spec.constants, *side.spec.columns)}
    statistics = {
        item: statistic(item.term.xreplace(rule), item.reduction, {}) for item in evidence.atoms(Statistic)
    }
    return evidence.xreplace(rule | statistics)
