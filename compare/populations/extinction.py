"""Find the replicas in which a species has died out: it is absent, and cannot come back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from compare.measures import Tolerance
from compare.verdicts.comparison import Comparison
from compare.verdicts.theory import Delay
from limitcore import text
from limitcore.inputs import Array
from limitcore.populations.field import MeanField

SEEN = 0.1
"""Of the tolerance. A cause that leaves a smaller gap on the last rung is not named."""
_MOST_PATTERNS = 64
"""Of absent species. The rarer patterns hold too few replicas to matter."""


@dataclass(frozen=True, eq=False)
class Extinction:
    """That on every rung, at one time."""

    field: MeanField
    time: float
    sizes: Sequence[float]
    states: Sequence[Array]
    """The shares on each rung."""
    is_expected: NDArray[np.bool_]
    """The species whose absence counts."""
    tolerance: Tolerance

    @cached_property
    def _marks(self) -> list[NDArray[np.bool_]]:
        return [_extinct(self.field, self.time, x) & self.is_expected for x in self.states]

    @cached_property
    def species(self) -> int:
        """The one that has died out most often on the last rung."""
        return int(self._marks[-1].sum(axis=0).argmax())

    @cached_property
    def shares(self) -> Array:
        """Of the replicas on each rung, those in which that species has died out."""
        return np.array([marks[:, self.species].mean() for marks in self._marks])

    @property
    def is_seen(self) -> bool:
        return bool(self.shares[-1] >= SEEN * self.tolerance.ks)

    def delay(self, gaps: Array, needed: float = 0.0) -> Delay:
        """`needed` is a size below which the limit would not hold anyway."""
        share, size = self.shares[-1], self.sizes[-1]
        when = f" at t = {self.time:g}" if self.time else ""
        cause = (
            f"{self.field.model.names[self.species]} has died out in {share:.1%} of the "
            f"replicas{when} at N = {text.size(size)}, which it never does in the limit"
        )
        # The chance of dying out falls exponentially in N.
        wanted = math.log(SEEN * self.tolerance.ks) / math.log(min(share, 0.99))
        closes_at = text.round_up(max(wanted * size, needed), 2)
        return Delay(cause, tuple(gaps.tolist()), closes_at, grows_in_time=True)

    def delays_of(self, check: Comparison) -> list[Delay]:
        """Name it for any check. Its gap is how far those replicas lie from what is claimed."""
        if not self.is_seen:
            return []
        distances = [self._distance(check, rung) for rung in range(len(self.sizes))]
        return [self.delay(self.shares * np.maximum(distances, 1.0))]

    def _distance(self, check: Comparison, rung: int) -> float:
        values, law = check.samples[rung], check.laws[rung]
        is_extinct = self._marks[rung][: len(values), self.species]
        if len(is_extinct) < len(values) or not is_extinct.any():
            return 0.0
        unit = check.expected[rung].unit if check.expected else law.std() or check.gauge.unit
        gap = np.abs(values[is_extinct] - law.mean()).mean()
        return float(np.nan_to_num(gap / (unit or abs(law.mean()) or 1.0)))


def _extinct(field: MeanField, t: float, x: Array) -> NDArray[np.bool_]:
    """Mark for each replica, a row of x, the species that have died out in it."""
    rows = np.flatnonzero((x == 0).any(axis=1))
    packed = np.packbits(x[rows] == 0, axis=1)
    patterns, places, counts = np.unique(packed, axis=0, return_inverse=True, return_counts=True)
    found = np.zeros(x.shape, bool)
    for i in np.argsort(-counts, kind="stable")[:_MOST_PATTERNS]:
        absent = np.unpackbits(patterns[i], count=x.shape[1]).astype(bool)
        found[rows[places.ravel() == i]] = _staying_absent(field, t, absent)
    return found


def _staying_absent(field: MeanField, t: float, absent: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Strike out each species that some transition can make, while the others are present."""
    while True:
        rates = field.rates(t, field.probes * ~absent)
        can_fire = (np.nan_to_num(rates) != 0).any(axis=0)
        is_made = (field.changes[can_fire] > 0).any(axis=0)
        if not (absent & is_made).any():
            return absent
        absent = absent & ~is_made
