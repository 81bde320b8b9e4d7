"""Advice for a sampler from its limit: the step size, a schedule from a cold start, the burn-in."""

import math
from dataclasses import dataclass, replace

import numpy as np

from limitcore import inputs, text
from limitcore.errors import DivergenceError, InputError
from limitcore.inputs import Array
from limitcore.laws import ScalarLaw
from limitcore.metropolis.hilbert import FunctionSpace
from limitcore.metropolis.proposals import MALA, Proposal, Target
from limitcore.metropolis.step_size import Step, StepLike, StepSchedule, deviation
from limitcore.metropolis.target import ProductTarget
from limitcore.starts import StartLike
from limits.metropolis.approach import DistanceCurve, GreedyDynamics, Mixing, mixing_of
from limits.metropolis.dynamics import Dynamics
from limits.metropolis.sampler_limit import LONGEST_TIME, MetropolisLimit, SamplerStart
from limits.metropolis.samplers import limit_of, rwm_limit

DISTANCE = 0.05
_ROWS, _KNOTS = 13, 7
_SEARCH_WORK = 40_000


@dataclass(frozen=True, eq=False, repr=False)
class BurnIn:
    ell: Step
    time: float | None
    steps: int | None
    """From then on the limit stays within the distance. None if it is not seen to get there."""
    descent: DistanceCurve

    def __repr__(self) -> str:
        return (
            "not reached" if self.steps is None else f"{self.steps:,} steps (t = {self.time:.3g})"
        )


@dataclass(frozen=True, eq=False, repr=False)
class SamplerPlan:
    sampler: str
    target: ProductTarget | FunctionSpace
    dim: int
    ell: float
    """The best in stationarity, like the next three."""
    proposal_sd: float
    acceptance: float
    speed: float
    """D, the rate of the Langevin diffusion."""
    curve: Array
    """Rows of ℓ, acceptance and speed."""
    notes: tuple[str, ...]
    own: tuple[float, float, float] | None = None
    """Such a row for your own constant ℓ."""
    x0: SamplerStart | None = None
    distance: float | None = None
    burn_in: BurnIn | None = None
    """With the planned schedule."""
    constant_burn_in: BurnIn | None = None
    """With the stationary ℓ throughout."""
    own_burn_in: BurnIn | None = None
    references: dict[int, ScalarLaw] | None = None
    """The target's law of each coordinate in which the distance is taken."""

    @property
    def schedule(self) -> Step:
        """ℓ(t), for `discrete.rwm` and `rwm_limit`."""
        return self.ell if self.burn_in is None else self.burn_in.ell

    @property
    def burn_ins(self) -> dict[str, BurnIn]:
        named = {
            "planned": self.burn_in,
            "constant": self.constant_burn_in,
            "own": self.own_burn_in,
        }
        return {name: found for name, found in named.items() if found}

    def __repr__(self) -> str:
        lead = (
            f"{self.sampler} with N = {self.dim:,}: in stationarity ell = {self.ell:.4g}, "
            f"proposal_sd = {self.proposal_sd:.4g}, acceptance {self.acceptance:.3f}"
        )
        rows = [(f"{name} ell", str(found)) for name, found in self.burn_ins.items()]
        burn_ins = [f"Burn-in to {self.distance:g} in KS:", text.table(rows)] if rows else []
        return "\n".join([lead, *burn_ins, *self.notes])


def rwm_plan(
    target: ProductTarget | FunctionSpace,
    *,
    dim: int,
    x0: StartLike = "stationary",
    distance: float | None = None,
    ell: StepLike | None = None,
) -> SamplerPlan:
    """The fastest ℓ in stationarity, and from `x0` the schedule that soonest comes within
    `distance` (0.05) of the target, in KS. Give your own `ell` to see how it compares.
    """
    limit = rwm_limit(target, x0=x0, ell=1.0 if ell is None else ell)
    plan = _stationary(limit, dim, ell is not None)
    if limit.x0 == "stationary":
        if distance is not None:
            raise InputError("distance is about a burn-in. Give a cold start x0, or leave it out.")
        return plan
    mixing = mixing_of(limit, DISTANCE if distance is None else distance)

    def burn_in(step: Step) -> BurnIn:
        time = (curve := mixing.careful(step)).arrival(mixing.level)
        if time == np.inf:
            return BurnIn(step, None, None, curve)
        return BurnIn(step, time, math.ceil(time * plan.dim), curve)

    schedule = _search(mixing, target, plan.ell)
    best = constant = burn_in(plan.ell)
    if schedule is not None and (found := burn_in(schedule)).time is not None:
        best = found if constant.time is None or found.time < constant.time else constant
    own, notes = None, list(plan.notes)
    try:
        own = None if ell is None else burn_in(limit.ell)
    except InputError as error:
        notes.append(f"Your own ell has no burn-in. {error}")
    if best.time is None:
        notes.append(
            "No step size is seen to reach that distance in a time that can be solved for. The "
            "target may have modes that lie far apart, or the start may be very far out."
        )
    return replace(
        plan,
        x0=limit.x0,
        distance=mixing.level,
        burn_in=best,
        constant_burn_in=constant,
        own_burn_in=own,
        references=mixing.references,
        notes=(*notes, *mixing.caveats(best.ell, best.time or 0, plan.dim)),
    )


