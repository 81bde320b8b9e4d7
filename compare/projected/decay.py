"""LPSA's three rates: of u's squared error, of v's square, and of two coupled runs' distance.

Against a derived limit, up to three such rates are measured. Each is the least-squares slope of the
logarithm of a mean square, and has a jackknife interval over whole replicas.

- E‖u − x*‖² and E‖v‖², for the two parts of the iterate: Against log n, over the rungs within a
  factor of 10 of the last, or else the last two. For v, only rungs count on which the chance of a
  projection is at most 0.9. The tolerance is 0.05. With an offset, n stands for n + offset.
- The squared distance between two coupled copies, in the jump regime: Each replica is continued
  twice from the last rung, for one mean gap between projections. Both copies get the same noise and
  projections, but one starts from a displaced v. The slope is against the clock, and its tolerance
  is 5% of γ.

A rate goes through the same rule, as a check of one number on one rung. It is fitted over several
sizes, small ones included, so it settles later than the distances do. For that reason it changes a
study's verdict only when it disagrees.
"""

from dataclasses import replace

import numpy as np

from compare.driver.forecasts import light_tailed
from compare.projected import claims
from compare.projected.forecasts import Forecasts
from compare.projected.rungs import LPSARung
from compare.summaries import Curve, Rate
from compare.verdicts import rates
from compare.verdicts.rates import Decay
from compare.verdicts.thresholds import RATE_TOLERANCE
from discrete.projected.journey import LPSASetup
from discrete.projected.lpsa import resume
from limitcore import text
from limitcore.engine.streams import Source
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.schedule import Schedule, clock_between
from limits.projected.forecast import propagate
from limits.projected.linear_model import linear_model
from limits.projected.linearisation import linearise
from limits.projected.regimes import LPSALimit

_FITTED_SPAN = 10
"""A power is fitted over the last such factor in n, or else to the last two rungs."""
_COUPLED_TIMES = np.array([0.25, 0.5, 0.75, 1.0])
"""In mean gaps between projections."""
_MOST_COUPLED_NUMBERS = 2**22
_DRAWN_POINTS = 64


def lpsa_rates(limit: LPSALimit, forecasts: Forecasts) -> list[Rate]:
    rungs = forecasts.rungs
    if min(rung.run.replicas for rung in rungs) < 2:
        return []
    found = [_power(part, limit, forecasts) for part in "uv"]
    found.append(_coupling(limit, rungs[-1]))
    return [decay.judged() for decay in found if decay is not None]


def _power(part: str, limit: LPSALimit, forecasts: Forecasts) -> Decay | None:
    rungs, truth, feasible = forecasts.rungs, forecasts.truth, limit.problem.feasible
    name = "mse_rate" if part == "u" else "v_rate"
    predicted, true = getattr(limit, name), getattr(truth, name, None)
    if part == "v":  # Where nearly every step is projected, v is 0 up to rounding.
        rungs = [rung for rung in rungs if _schedule(rung, limit).probability(rung.n) <= 0.9]
    if predicted is None or len(rungs) < 2:
        return None
    scale = claims.rescaling(limit, part, limit.schedule, forecasts.x0)
    weights = np.ones(feasible.size) if part == "u" else feasible.metric
    squares = [rung.error(scale) ** 2 @ weights for rung in rungs]
    n = np.array([rung.n for rung in rungs], float)
    offset = _schedule(rungs[-1], limit).offset
    first = min(int(np.searchsorted(n + offset, (n[-1] + offset) / _FITTED_SPAN)), len(n) - 2)
    # The logarithm of a large n + offset would lose the differences between the rungs.
    logs = np.log1p((n[first:] - n[first]) / (n[first] + offset))
    dense, values = forecasts.mean_squares(scale)
    on_rungs = np.array([forecasts.mean_square(scale, rung) for rung in rungs[first:]])
    known = bool((on_rungs > 0).all())
    law, shown = limit.u if part == "u" else limit.v, (dense >= n[0]) & (dense <= 100 * n[-1])
    level = 0.0 if law is None else (law.var() + law.mean() ** 2) @ weights
    ends = np.array([n[0], max(n[-1], dense[shown].max(initial=0))])
    if offset:  # The limit is then no straight line against log n.
        ends = np.geomspace(ends[0], ends[1], _DRAWN_POINTS)
    curve = Curve(
        "steps n",
        n,
        tuple(map(rates.mean_estimate, squares)),
        (dense[shown], values[shown]) if known else None,
        (ends, level * scale.factor(ends) ** -2) if level else None,
    )
    return Decay(
        name="mean squared error of u" if part == "u" else "mean square of v",
        law="(n + offset)^(−rate)" if offset else "n^(−rate)",
        span=f"from n = {text.size(n[first])} to {text.size(n[-1])}",
        fit=rates.fit(logs, squares[first:]),
        predicted=predicted,
        true=true,
        forecast=float(rates.decay_rate(logs, on_rungs)) if known else None,
        exact=known and forecasts.found[-1].exact and all(map(light_tailed, squares[first:])),
        tolerance=RATE_TOLERANCE,
        curve=curve,
    )


