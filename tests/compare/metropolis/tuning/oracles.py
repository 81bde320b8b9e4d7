"""Acceptance rates and mean squared jumps by quadrature, with no chains and none of tune's code."""

from functools import cache

import numpy as np
from scipy import optimize, stats


def best_of(curve, low, high):
    """Give the step, the acceptance rate and the efficiency at the peak of `curve`."""
    found = optimize.minimize_scalar(lambda h: -curve(h)[1], bounds=(low, high), method="bounded")
    return (found.x, *curve(found.x))


def gaussian_walk(dim):
    """On N(0, I) a jump of length s has Q ~ N(−s²/2, s²), and so is accepted with 2Φ(−s/2)."""
    radii = stats.chi(dim).ppf((np.arange(20_000) + 0.5) / 20_000)

    def curve(step):
        chances = 2 * stats.norm.cdf(-step * radii / 2)
        return chances.mean(), np.mean(chances * (step * radii) ** 2)

    return curve


@cache
def _products(dim):
    """Give x·x, x·p and p·p at quasi-random points, for independent standard normal x and p."""
    u, v, w = stats.qmc.Sobol(3, seed=0).random_base2(17).T
    squares, along = stats.chi2(dim).ppf(u), stats.norm.ppf(v)
    across = stats.chi2(dim - 1).ppf(w) if dim > 1 else 0
    return squares, squares**0.5 * along, along**2 + across


def gaussian_leapfrog(dim, count=1):
    """On N(0, I) the leapfrog is a linear map. One step of it is MALA's proposal."""
    xx, xp, pp = _products(dim)

    def curve(step):
        diagonal = 1 - step**2 / 2
        one = [[diagonal, step], [-step * (1 - step**2 / 4), diagonal]]
        (a, b), (c, d) = np.linalg.matrix_power(one, count)
        after = (a * a + c * c) * xx + 2 * (a * b + c * d) * xp + (b * b + d * d) * pp
        chances = np.exp(np.minimum((xx + pp - after) / 2, 0))
        jumps = (a - 1) ** 2 * xx + 2 * (a - 1) * b * xp + b * b * pp
        return chances.mean(), np.mean(chances * jumps) / count

    return curve


def best_hamiltonian(dim, length):
    rows = [(length / n, *gaussian_leapfrog(dim, n)(length / n)) for n in range(1, 16)]
    return max(rows, key=lambda row: row[2])


def line_walk(log_density, reach):
    """RWM in one dimension: a jump of length s is accepted with ∫ min(π(x), π(x + s)) dx."""
    x, spacing = np.linspace(-reach, reach, 8001, retstep=True)
    with np.errstate(all="ignore"):
        masses = np.nan_to_num(np.exp(log_density(x[:, None])))
    masses /= masses.sum()
    shifts = np.arange(len(x))
    overlaps = np.array([np.minimum(masses[k:], masses[: len(x) - k]).sum() for k in shifts])

    def curve(step):
        weights = 2 * spacing * stats.norm(0, step).pdf(spacing * shifts) * overlaps
        return weights.sum() - weights[0] / 2, weights @ (spacing * shifts) ** 2

    return curve
