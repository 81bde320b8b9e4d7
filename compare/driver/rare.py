"""Coordinates that the limit itself expects to be too rare to move at the last size.

Let a count have the small mean μ. After rescaling, its value 0 lies √μ standard deviations from its
mean, whatever the unit is. So the claimed law and the value at which the replicas sit give μ. That
grows in proportion to the size, and it is also about the share of the replicas that have moved.

A count whose mean at the last size is below ¼ is left out of every check. What it explains of the
other coordinates is taken off them. One that should have moved and did not is a gap.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from compare.driver.names import Title
from compare.verdicts import thresholds
from compare.verdicts.ladder import Ladder
from limitcore.inputs import Array
from limitcore.laws import Distribution, Gaussian, SimulatedVector, VectorLaw

NOTHING_LEFT = (
    "The limit itself expects every coordinate to be too rare to move in most replicas. Use larger "
    "sizes."
)
_SLACK = 3.0
"""The factor by which a count's growth with the size may differ from proportion."""
_FEWEST_MOVERS = 50
"""If so many replicas should have moved, at least a tenth of them must have."""


def too_rare(
    states: Sequence[Array], laws: Sequence[Distribution | VectorLaw], ladder: Ladder
) -> NDArray[np.bool_]:
    """Mark those coordinates. One that should have moved and did not is not among them."""
    x = states[-1]
    rare = np.zeros(x.shape[1], bool)
    if not isinstance(laws[-1], Gaussian | SimulatedVector):
        return rare
    # Replicas with a continuous law never tie, so a few rows rule out most coordinates.
    candidates = np.flatnonzero((np.diff(x[:256], axis=0) == 0).any(axis=0))
    for j in candidates[laws[-1].var()[candidates] > 0].tolist():
        rare[j] = _is_rare(j, states, laws, ladder)
    return rare


def _is_rare(
    j: int, states: Sequence[Array], laws: Sequence[Distribution | VectorLaw], ladder: Ladder
) -> bool:
    def root_of_count(rung: int) -> float:
        mean, spread = (np.atleast_1d(each)[j] for each in (laws[rung].mean(), laws[rung].std()))
        return float((mean - np.median(states[rung][:, j])) / (spread or np.inf))

    root = root_of_count(-1)
    count = root**2
    moves = (states[-1][:, j] - np.median(states[-1][:, j])) * np.sign(root)
    if not 0 < count < thresholds.RARE_COUNT or (moves < 0).any():
        return False
    expected = count * len(moves)
    if expected > _FEWEST_MOVERS and np.count_nonzero(moves) < expected / 10:
        return False
    earlier = range(len(states) - 1)
    growths = (
        root_of_count(k) / root * (ladder.reach[-1] / ladder.reach[k]) ** 0.5 for k in earlier
    )
    return all(_SLACK**-0.5 < growth < _SLACK**0.5 for growth in growths)


def in_words(left_out: NDArray[np.bool_], title: Title, ladder: Ladder) -> list[str]:
    """Name the coordinates that were left out, if some were and others were not."""
    if left_out.all() or not left_out.any():
        return []
    names = [title.coordinate(j, len(left_out)) for j in np.flatnonzero(left_out).tolist()]
    listed = " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
    verb, pronoun = ("is", "it") if len(names) == 1 else ("are", "them")
    return [
        f"{listed} {verb} left out of every check: the limit itself expects {pronoun} to be too "
        f"rare to move in most replicas{ladder.at(ladder.sizes[-1])}."
    ]
