"""Refuse a direction whose noise has no Gaussian limit at the scale √η."""

import numpy as np

from limitcore import tails
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.pinned import TINY_ETA, Pinned

_FIRST_DRAWS, _TAIL_DRAWS = 2**16, 2**22
_GROWTH = 3.0
"""Of the direction's size when η is 100 times smaller. Langevin noise grows tenfold."""


def refuse_growth_with_small_steps(pinned: Pinned, x: Array) -> None:
    row, sums = pinned.program.layout.row(x), slice(-pinned.dim, None)
    small, large = (
        np.abs(pinned.states(row, [4], 1024, "growth", sums, eta)).mean(axis=(0, 1))
        for eta in (TINY_ETA, 100 * TINY_ETA)
    )
    if (small > _GROWTH * large + 1e-6).any():
        raise InputError(
            "The direction grows without bound as eta tends to 0, as the noise √(2/η) of a "
            "Langevin sampler does. Such an algorithm tends to a diffusion, not to a point. Run it "
            "with discrete.simulate, and state that diffusion."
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
