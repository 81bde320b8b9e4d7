"""Follow the moment recursion to n = 10¹⁵: step by step at first, then in strides in log n.

Once the start is past, the moments are smooth in log n. A stride asks the polynomial through a new
point and the last four to obey the recursion at the new point, as in the BDF methods for stiff
equations. It solves the recursion itself, and not a differential equation that is close to it.

Any unstable steps are taken one by one, and then 1,024 more for a small problem, or as few as 48
for a large one. The error of a stride is held to 10⁻⁶ of the root mean square for an exact
forecast, and to 10⁻⁴ otherwise. If projections come at a fixed interval, a whole round counts as
one step.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from limitcore.errors import DivergenceError
from limitcore.inputs import Array
from limits.projected.recursion import Recursion, Step, transposed

State = tuple[Array, ...]
"""A mean and a covariance. Or one matrix, whose columns follow the mean's recursion without g."""

_POINTS, _SHORTEST_STRIDE = 5, 8
FEWEST_STEPS = _POINTS * _SHORTEST_STRIDE + 8
_POINTS_IF_TURNING, _TURNING = 3, 2.0
"""Where Im λ exceeds this many times Re λ, only the method of order 2 is stable at any stride."""
_GROWTH = 1.25
"""Strides that grow faster make the method unstable."""
_MOST_STRIDES, _MOST_ITERATIONS = 20_000, 60


