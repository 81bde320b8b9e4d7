"""Choose the steps from the accuracy that a law needs, by twins whose steps differ by a half.

Twins share their noise, and the steps of both are halved until their laws agree. They are compared
at up to eight saves, in:

- the coordinates, and the axes of their correlations. Of over six, the six whose moments differ
  most are taken, with the widest and the narrowest axis;
- the Mahalanobis radius, the increments between saves, and any functionals.

A quantity with no spread, such as an ODE's solution, is held to a tenth of its size, or of the
range that it covers after the start. The error is taken to be the move that the last halving made.
Where the coefficients are not smooth, it may hardly fall with the step, so the moves of two
halvings are extrapolated. A move that is lost in sampling error counts as half of the one before.
Any false atom counts in full.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from limitcore.engine.streams import Source
from limitcore.errors import DivergenceError, InputError
from limitcore.inputs import Array
from limitcore.laws import ScalarLaw, SimulatedVector
from limits.refinement import OutOfReachError, refined
from limits.sde.accuracy.bounds import boundary_mass
from limits.sde.accuracy.gaps import Gap, law_gap, scalar_gap, worst
from limits.sde.equations.structure import has_corners, is_singular, may_chatter
from limits.sde.equations.terms import Formulas
from limits.sde.integration import Integration
from limits.sde.schemes.field import Field
from limits.sde.stepping import running, steepness
from limits.sde.stepping.stepper import Stepper

_FIRST_STEPS, _FIRST_SHARE = 16, 0.4
_PILOT, _ROUGH = 4096, 0.02
_MOST_WORK = {True: 1e10, False: 1e9}
"""Replicas × steps × dim for one run, compiled or not: some ten seconds."""
_STABLE_COST = 8
"""Of a step with stable noise, in plain ones."""
_MOST_SAVES = 8
_SLOWEST = 0.9
"""The ratio of successive errors that is assumed until a lower one has been seen."""
_FEW, _WAYPOINTS = 256, 18


class Resolution(NamedTuple):
    dt: float
    share: float | None
    """Of the local time scale. None keeps every step of the grid as it is."""

    def halved(self) -> "Resolution":
        return Resolution(self.dt / 2, self.share and self.share / 2)


_EXACT = Resolution(np.inf, None)


@dataclass(frozen=True, eq=False)
class CoupledPaths:
    """The same replicas with fine steps and with twice those, each as (replicas, saves, columns).

    The columns are the coordinates, then any functionals, censored at each save.
    """

    fine: Array
    coarse: Array
    resolution: Resolution = _EXACT
    """That of the coarse twin."""
    solver: str = "exact"
    dt: float = np.inf
    """The fine twin's longest step."""
    gap: float = 0.0
    """The estimated error of the finer law, in the worst save and direction."""
    boundary_mass: float = 0.0
    """The mass of an atom that the scheme put on a bound, and that the true law lacks."""

    def law(self, save: int, less: Array | float = 0.0) -> SimulatedVector:
        return self.law_of(self.fine[:, save] - less, self.coarse[:, save] - less)

    def column(self, save: int, j: int) -> ScalarLaw:
        return self.law_of(self.fine[:, save, j : j + 1], self.coarse[:, save, j : j + 1]).scalar()

    def law_of(self, fine: Array, coarse: Array) -> SimulatedVector:
        """Make the law of a function of these paths, from its values under the two steps."""
        return SimulatedVector(fine, coarse=coarse, boundary_mass=self.boundary_mass)


class Aim(NamedTuple):
    accuracy: float
    points: bool = False
    """Whether a direction in which the start decides the path is solved only as well as a check of
    it needs, and not to the spread of the starts."""
    atoms: bool = True
    """Whether a false atom on a bound counts as an error. W₁ hardly sees one."""
    share: float | None = _FIRST_SHARE
    """That of the first resolution. None asks for equal steps."""


