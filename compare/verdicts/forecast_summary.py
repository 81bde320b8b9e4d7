"""The two questions about a forecast: does the run match it, and when does it reach the limit?"""

from collections.abc import Sequence

import numpy as np

from compare.results import Prospect, Tolerance
from compare.verdicts.comparison import Probe
from compare.verdicts.evidence import FEWEST_DRAWS
from compare.verdicts.forecast_fit import arrival
from limitcore import inputs, text


def prospect(
    probes: Sequence[Probe], tolerance: Tolerance, method: str, n: float
) -> Prospect | None:
    outlooks = {probe.name: probe.outlook for probe in probes if probe.outlook}
    ahead = [outlook for outlook in outlooks.values() if len(outlook.sizes)]
    if not ahead:
        return None
    missed = [
        name for name, o in outlooks.items() if o.fault(tolerance) or not o.matched(tolerance)
    ]
    name = max(missed or outlooks, key=lambda name: outlooks[name].largest_miss.size)
    miss, sizes = outlooks[name].largest_miss, ahead[0].sizes
    gaps = np.max([outlook.shortfalls(tolerance) for outlook in ahead], axis=0)
    reaches_at = arrival(sizes, gaps)
    match = (
        f"The run {'does not match' if missed else 'matches'} its forecast ({method}). At n = "
        f"{text.size(n)} the largest gap is {miss.size:.2g} in the unit of W₁, or "
        f"{min(miss.z, 1e6):.2g} standard errors: {name}."
    )
    matches: bool | None = not missed
    if len(probes[0].samples[-1]) < FEWEST_DRAWS:
        matches, match = (
            None,
            f"It takes {FEWEST_DRAWS} replicas to tell if a run matches its forecast.",
        )
    if reaches_at is not None:
        since = "already at" if reaches_at <= sizes[0] else "near"
        reach = f"come within the tolerance of the limit's {since} n = {text.size(reaches_at)}"
    elif all(outlook.leads_to_claim(tolerance) for outlook in ahead):
        reach = (
            f"tend to the limit's, but at n = {text.size(inputs.MOST_STEPS)} they are still "
            f"{gaps[-1]:.3g} tolerances away"
        )
    else:
        reach = "do not tend to those of the claimed limit"
    reach = f"The forecast's means and variances {reach}."
    return Prospect(method, matches, reaches_at, match, reach, sizes, gaps)
