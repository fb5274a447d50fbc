"""A compiler for Bayes' rule: a density goes in; formulas, proofs and kernels come out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from birdsall.derive.errors import AccuracyError, BirdsallError, DataError, ModelError

if TYPE_CHECKING:
    from birdsall.catalogue import catalog
    from birdsall.comparison import Comparison
    from birdsall.detector import Detector
    from birdsall.export import generate
    from birdsall.model import Model, load
    from birdsall.numeric.shapes.rows import lagged
    from birdsall.posterior import Posterior
    from birdsall.secondary.priors import LogDensity, Points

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
    "Comparison": "comparison",
    "Detector": "detector",
    "LogDensity": "secondary.priors",
    "Model": "model",
    "Points": "secondary.priors",
    "Posterior": "posterior",
    "catalog": "catalogue",
    "generate": "export",
    "lagged": "numeric.shapes.rows",
    "load": "model",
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
