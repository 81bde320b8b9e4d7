"""Saved states of many replicas, and what they know of the algorithm that made them."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from limitcore import inputs
from limitcore.averaging import TimeAverages
from limitcore.errors import InputError
from limitcore.functionals import Functionals
from limitcore.inputs import Array

LOG_RATIO_FLOOR = -1e6
"""The lowest log acceptance ratio that is recorded. A proposal outside the support gets it too."""
SIZE_SYMBOLS = {"steps": "n", "horizon": "n", "dimension": "N", "step size": "h"}
"""What a ladder can run over, with the usual symbol for its sizes."""
SHOWN_PATHS, PATH_POINTS = 2, 400
"""How many paths a picture shows, and at how many times."""
SAME_TIME = 1e-12
"""Two times that differ by this share of themselves differ only by rounding."""


class InitialCondition(NamedTuple):
    time: float
    x0: Any
    """A point, a row for each replica, or a law."""


class Setup:
    """What a run knows of itself. Each simulator has a subclass, whose `str` describes the run.

    The defaults claim nothing, and stand for paths that a user brings.
    """

    over: str | None = None
    """What a ladder of such runs goes over: one of `SIZE_SYMBOLS`."""
    expected_rate: float | None = None
    """The power of the size at which such runs are known to approach their limits."""
    burn_in: float | None = None
    """The time before the clock starts, where stationarity may be the user's assumption."""
    functionals: Functionals = MappingProxyType({})
    """What the run's `quantities` are, if they are functionals of its paths."""

    @property
    def start(self) -> InitialCondition | Literal["stationary"] | None:
        """Where the limit starts. None if only the saved states can tell."""
        return None

    @property
    def offset(self) -> float:
        """That of falling steps. Up to about this n, the step size hardly falls."""
        return 0.0

    @property
    def clock(self) -> str:
        """What the times are, as the label of an axis."""
        return "t"

    @property
    def settings(self) -> dict[str, object]:
        """What a saved result records of the simulation, beside its sizes, times and seed."""
        return {"algorithm": str(self)}

    def trace(self, run: "Run") -> tuple[Array, Array]:
        """A few paths for a picture: their times, and their states as (paths, times, dim)."""
        return run.times, run.values[:SHOWN_PATHS]


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """What the checks need to know of a Metropolis–Hastings chain, each as (replicas, saves)."""

    log_ratio: Array
    """The last proposal's log acceptance ratio. NaN before the first step."""
    s: Array | None = None
    """For a Hilbert target: (1/N) Σ xⱼ²/λⱼ²."""
    neighbour: Array | None = None
    """For other targets: the second coordinate."""


class History(NamedTuple):
    """Further states before the last save, for checks at several lags."""

    times: Array
    values: Array
    """As (replicas, times, dim). The last is from one step before the save."""


class StepTimes(NamedTuple):
    """The times that were asked of a run from a start, and those of the steps that it saved."""

    asked: Array
    reached: Array

    @classmethod
    def of(cls, asked: Array, reached: Array) -> "StepTimes":
        """A step that misses its time only by rounding is taken to be at that time."""
        is_same = np.isclose(reached, asked, rtol=SAME_TIME, atol=0)
        return cls(asked, np.where(is_same, asked, reached))


