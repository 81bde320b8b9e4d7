"""An equation's coefficients as a scheme calls them, on arrays of replicas or of symbols."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from limitcore.errors import InputError
from limitcore.expressions.evaluation import enclosure
from limitcore.expressions.graph import Expression
from limitcore.expressions.intervals import Interval
from limitcore.formulas.calculus import derivatives_along
from limitcore.inputs import Array
from limits.sde.clock.switches import within
from limits.sde.equations.callables import Function, Known, Time
from limits.sde.equations.marks import Quantiles
from limits.sde.equations.terms import Formulas, Term, Terms, columns_of

_WITHIN = 1e-7
_NUDGE = 1e-5
"""A central difference along a noise moves as far as that noise does in a time 10⁻¹⁰."""


def times(b: Array, w: Array) -> Array:
    """b dW, for a diagonal b of shape (replicas, dim) or a matrix (replicas, dim, noises)."""
    if b.ndim == 2:
        return b * w
    if b.shape[2] == 1:
        return b[:, :, 0] * w
    if not (isinstance(b, np.ndarray) and b.shape[2]):
        parts = (b[:, :, j] * w[:, j : j + 1] for j in range(b.shape[2]))
        return sum(parts, np.zeros(b.shape[:2]))
    return w @ b[0].T if len(b) == 1 else np.einsum("rij,rj->ri", b, w)


def each_noise(t: Time) -> Time:
    """A time, or a column of them, as a factor of an array (replicas, dim, noises)."""
    return t if isinstance(t, float | int) else t[:, :, None]


def summed(parts: Array) -> Array:
    """Over the noises, unless they are those of a diagonal b."""
    if parts.ndim == 2 or parts.shape[2] == 1:
        return parts.reshape(parts.shape[:2])
    return parts.sum(axis=2) if parts.shape[2] else np.zeros(parts.shape[:2])


def by_noise(b: Array, *draws: Array) -> Iterator[tuple[int | None, list[Array]]]:
    """For each noise j: j, then b's column and the draws' columns. A diagonal b goes as one."""
    if b.ndim == 2:
        yield None, [b, *draws]
    else:
        for j in range(b.shape[2]):
            yield j, [b[:, :, j], *(each[:, j : j + 1] for each in draws)]


@dataclass(frozen=True, eq=False)
class Field:
    terms: Terms
    known: Known
    stratonovich: bool = False
    """Whether the scheme converges to Stratonovich's integral. The drift is converted to suit."""
    among: tuple[Array, NDArray[np.intp]] | None = None
    """If only some replicas are stepped: the states of all, and which rows these are."""
    places: dict[Quantiles, int] = field(default_factory=dict)
    window: tuple[Time, Time] | None = None
    """The times are held within it."""
    whole_step: tuple[float, float] | None = None
    """The window of the step of which jumps have left only a piece."""
    matrices: Any = None
    """An exponential scheme's, for the length of the step."""
    follows_means: bool = False
    """Whether `a` takes the means of the states that it is given, and not those of `known`."""
    start: tuple[Time, Array, dict[str, Array]] | None = None
    """The step's first time and states, with the coefficients that have been computed there."""

    def during(self, t: Time, h: Time, x: Array | None = None) -> "Field":
        """For one step, whose ends must not see what a coefficient switches from or to.

        With its first states, the coefficients there are computed only once.
        """
        found = object.__new__(type(self))  # `replace` would take as long as a small step.
        vars(found).update(
            vars(self),
            window=within(t, h) if self.terms.timed else None,
            start=None if x is None else (t, x, {}),
        )
        return found

    def a(self, t: Time, x: Array) -> Array:
        """Itô's drift is Stratonovich's plus ½ Σⱼ (bⱼ · ∇) bⱼ."""
        terms, drift = self.terms, self._once(self.terms.drift, t, x)
        same_calculus = terms.stratonovich == self.stratonovich
        if same_calculus or not terms.uses("x", terms.diffusion, means=False):
            return drift
        half = np.full((1, terms.noises), 0.5 if terms.stratonovich else -0.5)
        return drift + sum(b * w for _, (b, w) in by_noise(self.milstein_term(t, x), half))

    def b(self, t: Time, x: Array, column: int | None = None) -> Array:
        value = self._once(self.terms.diffusion, t, x)
        return value if column is None else value[:, :, column]

    def columns(self, t: Time, x: Array, moves: Array) -> Array:
        """Each column of b, where x is after that column of `moves`. A diagonal b goes as one."""
        if moves.ndim == 2:
            return self.b(t, x + moves)
        found = np.empty_like(x, shape=(*x.shape, moves.shape[2]))
        for j in range(found.shape[2]):
            if len(self.terms.diffusion.shape) == 2:
                found[:, :, j] = self.b(t, x + moves[:, :, j], j)
            else:
                found[:, :, j] = self.b(t, x + moves[:, :, j]) * np.eye(x.shape[1])[j]
        return found

    def additive_b(self, t: Time, x: Array) -> Array:
        """For a scheme that is wrong unless b is free of x. A callable may only have seemed so."""
        value = self.b(t, x)
        seems = isinstance(self.terms.diffusion, Function) and not np.ndim(t)
        if seems and np.isfinite(value).all() and (value != value[:1]).any():
            raise InputError(
                f"At time {t:.6g} the diffusion depends on x, and this solver needs additive "
                'noise. Use solver="srk" or "euler".'
            )
        return value

    def milstein_term(self, t: Time, x: Array) -> Array:
        """(bⱼ · ∇) bⱼ for each noise j, in the shape of b."""
        diffusion, x = self.terms.diffusion, self._off_the_bounds(x)
        if isinstance(diffusion, Formulas) and not diffusion.function:
            return self.value(_milstein_term(diffusion), t, x)
        b, nudge = self.b(t, x), _NUDGE * self._signs(x)
        columns = []
        for j in range(b.shape[-1]):
            along = b[:, :, j] if b.ndim == 3 else b * (np.arange(b.shape[1]) == j)
            change = self.b(t, x + nudge * along) - self.b(t, x - nudge * along)
            columns.append((change.T / (2 * np.ravel(nudge))).T[..., j])
        return np.stack(columns, axis=-1)

    def stable_scale(self, t: Time, x: Array) -> Array:
        assert self.terms.stable is not None
        return self.value(self.terms.stable.scale, t, x)

    def slopes(self, t: Time, x: Array, a: Array) -> list[Array]:
        """∂a/∂xⱼ for each j, by forward differences from the drift a at x."""
        nudges = 1e-7 * (np.abs(x) + 0.01) * self._signs(x)
        return [
            (self.a(t, x + nudges * unit) - a) * (1 / nudges[:, j : j + 1])
            for j, unit in enumerate(np.eye(self.terms.dim))
        ]

    def rates(self, t: Time, x: Array) -> tuple[Array, Array]:
        """The sum of the channels' rates, and the least of them, each as a column."""
        each = self._rates(t, x)
        return sum(each[1:], each[0]), reduce(np.minimum, each)

    def ceiling(self, x: Array) -> Array:
        """A column that the total rate does not exceed in the window, if the state stays at x."""
        assert self.window is not None
        values = {f"x[{i}]": column for i, column in enumerate(self.terms.inside(x).T)}
        known = {**self.known, **values, "t": Interval(*map(np.ravel, self.window))}
        highs = (enclosure(rate.exprs[0], known).high for rate in self.terms.rates)
        return sum(highs, np.zeros(len(x)))[:, None]

    def jumped(
        self, t: Time, x: Array, choice: float | Array, scores: Array, *, thinned: bool = False
    ) -> Array:
        """After a jump of the channel that the uniform `choice` picks. With no rate, none does.

        If jumps are proposed at the `ceiling`, none does for the share that the rates fall short.
        """
        each, result, inside = self._rates(t, x), x, self.terms.inside(x)
        below = list(accumulate(each))
        threshold = choice * (self.ceiling(x) if thinned else below[-1])
        for i, channel in reversed(list(enumerate(self.terms.channels))):
            size = self.value(channel.size, t, x, channel.marks(scores, self.places))
            result = np.where(threshold < below[i], inside + size, result)
        return result

    def _off_the_bounds(self, x: Array) -> Array:
        """On a bound, b b′ is often 0 × ∞, and its limit from within is what counts."""
        if not self.terms.bounded:
            return x
        columns = []
        for column, lower, upper in zip(x.T, *self.terms.domain.ends, strict=True):
            if np.isfinite(lower):
                above = lower + _WITHIN * (1 + abs(lower))
                column = np.where(np.less(lower, column), column, above)
            if np.isfinite(upper):
                below = upper - _WITHIN * (1 + abs(upper))
                column = np.where(np.less(column, upper), column, below)
            columns.append(column)
        return np.stack(columns, axis=1)

    def _rates(self, t: Time, x: Array) -> list[Array]:
        return [self.value(rate, t, x)[:, None] for rate in self.terms.rates]

    def _signs(self, x: Array) -> float | NDArray[np.floating]:
        """Nudges in alternate directions leave a callable's means over the replicas as they are."""
        return 1.0 if self.terms.formulas else (1.0 - np.arange(len(x)) % 2 * 2)[:, None]

    def held(self, t: Time) -> Time:
        if self.window is None:
            return t
        if isinstance(t, float) and isinstance(self.window[0], float):
            return min(max(t, self.window[0]), float(self.window[1]))
        return np.minimum(np.maximum(t, self.window[0]), self.window[1])

    def _once(self, term: Term, t: Time, x: Array) -> Array:
        if self.start is None or t is not self.start[0] or x is not self.start[1]:
            return self.value(term, t, x)
        if term.name not in (values := self.start[2]):
            values[term.name] = self.value(term, t, x)
        return values[term.name]

    def value(self, term: Term, t: Time, x: Array, mark: Array | None = None) -> Array:
        t = self.held(t)
        if self.follows_means and not np.ndim(t):
            return term(t, self.terms.inside(x), self.terms.known(float(t), x), mark)
        if self.whole_step and isinstance(term, Function):
            found = term.within(self.whole_step, np.asarray(t), self.terms.inside(x))
            if found is not None:
                return found
        if self.among is None or not term.collective:
            return term(t, self.terms.inside(x), self.known, mark)
        everyone, rows = self.among[0].copy(), self.among[1]
        everyone[rows] = x
        if mark is not None:
            marks = np.tile(mark[0], (len(everyone), 1))
            marks[rows], mark = mark, marks
        value = term(t, self.terms.inside(everyone), self.known, mark)
        return value if len(value) == 1 else value[rows]


@lru_cache(maxsize=16)
def _milstein_term(diffusion: Formulas) -> Formulas:
    names = [f"x[{i}]" for i in range(diffusion.shape[0])]
    slopes = [derivatives_along(column, names) for column in columns_of(diffusion)]
    exprs: list[Expression] = [expr for row in zip(*slopes, strict=True) for expr in row]
    if len(diffusion.shape) == 1:
        exprs = exprs[:: len(names) + 1]
    return Formulas(diffusion.name, diffusion.shape, tuple(exprs))
