"""Loopless projected stochastic approximation (LPSA)."""

from collections.abc import Callable
from functools import partial, singledispatch
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from limitcore import FederatedLogistic, InputError, Quadratic, Run, Schedule, inputs
from limitcore.engine.compiler import kernel
from limitcore.engine.executor import Progress, Simulation, simulate
from limitcore.engine.streams import BITS, BLOCKS, Source, Streams
from limitcore.inputs import Array, Seed
from limitcore.laws import root
from limitcore.problems import Problem
from limitcore.run import LPSASetup, recorded

_LAG = 0.5
"""How long before a save the earlier state is taken, in relaxation times of the fastest axis."""


def lpsa(
    problem: Problem,
    schedule: Schedule,
    *,
    save_at: ArrayLike,
    x0: ArrayLike | None = None,
    replicas: int = inputs.DEFAULT_REPLICAS,
    rng: Seed = None,
    threads: int | None = None,
    progress: Progress | None = None,
    compiled: bool = True,
) -> Run:
    """x′ = xₙ₋₁ − ηₙ ∇f(xₙ₋₁, ζₙ); then xₙ = P x′ with probability pₙ, and x′ otherwise.

    `save_at` lists the steps n, and `values` holds xₙ, not rescaled. `x0` must be feasible and
    defaults to the origin. `compiled=False` takes the same steps, with the same noise, in NumPy.
    """
    update = _update(problem)
    inputs.instance("schedule", schedule, Schedule, "a Schedule")
    setup = LPSASetup(problem, schedule, problem.start(x0))
    saves, seed, dim = inputs.steps("save_at", save_at), inputs.seed(rng), problem.dim
    feasible_hessian = problem.basis.T @ problem.hessian_at(setup.x0) @ problem.basis
    earlier = _earlier_steps(saves, schedule, np.linalg.eigvalsh(feasible_hessian)[-1])
    stops = np.union1d(saves, earlier)
    simulation = Simulation(
        partial(_Compiled if compiled else _Reference, setup, update),
        width=dim + 2,
        state_size=3 * dim + 2,
        threaded=compiled,
        overflow=lambda n: (
            f"at step {n:,}: the early steps are unstable. Lower eta0 = {schedule.eta0:g} to "
            "about 2 over the Hessian's largest eigenvalue."
        ),
    )
    saved = simulate(
        simulation,
        stops.tolist(),
        replicas=inputs.count("replicas", replicas),
        source=Source(seed, "lpsa"),
        threads=threads,
        progress=progress,
    )
    at_saves, at_earlier = _positions(stops, saves), _positions(stops, earlier)
    return recorded(
        values=saved[:, at_saves, :dim],
        times=saves,
        earlier=saved[:, at_earlier, :dim],
        earlier_times=earlier,
        projections=saved[:, at_saves, dim:].astype(np.int64),
        setup=setup,
        seed=seed,
    )


def _positions(stops: NDArray[np.int64], steps: NDArray[np.int64]) -> Any:
    """As a slice where every other stop is meant, which is usual, so that nothing is copied."""
    found = np.searchsorted(stops, steps)
    return slice(found[0], found[-1] + 1, 2) if (np.diff(found) == 2).all() else found


def _earlier_steps(saves: NDArray[np.int64], schedule: Schedule, curvature: float) -> Any:
    lags = _LAG / np.maximum(curvature * schedule.step_size(saves), _LAG / saves)
    return saves - np.minimum(np.ceil(lags).astype(np.int64), saves // 2)


class _Update(NamedTuple):
    """One problem's step, in both forms."""

    sampled_gradient: Callable[[Array, Streams, int], Array]
    kernel_name: str
    kernel_shape: tuple[int, int]
    kernel_types: str
    kernel_arguments: Callable[[Streams], tuple[Any, ...]]


@singledispatch
def _update(problem: object) -> _Update:
    given = inputs.shown(problem)
    raise InputError(f"problem must be a Quadratic or a FederatedLogistic, but is {given}.")


@_update.register
def _(problem: Quadratic) -> _Update:
    noise_root = root(problem.noise_cov)
    dim, rank = noise_root.shape
    tables = tuple(map(np.array, (problem.hessian, problem.linear, noise_root, problem.projector)))
    return _Update(
        lambda x, streams, k: problem.gradient(x) + streams.step_normals(rank, k) @ noise_root.T,
        "quadratic",
        (dim, rank),
        f"{BLOCKS}, {BLOCKS}, float64[:, ::1], float64[::1], float64[:, ::1], float64[:, ::1]",
        lambda streams: (streams.allocate(2 * rank), streams.allocate(dim), *tables),
    )


@_update.register
def _(problem: FederatedLogistic) -> _Update:
    table, offsets = np.array(problem.signed_rows), problem.offsets

    def sampled_gradient(x: Array, streams: Streams, k: int) -> Array:
        drawn = offsets[:-1] + (streams.uniforms(problem.clients) * np.diff(offsets)).astype(int)
        a, w = table[drawn], x.reshape(len(x), problem.clients, -1)
        return (problem.ridge * w - a * expit(-(a * w).sum(2, keepdims=True))).reshape(x.shape)

    return _Update(
        sampled_gradient,
        "federated",
        (problem.clients, problem.features),
        f"{BLOCKS}, float64[:, ::1], int64[::1], float64",
        lambda streams: (streams.allocate(problem.features), table, offsets, problem.ridge),
    )


class _Compiled:
    def __init__(self, setup: LPSASetup, update: _Update, streams: Streams) -> None:
        types = f"{BITS}, {BLOCKS}, int64, float64[::1], float64[::1], {update.kernel_types}"
        shape = f"SHAPE = {update.kernel_shape}"
        self.kernel = kernel(
            "discrete.projected_kernel",
            update.kernel_name,
            f"void({types})",
            key=shape,
            definitions=lambda: shape,
        )
        self.schedule, self.streams = setup.schedule, streams
        self.state = streams.pack(np.append(setup.x0, [0, 0]))
        self.arguments = update.kernel_arguments(streams)

    def advance(self, start: int, stop: int) -> None:
        n = np.arange(start + 1, stop + 1)
        etas, chances = self.schedule.step_size(n), self.schedule.probability(n)
        self.kernel(self.streams.bits, self.state, start, etas, chances, *self.arguments)

    def observe(self) -> Array:
        return self.streams.unpack(self.state)


class _Reference:
    def __init__(self, setup: LPSASetup, update: _Update, streams: Streams) -> None:
        self.setup, self.gradient, self.streams = setup, update.sampled_gradient, streams
        self.x = np.tile(setup.x0, (streams.count, 1))
        self.projections = np.zeros((streams.count, 2))

    def advance(self, start: int, stop: int) -> None:
        schedule, projector = self.setup.schedule, self.setup.problem.projector
        for n in range(start + 1, stop + 1):
            projected = self.streams.uniforms(1)[:, 0] < schedule.probability(n)
            self.x -= schedule.step_size(n) * self.gradient(self.x, self.streams, n - 1)
            self.x[projected] = self.x[projected] @ projector
            self.projections[projected, 0] = self.projections[projected, 1]
            self.projections[projected, 1] = n

    def observe(self) -> Array:
        return np.hstack([self.x, self.projections])
