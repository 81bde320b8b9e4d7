"""Fit how a mean approaches its limit: like a power of the size, or geometrically.

Either is a straight line for the logarithm of the mean's excess over the limit. A smaller term
bends that line, and precise means would then give an interval that misses the limiting values. So
the line is also fitted with a further term, of each usual order in turn, and the interval holds all
of theirs. If no such term accounts for the bend, neither form holds, and there is no fit.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from compare.measures import Estimate, Fit
from compare.verdicts import thresholds
from compare.verdicts.ladder import Ladder
from compare.verdicts.measurement import Measurement
from limitcore.inputs import Array

_ORDERS = (1.0, 2.0, 0.5, 1 / 6)
"""The powers of the size by which a further term is usually smaller. The first gives the value. The
last stands for ¼, since a term that is not yet small bends the logarithm as a slower one would."""
_Z, _BENT_Z = 1.96, 2.0
_SHARP = 0.05
"""Of the slope. With a smaller error, the bent line gives the value even if no bend is seen."""
_POOR_FIT = 0.01
"""The chance below which a misfit is real."""
_MISFIT_Z = 3.0
_SLOWEST_BEFORE_A_RATE = -0.1
"""The order 0 stands for a power before a geometric rate. This leaves room for that power's own
further terms."""
_SLOWEST_IF_CONCAVE = 0.24
"""A further term of the other sign bends the logarithm as a faster one would, so ¼ needs no room.
That rules out a logarithmic factor."""
_ROUGH = 0.1
"""Of the slope. A wider interval shows a bend so large that it may have fitted by accident."""


class _Line(NamedTuple):
    """The intercept and the slope, then any further coefficient, with their standard errors."""

    values: Array
    errors: Array
    misfit: float


def correlations(samples: Sequence[Array]) -> Array:
    """Give those of the rungs' means. Samples of one length may be saves of the same replicas."""
    scores = [each - each.mean() for each in samples]
    scores = [each / (np.abs(each).max() or 1.0) for each in scores]
    scores = [each / (np.linalg.norm(each) or 1.0) for each in scores]
    matrix = np.array([[a @ b if len(a) == len(b) else 0.0 for a in scores] for b in scores])
    np.fill_diagonal(matrix, 1.0)
    return 0.999 * matrix + 0.001 * np.eye(len(matrix))  # It stays invertible.


class Fitted(NamedTuple):
    fit: Fit | None
    is_misfit: bool = False
    """Whether there were rungs enough, but neither form fits them."""


def fitted(ladder: Ladder, measurements: Sequence[Measurement], correlation: Array) -> Fitted:
    """Fit the last stretch of rungs whose excess stands clear of the noise. It takes three."""
    excess, errors = np.transpose([_excess(each) for each in measurements])
    if len(rungs := _resolved(excess, errors)) < thresholds.FEWEST_RUNGS:
        return Fitted(None)
    sign = float(np.sign(excess[rungs[-1]]))
    shares = errors[rungs] / np.abs(excess[rungs])
    logs = np.log(np.abs(excess[rungs]))
    cov = np.outer(shares, shares) * correlation[np.ix_(rungs, rungs)]
    sizes, reach = np.array(ladder.sizes, float)[rungs], ladder.reach[rungs]
    last = slice(-thresholds.FEWEST_RUNGS, None)
    power, geometric = (
        _line([x[last]], logs[last], cov[last, last]).misfit for x in (np.log(sizes), reach)
    )
    is_clear = abs(power - geometric) > _BENT_Z**2
    if not is_clear:
        power, geometric = (_line([x], logs, cov).misfit for x in (np.log(sizes), reach))
        is_clear = abs(power - geometric) > _BENT_Z**2
    smaller = [(reach / reach[-1]) ** -order for order in _ORDERS]
    if is_geometric := is_clear and geometric < power:
        smaller[-1] = np.log(reach)  # A power may stand before a geometric rate.
        smaller.append((reach / reach[-1]) ** -_SLOWEST_BEFORE_A_RATE)
    x = reach if is_geometric else np.log(sizes)
    level, slope = _intervals(x, smaller, logs, cov)
    is_rough = slope.high - slope.low > _ROUGH * abs(slope.value)
    for end in range(4, len(rungs) + 1)[-2 if is_rough else -1 :]:
        four = slice(end - 4, end)
        if not _bend_fades(x[four], reach[four], logs[four], cov[four, four], is_geometric):
            return Fitted(None, is_misfit=True)
    value, *ends = sign * np.exp(np.clip(level, -700, 700))
    fit = Fit(
        kind="geometric" if is_geometric else "power" if is_clear else "power or geometric",
        constant=Estimate(float(value), *map(float, sorted(ends))),
        exponent=slope,
        sizes=tuple(ladder.sizes[k] for k in rungs),
        parameter=ladder.parameter,
    )
    return Fitted(fit)


