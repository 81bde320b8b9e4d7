"""The refined mean field, as the forecast of a population's rescaled shares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from compare.driver.claim import Claim
from compare.driver.forecasts import Moments
from compare.paths.forecasts import FirstOrderForecast
from compare.populations.selection import gaussian_move
from compare.verdicts.theory import Outlook
from limitcore.inputs import Array
from limitcore.laws import Gaussian


@dataclass(frozen=True, eq=False)
class RefinedForecast(FirstOrderForecast):
    """With η = 1/N, the mean of u is b√η about the true centre. Its covariance is the limit's."""

    truth: Claim
    """The limit of the population that was run."""
    bias: Callable[[float], Array]
    offset: Callable[[float], Array]
    """The true centre less the claimed one."""
    step_sizes: Sequence[float]
    outlook = Outlook("to first order in 1/N")

    def _moments(self, eta: float, t: float) -> Moments:
        law = self.truth.law(t)
        assert isinstance(law, Gaussian)
        return Moments.of(self.offset(t) / eta**0.5 + self.bias(t) * eta**0.5, law.cov())

    def _move(self, s: float, t: float) -> tuple[Array, Array]:
        if (s, t) not in self._moves:
            move = gaussian_move(self.truth, s, t)
            self._moves[s, t] = move.carried, move.added.cov()
        return self._moves[s, t]

    @cached_property
    def _moves(self) -> dict[tuple[float, float], tuple[Array, Array]]:
        return {}
