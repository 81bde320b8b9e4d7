"""The Fokker–Planck equation ∂ₜρ = ∂ₓ(D V′ρ) + ½ G ∂ₓ²ρ, whose D and G depend on ρ.

The cells move and stretch with the law's mean and standard deviation, so a point mass, a long
journey and the target are all resolved alike. Mass moves between neighbours at Scharfetter and
Gummel's rates. The modified Patankar form of Heun's method takes the steps: it is of second order,
and keeps the masses positive and their sum at 1 for any step.

The cells reach 300 standard deviations to each side, so no domain has to be chosen. A point mass
starts as a Gaussian of about 10⁻⁶ of the target's width, or less. Differences of V give b, so a
peak of V″ between two cells still counts.
"""

import warnings
from bisect import bisect_right
from collections.abc import Iterator
from itertools import chain, takewhile
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgtsv
from scipy.special import exprel, ndtr

from limitcore.errors import DivergenceError, LimitWarning
from limitcore.inputs import Array
from limitcore.laws import Tabulated
from limitcore.metropolis.target import ProductTarget
from limitcore.starts import StartLaw
from limits.metropolis.dynamics import Dynamics

WANTED_ERROR = 1e-4
"""The KS distance allowed between the solution and the one with cells and steps twice as long."""
_LEVELS = range(2, 7)
_REACH = 300.0  # Standard deviations. By Chebyshev, no law has 1.2 × 10⁻⁵ of its mass beyond.
_CORE = 2.0  # Within this many, the cells are about even.
_MOST_GROWTH = 0.3  # Of the variance in one step.
_MOST_STEPS = 200_000
_KEPT_EVERY = 16
_HUGE = 1e100


class State(NamedTuple):
    t: float
    mass: Array
    centre: float
    variance: float
    """With the centre, it places the cells."""
    step: float
    """The length to try next."""


class Rates(NamedTuple):
    right: Array
    left: Array
    """The flux across each inner edge, per unit of mass in the cell that it leaves."""
    centre: float
    variance: float
    a: float
    b: float
    relaxation: float


