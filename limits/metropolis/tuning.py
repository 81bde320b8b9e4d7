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
    """How long a sampler needs to come near its target, according to its limit.

    A `SamplerPlan` from a cold start holds one for each choice of step size.

    Attributes
    ----------
    time
        The time t from which the limit's law stays within the plan's distance of the target's. None
        if it is not seen to get there.
    steps
        The same in steps of the chain: N t, rounded up.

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
    """Advice on a sampler's step size, which `rwm_plan` and `mala_plan` return.

    Attributes
    ----------
    ell
        The fastest ℓ in stationarity.
    proposal_sd
        The proposals' standard deviation at that ℓ, in the dimension that was given.
    acceptance
        The acceptance rate at that ℓ.
    speed
        The speed D of the limit at that ℓ.
    curve
        Rows of ℓ, acceptance rate and speed, for values of ℓ around the best.
    schedule
        ℓ(t), to pass as `ell` to `discrete.rwm` or `rwm_limit`. It is the constant `ell` if the
        start is stationary, or if no schedule beats that.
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

    sampler: str
    target: ProductTarget | FunctionSpace
    dim: int
    ell: float
    proposal_sd: float
    acceptance: float
    speed: float
    curve: Array
    notes: tuple[str, ...]
    own: tuple[float, float, float] | None = None
    """A row like those of `curve`, for the user's own constant ℓ."""
    x0: SamplerStart | None = None
    distance: float | None = None
    burn_in: BurnIn | None = None
    constant_burn_in: BurnIn | None = None
    own_burn_in: BurnIn | None = None
    references: dict[int, ScalarLaw] | None = None
    """The target's law of each coordinate in which the distance is taken."""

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
        return "\n".join([lead, *burn_ins, *self.notes])


def rwm_plan(
    target: ProductTarget | FunctionSpace,
    *,
    dim: int,
    x0: StartLike = "stationary",
    distance: float | None = None,
    ell: StepLike | None = None,
) -> SamplerPlan:
    """Choose the step size of random-walk Metropolis from its limit, and predict its burn-in.

    In stationarity the best ℓ is the one with the greatest speed D. That is ℓ = 1.6838/√I, with
    I = E V′² for a product target and 1 for a Hilbert one, and it accepts 23.4% of the proposals.

    From a cold start, the plan also searches for the schedule ℓ(t) with the shortest burn-in. The
    burn-in is the time from which the limit's law stays within `distance` of the target's. That is
    the law of one coordinate, or the worst of a few modes for a Hilbert target. The joint law of
    all N coordinates takes longer. `compare.try_burn_in` tests the prediction on real chains.

    Parameters
    ----------
    target
        A `limitcore.ProductTarget`, `HilbertTarget` or `Bridge`.
    dim
        The dimension N of the chain.
    x0
        The start, as for `discrete.rwm`.
    distance
        For a cold start, the Kolmogorov–Smirnov distance to reach. By default 0.05. It is at least
        0.002 for a product target, and 0.02 for a Hilbert one.
    ell
        Your own ℓ, a number or a schedule, to see how it compares.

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
    """Choose the step size of MALA from its limit in stationarity.

    The best ℓ is the one with the greatest speed h = ℓ² × acceptance, as in `mala_limit`. It
    accepts 57.4% of the proposals, whatever the target.

    Parameters
    ----------
    target
        A `limitcore.ProductTarget`.
    dim
        The dimension N of the chain.
    ell
        Your own ℓ, to see how it compares.

    Returns
    -------
    SamplerPlan
        The best stationary step. It has no burn-in.

    References
    ----------
    Roberts and Rosenthal (1998).

    Examples
    --------
    >>> import limits
    >>> from limitcore import ProductTarget
    >>> plan = limits.mala_plan(ProductTarget("x**2/2"), dim=100)
    >>> print(f"ell {plan.ell:.3f}, acceptance {plan.acceptance:.3f}")
    ell 1.167, acceptance 0.574
    """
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
