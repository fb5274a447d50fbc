"""The cases of Peterson and Birdsall's Part II: optimum detection in white Gaussian noise, with d = 2E/N0."""

from birdsall.numeric.detection.cases import approximations
from birdsall.numeric.detection.cases.case import Case
from birdsall.numeric.detection.cases.energy import Broadband, NoiseLike, UnknownPhase
from birdsall.numeric.detection.cases.ensembles import Orthogonal, OrthogonalUnknownPhase, PulseTrain
from birdsall.numeric.detection.cases.known import KnownSignal
from birdsall.numeric.detection.cases.matched import MatchedFilter
from birdsall.numeric.detection.cases.units import from_db, from_dprime, to_db, to_dprime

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