def _schedule(rung: LPSARung, limit: LPSALimit) -> Schedule:
    return rung.run.setup.schedule if isinstance(rung.run.setup, LPSASetup) else limit.schedule


def _coupling(limit: LPSALimit, rung: LPSARung) -> Decay | None:
    """Each replica goes on twice with the same noise and coins, once from a displaced v."""
    setup, n = rung.run.setup, rung.n
    if not isinstance(setup, LPSASetup) or limit.regime != "jump" or not limit.gradient.any():
        return None
    schedule, feasible = setup.schedule, setup.problem.feasible
    shift = feasible.across(limit.gradient) * -schedule.lookahead(n)
    chance = float(schedule.probability(n))
    if schedule.interval or not 1 / n < chance < 0.5 or not shift.any():
        return None
    steps = np.unique(np.ceil(_COUPLED_TIMES / chance)).astype(np.int64)
    x = rung.run.errors[:, rung.index] if rung.leapt and rung.run.errors is not None else rung.x
    x, source = x[: max(_MOST_COUPLED_NUMBERS // feasible.dim, 2)], Source(0, "coupling")
    copies = (resume(setup, y, n, steps.tolist(), source, leap=rung.leapt) for y in (x, x + shift))
    gaps = np.subtract(*copies)
    ratios = feasible.square(feasible.across(gaps)).T / feasible.square(shift)
    squares, beta = [np.ones(len(x)), *ratios], limit.schedule.beta
    times = clock_between(schedule, n, np.append(n, n + steps), beta)
    forecast, exact = _coupled_forecast(setup, n, steps, shift)
    gamma = limit.schedule.gamma
    curve = Curve(
        f"clock Σ η^{beta:.3g}, from step {text.size(n)}",
        times,
        tuple(map(rates.mean_estimate, squares)),
        None if forecast is None else (times, forecast),
        (times, np.exp(-gamma * times)),
    )
    return Decay(
        name="squared distance between coupled copies of v",
        law="exp(−rate × clock)",
        span=f"at n = {text.size(n)}",
        fit=rates.fit(times, squares),
        predicted=gamma,
        true=schedule.gamma if schedule.beta == beta else None,
        forecast=None if forecast is None else float(rates.decay_rate(times, forecast)),
        exact=exact and all(map(light_tailed, squares)),
        tolerance=RATE_TOLERANCE * gamma,
        curve=curve,
    )


def _coupled_forecast(
    setup: LPSASetup, n: int, steps: np.ndarray, shift: Array
) -> tuple[Array | None, bool]:
    """The difference of the two copies follows the recursion with no gradient and no noise."""
    problem, feasible = setup.problem, setup.problem.feasible
    try:
        local = linearise(problem)
        model = linear_model(local)
        model = replace(model, gradient=0 * model.gradient, noise_cov=0 * model.noise_cov)
        # It is linear, so the shift can be made large enough to survive the rounding of x*.
        shift = shift * ((1 + np.abs(local.optimum).max()) / np.abs(shift).max())
        start = feasible.spread(local.optimum) + shift
        found = propagate(problem, setup.schedule, n + steps, n, start[None], model)
    except InputError:
        return None, False
    if not found.reliable.all():
        return None, False
    return np.append(1.0, found.v_square / feasible.square(shift)), found.exact
