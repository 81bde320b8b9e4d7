"""Refuse a direction that has no limit as η tends to 0, and find out why it has none.

The direction is taken at several tiny η with the same noise. How its noise and its response to x
scale with η tells a projection, a second step size, a Langevin sampler and a rounded step apart.
"""

from contextlib import suppress
from typing import NoReturn

import numpy as np

from limitcore import text
from limitcore.errors import DivergenceError, InputError
from limitcore.inputs import Array
from limitcore.rules.measuring.pinned import TINY_ETA, Pinned
from limitcore.rules.measuring.settling import settled

_REPLICAS, _STEPS = 1024, 8
_CHANGE = 0.005
"""The share by which the direction may still change, at so small an η."""
_LINEAR = 0.012
"""A change that is linear in η falls to 0.01 of itself with a hundredth of η."""
_NO_POWER = 0.02
_AS_PROX = (
    "Give that map to UpdateRule as prox=, and let direction return the step before it. Its limit "
    "is then derived."
)


def _rows(pinned: Pinned, x: Array, distance: Array | float) -> Array:
    """Start the replicas at random offsets from x."""
    rows = np.tile(pinned.program.layout.row(x), (_REPLICAS, 1))
    rows[:, : len(x)] += distance * np.random.default_rng(0).normal(size=(_REPLICAS, len(x)))
    return rows


def _sums(pinned: Pinned, rows: Array, eta: float, steps: int = _STEPS) -> Array:
    """Of a few directions. Every call has the same noise."""
    return pinned.states(rows, [steps], _REPLICAS, "small steps", slice(-pinned.dim, None), eta)[
        :, 0
    ]


def _differ(one: Array, other: Array) -> bool:
    gaps, sizes = (np.abs(each).mean(axis=0) for each in (one - other, one))
    return bool((gaps > _CHANGE * sizes + 1e-6 * (1 + sizes.max())).any())


def _depends_on_eta(pinned: Pinned, rows: Array) -> bool:
    large, middle, small = (_sums(pinned, rows, TINY_ETA * k) for k in (100, 1, 0.01))
    if not (_differ(middle, large) and _differ(middle, small)):
        return False
    # With no noise, a direction may be of the order η at x*, as FedAvg's client drift is.
    return bool(np.abs(middle - small).mean() >= _LINEAR * np.abs(large - middle).mean())


def _nearby(pinned: Pinned, x: Array) -> float:
    return 0.01 * float(pinned.scales_at(x).max())


def _powers(pinned: Pinned, x: Array) -> tuple[Array, Array]:
    """For each coordinate, give the power of η in its response to x, and in its noise.

    It is 0 where there is no such part, or where it does not follow one power.
    """
    sizes = []
    for eta in TINY_ETA * np.array([100, 1, 0.01]):
        here, near = (_sums(pinned, _rows(pinned, x, d), eta) for d in (0.0, _nearby(pinned, x)))
        sizes.append([np.abs(near - here).mean(axis=0), (here - here[0]).std(axis=0)])
    with np.errstate(all="ignore"):
        first, second = np.diff(np.log(sizes), axis=0) / np.log(0.01)
        is_steady = (np.abs(first - second) < 0.1) & (np.abs(second) > _NO_POWER)
    response, noise = np.where(is_steady, second, 0.0)
    return response, noise


def refuse_dependence_on_eta(pinned: Pinned, x: Array) -> None:
    _refuse_rounded_steps(pinned, x)
    if _depends_on_eta(pinned, _rows(pinned, x, 0.0)):
        _name_the_cause(pinned, x)


def refuse_a_map_inside(pinned: Pinned, x: Array) -> None:
    """At an active bound or a threshold, the direction changes within one step's length of x."""
    with suppress(DivergenceError):  # The direction need not be defined beyond a bound.
        length = TINY_ETA * np.abs(_sums(pinned, _rows(pinned, x, 0.0), TINY_ETA, 1)).mean()
        if _depends_on_eta(pinned, _rows(pinned, x, length or TINY_ETA)):
            _name_the_cause(pinned, x)


def refuse_a_second_step_size(pinned: Pinned, x: Array) -> None:
    """A coordinate whose direction vanishes with η is too slow for h to show its pull."""
    with suppress(DivergenceError):
        if ((response := _powers(pinned, x)[0]) > 0).any():
            _refuse_own_steps(response)


