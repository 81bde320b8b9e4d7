"""A group of LPSA replicas: compiled as lanes, compiled one at a time, or in NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from limitcore.engine import LANES
from limitcore.engine.compiler import kernel
from limitcore.engine.streams import Streams, aligned
from limitcore.formulas.formula import Formula, coordinate_names
from limitcore.inputs import Array
from limitcore.laws import root
from limitcore.projected import (
    LeastSquares,
    Logistic,
    Objective,
    Problem,
    Quadratic,
    Regression,
    StochasticGradient,
)
from limitcore.schedule import Schedule

_LARGEST_IN_LANES = 16
"""Of a regression's model. A larger one is faster with its features side by side."""
_LONGEST_STRETCH, _MOST_PICKS = 64, 2**19
_CACHE_BYTES = 2**19
"""The rows of a larger table are fetched a step ahead."""


@dataclass(frozen=True, eq=False)
class Task:
    problem: Problem
    schedule: Schedule
    x0: Array
    """One state, or one for each replica."""
    taken: int = 0
    """The steps that led to x0."""

    def batch(self, compiled: bool) -> type["Batch"]:
        problem = self.problem
        formula = isinstance(problem, Objective) and isinstance(problem.f, Formula)
        if not (compiled and (formula or isinstance(problem, Quadratic | Regression))):
            return InNumPy
        large = problem.noise_cov is None and problem.feasible.size > _LARGEST_IN_LANES
        return Wide if large else InLanes

    @cached_property
    def noise_root(self) -> Array:
        cov = self.problem.noise_cov
        return np.zeros((self.problem.feasible.size, 0)) if cov is None else root(cov)

    @cached_property
    def constants(self) -> dict[str, int]:
        feasible, form = self.problem.feasible, self.schedule.form
        return {
            "CLIENTS": feasible.clients,
            "CONSTRAINED": feasible.rank < feasible.size,
            "DEBIASED": form.looks_ahead,
            "PROXSKIP": form.has_control,
        }

    @cached_property
    def regression(self) -> tuple[str, Array]:
        """The kernels' name of the loss, and the rows as that loss takes them."""
        problem = self.problem
        assert isinstance(problem, Regression)
        if isinstance(problem, Logistic):
            return "logistic", problem.features * problem.targets[:, None]
        name = "least_squares" if isinstance(problem, LeastSquares) else "softmax"
        return name, problem.features

    @cached_property
    def wide_tables(self) -> tuple[Array, Array, Array]:
        """The rows and a last row of zeros, the feasible basis in fours, and the offset."""
        feasible, table = self.problem.feasible, self.regression[1]
        basis = feasible.basis.T if self.constants["CONSTRAINED"] else feasible.basis[:0]
        widened = partial(_widened, features=table.shape[1])
        offset = widened(feasible.offset[None])[0]
        return widened(table, extra=1), widened(basis, extra=-len(basis) % 4), offset

    def steps(self, start: int, stop: int) -> Array:
        """For each step: n, η, p and the lookahead."""
        n, schedule = self.taken + np.arange(start + 1, stop + 1), self.schedule
        ahead = schedule.lookahead(n) if schedule.form.looks_ahead else 0 * n
        return np.column_stack([n, schedule.step_size(n), schedule.probability(n), ahead])


class Batch:
    """`observe` gives x, then the steps of the last two projections."""

    grain = LANES

    def __init__(self, task: Task, streams: Streams) -> None:
        self.task, self.streams = task, streams
        own = slice(streams.first, streams.first + streams.count)
        self.x0 = task.x0 if task.x0.ndim == 1 else task.x0[own]

    def advance(self, start: int, stop: int) -> None:
        self._kernel(*self._arguments, start, self.task.steps(start, stop))

    def observe(self) -> Array:
        raise NotImplementedError

    def _compile(
        self,
        template: str,
        constants: dict[str, Any],
        arguments: tuple[Any, ...],
        formula: tuple[str, Callable[[], str]] = ("", str),
    ) -> None:
        from numba import typeof

        lines = "".join(f"{k} = {v}\n" for k, v in (self.task.constants | constants).items())
        self._arguments = (self.streams.bits, *arguments)
        self._kernel = kernel(
            template,
            "advance",
            tuple(map(typeof, (*self._arguments, 0, np.empty((2, 4))))),
            key=lines + formula[0],
            definitions=lambda: lines + formula[1](),
        )


