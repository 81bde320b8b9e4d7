"""A Gaussian claim about all the species, as a claim about some of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from compare.driver.claim import Claim
from compare.driver.moves import GaussianMove, Move
from compare.driver.runs import States
from compare.paths.process import gaussian_increment
from limitcore import inputs
from limitcore.inputs import Array
from limitcore.laws import Gaussian
from limitcore.run import Run
from limits.processes.fluctuations import centred


def gaussian_move(claim: Claim, s: float, t: float) -> GaussianMove:
    """Give the move of a linear claim, which does not depend on the states."""
    (move,) = claim.moves(-1, States(s, np.empty((0, claim.runs.dim)), s), [t], "")
    assert isinstance(move, GaussianMove)
    return move


@dataclass(frozen=True, eq=False)
class SelectedClaim(Claim):
    """Some species alone are no Markov process. So a move is the regression on their own past."""

    whole: Claim
    kept: Sequence[int]

    @cached_property
    def _laws(self) -> dict[float, Gaussian]:
        return {}

    def law(self, t: float, rung: int = -1) -> Gaussian:
        time = t if self.runs.start else 0.0
        if time not in self._laws:
            law = self._whole_law(time)
            cov = law.cov()[np.ix_(self.kept, self.kept)]
            self._laws[time] = Gaussian(law.mean()[self.kept], centred(cov).cov())
        return self._laws[time]

    def _whole_law(self, t: float) -> Gaussian:
        law = self.whole.law(t)
        assert isinstance(law, Gaussian)
        return law

    def _move(self, s: float, t: float) -> GaussianMove:
        move, cov = gaussian_move(self.whole, s, t), self._whole_law(s).cov()
        pick = np.eye(len(cov))[self.kept]
        spreads = np.sqrt(cov.diagonal()[self.kept])
        scaled = pick / np.where(spreads > 0, spreads, np.inf)[:, None]
        inverse = np.linalg.pinv(scaled @ cov @ scaled.T, inputs.ROUNDING, hermitian=True)
        carried = pick @ move.carried @ cov @ scaled.T @ inverse @ scaled @ pick.T
        unseen = pick @ move.carried - carried @ pick
        added = unseen @ cov @ unseen.T + pick @ move.added.cov() @ pick.T
        offset = self.law(t).mean() - carried @ self.law(s).mean()
        return GaussianMove(carried, offset, centred((added + added.T) / 2))

    def moves(self, rung: int, since: States, times: list[float], purpose: str) -> list[Move]:
        return [self._move(since.time, t) for t in times]

    def increment(self, s: float, t: float) -> Gaussian | None:
        return gaussian_increment(self.law(s), self._move(s, t)) if self.has_dynamics else None

    @property
    def has_dynamics(self) -> bool:
        return self.whole.has_dynamics

    @property
    def complete(self) -> Claim:
        return self.whole

    def partner(self, run: Run, i: int) -> int | None:
        return self.whole.partner(run, i)

    def paths(self, times: Array) -> Array | None:
        paths = self.whole.paths(times)
        return None if paths is None else paths[..., self.kept]
