"""LPSA's mean and covariance at finite n, with no Monte Carlo error."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from limitcore import DivergenceError, Schedule, inputs, text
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
    local = linearise(problem)
    inputs.instance("schedule", schedule, Schedule, "a Schedule")
    saves, start, dim = inputs.steps("save_at", save_at), problem.start(x0), problem.dim
    inputs.within_memory(2 * dim, len(saves), dim)
    advance = kernel(_TEMPLATE, "advance", f"void({', '.join([_VECTOR] * 4 + [_MATRIX] * 6)})")
    curvatures, axes = np.linalg.eigh(local.hessian)
    basis = axes.T @ problem.basis
    model = (
        curvatures,
        local.gradient @ axes,
        axes.T @ local.noise_cov @ axes,
        basis,
        basis.T.copy(),
    )
    optimum = local.optimum + local.flat_projector @ start
    m, cov = axes.T @ (start - optimum)[:, None], np.zeros((dim, dim))
    rows = []
    for first, last in pairwise([0, *saves]):
        propagator = np.eye(dim)
        for n in _chunks(first, last, 2**26 // dim**3):
            advance(schedule.step_size(n), schedule.probability(n), *model, m, cov, propagator)
            propagator[np.abs(propagator) < 1e-100] = 0.0  # Subnormal numbers are very slow.
        if not np.isfinite(cov).all() or not np.isfinite(m).all():
            raise DivergenceError(
                f"The forecast overflows by step {last:,}: the early steps are unstable. Lower "
                f"eta0 = {schedule.eta0:g} to about {2 / curvatures[-1]:.3g}."
            )
        mse = np.sum((basis.T @ m) ** 2) + np.trace(basis.T @ cov @ basis)
        rows.append(
            (optimum + axes @ m[:, 0], axes @ cov @ axes.T, mse, axes @ propagator @ axes.T)
        )
    means, covs, errors, propagators = map(np.array, zip(*rows, strict=True))
    return Forecast(saves, means, covs, errors, problem.exactly_linear, propagators)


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