def refine(
    integration: Integration, aim: Aim, source: Source, threads: int | None = None
) -> CoupledPaths:
    """Halve the steps until the laws' errors are within the aim, or the work is too much."""
    span = float(integration.saves[-1] - integration.t0)
    if integration.exact or span == 0:
        values = integration.censored(integration.exact_paths(source, threads=threads))
        return CoupledPaths(values, values)
    first = Resolution(span / _FIRST_STEPS, aim.share)
    pilot = integration.first(_PILOT)
    if len(pilot.x0) < len(integration.x0):  # It finds the first steps worth trying, cheaply.
        rough = aim._replace(accuracy=max(aim.accuracy, _ROUGH))
        found = _Twins(pilot, rough, source, threads, integration).refined(first)
        first = _for_most_replicas(pilot, found.resolution, source)
    return _Twins(integration, aim, source, threads, integration).refined(first)


def longest_step(integration: Integration, accuracy: float, source: Source) -> float:
    """Give the longest equal step, up to a quarter of the span, whose halving moves no law much."""
    adapted = integration.steps(float(integration.saves[-1] - integration.t0) / 4, 4.0).grid
    first = Resolution(float(np.min(np.diff(adapted.ends) / np.diff(adapted.stops))), None)
    first = first._replace(dt=max(first.dt, adapted.longest / 1024))
    twins = _Twins(integration, Aim(accuracy, atoms=False), source, None, integration)
    return 2 * twins.refined(first).dt


def compared_saves(count: int) -> NDArray[np.int64]:
    """Of so many saves, those at which two steps' laws are compared. The last is always one."""
    return np.unique(np.linspace(count - 1, 0, _MOST_SAVES).round().astype(np.int64))


def unresolved(dt: float, gap: float) -> str:
    return (
        f"The equation's laws had not settled at the shortest affordable step, {dt:.2g}: "
        f"their error may still be {gap:.2g}, in KS or in W₁ over the standard deviation."
    )


def require_accuracy(dt: float, gap: float, accuracy: float) -> None:
    """The accuracy that is named has a margin, since a run that aims at it stops at other steps."""
    if gap <= accuracy:
        return
    remedy = "Stop sooner, or check that the equation is as you mean it."
    if np.isfinite(gap):
        unit = 10 ** np.floor(np.log10(gap) - 1)
        remedy = f"Pass accuracy={np.ceil(1.2 * gap / unit) * unit:.2g} to accept that."
    raise InputError(f"An accuracy of {accuracy:g} is out of reach. {unresolved(dt, gap)} {remedy}")


def _for_most_replicas(pilot: Integration, resolution: Resolution, source: Source) -> Resolution:
    """Shorten the grid's steps if most replicas would halve them anyway, which costs more."""
    dt, share = resolution
    stepper = pilot.steps(dt, share)
    if stepper.control is None or stepper.exponential or share is None or pilot.terms.collective:
        return resolution
    typical = []
    for t, x in zip(*_waypoints(pilot, stepper, source), strict=True):
        with np.errstate(all="ignore"):
            field = Field(pilot.terms, pilot.terms.known())
            squares = steepness.squared_rate(field, t, x, stepper.control.scale) + 0 * x[:, :1]
        rates = np.sqrt(pilot.watch.unless_stopped(x, 0.0, np.nan_to_num(squares)))
        typical.append(min(np.quantile(rates, 0.99), 4 * np.median(rates)))
    halvings = np.ceil(np.log2(max(np.median(typical) * dt / share, 1.0)))
    return Resolution(dt / 2**halvings, share)


def _waypoints(
    integration: Integration, stepper: Stepper, source: Source
) -> tuple[list[float], Array]:
    """Give times that are spread over the run, and a few replicas at each, as (times, few, dim)."""
    times = np.linspace(integration.t0, integration.saves[-1], _WAYPOINTS)[1:]
    few = replace(integration.first(_FEW), saves=times)
    # The same scheme and the same kind of steps need no other kernel.
    paths = few.paths(replace(stepper, grid=stepper.grid.saving(times)), source, cells=1, threads=1)
    return times.tolist(), paths[:, :, : integration.terms.dim].swapaxes(0, 1)


