"""The stable fixed point that a population's ODE reaches from x0.

The ODE is followed roughly, and Newton's method is tried whenever the time has doubled. Its zero
counts once the ODE has come close to it. A conserved total makes J singular, so all linear algebra
is done in the span of the changes. That leaves out any species that can never appear.
"""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np
from scipy.linalg import expm, solve_continuous_lyapunov

from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import principal_axes
from limitcore.populations.corners import refuse_a_corner
from limitcore.populations.field import MeanField
from limitcore.populations.integration import Integrator, UnsolvedError
from limitcore.populations.troughs import Solved, through_troughs

_BLOCK, _NEWTON_STEPS = 3000, 30
_SHRINKING = 0.99
"""The search goes on while a block of steps swings by less than this share of the one before."""
_FEWEST_BLOCKS = 4
_LONGEST = 1e12
"""In the shortest time over which the rates move x by its own size."""
_NEAR = 1e-3
"""Of the largest share. From this close, the ODE is taken to go on to a stable zero."""
_NEUTRAL = 1e-9
"""Of the fastest rate. A direction that is pulled back more slowly is not stable."""
_SLOWEST_SEEN = 1e-6
"""Of the fastest rate. A smaller eigenvalue is taken for that of a conserved total."""
_LEFT = 0.05
"""The share of the start that a burn-in leaves. The variance then lacks only its square."""
_REMEDY = "So there is no stationary limit. The limits from x0 need none: give times."


@dataclass(frozen=True, eq=False)
class Equilibrium:
    field: MeanField
    point: Array

    def require_a_jacobian(self) -> None:
        refuse_a_corner(self.field, self.point)
        self.field.require_slopes(0.0, self.point)

    @cached_property
    def jacobian(self) -> Array:
        self.require_a_jacobian()
        return self.field.jacobian(0.0, self.point)

    @cached_property
    def noise_cov(self) -> Array:
        return self.field.noise_cov(0.0, self.point)

    @cached_property
    def _pull(self) -> Array:
        return self.field.span.T @ self.jacobian @ self.field.span

    @cached_property
    def cov(self) -> Array:
        """W, with JW + WJᵀ + Q = 0."""
        span = self.field.span
        inside = solve_continuous_lyapunov(self._pull, -span.T @ self.noise_cov @ span)
        return span @ (inside + inside.T) @ span.T / 2

    @cached_property
    def bias(self) -> Array:
        """b = −J⁻¹ (½ ∇²f : W), with any term in 1/N of the rates."""
        span = self.field.span
        push = self.field.correction(0.0, self.point, self.cov)
        if not np.isfinite(push).all():
            raise InputError(
                "A rate has no second derivative at the fixed point "
                f"{self.field.model.in_words(self.point)}, so the mean has no term in 1/N."
            )
        return -span @ np.linalg.solve(self._pull, span.T @ push)

    @cached_property
    def lag(self) -> float:
        return half_a_relaxation(self.field, self.point)

    @cached_property
    def burn_in(self) -> float:
        """The time in which a start at the fixed point is forgotten."""
        time = np.log(_LEFT) / np.linalg.eigvals(self._pull).real.max()
        deviations, axes = principal_axes(self.cov, np.inf)

        def kept(time: float) -> float:
            carried = (axes / deviations).T @ expm(time * self.jacobian) @ (axes * deviations)
            return float(np.linalg.norm(carried, 2))

        # If J is not symmetric, an error can travel for a while before it falls.
        while deviations.size and kept(time) > 1.5 * _LEFT:
            time *= 1.1
        return float(time)


def half_a_relaxation(field: MeanField, x: Array) -> float:
    """Give a lag for the checks of the dynamics: half a relaxation time of J at x.

    That is taken midway, on a log scale, between the fastest and the slowest. Over the fastest, a
    slow species would make too few jumps to be near its limit. It is infinite if J gives no time.
    """
    try:
        rates = np.abs(np.linalg.eigvals(field.jacobian(0.0, x)))
    except (InputError, np.linalg.LinAlgError):  # J is too large, or is not finite.
        return np.inf
    rates = rates[rates > _SLOWEST_SEEN * rates.max()]
    return 0.5 / float(np.sqrt(rates.min() * rates.max())) if rates.size else np.inf


def equilibrium(field: MeanField) -> Equilibrium:
    if isinstance(found := _outcome(field), str):
        raise InputError(found)
    return found


@lru_cache(maxsize=8)
def _outcome(field: MeanField) -> Equilibrium | str:
    """A refusal is kept too, since on a cycle it takes the whole search to reach one."""
    try:
        return Equilibrium(field, _fixed_point(field))
    except InputError as error:
        return str(error)