class Evolution:
    """The solution at one resolution. Each level halves the cells and the steps."""

    def __init__(
        self, target: ProductTarget, start: float | StartLaw, dynamics: Dynamics, level: int
    ) -> None:
        self._target, self._dynamics = target, dynamics
        self._tolerance = 2e-3 / 4**level
        even = np.linspace(-1, 1, 2**level * 256 + 1)
        points = _CORE * np.sinh(np.arcsinh(_REACH / _CORE) * even)
        self._edges, self._nodes = points[::2], points[1::2]
        self._widths, self._gaps = np.diff(self._edges), np.diff(self._nodes)
        self._kept = [self._first_state(start, level)]

    def _first_state(self, start: float | StartLaw, level: int) -> State:
        if isinstance(start, StartLaw):
            centre, deviation = float(start.law.mean()), float(start.law.std())
            # Sharing each piece of mass between its two nodes keeps an atom in its place.
            between = self._nodes[:-1, None] + self._gaps[:, None] * (np.arange(64) + 0.5) / 64
            below = np.r_[0, start.law.cdf(centre + deviation * between).mean(axis=1), 1]
        else:
            # A point is a narrow Gaussian. Its width falls with the level, so its error is seen.
            centre, below = start, ndtr(self._edges)
            deviation = max(0.01 * self._target.law.spread / 16**level, 1e-9 * abs(start))
        return State(0.0, np.maximum(np.diff(below), 0), centre, deviation**2, np.inf)

    def _slopes(self, state: State) -> tuple[Array, Array, float]:
        """V′ at the inner edges and at the nodes, and b."""
        target, scale = self._target, state.variance**0.5
        x = state.centre + scale * self._nodes
        values = target(x)
        rounding = 1e-16 * abs(values[len(x) // 2]) / (scale**2 * self._gaps.min())
        if scale < 1e-3 * target.law.spread or not rounding * target.law.spread**2 < 1e-6:
            slope = _finite(target.derivatives(x)[0])
            b = float(state.mass @ _finite(target.curvature(x)))
            return (slope[1:] + slope[:-1]) / 2, slope, b
        # Differences see a peak of V″ that is narrower than a cell, where its values would not.
        across = _finite(np.diff(values) / (scale * self._gaps))
        bends = np.diff(across) / (scale * self._widths[1:-1])
        slope = np.interp(self._nodes, self._edges[1:-1], across)
        return across, slope, float(state.mass[1:-1] @ bends)

    def rates(self, state: State) -> Rates:
        y, mass, scale = self._nodes, state.mass, state.variance**0.5
        across, slope, b = self._slopes(state)
        steepness = slope**2
        if not self._dynamics.has_usual_a:
            steepness = _finite(self._dynamics.steepness(state.centre + scale * y))
        a, pull = float(mass @ steepness), float(mass @ slope)
        d, g, _ = self._dynamics(state.t, a, b)
        offset, spread = float(mass @ y), float(mass @ y**2)
        diffusion = max(g / (2 * state.variance), 1e-200)
        # The cells follow the mean and the variance, and are drawn back if they stray from them.
        shift = -d * pull / scale + diffusion * offset
        stretch = diffusion * spread - d * float(mass @ (y * (slope - pull))) / scale
        flow = -d / scale * across - shift - stretch * self._edges[1:-1]
        mixing = diffusion / self._gaps
        mixing = mixing / exprel(np.abs(flow) / mixing)
        return Rates(
            (mixing + np.maximum(flow, 0)) / self._widths[:-1],
            (mixing - np.minimum(flow, 0)) / self._widths[1:],
            shift * scale,
            2 * stretch * state.variance,
            a,
            b,
            max(2 * abs(stretch) / _MOST_GROWTH, diffusion, d * abs(b), 1e-12),
        )

    def _step(self, state: State, now: Rates, h: float) -> tuple[State, float]:
        """The state after a step, and its distance from the first-order one."""
        t, mass, centre, variance, _ = state
        moved = _implicit(mass, h * now.right, h * now.left)
        guess = State(t + h, moved, centre + h * now.centre, variance + h * now.variance, h)
        then, share = self.rates(guess), mass / np.maximum(moved, 1e-300)
        mass = _implicit(
            mass,
            h / 2 * (now.right * share[:-1] + then.right),
            h / 2 * (now.left * share[1:] + then.left),
        )
        centre += h / 2 * (now.centre + then.centre)
        variance += h / 2 * (now.variance + then.variance)
        gaps = (
            np.abs(np.cumsum(mass - moved)).max(),
            abs(centre - guess.centre) / guess.variance**0.5,
            abs(variance / guess.variance - 1) / 4,
        )
        error = float(np.max(gaps)) / self._tolerance
        factor = min(max(0.85 / (error + 1e-9) ** 0.5, 0.1), 2.0) if error < np.inf else 0.1
        return State(t + h, mass, centre, variance, h * factor), error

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

    def law(self, state: State) -> Tabulated:
        return Tabulated(state.centre + state.variance**0.5 * self._edges, state.mass)

    def moments(self, state: State) -> tuple[float, float]:
        """a and b."""
        with np.errstate(all="ignore"):
            rates = self.rates(state)
        return rates.a, rates.b


class FokkerPlanck:
    """Refines the solution until two levels agree. Their gap is the law's stated error."""

    def __init__(self, target: ProductTarget, start: float | StartLaw, dynamics: Dynamics) -> None:
        self._levels = [Evolution(target, start, dynamics, level) for level in _LEVELS]

    def _refine(self, t: float) -> tuple[Evolution, State, Tabulated]:
        coarse = None
        for level in self._levels:
            law = level.law(state := level.at(t))
            if coarse is not None:
                law.compare_with(coarse)
                if law.error <= WANTED_ERROR:
                    break
            coarse = law
        if law.error > 20 * WANTED_ERROR:
            warnings.warn(
                f"The limit's law at t = {t:g} is only good to {law.error:.1g} in KS: the "
                "potential or the start has details that the finest cells do not resolve.",
                LimitWarning,
                stacklevel=2,
            )
        return level, state, law

    def solve(self, t: float) -> tuple[Tabulated, float, float]:
        """The law at time t, with a and b."""
        level, state, law = self._refine(t)
        return law, *level.moments(state)

    def history(self, t: float) -> list[list[float]]:
        """Rows of the time, a and b, up to t."""
        level, last, _ = self._refine(t)
        states = chain(takewhile(lambda state: state.t < t, level.states()), [last])
        return [[state.t, *level.moments(state)] for state in states]


def _implicit(mass: Array, right: Array, left: Array) -> Array:
    """An M-matrix whose columns sum to 1: elimination needs no pivots, and keeps the signs."""
    diagonal = np.ones(len(mass))
    diagonal[:-1] += right
    diagonal[1:] += left
    moved: Array = dgtsv(-right, diagonal, -left, mass, True, True, True)[3]
    moved[np.abs(moved) < 1e-150] = 0  # Subnormal numbers are slow.
    return moved


def _finite(values: Array) -> Array:
    """Far out, where there is no mass, a formula can overflow. The nearest value stands in."""
    good = np.abs(values) < _HUGE
    if good.all() or not good.any():
        return values
    return np.interp(np.arange(len(values)), np.flatnonzero(good), values[good])


def _failure(t: float) -> DivergenceError:
    return DivergenceError(
        f"The Fokker–Planck solver cannot get past t = {t:.4g}: the law changes too fast there. "
        "Start nearer the target, or check that the potential is finite and smooth."
    )
