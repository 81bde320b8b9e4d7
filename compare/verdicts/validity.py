"""The one reason, if there is any, why a check's measurement cannot be relied on."""

from collections.abc import Iterator

from compare.verdicts import projection, thresholds
from compare.verdicts.evidence import Evidence
from compare.verdicts.theory import Flaw


def why_invalid(seen: Evidence) -> str:
    """Give the reason of the first flaw that could account for what was seen, or else ""."""
    return next((flaw.reason for flaw in _flaws(seen) if _matters(flaw, seen)), "")


def _matters(flaw: Flaw, seen: Evidence) -> bool:
    """A flaw matters if it could have hidden a gap, or could have made the one that is seen."""
    if flaw.hides_gaps and not seen.is_beyond:
        return True
    if seen.is_within and not seen.staying_gaps:
        return False
    largest = max(seen.at_least(gap) for gap in seen.gaps)
    return flaw.false_gap > seen.floor(seen.trend("mean")) and largest <= flaw.false_gap


def _flaws(seen: Evidence) -> Iterator[Flaw]:
    last = seen.last
    if last.weights_shape > thresholds.HEAVIEST_WEIGHTS:
        yield Flaw(wild_weights(last.weights_shape))
    if last.effective < thresholds.FEWEST_DRAWS and not _ks_is_enough(seen):
        yield Flaw(_too_few(seen))
    yield from seen.flaws
    if seen.ratio and last.mean.radius > thresholds.LOST_IN_NOISE:
        yield Flaw(_lost_in_noise(seen), false_gap=last.mean.radius)
    if last.flaw:
        yield last.flaw
    for name, estimate, limit in seen.distances:
        error = seen.trend(name).last.allowance
        if estimate.high > limit and error > thresholds.ROUGH_SHARE * limit:
            yield Flaw(_too_rough(name, error), false_gap=0.0)


def _ks_is_enough(seen: Evidence) -> bool:
    """Tell whether one sample of a few draws is so far from its law that KS alone shows it.

    KS's interval holds for any number of independent draws, and a bootstrap's does not.
    """
    last = seen.last
    if not (seen.ladder.exact and last.ks):
        return False
    if last.effective >= thresholds.FEWEST_FROM_CHAINS or not last.correlated:
        return seen.is_surely_beyond("KS")
    # By Markov's inequality, even a chain that never moves is this far out only by that chance.
    return last.ks.value > 1 - seen.error_rate / 4 and not last.against_draws


def wild_weights(shape: float) -> str:
    return (
        f"The weights seem to have no variance: their tail has the Pareto shape {shape:.2f}, and a "
        "variance needs less than 0.5. So no interval can be trusted. Draw from a proposal that is "
        "wider, or nearer the target."
    )


def _too_few(seen: Evidence) -> str:
    last = seen.last
    lead = f"Too few independent draws to judge: {last.effective:.0f}"
    if seen.is_of_a_mean and last.rung.replicas == 1:
        return f"{lead}. Give at least 50 replicas, or two if the algorithm has no noise."
    if last.correlated and last.effective < 3 < last.rung.replicas / 100:
        return f"{lead}. The chains hardly move, or do not mix. Check the sampler, or run longer."
    if (ks := last.rung.ks) and ks.low == 0 and ks.high < 1:
        lead += f". They are within {ks.high:.2g} in KS, with no evidence of a difference"
    return f"{lead}. {projection.more_replicas(seen)}"


def _lost_in_noise(seen: Evidence) -> str:
    rung = seen.last.rung
    return (
        f"The term is lost in the noise{seen.ladder.at(rung.size)}: it is {rung.term:.2g}, and the "
        f"mean is only known to ±{seen.last.mean.radius * seen.last.unit:.2g}. "
        f"{projection.more_replicas(seen)} Or use sizes at which the term is larger."
    )


def _too_rough(distance: str, error: float) -> str:
    return (
        f"The limit itself is only known to {error:.2g} in {distance}, which is too rough for this "
        "tolerance. Use a wider tolerance, or state the limit in a form that is known exactly."
    )
