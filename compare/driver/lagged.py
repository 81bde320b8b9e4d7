"""The checks of how a vector moves over a lag."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from compare.driver import search
from compare.driver.claim import Claim, Lag
from compare.driver.forecasts import Forecast, Moments, VectorForecast, mean_miss
from compare.driver.marginals import leaves_support
from compare.driver.moves import Move
from compare.driver.names import Direction
from compare.driver.rival import Rival
from compare.driver.vector import Vector, mapped, removing
from compare.verdicts import thresholds
from compare.verdicts.comparison import Comparison, Gauge, Statistic
from compare.verdicts.per_rung import PerRung, each_rung
from compare.verdicts.theory import Flaw, Outlook, Prediction, Standing
from limitcore.inputs import Array
from limitcore.laws import VectorLaw
from limitcore.moment_gaps import MomentGap

_MOST_FURTHER = 4
"""The directions that are followed over a further lag."""
_LARGEST_FACTOR = 10.0
"""A variance's gap that passes through 0 on the last rung would give any factor."""


def over_a_lag(
    claim: Claim,
    lag: Lag,
    save: int,
    forecast: Forecast | None,
    rival: Rival | None,
    left_out: NDArray[np.bool_],
) -> list[Comparison]:
    """Check the residuals' laws and the correlation where there is noise, and the rest as points.

    The `rival` is the derived limit's law of the increment.
    """
    move = lag.moves[-1]
    directions = _directions(claim, lag, left_out)
    standings = _standings(claim, lag, directions, rival)
    checks = []
    for statistic in move.statistics if lag.is_first else move.statistics[:1]:
        vector = _residual(claim, lag, save, statistic, forecast).leaving_out(left_out)
        for direction, standing in zip(directions, standings, strict=True):
            gauge = Gauge(use_ks=not move.has_atom(direction.vector))
            checks.append(replace(vector.along(direction, gauge), standing=standing))
        is_searched = lag.is_first and statistic == Statistic.INNOVATION and forecast is None
        if is_searched and not _noiseless(move):
            checks += search.by_draws(vector, vector.law)
    if lag.with_correlation:
        for direction, standing in zip(directions, standings, strict=True):
            checks.append(
                replace(correlation(claim, lag, save, direction, forecast), standing=standing)
            )
    return checks + _without_noise(claim, lag, save, left_out, is_alone=not checks)


def _directions(claim: Claim, lag: Lag, left_out: NDArray[np.bool_]) -> list[Direction]:
    noise = lag.moves[-1].noise
    if not isinstance(noise, VectorLaw):
        return [claim.shown_direction]
    if left_out.any():
        noise = mapped(noise, removing(noise, left_out))
    state = claim.law(claim.runs.time(-1))
    assert isinstance(state, VectorLaw)
    directions = claim.geometry.directions_over_a_lag(state, noise)
    return directions if lag.is_first else directions[:_MOST_FURTHER]


def _standings(
    claim: Claim, lag: Lag, directions: list[Direction], rival: Rival | None
) -> list[Standing | None]:
    """Compare the increments of the two limits, each from its own states."""
    earlier, later = lag.earlier[-1], lag.later[-1]
    if rival is None or (claimed := claim.increment(earlier.time, later.time)) is None:
        return [None] * len(directions)
    about = Comparison(name="", quantity="")
    title = claim.runs.title_over(earlier, later, "the increment")
    increments = Vector(about, title, [later.x - earlier.x], [claimed], rival=rival)
    return [increments.along(direction).standing for direction in directions]


def _about(claim: Claim, lag: Lag, save: int, what: str, statistic: Statistic) -> Comparison:
    about = claim.runs.about(f"{what} of {claim.runs.label}", save, "dynamics", statistic)
    if about.time is not None:
        about = replace(about, time=lag.later[-1].asked, times=[each.time for each in lag.later])
    return replace(about, share=lag.share, lasting_name=about.name if lag.is_first else "")


def _residual(
    claim: Claim, lag: Lag, save: int, statistic: Statistic, forecast: Forecast | None
) -> Vector:
    residuals = each_rung(lambda move: move.residual(statistic), lag.moves)
    rungs = len(residuals)
    s, t = lag.earlier[-1].time, lag.later[-1].time
    title = claim.runs.title_over(lag.earlier[-1], lag.later[-1], "increment")
    if statistic == Statistic.INNOVATION:
        title = title._replace(after=f"{title.after}, less its drift")
    samples = PerRung(rungs, lambda k: residuals[k].of(lag.earlier[k].x, lag.later[k].x))
    laws = each_rung(lambda residual: residual.law, residuals)
    vector = Vector(_about(claim, lag, save, "increment", statistic), title, samples, laws)
    if forecast is None:
        return vector

    def moments(rung: int) -> Moments:
        times = lag.earlier[rung].time, lag.later[rung].time
        own = forecast.over_a_lag(rung, *times, residuals[rung].weight)
        return own._replace(mean=own.mean - residuals[rung].offset)

    ahead = {
        size: own._replace(mean=own.mean - residuals[-1].offset)
        for size, own in forecast.ahead_over_a_lag(s, t, residuals[-1].weight).items()
    }
    outlook = forecast.outlook if lag.is_first else Outlook(reported=False)
    origins = PerRung(rungs, lambda rung: forecast.at(rung, lag.later[rung].time))
    return replace(
        vector, forecast=VectorForecast(outlook, PerRung(rungs, moments), ahead, origins)
    )