def _fixed_point(field: MeanField) -> Array:
    model = field.model
    if model.varies_in_time:
        raise InputError(f"The rates vary in time, and have no fixed point. {_REMEDY}")
    field.require_a_start()
    times, states, point = through_troughs(field, partial(_search, field), 1e-13)
    field.require_a_limit(times, states)
    if point is None:
        raise _refusal(field, times, states)
    field.require_usable_rates(np.zeros(1), point[None], "at the fixed point")
    return point


def _search(field: MeanField, least: Array) -> Solved[Array | None]:
    """Follow the ODE until it is near a stable zero, or no longer closes in on anything."""
    x0, pace = field.model.x0, field.typical_rate() / field.scale
    steps = Integrator.even(np.inf).steps(
        field.drift, (0.0, _LONGEST / pace), x0.copy(), (1e-6, least), field.jacobian
    )
    times, states, point = [0.0], [x0], None
    look_at, largest = 1 / pace, field.scale
    with closing(steps), suppress(UnsolvedError):
        for solver in steps:
            times.append(solver.t)
            states.append(x := solver.y.copy())
            largest = max(largest, x.max())
            if x.min() < -_NEAR * largest:
                break
            blocks, beyond = divmod(len(times), _BLOCK)
            if solver.t >= look_at or not beyond:
                look_at = 2 * solver.t
                if (point := _stable_zero_near(field, x, pace)) is not None:
                    break
            if not beyond and blocks >= _FEWEST_BLOCKS and not _is_closing_in(states):
                break
    return Solved(np.array(times), np.array(states), point)


def _is_closing_in(states: Sequence[Array] | Array) -> bool:
    if len(states) < 2 * _BLOCK:
        return False
    earlier, later = np.ptp(np.reshape(states[-2 * _BLOCK :], (2, _BLOCK, -1)), axis=1).max(axis=1)
    return bool(later < _SHRINKING * earlier)


def _stable_zero_near(field: MeanField, x: Array, pace: float) -> Array | None:
    span, point = field.span, x
    size = max(x.max(), _NEAR * field.scale)
    slowest = []
    for _ in range(_NEWTON_STEPS):
        pull = span.T @ field.jacobian(0.0, point) @ span
        try:
            step = span @ np.linalg.solve(pull, -span.T @ field.drift(0.0, point))
        except np.linalg.LinAlgError:
            return None
        point = point + step
        if not np.abs(point - x).max() <= _NEAR * size or point.min() < -1e-9 * size:
            return None
        slowest.append(-np.linalg.eigvals(pull).real.max())
        if len(slowest) > 2 and np.abs(step).max() <= 1e-12 * size:
            # Toward a zero whose slope is 0, the rate of return would keep falling on the way.
            is_stable = slowest[-1] > max(_NEUTRAL * pace, slowest[0] / 3)
            return np.maximum(point, 0.0) if is_stable else None
    return None


def _circles_a_stable_zero(field: MeanField, times: Array, states: Array) -> bool:
    if len(states) <= _BLOCK:
        return False
    mean = np.average(states[-_BLOCK:], axis=0, weights=np.diff(times)[-_BLOCK:])
    return _stable_zero_near(field, mean, field.typical_rate() / field.scale) is not None


def _refusal(field: MeanField, times: Array, states: Array) -> InputError:
    model, x = field.model, states[-1]
    largest = max(states.max(), field.scale)
    where = model.in_words(np.where(x > 1e-9 * largest, x, 0.0))
    if x.min() < -1e-6 * largest:
        return leaves_the_states(field, 0.0, x)
    refuse_a_corner(field, x, closeness=1e-4)  # The rough ODE chatters about a jump.
    if largest > 1e6 * field.scale:
        return InputError(f"The ODE from x0 grows without bound. {_REMEDY}")
    if np.abs(field.drift(0.0, x)).max() <= 1e-9 * field.typical_rate():
        return InputError(
            f"The ODE from x0 comes to rest at {where}, but that point is not stable: some "
            f"direction is not pulled back to it, as after an epidemic. {_REMEDY}"
        )
    if _is_closing_in(states) or _circles_a_stable_zero(field, times, states):
        return InputError(
            f"The swings of the ODE from x0 die down too slowly, if at all, to find its end. It "
            f"passes {where}. Start nearer the fixed point, or give times."
        )
    return InputError(
        f"The ODE from x0 reaches no stable fixed point. It may be on a cycle, which passes "
        f"{where}. {_REMEDY}"
    )


def leaves_the_states(field: MeanField, t: float, x: Array) -> InputError:
    """Name the transition that takes the most from a share which has fallen below 0."""
    model, j = field.model, int(x.argmin())
    k = int((field.changes[:, j] * field.rates(t, np.maximum(x, 0.0))).argmin())
    return InputError(
        f"{model.title_of(k)} goes on where {model.names[j]} is 0, and so makes that share "
        f"negative. Make its rate 0 there, as with a factor {model.names[j]}."
    )
