"""Measure b, where a constant step η leaves the stationary mean of x at x* + ηb + smaller terms.

With no memory, b = −J⁻¹(½ ∇²h : C + ∂h/∂η). But a memory adds further terms, and a direction such
as a sign has no derivatives to take. So the mean is measured at four step sizes, by time averages
with control variates. A cubic through those means and x* has the slope b at η = 0. A parabola that
leaves out the largest step misses more than the cubic does, so the gap between their slopes counts
as a further error. While that gap is large, the steps are halved.
"""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from limitcore.averaging import less_controls
from limitcore.errors import InputError
from limitcore.formulas.quantities import quantity_of
from limitcore.inputs import Array
from limitcore.rules.averaging import summing
from limitcore.rules.measuring.equilibrium import Equilibrium
from limitcore.rules.measuring.errors import standard_error
from limitcore.rules.measuring.pinned import Pinned

_LARGEST_STEP = 0.1
"""The share of an error that one step removes, at most."""
_SHARES = np.array([1.0, 0.5, 0.25, 0.125])
_HALVINGS = 3
"""The most further steps, each half of the one before."""
_MISSED_SHARE, _MISSED_Z = 0.005, 3.0
"""A gap is large beyond this share of b, and so many of its standard errors."""
_BURN_IN, _WINDOW = 8, 32
"""In the slowest relaxation time."""
_SECONDS, _MOST_SECONDS = 1.0, 60.0
"""Roughly, for the first four runs together, and for each further one."""
_FEWEST_REPLICAS, _MOST_REPLICAS = 256, 2**16


class Bias(NamedTuple):
    value: Array
    error: Array
    """The standard error of each entry, with what the cubic may miss."""


class _Slope(NamedTuple):
    """Of one coordinate's mean at η = 0, where the largest of the four steps is the unit."""

    value: float
    noise: float
    gap: float
    """From the parabola's slope."""
    gap_noise: float


@lru_cache(maxsize=2)
def measured_bias(found: Equilibrium) -> Bias:
    """Refuse a rule that would take too long to reach stationarity."""
    pinned, values = found.pinned, found.eigenvalues
    if len(pinned.scales.parts) > 1:
        raise InputError("A bias is that of one step size. Leave the list of schedules out.")
    if found.face and found.face.walls:
        raise InputError(
            "A wall reflects the iterates, so their mean is off x* by a multiple of √η, and not of "
            "η. That multiple is the mean of u."
        )
    largest = min(_LARGEST_STEP, 2 / max(pinned.window, 1))
    etas = _SHARES * largest * (-values.real / np.abs(values) ** 2).min()
    sums = summing(pinned.program, quantity_of("x[0]", pinned.dim))
    runner = replace(pinned, program=sums.program)

    def relaxation(eta: float) -> float:
        return float(1 / (-values.real.max() * eta) + pinned.window / _BURN_IN)

    def seconds_a_replica(eta: float) -> float:
        return (_BURN_IN + _WINDOW) * relaxation(eta) / sums.program.draws_a_second

    def averages(eta: float, seconds: float) -> Array:
        replicas = int(np.clip(_SECONDS / seconds, _FEWEST_REPLICAS, _MOST_REPLICAS))
        return _time_averages(runner, found.optimum, eta, relaxation(eta), replicas)

    seconds = sum(map(seconds_a_replica, etas))
    if _FEWEST_REPLICAS * seconds > _MOST_SECONDS:
        raise InputError(
            "The rule relaxes so slowly, beside its fastest direction or its memory, that "
            "measuring its bias would take minutes. Give verify an Expectation of it instead."
        )
    runs = [averages(eta, seconds) for eta in etas]
    value, noise, gap, gap_noise = _slopes(found.optima, runs)
    missed = gap
    for _ in range(_HALVINGS):
        is_large = gap > np.maximum(_MISSED_SHARE * np.abs(value), _MISSED_Z * gap_noise)
        seconds = seconds_a_replica(etas[-1] / 2)
        if not is_large.any() or _FEWEST_REPLICAS * seconds > 2 * _SECONDS:
            break
        etas = etas / 2
        runs = [*runs[1:], averages(etas[-1], seconds)]
        value, noise, gap, gap_noise = _slopes(found.optima, runs)
        # A gap may pass through 0. In b it is trusted to halve, and the unit has halved too.
        missed = np.maximum(gap, missed / 4)
    return Bias(value=value / etas[0], error=np.hypot(noise, missed) / etas[0])


def _time_averages(pinned: Pinned, start: Array, eta: float, steps: float, replicas: int) -> Array:
    """Average x in each replica, after a burn-in. A relaxation time has so many `steps`."""
    dim = pinned.dim
    stops = np.cumsum([pinned.whole_periods(each * steps) for each in (_BURN_IN, _WINDOW)])
    row, purpose = pinned.program.layout.row(start), f"bias {eta!r}"
    rows = pinned.states(row, stops.tolist(), replicas, purpose, eta=eta, moving=True)
    rates = np.diff(rows, axis=1) / np.diff(stops)
    controls = np.concatenate([rates[..., :dim], rates[..., dim + 2 : 2 * dim + 2]], axis=2)
    return less_controls(rates[..., -dim:], controls)[:, 0]


def _slopes(optima: Array, runs: list[Array]) -> Array:
    """Give each field of `_Slope` as a row, with a column for each coordinate."""
    means = np.array([each.mean(axis=0) for each in (optima, *runs)])
    errors = np.array([standard_error(each) for each in (optima, *runs)])
    errors += 1e-12 * np.abs(means).max(axis=0) + 1e-150  # Rounding.
    return np.transpose([_slope(*each) for each in zip(means.T, errors.T, strict=True)])


def _slope(means: Array, errors: Array) -> _Slope:
    """Fit both curves by weighted least squares. The first of the means is x*."""
    powers = np.vander(np.append(0.0, _SHARES), 4, increasing=True)
    weights = 1 / np.maximum(errors / errors.max(), 1e-4)
    cubic = np.linalg.pinv(powers * weights[:, None])[1] * weights
    weights[1] = 0.0
    parabola = np.linalg.pinv(powers[:, :3] * weights[:, None])[1] * weights
    changes = means - means[0]
    return _Slope(
        value=float(cubic @ changes),
        noise=float(np.linalg.norm(cubic * errors)),
        gap=float(abs((cubic - parabola) @ changes)),
        gap_noise=float(np.linalg.norm((cubic - parabola) * errors)),
    )
