"""LPSA's limit at β = 1: gradient flow that is projected at Poisson times."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import exprel

from limitcore import inputs
from limitcore.description import Description, words
from limitcore.engine.streams import Source, Streams
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import SimulatedVector
from limits.processes.process import Process
from limits.projected.linear_model import LinearModel, linear_model
from limits.projected.linearisation import Linearisation

_LINEAR_BURN_IN, _NONLINEAR_BURN_IN = 12.0, 3.0
"""In relaxation times. The nonlinear flow starts from the linear one's stationary law."""
_LINEAR_DRAWS, _NONLINEAR_DRAWS = 2**17, 2**15
_FEWEST_DRAWS, _MOST_EVENTS = 256, 5000
_MOST_WORK = 3e10
"""Draws × gradients × the multiplications in one. The law has fewer draws to stay within it."""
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
    def _model(self) -> LinearModel:
        return linear_model(self.local)

    @property
    def _exact(self) -> bool:
        return self.local.problem.linear_gradient and self._model.complete

    @cached_property
    def _mean_drift(self) -> Array:
        """H + γQ: the linearised mean follows dm/dt = −(H + γQ) m − g."""
        model = self._model
        return model.hessian + self.rate * np.diag(np.arange(model.dim) >= model.rank)

    @cached_property
    def _longest_step(self) -> float:
        """A logistic loss is most curved at the origin. At 0.7 of that scale RK4 errs by 0.1%."""
        problem = self.local.problem
        return 0.7 / max(map(problem.steepest, (self.local.optimum, problem.start(None))))

    @cached_property
    def stationary(self) -> SimulatedVector:
        """Simulated. For a linear gradient the flow is exact, and so is the mean."""
        model, problem = self._model, self.local.problem
        rates = np.linalg.eigvalsh(self._mean_drift)
        if rates[0] < -inputs.ROUNDING * rates[-1]:
            raise InputError(
                "With beta = 1 the iterates leave the optimum between projections, along a "
                f"negative curvature. Raise gamma = {self.rate:g}, or take beta below 1."
            )
        slowest = rates[rates > inputs.ROUNDING * rates[-1]][0]
        mean = -np.linalg.pinv(self._mean_drift, inputs.ROUNDING, hermitian=True) @ model.gradient
        events = _LINEAR_BURN_IN / slowest * self.rate
        work = (events + 1) * model.dim**2
        if not self._exact:
            steps = _NONLINEAR_BURN_IN / slowest * (self.rate + 1 / self._longest_step)
            events, work = max(events, steps), work + 8 * (steps + 1) * problem.gradient_cost
        most = _LINEAR_DRAWS if self._exact else _NONLINEAR_DRAWS
        count = min(most, max(2**24 // problem.dim, _FEWEST_DRAWS), int(_MOST_WORK / work))
        if events > _MOST_EVENTS or count < _FEWEST_DRAWS:
            raise InputError(
                f"The stalled limit needs about {events:,.0f} steps to settle, too many for "
                f"this problem. Add curvature such as a ridge, lower gamma = {self.rate:g}, "
                "or take beta below 1. lpsa_forecast still gives the linearised stall."
            )
        streams = Streams(Source(self.seed, "projected flow"), 0, count)
        draws = self._linear(np.tile(mean, (count, 1)), _LINEAR_BURN_IN / slowest, streams)
        if self._exact:
            return SimulatedVector(draws, mean @ model.basis)
        return SimulatedVector(self.transition(draws, _NONLINEAR_BURN_IN / slowest, streams))

    def transition(self, x: Array, lag: float, streams: Streams) -> Array:
        if self._exact:
            return self._linear(self._model.coordinates(x), lag, streams)
        feasible = self.local.problem.feasible
        parts = (self._runge_kutta, lambda e: feasible.spread(feasible.along(e)))
        return self._evolve(x, lag, streams, *parts, self._longest_step)

    def _linear(self, z: Array, lag: float, streams: Streams) -> Array:
        """From coordinates of the linear model to states."""
        model, (curvatures, axes) = self._model, self._model.spectrum

        def flow(z: Array, span: Array) -> Array:
            slope = (z @ model.hessian + model.gradient) @ axes
            return z - (slope * span * exprel(-span * curvatures)) @ axes.T

        kept = np.arange(model.dim) < model.rank
        return self._evolve(z, lag, streams, flow, lambda z: z * kept, np.inf) @ model.basis

    def _evolve(
        self,
        x: Array,
        lag: float,
        streams: Streams,
        flow: Callable[[Array, Array], Array],
        project: Callable[[Array], Array],
        longest: float,
    ) -> Array:
        x, left = x.copy(), np.full(len(x), lag)
        while (busy := np.flatnonzero(left > 0)).size:
            wait = -np.log(streams.uniforms(1)[busy, 0]) / self.rate
            span = np.minimum(wait, np.minimum(left[busy], longest))
            x[busy] = flow(x[busy], span[:, None])
            if (hit := busy[wait == span]).size:
                x[hit] = project(x[hit])
            left[busy] -= span
        return x

    def _runge_kutta(self, e: Array, span: Array) -> Array:
        problem = self.local.problem
        optimum = problem.feasible.spread(self.local.optimum)

        def slope(at: Array) -> Array:
            parts = np.array_split(optimum + at, 1 + len(at) // _ROWS_AT_ONCE)
            return np.vstack([problem.gradient(part) for part in parts])

        k1 = slope(e)
        k2 = slope(e - span / 2 * k1)
        k3 = slope(e - span / 2 * k2)
        return e - span / 6 * (k1 + 2 * k2 + 2 * k3 + slope(e - span * k3))

    @property
    def description(self) -> Description:
        return words(f"gradient flow that is projected at Poisson times of rate {self.rate:.4g}")
