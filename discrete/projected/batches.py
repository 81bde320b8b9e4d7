"""A group of LPSA replicas: compiled as lanes, compiled one at a time, or in NumPy.

In a large regression, a few clients take all their steps up to the next projection while they are
in the cache.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial, singledispatch
from typing import NamedTuple

import numpy as np

from limitcore.engine import LANES
from limitcore.engine.compiler import kernel
from limitcore.engine.streams import Streams, aligned
from limitcore.expressions.source import lanes_function
from limitcore.formulas.formula import coordinate_names
from limitcore.inputs import Array
from limitcore.projected import Objective, Problem, Quadratic, Regression
from limitcore.schedule import Schedule

_LARGEST_IN_LANES = 16
"""The most weights of a regression. A larger one is faster with its features side by side."""
_LONGEST_STRETCH, _MOST_PICKS = 64, 2**19
_CACHE_BYTES = 2**19
"""The rows of a larger table are fetched a step ahead."""


@dataclass(frozen=True, eq=False)
class Method:
    """LPSA on one problem, with one schedule, from one start."""

    problem: Problem
    schedule: Schedule
    x0: Array
    """One state, or one for each replica."""
    taken: int = 0
    """The steps that led to x0."""

    def batch(self, compiled: bool) -> type["Batch"]:
        problem = self.problem
        if not (compiled and problem.compiles):
            return InNumPy
        large = problem.noise_cov is None and problem.feasible.size > _LARGEST_IN_LANES
        return OneAtATime if large else InLanes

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
    def rows(self) -> Array:
        """A regression's table, which all groups share."""
        assert isinstance(self.problem, Regression)
        return self.problem.kernel_rows

    @cached_property
    def wide_tables(self) -> tuple[Array, Array, Array]:
        """The rows and a last row of zeros, the feasible basis in fours, and the offset."""
        feasible, table = self.problem.feasible, self.rows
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

    def __init__(self, method: Method, streams: Streams) -> None:
        self.method, self.streams = method, streams
        own = slice(streams.first, streams.first + streams.count)
        self.x0 = method.x0 if method.x0.ndim == 1 else method.x0[own]

    def advance(self, start: int, stop: int) -> None:
        self._kernel(*self._arguments, start, self.method.steps(start, stop))

    def observe(self) -> Array:
        raise NotImplementedError

    def _compile(
        self,
        template: str,
        constants: Mapping[str, object],
        arguments: tuple[object, ...],
        formula: tuple[str, Callable[[], str]] = ("", str),
    ) -> None:
        from numba import typeof

        lines = "".join(f"{k} = {v}\n" for k, v in {**self.method.constants, **constants}.items())
        self._arguments = (self.streams.bits, *arguments)
        self._kernel = kernel(
            template,
            "advance",
            tuple(map(typeof, (*self._arguments, 0, np.empty((2, 4))))),
            key=lines + formula[0],
            definitions=lambda: lines + formula[1](),
        )


class InLanes(Batch):
    """Compiled, with the replicas side by side in the vector registers."""

    def __init__(self, method: Method, streams: Streams) -> None:
        super().__init__(method, streams)
        problem, feasible, dim = method.problem, method.problem.feasible, method.problem.dim
        extra = 2 + dim * method.constants["PROXSKIP"]
        self.state = streams.pack(np.pad(self.x0, [(0, 0)] * (self.x0.ndim - 1) + [(0, extra)]))
        noises = problem.noise_root.shape[1]
        gradient = _lanes_gradient(problem, method)
        constants = {"SIZE": feasible.size, "DIM": dim, "NOISES": noises, **gradient.constants}
        self.arrays = [self.state, streams.allocate(2 * feasible.clients * noises)]
        arguments = (
            *self.arrays,
            aligned((2, dim, LANES)),
            problem.noise_root,
            (feasible.shares, feasible.projector, feasible.offset),
            gradient.tables,
        )
        self._compile("discrete.projected.lanes_kernel", constants, arguments, gradient.formula)

    def observe(self) -> Array:
        return self.streams.unpack(self.state[:, : self.method.problem.dim + 2])