@dataclass(eq=False)
class _Twins:
    """Solves one resolution after another, and keeps what their errors tell of the next."""

    integration: Integration
    aim: Aim
    source: Source
    threads: int | None
    whole: Integration
    """With all the replicas that will be simulated, which decide what is affordable."""

    def __post_init__(self) -> None:
        self._errors = [np.inf]
        self._sure = 0.0

    def refined(self, first: Resolution) -> CoupledPaths:
        try:
            return refined(self._resolutions(first), self._solve, self.aim.accuracy).solution
        except OutOfReachError:
            raise
        except DivergenceError as failure:
            raise DivergenceError(
                "The equation cannot be simulated, even in the shortest affordable steps. "
                f"{str(failure).partition('. ')[0]}. Check that it is stable and defined there, "
                "or stop sooner."
            ) from None

    def _resolutions(self, resolution: Resolution) -> Iterator[tuple[Resolution, Stepper]]:
        """Give each with the coarse twin's steps."""
        while True:
            coarse = self.integration.steps(*resolution)
            most = self._most_steps(coarse)
            if coarse.control and len(self._errors) > 1:  # A first answer is worth more work.
                coarse = replace(coarse, control=coarse.control._replace(most=most))
            yield resolution, coarse
            halvings = np.floor(np.log2(most / (2 * coarse.grid.stops[-1])))
            if halvings < 1 or self._is_hopeless(halvings):
                return
            resolution = resolution.halved()._replace(dt=coarse.grid.longest / 2)

    def _is_hopeless(self, halvings: float) -> bool:
        """Whether the last and dearest halvings could not reach the aim, at their best pace yet."""
        errors = np.array(self._errors[1:][-3:])
        if halvings > 3 or len(errors) < 3 or not np.isfinite(errors).all():
            return False
        pace = (errors[1:] / errors[:-1]).min() * 0.8
        return bool(errors[-1] * min(pace, 0.5) ** halvings > self.aim.accuracy)

    def _most_steps(self, stepper: Stepper) -> float:
        stepper = replace(stepper, x0=self.whole.x0)
        compiled = running.pays_to_compile(stepper)
        dim = stepper.terms.dim
        cost = (_STABLE_COST if stepper.terms.stable else 1) + len(self.whole.functionals) / dim
        return running.affordable(stepper, _MOST_WORK[compiled] / cost, compiled=compiled)

    def _solve(self, level: tuple[Resolution, Stepper]) -> tuple[CoupledPaths, float]:
        integration, (resolution, longer) = self.integration, level
        shorter = longer.finer(2)
        fine, coarse = (
            integration.censored(
                integration.paths(each, self.source, cells=k, threads=self.threads)
            )
            for each, k in ((shorter, 1), (longer, 2))
        )
        if may_chatter(integration.terms):
            coarse = _with_chatter(integration, fine, coarse, shorter.grid.longest)
        saves = compared_saves(len(integration.saves))
        x = fine[..., : integration.terms.dim]
        mass = max(boundary_mass(shorter, float(integration.saves[i]), x[:, i]) for i in saves)
        with np.errstate(all="ignore"):
            gap = self._gap(fine, coarse, shorter, at_atoms=self.aim.atoms or not mass)
        error = max(self._error(gap), mass if self.aim.atoms else 0.0)
        if shorter.exponential and shorter.control:  # No halving shows this part of its error.
            error = max(error, shorter.control.share**2 / 8)
        self._errors.append(error)
        name, dt = shorter.solver.name, shorter.grid.longest
        return CoupledPaths(fine, coarse, resolution, name, dt, error, mass), error

    def _error(self, gap: Gap) -> float:
        """Estimate the finer law's error from the move that the last halving made."""
        # Twins that share little of their noise differ by chance. A move that is lost in that is
        # taken to be half of the last one.
        error = max(gap.clear, min(gap.whole, self._errors[-1] / 2))
        if not _may_converge_slowly(self.integration):
            return error
        # If each halving moves the law by r times the last, r/(1 − r) of a move remains.
        ratio = min(gap.sure / self._sure, _SLOWEST) if self._sure else _SLOWEST
        self._sure = gap.sure
        return max(error, min(gap.sure * ratio / (1 - ratio), 1.0))

    def _gap(self, fine: Array, coarse: Array, stepper: Stepper, *, at_atoms: bool) -> Gap:
        """Give the worst among the states, their increments and the functionals."""
        integration, dim = self.integration, self.integration.terms.dim
        ranges = _ranges(integration, stepper, fine[..., :dim], self.source)
        gaps = []
        before: tuple[Array, Array] = integration.x0, integration.x0
        for i in compared_saves(fine.shape[1]):
            a, b = fine[:, i], coarse[:, i]
            gaps.append(law_gap(a[:, :dim], b[:, :dim], ranges, self._same_starts, at_atoms))
            if integration.terms.random and np.ptp(before[0], axis=0).any():
                moves = a[:, :dim] - before[0], b[:, :dim] - before[1]
                gaps.append(law_gap(*moves, ranges, self._same_starts, at_atoms=False))
            for j, size in enumerate(_sizes(integration, a[:, dim:]), dim):
                gaps.append(scalar_gap(a[:, j], b[:, j], size, None, at_atoms))
            before = a[:, :dim], b[:, :dim]
        return worst(gaps)

    @cached_property
    def _same_starts(self) -> NDArray[np.intp] | None:
        """Pairs of replicas that share a start, as two rows of indices."""
        x0 = self.integration.x0
        if not (self.aim.points and np.ptp(x0, axis=0).any()):
            return None
        order = np.argsort(x0[:, 0], kind="stable")
        pairs = np.array([order[:-1], order[1:]])
        return pairs[:, (x0[pairs[0]] == x0[pairs[1]]).all(axis=1)]


