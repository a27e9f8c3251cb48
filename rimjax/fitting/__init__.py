"""From data to fitted models: `fit`, its result, storage, comparison and the bootstrap."""

from rimjax.fitting.fitter import fit
from rimjax.fitting.result import Fit
from rimjax.fitting.storage import load

__all__ = ["Fit", "fit", "load"]
