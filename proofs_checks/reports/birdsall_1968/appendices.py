"""Appendices A and B of the 1968 report: what is derived from the densities, against what is printed."""

from collections.abc import Iterator

import sympy as sp

from birdsall.derive.language.formula import parse_formula
from birdsall.derive.records import Factorisation, Ratio
from birdsall.proofs_checks.obligations.claims import reductions
from birdsall.proofs_checks.obligations.hypothesis import Hypothesis
from birdsall.proofs_checks.obligations.identity import Examiner
from birdsall.proofs_checks.obligations.kernels import Subject, agrees, compiled
from birdsall.proofs_checks.reports.birdsall_1968.hypotheses import appendix_a, appendix_b, appendix_b_known
from birdsall.proofs_checks.reports.birdsall_1968.judge import row
from birdsall.proofs_checks.reports.row import Row

B14 = (
    "sum(log(x)) + (T + alpha2)*log(alpha1 + sum(x)) - (2*T + beta2)*log(beta1 + sum(x))"
    " + log(gamma(2*T + beta2)*gamma(alpha2)/(gamma(T + alpha2)*gamma(beta2)))"
    " + beta2*log(beta1) - alpha2*log(alpha1)"
)


def _log_normalisers(name: str, gain: str) -> str:
    """ln of name3(0)/name3(T), where name3 = name1^name2/Gamma(name2) and the shape gains `gain`."""
    before = f"{name}1^{name}2/gamma({name}2)"
    return f"log(({before})/(({name}1 + sum(x))^({name}2 + {gain})/gamma({name}2 + {gain})))"


def _printed(formula: str, examiner: Examiner, count: sp.Symbol) -> sp.Expr:
    """A formula as the report prints it, with T for the number of observations."""
    symbols = {symbol.name: symbol for symbol in examiner.spec.domains} | {"T": count}
    return parse_formula(formula, symbols, "the report", reductions(examiner.spec.columns, count))


def compared(
    equation: str,
    statement: str,
    examiner: Examiner,
    source: Factorisation | Ratio,
    *pairs: tuple[sp.Expr, str],
) -> Row:
    """Each derived formula is proved equal to the printed one, and its compiled kernel is run against it."""
    count = source.statistics[0]
    parsed = [(examiner.inline(derived), _printed(words, examiner, count)) for derived, words in pairs]
    proof = examiner.holds(
        parsed, "", lambda: all(examiner.vanishes(examiner.opened(a - b)) for a, b in parsed)
    )
    numbers = [agrees(examiner, Subject(a, source.statistics, source.rows), compiled, b) for a, b in parsed]
    return row(equation, statement, "proved; compiled kernel against mpmath", [proof], numbers)


def _update(equation: str, side: Hypothesis, name: str, gain: str) -> Row:
    words = {f"{name}1": f"{name}1 + sum(x)", f"{name}2": f"{name}2 + {gain}"}
    pairs = [(side.after[symbol], words[symbol.name]) for symbol in side.spec.hyper]
    statement = f"{name}1 gains sum x and {name}2 gains {gain.replace('*', '')}"
    return compared(equation, statement, side.examiner, side.factorisation, *pairs)


def _evidence(equation: str, statement: str, side: Hypothesis, words: str) -> Row:
    pair = (side.formulas.log_evidence, words)
    return compared(equation, statement, side.examiner, side.factorisation, pair)


def rows() -> Iterator[Row]:
    one, both, known = appendix_a(), appendix_b(), appendix_b_known()
    gamma, alpha = _log_normalisers("gamma", "T"), _log_normalisers("alpha", "T")
    beta = _log_normalisers("beta", "2*T")
    yield _update("A.7", one, "gamma", "T")
    yield _evidence("A.9", "f(X) = gamma3(0)/gamma3(T)", one, gamma)
    a13 = (one.log_joint - one.formulas.log_posterior, gamma)
    yield compared("A.13", "q(0) f/q(T) is the same at any theta", one.examiner, one.factorisation, a13)
    yield _update("B.4", both.noise, "alpha", "T")
    yield _evidence("B.5", "f(X|N) = alpha3(0)/alpha3(T)", both.noise, alpha)
    yield _update("B.10", both.signal, "beta", "2*T")
    yield _evidence("B.11", "f(X|SN) = prod x * beta3(0)/beta3(T)", both.signal, f"{beta} + log(prod(x))")
    b12 = (both.ratio.log_lr, f"{beta} - {alpha} + log(prod(x))")
    yield compared("B.12", "l is B.11 over B.5", both.examiner, both.ratio, b12)
    b13 = (known.ratio.log_lr, "log(psi^(2*T)*exp(-psi*sum(x))*prod(x)/(eta^T*exp(-eta*sum(x))))")
    at_one = (known.ratio.log_lr.xreplace(dict.fromkeys(known.ratio.constants, sp.S.One)), "log(prod(x))")
    yield compared("B.13", "l(X|psi, eta), which is prod x at 1, 1", known.examiner, known.ratio, b13, at_one)
    yield compared("B.14", "ln l, written out", both.examiner, both.ratio, (both.ratio.log_lr, B14))