def refuse_a_memory_of_x(pinned: Pinned, x: Array) -> None:
    """x's own steps vanish with η, so holding it still must not change the next direction."""

    def next_direction(eta: float, *, moving: bool) -> Array:
        start = _rows(pinned, x, 0.0)
        rows = pinned.states(start, [_STEPS], _REPLICAS, "steps before", eta=eta, moving=moving)
        rows[..., -pinned.dim :] = 0
        return _sums(pinned, rows[:, 0], eta, 1)

    def matters(eta: float) -> bool:
        return _differ(next_direction(eta, moving=False), next_direction(eta, moving=True))

    # A steep rule can feel one such step, but not a far smaller one too.
    if pinned.program.layout.memory and matters(TINY_ETA) and matters(TINY_ETA / 100):
        refuse_a_map_inside(pinned, x)
        raise InputError(
            "The direction depends on x's own last steps however small they are, as (x − the "
            "previous x)/eta does. Holding x still would then measure another algorithm. Keep the "
            "previous direction in the memory, in place of the previous x."
        )


def _refuse_rounded_steps(pinned: Pinned, x: Array) -> None:
    """Such a step ends on a number of single precision, which others do once in 25 times."""
    rows, eta = _rows(pinned, x, 10 * _nearby(pinned, x)), 1000 * TINY_ETA
    try:
        step, other = (pinned.etas(e, e**0.5) * _sums(pinned, rows, e, 1) for e in (eta, eta / 2))
    except DivergenceError:
        return
    exact = rows[:, : len(x)]
    for start in (exact, exact.astype(np.float32)):
        with np.errstate(all="ignore"):
            end = start + step
            single = end.astype(np.float32)
            is_rounded = np.abs(end - single) < 0.02 * np.spacing(np.abs(single))
        # A step that does not shrink with η may end on a draw, and those have single precision.
        is_rounded &= np.abs(step - other) > 4 * np.spacing(np.abs(single))
        for j, column in enumerate(single.T):
            if len(np.unique(column[is_rounded[:, j]])) > _REPLICAS / 2:
                raise InputError(
                    f"direction takes its step in float32: x + eta * direction is a number of "
                    f"single precision in coordinate {j}. Small steps are lost to that rounding, "
                    "so it has no limit as eta falls. Return the direction itself, and not (the "
                    "new x − x)/eta, or compute in float64."
                )


def _name_the_cause(pinned: Pinned, x: Array) -> NoReturn:
    settled(pinned, x)  # A count of visits that sets the step is refused by its name.
    response, noise = _powers(pinned, x)
    if (held := response < -0.9).any():
        raise InputError(
            f"Near x = {text.numbers(x)}, a step moves coordinate {held.argmax()} by a distance "
            f"that does not shrink with eta, as a projection or a bound does. {_AS_PROX}"
        )
    if response.any():
        _refuse_own_steps(response)
    if noise.any():
        _refuse_noise(int(np.abs(noise).argmax()), noise[np.abs(noise).argmax()])
    if not _depends_on_eta(pinned, _rows(pinned, x, _nearby(pinned, x))):
        raise InputError(
            f"At x = {text.numbers(x)}, the direction changes over a distance of the order eta, "
            f"as it does at a soft threshold or a bound. {_AS_PROX}"
        )
    raise InputError(
        f"At x = {text.numbers(x)}, the direction is still changing with eta at {TINY_ETA:g}, and "
        "not as one power of it. So it has no mean field. Take eta out of the part that does that."
    )


def _refuse_own_steps(powers: Array) -> NoReturn:
    j = int(np.abs(powers).argmax())
    remedy = "Take that factor out, and give a list of schedules, one for each coordinate."
    if np.ptp(powers) < _NO_POWER:
        remedy = "Take that factor out, and put it in the schedule."
    raise InputError(
        f"The direction of coordinate {j} is in proportion to eta^{powers[j]:.2g}, so it takes "
        f"steps of its own, of the size eta^{1 + powers[j]:.2g}. {remedy}"
    )


def _refuse_noise(coordinate: int, power: float) -> NoReturn:
    found = f"The noise of coordinate {coordinate} is in proportion to eta^{power:.2g}"
    if abs(power + 0.5) < _NO_POWER:
        raise InputError(
            f"{found}, as a Langevin sampler's is. Such an algorithm tends to a diffusion, not to "
            "a point. Run it with discrete.simulate, and state that diffusion."
        )
    raise InputError(
        f"{found}, and its mean is not. So the errors do not have the scale √η. Make the noise "
        "independent of eta, or run it with discrete.simulate and find the scale with "
        "compare.exponent."
    )
