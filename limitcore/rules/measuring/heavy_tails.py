"""Refuse a rule whose noise has no variance."""

import numpy as np

from limitcore import tails
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.measuring.pinned import Pinned

_FIRST_DRAWS, _TAIL_DRAWS = 2**16, 2**22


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
