"""StructByDP: the best tree on a given order, in O(n^3) (Meek and Meila 2014, Algorithm 2)."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rimjax._clock import Clock
from rimjax._jit import kernel
from rimjax.model import Tree
from rimjax.search.links import make_tree
from rimjax.search.node import TIE, Nodes, split_cost, split_floor
from rimjax.search.problem import MAX_CHORD_ITEMS, RIMS, Problem
from rimjax.search.ties import Ties, add_item, bit_set, shift_histogram, unusual_groups

_SPLITS_PER_CALL = 400_000


def best_tree_on_order(problem: Problem, order: np.ndarray, clock: Clock) -> tuple[Tree, float]:
    """The best tree whose leaves read `order`, and its cost."""
    n, order = problem.n, np.array(order, np.int32)
    nodes, histograms = problem.nodes(RIMS, chords=True), _histograms(problem, order, clock)
    tables = _prefix_sums(problem.margins, order), np.zeros((n, n)), np.zeros((n, n), np.int32)

    def solve(job: tuple[int, int, int, int]) -> None:
        tied = None if histograms is None else (histograms, np.empty(n + 1))
        _solve_intervals(nodes, tied, *tables, *job)

    quick = histograms is None and n <= MAX_CHORD_ITEMS
    if quick or count_splits(n) < _SPLITS_PER_CALL:
        solve((1, n, 0, 1))
    else:
        for width in range(1, n):
            clock.check("best tree on the order", (width / n) ** 2 * (3 - 2 * width / n))
            parts = max(clock.threads, width * (n - width) // _SPLITS_PER_CALL)
            list(clock.map(solve, [(width, width + 1, part, parts) for part in range(parts)]))
    return make_tree(order, *_read_spans(tables[2])), tables[1][0, n - 1]


def count_splits(n: int) -> int:
    return (n**3 - n) // 6


def _histograms(problem: Problem, order: np.ndarray, clock: Clock) -> np.ndarray | None:
    if problem.ties is None:
        return None
    histograms = np.zeros((_interval(0, problem.n), problem.n + 1))
    for last in range(problem.n):
        clock.check("counting ties", (last / problem.n) ** 2)
        _extend_histograms(problem.ties, order, last, histograms)
    return histograms


@kernel
def _interval(first: int, last: int) -> int:
    return last * (last + 1) // 2 + first


@kernel
def _extend_histograms(ties: Ties, order: np.ndarray, last: int, histograms: np.ndarray) -> None:
    """The histograms of the intervals that end at `last`, from those that end just before."""
    words = ties.groups.shape[1]
    unusual = unusual_groups(ties, bit_set(order[last : last + 1], words))
    bits, empty = np.zeros(words, np.int64), np.zeros(histograms.shape[1])
    empty[0] = ties.weights.sum()
    for first in range(last, -1, -1):
        shorter = empty
        if first < last:
            add_item(bits, order[first])
            shorter = histograms[_interval(first, last - 1)]
        shift_histogram(unusual, 1, bits, shorter, histograms[_interval(first, last)])


@kernel
def _prefix_sums(margins: np.ndarray, order: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(order) + 1, len(order) + 1))
    for i, a in enumerate(order):
        row = 0.0
        for j, b in enumerate(order):
            row += margins[a, b]
            sums[i + 1, j + 1] = sums[i, j + 1] + row
    return sums


@kernel
def _solve_intervals(
    nodes: Nodes,
    tied: Any,
    sums: np.ndarray,
    best: np.ndarray,
    cut: np.ndarray,
    first_width: int,
    end_width: int,
    offset: int,
    stride: int,
) -> None:
    """Rank each interval's splits by their floors, then decide among them with exact costs.

    `best` is kept symmetric and `sums` is antisymmetric, so the inner loop reads rows only.
    """
    floors = np.empty(len(best))
    for width in range(first_width, end_width):
        for i in range(offset, len(best) - width, stride):
            j = i + width
            lowest, choice = math.inf, i
            for k in range(i, j):
                margin = sums[i, k + 1] - sums[j + 1, k + 1] - sums[i, j + 1]
                sets = _interval(i, j), _interval(i, k), _interval(k + 1, j)
                floor = split_floor(nodes, tied, sets, k + 1 - i, j - k, margin)
                floors[k] = best[i, k] + best[j, k + 1] + floor
                if floors[k] < lowest:
                    lowest, choice = floors[k], k
            cost = math.inf
            for attempt in range(i - 1, j):
                k = choice if attempt < i else attempt
                if floors[k] < cost - TIE:
                    margin = sums[i, k + 1] - sums[j + 1, k + 1] - sums[i, j + 1]
                    sets = _interval(i, j), _interval(i, k), _interval(k + 1, j)
                    exact = split_cost(nodes, tied, sets, k + 1 - i, j - k, margin)
                    floors[k] = best[i, k] + best[j, k + 1] + exact
                    if floors[k] < cost:
                        cost, cut[i, j] = floors[k], k
            best[i, j] = best[j, i] = cost


@kernel
def _read_spans(cut: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    gaps = len(cut) - 1
    lo, hi = np.empty(gaps, np.int32), np.empty(gaps, np.int32)
    pending = [(0, gaps)]
    while pending:
        i, j = pending.pop()
        if i < j:
            k: Any = np.int64(cut[i, j])
            lo[k], hi[k] = i, j
            pending.append((i, k))
            pending.append((k + 1, j))
    return lo, hi
