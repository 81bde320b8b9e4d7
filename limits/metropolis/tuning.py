"""Advice for a sampler from its limit: the step size, a schedule from a cold start, the burn-in.

For RWM, choosing the ℓ that is fastest at each moment can give a longer burn-in than a constant ℓ.
So the search minimises the burn-in itself. It starts from the better of those two schedules, and
rescales ℓ at seven points in time, by two rounds of L-BFGS-B. What it finds is a local optimum. A
finer solver then gives the times that are printed, and the constant is kept if the schedule does
not beat it. The schedule ends at the stationary ℓ. It depends on time alone, so the chain keeps its
target.

For a Hilbert target the search treats each mode as an OU process with the target's mean and
variance. The printed times come from 2¹⁶ paths of the SDE, and are good to about 10%.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from limitcore import inputs, text
from limitcore.engine.executor import Progress, stages
from limitcore.errors import DivergenceError, InputError
from limitcore.inputs import Array
from limitcore.laws import ScalarLaw
from limitcore.metropolis.hilbert import FunctionSpace
from limitcore.metropolis.proposals import MALA, TRANSIENT_MALA, Proposal, Target, langevin
from limitcore.metropolis.step_size import Step, StepLike, StepSchedule
from limitcore.metropolis.target import ProductTarget, TargetLike
from limitcore.starts import StartLike
from limits.metropolis.approach import (
    DistanceCurve,
    GreedyDynamics,
    Mixing,
    ProductMixing,
    checked_level,
    mixing_of,
)
from limits.metropolis.best_step import BestStep, best_step
from limits.metropolis.dynamics import Dynamics
from limits.metropolis.mala_burn_in import LangevinPath
from limits.metropolis.sampler_limit import LONGEST_TIME, MetropolisLimit, SamplerStart
from limits.metropolis.samplers import limit_of, product_limit, rwm_limit

DISTANCE = 0.05
_ROWS, _KNOTS = 13, 7
_SEARCH_WORK = 40_000
_NOT_REACHED = (
    "No step size is seen to reach that distance in a time that can be solved for. The target may "
    "have modes that lie far apart, or the start may be very far out."
)


@dataclass(frozen=True, eq=False, repr=False)
class BurnIn:
    """How long a sampler needs to come near its target, according to its limit.

    A `SamplerPlan` from a cold start holds one for each choice of step size.

    Attributes
    ----------
    time
        The time t from which the limit's law stays within the plan's distance of the target's. None
        if it is not seen to get there.
    steps
        The same in steps of the chain, rounded up: N t for RWM, and √N t for MALA.

    Examples
    --------
    >>> import limits
    >>> from limitcore import ProductTarget
    >>> from scipy import stats
    >>> plan = limits.rwm_plan(ProductTarget("x**2/2"), dim=100, x0=stats.norm(0.15, 1))
    >>> burn_in = plan.constant_burn_in
    >>> print(f"t = {burn_in.time:.1f}, about {round(burn_in.steps, -1)} steps")
    t = 0.3, about 30 steps
    """

    ell: Step
    time: float | None
    steps: int | None
    descent: DistanceCurve

    def __repr__(self) -> str:
        return (
            "not reached" if self.steps is None else f"{self.steps:,} steps (t = {self.time:.3g})"
        )


@dataclass(frozen=True, eq=False, repr=False)
class SamplerPlan:
    """Advice on a sampler's step size, which `rwm_plan`, `mala_plan` and their like return.

    Attributes
    ----------
    ell
        The fastest ℓ in stationarity, as the dimension grows.
    proposal_sd
        The proposals' standard deviation at that ℓ, in the dimension that was given. For HMC,
        the nearest leapfrog step that fills the length.
    acceptance
        The acceptance rate at that ℓ.
    speed
        The speed D of the limit at that ℓ.
    curve
        Rows of ℓ, acceptance rate and speed, for values of ℓ around the best.
    at_dim
        The `BestStep` in the dimension that was given, which a slow approach can put far from the
        limit's. None for a target on a Hilbert space.
    schedule
        ℓ(t), to pass as `ell` to the sampler or its limit. It is the constant stationary step if
        the start is stationary, or if no schedule beats that. From a cold start, MALA's is for
        `scaling="transient"`.
    burn_in
        The `BurnIn` with that schedule. None if the start is stationary, like the next two.
    constant_burn_in
        The one with the stationary ℓ throughout.
    own_burn_in
        The one with your own ℓ, if you gave one.

    Examples
    --------
    >>> import limits
    >>> from limitcore import ProductTarget
    >>> plan = limits.rwm_plan(ProductTarget("x**2/2"), dim=100)
    >>> print(f"ell {plan.ell:.3f}, speed {plan.speed:.3f}, burn-in {plan.burn_in}")
    ell 1.684, speed 0.663, burn-in None
    """

    at_rest: Proposal
    """The proposal in stationarity."""
    target: ProductTarget | FunctionSpace
    dim: int
    ell: float
    proposal_sd: float
    acceptance: float
    speed: float
    curve: Array
    notes: tuple[str, ...]
    at_dim: BestStep | None = None
    own: tuple[float, float, float] | None = None
    """A row like those of `curve`, for the user's own constant ℓ."""
    x0: SamplerStart | None = None
    distance: float | None = None
    burn_in: BurnIn | None = None
    constant_burn_in: BurnIn | None = None
    own_burn_in: BurnIn | None = None
    references: dict[int, ScalarLaw] | None = None
    """The target's law of each coordinate in which the distance is taken."""
    from_cold: Proposal | None = None
    """The one in whose scaling the schedules and the burn-ins are, if that is another."""

    @property
    def proposal(self) -> Proposal:
        return self.from_cold or self.at_rest

    @property
    def sampler(self) -> str:
        return self.proposal.name

    @property
    def steps_per_time(self) -> float:
        return self.proposal.steps_per_time(self.dim)

    @property
    def schedule(self) -> Step:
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
        here = [f"At this N the best is {self.at_dim}"] if self.at_dim else []
        return "\n".join([lead, *here, *burn_ins, *self.notes])


