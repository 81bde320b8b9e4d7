"""Run a Metropolis–Hastings chain to its saves, and record what the checks need."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Unpack

import numpy as np

from discrete.saves import Counts
from limitcore import inputs
from limitcore.engine.executor import Execution, simulate
from limitcore.engine.streams import Source, Streams
from limitcore.engine.walk import Simulation
from limitcore.inputs import Array
from limitcore.metropolis.chain import Chain
from limitcore.metropolis.hilbert.base import measure
from limitcore.run import LOG_RATIO_FLOOR, Diagnostics, Run, Setup, Tallies, recorded

# After the kept coordinates and the quantities, a row of observations ends with these columns.
_EXTRAS = 4
_OTHER, _RATIO, _ACCEPTED, _JUMPS = range(-_EXTRAS, 0)
"""A neighbour or S, the last log acceptance ratio, and two sums over all the steps so far."""


class SavedSteps(NamedTuple):
    """The steps at which a chain is saved, and where they lie on its clock."""

    steps: Counts
    earlier: Counts | None = None
    """The step one lag before each save."""
    steps_per_time: float | None = None
    """None if the times are the steps."""
    asked_times: Array | None = None
    asked_earlier_times: Array | None = None

    def time_of(self, steps: Counts) -> Array | Counts:
        return steps if self.steps_per_time is None else steps / self.steps_per_time


@dataclass(frozen=True)
class ChainSetup(Setup):
    """A sampler whose times are its steps."""

    description: str

    def __str__(self) -> str:
        return self.description


@dataclass(frozen=True, eq=False)
class Sampler:
    """How to start a group of chains, and what to save of them."""

    start: Callable[[Streams], Chain]
    sizes: Callable[[Array], Array]
    """The proposals' standard deviations at the given step numbers."""
    dim: int
    keep: int
    threaded: bool
    deviations: Array | None = None
    """λ, for a Hilbert target, whose chains hold x/λ."""
    quantities: Mapping[str, Callable[[Array], Array]] = field(default_factory=dict)
    whole: bool = False

    @property
    def width(self) -> int:
        return self.keep + len(self.quantities) + _EXTRAS

    @property
    def state_size(self) -> int:
        return 2 * self.dim

    def read(self, chain: Chain, *, is_stop: bool, is_save: bool) -> Array | float:
        """Give the kept coordinates, the quantities, and then the second coordinate or S."""
        kept = chain.state(self.keep)
        if self.deviations is None:
            return np.column_stack([kept, chain.state(2)[:, -1]])
        row = np.zeros((len(kept), self.keep + len(self.quantities) + 1))
        row[:, : self.keep] = kept * self.deviations[: self.keep]
        if is_save:  # The rest costs as much as many steps.
            u = np.ascontiguousarray(chain.state())
            row[:, self.keep : -1] = measure(self.quantities, u * self.deviations)
            row[:, -1] = np.mean(u * u, axis=1)
        return row

    def run(
        self,
        setup: Setup,
        saves: SavedSteps,
        source: Source,
        *,
        replicas: int,
        step_size: float | None = None,
        **execution: Unpack[Execution],
    ) -> Run:
        """Run the chains, and keep their states at these steps."""
        steps, earlier = saves.steps, saves.earlier
        last = int(steps[-1])
        stretch_ends = np.array([last // 2, 3 * last // 4, last])
        stops = np.union1d(steps, stretch_ends)
        if earlier is not None:
            stops = np.union1d(stops, earlier)
        simulation = Simulation(
            lambda streams: _Recorder(self, streams, set(stops.tolist()), set(steps.tolist())),
            width=self.width,
            state_size=self.state_size,
            overflow=lambda k: f"at step {k:,}. Use smaller proposals.",
            threaded=self.threaded,
            whole=self.whole,
        )
        replicas = inputs.count("replicas", replicas)
        saved = simulate(simulation, stops.tolist(), source=source, replicas=replicas, **execution)

        def at(counts: Counts, columns: slice | int) -> Array:
            return saved[:, np.searchsorted(stops, counts), columns]

        def gained(ends: Counts, column: int) -> Array:
            """Give what a running sum gained in each of the stretches that end at these steps."""
            return np.diff(at(ends, column), axis=1, prepend=0)

        tried = np.diff(steps, prepend=0).astype(float)
        tried[tried == 0] = np.nan
        kept = slice(self.keep)
        quantities = np.moveaxis(at(steps, slice(self.keep, -_EXTRAS)), -1, 0)
        other = at(steps, _OTHER)
        hilbert = self.deviations is not None
        return recorded(
            times=saves.time_of(steps),
            earlier_times=None if earlier is None else saves.time_of(earlier),
            asked_times=saves.asked_times,
            asked_earlier_times=saves.asked_earlier_times,
            values=at(steps, kept),
            earlier=None if earlier is None else at(earlier, kept),
            size=self.dim,
            acceptance=gained(steps, _ACCEPTED).mean(axis=0) / tried,
            squared_jump=gained(steps, _JUMPS) / tried,
            tallies=Tallies(
                steps=np.diff(stretch_ends, prepend=0),
                squared_jumps=gained(stretch_ends, _JUMPS),
                accepted=gained(stretch_ends, _ACCEPTED),
                halfway=at(stretch_ends[:1], kept)[:, 0],
            ),
            step_size=step_size,
            quantities=dict(zip(self.quantities, quantities, strict=True)),
            diagnostics=Diagnostics(
                np.where(steps > 0, at(steps, _RATIO), np.nan),
                s=other if hilbert else None,
                neighbour=None if hilbert or self.dim == 1 else other,
            ),
            setup=setup,
            seed=source.seed,
        )


class _Recorder:
    def __init__(
        self, sampler: Sampler, streams: Streams, stops: set[int], saves: set[int]
    ) -> None:
        self.stops = stops
        self.sampler, self.saves, self.count = sampler, saves, streams.count
        self.chain, self.step = sampler.start(streams), 0
        self.arrays = getattr(self.chain, "arrays", None)

    def advance(self, start: int, stop: int) -> None:
        self.chain.advance(self.sampler.sizes(np.arange(start, stop, dtype=float)))
        self.step = stop

    def observe(self) -> Array:
        ratio, accepted = self.chain.tallies().T
        row = np.zeros((self.count, self.sampler.width))
        row[:, :_RATIO] = self.sampler.read(
            self.chain, is_stop=self.step in self.stops, is_save=self.step in self.saves
        )
        row[:, _RATIO] = np.minimum(np.fmax(ratio, LOG_RATIO_FLOOR), -LOG_RATIO_FLOOR)
        row[:, _ACCEPTED] = accepted
        row[:, _JUMPS] = self.chain.squared_jumps()
        return row
