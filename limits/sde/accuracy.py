"""Choose the time step from the accuracy that a law needs."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from limitcore.engine.streams import Source
from limitcore.errors import DivergenceError
from limitcore.inputs import Array
from limitcore.laws import SimulatedVector, principal_axes, sorted_atoms
from limits.sde.integration import Integration
from limits.sde.structure import scattered

_FIRST_STEPS = 16
_PILOT = 4096
_MOST_WORK = {True: 4e9, False: 2e8}
"""Replicas × steps × dim for one run, compiled or not: several seconds."""
_MOST_STEPS = {True: 2**17, False: 2**13}
_MOST_SAVES = 8
_MOST_DIRECTIONS = 8
_MOST_LOST = 0.15
_FEWEST_TWINS = 1000
_FEW, _WAYPOINTS = 64, 18


@dataclass(frozen=True, eq=False)
class CoupledPaths:
    """The same replicas with steps of dt and of 2 dt, each as (replicas, saves, dim)."""

    dt: float
    fine: Array
    coarse: Array
    gap: float
    """The distance between their laws, in the worst save and direction."""

    def law(self, save: int, less: Array | float = 0.0) -> SimulatedVector:
        return SimulatedVector(self.fine[:, save] - less, coarse=self.coarse[:, save] - less)


def refine(
    integration: Integration,
    accuracy: float,
    source: Source,
    threads: int | None = None,
    *,
    points: bool = False,
) -> CoupledPaths:
    """Halve the step until that moves no law by more than `accuracy`, or the work is too much.

    With `points`, a direction in which the start decides the path is solved only as well as a check
    of it needs, and not to the spread of the starts.
    """
    span = float(integration.saves[-1] - integration.t0)
    if integration.exact or span == 0:
        values = integration.paths(integration.grid(np.inf), source, threads=threads)
        return CoupledPaths(np.inf, values, values, 0.0)
    dt, pilot = min(span / _FIRST_STEPS, _time_scale(integration)), integration.first(_PILOT)
    most = _most_steps(integration)
    if len(pilot.x0) < len(integration.x0):  # It finds a stable step cheaply.
        dt = 2 * _halved(pilot, dt, max(4 * accuracy, 0.02), most, source, threads).dt
    return _halved(integration, dt, accuracy, most, source, threads, points)


def longest_step(integration: Integration, accuracy: float, source: Source) -> float:
    """The longest step, up to a quarter of the span, whose halving moves no law by `accuracy`."""
    dt = min(float(integration.saves[-1] - integration.t0) / 4, _time_scale(integration))
    return 2 * _halved(integration, dt, accuracy, _most_steps(integration), source, None).dt


def compared_saves(count: int) -> NDArray[np.int64]:
    """Of so many saves, those at which two steps' laws are compared. The last is always one."""
    return np.unique(np.linspace(count - 1, 0, _MOST_SAVES).round().astype(np.int64))


def unresolved(dt: float, gap: float) -> str:
    return (
        f"The equation's laws had not settled at the shortest affordable step, {dt:.2g}: "
        f"doubling it moves them by {gap:.2g}. An interval against them is that much wider."
    )


def _time_scale(integration: Integration) -> float:
    """A step that shows how the coefficients vary with t. Two grids can both miss a pulse."""
    terms, span = integration.terms, float(integration.saves[-1] - integration.t0)
    timed = [term for term in terms if terms.uses("t", term, means=False)]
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
    return min(_MOST_WORK[compiled] / integration.x0.size, _MOST_STEPS[compiled])


def _halved(
    integration: Integration,
    dt: float,
    accuracy: float,
    most: float,
    source: Source,
    threads: int | None,
    points: bool = False,
) -> CoupledPaths:
    twins = _same_starts(integration.x0) if points else None
    while True:
        coarser, grid = integration.grid(dt), integration.grid(dt, 2)
        last = 2 * grid.stops[-1] > most
        try:
            coarse = integration.paths(coarser, source, cells=2, threads=threads)
            fine = integration.paths(grid, source, cells=1, threads=threads)
        except DivergenceError as error:
            if last:
                cause = str(error).partition(". ")[0]
                raise DivergenceError(
                    f"The equation cannot be simulated, even in steps of {coarser.longest:.2g}. "
                    f"{cause}. Check that it is stable and defined there, or stop sooner."
                ) from None
        else:
            with np.errstate(all="ignore"):
                about = integration.x0, twins, _ranges(integration, grid.longest, source)
                saves = compared_saves(fine.shape[1])
                gap = max(law_gap(fine[:, i], coarse[:, i], *about) for i in saves)
            if gap <= accuracy or last:
                return CoupledPaths(grid.longest, fine, coarse, gap)
        dt = grid.longest


def _ranges(integration: Integration, dt: float, source: Source) -> Array:
    """How far each coordinate of an ODE roams. A cycle may be back at its start at every save."""
    terms, times = integration.terms, np.linspace(integration.t0, integration.saves[-1], _WAYPOINTS)
    if terms.noises or terms.channels or terms.collective:
        return np.zeros(integration.x0.shape[1])
    few = replace(integration.first(_FEW), saves=times)
    try:
        return np.median(
            np.ptp(few.paths(few.grid(dt), source, cells=1, threads=1), axis=1), axis=0
        )
    except DivergenceError:  # The step is too long as yet.
        return np.zeros(integration.x0.shape[1])


def _same_starts(x0: Array) -> NDArray[np.intp]:
    """Pairs of replicas that share a start, as two rows of indices."""
    order = np.argsort(x0[:, 0], kind="stable")
    pairs = np.array([order[:-1], order[1:]])
    return pairs[:, (x0[pairs[0]] == x0[pairs[1]]).all(axis=1)]


def law_gap(
    a: Array,
    b: Array,
    origin: Array,
    twins: NDArray[np.intp] | None = None,
    ranges: Array | float = 0.0,
) -> float:
    """KS, or W₁ over the spread if that is more, along the coordinates and the principal axes."""
    if not np.isfinite(np.square(a).sum() + np.square(b).sum()):
        return np.inf
    directions = np.eye(a.shape[1])[:, :_MOST_DIRECTIONS]
    if a.shape[1] > 1:
        axes = principal_axes(np.cov(a.T), np.inf)[1]
        directions = np.hstack([directions, axes[:, :_MOST_DIRECTIONS]])

    def travel(d: Array) -> float:
        return float(max(np.median(np.abs(a @ d - origin @ d)), np.linalg.norm(ranges * d)))

    return max(_scalar_gap(a @ d, b @ d, travel(d), twins) for d in directions.T)


def _scalar_gap(a: Array, b: Array, travel: float, twins: NDArray[np.intp] | None) -> float:
    # A coordinate without noise has only the distance that it went for a scale.
    floor = 1e-2 * travel
    if (
        twins is not None
        and twins.shape[1] >= _FEWEST_TWINS
        and np.allclose(a[twins[0]], a[twins[1]], 1e-12, 0)
    ):
        return float(np.abs(a - b).mean() / max(a.std(), 25 * floor, 1e-300))
    a, b, cut = np.sort(a), np.sort(b), len(a) // 2000
    core = slice(cut, len(a) - cut)  # Heavy tails would leave W₁ to a few draws.
    spread = a[core].std()
    w1 = np.abs(a - b)[core].mean() / max(spread, floor, 1e-300)
    if spread <= floor or sorted_atoms(a):
        return float(w1)
    ranks = np.searchsorted(b, a[::16]) - np.arange(0, len(a), 16)
    return float(max(w1, np.abs(ranks).max() / len(a)))
