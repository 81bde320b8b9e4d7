"""`solve`: paths of a limit process, by the solver that suits it or one that the user selects."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from limitcore import InputError, Run, inputs
from limitcore.engine.executor import Progress, Simulation, simulate
from limitcore.engine.streams import Source, Streams
from limitcore.inputs import Array, Seed
from limitcore.run import SolverSetup, recorded
from limits.euler import Grid, euler
from limits.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.poisson_reset import PoissonReset
from limits.process import Process
from limits.sde import JumpDiffusion

Equation = OrnsteinUhlenbeck | PoissonReset | JumpDiffusion


@dataclass(frozen=True)
class _Request:
    equation: Equation
    x0: Array
    saves: Array
    dt: float | None
    compiled: bool

    def grid(self) -> Grid:
        if self.dt is None:
            raise InputError("This solver needs a time step. Pass dt, for example dt=0.01.")
        return Grid(self.saves, inputs.positive("dt", self.dt))


def solve(
    equation: Equation,
    *,
    x0: ArrayLike | str,
    save_at: ArrayLike,
    dt: float | None = None,
    solver: str | None = None,
    replicas: int = inputs.DEFAULT_REPLICAS,
    rng: Seed = None,
    threads: int | None = None,
    progress: Progress | None = None,
    compiled: bool = True,
) -> Run:
    """Independent paths from time 0, saved at the times `save_at`.

    `x0` is a point, an array of shape (replicas, dim), or "stationary" for an OU or reset process.
    `solver` is "exact" (the default for those two), "euler" (the default otherwise), or "sdeint".
    The last imports the GPL-licensed sdeint package, takes one path at a time, and has no jumps.
    """
    if not isinstance(equation, Equation):
        raise InputError(
            "equation must be an OrnsteinUhlenbeck, a PoissonReset or a JumpDiffusion, "
            f"but is {inputs.shown(equation)}."
        )
    if solver is None:
        solver = "exact" if isinstance(equation, Process) else "euler"
    if solver not in _SOLVERS:
        raise InputError(
            f"There is no solver {solver!r}. {inputs.suggestion(str(solver), _SOLVERS)}"
        )
    saves, seed = inputs.increasing("save_at", save_at), inputs.seed(rng)
    replicas = inputs.count("replicas", replicas)
    start = _start(equation, x0, replicas, seed)
    everyone = np.broadcast_to(start, (replicas, start.shape[-1]))
    simulation, stops = _SOLVERS[solver](_Request(equation, everyone, saves, dt, compiled))
    values = simulate(
        simulation,
        stops.tolist(),
        replicas=replicas,
        source=Source(seed, "solve"),
        threads=threads,
        progress=progress,
    )
    return recorded(values=values, times=saves, setup=SolverSetup(solver, start), seed=seed)


def _start(equation: Equation, x0: Any, replicas: int, seed: int) -> Array:
    if isinstance(x0, str):
        if x0 != "stationary" or not isinstance(equation, Process):
            raise InputError(
                f'x0 must be numbers, or "stationary" for an OU or reset process, but is {x0!r}.'
            )
        inputs.within_memory(replicas, 1, equation.dim)
        return equation.stationary.rvs(replicas, Source(seed, "solve start").generator())
    start = inputs.array("x0", x0)
    if start.ndim < 2:
        return inputs.vector("x0", start, equation.dim)
    wanted = (replicas, equation.dim or start.shape[1])
    if start.shape != wanted:
        raise InputError(f"x0 must be one point, or have shape {wanted}, but has {start.shape}.")
    return start


class _Stepwise:
    """A batch whose step k is any function of (x, k, streams)."""

    def __init__(self, step: Callable[[Array, int, Streams], Array], x0: Array, streams: Streams):
        self.step, self.streams = step, streams
        self.x = x0[streams.first : streams.first + streams.count]

    def advance(self, start: int, stop: int) -> None:
        for k in range(start, stop):
            self.x = self.step(self.x, k, self.streams)

    def observe(self) -> Array:
        return self.x


def _save_to_save(
    request: _Request, step: Callable[[Array, int, Streams], Array], remedy: str
) -> tuple[Simulation, Any]:
    simulation = Simulation(
        lambda streams: _Stepwise(step, request.x0, streams),
        width=request.x0.shape[1],
        state_size=request.x0.shape[1],
        overflow=lambda k: f"by time {request.saves[k - 1]:g}. {remedy}",
        threaded=False,
    )
    return simulation, np.arange(1, len(request.saves) + 1)


def _exact(request: _Request) -> tuple[Simulation, Any]:
    process, lags = request.equation, np.diff(request.saves, prepend=0.0)
    if not isinstance(process, Process):
        raise InputError('A JumpDiffusion has no exact solver. Use solver="euler" and a dt.')
    return _save_to_save(
        request,
        lambda x, k, streams: process.transition(x, lags[k], streams),
        "The drift is unstable, so stop sooner.",
    )


def _euler(request: _Request) -> tuple[Simulation, Any]:
    grid = request.grid()
    return euler(
        request.equation.as_sde(), request.x0, grid, compiled=request.compiled
    ), grid.stops[1:]


def _sdeint(request: _Request) -> tuple[Simulation, Any]:
    sde, grid = request.equation.as_sde(), request.grid()
    if sde.jump_rate:
        raise InputError('sdeint cannot solve an equation with jumps. Use solver="euler".')
    import sdeint

    spans = list(zip(pairwise(grid.ends), np.diff(grid.stops), strict=True))

    def drift(y: Array, t: float) -> Array:
        return sde.terms["drift"](t, y[None])[0]

    def diffusion(y: Array, t: float) -> Array:
        b = sde.terms["diffusion"](t, y[None])[0]
        return np.diag(b) if b.ndim == 1 else b

    def step(x: Array, k: int, streams: Streams) -> Array:
        ends, steps = spans[k]
        if steps == 0:
            return x
        times = np.linspace(*ends, steps + 1)
        generators = map(np.random.default_rng, streams.uniforms(2).view(np.uint64).tolist())
        pairs = zip(x, generators, strict=True)
        return np.array([sdeint.itoint(drift, diffusion, y, times, g)[-1] for y, g in pairs])

    return _save_to_save(request, step, "Use a smaller dt.")


_SOLVERS = {"exact": _exact, "euler": _euler, "sdeint": _sdeint}
