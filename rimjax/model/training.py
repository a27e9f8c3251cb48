"""Gradient training of any parameters from which a model is built."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from rimjax.model.inputs import as_array, as_floats, check_weights
from rimjax.model.pytree import is_traced

if TYPE_CHECKING:
    import optax
    from jaxtyping import Array, ArrayLike, Float, Real

Params = TypeVar("Params")

_STEPS_PER_CALL = 20  # between calls, Ctrl-C gets through


def train(
    build: Callable[..., Any],
    params: Params,
    ranks: Real[ArrayLike, "rows n"],
    *,
    features: Any = None,
    weights: Float[ArrayLike, " rows"] | None = None,
    optimizer: optax.GradientTransformation | None = None,
    steps: int = 500,
    batch_size: int | None = None,
    seed: int = 0,
) -> tuple[Params, Float[Array, " steps"]]:
    """Minimise the mean negative log-likelihood; return the parameters and each step's loss.

    The model is `build(params)`, or `build(params, features)` where `features` is a pytree of
    arrays with a row for each ranking. Only the floating-point leaves of `params` are trained, so
    it may hold a tree or an Equinox module. The optimiser defaults to Adam at a rate of 0.05 that
    decays to 0. With `batch_size`, each step draws that many rows, using `seed`.
    """
    import optax

    data = _check_data(ranks, features, weights)
    if steps < 1 or (batch_size is not None and batch_size < 1):
        raise ValueError("steps and batch_size must be at least 1")
    optimizer = optimizer or optax.adam(optax.cosine_decay_schedule(0.05, steps))
    trained, rebuild = _split_floats(params)

    def loss(trained: list[Array], ranks: Array, features: Any, weights: Array) -> Array:
        model = build(rebuild(trained)) if features is None else build(rebuild(trained), features)
        scores = model.log_prob(ranks)
        if scores.shape != weights.shape:
            raise ValueError(
                f"the model gives scores of shape {scores.shape}, not one for each row"
            )
        return -jnp.mean(weights.astype(scores.dtype) * scores)

    @jax.jit
    def advance(state: Any, data: Any, keys: Array) -> tuple[Any, Array]:
        def step(state: Any, key: Array) -> tuple[Any, Array]:
            batch = data if batch_size is None else _draw_rows(key, data, batch_size)
            value, gradient = jax.value_and_grad(loss)(state[0], *batch)
            updates, memory = optimizer.update(gradient, state[1], state[0])
            return (optax.apply_updates(state[0], updates), memory), value

        return jax.lax.scan(step, state, keys)

    state, losses = (trained, optimizer.init(trained)), []
    keys = jax.random.split(jax.random.key(seed), steps)
    for first in range(0, steps, _STEPS_PER_CALL):
        state, values = advance(state, data, keys[first : first + _STEPS_PER_CALL])
        losses.append(values)
        if not is_traced(values) and not np.isfinite(np.asarray(values)).all():
            raise FloatingPointError(
                f"the loss is not finite by step {first + len(values)}: "
                "check the ranks and features for NaN, or lower the learning rate"
            )
    return rebuild(state[0]), jnp.concatenate(losses)


def _check_data(ranks: Any, features: Any, weights: Any) -> tuple[Array, Any, Array]:
    rows = as_array(ranks, "ranks")
    if rows.ndim != 2 or not len(rows):
        raise ValueError(f"ranks need the shape (rows, items), not {rows.shape}")
    counts = as_floats(np.ones(len(rows)) if weights is None else weights, "weights")
    features = jax.tree.map(lambda leaf: jnp.asarray(as_array(leaf, "features")), features)
    for array in (counts, *jax.tree.leaves(features)):
        if array.shape[:1] != (len(rows),):
            raise ValueError(f"weights and features need {len(rows)} rows, not {array.shape}")
    check_weights(counts)
    return jnp.asarray(rows), features, jnp.asarray(counts / counts.mean())


def _split_floats(params: Params) -> tuple[list[Array], Callable[[list[Array]], Params]]:
    """The trainable leaves, and the way back. Weight decay would corrupt integer leaves."""
    leaves, structure = jax.tree.flatten(params)
    places = [
        i
        for i, leaf in enumerate(leaves)
        if hasattr(leaf, "dtype") and jnp.issubdtype(leaf.dtype, jnp.floating)
    ]
    if not places:
        raise ValueError("params holds no floating-point arrays to train")

    def rebuild(trained: list[Array]) -> Params:
        new = dict(zip(places, trained))
        return jax.tree.unflatten(structure, [new.get(i, leaf) for i, leaf in enumerate(leaves)])

    return [jnp.asarray(leaves[i]) for i in places], rebuild


def _draw_rows(key: Array, data: Any, count: int) -> Any:
    rows = jax.random.randint(key, (count,), 0, len(data[0]))
    return jax.tree.map(lambda array: array[rows], data)
