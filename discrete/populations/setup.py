"""One run of a population: where it starts, and which states it keeps."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

import numpy as np

from discrete.populations.batch import Task
from discrete.populations.dense import DenseJumps
from discrete.populations.faults import fault_at
from discrete.populations.grid import JUMPS_A_STEP, Grid
from discrete.populations.pace import Pace, pace_of
from discrete.populations.sparse import SparseJumps
from discrete.populations.starts import counts_at_x0, counts_near
from discrete.saves import lags_from_a_start
from limitcore import inputs
from limitcore.engine.executor import Execution, simulate
from limitcore.engine.jumps import MOST_IN_ALL
from limitcore.engine.streams import Source
from limitcore.engine.walk import Simulation
from limitcore.errors import InputError
from limitcore.expressions.graph import nodes_of
from limitcore.inputs import Array
from limitcore.populations.equilibrium import Equilibrium, equilibrium, half_a_relaxation
from limitcore.populations.field import MeanField, mean_field
from limitcore.populations.model import Population
from limitcore.run import (
    PATH_POINTS,
    SHOWN_PATHS,
    History,
    InitialCondition,
    Run,
    Setup,
    recorded,
)

_MOST_DENSE_WORK = 900
"""In operations for each jump. Beyond this, computing only the affected rates is faster."""
_WORK_OF_A_TRANSITION = 6
_LONGEST_SPAN, _SHARES_OF_SPAN = 8, np.array([1.0, 0.75, 0.5, 0.0])
"""The further states reach back so many lags, and lie at these shares of that span."""
_SHOWN_LAGS = 12
_MOST_FOR_A_LAG = 200
"""Species. With more, the eigenvalues of J could take longer than the run."""


@dataclass(frozen=True, eq=False, kw_only=True)
class PopulationSetup(Setup):
    model: Population
    size: int
    counts: Array
    """At the start."""
    times: Array
    """Of the saves, from the end of any burn-in."""
    lag: float
    burn_in: float | None = None
    has_a_laws_burn_in: bool = False
    """Whether it starts at the fixed point, and waits just long enough for a check of a law."""
    over: str = "horizon"
    expected_rate: float = 0.25
    """The errors are of the order 1/√N, but may take a while to get there."""

    @classmethod
    def of(
        cls, model: Population, size: int, times: Array | None, burn_in: float | None
    ) -> "PopulationSetup":
        """Without times the run is stationary. It then starts at x0 only if it has a burn-in."""
        field = mean_field(model)
        about = partial(cls, model=model, size=size, times=np.zeros(1) if times is None else times)
        if times is not None or burn_in is not None:
            lag = half_a_relaxation(field, model.x0) if model.dim <= _MOST_FOR_A_LAG else np.inf
            return about(counts=counts_at_x0(model, size), lag=lag, burn_in=burn_in)
        rest = at_rest(field)
        counts = counts_near(field, rest.point, size)
        return about(counts=counts, lag=rest.lag, burn_in=rest.burn_in, has_a_laws_burn_in=True)

    @property
    def start(self) -> InitialCondition | Literal["stationary"]:
        return InitialCondition(0.0, self.model.x0) if self.burn_in is None else "stationary"

    @property
    def end(self) -> float:
        """The time that is simulated."""
        return float((self.burn_in or 0.0) + self.times[-1])

    @cached_property
    def pace(self) -> Pace:
        return pace_of(mean_field(self.model), self.counts, self.size, self.end)

    @property
    def jumps(self) -> float:
        """How many one replica is expected to make, roughly."""
        return self.pace.mean * self.end

    def require_few_enough_jumps(self, end: float) -> None:
        if (jumps := self.pace.mean * end) > MOST_IN_ALL:
            raise InputError(
                f"At N = {self.size:,}, each replica would make about {jumps:.1g} jumps by t = "
                f"{end:.3g}, and the limit is {MOST_IN_ALL:.0e}. Take a smaller size, or stop "
                "sooner."
            )

    def shares_at(self, times: Array, replicas: int, source: Source, where: Execution) -> Array:
        """Simulate until these increasing times, which count from the very start."""
        field = mean_field(self.model)
        if fault := fault_at(field, self.size, self.counts, 0.0):
            raise fault
        self.require_few_enough_jumps(times[-1])
        jumps = self.pace.mean * times[-1]
        grid = Grid.of(field, times, jumps)
        task = Task(
            field, self.size, self.counts, grid, field.typical_rate(self.size), self.pace.peak
        )
        simulation = Simulation(
            partial(DenseJumps if _is_small(self.model) else SparseJumps, task),
            width=self.model.dim,
            state_size=self.model.dim + round(min(jumps / grid.stops[-1], JUMPS_A_STEP)),
            overflow=lambda step: f"by t = {grid.step(step - 1)[0]:.4g}. Check the rates.",
        )
        return simulate(simulation, grid.stops.tolist(), replicas=replicas, source=source, **where)

    def run(self, replicas: int, seed: int, where: Execution) -> Run:
        wait = self.burn_in or 0.0
        saves = wait + self.times
        lags = lags_from_a_start(self.lag, saves)
        # The first fifth of the run is too near the start to be compared with the save.
        spans = min(_LONGEST_SPAN * lags[-1], 0.8 * saves[-1]) * _SHARES_OF_SPAN
        wanted = [saves, saves - lags, saves[-1] - spans]
        times = np.unique(np.concatenate(wanted))
        inputs.within_memory(replicas, len(times), self.model.dim)
        found = self.shares_at(times, replicas, self._source(seed), where)
        values, earlier, history = (found[:, times.searchsorted(each)] for each in wanted)
        return recorded(
            values=values,
            times=self.times,
            earlier=earlier,
            earlier_times=self.times - lags,
            history=History(self.times[-1] - spans, history),
            size=self.size,
            setup=self,
            seed=seed,
            names=self.model.names,
        )

    def _source(self, seed: int) -> Source:
        """A checkpoint counts steps, so runs of different lengths must not share one."""
        return Source(seed, f"population {self.size} {self.end:.6g}")

    def for_a_mean(self) -> "PopulationSetup":
        """A law's burn-in leaves a bias some percent short, and twice that time does not."""
        if not self.has_a_laws_burn_in:
            return self
        return replace(self, burn_in=2 * self.end, has_a_laws_burn_in=False)

    def trace(self, run: Run) -> tuple[Array, Array]:
        first = 0.0
        if self.burn_in:
            first = max(self.end - _SHOWN_LAGS * self.lag, self.end / 4)
        times = np.linspace(first, self.end, PATH_POINTS)
        paths = self.shares_at(times, SHOWN_PATHS, self._source(run.seed or 0), Execution())
        return times - first, paths

    @property
    def settings(self) -> dict[str, object]:
        model = self.model
        return super().settings | {
            "x0": dict(zip(model.names, model.x0.tolist(), strict=True)),
            "transitions": [{"change": change, "rate": rate} for change, rate in model.transitions],
            "parameters": model.parameters,
            "burn_in": self.burn_in,
        }

    def __str__(self) -> str:
        state = "in stationarity" if self.burn_in else f"from {self.model.in_words(self.model.x0)}"
        return f"a population of the size {self.size:,}, {state}"


def at_rest(field: MeanField) -> Equilibrium:
    """Find the fixed point, and say how to run a population that has none."""
    try:
        found = equilibrium(field)
        found.require_a_jacobian()
    except InputError as error:
        raise InputError(f"{error} A run that is given times or burn_in starts at x0.") from None
    return found


def _is_small(model: Population) -> bool:
    own = _WORK_OF_A_TRANSITION * len(model.rates) + 2 * model.changes.nnz + 3 * model.dim
    return own <= _MOST_DENSE_WORK and own + len(nodes_of(model.rates)) <= _MOST_DENSE_WORK
