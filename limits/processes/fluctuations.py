"""The Gaussian fluctuations about an ODE: du = J u dt + Σ^½ dW, with J and Σ along its path."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from scipy.integrate import solve_ivp

from limitcore.inputs import Array
from limitcore.laws import Gaussian, root

Curve = Callable[[Any], Array]
Slope = Callable[[float, Array], Array]


def _explicit_steps(slope: Slope, s: float, t: float, start: Array) -> Array:
    return solve_ivp(slope, (s, t), start, rtol=1e-6, atol=1e-10).y[:, -1]


@dataclass(frozen=True, eq=False)
class Fluctuations:
    jacobian: Curve
    noise_cov: Curve
    solve: Callable[[Slope, float, float, Array], Array] = _explicit_steps
    """It takes an ODE from one time to a later one."""
    most_noise: Callable[[float, float], float] = lambda s, t: 0.0
    """The largest entry of Σ between two times, where a few samples of it could miss a pulse."""
    _moves: dict[tuple[float, float], tuple[Array, Array]] = field(default_factory=dict)

    def between(self, s: float, t: float) -> tuple[Array, Array]:
        """The matrix that carries u from the time s to t, and the covariance that is added."""
        if (s, t) not in self._moves:
            dim = len(self.jacobian(s))
            sampled = np.abs(self.noise_cov(np.linspace(s, t, 9))).max()
            size = max(sampled, self.most_noise(s, t), 1e-200)

            def slope(time: float, both: Array) -> Array:
                carried, added = self.jacobian(time) @ both.reshape(2, dim, dim)
                return np.ravel([carried, added + added.T + self.noise_cov(time) / size])

            start = np.ravel([np.eye(dim), np.zeros((dim, dim))])
            end = self.solve(slope, s, t, start) if t > s else start
            carried, added = end.reshape(2, dim, dim)
            self._moves[s, t] = carried, size * (added + added.T) / 2
        return self._moves[s, t]


class NoisyFlow(Protocol):
    """An ODE's fluctuations at a small step η, to the first order in η."""

    @property
    def fluctuations(self) -> Fluctuations: ...

    @property
    def bias(self) -> Curve:
        """The mean of (x − the ODE)/η."""


def centred(cov: Array) -> Gaussian:
    factor = root(cov, np.inf)
    return Gaussian(np.zeros(len(cov)), factor @ factor.T)
