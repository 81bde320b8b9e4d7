"""An equation with its start, its saves and a solver that accepts it."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Unpack

import numpy as np

from limitcore import inputs
from limitcore.engine.executor import Execution, simulate
from limitcore.engine.streams import Source
from limitcore.engine.walk import Simulation
from limitcore.errors import InputError, LimitWarning
from limitcore.inputs import Array
from limits.sde import events, structure
from limits.sde.callables import Function
from limits.sde.compiled import Compiled, Program, worth_compiling
from limits.sde.equation import SDE
from limits.sde.field import Field
from limits.sde.grid import Grid
from limits.sde.schemes import SOLVERS, Orders, Solver
from limits.sde.stepper import NumPySteps, Stepper
from limits.sde.terms import Terms

_MOST_JUMPS_IN_ALL = 1e9
_WIDEST_STABILITY_CHECK = 64
_FASTEST_DECAY, _FASTEST_GROWTH = 1.5, 1.0
"""The largest rates of decay and of growth, times the step, that give no warning."""
BLOW_UP = (
    'Use a smaller dt, or solver="tamed" for a drift that grows faster than x, or '
    'solver="implicit" for a stiff one. If the time stays the same, the equation itself explodes. '
    "If a coefficient is undefined there, give bounds."
)


@dataclass(frozen=True, eq=False)
class Integration:
    terms: Terms
    noise: str
    solver: Solver
    x0: Array
    """(replicas, dim)."""
    t0: float
    saves: Array
    compiled: bool = True

    @classmethod
    def of(
        cls, equation: SDE, x0: Array, saves: Array, solver: str | None = None, t0: float = 0.0
    ) -> "Integration":
        terms = equation.terms(x0.shape[1])
        times = t0 + (saves[-1] - t0) * np.array([0.0, 0.37])
        with np.errstate(all="ignore"):
            near = x0 if terms.formulas else structure.scattered(terms, x0)
            for term in terms:
                if isinstance(term, Function):
                    term.probe(t0, x0, (times[1], near))
            _require_defined(terms, t0, x0)
            noise = structure.noise_kind(terms, near, times)
        return cls(terms, noise, _solver(solver, terms, noise), x0, t0, saves)

    @property
    def orders(self) -> Orders:
        """The solver's orders on this equation. Jumps and means over the replicas lower them."""
        terms = self.terms
        strong, weak = self.solver.orders[self.noise]
        if not terms.noises:
            strong = weak
        elif terms.uses("x", *terms.rates):  # An error of h in a jump's time is one of √h in W.
            strong, weak = 0.5, 1
        elif terms.uses("t", *terms.rates):
            strong = min(strong, 1)
        return Orders(min(strong, 1), 1) if terms.collective else Orders(strong, weak)

    @property
    def exact(self) -> bool:
        return structure.moves_linearly(self.terms) and self.solver.name != "tamed"

    def first(self, replicas: int) -> "Integration":
        """With no more than so many replicas, unless a callable needs them all."""
        return self if self.terms.needs_all else replace(self, x0=self.x0[:replicas])

    @cached_property
    def first_rate(self) -> float:
        """The greatest total rate of jumps at the start."""
        if not self.terms.channels:
            return 0.0
        total, least = self._field(self.t0, self.x0).rates(self.t0, self.x0)
        if least.min() < events.LEAST_RATE:
            raise events.rate_fault(least.min(), self.t0, 0.0)
        return float(total.max())

    def grid(self, dt: float, parts: int = 1) -> Grid:
        """Steps of at most dt, and shorter ones if each would hold very many jumps."""
        jumps = self.first_rate * (self.saves[-1] - self.t0)
        if jumps > _MOST_JUMPS_IN_ALL:
            raise InputError(
                f"A jump rate of {self.first_rate:.3g} gives each replica about {jumps:.1e} jumps, "
                f"and the limit is {_MOST_JUMPS_IN_ALL:.0e}. Lower it, or stop sooner."
            )
        longest = events.MOST_JUMPS / 10 / max(self.first_rate, 1e-300)
        return Grid(self.saves, min(dt, longest), self.t0, parts)

    def is_compiled(self) -> bool:
        return self.compiled and worth_compiling(self.terms, self.solver)

    def paths(
        self,
        grid: Grid,
        source: Source,
        *,
        cells: int | None = None,
        swapped: bool = False,
        **options: Unpack[Execution],
    ) -> Array:
        """(replicas, saves, dim). `cells` and `swapped` are as for a `Stepper`."""
        terms, stepper = self.terms, Stepper(self.terms, self.solver, self.x0, grid, cells, swapped)
        compiled, threads = self.is_compiled(), options.get("threads")
        # A step's work, which sizes the groups and the first chunk.
        work = terms.dim * (cells or 1) * (1 + 20 * self.first_rate * grid.longest)
        # A callable may keep state, or couple the replicas in a way that trials did not show.
        apart = terms.formulas or threads not in (None, 1) or options.get("client") is not None
        simulation = Simulation(
            partial(Compiled, Program(stepper)) if compiled else partial(NumPySteps, stepper),
            width=terms.dim,
            state_size=int(work),
            overflow=lambda k: f"at step {k:,}, time {grid.time(k):.6g}. {BLOW_UP}",
            threaded=apart,
            whole=not apart or terms.collective,
            compiled=compiled,
        )
        stops = grid.stops[1:].tolist()
        return simulate(simulation, stops, replicas=len(self.x0), source=source, **options)

    def warn_if_unstable(self, h: float, end: Array) -> None:
        """Too long a step can give finite nonsense. Most replicas' states must show it."""
        if self.terms.dim > _WIDEST_STABILITY_CHECK:
            return
        explicit = self.solver.name not in ("tamed", "implicit")
        decay, growth = self._rates_of_change(float(self.saves[-1]), end, h)
        if explicit:
            decay = max(decay, self._rates_of_change(self.t0, self.x0, 0.0)[0])
        if decay * h > _FASTEST_DECAY and self.solver.name != "implicit":
            message = (
                f"relaxes at a rate of {decay:.3g}, so the paths are unstable. Use a dt well "
                f'below {1 / decay:.2g}, or solver="implicit".'
            )
        elif growth * h > _FASTEST_GROWTH:
            message = (
                f"grows at a rate of {growth:.3g} where the paths end, so they are wrong. The "
                f"equation itself may explode. If not, use a dt well below {1 / growth:.2g}."
            )
        else:
            return
        lead = f"The step {h:.3g} is too long for this drift, which "
        warnings.warn(lead + message, LimitWarning, stacklevel=3)

    def _rates_of_change(self, t: float, states: Array, h: float) -> tuple[float, float]:
        """The drift's fastest decay and growth. An overshoot within a step h counts as decay."""
        x = states if self.terms.drift.collective else states[: 32 if states.strides[0] else 1]
        with np.errstate(all="ignore"):
            field = self._field(t, states if self.terms.means else x, drift_as_given=True)
            a = field.a(t, x)
            slopes = np.stack(np.broadcast_arrays(*field.slopes(t, x, a)), axis=2)[:32]
            overshoot = np.sum((a - field.a(t, x + a * h)) * a, axis=1) / np.sum(a * a * h, axis=1)
        rates = np.linalg.eigvals(np.where(np.isfinite(slopes), slopes, 0.0))
        decay = _low_median(np.abs(rates * (rates.real <= 0)).max(axis=1))
        return max(decay, _low_median(overshoot)), _low_median(rates.real.max(axis=1))

    def _field(self, t: float, x: Array, *, drift_as_given: bool = False) -> Field:
        calculus = self.terms.stratonovich if drift_as_given else self.solver._stratonovich
        return Field(self.terms, self.terms.known(t, x), calculus)


