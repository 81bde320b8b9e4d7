"""Hold stationary chains to their forecast, which tells a slow approach from a wrong limit.

`reaches_limit_at` is the N from which the forecast is within the tolerance. A run needs room for
its sampling error too, so a result that names the N "that the limit needs" takes half the
tolerance. At a slow rate that N is many times larger.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from compare.distances.means import Expected
from compare.driver.claim import Claim
from compare.driver.derived import Derived
from compare.driver.forecasts import Forecast, Moments, mean_miss, square_miss
from compare.measures import Tolerance
from compare.metropolis.chains import SamplerClaim, claimed_limit, setup_of
from compare.metropolis.roughness import gap_of
from compare.verdicts import thresholds
from compare.verdicts.comparison import Comparison
from compare.verdicts.per_rung import PerRung
from compare.verdicts.theory import Delay, Miss, Outlook, Prediction
from discrete.metropolis.setup import MetropolisSetup
from limitcore.inputs import Array
from limitcore.laws import Normal
from limitcore.metropolis.proposals import Proposal, normal_acceptance, product
from limitcore.metropolis.step_size import ell_at
from limitcore.metropolis.target import ProductTarget
from limitcore.moment_gaps import MomentGap
from limits.metropolis.dynamics import ClaimedDynamics
from limits.metropolis.forecast import LARGEST_DIMENSION, SamplerForecast, StepForecast
from limits.metropolis.sampler_limit import MetropolisLimit

_SIZES_A_DECADE = 1.5
_OTHER_PACE = 1 / 3
"""Of the forecast's own gap: how far another sampler with this limit may be from the forecast."""


@dataclass(frozen=True, eq=False)
class _Rung:
    """One dimension's forecast, beside the limit of the same chain."""

    forecast: SamplerForecast
    ell: float
    dim: int

    @cached_property
    def step(self) -> StepForecast:
        return self.forecast.step(self.ell, self.dim)

    @cached_property
    def speed(self) -> float:
        """As a share of the limit's."""
        proposal, target = self.forecast.proposal, self.forecast.target
        ell, information = proposal.ell_in(self.ell, self.dim), target.information
        drift = proposal.coefficients(target, ell, information, information).drift
        return self.forecast.speed(self.ell, self.step) / drift if drift > 1e-12 else np.nan

    def correlation(self, limit: float, lag: float) -> float:
        """Each step loses more of the limit's correlation, in proportion to the speed."""
        proposal = self.forecast.proposal
        steps = max(lag * proposal.steps_per_time(self.dim), 1.0)
        if steps == 1 and not proposal.diffuses:
            return 1 - self.speed * (1 - limit)
        rate = np.log(limit) / steps if limit > 0 else np.nan
        kept = 1 + self.speed * (rate if proposal.diffuses else np.expm1(rate))
        return float(kept**steps) if kept > 0 else np.nan


@lru_cache(maxsize=4)
def _quadrature(target: ProductTarget, proposal: Proposal, coarse: bool) -> SamplerForecast:
    return SamplerForecast.of(target, proposal, coarse=coarse)


