"""A population's limit as a set of runs sees it: along the ODE, or at the fixed point."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from compare.driver.claim import Claim
from compare.driver.runs import RescaledRuns
from compare.paths.fluctuations import FluctuationClaim
from compare.paths.process import ProcessClaim
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.populations.field import MeanField
from limitcore.populations.integration import LOST
from limits.populations.limit import PopulationLimit
from limits.processes.fluctuations import Curve


class Course(NamedTuple):
    """At each time, the shares are near centre + N(0, cov)/√N + bias/N."""

    field: MeanField
    centre: Curve
    cov: Callable[[float], Array]
    bias: Callable[[float], Array] | None
    """None if the mean has no term in 1/N that is derived."""
    claim: Callable[[RescaledRuns], Claim]
    """It makes the claim for √N (x − centre)."""
    cov_error: float = 0.0
    """The solver's error in an entry of the covariance, however small that entry is."""


def centre_of(limit: PopulationLimit, end: float | None) -> Curve:
    """Give the ODE until `end`, or without one the fixed point. Neither needs a Gaussian limit."""
    if end is not None:
        return limit.flow(end).path
    point = limit.fixed_point
    return lambda times: np.broadcast_to(point, (*np.shape(times), len(point)))


def course_of(limit: PopulationLimit, end: float | None) -> Course:
    """Follow the limit from x0 until `end`. Without one it is stationary."""
    if end is None:
        return _at_rest(limit)
    flow = limit.flow(end)
    fluctuations, bias = flow.fluctuations, None
    with suppress(InputError):
        flow.bias(end)
        bias = flow.bias
    return Course(
        field=limit.field,
        centre=flow.path,
        cov=lambda t: fluctuations.between(0.0, t)[1],
        bias=bias,
        claim=lambda runs: FluctuationClaim(runs, flow),
        cov_error=LOST * fluctuations.most_noise(0.0, end),
    )


def _at_rest(limit: PopulationLimit) -> Course:
    rest, bias = limit.at_rest, None
    with suppress(InputError):
        bias = rest.bias
    return Course(
        field=limit.field,
        centre=centre_of(limit, None),
        cov=lambda t: rest.cov,
        bias=None if bias is None else lambda t: rest.bias,
        claim=lambda runs: ProcessClaim(runs, [limit.u_process] * len(runs.runs)),
    )
