"""Loopless projected stochastic approximation (LPSA), and its variants."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from discrete.projected.batches import InNumPy, Method
from limitcore import inputs
from limitcore.engine.cluster import Client
from limitcore.engine.executor import Execution, Progress, simulate
from limitcore.engine.streams import Source, Streams
from limitcore.engine.walk import Batch, Simulation
from limitcore.errors import InputError, LimitWarning
from limitcore.inputs import Array, Seed
from limitcore.projected import Problem
from limitcore.projected.problem import KINDS
from limitcore.run import Run, Setup, recorded
from limitcore.schedule import Schedule

LAG = 0.5
"""How long before a save the earlier state is taken, in relaxation times of the fastest axis."""
_OWN_GRADIENT_NUMBERS = 2**18
"""The numbers of state in a group whose replicas take a user's noise from one generator."""


@dataclass(frozen=True, eq=False)
class LPSASetup(Setup):
    problem: Problem
    schedule: Schedule
    x0: Array
    """The start, as one model."""
    over = "steps"

    def __str__(self) -> str:
        return f"LPSA with {self.schedule}"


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
        The steps n at which to save, increasing.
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
        False takes the same steps with the same noise in plain NumPy, which is slower.
    record
        A function from states (replicas, dim) to a number or a row for each replica, which is
        saved in place of the state. Such a run takes little memory, but cannot be checked against
        the limit.

    Returns
    -------
    Run
        Its `values` are the iterates xₙ, not rescaled, and its `times` are the steps.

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
    """
    inputs.instance("problem", problem, Problem, KINDS)
    inputs.instance("schedule", schedule, Schedule, "a Schedule")
    setup = LPSASetup(problem, schedule, problem.start(x0))
    saves, seed, dim = inputs.steps("save_at", save_at), inputs.seed(rng), problem.dim
    method = Method(problem, schedule, problem.feasible.spread(setup.x0))
    if schedule.form.looks_ahead:
        _warn_of_growth(schedule, problem.steepest(setup.x0), saves[-1])
    run = partial(
        _simulate,
        method,
        compiled=compiled,
        replicas=inputs.count("replicas", replicas),
        source=Source(seed, "lpsa"),
        threads=threads,
        client=client,
        progress=progress,
    )
    if record is not None:
        saved = run(saves.tolist(), record=record)
        marks = saved[..., -2:].astype(np.int64)
        return recorded(values=saved[..., :-2], times=saves, projections=marks, seed=seed)
    earlier = _earlier_steps(saves, setup)
    stops = np.union1d(saves, earlier)
    saved = run(stops.tolist())
    at_saves, at_earlier = _positions(stops, saves), _positions(stops, earlier)
    return recorded(
        values=saved[:, at_saves, :dim],
        times=saves,
        earlier=saved[:, at_earlier, :dim],
        earlier_times=earlier,
        projections=saved[:, at_saves, dim:].astype(np.int64),
        setup=setup,
        seed=seed,
    )


def resume(setup: LPSASetup, x: Array, n: int, steps: Sequence[int], source: Source) -> Array:
    """Each row of x, taken as an iterate at step n, after each number of further steps."""
    method = Method(setup.problem, setup.schedule, x, n)
    return _simulate(method, steps, replicas=len(x), source=source)[..., :-2]


def _simulate(
    method: Method,
    stops: Sequence[int],
    *,
    compiled: bool = True,
    record: Callable[[Array], ArrayLike] | None = None,
    replicas: int,
    source: Source,
    **execution: Unpack[Execution],
) -> Array:
    kind, dim = method.batch(compiled), method.problem.dim
    start: Callable[[Streams], Batch] = partial(kind, method)
    width, shared = dim + 2, method.problem.own_noise
    if record is not None:
        width = _summary(record, np.tile(method.x0, (3, 1))).shape[1] + 2
        start = partial(_Recorder, start, record)
    simulation = Simulation(
        start,
        width=width,
        state_size=3 * dim + 2,
        threaded=kind is not InNumPy,
        grain=max(_OWN_GRADIENT_NUMBERS // max(dim, 16), 1) if shared else kind.grain,
        fixed_groups=shared,
        extendable=True,
        overflow=lambda n: (
            f"at step {method.taken + n:,}: the steps are unstable. "
            + method.problem.step_advice(method.problem.feasible.model(np.atleast_2d(method.x0)[0]))
        ),
    )
    return simulate(simulation, stops, replicas=replicas, source=source, **execution)


class _Recorder:
    def __init__(
        self,
        start: Callable[[Streams], Batch],
        record: Callable[[Array], ArrayLike],
        streams: Streams,
    ) -> None:
        self.batch, self.record = start(streams), record
        self.advance, self.arrays = self.batch.advance, getattr(self.batch, "arrays", None)

    def observe(self) -> Array:
        x, marks = np.hsplit(self.batch.observe(), [-2])
        with np.errstate(all="ignore"):
            values = np.hstack([_summary(self.record, x), marks])
        return np.where(np.isfinite(x).all(axis=1, keepdims=True), values, np.nan)


def _summary(record: Callable[[Array], ArrayLike], x: Array) -> Array:
    values = np.asarray(record(x.copy()), float) if callable(record) else np.empty(())
    if values.shape[:1] != (len(x),) or values.ndim > 2:
        raise InputError(
            "record must be a function that returns one number or one row for each replica, but "
            f"gave shape {values.shape} for states of shape {x.shape}."
        )
    return values.reshape(len(x), -1)


def _positions(stops: NDArray[np.int64], steps: NDArray[np.int64]) -> slice | NDArray[np.intp]:
    """Where the steps lie among the stops. Usually a slice will do, and nothing is copied."""
    found = np.searchsorted(stops, steps)
    return slice(found[0], found[-1] + 1, 2) if (np.diff(found) == 2).all() else found


def _earlier_steps(saves: NDArray[np.int64], setup: LPSASetup) -> NDArray[np.int64]:
    try:
        curvature = setup.problem.minimum.curvatures[-1]
    except InputError:  # A problem with no limit can still be run.
        curvature = 0.0
    lags = LAG / np.maximum(curvature * setup.schedule.step_size(saves), LAG / saves)
    return saves - np.minimum(np.ceil(lags).astype(np.int64), saves // 2)


def _warn_of_growth(schedule: Schedule, curvature: float, last: int) -> None:
    n = np.arange(1, min(last, 2**20) + 1)
    rates = schedule.gain(n, curvature)
    unstable = rates[rates > 2]
    if unstable.size:
        growth = np.log10(unstable - 1).sum()
        warnings.warn(
            f"Debiased LPSA is unstable up to step {unstable.size:,}, while ηλ(1 + λη^(1−β)/γ) > 2 "
            f"with λ = {curvature:.3g}. Errors can grow by a factor of 10^{growth:.3g} until then. "
            f"Lower eta0 = {schedule.eta0:g}, or raise gamma.",
            LimitWarning,
            stacklevel=3,
        )
