"""How slowly gradient noise that is far from normal lets u approach its Gaussian limit.

In the linear model, uₙ − x* = −Σₖ ηₖ exp(−H (tₙ − tₖ)) ξₖ, where t is the clock Σ η and ξₖ is the
noise of step k. Only about 1/(ηλ) of those terms count. A row that carries much of the variance,
but is seldom drawn in so many steps, keeps the sum from being normal.

The sum's distance from a normal law comes from the characteristic function of one term, since Berry
and Esseen's bound far overstates it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from compare.distances.sums import Gap, Terms, gap_from_normal, size_needed
from compare.measures import Tolerance
from compare.verdicts import thresholds
from compare.verdicts.theory import Delay
from limitcore import inputs
from limitcore.inputs import Array
from limitcore.moment_gaps import LEADING_AXES, directions
from limitcore.schedule import Schedule, clock_between
from limits.projected.linearisation import Linearisation, linearise
from limits.projected.regimes import LPSALimit

_ROWS, _AGES, _PROBES = 2048, 32, 16
_OLDEST = 6.0
"""In relaxation times. Older noise has e⁻¹² of the variance."""
_HEAVY_KURTOSIS = 20.0
"""Decides only the wording. A row's gradient under Gaussian features and errors has 6 or more."""


@dataclass(frozen=True, eq=False)
class NoiseSum:
    """One checked quantity, as a sum of the noise of all earlier steps."""

    schedule: Schedule
    edges: Array
    """Of intervals of age, on the clock."""
    ages: Sequence[Terms]
    """For each interval, what one step of size 1 adds."""
    rank: int = 0
    """If not 0, the terms are lengths, and the quantity is the radius in so many dimensions."""

    def terms(self, n: float) -> Terms:
        """At step n, scaled so that their sum has variance 1."""
        steps = np.geomspace(1, n, 512)
        backwards = clock_between(self.schedule, np.ceil(steps), n)[::-1]
        edges = np.minimum(self.edges, float(self.schedule.clock(n)))
        middles = (edges[1:] + edges[:-1]) / 2
        etas = self.schedule.step_size(np.interp(middles, backwards, steps[::-1]))
        parts = list(zip(self.ages, etas, np.diff(edges) / etas, strict=True))
        values = np.concatenate([each.values * eta for each, eta, _ in parts])
        counts = np.concatenate([each.counts * taken for each, _, taken in parts])
        return Terms(values / (np.sqrt(counts @ values**2) or 1.0), counts)

    def gap(self, n: float) -> Gap:
        terms = self.terms(n)
        if not terms.moment(2):
            return Gap(0.0, 0.0)
        if not self.rank:
            return gap_from_normal(terms)
        # The squared radius is the sum of the squared lengths, plus cross terms of variance 2 rank.
        squares = Terms(terms.values**2 * np.sqrt(self.rank / 2), terms.counts)
        return gap_from_normal(squares, normal_variance=1.0)