def rwm_plan(
    target: TargetLike | FunctionSpace,
    *,
    dim: int,
    x0: StartLike = "stationary",
    distance: float | None = None,
    ell: StepLike | None = None,
    progress: Progress | None = None,
) -> SamplerPlan:
    """Choose the step size of random-walk Metropolis from its limit, and predict its burn-in.

    In stationarity the best ℓ is the one with the greatest speed D. That is ℓ = 1.6838/√I, with
    I = E V′² for a product target and 1 for a Hilbert one, and it accepts 23.4% of the proposals.
    Unequal scales s multiply I by E s⁻².

    From a cold start, the plan also searches for the schedule ℓ(t) with the shortest burn-in. The
    burn-in is the time from which the limit's law stays within `distance` of the target's. That is
    the law of one coordinate, or the worst of a few modes for a Hilbert target. The joint law of
    all N coordinates takes longer. `compare.try_burn_in` tests the prediction on real chains.

    Parameters
    ----------
    target
        A `limitcore.ProductTarget`, `HilbertTarget` or `Bridge`, or the SciPy law of a coordinate.
    dim
        The dimension N of the chain.
    x0
        The start, as for `discrete.rwm`.
    distance
        For a cold start, the Kolmogorov–Smirnov distance to reach. By default 0.05. It is at least
        0.002 for a product target, and 0.02 for a Hilbert one.
    ell
        Your own ℓ, a number or a schedule, to see how it compares.
    progress
        A function that is called now and then with the share of the work that is done. From a cold
        start a plan takes seconds, or on a Hilbert space up to minutes.

    Returns
    -------
    SamplerPlan
        The best stationary step, and from a cold start the schedule and the burn-ins.

    References
    ----------
    Roberts, Gelman and Gilks (1997), for the stationary step.

    Examples
    --------
    >>> import limits
    >>> from limitcore import ProductTarget
    >>> plan = limits.rwm_plan(ProductTarget("x**2/2"), dim=100)
    >>> print(f"standard deviation {plan.proposal_sd:.3f}, acceptance {plan.acceptance:.3f}")
    standard deviation 0.238, acceptance 0.234
    """
    limit = rwm_limit(target, x0=x0, ell=1.0 if ell is None else ell)
    plan = _stationary(limit, dim, ell is not None)
    if limit.x0 == "stationary":
        return _without_burn_in(plan, distance, progress)
    searching, solving = stages(progress, [3, 2])
    mixing = mixing_of(limit, DISTANCE if distance is None else distance)

    def burn_in(step: Step) -> BurnIn:
        return _burn_in(step, mixing.careful(step), mixing.level, plan.dim)

    schedule = _search(mixing, limit.target, plan.ell, searching)
    best = constant = burn_in(plan.ell)
    solving(0.4)
    if schedule is not None and (found := burn_in(schedule)).time is not None:
        best = found if constant.time is None or found.time < constant.time else constant
    own, notes = None, list(plan.notes)
    solving(0.8)
    try:
        own = None if ell is None else burn_in(limit.ell)
    except InputError as error:
        notes.append(f"Your own ell has no burn-in. {error}")
    if best.time is None:
        notes.append(_NOT_REACHED)
    solving(1.0)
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


