"""Run a user's own algorithm on a ladder of sizes.

For the checks of the dynamics, a run keeps the state one lag before each save. Before the last
save, states are also kept up to 8 lags back, to check that the run forgets at the claimed rate. No
state is taken from before step n/4 on a ladder over steps, or from the first three quarters of a
burn-in. Without a burn-in, a lag goes at most half way back to the start.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from discrete.groups import UNDEFINED, Group
from discrete.protocol import Algorithm, SizedAlgorithm
from discrete.saves import (
    EVERY_SAVE,
    LAST_SAVE,
    Counts,
    Saves,
    earliest_over_steps,
    lags_from_a_start,
    plan_saves,
)
from discrete.tallied import Position, found_position, tallied
from discrete.walk import Walk
from limitcore import inputs
from limitcore.engine import executor
from limitcore.engine.cluster import Client
from limitcore.engine.executor import Execution, Progress
from limitcore.engine.streams import Source, Streams
from limitcore.errors import InputError
from limitcore.functionals import Functionals, by_name, checked
from limitcore.inputs import Array, Seed
from limitcore.run import (
    PATH_POINTS,
    SHOWN_PATHS,
    SIZE_SYMBOLS,
    History,
    InitialCondition,
    Run,
    Setup,
    StepTimes,
    Tallies,
    acceptance_fields,
    checked_names,
    recorded,
)

_SHOWN_LAGS = 12
_DIFFUSION_RATE = 0.25
"""Diffusion limits in a step size or a dimension come at a rate of ⅓ or more."""
PerRung = float | Callable[..., float]
"""A number, or a function of the size."""


@dataclass(frozen=True, eq=False, kw_only=True)
class OwnSetup(Setup):
    """A user's algorithm, whose states are saved already rescaled."""

    name: str
    over: str
    expected_rate: float | None
    burn_in: float | None
    dense_paths: Callable[[], tuple[Array, Array]]
    x0: Array | None = None
    """Where the limit starts. None means in stationarity."""
    functionals: Functionals = field(default_factory=dict)
    in_numpy: str | None = None
    """Why the steps were not compiled, if they were not."""
    coordinates: int | None = None
    """For a sampler whose jumps were summed: the number of its coordinates."""

    @property
    def compiled(self) -> bool:
        return self.in_numpy is None

    @property
    def start(self) -> InitialCondition | Literal["stationary"]:
        return "stationary" if self.x0 is None else InitialCondition(0.0, self.x0)

    def trace(self, run: Run) -> tuple[Array, Array]:
        return self.dense_paths()

    @property
    def settings(self) -> dict[str, object]:
        return super().settings | {"burn_in": self.burn_in, "compiled": self.compiled}

    def __str__(self) -> str:
        return f"{self.name}, on a ladder over {'' if self.over == 'steps' else 'its '}{self.over}"


