"""LPSA runs against a limit: a ladder in the step n."""

import warnings
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from compare.measures import Tolerance
from compare.moments import correlation_row, moment_rows
from compare.pairing import Findings, Pairing, Request, match_dimensions
from compare.projected.claims import (
    Claim,
    derived_claims,
    expected_rate,
    increment_law,
    stated_claim,
)
from compare.projected.decay import lpsa_rates
from compare.projected.forecasts import Forecasts
from compare.projected.leap_trial import counted_rungs
from compare.projected.noise import slow_approach
from compare.projected.paths import sample_paths
from compare.projected.precision import below_precision
from compare.projected.rungs import LPSARung, find_rungs
from compare.summaries import Moment
from compare.verdicts import forecast_fit, vectors
from compare.verdicts.comparison import Comparison
from compare.verdicts.forecast_fit import MomentForecast, moment_of
from compare.verdicts.ladder import Ladder
from discrete.projected.journey import LPSASetup
from limitcore import inputs, text
from limitcore.errors import InputError, LimitWarning
from limitcore.laws import Covariance, Gaussian, VectorLaw
from limitcore.moment_gaps import directions
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.processes.poisson_reset import PoissonReset
from limits.processes.simulated import SimulatedProcess
from limits.projected.gaps import gap_moments
from limits.projected.regimes import LPSALimit, lpsa_limit

_APPROXIMATE = "The largest sizes come from approximate leaps, which agreed with real steps."
_NOT_COUNTED = "The leapt rungs do not count, because their leaps are too far from real steps."


def pair(request: Request) -> Pairing:
    request.refuse("x0", "over", "parameter", "toward")
    setups = [run.setup for run in request.runs if isinstance(run.setup, LPSASetup)]
    if not setups and (other := request.runs[0].setup):
        raise InputError(f"The limit is LPSA's, but the run is of {other}. Pass its own limit.")
    if len({each.schedule for each in setups}) > 1:
        raise InputError("The runs of one ladder must share a schedule. Check them apart.")
    setup = setups[0] if setups else None
    if isinstance(limit := request.limit, LPSALimit):
        request.refuse("of", "direction")
        claims = derived_claims(limit, (setup or limit).schedule, setup.x0 if setup else None)
        words = str(limit)
    else:
        limit = _quiet_limit(setups[0])
        claims = [stated := stated_claim(request, limit, setups[0].x0)]
        where = "" if stated.direction is None else f" along {text.numbers(stated.direction)}"
        words = (
            f"Your claim: {stated.rescaling.formula}{where} tends to the {request.claim_in_words}."
        )
    for run in request.runs:
        match_dimensions(limit.problem.dim, run.values.shape[2])
    rungs = find_rungs(request.runs, (setup or limit).schedule, limit)
    rungs, leaps = counted_rungs(rungs, claims, request.tolerance)

    def compare() -> Findings:
        derived = limit is request.limit
        found = _findings(claims, rungs, limit, setup, request.tolerance, derived=derived)
        if leaps is None:
            return found
        label = _APPROXIMATE if leaps.counted else _NOT_COUNTED
        notes, remarks = [leaps.summary, *found.notes], () if leaps.exact else (label,)
        return replace(found, notes=notes, remarks=remarks, leaps=leaps)

    paths = partial(sample_paths, claims[0], rungs[-1], limit)
    return Pairing(request.runs, Ladder.of([r.n for r in rungs], "steps"), words, compare, paths)


def _quiet_limit(setup: LPSASetup) -> LPSALimit:
    with warnings.catch_warnings(action="ignore", category=LimitWarning):
        return lpsa_limit(setup.problem, setup.schedule)


def _findings(
    claims: list[Claim],
    rungs: list[LPSARung],
    limit: LPSALimit,
    setup: LPSASetup | None,
    tolerance: Tolerance,
    *,
    derived: bool,
) -> Findings:
    truth: LPSALimit | None = limit  # Of the model that was run, which may not be the claimed one.
    if setup and not (setup.problem is limit.problem and setup.schedule == limit.schedule):
        truth = None
        with suppress(InputError):
            truth = _quiet_limit(setup)
    forecasts, found, notes = (
        Forecasts(rungs, truth, setup.x0 if setup else None),
        [],
        [*limit.notes],
    )
    # Leaps hold x − x*, and so lose nothing to the rounding of x.
    rounded, stepped = False, max((rung.n for rung in rungs if not rung.leapt), default=0)
    for claim in claims:
        part = claim.rescaling.part
        about = Comparison(part, expected_rate=expected_rate(limit, part))
        own = _marginals(about, claim, forecasts, limit)
        about, last = replace(about, name="", kind="dynamics"), rungs[-1]
        own += _increments(about, claim, forecasts) + _innovations(about, claim, forecasts)
        unit = min((each.unit for each in own if each.unit), default=1.0)
        if stepped and (lost := below_precision(truth or limit, part, stepped, unit)):
            notes.append(why := f"No verdict can be reached, because {lost.reason}. {lost.remedy}")
            own = [
                replace(c, forecast=None, shape=None, excuse=lost, uninformative=why) for c in own
            ]
            rounded = True
        elif truth and part == "u":
            lag = last.lag(claim.rescaling) if claim.process else 0.0
            if slow := slow_approach(truth, claim.direction, last.n, lag, tolerance):
                own = [each.slowed(slow) for each in own]
                notes.append(f"At n = {text.size(last.n)}, {slow.reason}. {slow.remedy}")
        found += own + _gaps(about, claim, rungs)
    if isinstance(process := claims[0].process, SimulatedProcess):
        notes.append(process.simulator.note)
    method = forecasts.found[-1].method if forecasts.found else ""
    if truth and not forecasts.found:
        # LPSA's right limits often rise before they fall, so a trend alone cannot convict one.
        notes.append("With no forecast of the iterates, a trend cannot disagree.")
        reason = "without a forecast a slow approach cannot be told from a wrong limit"
        found = [c if np.isinf(c.excuse.until) else c.excused(np.inf, reason) for c in found]
    rates = lpsa_rates(limit, forecasts) if derived and not rounded else []
    method += "" if setup else ", from the first size"
    return Findings(found, notes, rates, method, lambda _: _moments(claims[0], rungs[-1]))


