"""How slowly a heavy-tailed start lets a chain approach its limit.

The limit's coefficients depend on a = E V′², and a chain's on the mean of V′² over its own N
coordinates. That mean usually lacks the share of a which lies in values rarer than 1 in N. From
Student's t(2.2) on a Gaussian target the share falls only like N^(−1/11). It is taken halfway to
the save, because a steep potential draws the tails in at once.
"""

from collections.abc import Callable

import numpy as np

from compare.distances.sums import size_needed
from compare.driver.claim import Claim
from compare.measures import Tolerance
from compare.metropolis.chains import claimed_limit, is_limit_of, own_limit
from compare.metropolis.roughness import strata_of
from compare.verdicts import thresholds
from compare.verdicts.theory import Delay
from discrete.metropolis.setup import MetropolisSetup
from limitcore import text
from limitcore.errors import InputError
from limitcore.starts import StartLaw
from limits.metropolis.forecast import LARGEST_DIMENSION
from limits.metropolis.hilbert import HilbertLimit
from limits.metropolis.mean_field import ProductLimit

_RARE = 1e6
_HEAVY = 0.01
"""Tails are heavy if values rarer than 1 in `_RARE` carry more than this share of a."""


def while_tails_are_unseen(
    claim: Claim, setup: MetropolisSetup, i: int, tolerance: Tolerance
) -> list[Delay]:
    """Give the delay at save i, or none if the start's tails are light."""
    if not isinstance(setup.x0, StartLaw):
        return []
    t, limit = claim.runs.time(i), claimed_limit(claim)
    try:
        if limit is None or not is_limit_of(limit, setup, t):
            limit = own_limit(setup)
    except InputError:
        return []
    if isinstance(limit, HilbertLimit):
        share = _on_a_hilbert_target(limit, setup.x0, t / 2)
    else:
        assert isinstance(limit, ProductLimit)
        if limit.target.unseen_share(setup.x0, _RARE) <= _HEAVY:
            return []
        share = _on_a_product(limit, t / 2)
    dim, wanted = setup.dim, thresholds.COMPUTED_SHARE * tolerance.w1
    if share(_RARE) <= _HEAVY or share(dim) <= wanted:
        return []
    cause = (
        f"the start has heavy tails: {share(dim):.0%} of E V′² comes from values that are too rare "
        f"to be among {text.size(dim)} coordinates"
    )
    shares = np.array([share(size) for size in claim.runs.ladder.sizes])
    gaps = shares / np.maximum(1 - shares, 1e-12)
    needed = size_needed(lambda size: share(size) / wanted, dim, LARGEST_DIMENSION)
    return [Delay(cause, tuple(gaps.tolist()), needed, "Or start from a law with lighter tails.")]


def _on_a_hilbert_target(
    limit: HilbertLimit, start: StartLaw, t: float
) -> Callable[[float], float]:
    """Here a is S, and the start's part of it shrinks by exp(−2 ∫D dt)."""
    s, decay = limit.flow(np.array([t]))
    remaining = float(limit.s(0.0) * np.exp(-2 * decay[0]) / s[0])
    return lambda dim: remaining * start.quadrature.share_beyond(np.square, 1 / dim)


def _on_a_product(limit: ProductLimit, t: float) -> Callable[[float], float]:
    if not limit.dynamics.has_usual_a:
        return _as_at_the_start(limit)
    strata = strata_of(limit, t)
    squares = np.concatenate([(limit.target.slope(x / s) / s) ** 2 for s, x, _ in strata])
    order = np.argsort(squares)
    masses = np.concatenate([each.masses for each in strata])[order]
    seen = np.cumsum(masses * np.nan_to_num(squares[order])) / limit.moments(np.array([t]))[0, 0]
    levels = np.cumsum(masses)
    at_the_start = _as_at_the_start(limit)

    def share(dim: float) -> float:
        """The strata end near the level 10⁻⁸. Beyond, the share falls as it does at the start."""
        known = min(dim, _RARE)
        unseen = max(1 - float(np.interp(1 - 1 / known, levels, seen)), 0.0)
        return unseen * at_the_start(dim) / at_the_start(known)

    return share


def _as_at_the_start(limit: ProductLimit) -> Callable[[float], float]:
    return lambda dim: limit.target.unseen_share(limit.x0, dim)
