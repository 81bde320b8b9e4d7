"""The verdict of each check, and the sentence that explains it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np
from scipy.special import ndtri

from compare.ladder import Ladder, Measurement, Trend
from compare.probes import Probe
from compare.results import Check, Tolerance, Verdict
from limitcore import text

FEWEST_DRAWS = 50
"""Below this many effective draws a bootstrap interval is not to be trusted."""
_ERROR_RATE = 0.05
"""Of each of the two tests that `disagrees` needs, shared among a study's checks."""
_SAFE_RADII = 2.2
"""A perfect sample is within the tolerance 99% of the time if that is this many radii wide."""


@dataclass(frozen=True)
class Rule:
    ladder: Ladder
    tolerance: Tolerance
    expected_rate: float | None = None
    chains: int | None = None
    seed: int = 0

    def apply(self, probes: Sequence[Probe]) -> list[Check]:
        alpha = _ERROR_RATE / sum(1 + (probe.shape is not None) for probe in probes)
        checks = []
        for probe in probes:
            case = _Case(self, probe, alpha)
            check = case.check()
            if probe.shape is None or check.verdict == Verdict.AGREES:
                checks.append(check)
                continue
            shape = _Case(self, probe.shape, alpha).check()
            if shape.verdict == Verdict.DISAGREES and check.verdict != Verdict.DISAGREES:
                case.probe = replace(probe, outlook=None)  # Two moments cannot excuse this gap.
                check = case.check()
            checks += [check, shape]
        return checks


def foresight(ladder: Ladder, replicas: int, tolerance: Tolerance, *, forecast: bool) -> list[str]:
    """Which verdicts these settings rule out, whatever the algorithm does."""
    warnings = []
    enough = _round_up(np.log(40) / 2 * (_SAFE_RADII / tolerance.ks) ** 2)
    if replicas < 0.75 * enough:
        warnings.append(
            f"With {replicas:,} replicas even a perfect sample may not agree within "
            f"{tolerance.ks:g} in KS. Use at least {text.size(enough)}, or a wider tolerance."
        )
    if len(ladder.sizes) == 1:
        warnings.append("A ladder of one rung can only agree or be inconclusive.")
    elif not (forecast or ladder.can_disagree):
        warnings.append(
            "The ladder is too short to disagree: that takes three rungs that span a factor of "
            f"{ladder.needed_span}."
        )
    return warnings


