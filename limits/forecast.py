"""LPSA's mean and covariance at finite n, with no Monte Carlo error."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from limitcore import DivergenceError, LimitWarning, Schedule, inputs, text
from limitcore.engine.compiler import kernel
from limitcore.inputs import Array
from limitcore.problems import Problem
from limits.linearisation import linearise

_TEMPLATE = "limits.forecast_kernel"
_VECTOR, _MATRIX = "float64[::1]", "float64[:, ::1]"


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    times: NDArray[np.int64]
    mean: Array
    """E xₙ, as (saves, dim)."""
    cov: Array
    """Cov xₙ, as (saves, dim, dim)."""
    mse: Array
    """E ‖P xₙ − x*‖²."""
    exact: bool
    """True for a quadratic. Otherwise the problem was linearised at its optimum."""
    reliable: NDArray[np.bool_]
    """False at a save where rounding in unstable early steps may still show."""
    _propagators: Array

    def cross_cov(self, later: int, earlier: int) -> Array:
        """The covariance of the iterates at two saves, given by their positions in `times`."""
        result = self.cov[earlier]
        for propagator in self._propagators[earlier + 1 : later + 1]:
            result = propagator @ result
        return result

    def __repr__(self) -> str:
        rows = zip(
            map(text.size, self.times),
            map(text.numbers, self.mse),
            map(text.numbers, self.mean),
            strict=True,
        )
        title = "Exact forecast" if self.exact else "Linearised forecast"
        return f"{title}\n{text.table([('n', 'MSE', 'mean'), *rows])}"


def lpsa_forecast(
    problem: Problem, schedule: Schedule, *, save_at: ArrayLike, x0: ArrayLike | None = None
) -> Forecast:
    """The moments of `discrete.lpsa`'s iterates: exact for a quadratic, linearised otherwise."""
    inputs.instance("problem", problem, Problem, "a Quadratic or a FederatedLogistic")
    inputs.instance("schedule", schedule, Schedule, "a Schedule")
    saves, cov = inputs.steps("save_at", save_at), np.zeros((problem.dim, problem.dim))
    forecast = propagate(problem, schedule, saves, 0, problem.start(x0), cov)
    if not forecast.reliable.all():
        message = (
            f"The forecast at n = {inputs.shown(saves[~forecast.reliable])} may be spoilt by "
            f"rounding, because the early steps are unstable. Lower eta0 = {schedule.eta0:g}."
        )
        warnings.warn(message, LimitWarning, stacklevel=2)
    return forecast


def propagate(
    problem: Problem,
    schedule: Schedule,
    saves: NDArray[np.int64],
    step: int,
    mean: Array,
    cov: Array,
) -> Forecast:
    """The forecast from the iterate's mean and covariance at a step up to the first save."""
    local, dim = linearise(problem), problem.dim
    inputs.within_memory(2 * dim, len(saves), dim)
    advance = kernel(
        _TEMPLATE, "advance", f"void({', '.join([_VECTOR] * 4 + [_MATRIX] * 6)}, {_VECTOR})"
    )
    curvatures, axes = np.linalg.eigh(local.hessian)
    basis = axes.T @ problem.basis
    model = (
        curvatures,
        local.gradient @ axes,
        axes.T @ local.noise_cov @ axes,
        basis,
        basis.T.copy(),
    )
    optimum = local.optimum_from(mean)
    m, cov = axes.T @ (mean - optimum)[:, None], axes.T @ np.atleast_2d(cov) @ axes
    rows, error, first_error = [], np.zeros(1), np.sum(m**2) + np.trace(cov)
    for first, last in pairwise([step, *saves]):
        propagator = np.eye(dim)
        for n in _chunks(first, last, 2**29 // dim**3):
            advance(
                schedule.step_size(n), schedule.probability(n), *model, m, cov, propagator, error
            )
            propagator[np.abs(propagator) < 1e-100] = 0.0  # Subnormal numbers are very slow.
        if not np.abs(cov).max() < 1e250 or not np.abs(m).max() < 1e150:
            raise DivergenceError(
                f"The forecast overflows by step {last:,}: the early steps are unstable. Lower "
                f"eta0 = {schedule.eta0:g} to about {2 / curvatures[-1]:.3g}."
            )
        mse = np.sum((basis.T @ m) ** 2) + np.trace(basis.T @ cov @ basis)
        # What the squared error would be at most, had no step been unstable.
        eta = schedule.step_size(last)
        drift = np.sum(local.gradient**2) * (eta / schedule.probability(last)) ** 2
        usual = first_error + drift + eta * np.trace(local.noise_cov) / local.curvatures[0]
        reliable = error[0] <= 1e-6 * min(np.trace(cov), usual)
        rows.append(
            (
                optimum + axes @ m[:, 0],
                axes @ cov @ axes.T,
                mse,
                reliable,
                axes @ propagator @ axes.T,
            )
        )
    means, covs, errors, sound, propagators = map(np.array, zip(*rows, strict=True))
    return Forecast(saves, means, covs, errors, problem.exactly_linear, sound, propagators)


def gap_moments(schedule: Schedule, saves: NDArray[np.int64]) -> Array:
    """The exact mean and variance, at each save, of the last gap between projections on Σ η^β."""
    advance = kernel(_TEMPLATE, "gaps", f"void({_VECTOR}, {_VECTOR}, {_VECTOR})")
    moments, rows = np.zeros(4), []
    for first, last in pairwise([0, *saves]):
        for n in _chunks(first, last, 2**16):
            advance(schedule.step_size(n) ** schedule.beta, schedule.probability(n), moments)
        rows.append((moments[2], max(moments[3] - moments[2] ** 2, 0.0)))
    return np.array(rows)


def _chunks(first: int, last: int, length: int) -> Iterator[Any]:
    length = min(max(length, 1), 2**16)
    return (np.arange(n, min(n + length, last)) + 1 for n in range(first, last, length))
