"""Hold a claim against the derived limit in every species, whether or not a run can check it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from compare.driver import entries
from compare.driver.claim import Claim
from compare.driver.entries import Entry
from compare.populations.course import Course
from compare.populations.selection import gaussian_move
from compare.verdicts import thresholds
from limitcore import inputs
from limitcore.inputs import Array
from limitcore.laws import Gaussian
from limits.processes.fluctuations import Curve

_RESOLVED = 1e-6
"""Of a share. The errors of the ODE and of the fixed point are far below this."""
_LEAST_SHARE = 1e-4
"""Of the typical or the largest share. A smaller one is known no more exactly than this one."""


def _resolution(truth: Course, t: float) -> Array:
    centre = truth.centre(t)
    return _RESOLVED * np.maximum(centre, _LEAST_SHARE * max(centre.max(), truth.field.scale))


def offset(claimed: Curve, truth: Course, t: float) -> Array:
    """Give the true centre less the claimed one. √N magnifies any such gap without bound."""
    gaps = truth.centre(t) - claimed(t)
    return np.where(np.abs(gaps) > _resolution(truth, t), gaps, 0.0)


def of_centres(claimed: Curve, truth: Course, t: float | None) -> list[Entry]:
    """Compare two ODEs at a time, or without one two fixed points."""
    time = t or 0.0
    scales = _resolution(truth, time) / thresholds.ENTRY_SHARE
    sides = claimed(time), truth.centre(time), 0.0, scales
    if t is None:
        return entries.of_arrays("fixed point", "π", *sides, may_be_typed=False)
    return _differing(entries.of_arrays("ODE", "x", *sides, may_be_typed=False), f"at t = {t:g}")


def from_a_start(claim: Claim, truth: Claim, saves: Sequence[int], error: float) -> list[Entry]:
    """List what differs in a Gaussian claim: its laws, and its covariances over a lag.

    `error` is that of the derived covariances.
    """
    found = []
    for i in saves:
        t = claim.runs.time(i)
        found += _differing(_of_laws(claim, truth, t, error), f"at t = {t:g}")
        if claim.has_dynamics and (earlier := claim.earlier(i)):
            s = earlier[-1].time
            moved = _over_a_lag(claim, truth, s, t, error)
            found += _differing(moved, f"between t = {s:.4g} and {t:g}")
    return found


def _of_laws(claim: Claim, truth: Claim, t: float, error: float) -> list[Entry]:
    claimed, derived = _law(claim, t), _law(truth, t)
    spreads = _spreads(derived)
    covs = claimed.cov(), derived.cov(), error, np.outer(spreads, spreads)
    return [
        *entries.of_arrays("centre", "m", claimed.mean(), derived.mean(), 0.0, spreads),
        *entries.of_arrays("limit covariance", "V", *covs, upper=True),
    ]


def _over_a_lag(claim: Claim, truth: Claim, s: float, t: float, error: float) -> list[Entry]:
    claimed, derived = (
        gaussian_move(each, s, t).carried @ _law(each, s).cov() for each in (claim, truth)
    )
    scales = np.outer(_spreads(_law(truth, t)), _spreads(_law(truth, s)))
    sides = claimed, derived, error, scales
    return entries.of_arrays("limit covariance", "V", *sides, kind_of_check="dynamics")


def _law(claim: Claim, t: float) -> Gaussian:
    law = claim.law(t)
    assert isinstance(law, Gaussian)
    return law


def _spreads(law: Gaussian) -> Array:
    """A variance is not held to less than the rounding of the largest."""
    least = inputs.ROUNDING / thresholds.ENTRY_SHARE * (law.var().max() or 1.0)
    return np.sqrt(np.maximum(law.var(), least))


def _differing(found: list[Entry], when: str) -> list[Entry]:
    return [
        each._replace(row=replace(each.row, name=f"{each.row.name} {when}"))
        for each in found
        if each.differs
    ]
