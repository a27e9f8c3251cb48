"""Exact draws of whole rankings, and of the completions of partial ones."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

from rimjax.model.batching import map_rows, over_trees
from rimjax.model.merges import Merges, max_steps, plan_merges, sign_and_size
from rimjax.model.meshes import mesh_jit
from rimjax.model.tree import Tree, from_heights, joining_nodes

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int, Real

_MOVES_PER_PASS = 8


@functools.partial(mesh_jit, static=("shape",))
def sample(
    tree: Tree, theta: Float[Array, "... n-1"], key: Array, shape: tuple[int, ...]
) -> Int[Array, "... n"]:
    n = tree.num_items

    def rows(tree: Tree, labels: Array, theta: Array) -> Array:
        if n == 1:
            return jnp.zeros_like(labels)
        merges = plan_merges(tree)

        def block(labels: Array, theta: Array) -> Array:
            block_key = jax.random.fold_in(key, labels.max(initial=0))
            return _draw(merges, theta, block_key, labels.shape[1])

        return map_rows(block, labels, theta, work=n + max_steps(n)).astype(jnp.int32)

    batch = jnp.broadcast_shapes(tree.batch_shape, theta.shape[:-1])
    return over_trees(rows, tree, _row_labels((*shape, *batch)), theta)


@mesh_jit
def complete(
    tree: Tree, theta: Float[Array, "... n-1"], key: Array, ranks: Real[Array, "... n"]
) -> Int[Array, "... n"]:
    """Given a partial ranking, the model is again a RIM, so the same sampler serves."""
    n = tree.num_items

    def rows(tree: Tree, labels: Array, ranks: Array, theta: Array) -> Array:
        if n == 1:
            return jnp.zeros_like(labels)
        joins = joining_nodes(tree)

        def one_row(label: Array, ranks: Array, theta: Array) -> Array:
            given_tree, given_theta = _condition(tree, joins, theta, ranks)
            row_key = jax.random.fold_in(key, label[0])
            return _draw(plan_merges(given_tree), given_theta[:, None], row_key, 1)[:, 0]

        def block(labels: Array, ranks: Array, theta: Array) -> Array:
            ranks, theta = (jnp.broadcast_to(x, (len(x), labels.shape[1])) for x in (ranks, theta))
            return jax.vmap(one_row, in_axes=1, out_axes=1)(labels, ranks, theta)

        return map_rows(block, labels, ranks, theta, work=n * n).astype(jnp.int32)

    batch = jnp.broadcast_shapes(tree.batch_shape, theta.shape[:-1], ranks.shape[:-1])
    draws = over_trees(rows, tree, _row_labels(batch), ranks, theta)
    return jnp.where(jnp.isnan(ranks).any(axis=-1, keepdims=True), -1, draws)


def _row_labels(shape: tuple[int, ...]) -> Array:
    """A number of its own for each draw, from which to derive keys."""
    return jnp.arange(math.prod(shape), dtype=jnp.int32).reshape(*shape, 1)


def _condition(tree: Tree, joins: Array, theta: Array, ranks: Array) -> tuple[Tree, Array]:
    """Each tied group under the tree pruned to it, and the groups in their certain order."""
    leaf_ranks = ranks[tree.order]
    leaves = jnp.argsort(leaf_ranks, stable=True)
    tied = leaf_ranks[leaves[:-1]] == leaf_ranks[leaves[1:]]
    node = joins[leaves[:-1], leaves[1:]]
    height = jnp.where(tied, (tree.hi - tree.lo)[node], tree.num_items)
    return from_heights(tree.order[leaves], height), jnp.where(tied, theta[node], jnp.inf)


def _draw(merges: Merges, theta: Array, key: Array, rows: int) -> Int[Array, "n rows"]:
    """Insert each node's smaller side item by item, forget which is which, then merge."""
    negative, t = sign_and_size(merges.turn(jax.lax.stop_gradient(theta)))
    places = _sort_insertions(merges, _insertions(merges, t, key, rows))
    # Counted from the preferred end, this many items of the larger side precede each one.
    passed = places - merges.index.astype(places.dtype)[:, None]
    mirror = jnp.arange(len(places)) + merges.small[merges.node] - 1 - 2 * merges.index
    large = merges.large[merges.node].astype(places.dtype)[:, None]
    distance = jnp.where(negative[merges.node], large - passed, passed[mirror])
    return _merge(merges, jnp.where(merges.real[:, None], distance, 0))


def _insertions(merges: Merges, t: Array, key: Array, rows: int) -> Int[Array, "steps rows"]:
    """A truncated geometric draw for each step, among max(L, R) + j places."""
    n, steps = len(merges.order), len(merges.node)
    t = jnp.maximum(t, jnp.finfo(t.dtype).eps ** 2)[merges.node]
    choices = merges.factors(t.dtype)[0]
    mass = jnp.expm1(-t * choices)
    dtype = jnp.int16 if n < 2**15 else jnp.int32

    def draw_chunk(chunk: Array, places: Array) -> Array:
        first = chunk * (n - 1)
        t_part, mass_part, choices_part = (
            jax.lax.dynamic_slice_in_dim(x, first, n - 1) for x in (t, mass, choices)
        )
        uniform = jax.random.uniform(jax.random.fold_in(key, chunk), (n - 1, rows), t.dtype)
        place = jnp.minimum(-jnp.log1p(uniform * mass_part) / t_part, choices_part - 1)
        return jax.lax.dynamic_update_slice_in_dim(places, place.astype(dtype), first, 0)

    # Random numbers are the main cost, and a chain has far fewer steps than there is room for.
    chunks = -(-merges.count // (n - 1))
    return jax.lax.fori_loop(0, chunks, draw_chunk, jnp.zeros((steps, rows), dtype))


def _sort_insertions(merges: Merges, places: Array) -> Array:
    """Where each node's inserted items end up, in rising order."""
    index = merges.index[:, None]
    first_step = jnp.arange(len(places)) - merges.index
    small = merges.small[merges.node][:, None]

    def insert(j: Array, places: Array) -> Array:
        new = places[first_step + j]
        pushed = jnp.where(index > 0, jnp.roll(places, 1, axis=0) + 1, 0)
        changes = (j < small) & ((index == j) | ((index < j) & (places >= new)))
        return jnp.where(changes, jnp.maximum(new, pushed), places)

    return jax.lax.fori_loop(1, merges.small.max(), insert, places)


def _merge(merges: Merges, distance: Array) -> Int[Array, "n rows"]:
    """Each step moves the last unmoved item of a smaller side back by its `distance`."""
    spare = -len(distance) % _MOVES_PER_PASS
    source = (merges.start + merges.small)[merges.node] - 1 - merges.index
    source = jnp.pad(source.astype(distance.dtype), (0, spare)).reshape(-1, _MOVES_PER_PASS)
    distance = jnp.pad(distance, ((0, spare), (0, 0))).reshape(*source.shape, distance.shape[1])

    def one_pass(i: Array, ranks: Array) -> Array:
        for origin, steps_back in zip(source[i], distance[i]):
            goal = origin + steps_back[None]
            overtaken = (ranks > origin) & (ranks <= goal)
            ranks = jnp.where(ranks == origin, goal, ranks - overtaken.astype(ranks.dtype))
        return ranks

    slots = jnp.argsort(merges.order).astype(distance.dtype)
    ranks = jnp.broadcast_to(slots[:, None], (len(slots), distance.shape[2]))
    return jax.lax.fori_loop(0, -(-merges.count // _MOVES_PER_PASS), one_pass, ranks)
