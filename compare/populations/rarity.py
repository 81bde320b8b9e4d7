"""How far each species' count is from normal, and which are too rare to be checked.

Let a share have the limit x, and √N times it the standard deviation s. Its count then has the
spread s√N, on the whole numbers. That lattice alone leaves 0.2/(s√N) in KS, and 0.25/(s√N) in W₁. A
count that comes in bursts has a skewness of up to twice its spread over its mean, 2s/(x√N), and by
Edgeworth's expansion that leaves 0.066 and 0.16 times as much.

A verdict waits for a rare species. But in the tail of a queue, each level is far rarer than the one
before, and no size would check them all. If some species is that rare, then those of the small ones
that are not normal yet are left out, at the times when that is so. The result names them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import qr

from compare.measures import Tolerance
from compare.populations.course import Course
from compare.verdicts import thresholds
from limitcore import inputs, text
from limitcore.inputs import Array

FEW = 10
"""An expected count below this is far from normal."""
SMALL_SHARE = 0.05
"""Of the largest share. A larger species is always checked."""
_OUT_OF_REACH = 1e7
"""At this size, the usual replicas take hours for each relaxation time."""
_MOST_NAMED = 3


@dataclass(frozen=True, eq=False)
class Counts:
    """The limit of every species at one time."""

    shares: Array
    spreads: Array
    """They are 0 where the limit's noise is lost in the rounding of the others'."""

    @classmethod
    def at(cls, course: Course, t: float) -> "Counts":
        variances = course.cov(t).diagonal()
        is_noisy = variances > inputs.ROUNDING * variances.max()
        return cls(course.centre(t), np.sqrt(np.where(is_noisy, variances, 0.0)))

    def gaps(self, size: float) -> tuple[Array, Array]:
        """Give those of each species from its normal law, in KS and in W₁."""
        is_noisy = self.spreads > 0
        lattice = is_noisy / np.where(is_noisy, self.spreads, 1.0) / size**0.5
        skewness = 2 * self.spreads / np.maximum(self.shares, 1e-100) / size**0.5
        return 0.2 * lattice + 0.066 * skewness, 0.25 * lattice + 0.16 * skewness

    def normal_from(self, tolerance: Tolerance) -> Array:
        """Give the sizes from which those gaps leave room in the tolerance for an interval."""
        ks, w1 = self.gaps(1.0)
        return (np.maximum(ks / tolerance.ks, w1 / tolerance.w1) / thresholds.COMPUTED_SHARE) ** 2

    @property
    def is_small(self) -> NDArray[np.bool_]:
        return self.shares < SMALL_SHARE * self.shares.max()


def left_out(counts: Sequence[Counts], size: float, tolerance: Tolerance) -> NDArray[np.bool_]:
    """Mark for each time the species that are too rare then, if no size would check them all."""
    needed = np.array([each.normal_from(tolerance) for each in counts])
    is_small = np.array([each.is_small for each in counts])
    usual = np.array([each.normal_from(Tolerance()) for each in counts])
    has_a_tail = (is_small & (usual > _OUT_OF_REACH)).any()
    return is_small & ((needed > size) | (needed == 0)) & has_a_tail


def kept_species(is_rare: NDArray[np.bool_], conserved: Array) -> list[int]:
    """List the rest. If none would be left, list them all.

    A conserved total would show a rare species again, as the sum of the others. So each total also
    takes out one species, which follows from it.
    """
    kept = np.flatnonzero(~is_rare)
    if kept.size and np.abs(conserved[:, is_rare]).sum() > 1e-9:
        totals = conserved[:, kept[::-1]]
        order = qr(totals, mode="r", pivoting=True)[1]
        kept = np.setdiff1d(kept, kept[::-1][order[: np.linalg.matrix_rank(totals, 1e-9)]])
    return kept.tolist() or list(range(len(is_rare)))


def in_words(
    names: Sequence[str],
    is_rare: NDArray[np.bool_],
    counts: Sequence[Counts],
    size: float,
    tolerance: Tolerance,
    times: Sequence[float] = (),
) -> str:
    """Name the species that were left out, and say from what size the first would be checked.

    `times` are those at which they were left out, if there are others.
    """
    rare = np.flatnonzero(is_rare).tolist()
    listed = [names[j] for j in rare]
    if len(listed) > _MOST_NAMED:
        listed = [*listed[: _MOST_NAMED - 1], f"{len(listed) - _MOST_NAMED + 1} more species"]
    when = f" at t = {_joined([f'{t:g}' for t in times])}" if times else ""
    lead = (
        f"{_joined(listed)} {'are' if len(rare) > 1 else 'is'} too rare to be near normal at N = "
        f"{text.size(size)}, and left out of every check{when}."
    )
    return " ".join([lead, *_of_the_commonest(names, rare, counts, size, tolerance)])


def _joined(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def by_pattern(is_rare: NDArray[np.bool_]) -> list[list[int]]:
    """Group the times, which are the rows, at which the same species are rare."""
    groups: dict[bytes, list[int]] = {}
    for row, marks in enumerate(is_rare):
        groups.setdefault(marks.tobytes(), []).append(row)
    return list(groups.values())


def of_the_unseen(
    names: Sequence[str], counts: Sequence[Counts], size: float, tolerance: Tolerance
) -> list[str]:
    """Say from what size a species that is absent from most replicas would be near normal."""
    marks = [(size * each.shares < thresholds.RARE_COUNT) & (each.spreads > 0) for each in counts]
    unseen = np.flatnonzero(np.any(marks, axis=0)).tolist()
    return _of_the_commonest(names, unseen, counts, size, tolerance) if unseen else []


def _of_the_commonest(
    names: Sequence[str],
    rare: Sequence[int],
    counts: Sequence[Counts],
    size: float,
    tolerance: Tolerance,
) -> list[str]:
    shares = np.min([each.shares for each in counts], axis=0)
    first = max(rare, key=lambda j: shares[j])
    needed = max(each.normal_from(tolerance)[first] for each in counts)
    if not size < needed < inputs.LARGEST_SIZE:
        return []
    return [
        f"{names[first]} has an expected count of {text.amount(size * shares[first])}, and would "
        f"be near normal from about N = {text.size(text.round_up(needed, 2))}."
    ]
