"""What it does to a claimed mean that whole steps miss the time that was asked for.

A limit that is a curve is taken at the time that a rung reached, and so is not affected. A limit
that is a number belongs to the asked time. The mean is then off by its slope times the miss, which
for a step size η is of the order η, like the usual term.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from compare.means.paths import means_over_time
from compare.means.rungs import Observations, Observed
from compare.verdicts.comparison import Comparison
from compare.verdicts.theory import Flaw
from limitcore import text
from limitcore.inputs import Array
from limitcore.run import SAME_TIME
from limits.expectation import Expectation

_NEIGHBOURS = 3
"""The slope at a save is taken from the chords to so many of the nearest recorded states."""
_STEEPER = 4.0
"""The factor by which the slope at a save may exceed those chords, which span a lag or more."""
_HARMLESS_SHARE = 0.2
"""Of the tolerance: the most of a term that a miss may take, on a rung that counts."""
_VANISHED = 1e-6
"""A term is 0 at the asked time if it is this share of that at a step nearby."""
_REMEDY = "Give the limit as a formula in t, or use sizes whose steps fall on the times."


@dataclass(frozen=True, eq=False)
class Misses:
    usable: Observations
    """Without the rungs that are left out."""
    errors: Mapping[Observed, float] = field(default_factory=dict)
    """How far the miss could move each mean, where there is one."""
    remarks: Sequence[str] = ()

    def counted(self, check: Comparison, rungs: Sequence[Observed]) -> Comparison:
        """Add the errors to a check's allowances, and name the last rung's as a flaw."""
        errors = [self.errors.get(each, 0.0) for each in rungs]
        if not any(errors):
            return check
        expected = [
            each._replace(error_bound=each.error_bound + error)
            for each, error in zip(check.expected, errors, strict=True)
        ]
        check = replace(check, expected=expected)
        if not errors[-1]:
            return check
        reason = (
            f"The limit is a number for t = {check.time:g}, but the last size's nearest step "
            f"misses that time by {abs(rungs[-1].time - (check.time or 0.0)):.2g}. That could move "
            f"the mean by {errors[-1]:.2g}. {_REMEDY}"
        )
        bound = errors[-1] / expected[-1].unit
        return check.flawed(Flaw(reason, hides_gaps=False, false_gap=bound))


def of(claim: Expectation, found: Observations, tolerance: float) -> Misses:
    """Bound each miss. A rung whose term it hides is left out, if two others are left."""
    errors = {} if claim._limit_has_time else _errors(found)
    if not errors or claim.term is None:
        return Misses(found, errors)

    def hides_the_term(seen: Observed) -> bool:
        term = claim._term_at(seen.size, seen.time) or 0.0
        noise = float(seen.draws.values.std()) / len(seen.draws) ** 0.5
        return errors.get(seen, 0.0) > max(_HARMLESS_SHARE * tolerance * abs(term), noise)

    sizes = found.ladder.sizes
    places = range(len(sizes))
    lost = [k for k in places if any(hides_the_term(each.rungs[k]) for each in found.series)]
    kept = [k for k in places if k not in lost]
    if not lost or len(kept) < 2:
        return Misses(found, errors)
    usable = replace(
        found,
        ladder=replace(found.ladder, sizes=[sizes[k] for k in kept]),
        series=[each._replace(rungs=[each.rungs[k] for k in kept]) for each in found.series],
    )
    shown = ", ".join(text.size(sizes[k]) for k in lost)
    remark = (
        f"Left out: {found.ladder.parameter} = {shown}, where whole steps miss the time by enough "
        f"to hide the term. {_REMEDY}"
    )
    return Misses(usable, errors, [remark])


def term_of(claim: Expectation, seen: Observed, asked: float | None) -> float | None:
    """Give the term at the time that a rung reached, or 0 if it vanishes at the asked time.

    Half a step from its zero, a term is no larger than the smaller terms that the claim leaves out.
    """
    term = claim._term_at(seen.size, seen.time)
    if not term or asked is None or asked == seen.time:
        return term
    if abs(claim._term_at(seen.size, asked) or 0.0) < _VANISHED * abs(term):
        return 0.0
    return term


def _errors(found: Observations) -> dict[Observed, float]:
    """Bound how far each mean is from that at the asked time. In stationarity it is the same."""
    runs = found.runs
    if runs is None or (runs.setup.start == "stationary" and runs.setup.burn_in != 0):
        return {}
    missed = [
        (rung, seen, abs(seen.time - series.asked))
        for series in found.series
        for rung, seen in enumerate(series.rungs)
        if series.asked and abs(seen.time - series.asked) > SAME_TIME * series.asked
    ]
    if not missed:
        return {}
    with np.errstate(all="ignore"):
        paths = means_over_time(runs, found.quantity)
    return {seen: miss * _slope(paths[rung], seen) for rung, seen, miss in missed}


def _slope(path: Array, seen: Observed) -> float:
    """Bound the slope of a rung's mean path at a save."""
    values = seen.draws.values
    lags = np.abs(path[:, 0] - seen.time)
    changes = np.abs(path[:, 1] - values.mean())
    others = np.flatnonzero((lags > 1e3 * SAME_TIME * seen.time) & np.isfinite(changes))
    if not others.size:  # With one state alone, only the size of the draws gives a scale.
        return _STEEPER * float(np.abs(values).mean()) / seen.time
    _, firsts = np.unique(lags[others].round(12), return_index=True)
    nearest = others[firsts[:_NEIGHBOURS]]
    return _STEEPER * float((changes[nearest] / lags[nearest]).max())
