"""A rule's limit at x*, from what is measured from its code and what the user states."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Gaussian, VectorLaw, root
from limitcore.rules.measuring.equilibrium import Equilibrium, rough_equilibrium
from limitcore.rules.measuring.errors import GROUPS, copies, standard_error
from limitcore.rules.measuring.face import Face, Wall
from limitcore.rules.measuring.pinned import Pinned
from limitcore.rules.step_sizes import StepSizes
from limits.processes.jump_diffusion import JumpDiffusion
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.rules import coupling
from limits.rules.linearisation import Linearisation

_SLOPE_ERROR = 0.003
_BLOCKS = 2e5
"""So many windows of the memory give Σ to about half a percent."""
_MOST_DRAWS = 2**28
_IN_FULL = {"optimum", "jacobian", "noise_cov"}


@dataclass(frozen=True, eq=False, repr=False)
class StationaryLimit:
    """It measures the rule when it is first asked. `RuleLimit` describes its attributes."""

    pinned: Pinned
    schedule: StepSizes | None
    """None for constant steps."""
    stated: dict[str, Array]
    """The user's own values, by the name of the attribute."""
    claimed: object = None
    """The user's own limit of u, in place of the derived one."""

    @cached_property
    def _outcome(self) -> Equilibrium | InputError:
        try:
            found = rough_equilibrium(self.pinned)
            return found.refined(default_draws(found.pinned), _SLOPE_ERROR)
        except InputError as error:
            return error

    @property
    def measured(self) -> Equilibrium:
        if isinstance(self._outcome, InputError):
            raise self._outcome
        return self._outcome

    @property
    def obstacle(self) -> str:
        """Why nothing is derived, for a claim that is stated in full and so needs nothing."""
        is_in_full = self.stated.keys() >= ({"optimum"} if self.claimed else _IN_FULL)
        return str(self._outcome) if is_in_full and isinstance(self._outcome, InputError) else ""

    @property
    def found(self) -> Equilibrium | None:
        return None if self.obstacle else self.measured

    def with_measured(self, found: Equilibrium) -> Self:
        other = replace(self)
        other.__dict__["_outcome"] = found
        return other

    @property
    def face(self) -> Face | None:
        return self.found.face if self.found else None

    @property
    def walls(self) -> tuple[Wall, ...]:
        return self.face.walls if self.face else ()

    @property
    def active(self) -> tuple[str, ...]:
        names = self.pinned.program.names or [f"x[{j}]" for j in range(self.pinned.dim)]
        return self.face.active(self.measured.optimum, names) if self.face else ()

    @property
    def tangent(self) -> Array:
        return self.face.tangent if self.face else np.eye(self.pinned.dim)

    @cached_property
    def linear(self) -> Linearisation:
        """Of the stated J and Σ, only the part along the active constraints is taken."""
        eye, face = np.eye(self.pinned.dim), self.face
        projector, rows = (face.projector, face.of_directions) if face else (eye, eye)
        jacobian = self._stated("jacobian")
        if face:
            across = self.measured.jacobian @ (eye - projector)
            jacobian = rows @ jacobian @ projector + across
        linear = Linearisation(
            jacobian=jacobian,
            noise_cov=rows @ self._stated("noise_cov") @ rows.T,
            projector=projector,
            scales=self.pinned.scales,
            kappas=self.schedule.kappas if self.schedule else np.zeros(len(eye)),
        )
        if linear.scales.eigenvalues(jacobian).real.max() >= 0:
            raise InputError(
                "jacobian must have eigenvalues with negative real parts, on each time scale and "
                "along the active constraints. For a descent it is minus the Hessian, so check its "
                "sign."
            )
        return linear

    def _stated(self, name: str) -> Array:
        """Give J or Σ as the user stated it, or else as it was measured."""
        if name not in self.stated:
            return getattr(self.measured, name)
        given, basis = self.stated[name], self.tangent
        if len(given) == len(basis):
            return given
        if len(given) != basis.shape[1]:
            raise InputError(
                f"{name} is {len(given)} × {len(given)}. Give it for all {len(basis)} coordinates, "
                f"or in the {basis.shape[1]} of the tangent space at x*."
            )
        return basis @ given @ basis.T

    @property
    def optimum(self) -> Array:
        given = self.stated.get("optimum")
        return copy(self.measured.optimum if given is None else given)

    @property
    def jacobian(self) -> Array:
        return self.linear.jacobian @ self.linear.projector + 0.0

    @property
    def noise_cov(self) -> Array:
        return copy(self.linear.noise_cov)

    @property
    def optimum_error(self) -> Array:
        if "optimum" in self.stated:
            return np.zeros(self.pinned.dim)
        return standard_error(self.measured.optima)

    @property
    def jacobian_error(self) -> Array:
        return self._error("jacobian", [each.jacobian @ each.projector for each in self.variants])

    @property
    def noise_cov_error(self) -> Array:
        return self._error("noise_cov", [each.noise_cov for each in self.variants])

    def _error(self, name: str, variants: list[Array]) -> Array:
        """An error in the tangent space of a curved constraint turns both sides of the matrix."""
        if self.face is None or name in self.stated:
            return scatter(variants)
        return np.hypot(scatter(variants), 2 * self.face.tilt * np.linalg.norm(variants[0], 2))

    @property
    def settling_time(self) -> int:
        return self.found.pinned.window if self.found else 0

    @property
    def notes(self) -> tuple[str, ...]:
        return self.pinned.program.notes

    @cached_property
    def variants(self) -> list[Linearisation]:
        """J and Σ, each moved by its standard errors unless it was stated."""
        found, linear = self.found, self.linear
        if found is None:
            return [linear] * GROUPS
        jacobians = copies(found.jacobians * ("jacobian" not in self.stated), linear.jacobian)
        covs = copies(found.noise_covs * ("noise_cov" not in self.stated), linear.noise_cov)
        pairs = zip(jacobians, covs, strict=True)
        return [replace(linear, jacobian=jacobian, noise_cov=cov) for jacobian, cov in pairs]

    @cached_property
    def centres(self) -> Array:
        """The mean of u, as copies that scatter by its standard errors."""
        if self.schedule and self.found:
            return coupling.centres(self.found, self.linear, self.schedule)
        return np.zeros((GROUPS, self.pinned.dim))

    @cached_property
    def free_process(self) -> OrnsteinUhlenbeck:
        """The limit of u, if no wall reflected it."""
        self.linear.require_stationary(self.found.slope_error if self.found else 0.0)
        centre = self.centres.mean(axis=0)
        is_real = np.abs(centre) > 1e-6 * self.centres.std(axis=0)
        return self.linear.process(self.variants, centre * is_real)

    @cached_property
    def u_process(self) -> OrnsteinUhlenbeck | JumpDiffusion:
        if not self.walls:
            return self.free_process
        if len(self.pinned.scales.parts) > 1:
            self._refuse_walls("No limit on several time scales")
        return self.linear.reflected(self.free_process, self.walls)

    def require_stationary(self) -> None:
        """Refuse a rule with no such limit now, and not when that is first used."""
        self.u_process.as_sde()
        self.free_process.stationary.mean()

    def _refuse_walls(self, what: str) -> None:
        if self.walls:
            raise InputError(
                f"At x*, {self.active[-1]}, so the iterates are reflected there. {what} is derived "
                "for that. Check the iterate itself under one schedule, or move the bound."
            )

    @cached_property
    def u(self) -> VectorLaw:
        if isinstance(self.u_process, OrnsteinUhlenbeck):
            return self.u_process.stationary
        return self.u_process.law(np.inf, x0=np.zeros(self.pinned.dim), rng=self.pinned.seed)

    @cached_property
    def average_process(self) -> OrnsteinUhlenbeck:
        """Of √n (x̄ₙ − x*), on the clock log n, as for any mean of n terms."""
        for alpha in self.schedule.alphas if self.schedule else ():
            if not 0.5 < alpha < 1 or self.linear.kappas.any():
                raise InputError(
                    "The average has Polyak and Ruppert's limit only for alpha strictly between ½ "
                    f"and 1, but alpha is {alpha:g}. Choose one in between, such as 0.7."
                )
        self._refuse_walls("No Gaussian limit of the average")
        factor = np.linalg.solve(self.linear.jacobian, root(self.linear.noise_cov))
        factor = self.linear.projector @ factor
        return OrnsteinUhlenbeck(np.eye(self.pinned.dim) / 2, factor @ factor.T)

    @property
    def average(self) -> Gaussian:
        return self.average_process.stationary

    @property
    def is_measured(self) -> bool:
        return "_outcome" in self.__dict__


def scatter(copies: list[Array]) -> Array:
    """Give the standard errors that some copies of an array stand for."""
    return np.std(np.array(copies) - copies[0], axis=0)


def default_draws(pinned: Pinned) -> float:
    """About a second's work, or up to eight for a memory that is slow."""
    usual = min(1.25 * pinned.program.draws_a_second, _MOST_DRAWS)
    return max(usual, min(_BLOCKS * pinned.window, (8 if pinned.program.compiled else 2) * usual))
