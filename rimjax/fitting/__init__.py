"""From data to fitted models: `fit`, its result, storage, comparison and the bootstrap."""

from rimjax.fitting.comparison import compare
from rimjax.fitting.fitter import fit
from rimjax.fitting.resampling import Bootstrap, bootstrap
from rimjax.fitting.result import Fit
from rimjax.fitting.storage import load

__all__ = ["Bootstrap", "Fit", "bootstrap", "compare", "fit", "load"]
