"""An equation with its start, its saves and a solver that accepts it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Unpack

import numpy as np

from limitcore import inputs
from limitcore.engine.executor import Execution
from limitcore.engine.jumps import LEAST_RATE, MOST_IN_ALL
from limitcore.engine.streams import Source, Streams
from limitcore.errors import InputError
from limitcore.expressions.graph import variables_in
from limitcore.functionals import Functionals
from limitcore.inputs import Array
from limits.sde.bridges.watch import Watch
from limits.sde.clock.grading import Curve, curves_of
from limits.sde.clock.grid import Grid
from limits.sde.clock.switches import switch_times, within
from limits.sde.equations import structure
from limits.sde.equations.callables import Function
from limits.sde.equations.equation import SDE
from limits.sde.equations.terms import Formulas, Terms
from limits.sde.equations.traced import as_formulas
from limits.sde.exact.gillespie import CompiledJumps, NumPyJumps
from limits.sde.exact.saves import save_to_save
from limits.sde.exact.transitions import Transitions, transitions_of
from limits.sde.schemes.choice import default_solver, named_solver
from limits.sde.schemes.classical import SOLVERS, Orders, Solver
from limits.sde.schemes.field import Field
from limits.sde.schemes.roots import with_implied_bounds
from limits.sde.schemes.trials import Trials, moments
from limits.sde.stepping import events
from limits.sde.stepping.planning import adapted, between_walls
from limits.sde.stepping.running import Batches, walked
from limits.sde.stepping.stepper import Stepper

_JUMPS_IN_A_PIECE = 4096
"""Of an exact simulation. The replicas of a block wait for one another at the end of each."""
_THINNED_PIECES = 64
_SOON = 1e-6
"""The share of the run at which the first rate is taken, since it may have a pole at the start."""


@dataclass(frozen=True, eq=False)
class Integration:
    trials: Trials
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
                    term.probe(
                        within(t0, saves[-1] - t0)[0],
                        x0,
                        (times[1], near),
                        moments(t0, saves[-1]) if traced else None,
                    )
            _require_defined(terms, t0, float(saves[-1]), x0)
            terms = as_formulas(terms, times, near) if traced else terms
            noise = structure.noise_kind(terms, near, times[:2])
        trials = Trials.of(terms, x0, t0, float(saves[-1]))
        if solver is None and (bounded := with_implied_bounds(trials, x0)) is not terms:
            trials = Trials.of(bounded, x0, t0, float(saves[-1]))
        chosen = (
            named_solver(solver, given, noise) if solver else default_solver(trials, given, noise)
        )
        return cls(
            trials=trials,
            watch=Watch.of(trials, functionals or {}, t0, x0),
            noise=noise,
            solver=chosen,
            x0=x0,
            t0=t0,
            saves=saves,
            functionals=functionals or {},
            named=solver is not None,
        )

    @property
    def terms(self) -> Terms:
        return self.watch.terms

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
        return self._grid(piece)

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
        total, least = field.rates(self.t0 + _SOON * (self.saves[-1] - self.t0), self.x0)
        if least.min() < LEAST_RATE:
            raise events.rate_fault(least.min(), self.t0, 0.0)
        if (jumps := total.max() * (self.saves[-1] - self.t0)) > MOST_IN_ALL:
            raise InputError(
                f"A jump rate of {total.max():.3g} gives each replica about {jumps:.1e} jumps, "
                f"and the limit is {MOST_IN_ALL:.0e}. Lower it, or stop sooner."
            )
        return float(total.max())

    @cached_property
    def _longest(self) -> float:
        """The longest step that holds neither very many jumps nor both walls of a coordinate."""
        return min(
            events.MOST_JUMPS / 10 / max(self.first_rate, 1e-300), between_walls(self.trials)
        )

    @cached_property
    def _curves(self) -> list[Curve]:
        watched = [Formulas("A functional", (), (each.expr,)) for each in self.watch.watched]
        return curves_of(self.terms, watched, self.trials.states, self.t0, float(self.saves[-1]))

    def _grid(self, dt: float) -> Grid:
        switches = switch_times(self.terms, self.t0, self.saves, dt) if self.terms.timed else ()
        return Grid(self.saves, dt, self.t0, switches)

    def steps(self, dt: float, share: float | None = None) -> Stepper:
        """Plan steps of at most dt. With a share of the local time scale, they also adapt."""
        grid = self._grid(min(dt, self._longest))
        plain = Stepper(self.watch, self.noise, self.solver, self.x0, grid, compiled=self.compiled)
        if share is None:
            return plain
        return adapted(plain, share, self.trials, self._curves, keep_scheme=self.named)

    def paths(
        self,
        stepper: Stepper,
        source: Source,
        *,
        cells: int | None = None,
        swapped: bool = False,
        **options: Unpack[Execution],
    ) -> Array:
        """(replicas, saves, dim + functionals). `cells` and `swapped` are as for a `Stepper`."""
        stepper = replace(stepper, x0=self.x0, cells=cells, swapped=swapped, compiled=self.compiled)
        return walked(stepper, source, options, self.first_rate)

    def exact_paths(self, source: Source, **options: Unpack[Execution]) -> Array:
        if (transitions := self.transitions) is not None:
            lags = np.diff(self.saves, prepend=self.t0).tolist()

            def step(x: Array, k: int, streams: Streams) -> Array:
                return transitions.after(x, lags[k], streams) if lags[k] else x

            remedy = "If the drift is unstable, stop sooner. With a tiny alpha, noise overflows."
            return save_to_save(step, self.x0, self.saves, source, remedy, shared=True, **options)
        if not self.only_jumps:
            return self.paths(self.steps(np.inf), source, **options)
        stepper = Stepper(self.watch, self.noise, SOLVERS["euler"], self.x0, self._pieces())
        thinned = self.terms.uses("t", *self.terms.rates)
        stepper = replace(stepper, thinned=thinned, compiled=self.compiled)
        return walked(stepper, source, options, self.first_rate, Batches(CompiledJumps, NumPyJumps))

    def censored(self, paths: Array) -> Array:
        """With each passage that has not come by a save put at that save."""
        for j, functional in enumerate(self.functionals.values(), self.terms.dim):
            paths[:, :, j] = functional._censored(paths[:, :, j], self.saves)
        return paths


def _require_defined(terms: Terms, t: float, end: float, x0: Array) -> None:
    """A coefficient may have a pole in time at the start, which no step evaluates."""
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
        values = term(within(t, end - t)[0], x, known)
        if not (finite := np.isfinite(values).reshape(len(values), -1).all(axis=1)).all():
            raise InputError(
                f"{term.name} is infinite or undefined at the start, t = {t:g} and x = "
                f"{inputs.shown(x[finite.argmin()])}. Start elsewhere, or later with t0."
            )
