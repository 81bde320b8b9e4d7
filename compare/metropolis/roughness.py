"""How slowly a narrow feature of a product target lets a sampler approach its limit.

The log acceptance ratio Q is a sum of N terms, one for each coordinate. The limit takes each term
from a Taylor expansion of V, which needs a proposal narrower than any feature of V. It takes their
sum to be normal, which needs many coordinates on each feature. The forecast gives the law of Q at a
finite N, and so the gap that is still to be expected.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.special import ndtr

from compare.distances.sums import Gap, Terms, gap_from_normal, size_needed
from compare.measures import Tolerance
from compare.metropolis.chains import own_limit, setup_of
from compare.metropolis.diagnostics import lowest_ratio
from compare.paths.claims import Claim
from compare.verdicts import thresholds
from compare.verdicts.comparison import Comparison, Excuse
from discrete.metropolis.samplers import MetropolisSetup
from limitcore import text
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Distribution, Normal
from limitcore.metropolis.proposals import Proposal, normal_acceptance
from limitcore.metropolis.step_size import ell_at
from limitcore.metropolis.target import ProductTarget
from limits.metropolis.forecast import LARGEST_DIMENSION, SamplerForecast, StepForecast
from limits.metropolis.mean_field import ProductLimit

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
        points: tuple[Array, Array] | None = None,
    ) -> "LogRatio":
        """From many points and their masses, or else in stationarity."""
        return cls(SamplerForecast.of(target, proposal, points), ell)

    def limit(self, dim: float) -> Normal:
        return self.forecast.limit(self.ell, dim)

    @cached_property
    def feature(self) -> float:
        """The width 1/√|V″| of the part of the target that carries E V′²."""
        slope, curvature = self.forecast.target.derivatives(self.forecast.x)
        shares = self.forecast.weights * slope**2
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


def while_rough(
    found: Sequence[Comparison],
    claim: Claim,
    limit: ProductLimit | None,
    i: int,
    tolerance: Tolerance,
) -> list[Comparison]:
    """The comparisons at save i, excused for the gap that the chain's own Q still has."""
    try:
        dim = max(round(claim.runs.ladder.sizes[-1]), 1)
        if (ratio := _log_ratio(claim, limit, i)) is None or not ratio.limit(dim).std() < np.inf:
            return list(found)
        if not ratio.limit(dim).std():
            if _tends_elsewhere(found, claim, limit, i):
                return list(found)
            return _while_random(found, claim, ratio, tolerance)
        gap = cache(ratio.gap)
        matters = thresholds.COMPUTED_MARGIN * gap(dim).over(tolerance) > 1
        if not matters or _tends_elsewhere(found, claim, limit, i):
            return list(found)
    except InputError:  # The chain that was run has no limit to approach.
        return list(found)
    share = thresholds.COMPUTED_SHARE
    needed = size_needed(lambda n: gap(n).over(tolerance) / share, dim, LARGEST_DIMENSION)
    excuse = Excuse(
        reason=f"{ratio.cause(dim)}. That alone leaves the ratio {gap(dim).w1:.2g} in W₁ from its "
        "limit",
        remedy=_needs(needed),
        closes_at=needed,
    )
    of_q = thresholds.COMPUTED_MARGIN * max(gap(dim))
    # Shifting Q by k of its deviations s changes the chain's speed by up to exp(k (1 + s/2)).
    of_moves = float(np.expm1(min(of_q * (1 + ratio.limit(dim).std() / 2), 700)))
    if ratio.width(dim) > ratio.feature:
        of_moves = np.inf  # The chain steps over what holds its limit back.
    allowances: dict[str, float] = {}
    if (
        ratio.forecast.stationary
    ):  # Then at every N the coordinates are independent, with the target's law.
        allowances = {"marginal": 0.0, "independence": 0.0, "acceptance": of_q}

    def slowed(each: Comparison) -> Comparison:
        is_rate = each.kind == "acceptance" and each.expected
        allowance = of_moves if is_rate else allowances.get(each.kind, of_moves)
        return each.slowed(excuse._replace(allowance=allowance)) if allowance else each

    return list(map(slowed, found))


def _needs(size: float) -> str:
    return f"The limit needs {'N over 10¹²' if np.isinf(size) else f'about N = {text.size(size)}'}."


