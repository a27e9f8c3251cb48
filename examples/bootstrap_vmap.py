"""Bootstrap intervals for theta on a fixed tree, all resamples fitted in one compiled call."""

import jax
import jax.numpy as jnp

import rimjax as rj

TRUTH = rj.RIM(rj.Tree.from_nested((((0, 1), 2), (3, (4, 5)))), [1.2, 0.6, 0.2, -0.4, 0.9])


def refit(key: jax.Array, ranks: jax.Array) -> jax.Array:
    """A resample is a count for each row, so the rankings are never copied."""
    rows = len(ranks)
    counts = jnp.bincount(jax.random.randint(key, (rows,), 0, rows), length=rows)
    return rj.fit_theta(TRUTH.tree, ranks, counts)


def main(rows: int = 500, draws: int = 2000) -> jax.Array:
    """Return the theta of each resample."""
    data_key, resample_key = jax.random.split(jax.random.key(0))
    refit_all = jax.jit(jax.vmap(refit, in_axes=(0, None)))
    return refit_all(jax.random.split(resample_key, draws), TRUTH.sample(data_key, rows))


if __name__ == "__main__":
    intervals = jnp.quantile(main(), jnp.array([0.025, 0.975]), axis=0)
    print(" truth  95% interval")
    for truth, low, high in zip(TRUTH.theta, *intervals):
        print(f"{truth:6.2f}  {low:5.2f} to {high:5.2f}")
