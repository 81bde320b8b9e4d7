"""What a sampler's limit predicts besides its laws: how chains accept, forget and decouple."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from compare.distances.means import Expected, correlation_terms, dependence_terms
from compare.metropolis.chains import SamplerClaim, setup_of
from compare.summaries import LimitCurve
from compare.verdicts.comparison import Comparison
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Distribution
from limitcore.run import LOG_RATIO_FLOOR
from limits.metropolis.sampler_limit import LEAST_PARTICLES, MetropolisLimit

Answer = TypeVar("Answer")
_CURVE_POINTS = 41
_CLIPPED = (
    "No log acceptance ratio is above 0 and many are just 0, so they were taken for logarithms of "
    "acceptance probabilities. Their law was not checked. For that, report them before min(0, ·)."
)


def lowest_ratio(law: Distribution) -> float:
    """Below this, Q is a sure rejection that the limit never makes, however far below it is.

    A rare proposal outside the support, or an unstable one, would otherwise decide W₁ alone.
    """
    return min(law.mean() - 10 * law.std(), -15.0)


def _on_each_rung(claim: SamplerClaim, ask: Callable[[MetropolisLimit], Answer]) -> list[Answer]:
    """Rungs that share a limit share the work."""
    answers = {limit: ask(limit) for limit in dict.fromkeys(claim.limits)}
    return [answers[limit] for limit in claim.limits]


def one_number(
    claim: SamplerClaim,
    i: int,
    name: str,
    kind: str,
    terms: Sequence[Array],
    expected: Sequence[Expected],
    curve: Callable[[Array], ArrayLike],
    first: float = 0.0,
) -> Comparison:
    """The mean of some terms, with the curve that the limit gives it from the time `first`."""
    times = np.linspace(first, claim.runs.time(-1), _CURVE_POINTS)
    if not claim.limit.dynamics.proposal.diffuses:  # A chain has no state between its steps.
        times = np.unique(times.round())
    found = claim.runs.about(name, claim.runs.time(i), kind).of_mean(terms, expected)
    return replace(found, curve=LimitCurve(name, times, lambda: np.asarray(curve(times))))


def acceptance(claim: SamplerClaim, i: int) -> list[Comparison]:
    t, limit = claim.runs.time(i), claim.limits[-1]
    ratios = [run.diagnostics.log_ratio[:, i] for run in claim.runs.runs if run.diagnostics]
    if 0 < len(ratios) < len(claim.runs.runs):
        raise InputError("Only some of the runs have log acceptance ratios. Give them to all.")
    chances = [np.exp(np.minimum(each, 0)) for each in ratios] or _moved(claim, i)
    if t == 0 or not chances or (law := limit.log_ratio(t)) is None:
        return []

    def curve(times: Array) -> list[float]:
        pairs = zip(times, limit.moments(times), strict=True)
        return [limit.dynamics(s, *moments).acceptance for s, moments in pairs]

    rates = _on_each_rung(claim, lambda each: each.coefficients(t).acceptance)
    expected = [Expected(p, (p * (1 - p)) ** 0.5) for p in rates]
    found = [one_number(claim, i, "acceptance rate", "acceptance", chances, expected, curve)]
    if ratios and ratios[-1].max() == 0 and np.mean(ratios[-1] == 0) > 0.01:
        return [replace(found[0], note=_CLIPPED)]
    if ratios and law.var() and law.ppf(1e-9) > LOG_RATIO_FLOOR / 10:
        about = claim.runs.about("log acceptance ratio", t, "acceptance")
        laws = _on_each_rung(claim, lambda each: each.log_ratio(t) or law)
        clipped = [np.maximum(q, lowest_ratio(own)) for q, own in zip(ratios, laws, strict=True)]
        found.append(about.of("", clipped, laws))
    return found


def _moved(claim: SamplerClaim, i: int) -> list[Array]:
    """For a user's own chains: which replicas the last step moved, if that was one proposal."""
    found = []
    for run in claim.runs.runs:
        if not (run.history and i == len(run.times) - 1 and (setup := setup_of(run, claim.limit))):
            return []
        moved = (run.values[:, i] != run.history.values[:, -1]).any(axis=1)
        if moved.all() or not np.isclose(
            (run.times[i] - run.history.times[-1]) * setup.steps_per_time, 1
        ):
            return []
        found.append(1.0 * moved)
    return found


def autocorrelation(claim: SamplerClaim, i: int, label: str) -> list[Comparison]:
    t, origin = claim.runs.time(i), claim.origin
    if not origin or t <= (s := origin[-1].time):
        return []
    limits = _on_each_rung(claim, lambda limit: limit.correlation(s, t))
    if np.isnan(limits[-1][0]):
        return []

    def curve(times: Array) -> list[float]:
        paths = claim.limits[-1].sample_paths(times, replicas=2 * LEAST_PARTICLES)
        return [correlation_terms(paths[:, 0], z).mean() for z in paths.T]

    pairs = zip(origin, claim.runs.states(i), strict=True)
    terms = [correlation_terms(then.x[:, 0], x[:, 0]) for then, x in pairs]
    name = f"correlation of {label} with its value at time {s:g}"
    expected = [Expected(value, 1 - value**2, doubt) for value, doubt in limits]
    return [one_number(claim, i, name, "dynamics", terms, expected, curve, s)]


def independence(claim: SamplerClaim, i: int) -> list[Comparison]:
    terms = []
    for run in claim.runs.runs:
        own = run.values[:, :, 1] if run.values.shape[2] > 1 else None
        recorded = run.diagnostics.neighbour if run.diagnostics else None
        if (second := own if recorded is None else recorded) is None:
            return []
        terms.append(dependence_terms(run.values[:, i, 0], second[:, i]))
    named = {
        f"dependence of two coordinates{words}": [r[words] for r in terms] for words in terms[0]
    }
    return [
        one_number(
            claim, i, name, "independence", rungs, [Expected(0.0, 1.0)] * len(rungs), np.zeros_like
        )
        for name, rungs in named.items()
    ]