def _while_random(
    found: Sequence[Comparison], claim: Claim, now: LogRatio, tolerance: Tolerance
) -> list[Comparison]:
    """Where Q's limit is a constant. A chain's own Q still varies, and its first steps may fail."""
    ladder, forecast = claim.runs.ladder, now.forecast
    dim, baseline = (max(round(ladder.sizes[k]), 1) for k in (-1, ladder.baseline))
    ratios = [now, *_at_the_start(claim, forecast)]

    def miss(size: float) -> float:
        """Of the speed, through the acceptance and through the length of an Euler step."""
        pairs = (each.acceptances(size) for each in ratios)
        bends = (each.width(size) ** 2 / 2 * _stiffness(each.forecast) for each in ratios)
        return max(abs(own / (rate + 1e-300) - 1) for own, rate in pairs) + max(bends)

    def of_rate(size: float) -> float:
        own, rate = now.acceptances(size)
        return abs(own - rate) / max((rate * (1 - rate)) ** 0.5, thresholds.SMALLEST_UNIT)

    def shortfall(size: float) -> float:
        return max(of_rate(size), miss(size) / 2) / (thresholds.COMPUTED_SHARE * tolerance.w1)

    if shortfall(dim) <= 1:
        return list(found)
    needed, (own, rate) = size_needed(shortfall, dim, LARGEST_DIMENSION), now.acceptances(dim)
    reason = (
        f"the steps are not small yet: at N = {text.size(dim)} they would be accepted at the rate "
        f"{own:.3g} under the limit's own law, against {rate:.3g}, and the speed is off by up to "
        f"{min(miss(dim), 1):.0%}"
    )
    of_moves = np.inf if miss(baseline) > _EARLY else miss(dim)
    excuse = Excuse(reason=reason, remedy=_needs(needed), closes_at=needed)

    def slowed(each: Comparison) -> Comparison:
        allowance = of_moves + (of_rate(dim) if each.kind == "acceptance" else 0.0)
        return each.slowed(excuse._replace(allowance=thresholds.COMPUTED_MARGIN * allowance))

    return list(map(slowed, found))


def _stiffness(forecast: SamplerForecast) -> float:
    return float(forecast.weights @ np.abs(forecast.target.curvature(forecast.x)))


def _at_the_start(claim: Claim, now: SamplerForecast) -> list[LogRatio]:
    setup = setup_of(claim.runs.last, getattr(claim, "limit", None))
    if setup is None or setup.x0 == "stationary":
        return []
    ell = float(ell_at(setup.ell, 0.0))
    return [LogRatio.of(now.target, now.proposal, ell, _points(own_limit(setup).law(0.0)))]


def _points(law: Distribution) -> tuple[Array, Array]:
    scores = np.linspace(-_REACH, _REACH, _FINE_POINTS)
    mass = np.exp(-(scores**2) / 2)
    return np.asarray(law.ppf(ndtr(scores))), mass / mass.sum()


def _log_ratio(claim: Claim, limit: ProductLimit | None, i: int) -> LogRatio | None:
    """Of the chain that was run, which need not be the one that the limit is for."""
    setup, t = setup_of(claim.runs.last, limit), claim.runs.time(i)
    if setup is None or t == 0 or not setup.proposal.has_outcomes:
        return None
    if not isinstance(target := setup.target, ProductTarget):
        return None
    chain = target, setup.proposal, float(ell_at(setup.ell, t))
    if setup.x0 == "stationary":
        return LogRatio.of(*chain)
    if limit is None or limit.target != target:
        x = np.sort(claim.runs.states(i)[-1][:, 0])
        return LogRatio.of(*chain, (x, np.full(len(x), 1 / len(x))))
    return LogRatio.of(*chain, _points(limit.law(t)))


def _tends_elsewhere(
    found: Sequence[Comparison], claim: Claim, limit: ProductLimit | None, i: int
) -> bool:
    """Whether the chain's own limit is not the claimed one, by its Q or else by its increments."""
    setup, t = claim.runs.setup, claim.runs.time(i)
    if not isinstance(setup, MetropolisSetup):
        return False
    truth = own_limit(setup)
    own: Distribution | None
    other: Distribution
    if limit is not None and (claimed := limit.log_ratio(t)) is not None:
        same = (limit.target, limit.x0) == (truth.target, truth.x0)
        same &= (limit.dynamics.proposal, limit.ell) == (setup.proposal, setup.ell)
        own, other = (claimed if same else truth.log_ratio(t)), claimed
    elif moves := [each for each in found if each.name.startswith("increment")]:
        own, other = truth.increment(claim.earlier(i)[-1].time, t), moves[0].laws[-1]
    else:
        return False
    assert own is not None
    gap = abs(own.mean() - other.mean()) + abs(own.std() - other.std())
    return bool(gap > thresholds.ANOTHER_LIMIT * own.std())
