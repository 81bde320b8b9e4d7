"""LPSA, as `verify` takes it."""

import math
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from compare.search.experiment import FIRST_SIZES, Experiment, Order
from discrete.projected.journey import LPSASetup
from discrete.projected.lpsa import lpsa, route_of
from discrete.projected.route import METHODS, MethodName
from limitcore import inputs
from limitcore.engine.executor import Execution
from limitcore.errors import InputError
from limitcore.projected import Problem
from limitcore.projected.problem import KINDS
from limitcore.run import Run
from limitcore.schedule import Schedule
from limitlab.subject import Subject
from limits.projected.regimes import lpsa_limit
from limits.projected.search import steepest


@dataclass(frozen=True, eq=False)
class LPSA(Subject):
    """SGD that only sometimes projects, or federated SGD, for `verify`. Its size is the step n.

    Parameters
    ----------
    problem : Problem
        What to minimise, such as a `Quadratic` or a `Logistic` regression.
    schedule : Schedule
        The step sizes, the probabilities of a projection, and the variant.
    x0 : array_like, optional
        A feasible start. By default it is the feasible point nearest the origin.
    method : {"auto", "steps", "leaps"}
        As for `discrete.lpsa`.

    Examples
    --------
    >>> import limitlab as ll
    >>> sgd = ll.LPSA(ll.Quadratic([[1.0]], noise_cov=1.0), ll.Schedule(eta0=3, alpha=1))
    >>> ll.verify(sgd, rng=0).verdict
    'agrees'
    """

    problem: Problem
    schedule: Schedule
    _: KW_ONLY
    x0: ArrayLike | None = None
    method: MethodName = "auto"

    def __post_init__(self) -> None:
        inputs.instance("problem", self.problem, Problem, KINDS)
        inputs.instance("schedule", self.schedule, Schedule, "a Schedule")
        inputs.one_of("method", self.method, METHODS)

    def _limit(self, times: ArrayLike | None, seed: int) -> object:
        return lpsa_limit(self.problem, self.schedule, rng=seed)

    def _experiment(self, times: ArrayLike | None) -> Experiment:
        if times is not None:
            raise InputError("LPSA is compared at its steps n, and has no times. Leave them out.")
        setup = LPSASetup(self.problem, self.schedule, self.problem.start(self.x0))

        def run(order: Order, seed: int, where: Execution) -> list[Run]:
            found = lpsa(
                self.problem,
                self.schedule,
                save_at=[order.size],
                x0=self.x0,
                replicas=order.replicas,
                rng=seed,
                method=self.method,
                **where,
            )
            return [found]

        def work(size: float) -> float:
            if size > inputs.LARGEST_SIZE:
                return math.inf
            try:
                route = route_of(setup, np.array([int(size)]), inputs.DEFAULT_REPLICAS, self.method)
            except InputError:
                return math.inf
            return route.cost * self.problem.dim

        def stepping(of: object) -> Experiment:
            """Approximate leaps are not tested for a bias."""
            return replace(self, method="steps")._experiment(None)

        return Experiment(
            over="steps",
            run=run,
            work=work,
            first_size=_first_stable(setup),
            for_a_mean=None if self.problem.exactly_linear else stepping,
        )


def _first_stable(setup: LPSASetup) -> int:
    """Begin where the steps no longer overshoot."""
    size = int(FIRST_SIZES["steps"])
    curvature = steepest(setup.problem, setup.x0, always=False)
    while setup.schedule.gain(size, curvature) > 1 and size < 10**4:
        size *= 10
    return size
