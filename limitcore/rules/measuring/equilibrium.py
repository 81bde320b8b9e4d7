"""Measure x*, J and Σ: all that a rule's stationary limit depends on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import null_space, solve_continuous_lyapunov

from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.measuring import active_set, dependence, heavy_tails, roughness, zero
from limitcore.rules.measuring.errors import (
    changes_with_place,
    copies,
    grouped,
    standard_error,
    widened,
    without_dust,
)
from limitcore.rules.measuring.face import Face
from limitcore.rules.measuring.pinned import Pinned, long_run_covariance
from limitcore.rules.measuring.settling import settled
from limitcore.rules.measuring.slopes import Column, Slopes, matrices

LARGEST_DIMENSION = 128
"""The Jacobian takes at least four runs for each coordinate."""
_ROUGH_DRAWS, _SLOPE_DRAWS = 2**20, 2**17
_SLACK = 3e-3
_ROUNDING = 1e-10
_MOST_SAVED = 2**22
_NEWTON_STEPS = 6
_NEARLY_SINGULAR, _PLACE_DRAWS = 1e-3, 2**16
_SMOOTH, _SMOOTH_DRAWS = 2e-3, 2**11
"""Below this relative error of J the direction is smooth, so few draws show how J changes. Above
it, J's noise outweighs what its point and its spacing can add."""
_WIDEST_SPREADS = 1e6
"""Of two coordinates. Beyond this ratio, a covariance matrix loses the smaller one to rounding."""
_LONGEST_FOR_DEFICIT = 1024
"""Of a window. Γ's error grows with it, and only a forecast uses Γ."""


@dataclass(frozen=True, eq=False)
class Equilibrium:
    """`optima`, `jacobians` and `noise_covs` have one estimate for each group of replicas.

    With a prox they are those of the field on its `face`, with the pull that stands in across it.
    """

    pinned: Pinned
    optima: Array
    jacobians: Array
    noise_covs: Array
    deficit: Array
    """Γ, by which the covariance of a sum of k directions falls short of kΣ."""
    spacings: Array
    draws: float
    """The steps of single replicas behind x* and Σ."""
    slope_draws: float
    """Those behind each run for J."""
    is_at_the_optimum: bool = False
    """Whether J was measured at this very x*, and not on the way to it."""

    @cached_property
    def optimum(self) -> Array:
        return self.pinned.view.at_rest(self.optima.mean(axis=0))

    @property
    def face(self) -> Face | None:
        return self.pinned.view if isinstance(self.pinned.view, Face) else None

    @cached_property
    def jacobian(self) -> Array:
        return self.jacobians.mean(axis=0)

    @cached_property
    def noise_cov(self) -> Array:
        """It is 0 if the noise vanishes at x*, and only x*'s own rounding leaves any."""
        rounding = _ROUNDING * np.abs(self.jacobian) @ self._sizes
        real = np.abs(self.noise_covs.mean(axis=0).diagonal()) > rounding**2
        return without_dust(self.noise_covs * np.outer(real, real))

    @cached_property
    def stationary_cov(self) -> Array:
        return solve_continuous_lyapunov(self.jacobian, -self.noise_cov)

    @property
    def eigenvalues(self) -> np.ndarray:
        """Those of the fastest time scale, on its own clock."""
        return self.pinned.scales.eigenvalues(self.jacobian, rank=0)

    @property
    def lags(self) -> list[float]:
        """For each time scale, half its shortest relaxation time."""
        scales = self.pinned.scales
        values = (scales.eigenvalues(self.jacobian, rank) for rank in range(len(scales.parts)))
        return [0.5 / float(np.abs(each).max()) for each in values]

    @cached_property
    def cancelled(self) -> int:
        """The number of directions in which single steps have noise, but their sums have none."""
        quiet = null_space(self.noise_cov, 1e-9)
        if not (self.pinned.window and quiet.size):
            return 0
        count = int(np.clip(self.pinned.period, 8, 256))
        steps = self.pinned.blocks(self.optimum, 1, count, 256, "single steps")
        cov = np.atleast_2d(np.cov(steps.reshape(-1, self.pinned.dim).T))
        rounding = np.abs(self.jacobian) @ (_ROUNDING * self._sizes + standard_error(self.optima))
        least = max(_NEARLY_SINGULAR * np.trace(cov), 1e3 * rounding @ rounding)
        return int(np.sum(np.linalg.eigvalsh(quiet.T @ cov @ quiet) > least))

    @property
    def _sizes(self) -> Array:
        return self.pinned.scales_at(self.optimum)

    @property
    def slope_error(self) -> float:
        """J's relative standard error, in its slow directions as well as its fast ones."""
        return _relative_error(self.jacobians)

    def refined(self, draws: float, slope_error: float) -> "Equilibrium":
        """From at least so many draws, with J to this error if a like number of draws can do it."""
        self.pinned.program.require_unchanged()
        found = self._with_finer_zero(draws) if draws > 1.5 * self.draws else self
        used, most = self.slope_draws, draws / (4 * self.pinned.dim)
        if self.slope_error > slope_error and most > 2 * used:
            used = min(1.3 * used * (self.slope_error / slope_error) ** 2, most)
        if used > self.slope_draws or not found.is_at_the_optimum:
            jacobians = found._jacobians_at(found.optimum, used, "slopes")
            found = replace(found, jacobians=jacobians, slope_draws=used, is_at_the_optimum=True)
            found = replace(found, jacobians=found._widened_jacobians())
        return _checked(found)

    def _with_finer_zero(self, draws: float) -> "Equilibrium":
        """Measure x* and Σ again. The run is at the rougher x*, so Σ is moved to the finer one."""
        optima, covs = _zero_and_noise(self.pinned, self.optimum, self.jacobian, draws)
        found = replace(self, optima=optima, draws=draws, is_at_the_optimum=False)
        if self._is_singular:
            return replace(found, noise_covs=self._widened_noise(covs))
        covs = covs + self._rough_noises(found.optimum) - self._rough_noises(self.optimum)
        return replace(found, noise_covs=found._widened_noise(covs))

    @property
    def _is_singular(self) -> bool:
        """x*'s error tilts a singular noise, and so puts a little of it where there is none."""
        variances = np.linalg.eigvalsh(self.noise_covs.mean(axis=0))
        return bool(variances[0] < _NEARLY_SINGULAR * variances[-1])

    def _widened_noise(self, covs: Array) -> Array:
        """Count the error of x* in that of Σ."""
        changes = changes_with_place(lambda x: self._rough_noises(x).mean(axis=0), self.optima)
        return widened(covs, changes)

    def _widened_jacobians(self) -> Array:
        """Count the error of x* in that of J, and what Richardson's rule leaves of the bias."""
        is_smooth = self.slope_error < _SMOOTH
        if not (is_smooth or self._is_singular):
            return self.jacobians
        draws = _SMOOTH_DRAWS if self.slope_error < _SMOOTH / 100 else _PLACE_DRAWS

        def rough(x: Array, share: float = 1.0) -> Array:
            return self._jacobians_at(x, draws, "place", share).mean(axis=0)

        changes = changes_with_place(rough, self.optima)
        if not is_smooth:
            return widened(self.jacobians, changes)
        bias = rough(self.optimum) - rough(self.optimum, share=0.5)
        return widened(self.jacobians, changes, np.broadcast_to(bias, changes.shape))

    def _rough_noises(self, x: Array) -> Array:
        return field_and_noise(self.pinned, x, _PLACE_DRAWS, "place")[1]

    def _jacobians_at(self, x: Array, draws: float, purpose: str, share: float = 1.0) -> Array:
        """Give each group's J, from this share of the spacings."""
        slopes = Slopes(self.pinned, x, self.spacings, purpose)
        columns = [slopes.at_spacing(j, share * h, draws) for j, h in enumerate(self.spacings)]
        return np.stack(columns, axis=2)


