"""An equation with its start, its saves and a solver that accepts it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Unpack

import numpy as np

from limitcore import inputs
from limitcore.engine.executor import Execution, simulate
from limitcore.engine.streams import Source, Streams
from limitcore.engine.walk import Batch, Simulation
from limitcore.errors import InputError
from limitcore.expressions.graph import variables_in
from limitcore.functionals import Functionals
from limitcore.inputs import Array
from limits.sde.bridges.watch import Watch
from limits.sde.clock.grid import Grid
from limits.sde.clock.switches import switch_times
from limits.sde.equations import structure
from limits.sde.equations.callables import Function
from limits.sde.equations.equation import SDE
from limits.sde.equations.terms import Terms
from limits.sde.equations.traced import agrees, as_formulas
from limits.sde.exact.gillespie import CompiledJumps, NumPyJumps
from limits.sde.exact.saves import save_to_save
from limits.sde.exact.transitions import Transitions, transitions_of
from limits.sde.schemes.classical import MIXED, SOLVERS, Orders, Solver
from limits.sde.schemes.field import Field
from limits.sde.stepping import events
from limits.sde.stepping.compiled import Compiled, Program, worth_compiling
from limits.sde.stepping.numpy_steps import NumPySteps
from limits.sde.stepping.stepper import Stepper

_JUMPS_IN_A_PIECE = 4096
"""Of an exact simulation. The replicas of a block wait for one another at the end of each."""
_THINNED_PIECES = 64
_CHECKED_SAVES = 4
_MOST_WORK = 2048
"""Of a step, as the engine is told it. More would make groups too small to be worth starting."""
_WORTH_TRACING = 2e7
"""Steps of one replica. In fewer, NumPy is done with a callable before a kernel is compiled."""
_ROOM = 5.0
"""Between two walls, in standard deviations of a step, which must hardly ever meet both."""
BLOW_UP = (
    'Use a smaller dt, or solver="tamed" for a drift that grows faster than x, or '
    'solver="implicit" for a stiff one. If the time stays the same, the equation itself explodes. '
    "If a coefficient is undefined there, give bounds."
)


@dataclass(frozen=True, eq=False)
class Integration:
    watch: Watch
    noise: str
    solver: Solver
    x0: Array
    """(replicas, dim)."""
    t0: float
    saves: Array
    functionals: Functionals
    named: bool
    """Whether the user chose the solver, which an exact method then does not replace."""
    compiled: bool = True

    @classmethod
    def of(
        cls,
        equation: SDE,
        x0: Array,
        saves: Array,
        solver: str | None = None,
        t0: float = 0.0,
        functionals: Functionals | None = None,
        *,
        traced: bool = True,
    ) -> "Integration":
        terms = given = equation.terms(x0.shape[1])
        times = t0 + (saves[-1] - t0) * np.array([0.0, 0.37, 1.0])
        with np.errstate(all="ignore"):
            near = x0 if terms.formulas else structure.scattered(terms, x0)
            for term in terms:
                if isinstance(term, Function):
                    term.probe(t0, x0, (times[1], near), _moments(t0, saves) if traced else None)
            _require_defined(terms, t0, x0)
            terms = as_formulas(terms, times, near) if traced else terms
            noise = structure.noise_kind(terms, near, times[:2])
        watch = Watch.of(terms, functionals or {}, _moments(t0, saves), x0)
        chosen = _solver(solver, given, noise) if solver else _default_solver(terms, given, noise)
        return cls(watch, noise, chosen, x0, t0, saves, functionals or {}, solver is not None)

    @property
    def terms(self) -> Terms:
        return self.watch.terms

    @property
    def stratonovich(self) -> bool:
        return self.solver._stratonovich

    @property
    def orders(self) -> Orders:
        """The solver's orders on this equation, which all but plain Brownian noise lowers."""
        terms = self.terms
        strong, weak = self.solver.orders[self.noise]
        if not terms.noises:
            strong = weak
        elif terms.uses("x", *terms.rates):  # An error of h in a jump's time is one of √h in W.
            strong, weak = 0.5, 1
        elif terms.uses("t", *terms.rates):
            strong = min(strong, 1)
        if terms.collective or terms.stable or self.watch:
            strong, weak = min(strong, 1), 1
        if terms.domain.walls.any() and terms.noises:
            strong = 0.5
        if terms.stable:  # A step's increment is of the size h^(1/α), and is taken as one jump.
            rough = min(1 / terms.stable.alpha, 1)
            weak = rough if self.watch else weak
            strong = min(strong, rough if self.watch or terms.uses("x", terms.stable.scale) else 1)
        return Orders(strong, weak)

    @cached_property
    def transitions(self) -> Transitions | None:
        return None if self.functionals or self.named else transitions_of(self.terms)

    @cached_property
    def only_jumps(self) -> bool:
        """Whether it can be simulated jump by jump."""
        timed = any("t" in variables_in(each.expr) for each in self.watch.watched)
        if timed or self.named or not structure.only_jumps(self.terms):
            return False
        if not self.terms.uses("t", *self.terms.rates):
            return True
        grid = self._pieces()
        times = np.interp(np.linspace(0, grid.stops[-1], 1025), grid.stops, grid.ends)[:, None]
        field = Field(self.terms, self.terms.known())
        field = field.during(times[:-1], np.minimum(grid.longest, times[-1] - times[:-1]))
        with np.errstate(all="ignore"):
            return bool(np.isfinite(field.ceiling(np.tile(self.x0[0], (1024, 1)))).all())

    def _pieces(self) -> Grid:
        """Short ones keep a bound on a rate that varies in time close to that rate."""
        piece = _JUMPS_IN_A_PIECE / max(self.first_rate, 1e-300)
        if self.terms.uses("t", *self.terms.rates):
            piece = min(piece, float(self.saves[-1] - self.t0) / _THINNED_PIECES or np.inf)
        return self._grid(piece, 1)

    @property
    def exact(self) -> bool:
        """Whether `exact_paths` can be used."""
        linear = structure.moves_linearly(self.terms) and not self.functionals
        linear &= self.solver.name != "tamed"
        return self.only_jumps or linear or self.transitions is not None

    @property
    def may_swap(self) -> bool:
        """Whether two half steps can exchange their noise, and not change the whole step."""
        levy = self.solver._iterated and self.noise == "general"
        return not (self.solver._area or levy or self.watch or self.terms.stable)

    def first(self, replicas: int) -> "Integration":
        """With no more than so many replicas, unless a callable needs them all."""
        return self if self.terms.needs_all else replace(self, x0=self.x0[:replicas])

    @cached_property
    def first_rate(self) -> float:
        """The greatest total rate of jumps at the start."""
        if not self.terms.channels:
            return 0.0
        field = Field(self.terms, self.terms.known(self.t0, self.x0))
        total, least = field.rates(self.t0, self.x0)
        if least.min() < events.LEAST_RATE:
            raise events.rate_fault(least.min(), self.t0, 0.0)
        if (jumps := total.max() * (self.saves[-1] - self.t0)) > events.MOST_IN_ALL:
            raise InputError(
                f"A jump rate of {total.max():.3g} gives each replica about {jumps:.1e} jumps, "
                f"and the limit is {events.MOST_IN_ALL:.0e}. Lower it, or stop sooner."
            )
        return float(total.max())

    @cached_property
    def _between_walls(self) -> float:
        """The longest step that seldom meets both walls of a coordinate."""
        terms, longest = self.terms, np.inf
        for i in np.flatnonzero(terms.domain.walls.all(axis=0)):
            x = self.first(33).x0 if terms.needs_all else np.tile(self.x0[0], (33, 1))
            x, ends = x.copy(), terms.domain.ends[:, i]
            x[:, i] = np.linspace(ends[0], ends[1], len(x) + 2)[1:-1]
            for t in _moments(self.t0, self.saves).tolist() if terms.timed else [self.t0]:
                with np.errstate(all="ignore"):
                    b = Field(terms, terms.known(self.t0, x)).b(t, x)[:, i]
                    variance = np.median(np.square(b).reshape(len(b), -1).sum(axis=1))
                if 0 < variance < np.inf:
                    longest = min(longest, (np.ptp(ends) / _ROOM) ** 2 / variance)
        return float(longest)

    def _grid(self, dt: float, parts: int) -> Grid:
        switches = switch_times(self.terms, self.t0, self.saves, dt) if self.terms.timed else ()
        return Grid(self.saves, dt, self.t0, parts, switches)

    def grid(self, dt: float, parts: int = 1) -> Grid:
        """Steps of at most dt, and shorter ones if each would hold very many jumps or two walls."""
        longest = min(
            dt, events.MOST_JUMPS / 10 / max(self.first_rate, 1e-300), self._between_walls
        )
        return self._grid(longest, parts)

    def is_compiled(self, steps: float = np.inf) -> bool:
        terms = self.terms
        if any(term.function for term in terms) and len(self.x0) * steps < _WORTH_TRACING:
            return False
        return self.compiled and worth_compiling(terms, self.solver, self.noise)

    def paths(
        self,
        grid: Grid,
        source: Source,
        *,
        cells: int | None = None,
        swapped: bool = False,
        **options: Unpack[Execution],
    ) -> Array:
        """(replicas, saves, dim + functionals). `cells` and `swapped` are as for a `Stepper`."""
        stepper = Stepper(self.watch, self.noise, self.solver, self.x0, grid, cells, swapped)
        return self._walk(stepper, Compiled, NumPySteps, source, options)

    def exact_paths(self, source: Source, **options: Unpack[Execution]) -> Array:
        if (transitions := self.transitions) is not None:
            lags = np.diff(self.saves, prepend=self.t0).tolist()

            def step(x: Array, k: int, streams: Streams) -> Array:
                return transitions.after(x, lags[k], streams) if lags[k] else x

            remedy = "If the drift is unstable, stop sooner. With a tiny alpha, noise overflows."
            return save_to_save(step, self.x0, self.saves, source, remedy, shared=True, **options)
        if not self.only_jumps:
            return self.paths(self.grid(np.inf), source, **options)
        stepper = Stepper(self.watch, self.noise, SOLVERS["euler"], self.x0, self._pieces())
        stepper = replace(stepper, thinned=self.terms.uses("t", *self.terms.rates))
        return self._walk(stepper, CompiledJumps, NumPyJumps, source, options)

    def drawn(self, dt: float, source: Source, **options: Unpack[Execution]) -> Array:
        """Exactly if that is possible, and otherwise in steps of dt, by the kernel of `refine`."""
        if self.exact:
            return self.exact_paths(source, **options)
        return self.paths(self.grid(dt), source, cells=1, **options)

    def _walk(
        self,
        stepper: Stepper,
        in_lanes: Callable[[Program, Streams], Batch],
        in_numpy: Callable[[Stepper, Streams], Batch],
        source: Source,
        options: Execution,
    ) -> Array:
        terms, grid, threads = self.terms, stepper.grid, options.get("threads")
        # A step's work, which sizes the groups and the first chunk.
        work = (stepper.cells or 1) * (1 + 20 * self.first_rate * grid.longest)
        steps = work * grid.stops[-1] * (8 if terms.channels else 1)
        # How many jumps an exact simulation will make is not known beforehand.
        compiled = self.is_compiled(np.inf if in_lanes is CompiledJumps else steps)
        # A callable may keep state, or couple the replicas in a way that trials did not show.
        read = compiled or (terms.formulas and not any(term.function for term in terms))
        apart = read or threads not in (None, 1) or options.get("client") is not None
        doubt = (
            "If a functional is undefined there, change its formula. " if self.functionals else ""
        )
        doubt += "Stable noise with a small alpha can itself overflow. " if terms.stable else ""
        simulation = Simulation(
            partial(in_lanes, Program(stepper)) if compiled else partial(in_numpy, stepper),
            width=terms.dim + len(self.functionals),
            state_size=int(min(terms.dim * work, _MOST_WORK) if compiled else terms.dim),
            overflow=lambda k: f"at step {k:,}, time {grid.time(k):.6g}. {doubt}{BLOW_UP}",
            threaded=apart,
            whole=not apart or terms.collective,
            compiled=compiled,
        )
        found = simulate(simulation, grid.saves, replicas=len(self.x0), source=source, **options)
        if compiled and not self._agrees_along(found):
            return replace(self, compiled=False)._walk(stepper, in_lanes, in_numpy, source, options)
        return found

    def _agrees_along(self, paths: Array) -> bool:
        """Hold traced formulas against their callables, on states that all the replicas reached."""
        if not any(term.function for term in self.terms):
            return True
        saves = np.unique(np.linspace(0, len(self.saves) - 1, _CHECKED_SAVES).round().astype(int))
        points = ((float(self.saves[k]), paths[:, k, : self.terms.dim]) for k in saves)
        return agrees(self.terms, points)

    def censored(self, paths: Array) -> Array:
        """With each passage that has not come by a save put at that save."""
        for j, functional in enumerate(self.functionals.values(), self.terms.dim):
            paths[:, :, j] = functional._censored(paths[:, :, j], self.saves)
        return paths


