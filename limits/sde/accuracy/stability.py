"""Refuse the paths of a scheme that keeps its steps, if they came out finite but are nonsense."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from limitcore.engine.streams import Source
from limitcore.errors import DivergenceError
from limitcore.inputs import Array
from limits.sde.equations.terms import Terms, variances
from limits.sde.schemes.classical import Solver
from limits.sde.schemes.field import Field
from limits.sde.stepping import running, steepness
from limits.sde.stepping.slopes import greatest_rate
from limits.sde.stepping.stepper import Stepper

_FASTEST_DECAY, _FASTEST_GROWTH = 2.0 - 1e-6, 1.0
"""The rates of decay and of growth, times the step, from which an explicit scheme is nonsense."""
_NEGLIGIBLE = 0.01
"""A share of the way that a replica went."""
_ROWS = 16
_MOMENTS = {False: 8, True: 192}
"""At which a few replicas are looked at, if the equation depends on time or not."""
_WIDEST = 256
"""The most coordinates for which all the rates are found. Beyond it, the power method decides."""
_OR_ADAPT = "or the default solver of limits.solve, whose steps adapt."
_ALONE = 10.0
_MOST_GAIN = 1e3
"""By this factor a scheme may have magnified an oscillation that the equation does not."""
_FIRST_ORDER = ("euler", "milstein")
_NONE = np.zeros(0, complex)


class Moment(NamedTuple):
    """Some replicas' states at a time, with the length of the steps there."""

    time: float
    step: float
    x: Array
    slack: float = 1.0
    """By this factor the rates must be higher, where one replica stands alone."""


class Rates(NamedTuple):
    """The drift's fastest, each times the step. Most replicas' states must show them."""

    decay: float = 0.0
    growth: float = 0.0
    noisy_decay: float = 0.0
    """Of a coordinate that has noise of its own."""
    eigenvalues: NDArray[np.complex128] = _NONE
    """Of one replica."""


def moments_of(stepper: Stepper, source: Source, end: Array) -> list[Moment]:
    """Give the start, the steepest of many moments on the way, and the end, where the farthest
    replica comes first. A mild run has none."""
    terms, grid = stepper.terms, stepper.grid
    t0, last, steps = float(grid.ends[0]), float(grid.ends[-1]), int(grid.stops[-1])
    rate = np.inf if terms.means else greatest_rate(terms, t0, last)
    if not steps or rate * grid.longest < _least_that_matters(steps):
        return []
    # The golden ratio spreads the moments in a way that no period divides.
    shares = np.arange(1, _MOMENTS[terms.timed] + 1) * (5**0.5 - 1) / 2 % 1
    marks = np.unique((shares * steps).astype(int)).tolist()
    states = running.glimpses(stepper, source, marks, _ROWS)
    between = [
        Moment(grid.time(k), grid.segment(k)[1], x) for k, x in zip(marks, states, strict=True)
    ]
    h = grid.segment(steps - 1)[1]
    farthest = int(np.abs(end).argmax()) // terms.dim
    start = Moment(t0, grid.segment(0)[1], stepper.x0)
    alone = Moment(last, h, end[[farthest]], _ALONE)
    probed = [start, *between] if terms.collective else [start, alone, *between]
    probed = [each._replace(x=np.resize(each.x[:_ROWS], states[0].shape)) for each in probed]
    radii = _radii(terms, probed, in_turn=stepper.needs_one_time or terms.collective)
    steepest = between[int(np.argmax(radii[-len(between) :]))]
    if (
        radii < [each.slack**2 for each in probed]
    ).all():  # The start only says where the run came from.
        return [start._replace(slack=np.inf), Moment(last, h, end)]
    return [start, steepest, *([] if terms.collective else [alone]), Moment(last, h, end)]


def require_stable(terms: Terms, solver: Solver, moments: list[Moment]) -> None:
    """The tamed and the implicit scheme are made to get through a steep stretch on the way."""
    is_explicit = solver.name not in ("tamed", "implicit")
    for moment in moments if is_explicit else moments[-1:]:
        if moment.slack == np.inf or not moment.step:
            continue
        is_last = moment is moments[-1]
        h = moment.step
        steps = (moments[-1].time - moments[0].time) / h
        if moment.time == moments[-1].time and solver.name in _FIRST_ORDER:
            moment = moment._replace(time=moment.time - h)  # They never look at a step's end.
        rates = _rates(terms, moment, moments, is_last=is_last)
        lead = f"The step {h:.3g} is too long for this drift, which at time {moment.time:.6g}"
        if rates.decay >= _FASTEST_DECAY * moment.slack and solver.name != "implicit":
            raise DivergenceError(
                f"{lead} relaxes or turns at a rate of {rates.decay / h:.3g}, so the paths are "
                f"unstable. Use steps well below {h / rates.decay:.2g}, {_OR_ADAPT}"
            )
        if (
            is_last
            and is_explicit
            and _gain(solver, rates.eigenvalues) * steps > np.log(_MOST_GAIN)
        ):
            raise DivergenceError(
                f"{lead} turns at a rate of {np.abs(rates.eigenvalues.imag).max() / h:.3g}. Each "
                f"step magnifies that, so the paths are unstable. Use shorter steps, {_OR_ADAPT}"
            )
        if is_last and rates.growth > _FASTEST_GROWTH and _may_explode(terms, moments):
            raise DivergenceError(
                f"{lead} grows at a rate of {rates.growth / h:.3g}, so the paths are wrong. The "
                f"equation itself may explode. If not, use steps well below {h / rates.growth:.2g}."
            )


