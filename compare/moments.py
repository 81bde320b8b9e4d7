"""A run's means, covariances and correlations in time, beside the claimed ones.

Of a long vector, the four that are furthest off are shown. They change no verdict. But one that is
off by about three default tolerances is put into words, such as "the variance is 2.2 times the
claim", even on a ladder that is too short to disagree.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from compare.distances.tails import has_moments
from compare.measures import Check, Estimate, Verdict
from compare.results import Result
from compare.summaries import Moment
from compare.verdicts.thresholds import ATOM_UNIT
from limitcore import text
from limitcore.curves import midpoints
from limitcore.inputs import Array
from limitcore.laws import Distribution, Simulated, SimulatedVector, VectorLaw

_MOST_ROWS, _MOST_PAIRED = 4, 64
_STAND_INS = 2**17
"""The quantiles that stand for a law with a mass at +inf."""

_CLEARLY_OFF = {"mass": 0.15, "mean": 0.15, "variance": 0.3, "covariance": 0.3, "correlation": 0.15}
"""The gaps that are put into words: about three default tolerances. They change no verdict."""


def moment_rows(
    names: Sequence[str],
    x: Array,
    law: Distribution | VectorLaw,
    *,
    when: str = "",
    scales: Array | None = None,
    weights: Array | None = None,
    effective: float | None = None,
) -> list[Moment]:
    """For draws x of shape (replicas, dim). Of many coordinates, those that are furthest off.

    `when` follows the coordinates' `names`, and `scales` are units for those with no spread.
    """
    if np.isposinf(x).any() or _reaches_infinity(law):
        return [
            each
            for j in np.sort(np.argsort(-np.isposinf(x).sum(axis=0), kind="stable")[:_MOST_ROWS])
            for each in _rows_with_infinity(
                names[j] + when, x[:, j], _coordinate(law, j), weights, effective
            )
        ]
    claimed = np.atleast_1d(law.mean())
    cov = law.cov() if isinstance(law, VectorLaw) else np.atleast_2d(law.var())
    if (
        not (np.isfinite(cov).all() and np.isfinite(claimed).all())
        or len(x) < 2
        or not has_moments(law)
    ):
        return []  # Without a variance, a sample's moments have no standard error.
    deviations = np.sqrt(np.diag(cov).clip(0))
    sizes = (
        np.where(claimed == 0, deviations.max() or 1.0, np.abs(claimed))
        if scales is None
        else scales
    )
    units = np.where(deviations > 1e-7 * sizes, deviations, sizes)
    centred = x - np.average(x, axis=0, weights=weights)

    def row(kind: str, terms: Array, value: float, unit: float, *which: int) -> Moment:
        mean = float(np.average(terms, weights=weights))
        radius = (
            1.96 * (np.average((terms - mean) ** 2, weights=weights) / (effective or len(x))) ** 0.5
        )
        words = " and ".join(names[j] for j in which) + when
        measured = Estimate(mean, float(mean - radius), float(mean + radius))
        return Moment(f"{kind} of {words}", kind, measured, float(value), float(unit))

    gaps = np.hypot(x.mean(axis=0) - claimed, centred.std(axis=0) - deviations) / units
    shown = sorted(np.argsort(-gaps)[:_MOST_ROWS].tolist())
    some = np.sort(np.argsort(-gaps)[:_MOST_PAIRED])
    off = np.abs(np.cov(x[:, some].T, aweights=weights) - cov[np.ix_(some, some)])
    off /= np.outer(units[some], units[some])
    worst = sorted(combinations(range(len(some)), 2), key=lambda pair: -off[pair])[:_MOST_ROWS]
    pairs = [some[list(pair)].tolist() for pair in sorted(worst)]
    return [
        *(row("mean", x[:, j], claimed[j], units[j], j) for j in shown),
        *(row("variance", centred[:, j] ** 2, cov[j, j], units[j] ** 2, j) for j in shown),
        *(
            row("covariance", centred[:, i] * centred[:, j], cov[i, j], units[i] * units[j], i, j)
            for i, j in pairs
        ),
    ]


def _reaches_infinity(law: Distribution | VectorLaw) -> bool:
    if isinstance(law, VectorLaw):
        return isinstance(law, SimulatedVector) and bool(np.isposinf(law.draws).any())
    return bool(np.isposinf(law.draws[-1] if isinstance(law, Simulated) else law.ppf(1 - 1e-6)))


def _coordinate(law: Distribution | VectorLaw, j: int) -> Distribution:
    if isinstance(law, SimulatedVector):  # A projection would multiply inf by 0.
        return Simulated(law.draws[:, j])
    return law.project(np.eye(law.dim)[j]) if isinstance(law, VectorLaw) else law


def _rows_with_infinity(
    name: str, x: Array, law: Distribution, weights: Array | None, effective: float | None
) -> list[Moment]:
    """A mass at +inf leaves no moments. So the rows give that mass, and the moments of the rest."""
    finite, count = x < np.inf, effective or len(x)
    if finite.all() and not _reaches_infinity(law):
        return moment_rows([name], x[:, None], law, weights=weights, effective=effective)
    drawn = law.draws if isinstance(law, Simulated) else law.ppf(midpoints(_STAND_INS))
    share = float(np.average(~finite, weights=weights))
    padded = (count * share + 2) / (count + 4)  # So that a share of 0 or 1 has an interval too.
    radius = 1.96 * math.sqrt(padded * (1 - padded) / (count + 4))
    measured, claimed = Estimate(share, share - radius, share + radius), np.isposinf(drawn).mean()
    rows = [Moment(f"chance that {name} is infinite", "mass", measured, float(claimed), ATOM_UNIT)]
    if share < 1 and claimed < 1:
        rest = Simulated(drawn[drawn < np.inf]) if _reaches_infinity(law) else law
        kept, worth = None if weights is None else weights[finite], count * (1 - share)
        rows += moment_rows(
            [f"{name} where finite"], x[finite, None], rest, weights=kept, effective=worth
        )
    return rows


def correlation_rows(checks: Sequence[Check]) -> list[Moment]:
    lasts = ((c.name, c.rungs[-1]) for c in checks if c.kind == "dynamics")
    return [
        Moment(name, "correlation", rung.mean, rung.expected, rung.unit)
        for name, rung in lasts
        if rung.mean and rung.expected is not None and rung.unit
    ]


def with_moments(result: Result, moments: Sequence[Moment]) -> Result:
    """Unless the result agrees, its summary then names the moments that are clearly off."""
    findings = result._findings
    if result.verdict != Verdict.AGREES and (
        off := _what_is_off(moments, result.deciding.rungs[-1].mean)
    ):
        if not result.deciding.parameter:
            lead = "The claim is clearly off:"
        elif result.verdict == Verdict.APPROACHING or result._gap_is_expected:
            lead = "At this size"
        else:
            lead = "At this size the claim is clearly off:"
        findings += (f"{lead} {off}.",)
    return replace(result, moments=tuple(moments), _findings=findings)


def _what_is_off(moments: Sequence[Moment], said: Estimate | None) -> str:
    """Name the moments that are clearly off, one of each kind, but not the one already `said`."""
    worst = {each.kind: each for each in sorted(moments, key=lambda each: each.gap)}
    found = {
        kind: each for kind, each in worst.items() if each.gap > _CLEARLY_OFF.get(kind, np.inf)
    }
    words = {
        k: f"the {m.name} is {text.resolved(m.measured.value, m.gap * m.unit)}, against "
        f"{text.resolved(m.claimed, m.gap * m.unit)}"
        for k, m in found.items()
        if m.measured is not said
    }
    if (m := found.get("variance")) and m.claimed > m.unit / 2:
        words["variance"] = f"the {m.name} is {m.measured.value / m.claimed:.2g} times the claim"
        # The claimed correlations are those from the run's states, so they are off with these.
        words = {kind: words[kind] for kind in ("mass", "mean", "variance") if kind in words}
    # If ρ is the claim's correlation, a clock that runs c times too fast gives ρ^c at every lag.
    pairs = [(m.measured.value, m.claimed) for m in moments if m.kind == "correlation"]
    is_off = "correlation" in found and "variance" not in found
    if is_off and (usable := [p for p in pairs if 0.05 < min(p) <= max(p) < 0.995]):
        c = math.log(usable[0][0]) / math.log(usable[0][1])
        if all(abs(mine - math.copysign(abs(own) ** c, own)) < 0.04 for mine, own in pairs):
            pace = f"{c:.2g} times too fast" if c > 1 else f"{1 / c:.2g} times too slowly"
            words["correlation"] = f"the run forgets its past as if its clock ran {pace}"
    return "; ".join(words[kind] for kind in _CLEARLY_OFF if kind in words)
