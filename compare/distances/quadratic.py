"""The Cramér–von Mises and Anderson–Darling tests, and a correction for many p-values."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import roots_legendre

from compare.distances import samples
from compare.distances.draws import Chains
from compare.distances.samples import DrawsOrLaw, Sample, Side
from compare.distances.scalar import cdf_limits, joint_size
from limitcore import inputs
from limitcore.adapters import Inverted
from limitcore.errors import InputError
from limitcore.inputs import Array

_LIMIT_DEVIATION = np.sqrt(2 * (np.pi**2 - 9) / 3)
"""Of Anderson and Darling's statistic, whose mean is 1."""
_EDGE = 2.0**-53
_MOST_EVALUATED = 2000
"""At more points than this, a distribution function that may be slow is read from its table."""
_CORRECTIONS = {"holm": "holm", "bonferroni": "bonferroni", "fdr": "fdr_bh"}


@dataclass(frozen=True)
class GoodnessOfFit:
    """The result of a test of whether a sample has a given law, or that of another sample.

    Where the laws differ, the statistic grows with the number of draws. So it is no distance: it
    has no tolerance, and it decides no verdict.

    Attributes
    ----------
    statistic
        The test statistic.
    pvalue
        From the statistic's limiting law, at the effective sample size. It is conservative if the
        law has atoms.

    Examples
    --------
    >>> import numpy as np, compare
    >>> from scipy import stats
    >>> sample = np.random.default_rng(0).normal(0.5, 1, size=10_000)
    >>> test = compare.cramer_von_mises(sample, stats.norm(0.5))
    >>> round(test.statistic, 2), round(test.pvalue, 2)
    (0.12, 0.48)
    """

    name: str
    statistic: float
    pvalue: float

    def __repr__(self) -> str:
        return f"{self.name} = {self.statistic:.4g}, p = {self.pvalue:.2g}"


def cramer_von_mises(
    sample: ArrayLike, other: DrawsOrLaw, *, chains: Chains = None, weights: ArrayLike | None = None
) -> GoodnessOfFit:
    """The Cramér–von Mises test, whose statistic is n ∫ (F − G)² dG.

    F is the distribution function of the n draws, and G that of the law. For independent draws the
    statistic is that of `scipy.stats.cramervonmises` or `cramervonmises_2samp`. For chains or
    weights, n is the effective sample size.

    Parameters
    ----------
    sample
        The draws, one number each, or `Draws`.
    other
        A second sample, one of our laws, or a frozen SciPy law. Pass `Draws` if a second sample has
        chains or weights.
    chains
        If `sample` comes from Markov chains: their number, or a list of their lengths.
    weights
        A weight for each draw of `sample`.

    Returns
    -------
    GoodnessOfFit
        The statistic and its asymptotic p-value.

    Examples
    --------
    >>> import numpy as np, compare
    >>> from scipy import stats
    >>> sample = np.random.default_rng(0).normal(0.5, 1, size=10_000)
    >>> [compare.cramer_von_mises(sample, stats.norm(mean)).pvalue > 0.05 for mean in (0.5, 0.6)]
    [True, False]
    """
    from scipy import stats

    mine, theirs, _ = samples.sides(sample, other, chains, weights)
    statistic = joint_size(mine, theirs) * _area(mine, theirs, tails=False)
    pvalue = _tail(statistic, lambda k: (k * np.pi) ** 2, lambda u: np.sinc(np.sqrt(u) / np.pi))
    if isinstance(theirs, Sample) and _scipy_applies(mine, theirs):
        statistic = stats.cramervonmises_2samp(mine.values, theirs.values, "asymptotic").statistic
    return GoodnessOfFit("Cramér–von Mises", float(statistic), pvalue)


