"""The two questions about a forecast: does the run match it, and when does it reach the limit?"""

from collections.abc import Sequence

import numpy as np

from compare.results import Result
from compare.summaries import ForecastSummary
from compare.verdicts import projection
from compare.verdicts.evidence import Evidence
from compare.verdicts.theory import Miss
from compare.verdicts.thresholds import FEWEST_DRAWS
from limitcore.inputs import Array
from limitcore.moment_gaps import arrival


def summarise(result: Result) -> ForecastSummary | None:
    study: Sequence[Evidence] = result._evidence
    named = zip((check.name for check in result.checks), study, strict=True)
    reported = [(name, seen) for name, seen in named if seen.outlook and seen.outlook.reported]
    ahead = [seen for seen in study if seen.outlook and seen.outlook.sizes]
    if not (reported and ahead):
        return None
    ladder, outlook = study[0].ladder, reported[0][1].outlook
    assert outlook is not None
    if not outlook.sizes:
        return None
    matches, match = _match(reported, outlook.method)
    sizes = np.array(outlook.sizes)
    gaps = np.max([_shortfalls_at(sizes, seen) for seen in ahead], axis=0)
    size = arrival(sizes, gaps)
    if any(seen.claim_is_another for seen in study):
        size, reach = None, "do not tend to those of the claimed limit"
    elif size is None:
        furthest = ladder.label(ladder.size_at(sizes[-1]))
        reach = (
            f"tend to the limit's, but at {furthest} the gap is still {gaps[-1]:.3g} times the "
            "tolerance"
        )
    elif result.would_agree_at:
        # The result names one size. That leaves room for the intervals, and waits for the shape.
        size = result.would_agree_at
        reach = f"tend to the limit's, and the run would agree near {ladder.label(size)}"
    else:
        since = "already at" if size <= sizes[0] else "near"
        size = ladder.size_at(size)
        reach = f"come within the tolerance of the limit's {since} {ladder.label(size)}"
    shown = 1 / sizes if ladder.toward_zero else sizes
    reach = f"The forecast's {outlook.subject} {reach}."
    return ForecastSummary(outlook.method, matches, size, match, reach, shown, gaps)


def _shortfalls_at(sizes: Array, seen: Evidence) -> Array:
    """The moves are forecast at fewer sizes than the marginals, and perhaps not at the first."""
    assert seen.outlook is not None
    logs = np.log(np.clip(projection.shortfalls(seen), 1e-300, 1e300))
    return np.exp(np.interp(np.log(sizes), np.log(seen.outlook.sizes), logs, left=-np.inf))


def _match(reported: list[tuple[str, Evidence]], method: str) -> tuple[bool | None, str]:
    ladder, last = reported[0][1].ladder, reported[0][1].last
    if last.rung.replicas < FEWEST_DRAWS:
        return None, f"It takes {FEWEST_DRAWS} replicas to tell if a run matches its forecast."
    missed = [(name, seen) for name, seen in reported if seen.fault or not seen.follows_forecast]
    name, seen = max(missed or reported, key=lambda each: _largest_miss(each[1]).size)
    miss = _largest_miss(seen)
    return not missed, (
        f"The run {'does not match' if missed else 'matches'} its forecast ({method}). At "
        f"{ladder.label(ladder.sizes[-1])} the largest gap between them is in {name}: "
        f"{miss.size:.2g} in the unit of W₁, or {min(miss.z, 1e6):.2g} standard errors."
    )


def _largest_miss(seen: Evidence) -> Miss:
    assert seen.last.prediction is not None
    return max(seen.last.prediction.misses, key=lambda miss: miss.size)
