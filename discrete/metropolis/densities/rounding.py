"""How far rounding moves the values of a log density, as measured near some states.

The type of the values does not tell: they may have been computed in float32 and cast back, or have
lost their digits to a large constant. So the function itself is probed along short lines. Lengths
are in units of the target's spread, which the columns of `factor` give.
"""

import math
from collections.abc import Callable

import numpy as np

from limitcore.inputs import Array

_SHORT_LINES, _POINTS, _SPACING, _TERMS = 128, 13, 0.001, 4
"""On so short a line a cubic leaves nothing of a smooth function, and there is seldom a kink."""
_UNIFORM = 12**-0.5
"""The standard deviation of the error in rounding to a whole number."""
_FEWEST_LEVELS = 4
_LINES, _PIECES, _ZOOMS = 32, 128, 4
_BATCH = 256


def noise_of(log: Callable[[Array], Array], states: Array, factor: Array) -> float:
    """Estimate the standard deviation of the rounding error in a value of `log`."""
    starts = states[:_SHORT_LINES]
    places = np.tile(_SPACING * np.arange(_POINTS), (len(starts), 1))
    values = _along_axes(log, starts, factor, places)
    values = values[np.isfinite(values).all(axis=1)]
    if not len(values):
        return 0.0
    cubics, _ = np.linalg.qr(np.vander(np.linspace(-1, 1, _POINTS), _TERMS))
    rises = values - values[:, :1]
    residuals = rises - rises @ cubics @ cubics.T
    scatter = np.median(np.hypot.reduce(residuals, axis=1)) / (_POINTS - _TERMS) ** 0.5
    # Coarse rounding leaves the values on a short line equal, so that they show no scatter.
    return float(max(scatter, _UNIFORM * _resolution(values)))


def noise_of_jumps(log: Callable[[Array], Array], states: Array, factor: Array) -> float:
    """Estimate the noise from the jumps that most lines of length 1 cross.

    This finds a coarsely rounded term beside a smooth one. Each line is narrowed again and again to
    the piece whose rise is the least usual. A kink then fades, and a jump keeps its size.
    """
    starts = states[:_LINES]
    lines = np.arange(len(starts))
    left = np.zeros(len(starts))
    for zoom in range(_ZOOMS):
        places = left[:, None] + np.linspace(0, _PIECES**-zoom, _PIECES + 1)
        with np.errstate(all="ignore"):
            rises = np.diff(_along_axes(log, starts, factor, places), axis=1)
            excess = np.abs(rises - np.median(rises, axis=1, keepdims=True))
        excess = np.where(np.isfinite(excess), excess, 0.0)
        left = places[lines, excess.argmax(axis=1)]
    return float(_UNIFORM * np.quantile(excess.max(axis=1), 0.25))


def _along_axes(
    log: Callable[[Array], Array], starts: Array, factor: Array, places: Array
) -> Array:
    """Evaluate `log` at some places on a line from each start. The lines take the axes in turn."""
    axes = factor.T[np.arange(len(starts)) % len(factor)]
    points = (starts[:, None] + places[..., None] * axes[:, None]).reshape(-1, len(factor))
    batches = np.array_split(points, math.ceil(len(points) / _BATCH))
    with np.errstate(all="ignore"):
        return np.concatenate([log(batch) for batch in batches]).reshape(places.shape)


def _resolution(values: Array) -> float:
    """Give the spacing of the values' floating-point format, or of a lattice that they lie on."""
    size = np.median(np.abs(values))
    with np.errstate(over="ignore"):
        is_single = (values.astype(np.float32) == values).all()
    spacing = float(np.spacing(np.float32(size) if is_single else size))
    gaps = np.diff(np.unique(values))
    if len(gaps) + 1 < _FEWEST_LEVELS:
        return spacing
    multiples = gaps / max(gaps.min(), spacing)
    if np.abs(multiples - multiples.round()).max() > 1e-3:
        return spacing
    return max(spacing, float(gaps.min()))
