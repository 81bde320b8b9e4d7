"""A group of replicas of a user's own algorithm, as the engine steps it."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from discrete.protocol import SizedAlgorithm
from limitcore.engine.streams import Streams
from limitcore.inputs import Array
from limitcore.recording.recorder import Recorder
from limitcore.run import checked_ratios

UNDEFINED = 1e300
"""In place of a further state at which the rescaling has no value."""


class Group:
    """Replicas with one generator. The algorithm sets their number, so threads change no draw."""

    def __init__(
        self, algorithm: SizedAlgorithm, stops: dict[int, bool], dim: int, streams: Streams
    ) -> None:
        self.algorithm, self.stops, self.shape = algorithm, stops, (streams.count, dim)
        self.rng = streams.generator()
        self.state, self.n = algorithm.start(streams.count, self.rng), 0

    def advance(self, start: int, stop: int) -> None:
        for n in range(start + 1, stop + 1):
            self.state, self.n = self.algorithm.step(self.state, n, self.rng), n

    def observe(self) -> Array:
        """A rescaling need not be defined between the saves."""
        if self.n not in self.stops:
            return np.zeros(self.shape)
        with np.errstate(all="ignore"):
            if self.stops[self.n]:
                return self.algorithm.rescale(self.state, self.n, self.shape[0])
            with suppress(ArithmeticError, LookupError, ValueError):  # A further state is optional.
                x = self.algorithm.rescale(self.state, self.n, self.shape[0])
                return np.where(np.isfinite(x), x, UNDEFINED)
        return np.full(self.shape, UNDEFINED)


class ReportingGroup(Group):
    """Of a sampler. Its last columns hold any log acceptance ratios, and then any sums."""

    def __init__(
        self,
        saves: set[int],
        algorithm: SizedAlgorithm,
        stops: dict[int, bool],
        dim: int,
        streams: Streams,
    ) -> None:
        super().__init__(algorithm, stops, dim, streams)
        self.saves = saves

    def observe(self) -> Array:
        reports = np.zeros((self.shape[0], self.algorithm.reports))
        log_ratio, sums = self.algorithm.log_ratio, self.algorithm.sums
        if log_ratio and self.n in self.saves:
            reports[:, 0] = checked_ratios(log_ratio(self.state), self.shape[:1], "(replicas,)")
        if sums and self.n in self.stops:
            reports[:, -2:] = sums(self.state)
        return np.hstack([super().observe(), reports])


class Watched:
    """A group whose last columns hold functionals of its paths, from the step `origin` on."""

    def __init__(
        self,
        start: Callable[[Streams], Group],
        recorder: Recorder,
        origin: int,
        streams: Streams,
    ) -> None:
        self.group, self.origin = start(streams), origin
        self.recorder = recorder
        self.zero, self.time = self.group.algorithm.clock(origin), 0.0
        self.records = np.zeros((streams.count, recorder.width))

    def advance(self, start: int, stop: int) -> None:
        self.group.advance(start, min(stop, self.origin))
        for n in range(max(start, self.origin), stop):
            if n == self.origin:
                self.begin()
            self.group.advance(n, n + 1)
            before, self.time = self.time, self.group.algorithm.clock(n + 1) - self.zero
            x, dt = self._rescaled(), self.time - before
            self.records = self.recorder.stepped(self.records, self.time, dt, x)

    def begin(self) -> None:
        self.records = self.recorder.begun(0.0, self._rescaled())

    def _rescaled(self) -> Array:
        group = self.group
        return group.algorithm.rescale(group.state, group.n, group.shape[0])

    def observe(self) -> Array:
        return np.hstack([self.group.observe(), self.recorder.observed(self.records)])
