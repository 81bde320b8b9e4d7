"""Loopless projected stochastic approximation (LPSA), and its variants."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from discrete.projected.basin import require_one_basin
from discrete.projected.batches import Method
from discrete.projected.itinerary import Itinerary
from discrete.projected.journey import Journey, LPSASetup
from discrete.projected.route import MethodName, Route, choose_route
from discrete.saves import Counts, Saves, plan_saves
from limitcore import inputs
from limitcore.engine.cluster import Client
from limitcore.engine.executor import Execution, Progress
from limitcore.engine.streams import Source
from limitcore.errors import InputError, LimitWarning
from limitcore.inputs import Array, Seed
from limitcore.projected import Problem
from limitcore.projected.problem import KINDS
from limitcore.run import Run, recorded
from limitcore.schedule import Schedule, clock_between

LAG = 0.5
"""How long before a save the earlier state is taken, in relaxation times of the fastest axis."""


def lpsa(
    problem: Problem,
    schedule: Schedule,
    *,
    save_at: ArrayLike,
    x0: ArrayLike | None = None,
    replicas: int = inputs.DEFAULT_REPLICAS,
    rng: Seed = None,
    threads: int | None = None,
    client: Client | None = None,
    progress: Progress | None = None,
    compiled: bool = True,
    record: Callable[[Array], ArrayLike] | None = None,
    method: MethodName = "auto",
) -> Run:
    """Run loopless projected stochastic approximation (LPSA): SGD that only sometimes projects.

    Step n takes x′ = xₙ₋₁ − ηₙ ∇f(xₙ₋₁, ζₙ). With probability pₙ, xₙ is the projection of x′ onto
    the feasible set, and otherwise xₙ = x′. Across clients a projection is an average of their
    models, so this is Local SGD with random communication.

    Parameters
    ----------
    problem
        What to minimise: a `Quadratic`, `LeastSquares`, `Logistic`, `Softmax`, `Objective` or
        `StochasticGradient`.
    schedule
        The step sizes ηₙ, the probabilities pₙ and the variant.
    save_at
        The steps n at which to save, increasing, up to 10¹⁵.
    x0
        A feasible start. By default it is the feasible point nearest the origin, or nearest the
        problem's `near`.
    replicas
        How many independent copies to run.
    rng
        A seed or a NumPy generator. The run records its seed, so that it can be repeated.
    threads
        How many threads to use. By default, one for each core. The numbers do not depend on it.
    client
        A `dask.distributed.Client`, to run on its workers. The numbers do not depend on it.
    progress
        A function that is called now and then with the share of the work that is done.
    compiled
        False takes the same steps with the same noise in plain NumPy, which is slower. It takes no
        leaps.
    record
        A function from states (replicas, dim) to a number or a row for each replica, which is
        saved in place of the state. Such a run takes little memory, but cannot be checked against
        the limit.
    method
        "steps" takes every step. "leaps" draws all the steps between two projections at once, and
        so reaches far larger n. That is exact in law for a quadratic with Gaussian noise. For a
        regression or a formula it is an approximation, which `compare.check` tests against real
        steps. "auto" leaps where that is exact and faster, or where steps would take hours.
        Leaps on a formula are refused unless all the replicas stay in one minimum's basin.

    Returns
    -------
    Run
        Its `values` are the iterates xₙ, not rescaled, and its `times` are the steps. `leapt` says
        which of them were reached by leaps.

    References
    ----------
    Liang, Han, Li and Zhang, *Asymptotic Behaviors of Projected Stochastic Approximation: A Jump
    Diffusion Perspective*, NeurIPS 2022.

    Examples
    --------
    With the constraint x₀ + x₁ = 0, this problem has its minimum at (−1, 1).

    >>> import discrete
    >>> from limitcore import Quadratic, Schedule
    >>> problem = Quadratic([[2, 0], [0, 1]], [3, 0], constraints=[[1, 1]], noise_cov=1)
    >>> schedule = Schedule(eta0=0.5, alpha=0.8, beta=0.2)
    >>> run = discrete.lpsa(problem, schedule, save_at=[100, 1000], replicas=256, rng=0)
    >>> run.values.shape
    (256, 2, 2)
    >>> run.values[:, -1].mean(axis=0).round(1)
    array([-1.,  1.])

    With rare projections, a trillion steps take a few thousand leaps.

    >>> rare = Schedule(eta0=0.5, alpha=0.8, beta=0.8)
    >>> discrete.lpsa(problem, rare, save_at=[1000, 10**12], replicas=256, rng=0).leapt
    array([False,  True])
    """
    inputs.instance("problem", problem, Problem, KINDS)
    inputs.instance("schedule", schedule, Schedule, "a Schedule")
    setup = LPSASetup(problem, schedule, problem.start(x0))
    saves = inputs.steps("save_at", save_at, last=inputs.LARGEST_SIZE)
    replicas = inputs.count("replicas", replicas)
    seed = inputs.seed(rng)
    if schedule.form.looks_ahead:
        _warn_of_growth(schedule, problem.steepest(setup.x0), saves[-1])
    earlier = _saves(setup, saves).earlier if record is None else saves
    stops = np.union1d(saves, earlier)
    route = choose_route(
        problem, schedule, setup.x0, stops.tolist(), replicas, method, compiled=compiled
    )
    journey = Journey(setup, replicas, Source(seed, "lpsa"), compiled, record)
    require_one_basin(journey, route, threads=threads, client=client)
    return _run(journey, route, saves, earlier, threads=threads, client=client, progress=progress)


def unchecked_leaps(setup: LPSASetup, save_at: ArrayLike, replicas: int, rng: Seed) -> Run:
    """Leap as `lpsa` does, but without asking whether the replicas stay in the basin of x*.

    This is for studying the leaps of a run that `lpsa` has already allowed.
    """
    saves = inputs.steps("save_at", save_at, last=inputs.LARGEST_SIZE)
    journey = Journey(setup, replicas, Source(inputs.seed(rng), "lpsa"))
    route = route_of(setup, saves, replicas, "leaps")
    return _run(journey, route, saves, _saves(setup, saves).earlier)


def _run(
    journey: Journey, route: Route, saves: Counts, earlier: Counts, **where: Unpack[Execution]
) -> Run:
    """Take the route, and sort what is kept at its stops into saves and earlier states."""
    setup = journey.setup
    stops = np.union1d(saves, earlier)
    saved, errors = journey.along(route, **where)
    at_saves, at_earlier = _positions(stops, saves), _positions(stops, earlier)
    fields = {
        "values": saved[:, at_saves, :-2],
        "times": saves,
        "projections": saved[:, at_saves, -2:].astype(np.int64),
        "leapt": saves > route.steps,
        "seed": journey.source.seed,
    }
    if journey.record is None:
        fields |= {"earlier": saved[:, at_earlier, :-2], "earlier_times": earlier, "setup": setup}
    if errors is not None and route.itinerary:
        fields |= {"errors": errors[:, at_saves], "earlier_errors": errors[:, at_earlier]}
        fields["optimum"] = route.itinerary.model.optimum.copy()
    return recorded(**fields)


def route_of(
    setup: LPSASetup, saves: NDArray[np.int64], replicas: int, method: str = "auto"
) -> Route:
    """The one that `lpsa` takes."""
    stops = _saves(setup, saves).stops.tolist()
    return choose_route(setup.problem, setup.schedule, setup.x0, stops, replicas, method)


def resume(
    setup: LPSASetup, x: Array, n: int, steps: Sequence[int], source: Source, *, leap: bool = False
) -> Array:
    """Each row of x, taken as an iterate at step n, after each number of further steps.

    For leaps, x and the result are both x − x*.
    """
    journey = Journey(setup, len(x), source)
    if not leap:
        return journey.step(Method(setup.problem, setup.schedule, x, n), steps)[..., :-2]
    itinerary = Itinerary(setup.problem, setup.schedule, setup.x0, [n + k for k in steps], n)
    return journey.leap(itinerary, np.pad(x, [(0, 0), (0, 2)]))[..., :-2]


def _positions(stops: NDArray[np.int64], steps: NDArray[np.int64]) -> slice | NDArray[np.intp]:
    """Where the steps lie among the stops. Usually a slice will do, and nothing is copied."""
    found = np.searchsorted(stops, steps)
    return slice(found[0], found[-1] + 1, 2) if (np.diff(found) == 2).all() else found


def _saves(setup: LPSASetup, steps: Counts) -> Saves:
    """Plan one earlier state for each save n, from step n/2 on. More would cost more leaps."""
    try:
        curvature = setup.problem.minimum.curvatures[-1]
    except InputError:  # A problem with no limit can still be run.
        curvature = 0.0
    lag = LAG / curvature if curvature > 0 else np.inf
    clock = partial(clock_between, setup.schedule)
    return plan_saves(clock, steps, lag=lag, earliest=steps - steps // 2)


def _warn_of_growth(schedule: Schedule, curvature: float, last: int) -> None:
    n = np.arange(1, min(last, 2**20) + 1)
    rates = schedule.gain(n, curvature)
    unstable = rates[rates > 2]
    if unstable.size:
        growth = np.log10(unstable - 1).sum()
        warnings.warn(
            f"Debiased LPSA is unstable up to step {unstable.size:,}, while ηλ(1 + λη^(1−β)/γ) > 2 "
            f"with λ = {curvature:.3g}. Errors can grow by a factor of 10^{growth:.3g} until then. "
            f"Lower eta0 = {schedule.eta0:g}, or raise offset or gamma.",
            LimitWarning,
            stacklevel=3,
        )
