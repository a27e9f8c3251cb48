"""Kernels that price the nodes of a given tree or the next stage of a chain."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from rimjax._jit import kernel
from rimjax.search.node import Nodes, cost_at, fill_terms, node_cost, solve
from rimjax.search.ties import Ties, bit_set, fill_histogram


@kernel
def margin_between(margins: np.ndarray, left: np.ndarray, right: np.ndarray) -> float:
    """A compensated sum: near unanimity, a cost hangs on the little that the margin falls short."""
    total = lost = 0.0
    for a in left:
        for b in right:
            before, total = total, total + margins[a, b]
            lost += margins[a, b] - (total - before)
    return total + lost


@kernel
def node_margins(margins: np.ndarray, order: np.ndarray, lo: np.ndarray, hi: np.ndarray) -> Any:
    found = np.empty(len(lo))
    for k in range(len(lo)):
        found[k] = margin_between(margins, order[lo[k] : k + 1], order[k + 1 : hi[k] + 1])
    return found


def _terms(total: float, ties: Ties | None, items: np.ndarray, left: int) -> Any:
    """The terms of the node that splits the first `left` of `items` off. For kernels only."""
    raise TypeError("_terms exists only in compiled code")


@overload(_terms)
def _(total, ties, items, left):  # type: ignore[no-untyped-def]
    def of_sizes(total, ties, items, left):  # type: ignore[no-untyped-def]
        return left, len(items) - left

    def of_weights(total, ties, items, left):  # type: ignore[no-untyped-def]
        histograms, terms = np.zeros((3, len(items) + 1)), np.empty(len(items) + 1)
        for row, part in enumerate((items, items[:left], items[left:])):
            if len(part) > 1:  # groups of one item have no order to hide
                fill_histogram(ties, bit_set(part, ties.groups.shape[1]), histograms[row])
        fill_terms(terms, total, histograms, (0, 1, 2), left, len(items) - left)
        return terms

    return of_sizes if isinstance(ties, types.NoneType) else of_weights


@kernel
def theta_cap(nodes: Nodes, terms: Any, t: float, floor: float) -> float:
    """The theta whose expected discrepancy is `floor`, or infinity if `t` is well short of it."""
    lowest = math.log(1 / floor - 1)  # the cap of two leaves
    return solve(nodes, terms, floor * nodes.total)[1] if t > lowest - 0.1 else math.inf


@kernel
def fit_nodes(
    nodes: Nodes, ties: Ties | None, margins: np.ndarray, spans: Any, floor: float
) -> tuple[float, np.ndarray, np.ndarray]:
    """The least cost of a tree, its capped theta, and which of those are at their cap."""
    order, lo, hi = spans
    margin = node_margins(margins, order, lo, hi)
    total, theta, capped = 0.0, np.empty(len(lo)), np.empty(len(lo), np.bool_)
    for k in range(len(lo)):
        left, right = k + 1 - lo[k], hi[k] - k
        terms = _terms(nodes.total, ties, order[lo[k] : hi[k] + 1], left)
        cost, t = node_cost(nodes, terms, margin[k])
        cap = theta_cap(nodes, (left, right), t, floor)
        total += cost
        theta[k], capped[k] = min(t, cap) * (-1 if margin[k] < 0 < t else 1), t >= cap
    return total, theta, capped


@kernel
def score_nodes(
    nodes: Nodes, ties: Ties | None, margins: np.ndarray, spans: Any, theta: np.ndarray
) -> tuple[float, np.ndarray]:
    """The cost of a tree at a given theta, and its second derivative in each."""
    order, lo, hi = spans
    margin = node_margins(margins, order, lo, hi)
    total, curvature = 0.0, np.empty(len(lo))
    for k in range(len(lo)):
        terms = _terms(nodes.total, ties, order[lo[k] : hi[k] + 1], k + 1 - lo[k])
        cost, curvature[k] = cost_at(nodes, terms, margin[k], theta[k])
        total += cost
    return total, curvature


@kernel
def first_stage_cost(nodes: Nodes, ties: Ties | None, margins: np.ndarray, items: Any) -> float:
    """The cost of the node that splits the first of `items` from the rest."""
    if len(items) < 2:
        return 0.0
    margin = margin_between(margins, items[:1], items[1:])
    return node_cost(nodes, _terms(nodes.total, ties, items, len(items[:1])), margin)[0]


@kernel
def stage_costs(nodes: Nodes, ties: Ties | None, margins: np.ndarray, items: Any) -> np.ndarray:
    """`first_stage_cost` with each of `items` in turn as the first."""
    costs, turned = np.empty(len(items)), items.copy()
    for i in range(len(items)):
        turned[0], turned[i] = turned[i], turned[0]
        costs[i] = first_stage_cost(nodes, ties, margins, turned)
    return costs
