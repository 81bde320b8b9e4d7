"""Measure b, where a constant step η leaves the stationary mean of x at x* + ηb + smaller terms.

With no memory, b = −J⁻¹(½ ∇²h : C + ∂h/∂η). But a memory adds further terms, and a direction such
as a sign has no derivatives to take. So the mean is measured at three step sizes, by time averages
with control variates. A parabola through those means and x* has the slope b at η = 0.
"""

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
_SHARES = np.array([1.0, 0.5, 0.25])
_BURN_IN, _WINDOW = 8, 32
"""In the slowest relaxation time."""
_SECONDS, _MOST_SECONDS = 1.0, 30.0
"""Roughly, for all three runs."""
_FEWEST_REPLICAS, _MOST_REPLICAS = 256, 2**16


class Bias(NamedTuple):
    value: Array
    error: Array
    """The standard error of each entry, with what the parabola may miss."""


@lru_cache(maxsize=2)
def measured_bias(found: Equilibrium) -> Bias:
    """Refuse a rule that would take too long to reach stationarity."""
    pinned, values = found.pinned, np.linalg.eigvals(found.jacobian)
    largest = min(_LARGEST_STEP, 2 / max(pinned.window, 1))
    etas = _SHARES * largest * (-values.real / np.abs(values) ** 2).min()
    relaxations = 1 / (-values.real.max() * etas) + pinned.window / _BURN_IN
    sums = summing(pinned.program, quantity_of("x[0]", pinned.dim))
    seconds = (_BURN_IN + _WINDOW) * relaxations.sum() / sums.program.draws_a_second
    if _FEWEST_REPLICAS * seconds > _MOST_SECONDS:
        raise InputError(
            "The rule relaxes so slowly, beside its fastest direction or its memory, that "
            "measuring its bias would take minutes. Give verify an Expectation of it instead."
        )
    replicas = int(np.clip(_SECONDS / seconds, _FEWEST_REPLICAS, _MOST_REPLICAS))
    runner = Pinned(sums.program, pinned.seed, pinned.threads, pinned.window, pinned.period)
    means = [found.optimum]
    errors = [standard_error(found.optima)]
    for eta, steps in zip(etas, relaxations, strict=True):
        averages = _time_averages(runner, found.optimum, eta, steps, replicas)
        means.append(averages.mean(axis=0))
        errors.append(standard_error(averages))
    rounding = 1e-12 * np.abs(means).max(axis=0) + 1e-150
    columns = zip(np.transpose(means), np.transpose(errors + rounding), strict=True)
    slopes = np.array([_slope(*each) for each in columns]) / etas[0]
    return Bias(*slopes.T)


def _time_averages(pinned: Pinned, start: Array, eta: float, steps: float, replicas: int) -> Array:
    """Average x in each replica, after a burn-in. A relaxation time has so many `steps`."""
    dim = pinned.dim
    stops = np.cumsum([pinned.whole_periods(each * steps) for each in (_BURN_IN, _WINDOW)])
    row, purpose = pinned.program.layout.row(start), f"bias {eta!r}"
    rows = pinned.states(row, stops.tolist(), replicas, purpose, eta=eta, moving=True)
    rates = np.diff(rows, axis=1) / np.diff(stops)
    controls = np.concatenate([rates[..., :dim], rates[..., dim + 2 : 2 * dim + 2]], axis=2)
    return less_controls(rates[..., -dim:], controls)[:, 0]


def _slope(means: Array, errors: Array) -> tuple[float, float]:
    """Give the parabola's slope at 0. A cubic's differs from it by what it misses, and by noise."""
    powers = np.vander(np.append(0.0, _SHARES), increasing=True)
    relative = np.maximum(errors / errors.max(), 1e-4)
    parabola = np.linalg.pinv(powers[:, :3] / relative[:, None])[1] / relative
    beyond = np.linalg.inv(powers)[1] - parabola
    changes = means - means[0]
    missed = max((beyond @ changes) ** 2 - np.sum((beyond * errors) ** 2), 0.0)
    return parabola @ changes, np.sqrt(np.sum((parabola * errors) ** 2) + missed)
