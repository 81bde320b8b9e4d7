"""How far apart the laws of two simulations are, whose replicas share their noise."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from limitcore.inputs import Array
from limitcore.laws import sorted_atoms

_MOST_DIRECTIONS = 6
"""Of each kind. Those whose first two moments differ most are compared in full."""
_FEWEST_TWINS = 1000
_THINNING = 4
"""One pair of replicas in so many shows the sampling error well enough."""
_LEVELS = np.concatenate([[0.001, 0.003], np.linspace(0.01, 0.99, 50), [0.997, 0.999]])
_STANDARD_ERRORS = 3.0
_KS_NOISE, _AREA_NOISE = 3.5, 2.5
"""Sampling moves KS by less than this many of its greatest standard error, and W₁ by less than this
many of the integral of that error."""
_HEAVY = 1.5
"""A standard deviation over so many of the quantiles' unit is carried by the tails alone."""
_ROUNDING = 1e-9
"""A spread below this share of a quantity's size is none."""
_OF_A_POINT = 0.1
"""A quantity with no spread is held to this share of the range that it roams, or of its size."""


class Gap(NamedTuple):
    whole: float
    """KS, or W₁ over the spread if that is more."""
    clear: float = 0.0
    """The same, or 0 if sampling error could explain it."""
    sure: float = 0.0
    """The part of KS that cannot be sampling error."""


def worst(gaps: list[Gap]) -> Gap:
    return Gap(*np.max(gaps, axis=0).tolist())


def law_gap(
    a: Array,
    b: Array,
    ranges: Array | float = 0.0,
    twins: NDArray[np.intp] | None = None,
    at_atoms: bool = True,
) -> Gap:
    """Give the worst gap in the coordinates and in their joint law.

    `ranges` says how far each coordinate roams, which is a scale only for one without noise.
    """
    if not np.isfinite(np.square(a).sum() + np.square(b).sum()):
        return Gap(np.inf, np.inf)
    ranges = ranges + np.zeros(a.shape[1])
    gaps = [scalar_gap(a[:, j], b[:, j], ranges[j], twins, at_atoms) for j in _most_apart(a, b)]
    spreads = a.std(axis=0)
    noisy = spreads > _ROUNDING * np.abs(a.mean(axis=0))
    if twins is not None and twins.shape[1] >= _FEWEST_TWINS:
        noisy &= [not _is_decided(column, twins) for column in a.T]
    if noisy.sum() < 2:
        return worst(gaps)

    # The axes of the correlations include the narrow ones, in which the coordinates nearly cancel.
    centre = a.mean(axis=0)[noisy]
    a, b = ((x[:, noisy] - centre) / spreads[noisy] for x in (a, b))
    variances, axes = np.linalg.eigh(a.T @ a / len(a))
    whitening = axes / np.sqrt(np.maximum(variances, 1e-10))
    a, b = (x @ whitening[:, variances > 1e-10] for x in (a, b))
    columns = {0, a.shape[1] - 1, *_most_apart(a, b)}
    gaps += [scalar_gap(a[:, j], b[:, j], 0.0, None, at_atoms) for j in sorted(columns)]
    # The radius shows dependence that is not linear.
    radii = [np.linalg.norm(x, axis=1) for x in (a, b)]
    return worst(
        [*gaps, scalar_gap(radii[0], radii[1], 0.0, None, at_atoms=False, least_spread=0.5)]
    )


def _most_apart(a: Array, b: Array) -> list[int]:
    if a.shape[1] <= _MOST_DIRECTIONS:
        return list(range(a.shape[1]))
    spreads, centres = a.std(axis=0), a.mean(axis=0)
    changes = np.abs(b.mean(axis=0) - centres) + np.abs(b.std(axis=0) - spreads)
    units = np.where(spreads > _ROUNDING * np.abs(centres), spreads, _OF_A_POINT * np.abs(centres))
    return np.argsort(-changes / np.maximum(units, 1e-300))[:_MOST_DIRECTIONS].tolist()


def _is_decided(values: Array, twins: NDArray[np.intp]) -> bool:
    """Whether replicas with one start all have one value."""
    return np.allclose(values[twins[0]], values[twins[1]], 1e-12, 0)


def scalar_gap(
    first: Array,
    second: Array,
    roams: float,
    twins: NDArray[np.intp] | None,
    at_atoms: bool,
    least_spread: float = 0.0,
) -> Gap:
    """An atom that moves by a hair is a full gap in KS, so KS counts only if the atoms stay put."""
    a, b, count = np.sort(first), np.sort(second), len(first)
    size = max(abs(a[count // 2]), roams)
    if a[-1] - a[0] <= _ROUNDING * size:
        return _clear(np.abs(first - second).mean() / max(_OF_A_POINT * (roams or size), 1e-300))
    if twins is not None and twins.shape[1] >= _FEWEST_TWINS and _is_decided(first, twins):
        return _clear(np.abs(first - second).mean() / max(first.std(), roams / 4))
    core = slice(count // 2000, count - count // 2000)  # Or W₁ would be left to a few draws.
    inner = slice(count // 20, count - count // 20)
    atoms = sorted_atoms(a)
    if a[core].std() > _HEAVY * np.ptp(a[inner]) / 3.29 > 0 and not atoms:
        core = inner
    if (spread := max(a[core].std(), least_spread)) <= _ROUNDING * size:  # It is nearly a point.
        return _clear(np.abs(a - b)[core].mean() / max(_OF_A_POINT * size, a.std()))
    w1 = float(np.abs(a - b)[core].mean() / spread)

    # Only the replicas that the two put on different sides of a point add noise there.
    points = a[(_LEVELS * count).astype(int)]
    pairs = first[::_THINNING], second[::_THINNING]
    lows, highs = (
        np.sort(ends(*pairs)).searchsorted(points, "right") for ends in (np.minimum, np.maximum)
    )
    errors = np.sqrt(_THINNING * (lows - highs + 1)) / count
    below = [np.searchsorted(each, points, "right") for each in (a, b)]
    widths = np.diff(points.clip(a[core][0], a[core][-1]))
    area_noise = _AREA_NOISE * (np.maximum(errors[1:], errors[:-1]) @ widths) / spread
    clear = w1 * (w1 > area_noise)
    if atoms and not (at_atoms and atoms == sorted_atoms(b)):
        return Gap(w1, clear)
    ranks = (np.searchsorted(each, a[:: max(count // 4096, 1)], "right") for each in (a, b))
    ks = float(np.abs(np.subtract(*ranks)).max()) / count
    sure = np.abs(below[0] - below[1]) / count - _STANDARD_ERRORS * errors
    clear = max(clear, ks * (ks > _KS_NOISE * errors.max()))
    return Gap(max(w1, ks), clear, max(float(sure.max()), 0.0))


def _clear(gap: float) -> Gap:
    return Gap(float(gap), float(gap))
