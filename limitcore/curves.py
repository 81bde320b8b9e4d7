"""Where to evaluate a curve over many decades, and how to read it."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from limitcore.inputs import Array


def midpoints(count: int) -> Array:
    """The midpoints of so many equal cells of (0, 1)."""
    return (np.arange(count) + 0.5) / count


def log_spaced(first: float, last: float, count: int) -> NDArray[np.int64]:
    """At most this many distinct whole numbers."""
    return np.unique(np.rint(np.geomspace(first, last, count)).astype(np.int64))


def crossing(sizes: NDArray[np.number], values: Array, level: float) -> float | None:
    """Where the values fall to the level for the last time, between sizes on log scales."""
    above = np.flatnonzero(~(values <= level))
    if not above.size:
        return float(sizes[0])
    if (last := above[-1]) == len(sizes) - 1:
        return None
    pair = [last + 1, last]
    logs = np.log(np.clip(np.nan_to_num(values[pair] / level, nan=np.inf), 1e-9, 1e9))
    return float(np.exp(np.interp(0.0, logs, np.log(sizes[pair]))))


def long_run_mean(terms: Array) -> float:
    """Where the running mean of terms that are never negative is going: perhaps to 0 or infinity.

    It compares the last three doublings, and takes their differences to shrink geometrically.
    """
    count = len(terms)
    blocks = [terms[count // 2**k : max(2 * count // 2**k, 1)] for k in (3, 2, 1)]
    first, second, last = (float(block.mean()) for block in blocks)
    if not 1e-9 < last < np.inf:
        return 0.0 if last <= 1e-9 else np.inf
    # The terms may be random. Those two apart show their noise, and skip a pattern of odd and even.
    noise = np.sqrt(np.sum((blocks[2][2:] - blocks[2][:-2]) ** 2) / 2) / len(blocks[2])
    rise = last - second
    if abs(rise) <= 0.01 * last + 7 * noise and abs(last - first) <= 0.03 * last + 10 * noise:
        return float(terms[count // 8 :].mean()) if noise > 0.005 * last else last
    if 0 < (ratio := rise / (second - first or np.nan)) < 0.9:
        end = last + rise * ratio / (1 - ratio)
        return end if end > 0.2 * last else 0.0
    return np.inf if rise > 0 else 0.0


def bisected(
    holds: Callable[[Array], NDArray[np.bool_]], inside: Array, outside: Array, halvings: int
) -> tuple[Array, Array]:
    """Narrow each pair of points about the place between them where `holds` stops being true."""
    for _ in range(halvings):
        kept = holds(middle := (inside + outside) / 2)
        inside, outside = np.where(kept, middle, inside), np.where(kept, outside, middle)
    return inside, outside