class _LanesGradient(NamedTuple):
    """What `lanes_kernel` needs to take one kind of problem's gradient."""

    constants: Mapping[str, object]
    tables: tuple[object, ...] = ()
    formula: tuple[str, Callable[[], str]] = ("", str)
    """Its key in the cache of kernels, and a function that writes its source."""


@singledispatch
def _lanes_gradient(problem: Problem, method: Method) -> _LanesGradient:
    raise NotImplementedError(f"No kernel takes the gradient of a {type(problem).__name__}.")


@_lanes_gradient.register
def _quadratic(problem: Quadratic, method: Method) -> _LanesGradient:
    return _LanesGradient({"gradient": "quadratic"}, (problem.hessian, problem.linear))


@_lanes_gradient.register
def _regression(problem: Regression, method: Method) -> _LanesGradient:
    batch, features = problem.batch if problem.noise_cov is None else 0, method.rows.shape[1]
    constants = {
        "gradient, loss": f"regression, losses_kernel.{problem.loss}",
        "OUTPUTS, FEATURES, BATCH": (problem.outputs, features, batch),
        "IN_PLACE": batch == 1 and not method.schedule.form.corrects_bias,
    }
    scratch = aligned((2, max(problem.outputs, features), LANES))
    tables = (method.rows, problem.targets, problem.offsets, problem.ridge, scratch)
    return _LanesGradient(constants, tables)


@_lanes_gradient.register
def _formula(problem: Objective, method: Method) -> _LanesGradient:
    def source() -> str:
        names = {name: f"x[{i}]" for name, i in coordinate_names(problem.dim).items()}
        return lanes_function("slopes(x)", names, problem.slopes)

    return _LanesGradient({"gradient": "formula"}, formula=(repr(problem.f), source))


class OneAtATime(Batch):
    """Compiled for a large regression, whose features fill the vector registers."""

    grain = 1

    def __init__(self, method: Method, streams: Streams) -> None:
        from limitcore.engine import tiles

        super().__init__(method, streams)
        problem, count, flags = method.problem, streams.count, method.constants
        assert isinstance(problem, Regression)
        table, basis, offset = method.wide_tables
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
            "loss": f"losses_kernel.{problem.loss}",
            "dots, push": f"tiles.products({problem.outputs}, {self.width}, {tile})",
            "basis_dots, basis_push": f"tiles.products(1, {size}, 4)",
        }
        # A slot that pads a minibatch keeps the table's row of zeros.
        shape = (min(max(stretch, 1), _LONGEST_STRETCH), 1 + flags["DEBIASED"], clients * slots)
        lanes = (aligned((blocks, problem.outputs, LANES)), aligned((blocks, 1, LANES)))
        order = np.arange(len(basis), dtype=np.uint32)
        controls = aligned((count, clients * size * flags["PROXSKIP"]))
        # The padding depends on the CPU, so a snapshot must hold none of it.
        self.arrays = [self._unpadded(self.state), self._unpadded(controls), self.marks]
        arguments = (
            self.state,
            controls,
            self.marks,
            np.full(shape, len(table) - 1, np.uint32),
            aligned((group * size,)),
            problem.offsets,
            problem.ridge,
            (table, np.append(problem.targets, 0.0), *lanes),
            (problem.feasible.shares, basis, order, offset, aligned((size,)), aligned((size,))),
        )
        self._compile("discrete.projected.wide_kernel", constants, arguments)

    def _unpadded(self, wide: Array) -> Array:
        """A view, through which it can also be written."""
        runs = wide.shape[1] // self.width
        return wide.reshape(len(wide), runs, self.width)[..., : self.features]

    def observe(self) -> Array:
        x = self._unpadded(self.state)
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

    def __init__(self, method: Method, streams: Streams) -> None:
        super().__init__(method, streams)
        self.x = np.broadcast_to(self.x0, (streams.count, method.problem.dim)).copy()
        self.h, self.marks = np.zeros_like(self.x), np.zeros((streams.count, 2))
        self._sample = method.problem.sampled_gradient(streams)

    def advance(self, start: int, stop: int) -> None:
        x, feasible, form = self.x, self.method.problem.feasible, self.method.schedule.form
        for n, eta, chance, lookahead in self.method.steps(start, stop):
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

    def observe(self) -> Array:
        return np.hstack([self.x, self.marks])