class InLanes(Batch):
    def __init__(self, task: Task, streams: Streams) -> None:
        super().__init__(task, streams)
        problem, feasible, dim = task.problem, task.problem.feasible, task.problem.dim
        extra = 2 + dim * task.constants["PROXSKIP"]
        self.state = streams.pack(np.pad(self.x0, [(0, 0)] * (self.x0.ndim - 1) + [(0, extra)]))
        noises = task.noise_root.shape[1]
        constants: dict[str, Any] = {"SIZE": feasible.size, "DIM": dim, "NOISES": noises}
        tables: tuple[Any, ...] = ()
        formula: tuple[str, Callable[[], str]] = ("", str)
        if isinstance(problem, Quadratic):
            constants["gradient"] = "quadratic"
            tables = (problem.hessian, problem.linear)
        elif isinstance(problem, Regression):
            loss, table = task.regression
            constants |= {
                "gradient": "regression",
                "loss": f"losses_kernel.{loss}",
                "OUTPUTS, FEATURES": (problem.outputs, table.shape[1]),
                "BATCH": problem.batch if problem.noise_cov is None else 0,
            }
            plain = not task.schedule.form.corrects_bias
            constants["IN_PLACE"] = plain and constants["BATCH"] == 1
            scratch = aligned((2, max(problem.outputs, table.shape[1]), LANES))
            tables = (table, problem.targets, problem.offsets, problem.ridge, scratch)
        else:
            assert isinstance(problem, Objective)
            constants["gradient"] = "formula"
            formula = (repr(problem.f), lambda: _slopes(problem))
        self.arrays = [self.state, streams.allocate(2 * feasible.clients * noises)]
        arguments = (
            *self.arrays,
            aligned((2, dim, LANES)),
            task.noise_root,
            (feasible.shares, feasible.projector, feasible.offset),
            tables,
        )
        self._compile("discrete.projected.lanes_kernel", constants, arguments, formula)

    def observe(self) -> Array:
        return self.streams.unpack(self.state[:, : self.task.problem.dim + 2])


def _slopes(problem: Objective) -> str:
    from limitcore.formulas.symbolic import lanes_function

    names = {name: f"x[{i}]" for name, i in coordinate_names(problem.dim).items()}
    return lanes_function("slopes(x)", names, problem.slopes)