class _Case:
    def __init__(self, rule: Rule, probe: Probe, alpha: float) -> None:
        self.ladder, self.tolerance, self.probe, self.alpha = rule.ladder, rule.tolerance, probe, alpha
        self.expected_rate = rule.expected_rate or probe.expected_rate
        measurements = [
            Measurement(probe, i, size, rule.chains, rule.seed)
            for i, size in enumerate(self.ladder.sizes)
        ]
        self.last, self.rungs = measurements[-1], tuple(m.rung for m in measurements)
        self.distances = self.last.rung.against(self.tolerance)
        self.trend = Trend(self.ladder, measurements)
        # Where a density has a spike, KS can be all that is left. Its fall is then the one to follow.
        ks, w1 = self.last.rung.ks, self.last.rung.w1
        only_ks = bool(ks and ks.high > self.tolerance.ks and (not w1 or w1.high <= self.tolerance.w1))
        self.remaining = Trend(self.ladder, measurements, ks=only_ks)
        self.remaining_tolerance = self.tolerance.ks if only_ks else self.tolerance.w1
        self.rate = self.remaining.fitted_rate()
        agreeing = list(takewhile(lambda rung: rung.within(self.tolerance), reversed(self.rungs)))
        self.agrees_from = agreeing[-1].size if agreeing else None

    def check(self) -> Check:
        verdict, reason = self._decide()
        return Check(
            name=self.probe.name,
            kind=self.probe.kind,
            verdict=verdict,
            reason=reason,
            rungs=self.rungs,
            parameter=self.ladder.parameter,
            tolerance=self.tolerance,
            time=self.probe.time,
            rate=self.rate,
            agrees_from=self.agrees_from if verdict == Verdict.AGREES else None,
            would_agree_at=self._would_agree_at() if verdict == Verdict.APPROACHING else None,
            sample=self.probe.samples[-1],
            law=self.probe.laws[-1],
        )

    def _decide(self) -> tuple[Verdict, str]:
        tolerance, outlook, several = self.tolerance, self.probe.outlook, len(self.rungs) > 1
        if self.last.sample.effective < FEWEST_DRAWS:
            count = f"{self.last.sample.effective:.0f} independent draws are too few to judge."
            return Verdict.INCONCLUSIVE, f"Only {count} {self._more_replicas()}"
        matched = outlook is not None and outlook.matched(tolerance)
        astray = outlook is not None and matched and not outlook.leads_to_claim(tolerance)
        if outlook and several and (fault := outlook.fault(tolerance)):
            return Verdict.DISAGREES, (
                f"The run misses its exact forecast by {fault.size:.2g} in the unit of W₁. That "
                "points to a fault in the simulation, whatever the limit is."
            )
        if outlook and astray:
            end = "moves ever further from" if np.isinf(outlook.end.w1) else f"ends {outlook.end.w1:.2g} in W₁ from"
            reason = f"{self._gap()}. The run follows its forecast, which {end} the claimed limit."
            if several:
                return Verdict.DISAGREES, f"{reason} No size will close the gap: correct the claim."
            return Verdict.INCONCLUSIVE, f"{reason} A second rung would settle it."
        if self.agrees_from is not None:
            bounds = " and ".join(f"{limit:g} in {name}" for name, _, limit in self.distances)
            start = f" from {self.ladder.label(self.agrees_from)} on" if self.ladder.parameter else ""
            return Verdict.AGREES, f"Within {bounds}{start}."
        if not several:
            return Verdict.INCONCLUSIVE, self._what_would_settle()
        visible = any(estimate.low > 0 for _, estimate, _ in self.distances)
        if matched and visible:
            return Verdict.APPROACHING, f"{self._gap()}. The run follows its forecast, which tends to the limit. {self._prospect()}"
        stuck = self.trend.excess(self.expected_rate / 2) > ndtri(1 - self.alpha)
        # A distance that is lost in the sampling noise cannot fall, whatever the truth is.
        if stuck and self.trend.resolved[-1] and self.ladder.can_disagree:
            if self.last.beyond(tolerance, 1 - self.alpha, self.probe.allowance):
                return Verdict.DISAGREES, (
                    f"{self._gap()}, and the gap is not closing at even half the expected rate of "
                    f"{self.expected_rate:.2g}. Check the claimed limit, the rescaling and the clock."
                )
        if self._falls() and not self.remaining.levels_off_above(self.remaining_tolerance):
            return Verdict.APPROACHING, f"{self._gap()}, and falling. {self._prospect()}"
        return Verdict.INCONCLUSIVE, self._what_would_settle()

    def _gap(self) -> str:
        values = " and ".join(f"{estimate.value:.2g} in {name}" for name, estimate, _ in self.distances)
        return f"Off by {values}{self.ladder.at(self.rungs[-1].size)}"

    def _falls(self) -> bool:
        return self.trend.falls() or self.remaining.falls()

    def _falling_rate(self) -> float | None:
        return self.rate.value if self.rate and self.rate.value > 0 and self._falls() else None

    def _would_agree_at(self) -> float | None:
        """None if the intervals are too wide ever to fit, or the size is beyond 10³⁰."""
        rooms = [(e.value, limit - (e.high - e.value)) for _, e, limit in self.distances]
        if any(room <= 0 for _, room in rooms):
            return None
        shrink = max(value / room for value, room in rooms)
        digits = np.log10(shrink) / (self._falling_rate() or self.expected_rate)
        return _round_up(self.ladder.beyond(10**digits), 1) if digits < 30 else None

    def _prospect(self) -> str:
        rate, size = self._falling_rate(), self._would_agree_at()
        sign = "" if self.ladder.toward_zero else "−"
        pace = f"{self.ladder.parameter}^{sign}{rate or self.expected_rate:.2g}"
        pace = f"At the {'fitted' if rate else 'expected'} rate, {pace},"
        if size is not None:
            return f"{pace} it would agree near {self.ladder.label(size)}."
        if any(e.high - e.value >= limit for _, e, limit in self.distances):
            return f"{pace} it also needs narrower intervals to agree. {self._more_replicas()}"
        return f"{pace} it would not agree at any size that can be run."

    def _what_would_settle(self) -> str:
        if not self.last.beyond(self.tolerance, 0.95):
            bounds = " and ".join(f"{estimate.high:.2g} in {name}" for name, estimate, _ in self.distances)
            lead = f"Within {bounds}{self.ladder.at(self.rungs[-1].size)}"
            if all(estimate.low == 0 for _, estimate, _ in self.distances):
                return f"{lead}, and no evidence of a difference. {self._more_replicas()}"
            return f"{lead}, too near the tolerance to tell. {self._more_replicas()} So would a rung nearer the limit."
        if not self.ladder.parameter:
            return f"{self._gap()}. Runs at three sizes would show whether the gap closes."
        larger = self.ladder.label(self.ladder.beyond(np.sqrt(self.ladder.needed_span)))
        if self.probe.allowance and not self.last.beyond(self.tolerance, 0.95, self.probe.allowance):
            return f"{self._gap()}, but {self.probe.too_early}. Extend the ladder to {larger} or beyond."
        if not self.ladder.can_disagree:
            return (
                f"{self._gap()}, but the ladder is too short to tell whether the gap closes. Add "
                f"{larger}: it takes three rungs that span a factor of {self.ladder.needed_span}."
            )
        trend = "seems to level off" if self._falls() else "has no clear trend"
        return f"{self._gap()}, and the gap {trend}. A rung at {larger} would help to settle it."

    def _more_replicas(self) -> str:
        factors = [1.5, FEWEST_DRAWS / self.last.sample.effective]
        for _, estimate, limit in self.distances:
            room = abs(limit - estimate.value) if estimate.low > 0 else limit / _SAFE_RADII
            factors.append(((estimate.high - estimate.value) / max(room, limit / 10)) ** 2)
        return f"About {text.size(_round_up(self.rungs[-1].replicas * max(factors)))} replicas would settle it."


def _round_up(value: float, digits: int = 2) -> float:
    step = 10.0 ** (np.floor(np.log10(value)) - digits + 1)
    return float(f"{np.ceil(value / step) * step:.{digits}g}")
