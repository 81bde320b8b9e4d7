"""Distances from draws to an exact law, and bounds on their sampling error."""

import numpy as np

_ROUNDING = 1e-9


def _sorted_on_atoms(values, law):
    """Sort the values, with those that miss an atom only by rounding moved onto it."""
    for place in law.atoms:
        values = np.where(np.abs(values - place) <= _ROUNDING * abs(place), place, values)
    return np.sort(values)


def ks(values, law):
    """Compute the largest gap between the two CDFs, on both sides of every jump of either."""
    if not np.isfinite(values).all():
        return np.inf
    values = _sorted_on_atoms(values, law)
    points = np.union1d(values, list(law.atoms))
    at_most = np.searchsorted(values, points, side="right") / len(values)
    below = np.searchsorted(values, points, side="left") / len(values)
    gap_at = np.abs(at_most - law.cdf(points)).max()
    gap_below = np.abs(below - law.cdf_below(points)).max()
    return max(gap_at, gap_below)


def w1(values, law):
    """Compute the area between the two CDFs, over the exact law's standard deviation."""
    if not np.isfinite(values).all():
        return np.inf
    values = np.sort(values)
    ends = np.union1d(values, law.grid)
    middles = (ends[1:] + ends[:-1]) / 2
    empirical = np.searchsorted(values, middles) / len(values)
    return np.abs(empirical - law.cdf(middles)) @ np.diff(ends) / law.sd


def relative_error(values, point):
    """Compute the mean distance from a value that is not random, in units of its scale."""
    if not np.isfinite(values).all():
        return np.inf
    return np.abs(values - point.value).mean() / point.scale


def ks_sampling_bound(count, level):
    """Bound the KS of exact draws, but for a chance of `level`.

    This is the Dvoretzky–Kiefer–Wolfowitz inequality, which holds with atoms too.
    """
    return np.sqrt(np.log(2 / level) / (2 * count))


def w1_sampling_bound(law, count, level):
    """Bound the W₁/sd of exact draws, but for a chance of about `level`.

    For many draws, √n W₁ is the L¹ norm of a Gaussian process, with the mean √(2/π) ∫ √(F(1 − F)).
    It is the supremum of centred means of 1-Lipschitz functions, whose standard deviations are at
    most the law's, so Borell's inequality bounds its excess over that mean.
    """
    cdf = law.cdf(law.grid)
    mean = np.sqrt(2 / np.pi) * np.trapezoid(np.sqrt(cdf * (1 - cdf)), law.grid) / law.sd
    excess = np.sqrt(2 * np.log(1 / level))
    return (mean + excess) / np.sqrt(count)