def correlation(
    claim: Claim, lag: Lag, save: int, direction: Direction, forecast: Forecast | None
) -> Comparison:
    """Make the check of the correlation between the two states, along a direction."""
    d, rungs = direction.vector, len(lag.moves)
    sides = PerRung(rungs, lambda k: lag.moves[k].correlation(lag.earlier[k].x, lag.later[k].x, d))
    about = _about(claim, lag, save, "correlation", Statistic.CORRELATION)
    name = claim.runs.title_over(lag.earlier[-1], lag.later[-1], "correlation").along(direction)
    check = replace(about, name=name, direction=d).of_mean(
        each_rung(lambda both: both[0], sides), each_rung(lambda both: both[1], sides)
    )
    if forecast is None:
        return check
    eye = np.eye(len(d))

    def predicted(rung: int, increment: Moments) -> float:
        then, now = (forecast.at(rung, each[rung].time) for each in (lag.earlier, lag.later))
        variances = then.spread.along(d), now.spread.along(d)
        cov = (sum(variances) - increment.spread.along(d)) / 2
        return float(np.clip(cov / (np.sqrt(np.prod(variances)) or np.inf), -1, 1))

    def prediction(rung: int) -> Prediction:
        times = lag.earlier[rung].time, lag.later[rung].time
        value, expected = (
            predicted(rung, forecast.over_a_lag(rung, *times, eye)),
            check.expected[rung],
        )
        miss = mean_miss(check.samples[rung], value, 0.0, expected.unit)
        return Prediction(abs(value - expected.value) / expected.unit, (miss,))

    predictions = PerRung(rungs, prediction)
    outlook = _like_the_variance(lag, d, forecast, predictions[-1].gap)
    return replace(check, outlook=outlook, predictions=predictions)


def _like_the_variance(lag: Lag, d: Array, forecast: Forecast, gap: float) -> Outlook:
    """Take a correlation's gap to fall from here on as that of the residual's variance does."""
    move, s, t = lag.moves[-1], lag.earlier[-1].time, lag.later[-1].time
    weight, _, law = move.residual(move.statistics[0])
    claimed = (law.project(d) if isinstance(law, VectorLaw) else law).std()

    if not claimed:
        return Outlook(reported=False)

    def stretch(moments: Moments) -> float:
        return abs(moments.spread.along(d) ** 0.5 / claimed - 1)

    now = stretch(forecast.over_a_lag(len(lag.moves) - 1, s, t, weight))
    factor = min(gap / now, _LARGEST_FACTOR) if now else 1.0
    ahead = forecast.ahead_over_a_lag(s, t, weight)
    gaps = tuple(MomentGap(0.0, factor * stretch(moments)) for moments in ahead.values())
    return Outlook(reported=False, sizes=tuple(map(float, ahead)), gaps=gaps)


def _without_noise(
    claim: Claim, lag: Lag, save: int, left_out: NDArray[np.bool_], *, is_alone: bool
) -> list[Comparison]:
    """Each replica's own state says where it must go, so it is held to that very point."""
    if (noise := _noiseless(lag.moves[-1])) is None:
        return []
    sides = PerRung(len(lag.moves), lambda k: lag.moves[k].errors(lag.earlier[k].x, lag.later[k].x))
    if sides[-1] is None:
        return []
    what = "error in the move"
    vector = Vector(
        _about(claim, lag, save, what, Statistic.INNOVATION),
        claim.runs.title_over(lag.earlier[-1], lag.later[-1], what),
        each_rung(lambda both: _known(both)[0] * ~left_out, sides),
        each_rung(lambda both: _known(both)[1], sides),
    )
    checks = claim.geometry.outside(vector, noise.principal[1])
    return [each for each in checks if is_alone or leaves_support(each, vector)]


def _noiseless(move: Move) -> VectorLaw | None:
    """Give the law of a move's noise, if there is a direction in which it has none."""
    noise = move.noise
    return noise if isinstance(noise, VectorLaw) and len(noise.principal[0]) < noise.dim else None


def _known(errors: tuple[Array, VectorLaw] | None) -> tuple[Array, VectorLaw]:
    assert errors is not None
    return errors


def if_forgotten(claim: Claim, lag: Lag) -> Flaw | None:
    """Over a lag in which the limit forgets its state, any faster process would agree too."""
    memory = lag.moves[-1].memory(lag.earlier[-1].x)
    if memory >= thresholds.LEAST_CORRELATION:
        return None
    length = lag.later[-1].time - lag.earlier[-1].time
    reason = (
        f"Over a lag of {length:.2g} the limit keeps a correlation of only {memory:.2f}, so any "
        "faster process would agree too. Use a shorter one, such as "
        f"lag={claim.shorter_lag(length):.1g}."
    )
    return Flaw(reason, false_gap=0.0)
