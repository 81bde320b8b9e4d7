"""The Fokker–Planck equation ∂ₜρ = ∂ₓ(D V′ρ) + ½ G ∂ₓ²ρ, whose D and G depend on ρ.

The cells move and stretch with the law's mean and standard deviation, so a point mass, a long
journey and the target are all resolved alike. Mass moves between neighbours at Scharfetter and
Gummel's rates. The modified Patankar form of Heun's method takes the steps: it is of second order,
and keeps the masses positive and their sum at 1 for any step.

The cells reach 300 standard deviations to each side, so no domain has to be chosen. A point mass
starts as a Gaussian of about 10⁻⁶ of the target's width, or less. Differences of V give b, so a
peak of V″ between two cells still counts. A heavy-tailed start has `far_tails` beside its cells.

Each of a few scales s has a row of cells for the law of u = x/s. That solves the same equation with
D/s² and G/s², and the rows share a and b.
"""

import warnings
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain, takewhile
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgtsv
from scipy.special import exprel, ndtr

from limitcore.adapters import Inverted
from limitcore.errors import DivergenceError, LimitWarning
from limitcore.inputs import Array
from limitcore.laws import Tabulated
from limitcore.metropolis.target import ProductTarget, Start
from limitcore.starts import StartLaw
from limits.metropolis.dynamics import Dynamics
from limits.metropolis.far_tails import FarTail, Function, far_tails

WANTED_ERROR = 1e-4
"""The KS distance allowed between the solution and the one with cells and steps twice as long."""
_LEVELS = range(2, 7)
_REACH = 300.0  # Standard deviations. By Chebyshev, no law has 1.2 × 10⁻⁵ of its mass beyond.
_CORE = 2.0  # Within this many, the cells are about even.
_MOST_GROWTH = 0.3  # Of the variance in one step.
_MOST_STEPS = 200_000
_KEPT_EVERY = 16
_LEAST_SHARE = 1e-3
_MOST_SCALES = 128
_HUGE = 1e100


class State(NamedTuple):
    t: float
    mass: Array
    """As (scales, cells). Each row sums to 1."""
    centre: Array
    variance: Array
    """With the centre, it places each row's cells."""
    step: float
    """The length to try next."""
    drifted: float = 0.0
    """∫D dt."""


class Rates(NamedTuple):
    right: Array
    left: Array
    """The flux across each inner edge, per unit of mass in the cell that it leaves."""
    centre: Array
    variance: Array
    a: float
    b: float
    drift: float
    relaxation: float
    """Of the slowest row. A step is no longer than its reciprocal."""
    damping: Array
    """The share of its own pace at which each row's cells move."""


class Part(NamedTuple):
    """The law of the coordinates that have one scale, and their share of all."""

    scale: float
    weight: float
    law: Tabulated


class SolvedLaw(Tabulated):
    """The mixture of its `parts`. Its moments count the far tails, which have no cells."""

    def __init__(self, parts: Sequence[Part], far_moments: tuple[float, float]) -> None:
        """`far_moments` are what those tails add to E x and to E x²."""
        self.parts, self._far_moments = parts, far_moments
        laws = [part.law for part in parts]
        if len(laws) == 1:
            super().__init__(laws[0].edges, laws[0].masses)
            return
        edges = np.unique(np.concatenate([law.edges for law in laws]))
        below = sum(part.weight * part.law.cdf(edges) for part in parts)
        super().__init__(edges, np.maximum(np.diff(below), 0))

    def mean(self) -> float:
        return super().mean() + self._far_moments[0]

    def var(self) -> float:
        first, second = self._far_moments
        # The table's own variance is about the whole mean, which is `first` from its own.
        return super().var() + second - 2 * self.mean() * first


