"""What a Markov process with a stationary law provides."""

from abc import ABC, abstractmethod

from limitcore.description import Description
from limitcore.engine.streams import Source, Streams
from limitcore.inputs import Array
from limitcore.laws import VectorLaw


class Process(ABC):
    @property
    @abstractmethod
    def description(self) -> Description:
        """The process with its numbers, in a phrase that follows "the"."""

    def __str__(self) -> str:
        return str(self.description)

    @property
    @abstractmethod
    def stationary(self) -> VectorLaw: ...

    @property
    @abstractmethod
    def relaxation_time(self) -> float:
        """How long the fastest direction takes to forget its state."""

    @abstractmethod
    def transition(self, x: Array, lag: float, streams: Streams) -> Array:
        """Each row of `x` a time `lag` later, drawn from that replica's stream."""

    def after(self, x: Array, lag: float, source: Source) -> Array:
        return self.transition(x, lag, Streams(source, 0, len(x)))
