"""The clock of a search. It decides where the search stops, and nothing else."""

import time
from collections.abc import Callable

from limitcore.engine.executor import Progress

_WATCHED_SECONDS = 1.0
"""A simulation is watched for so long before its pace is trusted."""
_GRACE = 1.1
"""A simulation that would end within this factor of the time that is left is let run."""


class OverBudgetError(Exception):
    """The work that is under way cannot end in time."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)
        self.seconds = seconds
        """How long it would take in all, at the pace that was seen."""


class Budget:
    def __init__(self, seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.seconds = seconds
        self._clock = clock
        self._began = clock()

    @property
    def spent(self) -> float:
        return self._clock() - self._began

    def require(self, seconds: float) -> None:
        """Refuse work that cannot be stopped once it has begun, if it would not fit."""
        if seconds > _GRACE * (self.seconds - self.spent):
            raise OverBudgetError(seconds)

    def watching(self, show: Progress, times_as_much: float, *, is_first: bool) -> Progress:
        """Follow one simulation, and stop it once it is seen not to fit.

        It is of use only if `times_as_much` as its own work fits. A first one has the whole budget,
        whatever deriving and compiling took, since without it there is nothing to show.
        """
        first: list[tuple[float, float]] = []

        def watch(share: float) -> None:
            show(share)
            now = self.spent
            if not first:  # What came before was compiling, or was read from checkpoints.
                first.append((now, share))
            began, first_share = first[0]
            if now - began < _WATCHED_SECONDS or not first_share < share < 1:
                return
            whole = (now - began) / (share - first_share)
            left = self.seconds - (now - began if is_first else now)
            if whole * (times_as_much - share) > max(_GRACE * left, _WATCHED_SECONDS):
                raise OverBudgetError(whole * times_as_much)

        return watch
