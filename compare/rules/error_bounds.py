"""How much the errors of a measured limit can move a distance, and what it takes to lower that.

x* needs most care, because its error is compared with √η. From N steps of single replicas, that
error has the covariance J⁻¹ΣJ⁻ᵀ/N. So `compare.check` measures again, until the limit's own error
is a tenth of the tolerance on the last rung. It spends at most 6 times the steps of that rung, or
1.5 times in NumPy. The error that is left widens each interval, as an independent error does, and a
note gives its size.
"""

from collections.abc import Sequence

import numpy as np

from compare.measures import Tolerance
from compare.rules.rescaling import Rung
from limitcore.inputs import Array
from limitcore.laws import principal_axes
from limits.rules.flow import Flow
from limits.rules.limit import RuleLimit
from limits.rules.stationary import default_draws

_SHARE = 0.1
"""Of the tolerance: what the limit's own error should stay within."""
_MOST_WORK = {True: 6.0, False: 1.5}
"""For measuring a limit, as a multiple of the runs' own steps, compiled or not."""
_Z, _STRETCH = 1.96, 0.8
"""Stretching a normal law by 1% moves it by 0.008 in W₁."""


def _wanted(tolerance: Tolerance) -> float:
    return _SHARE * min(tolerance.w1, 2.5 * tolerance.ks)


def _affordable(limit: RuleLimit, rungs: Sequence[Rung]) -> float:
    """A small run could not tell a finer limit from this one anyway."""
    return _MOST_WORK[limit.pinned.program.compiled] * rungs[-1].run.replicas * rungs[-1].steps[-1]


def _whitening(cov: Array) -> Array:
    deviations, axes = principal_axes(cov, np.inf)
    return axes / deviations


def _stretch(cov: Array, others: Sequence[Array]) -> float:
    """The standard error of a standard deviation, as a share of it, along the worst axis."""
    white = _whitening(cov)
    ratios = np.array([np.sum(white * ((other - cov) @ white), axis=0) for other in others])
    return float(np.sqrt(np.mean(ratios**2, axis=0)).max(initial=0.0)) / 2


def relative_errors(
    limit: RuleLimit, scale: Array | float = 1.0, *, average: bool
) -> tuple[float, float]:
    """Give that of x* over the scale, and that of a spread, in the limit's standard deviations."""
    law = limit.average if average else limit.free_process.stationary
    others = np.array([each.average_cov if average else each.cov for each in limit.variants])
    stretch = _stretch(law.cov(), others - others.mean(axis=0) + law.cov())
    white = _whitening(law.cov())
    off_centre = 0.0 if average else float((limit.centres @ white).std(axis=0).max(initial=0.0))
    if "optimum" in limit.stated:
        return off_centre, stretch
    found = limit.measured
    moved = np.linalg.solve(found.jacobian.T, (white.T / scale).T)
    variances = np.linalg.eigvalsh(moved.T @ found.noise_cov @ moved) / found.draws
    return float(np.hypot(np.sqrt(variances.max(initial=0.0)), off_centre)), stretch


def at_rest(limit: RuleLimit, rungs: Sequence[Rung]) -> list[float]:
    """For each rung, a 95% bound in W₁."""
    errors = (relative_errors(limit, r.scale(r.steps[-1]), average=r.average) for r in rungs)
    return [_Z * float(np.hypot(shift, _STRETCH * stretch)) for shift, stretch in errors]


def refined(limit: RuleLimit, rungs: Sequence[Rung], tolerance: Tolerance) -> RuleLimit:
    """Measured again, if the last rung needs it."""
    wanted, found = _wanted(tolerance), limit.measured
    if (bound := at_rest(limit, rungs[-1:])[0]) <= wanted:
        return limit
    draws = min(found.draws * (bound / wanted) ** 2, _affordable(limit, rungs))
    if draws < 1.5 * found.draws:
        return limit
    return limit.with_measured(found.refined(draws, wanted / _Z))


def draws_for_a_flow(limit: RuleLimit, rungs: Sequence[Rung], tolerance: Tolerance) -> float:
    wanted = rungs[-1].steps[-1] * (_Z / _wanted(tolerance)) ** 2
    return max(min(wanted, _affordable(limit, rungs)), default_draws(limit.pinned) / 64)


def along_a_flow(flow: Flow, rungs: Sequence[Rung], time: float) -> list[float]:
    cov = flow.fluctuations.between(0.0, time)[1]
    stretch = _stretch(cov, [each.between(0.0, time)[1] for each in flow.variants])
    solver = np.max(np.abs(_whitening(cov)).T @ flow.solver_error, initial=0.0)
    return [
        float(
            _Z * np.hypot(np.sqrt(flow.end / flow.draws / eta), _STRETCH * stretch)
            + solver / np.sqrt(eta)
        )
        for eta in (rung.size for rung in rungs)
    ]
