"""How slowly a narrow feature of a product target lets a sampler approach its limit.

The log acceptance ratio Q is a sum of N terms, one for each coordinate. The limit takes each term
from a Taylor expansion of V, which needs a proposal narrower than any feature of V. It takes their
sum to be normal, which needs many coordinates on each feature. Here the law of Q is computed at a
finite N, by quadrature over one coordinate and its proposal.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import cast

import numpy as np
from scipy.special import ndtr

from compare.distances.sums import Gap, Terms, gap_from_normal, size_needed
from compare.metropolis.chains import setup_of
from compare.paths.claims import Claim
from compare.results import Tolerance
from compare.verdicts import thresholds
from compare.verdicts.comparison import Comparison, Excuse
from discrete.metropolis.samplers import MetropolisSetup
from limitcore import text
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Distribution, Normal
from limitcore.metropolis.chain import Energy, GaussianMove
from limitcore.metropolis.proposals import Proposal
from limitcore.metropolis.step_size import deviation, ell_at
from limitcore.metropolis.target import ProductTarget
from limitcore.starts import StartLike
from limits.metropolis.mean_field import ProductLimit
from limits.metropolis.sampler_limit import MetropolisLimit
from limits.metropolis.samplers import limit_of

_FINE_POINTS, _POINTS, _PROPOSALS, _REACH = 2**14, 2**10, 24, 5.5
_LARGEST_DIMENSION, _PARTICLES = 1e12, 2**16
_REFUSED = 1e3
"""A term below minus this is a sure rejection, however far below it is."""


@dataclass(frozen=True, eq=False)
class LogRatio:
    """Q at any N, when the coordinates are independent and take the values `x` with `weights`."""

    target: ProductTarget
    proposal: Proposal
    ell: float
    x: Array
    weights: Array
    stationary: bool

    @classmethod
    def of(
        cls,
        target: ProductTarget,
        proposal: Proposal,
        ell: float,
        points: tuple[Array, Array] | None = None,
    ) -> "LogRatio":
        """From many points and their masses, or else in stationarity."""
        x, mass = points or target.law.grid
        # Few points will do, if they lie closest where V is steep or curved.
        with np.errstate(all="ignore"):
            sizes = np.nan_to_num(np.square(target.derivatives(x)), posinf=0.0)
        shares = mass * (1 + sum(size / (mass @ size or 1.0) for size in sizes))
        chances = np.minimum(_POINTS * shares / shares.sum(), 1.0)
        chosen = np.diff(np.floor(0.5 + np.cumsum(chances)), prepend=0) > 0
        weights = mass[chosen] / chances[chosen]
        return cls(target, proposal, ell, x[chosen], weights / weights.sum(), points is None)

    @cached_property
    def limit(self) -> Normal:
        slope, curvature = self.target.derivatives(self.x)
        a = float(self.weights @ slope**2)
        b = a if self.stationary else float(self.weights @ curvature)
        return self.proposal.log_ratio(self.target, self.ell, a, b)

    @cached_property
    def feature(self) -> float:
        """The width 1/√|V″| of the part of the target that carries E V′²."""
        slope, curvature = self.target.derivatives(self.x)
        shares = self.weights * slope**2
        return float(np.sqrt(shares.sum() / (shares @ np.abs(curvature) + 1e-300)))

    def width(self, dim: float) -> float:
        return deviation(self.ell, round(dim), self.proposal.power)

    def term(self, dim: float) -> Terms:
        """The law of one coordinate's term."""
        move, size = self.proposal, self.width(dim)
        assert isinstance(move, GaussianMove)
        energy = Energy(self.target, None, lambda x: self.target.derivatives(x)[0])
        noise, chances = np.polynomial.hermite_e.hermegauss(_PROPOSALS)
        start = self.x[:, None]
        with np.errstate(all="ignore"):
            y = (move.mean(energy, start, size) + size * noise).reshape(-1, 1)
            x = np.repeat(start, _PROPOSALS, axis=0)
            q = (self.target(x) - self.target(y))[:, 0]
            if not move.symmetric:
                q += move.log_density(energy, x, y, size) - move.log_density(energy, y, x, size)
        q = np.clip(np.nan_to_num(q, nan=-_REFUSED), -_REFUSED, _REFUSED)
        weights = np.outer(self.weights, chances / chances.sum()).ravel()
        if self.stationary:
            # By reversibility −q is e^q times as likely as q. That keeps the mean, which is a small
            # difference, exact. It also counts the jumps into a mode that the nodes step over.
            q, weights = q[q < 0], weights[q < 0]
            q, weights = np.append(q, -q), np.append(weights, weights * np.exp(q))
            q, weights = np.append(q, 0.0), np.append(weights, max(1 - weights.sum(), 0.0))
        return Terms(q, weights / weights.sum())

    def gap(self, dim: float) -> Gap:
        term, limit, dim = self.term(dim), self.limit, round(dim)
        centred = Terms((term.values - term.moment(1)) / limit.std(), dim * term.counts)
        mean = (dim * term.moment(1) - limit.mean()) / limit.std()
        return gap_from_normal(centred, mean=mean, trials=dim)

    def cause(self, dim: int) -> str:
        term, width = self.term(dim), self.width(dim)
        centred = Terms(term.values - term.moment(1), term.counts)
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
        if (ratio := _log_ratio(claim, limit, i)) is None or not 0 < ratio.limit.std() < np.inf:
            return list(found)
        dim, gap = max(round(claim.runs.ladder.sizes[-1]), 1), cache(ratio.gap)
        matters = thresholds.COMPUTED_MARGIN * gap(dim).over(tolerance) > 1
        if not matters or _tends_elsewhere(found, claim, limit, i):
            return list(found)
    except InputError:  # The chain that was run has no limit to approach.
        return list(found)
    share = thresholds.COMPUTED_SHARE
    needed = size_needed(lambda n: gap(n).over(tolerance) / share, dim, _LARGEST_DIMENSION)
    size = "N over 10¹²" if np.isinf(needed) else f"about N = {text.size(needed)}"
    excuse = Excuse(
        reason=f"{ratio.cause(dim)}. That alone leaves the ratio {gap(dim).w1:.2g} in W₁ from its "
        "limit",
        remedy=f"The limit needs {size}.",
        closes_at=needed,
    )
    of_q = thresholds.COMPUTED_MARGIN * max(gap(dim))
    # Shifting Q by k of its deviations s changes the chain's speed by up to exp(k (1 + s/2)).
    of_moves = float(np.expm1(min(of_q * (1 + ratio.limit.std() / 2), 700)))
    if ratio.width(dim) > ratio.feature:
        of_moves = np.inf  # The chain steps over what holds its limit back.
    allowances: dict[str, float] = {}
    if ratio.stationary:  # Then at every N the coordinates are independent, with the target's law.
        allowances = {"marginal": 0.0, "independence": 0.0, "acceptance": of_q}

    def slowed(each: Comparison) -> Comparison:
        is_rate = each.kind == "acceptance" and each.expected
        allowance = of_moves if is_rate else allowances.get(each.kind, of_moves)
        return each.slowed(excuse._replace(allowance=allowance)) if allowance else each

    return list(map(slowed, found))


