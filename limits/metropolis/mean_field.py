"""The limit of one coordinate of a sampler on a product target, as the dimension grows."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.description import Description, detail, formula, words
from limitcore.engine.streams import Source, Streams
from limitcore.inputs import Array
from limitcore.laws import Distribution, Normal, ScalarLaw, Simulated, is_scipy_normal
from limitcore.metropolis.proposals import Coefficients
from limitcore.metropolis.target import ProductTarget, Start
from limitcore.starts import StartLaw
from limits.metropolis.fokker_planck import FokkerPlanck
from limits.metropolis.gaussian_flow import gaussian_flow
from limits.metropolis.particles import solve_particles
from limits.metropolis.sampler_limit import (
    LEAST_PARTICLES,
    MetropolisLimit,
    checked_time,
    checked_times,
    simulated_correlation,
)


@dataclass(frozen=True, eq=False, repr=False)
class ProductLimit(MetropolisLimit):
    """The limit of one coordinate of a sampler on a product target π ∝ Π exp(−V(xᵢ)).

        dZ = −D V′(Z) dt + √G dW

    D and G depend on the law of Z itself, so this is a mean-field equation. In stationarity they
    are constant, and it is a Langevin diffusion. HMC's limit is a chain in discrete time instead,
    which `hmc_limit` describes. Its members are those of `MetropolisLimit`.

    On a target with scales, a coordinate of scale s has the drift −D V′(Z/s)/s. Every law here is
    then the mixture over s, and Z is a Markov process only together with its scale.

    Examples
    --------
    >>> import limits
    >>> from limitcore import ProductTarget
    >>> limit = limits.rwm_limit(ProductTarget("x**4/4"), ell=1, x0="stationary")
    >>> print(isinstance(limit, limits.ProductLimit), f"{limit.law(1).var():.3f}")
    True 0.676
    """

    target: ProductTarget
    x0: Start

    @property
    def _stays(self) -> bool:
        return self.x0 == "stationary" and self.dynamics.keeps_target

    def _start_law(self) -> Any:
        """A `ScalarLaw`, or the frozen SciPy law that the user gave, which has its methods."""
        if isinstance(self.x0, str):
            return self.target.law
        return self.x0.law if isinstance(self.x0, StartLaw) else Normal(self.x0, 0.0)

    def parts(self, t: float) -> list[tuple[float, float, Distribution]]:
        """From a cold start: a few scales, each with its weight and with the law of Z given it."""
        nodes = self.target.scaling.nodes(self.target.node_count)
        return [(scale, weight, self.law(t)) for scale, weight in zip(*nodes, strict=True)]

    @property
    def description(self) -> Description:
        if isinstance(self.x0, StartLaw):
            start = words(" from ", self.x0.description)
        elif self.x0 == "stationary":
            start = words(" in stationarity")
        else:
            start = words(" from ", formula(f"Z₀ = {self.x0:g}"))
        slope = "V′(Z)" if self.target.scaling.are_one else "V′(Z/s)/s"
        return words(
            "Langevin diffusion " if self._stays else "Mean-field diffusion ",
            formula(f"dZ = −D {slope} dt + √G dW"),
            start,
            self._settings(),
            self._first_coefficients(),
        )

    def _settings(self) -> Description:
        """Name the target and the step size, which a headline keeps if they are short."""
        return detail(
            ", with ", self.target.description, " and ", self.dynamics.description, fits=45
        )


def stays_gaussian(target: ProductTarget, x0: Start) -> bool:
    normal = not isinstance(x0, StartLaw) or is_scipy_normal(x0.law)
    return normal and target.is_gaussian


class GaussianLimit(ProductLimit):
    """V = k (x − μ)²/2, from a point or a Gaussian. Z stays Gaussian."""

    @cached_property
    def _parabola(self) -> tuple[float, float]:
        slope, k = (float(part[0]) for part in self.target.derivatives(np.zeros(1)))
        return -slope / k, k

    @cached_property
    def _line(self) -> tuple[float, float]:
        """The function whose mean is a is linear in V′². These are its intercept and its slope."""
        centre, k = self._parabola
        level, further = self.dynamics.steepness(centre + np.array([0, k**-0.5]))
        return float(level), float(further - level) / k

    def _flow(self, times: Array) -> tuple[Array, Array, Array]:
        """E Z, Var Z, and the decay of a deviation from the mean."""
        (centre, k), start = self._parabola, self._start_law()
        offset, first = (
            (0.0, 1 / k) if self.x0 == "stationary" else (start.mean() - centre, start.var())
        )
        variance, decay = gaussian_flow(self.dynamics, times, first, offset, k, self._line)
        return centre + offset * np.exp(-decay), variance, decay

    def moments(self, times: Array) -> Array:
        (centre, k), (mean, variance, _) = self._parabola, self._flow(times)
        a = self._line[0] + self._line[1] * k * k * (variance + (mean - centre) ** 2)
        return np.column_stack([a, np.full(len(times), k)])

    def law(self, t: float) -> Normal:
        mean, variance, _ = self._flow(np.array([checked_time(t)]))
        return Normal(float(mean[0]), float(np.sqrt(variance[0])))

    def increment(self, s: float, t: float) -> Normal:
        mean, variance, decay = self._flow(checked_times([s, t]))
        spread = variance.sum() - 2 * variance[0] * np.exp(decay[0] - decay[1])
        return Normal(float(mean[1] - mean[0]), float(np.sqrt(max(spread, 0))))

    def correlation(self, s: float, t: float) -> tuple[float, float]:
        _, variance, decay = self._flow(checked_times([s, t]))
        if not variance.all():
            return np.nan, np.nan
        return float(np.exp(decay[0] - decay[1]) * np.sqrt(variance[0] / variance[1])), 0.0

    def sample_paths(self, times: ArrayLike, *, replicas: int) -> Array:
        mean, variance, decay = self._flow(checked_times(times))
        inputs.within_memory(replicas := inputs.count("replicas", replicas), len(mean), 1)
        kept = np.exp(-np.diff(decay))
        fresh = np.append(variance[0], np.maximum(variance[1:] - kept**2 * variance[:-1], 0))
        z = Streams(Source(self.seed, "mean field"), 0, replicas).normals(len(mean)) * fresh**0.5
        for i, share in enumerate(kept):
            z[:, i + 1] += share * z[:, i]
        return mean + z


@dataclass(frozen=True, eq=False, repr=False)
class SolvedLimit(ProductLimit):
    """The Fokker–Planck equation gives the law at one time, and particles what needs two."""

    particles: int
    particles_only: bool
    _solved: dict[float, Array] = field(default_factory=dict)

    @cached_property
    def _equation(self) -> FokkerPlanck:
        return FokkerPlanck(self.target, self.x0, self.dynamics)

    @cached_property
    def _at_rest(self) -> tuple[float, float]:
        """a and b under the target."""
        b = self.target.information
        if self.dynamics.has_usual_a:
            return b, b
        factor = self.target.scaling.moment(-self.dynamics.proposal.steepness_order)
        return self.target.mean_of(self.dynamics.steepness) * factor, b

    @cached_property
    def _at_the_start(self) -> tuple[float, float]:
        """a and b at time 0."""
        if isinstance(self.x0, str):
            return self._at_rest
        order = self.dynamics.proposal.steepness_order
        a = self.target.start_mean(self.x0, self.dynamics.steepness, order)
        if isinstance(self.x0, StartLaw):
            return a, self._equation.first_curvature()
        return a, self.target.start_mean(self.x0, self.target.curvature, 2)

    def _simulate(self, times: Array, count: int) -> tuple[Array, Array]:
        inputs.within_memory(count, len(times), 2)
        source = Source(self.seed, "mean field")
        if self.particles_only:
            return solve_particles(self.target, self.dynamics, self.x0, times, count, source)
        # Given a and b, the equation is an ordinary SDE, and the particles need not estimate them.
        if self._stays:
            known = [[0.0, *self.moments(np.zeros(1))[0]]]
        else:
            known = self._equation.history(times[-1])
        clock, a, b = np.array(known).T

        def dynamics(t: float, *_: float) -> Coefficients:
            return self.dynamics(t, float(np.interp(t, clock, a)), float(np.interp(t, clock, b)))

        return solve_particles(self.target, dynamics, self.x0, times, count, source)

    def prepare(self, times: Array) -> None:
        if not set(times) <= set(self._solved):
            fine, coarse = self._simulate(times, self.particles)
            self._solved.clear()
            self._solved.update(zip(times, np.stack([fine.T, coarse.T], axis=1), strict=True))

    def _particles(self, *times: float) -> Array:
        """As (fine and coarse, particles, times)."""
        self.prepare(saves := checked_times(times))
        return np.stack([self._solved[t] for t in saves], axis=-1)

    def moments(self, times: Array) -> Array:
        if self._stays:
            return np.tile(self._at_rest, (len(times), 1))
        solve = self._equation.solve
        return np.array([solve(t)[1:] if t else self._at_the_start for t in times])

    def law(self, t: float) -> ScalarLaw:
        if (t := checked_time(t)) == 0 or self._stays:
            return self._start_law()
        if self.particles_only:
            return Simulated(*(z[:, 0] for z in self._particles(t)))
        return self._equation.solve(t)[0]

    def parts(self, t: float) -> list[tuple[float, float, Distribution]]:
        if t == 0 or self.target.scaling.are_exactly(1):
            return super().parts(t)
        return list(self._equation.solve(t)[0].parts)

    def increment(self, s: float, t: float) -> Simulated:
        return Simulated(*(z[:, 1] - z[:, 0] for z in self._particles(s, t)))

    def correlation(self, s: float, t: float) -> tuple[float, float]:
        return simulated_correlation(*self._particles(s, t))

    def sample_paths(self, times: ArrayLike, *, replicas: int) -> Array:
        replicas = inputs.count("replicas", replicas)
        paths, _ = self._simulate(checked_times(times), max(replicas, LEAST_PARTICLES))
        return paths[:replicas].copy()
