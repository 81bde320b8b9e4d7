"""Plan the steps of a run: the grid, the scheme, and whether replicas may halve their steps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from limits.sde.clock.grading import Curve, graded
from limits.sde.clock.grid import Shorter
from limits.sde.clock.switches import within
from limits.sde.equations.structure import degree
from limits.sde.equations.terms import Formulas
from limits.sde.schemes.exponential import exponential_scheme
from limits.sde.schemes.field import Field
from limits.sde.schemes.trials import Trials
from limits.sde.stepping import running, steepness
from limits.sde.stepping.between import with_narrow_features
from limits.sde.stepping.control import Control
from limits.sde.stepping.events import TooStiffError
from limits.sde.stepping.slopes import greatest_rate, is_constant
from limits.sde.stepping.stepper import Stepper

_STIFF = 8.0
"""An exponential step is worth its cost if it takes the place of so many plain ones."""
_WORTH_HALVING = 2.0
"""If no replica needs steps shorter by more than this factor, all take them, which is cheaper."""
_MOST_FOR_MEANS = 16.0
"""If the means need steps shorter by more than this factor at the start, that may soon pass."""
_ROOM = 5.0
"""Between two walls, in standard deviations of a step, which must hardly ever meet both."""


def between_walls(trials: Trials) -> float:
    """Give the longest step that seldom meets both walls of a coordinate."""
    domain = trials.terms.domain
    if not (enclosed := np.flatnonzero(domain.walls.all(axis=0))).size:
        return np.inf
    lower, upper = domain.ends[:, enclosed]
    places = np.linspace(lower, upper, 11)[1:-1].T
    variance = np.median(trials.along(enclosed, places)[1], axis=(1, 3))
    variance = np.nan_to_num(variance, posinf=0.0).max(axis=1)
    with np.errstate(divide="ignore"):
        return float(np.min(((upper - lower) / _ROOM) ** 2 / variance))


def adapted(
    plain: Stepper, share: float, trials: Trials, curves: Sequence[Curve], *, keep_scheme: bool
) -> Stepper:
    """Shorten the steps wherever they exceed this share of the equation's local time scale."""
    terms, grid, dt = plain.terms, plain.grid, plain.grid.longest
    if not dt:
        return plain
    t0, end = float(grid.ends[0]), float(grid.ends[-1])
    shorter = [graded(curve, grid, share) for curve in curves]
    control = Control(share, _scale(plain), together=terms.needs_all)
    rate = greatest_rate(terms, t0, end)

    is_plain = not (plain.watch or terms.bounded or terms.channels or terms.stable)
    is_free = is_plain and not (terms.collective or keep_scheme)
    least_rate = _STIFF * share / dt
    may_be_stiff = is_free and rate > least_rate and _rate_at(trials, control) > least_rate / 2
    if may_be_stiff and (scheme := exponential_scheme(trials, least_rate, end - t0)):
        shorter.append(_initial_layer(t0, dt, scheme.part.rate, share))
        return replace(plain, solver=scheme.solver, grid=grid.within(dt, shorter), control=control)

    control = with_narrow_features(control, trials, dt)
    is_narrow = control.narrow_drift or control.narrow_rates
    if terms.means:
        with np.errstate(all="ignore"):
            of_means = steepness.rate_of_the_means(
                terms, within(t0, dt)[0], plain.x0, control.scale
            )
        averaged = terms.drift, Formulas("means", (len(terms.means),), tuple(terms.means.values()))
        is_linear = all(
            degree(term, set(terms.parameters), set(terms.means)) <= 1 for term in averaged
        )
        if of_means * dt > _MOST_FOR_MEANS * share and not is_linear:
            control = control._replace(together=True)
        else:
            dt = min(dt, share / max(of_means, 1e-300))
    elif (rate * dt <= _WORTH_HALVING * share or is_constant(terms)) and not is_narrow:
        dt = min(dt, share / max(rate, 1e-300))
        if (end - t0) / dt > _WORTH_HALVING * grid.stops[-1] + running.most_attempts(plain):
            raise TooStiffError.at(t0, dt)
        return replace(plain, grid=grid.within(dt, shorter))
    return replace(plain, grid=grid.within(dt, shorter), control=control)


def _rate_at(trials: Trials, control: Control) -> float:
    field = Field(trials.terms, trials.terms.known())
    with np.errstate(all="ignore"):
        squares = steepness.squared_rate(
            field, float(trials.times[0]), trials.states, control.scale
        )
    return float(np.nan_to_num(squares).max() ** 0.5)


def _scale(stepper: Stepper) -> float:
    """Take 1, or a power of 1,000 for a tiny start, so that most starts share their kernel."""
    size = float(np.abs(stepper.x0[:64]).max())
    return min(1e3 ** float(np.ceil(np.log10(size) / 3)), 1.0) if size else 1.0


def _initial_layer(t0: float, dt: float, rate: float, share: float) -> Shorter:
    """Give steps that grow with the time since the start, while the fast modes settle."""
    shortest = max(share / rate, 1e-13 * abs(t0))
    longest = dt / 2.0 ** np.arange(np.ceil(np.log2(dt / shortest)), 0, -1)
    ends = t0 + longest * np.ceil(1 / share)
    return Shorter(np.append(t0, ends)[:-1], ends, longest)
