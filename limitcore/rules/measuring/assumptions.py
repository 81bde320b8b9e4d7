"""Refuse a rule that breaks an assumption of the averaging theorem."""

import numpy as np

from limitcore import tails
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.measuring.pinned import TINY_ETA, Pinned

_FIRST_DRAWS, _TAIL_DRAWS = 2**16, 2**22
_CHANGE = 0.005
"""The share by which the direction may still change, at so small an η."""
_LINEAR = 0.012
"""A change that is linear in η falls to 0.01 of itself with a hundredth of η."""


def _sums(pinned: Pinned, x: Array, eta: float, *, moving: bool = False) -> Array:
    """Of a few directions. Every call has the same noise."""
    row, dim = pinned.program.layout.row(x), pinned.dim
    end = pinned.states(row, [8], 1024, "small steps", slice(None), eta, moving=moving)[:, 0]
    return (end[:, :dim] - x) / eta if moving else end[:, -dim:]


def _differ(one: Array, other: Array, slack: Array | float = 0.0) -> bool:
    gaps, sizes = (np.abs(each).mean(axis=0) for each in (one - other, one))
    return bool((gaps > _CHANGE * sizes + 1e-6 * (1 + sizes.max()) + slack).any())


def refuse_a_memory_of_x(pinned: Pinned, x: Array) -> None:
    """x's own steps vanish with η, so holding it still must change nothing."""

    def matters(eta: float) -> bool:
        rounding = 8 * np.spacing(np.abs(x)) / eta
        return _differ(_sums(pinned, x, eta), _sums(pinned, x, eta, moving=True), rounding)

    # A steep rule can feel one such step, but not a far smaller one too.
    if pinned.program.layout.memory and matters(TINY_ETA) and matters(TINY_ETA / 100):
        raise InputError(
            "The direction depends on x's own last steps however small they are, as (x − the "
            "previous x)/eta does. Holding x still would then measure another algorithm. Keep the "
            "previous direction in the memory, in place of the previous x."
        )


def refuse_dependence_on_eta(pinned: Pinned, x: Array) -> None:
    large, middle, small = (_sums(pinned, x, TINY_ETA * k) for k in (100, 1, 0.01))
    if not (_differ(middle, large) and _differ(middle, small)):
        return
    # With no noise, a direction may be of the order η at x*, as FedAvg's client drift is.
    if np.abs(middle - small).mean() < _LINEAR * np.abs(large - middle).mean():
        return
    if np.abs(small).mean() > 3 * np.abs(middle).mean():
        raise InputError(
            "The direction grows without bound as eta tends to 0, as the noise √(2/η) of a "
            "Langevin sampler does. Such an algorithm tends to a diffusion, not to a point. Run it "
            "with discrete.simulate, and state that diffusion."
        )
    raise InputError(
        f"The direction is still changing with eta at {TINY_ETA:g}, as when a finite difference "
        "shrinks like a power of eta. Its errors then do not have the scale √η. Fix that setting, "
        "or run it with discrete.simulate and find the scale with compare.exponent."
    )


def refuse_heavy_tails(pinned: Pinned, x: Array) -> None:
    """The worst coordinate is chosen on some draws, and judged on others."""
    if (worst := tails.most_suspect(_directions(pinned, x, _FIRST_DRAWS, "noise"))) is None:
        return
    affordable = pinned.program.draws_a_second / (1 + pinned.window // 8)
    count = int(np.clip(affordable, _FIRST_DRAWS, 2 * _TAIL_DRAWS // max(pinned.dim, 2)))
    fresh = _directions(pinned, x, count, "tail")[:, worst]
    if (index := tails.index_without_variance(fresh)) is not None:
        raise InputError(
            f"The direction's noise has a tail too heavy for a variance: in coordinate {worst}, "
            f"the chance of exceeding s falls like s^−{index:.2g}, and a variance needs a power "
            "clearly above 2. So the limit is not Gaussian, and the scale is not √η. Clip the "
            "direction, or give compare.judge your own scaling and a stable law."
        )


def _directions(pinned: Pinned, x: Array, count: int, purpose: str) -> Array:
    """Single steps, far enough apart that one large draw is not seen many times."""
    replicas = 8192 if pinned.window < 1024 else 1024
    firsts = pinned.window + (1 + pinned.window // 8) * np.arange(max(count // replicas, 1))
    stops = np.union1d(firsts, firsts + 1)
    row, sums = pinned.program.layout.row(x), slice(-pinned.dim, None)
    found, at = (
        pinned.states(row, stops.tolist(), replicas, purpose, sums),
        stops.searchsorted(firsts),
    )
    return (found[:, at + 1] - found[:, at]).reshape(-1, pinned.dim)
