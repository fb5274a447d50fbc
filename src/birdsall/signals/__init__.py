"""The cases of Peterson and Birdsall's Part II: optimum detection in white Gaussian noise, with d = 2E/N0."""

from birdsall.signals import approximations
from birdsall.signals.case import Case
from birdsall.signals.energy import Broadband, NoiseLike, UnknownPhase
from birdsall.signals.ensembles import Orthogonal, OrthogonalUnknownPhase, PulseTrain
from birdsall.signals.known import KnownSignal
from birdsall.signals.matched import MatchedFilter
from birdsall.signals.units import from_db, from_dprime, to_db, to_dprime

__all__ = [
    "CASES",
    "Broadband",
    "Case",
    "KnownSignal",
    "MatchedFilter",
    "NoiseLike",
    "Orthogonal",
    "OrthogonalUnknownPhase",
    "PulseTrain",
    "UnknownPhase",
    "approximations",
    "from_db",
    "from_dprime",
    "to_db",
    "to_dprime",
]

CASES: dict[str, type[Case]] = {
    case.name: case
    for case in (
        KnownSignal,
        UnknownPhase,
        NoiseLike,
        Broadband,
        PulseTrain,
        Orthogonal,
        OrthogonalUnknownPhase,
    )
}
