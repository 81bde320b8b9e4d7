"""A population, as `verify` takes it."""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from compare.search.experiment import FIRST_SIZES, Experiment, Order
from discrete.populations.setup import PopulationSetup, at_rest
from discrete.populations.simulator import checked_sizes, checked_times
from discrete.populations.time_averages import WINDOW, averaged_run
from limitcore.engine.executor import Execution
from limitcore.engine.jumps import MOST_IN_ALL
from limitcore.errors import InputError
from limitcore.formulas.formula import StateFunction
from limitcore.populations.field import mean_field
from limitcore.populations.model import Population
from limitcore.run import Run
from limitlab.subject import Subject
from limits.populations.limit import PopulationLimit, population_limit

_MOST_WORK_A_JUMP = 100
"""In numbers of state. Among many transitions, a jump costs no more than this."""
_LEADING_DIGITS = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)


@dataclass(frozen=True, eq=False)
class PopulationSubject(Subject):
    model: Population
    burn_in: float | None = None

    def _limit(self, times: ArrayLike | None, seed: int) -> PopulationLimit:
        """A limit that does not exist is refused now, before any run."""
        limit = population_limit(self.model)
        saves, _ = checked_times(times, self.burn_in, "times")
        if saves is None:
            limit.u.mean()
        else:
            limit.fluctuation(saves[-1])
        return limit

    def size_unit(self, *, has_times: bool) -> int:
        """Give the number whose multiples make x0 whole counts, where a run needs that."""
        field = mean_field(self.model)
        if not (has_times or self.burn_in):
            at_rest(field)
            if not len(field.conserved):
                return 1
        if self.model.smallest_size is None:
            raise InputError(
                "No usual size N makes x0 whole counts. Give its shares with a few digits, or as "
                "fractions such as 1/3."
            )
        return self.model.smallest_size

    def _experiment(self, times: ArrayLike | None) -> Experiment:
        saves, wait = checked_times(times, self.burn_in, "times")
        unit = self.size_unit(has_times=saves is not None)

        @cache
        def setup_at(size: float) -> PopulationSetup:
            return PopulationSetup.of(self.model, checked_sizes(self.model, size)[0], saves, wait)

        def run(order: Order, seed: int, where: Execution) -> list[Run]:
            return [setup_at(order.size).run(order.replicas, seed, where)]

        first = unit * math.ceil(FIRST_SIZES[PopulationSetup.over] / unit)
        usual = setup_at(100 * first)

        def work(size: float, durations: float = 1.0) -> float:
            jumps = durations * usual.jumps * size / usual.size
            each = np.clip(len(self.model.rates), 1, _MOST_WORK_A_JUMP)
            return float(max(jumps, 1.0) * each) if jumps <= MOST_IN_ALL else math.inf

        def averaging(of: StateFunction | None) -> Experiment:
            def averaged(order: Order, seed: int, where: Execution) -> list[Run]:
                setup = setup_at(order.size).for_a_mean()
                return [averaged_run(setup, of, order.replicas, seed, where)]

            durations = (1 + WINDOW) * usual.for_a_mean().end / usual.end
            return replace(experiment, run=averaged, work=lambda size: work(size, durations))

        is_stationary = saves is None and not self.model.varies_in_time
        experiment = Experiment(
            over=PopulationSetup.over,
            run=run,
            work=work,
            first_size=first,
            symbol="N",
            multiple_of=unit,
            leading_digits=_LEADING_DIGITS,
            known_rate=0.5,
            for_a_mean=averaging if is_stationary else None,
        )
        return experiment
