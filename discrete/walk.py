"""Take a user's own algorithm through its stops: compiled if that pays, and otherwise in NumPy.

In NumPy, replicas run in groups of up to 8,192. Only `step` is ever compiled, which makes the first
call a second or two longer. The other methods run in NumPy, at the start and at the saves.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from discrete.compiled import Clocked, CompiledAlgorithm, CompiledGroup
from discrete.groups import Group, ReportingGroup, Watched
from discrete.protocol import SizedAlgorithm
from discrete.saves import Saves
from limitcore.engine import executor
from limitcore.engine.executor import Execution
from limitcore.engine.streams import Source, Streams
from limitcore.engine.walk import Simulation
from limitcore.functionals import Functionals
from limitcore.inputs import Array
from limitcore.recording.recorder import Recorder
from limitcore.tracing import stepping
from limitcore.tracing.step import Step
from limitcore.tracing.trace import Untraceable

WORTH_COMPILING = 2e7
"""Numbers of state times steps. With fewer, NumPy is done long before a kernel is compiled."""
_SIMPLE_STEP, _LINES_FOR_A_SECOND = 10, 500
"""The numbers that NumPy computes for the simplest step, and the cost of a kernel that takes a
second longer than that step's to compile."""
_TOO_SHORT = "The run is too short to gain from compiling."
_WORTH_A_WARNING = 5e9
"""With so many, NumPy takes about a minute."""
_COMPILED_GROUP = 4096
"""The replicas that `start` and `rescale` get at once. Threads do not change it, nor any draw."""


@dataclass(frozen=True, eq=False)
class Walk:
    name: str
    algorithm: SizedAlgorithm
    stops: list[int]
    saves: Saves
    dim: int
    group: int
    """The replicas that NumPy steps together."""
    numbers: int
    """In one replica's state."""
    functionals: Functionals
    origin: int
    """The step from which the functionals watch."""

    def taken(
        self, source: Source, replicas: int, steps: int, where: Execution, *, compiled: bool
    ) -> tuple[Array, str | None]:
        """Give (replicas, stops, columns), and why the steps were not compiled if they were not.

        The columns are the rescaled state, a sampler's reports, and the functionals. `steps` are
        those of all the runs that would share the kernel.
        """
        work = replicas * steps * self.numbers
        if not compiled:
            reason = "compiled=False was given."
        elif work < WORTH_COMPILING:
            reason = _TOO_SHORT
        else:
            try:
                algorithm = CompiledAlgorithm(self.algorithm, self.stops[-1], self._clocked())
                if _repays(algorithm.step, replicas * steps):
                    return self._on_lanes(algorithm, source, replicas, where), None
                reason = _TOO_SHORT
            except Untraceable as error:
                reason = error.reason
            if work > _WORTH_A_WARNING and reason != _TOO_SHORT:
                name = self.name
                warnings.warn(f"{name} runs in NumPy, which is far slower. {reason}", stacklevel=3)
        simulation = replace(self._simulation, threaded=where.get("threads") is not None)
        found = executor.simulate(simulation, self.stops, replicas=replicas, source=source, **where)
        return found, reason

    @cached_property
    def _recorder(self) -> Recorder:
        return Recorder.discrete(self.functionals, self.dim)

    @property
    def _in_numpy(self) -> Callable[[Streams], Group | Watched]:
        saves = self.saves.steps.tolist()
        needed = {*saves, *self.saves.earlier.tolist()}
        kind = partial(ReportingGroup, set(saves)) if self.algorithm.reports else Group
        plain = partial(kind, self.algorithm, {n: n in needed for n in self.stops}, self.dim)
        return partial(Watched, plain, self._recorder, self.origin) if self.functionals else plain

    @property
    def _simulation(self) -> Simulation:
        size = self.algorithm.size
        return Simulation(
            self._in_numpy,
            width=self.dim + self.algorithm.reports + len(self.functionals),
            state_size=2**20 // self.group,
            overflow=lambda n: (
                f"by step {n:,}{'' if size is None else f' at size {size:g}'}. Check that the "
                "steps are stable, and that rescale is defined there."
            ),
            grain=self.group,
            fixed_groups=True,
            compiled=False,
        )

    def _on_lanes(
        self, compiled: CompiledAlgorithm, source: Source, replicas: int, where: Execution
    ) -> Array:
        last = self.stops[-1]
        step = compiled.step
        source = replace(source, purpose=f"{source.purpose} compiled")
        start = partial(CompiledGroup, compiled, self._in_numpy)
        count = stepping.scouts_for(replicas, self.group)
        scouts = start(Streams(source, 0, count))
        stepping.require_match_on_the_way(
            step,
            compiled.stepped,
            compiled.numbers,
            scouts.advance,
            scouts.lanes.rows,
            visits=sorted({1, *stepping.visits_for(replicas, count, last)} - {0})
            if last > 1
            else [],
            group=min(self.group, replicas),
        )
        simulation = replace(
            self._simulation,
            start=start,
            state_size=step.ranges.shape[1],
            grain=min(self.group, _COMPILED_GROUP),
            compiled=True,
        )
        return executor.simulate(simulation, self.stops, replicas=replicas, source=source, **where)

    def _clocked(self) -> Clocked | None:
        if not self.functionals:
            return None
        times = np.array([self.algorithm.clock(n) for n in range(self.origin, self.stops[-1] + 1)])
        return Clocked(self._recorder, self.origin, times - times[0])


def _repays(step: Step, steps: int) -> bool:
    """Say whether so many steps of one replica repay the compiling of this kernel."""
    in_numpy = steps * max(step.cost_in_numpy / _SIMPLE_STEP, 1)
    return in_numpy >= WORTH_COMPILING * max(step.cost / _LINES_FOR_A_SECOND, 1)
