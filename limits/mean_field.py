"""The limit of one coordinate of random-walk Metropolis as the dimension grows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from limitcore import InputError, ProductTarget, inputs
from limitcore.engine import LANES
from limitcore.engine.streams import Source, Streams
from limitcore.inputs import Array, Seed
from limitcore.laws import Normal, ScalarLaw, Simulated
from limitcore.target import Start, scaled_step
from limits.coefficients import Coefficients, unchecked
from limits.particles import solve_particles

_SOLVERS = ("exact", "particles")
_LONGEST_TIME = 1e4
_SHOWN_PARTICLES = 2**13


def rwm_limit(
    target: ProductTarget,
    *,
    x0: Start,
    ell: float | None = None,
    proposal_sd: float | None = None,
    dim: int | None = None,
    solver: str | None = None,
    particles: int = 2**18,
    rng: Seed = 0,
) -> "MetropolisLimit":
    """dZ = −D(ℓ, a, b) V′(Z) dt + √G(ℓ, a, b) dW, with a = E V′(Z)² and b = E V″(Z).

    A quadratic formula has a Gaussian law from an ODE (solver "exact"). Any other potential is
    solved with "particles". `proposal_sd` and `dim` together may stand for `ell`.
    """
    inputs.instance("target", target, ProductTarget, "a ProductTarget")
    model = (target, scaled_step(ell, proposal_sd, dim), target.start(x0), inputs.seed(rng))
    if solver is not None and solver not in _SOLVERS:
        raise InputError(f"There is no solver {solver!r}. {inputs.suggestion(solver, _SOLVERS)}")
    if target.law.has_boundary:
        raise InputError(
            "The potential is not defined on the whole real line. The chain can run, but the limit "
            "theorem does not apply. For a positive variable, write the potential of its logarithm."
        )
    quadratic = target.formula is not None and isinstance(target.derivative_trees[1], float)
    if solver == "exact" and not quadratic:
        raise InputError('Only a quadratic formula has an exact solver. Use solver="particles".')
    if quadratic and solver != "particles":
        return _GaussianLimit(*model)
    return _ParticleLimit(*model, LANES * -(-inputs.count("particles", particles) // LANES))


@dataclass(frozen=True, eq=False, repr=False)
class MetropolisLimit(ABC):
    target: ProductTarget
    ell: float
    x0: Start
    seed: int

    def law(self, t: float) -> ScalarLaw:
        """The law of one coordinate at time t = k/N."""
        t = checked_times([inputs.nonnegative("t", t)])[0]
        return Normal(self.x0, 0.0) if t == 0 and self.x0 != "stationary" else self._law(t)

    def increment(self, s: float, t: float) -> ScalarLaw:
        """The law of Z_t − Z_s, for s < t."""
        return self._increment(checked_times([s, t]))

    def sample_paths(self, times: ArrayLike, *, replicas: int) -> Array:
        """Paths of one coordinate, as (replicas, times)."""
        return self._paths(checked_times(times), inputs.count("replicas", replicas))

    @abstractmethod
    def _law(self, t: float) -> ScalarLaw: ...

    @abstractmethod
    def _increment(self, times: Array) -> ScalarLaw: ...

    @abstractmethod
    def _paths(self, times: Array, replicas: int) -> Array: ...

    def _first_coefficients(self) -> Coefficients:
        if self.x0 == "stationary":
            information = self.target.law.expect(lambda x: self.target.derivatives(x)[0] ** 2)
            return unchecked(self.ell, information, information)
        slope, curvature = self.target.derivatives(np.array([self.x0]))
        return unchecked(self.ell, float(slope[0] ** 2), float(curvature[0]))

    def __repr__(self) -> str:
        d, g, acceptance = self._first_coefficients()
        formula = self.target.formula
        start = "in stationarity" if self.x0 == "stationary" else f"from Z₀ = {self.x0:g}"
        return (
            f"Mean-field diffusion dZ = −D V′(Z) dt + √G dW {start}, with V = "
            f"{formula.text if formula else 'your callable'} and ℓ = {self.ell:.4g}. D and G "
            f"follow E V′(Z)² and E V″(Z): at t = 0, D = {d:.4g}, G = {g:.4g} and the acceptance "
            f"rate is {acceptance:.3g}"
        )


def checked_times(times: ArrayLike) -> Array:
    result = inputs.increasing("times", times)
    if result[-1] > _LONGEST_TIME:
        raise InputError(
            f"Times are t = k/N, at most {_LONGEST_TIME:g}, but one is {result[-1]:g}."
        )
    return result


class _GaussianLimit(MetropolisLimit):
    """V = k (x − μ)²/2. Z stays Gaussian, so its mean and variance close the equation."""

    def _moments(self, times: Array) -> tuple[Array, Array, Array]:
        """E Z, Var Z, and k∫D dt, over which a deviation from the mean decays."""
        from scipy.integrate import solve_ivp

        slope, k = (float(part[0]) for part in self.target.derivatives(np.zeros(1)))
        centre, stationary = -slope / k, self.x0 == "stationary"
        offset = 0.0 if isinstance(self.x0, str) else self.x0 - centre

        def rates(t: float, state: Array) -> list[float]:
            variance, decay = state  # The variance is in units of 1/k.
            d, g, _ = unchecked(
                self.ell, max(k * variance + (k * offset * np.exp(-decay)) ** 2, 0), k
            )
            return [k * (g - 2 * d * variance), k * d]

        span = (0.0, max(times[-1], 1e-12))
        start = [float(stationary), 0.0]
        variance, decay = solve_ivp(rates, span, start, "LSODA", times, rtol=1e-11, atol=1e-14).y
        return centre + offset * np.exp(-decay), np.maximum(variance, 0) / k, decay

    def _law(self, t: float) -> Normal:
        mean, variance, _ = self._moments(np.array([t]))
        return Normal(float(mean[0]), float(np.sqrt(variance[0])))

    def _increment(self, times: Array) -> Normal:
        mean, variance, decay = self._moments(times)
        spread = variance.sum() - 2 * variance[0] * np.exp(decay[0] - decay[1])
        return Normal(float(mean[1] - mean[0]), float(np.sqrt(max(spread, 0))))

    def _paths(self, times: Array, replicas: int) -> Array:
        mean, variance, decay = self._moments(times)
        kept = np.exp(-np.diff(decay))
        fresh = np.append(variance[0], np.maximum(variance[1:] - kept**2 * variance[:-1], 0))
        z = Streams(Source(self.seed, "mean field"), 0, replicas).normals(len(times)) * fresh**0.5
        for i, share in enumerate(kept):
            z[:, i + 1] += share * z[:, i]
        return mean + z


@dataclass(frozen=True, eq=False, repr=False)
class _ParticleLimit(MetropolisLimit):
    particles: int
    _solved: dict[Any, tuple[Array, Array]] = field(default_factory=dict)

    def _solve(self, times: Array, count: int) -> tuple[Array, Array]:
        key = (tuple(times), count)
        if key not in self._solved:
            inputs.within_memory(count, len(times), 2)
            if len(self._solved) >= 8:
                del self._solved[next(iter(self._solved))]
            source = Source(self.seed, "mean field")
            self._solved[key] = solve_particles(
                self.target, self.ell, self.x0, times, count, source
            )
        return self._solved[key]

    def _law(self, t: float) -> ScalarLaw:
        if self.x0 == "stationary":
            return self.target.law
        return Simulated(*(z[:, 0] for z in self._solve(np.array([t]), self.particles)))

    def _increment(self, times: Array) -> Simulated:
        return Simulated(*(z[:, 1] - z[:, 0] for z in self._solve(times, self.particles)))

    def _paths(self, times: Array, replicas: int) -> Array:
        return self._solve(times, max(replicas, _SHOWN_PARTICLES))[0][:replicas].copy()