def _with_chatter(integration: Integration, fine: Array, coarse: Array, h: float) -> Array:
    """Set the coarse paths at least as far from the fine ones as a step overshoots a jump of drift.

    Near such a jump both can come to rest at the same wrong place. Where the drift is smooth, a
    step a thousand times shorter overshoots by a millionth as much, and none is counted.
    """
    terms, moved = integration.terms, coarse.copy()
    for i, t in enumerate(integration.saves.tolist()):
        x, other = fine[:, i, : terms.dim], coarse[:, i, : terms.dim]
        with np.errstate(all="ignore"):
            field = Field(terms, terms.known(t, x))
            drift = field.a(t, x)
            change = field.a(t, x + h * drift) - drift
            smooth = 1e3 * (field.a(t, x + h * drift / 1e3) - drift)
        overshoot = h * change * (np.abs(change - smooth) > np.abs(change) / 2)
        is_larger = np.isfinite(overshoot) & (np.abs(overshoot) > np.abs(other - x))
        moved[:, i, : terms.dim] = np.where(is_larger, x + overshoot, other)
    return moved


def _may_converge_slowly(integration: Integration) -> bool:
    """Where the coefficients are smooth, the error at least halves with the step."""
    terms = integration.terms
    rough = not terms.formulas or has_corners(terms) or terms.stable or integration.functionals
    return terms.random and bool(rough or is_singular(terms))


def _sizes(integration: Integration, functionals: Array) -> list[float]:
    """Without noise a functional has no spread. It is held to its size, or its quantity's first."""
    exprs = tuple(each.expr for each in integration.watch.watched)
    if integration.terms.random or not exprs:
        return [0.0] * len(exprs)
    first = Formulas("functionals", (len(exprs),), exprs)(integration.t0, integration.x0, {})
    return np.median(np.maximum(np.abs(functionals), np.abs(first)), axis=0).tolist()


def _ranges(integration: Integration, stepper: Stepper, x: Array, source: Source) -> Array:
    """Give how far each coordinate roams, as a scale for one that has no spread.

    A cycle may be back at its start at every save, and a far start says nothing of where a path
    ends, so the range is that of times in between. A path that rests at 0 has only its start.
    """
    terms = integration.terms
    if terms.random and integration.trials.correlation().diagonal().all():
        return np.zeros(terms.dim)
    travel = np.median(np.abs(x[:_PILOT] - integration.x0[:_PILOT, None]).max(axis=1), axis=0)
    if terms.collective:
        return travel
    paths = _waypoints(integration, stepper, source)[1]
    later = np.median(np.ptp(paths, axis=0), axis=0)
    size = np.median(np.abs(paths[-1]), axis=0)
    rests = size <= 1e-3 * np.minimum(travel, 1.0)
    return np.maximum(later, np.where(rests, travel, np.minimum(travel, size)))
