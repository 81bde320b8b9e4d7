"""What `verify` takes: an algorithm with all its settings but the size."""

from abc import ABC, abstractmethod

from numpy.typing import ArrayLike

from compare.search.experiment import Experiment


class Subject(ABC):
    """Each family has such a value. Study files make the same ones."""

    @abstractmethod
    def _experiment(self, times: ArrayLike | None) -> Experiment:
        """Say how to run it at any size, saved at these times."""

    @abstractmethod
    def _limit(self, times: ArrayLike | None, seed: int) -> object:
        """Derive its limit."""

    def _against(self, claim: object) -> "Subject":
        """Fill in any settings that only a user's claim can give."""
        return self