def _low_median(values: Array) -> float:
    return float(np.sort(np.where(np.isfinite(values), values, 0.0))[(len(values) - 1) // 2])


def _require_defined(terms: Terms, t: float, x0: Array) -> None:
    if terms.bounded and (outside := np.argwhere(terms.inside(x0) != x0)).size:
        row, i = outside[0]
        raise InputError(
            f"x0 has x[{i}] = {x0[row, i]:g}, outside the bounds {terms.lower[i]:g} and "
            f"{terms.upper[i]:g} within which the equation is defined. Start inside them."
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


def require_smooth_noise(name: str, terms: Terms, noise: str) -> None:
    """Stratonovich's drift can hold a path beyond a bound, and misses a jump of the noise."""
    if noise != "additive" and (terms.bounded or structure.has_steps(terms)):
        raise InputError(
            f'solver="{name}" tends to the wrong law where the noise meets a bound, as sqrt(x) '
            'does at 0, or jumps. Use solver="euler".'
        )


def _solver(name: str | None, terms: Terms, noise: str) -> Solver:
    """By default the cheapest of weak order 2, where the noise is smooth and one exists."""
    read = not isinstance(terms.diffusion, Function)
    if terms.stratonovich and structure.has_steps(terms):
        raise InputError(
            "The diffusion jumps with sign(…), and no scheme gives Stratonovich's integral of "
            "that. Smooth it, as with tanh, or state the equation in Itô's sense."
        )
    if name == "heun":
        require_smooth_noise(name, terms, noise)
    if name is None:
        if terms.bounded and noise != "additive":
            return SOLVERS["euler"]
        if terms.stratonovich and (noise == "general" or not read):
            return SOLVERS["heun"]
        if noise == "general" or (noise != "additive" and structure.has_corners(terms)):
            return SOLVERS["heun" if terms.stratonovich else "euler"]
        # Platen's scheme stays consistent if a callable's noise was taken for too simple a kind.
        return SOLVERS["heun" if noise == "additive" and read else "platen"]
    if noise not in SOLVERS[name].orders:
        others = ", ".join(other for other, each in SOLVERS.items() if noise in each.orders)
        raise InputError(
            f'solver="{name}" takes {" or ".join(SOLVERS[name].orders)} noise, but this '
            f"equation's is {structure.NOISES[noise]}. Use one of: {others}."
        )
    return SOLVERS[name]