def simulate(
    algorithm: Algorithm,
    *,
    over: str,
    sizes: ArrayLike,
    times: ArrayLike | None = None,
    burn_in: PerRung = 0.0,
    lag: float = 0.5,
    replicas: int = inputs.DEFAULT_REPLICAS,
    rng: Seed = None,
    threads: int | None = None,
    client: Client | None = None,
    progress: Progress | None = None,
    names: Sequence[str] | None = None,
    log_ratio: Callable[..., ArrayLike] | None = None,
    step_size: PerRung | None = None,
    functionals: Functionals | None = None,
    compiled: bool = True,
    position: Position | None = None,
) -> list[Run]:
    """Run your own algorithm on a ladder: a series of sizes that approach its limit.

    With `over="steps"` there is one simulation, the sizes are the steps at which it is saved, and
    the limit is a stationary process. Otherwise each size is simulated anew and saved at `times`.
    `times`, `burn_in` and `lag` are all measured on the algorithm's `clock`.

    Parameters
    ----------
    algorithm
        An object with the four methods of `Algorithm`.
    over
        What the sizes are: "steps", "dimension" or "horizon", which grow, or "step size", which
        tends to 0.
    sizes
        The sizes, in any order.
    times
        When to save, counted from the end of the burn-in. By default [1]. Not for "steps".
    burn_in
        How long to run first: a number, or a function of the size. After a burn-in the limit is
        taken to be stationary. Not for "steps".
    lag
        The state is also saved this long before each save, to check the dynamics. Half the limit's
        relaxation time is best. The last save is also compared with states up to 8 lags before it.
    replicas
        How many independent copies to run.
    rng
        A seed or a NumPy generator. The run records its seed, so that it can be repeated.
    threads
        By default all cores for steps that are compiled, and one for steps in NumPy. With more, the
        latter must be thread-safe.
    client
        A `dask.distributed.Client`, to run on its workers. The numbers do not depend on it.
    progress
        A function that is called now and then with the share of the work that is done.
    names
        What to call the coordinates that `rescale` returns, in results and figures.
    log_ratio
        For a Metropolis–Hastings sampler: a function of the state that returns, as (replicas,), the
        log acceptance ratio of the step that led to it. With it, `compare.check` also checks the
        acceptance.
    step_size
        For a sampler: the standard deviation of its proposals, or its leapfrog step, as a number
        or a function of the size. With it, the run also sums its squared jumps, for
        `compare.efficiency`.
    functionals
        What to record of each rescaled path, by name: a `limitcore.Maximum`, `Minimum`,
        `FirstPassage` or `TimeAverage`. They see every step from the end of the burn-in, so
        `rescale` is then called at each. Not for "steps".
    compiled
        If false, do not try to compile `step`. Otherwise a long run compiles it, if the state is an
        array, a tuple or a dict of arrays. Each run's `setup.compiled` says whether it did.
    position
        For a sampler with a `step_size`: a function of the state that returns all its coordinates,
        as (replicas, dim). The jumps are measured in these, so whiten them if the proposals have a
        covariance. Over a dimension N, it is by default the state's array of N coordinates whose
        first ones `rescale` returns.

    Returns
    -------
    list of Run
        One run of rescaled states for each size, in order of approach to the limit, as
        `compare.check` takes them.

    Examples
    --------
    A walk of n coin tosses, divided by √n, tends to Brownian motion.

    >>> import numpy as np
    >>> import discrete
    >>> class CoinWalk:
    ...     def start(self, size, replicas, rng):
    ...         return np.zeros(replicas)
    ...     def step(self, x, n, size, rng):
    ...         return x + rng.choice([-1, 1], size=x.shape)
    ...     def clock(self, n, size):
    ...         return n / size
    ...     def rescale(self, x, n, size):
    ...         return x / size**0.5
    >>> runs = discrete.simulate(CoinWalk(), over="horizon", sizes=[10, 100], replicas=512, rng=0)
    >>> [(run.size, round(run.values.var())) for run in runs]
    [(10, 1), (100, 1)]
    """
    return simulate_rungs(
        algorithm,
        over=over,
        sizes=sizes,
        times=times,
        burn_in=burn_in,
        lag=lag,
        replicas=replicas,
        rng=rng,
        where=Execution(threads=threads, client=client, progress=progress),
        names=names,
        log_ratio=log_ratio,
        step_size=step_size,
        position=position,
        functionals=functionals,
        compiled=compiled,
    )


