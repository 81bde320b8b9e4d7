"""Local SGD at a given learning rate: what each averaging interval costs and achieves."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.errors import DivergenceError, InputError, LimitWarning
from limitcore.projected import Problem
from limitcore.schedule import LONGEST_INTERVAL, Schedule
from limits.projected.forecast import from_start
from limits.projected.linearisation import linearise

_USUAL = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
_MILD_GAIN = 0.3


@dataclass(frozen=True)
class IntervalRow:
    """What Local SGD achieves with one averaging interval.

    `lpsa_intervals` returns a list of these, and `compare.try_interval` tests one by simulation.

    Attributes
    ----------
    interval
        The number of steps between two averagings.
    rounds
        The rounds of communication. The last one forms the answer.
    excess_loss
        E f(u) − f(x*) of the consensus model u after the last step, to second order.
    reliable
        False if the iterates are too far from the optimum for the forecast to hold.

    Examples
    --------
    >>> import limits
    >>> from limitcore import Quadratic
    >>> problem = Quadratic([[2, 1], [1, 2]], [-2, 0], constraints=[[0, 1]], noise_cov=1)
    >>> [row] = limits.lpsa_intervals(problem, eta0=0.01, steps=1000, intervals=[30])
    >>> print(row.interval, row.rounds, row.reliable)
    30 34 True
    """

    schedule: Schedule
    steps: int
    excess_loss: float
    mse: float
    reliable: bool

    @property
    def interval(self) -> int:
        return self.schedule.interval or 1

    @property
    def rounds(self) -> int:
        return -(-self.steps // self.interval)


def lpsa_intervals(
    problem: Problem,
    *,
    eta0: float,
    alpha: float = 0.0,
    offset: float = 0.0,
    steps: int,
    intervals: Sequence[int] | None = None,
    x0: ArrayLike | None = None,
) -> list[IntervalRow]:
    """Forecast the error of Local SGD for each of several averaging intervals.

    In Local SGD the clients take τ steps on their own, and then average their models. That is LPSA
    with a projection after every τ steps. A longer interval τ saves communication, but lets the
    clients drift apart. The errors come from the recursion of `lpsa_forecast`, with no simulation.

    Parameters
    ----------
    problem
        The objective, its noise and its constraints, such as a `limitcore.Quadratic`.
    eta0
        The learning rate η₀. Step n has the size η₀/(n + offset)^α.
    alpha
        α. The default keeps the learning rate constant.
    offset
        A number of steps that is added to n. It needs an `alpha` above 0.
    steps
        How many steps are taken in all.
    intervals
        The values of τ. By default 1, 2, 5, 10, 20, … up to 1,000 or the number of steps.
    x0
        The starting point. By default that of `discrete.lpsa`.

    Returns
    -------
    list of IntervalRow
        One row for each interval.

    Examples
    --------
    >>> import limits
    >>> from limitcore import Quadratic
    >>> problem = Quadratic([[2, 1], [1, 2]], [-2, 0], constraints=[[0, 1]], noise_cov=1)
    >>> for row in limits.lpsa_intervals(problem, eta0=0.01, steps=1000, intervals=[1, 100]):
    ...     print(row.interval, row.rounds, f"{row.excess_loss:.3f}")
    1 1000 0.003
    100 10 0.043
    """
    linearise(problem).require_gradient("A table of excess losses", "Use lpsa_forecast's mse.")
    steps = inputs.count("steps", steps, most=inputs.MOST_STEPS)
    make = partial(Schedule, eta0=eta0, alpha=alpha, offset=offset)
    if inputs.nonnegative("alpha", alpha) == 0:
        if inputs.nonnegative("offset", offset):
            raise InputError("offset has no effect on a constant rate. Give alpha, or no offset.")
        make = partial(Schedule.constant, eta0)
    start = problem.start(x0)
    usual = [each for each in _USUAL if each <= steps] if problem.feasible.binds else [1]
    rows = []
    for length in inputs.vector("intervals", usual if intervals is None else intervals):
        interval = inputs.count("An interval", length, most=LONGEST_INTERVAL)
        schedule = make(interval=interval)
        found = from_start(problem, schedule, np.array([steps]), start)
        if not found.reliable[0] and (problem.linear_gradient or np.isnan(found.mse[0])):
            raise DivergenceError(
                f"The early steps are unstable, and that still shows after {steps:,} steps. "
                + problem.step_advice(start, schedule)
            )
        errors = float(found.excess_loss[0]), float(found.mse[0])
        rows.append(IntervalRow(schedule, steps, *errors, bool(found.reliable[0])))
    # Such noise grows with the error. It multiplies the error's variance by about 1/(1 − ηR/2).
    if (gain := schedule.step_size(steps) * problem.minibatch_curvature) > _MILD_GAIN:
        warnings.warn(
            "At this learning rate a minibatch's noise grows with the error, which the table "
            "leaves out. The true loss is larger, and may diverge. Simulate it, or lower the rate "
            f"to {eta0 * _MILD_GAIN / gain:.2g}.",
            LimitWarning,
            stacklevel=2,
        )
    return rows
