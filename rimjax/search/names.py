"""Orders and trees that callers give by item index or by name."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from rimjax.model import Tree
from rimjax.model.tree import flatten_nested


def order_of(order: Iterable[Any], items: Sequence[str]) -> np.ndarray:
    """Item indices for a list that names every item once. Strings are names, integers indices."""
    if isinstance(order, str):
        raise TypeError("an order is a list of names or indices, not one string")
    places = {name: i for i, name in enumerate(items)}
    indices: dict[int, None] = {}
    for item in order.tolist() if hasattr(order, "tolist") else order:
        index = places.get(item, -1) if isinstance(item, str) else operator.index(item)
        if not 0 <= index < len(items):
            raise ValueError(f"the order or tree has the unknown item {item!r}")
        if index in indices:
            raise ValueError(f"the order or tree has the item {item!r} twice")
        indices[index] = None
    if len(indices) < len(items):
        absent = next(name for i, name in enumerate(items) if i not in indices)
        raise ValueError(f"the order or tree leaves out the item {absent!r}")
    return np.array(list(indices), np.int32)


def tree_of(tree: Any, items: Sequence[str]) -> Tree:
    """A host `Tree` from a `Tree` or from nested pairs of names or indices."""
    if isinstance(tree, Tree) and tree.batch_shape:
        raise ValueError(f"fit takes one tree, not a batch of shape {tree.batch_shape}")
    leaves, lo, hi = (
        (tree.order, tree.lo, tree.hi) if isinstance(tree, Tree) else flatten_nested(tree)
    )
    return Tree(order_of(leaves, items), lo, hi)
