"""What a sampler's limit predicts besides its laws: how chains accept, forget and decouple.

The law of the log acceptance ratio Q is compared with its Gaussian limit. Values below −15 and more
than 10 standard deviations below the limit's mean are sure rejections, and all count as lying at
that floor.

The other checks compare one number. Its gap is divided by a unit, of at least 0.05, and then stands
in for W₁, with W₁'s tolerance and a normal interval.

- The acceptance rate is the mean of min(1, e^Q). For a limit p, its unit is √(p(1 − p)).
- The correlation with the first recorded state after the start has the unit 1 − ρ².
- The rank correlations of two coordinates, and of their distances from the median, tend to 0 and
  have the unit 1.
- The mean of S is compared with the solution of its ODE, which is also its unit.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from compare.distances.means import Expected, correlation_terms, dependence_terms
from compare.driver import lagged
from compare.driver.forecasts import Forecast
from compare.driver.rival import Rival
from compare.metropolis.chains import SamplerClaim, setup_of
from compare.summaries import LimitCurve
from compare.verdicts.comparison import Comparison, Statistic
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Distribution, Normal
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


def _on_each_rung(
    claim: SamplerClaim, i: int, ask: Callable[[MetropolisLimit, float], Answer]
) -> list[Answer]:
    """Ask each rung's limit at its own time of save i. Rungs that share both share the work."""
    questions = list(zip(claim.limits, claim.runs.times(i), strict=True))
    answers = {question: ask(*question) for question in dict.fromkeys(questions)}
    return [answers[question] for question in questions]


def _with_curve(
    check: Comparison, claim: SamplerClaim, curve: Callable[[Array], ArrayLike], first: float = 0.0
) -> Comparison:
    """Add the curve that the limit gives a checked number, from the time `first`."""
    times = np.linspace(first, max(claim.runs.times(-1)), _CURVE_POINTS)
    if not claim.limit.dynamics.proposal.diffuses:  # A chain has no state between its steps.
        times = np.unique(times.round())
    return replace(check, curve=LimitCurve(check.quantity, times, lambda: np.asarray(curve(times))))


def one_number(
    claim: SamplerClaim,
    i: int,
    name: str,
    kind: str,
    terms: Sequence[Array],
    expected: Sequence[Expected],
    curve: Callable[[Array], ArrayLike],
) -> Comparison:
    """Make the check of the mean of some terms."""
    check = claim.runs.about(name, i, kind, Statistic.OWN).of_mean(terms, expected)
    return _with_curve(check, claim, curve)


def against_value(
    check: Comparison, derived: float, claimed: float, tolerance: float
) -> Comparison:
    """Give a check of one number its standing, from the values of the two limits."""
    run = np.full(2, check.samples[-1].mean())
    rival = Rival(Normal(derived, 0.0), tolerance)
    standing = rival.standing(check.name, Normal(claimed, 0.0), run, check.expected[-1].unit)
    difference = f"the {check.name} is {derived:.3g}, not {claimed:.3g}"
    return replace(check, standing=standing._replace(difference=difference))


def acceptance(
    claim: SamplerClaim, i: int, own: MetropolisLimit | None, tolerance: float
) -> list[Comparison]:
    """Make the checks of the acceptance rate and of Q. `own` is the chain's limit, if another."""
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

    rates = _on_each_rung(claim, i, lambda each, time: each.coefficients(time).acceptance)
    expected = [Expected(p, (p * (1 - p)) ** 0.5) for p in rates]
    rate = one_number(claim, i, "acceptance rate", "acceptance", chances, expected, curve)
    if own:
        both = (each.coefficients(t).acceptance for each in (own, claim.limit))
        rate = against_value(rate, next(both), next(both), tolerance)
    if ratios and ratios[-1].max() == 0 and np.mean(ratios[-1] == 0) > 0.01:
        return [replace(rate, note=_CLIPPED)]
    if not (ratios and law.var() and law.ppf(1e-9) > LOG_RATIO_FLOOR / 10):
        return [rate]
    laws = _on_each_rung(claim, i, lambda each, time: each.log_ratio(time) or law)
    clipped = [np.maximum(q, lowest_ratio(each)) for q, each in zip(ratios, laws, strict=True)]
    about = claim.runs.about("log acceptance ratio", i, "acceptance", Statistic.OWN)
    ratio = about.of_laws(clipped, laws)
    if own and (derived := own.log_ratio(t)):
        sides = (f"the {ratio.name}", claim.limit.log_ratio(t) or law, clipped[-1], None)
        ratio = replace(ratio, standing=Rival(derived, tolerance).standing(*sides))
    return [rate, ratio]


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


def autocorrelation(claim: SamplerClaim, i: int, forecast: Forecast | None) -> list[Comparison]:
    """Make the check of the correlation with the first recorded state."""
    runs, origin = claim.runs, claim.origin
    if not origin or any(then.time >= t for then, t in zip(origin, runs.times(i), strict=True)):
        return []
    s = origin[-1].time
    if np.isnan(claim.limits[-1].autocorrelation(s, runs.time(i))):
        return []
    check = lagged.correlation(claim, claim.lag_from(origin, i), i, claim.shown_direction, forecast)

    def curve(times: Array) -> list[float]:
        paths = claim.limits[-1].sample_paths(times, replicas=2 * LEAST_PARTICLES)
        return [correlation_terms(paths[:, 0], z).mean() for z in paths.T]

    quantity = f"correlation of {runs.label} with its value at time {origin[-1].asked:g}"
    named = replace(check, quantity=quantity, name=runs.title_at(runs.asked(i)).of(quantity))
    return [_with_curve(named, claim, curve, s)]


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
