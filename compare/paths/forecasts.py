"""What the first correction to an ODE predicts on each rung, and far beyond the last."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from compare.driver.forecasts import Forecast, Moments
from compare.verdicts.theory import Outlook
from limitcore import inputs
from limitcore.curves import log_spaced
from limitcore.inputs import Array
from limits.processes.fluctuations import NoisyFlow

_POINTS = 49
"""The sizes beyond the ladder."""
COARSER = 3
"""The moves are forecast at every third of them."""


def sizes_ahead(first: float) -> list[int]:
    """List numbers of steps, or inverted step sizes."""
    return log_spaced(min(max(first, 1), 1e11), inputs.MOST_STEPS, _POINTS).tolist()


class FirstOrderForecast(Forecast):
    """The fluctuations move as in their limit, and have a mean that depends on the step size η."""

    step_sizes: Sequence[float]

    @abstractmethod
    def _moments(self, eta: float, t: float) -> Moments: ...

    @abstractmethod
    def _move(self, s: float, t: float) -> tuple[Array, Array]:
        """Give the matrix that carries the fluctuations from s to t, and the added covariance."""

    def at(self, rung: int, t: float) -> Moments:
        return self._moments(self.step_sizes[rung], t)

    def over_a_lag(self, rung: int, s: float, t: float, weight: Array) -> Moments:
        return self._between(self.step_sizes[rung], s, t, weight)

    def ahead_over_a_lag(self, s: float, t: float, weight: Array) -> dict[int, Moments]:
        sizes = sizes_ahead(1 / self.step_sizes[0])[::COARSER]
        return {k: self._between(1 / k, s, t, weight) for k in sizes}

    def _between(self, eta: float, s: float, t: float, weight: Array) -> Moments:
        then, now = self._moments(eta, s), self._moments(eta, t)
        carried, added = self._move(s, t)
        change = carried - weight
        return Moments.of(
            now.mean - weight @ then.mean, change @ then.spread.core @ change.T + added
        )

    def ahead(self, t: float) -> dict[int, Moments]:
        return {k: self._moments(1 / k, t) for k in sizes_ahead(1 / self.step_sizes[0])}


@dataclass(frozen=True, eq=False)
class ForecastAlongAFlow(FirstOrderForecast):
    """The fluctuations have their limit's covariance, and a mean of the order √η."""

    flow: NoisyFlow
    step_sizes: Sequence[float]
    outlook = Outlook("to first order in η")

    def _moments(self, eta: float, t: float) -> Moments:
        t = max(t, 0.0)
        return Moments.of(eta**0.5 * self.flow.bias(t), self._move(0.0, t)[1])

    def _move(self, s: float, t: float) -> tuple[Array, Array]:
        return self.flow.fluctuations.between(max(s, 0.0), t)
