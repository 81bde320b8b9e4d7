"""Hold a claimed x*, mean reversion and noise covariance against the measured ones."""

from typing import NamedTuple

import numpy as np

from compare.measures import Estimate
from compare.summaries import Moment
from limitcore import text
from limitcore.inputs import Array
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.rules.limit import RuleLimit

DIFFERS_Z = 4.0
"""Standard errors by which an entry must be off to be named."""
_SHARE = 0.02
"""Of an entry's scale. A smaller gap is no more than rounding to two digits."""
_MOST_LISTED, _MOST_NAMED = 16, 4


class Entry(NamedTuple):
    row: Moment
    differs: bool


def of_optimum(claimed: Array, truth: RuleLimit, error: Array, slack: Array) -> list[Entry]:
    """`slack` is the shift that the last rung could not show."""
    return _entries("x*", "optimum", claimed, truth.optimum, error, slack / _SHARE)


def of_process(claim: OrnsteinUhlenbeck, truth: RuleLimit, *, average: bool) -> list[Entry]:
    errors = truth.jacobian_error, truth.noise_cov_error
    true = truth.average_process if average else truth.u_process
    if average:
        noise = truth.noise_cov_error.max() / max(np.abs(truth.noise_cov).max(), 1e-300)
        share = np.hypot(2 * truth.measured.slope_error, noise)
        errors = 0 * errors[0], share * _scales(true.noise_cov)
    pull = claim.mean_reversion, true.mean_reversion, errors[0], _scales(true.mean_reversion)
    noises = claim.noise_cov, true.noise_cov, errors[1], _scales(true.noise_cov)
    found = _entries("M", "mean reversion", *pull)
    found += _entries("Σ", "noise covariance", *noises, symmetric=True)
    if claim.mean.any():
        spreads = true.stationary.std()
        found += _entries("m", "centre", claim.mean, true.mean, 0 * spreads, spreads)
    return found


def _scales(matrix: Array) -> Array:
    sizes = np.abs(matrix.diagonal())
    sizes = np.sqrt(np.where(sizes > 1e-12 * sizes.max(), sizes, np.abs(matrix).max() or 1.0))
    return np.maximum(np.outer(sizes, sizes), np.abs(matrix))


def _entries(
    symbol: str,
    kind: str,
    claimed: Array,
    measured: Array,
    errors: Array,
    scales: Array,
    *,
    symmetric: bool = False,
) -> list[Entry]:
    found = []
    for at in np.ndindex(claimed.shape):
        if symmetric and at[0] > at[1]:
            continue
        value, error, unit = float(measured[at]), float(errors[at]), float(scales[at]) or 1.0
        value = value if abs(value) > 1e-7 * unit else 0.0
        name = f"{kind} {symbol}" + (f"[{', '.join(map(str, at))}]" if claimed.size > 1 else "")
        radius = 1.96 * error if error > 1e-7 * unit else 0.0
        estimate = Estimate(value, value - radius, value + radius)
        differs = abs(claimed[at] - value) > max(DIFFERS_Z * error, _SHARE * unit)
        found.append(Entry(Moment(name, kind, estimate, float(claimed[at]), unit), bool(differs)))
    furthest = sorted(found, key=lambda each: (each.differs, each.row.gap))[-_MOST_LISTED:]
    return [each for each in found if any(each is kept for kept in furthest)]


def in_words(entries: list[Entry]) -> list[str]:
    if not (off := [each.row for each in entries if each.differs]):
        return []

    def clause(row: Moment) -> str:
        gap = abs(row.claimed - row.measured.value)
        measured, claimed = (text.resolved(x, gap) for x in (row.measured.value, row.claimed))
        return f"the {row.name} is {measured}, not {claimed}"

    more = f"; and {len(off) - _MOST_NAMED} more" if len(off) > _MOST_NAMED else ""
    return [f"The code differs from the claim: {'; '.join(map(clause, off[:_MOST_NAMED]))}{more}."]
