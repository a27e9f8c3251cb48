"""A neural network that predicts each person's theta from their features, on a fixed tree."""

import equinox as eqx
import jax
import jax.numpy as jnp
import optax

import rimjax as rj

TREE = rj.Tree.from_nested(((0, 1), ((2, 3), 4)))


def true_theta(features: jax.Array) -> jax.Array:
    x, y = features.T
    return jnp.stack([2 * x * y, jnp.sin(2 * x), jnp.abs(y), 1 - y**2 / 2], axis=-1)


def predict(network: eqx.nn.MLP, features: jax.Array) -> rj.RIM:
    """A batch of models, one for each row of features."""
    return rj.RIM(TREE, jax.vmap(network)(features))


def main(rows: int = 20_000, steps: int = 2000) -> dict[str, float]:
    """Return the held-out log-likelihood per ranking of each model."""
    feature_key, rank_key, network_key = jax.random.split(jax.random.key(0), 3)
    features = jax.random.normal(feature_key, (2 * rows, 2))
    ranks = rj.RIM(TREE, true_theta(features)).sample(rank_key)
    seen_features, new_features = jnp.split(features, 2)
    seen_ranks, new_ranks = jnp.split(ranks, 2)

    network, _ = rj.train(
        predict,
        eqx.nn.MLP(2, TREE.num_items - 1, width_size=32, depth=2, key=network_key),
        seen_ranks,
        features=seen_features,
        optimizer=optax.adamw(optax.cosine_decay_schedule(0.01, steps)),
        steps=steps,
        batch_size=256,
    )

    models = {
        "one theta": rj.RIM(TREE, rj.fit_theta(TREE, seen_ranks)),
        "network": predict(network, new_features),
        "truth": rj.RIM(TREE, true_theta(new_features)),
    }
    return {name: float(model.log_prob(new_ranks).mean()) for name, model in models.items()}


if __name__ == "__main__":
    print("Held-out log-likelihood per ranking")
    for name, score in main().items():
        print(f"{name:>10} {score:.3f}")