def simulate_rungs(
    algorithm: Algorithm,
    *,
    over: str,
    sizes: ArrayLike,
    times: ArrayLike | None,
    burn_in: PerRung,
    lag: float,
    replicas: int,
    rng: Seed,
    where: Execution,
    names: Sequence[str] | None,
    log_ratio: Callable[..., ArrayLike] | None,
    functionals: Functionals | None,
    step_size: PerRung | None = None,
    position: Position | None = None,
    compiled: bool = True,
    beside: Sequence[float] = (),
) -> list[Run]:
    """Do the work of `simulate`. `beside` has sizes of the same ladder that are run apart."""
    inputs.one_of("over", over, list(SIZE_SYMBOLS))
    lag, replicas = inputs.positive("lag", lag), inputs.count("replicas", replicas)
    rungs = inputs.ladder("sizes", sizes, of_step_sizes=over == "step size")
    seed = inputs.seed(rng)
    steps = {size: _step_size(step_size, size) for size in rungs}
    if position is not None and (step_size is None or over == "steps"):
        raise InputError(
            "position is for compare.efficiency, which needs a step_size and a ladder that is not "
            'over="steps". Give those, or drop position.'
        )
    coordinates: dict[float | None, int] = {}

    def sized(size: float | None) -> SizedAlgorithm:
        own = SizedAlgorithm(algorithm, size, log_ratio)
        where_it_is = position
        if position is None and step_size is not None and over == "dimension":
            where_it_is = found_position(own)
        if where_it_is is not None:
            own, coordinates[size] = tallied(own, where_it_is)
        return own

    watched = checked(functionals)
    if over == "steps":
        if watched:
            raise InputError(
                'Functionals need a start, and a ladder over="steps" has none on the limit\'s '
                'clock. Use over="horizon", with the number of steps as the size.'
            )
        if times is not None or burn_in != 0:
            raise InputError('With over="steps" the sizes are the saves. Drop times and burn_in.')
        jobs = [_Job.of_all_sizes(sized(None), np.array(rungs), lag)]
    else:
        saves = asked = inputs.increasing("times", [1.0] if times is None else times)
        inputs.positive("The first of times", saves[0])
        jobs = [_Job.of_one_size(sized(size), saves, burn_in, lag) for size in rungs]
    shapes = [job.algorithm.trial(job.last_step) for job in jobs]
    if len(dims := sorted({dim for dim, *_ in shapes})) > 1:
        raise InputError(
            f"rescale returns {dims[0]} coordinates at one size and {dims[-1]} at another. Return "
            "the same ones at every size, such as the first."
        )
    inputs.within_memory(replicas, sum(len(job.stops) for job in jobs), dims[0])
    named = checked_names(names, dims[0])
    others = (_Job.of_one_size(sized(size), saves, burn_in, lag) for size in beside)
    if over != "steps" and all(
        np.allclose(job.times, jobs[0].times) for job in chain(jobs, others)
    ):
        # Every size has the same steps in time, so the limit is taken at those very times.
        saves = np.where(np.isclose(jobs[0].times, saves), saves, jobs[0].times)
        saves = inputs.increasing("The times of the steps nearest to times", saves)
    costs = [job.last_step / group for job, (_, group, _) in zip(jobs, shapes, strict=True)]
    reports = executor.stages(where.get("progress"), costs)
    lengths = [(job.last_step, *shape) for job, shape in zip(jobs, shapes, strict=True)]
    runs = []
    for i, (job, shape) in enumerate(zip(jobs, shapes, strict=True)):
        source = Source(seed, f"own algorithm {job.algorithm.size}")
        execution = where | Execution(progress=reports[i])
        # Sizes whose states are alike share one kernel.
        shared = sum(length for length, *its in lengths if its == [*shape])
        origin = job.origin if watched else 0
        name = type(algorithm).__name__
        walk = Walk(name, job.algorithm, job.stops, job.saves, *shape, watched, origin)
        observed, in_numpy = walk.taken(source, replicas, shared, execution, compiled=compiled)
        saved, ratios, kept = job.parts_of(observed, dims[0])
        setup = OwnSetup(
            name=name,
            over=over,
            expected_rate=_DIFFUSION_RATE if over in ("dimension", "step size") else None,
            burn_in=None if over == "steps" else job.burn_in,
            dense_paths=partial(job.trace, source),
            functionals=watched,
            in_numpy=in_numpy,
            coordinates=coordinates.get(job.algorithm.size),
        )
        step_times = None
        if over != "steps" and not job.burn_in:
            step_times = StepTimes.of(asked, job.times)
        if over == "steps":
            parts = [(n, slice(j, j + 1), np.array([lag])) for j, n in enumerate(rungs)]
        else:
            parts = [(rungs[i], slice(None), saves)]
            setup = setup if job.burn_in else replace(setup, x0=job.common_start())
        for size, part, at in parts:
            later = job.saves.steps[part]
            earlier = job.saves.earlier[part]
            further = job.history[part][-1]
            further_lags = job.algorithm.time_between(further, np.full_like(further, later[-1]))
            history = History(at[-1] - further_lags, saved(further))
            run = recorded(
                values=saved(later),
                times=at,
                step_times=step_times,
                earlier=saved(earlier),
                earlier_times=at - job.algorithm.time_between(earlier, later),
                history=None if (history.values == UNDEFINED).any() else history,
                size=size,
                setup=setup,
                seed=seed,
                names=named,
                step_size=steps[size],
                **job.jump_fields(observed, dims[0]),
                quantities=by_name(watched, kept),
                **({} if ratios is None else acceptance_fields(ratios[:, part])),
            )
            runs.append(run)
    return runs


