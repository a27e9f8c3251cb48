"""The models, in pure JAX."""

from rimjax.model.estimation import fit_theta
from rimjax.model.mixture import Mixture
from rimjax.model.rim import RIM, generalized_mallows, kl_divergence, mallows
from rimjax.model.training import train
from rimjax.model.tree import Tree

__all__ = [
    "RIM",
    "Mixture",
    "Tree",
    "fit_theta",
    "generalized_mallows",
    "kl_divergence",
    "mallows",
    "train",
]
