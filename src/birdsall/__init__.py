"""A compiler for Bayes' rule: a density goes in; formulas, proofs and kernels come out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from birdsall.derive.errors import AccuracyError, BirdsallError, DataError, ModelError

if TYPE_CHECKING:
    from birdsall.api.comparison import Comparison
    from birdsall.api.detector import Detector
    from birdsall.api.export import generate
    from birdsall.api.model import Model, load
    from birdsall.api.posterior import Posterior
    from birdsall.catalogue import catalog
    from birdsall.numeric.shapes.rows import lagged
    from birdsall.secondary.priors.forms import LogDensity, Points

__all__ = [
    "AccuracyError",
    "BirdsallError",
    "Comparison",
    "DataError",
    "Detector",
    "LogDensity",
    "Model",
    "ModelError",
    "Points",
    "Posterior",
    "catalog",
    "generate",
    "lagged",
    "load",
]

# Imported on first use, so that `birdsall --help` does not wait for SymPy.
_HOMES = {
    "Comparison": "api.comparison",
    "Detector": "api.detector",
    "LogDensity": "secondary.priors.forms",
    "Model": "api.model",
    "Points": "secondary.priors.forms",
    "Posterior": "api.posterior",
    "catalog": "catalogue",
    "generate": "api.export",
    "lagged": "numeric.shapes.rows",
    "load": "api.model",
}
_MODULES = ("certificates", "decisions", "plots", "receivers", "signals", "simulation")


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"birdsall.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'birdsall' has no attribute {name!r}")
    return getattr(import_module(f"birdsall.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, *_MODULES]
