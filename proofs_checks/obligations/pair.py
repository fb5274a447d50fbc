"""The obligation of a detector: ln l is the difference of the two log evidences."""

from collections.abc import Mapping

import sympy as sp

from birdsall.derive.nodes import Statistic
from birdsall.derive.records import Derivation, Domain, Ratio, Spec
from birdsall.derive.statistics import statistic
from birdsall.proofs_checks.obligations.identity import Examiner
from birdsall.proofs_checks.outcome import Outcome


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
    both = Spec(
        "both",
        sp.Mul(*factors),
        False,
        None,
        None,
        ratio.rows,
        {},
        unknown,
        ratio.constants,
        {},
        ratio.values,
        {},
        {},
    )
    return Examiner(both, ratio.update, ratio.proper_when)


def is_difference(examiner: Examiner, ratio: Ratio, signal: Derivation, noise: Derivation) -> Outcome:
    expected = _evidence(signal, ratio.signal_names) - _evidence(noise, ratio.noise_names)

    def proof() -> bool:
        return examiner.vanishes(examiner.opened(ratio.log_lr - expected))

    return examiner.holds(
        [(ratio.log_lr, expected), (ratio.named, expected)], "the difference reduces to 0", proof
    )


def _evidence(side: Derivation, names: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    """In the ratio's constants and columns, but with this hypothesis's own statistics."""
    assert side.formulas is not None
    evidence = side.formulas.inline(side.formulas.log_evidence)
    rule = {symbol: names[symbol] for symbol in (*side.spec.constants, *side.spec.columns)}
    statistics = {
        item: statistic(item.term.xreplace(rule), item.reduction, {}) for item in evidence.atoms(Statistic)
    }
    return evidence.xreplace(rule | statistics)
