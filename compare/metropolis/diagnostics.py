"""What a sampler's limit predicts besides its laws: how chains accept, forget and decouple."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from compare.distances.means import Expected, correlation_terms, dependence_terms
from compare.metropolis.chains import SamplerClaim
from compare.results import LimitCurve
from compare.verdicts import thresholds
from compare.verdicts.comparison import Comparison
from limitcore.inputs import Array
from limitcore.laws import Normal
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
    return replace(
        claim.runs.about(name, i, kind).of("", terms, [Normal(expected.value, 0.0)] * len(terms)),
        expected=expected._replace(unit=max(expected.unit, thresholds.SMALLEST_UNIT)),
        curve=LimitCurve(name, times, lambda: np.asarray(curve(times))),
    )


def acceptance(claim: SamplerClaim, i: int) -> list[Comparison]:
    t, limit = claim.runs.time(i), claim.limit
    ratios = [run.diagnostics.log_ratio[:, i] for run in claim.runs.runs if run.diagnostics]
    if t == 0 or not ratios or (law := limit.log_ratio(t)) is None:
        return []

    def curve(times: Array) -> list[float]:
        pairs = zip(times, limit.moments(times), strict=True)
        return [limit.dynamics(s, *moments).acceptance for s, moments in pairs]

    chances, p = [np.exp(np.minimum(each, 0)) for each in ratios], limit.coefficients(t).acceptance
    expected = Expected(p, (p * (1 - p)) ** 0.5)
    found = [one_number(claim, i, "acceptance rate", "acceptance", chances, expected, curve)]
    if law.var() and law.ppf(1e-9) > LOG_RATIO_FLOOR / 10:
        about = claim.runs.about("log acceptance ratio", i, "acceptance")
        found.append(about.of("", ratios, [law] * len(ratios)))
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
        if (second := run.diagnostics.neighbour if run.diagnostics else own) is None:
            return []
        terms.append(dependence_terms(run.values[:, i, 0], second[:, i]))
    named = {
        f"dependence of two coordinates{words}": [r[words] for r in terms] for words in terms[0]
    }
    return [
        one_number(claim, i, name, "independence", rungs, Expected(0.0, 1.0), np.zeros_like)
        for name, rungs in named.items()
    ]
