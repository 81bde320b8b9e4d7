"""A ladder of chains with a sampler's limit, as the driver takes them.

A user's own stationary chains may miss the forecast of our sampler with the same limit. That is no
fault, and a further check asks whether their acceptance rate closes in on the forecast.

A user's HMC may round its number of leapfrog steps otherwise than ours. The checks allow for that,
unless its `step_size` rules it out. They are sharpest where `length` × N^(1/4)/ℓ is a whole number.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import cast

import numpy as np

from compare.distances.means import Expected, correlation_terms
from compare.driver.claim import Claim, Lag
from compare.driver.derived import Derived
from compare.driver.moves import Move, Residual
from compare.driver.names import Direction
from compare.driver.runs import RescaledRuns, States
from compare.pairing import Request
from compare.verdicts.comparison import Statistic
from discrete.metropolis.recording import ChainSetup
from discrete.metropolis.setup import MetropolisSetup
from limitcore.curves import midpoints
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Distribution
from limitcore.metropolis.hilbert import FunctionSpace
from limitcore.metropolis.hilbert.base import Point
from limitcore.metropolis.proposals import RWM
from limitcore.metropolis.step_size import ell_at
from limitcore.run import SHOWN_PATHS, Run
from limitcore.starts import StartLaw, StartLike
from limits.metropolis.dynamics import ClaimedDynamics
from limits.metropolis.sampler_limit import MetropolisLimit, SamplerStart, checked_times
from limits.metropolis.samplers import limit_of

_PARTICLES = 2**16
_POINTS = 257
"""At which two schedules, or two starts, are compared."""


def first_coordinates(request: Request) -> RescaledRuns:
    runs = RescaledRuns.of(request, "dimension", dim=1)
    setup = setup_of(runs.last, request.limit)
    rate = (setup.proposal if setup else RWM).expected_rate
    return replace(runs, label="Z", meaning=", one coordinate", expected_rate=rate)


def setup_of(run: Run, limit: object) -> MetropolisSetup | None:
    """A user's own chain is taken to be the one that its claimed limit is for."""
    if isinstance(run.setup, MetropolisSetup):
        return run.setup
    if not isinstance(limit, MetropolisLimit) or run.size is None:
        return None
    dim = max(round(run.size), 1)
    return MetropolisSetup(limit.dynamics.proposal, limit.target, limit.ell, dim, limit.x0)


@lru_cache(maxsize=1)
def own_limit(setup: MetropolisSetup) -> MetropolisLimit:
    """Of the chain that was run, which need not be the claimed one."""
    x0 = cast("StartLike", setup.x0)
    return limit_of(setup.proposal, setup.target, x0=x0, ell=setup.ell, particles=_PARTICLES)