def _moments(claim: Claim, last: LPSARung) -> list[Moment]:
    scale, law = claim.rescaling, claim.law
    name, x = scale.part, last.now(scale)
    if not isinstance(law, VectorLaw):
        assert claim.direction is not None
        return moment_rows(name, x @ claim.direction[:, None], law, label=name)
    rows = moment_rows(name, x, law, label=name)
    if claim.process is None or name == "v" or not (lag := last.lag(scale)):
        return rows
    before, moves = last.before(scale), increment_law(claim.process, scale, lag)
    for words, d in list(directions(law, mixes=False).items())[:1]:
        claimed = 1 - d @ moves.cov() @ d / (2 * d @ law.cov() @ d)  # As the limit is stationary.
        words = f"correlation of {name}{words} over a lag of {lag:.2g}"
        rows += correlation_row(words, before @ d, x @ d, float(claimed))
    return rows


def _marginals(
    about: Comparison, claim: Claim, forecasts: Forecasts, limit: LPSALimit
) -> list[Comparison]:
    scale = claim.rescaling
    values, moments = [r.now(scale) for r in forecasts.rungs], forecasts.moments(scale)
    if not isinstance(claim.law, VectorLaw):
        assert claim.direction is not None
        laws, words = [claim.law] * len(values), " along the claim’s direction"
        return [vectors.along(about, values, laws, claim.direction, words, moments)]
    # A point mass at 0 has no scale of its own, so the first of these that is not 0 stands in.
    end = moments.destination if moments else None
    units = (
        np.sqrt(end.spread.total) if end else 0.0,
        np.sqrt(limit.problem.feasible.square(limit.gradient)) / limit.schedule.gamma,
        np.sqrt(np.trace(limit.noise_cov) * limit.schedule.eta0 / (2 * limit.curvatures[0])),
        1.0,
    )
    unit = float(next(filter(None, units)))
    point = "the bias m" if claim.law is limit.u and limit.bias.any() else "the limit"
    return vectors.marginals(about, values, claim.law, moments, zero_unit=unit, point=point)


def _increments(about: Comparison, claim: Claim, forecasts: Forecasts) -> list[Comparison]:
    scale, process, rungs = claim.rescaling, claim.process, forecasts.rungs
    if process is None or scale.part == "v" or rungs[-1].lag(scale) == 0:
        return []
    assert isinstance(claim.law, VectorLaw)
    values = [r.now(scale) - r.before(scale) for r in rungs]
    laws = [increment_law(process, scale, rung.lag(scale)) for rung in rungs]
    about, named = replace(about, name="increment of u"), directions(claim.law, mixes=False)
    return vectors.along_each(about, values, laws, named, forecasts.increments(scale))


def _innovations(about: Comparison, claim: Claim, forecasts: Forecasts) -> list[Comparison]:
    """Where a drift turns, increments cannot tell it from its reverse."""
    scale, process, rungs = claim.rescaling, claim.process, forecasts.rungs
    if not isinstance(process, OrnsteinUhlenbeck) or not all(r.lag(scale) for r in rungs):
        return []
    drifts = [process.mean_reversion, *([forecasts.truth.hessian] if forecasts.truth else [])]
    if all(np.abs(m - m.T).max() <= inputs.TYPED_ROUNDING * np.abs(m).max() for m in drifts):
        return []
    values, laws = [], []
    for rung in rungs:
        expected = process.expected(rung.before(scale), lag := rung.lag(scale))
        values.append(rung.now(scale) - expected)
        laws.append(Gaussian(0 * process.mean, process.law(lag, x0=process.mean).cov()))
    about, named = replace(about, name="innovation of u"), directions(laws[-1])
    return vectors.along_each(about, values, laws, named, forecasts.innovations(scale, process))


def _gaps(about: Comparison, claim: Claim, rungs: list[LPSARung]) -> list[Comparison]:
    jump_rate, scale = getattr(claim.process, "rate", claim.jump_rate), claim.rescaling
    steps = [r.run.projections[:, r.index] for r in rungs if r.run.projections is not None]
    if jump_rate is None or not steps:
        return []
    values, moments = [scale.clock(pair[:, 1:], pair[:, :1]) for pair in steps], None
    if scale.clock_power == scale.schedule.beta > 0:
        exact = gap_moments(scale.schedule, np.array([rung.n for rung in rungs]))
        each = [forecast_fit.Moment(row[:1], Covariance(np.eye(1), row[1:, None])) for row in exact]
        end = moment_of(PoissonReset([1.0], scale.schedule.gamma).stationary)
        moments = MomentForecast(each, True, end)
    laws = [PoissonReset([1.0], jump_rate).stationary.scalar()] * len(values)
    return [vectors.along(about, values, laws, np.ones(1), "gap between projections", moments)]
