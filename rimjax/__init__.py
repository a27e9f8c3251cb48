"""Recursive Inversion, Generalized Mallows and Mallows models of rankings, in JAX."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rimjax import search
    from rimjax.data import PairCounts, Rankings, read
    from rimjax.fitting import Fit, bootstrap, compare, fit, load
    from rimjax.model import (
        RIM,
        Mixture,
        Tree,
        fit_theta,
        generalized_mallows,
        kl_divergence,
        mallows,
        train,
    )

__all__ = [
    "RIM",
    "Fit",
    "Mixture",
    "PairCounts",
    "Rankings",
    "Tree",
    "bootstrap",
    "compare",
    "fit",
    "fit_theta",
    "generalized_mallows",
    "kl_divergence",
    "load",
    "mallows",
    "read",
    "search",
    "train",
]

_HOST_NAMES = {
    **dict.fromkeys(["PairCounts", "Rankings", "read"], "data"),
    **dict.fromkeys(["Fit", "bootstrap", "compare", "fit", "load"], "fitting"),
}


def __getattr__(name: str) -> Any:
    """Import on first use: the JAX models need no Numba, and reading a file needs no JAX."""
    if name in ("search", "numpyro"):
        return importlib.import_module(f"rimjax.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'rimjax' has no attribute {name!r}")
    value = getattr(importlib.import_module(f"rimjax.{_HOST_NAMES.get(name, 'model')}"), name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return __all__