def _moments(t0: float, saves: Array) -> Array:
    """Times at which to try the noise. They are uneven, so that no period hides it."""
    return t0 + (saves[-1] - t0) * np.linspace(0, 1, 32) ** 1.5


def _require_defined(terms: Terms, t: float, x0: Array) -> None:
    if terms.bounded and (outside := np.argwhere(terms.inside(x0) != x0)).size:
        row, i = outside[0]
        (lower, upper), walled = terms.domain.ends[:, i], terms.domain.walls[:, i].any()
        raise InputError(
            f"x0 has x[{i}] = {x0[row, i]:g}, outside the {'walls' if walled else 'bounds'} "
            f"{lower:g} and {upper:g} within which the equation is defined. Start inside them."
        )
    known = terms.known(t, x0)
    x = x0[:1] if terms.formulas and not x0.strides[0] else x0
    for term in (terms.drift, terms.diffusion, *terms.rates):
        values = term(t, x, known)
        if not (finite := np.isfinite(values).reshape(len(values), -1).all(axis=1)).all():
            raise InputError(
                f"{term.name} is infinite or undefined at the start, t = {t:g} and x = "
                f"{inputs.shown(x[finite.argmin()])}. Start elsewhere, or later with t0."
            )


def wrong_at_a_bound(name: str) -> InputError:
    return InputError(
        f'solver="{name}" tends to the wrong law where the noise meets a bound, as sqrt(x) '
        'does at 0, or jumps. Use solver="euler".'
    )


