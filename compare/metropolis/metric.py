"""Put the runs of a user's Metropolis–Hastings into one metric, so that their jumps compare.

Each run measures its jumps in the metric of its own covariance C. If those of one dimension differ
by factors, all are scaled so that the mean of C's diagonal is 1. If they differ in shape, the runs
are not one sampler at several steps.
"""

from collections.abc import Sequence

import numpy as np

from compare.metropolis.jumps import Jumps, jumps_of
from discrete.metropolis.hastings import HastingsSetup
from discrete.metropolis.spread import Spread
from limitcore import text
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.run import Run

_SLACK = 0.01
"""Steps may stray from proportion by this share, beyond the error of their measurement."""
_SURE = 7.0
"""Five standard errors of the difference between two measurements, in those of one."""


def comparable_jumps(runs: Sequence[Run], *, is_step_a_spread: bool) -> list[Jumps]:
    """Measure the jumps of all runs. `is_step_a_spread` is false for the leapfrog step of HMC."""
    measured = []
    groups: dict[int, list[tuple[Jumps, HastingsSetup]]] = {}
    for run in runs:
        jumps = jumps_of(run)
        if isinstance(run.setup, HastingsSetup):
            groups.setdefault(jumps.dim, []).append((jumps, run.setup))
        else:
            measured.append(jumps)
    for group in groups.values():
        measured += _in_one_metric(group, is_step_a_spread=is_step_a_spread)
    return measured


def _in_one_metric(
    group: Sequence[tuple[Jumps, HastingsSetup]], *, is_step_a_spread: bool
) -> list[Jumps]:
    where = f"At N = {group[0][0].dim:,}"
    spreads = [setup.spread for _, setup in group]
    _require_one_shape(spreads, where)
    scales = np.array([spread.metric.scale for spread in spreads])
    if np.allclose(scales, scales[0], rtol=1e-9, atol=0):
        scales = np.ones(len(group))
    steps = np.array([jumps.step_size for jumps, _ in group])
    is_stated = np.array([setup.is_step_stated for _, setup in group])
    if not is_stated.any():
        steps = steps * scales**0.5
    elif is_step_a_spread or np.ptp(scales):
        steps = _true_steps(steps, is_stated, scales, spreads, where)
    return [
        jumps._replace(step_size=float(step), squared=scale * jumps.squared)
        for (jumps, _), step, scale in zip(group, steps, scales, strict=True)
    ]


def _require_one_shape(spreads: Sequence[Spread], where: str) -> None:
    for spread in spreads:
        if spread.measured is not None and spread.metric.differs_from(spread.measured):
            raise InputError(
                f"{where}, the cov of a run contradicts its proposals: their covariance at x0 is "
                "not a multiple of it. Give the proposals' own covariance, or leave cov out."
            )
    if any(spread.metric.differs_from(spreads[0].metric) for spread in spreads[1:]):
        raise InputError(
            f"{where}, the covariances of the runs' proposals differ in shape, so their jumps have "
            "no common metric. Scale the whole proposal by one step, and measure each shape apart. "
            "If the spread depends on the state, start all runs from one x0."
        )


def _true_steps(
    steps: Array, is_stated: np.ndarray, scales: Array, spreads: Sequence[Spread], where: str
) -> Array:
    """Give the steps in the common metric, if those that were stated agree with the proposals."""
    real = np.array([spread.step_size or np.nan for spread in spreads]) * scales**0.5
    is_known = np.isfinite(real)
    if np.ptp(scales) and not is_known.all():
        raise InputError(
            f"{where}, the runs' covs differ by factors, and their proposals' spread could not be "
            "measured to tell whether step_size counts those factors. Give all runs one cov."
        )
    if is_known.sum() < 2:
        return steps
    tolerance = _SLACK + _SURE * max(spread.error for spread in spreads)
    logs = np.log(real[is_known])
    if is_stated.all() and not any(spread.is_stated for spread in spreads):
        # With no cov, a step is only a name, such as the time step of a Langevin proposal.
        named = np.log(steps[is_known])
        is_wider = logs[:, None] > logs + tolerance
        is_named_wider = named[:, None] > named
        is_named_narrower = named[:, None] < named
        is_in_order = is_named_wider[is_wider].all() or is_named_narrower[is_wider].all()
        if is_in_order and (is_wider.any() or np.ptp(named) <= 4 * tolerance):
            return steps
    else:
        # The proposals have the covariance h²C, or else cov holds h² already.
        with_factors = steps * scales**0.5
        for reading in (with_factors, np.where(is_stated, steps, with_factors)):
            if np.ptp(np.log(reading[is_known]) - logs) <= tolerance:
                return reading
    raise InputError(
        f"{where}, step_size contradicts the proposals: the steps are {text.numbers(steps)}, but "
        f"the proposals' standard deviations at x0 are {text.numbers(real)}. Give each "
        "run the h and C for which they have the covariance h²C, or leave step_size and cov out."
    )
