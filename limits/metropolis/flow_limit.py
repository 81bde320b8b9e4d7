"""The limit of one coordinate of HMC, which is a chain in discrete time."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.description import Description, detail, words
from limitcore.engine.streams import Source, Streams
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import ScalarLaw, Simulated
from limitcore.metropolis.hamiltonian import Hamiltonian, flow
from limits.metropolis.mean_field import ProductLimit
from limits.metropolis.sampler_limit import (
    LEAST_PARTICLES,
    checked_time,
    checked_times,
    simulated_correlation,
)

_WORK = 2**21
"""Particles times transitions. A long lag takes fewer particles."""


@dataclass(frozen=True, eq=False, repr=False)
class FlowLimit(ProductLimit):
    """With the acceptance probability Z follows the flow from a fresh momentum, or it stays."""

    particles: int
    _pairs: dict[int, Array] = field(default_factory=dict)

    @property
    def _length(self) -> float:
        proposal = self.dynamics.proposal
        assert isinstance(proposal, Hamiltonian)
        return proposal.length

    def in_dimension(self, dim: float) -> "FlowLimit":
        assert isinstance(self.ell, float)
        if np.isclose(ell := self.dynamics.proposal.ell_in(self.ell, dim), self.ell, 1e-9, 0):
            return self
        return replace(self, dynamics=replace(self.dynamics, ell=ell), _pairs={})

    def moments(self, times: Array) -> Array:
        return np.full((len(times), 2), self.target.information)

    def law(self, t: float) -> ScalarLaw:
        checked_time(t)
        return self.target.law

    def _states(self, stops: Array, count: int) -> Array:
        """After these numbers of transitions, as (count, stops)."""
        inputs.within_memory(count, len(stops), 1)
        streams, saved = Streams(Source(self.seed, "flow"), 0, count), []
        z, scales = (
            each[:, 0] for each in np.broadcast_arrays(*self.target.draw(self.x0, streams, 1))
        )
        u, chance = z / scales, self.coefficients(0).acceptance
        for steps in np.diff(stops, prepend=0).astype(int):
            for _ in range(steps):
                momenta, moves = streams.normals(1)[:, 0], streams.uniforms(1)[:, 0] < chance
                if moves.any():
                    lengths = self._length / scales[moves]
                    u[moves] = flow(self.target, u[moves], momenta[moves], lengths)[0]
            saved.append(scales * u)
        return np.column_stack(saved)

    def _pair(self, s: float, t: float) -> Array:
        """The chain is stationary, so only the lag counts."""
        times = checked_times([s, t])
        if (times % 1).any():
            raise InputError(
                f"HMC's times count transitions, but are {s:g} and {t:g}. Give whole numbers."
            )
        if (lag := round(t - s)) not in self._pairs:
            count = min(self.particles, max(_WORK // lag, LEAST_PARTICLES))
            self._pairs[lag] = self._states(np.array([0, lag]), count)
        return self._pairs[lag]

    def increment(self, s: float, t: float) -> Simulated:
        return Simulated(np.diff(self._pair(s, t))[:, 0])

    def correlation(self, s: float, t: float) -> tuple[float, float]:
        return simulated_correlation(pair := self._pair(s, t), pair)

    def sample_paths(self, times: ArrayLike, *, replicas: int) -> Array:
        """Between two transitions a path is linear, as a chain's is."""
        times = checked_times(times)
        times = times - np.floor(times[0])
        stops = np.union1d(np.floor(times), np.ceil(times))
        states = self._states(stops, inputs.count("replicas", replicas))
        before, after = (
            states[:, np.searchsorted(stops, end(times))] for end in (np.floor, np.ceil)
        )
        return before + times % 1 * (after - before)

    @property
    def description(self) -> Description:
        acceptance = self.coefficients(0).acceptance
        return words(
            f"Chain in stationarity that follows the Hamiltonian flow for a time {self._length:g}",
            detail(f", with probability {acceptance:.3g}, and otherwise stays", self._settings()),
        )
