"""A derivation as the steps that a textbook would print."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import sympy as sp

from birdsall.derive.algebra.logs import tidy, unlog
from birdsall.derive.errors import ModelError
from birdsall.derive.integrals.integrate import expectation
from birdsall.derive.nodes import LogIntegral, Statistic
from birdsall.derive.printing import text
from birdsall.derive.records import (
    Derivation,
    Domains,
    Factorisation,
    Family,
    Formulas,
    Ratio,
    Spec,
    Step,
    Update,
)
from birdsall.derive.shapes.stages.moments import Chain
from birdsall.derive.shapes.words import inner

Equations = tuple[tuple[sp.Expr | str, sp.Basic], ...]


class Notation(sp.Expr):
    """The left side of an equation, such as ln f(x | theta)."""

    is_commutative = True

    def _parts(self, show: Any) -> tuple[str, str, str]:
        name, of, given = self.args
        return name.name, ", ".join(map(show, of)), ", ".join(map(show, given))

    def _sympystr(self, printer: Any) -> str:
        name, of, given = self._parts(printer._print)
        return name + (f"({of} | {given})" if given else f"({of})" if of else "")

    def _latex(self, printer: Any) -> str:
        name, of, given = self._parts(printer._print)
        name = name.replace("ln ", r"\ln ").replace("ℓ", r"\ell")
        return name + (rf"({of} \mid {given})" if given else f"({of})" if of else "")


def _of(name: str, of: Iterable[sp.Symbol] = (), given: Iterable[sp.Symbol] = ()) -> Notation:
    return Notation(sp.Symbol(name), sp.Tuple(*of), sp.Tuple(*given))


_DATA = [sp.Symbol("data")]


def explain(derivation: Derivation, offered: Family | None = None) -> tuple[Step, ...]:
    """The steps for one hypothesis. `offered` is the natural family, for a prior that is not closed."""
    spec, factorisation, formulas = derivation.spec, derivation.factorisation, derivation.formulas
    steps = [_model(spec, derivation.natural is None)]
    if factorisation is not None and formulas is not None:
        steps += [_factors(spec, factorisation)] if spec.unknown else []
        steps += [_family("Natural prior", derivation.natural)] if derivation.natural else []
        steps += _reweighting(formulas, offered) if offered else []
        steps += _results(spec, formulas)
    return tuple(steps)


def explain_ratio(ratio: Ratio, signal: Derivation, noise: Derivation) -> tuple[Step, ...]:
    steps = []
    for title, side, names in (
        ("Signal and noise", signal, ratio.signal_names),
        ("Noise alone", noise, ratio.noise_names),
    ):
        spec = side.spec
        equations: Equations = ((_of("f", spec.observed, spec.unknown), spec.density.xreplace(names)),)
        if spec.prior is not None:
            equations += ((_prior_name(spec), spec.prior.xreplace(names)),)
        steps.append(Step(title, equations))
    steps.append(Step("Statistics", note=_listed(ratio.statistics)))
    steps += [Step("Update (Eq. 14)", _moved(ratio.update))] if ratio.update else []
    reweighted = "reweighted" in (signal.verdict, noise.verdict)
    title = f"Log likelihood ratio ({'Eq. 39' if reweighted else 'Eqs. 19-23'})"
    return (*steps, Step(title, ((_of("ln ℓ"), ratio.named),), _finite_when(ratio.proper_when)))


def describe(family: Family) -> str:
    """The family in a sentence, to offer in place of a prior that is not closed."""
    name = f" ({family.name})" if family.name else ""
    return f"The prior that is closed{name} is proportional to {text(unlog(family.log_kernel))}."


def _ranges(domains: Domains) -> str:
    return ", ".join(f"{symbol} in {str(domain).replace('**', '^')}" for symbol, domain in domains.items())


def _listed(statistics: Iterable[Statistic]) -> str:
    count, *sums = statistics
    return ", ".join([f"{count} (the number of rows)", *(item.name for item in sums)])


def _prior_name(spec: Spec) -> Notation:
    return _of("q" if spec.prior_key == "prior" else "c q", spec.unknown)


def _model(spec: Spec, with_prior: bool) -> Step:
    equations: Equations = ((_of("f", spec.observed, spec.unknown), spec.density),)
    if with_prior and spec.prior is not None:
        equations += ((_prior_name(spec), spec.prior),)
    return Step("Model", equations, "with " + _ranges({**spec.observed, **spec.covariates, **spec.unknown}))


def _factors(spec: Spec, factorisation: Factorisation) -> Step:
    terms = [
        sp.Mul(t, phi, evaluate=False) if t.is_Add and t.is_commutative else inner(phi, t)
        for phi, t in factorisation.terms
    ]
    equation = (_of("ln f", spec.observed, spec.unknown), sp.Add(*terms) + factorisation.log_base)
    return Step("Sufficient statistics", (equation,), _listed(factorisation.statistics))


def _family(title: str, family: Family) -> Step:
    log_z = family.log_normaliser
    normaliser = (_of("ln Z"), log_z) if log_z.has(LogIntegral) else (_of("Z"), unlog(log_z))
    equations = ((_of("q", family.unknown), unlog(family.log_kernel) / sp.Symbol("Z")), normaliser)
    if family.proper_when is None:
        region = "Where it is proper is not determined."
    elif family.proper_when == sp.true:
        region = "Every member is proper."
    else:
        region = f"It is proper if {' and '.join(sorted(map(text, sp.And.make_args(family.proper_when))))}"
        region += "." if family.only_there else "; elsewhere that is not determined."
    title += f": {family.name}" if family.name else ""
    return Step(title, equations, f"with {_ranges(family.hyper)}. {region}")


def _reweighting(formulas: Formulas, family: Family) -> list[Step]:
    log_r = tidy(formulas.log_prior - family.log_kernel + family.log_normaliser)
    note = (
        "The posterior is r times the natural posterior, over its integral (Eq. 26). That integral, times the"
        " natural evidence, is the evidence (Eqs. 35, 36). The natural prior cancels from both."
    )
    return [
        _family("The prior that is closed", family),
        Step("The given prior as r times that one (Eq. 25)", ((_of("ln r", family.unknown), log_r),), note),
    ]


def _moved(update: Iterable[Update]) -> Equations:
    return tuple((step.after, step.value) for step in update)


def _finite_when(condition: sp.Basic) -> str:
    sides = " and ".join(map(text, sp.And.make_args(condition)))
    return "" if condition == sp.true else f"finite only if {sides}"


def _results(spec: Spec, formulas: Formulas) -> Iterator[Step]:
    closed = bool(formulas.update) or not spec.unknown
    if formulas.update:
        yield Step("Update (Eq. 14)", _moved(formulas.update))
    elif spec.unknown:
        posterior = ((_of("ln q", spec.unknown, _DATA), tidy(formulas.log_posterior)),)
        yield Step("Posterior (Eq. 26)", posterior, "with " + _ranges(formulas.support))
    evidence = ((_of("ln f", _DATA), formulas.log_evidence),)
    yield Step(f"Evidence (Eq. {15 if closed else 35})", evidence, _finite_when(formulas.proper_when))
    if closed or not formulas.log_predictive.has(LogIntegral, sp.Piecewise):
        predictive = ((_of("ln f", spec.observed, _DATA), formulas.log_predictive),)
        yield Step("Predictive for one more row", predictive)
    has_closed_posterior = formulas.update and not formulas.log_posterior.has(LogIntegral)
    if has_closed_posterior and (means := tuple(_means(spec, formulas))):
        yield Step("Posterior mean", means)


def _means(spec: Spec, formulas: Formulas) -> Iterator[tuple[sp.Expr, sp.Basic]]:
    given = {**spec.constants, **spec.hyper_after(formulas.after)}
    chain = Chain.of(formulas.log_posterior, formulas.support, given)
    for law in chain.laws:
        with suppress(ModelError):
            if not (mean := chain.mean(law)).has(*chain.scalars):
                yield _of("E", [law.variable], _DATA), mean
    for symbol in chain.scalars:
        if (mean := expectation(symbol, chain.log_marginal, chain.scalars, given)) is not None:
            yield _of("E", [symbol], _DATA), mean
