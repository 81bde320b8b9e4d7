"""α-stable noise: the limit of sums whose terms have no variance.

Where it is not drawn exactly, each step ends with one jump, drawn by the method of Chambers,
Mallows and Stuck (1976). That has weak order 1, or 1/α if that is less and there are walls or
functionals. For α ≥ 1 the true law has no atom at a reflecting wall. So the solver also draws how
far below its start the noise gets in the step, by breaking the step into five sticks. For symmetric
noise the law of that depth is right to 0.004 in KS, and for the most skewed to 0.03. Only the steps
that meet the wall feel that.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array

_STICKS = 5
DEPTH_DRAWS = 3 * _STICKS


@dataclass(frozen=True, eq=False)
class Stable:
    """Noise c(t, X₋) dL for a `JumpDiffusion`, where L is an α-stable Lévy process.

    L moves by jumps alone, and P(|L₁| > x) falls like x^(−α). L₁ has the law
    `scipy.stats.levy_stable(alpha, beta)`, in SciPy's default parametrisation, S1. So α = 1 with
    β = 0 is Cauchy's law, and α = 2 is a Brownian motion with variance 2t.

    Parameters
    ----------
    alpha
        The tail index, above 0 and at most 2.
    scale
        c, in any form that a diffusion takes. A list gives each coordinate its own independent
        noise, and a list of lists is a matrix with a column for each noise.
    beta
        The skewness, from −1 to 1. With 1, all the jumps go up.

    Attributes
    ----------
    alpha, scale, beta
        As given.

    Examples
    --------
    The stable Ornstein–Uhlenbeck process dX = −X dt + dL is solved exactly. With Cauchy noise its
    stationary law is Cauchy's, whose upper quartile is 1.

    >>> import limits
    >>> import numpy as np
    >>> heavy = limits.JumpDiffusion(drift="-x", stable=limits.Stable(alpha=1))
    >>> run = limits.solve(heavy, x0=0, save_at=[20], rng=0)
    >>> print(run.setup.solver, f"{np.quantile(run.values, 0.75):.1f}")
    exact 1.0
    """

    alpha: float
    scale: str | Sequence[str | ArrayLike] | ArrayLike | Callable[..., ArrayLike] = 1.0
    beta: float = 0.0

    def __post_init__(self) -> None:
        alpha, beta = inputs.number("alpha", self.alpha), inputs.number("beta", self.beta)
        if not 0 < alpha <= 2:
            raise InputError(
                f"alpha must be above 0 and at most 2, but is {alpha:g}. Noise with a tail index "
                "above 2 has a variance, so its limit is a Brownian motion: use diffusion."
            )
        if abs(beta) > 1:
            raise InputError(f"beta, the skewness, must be from −1 to 1, but is {beta:g}.")
        self.__dict__.update(alpha=alpha, beta=beta)


def with_depth(alpha: float, beta: float, h: float | Array, u: Array) -> tuple[Array, Array]:
    """Draw L over a time h, and how far below its start it gets, from `DEPTH_DRAWS` uniforms.

    Break h into sticks, each a uniform share of what is left, and give each an increment. Their sum
    and the sum of their negative parts have that joint law (Pitman and Uribe Bravo, 2012). The
    last stick stands for all the shorter ones, and gets the mean depth that they would add. That
    holds for α ≥ 1.
    """
    total = depth = 0 * u[:, :1]
    left = h
    for stick in range(_STICKS):
        share, angle, level = (u[:, [3 * stick + j]] for j in range(3))
        length = left if stick == _STICKS - 1 else left * share
        step = increment(alpha, beta, length, angle, -np.log(level))
        total = total + step
        depth = depth + np.maximum(-step, 0.0)
        left = left - length
    tilt = math.atan(beta * math.tan(math.pi * alpha / 2)) if alpha > 1 else 0.0
    # The mean depth is α times the mean of the increment's negative part.
    size = math.cos(tilt) ** (-1 / alpha) * math.cos(tilt / alpha)
    added = alpha * math.gamma(2 - 1 / alpha) / math.pi * size
    # A small depth d has a chance of the order d^(αρ), where ρ = P(L < 0).
    power = 1 / (alpha / 2 - tilt / math.pi)
    return total, depth + (1 + power) * added * np.exp(
        power * np.log(share) + np.log(length) / alpha
    )


def increment(alpha: float, beta: float, h: float | Array, u: Array, e: Array) -> Array:
    """L over a time h, from a uniform and an exponential (Chambers, Mallows and Stuck, 1976)."""
    angle = np.pi * (u - 0.5)
    if alpha == 1:
        lever = np.pi / 2 + beta * angle
        skew = beta * np.log(np.pi / 2 * e * np.cos(angle) / (lever * h))
        return (lever * np.tan(angle) - skew) * (2 / np.pi * h)
    tilt = beta * np.tan(np.pi * alpha / 2)
    turned = alpha * angle + np.arctan(tilt)
    logarithm = np.log(h * np.hypot(1, tilt) / np.cos(angle))
    logarithm = logarithm + (1 - alpha) * np.log(np.cos(angle - turned) / e)
    return np.sin(turned) * np.exp(logarithm / alpha)