def mala_plan(target: ProductTarget, *, dim: int, ell: StepLike | None = None) -> SamplerPlan:
    """The fastest ℓ in stationarity. Give your own `ell` to see how it compares."""
    return stationary_plan(MALA, target, dim=dim, ell=ell)


def stationary_plan(
    proposal: Proposal, target: Target, *, dim: int, ell: StepLike | None
) -> SamplerPlan:
    limit = limit_of(proposal, target, x0="stationary", ell=1.0 if ell is None else ell)
    return _stationary(limit, dim, ell is not None)


def _stationary(limit: MetropolisLimit, dim: int, has_own: bool) -> SamplerPlan:
    from scipy.optimize import minimize_scalar

    proposal, target = limit.dynamics.proposal, limit.target

    def row(ell: float) -> tuple[float, float, float]:
        speed, _, acceptance = proposal.coefficients(target, ell, *[target.information] * 2)
        return float(ell), acceptance, speed

    dim = inputs.count("dim", dim, most=inputs.MOST_STEPS)
    scale = proposal.stiffness(target) ** -0.5
    best = minimize_scalar(lambda x: -row(x * scale)[2], (0.5, 1.3, 3), tol=1e-10).x * scale
    ell, acceptance, speed = row(best)
    curve = np.array([row(x) for x in ell * np.linspace(0.02, 3, 150)])
    own = row(limit.ell) if has_own and isinstance(limit.ell, float) else None
    sd = deviation(ell, dim, proposal.power)
    return SamplerPlan(
        proposal.name, target, dim, ell, sd, acceptance, speed, curve, limit.notes, own
    )


def _search(mixing: Mixing, target: Target, stationary: float) -> StepSchedule | None:
    """Start from the greedy rule or the constant, and stretch ℓ at a few times to arrive sooner."""
    from scipy.optimize import minimize

    greedy, level = GreedyDynamics(target, stationary), mixing.level
    mixing.calibrate(greedy)
    first = mixing.rough(greedy, LONGEST_TIME).arrival(level)
    second = mixing.rough(Dynamics(target, stationary), LONGEST_TIME).arrival(level)
    if not 0 < (end := min(first, second)) < np.inf:
        return None
    times, ells = np.linspace(0, end, _ROWS), np.full(_ROWS, stationary)
    if first < second:
        ells = np.array([greedy.best_ell(*pair) for pair in mixing.moments(greedy, times)])

    def stretched(logs: Array) -> Array:
        """ℓ at the times, multiplied by factors whose logarithms are given at the knots."""
        return ells * np.exp(np.interp(times, np.linspace(0, end, _KNOTS), logs))

    def relative_burn_in(logs: Array) -> float:
        dynamics = Dynamics(target, StepSchedule(np.column_stack([times, stretched(logs)])))
        try:
            curve = mixing.rough(dynamics, 1.5 * end)
        except DivergenceError:
            return 10.0
        if (arrival := curve.arrival(level)) < np.inf:
            return arrival / end
        return 1.5 + float(np.log(curve.distances[-1] / level))

    for _ in range(2):  # The second round lays the rows over the shorter time.
        before, zero = mixing.work, np.zeros(_KNOTS)
        relative_burn_in(zero)
        calls = int(np.clip(_SEARCH_WORK / 2 / (mixing.work - before), 24, 160))
        options = {"eps": 0.02, "maxfun": calls, "ftol": 1e-4}
        found = minimize(relative_burn_in, zero, bounds=[(-1.0, 1.0)] * _KNOTS, options=options)
        logs, share = found.x, min(relative_burn_in(found.x), 1.5)
        later = np.linspace(0, end * share, _ROWS)
        times, ells, end = later, np.interp(later, times, stretched(logs)), end * share
    rows = np.column_stack([[*times, 1.1 * end], [*ells, stationary]])
    return StepSchedule([[float(f"{x:.4g}") for x in row] for row in rows])
