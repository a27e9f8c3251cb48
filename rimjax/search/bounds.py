"""Lower bounds on the cost of ordering a set of items, for A*.

A bound takes the items of a set and returns its own value and one for the set less each item.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from rimjax._jit import inline_kernel, kernel
from rimjax.search.kemeny_kernels import pack_cycles
from rimjax.search.node import Nodes, split_floor
from rimjax.search.problem import Family, Problem
from rimjax.search.relaxation import TriangleProgram

Bound = Callable[[np.ndarray], tuple[float, np.ndarray]]

NAMES = {"gmm": ("assignment", "H", "zero"), "mallows": ("cycles", "L0", "L3", "zero")}
INADMISSIBLE = {"H"}
COMPLETE_ONLY = {"assignment", "H"}


def choose_bound(problem: Problem, family: Family, name: str | None) -> str:
    names = [b for b in NAMES[family.name] if problem.ties is None or b not in COMPLETE_ONLY]
    if name is not None and name not in names:
        kind = "complete" if problem.ties is None else "partial"
        raise ValueError(
            f"bound {name!r} does not suit the {family.name} family on {kind} rankings; "
            f"choose one of {', '.join(names)}"
        )
    return name or names[0]


def make_bound(problem: Problem, family: Family, name: str, ratio: float = 1.05) -> Bound:
    if name == "zero":
        return lambda items: (0.0, np.zeros(len(items)))
    if family.shared:
        return lambda items: _distance_bound(problem, name, items)
    nodes = problem.nodes(family, chords=name == "assignment")
    if name == "H":
        lighter = np.minimum(problem.counts, problem.counts.T) / problem.total
        return lambda items: (0.0, _paper_bounds(nodes, lighter, items, ratio))
    easiest = np.argsort(-problem.margins, axis=1, kind="stable")
    return lambda items: _assignment_bound(nodes, problem.margins, easiest, items)


def _distance_bound(problem: Problem, name: str, items: np.ndarray) -> tuple[float, np.ndarray]:
    """In inversions per ranking: each pair's minority (L0), plus what cycles of majorities force."""
    counts = problem.counts[items[:, None], items] / problem.total
    through = np.minimum(counts, counts.T).sum(axis=1)
    total = through.sum() / 2
    if name == "cycles":
        ranked = np.argsort((counts - counts.T).sum(axis=0))
        packed = pack_cycles((counts - counts.T)[ranked[:, None], ranked], True)
        total += packed[-1]
        through[ranked] += packed[:-1]
    if name != "L3":
        return total, total - through
    program = TriangleProgram(counts - counts.T, math.comb(len(items), 3))
    return total + max(program.tighten(), default=0.0), total - through


@inline_kernel
def _stage_floor(nodes: Nodes, followers: int, margin: float) -> float:
    return split_floor(nodes, None, (0, 0, 0), np.int64(1), followers, margin)


@kernel
def _assignment_bound(
    nodes: Nodes, margins: np.ndarray, easiest: np.ndarray, items: np.ndarray
) -> tuple[float, np.ndarray]:
    """Each item takes one stage. At the stage with r followers it pays at least what it would if
    those were the r items that it beats most clearly; the best assignment is then a lower bound.
    """
    k = len(items)
    present, costs = np.zeros(len(margins), np.bool_), np.zeros((k, k))
    for item in items:
        present[item] = True
    for i, item in enumerate(items):
        followers, margin = np.int64(0), 0.0
        for other in easiest[item]:
            if present[other] and other != item:
                followers, margin = followers + 1, margin + margins[item, other]
                costs[i, followers] = _stage_floor(nodes, followers, margin)
    item_prices, stage_prices = _assignment_duals(costs)
    total = item_prices.sum() + stage_prices.sum()
    # Costs only rise as the set shrinks, so these prices stay feasible without one item and stage.
    return total, total - stage_prices[k - 1] - item_prices


@kernel
def _assignment_duals(costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Optimal prices u[i] + v[j] <= costs[i, j], by shortest augmenting paths. SciPy's solver
    does not return them.
    """
    k = len(costs)
    u, v, distance = np.zeros(k), np.zeros(k), np.empty(k)
    owner, previous = np.full(k, -1, np.int64), np.empty(k, np.int64)
    reached = np.empty(k, np.bool_)
    for start in range(k):
        distance[:], reached[:] = math.inf, False
        row, column, length = start, -1, 0.0
        while row >= 0:
            nearest, shortest = 0, math.inf
            for j in range(k):
                if not reached[j]:
                    through = length + costs[row, j] - u[row] - v[j]
                    if through < distance[j]:
                        distance[j], previous[j] = through, column
                    if distance[j] < shortest:
                        nearest, shortest = j, distance[j]
            column, length, row = nearest, shortest, owner[nearest]
            reached[column] = True
        u[start] += length
        for j in range(k):
            if reached[j] and j != column:
                u[owner[j]] += length - distance[j]
                v[j] -= length - distance[j]
        while column >= 0:
            before = previous[column]
            owner[column], column = (start if before < 0 else owner[before]), before
    return u, v


@kernel
def greedy_cliques(lighter: np.ndarray, items: np.ndarray) -> np.ndarray:
    """The weight of a light clique of each size 1, 2, ..., grown from the lightest edge."""
    k = len(items)
    weights, attached, first, least = np.zeros(k), np.zeros(k), 0, math.inf
    for i in range(k):
        for j in range(i):
            if lighter[items[i], items[j]] < least:
                first, least = j, lighter[items[i], items[j]]
    for size in range(1, k):
        attached[first] = math.inf
        newest = items[first]
        for i in range(k):
            attached[i] += lighter[newest, items[i]]
            first = i if i == 0 or attached[i] < attached[first] else first
        weights[size] = weights[size - 1] + attached[first]
    return weights


@kernel
def paper_bound(nodes: Nodes, lighter: np.ndarray, items: np.ndarray, ratio: float) -> float:
    """H of Mandhani and Meila (2009, Theorem 7 and equation 10). It is not a lower bound."""
    weights = greedy_cliques(lighter, items)
    total, last_alpha = 0.0, 0.0
    for followers in range(1, len(items)):
        pairs = followers * (followers + 1) / 2
        alpha = max(pairs - ratio * (pairs - weights[followers]), 0.0)
        inversions, last_alpha = max(alpha - last_alpha, 0.0), alpha
        total += _stage_floor(nodes, followers, (followers - 2 * inversions) * nodes.total)
    return total


@kernel
def _paper_bounds(nodes: Nodes, lighter: np.ndarray, items: np.ndarray, ratio: float) -> np.ndarray:
    bounds, turned = np.empty(len(items)), items.copy()
    for i in range(len(items)):
        turned[0], turned[i] = turned[i], turned[0]
        bounds[i] = paper_bound(nodes, lighter, turned[1:], ratio)
    return bounds
