"""Pictures. Each function returns a Matplotlib figure, which a notebook shows and `save` writes."""

from birdsall.plots.characteristic import roc
from birdsall.plots.figure import save
from birdsall.plots.posterior import prior_and_posterior
from birdsall.plots.ratio import bayes_factor, running

__all__ = ["bayes_factor", "prior_and_posterior", "roc", "running", "save"]
