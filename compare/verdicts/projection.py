"""From what size a check agrees, or would agree, and how many replicas would settle it.

The size at which a check would agree comes from the forecast or the slowest term, with room for the
intervals. With neither, it is a rough extrapolation of the distance that would be the last to
agree.

A fitted rate comes from a weighted regression of log distance on log size, over the rungs whose
intervals exclude 0. Below 0.1, the result says that the approach means little.
"""

import math
from itertools import takewhile

import numpy as np

from compare.measures import Estimate
from compare.verdicts import thresholds
from compare.verdicts.evidence import Evidence
from compare.verdicts.power import radii, replicas_for_ks
from compare.verdicts.theory import Delay
from limitcore import text
from limitcore.inputs import Array
from limitcore.moment_gaps import arrival
from limitcore.text import round_up


def agrees_from(seen: Evidence) -> float | None:
    """Give the first size from which every rung is within the tolerance."""
    rungs = (each.rung for each in reversed(seen.measurements))
    agreeing = list(takewhile(lambda rung: rung.within(seen.tolerance), rungs))
    return agreeing[-1].size if agreeing else None


def fitted_rate(seen: Evidence) -> Estimate | None:
    return seen.remaining[0].fitted_rate()


def is_too_noisy(seen: Evidence) -> bool:
    """Tell whether an interval is too wide to fit within its tolerance even at distance 0."""
    return any(lasting_radius(seen, each, limit) >= limit for _, each, limit in seen.distances)


def lasting_radius(seen: Evidence, distance: Estimate, limit: float) -> float:
    """Give the interval's radius once the gap has closed. Against a point it shrinks too."""
    radius = distance.high - distance.value
    against_a_point = seen.last.spread is None and seen.last.rung.mean is None
    if against_a_point and distance.value > limit:
        return radius * limit / distance.value
    return radius


def slowest_distance(seen: Evidence) -> tuple[float, float | None]:
    """Give the decades of size that the last distance to agree still needs, and its fitted rate."""
    fitted = fitted_rate(seen)
    main = fitted.value if fitted and fitted.value > 0 and seen.distance_falls else None
    needs = []
    for name, estimate, limit in seen.distances:
        rate = main
        if name == "KS" and estimate.value < thresholds.UNSATURATED_KS:
            own = seen.trend("KS").fitted_rate()  # It can be slower than W₁'s.
            if own and own.value > 0 and seen.trend("KS").falls():
                rate = own.value
        room = max(limit - lasting_radius(seen, estimate, limit), 1e-12)
        decades = math.log10(max(estimate.value / room, 1.0)) / (rate or seen.expected_rate)
        needs.append((decades, rate))
    return max(needs, key=lambda need: need[0])


def extrapolated_size(seen: Evidence) -> float | None:
    """Say where the trend would agree. None if the intervals are too wide, or it is 10³⁰ away."""
    if is_too_noisy(seen) or (decades := slowest_distance(seen)[0]) >= 30:
        return None
    return round_up(seen.ladder.beyond(10**decades), 1)


def shortfalls(seen: Evidence) -> Array:
    """Give the forecast's gaps at the outlook's sizes, in tolerances."""
    limits, gaps = seen.tolerance, seen.outlook.gaps if seen.outlook else ()
    return np.array([max(gap.ks / limits.ks, gap.w1 / limits.w1) for gap in gaps])


def room(seen: Evidence) -> float:
    """Give the share of the tolerance that the intervals leave, or 1 if they leave none."""
    left = min(1 - lasting_radius(seen, each, limit) / limit for _, each, limit in seen.distances)
    return left if left > 0 else 1.0


def waits_for_forecast(seen: Evidence) -> bool:
    """Tell whether the run follows a forecast whose own moments keep it from agreeing."""
    if not (seen.outlook and seen.follows_forecast):
        return False
    ahead = np.array(seen.outlook.sizes) >= seen.ladder.reach[-1]
    return bool((shortfalls(seen)[ahead] > room(seen)).any())


def slowest_delay(seen: Evidence) -> Delay | None:
    """Of the delays that matter on the last rungs, pick the one that lasts longest."""
    rungs = (seen.ladder.baseline, -1)
    active = [delay for delay in seen.delays if any(delay.gaps[rung] for rung in rungs)]
    if not active or seen.claim_is_another:
        return None
    predicted = max(map(seen.predicted_gap, rungs))
    if not (seen.claim_is_derived or seen.is_explained(seen.distance, predicted)):
        return None
    return max(active, key=lambda delay: delay.closes_at)


def would_agree_at(seen: Evidence) -> float | None:
    """Give the size that a forecast or a delay names. Without either, extrapolate the trend."""
    if seen.is_within:
        return None
    delay = slowest_delay(seen)
    size = delay.closes_at if delay and delay.closes_at > seen.ladder.reach[-1] else 0.0
    if seen.outlook and waits_for_forecast(seen):
        sizes = np.array(seen.outlook.sizes)
        size = max(size, arrival(sizes, shortfalls(seen) / room(seen)) or math.inf)
    if not size:
        return extrapolated_size(seen)
    return seen.ladder.size_at(size) if size < math.inf else None


def replicas_needed(seen: Evidence) -> float:
    """Say how many would place the last rung's distances on one side of their tolerances."""
    rung = seen.last.rung
    factors = [1.5, thresholds.FEWEST_DRAWS / seen.last.effective]
    for _, estimate, limit in seen.distances:
        radius = estimate.high - estimate.value
        wanted = limit / radii(0.01)[0]
        if estimate.low > 0 and radius < limit:  # Otherwise the value is mostly noise.
            wanted = np.clip(abs(limit - estimate.value), limit / 10, wanted)
        factors.append((radius / wanted) ** 2)
    if seen.is_beyond and not seen.is_of_a_mean:
        factors.append((seen.smallest_visible_move / thresholds.VISIBLE_MOVE) ** 2)
    if rung.ks:  # A tiny sample's interval is cut off at 1, and understates its radius.
        factors.append(replicas_for_ks(seen.tolerance) / (rung.effective or rung.replicas))
    return round_up(rung.replicas * max(factors), 2)


def more_replicas(seen: Evidence) -> str:
    count = replicas_needed(seen)
    if seen.last.against_draws:
        factor = text.size(round_up(count / seen.last.rung.replicas, 2))
        return f"About {factor} times the draws, on each side, would settle it."
    return f"About {text.size(count)} {copies(seen)} would settle it."


def copies(seen: Evidence) -> str:
    return "draws" if seen.ladder.exact else "replicas"
