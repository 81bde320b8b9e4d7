"""The two questions about a forecast: does the run match it, and when does it reach the limit?"""

from collections.abc import Sequence

import numpy as np

from compare.measures import Tolerance
from compare.summaries import ForecastSummary
from compare.verdicts.comparison import Comparison
from compare.verdicts.ladder import Ladder
from compare.verdicts.thresholds import FEWEST_DRAWS
from limitcore.moment_gaps import arrival


def summarise(
    comparisons: Sequence[Comparison], ladder: Ladder, tolerance: Tolerance, method: str
) -> ForecastSummary | None:
    fits = {each.name: each.forecast for each in comparisons if each.forecast}
    if not (ahead := [fit for fit in fits.values() if len(fit.sizes)]):
        return None
    missed = [name for name, f in fits.items() if f.fault(tolerance) or not f.matched(tolerance)]
    name = max(missed or fits, key=lambda name: fits[name].largest_error.size)
    error, sizes = fits[name].largest_error, ahead[0].sizes
    gaps = np.max([fit.shortfalls(tolerance) for fit in ahead], axis=0)
    matches = not missed if len(comparisons[0].samples[-1]) >= FEWEST_DRAWS else None
    match = (
        f"The run {'matches' if matches else 'does not match'} its forecast ({method}). At "
        f"{ladder.label(ladder.sizes[-1])} the largest gap between them is in {name}: "
        f"{error.size:.2g} in the unit of W₁, or {min(error.z, 1e6):.2g} standard errors."
    )
    if matches is None:
        match = f"It takes {FEWEST_DRAWS} replicas to tell if a run matches its forecast."
    if (reaches_at := arrival(sizes, gaps)) is not None:
        since = "already at" if reaches_at <= sizes[0] else "near"
        reaches_at = ladder.size_at(reaches_at)
        reach = f"come within the tolerance of the limit's {since} {ladder.label(reaches_at)}"
    elif all(fit.leads_to_claim(tolerance) for fit in ahead):
        reach = (
            f"tend to the limit's, but at {ladder.label(ladder.size_at(sizes[-1]))} the "
            f"gap is still {gaps[-1]:.3g} times the tolerance"
        )
    else:
        reach = "do not tend to those of the claimed limit"
    reach = f"The forecast's {ahead[0].subject} {reach}."
    sizes = 1 / sizes if ladder.toward_zero else sizes
    return ForecastSummary(method, matches, reaches_at, match, reach, sizes, gaps)
