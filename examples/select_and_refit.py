"""Optimise over permutations by sampling, selecting and refitting, all inside `lax.scan`.

This is the cross-entropy method. It schedules jobs on one machine for the least weighted sum of
finishing times, a problem whose optimum is known: shortest duration per unit of weight first.
"""

import jax
import jax.numpy as jnp

import rimjax as rj


def cost(ranks: jax.Array, durations: jax.Array, weights: jax.Array) -> jax.Array:
    order = jnp.argsort(ranks, axis=-1)
    return (weights[order] * durations[order].cumsum(axis=-1)).sum(axis=-1)


def main(jobs: int = 20, rounds: int = 40, draws: int = 1000) -> jax.Array:
    """Return the cost of each round's best schedule, as a multiple of the optimum."""
    problem_key, search_key = jax.random.split(jax.random.key(0))
    durations, weights = jax.random.uniform(problem_key, (2, jobs), minval=0.1)

    def improve(model: rj.RIM, key: jax.Array) -> tuple[rj.RIM, jax.Array]:
        ranks = model.sample(key, draws)
        costs = cost(ranks, durations, weights)
        elite = ranks[jnp.argsort(costs)[: draws // 10]]
        # No gradient reaches a tree, but it is made of arrays, so each round can build its own.
        tree = rj.Tree.chain(jnp.argsort(elite.mean(axis=0)))
        return rj.RIM(tree, rj.fit_theta(tree, elite)), costs.min()

    uniform = rj.mallows(jnp.arange(jobs), 0.0)
    _, best = jax.lax.scan(improve, uniform, jax.random.split(search_key, rounds))
    return best / cost(durations / weights, durations, weights)


if __name__ == "__main__":
    print("round  cost / optimum")
    for number, ratio in enumerate(main(), start=1):
        print(f"{number:5}  {ratio:.4f}")
