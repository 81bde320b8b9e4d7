"""The dynamics of a rule with several time scales, each part on its own clock.

The law of all of u is checked as one vector, which also tests that the parts are independent.
"""

from dataclasses import dataclass, replace

import numpy as np

from compare.driver.parts import Part
from compare.driver.runs import RescaledRuns
from compare.pairing import Findings, Pairing
from compare.paths import pairing as paths
from compare.paths.process import ProcessClaim
from compare.rules.at_rest import AtRest
from compare.rules.forecasts import ForecastAtRest
from compare.rules.rescaling import rescaled
from limitcore.rules.time_scales import Indices
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck

_OWN_ENTRIES = (
    "The entries M and Σ in this result are those of each part's own OU process, once the faster "
    "parts are eliminated. So a difference in the rule's J can show in that Σ."
)
_NO_DYNAMICS = (
    "The claim is not a set of independent OU processes, one for each time scale. So only its law "
    "was checked."
)


@dataclass(frozen=True, eq=False)
class _OnItsClock(ProcessClaim):
    whole: OrnsteinUhlenbeck

    @classmethod
    def part_of(cls, whole: OrnsteinUhlenbeck, runs: RescaledRuns, own: Indices) -> "_OnItsClock":
        block = np.ix_(own, own)
        process = OrnsteinUhlenbeck(
            whole.mean_reversion[block], whole.noise_cov[block], mean=whole.mean[own]
        )
        return cls(runs, [process] * len(runs.runs), whole)

    @property
    def linear(self) -> OrnsteinUhlenbeck:
        """Its entries are named by their places in all of u."""
        return self.whole


def with_each_part(whole: Pairing, at_rest: AtRest) -> Pairing:
    """Add the checks of the dynamics to those of the law."""
    scales, process = at_rest.rungs[-1].schedule.time_scales, at_rest.claim.linear
    across = ~scales.within_parts
    if not process or process.mean_reversion[across].any() or process.noise_cov[across].any():
        notes = [_NO_DYNAMICS] * at_rest.claim.has_dynamics
        return replace(whole, compare=lambda: whole.compare().noting(*notes))
    parts = [_paired(at_rest, process, rank) for rank in range(len(scales.parts))]

    def compare() -> Findings:
        found = whole.compare()
        checks = (check for each in parts for check in each.compare().comparisons)
        dynamics = [check for check in checks if check.kind == "dynamics"]
        return replace(found, comparisons=[*found.comparisons, *dynamics]).noting(_OWN_ENTRIES)

    return replace(
        whole,
        compare=compare,
        paths=parts[-1].paths,
        more_paths=lambda: [each.paths() for each in parts[:-1] if each.paths],
    )


def _paired(at_rest: AtRest, process: OrnsteinUhlenbeck, rank: int) -> Pairing:
    rungs = [replace(rung, rank=rank) for rung in at_rest.rungs]
    own, optimum = rungs[-1].coordinates, at_rest.limit.optimum
    runs = rescaled(at_rest.request, rungs, lambda times: optimum, stationary=True)
    runs = replace(runs, least_units=at_rest.least_units[own])
    claim = replace(_OnItsClock.part_of(process, runs, own), common=at_rest.claim.common)

    def part() -> Part:
        whole = at_rest.part()
        derived, forecast = whole.derived, whole.forecast
        if derived and derived.limit and derived.limit.linear:
            shift = (derived.shift(0.0) + 0 * optimum)[own]
            limit = _OnItsClock.part_of(derived.limit.linear, runs, own)
            derived = replace(derived, limit=limit, shift=lambda t: shift)
        if isinstance(forecast, ForecastAtRest):
            forecast = replace(forecast, rungs=rungs)
        return replace(whole, claim=claim, derived=derived, forecast=forecast)

    return paths.paired(at_rest.request, claim, part)