def _burn_in(ell: Step, descent: DistanceCurve, level: float, steps_per_time: float) -> BurnIn:
    if (time := descent.arrival(level)) == np.inf:
        return BurnIn(ell, None, None, descent)
    return BurnIn(ell, time, math.ceil(time * steps_per_time), descent)


def _without_burn_in(
    plan: SamplerPlan, distance: float | None, progress: Progress | None
) -> SamplerPlan:
    if distance is not None:
        raise InputError("distance is about a burn-in. Give a cold start x0, or leave it out.")
    if progress is not None:
        progress(1.0)
    return plan


def mala_plan(
    target: TargetLike,
    *,
    dim: int,
    ell: StepLike | None = None,
    x0: StartLike = "stationary",
    distance: float | None = None,
    scaling: str | None = None,
    progress: Progress | None = None,
) -> SamplerPlan:
    """Choose the step size of MALA from its limit, and predict its burn-in.

    In stationarity the best ℓ is the one with the greatest speed h = ℓ² × acceptance, as in
    `mala_limit`. It accepts 57.4% of the proposals, whatever the target.

    From a cold start that step can stall. The plan then gives a schedule ℓ(t) for
    `scaling="transient"`, which ends at the stationary step, and the burn-in as for `rwm_plan`.
    `compare.try_burn_in` tests the prediction on real chains.

    Parameters
    ----------
    target
        A `limitcore.ProductTarget`, or the SciPy law of a coordinate.
    dim
        The dimension N of the chain.
    ell
        Your own ℓ, to see how it compares.
    x0
        The start, as for `discrete.mala`.
    distance
        For a cold start, the Kolmogorov–Smirnov distance to reach. By default 0.05.
    scaling
        That of your own `ell`. By default "transient" from a cold start, and else "stationary".
    progress
        A function that is called now and then with the share of the work that is done.

    Returns
    -------
    SamplerPlan
        The best stationary step, and from a cold start the schedule and the burn-ins.

    References
    ----------
    Roberts and Rosenthal (1998), and Christensen, Roberts and Rosenthal (2005).

    Examples
    --------
    >>> import limits
    >>> from limitcore import ProductTarget
    >>> plan = limits.mala_plan(ProductTarget("x**2/2"), dim=100)
    >>> print(f"ell {plan.ell:.3f}, acceptance {plan.acceptance:.3f}")
    ell 1.167, acceptance 0.574

    From the mode in a high dimension, that step is hardly ever accepted.

    >>> plan = limits.mala_plan(ProductTarget("x**2/2"), dim=4096, x0=0.0)
    >>> plan.burn_in.steps < 100 and plan.constant_burn_in.steps > 100_000
    True
    """
    limit = product_limit(TRANSIENT_MALA, target, x0=x0, ell=1.0, rng=0)
    dim, cold = inputs.count("dim", dim, most=inputs.MOST_STEPS), limit.x0 != "stationary"
    given = langevin(scaling or ("transient" if cold else "stationary"))
    own = None if ell is None else given.scaled(ell, None, dim)
    constant = _rescaled(own, given, MALA, dim) if isinstance(own, float) else None
    plan = stationary_plan(MALA, limit.target, dim=dim, ell=constant)
    if not cold:
        return _without_burn_in(plan, distance, progress)
    level = checked_level(DISTANCE if distance is None else distance, ProductMixing.smallest_level)
    stationary, start = plan.ell * dim ** (1 / 12), limit.x0
    solving, walking = stages(progress, [3, 1])
    path = LangevinPath(limit.target, start, dim, stationary, level, solving)
    steps = [path.schedule(), stationary, own and _rescaled(own, given, TRANSIENT_MALA, dim)]
    planned, throughout, *mine = (
        _burn_in(step, path.descent(step), level, dim**0.5) for step in steps if step
    )
    best = min(throughout, planned, key=lambda each: np.inf if each.time is None else each.time)
    walking(1.0)
    return replace(
        plan,
        from_cold=TRANSIENT_MALA,
        x0=limit.x0,
        distance=level,
        burn_in=best,
        constant_burn_in=throughout,
        own_burn_in=mine[0] if mine else None,
        references={0: limit.target.law},
        notes=(
            *limit.notes,
            'The schedule is for scaling = "transient", where step k is time k/√N.',
            *([_NOT_REACHED] if best.time is None else []),
        ),
    )


