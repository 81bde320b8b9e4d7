"""The projected ODE of a rule with a prox, from its start.

It is the limit of x ← prox(x + dt · h(x), dt). Heun's method takes h at the two ends of each step.
Many short steps of the prox lie between them, since the path has a corner wherever it meets a
constraint. The steps are halved until that no longer changes the path.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import make_interp_spline

from limitcore import text
from limitcore.errors import DivergenceError, InputError
from limitcore.inputs import Array
from limitcore.rules.contract import mapped
from limitcore.rules.measuring.equilibrium import checked_at
from limitcore.rules.measuring.errors import standard_error
from limitcore.rules.measuring.pinned import Pinned
from limitcore.rules.measuring.settling import settled

_FIRST_STEPS, _MOST_STEPS, _SHORT_STEPS = 32, 2048, 32
_FEWEST_DRAWS = 2**13
_ACCURACY = 3e-4
"""As a share of the range of each coordinate."""


@dataclass(frozen=True, eq=False)
class ProjectedFlow:
    times: Array
    points: Array
    error: Array
    """A bound for each coordinate, from the solver's steps and from the noise of h."""

    def path(self, times: ArrayLike) -> Array:
        return make_interp_spline(self.times, self.points, k=1)(times)


def measure_projected_flow(pinned: Pinned, end: float, draws: float) -> ProjectedFlow:
    pinned.program.require_unchanged()
    pinned = checked_at(pinned, pinned.start)
    steps, coarse = _FIRST_STEPS, None
    while steps <= _MOST_STEPS:
        fine = _solved(pinned, end, steps, draws)
        if fine and coarse:
            gap = np.abs(fine.points - coarse.path(fine.times)).max(axis=0)
            ranges = np.ptp(fine.points, axis=0)
            if (gap <= _ACCURACY * (ranges + 0.01 * ranges.max()) + 2 * fine.error).all():
                return ProjectedFlow(fine.times, fine.points, fine.error + gap)
        elif fine:
            pinned = max(pinned, settled(pinned, fine.points[-1]), key=lambda each: each.window)
        steps, coarse = 2 * steps, fine
    raise InputError(
        f"The rule's projected ODE from {text.numbers(pinned.start)} cannot be followed to the "
        f"time {end:.3g} in {_MOST_STEPS:,} steps. It blows up, jumps, or is very stiff. Save "
        "sooner."
    )


def _solved(pinned: Pinned, end: float, steps: int, draws: float) -> ProjectedFlow | None:
    """Give None if steps of this length overflow."""
    prox, dt = pinned.program.rule.prox, end / steps / _SHORT_STEPS
    assert prox is not None
    shares = (np.arange(_SHORT_STEPS)[:, None] + 0.5) / _SHORT_STEPS

    def field(x: Array, k: int, which: str) -> Array:
        purpose = f"projected flow {steps} {k} {which}"
        return pinned.field(x, max(draws / (2 * steps), _FEWEST_DRAWS), purpose)

    def short_steps(x: Array, fields: Array) -> list[Array]:
        return [x := mapped(prox, (x + dt * h)[None], dt)[0] for h in fields]

    points, variance = [pinned.start], np.zeros(pinned.dim)
    try:
        for k in range(steps):
            first = field(x := points[-1], k, "first")
            h = first.mean(axis=0)
            last = field(short_steps(x, h + 0 * shares)[-1], k, "last")
            points += short_steps(x, h + shares * (last.mean(axis=0) - h))
            variance += (standard_error(first + last) * end / steps / 2) ** 2
    except DivergenceError:
        return None
    return ProjectedFlow(np.linspace(0, end, len(points)), np.array(points), 2 * np.sqrt(variance))
