"""How slowly a narrow feature of a product target lets a sampler approach its limit.

The log acceptance ratio Q is a sum of N terms, one for each coordinate. The limit takes each term
from a Taylor expansion of V, which needs a proposal narrower than any feature of V. It takes their
sum to be normal, which needs many coordinates on each feature. The forecast gives the law of Q at a
finite N, and so the gap that is still to be expected.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from compare.distances.sums import Gap, Terms, gap_from_normal, size_needed
from compare.driver.claim import Claim
from compare.measures import Tolerance
from compare.metropolis.chains import claimed_limit, own_limit, setup_of
from compare.metropolis.diagnostics import lowest_ratio
from compare.verdicts import thresholds
from compare.verdicts.comparison import Comparison
from compare.verdicts.theory import Delay
from limitcore import text
from limitcore.errors import InputError
from limitcore.laws import Normal
from limitcore.metropolis.proposals import Proposal, normal_acceptance
from limitcore.metropolis.step_size import ell_at
from limitcore.metropolis.target import ProductTarget, Stratum
from limits.metropolis.forecast import LARGEST_DIMENSION, SamplerForecast, StepForecast
from limits.metropolis.mean_field import ProductLimit
from limits.metropolis.sampler_limit import MetropolisLimit

_FINE_POINTS, _REACH = 2**14, 5.5
_EARLY = 0.25
"""While a chain's speed is off by more than this share, its distance need not fall."""


def gap_of(step: StepForecast, limit: Normal) -> Gap:
    """From Q at this N to a normal law."""
    values, weights = step.law
    # The check counts all sure rejections alike.
    values = np.maximum(values, min(lowest_ratio(limit), step.mean / step.dim))
    centred = Terms((values - weights @ values) / limit.std(), step.dim * weights)
    mean = (step.dim * float(weights @ values) - limit.mean()) / limit.std()
    return gap_from_normal(centred, mean=mean, trials=step.dim)


@dataclass(frozen=True, eq=False)
class LogRatio:
    """Q at any N, for one ℓ."""

    forecast: SamplerForecast
    ell: float

    @classmethod
    def of(
        cls,
        target: ProductTarget,
        proposal: Proposal,
        ell: float,
        strata: Sequence[Stratum] | None = None,
    ) -> "LogRatio":
        """From the many points of some strata, or else in stationarity."""
        return cls(SamplerForecast.of(target, proposal, strata), ell)

    def limit(self, dim: float) -> Normal:
        return self.forecast.limit(self.ell, dim)

    @cached_property
    def feature(self) -> float:
        """The width 1/√|V″| of the part of the target that carries E V′²."""
        slope, curvature = self.forecast.slope, self.forecast.curvature
        shares = self.forecast.points.weights * slope**2
        if self.forecast.target.interval.edges:  # There V″ need not have a mean, so it is capped.
            order = np.argsort(curvature := np.abs(curvature))
            most = np.searchsorted(np.cumsum(shares[order]), 0.9 * shares.sum())
            curvature = np.minimum(curvature, curvature[order[most]])
        return float(np.sqrt(shares.sum() / (shares @ np.abs(curvature) + 1e-300)))

    def width(self, dim: float) -> float:
        return self.forecast.proposal.size(self.ell, round(dim))

    def gap(self, dim: float) -> Gap:
        return gap_of(self.forecast.step(self.ell, dim), self.limit(dim))

    def acceptances(self, dim: float) -> tuple[float, float]:
        """At this N, and in the limit."""
        return self.forecast.step(self.ell, dim).acceptance, normal_acceptance(self.limit(dim))

    def cause(self, dim: int) -> str:
        (values, weights), width = self.forecast.step(self.ell, dim).law, self.width(dim)
        centred = Terms(values - weights @ values, weights)
        lead = (
            "the target has a narrow mode or a steep part"
            if width > self.feature
            else "the log acceptance ratio is not yet near its normal limit"
        )
        return (
            f"{lead}: at N = {text.size(dim)} a proposal is {width:.2g} wide, beside "
            f"{self.feature:.2g} for the part of the target that decides acceptance, and one "
            f"coordinate's term of the ratio has {centred.shape}"
        )


class Roughness(NamedTuple):
    """The gap that a chain's own Q still leaves, in each kind of check."""

    of_moves: Delay
    of_rate: Delay
    of_ratio: Delay
    spares_states: bool = False
    """In stationarity the coordinates are independent at every N, with the target's law."""

    def of(self, check: Comparison) -> list[Delay]:
        if check.kind == "acceptance":
            return [self.of_rate if check.expected else self.of_ratio]
        is_exact = self.spares_states and check.kind in ("marginal", "independence")
        return [] if is_exact else [self.of_moves]


def roughness(claim: Claim, i: int, tolerance: Tolerance) -> Roughness | None:
    """Compute it at save i. None if it does not matter, or if the chain has no limit."""
    sizes = [max(round(size), 1) for size in claim.runs.ladder.sizes]
    try:
        ratio = _log_ratio(claim, i)
        if ratio is None or not ratio.limit(sizes[-1]).std() < np.inf:
            return None
        if ratio.limit(sizes[-1]).std():
            return _while_rough(ratio, sizes, tolerance)
        return _while_random([ratio, *_at_the_start(claim, ratio.forecast)], sizes, tolerance)
    except InputError:
        return None