def _rescaled(ell: Step, given: Proposal, wanted: Proposal, dim: int) -> Step:
    """The same proposals, at another scaling."""
    if given is wanted:
        return ell
    factor = given.size(1.0, dim) / wanted.size(1.0, dim)
    pace = wanted.steps_per_time(dim) / given.steps_per_time(dim)
    if isinstance(ell, StepSchedule):
        return StepSchedule(lambda t: factor * ell(pace * t))
    return factor * ell


def stationary_plan(
    proposal: Proposal, target: TargetLike | Target, *, dim: int, ell: StepLike | None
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
    here = None
    if isinstance(target, ProductTarget) and proposal.has_outcomes:
        here = best_step(target, proposal, dim, ell)
    sd = proposal.size(ell, dim)
    return SamplerPlan(
        proposal, target, dim, ell, sd, acceptance, speed, curve, limit.notes, here, own
    )


def _search(
    mixing: Mixing, target: Target, stationary: float, progress: Progress
) -> StepSchedule | None:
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

    def reporting(logs: Array, report: Progress, before: int, budget: int) -> float:
        report(min((mixing.work - before) / budget, 1.0))
        return relative_burn_in(logs)

    # The second round lays the rows over the shorter time.
    for report in stages(progress, [1, 1]):
        before, zero = mixing.work, np.zeros(_KNOTS)
        relative_burn_in(zero)
        calls = int(np.clip(_SEARCH_WORK / 2 / (mixing.work - before), 24, 160))
        bounds, budget = [(-1.0, 1.0)] * _KNOTS, (calls + 2 * _KNOTS) * (mixing.work - before)
        options = {"eps": 0.02, "maxfun": calls, "ftol": 1e-4}
        found = minimize(reporting, zero, (report, before, budget), bounds=bounds, options=options)
        logs, share = found.x, min(relative_burn_in(found.x), 1.5)
        later = np.linspace(0, end * share, _ROWS)
        times, ells, end = later, np.interp(later, times, stretched(logs)), end * share
    rows = np.column_stack([[*times, 1.1 * end], [*ells, stationary]])
    return StepSchedule([[float(f"{x:.4g}") for x in row] for row in rows])
