"""A unit for each coordinate, so that no verdict depends on the units that the user chose.

A fluid limit is an ODE, and in a singular limit some directions have no noise. There the limit's
law is one point, and the run's spread vanishes along the ladder. That spread would be a useless
unit. So for each coordinate, the unit of W₁ is the first of these that is not 0:

1. the limit's standard deviation;
2. the range of the limit's path, which does not depend on where you put the origin;
3. the size of the limit's value;
4. the width of the interval that holds that value and the middle 90% of the first rung's draws.

A range or a value that is smaller than the last rung's own spread counts as 0, unless all of them
are. The last two units are mere conventions, which change with the origin. So against a process at
rest, or a number that you claim as a law, any gap that stays keeps the check from agreeing, however
small it is. So does a gap of over a quarter of an ODE's value, as at a wrong noise floor. Against a
point at the origin, LPSA first tries the spread of the run's own limit, then ‖g‖/γ, and then the
spread that its noise would give.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from limitcore.inputs import Array
from limitcore.laws import Distribution, VectorLaw

_BODY = (0.05, 0.95)
_ROUNDING = 1e-7
"""Of the largest unit. Single precision leaves this much in a coordinate that should be 0."""


class Units(NamedTuple):
    """They matter where the limit has no noise, since the run's own spread vanishes there."""

    values: Array
    arbitrary: NDArray[np.bool_]
    """Where the limit neither spreads nor moves, and so has no scale of its own."""


def units_of(
    law: Distribution | VectorLaw,
    states: Sequence[Array],
    travel: Array | float = 0.0,
    least: Array | float = 0.0,
) -> Units:
    """Take the first of these that is not 0, for each coordinate.

    They are the law's standard deviation, the range that its path `travel`s, the size of its value,
    and the extent of the first rung's `states` about it, which is taken to be at least `least`. A
    range or a size that is lost in the last rung's own noise counts as none. But a run that is too
    noisy to show any of a path has yet to come near it, so then the ranges count after all.
    """
    spread = np.atleast_1d(law.std())
    centre = np.atleast_1d(law.mean())
    size = np.abs(centre)
    noise = states[-1].std(axis=0)
    spreads = spread > np.maximum(1e-9 * size, 1e-12 * spread.max())
    moves = travel > np.maximum(noise, 1e-9 * size)
    if not (spreads | moves | (size > noise)).any():
        moves = travel > 1e-9 * size
    values = np.select([spreads, moves, size > noise], [spread, travel, size])
    values[values <= 1e-13 * values.max()] = 0.0
    arbitrary = ~(spreads | moves)
    if not values.all():
        extents = extent(states, centre)
        arbitrary &= (values > 0) | (extents > least)
        extents = np.maximum(extents, least)
        values = np.where(values > 0, values, extents * (extents > _ROUNDING * values.max()))
    return Units(np.where(values > 0, values, values.max() or 1.0), arbitrary)


def extent(states: Sequence[Array], centre: Array | float) -> Array:
    """Give the width of the interval that holds a point and the body of the first rung's draws.

    It is the only scale that a point at the origin has. A run then agrees once it has shrunk to a
    small share of where it began. If the first rung lies on the point, the last one stands in.
    """
    first, last = (
        np.ptp(np.vstack([np.quantile(x, _BODY, axis=0), centre + 0 * x[0]]), axis=0)
        for x in (states[0].reshape(len(states[0]), -1), states[-1].reshape(len(states[-1]), -1))
    )
    farthest = np.abs(states[-1].reshape(len(states[-1]), -1) - centre).max(axis=0)
    return np.select([first > 0, last > 0], [first, last], farthest)
