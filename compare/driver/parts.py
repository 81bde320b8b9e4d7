"""The driver: every marginal and lagged check, from rescaled runs and a limit.

A family hands over a `Part`, which holds the four things that only it knows: how its runs are
rescaled, its derived limit, what it predicts at a finite size, and any statistics of its own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from compare.driver import lagged, marginals, rare, stationarity
from compare.driver.claim import Claim
from compare.driver.derived import Derived
from compare.driver.forecasts import Forecast, VectorForecast
from compare.driver.names import Direction
from compare.driver.runs import MOST_TIMES
from compare.driver.vector import Vector
from compare.moments import moment_rows
from compare.pairing import Findings
from compare.summaries import Moment
from compare.verdicts.comparison import Comparison
from compare.verdicts.per_rung import PerRung
from compare.verdicts.theory import Delay, Flaw
from limitcore.laws import Distribution, VectorLaw


@dataclass(frozen=True, eq=False)
class Part:
    """One rescaled vector of a study. LPSA's iterate has two, and any other run has one."""

    claim: Claim
    """The rescaled runs, with the limit that is claimed for them."""
    derived: Derived | None = None
    forecast: Forecast | None = None
    delays: Callable[[Comparison], Sequence[Delay]] = lambda check: ()
    """The further terms of a check's predicted gap."""
    statistics: Callable[[int], list[Comparison]] = lambda save: []
    """The family's own checks at a save."""
    error_bounds: Callable[[float], Sequence[float]] = lambda t: ()
    """For a limit that was measured: a bound on its error in W₁ at a time, on each rung."""
    flaw: Flaw | None = None
    notes: Sequence[str] = ()
    only_saves: Sequence[int] | None = None
    """If other parts take the rest, as where the coordinates that can be checked change in time."""

    @property
    def saves(self) -> Sequence[int]:
        return self.only_saves or self.claim.runs.checked


def findings(parts: Sequence[Part], tolerance: float) -> Findings:
    """Make all the checks of a study. `tolerance` is that of W₁."""
    comparisons: list[Comparison] = []
    listed: list[Moment] = []
    remarks: list[str] = []
    for part in parts:
        claim = part.claim
        left_out = {i: _too_rare(claim, i) for i in part.saves}
        checks = [c for i in left_out for c in _at_save(part, i, left_out[i], tolerance)]
        if part.derived:
            entries = part.derived.entries_of(claim)
            checks = part.derived.settled(checks, entries)
            listed += [each.row for each in (*part.derived.settings, *(entries or ()))]
        comparisons += _with_flaws(part, checks)
        ever = np.any(list(left_out.values()), axis=0)
        remarks += rare.in_words(ever, claim.runs.title_at(0.0), claim.runs.ladder)
    return Findings(
        comparisons=comparisons,
        notes=lambda: list(
            dict.fromkeys(note for part in parts for note in (*_notes(part.claim), *part.notes))
        ),
        moments=lambda time: [*listed, *_moments(parts, time)],
        remarks=remarks,
    )


def _at_save(part: Part, i: int, left_out: NDArray[np.bool_], tolerance: float) -> list[Comparison]:
    claim, derived, t = part.claim, part.derived, part.claim.runs.time(i)
    own = part.statistics(i)
    checks = _marginals(part, i, left_out, tolerance)
    checks += [each for each in own if each.kind == "marginal"]
    for lag in () if left_out.all() else claim.lags(i):
        rival = None
        if derived and lag.is_first:
            rival = derived.over_a_lag(lag.earlier[-1].time, t, tolerance)
        over_it = lagged.over_a_lag(claim, lag, i, part.forecast, rival, left_out)
        # Against a derived limit, a faster process would show as a difference of the two limits.
        is_users_lag = lag.is_first and derived is None and claim.runs.last.earlier is not None
        forgotten = lagged.if_forgotten(claim, lag) if is_users_lag else None
        checks += [each.flawed(forgotten) for each in over_it]
    checks += [each for each in own if each.kind != "marginal"]
    bounds = part.error_bounds(t)
    return [
        replace(each, error_bounds=bounds, delays=(*each.delays, *part.delays(each)))
        for each in checks
    ]


