"""Run four methods past their burn-in, and average a quantity over time."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from discrete.own import PerRung, simulate_rungs
from discrete.protocol import Algorithm, SizedAlgorithm
from discrete.states import assembled, form_of, leaves_of
from limitcore import inputs
from limitcore.averaging import WINDOW, Mirror, TimeAverages, summands
from limitcore.engine.executor import Execution
from limitcore.formulas.formula import StateFunction
from limitcore.formulas.quantities import quantity_of
from limitcore.run import Run, recorded


@dataclass(frozen=True, eq=False)
class _Summing:
    """Four methods whose state also holds the running sums, which follow the rescaled state."""

    algorithm: Any
    quantity: Callable[[Any], Any]
    dim: int
    mirrors: bool

    def start(self, size: float, replicas: int, rng: Any) -> Any:
        return self.algorithm.start(size, replicas, rng), np.zeros((replicas, self.dim + 2))

    def step(self, both: Any, n: int, size: float, rng: Any) -> Any:
        state, sums = both
        if self.mirrors:
            mirror, twin = Mirror(rng), _copied(state)
            state = self.algorithm.step(state, n, size, mirror)
            x = self._rescaled(state, n, size).copy()
            mirrored = self._rescaled(self.algorithm.step(twin, n, size, mirror.turn()), n, size)
        else:
            state = self.algorithm.step(state, n, size, rng)
            x = mirrored = self._rescaled(state, n, size)
        return state, sums + summands(self.quantity, x, mirrored)

    def clock(self, n: int, size: float) -> float:
        return self.algorithm.clock(n, size)

    def rescale(self, both: Any, n: int, size: float) -> Any:
        return np.concatenate([self._rescaled(both[0], n, size), both[1]], axis=1)

    def _rescaled(self, state: Any, n: int, size: float) -> Any:
        return np.add(self.algorithm.rescale(state, n, size), -0.0).reshape(-1, self.dim)


def _copied(state: Any) -> Any:
    """A step may change its state in place."""
    leaves = (
        each.copy() if hasattr(each, "shape") else deepcopy(each) for each in leaves_of(state)
    )
    return assembled(form_of(state), leaves)


def averaged_run(
    algorithm: Algorithm,
    of: StateFunction | None,
    over: str,
    burn_in: PerRung,
    names: Sequence[str] | None,
    size: float,
    replicas: int,
    seed: int,
    where: Execution,
) -> Run:
    """Simulate one size. Its one save is at the end of the window."""
    sized = SizedAlgorithm(algorithm, size)
    dim = sized.trial(1)[0]
    wait = inputs.positive("burn_in", burn_in(size) if callable(burn_in) else burn_in)
    quantity = quantity_of(of, dim, names)
    summing = _Summing(algorithm, quantity, dim, mirrors=False)
    # A library such as SciPy insists on a real generator.
    with suppress(TypeError, ValueError, AttributeError):
        SizedAlgorithm(mirroring := replace(summing, mirrors=True), size).trial(3)
        summing = mirroring
    times = wait * np.array([1, 1 + WINDOW / 2, 1 + WINDOW])
    (run,) = simulate_rungs(
        summing,
        over=over,
        sizes=[size],
        times=times - wait / 2,
        burn_in=wait / 2,
        lag=wait / 8,
        replicas=replicas,
        rng=seed,
        where=where,
        names=None,
        log_ratio=None,
        functionals=None,
    )
    steps = np.array([sized.step_at(sized.clock(0) + t, 1) for t in run.times + wait / 2])
    x, sums = np.split(run.values, [dim], axis=2)
    return recorded(
        values=x[:, -1:].copy(),
        times=np.zeros(1),
        size=size,
        setup=replace(run.setup, name=type(algorithm).__name__, burn_in=wait),  # type: ignore[type-var]
        seed=seed,
        names=names and tuple(names),
        time_averages=TimeAverages.between(of, quantity, steps, x, sums),
    )
