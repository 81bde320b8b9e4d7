"""Make the check of a claimed mean at one time, for the rule to judge as any check of one number.

Its unit is the claimed term, so its signed gap is the ratio of the mean's excess to the term, less
1. With no term, its unit is that of the quantity itself.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from compare.distances.draws import Draws, like
from compare.distances.means import Expected
from compare.distances.tails import shape_of_weights
from compare.driver.stationarity import remedy_for_a_drift
from compare.means import burn_in, misses, rare_events, tails
from compare.means.rungs import Observations, Observed, Series
from compare.verdicts import thresholds
from compare.verdicts.comparison import Comparison
from compare.verdicts.ladder import Ladder
from compare.verdicts.theory import Delay, Flaw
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
_MISSED_SHARE = 0.2
"""Of the tolerance: a larger error for rare events is named in the summary."""
_LARGEST_RATIO = 1e100
_STEADY_FALL, _STEADY_FALL_ON_A_GRID = 2.0, 1e6
"""Means that fall by this factor on each stride, and keep to one line, are no rounding errors.
Those with few bits take the second factor, since such errors can be 4, 2 and 1 last places."""
_ON_THE_LINE, _ROUGHEST_LINE = 1e-4, 0.1
"""In the logarithm of a mean: how far it may be from that line, without noise and with it."""
_PLAIN_Z = 3.0
_TAILS_POOLED = 3


class Claimed(NamedTuple):
    """One rung, with what is claimed of it."""

    seen: Observed
    limit: float
    term: float | None
    missed: float = 0.0
    """The standard error for rare events that the draws may lack."""

    @property
    def error(self) -> float:
        """The standard error of the mean."""
        values = self.seen.draws.values
        return math.hypot(float(values.std()) / len(values) ** 0.5, self.missed)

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


MeanDelays = Callable[[Comparison, Sequence[Observed]], Sequence[Delay]]
"""It gives the known reasons why a check, which has these rungs, is still far from its limit."""


def no_delays(check: Comparison, rungs: Sequence[Observed]) -> Sequence[Delay]:
    return ()


def checks_of(
    claim: Expectation,
    found: Observations,
    tolerance: float,
    state: str,
    delays: MeanDelays = no_delays,
) -> MeanChecks:
    """Make a check at each time. `state` names what the runs hold."""
    require_times(claim, found)
    claimed = [_claimed(claim, series, found.ladder) for series in found.series]
    ladder, kept, remarks = _usable(found.ladder, claimed, tolerance)
    claimed = [[rungs[k] for k in kept] for rungs in claimed]
    remarks += _on_missed_events(ladder, claimed, tolerance)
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
        check = replace(check, delays=tuple(delays(check, [each.seen for each in rungs])))
        if found.runs and rungs[-1].seen is series.rungs[-1]:
            check = _with_burn_in(check, found, found.runs.checked[index], tolerance)
        comparisons.append(check)
    return MeanChecks(_with_span(ladder, claimed[-1]), comparisons, claimed, remarks)


def _claimed(claim: Expectation, series: Series, ladder: Ladder) -> list[Claimed]:
    errors = rare_events.missed_errors(
        samples=[each.draws.values for each in series.rungs],
        roundings=[each.rounding for each in series.rungs],
        reach=ladder.reach,
    )
    return [
        Claimed(
            seen=each,
            limit=claim._limit_at(each.time),
            term=misses.term_of(claim, each, series.asked),
            missed=missed,
        )
        for each, missed in zip(series.rungs, errors, strict=True)
    ]


def _on_missed_events(
    ladder: Ladder, claimed: Sequence[Sequence[Claimed]], tolerance: float
) -> list[str]:
    """Say so if most of the last rung's error is for events that it lacks, and that matters."""
    for *_, last in claimed:
        is_wide = last.missed > _MISSED_SHARE * tolerance * abs(last.term or 1.0)
        if is_wide and last.missed > last.error / 2:
            return [
                f"The interval{ladder.at(last.seen.size)} allows for rare values that its draws "
                "may have missed."
            ]
    return []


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
    fallen very far, neither as claimed, nor as they fell before, nor on their way further down, all
    of their size may be rounding.
    """
    rung = rungs[k]
    values = rung.seen.draws.values
    size = float(np.abs(values).max())
    largest = max(float(np.abs(each.seen.draws.values).mean()) for each in rungs)
    is_deep = size < _DEEP * largest or (size < _DEEP_ON_A_GRID * largest and _has_few_bits(values))
    later = (float(np.abs(each.seen.draws.values).max()) for each in rungs[k + 1 :])
    if not is_deep or any(0 < each < _FAR_BELOW * size for each in later):
        return rung.seen.rounding
    if _keeps_falling(rungs[: k + 1]):
        return rung.seen.rounding
    if rung.term:
        error = float((values / rung.term).std()) / len(values) ** 0.5
        allowed = _PLAIN_Z * error + thresholds.NEGLIGIBLE_SHARE * tolerance
        if abs(rung.excess / rung.term - 1) < allowed:
            return rung.seen.rounding
    if _is_equal_by_chance(rungs, k):
        return 0.0
    return max(size, rung.seen.rounding) or _DEEP * largest


def _keeps_falling(rungs: Sequence[Claimed]) -> bool:
    """Tell whether the last mean is where the fall of those before it leads.

    That fall may be geometric, or a power of the size, or the product of the two.
    """
    rungs = rungs[-4:]
    values = [np.abs(each.seen.draws.values) for each in rungs]
    means = np.array([each.mean() for each in values])
    fall = _STEADY_FALL_ON_A_GRID if _has_few_bits(values[-1]) else _STEADY_FALL
    if len(means) < 3 or not means.all() or (means[-3:-1] < fall * means[-2:]).any():
        return False
    errors = np.array([(each / each.mean()).std() / len(each) ** 0.5 for each in values])
    sizes = np.array([each.seen.size for each in rungs], float)
    reach = (sizes / sizes[-1]) ** np.sign(sizes[-1] - sizes[0])
    for columns in ([reach], [np.log(reach)], [reach, np.log(reach)]):
        if len(means) < (count := len(columns) + 2):
            continue
        design = np.column_stack([np.ones(len(means)), *columns])[-count:]
        weights = np.append(-np.linalg.solve(design[:-1].T, design[-1]), 1.0)
        allowed = _ON_THE_LINE + _PLAIN_Z * np.linalg.norm(weights * errors[-count:])
        if abs(weights @ np.log(means[-count:])) < allowed < _ROUGHEST_LINE:
            return True
    return False


def _is_equal_by_chance(rungs: Sequence[Claimed], k: int) -> bool:
    """Tell whether equal draws are an indicator's, or another rung has their value among others."""
    values = rungs[k].seen.draws.values
    if np.ptp(values):
        return False
    samples = [each.seen.draws.values for each in rungs]
    if all(np.isin(each, (0, 1)).all() for each in samples):
        return True
    return any(np.ptp(each) and (each == values[0]).any() for each in samples)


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
                standard_error=rung.missed,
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
    return are_equal and not rungs[-1].missed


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
    remedy = remedy_for_a_drift(check.delays)
    if left.seen > expected.error_bound:
        bound = thresholds.DRIFT_MARGIN * left.seen / expected.unit
        reason = (
            "The mean at the last size is still changing in time, so part of its bias is that of "
            f"the start, perhaps {left.seen:.2g}. {remedy}"
        )
        hides_gaps = left.seen > thresholds.ROUGH_SHARE * share * expected.unit
        return check.flawed(Flaw(reason, hides_gaps, bound))
    if _PLAIN_Z * error + expected.error_bound < gap <= left.unseen:
        reason = (
            "The run forgets its start so slowly that what is left of it could be the whole gap. "
            f"{remedy}"
        )
        return check.flawed(Flaw(reason, hides_gaps=False))
    return check