def rough_equilibrium(pinned: Pinned) -> Equilibrium:
    """Good to a few percent, which is enough to choose a burn-in and a lag."""
    pinned, first, jacobian = _near_the_zero(pinned)
    x = first
    draws = max(_ROUGH_DRAWS, 1024 * pinned.window)
    slope_draws, most = max(_SLOPE_DRAWS, 64 * pinned.window), pinned.program.draws_a_second / 2
    while True:
        x, columns = _approach(pinned, x, jacobian, draws, slope_draws)
        jacobian = (jacobians := matrices(columns)).mean(axis=0)
        if not (rough := [j for j, each in enumerate(columns) if not each.smooth]):
            break
        if (draws := 8 * draws) > max(most, 8 * _ROUGH_DRAWS):
            dependence.refuse_a_map_inside(pinned, pinned.view.place(x))
            roughness.refuse_a_rough_zero(pinned, first, x, rough[0])
    dependence.refuse_a_map_inside(pinned, pinned.view.place(x))
    zero.refuse_if_unstable(pinned, x, jacobian, _eigenvalue_doubt(pinned, jacobians) / 4)
    optima, covs = _zero_and_noise(pinned, x, jacobian, draws)
    deficit = np.zeros_like(jacobian)
    if 0 < pinned.window <= _LONGEST_FOR_DEFICIT:
        sums = pinned.blocks(x, pinned.window, 16, 1024, "deficit")
        deficit = long_run_covariance(sums, pinned.window, correlated=True)[1].mean(axis=0)
    spacings = np.array([each.spacing for each in columns])
    found = Equilibrium(pinned, optima, jacobians, covs, deficit, spacings, draws, slope_draws)
    if found._is_singular:
        found = replace(
            found, jacobians=found._widened_jacobians(), noise_covs=found._widened_noise(covs)
        )
    # A slow direction can be lost in J's error, which more draws then settle.
    return found.refined(16 * draws, 0.02) if found.slope_error > 0.1 else _checked(found)


