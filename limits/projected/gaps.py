"""The exact moments of the time between two projections."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from limitcore.engine.compiler import kernel
from limitcore.inputs import Array
from limitcore.schedule import Schedule

_CHUNK = 2**16
_REMEMBERED = 40
"""Steps that lie more expected projections back do not count."""
_LUMPED = 5e-5
"""Steps whose chances add up to less than this are taken as one, with that relative error."""


def gap_moments(schedule: Schedule, saves: NDArray[np.int64]) -> Array:
    """The mean and variance, at each save, of the last gap between projections on Σ η^β."""
    advance = kernel(
        "limits.projected.gaps_kernel", "gaps", f"void({', '.join(['float64[::1]'] * 3)})"
    )
    moments, rows = np.zeros(4), []
    for first, last in pairwise([0, *saves]):
        taken = max(first, last - int(_REMEMBERED / schedule.probability(last)))
        while taken < last:
            length = max(int(_LUMPED * min(taken, 1 / schedule.probability(taken + 1))), 1)
            edges = np.append(np.arange(taken, min(taken + _CHUNK * length, last), length), 0)
            edges[-1] = taken = min(taken + _CHUNK * length, last)
            counts, n = np.diff(edges), (edges[1:] + edges[:-1] + 1) / 2
            ticks = counts * schedule.step_size(n) ** schedule.beta
            advance(ticks, counts * schedule.probability(n), moments)
        rows.append((moments[2], max(moments[3] - moments[2] ** 2, 0.0)))
    return np.array(rows)
