"""The exponential form of Heun's scheme, for a drift L x + N(t, x) whose linear part is stiff.

The linear part and its noise are integrated exactly, so a fast mode keeps its variance however long
the step is. N is taken to be linear in time over a step, as Cox and Matthews (2002) take it.

A slow coordinate may depend on a fast Ornstein–Uhlenbeck one in any way. For up to four independent
fast coordinates, the part of that dependence that is at most quadratic is averaged over each step,
with its right variance. The rest is sampled at the steps' ends, which adds a variance that falls
with `dt`.

Long steps are taken only where they keep the law. Otherwise the steps resolve the fast time scale,
and the cost grows with the stiffness. That is so if:

- the stiff part is not linear, or its noise varies;
- the equation has jumps, stable noise, walls, bounds, means or functionals;
- a slow coordinate reads other fast modes in a way that is not linear, and they oscillate or its
  own noise would not hide the variance that sampling adds;
- a fast coordinate with little noise follows a function of a noisy one that is not linear. Long
  steps leave out its random lag, so they are taken only once that is under 0.4% of the slow noise.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from limitcore.inputs import Array
from limits.sde.equations.callables import Time
from limits.sde.schemes.averaging import Averages, FastCoordinate, Weights, fast_coordinates
from limits.sde.schemes.classical import SOLVERS, Draws, Solver
from limits.sde.schemes.field import Field, times
from limits.sde.schemes.linear_part import LinearPart, stiff_linear_part
from limits.sde.schemes.trials import Trials

_STEPS = 100
"""In a usual run, by which an error that falls with the step is judged."""
_ADDED, _LOST = 0.05, 0.005
"""The shares of a variance that sampling may add, and that leaving out a lag may lose."""
_LONGEST_LAG = 3e4
"""A run of so many fast times has a lag of 0.4% of the slow coordinates' noise."""
_UNDAMPED = 4.0
"""A fast mode that turns through so many radians while it relaxes may alias."""


class Matrices(NamedTuple):
    """All that a step of one length needs. A matrix that is diagonal is held as a vector."""

    linear: NDArray[Any]
    first: NDArray[Any]
    """It weighs the drift at the step's start."""
    second: NDArray[Any]
    """It weighs the change of N over the step."""
    carried: NDArray[Any]
    """What L adds to b ΔW: the mean of the exact noise given ΔW, less that."""
    rest: NDArray[Any]
    """A root of the covariance that the exact noise has beside its mean given ΔW."""
    spreads: NDArray[Any]
    """The exact noise's standard deviations."""
    rate: NDArray[Any]
    """The spectral radius of L."""
    weights: NDArray[Any]
    """The `Weights` of each fast coordinate."""


def applied(matrix: Array, v: Array) -> Array:
    """Multiply each row of v by a matrix, or by a diagonal one that is held as a vector."""
    return v * matrix if matrix.ndim == 1 else v @ matrix.T