def _log_ratio(claim: Claim, limit: ProductLimit | None, i: int) -> LogRatio | None:
    """Of the chain that was run, which need not be the one that the limit is for."""
    setup, t = setup_of(claim.runs.last, limit), claim.runs.time(i)
    if setup is None or t == 0 or not isinstance(setup.proposal, GaussianMove):
        return None
    if not isinstance(target := setup.target, ProductTarget):
        return None
    chain = target, setup.proposal, float(ell_at(setup.ell, t))
    if setup.x0 == "stationary":
        return LogRatio.of(*chain)
    if limit is None or limit.target != target:
        x = np.sort(claim.runs.states(i)[-1][:, 0])
        return LogRatio.of(*chain, (x, np.full(len(x), 1 / len(x))))
    scores = np.linspace(-_REACH, _REACH, _FINE_POINTS)
    mass = np.exp(-(scores**2) / 2)
    return LogRatio.of(*chain, (np.asarray(limit.law(t).ppf(ndtr(scores))), mass / mass.sum()))


def _tends_elsewhere(
    found: Sequence[Comparison], claim: Claim, limit: ProductLimit | None, i: int
) -> bool:
    """Whether the chain's own limit is not the claimed one, by its Q or else by its increments."""
    setup, t = claim.runs.setup, claim.runs.time(i)
    if not isinstance(setup, MetropolisSetup):
        return False
    truth = _own_limit(setup)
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


@lru_cache(maxsize=1)
def _own_limit(setup: MetropolisSetup) -> MetropolisLimit:
    x0 = cast("StartLike", setup.x0)
    return limit_of(setup.proposal, setup.target, x0=x0, ell=setup.ell, particles=_PARTICLES)
