"""Exact marginals, by carrying each item's distribution over places through the merges."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp

from rimjax.model.batching import over_models
from rimjax.model.merges import Merges, plan_merges, sign_and_size
from rimjax.model.meshes import mesh_jit
from rimjax.model.qseries import traced_log_factor
from rimjax.model.tree import Tree

if TYPE_CHECKING:
    from jaxtyping import Array, Float


@mesh_jit
def rank_marginals(tree: Tree, theta: Float[Array, "... n-1"]) -> Float[Array, "... n n"]:
    return over_models(lambda *model: _marginals(*model)[0], tree, theta, out="(n,n)")


@mesh_jit
def pair_marginals(tree: Tree, theta: Float[Array, "... n-1"]) -> Float[Array, "... n n"]:
    return over_models(lambda *model: _marginals(*model)[1], tree, theta, out="(n,n)")


def _marginals(tree: Tree, theta: Array) -> tuple[Array, Array]:
    """P(item a is at place p) and P(a is ahead of b), in O(n^2) a step."""
    n = tree.num_items
    identity, zeros = jnp.eye(n, dtype=theta.dtype), jnp.zeros((n, n), theta.dtype)
    if n == 1:
        return identity, zeros
    merges = plan_merges(tree)
    leaf = jnp.arange(n)

    def move(state: tuple[Array, ...], node: Array, index: Array, chance: Array) -> Any:
        before, places, ahead = state  # the first two are indexed [slot, leaf]
        start, small, large = merges.start[node], merges.small[node], merges.large[node]
        before = jnp.where(index == 0, places, before)
        source = start + small - 1 - index
        in_small = (leaf >= start) & (leaf < start + small)
        in_large = (leaf >= start + small) & (leaf < start + small + large)
        mover = jnp.where(in_small, before[source], 0)
        others = jnp.where(in_large[None], jnp.roll(before, -1 - index, axis=0), 0)
        passes = jnp.append(jax.lax.cumsum(chance[1:], reverse=True), 0)
        overtaken = others * jnp.where(leaf >= source, jnp.roll(passes, source), 0)[:, None]
        places += jnp.outer(jnp.roll(chance, source) - identity[source], mover)
        places += overtaken - jnp.roll(overtaken, 1, axis=0)
        return before, places, ahead + jnp.outer(overtaken.sum(axis=0), mover)

    @jax.checkpoint
    def step(state: tuple[Array, ...], inputs: tuple[Array, ...]) -> Any:
        return jax.lax.cond(inputs[0], lambda: move(state, *inputs[1:]), lambda: state), None

    inputs = (merges.real, merges.node, merges.index, _move_chances(merges, theta))
    (_, places, ahead), _ = jax.lax.scan(step, (identity, identity, zeros), inputs)
    ahead += jnp.triu(1 - ahead.T, 1)
    slot = jnp.argsort(merges.order)
    return _unit(places.T[slot]), _unit(ahead[slot][:, slot])


def _move_chances(merges: Merges, theta: Array) -> Float[Array, "steps n"]:
    """The chance that each step's item falls behind x items of the larger side.

    With i of its own side ahead of it and r behind, that is proportional to
    q^(x (r + 1)) Z(i, x) Z(r, large - x). A negative theta is the mirror image.
    """
    n = len(merges.order)
    negative, t = sign_and_size(merges.turn(theta[:, None])[merges.node])
    small, large = merges.small[merges.node][:, None], merges.large[merges.node][:, None]
    index = jnp.where(merges.real, merges.index, 0)[:, None]
    behind = jnp.where(negative, small - 1 - index, index)
    x = jnp.arange(n, dtype=jnp.int32)[None]
    passed, remaining = jnp.maximum(x, 1), jnp.maximum(large + 1 - x, 1)

    def growth(extra: Array, base: Array) -> Array:
        return traced_log_factor(t, (extra + base).astype(t.dtype), base.astype(t.dtype))

    log_ratio = growth(small - 1 - behind, passed) - growth(behind, remaining)
    log_ratio -= t * (behind + 1).astype(t.dtype)
    log_weight = jnp.cumsum(jnp.where(x > 0, log_ratio, 0), axis=1)
    chance = jax.nn.softmax(log_weight, axis=1, where=x <= large)
    mirrored = jnp.take_along_axis(chance, jnp.where(x <= large, large - x, x), axis=1)
    return jnp.where(negative, mirrored, chance)


def _unit(chance: Array) -> Array:
    """Rounding can leave a probability just outside [0, 1]."""
    return jnp.where(chance < 0, 0, jnp.where(chance > 1, 1, chance))
