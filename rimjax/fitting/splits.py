"""Splitting data into parts by individuals, without expanding counts into rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rimjax.data import Rankings

_MAX_HYPERGEOMETRIC = 10**9  # NumPy's limit; beyond it, drawing with replacement is as good


def individuals(data: Rankings) -> np.ndarray:
    """The respondents of each row. A fractional count is shared among the next whole number."""
    return np.where(data.weights > 0, np.ceil(data.counts), 0).astype(np.int64)


def split(data: Rankings, sizes: Sequence[int], rng: np.random.Generator) -> list[Rankings]:
    """Disjoint random parts of these many individuals each. All keep every row and item."""
    left = individuals(data)
    if sum(sizes) > left.sum():
        raise ValueError(f"cannot take {sum(sizes):,} individuals from {left.sum():,} rankings")
    each, parts = data.counts / np.maximum(left, 1), []
    for size in sizes:
        if left.sum() < _MAX_HYPERGEOMETRIC:
            taken = rng.multivariate_hypergeometric(left, size)
        else:
            taken = rng.binomial(left, min(size / left.sum(), 1))
        parts.append(data.with_counts(taken * each))
        left = left - taken
    return parts


def cross_validation(
    data: Rankings, folds: int, rng: np.random.Generator
) -> list[tuple[Rankings, Rankings]]:
    """Pairs of training and test data, with each individual in one test part."""
    total = int(individuals(data).sum())
    if not 2 <= folds <= total:
        raise ValueError(f"folds must be from 2 to the {total:,} rankings, not {folds}")
    tests = split(data, [(total + i) // folds for i in range(folds)], rng)
    counts = np.array([test.counts for test in tests])
    rests = (np.delete(counts, i, axis=0).sum(axis=0) for i in range(folds))
    return [(data.with_counts(rest), test) for rest, test in zip(rests, tests)]