def work_at(
    algorithm: Algorithm, over: str, size: float, times: ArrayLike | None, burn_in: PerRung
) -> float:
    """Count one replica's steps times its numbers of state. It is infinite if it cannot be run."""
    if over == "steps":
        return size
    sized = SizedAlgorithm(algorithm, size)
    wait = inputs.nonnegative("burn_in", burn_in(size) if callable(burn_in) else burn_in)
    end = sized.clock(0) + wait + inputs.increasing("times", [1.0] if times is None else times)[-1]
    if sized.clock(inputs.MOST_STEPS) < end:
        return math.inf
    # A state is not made to be counted, since at a far size it may not fit in memory.
    return sized.step_at(end, 1) * (size if over == "dimension" else 1)


def _step_size(given: PerRung | None, size: float) -> float | None:
    if given is None:
        return None
    return inputs.positive("step_size", given(size) if callable(given) else given)


@dataclass(frozen=True)
class _Job:
    """One simulation of a user's algorithm."""

    algorithm: SizedAlgorithm
    saves: Saves
    first_shown: int
    """The step at which a picture of the paths begins."""
    burn_in: float = 0.0

    def __post_init__(self) -> None:
        lags = self.algorithm.time_between(self.saves.earlier, self.saves.steps)
        if (lags <= 0).any():
            n = self.saves.steps[lags.argmin()]
            raise InputError(f"clock must increase, but stands still or falls before step {n:,}.")

    @classmethod
    def of_all_sizes(cls, algorithm: SizedAlgorithm, steps: Counts, lag: float) -> "_Job":
        """Set up a ladder over steps, on which each save is a rung."""
        if steps[0] < 2:
            raise InputError("The dynamics need a step before each save. Begin sizes at 2 or more.")
        # A clock or a rescaling such as log n need not be defined at step 0.
        earliest = np.maximum(earliest_over_steps(steps), 1)
        saves = plan_saves(
            algorithm.time_between, steps, lag=lag, earliest=earliest, further=EVERY_SAVE
        )
        last = int(steps[-1])
        shown_from = algorithm.clock(last) - _SHOWN_LAGS * lag
        first_shown = algorithm.step_at(shown_from, int(saves.earlier[0]), int(saves.earlier[-1]))
        return cls(algorithm, saves, first_shown)

    @classmethod
    def of_one_size(
        cls, algorithm: SizedAlgorithm, times: Array, burn_in: PerRung, lag: float
    ) -> "_Job":
        """Set up one rung of any other ladder, which is saved at `times` after the burn-in."""
        given = burn_in(algorithm.size) if callable(burn_in) else burn_in
        wait = inputs.nonnegative("burn_in", given)
        zero = algorithm.clock(0) + wait
        steps = np.array([algorithm.step_at(zero + t, 1) for t in times])
        if wait:
            lags = np.full_like(times, lag)
            # Only the last quarter of the burn-in is taken to be nearly stationary.
            earliest_times = np.full_like(times, -wait / 4)
        else:
            lags = lags_from_a_start(lag, times)
            earliest_times = times / 8
        earliest = np.array([algorithm.step_at(zero + t, 1) for t in earliest_times])
        saves = plan_saves(
            algorithm.time_between,
            steps,
            lag=lags,
            earliest=np.minimum(earliest, steps - 1),
            further=LAST_SAVE,
        )
        shown_from = zero + times[-1] - _SHOWN_LAGS * lag
        first_shown = algorithm.step_at(shown_from, 0, int(saves.earlier[-1])) if wait else 0
        return cls(algorithm, saves, first_shown, wait)

    @property
    def last_step(self) -> int:
        return int(self.saves.steps[-1])

    @property
    def history(self) -> Counts:
        """The further steps, and then the step just before their save.

        That last one shows whether a sampler's last proposal was accepted.
        """
        ends = self.saves.steps[-len(self.saves.history) :]
        return np.column_stack([self.saves.history, ends - 1])

    @property
    def stops(self) -> list[int]:
        stops = np.union1d(self.saves.stops, self.history)
        return (np.union1d(stops, self.stretch_ends) if self.algorithm.sums else stops).tolist()

    @property
    def stretch_ends(self) -> Counts:
        """Where the stretches of a sampler's `Tallies` end. The first takes in any burn-in."""
        last = self.last_step
        first = min(max(last // 2, self.origin), last - 1)
        return np.array([first, (first + last) // 2, last])

    @property
    def times(self) -> Array:
        """The times of the saves, from the end of the burn-in."""
        steps = self.saves.steps
        return self.algorithm.time_between(np.zeros_like(steps), steps) - self.burn_in

    def common_start(self) -> Array | None:
        """The rescaled start, unless it is random."""
        state = self.algorithm.start(64, np.random.default_rng(0))
        with np.errstate(all="ignore"):
            x = self.algorithm.rescale(state, 0, 64)
        if not np.isfinite(x).all():
            raise InputError("rescale is not finite at step 0. Define it there, or give a burn_in.")
        return x[0] if (x == x[0]).all() else None

    @property
    def origin(self) -> int:
        """The step at which the burn-in ends."""
        return self.algorithm.step_at(self.algorithm.clock(0) + self.burn_in, 0)

    def parts_of(
        self, saved: Array, dim: int
    ) -> tuple[Callable[[Counts], Array], Array | None, Array]:
        """Give a function for the states at some stops, the log ratios and the functionals."""
        stops = self.stops
        saves = self.saves.steps.tolist()
        more = saved[:, np.searchsorted(stops, saves), dim:]
        ratios = more[:, :, 0] if self.algorithm.log_ratio else None
        kept = more[:, :, self.algorithm.reports :]
        return lambda steps: saved[:, np.searchsorted(stops, steps), :dim], ratios, kept

    def jump_fields(self, saved: Array, dim: int) -> dict[str, object]:
        """Give what a sampler's run holds of its jumps, if they were summed."""
        if not self.algorithm.sums:
            return {}
        stops, ends, steps = self.stops, self.stretch_ends, self.saves.steps
        sums = saved[:, :, : dim + self.algorithm.reports][:, :, -2:]

        def gained(counts: Counts) -> Array:
            return np.diff(sums[:, np.searchsorted(stops, counts)], axis=1, prepend=0)

        squared_jumps, moves = np.moveaxis(gained(ends), -1, 0)
        halfway = saved[:, stops.index(ends[0]), :dim]
        if (halfway == UNDEFINED).any():
            halfway = saved[:, stops.index(self.saves.earlier[-1]), :dim]
        taken = np.diff(steps, prepend=0)
        return {
            "squared_jump": gained(steps)[:, :, 0] / np.where(taken > 0, taken, np.nan),
            "tallies": Tallies(np.diff(ends, prepend=0), squared_jumps, moves, halfway),
        }

    def trace(self, source: Source) -> tuple[Array, Array]:
        shown = np.unique(np.linspace(self.first_shown, self.last_step, PATH_POINTS).astype(int))
        group = Group(
            self.algorithm, dict.fromkeys(shown.tolist(), True), 0, Streams(source, 0, SHOWN_PATHS)
        )
        states = []
        with np.errstate(all="ignore"):
            for n in shown.tolist():
                group.advance(group.n, n)
                states.append(group.observe())
        clock = np.array([self.algorithm.clock(n) for n in shown.tolist()])
        return clock - clock[0], np.stack(states, axis=1)
