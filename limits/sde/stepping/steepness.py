"""How steep the equation is where a replica stands, which decides whether its step is halved.

A step of length h is short enough if h times the local rate, the spectral radius of the drift's
Jacobian, is below a small share. All functions here give squares, which need no roots. The state
before the step decides nearly always, so the choice does not bias the noise (Fang and Giles, 2020).
"""

from collections.abc import Callable, Iterator
from functools import lru_cache, reduce

import numpy as np

from limitcore.inputs import Array
from limitcore.recording.records import HIGH
from limits.sde.bridges.bridge import further
from limits.sde.equations.callables import Time
from limits.sde.equations.terms import Terms, variances
from limits.sde.schemes.classical import euler
from limits.sde.schemes.exponential import Exponential, Matrices, applied
from limits.sde.schemes.field import Field
from limits.sde.stepping import between
from limits.sde.stepping.control import Control
from limits.sde.stepping.slopes import Derived, derived

SHARE = 0.1
"""Of the local time scale: the longest step, unless a finer one is needed for an accuracy."""
LANDING = 4.0
"""Where a step lands, the drift may be steeper by this factor."""
_ACROSS_A_POLE = 100.0
"""A step that crosses a pole of the drift must be shorter by this factor."""
_NUDGE, _BESIDE_A_ROOT = 1e-7, 1e-4
"""In the size of x: for a difference or beside a pole, and beside a root of the drift."""
_ASKED = 64
_SHORT_ROW = 12

Slope = Callable[[Array], Array]
"""A matrix, as the function that multiplies each replica's vector by it."""


def squared_rate(f: Field, t: Time, x: Array, scale: float, enough: Time = 0.0) -> Array:
    """Give a column. A square below `enough` need not be accurate. `scale` is x's least unit."""
    found = derived(f.terms)
    if found is None or f.follows_means:
        return squared_radius(f, t, x, scale, enough)
    if not found.is_singular:
        return f.value(found.squared_rate, t, x)
    # A root is infinitely steep at one point, which harms no scheme, and a path may rest there. Of
    # two points beside x, at most one is that point.
    hair = (
        (_NUDGE if found.poles.exprs else _BESIDE_A_ROOT) * scale * np.linspace(1, 2, f.terms.dim)
    )
    lower, upper = f.terms.domain.ends
    sides = [x + hair, x - hair]
    if f.terms.bounded:
        sides = [np.clip(side, lower + hair, upper - hair) for side in sides]
    above, below = (f.value(found.squared_rate, t, side) for side in sides)
    return np.where(np.less(below, above), below, above)


def of_a_step(f: Field, t: Time, h: Time, x: Array, w: Array, y: Array, control: Control) -> Array:
    """Give (h · rate)² for a step from x to y, as a column. Only its side of the limit is sure."""
    scale, limit = control.scale, control.limit
    landing = euler(f, t, h, x, w, None)
    square = squared_rate(f, t, x, scale, enough=limit / (h * h)) * (h * h)
    if (found := derived(f.terms)) is None or f.follows_means:
        on_the_way = _of_a_function(f, t, h, x, landing, y, scale, limit)
    elif control.narrow_drift:
        there = squared_rate(f, t + h, landing, scale) * (h * h)
        on_the_way = further(HIGH, there, between.of_the_drift(f, found, t, h, x, landing, scale))
    else:
        on_the_way = _of_formulas(f, found, t, h, x, landing, y, scale)
    square = further(HIGH, on_the_way * (1 / LANDING**2), square)
    if control.narrow_rates:
        square = further(HIGH, square, between.of_the_rates(f, t, h, x, landing))
    return square


def _of_formulas(
    f: Field, found: Derived, t: Time, h: Time, x: Array, landing: Array, y: Array, scale: float
) -> Array:
    """Give (h · rate)² where a step lands, or more if it crosses a pole on its way there."""
    square = squared_rate(f, t + h, landing, scale) * (h * h)
    if not found.poles.exprs:
        return square
    before = f.value(found.poles, t, x)
    sides = np.hstack([before * f.value(found.poles, t + h, end) for end in (landing, y)])
    crosses = np.less_equal(sides, 0.0).any(axis=1, keepdims=True)
    # A path may have to reach a pole that is on a wall. Any other holds it off, however near it is.
    if f.terms.domain.walls.any():
        here = squared_rate(f, t, x, scale)
    else:
        here = f.value(found.squared_rate, t, x)
    across = np.where(crosses, here * (h * h * (LANDING * _ACROSS_A_POLE) ** 2), 0.0)
    return further(HIGH, square, across)