def slow_approach(
    truth: LPSALimit,
    direction: Array | None,
    sizes: Sequence[float],
    lag: float,
    tolerance: Tolerance,
) -> Delay | None:
    """Give the gap of u at these sizes: along one direction, or along all and over a lag.

    None if the noise leaves no gap that matters.
    """
    if truth.u_process is None or truth.u_power != 0.5 or not truth.u.var().any():
        return None
    local, (deviations, axes) = linearise(truth.problem), truth.u.principal
    whitening = axes / deviations
    if (rank := len(deviations)) > _PROBES:
        whitening = whitening @ np.random.default_rng(0).choice([-1.0, 1.0], (rank, _PROBES))
    ways = np.array([*directions(truth.u).values()] if direction is None else [direction]).T
    if (rows := _rows(local, np.hstack([whitening, ways / _spreads(truth, ways)]))) is None:
        return None
    noise, counts = rows
    shift = 0.5 / truth.schedule.eta0 if truth.schedule.alpha == 1 else 0.0
    oldest = _OLDEST / (local.curvatures[0] - shift)
    edges = np.append(0.0, np.geomspace(0.05 / local.curvatures[-1], oldest, _AGES))
    edges = np.union1d(edges, lag)
    ages = (edges[1:] + edges[:-1]) / 2

    def total(values: Sequence[Array], rank: int = 0) -> NoiseSum:
        return NoiseSum(truth.schedule, edges, [Terms(x, counts).merged() for x in values], rank)

    left = [noise @ local.weights(ways, age) for age in ages]
    sums = [total([x[:, j] for x in left]) for j in range(ways.shape[1])]
    if direction is None and rank > 1:
        lengths = [np.linalg.norm(noise @ local.weights(whitening, age), axis=1) for age in ages]
        sums.append(total(lengths, rank))
    if direction is None and lag:
        moves = [
            x - noise @ local.weights(ways, age - lag) if age > lag else x
            for x, age in zip(left, ages, strict=True)
        ]
        sums += [total([x[:, j] for x in moves]) for j in range(min(rank, LEADING_AXES))]
    return _delay(sums, _cause(noise @ ways, counts), sizes, tolerance)


def _spreads(truth: LPSALimit, ways: Array) -> Array:
    deviations, axes = truth.u.principal
    spreads = np.linalg.norm(ways.T @ axes * deviations, axis=1)
    return np.where(spreads > 0, spreads, np.inf)


def _rows(local: Linearisation, columns: Array) -> tuple[Array, Array] | None:
    """A few thousand values of a step's noise, with their counts. None if it is Gaussian.

    Each is kept with a chance in proportion to its share of the variance along the columns, so the
    rare large ones are all there.
    """
    columns = local.axes @ (local.axes.T @ columns)
    variances = np.sum(columns * (local.noise_cov @ columns), axis=0)
    columns = columns[:, variances > 0] / np.sqrt(variances[variances > 0])
    kept, passed = [], 0.5
    for values, count in local.problem.noise_terms(local.optimum) if columns.size else ():
        chances = np.minimum(_ROWS * count * np.mean((values @ columns) ** 2, axis=1), 1.0)
        # Systematic sampling: a row is kept whenever the running total passes a whole number.
        totals = passed + np.cumsum(chances)
        chosen = np.diff(np.floor(totals), prepend=np.floor(passed)) > 0
        kept.append((values[chosen], count / chances[chosen]))
        passed = totals[-1]
    if not kept:
        return None
    return np.vstack([values for values, _ in kept]), np.concatenate([count for _, count in kept])


def _cause(along: Array, counts: Array) -> str:
    """By the moments of one step's noise, in the checked direction where its tail is heaviest."""
    steps = [Terms(x / np.sqrt(counts @ x**2), counts) for x in along.T if x.any()]
    if not steps:
        return "the gradient noise is far from normal"
    step = max(steps, key=lambda each: each.moment(4))
    what = (
        "the gradient noise is dominated by rare rows or draws"
        if step.moment(4) > _HEAVY_KURTOSIS
        else "too few steps count yet for their noise to add up to a normal law"
    )
    return f"{what} (one step has {step.shape})"


def _delay(
    sums: Sequence[NoiseSum], cause: str, sizes: Sequence[float], tolerance: Tolerance
) -> Delay | None:
    @cache
    def gap(size: float) -> Gap:
        return Gap(*np.max([each.gap(round(size)) for each in sums], axis=0).tolist())

    def shortfall(size: float) -> float:
        return gap(size).over(tolerance) / thresholds.COMPUTED_SHARE

    last = sizes[-1]
    if thresholds.PREDICTION_MARGIN * gap(last).over(tolerance) <= 1:
        return None
    return Delay(
        cause=f"{cause}, which alone leaves a gap of up to {gap(last).w1:.2g} in W₁",
        gaps=tuple(max(gap(size)) for size in sizes),
        closes_at=size_needed(shortfall, last, inputs.LARGEST_SIZE),
        remedy="A larger batch would shorten that.",
    )
