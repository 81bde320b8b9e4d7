"""The laws of a general equation, by simulation with a step that is chosen for their accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from limitcore.engine.streams import Source, Streams
from limitcore.errors import DivergenceError, InputError
from limitcore.functionals import Functionals
from limitcore.inputs import Array
from limitcore.laws import SimulatedVector
from limits.processes.initial import Initial, for_all, initial
from limits.sde.accuracy.gaps import law_gap
from limits.sde.accuracy.twins import Aim, CoupledPaths, refine, unresolved
from limits.sde.equations.equation import SDE
from limits.sde.equations.terms import Formulas
from limits.sde.integration import Integration

FEWEST_DRAWS = 2**17
_MOST_DRAWS = 2**21
_PILOT_DRAWS = 2**13
_LONGEST = 2.0**13
_JUMPS = 5.0
_FORGOTTEN = 0.06
"""A correlation with an earlier state that counts as none. The pilot measures it to 0.011."""
_SETTLED = 0.04
"""A distance between the laws at two times that counts as none.

The later law is then within about this times `_FORGOTTEN` of the stationary one.
"""


class Refinement(NamedTuple):
    solver: str
    dt: float
    gap: float
    boundary_mass: float


@dataclass(frozen=True, eq=False)
class Simulator:
    """Draws from an equation, each with a twin whose steps are twice as long."""

    equation: SDE
    accuracy: float
    seed: int
    fewest_draws: int = FEWEST_DRAWS
    atoms: bool = True
    """As for an `Aim`."""
    refinements: list[Refinement] = field(default_factory=list)
    """One for each simulation so far."""

    @property
    def draws(self) -> int:
        """Enough that their sampling error is within about twice the accuracy."""
        wanted = max(0.5 / self.accuracy**2, self.fewest_draws)
        return int(min(wanted, _MOST_DRAWS))

    def begin(
        self,
        t0: float,
        x0: Initial,
        saves: Sequence[float] | Array | None = None,
        functionals: Functionals | None = None,
    ) -> Integration:
        """`x0` is as for `solve`, or any number of rows, which are repeated."""
        if rows := len(x0) if isinstance(x0, np.ndarray) and x0.ndim == 2 else 0:
            x0 = np.asarray(x0)[np.arange(self.draws) % rows]
        start = initial(self.equation, x0, self.draws, Source(self.seed, "limit start"))
        times = np.array([t0 + 1] if saves is None else saves, float)
        everyone = for_all(start, self.draws)
        found = Integration.of(self.equation, everyone, times, None, t0, functionals)
        terms = found.terms
        if terms.random or terms.collective:
            return found
        # Without noise, further copies of one start would only repeat the work.
        repeats = rows or not np.ptp(found.x0, axis=0).any()
        return found.first(max(2 * rows, _PILOT_DRAWS)) if repeats else found

    def run(self, integration: Integration, purpose: str) -> CoupledPaths:
        source = Source(self.seed, f"limit {purpose}")
        found = refine(integration, Aim(self.accuracy, True, self.atoms), source)
        if integration.terms.collective:
            # The replicas share the error of their means, which only other replicas can show.
            other, steps = (
                Source(self.seed, f"twin {purpose}"),
                integration.steps(*found.resolution),
            )
            twin = integration.censored(integration.paths(steps, other, cells=1))
            found = replace(found, coarse=twin)
        self.refinements.append(Refinement(found.solver, found.dt, found.gap, found.boundary_mass))
        return found

    def laws(self, t0: float, x0: Initial, times: Sequence[float] | Array) -> list[SimulatedVector]:
        found = self.run(self.begin(t0, x0, times), "laws")
        return [found.law(i) for i in range(len(times))]

    def rough_paths(self, x0: Array, t0: float, times: Array, seed: int) -> Array:
        """Draw paths that are good enough for a picture."""
        integration = Integration.of(self.equation, x0, times, t0=t0)
        source = Source(seed, "picture")
        if integration.exact:
            return integration.exact_paths(source)
        found = refine(replace(integration, saves=times[-1:]), Aim(_SETTLED, atoms=False), source)
        return integration.paths(integration.steps(*found.resolution.halved()), source, cells=1)

    def require_autonomous(self, dim: int) -> None:
        terms = self.equation.terms(dim)
        if terms.uses("t", *(term for term in terms if isinstance(term, Formulas)), means=False):
            raise InputError(
                "The equation depends on t, so it has no stationary law. Give it a start, and a "
                "finite time."
            )

    def stationary(self, x0: Initial, longest: float = _LONGEST) -> tuple[SimulatedVector, float]:
        """Find the law that x0 leads to, and a time in which the process forgets its state.

        The search gives up at about the time `longest`.
        """
        everyone, exact = (begun := self.begin(0.0, x0)).x0, begun.transitions
        self.require_autonomous(everyone.shape[1])
        if exact and exact.settles:
            self.refinements.append(Refinement("exact", np.inf, 0.0, 0.0))
            streams = Streams(Source(self.seed, "limit stationary"), 0, len(everyone))
            draws = exact.after(everyone, np.inf, streams)
            return SimulatedVector(draws, coarse=draws), 4 / float(exact.pull.min())
        x, scale, moves = everyone[:_PILOT_DRAWS], 0.0, np.zeros(everyone.shape[1])
        for doubling in range(int(np.log2(min(longest, _LONGEST)))):
            span, source = 2.0**doubling, Source(self.seed, "limit search", doubling)
            try:
                search = Integration.of(self.equation, x, np.array([span]))
                y = refine(search, Aim(_SETTLED / 2, atoms=False), source).fine[:, 0]
            except DivergenceError as error:
                raise DivergenceError(f"No stationary law was found. {error}") from None
            scale = max(scale, float(np.ptp(x, axis=0).max()), float(np.abs(y - x).max()))
            if not scale < 1e50:
                break
            before, moves = moves, np.abs(y - x).max(axis=0)
            if begun.terms.domain.absorbing.any():  # A path that is left may still be absorbed.
                if not begun.watch.unless_stopped(y, 0.0, np.ones(len(y))).any():
                    found = self.run(self.begin(0.0, x0, [4 * span]), "stationary")
                    return found.law(0), span
            elif doubling and _settled(x, y, scale) and not _still_moving(search, y, before, moves):
                found = self.run(self.begin(0.0, y, [span]), "stationary")
                fine, coarse = (_at_rest(each[:, 0], scale) for each in (found.fine, found.coarse))
                return found.law_of(fine, coarse), span
            x = y
        raise InputError(
            f"No stationary law was found: by time {2 * span:,.0f} the equation has not forgotten "
            "its start. Check that its drift pulls back in every direction, or speed up its clock."
        )

    @property
    def note(self) -> str:
        """How the laws so far were solved, for a report."""
        mass = max(each.boundary_mass for each in self.refinements)
        if mass <= self.accuracy:
            return self._solved
        return (
            f"{self._solved} But it leaves up to {mass:.2g} of the mass on a bound where the true "
            "law has no atom, and the intervals of KS count that too."
        )

    @property
    def worst(self) -> Refinement:
        return max(self.refinements, key=lambda each: each.gap)

    @property
    def _solved(self) -> str:
        worst = self.worst
        if worst.gap > self.accuracy:
            return unresolved(worst.dt, worst.gap)
        stepped = [each for each in self.refinements if each.dt < np.inf]
        if not stepped:
            return "The limit was drawn exactly. The intervals count its sampling error."
        solver, dt = stepped[0].solver, max(each.dt for each in stepped)
        return (
            f"The limit was simulated by the {solver} solver, in steps of {dt:.2g} or less. "
            f"Its laws are right to about {worst.gap:.1g}, and the intervals count that."
        )


def _at_rest(x: Array, scale: float) -> Array:
    """A coordinate that has all but reached a point is put on it, and has no spread."""
    point = np.where(np.abs(x[0]) > 1e-7 * scale, x[0], 0.0)
    return np.where(np.ptp(x, axis=0) > 1e-7 * scale, x, point)


def _still_moving(search: Integration, y: Array, before: Array, moves: Array) -> bool:
    """Whether a coordinate that most replicas share is still on its way, or waits for a jump."""
    low, high = np.quantile(y, [0.01, 0.99], axis=0)
    shared = high - low <= 1e-7 * np.abs(high)
    alone = shared & (np.ptp(y, axis=0) <= 1e-7 * np.abs(high))
    slow = (alone & (moves > np.maximum(before / 2, 1e-12 * np.abs(high)))).any()
    return bool(slow or (shared.any() and 1e-9 < search.first_rate * search.saves[0] < _JUMPS))


def _settled(x: Array, y: Array, scale: float) -> bool:
    """Whether y has the law of x, and nothing else in common with it."""
    moving = np.ptp(y, axis=0) > 1e-7 * scale
    if np.abs(y - x)[:, ~moving].max(initial=0.0) > 1e-4 * scale:
        return False
    if not moving.any():
        return True

    def features(z: Array) -> Array:
        z = np.clip(z[:, moving], *np.quantile(z[:, moving], [0.01, 0.99], axis=0))
        both = np.hstack([z, np.abs(z - z.mean(axis=0))])
        return (both - both.mean(axis=0)) / np.maximum(both.std(axis=0), 1e-9 * scale)

    memory = np.abs(features(x).T @ features(y)).max() / len(x)
    return bool(memory < _FORGOTTEN and law_gap(x[:, moving], y[:, moving]).clear < _SETTLED)
