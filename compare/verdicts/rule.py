"""The rule that turns each check's evidence into a verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from scipy.special import ndtri

from compare.results import Check, Tolerance, Verdict
from compare.verdicts import advice
from compare.verdicts.comparison import Probe
from compare.verdicts.evidence import FEWEST_DRAWS, Evidence
from compare.verdicts.forecast_fit import arrival
from compare.verdicts.ladder import Ladder, Measurement
from limitcore.inputs import Array

_FEWEST_FROM_CHAINS = 10
_ERROR_RATE = 0.01
"""Of each of the two tests that `disagrees` needs, shared among a study's checks."""


@dataclass(frozen=True)
class Rule:
    ladder: Ladder
    tolerance: Tolerance
    expected_rate: float | None = None
    seed: int = 0

    def apply(self, probes: Sequence[Probe]) -> list[Check]:
        alpha = _ERROR_RATE / sum(1 + (probe.shape is not None) for probe in probes)
        checks = []
        for probe in probes:
            seen = self._measure(probe)
            check = _check(probe, seen, alpha)
            if probe.shape is None or check.verdict == Verdict.AGREES:
                checks.append(check)
                continue
            shape = _check(probe.shape, self._measure(probe.shape), alpha)
            if shape.verdict == Verdict.DISAGREES and check.verdict != Verdict.DISAGREES:
                # Two moments cannot excuse this gap.
                check = _check(replace(probe, outlook=None), seen, alpha)
            checks += [check, shape]
        return checks

    def _measure(self, probe: Probe) -> Evidence:
        measurements = [
            Measurement(probe, i, size, self.seed) for i, size in enumerate(self.ladder.sizes)
        ]
        rate = self.expected_rate or probe.expected_rate
        return Evidence(self.ladder, measurements, self.tolerance, rate)


def _check(probe: Probe, seen: Evidence, alpha: float) -> Check:
    verdict, reason = _decide(probe, seen, alpha)
    return Check(
        name=probe.name,
        kind=probe.kind,
        verdict=verdict,
        reason=reason,
        rungs=seen.rungs,
        parameter=seen.ladder.parameter,
        tolerance=seen.tolerance,
        time=probe.time,
        rate=seen.rate,
        agrees_from=seen.agrees_from if verdict == Verdict.AGREES else None,
        would_agree_at=_would_agree_at(probe, seen) if verdict == Verdict.APPROACHING else None,
        sample=probe.samples[-1]
        if seen.last.sample.levels is None
        else seen.last.sample.even.values,
        law=probe.laws[-1],
        _radii=seen.last.radii(),
    )


def _awaited(probe: Probe, seen: Evidence) -> Array | None:
    """The forecast's gaps ahead, over the room that the intervals leave in the tolerance.

    None unless the run follows a forecast whose own moments keep it from agreeing.
    """
    outlook, tolerance = probe.outlook, seen.tolerance
    if outlook is None or not outlook.matched(tolerance):
        return None
    room = min(1 - (e.high - e.value) / limit for _, e, limit in seen.distances)
    gaps = outlook.shortfalls(tolerance) / (room if room > 0 else 1.0)
    return gaps if (gaps[outlook.sizes >= seen.ladder.sizes[-1]] > 1).any() else None


def _would_agree_at(probe: Probe, seen: Evidence) -> float | None:
    if probe.outlook is None or (gaps := _awaited(probe, seen)) is None:
        return seen.would_agree_at()
    return arrival(probe.outlook.sizes, gaps)


def _refuted(seen: Evidence, alpha: float) -> bool:
    """KS's interval holds for any number of independent draws, and a bootstrap's does not."""
    last, level = seen.last, 1 - alpha / 2
    if last.effective >= FEWEST_DRAWS:
        return last.beyond(seen.tolerance, level)
    if last.effective >= _FEWEST_FROM_CHAINS or not last.correlated:
        return last.ks_beyond(seen.tolerance, level)
    # By Markov's inequality, even a chain that never moves is this far out only by that chance.
    return bool(last.ks and not last.given_as_draws and last.ks.statistic > 1 - alpha / 4)


def _decide(probe: Probe, seen: Evidence, alpha: float) -> tuple[Verdict, str]:
    """The first condition that holds decides."""
    tolerance, outlook, several = seen.tolerance, probe.outlook, len(seen.rungs) > 1
    matched = outlook is not None and outlook.matched(tolerance)
    if outlook and outlook.forbids_a_trend_test(tolerance):
        clause = "the run does not follow its forecast yet, as when the start is not forgotten"
        probe = replace(probe, allowance=math.inf, too_early=clause)
    if seen.ladder.exact and _refuted(seen, alpha):
        return Verdict.DISAGREES, advice.refuted(seen)
    if seen.last.effective < FEWEST_DRAWS:
        return Verdict.INCONCLUSIVE, advice.too_few(seen)
    if outlook and several and (miss := outlook.fault(tolerance)):
        return Verdict.DISAGREES, advice.fault(miss)
    if outlook and matched and not outlook.leads_to_claim(tolerance):
        verdict = Verdict.DISAGREES if several else Verdict.INCONCLUSIVE
        return verdict, advice.astray(seen, outlook.end)
    if seen.agrees_from is not None:
        if probe.blind:
            return Verdict.INCONCLUSIVE, probe.blind
        return Verdict.AGREES, advice.agreement(seen, seen.agrees_from)
    if several and matched and seen.shows_a_gap:
        return Verdict.APPROACHING, advice.excused(
            seen, _awaited(probe, seen) is not None, _would_agree_at(probe, seen)
        )
    if (
        seen.ladder.can_disagree
        and seen.last.beyond(tolerance, 1 - alpha, probe.allowance)
        and seen.trend.resolved[-1]  # A distance that is lost in the noise cannot fall.
        and seen.trend.excess(seen.expected_rate / 2) > ndtri(1 - alpha)
    ):
        return Verdict.DISAGREES, advice.stuck(seen)
    if several and seen.falls and not seen.levels_off and probe.ripe_at <= seen.ladder.sizes[-1]:
        return Verdict.APPROACHING, advice.falling(seen)
    return Verdict.INCONCLUSIVE, advice.what_would_settle(seen, probe)
