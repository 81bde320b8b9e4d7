"""LPSA's limit at β = 1: gradient flow that is projected at Poisson times."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import exprel

from limitcore import InputError, inputs
from limitcore.engine.streams import Source, Streams
from limitcore.inputs import Array
from limitcore.laws import SimulatedVector
from limits.linearisation import Linearisation
from limits.process import Process

_LINEAR_BURN_IN, _NONLINEAR_BURN_IN = 12.0, 3.0
"""In relaxation times. The nonlinear flow starts from the linear one's stationary law."""
_LINEAR_DRAWS, _NONLINEAR_DRAWS = 2**17, 2**15
_MOST_EVENTS = 5000
_ROWS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class ProjectedFlow(Process):
    """dE = −∇f(x* + E) dt − Q E₋ dN, with N a Poisson process of the given rate."""

    local: Linearisation
    rate: float
    seed: int

    @property
    def relaxation_time(self) -> float:
        return 1 / float(self.local.curvatures[-1])

    @cached_property
    def _mean_drift(self) -> Array:
        """H + γQ: the linearised mean follows dm/dt = −(H + γQ) m − g."""
        local = self.local
        return local.hessian + self.rate * (np.eye(local.problem.dim) - local.problem.projector)

    @cached_property
    def linear_mean(self) -> Array:
        inverse = np.linalg.pinv(self._mean_drift, rcond=inputs.ROUNDING, hermitian=True)
        return -inverse @ self.local.gradient

    @cached_property
    def stationary(self) -> SimulatedVector:
        """Simulated. For a quadratic the flow is exact, and so is the mean."""
        linear, dim = self.local.problem.exactly_linear, self.local.problem.dim
        rates = np.linalg.eigvalsh(self._mean_drift)
        slowest = rates[rates > inputs.ROUNDING * rates[-1]][0]
        count = min(_LINEAR_DRAWS if linear else _NONLINEAR_DRAWS, 2**24 // dim)
        streams = Streams(Source(self.seed, "projected flow"), 0, count)
        start = np.tile(self.linear_mean, (count, 1))
        draws = self._evolve(start, _LINEAR_BURN_IN / slowest, streams, linear=True)
        if linear:
            return SimulatedVector(draws, self.linear_mean)
        return SimulatedVector(self.transition(draws, _NONLINEAR_BURN_IN / slowest, streams))

    def transition(self, x: Array, lag: float, streams: Streams) -> Array:
        return self._evolve(x, lag, streams, linear=self.local.problem.exactly_linear)

    def _evolve(self, x: Array, lag: float, streams: Streams, *, linear: bool) -> Array:
        problem = self.local.problem
        # A logistic loss is most curved at the origin. At 0.7 of that scale RK4 errs by 0.1%.
        longest = np.inf if linear else 0.7 / np.linalg.eigvalsh(problem.hessian_at(0 * x[0]))[-1]
        if lag * (self.rate + 1 / longest) > _MOST_EVENTS:
            raise InputError(
                f"The stalled limit would need over {_MOST_EVENTS:,} steps to settle. Lower "
                f"gamma = {self.rate:g}, add curvature such as a ridge, or take beta below 1."
            )
        flow = self._linear_flow if linear else self._runge_kutta
        x, left = x.copy(), np.full(len(x), lag)
        while (busy := np.flatnonzero(left > 0)).size:
            wait = -np.log(streams.uniforms(1)[busy, 0]) / self.rate
            span = np.minimum(wait, np.minimum(left[busy], longest))
            x[busy] = flow(x[busy], span[:, None])
            x[busy[wait == span]] @= problem.projector
            left[busy] -= span
        return x

    @cached_property
    def _spectrum(self) -> tuple[Array, Array]:
        curvatures, axes = np.linalg.eigh(self.local.hessian)
        return curvatures, axes

    def _linear_flow(self, e: Array, span: Array) -> Array:
        curvatures, axes = self._spectrum
        slope = (e @ self.local.hessian + self.local.gradient) @ axes
        return e - (slope * span * exprel(-span * curvatures)) @ axes.T

    def _runge_kutta(self, e: Array, span: Array) -> Array:
        def slope(at: Array) -> Array:
            parts = np.array_split(self.local.optimum + at, 1 + len(at) // _ROWS_AT_ONCE)
            return np.vstack([self.local.problem.gradient(part) for part in parts])

        k1 = slope(e)
        k2 = slope(e - span / 2 * k1)
        k3 = slope(e - span / 2 * k2)
        return e - span / 6 * (k1 + 2 * k2 + 2 * k3 + slope(e - span * k3))

    def __str__(self) -> str:
        return f"gradient flow that is projected at Poisson times of rate {self.rate:.4g}"
