"""How fast a run will jump, judged from a rough ODE. It sets the steps and the cost."""

from contextlib import closing, suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from limitcore.errors import DivergenceError
from limitcore.inputs import Array
from limitcore.populations.field import MeanField
from limitcore.populations.integration import Integrator, UnsolvedError

_MOST_STEPS = 1000
_EXPLODED = 1e12
"""In the typical size of a share. No run could make the jumps that lead there."""


class Pace(NamedTuple):
    """The total rate of one replica's jumps."""

    mean: float
    peak: float


def pace_of(field: MeanField, counts: Array, size: int, end: float) -> Pace:
    """Follow the ODE from these counts until the end, or for as long as a few steps allow."""

    def total(t: float, x: Array) -> float:
        rates = field.rates(t, np.maximum(x, 0.0), size)
        return size * float(rates[np.isfinite(rates)].clip(0).sum())

    def drift(t: float, x: Array) -> Array:
        """A rate that cannot be used is left for the run to name."""
        return np.nan_to_num(field.drift(t, x, size), posinf=0.0, neginf=0.0)

    times, totals = [0.0], [total(0.0, counts / size)]
    tolerances = (1e-3, 1e-9 * field.scale)
    steps = Integrator.even(end / 64).steps(drift, (0.0, end), counts / size, tolerances)
    with closing(steps), suppress(UnsolvedError):
        for solver in islice(steps, _MOST_STEPS):
            if solver.y.max() > _EXPLODED * field.scale:
                name = field.model.names[solver.y.argmax()]
                raise DivergenceError(
                    f"The population explodes: by its ODE, {name} has the share "
                    f"{solver.y.max():.1g} at t = {solver.t:.4g}. Stop sooner, or limit the rates "
                    "that make it grow."
                )
            times.append(solver.t)
            totals.append(total(solver.t, solver.y))
    mean = np.average(totals[1:], weights=np.diff(times)) if times[-1] else totals[0]
    return Pace(float(mean), max(totals))