@dataclass(frozen=True, eq=False)
class ChainForecast(Forecast):
    """Of the chains that were run. A user's own are taken to be those that the claim is for.

    The acceptance is exact. The moves are only a guide, since they take the correlation to fall by
    one factor at each step.
    """

    limits: Sequence[MetropolisLimit]
    """The limit of the chain on each rung."""
    setups: Sequence[MetropolisSetup]
    is_ours: bool
    outlook = Outlook(reported=False)

    @classmethod
    def of(cls, claim: Claim, derived: Derived | None) -> "ChainForecast | None":
        runs, claimed = claim.runs, claimed_limit(claim)
        setups = [each for run in runs.runs if (each := setup_of(run, claimed))]
        if len(setups) < len(runs.runs):
            return None
        if not all(each.x0 == "stationary" and each.proposal.has_outcomes for each in setups):
            return None
        is_ours = isinstance(runs.setup, MetropolisSetup)
        if is_ours and derived is None:  # The chain that was run has no limit to approach.
            return None
        own = derived.limit if derived and derived.limit else claim
        assert isinstance(own, SamplerClaim)
        if isinstance(own.limit.dynamics, ClaimedDynamics):
            return None
        return cls(own.limits, setups, is_ours)

    @property
    def knows_moves(self) -> bool:
        limit = self.limits[-1]
        return isinstance(limit.ell, float) and 0 < limit.law(0.0).var() < np.inf

    def at(self, rung: int, t: float) -> Moments:
        """In stationarity every coordinate has the target's law, at any N."""
        law = self.limits[rung].law(0.0)
        return Moments.of(np.array([law.mean()]), np.array([[law.var()]]))

    def over_a_lag(self, rung: int, s: float, t: float, weight: Array) -> Moments:
        return self._moved(self._before(rung, t), self.limits[rung], s, t, weight)

    def ahead_over_a_lag(self, s: float, t: float, weight: Array) -> dict[int, Moments]:
        return {r.dim: self._moved(r, self.limits[-1], s, t, weight) for r in self._ahead(t)}

    def _moved(
        self, rung: _Rung, limit: MetropolisLimit, s: float, t: float, weight: Array
    ) -> Moments:
        if (limit, s, t) not in self._correlations:
            self._correlations[limit, s, t] = limit.correlation(s, t)[0] if t > s else 1.0
        kept = np.nan_to_num(rung.correlation(self._correlations[limit, s, t], t - s))
        mean, spread = self.at(-1, t)
        return Moments(
            mean - weight @ mean, spread * (1 + weight.item() * (weight.item() - 2 * kept))
        )

    @cached_property
    def _correlations(self) -> dict[tuple[MetropolisLimit, float, float], float]:
        return {}

    @cached_property
    def _known(self) -> dict[tuple[object, ...], _Rung]:
        return {}

    def _rung(self, setup: MetropolisSetup, t: float, dim: int, *, coarse: bool = False) -> _Rung:
        forecast = _quadrature(product(setup.target), setup.proposal, coarse)
        key = forecast, float(ell_at(setup.ell, t)), dim
        return self._known.setdefault(key, _Rung(*key))

    def _before(self, rung: int, t: float, *, coarse: bool = False) -> _Rung:
        """Give a rung's forecast of its last proposal before the time t."""
        setup = self.setups[rung]
        step = max(np.ceil(round(t * setup.steps_per_time, 9)) - 1, 0)
        return self._rung(setup, step / setup.steps_per_time, setup.dim, coarse=coarse)

    def _ahead(self, t: float) -> list[_Rung]:
        first = self.setups[0].dim
        count = 2 + int(_SIZES_A_DECADE * np.log10(LARGEST_DIMENSION / first))
        dims = {*np.rint(np.geomspace(first, LARGEST_DIMENSION, count)).astype(int).tolist()}
        dims |= {setup.dim for setup in self.setups}
        return [self._rung(self.setups[-1], t, dim) for dim in sorted(dims)]

    def of_acceptance(
        self, checks: Sequence[Comparison], claim: SamplerClaim, tolerance: Tolerance
    ) -> list[Comparison]:
        """Attach the forecast to the check of the acceptance rate, and to any check of Q."""
        if not checks:
            return []
        rate = self._of_rate(checks[0], claim)
        ratios = [self._of_ratio(each, claim, rate) for each in checks[1:]]
        harmless = thresholds.EXACT_SHARE * tolerance.w1
        (miss,) = rate.predictions[-1].misses
        if self.is_ours or miss.z <= thresholds.MATCH_Z or miss.size <= harmless:
            return [rate, *ratios]
        return [rate, *ratios, self._beside_the_forecast(rate, claim)]

    def _attached(
        self,
        check: Comparison,
        claim: SamplerClaim,
        misses: Callable[[int], list[Miss]],
        gap: Callable[[_Rung, Normal], MomentGap],
    ) -> Comparison:
        """`gap` takes a forecast, and the law of Q that the claim gives the same chain."""
        times = claim.runs.times(check.save)
        ahead = self._ahead(times[-1])
        claimed = {t: _claimed_ratio(claim.limit, t) for t in set(times)}

        def prediction(rung: int) -> Prediction:
            own = self._before(rung, times[rung])
            return Prediction(gap(own, claimed[times[rung]](own.dim)).w1, tuple(misses(rung)))

        outlook = Outlook(
            method="by quadrature",
            subject="acceptance and moves",
            exact=True,
            binding=self.is_ours,  # Another sampler can have the same limit.
            sizes=tuple(float(each.dim) for each in ahead),
            gaps=tuple(gap(each, claimed[times[-1]](each.dim)) for each in ahead),
        )
        return replace(check, outlook=outlook, predictions=PerRung(len(times), prediction))

    def _of_rate(self, rate: Comparison, claim: SamplerClaim) -> Comparison:
        unit = rate.expected[-1].unit

        def misses(rung: int) -> list[Miss]:
            chances = rate.samples[rung]
            t = claim.runs.time(rate.save, rung)
            p, coarse = (
                self._before(rung, t, coarse=each).step.acceptance for each in (False, True)
            )
            # A rate near 0 or 1 rests on a few replicas, so its error takes a coin's variance.
            variance = p * (1 - p) if min(p, 1 - p) * len(chances) < 100 else 0.0
            return [_beyond(mean_miss(chances, p, variance, unit), abs(p - coarse) / unit)]

        def gap(rung: _Rung, claimed: Normal) -> MomentGap:
            limit = normal_acceptance(claimed)
            return MomentGap(0.0, abs(rung.step.acceptance - limit) / unit)

        return self._attached(rate, claim, misses, gap)

    def _of_ratio(self, ratio: Comparison, claim: SamplerClaim, rate: Comparison) -> Comparison:
        """Where rare terms carry Q's moments, only its acceptance rate shows whether it matches."""
        unit = ratio.laws[-1].std()

        def misses(rung: int) -> list[Miss]:
            t = claim.runs.time(ratio.save, rung)
            step, other = (self._before(rung, t, coarse=each).step for each in (False, True))
            of_rate = list(rate.predictions[rung].misses)
            if not step.has_light_tails:
                return of_rate
            diagnostics = claim.runs.runs[rung].diagnostics
            assert diagnostics is not None
            q = diagnostics.log_ratio[:, ratio.save]
            error = abs(step.mean - other.mean) + abs(step.variance**0.5 - other.variance**0.5)
            own = (
                mean_miss(q, step.mean, step.variance, unit),
                square_miss(q - step.mean, step.variance, unit),
            )
            return of_rate + [_beyond(miss, error / unit) for miss in own]

        def gap(rung: _Rung, claimed: Normal) -> MomentGap:
            return MomentGap(*gap_of(rung.step, claimed))

        return self._attached(ratio, claim, misses, gap)

    def _beside_the_forecast(self, rate: Comparison, claim: SamplerClaim) -> Comparison:
        """Any sampler with this limit must close in on the forecast too.

        That gap leaves out the slow approach, which can hide a wrong step from the other checks.
        """
        unit = rate.expected[-1].unit
        times = enumerate(claim.runs.times(rate.save))
        expected = [Expected(self._before(rung, t).step.acceptance, unit) for rung, t in times]
        quantity = "acceptance rate beside its forecast"
        cause = "another sampler with this limit can approach it at another pace"
        gaps = (rate.predictions[-1].gap * _OTHER_PACE,) * len(expected)
        about = replace(
            rate,
            name=f"{quantity} at t = {claim.runs.asked(rate.save):g}",
            quantity=quantity,
            same_on_each_rung=False,
            curve=None,
            outlook=None,
            delays=(Delay(cause, gaps),),
        )
        return about.of_mean(rate.samples, expected)


def _claimed_ratio(limit: MetropolisLimit, t: float) -> Callable[[float], Normal]:
    """Give the claim's law of Q, at the ℓ that a chain in a given dimension takes."""
    (moments,) = limit.moments(np.array([t]))
    ell, proposal = float(ell_at(limit.ell, t)), limit.dynamics.proposal
    return lambda dim: proposal.log_ratio(limit.target, proposal.ell_in(ell, dim), *moments)


def _beyond(miss: Miss, error: float) -> Miss:
    """Count the quadrature's own error, which a coarser one shows, in a miss's standard error."""
    if not miss.z:
        return miss
    return miss._replace(z=miss.size / float(np.hypot(miss.size / miss.z, error)))
