"""What is timed: seeded random models with exp(-theta) uniform on (0.4, 0.9), and public files."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import jax
import numpy as np

import rimjax as rj

PUBLIC = {
    "Meath": "preflib/00001-00000003.soi",
    "Dublin North": "preflib/00001-00000001.soi",
    "Formula 1": "preflib/00052-00000069.soc",
    "Spotify": "preflib/00047-00000150.soc",
    "skating": "preflib/00006-00000018.soc",
    "tennis": "preflib/00045-00000008.soc",
    "web": "preflib/00015-00000004.soc",
    "board games": "preflib/00041-00000001.soc",
    "NASA": "preflib/00003-00000001.toc",
    "Minneapolis": "exports/cvr_minneapolis_2013_mayor.csv.gz",
}


class Unavailable(Exception):
    """A peer or a file that this machine does not have."""


def public_path(name: str) -> Path:
    path = Path(os.environ.get("RIMJAX_DATA", "")) / PUBLIC[name]
    if not path.is_file():
        raise Unavailable(f"no $RIMJAX_DATA/{PUBLIC[name]}")
    return path


def public(name: str, unranked: str = "drop") -> rj.Rankings:
    return rj.read(public_path(name), unranked=unranked)


def model(n: int, shape: str = "random") -> rj.RIM:
    rng = np.random.default_rng([2027, n])

    def nested(items: list[int]) -> Any:
        if len(items) == 1:
            return items[0]
        cut = len(items) // 2 if shape == "balanced" else rng.integers(1, len(items))
        return nested(items[:cut]), nested(items[cut:])

    order = rng.permutation(n).tolist()
    tree = rj.Tree.chain(order) if shape == "chain" else rj.Tree.from_nested(nested(order))
    return rj.RIM(tree, -np.log(rng.uniform(0.4, 0.9, n - 1)))


def ranks(source: rj.RIM, rows: int, top: int | None = None) -> np.ndarray:
    """Draws in int16, as `Rankings.ranks` holds them, in pieces that add little to peak memory."""
    size = min(rows, 50_000)
    drawn = np.empty((rows, source.num_items), np.int16)
    for first in range(0, rows, size):
        piece = source.sample(jax.random.key(first), size)[: rows - first]
        drawn[first : first + size] = np.minimum(piece, top or source.num_items)
    return drawn


def rankings(n: int, rows: int, top: int | None = None, shape: str = "random") -> rj.Rankings:
    return rj.Rankings.from_ranks(ranks(model(n, shape), rows, top))


def random_q(n: int) -> rj.PairCounts:
    """Pair shares with no structure, the hardest input for a proof."""
    share = np.triu(np.random.default_rng(n).random((n, n)), 1)
    return rj.PairCounts(share + np.tril(1 - share.T, -1))