@dataclass(frozen=True, eq=False)
class SamplerClaim(Claim):
    """A derived limit, about the first coordinate."""

    limit: MetropolisLimit

    @classmethod
    def of(cls, request: Request, limit: MetropolisLimit) -> "SamplerClaim":
        request.refuse("of", "direction", "x0")
        if isinstance(setup := request.runs[0].setup, ChainSetup):
            raise InputError(
                "These runs count steps, and the limit has a clock of its own. Put them on it, as "
                "in Run(run.values, run.times / N, size=N) for a random walk."
            )
        targets = (
            limit.target,
            setup.target if isinstance(setup, MetropolisSetup) else limit.target,
        )
        if len({isinstance(target, FunctionSpace) for target in targets}) > 1:
            raise InputError(
                "One of the runs and the limit has a product target, and the other a Hilbert "
                "target. Give both the same target."
            )
        return cls(first_coordinates(request).started(), limit)

    @cached_property
    def limits(self) -> list[MetropolisLimit]:
        """For each rung. They differ where a chain must round ℓ, and the rung has its size."""
        found: dict[object, MetropolisLimit] = {}
        each = (self.limit.in_dimension(r.size) if r.size else self.limit for r in self.runs.runs)
        return [found.setdefault(limit.ell, limit) for limit in each]

    @property
    def notes(self) -> list[str]:
        ells = [limit.ell for limit in self.limits]
        if all(ell == self.limit.ell for ell in ells):
            return list(self.limit.notes)
        return [
            *self.limit.notes,
            "A whole number of steps must fill a transition, so each size is held to the limit at "
            f"its own ell: {', '.join(f'{ell:.4g}' for ell in ells)}.",
        ]

    @property
    def shown_direction(self) -> Direction:
        return Direction(np.ones(1))

    @property
    def origin(self) -> list[States]:
        """The first states after the start that every rung has."""
        return next((each for each in self.runs.recorded() if each[-1].asked > 0), [])

    @property
    def needed_times(self) -> Array:
        """All at which the limit will be asked for something, so that one solution serves."""
        earlier = [then for i in self.runs.checked for then in self.earlier(i)] + self.origin
        return np.unique([0.0, *(then.time for then in earlier), *self.runs.checked_times])

    @cached_property
    def _laws(self) -> dict[float, Distribution]:
        return {}

    def law(self, t: float, rung: int = -1) -> Distribution:
        if t not in self._laws:
            self._laws[t] = self.limit.law(t)
        return self._laws[t]

    def increment(self, s: float, t: float) -> Distribution:
        return self.limit.increment(s, t)

    def moves(self, rung: int, since: States, times: list[float], purpose: str) -> list[Move]:
        """A chain's pace depends on the law of all its coordinates, so no other start will do."""
        return [_SamplerMove(self.limits[rung], since.time, t) for t in times]

    def lags(self, i: int) -> list[Lag]:
        """The correlation is followed from the `origin` instead, as a curve in time."""
        earlier = self.earlier(i)
        return [self.lag_from(earlier, i)._replace(with_correlation=False)] if earlier else []

    def paths(self, times: Array) -> Array:
        return self.limit.sample_paths(times, replicas=SHOWN_PATHS)[..., None]


@dataclass(frozen=True, eq=False)
class _SamplerMove(Move):
    limit: MetropolisLimit
    s: float
    t: float

    @cached_property
    def _increment(self) -> Distribution:
        return self.limit.increment(self.s, self.t)

    def residual(self, statistic: Statistic) -> Residual:
        return Residual(np.eye(1), 0.0, self._increment)

    def correlation(self, before: Array, after: Array, d: Array) -> tuple[Array, Expected]:
        value, error_bound = self.limit.correlation(self.s, self.t)
        if np.isnan(value):  # One side is a point, such as the start. Its terms are all 0 too.
            value = error_bound = 0.0
        return correlation_terms(before @ d, after @ d), Expected(value, 1 - value**2, error_bound)


def claimed_limit(claim: Claim) -> MetropolisLimit | None:
    """Give the sampler's limit that is claimed. None for a process or a law that a user states."""
    return claim.limit if isinstance(claim, SamplerClaim) else None


def derived_limit(claim: Claim) -> Derived | None:
    """Give the limit of one of our own chains. None for a user's chain, or one with no limit."""
    setup = claim.runs.setup
    if not isinstance(setup, MetropolisSetup):
        return None
    if isinstance(claim, SamplerClaim) and is_limit_of(claim.limit, setup, claim.runs.time(-1)):
        return Derived()
    try:
        own = SamplerClaim(claim.runs, own_limit(setup))
        own.limit.prepare(checked_times(own.needed_times))
    except InputError:
        return None
    return Derived(own)


def is_limit_of(limit: MetropolisLimit, setup: MetropolisSetup, end: float) -> bool:
    """Tell whether a limit was derived for these very settings, up to the time `end`."""
    same_chain = (limit.target, limit.dynamics.proposal) == (setup.target, setup.proposal)
    if not same_chain or isinstance(limit.dynamics, ClaimedDynamics):
        return False
    times = np.linspace(0, end, _POINTS)
    same_step = np.array_equal(ell_at(limit.ell, times), ell_at(setup.ell, times))
    return same_step and np.array_equal(_fingerprint(limit.x0), _fingerprint(setup.x0))


def _fingerprint(x0: SamplerStart) -> Array:
    """Give numbers that are the same for two starts only if the starts are."""
    if isinstance(x0, StartLaw):
        return np.append(np.inf, x0.law.ppf(midpoints(_POINTS)))
    if isinstance(x0, Point):
        return x0.modes(min(x0.known, _POINTS))
    return np.empty(0) if x0 == "stationary" else np.array([x0])
