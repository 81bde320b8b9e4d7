"""`solve`: paths of a limit process, by the solver that suits it or one that the user selects."""

from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.engine.cluster import Client
from limitcore.engine.executor import Execution, Progress
from limitcore.engine.streams import Source, Streams
from limitcore.errors import InputError
from limitcore.functionals import Functionals, by_name, checked
from limitcore.inputs import Array, Seed
from limitcore.run import InitialCondition, Run, Setup, recorded
from limits.processes.initial import Equation, Initial, for_all, initial, require_equation
from limits.processes.linear import exact_form
from limits.processes.process import Process
from limits.sde.accuracy import stability
from limits.sde.accuracy.bounds import boundary_mass, require_no_false_atom
from limits.sde.accuracy.stability import Moment
from limits.sde.accuracy.twins import Aim, Resolution, compared_saves, refine, require_accuracy
from limits.sde.clock.grid import Grid
from limits.sde.equations.equation import ACCURACY, SDE
from limits.sde.exact.saves import Transition, save_to_save
from limits.sde.integration import Integration
from limits.sde.schemes.choice import require_smooth_noise
from limits.sde.schemes.classical import SOLVERS
from limits.sde.schemes.field import Field
from limits.sde.stepping.steepness import SHARE
from limits.sde.stepping.stepper import Stepper
from limits.sdeint import sdeint_schemes

_FEWEST_TO_CHOOSE_A_STEP = 2**16
_STARTS_OF_AN_ODE = 2**13
_AS_STABLE = {"itoEuler": "euler", "stratKP2iS": "implicit"}
"""For sdeint's schemes, ours that is as stable. The others are as stable as Heun's."""


@dataclass(frozen=True, eq=False)
class SolverSetup(Setup):
    solver: str
    x0: Array
    """One point, or one for each replica."""
    t0: float = 0.0
    dt: float | None = None
    """The longest step that was taken. None if the solver is exact."""
    functionals: Functionals = field(default_factory=dict)

    @property
    def start(self) -> InitialCondition:
        return InitialCondition(self.t0, self.x0)

    @property
    def settings(self) -> dict[str, object]:
        return super().settings | {"x0": self.x0, "t0": self.t0, "dt": self.dt}

    def __str__(self) -> str:
        return f"the {self.solver} solver" + (f", in steps of {self.dt:.4g}" if self.dt else "")