def _while_rough(ratio: LogRatio, sizes: Sequence[int], tolerance: Tolerance) -> Roughness | None:
    gap, dim = cache(ratio.gap), sizes[-1]
    if thresholds.PREDICTION_MARGIN * gap(dim).over(tolerance) <= 1:
        return None

    def shortfall(size: float) -> float:
        return gap(size).over(tolerance) / thresholds.COMPUTED_SHARE

    def of_moves(size: int) -> float:
        """Shifting Q by k of its deviations s changes the speed by up to exp(k (1 + s/2))."""
        if ratio.width(size) > ratio.feature:
            return np.inf  # The chain steps over what holds its limit back.
        return float(np.expm1(min(max(gap(size)) * (1 + ratio.limit(size).std() / 2), 700)))

    cause = (
        f"{ratio.cause(dim)}. That alone leaves the ratio {gap(dim).w1:.2g} in W₁ from its limit"
    )
    moves = Delay(
        cause, tuple(map(of_moves, sizes)), size_needed(shortfall, dim, LARGEST_DIMENSION)
    )
    if not ratio.forecast.stationary:
        return Roughness(moves, moves, moves)
    of_ratio = moves._replace(gaps=tuple(max(gap(size)) for size in sizes))
    return Roughness(moves, moves, of_ratio, spares_states=True)


def _while_random(
    ratios: Sequence[LogRatio], sizes: Sequence[int], tolerance: Tolerance
) -> Roughness | None:
    """Where Q's limit is a constant, a chain's own Q still varies, and its first steps may fail.

    The `ratios` are Q at the save, and then at the start.
    """

    @cache
    def miss(size: float) -> float:
        """Give that of the speed, through the acceptance and through an Euler step's length."""
        pairs = (each.acceptances(size) for each in ratios)
        bends = (each.width(size) ** 2 / 2 * _stiffness(each.forecast) for each in ratios)
        return max(abs(own / (rate + 1e-300) - 1) for own, rate in pairs) + max(bends)

    def of_rate(size: float) -> float:
        own, rate = ratios[0].acceptances(size)
        return abs(own - rate) / max((rate * (1 - rate)) ** 0.5, thresholds.SMALLEST_UNIT)

    def shortfall(size: float) -> float:
        return max(of_rate(size), miss(size) / 2) / (thresholds.COMPUTED_SHARE * tolerance.w1)

    if shortfall(dim := sizes[-1]) <= 1:
        return None
    own, rate = ratios[0].acceptances(dim)
    cause = (
        f"the steps are not small yet: at N = {text.size(dim)} they would be accepted at the rate "
        f"{own:.3g} under the limit's own law, against {rate:.3g}, and the speed is off by up to "
        f"{min(miss(dim), 1):.0%}"
    )
    gaps = tuple(np.inf if miss(size) > _EARLY else miss(size) for size in sizes)
    moves = Delay(cause, gaps, size_needed(shortfall, dim, LARGEST_DIMENSION))
    acceptance = moves._replace(gaps=tuple(np.add(gaps, list(map(of_rate, sizes))).tolist()))
    return Roughness(moves, acceptance, acceptance)


def _stiffness(forecast: SamplerForecast) -> float:
    return float(forecast.points.weights @ np.abs(forecast.curvature))


def _at_the_start(claim: Claim, now: SamplerForecast) -> list[LogRatio]:
    setup = setup_of(claim.runs.last, claimed_limit(claim))
    if setup is None or setup.x0 == "stationary":
        return []
    ell = float(ell_at(setup.ell, 0.0))
    return [LogRatio.of(now.target, now.proposal, ell, strata_of(own_limit(setup), 0.0))]


def strata_of(limit: MetropolisLimit, t: float) -> list[Stratum]:
    """Give many quantiles of the limit's law at each of its scales."""
    assert isinstance(limit, ProductLimit)
    scores = np.linspace(-_REACH, _REACH, _FINE_POINTS)
    mass = np.exp(-(scores**2) / 2)
    return [
        Stratum(scale, np.asarray(law.ppf(ndtr(scores))), weight * mass / mass.sum())
        for scale, weight, law in limit.parts(t)
    ]


def _log_ratio(claim: Claim, i: int) -> LogRatio | None:
    """Give that of the chain that was run, which need not be the one that the limit is for."""
    limit = claimed_limit(claim)
    setup, t = setup_of(claim.runs.last, limit), claim.runs.time(i)
    if setup is None or t == 0 or not setup.proposal.has_outcomes:
        return None
    if not isinstance(target := setup.target, ProductTarget):
        return None
    own = own_limit(setup)  # It refuses a chain that has no limit to approach.
    chain = target, setup.proposal, float(ell_at(setup.ell, t))
    if setup.x0 == "stationary":
        return LogRatio.of(*chain)
    if limit is not None and limit.target == target:
        return LogRatio.of(*chain, strata_of(limit, t))
    if not target.scaling.are_one:  # A run does not record its scales.
        return LogRatio.of(*chain, strata_of(own, t))
    x = np.sort(claim.runs.states(i)[-1][:, 0])
    return LogRatio.of(*chain, [Stratum(1.0, x, np.full(len(x), 1 / len(x)))])
