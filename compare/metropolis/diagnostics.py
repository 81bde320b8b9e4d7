"""What a sampler's limit predicts besides its laws: how chains accept, forget and decouple."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from compare.distances.means import Expected, correlation_terms, dependence_terms
from compare.metropolis.chains import SamplerClaim, setup_of
from compare.results import LimitCurve
from compare.verdicts.comparison import Comparison
from limitcore.inputs import Array
from limitcore.run import LOG_RATIO_FLOOR
from limits.metropolis.sampler_limit import LEAST_PARTICLES

_CURVE_POINTS = 41


def one_number(
    claim: SamplerClaim,
    i: int,
    name: str,
    kind: str,
    terms: Sequence[Array],
    expected: Expected,
    curve: Callable[[Array], ArrayLike],
    first: float = 0.0,
) -> Comparison:
    """The mean of some terms, with the curve that the limit gives it from the time `first`."""
    times = np.linspace(first, claim.runs.time(-1), _CURVE_POINTS)
    found = claim.runs.about(name, claim.runs.time(i), kind).of_mean(terms, [expected] * len(terms))
    return replace(found, curve=LimitCurve(name, times, lambda: np.asarray(curve(times))))


def acceptance(claim: SamplerClaim, i: int) -> list[Comparison]:
    t, limit = claim.runs.time(i), claim.limit
    ratios = [run.diagnostics.log_ratio[:, i] for run in claim.runs.runs if run.diagnostics]
    chances = [np.exp(np.minimum(each, 0)) for each in ratios] or _moved(claim, i)
    if t == 0 or not chances or (law := limit.log_ratio(t)) is None:
        return []

    def curve(times: Array) -> list[float]:
        pairs = zip(times, limit.moments(times), strict=True)
        return [limit.dynamics(s, *moments).acceptance for s, moments in pairs]

    p = limit.coefficients(t).acceptance
    expected = Expected(p, (p * (1 - p)) ** 0.5)
    found = [one_number(claim, i, "acceptance rate", "acceptance", chances, expected, curve)]
    if ratios and law.var() and law.ppf(1e-9) > LOG_RATIO_FLOOR / 10:
        about = claim.runs.about("log acceptance ratio", t, "acceptance")
        found.append(about.of("", ratios, [law] * len(ratios)))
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
    value, doubt = claim.limit.correlation(s, t)
    if np.isnan(value):
        return []

    def curve(times: Array) -> list[float]:
        paths = claim.limit.sample_paths(times, replicas=2 * LEAST_PARTICLES)
        return [correlation_terms(paths[:, 0], z).mean() for z in paths.T]

    pairs = zip(origin, claim.runs.states(i), strict=True)
    terms = [correlation_terms(then.x[:, 0], x[:, 0]) for then, x in pairs]
    name = f"correlation of {label} with its value at time {s:g}"
    return [
        one_number(
            claim, i, name, "dynamics", terms, Expected(value, 1 - value**2, doubt), curve, s
        )
    ]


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
        one_number(claim, i, name, "independence", rungs, Expected(0.0, 1.0), np.zeros_like)
        for name, rungs in named.items()
    ]