class Evolution:
    """The solution at one resolution. Each level halves the cells and the steps.

    `count` is the number of scales. By default it is enough for a law that is near the target.
    """

    def __init__(
        self, target: ProductTarget, x0: Start, dynamics: Dynamics, level: int, count: int = 0
    ) -> None:
        self._target, self._dynamics = target, dynamics
        self._steepness, self._spread = dynamics.steepness, target.unit_law.spread
        self._tolerance = 2e-3 / 4**level
        self._scales, self._weights = target.scaling.nodes(count or target.node_count)
        self._paces = self._scales**-2
        self._shares = self._weights * (1 + self._paces / (self._weights @ self._paces)) / 2
        self._tails: list[FarTail] = []
        start, factors = target.unit_start(x0, self._scales)
        if isinstance(start, StartLaw):
            self._tails = far_tails(target, start, factors, self._steepness)
            self._kept = [self._from_a_law(start, factors, level)]
        else:
            self._kept = [self._from_a_point(start, factors, level)]

    def _lay_cells(self, level: int, middle: float, core: float, reach: float) -> None:
        """The cells are about even within `core` of the `middle`, and widen beyond."""
        even = np.linspace(-1, 1, 2**level * 256 + 1)
        points = middle + core * np.sinh(np.arcsinh(reach / core) * even)
        self._edges, self._nodes = points[::2], points[1::2]
        self._widths, self._gaps = np.diff(self._edges), np.diff(self._nodes)
        self._upper_shares = ((self._nodes - self._edges[:-1]) / self._widths)[1:-1]

    def _from_a_point(self, x0: float, factors: Array, level: int) -> State:
        """A point is a narrow Gaussian. Its width falls with the level, so its error is seen."""
        self._lay_cells(level, 0.0, _CORE, _REACH)
        deviation = max(0.01 * self._spread / factors.max() / 16**level, 1e-9 * abs(x0))
        mass = np.tile(np.diff(ndtr(self._edges)), (len(factors), 1))
        return State(0.0, mass, x0 * factors, (deviation * factors) ** 2, np.inf)

    def _from_a_law(self, start: StartLaw, factors: Array, level: int) -> State:
        cuts = {tail.outward: tail.cut for tail in self._tails}
        low, high = cuts.get(-1.0, -np.inf), cuts.get(1.0, np.inf)
        lower, median, upper = start.law.ppf([0.25, 0.5, 0.75])
        centre = median + start.quadrature.mean(lambda x: x.clip(low, high) - median)
        deviation = start.quadrature.mean(lambda x: (x.clip(low, high) - centre) ** 2) ** 0.5
        # Heavy tails make the deviation far larger than the bulk, which needs the fine cells.
        bulk = max(upper - lower, self._spread / factors.max())
        self._lay_cells(
            level,
            middle=(median - centre) / deviation,
            core=_CORE * min(bulk / deviation, 1.0),
            reach=max([_REACH, *(2 * abs(cut - centre) / deviation for cut in cuts.values())]),
        )
        # Sharing each piece of mass between its two nodes keeps an atom in its place.
        between = self._nodes[:-1, None] + self._gaps[:, None] * (np.arange(64) + 0.5) / 64
        x = centre + deviation * between
        # A distribution function that SciPy finds by quadrature is too slow for so many points.
        cdf = start.law.table.cdf if isinstance(start.law, Inverted) else start.law.cdf
        levels = np.where(x < low, 0.0, np.where(x < high, cdf(x), 1.0))
        mass = np.maximum(np.diff(np.r_[0, levels.mean(axis=1), 1]), 0)
        masses = np.tile(mass, (len(factors), 1))
        return State(0.0, masses, centre * factors, (deviation * factors) ** 2, np.inf)

    def _slopes(self, u: Array, mass: Array, scale: Array) -> tuple[Array, Array, Array]:
        """Give each row's V′ at the inner edges and at the nodes, and its mean of V″."""
        values = self._target(u)
        # Differences see a peak of V″ that is narrower than a cell, where its values would not.
        across = _finite(np.diff(values) / (scale[:, None] * self._gaps))
        rises = np.diff(across)
        bend = _sums(mass[:, 1:-1], rises / self._widths[1:-1]) / scale
        inner = across[:, :-1] + self._upper_shares * rises
        slope = np.concatenate([across[:, :1], inner, across[:, -1:]], axis=1)
        rounding = 1e-16 * np.abs(values[:, u.shape[1] // 2]) / (scale**2 * self._gaps.min())
        # On very narrow cells, differences are rounding error.
        narrow = (scale < 1e-3 * self._spread) | ~(rounding * self._spread**2 < 1e-6)
        if narrow.any():
            slope[narrow] = exact = _finite(self._target.slope(u[narrow]))
            across[narrow] = (exact[:, 1:] + exact[:, :-1]) / 2
            bend[narrow] = _sums(mass[narrow], _finite(self._target.curvature(u[narrow])))
        return across, slope, bend

    def _far(self, function: Function, state: State) -> Array:
        """Give what the far tails add to each row's mean of a function of u."""
        durations = state.drifted * self._paces
        return sum((tail.excess(function, durations) for tail in self._tails), 0 * durations)

    def rates(self, state: State, damping: Array | None = None) -> Rates:
        """The second stage of a step is given the `damping` of the first."""
        y, mass, scale = self._nodes, state.mass, state.variance**0.5
        u = state.centre[:, None] + scale[:, None] * y
        across, slope, bend = self._slopes(u, mass, scale)
        steepness = slope**2 if self._dynamics.has_usual_a else _finite(self._steepness(u))
        steepness = _sums(mass, steepness) + self._far(self._steepness, state)
        a = float(
            self._weights @ (steepness / self._scales**self._dynamics.proposal.steepness_order)
        )
        b = float(self._weights @ (bend * self._paces))
        d, g, _ = self._dynamics(state.t, a, b)
        drift = d * self._paces / scale
        diffusion = np.maximum(g / 2 * self._paces / state.variance, 1e-200)
        # The cells follow the mean and the variance, and are drawn back if they stray from them.
        pull, offset = _sums(mass, slope), mass @ y
        shift = diffusion * offset - drift * pull
        stretch = diffusion * (mass @ y**2) - drift * (_sums(mass * y, slope) - offset * pull)
        growth = np.abs(stretch) * (2 / _MOST_GROWTH)
        relaxations = np.maximum(np.maximum(growth, diffusion), d * self._paces * np.abs(bend))
        slowest = max(float(relaxations.min()), 1e-12)
        if damping is None:
            # A small scale settles within a step. Its cells then move less, so as not to overshoot.
            damping = 1 / np.maximum(relaxations * min(state.step, 1 / slowest), 1.0)
        shift, stretch = damping * shift, damping * stretch
        flow = -drift[:, None] * across - shift[:, None] - stretch[:, None] * self._edges[1:-1]
        mixing = diffusion[:, None] / self._gaps
        mixing = mixing / exprel(np.abs(flow) / mixing)
        return Rates(
            right=(mixing + np.maximum(flow, 0)) / self._widths[:-1],
            left=(mixing - np.minimum(flow, 0)) / self._widths[1:],
            centre=shift * scale,
            variance=2 * stretch * state.variance,
            a=a,
            b=b,
            drift=d,
            relaxation=slowest,
            damping=damping,
        )

    def _step(self, state: State, now: Rates, h: float) -> tuple[State, float]:
        """The state after a step, and its distance from the first-order one."""
        guess = State(
            t=state.t + h,
            mass=_implicit(state.mass, h * now.right, h * now.left),
            centre=state.centre + h * now.centre,
            variance=state.variance + h * now.variance,
            step=h,
            drifted=state.drifted + h * now.drift,
        )
        then, share = self.rates(guess, now.damping), state.mass / np.maximum(guess.mass, 1e-300)
        mass = _implicit(
            state.mass,
            h / 2 * (now.right * share[:, :-1] + then.right),
            h / 2 * (now.left * share[:, 1:] + then.left),
        )
        centre = state.centre + h / 2 * (now.centre + then.centre)
        variance = state.variance + h / 2 * (now.variance + then.variance)
        drifted = state.drifted + h / 2 * (now.drift + then.drift)
        gaps = (
            np.abs(np.cumsum(mass - guess.mass, axis=1)).max(axis=1),
            np.abs(centre - guess.centre) / guess.variance**0.5,
            np.abs(variance / guess.variance - 1) / 4,
        )
        # A row counts by its share of the law and of b, but none may stray far.
        worst = np.max(gaps, axis=0)
        error = float(max(self._shares @ worst, _LEAST_SHARE * worst.max())) / self._tolerance
        factor = min(max(0.85 / (error + 1e-9) ** 0.5, 0.1), 2.0) if error < np.inf else 0.1
        return State(guess.t, mass, centre, variance, h * factor, drifted), error

    def states(self, state: State | None = None) -> Iterator[State]:
        """Every step from a state on. The steps do not depend on which times are asked for."""
        state = state or self._kept[0]
        while True:
            yield state
            with np.errstate(all="ignore"):
                now = self.rates(state)
                h = min(state.step, 1 / now.relaxation, self._dynamics.stride(state.t))
                for _ in range(60):
                    after, error = self._step(state, now, h)
                    if error <= 1:
                        break
                    h = after.step
                else:
                    raise _failure(state.t)
            state = after

    def at(self, t: float) -> State:
        index = bisect_right(self._kept, t, key=lambda state: state.t) - 1
        before = self._kept[index]
        for count, state in enumerate(self.states(before), index * _KEPT_EVERY):
            if count == len(self._kept) * _KEPT_EVERY:
                self._kept.append(state)
            if count > _MOST_STEPS:
                raise _failure(state.t)
            if state.t > t:
                break
            before = state
        with np.errstate(all="ignore"):
            return self._step(before, self.rates(before), t - before.t)[0]

    def law(self, state: State) -> SolvedLaw:
        """Give the law of x."""
        u = state.centre[:, None] + state.variance[:, None] ** 0.5 * self._edges
        rows = zip(self._scales, self._weights, u, state.mass, strict=True)
        parts = [Part(s, weight, Tabulated(s * edges, mass)) for s, weight, edges, mass in rows]
        first = self._weights @ (self._scales * self._far(np.positive, state))
        second = self._weights @ (self._scales**2 * self._far(np.square, state))
        return SolvedLaw(parts, (float(first), float(second)))

    def moments(self, state: State) -> tuple[float, float]:
        """a and b."""
        with np.errstate(all="ignore"):
            rates = self.rates(state)
        return rates.a, rates.b


class FokkerPlanck:
    """Refines the solution until two levels agree. Their gap is the law's stated error."""

    def __init__(self, target: ProductTarget, x0: Start, dynamics: Dynamics) -> None:
        self._target, self._x0, self._dynamics = target, x0, dynamics
        self._evolutions: dict[tuple[int, int], Evolution] = {}

    def _solution(self, t: float, level: int, count: int) -> tuple[Evolution, State, SolvedLaw]:
        if (level, count) not in self._evolutions:
            model = self._target, self._x0, self._dynamics
            self._evolutions[level, count] = Evolution(*model, level, count)
        evolution = self._evolutions[level, count]
        state = evolution.at(t)
        return evolution, state, evolution.law(state)

    def _enough_scales(self, t: float) -> tuple[int, float, float]:
        """Double the scales until that moves the law little. Give its gaps in KS and W₁ too."""
        count = self._target.node_count
        while not self._target.scaling.are_exactly(count):
            few, more = (self._solution(t, _LEVELS[0], n)[2] for n in (count, 2 * count))
            few.compare_with(more)
            if few.error <= WANTED_ERROR or count >= _MOST_SCALES:
                return count, few.error, few.area_error
            count *= 2
        return count, 0.0, 0.0

    def _refine(self, t: float) -> tuple[Evolution, State, SolvedLaw]:
        count, error, area_error = self._enough_scales(t)
        coarse = None
        for level in _LEVELS:
            evolution, state, law = self._solution(t, level, count)
            if coarse is not None:
                law.compare_with(coarse)
                if law.error <= max(WANTED_ERROR, error):
                    break
            coarse = law
        law.error += error
        law.area_error += area_error
        if law.error > 20 * WANTED_ERROR:
            warnings.warn(
                f"The limit's law at t = {t:g} is only good to {law.error:.1g} in KS: the "
                "potential, the scales or the start have details that the solver does not resolve.",
                LimitWarning,
                stacklevel=2,
            )
        return evolution, state, law

    def solve(self, t: float) -> tuple[SolvedLaw, float, float]:
        """The law at time t, with a and b."""
        level, state, law = self._refine(t)
        return law, *level.moments(state)

    def first_curvature(self) -> float:
        """Give b at time 0. The cells see a narrow peak of V″ that quantiles could miss."""
        evolution = Evolution(self._target, self._x0, self._dynamics, _LEVELS[-1])
        return evolution.moments(next(evolution.states()))[1]

    def history(self, t: float) -> list[list[float]]:
        """Rows of the time, a and b, up to t."""
        level, last, _ = self._refine(t)
        states = chain(takewhile(lambda state: state.t < t, level.states()), [last])
        return [[state.t, *level.moments(state)] for state in states]


def _sums(masses: Array, values: Array) -> Array:
    sums: Array = np.einsum("ij,ij->i", masses, values)
    return sums


def _implicit(mass: Array, right: Array, left: Array) -> Array:
    """An M-matrix whose columns sum to 1: elimination needs no pivots, and keeps the signs.

    The rows are laid end to end, with no flux from one to the next.
    """
    lower, upper = np.zeros((2, *mass.shape))
    lower[:, :-1] = -right
    upper[:, 1:] = -left
    diagonal = (1 - lower - upper).ravel()
    moved: Array = dgtsv(lower.ravel()[:-1], diagonal, upper.ravel()[1:], mass.ravel(), 1, 1, 1)[3]
    moved[np.abs(moved) < 1e-150] = 0  # Subnormal numbers are slow.
    return moved.reshape(mass.shape)


def _finite(rows: Array) -> Array:
    """Far out, where there is no mass, a formula can overflow. The nearest value stands in."""
    good = np.abs(rows) < _HUGE
    if good.all():
        return rows
    places = np.arange(rows.shape[1])
    return np.array(
        [
            np.interp(places, places[usable], row[usable]) if usable.any() else row
            for row, usable in zip(rows, good, strict=True)
        ]
    )


def _failure(t: float) -> DivergenceError:
    return DivergenceError(
        f"The Fokker–Planck solver cannot get past t = {t:.4g}: the law changes too fast there. "
        "Start nearer the target, or check that the potential is finite and smooth."
    )
