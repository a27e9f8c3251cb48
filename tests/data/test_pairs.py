import pickle

import numpy as np
import pandas as pd
import pytest

from rimjax.data import PairCounts, Rankings, count_pairs


@pytest.mark.parametrize("rows", [1, 127, 1024, 2500])
@pytest.mark.parametrize("equal", [True, False])
def test_count_pairs_matches_the_definition(rows, equal):
    rng = np.random.default_rng(rows)
    ranks = rng.integers(0, 6, (rows, 5))
    weights = np.full(rows, 0.3) if equal else rng.random(rows)
    expected = np.einsum("r,rab->ab", weights, ranks[:, :, None] < ranks[:, None, :])
    np.testing.assert_allclose(count_pairs(ranks, weights), expected, rtol=1e-12)


def test_counts_of_a_three_cycle():
    pairs = Rankings.from_orders([["b", "c", "a"]], counts=[4], weights=[0.5]).pair_counts()
    assert np.asarray(pairs).tolist() == [[0, 0, 0], [2, 0, 2], [2, 0, 0]]
    moved = pickle.loads(pickle.dumps(pairs.with_items(["b", "c", "a"])))
    assert moved.counts.tolist() == [[0, 2, 2], [0, 0, 2], [0, 0, 0]]
    assert (moved.total, moved.sample_size, moved.weighted, moved.is_complete) == (2, 4, True, True)
    assert not moved.counts.flags.writeable


def test_completeness():
    assert PairCounts([[0, 0.1 + 0.2, 0.3], [0, 0, 0.1], [0, 0.2, 0]]).is_complete
    assert not PairCounts([[0, 1e9, 1e9], [0, 0, 1e9 - 1], [0, 0, 0]]).is_complete
    top_one = Rankings.from_orders([[0], [1], [2]], unranked="last").pair_counts()
    assert not top_one.is_complete  # although every pair is compared equally often


def test_one_item():
    assert PairCounts([[0]]).is_complete
    pairs = Rankings.from_ranks([[1], [1]]).pair_counts()
    assert (pairs.counts.tolist(), pairs.total, pairs.is_complete) == ([[0]], 2, True)


def test_a_frame_is_aligned_by_name():
    pairs = PairCounts(pd.DataFrame([[1, 0], [0, 3]], index=["b", "a"], columns=["a", "b"]))
    assert (pairs.items, pairs.counts.tolist()) == (("a", "b"), [[0, 3], [1, 0]])


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ([[0, 1]], "square"),
        ([[0, 1], [1]], "square"),
        ([[0, -1], [1, 0]], "row 0, column 1"),
        ([[0, 1], [np.nan, 0]], "row 1, column 0"),
        ([[0, 1], [1, 2]], "diagonal"),
        (np.broadcast_to(0, (5001, 5001)), "limit"),
    ],
)
def test_bad_counts(counts, message):
    with pytest.raises(ValueError, match=message):
        PairCounts(counts)