@dataclass(frozen=True, eq=False)
class Exponential:
    part: LinearPart
    fast: list[FastCoordinate]

    @property
    def solver(self) -> Solver:
        draws = Draws(noises=len(self.fast), normals=len(self.driven))
        layout = [each.tolist() for each in (*self.pattern, self.part.stiff)]
        key = (layout, [each.coordinate for each in self.fast])
        return Solver("exponential", SOLVERS["heun"].orders, self, _draws=draws, _key=key)

    @cached_property
    def driven(self) -> NDArray[np.intp]:
        """The coordinates that the linear part's noise reaches."""
        return np.flatnonzero(self.part.reaches[:, self.part.noise.any(axis=1)].any(axis=1))

    @cached_property
    def _whole_pattern(self) -> Matrices:
        part = self.part
        carried = part.reaches @ (part.noise != 0)
        shared = (carried @ carried.T).astype(float)
        while ((linked := shared @ shared > 0) != (shared > 0)).any():
            shared = linked.astype(float)
        return Matrices(
            linear=part.matrix != 0,
            first=part.reaches,
            second=part.reaches,
            carried=carried,
            rest=linked[:, self.driven],
            spreads=np.ones(len(carried), bool),
            rate=np.ones(1, bool),
            weights=np.ones((len(self.fast), len(Weights._fields)), bool),
        )

    @cached_property
    def pattern(self) -> Matrices:
        """Where the matrices of any step may have an entry."""
        return self._compact(self._whole_pattern)

    def _compact(self, whole: Matrices) -> Matrices:
        def compact(matrix: Array, pattern: Array) -> Array:
            is_square = pattern.shape == (len(self.part.matrix),) * 2
            is_diagonal = is_square and pattern.sum() == pattern.trace()
            return (matrix * pattern).diagonal() if is_diagonal else matrix * pattern

        return Matrices(*map(compact, whole, self._whole_pattern))._replace(weights=whole.weights)

    @cached_property
    def _matrices(self) -> dict[float, Matrices]:
        return {}

    def over(self, h: float) -> Matrices:
        if h not in self._matrices:
            self._matrices[h] = self._compact(self._computed(h))
        return self._matrices[h]

    def _computed(self, h: float) -> Matrices:
        part = self.part
        integrals = part.over(h)
        mean = integrals.first @ part.noise / h
        spreads = np.sqrt(integrals.covariance.diagonal())
        # The symmetric root, of the correlations, gives steps of two lengths nearly the same noise.
        sizes = np.maximum(spreads, 1e-150)
        rest = (integrals.covariance - h * mean @ mean.T) / np.outer(sizes, sizes)
        values, vectors = np.linalg.eigh(rest)
        root = (vectors * np.sqrt(np.where(values > 1e-13, values, 0.0))) @ vectors.T
        weights = [each.weights(h) for each in self.fast]
        return Matrices(
            linear=part.matrix,
            first=integrals.first,
            second=integrals.ramp / h,
            carried=mean - part.noise,
            rest=(spreads[:, None] * root)[:, self.driven],
            spreads=spreads,
            rate=np.array([part.rate]),
            weights=np.reshape(weights, (-1, len(Weights._fields))),
        )

    def __call__(self, f: Field, t: Time, h: Time, x: Array, w: Array, normals: Array) -> Array:
        m: Matrices = f.matrices
        w, more = w[:, : f.terms.noises], w[:, f.terms.noises :]
        a = f.a(t, x)
        noise = times(f.b(t, x), w)
        ahead = x + applied(m.first, a) + noise
        if len(self.driven):
            ahead = ahead + applied(m.carried, w) + applied(m.rest, normals)
        averages = [
            Averages.drawn(
                each.coordinate,
                Weights(*m.weights[j]),
                h,
                ends=(x, ahead),
                noise=noise[:, [each.coordinate]],
                w=more[:, [j]],
            )
            for j, each in enumerate(self.fast)
        ]
        if averages:
            correction = self._averaged(f, t, x, averages)
            a = a + correction
            ahead = ahead + applied(m.first, correction)
        later = f.a(t + h, ahead) + self._averaged(f, t + h, ahead, averages)
        return ahead + applied(m.second, later - a - applied(m.linear, ahead - x))

    def _averaged(self, f: Field, t: Time, x: Array, averages: list[Averages]) -> Any:
        """Give what averaging over the fast coordinates adds to the slow ones' drift."""
        total: Any = 0.0
        for each in averages:
            unit = (np.arange(x.shape[1]) == each.coordinate)[None] * 1.0
            correction = each.correction(f, t, x, slopes=applied(f.matrices.linear, unit))
            total = total + np.where(self.part.stiff, 0.0, correction)
        return total


def exponential_scheme(trials: Trials, least_rate: float, span: float) -> Exponential | None:
    """Make the scheme, if there is a stiff linear part and long steps will keep the law."""
    if (part := stiff_linear_part(trials, least_rate)) is None:
        return None
    fast = fast_coordinates(trials.terms, part, float(trials.times[0]))
    variances = part.over(span / _STEPS).covariance.diagonal()
    sampled = part.stiff.copy()
    sampled[[each.coordinate for each in fast]] = False
    is_unsafe = _is_sampled_badly(part, sampled, variances, span) or _loses_a_lag(
        part, variances, span
    )
    return None if is_unsafe else Exponential(part, fast)


def _is_sampled_badly(
    part: LinearPart, sampled: NDArray[np.bool_], variances: Array, span: float
) -> bool:
    """Whether a slow coordinate reads a fast one whose values at the steps' ends will not do."""
    slow = ~part.stiff
    read = part.rest[np.ix_(slow, sampled)] * part.nonlinear[np.ix_(slow, sampled)]
    if not read.any():
        return False
    rates = np.linalg.eigvals(part.matrix[np.ix_(sampled, sampled)])
    added = np.square(read) @ variances[sampled] * span / _STEPS
    aliases = (np.abs(rates.imag) > _UNDAMPED * np.abs(rates.real)).any()
    return bool(aliases or (added > _ADDED * part.variances[slow]).any())


def _loses_a_lag(part: LinearPart, variances: Array, span: float) -> bool:
    """A fast coordinate that follows a function of a noisy slow one lags behind it, at random.

    The scheme leaves that out. It will do if the fast one's own noise hides the lag, or if the lag
    is tiny and no slow coordinate magnifies it.
    """
    stiff, slow = part.stiff, ~part.stiff
    lags = np.square(part.rest[np.ix_(stiff, slow)]) @ part.variances[slow] / (2 * part.rate**3)
    if (lags <= _LOST * variances[stiff]).all():
        return False
    magnified = part.rest[np.ix_(slow, stiff)].max(initial=0.0) ** 2 * span > part.rate
    return bool(magnified or part.rate * span < _LONGEST_LAG)
