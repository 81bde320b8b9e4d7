"""The time steps of a solver."""

import copy
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array


class Shorter(NamedTuple):
    """Stretches of time, in order, each with the longest step that it allows."""

    starts: Array
    ends: Array
    longest: Array

    @classmethod
    def of(cls, starts: Array, lengths: Array) -> "Shorter":
        """Join single steps that follow one another and have one length."""
        order = np.argsort(starts)
        starts, lengths = starts[order], lengths[order]
        ends = starts + lengths
        follows = np.abs(starts[1:] - ends[:-1]) < lengths[1:] / 4
        joins = follows & np.isclose(lengths[1:], lengths[:-1], atol=0)
        first, last = (np.append(*pair)[: len(starts)] for pair in ((True, ~joins), (~joins, True)))
        ends[:-1] = np.where(follows, starts[1:], ends[:-1])
        return cls(starts[first], ends[last], lengths[first])

    def at(self, times: Array) -> Array:
        """Give the longest step at each time. It is infinite outside the stretches."""
        i = self.starts.searchsorted(times, side="right") - 1
        inside = times < np.append(self.ends, -np.inf)[i]
        return np.where(inside, np.append(self.longest, np.inf)[i], np.inf)


class Grid:
    """Equal steps of at most dt between saves, so that every save falls on the end of a step.

    Steps end at `switches` too, and may have to be `shorter` in places.
    """

    def __init__(
        self,
        saves: Array,
        dt: float,
        t0: float = 0.0,
        switches: ArrayLike = (),
        shorter: Sequence[Shorter] = (),
    ) -> None:
        if saves[-1] - t0 > dt * inputs.MOST_STEPS:
            raise InputError(f"dt = {dt:g} needs over {inputs.MOST_STEPS:.0e} steps. Raise it.")
        self._given = saves, dt, t0, switches, shorter
        ends = np.union1d(saves, switches)
        for each in shorter:
            ends = np.union1d(ends, _apart(np.append(each.starts, each.ends), t0, ends))
        self.ends = np.append(t0, ends)
        spans = np.diff(self.ends)
        middles = self.ends[:-1] + spans / 2
        longest = np.min([dt + 0 * spans, *(each.at(middles) for each in shorter)], axis=0)
        # The factor keeps a span that is a multiple of dt up to rounding from gaining a step.
        counts = np.maximum(np.ceil(spans / longest * (1 - 1e-9)), spans > 0).astype(np.int64)
        self.stops = np.concatenate([[0], np.cumsum(counts)])
        self.saves: list[int] = self.stops[1 + ends.searchsorted(saves)].tolist()
        """The number of steps up to each save."""
        self.longest = float((spans / np.maximum(counts, 1)).max())

    def within(self, dt: float, shorter: Sequence[Shorter]) -> "Grid":
        """Make the grid with the same saves and switches, and these limits on its steps."""
        saves, _, t0, switches, _ = self._given
        return Grid(saves, dt, t0, switches, shorter)

    def saving(self, saves: Array) -> "Grid":
        """Make a grid with steps as short as these, and other saves up to the same end."""
        _, _, t0, switches, shorter = self._given
        return Grid(saves, self.longest, t0, switches, shorter)

    def cut(self, parts: int) -> "Grid":
        """Cut each step into equal parts, which gives a grid that nests in this one."""
        found = copy.copy(self)
        found.stops = self.stops * parts
        found.saves = [parts * save for save in self.saves]
        found.longest = self.longest / parts
        return found

    def segment(self, step: int) -> tuple[float, float, int]:
        """The first time, the step length and the first step of the stretch that holds a step."""
        i = int(np.searchsorted(self.stops, step, side="right")) - 1
        length = (self.ends[i + 1] - self.ends[i]) / (self.stops[i + 1] - self.stops[i])
        return float(self.ends[i]), float(length), int(self.stops[i])

    def stretches(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """A range of steps, cut where their length changes."""
        return pairwise(
            [start, *self.stops[(self.stops > start) & (self.stops < stop)].tolist(), stop]
        )

    def time(self, steps: int) -> float:
        return float(np.interp(steps, self.stops, self.ends))


def _apart(times: Array, t0: float, ends: Array) -> Array:
    """Keep those of the times that lie between the ends, and are not one of them up to rounding."""
    ends = np.append(t0, ends)
    after = ends.searchsorted(times).clip(1, len(ends) - 1)
    room = np.minimum(ends[after] - times, times - ends[after - 1])
    return times[room > 1e-14 * np.abs(times)]