def _of_a_function(
    f: Field, t: Time, h: Time, x: Array, landing: Array, y: Array, scale: float, limit: float
) -> Array:
    """A scheme ends far from Euler's predictor only if the drift has changed much on the way."""
    may_be_steep = ~(_size(y - landing) <= limit**0.5 * _size(landing - x))
    if not may_be_steep.any():
        return np.zeros((len(x), 1))
    there = squared_rate(f, t + h, landing, scale, enough=limit / (h * h)) * (h * h)
    # The drift may also have jumped. That shows against the move of a coordinate that has noise.
    changes = (f.a(t, landing) - f.a(t, x)) * h * (variances(f.b(t, x)) > 0)
    jumped = np.square(_size(changes / between.move_sizes(f, t, h, x, scale)))
    return np.where(may_be_steep, further(HIGH, there, jumped), 0.0)


def of_an_exponential_step(
    scheme: Exponential, f: Field, t: Time, h: Time, x: Array, scale: float
) -> Array:
    """Give what stands for (h · rate)² when only the rest of the drift, N, limits the step."""
    m: Matrices = f.matrices
    a = f.a(t, x)

    def change_of_n(move: Array) -> Array:
        return f.a(t, x + move) - a - applied(m.linear, move)

    def slope(v: Array) -> Array:
        return applied(m.first, change_of_n(v * nudges)) / nudges

    nudges = _NUDGE * (np.abs(x) + scale)
    growths = _growths(slope, _first_vector(x.shape[1]))
    next(growths)
    # A fast mode that follows a slow one, and acts back on it, makes this radius fall like √h.
    square = np.square(next(growths) * next(growths) / SHARE)
    if not len(scheme.driven):
        return square
    # If N passes a fast mode's noise on to a fast mode, all long steps make the same error. No
    # halving would show it, so it is held below a quarter of the share's square.
    typical = applied(m.rest, np.sign(_first_vector(len(scheme.driven))))
    change = change_of_n(typical)
    error = applied(m.second, change) - applied(m.first, change) / 2
    errors = (error / (m.spreads + 1e-3 * np.abs(x) + 1e-150))[:, scheme.part.stiff]
    return further(HIGH, square, np.minimum(4 * _size(errors), np.square(m.rate * h)))


def squared_radius(f: Field, t: Time, x: Array, scale: float, enough: Time = 0.0) -> Array:
    """Estimate the square of the rate by the power method, from differences of the drift."""
    nudges = _NUDGE * (np.abs(x) + scale)
    v = _first_vector(x.shape[1])
    together = f.follows_means or f.terms.drift.collective
    if together:  # One part moves the replicas' mean, and the other moves them about it.
        v = v * np.resize([1.0, -0.3], (len(x), 1))

    def slope_at(base: Array) -> Slope:
        drift = f.a(t, base)
        return lambda v: (f.a(t, base + v * nudges) - drift) / nudges

    # One product shows a radius to within about the root of the dimension, and two show more.
    growths = _growths(slope_at(x), v, together)
    first = np.square(next(growths))
    rough = first * (4 * x.shape[1] - 3)
    if not (rough <= enough).all():
        rough = np.where(rough <= enough, rough, np.maximum(first, np.square(next(growths))))
    is_mild = (rough <= enough) | np.zeros((len(x), 1), bool)
    if is_mild.all():
        return rough + np.zeros((len(x), 1))
    # The drift may jump at x itself.
    _, second, third = _growths(slope_at(x + 4 * nudges), v, together)
    return np.where(is_mild, rough, second * third)


def rate_of_the_means(terms: Terms, t: float, x: Array, scale: float) -> float:
    """Estimate how fast the means act on the replicas, which act back on them."""
    x = x[:_ASKED]
    nudges = _NUDGE * (np.abs(x) + scale)
    drift = terms.drift(t, terms.inside(x), terms.known(t, x))

    def slope(v: Array) -> Array:
        return (terms.drift(t, terms.inside(x), terms.known(t, x + v * nudges)) - drift) / nudges

    v = _first_vector(terms.dim) * np.resize([1.0, -0.3], (len(x), 1))
    # One mean of a few replicas may be large by chance, so the typical replica counts.
    first = slope(v)
    second = slope(first / max(np.abs(first).mean(), 1e-300))
    return float(np.nan_to_num(np.abs(second).mean()))


def _growths(slope: Slope, v: Array, together: bool = False) -> Iterator[Array]:
    """Give the growth in each of three products. Two in a row make a whole turn of a rotation."""
    growth = np.ones((1, 1))
    for _ in range(3):
        v = slope(v / growth)
        growth = _size(v).max(keepdims=True) if together else _size(v)
        yield growth
        growth = np.maximum(growth, 1e-300)


@lru_cache(maxsize=8)
def _first_vector(dim: int) -> Array:
    """Give a row that no simple pattern of modes is orthogonal to. Its largest entry is 1."""
    rng = np.random.default_rng(0)
    v = rng.uniform(0.5, 1, (1, dim)) * np.resize([1, -1, 1], dim)
    return v / np.abs(v).max()


def _size(v: Array) -> Array:
    """Give each row's largest entry. NumPy reduces short rows far more slowly than columns."""
    if v.shape[1] > _SHORT_ROW:
        return np.abs(v).max(axis=1)[:, None]
    return reduce(np.maximum, np.abs(v).T)[:, None]
