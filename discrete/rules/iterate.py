"""Run an update rule, over falling steps or over a ladder of constant step sizes."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from discrete.rules.burn_in import burn_in_time
from discrete.saves import (
    EVERY_SAVE,
    LAST_SAVE,
    Counts,
    Saves,
    earliest_over_steps,
    lags_from_a_start,
    plan_saves,
)
from limitcore import inputs
from limitcore.engine import executor
from limitcore.engine.cluster import Client
from limitcore.engine.executor import Execution, Progress
from limitcore.engine.streams import Source
from limitcore.errors import InputError
from limitcore.functionals import Functionals, by_name, checked
from limitcore.inputs import Array, Seed
from limitcore.rules.groups import Steps
from limitcore.rules.measuring.equilibrium import Equilibrium, rough_equilibrium
from limitcore.rules.measuring.pinned import Pinned
from limitcore.rules.programs import Program, prepare
from limitcore.rules.rule import UpdateRule
from limitcore.rules.step_sequences import StepSequence
from limitcore.rules.step_sizes import ScheduleLike, StepSizes
from limitcore.rules.time_scales import TimeScales
from limitcore.rules.watching import WatchedRule, watching
from limitcore.run import (
    PATH_POINTS,
    SHOWN_PATHS,
    History,
    InitialCondition,
    Run,
    Setup,
    StepTimes,
    recorded,
)

_SHOWN_LAGS, _MEASURING_SEED = 12, 2**63
_USUAL_LAG = 0.5
"""The lag of a rule that has no stable zero at which to measure J."""
_LAG_OF_THE_AVERAGE = 1.0
"""The limit of the average has the relaxation time 2, whatever the rule."""
_LATEST: dict[tuple[str, bytes, TimeScales | None], Equilibrium] = {}


@dataclass(frozen=True, eq=False, kw_only=True)
class RuleSetup(Setup):
    """One simulation, at a constant step size or under a schedule."""

    program: Program
    schedule: StepSizes
    x0: Array
    plans: tuple[Saves, ...]
    """For each time scale, the fastest first. They differ in their earlier steps."""
    over: str
    average: bool = False
    averaged_from: int = 0
    """The steps that the average leaves out."""
    burn_in: float | None = None
    has_a_laws_burn_in: bool = False
    """Whether the burn-in was left to `iterate`, which makes it long enough for a check of a
    law."""
    expected_rate: float | None = None
    functionals: Functionals = field(default_factory=dict)

    @property
    def saves(self) -> Saves:
        return self.plans[0]

    @property
    def offset(self) -> float:
        return self.schedule.offset

    @property
    def stops(self) -> Counts:
        return np.unique(np.concatenate([plan.stops for plan in self.plans]))

    @property
    def further_steps(self) -> Counts:
        """The steps of a run's `history`. Those of the slower time scales follow the others."""
        slower = (
            steps for plan in self.plans[1:] for steps in (plan.earlier, plan.history.ravel())
        )
        return np.concatenate([self.saves.history.ravel(), *slower])

    @property
    def start(self) -> InitialCondition | Literal["stationary"]:
        from_x0 = self.over == "step size" and self.burn_in is None
        return InitialCondition(0.0, self.x0) if from_x0 else "stationary"

    def states(
        self,
        stops: Counts,
        replicas: int,
        seed: int,
        where: Execution,
        watch: WatchedRule | None = None,
    ) -> Array:
        """x, or its running average, after so many steps. Then any functionals."""
        program = watch.program if watch else self.program
        layout, words = program.layout, str(self.schedule)
        own = range(layout.width)[-layout.dim :] if self.average else range(layout.dim)
        observed = [*own, *watch.columns] if watch else slice(own.start, own.stop)

        def overflow(n: int) -> str:
            return (
                f"by step {n:,}, with {words}. Use smaller steps, or check that the direction is "
                "defined wherever x goes."
            )

        steps = Steps(layout.row(self.x0), self.schedule, True, observed, self.average)
        source = Source(seed, f"rule {self.schedule.first!r}")
        if first := self.averaged_from:
            later = np.append(first, np.maximum(stops, first + 1))
            needed, places = np.unique(later, return_inverse=True)
            sums = program.simulate(steps, needed.tolist(), replicas, source, overflow, **where)
            return (sums[:, places[1:]] - sums[:, :1]) / (later[1:, None] - first)
        found = program.simulate(steps, stops.tolist(), replicas, source, overflow, **where)
        if self.average:
            found[:, :, : layout.dim] /= np.maximum(stops, 1)[:, None]
        if watch:
            x, records = np.split(found, [layout.dim], axis=2)
            return np.concatenate([x, watch.recorder.observed(records)], axis=2)
        return found

    def shown_paths(self, seed: int, rank: int = 0) -> tuple[Counts, Array]:
        """A few paths for a picture, over some lags of one time scale, and their steps."""
        last = self.saves.steps[-1]
        lag = last - self.plans[rank].earlier[-1]
        first = max(last - _SHOWN_LAGS * lag, last // 4) if self.start == "stationary" else 0
        steps = np.unique(np.linspace(first, last, PATH_POINTS).astype(np.int64))
        return steps, self.states(steps, SHOWN_PATHS, seed, Execution())

    def trace(self, run: Run) -> tuple[Array, Array]:
        steps, paths = self.shown_paths(run.seed or 0)
        return self.schedule.sequences[0].between(steps[0], steps), paths

    @property
    def settings(self) -> dict[str, object]:
        return super().settings | {
            "schedule": self.schedule.setting,
            "x0": self.x0,
            "average": self.average,
            "burn_in": self.burn_in,
        }

    def __str__(self) -> str:
        what = "the average of " if self.average else ""
        how = "" if self.program.compiled else ", in NumPy"
        return f"{what}the rule {self.program.name}, with {self.schedule}{how}"


def iterate(
    rule: UpdateRule,
    schedule: ScheduleLike | None = None,
    *,
    save_at: ArrayLike | None = None,
    average: bool = False,
    step_sizes: ArrayLike | None = None,
    times: ArrayLike | None = None,
    burn_in: float | None = None,
    replicas: int = inputs.DEFAULT_REPLICAS,
    rng: Seed = None,
    threads: int | None = None,
    client: Client | None = None,
    progress: Progress | None = None,
    compiled: bool = True,
    functionals: Functionals | None = None,
) -> Run | list[Run]:
    """Run many independent copies of x ← x + η · direction(x, memory, η, rng).

    Give a schedule and `save_at` for falling steps, or `step_sizes` for a ladder of constant ones.
    The runs hold x itself, and `compare.check` rescales it. Earlier states are kept too, for the
    checks of the dynamics, at lags that come from the Jacobian of the rule's mean field.

    Parameters
    ----------
    rule : UpdateRule
        The algorithm and its start.
    schedule : Schedule, callable or list, optional
        Falling steps: η₀/(n + offset)^α, or any function of n = 1, 2, …. A list has one of these
        for each coordinate.
    save_at : array_like of int, optional
        With a schedule: the numbers of steps n after which to save.
    average : bool
        With a schedule: save Polyak and Ruppert's average of x₁, …, xₙ in place of xₙ. With
        `step_sizes`: save the average of the 1/(ηλ)² steps after the burn-in, where λ is the
        slowest rate of the mean field. Its bias and its spread are then of one size.
    step_sizes : array_like, optional
        Constant step sizes η, each with a run of its own. Without `times`, each run is stationary:
        it starts at a rough zero of the mean field, and is saved once it has forgotten that start.
    times : array_like, optional
        With `step_sizes`: start at the rule's x0, and save at the steps n whose times nη are
        nearest to these. Each run's `step_times` has the times that it reached.
    burn_in : float, optional
        With `step_sizes`: start at x0 instead, and take this time nη to reach stationarity. That
        needs no stable zero, so any rule can be run.
    replicas : int
        How many copies to run.
    rng : int or numpy.random.Generator, optional
        A seed or a generator.
    threads : int, optional
        By default all cores for a compiled rule, and one for a rule in NumPy.
    client : distributed.Client, optional
        Run on its workers. Like `threads`, it does not change the numbers.
    progress : callable, optional
        It is called now and then with the share of the work that is done.
    compiled : bool
        If false, do not try to compile the rule.
    functionals : dict, optional
        What to record of each path of x, by name: a `limitcore.Maximum`, `Minimum`, `FirstPassage`
        or `TimeAverage`. They see every step from x0 on, so `step_sizes` needs `times`. Their time
        is that of the saves: n with a schedule, and otherwise nη.

    Returns
    -------
    Run or list of Run
        One run for a schedule. For `step_sizes`, one for each, from the largest to the smallest.

    Examples
    --------
    >>> import discrete
    >>> from limitcore import Schedule, UpdateRule
    >>> def sgd(x, memory, eta, rng):
    ...     return 3 - x + rng.standard_normal(x.shape), {}
    >>> rule = UpdateRule(sgd, x0=[0.0])
    >>> run = discrete.iterate(rule, Schedule(eta0=1, alpha=0.7), save_at=[10, 1_000], rng=0)
    >>> run.values.shape, round(float(run.values[:, -1].mean()), 2)
    ((32768, 2, 1), 3.0)
    >>> [run.size for run in discrete.iterate(rule, step_sizes=[0.1, 0.01], rng=0)]
    [0.1, 0.01]
    """
    _refuse_mixed_ladders(schedule, save_at, average, step_sizes, times, burn_in)
    replicas, seed = inputs.count("replicas", replicas), inputs.seed(rng)
    program = prepare(rule, schedule, compiled=compiled)
    sizes = None if schedule is None else StepSizes.of(schedule, len(rule.x0))
    watch, watched = None, checked(functionals)
    if watched and schedule is None and times is None:
        raise InputError("Functionals follow a path from x0. With step_sizes, give times too.")
    if watched:
        watch = watching(rule, program, watched, in_steps=schedule is not None)
    measured = cache(partial(equilibrium, program, threads))
    if sizes is not None:
        steps = inputs.steps("save_at", save_at)
        plans = _plans(program, sizes, steps, threads, average=average)
        about = partial(RuleSetup, program=program, schedule=sizes, x0=rule.x0, over="steps")
        setups, clock = [about(plans=plans, average=bool(average))], None
    else:
        clock = np.zeros(1) if times is None else inputs.increasing("times", times)
        if times is not None:
            inputs.positive("The first of times", clock[0])
        wait = None if burn_in is None else inputs.positive("burn_in", burn_in)
        lag = (
            _lag(program, measured) if times is not None or wait else _stationary(measured).lags[0]
        )
        setups = [_rung(program, eta, clock, wait, lag, measured) for eta in ladder_of(step_sizes)]
        if average:
            setups = [_with_a_tail_average(each, measured()) for each in setups]
    inputs.within_memory(replicas, sum(len(each.stops) for each in setups), len(rule.x0))
    reports = executor.stages(progress, [each.saves.steps[-1] for each in setups])
    wheres = (Execution(threads=threads, client=client, progress=report) for report in reports)
    runs = [
        _run(replace(setup, functionals=watched), clock, replicas, seed, where, watch)
        for setup, where in zip(setups, wheres, strict=True)
    ]
    return runs if schedule is None else runs[0]


def continued(run: Run) -> Run:
    """Take the replicas of a stationary run through their burn-in a second time."""
    setup = run.setup
    assert isinstance(setup, RuleSetup)
    assert setup.burn_in is not None
    saves, more = setup.saves, setup.saves.steps[-1]
    later = Saves(saves.steps + more, saves.earlier + more, saves.history + more)
    longer = replace(setup, plans=(later,), burn_in=2 * setup.burn_in, has_a_laws_burn_in=False)
    return _run(longer, run.times, run.replicas, run.seed or 0, Execution(), None)


def relaxation_time(rule: UpdateRule) -> float:
    """Give the shortest of the rule's mean field, roughly. It is 1 if there is no stable zero."""
    program = prepare(rule)
    return 2 * _lag(program, partial(equilibrium, program))


def ladder_of(step_sizes: ArrayLike | None) -> list[float]:
    """From the largest to the smallest."""
    return inputs.ladder("step_sizes", step_sizes, of_step_sizes=True)


def saves_under(clock: StepSequence, steps: Counts, lag: float) -> Saves:
    """Plan the saves of the iterates under falling steps. Each is a rung, with further states."""
    earliest = earliest_over_steps(steps)
    return plan_saves(clock.between, steps, lag=lag, earliest=earliest, further=EVERY_SAVE)


def _plans(
    program: Program, sizes: StepSizes, steps: Counts, threads: int | None, *, average: bool
) -> tuple[Saves, ...]:
    """Each time scale keeps earlier states at lags on its own clock."""
    if average:
        return (plan_saves(log_clock, steps, lag=_LAG_OF_THE_AVERAGE, earliest=steps // 2),)
    clocks = list(sizes.sequences[:1])
    lags = [_USUAL_LAG] * len(sizes.sequences)
    with suppress(InputError):  # Steps or a rule with no limit can still be run.
        clocks = sizes.clocks
        if not program.is_looped:
            lags = equilibrium(program, threads, sizes.time_scales).lags
    return tuple(saves_under(clock, steps, lag) for clock, lag in zip(clocks, lags, strict=False))


def _stationary(measured: Callable[[], Equilibrium]) -> Equilibrium:
    try:
        return measured()
    except InputError as error:
        remedy = (
            "To run it all the same, give burn_in, as a time nη. To check a limit of your own, "
            "state it in full to rule_limit."
        )
        raise type(error)(f"{error} {remedy}") from None


def log_clock(first: ArrayLike, last: ArrayLike) -> Array:
    """The average's limit runs on the clock log n. Step 0 counts as step ½."""
    return np.log(np.maximum(last, 0.5) / np.maximum(first, 0.5))


def _refuse_mixed_ladders(
    schedule: object, save_at: object, average: bool, sizes: object, times: object, wait: object
) -> None:
    if (schedule is None) == (sizes is None) or (schedule is None) != (save_at is None):
        raise InputError(
            "Give a schedule and save_at for falling steps, or else step_sizes for constant ones."
        )
    if schedule is not None and (times is not None or wait is not None):
        raise InputError("times and burn_in are for step_sizes. With a schedule, use save_at.")
    if times is not None and wait is not None:
        raise InputError("Give times for a run from x0, or burn_in for a stationary one, not both.")
    if average and times is not None:
        raise InputError("The average of a constant step is taken in stationarity. Drop times.")


def equilibrium(
    program: Program, threads: int | None = None, scales: TimeScales | None = None
) -> Equilibrium:
    """Measure it roughly. It does not depend on the run's seed, so runs of one rule share it."""
    key = program.identity, program.layout.row(program.layout.x0).tobytes(), scales
    if (found := _LATEST.get(key) if program.compiled else None) is None:
        found = rough_equilibrium(Pinned(program, _MEASURING_SEED, threads, time_scales=scales))
        _LATEST.clear()
        _LATEST[key] = found
    return found


def _lag(program: Program, measured: Callable[[], Equilibrium]) -> float:
    if program.is_looped:  # Measuring it would take far longer than most runs.
        return _USUAL_LAG
    with suppress(InputError):  # A rule with no such limit can still be run.
        return measured().lags[0]
    return _USUAL_LAG


def _rung(
    program: Program,
    eta: float,
    times: Array,
    wait: float | None,
    lag: float,
    measured: Callable[[], Equilibrium],
) -> RuleSetup:
    x0, settling = program.layout.x0, 0
    if is_automatic := not (wait or times.any()):
        found = measured()
        x0 = found.optimum
        wait = burn_in_time(found, eta)
        settling = 2 * found.pinned.window
    elapsed = times + (wait or 0.0)
    if elapsed[-1] / eta > inputs.MOST_STEPS:
        raise InputError(
            f"The step size {eta:g} needs over {inputs.MOST_STEPS:.0e} steps to reach the time "
            f"{elapsed[-1]:.3g}. Use larger step sizes."
        )
    schedule = StepSizes.constant(eta, len(x0))
    steps = np.maximum(np.rint(elapsed / eta), 1).astype(np.int64)
    # The first fifth of the run is too near the start to be compared with the save.
    earliest = np.rint(steps / 5).astype(np.int64)
    saves = plan_saves(
        schedule.clocks[0].between,
        settling + steps,
        lag=lags_from_a_start(lag, elapsed),
        earliest=settling + earliest,
        further=LAST_SAVE,
    )
    return RuleSetup(
        program=program,
        schedule=schedule,
        x0=x0,
        plans=(saves,),
        over="step size",
        burn_in=wait,
        has_a_laws_burn_in=is_automatic,
        expected_rate=0.25,  # The errors are of the order √η, but may take a while to get there.
    )


def _with_a_tail_average(setup: RuleSetup, found: Equilibrium) -> RuleSetup:
    """Begin the average where the run would have been saved."""
    first, eta = int(setup.saves.steps[-1]), setup.schedule.first
    count = (eta * found.eigenvalues.real.max()) ** -2
    if count > inputs.MOST_STEPS:
        raise InputError(
            f"At the step size {eta:g}, the average needs over {inputs.MOST_STEPS:.0e} steps. Use "
            "larger step sizes."
        )
    saves = Saves.only(first + found.pinned.whole_periods(count))
    return replace(
        setup, plans=(saves,), average=True, averaged_from=first, has_a_laws_burn_in=False
    )


def _run(
    setup: RuleSetup,
    times: Array | None,
    replicas: int,
    seed: int,
    where: Execution,
    watch: WatchedRule | None,
) -> Run:
    """Its times are the steps n under a schedule, and else nη from the end of any burn-in."""
    saves, stops, eta = setup.saves, setup.stops, setup.schedule.first
    found, kept = np.split(setup.states(stops, replicas, seed, where, watch), [len(setup.x0)], 2)
    back = np.append(setup.further_steps, saves.steps[-1])
    values, earlier, history = (
        found[:, stops.searchsorted(steps)] for steps in (saves.steps, saves.earlier, back)
    )
    clock: ArrayLike
    before: ArrayLike
    further: Array
    step_times = None
    if times is not None and setup.burn_in is None:
        step_times = StepTimes.of(times, eta * saves.steps.astype(float))
    if times is None:
        clock, before, further = saves.steps, saves.earlier, back * 1.0
    else:
        clock, before = times, times - (saves.steps - saves.earlier) * eta
        further = times[-1] - (saves.steps[-1] - back) * eta
    return recorded(
        values=values,
        times=clock,
        step_times=step_times,
        earlier=earlier,
        earlier_times=before,
        history=History(further, history),
        size=None if times is None else eta,
        setup=setup,
        seed=seed,
        names=setup.program.names,
        quantities=by_name(setup.functionals, kept[:, stops.searchsorted(saves.steps)]),
    )
