"""How often an exact sample fails to agree, and how many replicas make that rare.

For KS the bound comes from the Dvoretzky–Kiefer–Wolfowitz inequality, and for W₁ it assumes a
half-normal tail.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from compare.distances import samples
from compare.distances.scalar import wasserstein
from compare.measures import Check, Tolerance, ToleranceLike, as_tolerance
from limitcore import inputs
from limitcore.curves import midpoints
from limitcore.errors import InputError
from limitcore.laws import Distribution, Normal, scalar_law
from limitcore.text import round_up

_LOG_40, _Z = math.log(40), 1.96
"""What a 95% radius is made of, for KS and for W₁."""
_TYPICAL_DRAWS = 2**15


def false_failure(check: Check) -> float:
    """A bound on the chance that exact draws, as many as the last rung's, would not agree.

    They fail if the distance exceeds the room that its interval leaves in the tolerance. KS's
    tail is bounded by Dvoretzky–Kiefer–Wolfowitz, and W₁'s is taken to be half-normal.
    """
    chance = check._chance_of_a_gap
    for name, radius, left in noises(check):
        room = max(left / radius - 1, 0.0)
        chance += 2 * (math.exp(-_LOG_40 * room**2) if name == "KS" else ndtr(-_Z * room))
    return min(float(chance), 1.0)


def noises(check: Check) -> Iterator[tuple[str, float, float]]:
    """Each distance's name, its sampling radius, and its tolerance less the limit's own error."""
    distances = check.rungs[-1].against(check.tolerance)
    stored = [(estimate.high - estimate.value, 0.0) for _, estimate, _ in distances]
    for (name, _, tolerance), (radius, bias) in zip(distances, check._radii or stored, strict=True):
        yield name, max(radius, 1e-12), max(tolerance - bias, tolerance / 10)


def radii(chance: float) -> tuple[float, float]:
    """How many 95% radii wide the KS and W₁ tolerances must be, to fail with this chance."""
    return 1 + math.sqrt(math.log(2 / chance) / _LOG_40), 1 - float(ndtri(chance / 2)) / _Z


def replicas_for_ks(tolerance: Tolerance, chance: float = 0.01) -> float:
    return _LOG_40 / 2 * (radii(chance)[0] / tolerance.ks) ** 2


def replicas_needed(
    tolerance: ToleranceLike = None,
    *,
    checks: int = 1,
    false_failure: float = 0.01,
    gap: float = 0.0,
    law: Distribution | ArrayLike | None = None,
) -> int:
    """Say how many independent replicas a right limit needs, to be nearly sure to agree.

    A check agrees only if a distance and its whole interval fit within the tolerance, and both
    shrink like 1/√replicas. The Dvoretzky–Kiefer–Wolfowitz inequality bounds the chance that KS is
    too large. Against a second sample of the same size, each side needs twice as many.

    Parameters
    ----------
    tolerance : Tolerance, float or dict, optional
        As for `check`.
    checks : int
        How many checks must all agree.
    false_failure : float
        The chance that you accept of any of them failing.
    gap : float
        The share of the tolerance that the algorithm's true distance takes up.
    law : law, optional
        The scalar law that is claimed, which sets the noise of W₁. By default it is normal.

    Returns
    -------
    int
        The number of replicas, rounded up to two digits.

    Examples
    --------
    >>> import compare
    >>> 20_000 < compare.replicas_needed() < compare.replicas_needed(checks=10) < 40_000
    True
    """
    given, checks = as_tolerance(tolerance), inputs.count("checks", checks)
    chance, gap = inputs.positive("false_failure", false_failure), inputs.nonnegative("gap", gap)
    if max(chance, gap) >= 1:
        raise InputError(f"false_failure and gap must be below 1, but are {chance:g} and {gap:g}.")
    scalar = Normal(0.0, 1.0) if law is None else scalar_law(samples.as_law("law", law))
    each = chance / (2 * checks)
    needed = replicas_for_ks(given, each)
    if 0 < scalar.var() < np.inf:
        typical = wasserstein(scalar.ppf(midpoints(_TYPICAL_DRAWS)), scalar)
        radius = (typical.confidence_interval().high - typical.statistic) * math.sqrt(
            _TYPICAL_DRAWS / scalar.var()
        )
        needed = max(needed, (radius * radii(each)[1] / given.w1) ** 2)
    return int(round_up(needed / (1 - gap) ** 2, 2))