def anderson_darling(
    sample: ArrayLike, other: DrawsOrLaw, *, chains: Chains = None, weights: ArrayLike | None = None
) -> GoodnessOfFit:
    """The Anderson–Darling test, whose statistic is n ∫ (F − G)² / (G (1 − G)) dG.

    It is the Cramér–von Mises test with more weight on the tails. For two samples the statistic is
    standardised, like that of `scipy.stats.anderson_ksamp`. For chains or weights, n is the
    effective sample size.

    Parameters
    ----------
    sample
        The draws, one number each, or `Draws`.
    other
        A second sample, one of our laws, or a frozen SciPy law. Pass `Draws` if a second sample has
        chains or weights.
    chains
        If `sample` comes from Markov chains: their number, or a list of their lengths.
    weights
        A weight for each draw of `sample`.

    Returns
    -------
    GoodnessOfFit
        The statistic and its asymptotic p-value.

    Examples
    --------
    >>> import numpy as np, compare
    >>> from scipy import stats
    >>> sample = np.random.default_rng(0).normal(0.5, 1, size=10_000)
    >>> laws = stats.norm(0.5), stats.t(10, loc=0.5)
    >>> [compare.anderson_darling(sample, law).pvalue > 0.05 for law in laws]
    [True, False]
    """
    from scipy import stats

    mine, theirs, _ = samples.sides(sample, other, chains, weights)
    statistic = joint_size(mine, theirs) * _area(mine, theirs, tails=True)
    pvalue = _tail(
        statistic, lambda k: k * (k + 1), lambda u: np.cos(np.pi * np.sqrt(u + 0.25)) / (np.pi * u)
    )
    if isinstance(theirs, Sample) and _scipy_applies(mine, theirs):
        with warnings.catch_warnings(action="ignore"):  # Of its p-value, which is capped.
            statistic = stats.anderson_ksamp([mine.values, theirs.values]).statistic
    elif isinstance(theirs, Sample):
        statistic = (statistic - 1) / _LIMIT_DEVIATION
    return GoodnessOfFit("Anderson–Darling", float(statistic), pvalue)


def corrected_pvalues(pvalues: ArrayLike, *, method: str = "holm") -> Array:
    """Raise p-values to allow for making many tests at once.

    Bonferroni's method multiplies each of m p-values by m. Holm's multiplies the k-th smallest by
    m − k + 1 and keeps their order. Both bound the chance of any false rejection. The corrections
    are those of statsmodels' `multipletests`.

    Parameters
    ----------
    pvalues
        Numbers from 0 to 1. A NaN is not counted as a test, and stays NaN.
    method
        "holm", "bonferroni", or "fdr", which bounds the expected share of false rejections.

    Returns
    -------
    ndarray
        The corrected p-values, in the same shape and order.

    Examples
    --------
    >>> import compare
    >>> compare.corrected_pvalues([0.01, 0.02, 0.5])
    array([0.03, 0.04, 0.5 ])
    """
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


def _scipy_applies(mine: Sample, theirs: Sample) -> bool:
    """SciPy's two-sample statistics need several independent draws that are not all equal."""
    ends = np.concatenate([mine.values[[0, -1]], theirs.values[[0, -1]]])
    return all(side.plain and side.effective > 1 for side in (mine, theirs)) and bool(np.ptp(ends))


def _area(mine: Sample, other: Side, *, tails: bool) -> float:
    """On the scale u = G(x), where an atom is a stretch across which the gap runs linearly."""
    if isinstance(other, Sample):
        points = np.union1d(mine.values, other.values)
        f, g = (np.array(cdf_limits(side, points, mine)) for side in (mine, other))
        share = mine.effective / (mine.effective + other.effective)
        return _across_atoms(share * f + (1 - share) * g, f - g, tails)
    points = np.unique(mine.values)
    law = other.table if isinstance(other, Inverted) and len(points) > _MOST_EVALUATED else other
    f, u = (np.array(cdf_limits(side, points, mine)) for side in (mine, law))
    u[0, 1:] = np.maximum(u[0, 1:], u[1, :-1])  # Neighbours may share their rounding errors.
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
        emphasis = 1 / np.maximum(level * (1 - level), 1e-300) if tails else 1.0
        total += weight / 2 * np.sum(gap**2 * emphasis * (u[1] - u[0]))
    return float(total)


def _tail(x: float, zero: Callable[[Array], Array], determinant: Callable[[Array], Array]) -> float:
    """P(Σ Zₖ²/γₖ > x) by Smirnov's formula, where γₖ are the zeros of D(u) = ∏ (1 − u/γₖ)."""
    if x < 2e-3:
        return 1.0
    k, angles = np.arange(1.0, 200, 2)[:, None], (np.arange(256) + 0.5) * (np.pi / 256)
    middle, radius = (zero(k + 1) + zero(k)) / 2, (zero(k + 1) - zero(k)) / 2
    u = middle - radius * np.cos(angles)
    terms = np.exp(-x * u / 2) * radius * np.sin(angles) / (u * np.sqrt(np.abs(determinant(u))))
    return float(np.clip(np.sum((-1) ** (k // 2) * terms) / len(angles), 0, 1))
