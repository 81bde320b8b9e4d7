"""Make the check of a claimed mean at one time, for the rule to judge as any check of one number.

Its unit is the claimed term, so its signed gap is the ratio of the mean's excess to the term, less
1. With no term, its unit is that of the quantity itself.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from compare.distances.draws import Draws, like
from compare.distances.means import Expected
from compare.distances.tails import shape_of_weights
from compare.means import burn_in, misses, tails
from compare.means.rungs import Observations, Observed, Series
from compare.verdicts import thresholds
from compare.verdicts.comparison import Comparison
from compare.verdicts.ladder import Ladder
from compare.verdicts.theory import Flaw
from compare.verdicts.validity import wild_weights
from limitcore import text
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Normal
from limits.expectation import Expectation

_DEEP, _DEEP_ON_A_GRID, _GRID_BITS = 1e-11, 1e-5, 16
"""Draws may be mere rounding errors at this share of the ladder's largest. At the second share they
are, if they have so few bits."""
_FAR_BELOW = 1e-8
"""Draws are no rounding errors if those of a later rung are smaller by this factor, and not 0."""
_ROUNDING_SHARE = 0.2
"""Of the tolerance: the most of a term that rounding may take, on a rung that counts."""
_LARGEST_RATIO = 1e100
_UNSEEN_EVENTS = 1.5
"""If n draws show no event, its chance is below 3/n, at 95%. That is two such standard errors."""
_PLAIN_Z = 3.0
_TAILS_POOLED = 3


class Claimed(NamedTuple):
    """One rung, with what is claimed of it."""

    seen: Observed
    limit: float
    term: float | None

    @property
    def excess(self) -> float:
        """The mean less its limit."""
        return float(self.seen.draws.mean()) - self.limit


@dataclass(frozen=True, eq=False)
class MeanChecks:
    """The checks of one claim, on the rungs that can show it."""

    ladder: Ladder
    comparisons: Sequence[Comparison]
    rungs: Sequence[Sequence[Claimed]]
    """For each comparison."""
    remarks: Sequence[str]

    @property
    def replicas(self) -> list[int]:
        return [len(each.seen.draws) for each in self.rungs[0]]


def require_times(claim: Expectation, found: Observations) -> None:
    if claim._has_time and found.series[0].asked is None:
        raise InputError(
            "The claim depends on the time t, but these draws are stationary or have no time. Run "
            "from a start, with times, or leave t out. A term takes the size alone."
        )


def checks_of(claim: Expectation, found: Observations, tolerance: float, state: str) -> MeanChecks:
    """Make a check at each time. `state` names what the runs hold."""
    require_times(claim, found)
    claimed = [_claimed(claim, series) for series in found.series]
    ladder, kept, remarks = _usable(found.ladder, claimed, tolerance)
    claimed = [[rungs[k] for k in kept] for rungs in claimed]
    comparisons = []
    for index, (series, rungs) in enumerate(zip(found.series, claimed, strict=True)):
        quantity = f"mean of {claim._quantity(state)}"
        name = quantity if series.asked is None else f"{quantity} at t = {series.asked:g}"
        about = Comparison(
            name=name,
            quantity=quantity,
            kind="expectation",
            time=series.asked,
            times=() if series.asked is None else [each.seen.time for each in rungs],
            expected_rate=thresholds.EXPECTED_RATE_OF_A_MEAN,
        )
        check = _filled(about, rungs).flawed(_if_heavy_tailed(claim._quantity(state), rungs))
        if found.runs and rungs[-1].seen is series.rungs[-1]:
            check = _with_burn_in(check, found, found.runs.checked[index], tolerance)
        comparisons.append(check)
    return MeanChecks(_with_span(ladder, claimed[-1]), comparisons, claimed, remarks)


def _claimed(claim: Expectation, series: Series) -> list[Claimed]:
    return [
        Claimed(each, claim._limit_at(each.time), misses.term_of(claim, each, series.asked))
        for each in series.rungs
    ]


def _with_span(ladder: Ladder, rungs: Sequence[Claimed]) -> Ladder:
    """A term that falls geometrically shows as much on a short ladder as a power on a long one."""
    span: float = thresholds.LEAST_SPAN_OF_A_MEAN[ladder.over]
    first, last = rungs[0].term, rungs[-1].term
    if first and last and abs(first) > thresholds.GEOMETRIC_FALL * abs(last):
        span = min(span, max(math.floor(ladder.reach[-1] / ladder.reach[0]), 4))
    return replace(ladder, least_span=span)


# Which rungs count


def _usable(
    ladder: Ladder, claimed: Sequence[Sequence[Claimed]], tolerance: float
) -> tuple[Ladder, list[int], list[str]]:
    """Leave out the rungs where the term is 0, or is lost in rounding. Say which, and why."""
    places = range(len(ladder.sizes))
    lost = [k for k in places if any(_is_lost(rungs, k, tolerance) for rungs in claimed)]
    kept = [k for k in places if k not in lost]
    if not kept:
        raise InputError(
            "At every size, the term is 0 or is lost in the rounding of the mean, at one time at "
            "least. A tolerance is a share of the term, so use sizes and times at which it is "
            "larger, or leave it out."
        )
    sizes = ", ".join(text.size(ladder.sizes[k]) for k in lost)
    remark = f"Left out: {ladder.parameter} = {sizes}, where the term is 0 or is lost in rounding."
    return replace(ladder, sizes=[ladder.sizes[k] for k in kept]), kept, [remark] if lost else []


def _is_lost(rungs: Sequence[Claimed], k: int, tolerance: float) -> bool:
    """A term may be far below the rounding, and yet be refuted by a mean that is far above it."""
    rung = rungs[k]
    if rung.term is None:
        return False
    rounding = _rounding(rungs, k, tolerance)
    is_unresolved = rounding >= _ROUNDING_SHARE * tolerance * abs(rung.term)
    if not rung.term:  # A geometric term underflows, and a term that changes sign passes through 0.
        return True
    return is_unresolved and abs(rung.excess) <= rounding / (_ROUNDING_SHARE * tolerance)


def _rounding(rungs: Sequence[Claimed], k: int, tolerance: float = 0.0) -> float:
    """Bound the rounding error of a mean.

    A user's own losses do not show the numbers that they were computed from. So where they have
    fallen very far, neither as claimed nor on their way further down, all of their size may be
    rounding.
    """
    rung = rungs[k]
    values = rung.seen.draws.values
    size = float(np.abs(values).max())
    largest = max(float(np.abs(each.seen.draws.values).mean()) for each in rungs)
    is_deep = size < _DEEP * largest or (size < _DEEP_ON_A_GRID * largest and _has_few_bits(values))
    later = (float(np.abs(each.seen.draws.values).max()) for each in rungs[k + 1 :])
    if not is_deep or any(0 < each < _FAR_BELOW * size for each in later):
        return rung.seen.rounding
    if rung.term:
        error = float((values / rung.term).std()) / len(values) ** 0.5
        allowed = _PLAIN_Z * error + thresholds.NEGLIGIBLE_SHARE * tolerance
        if abs(rung.excess / rung.term - 1) < allowed:
            return rung.seen.rounding
    return 0.0 if _unseen_events(rungs, k) else max(size, rung.seen.rounding) or _DEEP * largest


def _has_few_bits(values: Array) -> bool:
    """A difference of two numbers that are nearly equal is a small multiple of their last place."""
    return not (np.ldexp(np.frexp(values[:4096])[0], _GRID_BITS) % 1).any()


# The numbers of a check


def _filled(about: Comparison, rungs: Sequence[Claimed]) -> Comparison:
    expected = []
    for k, rung in enumerate(rungs):
        unit = 1.0
        rounding = rung.seen.rounding
        if rung.term is None:
            rounding = _rounding(rungs, k)
        else:
            unit = max(abs(rung.term), abs(rung.excess) / _LARGEST_RATIO)
        expected.append(
            Expected(
                value=rung.limit + (rung.term or 0.0),
                unit=unit,
                error_bound=rounding,
                standard_error=_unseen_events(rungs, k),
                limit=rung.limit,
                term=rung.term,
            )
        )
    draws = [_unweighted(each.seen.draws) for each in rungs]
    shape = shape_of_weights(rungs[-1].seen.draws.weights)
    return replace(
        about,
        samples=[each.values for each in draws],
        designs=draws,
        laws=[Normal(each.value, 0.0) for each in expected],
        expected=expected,
        is_exact=_is_deterministic(rungs),
    ).flawed(Flaw(wild_weights(shape)) if shape > thresholds.HEAVIEST_WEIGHTS else None)


def _unweighted(draws: Draws) -> Draws:
    """Give plain draws with the same mean, and with its standard error by the delta method."""
    if draws.weights is None:
        return draws
    mean = draws.mean()
    plain = like(draws, mean + len(draws) * draws.weights * (draws.values - mean))
    plain.__dict__["weights"] = None
    return plain


def _is_deterministic(rungs: Sequence[Claimed]) -> bool:
    """It takes two draws on every rung to show that there is no noise."""
    values = [each.seen.draws.values for each in rungs]
    are_equal = all(len(each) > 1 and not np.ptp(each) for each in values)
    return are_equal and not _unseen_events(rungs, len(rungs) - 1)


def _unseen_events(rungs: Sequence[Claimed], k: int) -> float:
    """Give a standard error for draws that are all equal, if that may be by chance.

    It may if they are those of an indicator, or if another rung has this value among others.
    """
    values = rungs[k].seen.draws.values
    if np.ptp(values):
        return 0.0
    nearest_first = sorted(range(len(rungs)), key=lambda j: abs(j - k))
    others = [rungs[j].seen.draws.values for j in nearest_first]
    if all(np.isin(each, (0, 1)).all() for each in others):
        return _UNSEEN_EVENTS / len(values)
    for each in others:
        if np.ptp(each) and (each == values[0]).any():
            jumps = np.abs(each - values[0])
            return _UNSEEN_EVENTS * float(jumps[jumps > 0].mean()) / len(values)
    return 0.0


# Flaws


def _if_heavy_tailed(quantity: str, rungs: Sequence[Claimed]) -> Flaw | None:
    """Refuse a quantity with no variance. The last few rungs pool their evidence."""
    found = [tails.heavy_tail(each.seen.draws.values) for each in rungs[-_TAILS_POOLED:]]
    heavy = [each for each in found if each]
    if found[-1] is None and len(heavy) < 2:
        return None
    evidence = sum(each.evidence for each in heavy)
    power = f"the chance of exceeding s falls like s^−{1 / heavy[-1].shape:.2g}"
    if evidence > tails.DECISIVE:
        raise InputError(
            f"{quantity} seems to have an infinite variance: {power}, and a variance needs a "
            "power clearly above 2. So its mean has no interval that can be trusted. Claim the "
            "mean of a bounded or a logarithmic function of it, or claim its law."
        )
    if evidence < -tails.DECISIVE:
        return None
    return Flaw(
        f"The variance may be infinite: {power}, as far as these draws reach. More replicas would "
        "tell such a tail from a lognormal one. Or claim the mean of a bounded function."
    )


def _with_burn_in(check: Comparison, found: Observations, save: int, share: float) -> Comparison:
    """Count what is left of the start, on a run that the user or its simulator has burnt in."""
    runs = found.runs
    assert runs is not None
    if not runs.setup.burn_in:
        return check
    if averages := found.series[-1].rungs[-1].averages:
        left = burn_in.in_a_window(averages)
    else:
        left = burn_in.at_a_save(runs, save, found.quantity)
    values, expected = check.samples[-1], check.expected[-1]
    gap = abs(values.mean() - expected.value)
    error = values.std() / len(values) ** 0.5
    if left.seen > expected.error_bound:
        bound = thresholds.DRIFT_MARGIN * left.seen / expected.unit
        reason = (
            "The mean at the last size is still changing in time, so part of its bias is that of "
            f"the start, perhaps {left.seen:.2g}. Raise burn_in."
        )
        hides_gaps = left.seen > thresholds.ROUGH_SHARE * share * expected.unit
        return check.flawed(Flaw(reason, hides_gaps, bound))
    if _PLAIN_Z * error + expected.error_bound < gap <= left.unseen:
        reason = (
            "The run forgets its start so slowly that what is left of it could be the whole gap. "
            "Raise burn_in."
        )
        return check.flawed(Flaw(reason, hides_gaps=False))
    return check