def _bend_fades(x: Array, reach: Array, logs: Array, cov: Array, is_geometric: bool) -> bool:
    """Tell whether four rungs fit a line in x with a further term, of the slowest order or above.

    They leave one residual, which moves steadily with the order. So some order fits if the residual
    is small at either end of the range, or has opposite signs at the two.
    """

    def residual(further: Array) -> float:
        """Give it in standard errors. It is positive if the last rung lies above the fit."""
        design = np.column_stack([np.ones(4), x, further])
        contrast = np.linalg.svd(design / np.linalg.norm(design, axis=0))[0][:, -1]
        contrast *= np.sign(contrast[-1])
        return float(contrast @ logs / np.sqrt(contrast @ cov @ contrast))

    of_the_fastest = residual(np.eye(4)[0])  # Such a term has gone by the second rung.
    order = min(_ORDERS)
    if is_geometric:
        order = _SLOWEST_BEFORE_A_RATE
    elif of_the_fastest < 0:
        order = _SLOWEST_IF_CONCAVE
    ends = (of_the_fastest, residual((reach / reach[-1]) ** -order))
    return min(ends) < _MISFIT_Z and max(ends) > -_MISFIT_Z


def _excess(measurement: Measurement) -> tuple[float, float]:
    """Give a rung's mean less its limit, and the error of that."""
    rung, gap = measurement.rung, measurement.mean
    assert rung.mean is not None
    assert rung.limit is not None
    excess = rung.mean.value - rung.limit
    return excess, (gap.standard_error + gap.allowance) * measurement.unit + 1e-9 * abs(excess)


def _resolved(excess: Array, errors: Array) -> list[int]:
    """List the last rungs that are clear of the noise, as far back as they keep their sign."""
    clear = np.flatnonzero(np.abs(excess) > thresholds.RESOLVED_Z * errors)
    flips = np.flatnonzero(np.diff(np.sign(excess[clear])))
    return list(map(int, clear[flips[-1] + 1 :] if flips.size else clear))


def _line(columns: Sequence[Array], logs: Array, cov: Array) -> _Line:
    """Fit a constant and these columns by generalised least squares."""
    whitening = np.linalg.inv(np.linalg.cholesky(cov))
    design = whitening @ np.column_stack([np.ones(len(logs)), *columns])
    norms = np.linalg.norm(design, axis=0)
    inverse = np.linalg.pinv(design / norms, 1e-15) / norms[:, None]
    values = inverse @ whitening @ logs
    misfit = float(np.sum((whitening @ logs - design @ values) ** 2))
    return _Line(values, np.linalg.norm(inverse, axis=1), misfit)


def _on_the_last_rungs(columns: Sequence[Array], logs: Array, cov: Array) -> _Line:
    """Leave out the first rungs, one by one, while the rest do not fit."""
    for first in range(len(logs)):
        own = slice(first, None)
        line = _line([each[own] for each in columns], logs[own], cov[own, own])
        freedom = len(logs) - first - len(line.values)
        if not freedom or line.misfit < chdtri(freedom, _POOR_FIT):
            break
    return line


def _intervals(x: Array, smaller: Sequence[Array], logs: Array, cov: Array) -> list[Estimate]:
    """Give the intercept and the slope."""
    straight = _on_the_last_rungs([x], logs, cov)
    bent = [_on_the_last_rungs([x, each], logs, cov) for each in smaller]
    is_bent = abs(bent[0].values[2]) > _BENT_Z * bent[0].errors[2]
    lines = [straight, *bent]
    best = bent[0] if is_bent or bent[0].errors[1] < _SHARP * abs(bent[0].values[1]) else straight
    return [
        Estimate(
            float(best.values[j]),
            float(min(line.values[j] - _Z * line.errors[j] for line in lines)),
            float(max(line.values[j] + _Z * line.errors[j] for line in lines)),
        )
        for j in (0, 1)
    ]
