"""A population's ODE from its start, with the Gaussian fluctuations and the mean's term in 1/N.

The ODE is x′ = f(x). The covariance of √N (x − the ODE) solves V′ = JV + VJᵀ + Q, and the mean of
N (x − the ODE) solves b′ = Jb + ½ ∇²f : V.
"""

from collections.abc import Callable
from contextlib import closing
from functools import cached_property, lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import OdeSolution

from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.populations.corners import Corner, corners_of
from limitcore.populations.equilibrium import leaves_the_states
from limitcore.populations.field import MeanField
from limitcore.populations.integration import LOST, Integrator
from limitcore.populations.troughs import Solved, deepest_trough, through_troughs
from limits.processes.fluctuations import Curve, Fluctuations, Slope

_POINTS = 1025
"""The evenly spaced times at which the path is looked at, besides the solver's own."""
_SLOPES_CHECKED = 33
_DEEPEST = 1e-15
"""Of the typical share. The moments are not followed through a deeper trough."""


class Flow:
    def __init__(self, field: MeanField, end: float) -> None:
        self.field = field
        self.end = end
        field.require_a_start()
        self._integrator = Integrator.until(field, end)
        self._times, states, self._solution = through_troughs(field, self._solved, 1e-14)
        field.require_a_limit(self._times, states)
        field.require_usable_rates(self._times, self.path(self._times), "on the ODE's path")
        self._moments = {0.0: np.zeros((field.model.dim + 1) * field.model.dim)}

    def _solved(self, least: Array) -> Solved[OdeSolution]:
        field, x0 = self.field, self.field.model.x0
        tolerances = (1e-11, least)
        steps = self._integrator.steps(field.drift, (0.0, self.end), x0.copy(), tolerances)
        times, pieces, largest = [0.0], [], field.scale
        with closing(steps):
            for solver in steps:
                largest = max(largest, solver.y.max())
                if solver.y.min() < -1e-8 * largest:
                    raise leaves_the_states(field, solver.t, solver.y)
                if solver.t > times[-1]:
                    times.append(solver.t)
                    pieces.append(solver.dense_output())
        solution = OdeSolution(times, pieces)
        looked_at = np.union1d(times, np.linspace(0.0, self.end, _POINTS))
        return Solved(looked_at, np.vstack([x0, solution(looked_at[1:]).T]), solution)

    def path(self, times: ArrayLike) -> Array:
        """Give x at one time, or as (times, dim)."""
        x = np.maximum(self._solution(times).T, 0.0)
        return np.where(np.expand_dims(times, -1) == 0, self.field.model.x0, x)

    @cached_property
    def fluctuations(self) -> Fluctuations:
        self._require_a_gaussian_limit()

        def noise_cov(t: Array | float) -> Array:
            if np.ndim(t):
                return np.array([noise_cov(each) for each in np.asarray(t)])
            return self._coefficients(float(t))[2]

        rates = self.field.rates(self._times[:, None], self.path(self._times))
        noises = (rates @ self.field.model.changes.power(2)).max(axis=1)

        def most_noise(s: float, t: float) -> float:
            return float(noises[(s <= self._times) & (self._times <= t)].max(initial=0.0))

        return Fluctuations(lambda t: self._coefficients(t)[1], noise_cov, self._end_of, most_noise)

    @cached_property
    def _end_of(self) -> Callable[[Slope, float, float, Array], Array]:
        """It solves for moments. An error that is made in a trough grows back with the share."""
        trough = deepest_trough(self.field, self._times, self.path(self._times))
        if trough is None:
            return self._integrator.end_of
        if (depth := trough.share / self.field.scale) < _DEEPEST:
            raise InputError(
                f"{self.field.model.names[trough.species]} grows back from a trough of "
                f"{trough.share:.1e} at t = {trough.time:.4g}. At any size that can be run it dies "
                "out there, so only the ODE is derived beyond it. Stop sooner, or give that "
                "species a small inflow."
            )
        return partial(self._integrator.end_of, least=min(1e-7 * depth, LOST))

    @cached_property
    def _coefficients(self) -> Callable[[float], tuple[Array, Array, Array]]:
        """An implicit step asks for x, J and Q many times at one time."""

        @lru_cache(maxsize=4)
        def at(t: float) -> tuple[Array, Array, Array]:
            x = self.path(t)
            return x, self.field.jacobian(t, x), self.field.noise_cov(t, x)

        return at

    @cached_property
    def bias(self) -> Curve:
        """b at any one time. It is refused where the path passes a corner."""
        self._require_a_gaussian_limit()
        for corner in corners_of(self.field):
            self._refuse_to_cross(corner, "corner", "The mean's term in 1/N then has a step")
        return self._bias_at

    def _bias_at(self, t: float) -> Array:
        dim = self.field.model.dim

        def slope(time: float, both: Array) -> Array:
            x, jacobian, noise_cov = self._coefficients(time)
            bias, cov = both[:dim], both[dim:].reshape(dim, dim)
            carried = jacobian @ cov
            change = jacobian @ bias + self.field.correction(time, x, cov)
            return np.append(change, carried + carried.T + noise_cov)

        if t not in self._moments:
            since = max(known for known in list(self._moments) if known < t)
            self._moments[t] = self._end_of(slope, since, t, self._moments[since])
        return self._moments[t][:dim].copy()

    def _require_a_gaussian_limit(self) -> None:
        for corner in corners_of(self.field):
            self._refuse_to_linger(corner)
            if corner.is_jump:
                self._refuse_to_cross(corner, "jump", "The fluctuations then jump too")
        self.field.require_whole_powers(self._times, self.path(self._times))
        for t in np.linspace(0.0, self.end, _SLOPES_CHECKED).tolist():
            self.field.require_slopes(t, self.path(t))

    def _sides(self, corner: Corner, times: Array) -> Array:
        return corner.sides(times[:, None], self.path(times))

    def _refuse_to_linger(self, corner: Corner) -> None:
        times = np.linspace(0.0, self.end, _POINTS)
        is_on_it = self._sides(corner, times) == 0
        if (stays := is_on_it[1:] & is_on_it[:-1]).any():
            i = int(stays.any(axis=1).argmax())
            raise InputError(
                f"{self.field.model.title_of(corner.first_of(stays[i]))} has a corner on which the "
                f"ODE stays from t = {times[i]:.3g}, as in the Halfin–Whitt regime of a queue. So "
                "the limit of √N (x − the ODE) is not Gaussian. Claim it yourself, as a "
                "JumpDiffusion whose drift has that corner."
            )

    def _refuse_to_cross(self, corner: Corner, kind: str, effect: str) -> None:
        sides = self._sides(corner, self._times)
        has_crossed = np.logical_and(*(np.cumsum(sides == side, axis=0) for side in (-1, 1)))
        if corner.is_jump:  # From a start on a jump, the first few transitions choose the side.
            has_crossed |= sides == 0
        if has_crossed.any():
            i = int(has_crossed.any(axis=1).argmax())
            raise InputError(
                f"{self.field.model.title_of(corner.first_of(has_crossed[i]))} has a {kind} that "
                f"the ODE meets near t = {self._times[i]:.3g}. {effect}, which is not derived. "
                "Stop sooner, or smooth that rate."
            )


@lru_cache(maxsize=8)
def flow_until(field: MeanField, end: float) -> Flow:
    return Flow(field, end)