def _laws(claim: Claim, i: int) -> Sequence[Distribution | VectorLaw]:
    """Give the claimed law at each rung's own time of save i."""
    return PerRung(len(claim.runs.runs), lambda rung: claim.law(claim.runs.time(i, rung), rung))


def _too_rare(claim: Claim, i: int) -> NDArray[np.bool_]:
    runs = claim.runs
    return rare.too_rare(runs.states(i), _laws(claim, i), runs.ladder)


def _marginals(
    part: Part, i: int, left_out: NDArray[np.bool_], tolerance: float
) -> list[Comparison]:
    claim, runs, t = part.claim, part.claim.runs, part.claim.runs.time(i)
    title = runs.title_at(runs.asked(i))
    vector = Vector(runs.about(runs.label, i), title, runs.states(i), _laws(claim, i))
    if forecast := part.forecast:
        rungs = PerRung(len(runs.runs), lambda rung: forecast.at(rung, runs.time(i, rung)))
        vector = replace(
            vector, forecast=VectorForecast(forecast.outlook, rungs, forecast.ahead(t))
        )
    if part.derived:
        vector = replace(vector, rival=part.derived.at(t, tolerance))
    line = (
        Direction(np.ones(1)) if isinstance(vector.laws[-1], VectorLaw) else claim.shown_direction
    )
    return marginals.at_one_time(vector, claim.geometry, line, left_out)


def _with_flaws(part: Part, checks: list[Comparison]) -> list[Comparison]:
    """The dynamics start from the run's own states, so they do not need a stationary start."""
    runs = part.claim.runs
    checks = [each.flawed(part.flaw).flawed(part.claim.flaw) for each in checks]
    if runs.setup.burn_in:
        left = stationarity.drift_left(runs)
        return [each.flawed(stationarity.after_a_burn_in(left, each.delays)) for each in checks]
    if not part.claim.assumes_stationarity:
        return checks
    drift = stationarity.from_a_random_start(runs)
    return [each if each.kind == "dynamics" else each.flawed(drift) for each in checks]


def _notes(claim: Claim) -> list[str]:
    runs, notes = claim.runs, []
    if (accepted := runs.last.acceptance) is not None and runs.time(-1) and not np.nansum(accepted):
        notes.append("No proposal was accepted at the largest size. Use smaller proposals.")
    if len(runs.usable) > MOST_TIMES:
        saves = len(runs.last.times)
        notes.append(f"{MOST_TIMES} evenly spaced saves of the {saves} were checked.")
    if missed := [i for i in runs.checked if not np.allclose(runs.times(i), runs.asked(i))]:
        times = ", ".join(f"{t:.4g}" for t in runs.times(missed[-1]))
        notes.append(
            "A save is the state after the nearest step, and each size is held to the limit at "
            f"that step's own time. For t = {runs.asked(missed[-1]):g} that is {times}."
        )
    if runs.start is None and runs.setup.start is None and claim.assumes_stationarity:
        notes.append("The runs do not show their start, so the limit is stationary. Or give x0.")
    return notes + claim.notes


def _moments(parts: Sequence[Part], time: float | None) -> list[Moment]:
    """Tabulate the last rung's moments at the checked save that is nearest to this time."""
    saves = [(part.claim, i) for part in parts for i in part.saves]
    claim, i = min(saves, key=lambda save: abs(save[0].runs.asked(save[1]) - (time or 0)))
    runs = claim.runs
    x, law, title = runs.states(i)[-1], claim.law(runs.time(i)), runs.title_at(runs.asked(i))
    if not isinstance(law, VectorLaw):
        direction = claim.shown_direction
        return moment_rows([title.along(direction)], (x @ direction.vector)[:, None], law)
    names = [title.coordinate(j, runs.dim) for j in range(runs.dim)]
    units = None if law.var().all() else claim.geometry.coordinate_units()
    return moment_rows(names, x, law, when=title.after, scales=units.values if units else None)
