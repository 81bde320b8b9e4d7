"""Four methods, as `verify` takes them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike

from compare.search.experiment import Experiment, Order
from discrete.own import PerRung, simulate, work_at
from discrete.protocol import Algorithm
from limitcore import inputs
from limitcore.engine.executor import Execution
from limitcore.errors import InputError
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
        def run(order: Order, seed: int, where: Execution) -> list[Run]:
            return simulate(
                sizes=[order.size],
                times=times,
                replicas=order.replicas,
                rng=seed,
                **vars(self),
                **where,
            )

        def work(size: float) -> float:
            if not 1 / inputs.MOST_STEPS <= size <= inputs.MOST_STEPS:
                return math.inf
            return work_at(self.algorithm, self.over, size, times, self.burn_in)

        return Experiment(over=self.over, run=run, work=work)
