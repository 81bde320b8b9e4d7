"""Paths that go from each save to the next in one transition."""

from collections.abc import Callable
from functools import partial
from typing import Unpack

from limitcore.engine import LANES
from limitcore.engine.executor import Execution, simulate
from limitcore.engine.streams import Source, Streams
from limitcore.engine.walk import Simulation
from limitcore.inputs import Array

Transition = Callable[[Array, int, Streams], Array]
"""(x, k, streams) ↦ the states at save k, from the states x at the save before it."""

_SHARING = 2**14


def save_to_save(
    transition: Transition,
    x0: Array,
    saves: Array,
    source: Source,
    remedy: str,
    *,
    shared: bool = False,
    **options: Unpack[Execution],
) -> Array:
    """With `shared`, a group's replicas may draw from one generator, so its size is fixed."""
    simulation = Simulation(
        partial(_Stepwise, transition, x0),
        width=x0.shape[1],
        state_size=x0.shape[1],
        overflow=lambda k: f"by time {saves[k - 1]:g}. {remedy}",
        threaded=shared,
        compiled=not shared,
        grain=_SHARING if shared else LANES,
        fixed_groups=shared,
    )
    stops = range(1, len(saves) + 1)
    return simulate(simulation, stops, replicas=len(x0), source=source, **options)


class _Stepwise:
    def __init__(self, step: Transition, x0: Array, streams: Streams):
        self.step, self.streams = step, streams
        self.x = x0[streams.first : streams.first + streams.count]

    def advance(self, start: int, stop: int) -> None:
        for k in range(start, stop):
            self.x = self.step(self.x, k, self.streams)

    def observe(self) -> Array:
        return self.x
