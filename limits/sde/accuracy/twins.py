"""Choose the time step from the accuracy that a law needs."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from limitcore.engine.streams import Source
from limitcore.errors import DivergenceError
from limitcore.inputs import Array
from limitcore.laws import ScalarLaw, SimulatedVector
from limits.sde.accuracy import cautions
from limits.sde.accuracy.gaps import Gap, law_gap, scalar_gap
from limits.sde.equations.structure import has_corners, is_singular, may_chatter, scattered
from limits.sde.equations.terms import Formulas
from limits.sde.integration import Integration
from limits.sde.schemes.field import Field

_FIRST_STEPS = 16
_PILOT = 4096
_MOST_WORK = {True: 4e9, False: 2e8}
"""Replicas × steps × dim for one run, compiled or not: several seconds."""
_MOST_STEPS = {True: 2**17, False: 2**13}
_STABLE_COST = 8
"""Of a step with stable noise, in plain ones."""
_MOST_SAVES = 8
_MOST_LOST = 0.15
_SLOWEST = 0.9
"""The ratio of successive errors that is assumed until a lower one has been seen."""
_FEW, _WAYPOINTS = 64, 18


@dataclass(frozen=True, eq=False)
class CoupledPaths:
    """The same replicas with steps of dt and of 2 dt, each as (replicas, saves, columns).

    The columns are the coordinates, then any functionals, censored at each save.
    """

    dt: float
    fine: Array
    coarse: Array
    gap: float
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


def refine(
    integration: Integration, aim: Aim, source: Source, threads: int | None = None
) -> CoupledPaths:
    """Halve the step until the laws' errors are within the aim, or the work is too much."""
    span = float(integration.saves[-1] - integration.t0)
    if integration.exact or span == 0:
        values = integration.censored(integration.drawn(np.inf, source, threads=threads))
        return CoupledPaths(np.inf, values, values, 0.0)
    dt, pilot = min(span / _FIRST_STEPS, _time_scale(integration)), integration.first(_PILOT)
    most = _most_steps(integration)
    if len(pilot.x0) < len(integration.x0):  # It finds a stable step cheaply.
        rough = Aim(max(4 * aim.accuracy, 0.02), atoms=aim.atoms)
        dt = 2 * _halved(pilot, dt, rough, most, source, threads).dt
    return _halved(integration, dt, aim, most, source, threads)


def longest_step(integration: Integration, accuracy: float, source: Source) -> float:
    """The longest step, up to a quarter of the span, whose halving moves no law by `accuracy`."""
    dt = min(float(integration.saves[-1] - integration.t0) / 4, _time_scale(integration))
    aim = Aim(accuracy, atoms=False)
    return 2 * _halved(integration, dt, aim, _most_steps(integration), source, None).dt


def compared_saves(count: int) -> NDArray[np.int64]:
    """Of so many saves, those at which two steps' laws are compared. The last is always one."""
    return np.unique(np.linspace(count - 1, 0, _MOST_SAVES).round().astype(np.int64))


def unresolved(dt: float, gap: float) -> str:
    return (
        f"The equation's laws had not settled at the shortest affordable step, {dt:.2g}: "
        f"their error may still be {gap:.2g}, in KS or in W₁ over the standard deviation."
    )


def _time_scale(integration: Integration) -> float:
    """A step that shows how the coefficients vary with t. Two grids can both miss a pulse."""
    terms, span = integration.terms, float(integration.saves[-1] - integration.t0)
    watched = (Formulas("functional", (), (each.expr,)) for each in integration.watch.watched)
    timed = [term for term in (*terms, *watched) if terms.uses("t", term, means=False)]
    if not timed:
        return np.inf
    whole = any(term.collective for term in timed)
    # Primes, which no period divides.
    count = 509 if whole else 16_381 if terms.formulas else 4_093
    times, x = integration.t0 + np.arange(count + 1) * (span / count), integration.x0[:_PILOT]
    x = scattered(terms, integration.x0 if whole else x)
    marks = {id(channel.size): channel.marks.dim for channel in terms.channels}
    known, stride = terms.known(integration.t0, x), count
    for term in timed:
        rows = x if whole else np.tile(x[0], (len(times), 1))
        mark = np.ones((len(rows), width)) if (width := marks.get(id(term))) else None
        with np.errstate(all="ignore"):
            if whole:
                values = np.array([term(t, rows, known, mark)[0] for t in times.tolist()])
            else:
                values = term(times[:, None], rows, known, mark)
        for curve in np.nan_to_num(values, posinf=0.0, neginf=0.0).reshape(len(values), -1).T[:64]:
            while stride > 1 and np.ptp(curve) and _lost(curve, stride) > _MOST_LOST:
                stride //= 2
    return stride * span / count


def _lost(curve: Array, stride: int) -> float:
    """The share of a curve's variation that lines through every so many of its points miss."""
    ranks = np.arange(len(curve))
    kept = np.append(ranks[:-1:stride], ranks[-1])
    missed = np.abs(curve - np.interp(ranks, kept, curve[kept])).sum()
    return float(missed / (np.abs(curve - curve.mean()) + 1e-9 * np.abs(curve)).sum())


def _most_steps(integration: Integration) -> float:
    compiled = integration.is_compiled()
    each = integration.terms.dim * (_STABLE_COST if integration.terms.stable else 1)
    work = len(integration.x0) * (each + len(integration.functionals))
    return min(_MOST_WORK[compiled] / work, _MOST_STEPS[compiled])


