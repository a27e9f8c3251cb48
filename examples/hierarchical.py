"""A hierarchical NumPyro model: small groups share a tree and borrow strength for their theta."""

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS

import rimjax as rj
from rimjax.numpyro import RIM

TREE = rj.Tree.from_nested(((0, 1), (2, (3, 4))))
MEAN, SPREAD = (1.0, 0.4, -0.5, 0.8), 0.3


def model(ranks: jax.Array) -> None:
    """`ranks` has the shape (rows, groups, items)."""
    rows, groups, items = ranks.shape
    standard = dist.Normal().expand([items - 1]).to_event(1)
    mean = numpyro.sample("mean", standard)
    spread = numpyro.sample("spread", dist.HalfNormal(0.5))
    with numpyro.plate("groups", groups):
        # Sampling offsets, and not theta itself, spares NUTS a funnel at a small spread.
        theta = numpyro.deterministic("theta", mean + spread * numpyro.sample("offset", standard))
        with numpyro.plate("rows", rows):
            numpyro.sample("ranks", RIM(TREE, theta), obs=ranks)


def main(groups: int = 30, rows: int = 15, draws: int = 500) -> dict[str, float]:
    """Return the error in theta with and without pooling, and how the sampler fared."""
    theta_key, rank_key, nuts_key = jax.random.split(jax.random.key(0), 3)
    theta = dist.Normal(jnp.array(MEAN), SPREAD).sample(theta_key, (groups,))
    ranks = jnp.minimum(RIM(TREE, theta).sample(rank_key, (rows,)), 3)  # each names a top three

    nuts = NUTS(model, target_accept_prob=0.9)
    mcmc = MCMC(nuts, num_warmup=draws, num_samples=draws, progress_bar=False)
    mcmc.run(nuts_key, ranks)
    posterior = mcmc.get_samples()

    separate = rj.fit_theta(TREE, ranks.swapaxes(0, 1))
    return {
        "error of separate fits": float(jnp.abs(separate - theta).mean()),
        "error of pooled fits": float(jnp.abs(posterior["theta"].mean(axis=0) - theta).mean()),
        "spread": float(posterior["spread"].mean()),
        "divergences": int(mcmc.get_extra_fields()["diverging"].sum()),
    }


if __name__ == "__main__":
    for name, value in main().items():
        print(f"{name:>22} {value:.3g}")
