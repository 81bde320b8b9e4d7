"""Pair runs of any family, or plain samples, with a claim about a mean."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from compare.distances.draws import Draws
from compare.means import derived, misses, paths, rungs
from compare.means.checks import MeanChecks, MeanDelays, checks_of, no_delays
from compare.means.derived import Expansion
from compare.means.rungs import Observations
from compare.pairing import Findings, Pairing, Request, your_claim
from compare.verdicts import thresholds
from compare.verdicts.ladder import Ladder
from limitcore.run import Run, Setup
from limits.expectation import Expectation


@dataclass(frozen=True, eq=False)
class MeanTheory:
    """What a family knows of the means of its runs. By default it is nothing."""

    runs: Sequence[Run]
    """With the saves whose means are the algorithm's own."""
    parameter: str | None = None
    """The symbol for the sizes, if it is not the usual one."""
    expected_rate: float | None = None
    expansion: Callable[[], Expansion | None] = lambda: None
    """Of the limit that is derived for these very runs."""
    delays: MeanDelays = no_delays
    remarks: Sequence[str] = ()
    """For the summary."""
    notes: Sequence[str] = ()


def pair(request: Request, theory: MeanTheory) -> Pairing:
    claim, tolerance = request.limit, request.tolerance.w1
    assert isinstance(claim, Expectation)
    request.refuse("of", "direction", "x0")
    request = replace(request, runs=theory.runs, parameter=request.parameter or theory.parameter)
    found = rungs.of_runs(claim, request)
    missed = misses.of(claim, found, tolerance)
    made = checks_of(claim, missed.usable, tolerance, "x", theory.delays)
    setup = request.runs[0].setup or Setup()
    rate = theory.expected_rate or setup.expected_rate or thresholds.EXPECTED_RATE_OF_A_MEAN

    def compare() -> Findings:
        checks = [
            missed.counted(replace(check, expected_rate=rate), [each.seen for each in claimed])
            for check, claimed in zip(made.comparisons, made.rungs, strict=True)
        ]
        if len(checks) == 1 and (expansion := theory.expansion()):
            sides = (found.quantity, made.ladder, made.rungs[0][-1], tolerance)
            checks = [replace(checks[0], standing=derived.standing(claim, expansion, *sides))]
        return Findings(
            comparisons=checks,
            notes=lambda: [*theory.notes, *_notes(found)],
            remarks=(*missed.remarks, *made.remarks, *theory.remarks),
            mean_paths=paths.of_a_claim(claim, found),
        )

    return Pairing(
        runs=found.runs.runs if found.runs else request.runs,
        ladder=made.ladder,
        replicas=made.replicas,
        description=your_claim(claim._describe(made.ladder.parameter)),
        compare=compare,
    )


def of_samples(
    claim: Expectation, ladder: Ladder, samples: Sequence[Draws], tolerance: float, name: str
) -> MeanChecks:
    """Make the check of samples, whose name stands for the state unless a formula has one."""
    return checks_of(claim, rungs.of_samples(claim, ladder, samples), tolerance, name)


def _notes(found: Observations) -> list[str]:
    if found.series[-1].rungs[-1].averages is None:
        return []
    return ["Each replica was averaged over time, with control variates whose mean is 0."]
