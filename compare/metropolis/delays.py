"""Why a chain at a finite dimension may still be far from its limit, check by check.

- A narrow mode or a steep part of a product target keeps the log acceptance ratio from being
  normal. Its distance from that law comes from the characteristic function of one coordinate's
  term.
- From a cold start, MALA's steps may not be small yet. The error of the speed is found by
  quadrature, at the start and at the save, and has no bound above 25%.
- From a heavy-tailed start, N coordinates lack a share u of E V′². That adds u/(1 − u).
- A proposal that is k > 1 times as wide as the limit's law adds 1 + k for a law, and has no bound
  for the other checks.
- A user's HMC may round its number of steps otherwise. That adds the gap between the two laws of
  the log acceptance ratio.
- On a Hilbert target, Ψ and a smooth start sway the acceptance. There is no bound while
  `N < 2 max(ℓ², 1) (2 E‖C^½∇Ψ‖² + Σ xⱼ(0)²/λⱼ² − N S₀)`.

Chains that a user supplies get the terms of the limit that is claimed for them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from compare.driver.claim import Claim
from compare.measures import Tolerance
from compare.metropolis.chains import SamplerClaim, claimed_limit, setup_of
from compare.metropolis.heavy_tails import while_tails_are_unseen
from compare.metropolis.roughness import Roughness, roughness
from compare.verdicts import thresholds
from compare.verdicts.comparison import Comparison, Statistic
from compare.verdicts.ladder import Ladder
from compare.verdicts.theory import Delay
from discrete.metropolis.setup import MetropolisSetup
from limitcore import text
from limitcore.metropolis.hilbert import FunctionSpace
from limitcore.metropolis.step_size import ell_at

_OUT_OF_REACH = 10**4
"""Of a dimension, for tens of thousands of chains."""
_MOVES = (Statistic.INCREMENT, Statistic.INNOVATION)


@dataclass(frozen=True, eq=False)
class ChainDelays:
    """A user's own chain is taken to be the one that its claimed limit is for."""

    claim: Claim
    tolerance: Tolerance
    of_the_target: Sequence[Delay] = ()
    """Those that hold for every check."""

    def __call__(self, check: Comparison) -> list[Delay]:
        if self._setup is None:
            return []
        if check.save not in self._roughness:
            self._roughness[check.save] = roughness(self.claim, check.save, self.tolerance)
            self._unseen[check.save] = while_tails_are_unseen(
                self.claim, self._setup, check.save, self.tolerance
            )
        rough = self._roughness[check.save]
        return [
            *self.of_the_target,
            *self._unseen[check.save],
            *(rough.of(check) if rough else ()),
            *self._while_barely_moved(check, self._setup),
            *self._while_rounded(check),
        ]

    @cached_property
    def _setup(self) -> MetropolisSetup | None:
        return setup_of(self.claim.runs.last, claimed_limit(self.claim))

    @cached_property
    def _roughness(self) -> dict[int, Roughness | None]:
        return {}

    @cached_property
    def _unseen(self) -> dict[int, list[Delay]]:
        return {}

    def _while_barely_moved(self, check: Comparison, setup: MetropolisSetup) -> list[Delay]:
        """A chain whose one proposal is wider than the limit's law is not yet diffusing."""
        runs, t = self.claim.runs, self.claim.runs.time(check.save)
        law = check.laws[-1] if check.statistic in _MOVES else self.claim.law(t)
        if not (spread := float(np.sqrt(np.sum(law.var())))):
            return []
        ell = np.max(ell_at(setup.ell, np.linspace(0, t, 9)))
        width = float(setup.proposal.size(ell, setup.dim))
        if isinstance(setup.target, FunctionSpace):
            width *= setup.target.deviations(1)[0]
        onset = setup.dim * min(width / spread, 1e20) ** (2 / setup.proposal.power)
        what = "move over the lag" if check.statistic in _MOVES else "law"
        size = text.amount(np.ceil(onset))
        cause = f"below N = {size} one proposal is wider than the limit's {what}"
        delays = until(onset, cause, runs.ladder)
        if check.statistic not in (Statistic.STATE, *_MOVES):
            return delays
        # Such a chain has still moved by no more than about one proposal.
        ratios = (onset / runs.ladder.reach) ** (setup.proposal.power / 2)
        gaps = np.where(ratios > 1, (1 + ratios) / thresholds.PREDICTION_MARGIN, 0.0)
        return [each._replace(gaps=tuple(gaps.tolist())) for each in delays]

    def _while_rounded(self, check: Comparison) -> list[Delay]:
        """A user's own chain may round ℓ in another way than ours, or not at all."""
        claim, last = self.claim, self.claim.runs.last
        if not isinstance(claim, SamplerClaim) or isinstance(last.setup, MetropolisSetup):
            return []
        asked, proposal = claim.limit.ell, claim.limit.dynamics.proposal
        if asked == claim.limits[-1].ell or check.kind in ("marginal", "independence"):
            return []
        assert isinstance(asked, float)
        if last.step_size and not proposal.is_other_rounding(asked, last.size or 1, last.step_size):
            return []
        one, other = (each.log_ratio(0.0) for each in (claim.limit, claim.limits[-1]))
        assert one is not None
        assert other is not None
        gap = (abs(one.mean() - other.mean()) + abs(one.std() - other.std())) / other.std()
        remedy = "Use sizes at which a whole number of steps fills it."
        if not last.step_size:
            remedy += " Or give the runs their step_size."
        cause = "your chain may fill a transition with another number of steps than ours"
        return [Delay(cause, (gap,) * len(claim.limits), remedy=remedy)]


def until(onset: float, cause: str, ladder: Ladder) -> list[Delay]:
    """Make the delay of a limit that is not expected to hold at all below some dimension.

    Two rungs must lie beyond that, so the limit needs a few times as much.
    """
    if onset <= ladder.sizes[ladder.baseline]:
        return []
    gaps = tuple(np.inf if size < onset else 0.0 for size in ladder.sizes)
    needed = text.round_up(onset * ladder.needed_span**0.5, 1)
    remedy = "Or lower ell, or save at later times." if onset > _OUT_OF_REACH else ""
    return [Delay(cause, gaps, needed, remedy)]
