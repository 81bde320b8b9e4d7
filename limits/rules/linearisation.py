"""The limit of u = (x − x*)/√η, from J and Σ, the steps and the active constraints.

Let C hold the ratios of the steps within each time scale. Each part of u is an OU process on its
own clock, with the drift C^½ J C^½ + κ/2 and the noise C^½ Σ C^½. Here J and Σ are what the part
sees once the faster ones are eliminated. The parts are independent, and u stays in the tangent
space of the active constraints.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_continuous_lyapunov

from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import principal_axes, root
from limitcore.rules.measuring.errors import from_copies, without_dust
from limitcore.rules.measuring.face import Wall
from limitcore.rules.time_scales import TimeScales
from limits.processes.jump_diffusion import JumpDiffusion
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck


@dataclass(frozen=True, eq=False, kw_only=True)
class Linearisation:
    jacobian: Array
    """Across the active constraints it has any stable pull, so that it can be inverted."""
    noise_cov: Array
    projector: Array
    """Onto their tangent space."""
    scales: TimeScales
    kappas: Array

    @cached_property
    def along(self) -> Array:
        """The projector, as it acts on u."""
        roots = np.sqrt(self.scales.rates)
        return self.projector * roots / roots[:, None]

    @cached_property
    def mean_reversion(self) -> Array:
        roots = np.sqrt(self.scales.rates)
        drift = self.scales.drift(self.jacobian) * roots / roots[:, None]
        return -(drift + np.diag(self.kappas) / 2) @ self.along + 0.0

    @cached_property
    def noise_of_u(self) -> Array:
        rows = np.sqrt(self.scales.rates)[:, None] * self.scales.eliminating(self.jacobian)
        return rows @ self.noise_cov @ rows.T * self.scales.within_parts

    @cached_property
    def stable_pull(self) -> Array:
        """The mean reversion, with a pull across the constraints too."""
        size = np.abs(self.mean_reversion).max() or 1.0
        return self.mean_reversion + size * (np.eye(len(self.along)) - self.along)

    @cached_property
    def cov(self) -> Array:
        """Of u in stationarity, if no wall reflects it."""
        return solve_continuous_lyapunov(self.stable_pull, self.noise_of_u)

    @property
    def average_cov(self) -> Array:
        """J⁻¹ΣJ⁻ᵀ."""
        return np.linalg.solve(self.jacobian, np.linalg.solve(self.jacobian, self.noise_cov).T)

    def require_stationary(self, slope_error: float) -> None:
        """Dividing by a √η that falls like n^(−½) takes κ/2 from the mean reversion."""
        for part in self.scales.parts:
            kappa = self.kappas[part[0]]
            pull = self.stable_pull[np.ix_(part, part)]
            slowest = np.linalg.eigvals(pull).real.min() + kappa / 2
            if kappa and slowest <= kappa / 2 * (1 + 3 * slope_error):
                which = f" for the coordinates {part.tolist()}" * (len(self.scales.parts) > 1)
                raise InputError(
                    f"With alpha = 1 and eta0 = {1 / kappa:g}{which}, the start is forgotten more "
                    "slowly than √η falls, so (x − x*)/√η has no limit. The slowest rate of J is "
                    f"{slowest:.3g}: take eta0 clearly above {0.5 / slowest:.3g}, or alpha below 1."
                )

    def process(self, variants: Sequence["Linearisation"], mean: Array) -> OrnsteinUhlenbeck:
        """A singular noise is kept out of the directions that only errors of J and Σ let it reach.

        `variants` have values that are moved by those errors.
        """
        pull, noise = self.mean_reversion, self.noise_of_u
        noise = self.along @ (noise + noise.T) / 2 @ self.along.T
        rank = round(np.trace(self.along))
        if root(noise).shape[1] >= rank:
            return OrnsteinUhlenbeck(pull, noise, mean=mean)
        covs = np.array([each.cov for each in variants])
        real = without_dust(from_copies(covs, (self.cov + self.cov.T) / 2))
        sizes = np.sqrt(np.where(real.diagonal() > 0, real.diagonal(), 1.0))
        axes = principal_axes(real / np.outer(sizes, sizes), np.inf)[1]
        if not 0 < axes.shape[1] < rank:
            return OrnsteinUhlenbeck(pull, noise, mean=mean)
        inside = sizes[:, None] * (axes @ axes.T) / sizes * self.scales.within_parts
        leak = (np.eye(len(pull)) - inside) @ pull @ inside
        return OrnsteinUhlenbeck(pull - leak, inside @ noise @ inside.T, mean=mean)

    def reflected(self, free: OrnsteinUhlenbeck, walls: Sequence[Wall]) -> JumpDiffusion:
        """Give the process that the walls push back, at u = 0."""
        dim, roots = free.dim, np.sqrt(self.scales.rates)
        lower: list[float | None] = [None] * dim
        upper: list[float | None] = [None] * dim
        pushes = np.eye(dim)
        for wall in walls:
            (lower if wall.side > 0 else upper)[wall.coordinate] = 0.0
            pushes[:, wall.coordinate] = wall.push * roots[wall.coordinate] / roots
        drift = [
            " + ".join(f"{-m:.9g}*x[{j}]" for j, m in enumerate(row) if m) or "0"
            for row in free.mean_reversion
        ]
        noise = root(free.noise_cov) if free.noise_cov.any() else np.zeros((dim, 1))
        return JumpDiffusion(
            drift=drift,
            diffusion=noise.tolist(),
            reflect=(lower, upper),
            reflect_along=None if np.array_equal(pushes, np.eye(dim)) else pushes,
        )
