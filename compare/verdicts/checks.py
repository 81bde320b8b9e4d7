"""Take comparisons through their measurements and the rule, to a result."""

from collections.abc import Sequence
from dataclasses import replace

from compare.measures import Check, Tolerance, Verdict
from compare.results import Result
from compare.verdicts import advice, atoms, rule, thresholds
from compare.verdicts.comparison import Comparison
from compare.verdicts.evidence import Evidence
from compare.verdicts.ladder import Ladder
from compare.verdicts.measurement import measure
from limitcore.moment_gaps import LEADING_AXES


def result_of(
    comparisons: Sequence[Comparison],
    ladder: Ladder,
    tolerance: Tolerance,
    expected_rate: float | None,
    seed: int,
) -> Result:
    """The caller fills in the limit. `expected_rate` replaces each comparison's own."""
    comparisons = [found for each in comparisons for found in atoms.with_masses(each, ladder)]
    shares = sum(each.share * (1 + (each.shape is not None)) for each in comparisons)
    remarks: list[str] = []

    def evidence(each: Comparison) -> Evidence:
        error_rate = thresholds.ERROR_RATE * each.share / shares
        level = 1 - (error_rate / 2 if ladder.exact else error_rate)  # Either distance decides.
        found = [measure(each, i, size, level, seed) for i, size in enumerate(ladder.sizes)]
        known = (each.forecast, each.excuse, each.uninformative or found[-1].uninformative)
        remarks.extend(filter(None, (each.note, *found[-1].notes)))
        return Evidence(
            ladder, found, tolerance, expected_rate or each.expected_rate, error_rate, *known
        )

    checks, causes = [], []
    for each in comparisons:
        check = _check(each, seen := evidence(each))
        if seen.excuse.reason and seen.shows_a_gap and check.verdict != Verdict.AGREES:
            causes.append(seen.excuse)
        if each.shape is None or check.verdict == Verdict.AGREES:
            checks.append(check)
            continue
        shape = _check(each.shape, evidence(each.shape))
        if shape.verdict == Verdict.DISAGREES and check.verdict != Verdict.DISAGREES:
            # A forecast gives only the mean and the variance, so it cannot explain a wrong shape.
            check = _check(each, replace(seen, forecast=None))
        checks += [check, shape]
    lasts = [each.rungs[-1] for each in checks]
    replicas = min((r.effective or r.replicas for r in lasts if r.ks), default=float("inf"))
    forecast = any(each.forecast for each in comparisons)
    notes = [*dict.fromkeys(remarks)]
    notes += advice.ruled_out(ladder, replicas, tolerance, forecast=forecast)
    if any(each.name.endswith(f"axis {LEADING_AXES}") for each in checks):
        notes.append(
            f"The {LEADING_AXES} leading principal axes were checked. So were two fixed mixes of "
            "all the axes, and any direction in which a search found a gap."
        )
    if any(each.verdict == Verdict.APPROACHING for each in checks):
        notes.append(
            "Approaching is evidence, not confirmation: the distance from a wrong limit can fall "
            "for a while too."
        )
    result = Result(tuple(checks), "", tuple(notes))
    if result.verdict == Verdict.DISAGREES or not causes:
        return result
    slowest = max(causes, key=lambda each: each.closes_at)
    said = any(each.closes_at and each.reason in result.deciding.reason for each in causes)
    unsaid = (advice.why_slow(slowest),) if slowest.closes_at and not said else ()
    return replace(result, _excused=True, _findings=unsaid)


def _check(comparison: Comparison, seen: Evidence) -> Check:
    row, last = rule.decide(seen), seen.last
    return Check(
        name=comparison.name,
        kind=comparison.kind,
        verdict=row.verdict,
        reason=advice.REASONS[row.name](seen),
        rungs=tuple(each.rung for each in seen.measurements),
        parameter=seen.ladder.parameter,
        tolerance=seen.tolerance,
        time=comparison.time,
        rate=seen.rate,
        agrees_from=seen.agrees_from if row.verdict == Verdict.AGREES else None,
        would_agree_at=seen.would_agree_at() if row.verdict == Verdict.APPROACHING else None,
        sample=last.sample,
        law=comparison.laws[-1],
        _radii=tuple((each.radius, each.bias) for each in (last.ks, last.w1) if each),
    )