def damps_the_noise(terms: Terms, moments: list[Moment]) -> bool:
    """Whether implicit Euler would leave a coordinate under half of its variance."""
    usual = (moment for moment in moments[1:] if moment.slack == 1)
    rates = (_rates(terms, moment, moments, is_last=False) for moment in usual)
    return any(each.noisy_decay >= _FASTEST_DECAY for each in rates)


def _least_that_matters(steps: float) -> float:
    """Give the h · rate below which even Euler's scheme gains little in so many steps."""
    return min((2 * np.log(_MOST_GAIN) / steps) ** 0.5, _FASTEST_GROWTH) / 2


def _gain(solver: Solver, z: NDArray[np.complex128]) -> float:
    """Give the logarithm of the most by which a step magnifies a mode that should not grow."""
    factors = 1 + z + (solver.name not in _FIRST_ORDER) * z * z / 2
    return float(np.log(np.abs(factors[z.real <= 1e-6]).max(initial=1.0)))


def _may_explode(terms: Terms, moments: list[Moment]) -> bool:
    return greatest_rate(terms, moments[0].time, moments[-1].time) == np.inf


def _radii(terms: Terms, moments: list[Moment], *, in_turn: bool) -> Array:
    """Estimate the typical replica's (h · rate)² at each moment, by the power method."""
    times, steps, states, _ = (np.array(each) for each in zip(*moments, strict=True))
    with np.errstate(all="ignore"):
        if in_turn:
            field = Field(terms, terms.known(), follows_means=bool(terms.means))
            squares = [steepness.squared_radius(field, t, x, 1.0) for t, _, x, _ in moments]
        else:
            column = times.repeat(states.shape[1])[:, None]
            field = Field(terms, terms.known())
            squares = list(steepness.squared_radius(field, column, np.vstack(list(states)), 1.0))
    by_moment = np.nan_to_num(np.reshape(squares, (len(moments), -1)), posinf=0.0)
    return np.median(by_moment, axis=1) * steps**2


def _rates(terms: Terms, moment: Moment, moments: list[Moment], *, is_last: bool) -> Rates:
    """An overshoot at the end counts as decay, since a scheme may rest where the drift does not.

    A corner or a jump of the drift is infinitely steep at one point, and harms no scheme. So the
    slopes are taken where a step's noise leads, and chattering across a jump is no overshoot.
    """
    t, h, states, _ = moment
    origin, t0, end = moments[0].x[0], moments[0].time, moments[-1].time
    x = states if terms.needs_all else states[: _ROWS if states.strides[0] else 1]
    with np.errstate(all="ignore"):
        field = Field(terms, terms.known(t, states), terms.stratonovich).during(
            t - h * (t == end), h
        )
        spread = np.sqrt(variances(field.b(t, x)) * h) + 0 * x
        beside = x + spread + 1e-6 * (np.abs(x) + 0.01)
        a = field.a(t, x)
        move = a * (h * is_last)
        overshoots = h * np.sum((a - field.a(t, x + move)) * a, axis=1) / np.sum(a * move, axis=1)
        way = np.maximum(np.abs(x - origin), np.abs(x)).max(axis=1)
        overshoot = _low_median(
            np.where(np.abs(move).max(axis=1) > _NEGLIGIBLE * way, overshoots, 0)
        )
        radii = h * np.sqrt(steepness.squared_radius(field, t, beside, 1.0)[:, 0])
        if (radius := _low_median(radii)) < _least_that_matters((end - t0) / h):
            return Rates(overshoot)
        if terms.dim > _WIDEST:
            return Rates(max(radius, overshoot), noisy_decay=radius * bool(spread.any()))
        rows = max(min(_ROWS, 256 // terms.dim), 1)
        slopes = h * np.nan_to_num(
            [_slopes(field, t, each)[:rows] for each in (x, beside)], posinf=0.0, neginf=0.0
        )
    rates = np.linalg.eigvals(slopes)
    decay = _low_median(np.abs(rates * (rates.real <= 1e-6)).max(axis=2).min(axis=0))
    own = -slopes.diagonal(axis1=2, axis2=3) * (spread[: slopes.shape[1]] > 0)
    return Rates(
        decay=decay if decay >= _FASTEST_DECAY else max(overshoot, radius * terms.needs_all),
        eigenvalues=rates[1, np.argsort(np.abs(rates[1]).max(axis=1))[(rates.shape[1] - 1) // 2]],
        growth=_low_median(rates.real.max(axis=2).min(axis=0)),
        noisy_decay=_low_median(own.max(axis=2).min(axis=0)),
    )


def _slopes(field: Field, t: float, x: Array) -> Array:
    columns = (column[:_ROWS] for column in field.slopes(t, x, field.a(t, x)))
    return np.stack(np.broadcast_arrays(*columns), axis=2)


def _low_median(values: Array) -> float:
    return float(np.sort(np.where(np.isfinite(values), values, 0.0))[(len(values) - 1) // 2])
