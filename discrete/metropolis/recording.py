"""Run a Metropolis–Hastings chain to its saves, and record what the checks need."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Unpack

import numpy as np
from numpy.typing import NDArray

from limitcore import inputs
from limitcore.engine.executor import Execution, simulate
from limitcore.engine.streams import Source, Streams
from limitcore.engine.walk import Simulation
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.metropolis.chain import Chain
from limitcore.metropolis.hilbert.base import measure
from limitcore.run import LOG_RATIO_FLOOR, Diagnostics, Run, Setup, recorded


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
        """The kept coordinates and quantities, a neighbour or S, and the two tallies."""
        return self.keep + len(self.quantities) + 3

    def run(
        self,
        setup: Setup,
        times: Array | NDArray[np.int64],
        source: Source,
        *,
        replicas: int,
        earlier_times: Array | None = None,
        steps_per_time: float = 1,
        step_size: float | None = None,
        **execution: Unpack[Execution],
    ) -> Run:
        """Save the chains at these times. Between two steps the path is linear."""
        steps, earlier = (
            np.round(each * steps_per_time, 9).astype(float)
            for each in (times, np.empty(0) if earlier_times is None else earlier_times)
        )
        if steps[-1] > inputs.MOST_STEPS:
            raise InputError(f"save_at is beyond {inputs.MOST_STEPS:.0e} steps. Stop sooner.")
        saves, stops = _around(steps), _around(np.concatenate([steps, earlier]))
        simulation = Simulation(
            lambda streams: _Recorder(self, streams, set(saves)),
            width=self.width,
            state_size=2 * self.dim,
            overflow=lambda k: f"at step {k:,}. Use smaller proposals.",
            threaded=self.threaded,
            whole=self.whole,
        )
        replicas = inputs.count("replicas", replicas)
        saved = simulate(simulation, stops, source=source, replicas=replicas, **execution)

        def at(counts: Array, columns: slice) -> Array:
            before, after = (
                saved[:, np.searchsorted(stops, end(counts)), columns]
                for end in (np.floor, np.ceil)
            )
            return before + (counts % 1)[:, None] * (after - before)

        taken = np.ceil(steps)
        other, ratio, accepted = np.moveaxis(at(taken, slice(-3, None)), -1, 0)
        tried = np.diff(taken, prepend=0)
        shares = np.diff(accepted.mean(axis=0), prepend=0) / np.where(tried > 0, tried, np.nan)
        quantities = np.moveaxis(at(steps, slice(self.keep, -3)), -1, 0)
        hilbert = self.deviations is not None
        return recorded(
            times=times,
            earlier_times=earlier_times,
            values=at(steps, slice(self.keep)),
            earlier=at(earlier, slice(self.keep)) if len(earlier) else None,
            size=self.dim,
            acceptance=shares,
            step_size=step_size,
            quantities=dict(zip(self.quantities, quantities, strict=True)),
            diagnostics=Diagnostics(
                np.where(taken > 0, ratio, np.nan),
                s=other if hilbert else None,
                neighbour=None if hilbert or self.dim == 1 else other,
            ),
            setup=setup,
            seed=source.seed,
        )


def _around(steps: Array) -> list[int]:
    return [int(step) for step in np.union1d(np.floor(steps), np.ceil(steps))]


class _Recorder:
    def __init__(self, sampler: Sampler, streams: Streams, saves: set[int]) -> None:
        self.sampler, self.saves, self.count = sampler, saves, streams.count
        self.chain, self.step = sampler.start(streams), 0
        self.arrays = getattr(self.chain, "arrays", None)

    def advance(self, start: int, stop: int) -> None:
        self.chain.advance(self.sampler.sizes(np.arange(start, stop, dtype=float)))
        self.step = stop

    def observe(self) -> Array:
        sampler, keep = self.sampler, self.sampler.keep
        row = np.zeros((self.count, sampler.width))
        row[:, :keep], row[:, -2:] = self.chain.state(keep), self.chain.tallies()
        row[:, -2] = np.minimum(np.fmax(row[:, -2], LOG_RATIO_FLOOR), -LOG_RATIO_FLOOR)
        if sampler.deviations is None:
            row[:, -3] = self.chain.state(2)[:, -1]
            return row
        row[:, :keep] *= sampler.deviations[:keep]
        if self.step in self.saves:  # The rest costs as much as many steps.
            u = np.ascontiguousarray(self.chain.state())
            row[:, -3] = np.mean(u * u, axis=1)
            row[:, keep:-3] = measure(sampler.quantities, u * sampler.deviations)
        return row