@dataclass(frozen=True)
class Integrator:
    recursion: Recursion
    single_until: int
    """Steps up to this one, or rounds for a fixed interval, are taken one by one."""
    tolerance: float
    """The error allowed in a stride, relative to the root mean square of u or of v."""
    longest: float = 0.4
    """The longest stride in log n."""
    adaptive: bool = True

    def follow(self, state: State, first: int, saves: Sequence[int]) -> Iterator[State]:
        """The state at each of the increasing steps, from the state at the step `first`."""
        period = self.recursion.period
        aligned = first + -first % period
        yield from (self._within_round(state, first, n) for n in saves if n < aligned)
        if later := [n for n in saves if n >= aligned]:
            state = self._within_round(state, first, aligned)
            rounds = self._rounds(state, aligned // period, [n // period for n in later])
            for n, found in zip(later, rounds, strict=True):
                yield self._within_round(found, n - n % period, n)

    def _pushed(self, state: State) -> bool:
        return len(state) > 1 or self.recursion.slope is not None

    def _stepped(self, step: Step, state: State) -> State:
        m, *covs = state
        moved = m + step.mean_change(m, pushed=self._pushed(state))
        return moved, *(_symmetric(cov + step.cov_change(cov, m)) for cov in covs)

    def _within_round(self, state: State, first: int, last: int) -> State:
        if first == last:
            return state
        ends = last % self.recursion.period == 0
        return self._stepped(self.recursion.stretch(first, last - first, projected=ends), state)

    def _rounds(self, state: State, k: int, saves: Sequence[int]) -> Iterator[State]:
        switch = max(self.single_until, k + FEWEST_STEPS)
        values = self.recursion.model.eigenvalues
        turning = (np.abs(values.imag) > _TURNING * np.abs(values.real)).any()
        past: deque[tuple[float, State]] = deque(maxlen=_POINTS_IF_TURNING if turning else _POINTS)
        floor = 1e-24 * np.sum(state[0] ** 2, axis=(-2, -1), keepdims=True) + 1e-280
        strides = self._strides(past, floor, switch)

        def place(n: int) -> float:
            """log n, from the switch on. Near 10¹⁵, log n itself cannot tell two steps apart."""
            return float(np.log1p((n - switch) / switch))

        for save in saves:
            while k < min(save, switch):
                k += 1
                state = self._stepped(self.recursion.step(k), state)
                if (switch - k) % _SHORTEST_STRIDE == 0:
                    past.append((place(k), state))
            while save > switch and past[-1][0] < place(save):
                next(strides)
            yield state if save <= switch else _polynomial(past, place(save))

    def _strides(
        self, past: deque[tuple[float, State]], floor: Array, origin: int
    ) -> Iterator[None]:
        """Each adds a point to `past`."""
        stride = past[-1][0] - past[-2][0]
        for _ in range(_MOST_STRIDES):
            shortest = np.log1p(_SHORTEST_STRIDE / (origin * np.exp(past[-1][0])))
            stride = max(min(stride, self.longest), shortest)
            state, error = self._stride(past, past[-1][0] + stride, floor, origin)
            if not self.adaptive or not np.isfinite(error):
                error = 0.0
            if error <= 2 * self.tolerance or stride <= shortest:
                past.append((past[-1][0] + stride, state))
                yield
            stride *= np.clip(0.9 * (self.tolerance / (error + 1e-300)) ** 0.2, 0.4, _GROWTH)
        raise DivergenceError(
            f"The forecast does not settle after step {origin * np.exp(past[-1][0]):.3g}: the "
            "steps are close to unstable. Lower eta0, or raise offset."
        )

    def _stride(
        self, past: deque[tuple[float, State]], at: float, floor: Array, origin: int
    ) -> tuple[State, float]:
        """The state at log(n/origin) = `at`, and its estimated error."""
        known, n = list(past)[1:], origin * np.exp(at)
        guess, step = _polynomial(past, at), self.recursion.step(n + 1)
        # One step later the polynomial has changed by Σ weight × (known − new).
        weights = _lagrange(np.array([*(s - at for s, _ in known), 0.0]), np.log1p(1 / n))[:-1]
        own, sizes = -weights.sum(), self._sizes(step, past[-1][1], floor)
        state: list[Array] = []
        errors = []
        # ProxSkip's h has a slow mode, in which a small residual hides a large error.
        enough = self.tolerance / (1e6 if self.recursion.groups[2] and self.adaptive else 30)
        linear: Callable[[Array], Array]
        for i, first in enumerate(guess):
            if i == 0:
                change = step.mean_change(first, pushed=self._pushed(guess))
                decay = step.mean_decay()
                linear, scale = lambda m: step.mean_change(m, pushed=False), sizes
            else:
                change, decay = step.cov_change(first, state[0]), step.cov_decay()
                linear, scale = step.cov_change, sizes * transposed(sizes)
            change -= own * first + sum(w * y[i] for w, (_, y) in zip(weights, known, strict=True))
            fix = _solve(linear, own, change, decay, scale, enough)
            found = first + scale * fix
            state.append(_symmetric(found) if i else found)
            errors.append(np.sqrt(_dot(fix, fix).max()) / 10)
        return tuple(state), max(errors)

    def _sizes(self, step: Step, state: State, floor: Array) -> Array:
        """For each coordinate, the root mean square of its group, with one step's added."""
        squares = np.sum(state[0] ** 2, axis=-1, keepdims=True)
        if len(state) == 1:
            moved = _dot(step.push, step.push) * self._pushed(state)
            return np.sqrt(squares.sum() + moved + floor) + 0 * squares
        squares += np.abs(np.diagonal(state[1], axis1=-2, axis2=-1))[..., None]
        parts = np.split(squares, np.cumsum(self.recursion.groups[:2]), axis=-2)
        totals = np.concatenate([part.sum(axis=-2, keepdims=True) for part in parts], axis=-2)
        moved = _dot(step.push, step.push) + _dot(step.noise, np.eye(self.recursion.dim))
        moved = moved + step.diagonal.max(axis=-2, keepdims=True) ** 2 * totals[..., :1, :]
        return np.repeat(np.sqrt(totals + moved + floor), self.recursion.groups, axis=-2)


def _symmetric(cov: Array) -> Array:
    """The recursion holds for a symmetric matrix, and can magnify the rounding in a skew part."""
    return (cov + transposed(cov)) / 2


def _lagrange(nodes: Array, at: float) -> Array:
    same = np.eye(len(nodes), dtype=bool)
    return np.where(same, 1.0, (at - nodes) / (nodes[:, None] - nodes + same)).prod(axis=1)


def _polynomial(past: Sequence[tuple[float, State]], at: float) -> State:
    weights = _lagrange(np.array([s - at for s, _ in past]), 0.0)
    parts = zip(*(state for _, state in past), strict=True)
    return tuple(reduce(np.add, map(np.multiply, weights, part)) for part in parts)


def _dot(a: Array, b: Array) -> Array:
    return np.einsum("...ij,...ij->...", a, b)[..., None, None]


def _solve(
    linear: Callable[[Array], Array],
    own: float,
    b: Array,
    decay: Array,
    scale: Array,
    enough: float,
) -> Array:
    """x/scale for (own − linear) x = b, by generalised conjugate residuals.

    SciPy's solvers take one system at a time, and the planner needs many.
    """
    weight = 1 / ((own + decay) * scale)
    residual, found = b * weight, np.zeros_like(b)
    earlier: list[tuple[Array, Array]] = []
    while _dot(residual, residual).max() > enough**2 and len(earlier) < _MOST_ITERATIONS:
        direction, x = residual, scale * residual
        image = (own * x - linear(x)) * weight
        for old_direction, old_image in earlier:
            overlap = _dot(image, old_image)
            direction, image = direction - overlap * old_direction, image - overlap * old_image
        length = np.sqrt(_dot(image, image)) + 1e-150
        earlier.append((direction / length, image / length))
        share = _dot(residual, earlier[-1][1])
        found, residual = found + share * earlier[-1][0], residual - share * earlier[-1][1]
    # What is left counts as error, so a solve that fails shortens the stride.
    return found + residual
