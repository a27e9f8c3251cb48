"""The factors of the Gaussian polynomial, and their derivatives.

With q = exp(-t), the normaliser of a node is a product over j = 1..min(L, R) of factors
(1 - q^a) / (1 - q^b), where a = max(L, R) + j and b = j. Each function takes t >= 0 and
a >= b >= 1, and `xp`, the array namespace, so that JAX and the host's tables share one formula.
"""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp

# The Bernoulli numbers B(2), B(4), ...: enough for float64 on x < 1.
_BERNOULLI = (
    *(1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6),
    *(-3617 / 510, 43867 / 798, -174611 / 330, 854513 / 138),
)
# 1 / expm1(x) = 1 / x - 1 / 2 + x * (a polynomial in x^2 with these coefficients).
_MEAN_SERIES = [b / math.factorial(2 * k + 2) for k, b in enumerate(_BERNOULLI)]
_VARIANCE_SERIES = [(2 * k + 1) * c for k, c in enumerate(_MEAN_SERIES)]


def log_factor(xp: Any, t: Any, a: Any, b: Any) -> Any:
    """log((1 - q^a) / (1 - q^b)), to full relative precision."""
    info = xp.finfo(t.dtype)
    t = xp.clip(t, info.eps**2, info.max**0.5)  # keeps 0 / 0 and 0 * inf away
    return xp.log1p(-xp.expm1((b - a) * t) / xp.expm1(b * t))


def factor_mean(xp: Any, t: Any, a: Any, b: Any) -> Any:
    """Minus the derivative of `log_factor` in t: the factor's expected inversions."""
    near, t_near, t_far = _branches(xp, t, a)

    def series(j: Any) -> Any:
        return j * (0.5 - j * t_near * _even_series(_MEAN_SERIES, j * t_near))

    closed = b * _geometric_mean(xp, b * t_far) - a * _geometric_mean(xp, a * t_far)
    return xp.where(near, series(a) - series(b), closed)


def factor_variance(xp: Any, t: Any, a: Any, b: Any) -> Any:
    """The second derivative of `log_factor` in t: the variance of the factor's inversions."""
    near, t_near, t_far = _branches(xp, t, a)

    def series(j: Any) -> Any:
        return j * j * _even_series(_VARIANCE_SERIES, j * t_near)

    def closed(j: Any) -> Any:
        mean = _geometric_mean(xp, j * t_far)
        return j * j * mean * (1 + mean)

    return xp.where(near, series(a) - series(b), closed(b) - closed(a))


def _branches(xp: Any, t: Any, a: Any) -> tuple[Any, Any, Any]:
    """Where the closed forms cancel, and a harmless t for each side of that line."""
    near = a * t < 1
    return near, xp.where(near, t, 0), xp.where(near, 1, t)


def _geometric_mean(xp: Any, x: Any) -> Any:
    return -xp.exp(-x) / xp.expm1(-x)


def _even_series(coefficients: list[float], x: Any) -> Any:
    *lower, total = coefficients[: 11 if x.dtype.itemsize == 8 else 6]
    for coefficient in reversed(lower):
        total = coefficient + total * (x * x)
    return total


@jax.custom_jvp
def traced_log_factor(t: Any, a: Any, b: Any) -> Any:
    """`log_factor` for JAX, differentiable in t to any order."""
    return log_factor(jnp, t, a, b)


@jax.custom_jvp
def traced_factor_mean(t: Any, a: Any, b: Any) -> Any:
    """`factor_mean` for JAX, differentiable in t to any order."""
    return factor_mean(jnp, t, a, b)


traced_log_factor.defjvps(lambda dt, _, t, a, b: -traced_factor_mean(t, a, b) * dt, None, None)
traced_factor_mean.defjvps(lambda dt, _, t, a, b: -factor_variance(jnp, t, a, b) * dt, None, None)
