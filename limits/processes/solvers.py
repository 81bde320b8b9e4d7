"""`solve`: paths of a limit process, by the solver that suits it or one that the user selects."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.engine.executor import Progress, simulate
from limitcore.engine.streams import Source, Streams
from limitcore.engine.walk import Simulation
from limitcore.errors import InputError, LimitWarning
from limitcore.inputs import Array, Seed
from limitcore.run import InitialCondition, Run, Setup, recorded
from limits.processes.initial import Equation, for_all, initial, require_equation
from limits.processes.linear import exact_form
from limits.processes.process import Process
from limits.sde.accuracy import compared_saves, resolve, unresolved
from limits.sde.equation import ACCURACY
from limits.sde.field import Field
from limits.sde.grid import Grid
from limits.sde.integration import Integration, require_smooth_noise
from limits.sde.schemes import SOLVERS
from limits.sdeint import sdeint_schemes

_FEWEST_TO_CHOOSE_A_STEP = 2**16


@dataclass(frozen=True, eq=False)
class SolverSetup(Setup):
    solver: str
    x0: Array
    """One point, or one for each replica."""
    t0: float = 0.0
    dt: float | None = None
    """The longest step that was taken. None if the solver is exact."""

    @property
    def start(self) -> InitialCondition:
        return InitialCondition(self.t0, self.x0)

    def __str__(self) -> str:
        return f"the {self.solver} solver" + (f", in steps of {self.dt:.4g}" if self.dt else "")


def solve(
    equation: Equation,
    *,
    x0: Any,
    save_at: ArrayLike,
    dt: float | str | None = None,
    solver: str | None = None,
    t0: float = 0.0,
    replicas: int = inputs.DEFAULT_REPLICAS,
    rng: Seed = None,
    threads: int | None = None,
    client: Any = None,
    progress: Progress | None = None,
    compiled: bool = True,
) -> Run:
    """Paths from x0 at time t0, saved at the times `save_at`.

    `x0` is a point, an array of shape (replicas, dim), a law, a list of independent laws, or
    "stationary" where that law is known. `dt` is the longest step; "auto" chooses one whose halving
    hardly moves the laws at the saves. `solver` is "exact", one of `SOLVERS`, or one of sdeint's,
    which imports that GPL package. By default it is exact where that can be.
    """
    require_equation(equation)
    inputs.one_of("solver", solver, (None, "exact", *SOLVERS, *sdeint_schemes.NAMES))
    saves, seed = inputs.increasing("save_at", save_at), inputs.seed(rng)
    if (t0 := inputs.number("t0", t0)) > saves[0]:
        raise InputError(f"save_at begins at {saves[0]:g}, before t0 = {t0:g}. Save later.")
    if dt is not None and not (isinstance(dt, str) and dt == "auto"):
        dt = inputs.positive("dt", dt)
    replicas = inputs.count("replicas", replicas)
    start = initial(equation, x0, replicas, Source(seed, "solve start"))
    inputs.within_memory(replicas, len(saves), start.shape[-1])
    everyone, source = for_all(start, replicas), Source(seed, "solve")
    options: dict[str, Any] = {"threads": threads, "client": client, "progress": progress}

    def result(values: Array, name: str, grid: Grid | None = None) -> Run:
        setup = SolverSetup(name, start, t0, grid.longest if grid else None)
        return recorded(values=values, times=saves, setup=setup, seed=seed)

    if solver in (None, "exact") and (process := exact_form(equation)):
        return result(_exact(process, everyone, t0, saves, source, options), "exact")
    ours = solver if solver in SOLVERS else None
    integration = Integration.of(equation.as_sde(), everyone, saves, ours, t0)
    integration = replace(integration, compiled=compiled)
    if solver in (None, "exact") and integration.exact:
        return result(integration.paths(integration.grid(np.inf), source, **options), "exact")
    if solver == "exact":
        raise InputError("This equation has no exact solver. Leave solver out, and pass a dt.")
    grid = integration.grid(_step(integration, dt, seed, threads))
    if solver in sdeint_schemes.NAMES:
        return result(_sdeint(integration, solver, grid, source, options), solver, grid)
    values = integration.paths(grid, source, **options)
    integration.warn_if_unstable(grid.longest, values[:, -1])
    return result(values, integration.solver.name, grid)


def _step(
    integration: Integration, dt: float | str | None, seed: int, threads: int | None
) -> float:
    if dt is None:
        raise InputError('This equation needs a time step. Pass one, as in dt=0.01, or dt="auto".')
    if not isinstance(dt, str):
        return dt
    if not integration.terms.needs_all:
        rows = np.arange(_FEWEST_TO_CHOOSE_A_STEP) % len(integration.x0)
        some = compared_saves(len(integration.saves))
        integration = replace(integration, x0=integration.x0[rows], saves=integration.saves[some])
    found = resolve(integration, ACCURACY, Source(seed, "step"), threads)
    if found.gap > ACCURACY:
        warnings.warn(unresolved(found), LimitWarning, stacklevel=3)
    return found.dt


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
    step: Callable[[Array, int, Streams], Array],
    x0: Array,
    saves: Array,
    remedy: str,
    **options: Any,
) -> Array:
    simulation = Simulation(
        lambda streams: _Stepwise(step, x0, streams),
        width=x0.shape[1],
        state_size=x0.shape[1],
        overflow=lambda k: f"by time {saves[k - 1]:g}. {remedy}",
        threaded=False,
    )
    return simulate(simulation, range(1, len(saves) + 1), replicas=len(x0), **options)


def _exact(
    process: Process, x0: Array, t0: float, saves: Array, source: Source, options: dict[str, Any]
) -> Array:
    lags = np.diff(saves, prepend=t0)

    def step(x: Array, k: int, streams: Streams) -> Array:
        return process.transition(x, lags[k], streams)

    remedy = "The drift is unstable, so stop sooner."
    return _save_to_save(step, x0, saves, remedy, source=source, **options)


def _sdeint(
    integration: Integration, name: str, grid: Grid, source: Source, options: dict[str, Any]
) -> Array:
    terms = integration.terms
    if terms.channels or terms.collective:
        raise InputError(
            "sdeint takes one path at a time, and has no jumps and no means. Leave solver out."
        )
    name = sdeint_schemes.chosen(name, terms.stratonovich)
    if name.startswith("strat"):
        require_smooth_noise(name, terms, integration.noise)
    field = Field(terms, terms.known(), name.startswith("strat"))
    spans = list(zip(pairwise(grid.ends), np.diff(grid.stops), strict=True))

    def drift(y: Array, t: float) -> Array:
        return field.a(t, y[None])[0]

    def diffusion(y: Array, t: float) -> Array:
        b = field.b(t, y[None])[0]
        return np.diag(b) if b.ndim == 1 else b if b.size else np.zeros((len(y), 1))

    def step(x: Array, k: int, streams: Streams) -> Array:
        ends, steps = spans[k]
        if steps == 0:
            return x
        times = np.linspace(*ends, steps + 1)
        generators = map(np.random.default_rng, streams.uniforms(2).view(np.uint64).tolist())
        pairs = zip(x, generators, strict=True)
        paths = (sdeint_schemes.path(name, drift, diffusion, y, times, None, g) for y, g in pairs)
        return np.array([path[-1] for path in paths])

    remedy = "Use a smaller dt."
    values = _save_to_save(
        step, integration.x0, integration.saves, remedy, source=source, **options
    )
    return terms.inside(values)