def require_smooth_noise(name: str, terms: Terms, noise: str) -> None:
    """Stratonovich's drift can hold a path beyond a bound, and misses a jump of the noise.

    A bound that the noise implies, other than that of a root of x, may never be met. It is refused
    only if a path does meet it.
    """
    domain = terms.domain
    rooted = [0.0, np.inf] in domain.ends.T.tolist()
    bounded = terms.bounded and (domain.stated or domain.walls.any() or rooted)
    if noise != "additive" and (bounded or structure.has_steps(terms)):
        raise wrong_at_a_bound(name)


def _require_an_integral(terms: Terms) -> None:
    if terms.stratonovich and structure.has_steps(terms):
        raise InputError(
            "The diffusion jumps with sign(…), and no scheme gives Stratonovich's integral of "
            "that. Smooth it, as with tanh, or state the equation in Itô's sense."
        )


def _default_solver(terms: Terms, given: Terms, noise: str) -> Solver:
    """The cheapest of weak order 2, where the noise is smooth and one exists."""
    _require_an_integral(given)
    read = not isinstance(terms.diffusion, Function)
    if terms.bounded and noise != "additive":
        return SOLVERS["euler"]
    if terms.stratonovich and (noise in MIXED or not read):
        return SOLVERS["heun"]
    if noise in MIXED or (noise != "additive" and structure.has_corners(terms)):
        return SOLVERS["heun" if terms.stratonovich else "euler"]
    # Platen's scheme stays consistent if a callable's noise was taken for too simple a kind.
    return SOLVERS["heun" if noise == "additive" and read else "platen"]


def _solver(name: str, terms: Terms, noise: str) -> Solver:
    _require_an_integral(terms)
    if name == "heun":
        require_smooth_noise(name, terms, noise)
    if noise not in SOLVERS[name].orders:
        others = ", ".join(other for other, each in SOLVERS.items() if noise in each.orders)
        raise InputError(
            f'solver="{name}" takes {" or ".join(SOLVERS[name].orders)} noise, but this '
            f"equation's is {structure.NOISES[noise]}. Use one of: {others}."
        )
    return SOLVERS[name]