def _halved(
    integration: Integration,
    dt: float,
    aim: Aim,
    most: float,
    source: Source,
    threads: int | None,
) -> CoupledPaths:
    twins, before = _same_starts(integration.x0) if aim.points else None, 0.0
    while True:
        coarser, grid = integration.grid(dt), integration.grid(dt, 2)
        last = 2 * grid.stops[-1] > most
        try:
            coarse, fine = (
                integration.censored(integration.paths(each, source, cells=cells, threads=threads))
                for each, cells in ((coarser, 2), (grid, 1))
            )
        except DivergenceError as failure:
            if last:
                cause = str(failure).partition(". ")[0]
                raise DivergenceError(
                    f"The equation cannot be simulated, even in steps of {coarser.longest:.2g}. "
                    f"{cause}. Check that it is stable and defined there, or stop sooner."
                ) from None
        else:
            if may_chatter(integration.terms):
                coarse = _with_chatter(integration, fine, coarse, grid.longest)
            gap, boundary_mass = _compared(
                integration, fine, coarse, grid.longest, aim, twins, source
            )
            error = max(gap.whole, boundary_mass if aim.atoms else 0.0)
            if _may_converge_slowly(integration):
                # If each halving moves the law by r times the last, r/(1 − r) of a move remains.
                ratio = min(gap.sure / before, _SLOWEST) if before else _SLOWEST
                error, before = max(error, gap.sure * ratio / (1 - ratio)), gap.sure
            if error <= aim.accuracy or last:
                return CoupledPaths(
                    grid.longest, fine, coarse, min(error, max(gap.whole, 1.0)), boundary_mass
                )
        dt = grid.longest


def _with_chatter(integration: Integration, fine: Array, coarse: Array, h: float) -> Array:
    """Set the coarse paths at least as far from the fine ones as a step overshoots a jump of drift.

    Near such a jump both can come to rest at the same wrong place. Where the drift is smooth, the
    overshoot is of the order h², as the scheme's own error is.
    """
    terms, moved = integration.terms, coarse.copy()
    for i, t in enumerate(integration.saves.tolist()):
        x, other = fine[:, i, : terms.dim], coarse[:, i, : terms.dim]
        with np.errstate(all="ignore"):
            field = Field(terms, terms.known(t, x))
            drift = field.a(t, x)
            overshoot = h * (field.a(t, x + h * drift) - drift)
        is_larger = np.isfinite(overshoot) & (np.abs(overshoot) > np.abs(other - x))
        moved[:, i, : terms.dim] = np.where(is_larger, x + overshoot, other)
    return moved


def _may_converge_slowly(integration: Integration) -> bool:
    """Where the coefficients are smooth, the error at least halves with the step."""
    terms = integration.terms
    rough = not terms.formulas or has_corners(terms) or terms.stable or integration.functionals
    return terms.random and bool(rough or is_singular(terms))


def _compared(
    integration: Integration,
    fine: Array,
    coarse: Array,
    h: float,
    aim: Aim,
    twins: NDArray[np.intp] | None,
    source: Source,
) -> tuple[Gap, float]:
    """The worst gap between the two laws, and the greatest mass of a false atom."""
    dim, gaps, boundary_mass = integration.terms.dim, [], [0.0]
    with np.errstate(all="ignore"):
        ranges = _ranges(integration, h, source)
        for i in compared_saves(fine.shape[1]):
            a, b, t = fine[:, i], coarse[:, i], float(integration.saves[i])
            boundary_mass.append(cautions.boundary_mass(integration, h, t, a[:, :dim]))
            at_atoms = aim.atoms or not boundary_mass[-1]
            gaps.append(law_gap(a[:, :dim], b[:, :dim], integration.x0, twins, ranges, at_atoms))
            for j, size in enumerate(_sizes(integration, a[:, dim:]), dim):
                gaps.append(scalar_gap(a[:, j], b[:, j], size, None, at_atoms))
    return Gap(*np.max(gaps, axis=0).tolist()), max(boundary_mass)


def _sizes(integration: Integration, functionals: Array) -> list[float]:
    """Without noise a functional has no spread. It is held to its size, or its quantity's first."""
    exprs = tuple(each.expr for each in integration.watch.watched)
    if integration.terms.random or not exprs:
        return [0.0] * len(exprs)
    first = Formulas("functionals", (len(exprs),), exprs)(integration.t0, integration.x0, {})
    return np.median(np.maximum(np.abs(functionals), np.abs(first)), axis=0).tolist()


def _ranges(integration: Integration, dt: float, source: Source) -> Array:
    """How far each coordinate of an ODE roams. A cycle may be back at its start at every save."""
    terms, times = integration.terms, np.linspace(integration.t0, integration.saves[-1], _WAYPOINTS)
    if terms.random or terms.collective:
        return np.zeros(integration.x0.shape[1])
    few = replace(integration.first(_FEW), saves=times)
    try:
        paths = few.paths(few.grid(dt), source, cells=1, threads=1)[:, :, : terms.dim]
        return np.median(np.ptp(paths, axis=1), axis=0)
    except DivergenceError:  # The step is too long as yet.
        return np.zeros(integration.x0.shape[1])


def _same_starts(x0: Array) -> NDArray[np.intp]:
    """Pairs of replicas that share a start, as two rows of indices."""
    order = np.argsort(x0[:, 0], kind="stable")
    pairs = np.array([order[:-1], order[1:]])
    return pairs[:, (x0[pairs[0]] == x0[pairs[1]]).all(axis=1)]
