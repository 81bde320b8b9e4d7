"""Which saves of a run are reached by steps and which by leaps, and what that costs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from discrete.projected.expansion import obstacle
from discrete.projected.itinerary import Itinerary
from limitcore import inputs, text
from limitcore.engine import LANES
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.projected import Problem
from limitcore.schedule import Schedule

MethodName = Literal["auto", "steps", "leaps"]
METHODS = ("auto", "steps", "leaps")
_QUICKLY_STEPPED = 30_000
"""Up to here, steps take about as long as compiling the leaps would."""
_OUT_OF_REACH = 1e13
"""A quadratic's steps × replicas × numbers of state. That takes about an hour on two cores."""
LEAP_COST = 3
"""A leap takes about as long as so many steps on a quadratic."""


class Route(NamedTuple):
    stepped: Sequence[int]
    """The first stops, which real steps reach."""
    itinerary: Itinerary | None
    """To the others."""
    step_cost: float

    @property
    def steps(self) -> int:
        return self.itinerary.taken if self.itinerary else self.stepped[-1]

    @property
    def leaps(self) -> int:
        return self.itinerary.leaps if self.itinerary else 0

    @property
    def cost(self) -> float:
        """For a replica, in steps on a quadratic."""
        return self.step_cost * self.steps + LEAP_COST * self.leaps


def choose_route(
    problem: Problem,
    schedule: Schedule,
    x0: Array,
    stops: Sequence[int],
    replicas: int,
    method: str,
    *,
    compiled: bool = True,
) -> Route:
    inputs.one_of("method", method, METHODS)
    route = by_steps = Route(stops, None, problem.step_cost)
    reach = _QUICKLY_STEPPED
    if not problem.exactly_linear:
        each = max(replicas, LANES) * problem.dim * problem.step_cost
        reach = min(int(_OUT_OF_REACH / each), inputs.MOST_STEPS)
    why_not = 'method = "steps" rules them out'
    if method == "leaps" or (method == "auto" and stops[-1] > reach):
        why_not = obstacle(problem) if compiled else "they have no form with compiled=False"
        if why_not and method == "leaps":
            raise InputError(f'Leaps cannot be taken: {why_not}. Use method = "steps".')
        if not why_not:
            route = _leaping(problem, schedule, x0, stops, reach if method == "auto" else 0)
            why_not = "with so many projections they gain little"
            if not route.itinerary or route.steps > inputs.MOST_STEPS:
                why_not = "the first steps are unstable, which an offset or a smaller eta0 mends"
            route = route if method == "leaps" or 2 * route.cost < by_steps.cost else by_steps
    if max(route.steps, route.leaps) > inputs.MOST_STEPS:
        raise InputError(
            f"n = {text.size(stops[-1])} is out of reach. A run may take "
            f"{text.size(inputs.MOST_STEPS)} steps or leaps, and leaps do not help: {why_not}. "
            "Use smaller sizes, or lpsa_forecast."
        )
    return route


def _leaping(
    problem: Problem, schedule: Schedule, x0: Array, stops: Sequence[int], reach: int
) -> Route:
    """Steps go as far as `reach`, and the leaps go on from there."""
    earliest = Itinerary(problem, schedule, x0, stops).earliest
    if schedule.form.has_control:  # Its h is not saved, so leaps cannot take over from steps.
        reach = stops[-1] if earliest else 0
    count = int(np.searchsorted(stops, max(reach, earliest), "right"))
    if count == len(stops):
        return Route(stops, None, problem.step_cost)
    itinerary = Itinerary(problem, schedule, x0, stops[count:], stops[count - 1] if count else 0)
    if itinerary.taken < earliest and not itinerary.starts_late:
        itinerary = replace(itinerary, taken=earliest)
    return Route(stops[:count], itinerary, problem.step_cost)
