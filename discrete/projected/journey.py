"""Take an LPSA run along its route: steps first, then leaps from where they ended."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from discrete.projected.batches import InNumPy, Method
from discrete.projected.itinerary import Itinerary
from discrete.projected.leaps import leap_simulation
from discrete.projected.route import Route
from limitcore import inputs
from limitcore.engine.executor import Execution, simulate, stages
from limitcore.engine.streams import Source, Streams
from limitcore.engine.walk import Batch, Simulation
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.projected import Problem
from limitcore.run import Setup
from limitcore.schedule import Schedule

_OWN_GRADIENT_NUMBERS = 2**18
"""The numbers of state in a group whose replicas take a user's noise from one generator."""


@dataclass(frozen=True, eq=False)
class LPSASetup(Setup):
    problem: Problem
    schedule: Schedule
    x0: Array
    """The start, as one model."""
    over = "steps"

    @property
    def offset(self) -> float:
        return self.schedule.offset

    @property
    def settings(self) -> dict[str, object]:
        return super().settings | {
            "problem": self.problem,
            "schedule": self.schedule,
            "x0": self.x0,
        }

    def __str__(self) -> str:
        return f"LPSA with {self.schedule}"


@dataclass(frozen=True, eq=False)
class Journey:
    """What is saved at a stop is the state or its record, then the last two projections' steps."""

    setup: LPSASetup
    replicas: int
    source: Source
    compiled: bool = True
    record: Callable[[Array], ArrayLike] | None = None

    def along(self, route: Route, **where: Unpack[Execution]) -> tuple[Array, Array | None]:
        """What is saved. And x − x*, if there are leaps and the state is saved."""
        problem, itinerary = self.setup.problem, route.itinerary
        method = Method(problem, self.setup.schedule, problem.feasible.spread(self.setup.x0))
        if itinerary is None:
            return self.step(method, route.stepped, **where), None
        inputs.within_memory(
            self.replicas, len(route.stepped) + len(itinerary.stops), 2 * self._width
        )
        stepping = route.step_cost * route.steps
        first, second = stages(where.get("progress"), [stepping, route.cost - stepping])
        start, centre = np.pad(method.x0, (0, 2)), np.pad(itinerary.model.optimum, (0, 2))
        stepped = np.empty((self.replicas, 0, self._width))
        if route.steps:
            whole = replace(self, record=self.record and partial(_with_state, self.record))
            stops = sorted({*route.stepped, route.steps})
            stepped = whole.step(method, stops, **(where | {"progress": first}))
            start, size = stepped[:, -1, -len(centre) :], self._width - 2
            stepped = stepped[:, : len(route.stepped)]
            stepped = np.concatenate([stepped[..., :size], stepped[..., -2:]], axis=2)
        leapt = self.leap(itinerary, start - centre, **(where | {"progress": second}))
        if self.record:
            return np.concatenate([stepped, leapt], axis=1), None
        errors = np.concatenate([stepped, leapt], axis=1)
        saved, count = errors.copy(), len(route.stepped)
        errors[:, :count] -= centre
        saved[:, count:] += centre
        return saved, errors[..., :-2]

    def step(self, method: Method, stops: Sequence[int], **where: Unpack[Execution]) -> Array:
        kind, dim, shared = (
            method.batch(self.compiled),
            method.problem.dim,
            method.problem.own_noise,
        )
        simulation = Simulation(
            partial(kind, method),
            width=dim + 2,
            state_size=3 * dim + 2,
            threaded=kind is not InNumPy,
            grain=max(_OWN_GRADIENT_NUMBERS // max(dim, 16), 1) if shared else kind.grain,
            fixed_groups=shared,
            extendable=True,
            overflow=lambda n: f"at step {method.taken + n:,}: {self._unstable()}",
        )
        simulation = self._recording(simulation, 0.0)
        return simulate(simulation, stops, replicas=self.replicas, source=self.source, **where)

    def leap(self, itinerary: Itinerary, start: Array, **where: Unpack[Execution]) -> Array:
        simulation, source = leap_simulation(itinerary, start, self.source, self._unstable)
        simulation = self._recording(simulation, itinerary.model.optimum)
        return simulate(simulation, itinerary.marks, replicas=self.replicas, source=source, **where)

    @cached_property
    def _width(self) -> int:
        states = np.tile(self.setup.problem.feasible.spread(self.setup.x0), (3, 1))
        return (states if self.record is None else _summary(self.record, states)).shape[1] + 2

    def _recording(self, simulation: Simulation, centre: Array | float) -> Simulation:
        if self.record is None:
            return simulation
        start = partial(_Recorder, simulation.start, self.record, centre)
        return replace(simulation, start=start, width=self._width)

    def _unstable(self) -> str:
        advice = self.setup.problem.step_advice(self.setup.x0, self.setup.schedule)
        return f"the steps are unstable. {advice}"


def _with_state(record: Callable[[Array], ArrayLike], x: Array) -> Array:
    return np.hstack([_summary(record, x), x])


class _Recorder:
    def __init__(
        self,
        start: Callable[[Streams], Batch],
        record: Callable[[Array], ArrayLike],
        centre: Array | float,
        streams: Streams,
    ) -> None:
        self.batch, self.record, self.centre = start(streams), record, centre
        self.advance, self.arrays = self.batch.advance, getattr(self.batch, "arrays", None)

    def observe(self) -> Array:
        x, marks = np.hsplit(self.batch.observe(), [-2])
        with np.errstate(all="ignore"):
            values = np.hstack([_summary(self.record, x + self.centre), marks])
        return np.where(np.isfinite(x).all(axis=1, keepdims=True), values, np.nan)


def _summary(record: Callable[[Array], ArrayLike], x: Array) -> Array:
    values = np.asarray(record(x.copy()), float) if callable(record) else np.empty(())
    if values.shape[:1] != (len(x),) or values.ndim > 2:
        raise InputError(
            "record must be a function that returns one number or one row for each replica, but "
            f"gave shape {values.shape} for states of shape {x.shape}."
        )
    return values.reshape(len(x), -1)
