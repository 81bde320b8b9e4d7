"""The exact moments of the time between two projections."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from limitcore.engine.compiler import kernel
from limitcore.inputs import Array
from limitcore.schedule import Schedule

_CHUNK = 2**16


def gap_moments(schedule: Schedule, saves: NDArray[np.int64]) -> Array:
    """The mean and variance, at each save, of the last gap between projections on Σ η^β."""
    advance = kernel(
        "limits.projected.gaps_kernel", "gaps", f"void({', '.join(['float64[::1]'] * 3)})"
    )
    moments, rows = np.zeros(4), []
    for first, last in pairwise([0, *saves]):
        for taken in range(first, last, _CHUNK):
            n = np.arange(taken, min(taken + _CHUNK, last)) + 1
            advance(schedule.step_size(n) ** schedule.beta, schedule.probability(n), moments)
        rows.append((moments[2], max(moments[3] - moments[2] ** 2, 0.0)))
    return np.array(rows)
