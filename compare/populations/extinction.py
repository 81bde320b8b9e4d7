"""Find the replicas in which a species has died out: it is absent, and cannot come back."""

import numpy as np
from numpy.typing import NDArray

from limitcore.inputs import Array
from limitcore.populations.field import MeanField

_MOST_PATTERNS = 64
"""Of absent species. The rarer patterns hold too few replicas to matter."""


def extinct_shares(field: MeanField, t: float, x: Array) -> Array:
    """Give for each species the share of the replicas, the rows of x, in which it has died out."""
    is_absent = x[(x == 0).any(axis=1)] == 0
    patterns, counts = np.unique(np.packbits(is_absent, axis=1), axis=0, return_counts=True)
    found = np.zeros(x.shape[1])
    for i in np.argsort(-counts, kind="stable")[:_MOST_PATTERNS]:
        absent = np.unpackbits(patterns[i], count=x.shape[1]).astype(bool)
        found += counts[i] * _staying_absent(field, t, absent)
    return found / len(x)


def _staying_absent(field: MeanField, t: float, absent: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Strike out each species that some transition can make, while the others are present."""
    while True:
        rates = field.rates(t, field.probes * ~absent)
        can_fire = (np.nan_to_num(rates) != 0).any(axis=0)
        is_made = (field.changes[can_fire] > 0).any(axis=0)
        if not (absent & is_made).any():
            return absent
        absent = absent & ~is_made
