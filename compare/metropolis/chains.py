"""A ladder of chains, and why it may be too early to hold a gap against their limit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import cast

import numpy as np

from compare.pairing import Request
from compare.paths.claims import Claim
from compare.paths.runs import RescaledRuns, States
from compare.verdicts import thresholds, vectors
from compare.verdicts.comparison import Comparison, Excuse
from discrete.metropolis.recording import ChainSetup
from discrete.metropolis.samplers import MetropolisSetup
from limitcore import text
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Distribution
from limitcore.metropolis.hilbert import FunctionSpace
from limitcore.metropolis.proposals import RWM
from limitcore.metropolis.step_size import ell_at
from limitcore.run import SHOWN_PATHS, Run
from limitcore.starts import StartLike
from limits.metropolis.sampler_limit import MetropolisLimit
from limits.metropolis.samplers import limit_of

_OUT_OF_REACH = 10**4
"""Of a dimension, for tens of thousands of chains."""
_PARTICLES = 2**16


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
    derived = True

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
    def shown_direction(self) -> tuple[str, Array]:
        return "", np.ones(1)

    @property
    def origin(self) -> list[States]:
        """The first states after the start that every rung has."""
        return next((each for each in self.runs.recorded() if each[-1].time > 0), [])

    @property
    def needed_times(self) -> Array:
        """All at which the limit will be asked for something, so that one solution serves."""
        checked = self.runs.checked
        earlier = [then for i in checked for then in self.earlier(i)] + self.origin[-1:]
        return np.unique([0.0, *(then.time for then in earlier), *self.runs.last.times[checked]])

    def law(self, t: float, rung: int = -1) -> Distribution:
        return self.limit.law(t)

    def moves(self, i: int, earlier: list[States]) -> list[Comparison]:
        runs, t = self.runs, self.runs.time(i)
        about = runs.about(f"increment of {runs.label}", t, "dynamics", earlier[-1].time)
        values = [x - then.x for x, then in zip(runs.states(i), earlier, strict=True)]
        pairs = zip(self.limits, earlier, strict=True)
        laws = [limit.increment(then.time, t) for limit, then in pairs]
        return [vectors.along(about, values, laws, np.ones(1))]

    def marginals(self, i: int) -> list[Comparison]:
        t, states = self.runs.time(i), self.runs.states(i)
        about = self.runs.about(self.runs.label, t)
        return [vectors.along(about, states, [self.law(t)] * len(states), np.ones(1))]

    def paths(self, times: Array) -> Array:
        return self.limit.sample_paths(times, replicas=SHOWN_PATHS)[..., None]


def while_barely_moved(
    found: Comparison, runs: RescaledRuns, limit: object, law: Distribution | None = None
) -> Comparison:
    """A chain that has hardly moved is not yet diffusing, and its distance need not fall."""
    rung = runs.ladder.baseline
    if (setup := setup_of(runs.runs[rung], limit)) is None:
        return found
    ell, power = np.max(ell_at(setup.ell, np.linspace(0, found.time or 0, 9))), setup.proposal.power
    width, spread = setup.proposal.size(ell, setup.dim), np.sqrt((law or found.laws[rung]).var())
    if isinstance(setup.target, FunctionSpace):
        width *= setup.target.deviations(1)[0]
    if not 0 < spread < width:
        return found
    reason = f"at N = {setup.dim} one proposal is still wider than the limit's whole law"
    return found.excused(
        1 + width / spread, reason, setup.dim * min(width / spread, 1e20) ** (2 / power)
    )


def while_rounded(found: Sequence[Comparison], claim: SamplerClaim) -> list[Comparison]:
    """A user's own chain may round ℓ in another way than ours, or not at all."""
    asked, taken = claim.limit.ell, claim.limits[-1].ell
    if isinstance(claim.runs.setup, MetropolisSetup) or asked == taken:
        return list(found)
    last, proposal = claim.runs.last, claim.limit.dynamics.proposal
    assert isinstance(asked, float)
    if last.step_size and not proposal.is_other_rounding(asked, last.size or 1, last.step_size):
        return list(found)
    one, other = (each.log_ratio(0.0) for each in (claim.limit, claim.limits[-1]))
    assert one is not None
    assert other is not None
    gap = abs(one.mean() - other.mean()) + abs(one.std() - other.std())
    reason = "your chain may fill a transition with another number of steps than ours"
    remedy = "Use sizes at which a whole number of steps fills it."
    remedy += "" if last.step_size else " Or give the runs their step_size."
    slack = Excuse(thresholds.COMPUTED_MARGIN * gap / other.std(), reason, remedy=remedy)
    exact = ("marginal", "independence")
    return [each if each.kind in exact else each.slowed(slack) for each in found]


def at_one_save(
    claim: Claim,
    limit: object,
    i: int,
    states: Sequence[Comparison],
    others: Sequence[Comparison] = (),
) -> list[Comparison]:
    """The comparisons of the chain's `states`, and the `others`, with their shared excuses."""
    # Where it is too early to judge the chain's states, it is too early for the rest.
    if excuses := [each.excuse for each in states if each.excuse.reason]:
        longest = max(excuses, key=lambda excuse: excuse.until)
        others = [each.excused(np.inf, longest.reason, longest.until) for each in others]
    found, run = [_if_out_of_reach(each) for each in (*states, *others)], claim.runs.last
    if (setup := setup_of(run, limit)) is None or not (earlier := claim.earlier(i)):
        return found
    recorded = () if run.earlier_times is None else run.earlier_times
    steps = np.concatenate([run.times, recorded]) * setup.steps_per_time
    if np.allclose(steps, np.rint(steps)):
        return found
    # Joining steps by lines smooths the path, by an amount that jumps about with N.
    smoothing = thresholds.SMOOTHING / ((run.times[i] - earlier[-1].time) * setup.steps_per_time)
    reason = "the saves fall between the chain's few steps"
    found = [c.excused(c.excuse.allowance + smoothing, c.excuse.reason or reason) for c in found]
    return list(map(_if_out_of_reach, found))


def _if_out_of_reach(found: Comparison) -> Comparison:
    if found.excuse.until <= _OUT_OF_REACH:
        return found
    size = text.size(text.round_up(found.excuse.until, 1))
    remedy = f"That lasts to about N = {size}: lower ell, or save at later times."
    return replace(found, excuse=found.excuse._replace(remedy=remedy))