class Wide(Batch):
    grain = 1

    def __init__(self, task: Task, streams: Streams) -> None:
        from limitcore.engine import tiles

        super().__init__(task, streams)
        problem, count, flags = task.problem, streams.count, task.constants
        assert isinstance(problem, Regression)
        table, basis, offset = task.wide_tables
        self.features, self.width = problem.features.shape[1], table.shape[1]
        clients, size, tile = problem.feasible.clients, len(offset), tiles.tile_rows(problem.batch)
        slots = problem.batch + -problem.batch % tile
        group = max(LANES // slots, 1)
        blocks, stretch = -(-group * slots // LANES), _MOST_PICKS // (clients * slots)
        self.state = _widened(np.broadcast_to(self.x0, (count, problem.dim)), self.features)
        self.marks = np.zeros((count, 2))
        constants = {
            "GROUP, OUTPUTS, SIZE": (group, problem.outputs, size),
            "WIDTH, LARGE": (self.width, table.nbytes > _CACHE_BYTES),
            "BATCH, SLOTS, TILE": (problem.batch, slots, tile),
            "loss": f"losses_kernel.{task.regression[0]}",
            "dots, push": f"tiles.products({problem.outputs}, {self.width}, {tile})",
            "basis_dots, basis_push": f"tiles.products(1, {size}, 4)",
        }
        # A slot that pads a minibatch keeps the table's row of zeros.
        shape = (min(max(stretch, 1), _LONGEST_STRETCH), 1 + flags["DEBIASED"], clients * slots)
        lanes = (aligned((blocks, problem.outputs, LANES)), aligned((blocks, 1, LANES)))
        order = np.arange(len(basis), dtype=np.uint32)
        self.arrays = [self.state, aligned((count, clients * size * flags["PROXSKIP"])), self.marks]
        arguments = (
            *self.arrays,
            np.full(shape, len(table) - 1, np.uint32),
            aligned((group * size,)),
            problem.offsets,
            problem.ridge,
            (table, np.append(problem.targets, 0.0), *lanes),
            (problem.feasible.shares, basis, order, offset, aligned((size,)), aligned((size,))),
        )
        self._compile("discrete.projected.wide_kernel", constants, arguments)

    def observe(self) -> Array:
        x = self.state.reshape(len(self.state), -1, self.width)[..., : self.features]
        return np.hstack([x.reshape(len(x), -1), self.marks])


def _widened(values: Array, features: int, extra: int = 0) -> Array:
    """Each run of `features` numbers in a row, padded to whole vectors. Extra rows hold zeros."""
    from limitcore.engine import tiles

    count, runs, width = len(values), values.shape[1] // features, tiles.padded(features)
    wide = aligned((count + extra, runs, width))
    wide[:count, :, :features] = values.reshape(count, runs, features)
    return wide.reshape(count + extra, runs * width)


class InNumPy(Batch):
    """The same steps as the kernels', with the same noise."""

    def __init__(self, task: Task, streams: Streams) -> None:
        super().__init__(task, streams)
        self.x = np.broadcast_to(self.x0, (streams.count, task.problem.dim)).copy()
        self.h, self.marks = np.zeros_like(self.x), np.zeros((streams.count, 2))
        self.draws, self.generator = 0, streams.generator()

    def advance(self, start: int, stop: int) -> None:
        x, feasible, form = self.x, self.task.problem.feasible, self.task.schedule.form
        for n, eta, chance, lookahead in self.task.steps(start, stop):
            projected = np.flatnonzero(self.streams.uniforms(1)[:, 0] < chance)
            gradient = self._sample(x)
            if form.looks_ahead:
                gradient = self._sample(x + lookahead * gradient)
            x -= eta * (gradient - self.h if form.has_control else gradient)
            image = feasible.spread(feasible.model(x[projected]))
            if form.has_control:
                self.h[projected] += chance / eta * (image - x[projected])
            x[projected] = image
            self.marks[projected, 0], self.marks[projected, 1] = self.marks[projected, 1], n

    def _sample(self, x: Array) -> Array:
        problem, noise_root = self.task.problem, self.task.noise_root
        if isinstance(problem, StochasticGradient):
            return problem.draw(x, self.generator)
        clients = problem.feasible.clients
        if isinstance(problem, Regression) and problem.noise_cov is None:
            u = self.streams.uniforms(clients * problem.batch).reshape(len(x), clients, -1)
            picks = problem.offsets[:-1, None] + (u * np.diff(problem.offsets)[:, None]).astype(int)
            a, w = problem.features[picks], x.reshape(len(x), clients, problem.outputs, -1)
            errors = problem.errors(a @ w.swapaxes(2, 3), problem.targets[picks])
            return (problem.ridge * w + errors.swapaxes(2, 3) @ a / problem.batch).reshape(x.shape)
        z = self.streams.step_normals(clients * noise_root.shape[1], self.draws)
        self.draws += 1
        noise = z.reshape(len(x) * clients, noise_root.shape[1]) @ noise_root.T
        return problem.gradient(x) + noise.reshape(x.shape)

    def observe(self) -> Array:
        return np.hstack([self.x, self.marks])
