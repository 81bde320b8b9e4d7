"""Take comparisons through their measurements and the rule, to a result."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from compare.measures import NO_FIT, Check, Fit, Tolerance, Verdict
from compare.results import Result
from compare.verdicts import advice, atoms, fits, mean_advice, projection, rule, sensitivity
from compare.verdicts.comparison import Comparison, Statistic
from compare.verdicts.evidence import Evidence, in_one_study
from compare.verdicts.ladder import Ladder
from compare.verdicts.ledger import Ledger
from compare.verdicts.measurement import Measured
from compare.verdicts.thresholds import ERROR_RATE


@dataclass(frozen=True)
class Judge:
    """The settings that all checks of a study share, and the measurements that are known so far."""

    tolerance: Tolerance
    expected_rate: float | None = None
    """If given, it replaces each comparison's own."""
    seed: int = 0
    ledger: Ledger = field(default_factory=Ledger)

    @property
    def settings(self) -> dict[str, object]:
        """Give them by the names of the arguments of `check` and `judge`."""
        tolerance = {"ks": self.tolerance.ks, "w1": self.tolerance.w1}
        return {"tolerance": tolerance, "expected_rate": self.expected_rate, "rng": self.seed}

    def result(
        self,
        comparisons: Sequence[Comparison],
        ladder: Ladder,
        replicas: Sequence[int],
        error_rate: float = ERROR_RATE,
    ) -> Result:
        """Judge the comparisons, whose rungs have so many replicas. The caller names the limit."""
        comparisons = [check for each in comparisons for check in atoms.with_masses(each, ladder)]
        measured = self.ledger.measured(comparisons, ladder, replicas, self.seed)
        pairs = list(zip(comparisons, measured, strict=True))
        study = in_one_study([self._evidence(*pair, ladder) for pair in pairs], error_rate)
        rows = [rule.decide(seen) for seen in study]
        agrees = all(row.verdict == Verdict.AGREES for row in rows)
        checks = []
        misfits = []
        for (comparison, rungs), seen, row in zip(pairs, study, rows, strict=True):
            check = _check(comparison, rungs[-1], seen, row)
            if comparison.is_of_a_mean:
                correlations = fits.correlations(comparison.samples)
                fit, is_misfit = fits.fitted(seen.ladder, seen.measurements, correlations)
                check = _of_a_mean(check, fit, seen)
                misfits += [NO_FIT] * is_misfit
            elif agrees and comparison.statistic == Statistic.STATE:
                check = _with_sensitivity(check, seen)
            checks.append(check)
        notes = [note for each, rungs in pairs for note in (each.note, *rungs[-1].notes) if note]
        notes = [*dict.fromkeys(notes + misfits), *_cautions(checks, study)]
        return _with_slowest_delay(Result(tuple(checks), "", tuple(notes), _evidence=tuple(study)))

    def _evidence(self, comparison: Comparison, rungs: list[Measured], ladder: Ladder) -> Evidence:
        last = rungs[-1]
        is_state = comparison.statistic == Statistic.STATE and not comparison.is_of_a_mean
        is_point = is_state and last.numbers.spread is None
        return Evidence(
            ladder=ladder,
            measurements=tuple(each.numbers for each in rungs),
            tolerance=self.tolerance,
            expected_rate=self.expected_rate or comparison.expected_rate,
            share=comparison.share,
            arbitrary_unit=comparison.gauge.arbitrary,
            point=float(last.law.mean()) / last.numbers.unit if is_point else None,
            same_on_each_rung=comparison.same_on_each_rung,
            outlook=comparison.outlook,
            delays=comparison.delays,
            standing=comparison.standing,
            flaws=comparison.flaws,
        )


def _check(comparison: Comparison, last: Measured, seen: Evidence, row: rule.Row) -> Check:
    distances = (seen.last.ks, seen.last.w1)
    agrees, approaches = (row.verdict == each for each in (Verdict.AGREES, Verdict.APPROACHING))
    reasons = mean_advice.REASONS if comparison.is_of_a_mean else advice.REASONS
    return Check(
        name=comparison.name,
        quantity=comparison.quantity,
        kind=comparison.kind,
        verdict=row.verdict,
        reason=reasons[row.name](seen),
        rungs=tuple(each.rung for each in seen.measurements),
        parameter=seen.ladder.parameter,
        tolerance=seen.tolerance,
        time=comparison.time,
        rate=projection.fitted_rate(seen),
        agrees_from=projection.agrees_from(seen) if agrees else None,
        would_agree_at=projection.would_agree_at(seen) if approaches else None,
        sample=last.sample,
        law=last.law,
        _meaning=comparison.meaning,
        _radii=tuple((gap.radius, gap.allowance) for gap in distances if gap),
        _chance_of_a_gap=sensitivity.chance_of_a_gap(seen),
    )


def _of_a_mean(check: Check, fit: Fit | None, seen: Evidence) -> Check:
    """Give the fit of the mean's approach, not the gap's. Say what a refuted claim has wrong."""
    mismatch = mean_advice.mismatch(seen) if check.verdict == Verdict.DISAGREES else None
    return replace(check, rate=None, fit=fit, mismatch=mismatch)


def _with_sensitivity(check: Check, seen: Evidence) -> Check:
    return replace(
        check,
        noticeable_shift=sensitivity.noticeable_shift(seen),
        noticeable_variance=sensitivity.noticeable_variance(seen),
    )


def _cautions(checks: Sequence[Check], study: Sequence[Evidence]) -> list[str]:
    lasts = [each.rungs[-1] for each in checks]
    replicas = min((r.effective or r.replicas for r in lasts if r.ks), default=float("inf"))
    derived = any(seen.standing for seen in study)
    notes = advice.ruled_out(study[0].ladder, replicas, study[0].tolerance, derived=derived)
    if any(each.verdict == Verdict.APPROACHING for each in checks):
        notes.append(
            "Approaching is evidence, not confirmation: the distance from a wrong limit can fall "
            "for a while too."
        )
    return notes


def _with_slowest_delay(result: Result) -> Result:
    """Name the cause of a slow approach in the summary, unless the deciding check has done so."""
    study: Sequence[Evidence] = result._evidence
    open_checks = [
        seen
        for check, seen in zip(result.checks, study, strict=True)
        if check.verdict != Verdict.AGREES and seen.shows_a_gap
    ]
    if result.verdict == Verdict.DISAGREES or not open_checks:
        return result
    delays = [delay for seen in open_checks if (delay := projection.slowest_delay(seen))]
    deciding = study[result.checks.index(result.deciding)]
    is_expected = any(e.claim_is_derived or e.flaws or e.further_move for e in open_checks)
    result = replace(result, _gap_is_expected=bool(delays) or is_expected)
    if not delays or (deciding.is_beyond and projection.slowest_delay(deciding)):
        return result
    slowest = max(delays, key=lambda delay: delay.closes_at)
    if result.verdict == Verdict.APPROACHING and projection.slowest_delay(deciding):
        return result
    with_size = result.verdict != Verdict.APPROACHING  # The deciding check has named one.
    return replace(
        result, _findings=(advice.why_slow(slowest, deciding.ladder, with_size=with_size),)
    )
