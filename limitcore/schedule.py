"""LPSA's step sizes, projection probabilities and clocks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import exprel

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array

_SUMMED_TERMS = 4096


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """ηₙ = η₀ n^(−α) and pₙ = min(γ ηₙ^β, 1). The defaults project at every step."""

    eta0: float
    alpha: float
    beta: float = 0.0
    gamma: float = 1.0

    def __post_init__(self) -> None:
        for name in ("eta0", "alpha", "gamma"):
            object.__setattr__(self, name, inputs.positive(name, getattr(self, name)))
        object.__setattr__(self, "beta", inputs.nonnegative("beta", self.beta))
        for name in ("alpha", "beta"):
            if getattr(self, name) > 1:
                raise InputError(f"{name} must be at most 1, but is {getattr(self, name):g}.")

    def step_size(self, n: ArrayLike) -> Array:
        return self.eta0 * np.asarray(n, float) ** -self.alpha

    def probability(self, n: ArrayLike) -> Array:
        return np.minimum(self.gamma * self.step_size(n) ** self.beta, 1.0)

    def clock(self, n: ArrayLike, *, power: float = 1.0) -> Array:
        """Σ ηₖ^power over k = 1 … n. The OU limit runs on power 1, the reset limit on β."""
        s, steps = self.alpha * power, np.asarray(n, float)
        sums = np.concatenate([[0.0], np.cumsum(np.arange(1.0, _SUMMED_TERMS + 1) ** -s)])
        head = sums[np.minimum(steps, _SUMMED_TERMS).astype(int)]
        # Euler–Maclaurin about the midpoints gives the other terms to rounding.
        a, b = _SUMMED_TERMS + 0.5, np.maximum(steps, _SUMMED_TERMS) + 0.5
        span = np.log(b / a)
        tail = a ** (1 - s) * span * exprel((1 - s) * span) + s / 24 * (
            b ** (-s - 1) - a ** (-s - 1)
        )
        return self.eta0**power * (head + tail)