def solve(
    equation: Equation,
    *,
    x0: Initial,
    save_at: ArrayLike,
    dt: float | str | None = None,
    solver: str | None = None,
    accuracy: float = ACCURACY,
    t0: float = 0.0,
    replicas: int = inputs.DEFAULT_REPLICAS,
    rng: Seed = None,
    threads: int | None = None,
    client: Client | None = None,
    progress: Progress | None = None,
    compiled: bool = True,
    functionals: Functionals | None = None,
) -> Run:
    """Draw independent paths of a process.

    The paths are exact where that is possible: for Gaussian and stable Ornstein–Uhlenbeck
    processes, square-root (CIR) noise, pure jump processes, and constant coefficients with any
    jumps. Any other equation is stepped by a scheme, such as Euler and Maruyama's

        X′ = X + a(t, X) h + b(t, X) ΔW,    ΔW ~ N(0, h I).

    By default that is the cheapest scheme of weak order 2, if the noise allows one. Each replica
    shortens its own steps wherever the drift is steep, and a stiff linear part is integrated
    exactly. A step is cut at each jump, so the jumps are not moved to the ends of steps.

    Parameters
    ----------
    equation
        An `OrnsteinUhlenbeck`, a `PoissonReset` or a `JumpDiffusion`.
    x0
        The start: a point, an array of shape (replicas, dim), a law, a list of independent laws, or
        "stationary" where that law has a closed form.
    save_at
        The increasing times at which the state is saved. Each falls on the end of a step.
    dt
        The longest time step. "auto" chooses steps at which the laws at the saves have the
        `accuracy`. An exact solver needs none.
    solver
        "exact", a name in `SOLVERS`, or one of the sdeint package's schemes, such as "itoSRI2".
        Only those import sdeint, which has the GPL licence. With a number for `dt`, a scheme keeps
        its steps, and an unstable run is an error.
    accuracy
        For dt="auto": the error that the steps may leave in a law, in the Kolmogorov–Smirnov
        distance and in W₁ over the standard deviation. If it is out of reach, the error message
        names one that is not.
    t0
        The time of the start.
    replicas
        The number of paths.
    rng
        A seed or a generator. By default a fresh seed, which the run records.
    threads
        How many threads step the paths. By default all the cores for formulas, and one thread
        for callables.
    client
        A `dask.distributed.Client`, to run on its workers.
    progress
        A function that is called now and then with the share of the work that is done.
    compiled
        False steps formulas in NumPy, with the same random numbers, and compiles no kernel for
        them.
    functionals
        What to record of each path, by name: a `limitcore.Maximum`, `Minimum`, `FirstPassage` or
        `TimeAverage`. They see the path between the steps too.

    Returns
    -------
    Run
        Its `values` have shape (replicas, saves, dim). Its `quantities` hold each functional, as
        (replicas, saves).

    Examples
    --------
    Geometric Brownian motion from 1 has the mean e^(μt).

    >>> import limits
    >>> values = {"mu": 0.5, "sigma": 0.2}
    >>> growth = limits.JumpDiffusion(drift="mu*x", diffusion="sigma*x", parameters=values)
    >>> run = limits.solve(growth, x0=1, save_at=[1, 2], dt=0.05, rng=0)
    >>> run.values.shape
    (32768, 2, 1)
    >>> print(f"{run.values[:, 1].mean():.1f}")
    2.7
    """
    require_equation(equation)
    inputs.one_of("solver", solver, (None, "exact", *SOLVERS, *sdeint_schemes.NAMES))
    saves, seed = inputs.increasing("save_at", save_at), inputs.seed(rng)
    if (t0 := inputs.number("t0", t0)) > saves[0]:
        raise InputError(f"save_at begins at {saves[0]:g}, before t0 = {t0:g}. Save later.")
    if dt is not None and not (isinstance(dt, str) and dt == "auto"):
        dt = inputs.positive("dt", dt)
        if accuracy != ACCURACY:
            raise InputError('accuracy applies only to dt="auto". Pass that, or leave it out.')
    accuracy = inputs.positive("accuracy", accuracy)
    replicas, watched = inputs.count("replicas", replicas), checked(functionals)
    start = initial(equation, x0, replicas, Source(seed, "solve start"))
    inputs.within_memory(replicas, len(saves), start.shape[-1] + len(watched))
    everyone, source = for_all(start, replicas), Source(seed, "solve")
    options = Execution(threads=threads, client=client, progress=progress)

    def result(values: Array, name: str, grid: Grid | None = None) -> Run:
        setup = SolverSetup(name, start, t0, grid.longest if grid else None, watched)
        x, kept = np.split(values, [start.shape[-1]], axis=2)
        found = by_name(watched, kept)
        return recorded(values=x, times=saves, setup=setup, seed=seed, quantities=found)

    if (process := exact_form(equation)) and solver in (None, "exact") and not watched:
        exact, remedy = _exact(process, np.diff(saves, prepend=t0)), "The drift is unstable"
        found = save_to_save(
            exact, everyone, saves, source, f"{remedy}, so stop sooner.", **options
        )
        return result(found, "exact")
    ours = solver if solver in SOLVERS else None
    integration = Integration.of(equation.as_sde(), everyone, saves, ours, t0, watched)
    integration = replace(integration, compiled=compiled)
    if solver in (None, "exact") and integration.exact:
        return result(integration.exact_paths(source, **options), "exact")
    if solver == "exact":
        raise InputError(
            f"This equation has no exact solver{' for functionals' if watched else ''}. Leave "
            "solver out, and pass a dt."
        )
    if dt is None and solver is None and (process or _has_no_step_of_its_own(integration)):
        dt = "auto"
    if dt is None and accuracy != ACCURACY:
        dt = "auto"
    if dt is None:
        raise InputError('This equation needs a time step. Pass one, as in dt=0.01, or dt="auto".')
    if solver in sdeint_schemes.NAMES:
        if isinstance(dt, str):
            dt = _resolution(integration, Aim(accuracy, share=None), seed, threads).dt
        stepper = integration.steps(dt)
        theirs = _sdeint(integration, solver, Grid(saves, stepper.grid.longest, t0))
        values = save_to_save(theirs, everyone, saves, source, "Use a smaller dt.", **options)
        ends = [
            Moment(t, stepper.grid.longest, x)
            for t, x in ((t0, everyone), (saves[-1], values[:, -1]))
        ]
        stability.require_stable(integration.terms, SOLVERS[_AS_STABLE.get(solver, "heun")], ends)
        return result(integration.terms.inside(values), solver, stepper.grid)
    if isinstance(dt, str):
        stepper = integration.steps(*_resolution(integration, Aim(accuracy), seed, threads))
        return result(
            integration.paths(stepper, source, **options), stepper.solver.name, stepper.grid
        )
    values, stepper = _in_steps(equation.as_sde(), integration, dt, source, options)
    return result(values, stepper.solver.name, stepper.grid)


