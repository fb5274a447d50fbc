"""The derivation for one hypothesis, stage by stage."""

from birdsall.derive.nodes import Indicator
from birdsall.derive.printing import text
from birdsall.derive.records import Derivation, Factorisation, Family, Spec, Update, Verdict
from birdsall.derive.shapes.nodes import Node
from birdsall.derive.shapes.predictive import ready_to_compute
from birdsall.derive.shapes.stages.integrals import NoRule, require_fixed_arrays
from birdsall.derive.stages.close import Coefficients, close, coefficients, is_switch
from birdsall.derive.stages.discover import natural_family, with_prior
from birdsall.derive.stages.evidence import integrated, reproduced, simple
from birdsall.derive.stages.factor import factorise, with_fixed_ranges
from birdsall.derive.stages.support import Blocked


def derive(spec: Spec) -> Derivation:
    """Factor, find a prior if none is given, close (Eq. 14), and take the evidence (Eq. 15 or 35)."""
    try:
        return _from_factors(*_factored(spec))
    except NoRule as missing:
        reason = f"The density factors, but {missing}."
        return Derivation(spec, "undecided", reason, blocking_term=missing.term)
    except Blocked as blocked:
        reason = f"The term {text(blocked.term)} blocks the factorisation: {blocked}."
        return Derivation(spec, "undecided", reason, blocking_term=blocked.term)


def _from_factors(spec: Spec, factorisation: Factorisation) -> Derivation:
    if not spec.unknown:
        reason = "This is a simple hypothesis: it has no unknown."
        return Derivation(spec, "conjugate", reason, factorisation, simple(spec, factorisation))

    natural = None
    if spec.prior is None:
        natural = natural_family(spec, factorisation)
        spec = with_prior(spec, natural)

    basis = coefficients(spec, factorisation)
    update: tuple[Update, ...] = ()
    obstacle = None
    try:
        update = close(spec, factorisation, basis)
    except Blocked as blocked:
        obstacle = blocked

    # Eq. 15 needs a proper prior. For a switch it would divide by a probability that the data drive to 0.
    by_ratio = obstacle is None and spec.prior_key != "improper_prior" and not is_switch(spec)
    formulas = (reproduced if by_ratio else integrated)(spec, factorisation, basis, update)
    require_fixed_arrays(formulas.log_evidence)
    if formulas.log_predictive.has(Node):
        formulas = ready_to_compute(formulas, spec)
    verdict, reason = _verdict(spec, basis, natural, obstacle)
    term = obstacle.term if obstacle and verdict == "reweighted" else None
    return Derivation(spec, verdict, reason, factorisation, formulas, term, natural)


def _factored(spec: Spec) -> tuple[Spec, Factorisation]:
    """With every constant symbolic if that can be done, and otherwise with the finite ranges listed."""
    try:
        return spec, factorise(spec)
    except Blocked:
        fixed = with_fixed_ranges(spec)
        if fixed == spec:
            raise
        return fixed, factorise(fixed)


def _verdict(
    spec: Spec, basis: Coefficients, natural: Family | None, obstacle: Blocked | None
) -> tuple[Verdict, str]:
    if obstacle is None and natural:
        name = f" ({natural.name})" if natural.name else ""
        return "conjugate", f"No prior was given; the natural one{name} reproduces."
    if obstacle is None:
        return "conjugate", "The prior reproduces: the posterior has its form, at new hyperparameters."
    # Where the data weigh each value of an unknown, every prior on it lies in the natural family.
    listed = set().union(*(phi.free_symbols for phi in basis.data if phi.has(Indicator))) & set(spec.unknown)
    foreign = [phi for phi in basis.prior if phi not in basis.data and phi.free_symbols - listed]
    if not spec.hyper and (is_switch(spec) or not foreign):
        return "conjugate", "The prior has no hyperparameters, and lies in the natural family."
    return "reweighted", (
        f"The prior's form is not closed. The term {text(obstacle.term)} breaks it: {obstacle}."
        " The statistics still serve it, by Eqs. 26 and 35."
    )
