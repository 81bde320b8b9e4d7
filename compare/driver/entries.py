"""Hold the numbers that a claim states against those of the derived limit, entry by entry."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from compare.measures import Estimate
from compare.summaries import Moment
from compare.verdicts import thresholds
from limitcore import text
from limitcore.inputs import Array
from limitcore.laws import Gaussian
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck

_MOST_LISTED, _MOST_NAMED = 16, 4
_DEGREES, _FALSE_DIFFERENCE = 31, 1e-3
"""A standard error comes from 32 groups of replicas. All entries share this chance of error."""


class Entry(NamedTuple):
    row: Moment
    differs: bool
    is_typed: bool
    """Whether it is the derived value as nearly as three digits can give it."""
    kind_of_check: str = "marginal"
    """Where a difference should show."""

    @property
    def clause(self) -> str:
        row = self.row
        gap = abs(row.claimed - row.measured.value)
        measured, claimed = (text.resolved(x, gap) for x in (row.measured.value, row.claimed))
        return f"the {row.name} is {measured}, not {claimed}"


def of_processes(
    claim: OrnsteinUhlenbeck,
    derived: OrnsteinUhlenbeck,
    errors: Mapping[str, Array],
    *,
    off_support: bool,
) -> list[Entry]:
    """`errors` are the standard errors of the derived M and Σ, by those symbols.

    A drift matters only where the process goes, unless the claim is also about it `off_support`.
    """
    spreads = derived.stationary.std()
    sizes = np.where(spreads > 1e-7 * spreads.max(), spreads, spreads.max() or 1.0)
    # An entry of M has the unit of its row over that of its column.
    scales = np.maximum(_scales(derived.mean_reversion, np.divide.outer(sizes, sizes)), 1e-300)
    pulls = (claim.mean_reversion, derived.mean_reversion)
    error = errors.get("M", 0.0)
    drift = of_arrays("mean reversion", "M", *pulls, error, scales, kind_of_check="dynamics")
    support = derived.stationary.principal[1]
    if not off_support and support.shape[1] < claim.dim:
        projector = support @ support.T
        inside = (claim.mean_reversion @ projector, derived.mean_reversion @ projector)
        felt = of_arrays("mean reversion", "M", *inside, error, scales, kind_of_check="dynamics")
        drift = drift if any(each.differs for each in felt) else felt
    noises = (claim.noise_cov, derived.noise_cov)
    scales = _scales(derived.noise_cov)
    noise = of_arrays("noise covariance", "Σ", *noises, errors.get("Σ", 0.0), scales, upper=True)
    return [*drift, *noise, *_of_centres("centre", claim.mean, derived.stationary)]


def of_gaussians(claim: Gaussian, derived: Gaussian, error: float) -> list[Entry]:
    """`error` is the standard error of a derived variance, as a share of it."""
    scales = _scales(derived.cov())
    covs = (claim.cov(), derived.cov())
    spread = of_arrays("limit covariance", "C", *covs, error * scales, scales, upper=True)
    return [*spread, *_of_centres("centre", claim.mean(), derived)]


def _of_centres(kind: str, claimed: Array, derived: Gaussian) -> list[Entry]:
    own, spreads = derived.mean(), derived.std()
    if not (claimed.any() or own.any()):
        return []
    scales = np.where(spreads > 0, spreads, spreads.max() or np.linalg.norm(own) or 1.0)
    return of_arrays(kind, "m", claimed, own, 0.0, scales)


def _scales(matrix: Array, ratios: Array | float = 1.0) -> Array:
    sizes = np.abs(matrix.diagonal())
    sizes = np.sqrt(np.where(sizes > 1e-14 * sizes.max(), sizes, np.abs(matrix).max() or 1.0))
    return np.maximum(np.outer(sizes, sizes) * ratios, np.abs(matrix))


def of_arrays(
    kind: str,
    symbol: str,
    claimed: Array,
    derived: Array,
    errors: Array | float,
    scales: Array,
    *,
    upper: bool = False,
    may_be_typed: bool = True,
    kind_of_check: str = "marginal",
) -> list[Entry]:
    """List the entries that are furthest off. Of a symmetric matrix, take the `upper` triangle.

    An entry differs if it is off by a share of its scale, and by more than its errors. For one that
    `may_be_typed`, half a unit in the third digit counts as such an error.
    """
    errors = np.broadcast_to(errors, claimed.shape)
    z = max(thresholds.DIFFERS_Z, -stdtrit(_DEGREES, _FALSE_DIFFERENCE / (2 * claimed.size)))
    gaps = np.abs(claimed - derived)
    first_digits = 10 ** np.floor(np.log10(np.maximum(np.abs(derived), 1e-300)))
    typed = may_be_typed * thresholds.TYPED_SHARE * first_digits + z * errors
    excess = gaps / np.maximum(np.maximum(typed, thresholds.ENTRY_SHARE * scales), 1e-300)
    is_typed = bool((gaps <= typed + 1e-3 * scales).all())
    places = np.argwhere(np.triu(np.ones_like(gaps)) if upper else np.ones_like(gaps))
    furthest = np.sort(np.argsort(-excess[tuple(places.T)], kind="stable")[:_MOST_LISTED])
    entries = []
    for at in map(tuple, places[furthest].tolist()):
        unit = float(scales[at]) or 1.0
        value = float(derived[at]) if abs(derived[at]) > 1e-7 * unit else 0.0
        radius = 1.96 * float(errors[at]) if errors[at] > 1e-7 * unit else 0.0
        index = f"[{', '.join(map(str, at))}]" if claimed.size > 1 else ""
        estimate = Estimate(value, value - radius, value + radius)
        row = Moment(f"{kind} {symbol}{index}", kind, estimate, float(claimed[at]), unit)
        entries.append(Entry(row, bool(excess[at] > 1), is_typed, kind_of_check))
    return entries


def in_words(entries: list[Entry]) -> str:
    """Name those that differ, as a clause."""
    off = [each.clause for each in entries if each.differs]
    more = f"; and so on for {len(off) - _MOST_NAMED} more" if len(off) > _MOST_NAMED else ""
    return "; ".join(off[:_MOST_NAMED]) + more