def _in_steps(
    equation: SDE, integration: Integration, dt: float, source: Source, options: Execution
) -> tuple[Array, Stepper]:
    """Take steps of at most dt. A named scheme keeps them, and its run is checked afterwards."""
    terms, saves = integration.terms, integration.saves
    stepper = integration.steps(dt, None if integration.named else SHARE)
    values = integration.paths(stepper, source, **options)
    x = values[..., : terms.dim]
    mass = max(boundary_mass(stepper, float(saves[i]), x[:, i]) for i in compared_saves(len(saves)))
    if not integration.named:
        require_no_false_atom(mass)
        return values, stepper
    moments = stability.moments_of(stepper, source, x[:, -1])
    stability.require_stable(terms, stepper.solver, moments)
    if stepper.solver.name == "implicit" and stability.damps_the_noise(terms, moments):
        default = Integration.of(
            equation, integration.x0, saves, None, integration.t0, integration.functionals
        )
        return _in_steps(
            equation, replace(default, compiled=integration.compiled), dt, source, options
        )
    return values, stepper


def _has_no_step_of_its_own(integration: Integration) -> bool:
    """As a pure jump process has none, or one whose state alone could be drawn exactly."""
    terms = integration.terms
    still = terms.drift.vanishes and not (terms.noises or terms.stable)
    return still or replace(integration, functionals={}).exact


def _resolution(integration: Integration, aim: Aim, seed: int, threads: int | None) -> Resolution:
    if not integration.terms.needs_all:
        terms, count = integration.terms, len(integration.x0)
        repeats = terms.random or terms.collective  # Otherwise a copy of a start shows nothing new.
        wanted = _FEWEST_TO_CHOOSE_A_STEP if repeats else min(count, _STARTS_OF_AN_ODE)
        rows = np.arange(wanted) % count
        some = compared_saves(len(integration.saves))
        integration = replace(integration, x0=integration.x0[rows], saves=integration.saves[some])
    found = refine(integration, aim, Source(seed, "step"), threads)
    require_accuracy(found.dt, found.gap, aim.accuracy)
    return found.resolution.halved()


def _exact(process: Process, lags: Array) -> Transition:
    return lambda x, k, streams: process.transition(x, lags[k], streams)


def _sdeint(integration: Integration, name: str, grid: Grid) -> Transition:
    terms = integration.terms
    if terms.channels or terms.collective or terms.stable or integration.watch:
        raise InputError(
            "sdeint takes one path at a time, and has no jumps, means, walls, functionals or "
            "stable noise. Leave solver out."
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

    return step
