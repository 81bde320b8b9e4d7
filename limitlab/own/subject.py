"""Four methods, as `verify` takes them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from numpy.typing import ArrayLike

from compare.search.experiment import Experiment, Order
from compare.search.landing import Clock
from discrete.own import PerRung, simulate_rungs, work_at
from discrete.protocol import Algorithm, SizedAlgorithm
from discrete.time_averages import averaged_run
from limitcore import inputs
from limitcore.averaging import WINDOW
from limitcore.engine.executor import Execution
from limitcore.errors import InputError
from limitcore.formulas.formula import StateFunction
from limitcore.functionals import Functionals
from limitcore.run import SIZE_SYMBOLS, Run
from limitlab.subject import Subject


@dataclass(frozen=True, eq=False, kw_only=True)
class FourMethods(Subject):
    """The fields are arguments of `discrete.simulate`."""

    algorithm: Algorithm
    over: str
    burn_in: PerRung = 0.0
    lag: float = 0.5
    names: Sequence[str] | None = None
    log_ratio: Callable[..., ArrayLike] | None = None
    functionals: Functionals | None = None

    def __post_init__(self) -> None:
        inputs.one_of("over", self.over, list(SIZE_SYMBOLS))

    def _limit(self, times: ArrayLike | None, seed: int) -> object:
        raise InputError(
            "No limit is derived from four methods. State the one that you claim, or write the "
            "algorithm as an UpdateRule."
        )

    def _experiment(self, times: ArrayLike | None) -> Experiment:
        ladder: list[float] = []

        def run(order: Order, seed: int, where: Execution) -> list[Run]:
            if not ladder:  # Two sizes show whether all have their steps at the same times.
                ladder.extend([order.size, experiment.further(order.size, experiment.stride)])
            return simulate_rungs(
                **vars(self),
                sizes=[order.size],
                beside=ladder,
                times=times,
                replicas=order.replicas,
                rng=seed,
                where=where,
            )

        def work(size: float) -> float:
            if not 1 / inputs.MOST_STEPS <= size <= inputs.MOST_STEPS:
                return math.inf
            return work_at(self.algorithm, self.over, size, times, self.burn_in)

        def averaging(of: StateFunction | None) -> Experiment:
            def run(order: Order, seed: int, where: Execution) -> list[Run]:
                settings = (self.algorithm, of, self.over, self.burn_in, self.names)
                return [averaged_run(*settings, *order, seed, where)]

            return replace(experiment, run=run, work=lambda size: (1 + WINDOW) * work(size))

        def step(size: float) -> float:
            sized = SizedAlgorithm(self.algorithm, size)
            return sized.clock(1) - sized.clock(0)

        clock = None
        if self.over != "steps" and not self.burn_in:
            saves = inputs.increasing("times", [1.0] if times is None else times)
            clock = Clock(saves.tolist(), step)
        is_stationary = bool(self.burn_in) and times is None and self.over != "steps"
        for_a_mean = averaging if is_stationary else None
        experiment = Experiment(
            over=self.over, run=run, work=work, for_a_mean=for_a_mean, clock=clock
        )
        return experiment
