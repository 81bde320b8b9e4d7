"""The Cramér–von Mises and Anderson–Darling tests, and a correction for many p-values."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import roots_legendre

from compare.distances import samples
from compare.distances.draws import Chains
from compare.distances.samples import Sample
from compare.distances.scalar import around, joint_size
from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array

_LIMIT_DEVIATION = np.sqrt(2 * (np.pi**2 - 9) / 3)
"""Of Anderson and Darling's statistic, whose mean is 1."""
_EDGE = 2.0**-53
_CORRECTIONS = {"holm": "holm", "bonferroni": "bonferroni", "fdr": "fdr_bh"}


@dataclass(frozen=True)
class Fit:
    """A test statistic. It grows with the draws, so it has no tolerance and decides no verdict."""

    name: str
    statistic: float
    pvalue: float
    """From the statistic's limiting law, at the effective size. With atoms it is conservative."""

    def __repr__(self) -> str:
        return f"{self.name} = {self.statistic:.4g}, p = {self.pvalue:.2g}"


def cramer_von_mises(
    sample: ArrayLike, other: Any, *, chains: Chains = None, weights: ArrayLike | None = None
) -> Fit:
    """n ∫ (F − G)² dG, as SciPy has it for one sample and for two. Arguments as for `ks`."""
    from scipy import stats

    mine, theirs, _ = samples.sides(sample, other, chains, weights)
    statistic = joint_size(mine, theirs) * _area(mine, theirs, tails=False)
    pvalue = _tail(statistic, lambda k: (k * np.pi) ** 2, lambda u: np.sinc(np.sqrt(u) / np.pi))
    if _plain_pair(mine, theirs):
        statistic = stats.cramervonmises_2samp(mine.values, theirs.values, "asymptotic").statistic
    return Fit("Cramér–von Mises", float(statistic), pvalue)


def anderson_darling(
    sample: ArrayLike, other: Any, *, chains: Chains = None, weights: ArrayLike | None = None
) -> Fit:
    """n ∫ (F − G)² / (G (1 − G)) dG. For two samples it is standardised, as SciPy's is."""
    from scipy import stats

    mine, theirs, _ = samples.sides(sample, other, chains, weights)
    statistic = joint_size(mine, theirs) * _area(mine, theirs, tails=True)
    pvalue = _tail(
        statistic, lambda k: k * (k + 1), lambda u: np.cos(np.pi * np.sqrt(u + 0.25)) / (np.pi * u)
    )
    if _plain_pair(mine, theirs):
        with warnings.catch_warnings(action="ignore"):  # Of its p-value, which is capped.
            statistic = stats.anderson_ksamp([mine.values, theirs.values]).statistic
    elif isinstance(theirs, Sample):
        statistic = (statistic - 1) / _LIMIT_DEVIATION
    return Fit("Anderson–Darling", float(statistic), pvalue)


def corrected_pvalues(pvalues: ArrayLike, *, method: str = "holm") -> Array:
    """For testing all at once, by "holm", "bonferroni" or "fdr". A NaN is not counted."""
    from statsmodels.stats.multitest import multipletests

    inputs.one_of("method", method, list(_CORRECTIONS))
    try:
        result = np.array(pvalues, float)
    except (TypeError, ValueError):
        result = np.array(-1.0)
    if ((result < 0) | (result > 1)).any():
        raise InputError(f"pvalues must be from 0 to 1, or NaN, but is {inputs.shown(pvalues)}.")
    if (known := ~np.isnan(result)).any():
        result[known] = multipletests(result[known], method=_CORRECTIONS[method])[1]
    return result


def _plain_pair(mine: Sample, theirs: Any) -> bool:
    """Whether SciPy's statistic is defined."""
    if not (isinstance(theirs, Sample) and mine.plain and theirs.plain):
        return False
    ends = np.concatenate([mine.values[[0, -1]], theirs.values[[0, -1]]])
    return min(mine.effective, theirs.effective) > 1 and bool(np.ptp(ends))


def _area(mine: Sample, other: Any, *, tails: bool) -> float:
    """On the scale u = G(x), where an atom is a stretch across which the gap runs linearly."""
    if isinstance(other, Sample):
        points = np.union1d(mine.values, other.values)
        f, g = (np.array(around(side, points, 0.0)) for side in (mine, other))
        share = mine.effective / (mine.effective + other.effective)
        return _across_atoms(share * f + (1 - share) * g, f - g, tails)
    points = np.unique(mine.values)
    f, u = (np.array(around(side, points, np.abs(points).max())) for side in (mine, other))
    # From one draw to the next, F stays at its height.
    starts, ends, heights = np.append(0.0, u[1]), np.append(u[0], 1.0), np.append(0.0, f[1])
    if tails:
        low, high = (each.clip(1e-300, 1 - _EDGE) for each in (starts, ends))
        above = (1 - heights) ** 2 * (np.log1p(-low) - np.log1p(-high))
        flat = heights**2 * np.log(high / low) + above - (ends - starts)
    else:
        flat = ((ends - heights) ** 3 - (starts - heights) ** 3) / 3
    atoms = u[1] - u[0] > 1e-14
    return max(float(flat.sum()), 0.0) + _across_atoms(u[:, atoms], (f - u)[:, atoms], tails)


def _across_atoms(u: Array, gaps: Array, tails: bool) -> float:
    """Both are (2, atoms): just below each atom, and at it."""
    total = 0.0
    for node, weight in zip(*roots_legendre(4), strict=True):
        level, gap = (((1 - node) * low + (1 + node) * high) / 2 for low, high in (u, gaps))
        stress = 1 / np.maximum(level * (1 - level), 1e-300) if tails else 1.0
        total += weight / 2 * np.sum(gap**2 * stress * (u[1] - u[0]))
    return float(total)


def _tail(x: float, zero: Callable[[Any], Any], determinant: Callable[[Any], Any]) -> float:
    """P(Σ Zₖ²/γₖ > x) by Smirnov's formula, where γₖ are the zeros of D(u) = ∏ (1 − u/γₖ)."""
    if x < 2e-3:
        return 1.0
    k, angles = np.arange(1, 200, 2)[:, None], (np.arange(256) + 0.5) * (np.pi / 256)
    middle, radius = (zero(k + 1) + zero(k)) / 2, (zero(k + 1) - zero(k)) / 2
    u = middle - radius * np.cos(angles)
    terms = np.exp(-x * u / 2) * radius * np.sin(angles) / (u * np.sqrt(np.abs(determinant(u))))
    return float(np.clip(np.sum((-1) ** (k // 2) * terms) / len(angles), 0, 1))
