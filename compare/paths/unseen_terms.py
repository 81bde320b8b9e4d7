"""Say when a claim for each size has terms that no check of its law can see."""

import numpy as np

from compare.driver.claim import Claim
from limitcore.inputs import Array
from limitcore.laws import VectorLaw

_UNSEEN = (
    "The claim's terms that vanish on the scale of its spread, such as a bias of the order of the "
    "step size, were not tested. To test one, claim that mean as an Expectation."
)
_LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
_NO_CHANGE = 1e-9


def remarks(claim: Claim) -> list[str]:
    """Look at how the claimed law changes over the last three rungs, in units of its spread.

    A spread that is a power of the size is a rescaling, and no term. Fewer rungs cannot show that a
    change dies away, and so count any.
    """
    runs = claim.runs
    rungs = range(len(runs.runs))[-3:]
    if len(rungs) < 2:
        return [_UNSEEN]
    laws = [claim.law(runs.time(-1, rung), rung) for rung in rungs]
    spreads = np.array([np.atleast_1d(law.std()) for law in laws])
    if not (noisy := (np.isfinite(spreads) & (spreads > 0)).all(axis=0)).any():
        return [_UNSEEN] if np.ptp(np.array([law.mean() for law in laws]), axis=0).any() else []
    spreads = spreads[:, noisy]
    means = np.array([np.atleast_1d(law.mean())[noisy] for law in laws])
    strides = np.diff(np.log(runs.ladder.reach[list(rungs)]))[:, None]
    powers = np.diff(np.log(spreads), axis=0) / strides
    changes = [np.diff(means, axis=0) / spreads[:-1] / strides]
    if not any(isinstance(law, VectorLaw) for law in laws):
        shapes = (np.array([law.ppf(_LEVELS) for law in laws]) - means) / spreads
        changes.append(np.diff(shapes, axis=0) / strides)
    is_power = len(powers) > 1 and np.ptp(powers, axis=0).max() < _NO_CHANGE
    is_usual_power = np.abs(powers * 12 - np.rint(powers * 12)).max() < _NO_CHANGE
    has_terms = not (is_power or is_usual_power) or any(map(_dies_away, changes))
    return [_UNSEEN] if has_terms else []


def _dies_away(changes: Array) -> bool:
    """The changes are (strides, numbers). With one stride, any change counts."""
    first, last = np.abs(changes[[0, -1]])
    is_shrinking = last < (1 - 1e-6) * first if len(changes) > 1 else True
    return bool(((first > _NO_CHANGE) & is_shrinking).any())
