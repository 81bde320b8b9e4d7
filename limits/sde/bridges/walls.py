"""What walls do to a step. All the walls of one side are handled at once, as columns.

Reflection follows Lépingle (1995), and absorption Gobet (2000).
"""

from collections.abc import Callable, Iterator
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from limitcore.inputs import Array
from limitcore.recording.records import HIGH, LOW
from limits.sde.bridges.bridge import Bridge, further
from limits.sde.equations.domain import Domain
from limits.sde.equations.reflection import Pushes
from limits.sde.equations.terms import variances
from limits.sde.schemes.field import times

Coordinates = NDArray[np.intp]
Bridges = Callable[[int, Coordinates], Bridge]
"""(side, coordinates) ↦ their bridges over the step."""


def after_walls(domain: Domain, x: Array, y: Array, b: Array | None, bridges: Bridges) -> Array:
    """Give the state after a step from x that would have ended at y. For a jump, x is y."""
    after = _reflected(domain, y, bridges)
    if domain.absorbing.any():
        after = _absorbed(domain, x, y, b, bridges, after)
    if x.shape[1] == 1 and not domain.reflecting.any():
        return after
    return held(after, np.where(domain.walls, domain.ends, [[-np.inf], [np.inf]]))


def _reflected(domain: Domain, y: Array, bridges: Bridges) -> Array:
    """Push the end of a step back, by as far as its bridges went beyond the reflecting walls."""
    for side, coordinates, levels in _sides(domain.reflecting, domain.ends):
        bridge = bridges(side, coordinates)
        if side == LOW and domain.pushes:
            y = _pushed_obliquely(y, domain.pushes, coordinates, levels, bridge)
        else:
            beyond = further(side, bridge.extreme() - levels, 0.0)
            y = _replaced(y, coordinates, y[:, coordinates] - beyond)
    return y


def unless_stopped(domain: Domain, x: Array, stopped: Array | float, moving: Array) -> Array:
    """A replica that is on an absorbing wall has stopped."""
    for side, coordinates, levels in _sides(domain.absorbing, domain.ends):
        inside = np.less(*(levels, x[:, coordinates])[:: 1 - 2 * side]).all(axis=1)
        moving = np.where(inside.reshape(-1, *[1] * (moving.ndim - 1)), moving, stopped)
    return moving


def towards_the_nearer(domain: Domain, x: Array) -> Array:
    """Give −1 where a coordinate's lower reflecting wall is the nearer, and otherwise 1."""
    lower, upper = np.where(domain.reflecting, domain.ends, [[-1e300], [1e300]])
    return np.where(np.less(x, (lower + upper) / 2), -1.0, 1.0)


def held(x: Array, ends: Array) -> Array:
    """Clip to these ends, of shape (2, dim)."""
    for side, coordinates, levels in _sides(np.isfinite(ends), ends):
        x = _replaced(x, coordinates, further(1 - side, x[:, coordinates], levels))
    return x


def _sides(marked: NDArray[np.bool_], ends: Array) -> Iterator[tuple[int, Coordinates, Array]]:
    for side in (LOW, HIGH):
        if (coordinates := np.flatnonzero(marked[side])).size:
            yield side, coordinates, ends[side, coordinates]


def _replaced(x: Array, coordinates: Coordinates, columns: Array) -> Array:
    if len(coordinates) == x.shape[1]:
        return columns
    x = x.copy()
    x[:, coordinates] = columns
    return x


def _pushed_obliquely(
    y: Array, pushes: Pushes, coordinates: Coordinates, levels: Array, bridge: Bridge
) -> Array:
    """Find how far each lower wall pushes, by Gauss and Seidel's iteration.

    The other walls' pushes are spread evenly over the step, so they move a bridge's end.
    """
    among_walls = pushes.sideways[coordinates]
    amounts: list[Array | float] = [0.0] * len(coordinates)
    for _ in range(pushes.sweeps):
        for i, row in enumerate(among_walls):
            last = sum((row[j] * amounts[j] for j in np.flatnonzero(row)), bridge.last[:, i])
            lowest = last
            if bridge.reach is not None:
                lowest = Bridge(bridge.first[:, i], last, bridge.reach[:, i], LOW).extreme()
            amounts[i] = further(HIGH, levels[i] - lowest, 0.0)
    directions = pushes.sideways + np.eye(y.shape[1])[:, coordinates]
    moves = (sum(row[j] * amounts[j] for j in np.flatnonzero(row)) for row in directions)
    return np.stack([column + move for column, move in zip(y.T, moves, strict=True)], axis=1)


def _absorbed(
    domain: Domain, x: Array, y: Array, b: Array | None, bridges: Bridges, after: Array
) -> Array:
    """Stop the state where it is when it meets its first wall, as near as the step's ends tell."""
    sides = list(_sides(domain.absorbing, domain.ends))
    met = [bridges(side, coordinates).meets(levels) for side, coordinates, levels in sides]
    if x.shape[1] == 1:
        for (_, _, levels), meets in zip(sides, met, strict=True):
            after = np.where(meets, levels, after)
        return after
    shares = []
    for (_, coordinates, levels), meets in zip(sides, met, strict=True):
        before = np.abs(x[:, coordinates] - levels)
        beyond = np.abs(y[:, coordinates] - levels)
        shares.append(np.where(meets, before / np.maximum(before + beyond, 1e-300), 2.0))
    first = reduce(np.minimum, (share.min(axis=1)[:, None] for share in shares))
    then = x + (y - x) * first
    landing = then
    for (_, coordinates, levels), share in zip(sides, shares, strict=True):
        on_the_wall = np.where(np.less_equal(share, first), levels, landing[:, coordinates])
        landing = _replaced(landing, coordinates, on_the_wall)
    if b is not None and b.ndim == 3:  # Coordinates that share its noise went out and back with it.
        gaps = (landing - then) / np.maximum(variances(b), 1e-300)
        shared = times(b, times(b.mT, gaps))
        landing = np.where(np.equal(landing, then), then + shared, landing)
    return np.where(np.less(first, 2.0), landing, after)