def _near_the_zero(pinned: Pinned) -> tuple[Pinned, Array, Array]:
    """Give a rough x* and J. With a prox, the field is from then on that of the face at x*."""
    start = pinned.start
    pinned = checked_at(pinned, start)
    dependence.refuse_a_second_step_size(pinned, start)
    if not pinned.program.has_prox:
        x, jacobian, _ = zero.rough_zero(pinned, start)
        dependence.refuse_a_map_inside(pinned, x)
        return pinned if np.allclose(x, start) else checked_at(pinned, x), x, jacobian
    x = active_set.rough_fixed_point(pinned)
    pinned = checked_at(pinned, x)
    face = active_set.face_near(pinned, x)
    pinned = replace(pinned, view=face)
    slopes = Slopes(pinned, face.point, pinned.scales_at(face.point), "search")
    return pinned, face.point, matrices(slopes.columns(_SLOPE_DRAWS, 0.2)).mean(axis=0)


def _approach(
    pinned: Pinned, x: Array, jacobian: Array, draws: float, slope_draws: float
) -> tuple[Array, list[Column]]:
    """Newton steps, until one is so short that the Jacobian holds all along it."""
    purpose = f"approach {draws}"
    for _ in range(_NEWTON_STEPS):
        groups = -pinned.field(x, draws, purpose) @ np.linalg.pinv(jacobian, 1e-9).T
        move, error = groups.mean(axis=0), standard_error(groups)
        x = x + move
        # A spacing within x*'s own error could lie wholly on one side of a kink.
        slopes = Slopes(pinned, x, pinned.scales_at(x), "slopes")
        try:
            columns = slopes.columns(slope_draws, _SLACK, least=error)
        except InputError:
            if (np.abs(move) <= pinned.scales_at(x - move)).all():
                raise
            # A slope that is all but 0 has sent x to where the direction overflows.
            return x - move, [Column(0 * groups, 0.0, smooth=False)] * len(x)
        jacobian = matrices(columns).mean(axis=0)
        if (np.abs(move) <= error + np.array([each.spacing for each in columns]) / 2).all():
            return x, columns
    return x, [each._replace(smooth=False) for each in columns]


def checked_at(pinned: Pinned, x: Array) -> Pinned:
    """With the memory's window at x, where the noise must have a Gaussian limit."""
    if pinned.dim > LARGEST_DIMENSION:
        raise InputError(
            f"x has {pinned.dim:,} coordinates, and a limit can be measured for at most "
            f"{LARGEST_DIMENSION}. Study a smaller model, or state its limit yourself."
        )
    dependence.refuse_dependence_on_eta(pinned, x)
    dependence.refuse_a_memory_of_x(pinned, x)
    heavy_tails.refuse_heavy_tails(pinned := settled(pinned, x), x)
    return pinned


def _checked(found: Equilibrium) -> Equilibrium:
    doubt = _eigenvalue_doubt(found.pinned, found.jacobians)
    zero.refuse_if_unstable(found.pinned, found.optimum, found.jacobian, doubt)
    sizes = np.sqrt(found.noise_cov.diagonal())
    if sizes.any() and (ratio := sizes.max() / sizes[sizes > 0].min()) > _WIDEST_SPREADS:
        raise InputError(
            f"The noise of coordinate {sizes.argmax()} is {ratio:.1g} times that of another, and "
            f"the limit is {_WIDEST_SPREADS:.0g}. Rescale the coordinates to like sizes."
        )
    return found


def _zero_and_noise(pinned: Pinned, x: Array, jacobian: Array, draws: float) -> tuple[Array, Array]:
    """One Newton step from x, which is very near the zero, and Σ from the same run."""
    h, covs = field_and_noise(pinned, x, draws, f"noise {draws:.0f}")
    return x - np.linalg.solve(jacobian, h.T).T, covs


def field_and_noise(pinned: Pinned, x: Array, draws: float, purpose: str) -> tuple[Array, Array]:
    """Each group's h and Σ at x."""
    replicas, steps = pinned.shape_for(draws)
    most = np.clip(_MOST_SAVED // (replicas * pinned.dim), 4, 512)
    length = pinned.whole_periods(max(steps / most, pinned.window))
    count = max(round(steps / length), 2)
    sums = pinned.blocks(x, length, count, replicas, purpose)
    covs = long_run_covariance(sums, length, correlated=bool(pinned.window))[0]
    return grouped(sums.mean(axis=1)) / length, covs


def _relative_error(jacobians: Array) -> float:
    mean = jacobians.mean(axis=0)
    errors = copies(jacobians, 0 * mean)
    slow = np.sqrt(np.mean((np.linalg.pinv(mean) @ errors).diagonal(axis1=1, axis2=2) ** 2, axis=0))
    return float(max(slow.max(), np.sqrt(np.mean(errors**2) / (np.mean(mean**2) or 1.0))))


def _eigenvalue_doubt(pinned: Pinned, jacobians: Array) -> float:
    """Three standard errors of the largest real part."""
    moved = copies(jacobians, jacobians.mean(axis=0))
    return 3 * float(np.std([pinned.scales.eigenvalues(each).real.max() for each in moved]))
