"""What every diffusion limit of a sampler provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import ScalarLaw
from limitcore.metropolis.hilbert.base import Point
from limitcore.metropolis.proposals import Coefficients, Target
from limitcore.metropolis.step_size import Step
from limitcore.starts import StartLaw
from limits.metropolis.dynamics import Dynamics

SamplerStart = float | Literal["stationary"] | StartLaw | Point
"""A start after the target has checked it."""

LONGEST_TIME = 1e4
LEAST_PARTICLES = 2**13


def checked_times(times: ArrayLike) -> Array:
    result = inputs.increasing("times", times)
    if result[-1] > LONGEST_TIME:
        raise InputError(f"Times are t = k/N, at most {LONGEST_TIME:g}, but one is {result[-1]:g}.")
    return result


def checked_time(t: float) -> float:
    return float(checked_times([inputs.nonnegative("t", t)])[0])


@dataclass(frozen=True, eq=False, repr=False)
class MetropolisLimit(ABC):
    """Z is one coordinate, or for a Hilbert target the first mode."""

    target: Target
    dynamics: Dynamics
    x0: SamplerStart
    seed: int
    notes: tuple[str, ...]

    @property
    def ell(self) -> Step:
        return self.dynamics.ell

    @abstractmethod
    def law(self, t: float) -> ScalarLaw: ...

    @abstractmethod
    def increment(self, s: float, t: float) -> ScalarLaw:
        """The law of Z_t − Z_s, for s < t."""

    @abstractmethod
    def sample_paths(self, times: ArrayLike, *, replicas: int) -> Array:
        """Paths of Z, as (replicas, times)."""

    @abstractmethod
    def moments(self, times: Array) -> Array:
        """a and b, as (times, 2)."""

    @abstractmethod
    def correlation(self, s: float, t: float) -> tuple[float, float]:
        """The correlation of Z_s and Z_t, and a bound on its numerical error."""

    def prepare(self, times: Array) -> None:  # noqa: B027
        """Say which times will be asked for, so that one solution can serve them all."""

    def autocorrelation(self, s: float, t: float) -> float:
        """The correlation of Z_s and Z_t, for 0 < s < t."""
        return self.correlation(s, t)[0]

    def coefficients(self, t: float) -> Coefficients:
        """D, G and the acceptance rate at time t."""
        return self.dynamics(t := checked_time(t), *self.moments(np.array([t]))[0])

    def log_ratio(self, t: float) -> ScalarLaw | None:
        """The law of the log acceptance ratio. None for claimed coefficients."""
        return self.dynamics.log_ratio(t := checked_time(t), *self.moments(np.array([t]))[0])

    def _first_coefficients(self) -> str:
        d, g, acceptance = self.coefficients(0.0)
        if np.isnan(acceptance):
            return ""
        return f". At t = 0, D = {d:.4g}, G = {g:.4g} and the acceptance rate is {acceptance:.3g}"


def simulated_correlation(fine: Array, coarse: Array) -> tuple[float, float]:
    """The correlation of two columns of draws, and its error by the same from a coarser solver."""
    if not (fine.std(axis=0) > 0).all():
        return np.nan, np.nan
    value, other = (float(np.atleast_2d(np.corrcoef(z.T))[0, 1]) for z in (fine, coarse))
    return value, abs(value - other) + 3 * (1 - value**2) / len(fine) ** 0.5