class Tallies(NamedTuple):
    """What a chain did in three stretches of its run: the first half, and the last two quarters.

    They let `compare.efficiency` leave out a burn-in, wherever the saves are.
    """

    steps: NDArray[np.int64]
    """The number of steps in each stretch."""
    squared_jumps: Array
    """The sum of ‖xₖ₊₁ − xₖ‖² over each stretch, as (replicas, 3)."""
    accepted: Array
    """The number of accepted proposals in each stretch, as (replicas, 3)."""
    halfway: Array
    """The state at the end of the first stretch, as (replicas, dim)."""


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Run:
    """The saved states of many independent copies (replicas) of an algorithm or a process.

    Every simulator returns one. Build one yourself to check paths that were simulated elsewhere.
    An attribute that does not apply to a run is None.

    Parameters
    ----------
    values
        The paths, of shape (replicas, saves, dim). Shape (replicas, saves) means dimension 1.
    times
        The time of each save, increasing.
    size
        The dimension, step size or horizon of this run, if it is one of a ladder: a series of runs
        that approach the limit.
    names
        What to call the coordinates in results and figures.
    log_ratio
        For a Metropolis–Hastings sampler, of shape (replicas, saves): the log acceptance ratio Q of
        the last proposal before each save, which was accepted with probability min(1, e^Q). −∞ and
        NaN stand for a sure rejection. With it, `compare.check` also checks the acceptance.
    step_size
        For a sampler: the standard deviation of its proposals, or its leapfrog step.
        `compare.efficiency` needs it.
    squared_jump
        For a sampler, of shape (replicas, saves): ‖xₖ₊₁ − xₖ‖² of the last step before each save,
        or its mean over the steps since the save before. It sums over all the coordinates, and is
        0 for a rejection. If the proposals have the covariance h²C, use the norm ‖C^(−½) ·‖.
        `compare.efficiency` needs it.
    asked_times
        The times that the saves stand for, if each was taken at the step nearest to such a time.
        The runs of a ladder must share these, and may then differ in `times`. Each is held to the
        limit at its own `times`, and the checks are named after the asked ones.

    Attributes
    ----------
    values
        The saved states, of shape (replicas, saves, dim).
    times
        When they were saved: in steps for LPSA, pCN and general Metropolis–Hastings, and otherwise
        in the limit's time. A sampler's are the times of the steps that were saved.
    asked_times, asked_earlier_times
        The times that `times` and `earlier_times` stand for, if whole steps may miss them.
    step_times
        For a rule or four methods from a start, whose `times` are shared by the whole ladder: the
        `asked` times, and those that the nearest steps `reached`.
    replicas
        The number of replicas.
    size
        The run's size on its ladder.
    earlier
        The states a short time before each save. The checks of the dynamics use them.
    earlier_times
        The times of those states.
    projections
        For LPSA, of shape (replicas, saves, 2): the steps of the last two projections before each
        save, the older one first. 0 means that there was none.
    leapt
        For LPSA: whether each save was reached by leaps, and not by steps.
    optimum, errors, earlier_errors
        For LPSA, if a save was leapt: x*, and x − x* at the saves and before them. At a very large
        n, `values` has lost some digits of that difference, and `errors` has them all.
    acceptance
        For a sampler: the share of its proposals that were accepted since the save before. For
        your own, the mean of min(1, e^Q) at each save.
    step_size
        For a sampler whose step does not change: that step.
    squared_jump
        For a sampler, of shape (replicas, saves): the mean of ‖xₖ₊₁ − xₖ‖² over the steps since the
        save before, or NaN if there were none. It sums over all the coordinates, kept or not. On a
        function space they are xⱼ/λⱼ.
    tallies
        For a sampler that limitlab ran: its jumps and acceptances early and late in the run.
    quantities
        The recorded functionals by name, each of shape (replicas, saves): those of the path, or for
        a sampler on a function space its points and functionals.
    diagnostics
        For a sampler: further records that the checks use, such as the log acceptance ratio.
    setup
        The algorithm and settings that made the run. Print it for a description.
    seed
        The seed. Pass it as `rng` to repeat the run.
    names
        Your names for the coordinates.
    history
        For your own algorithm: further states before the last save, for checks at several lags.
    time_averages
        For a stationary run that `limitlab.verify` or a study made for an `Expectation`: each
        replica's average of its quantity over time.

    Examples
    --------
    >>> import numpy as np
    >>> from limitcore import Run
    >>> walks = np.random.default_rng(0).normal(size=(100, 3)).cumsum(axis=1)
    >>> run = Run(walks, times=[1, 2, 3])
    >>> run.replicas, run.values.shape
    (100, (100, 3, 1))
    """

    values: Array
    times: NDArray[Any]
    asked_times: Array | None
    asked_earlier_times: Array | None
    step_times: StepTimes | None
    size: float | None
    earlier: Array | None
    earlier_times: NDArray[Any] | None
    projections: NDArray[np.int64] | None
    leapt: NDArray[np.bool_] | None
    optimum: Array | None
    errors: Array | None
    earlier_errors: Array | None
    acceptance: Array | None
    step_size: float | None
    squared_jump: Array | None
    tallies: Tallies | None
    quantities: dict[str, Array] | None
    diagnostics: Diagnostics | None
    setup: Setup | None
    seed: int | None
    names: tuple[str, ...] | None
    history: History | None
    time_averages: TimeAverages | None

    def __init__(
        self,
        values: ArrayLike,
        times: ArrayLike,
        *,
        size: float | None = None,
        names: Sequence[str] | None = None,
        log_ratio: ArrayLike | None = None,
        step_size: float | None = None,
        squared_jump: ArrayLike | None = None,
        asked_times: ArrayLike | None = None,
    ) -> None:
        paths = inputs.array("values", values)
        if asked_times is None:
            asked = None
            saves = inputs.increasing("times", times)
        else:
            asked = inputs.increasing("asked_times", asked_times)
            saves = _times_of_steps(times, asked)
        if paths.ndim not in (2, 3) or paths.shape[1] != len(saves) or paths.size == 0:
            raise InputError(
                f"values must have shape (replicas, {len(saves)}, dim) for {len(saves)} times, "
                f"but has shape {paths.shape}. Put the replicas first."
            )
        self.__dict__.update(
            dict.fromkeys(self.__dataclass_fields__),
            values=np.atleast_3d(paths),
            times=saves,
            asked_times=asked,
            size=None if size is None else inputs.positive("size", size),
            names=checked_names(names, np.atleast_3d(paths).shape[2]),
            step_size=None if step_size is None else inputs.positive("step_size", step_size),
        )
        if log_ratio is not None:
            ratios = checked_ratios(log_ratio, paths.shape[:2], "(replicas, saves)")
            self.__dict__.update(acceptance_fields(ratios))
        if squared_jump is not None:
            self.__dict__.update(squared_jump=_checked_jumps(squared_jump, paths.shape[:2]))

    @property
    def replicas(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        lines = [
            f"Run of {self.setup or 'your own paths'}",
            f"values  {self.values.shape}  (replicas, saves, dim)",
            f"times   {inputs.shown(self.times)}",
            f"seed    {self.seed}",
        ]
        if self.leapt is not None and self.leapt.any():
            lines.append(f"leapt   {inputs.shown(self.times[self.leapt])}")
        if self.acceptance is not None:
            lines.append(f"accepted {inputs.shown(self.acceptance.round(3))}")
        return "\n  ".join(lines)


def asked_times(run: Run) -> NDArray[Any]:
    """Give the times that a run's saves stand for, which all the runs of a ladder share."""
    return run.times if run.asked_times is None else run.asked_times


def at_step_times(run: Run) -> Run:
    """Label each of a run's states with the time of its own step, as a sampler's are.

    A law is blind to a miss of half a step, and is cheaper to check at times that all rungs share.
    But a mean's term, or a path's distance from its curve, may be no larger than that miss.
    """
    if run.step_times is None or run.asked_times is not None:
        return run
    asked, reached = run.step_times
    shifts = reached - run.times
    fields = vars(run) | {"times": reached, "asked_times": asked}
    if run.earlier_times is not None:
        # Rounding must not put a state before the start.
        fields["earlier_times"] = np.maximum(run.earlier_times + shifts, 0.0)
        fields["asked_earlier_times"] = run.earlier_times
    if run.history:
        further = np.maximum(run.history.times + shifts[-1], 0.0)
        fields["history"] = run.history._replace(times=further)
    return recorded(**fields)


def _times_of_steps(times: ArrayLike, asked: Array) -> Array:
    """Check the true times of some saves. Two asked times may fall on one step."""
    saves = inputs.vector("times", times, len(asked))
    if (np.diff(saves) < 0).any() or (np.sign(saves) != np.sign(asked)).any():
        raise InputError(
            "times must not decrease, and must be above 0 just where asked_times is, but is "
            f"{inputs.shown(saves)}. For a time after the start, save at least the first step."
        )
    return saves


def _checked_jumps(given: ArrayLike, shape: tuple[int, ...]) -> Array:
    """Check a user's squared jumps. NaN stands for a save that no step led to."""
    try:
        jumps = np.asarray(given)
    except ValueError:
        jumps = np.array(None)
    if jumps.dtype.kind not in "iuf" or jumps.shape != shape:
        raise InputError(
            f"squared_jump must give real numbers of shape {shape}, which is (replicas, saves), "
            f"but gives {jumps.dtype} of shape {jumps.shape}. Sum it over the coordinates."
        )
    if (jumps < 0).any() or np.isinf(jumps).any():
        raise InputError("squared_jump must be finite and not negative. Give 0 for a rejection.")
    return jumps.astype(float)


def checked_names(names: Sequence[str] | None, dim: int) -> tuple[str, ...] | None:
    if names is None:
        return None
    listed = (names,) if isinstance(names, str) or not np.iterable(names) else tuple(names)
    if not all(isinstance(each, str) and each.strip() for each in listed) or not (
        len(set(listed)) == len(listed) == dim
    ):
        raise InputError(
            f"names must list {dim} different names, one for each coordinate, but is "
            f"{inputs.shown(names)}."
        )
    return listed


def checked_ratios(given: object, shape: tuple[int, ...], axes: str) -> Array:
    """A user's log acceptance ratios, made finite. A NaN is rejected, as in our own chains."""
    try:
        ratios = np.asarray(given)
    except ValueError:
        ratios = np.array(None)
    if ratios.dtype.kind not in "iuf" or ratios.shape != shape:
        raise InputError(
            f"log_ratio must give real numbers of shape {shape}, which is {axes}, but gives "
            f"{ratios.dtype} of shape {ratios.shape}. Give one log acceptance ratio for each "
            "chain, summed over its coordinates."
        )
    return np.minimum(np.fmax(ratios.astype(float), LOG_RATIO_FLOOR), -LOG_RATIO_FLOOR)


def acceptance_fields(ratios: Array) -> dict[str, object]:
    """What a run knows from its log acceptance ratios alone."""
    chances = np.exp(np.minimum(ratios, 0))
    return {"diagnostics": Diagnostics(ratios), "acceptance": chances.mean(axis=0)}


def recorded(**fields: object) -> Run:
    """A run from one of our simulators, whose values need no checking."""
    run = object.__new__(Run)
    run.__dict__.update(dict.fromkeys(Run.__dataclass_fields__), **fields)
    return run
