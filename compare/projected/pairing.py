"""LPSA runs against a limit: a ladder in the step n."""

import warnings
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

import discrete
from compare.pairing import PATH_POINTS, SHOWN_PATHS, Frame, Request, describe, match_dimensions
from compare.projected import claims
from compare.projected.claims import Claim
from compare.projected.decay import lpsa_rates
from compare.projected.forecasts import Forecasts
from compare.projected.rungs import find_rungs
from compare.results import Paths, Rate
from compare.verdicts.comparison import (
    Moment,
    Moments,
    Probe,
    along,
    directions,
    moment_of,
    vector_probes,
)
from compare.verdicts.ladder import Ladder
from discrete.projected.lpsa import LPSASetup
from limitcore import text
from limitcore.engine.streams import Source, Streams
from limitcore.errors import InputError, LimitWarning
from limitcore.inputs import Array
from limitcore.laws import Covariance, VectorLaw
from limits.processes.poisson_reset import PoissonReset
from limits.processes.simulated import SimulatedProcess
from limits.projected.gaps import gap_moments
from limits.projected.regimes import LPSALimit, lpsa_limit


class LPSAFrame(Frame):
    @staticmethod
    def accepts(request: Request) -> bool:
        return isinstance(request.runs[0].setup, LPSASetup) or isinstance(request.claim, LPSALimit)

    def __init__(self, request: Request) -> None:
        request.refuse("x0", "parameter", "toward")
        setup, claim = request.runs[0].setup, request.claim
        if setup is not None and not isinstance(setup, LPSASetup):
            raise InputError(f"The limit is LPSA's, but the run is of {setup}. Pass its own limit.")
        self.setup, self.runs = setup, request.runs
        x0 = None if setup is None else setup.x0
        self.schedule = claim.schedule if setup is None else setup.schedule
        for run in self.runs:
            if isinstance(run.setup, LPSASetup) and run.setup.schedule != self.schedule:
                raise InputError("The runs of one ladder must share a schedule. Check them apart.")
        self._derived = isinstance(claim, LPSALimit)
        if self._derived:
            request.refuse("of", "direction")
            self.limit, self.description = claim, str(claim)
            self.claims = claims.derived_claims(claim, self.schedule, x0)
        else:
            assert setup is not None
            self.limit = _quiet_limit(setup)
            self.claims = [stated := claims.stated_claim(request, self.limit, setup.x0)]
            where = "" if stated.direction is None else f" along {text.numbers(stated.direction)}"
            self.description = (
                f"Your claim: {stated.rescaling.formula}{where} tends to the {describe(claim)}."
            )
        for run in self.runs:
            match_dimensions(self.limit.problem.dim, run.values.shape[2])
        self.rungs = find_rungs(self.runs, self.schedule, self.limit)
        self.ladder = Ladder([rung.n for rung in self.rungs], "n")
        self.notes = list(self.limit.notes)

    @cached_property
    def _truth(self) -> LPSALimit | None:
        """The limit of the model that was run, which need not be the one that is claimed."""
        setup, limit = self.setup, self.limit
        if setup is None or (setup.problem is limit.problem and setup.schedule == limit.schedule):
            return limit
        try:
            return _quiet_limit(setup)
        except InputError:
            return None

    @cached_property
    def _forecasts(self) -> Forecasts:
        return Forecasts(self.rungs, self._truth, None if self.setup is None else self.setup.x0)

    @property
    def forecast_method(self) -> str:
        if not (found := self._forecasts.found):
            return ""
        return found[-1].method + ", from the first rung" * (self.setup is None)

    def rates(self) -> list[Rate]:
        return lpsa_rates(self.limit, self._forecasts) if self._derived else []

    def probes(self) -> list[Probe]:
        forecasts, found = self._forecasts, []
        for claim in self.claims:
            rate = claims.expected_rate(self.limit, claim.rescaling.part)
            found += self._marginals(claim, forecasts, rate)
            found += self._increments(claim, forecasts, rate)
            found += self._gaps(claim, rate)
        if isinstance(process := self.claims[0].process, SimulatedProcess):
            self.notes = [*self.notes, process.simulator.note]
        if forecasts.found or self._truth is None:
            return found
        # LPSA's right limits often rise before they fall, so a trend alone cannot convict one.
        self.notes = [*self.notes, "With no forecast of the iterates, a trend cannot disagree."]
        clause = "without a forecast a slow approach cannot be told from a wrong limit"
        return [replace(probe, allowance=np.inf, too_early=clause) for probe in found]

    def _marginals(self, claim: Claim, forecasts: Forecasts, rate: float) -> list[Probe]:
        scale, limit = claim.rescaling, self.limit
        values, moments = [scale(rung.x, rung.n) for rung in self.rungs], forecasts.moments(scale)
        if claim.direction is not None:
            laws, name = [claim.law] * len(values), f"{scale.part} along the claim’s direction"
            return [along(name, values, laws, claim.direction, moments, expected_rate=rate)]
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
        return vector_probes(
            scale.part, values, claim.law, moments, zero_unit=unit, point=point, expected_rate=rate
        )

    def _increments(self, claim: Claim, forecasts: Forecasts, rate: float) -> list[Probe]:
        scale, process = claim.rescaling, claim.process
        if process is None or scale.part == "v" or self.rungs[-1].lag(scale) == 0:
            return []
        values = [scale(r.x, r.n) - scale(r.earlier, r.earlier_n) for r in self.rungs]
        laws = [claims.increment_law(process, scale, rung.lag(scale)) for rung in self.rungs]
        moments = forecasts.increments(scale)
        details: dict[str, Any] = {"kind": "dynamics", "expected_rate": rate}
        return [
            along(
                f"increment of u{name}",
                values,
                [law.project(d) for law in laws],
                d,
                moments,
                **details,
            )
            for name, d in directions(claim.law, mixes=False).items()
        ]

    def _gaps(self, claim: Claim, rate: float) -> list[Probe]:
        jump_rate, scale = getattr(claim.process, "rate", claim.jump_rate), claim.rescaling
        steps = [r.run.projections[:, r.index] for r in self.rungs if r.run.projections is not None]
        if jump_rate is None or not steps:
            return []
        values = [np.diff(scale.clock(pair)) for pair in steps]
        moments = None
        if scale.clock_power == self.schedule.beta > 0:
            exact = gap_moments(self.schedule, np.array(self.ladder.sizes))
            rungs = [Moment(row[:1], Covariance(np.eye(1), row[1:, None])) for row in exact]
            end = moment_of(PoissonReset([1.0], self.schedule.gamma).stationary)
            moments = Moments(rungs, True, end)
        laws = [PoissonReset([1.0], jump_rate).stationary.scalar()] * len(values)
        name = "gap between projections"
        return [along(name, values, laws, np.ones(1), moments, kind="dynamics", expected_rate=rate)]

    def paths(self) -> Paths:
        claim, rung = self.claims[0], self.rungs[-1]
        scale, process = claim.rescaling, claim.process
        window = 8 / self.limit.curvatures[0] if scale.part == "u" else 8 / self.schedule.gamma
        first = rung.n - window / self.schedule.step_size(rung.n) ** scale.clock_power
        direction, words = _shown_direction(claim)

        def shown(x: Array) -> Array:
            return scale.error(x) @ direction

        if isinstance(setup := rung.run.setup, LPSASetup):
            # The same seed gives the same replicas, now saved densely.
            steps = np.unique(np.linspace(max(first, rung.n / 10, 1), rung.n, PATH_POINTS).round())
            errors = discrete.lpsa(
                setup.problem,
                setup.schedule,
                save_at=steps,
                x0=setup.x0,
                replicas=SHOWN_PATHS,
                rng=rung.run.seed,
                record=shown,
            ).values[..., 0]
        else:
            kept = rung.run.times >= max(first, 1)
            steps, errors = rung.run.times[kept], shown(rung.run.values[:SHOWN_PATHS, kept])
        times, limit = scale.clock(steps), None
        if process is not None:
            source = Source(rung.run.seed or 0, "shown limit")
            state = process.stationary.rvs(SHOWN_PATHS, source.generator())
            streams, columns = Streams(source, 0, SHOWN_PATHS), [scale.take(state) @ direction]
            grid, lag = np.linspace(times[0], times[-1], PATH_POINTS, retstep=True)
            for _ in grid[1:]:
                state = process.transition(state, lag, streams)
                columns.append(scale.take(state) @ direction)
            limit = np.column_stack(columns)[
                :, np.searchsorted(grid, times).clip(max=len(grid) - 1)
            ]
        elif isinstance(claim.law, VectorLaw) and not claim.law.var().any():
            limit = np.full((1, len(times)), claim.law.mean() @ direction)
        clock = (
            f"clock {scale.clock_formula}, steps {text.size(steps[0])} to {text.size(steps[-1])}"
        )
        return Paths(scale.formula + words, clock, times, errors * scale.factor(steps), limit)


def _quiet_limit(setup: LPSASetup) -> LPSALimit:
    with warnings.catch_warnings(action="ignore", category=LimitWarning):
        return lpsa_limit(setup.problem, setup.schedule)


def _shown_direction(claim: Claim) -> tuple[Array, str]:
    if claim.direction is not None:
        return claim.direction, " along the claim’s direction"
    for words, direction in directions(claim.law).items():
        return direction, words
    mean = claim.law.mean()
    direction = mean if mean.any() else claim.rescaling.take(np.arange(1.0, len(mean) + 1) ** -0.5)
    direction = direction / (np.linalg.norm(direction) or 1.0)
    return direction, f" along {text.numbers(direction)}"
