"""LPSA runs against a limit: a ladder in the step n."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import discrete
from compare import lpsa_claims
from compare.frame import (
    PATH_POINTS,
    SHOWN_PATHS,
    Frame,
    Paths,
    Request,
    describe,
    lag_partner,
    match_dimensions,
    refuse_repeats,
)
from compare.ladder import Ladder
from compare.lpsa_claims import Claim
from compare.probes import Moments, Probe, along, directions, vector_probes
from compare.rescaling import Rescaling
from limitcore import DivergenceError, InputError, LimitWarning, Run, inputs, text
from limitcore.engine.streams import Source, Streams
from limitcore.inputs import Array
from limitcore.laws import SimulatedVector, VectorLaw
from limitcore.run import LPSASetup
from limits import OrnsteinUhlenbeck, PoissonReset, lpsa_forecast, lpsa_limit
from limits.forecast import Forecast, gap_moments
from limits.process import Process
from limits.regimes import LPSALimit

_FORECAST_OPERATIONS = 2e10
"""A forecast may cost this much, or as much as the run did."""


@dataclass(frozen=True, eq=False)
class _Rung:
    run: Run
    index: int
    n: int
    earlier_n: int
    earlier: Array | None

    @property
    def x(self) -> Array:
        return self.run.values[:, self.index]


class LPSAFrame(Frame):
    @staticmethod
    def accepts(request: Request) -> bool:
        return isinstance(request.runs[0].setup, LPSASetup) or isinstance(request.claim, LPSALimit)

    def __init__(self, request: Request) -> None:
        request.refuse("x0")
        setup, claim = request.runs[0].setup, request.claim
        if setup is not None and not isinstance(setup, LPSASetup):
            raise InputError(f"The limit is LPSA's, but the run is of {setup}. Pass its own limit.")
        self.setup, self.runs = setup, request.runs
        x0 = None if setup is None else setup.x0
        self.schedule = claim.schedule if setup is None else setup.schedule
        for run in self.runs:
            if isinstance(run.setup, LPSASetup) and run.setup.schedule != self.schedule:
                raise InputError("The runs of one ladder must share a schedule. Check them apart.")
        if isinstance(claim, LPSALimit):
            request.refuse("of", "direction")
            self.limit, self.description = claim, str(claim)
            self.claims = lpsa_claims.derived_claims(claim, self.schedule, x0)
        else:
            assert setup is not None
            self.limit = _quiet_limit(setup)
            self.claims = [stated := lpsa_claims.stated_claim(request, self.limit, setup.x0)]
            where = "" if stated.direction is None else f" along {text.numbers(stated.direction)}"
            self.description = (
                f"Your claim: {stated.rescaling.formula}{where} tends to the {describe(claim)}."
            )
        for run in self.runs:
            match_dimensions(self.limit.problem.dim, run.values.shape[2])
        self.rungs = sorted(
            (r for run in self.runs for r in self._rungs_of(run)), key=lambda r: r.n
        )
        self.ladder = Ladder([rung.n for rung in self.rungs], "n")
        refuse_repeats(self.ladder.sizes)
        self.notes = list(self.limit.notes)

    def _rungs_of(self, run: Run) -> list[_Rung]:
        """Every save of a lone run, or the last of each of several."""
        steps = inputs.steps("times", run.times[run.times > 0])
        skipped = len(run.times) - len(steps)
        rungs: list[_Rung] = []
        for i, n in reversed(list(enumerate(steps.tolist(), skipped))):
            if run.earlier is not None and run.earlier_times is not None:
                rungs.append(_Rung(run, i, n, int(run.earlier_times[i]), run.earlier[:, i]))
            elif not rungs or (2 * n <= rungs[-1].n and n != rungs[-1].earlier_n):
                # In a user's own run, the saves shortly before a rung serve as its earlier states.
                near = steps[(steps < n) & (2 * steps >= n)]
                lags = self.schedule.clock(n) - self.schedule.clock(near)
                j = lag_partner(lags, 0.5 / self.limit.curvatures[-1])
                earlier = None if j is None else run.values[:, i - len(near) + j]
                rungs.append(_Rung(run, i, n, n if j is None else int(near[j]), earlier))
        return rungs if len(self.runs) == 1 else rungs[:1]

    @cached_property
    def _truth(self) -> LPSALimit | None:
        """The limit of the model that was run, which need not be the one that is claimed."""
        setup, limit = self.setup, self.limit
        if setup is None:
            return None
        if setup.problem is limit.problem and setup.schedule == limit.schedule:
            return limit
        try:
            return _quiet_limit(setup)
        except InputError:
            return None

    @cached_property
    def _forecasts(self) -> dict[int, Forecast] | None:
        """Keyed by the id of the run."""
        found = {}
        for run in self.runs:
            setup, n = run.setup, run.times[-1]
            if self._truth is None or not isinstance(setup, LPSASetup):
                return None
            dim, rank = setup.problem.basis.shape
            if 4.0 * n * dim**2 * rank > max(_FORECAST_OPERATIONS, 1.0 * n * dim * run.replicas):
                self.notes = [*self.notes, "The problem is too large for a forecast."]
                return None
            steps = np.union1d(
                run.times, run.times if run.earlier_times is None else run.earlier_times
            )
            try:
                found[id(run)] = lpsa_forecast(
                    setup.problem, setup.schedule, save_at=steps, x0=setup.x0
                )
            except DivergenceError:
                return None
        return found

    def probes(self) -> list[Probe]:
        found = []
        for claim in self.claims:
            rate = lpsa_claims.expected_rate(self.limit, claim.rescaling.part)
            found += (
                self._marginals(claim, rate)
                + self._increments(claim, rate)
                + self._gaps(claim, rate)
            )
        return found

    def _moments(self, scale: Rescaling, *, increments: bool = False) -> Moments | None:
        if self._forecasts is None or self._truth is None or self.setup is None:
            return None
        if scale.part == "v" and self._truth.v is None:
            return None
        means, covs = [], []
        for rung in self.rungs:
            forecast, n, s = self._forecasts[id(rung.run)], rung.n, rung.earlier_n
            i, j = np.searchsorted(forecast.times, [n, s])
            mean, cov = scale(forecast.mean[i], n), scale.cov(forecast.cov[i], n, n)
            if increments:
                cross = scale.cov(forecast.cross_cov(i, j), n, s)
                mean = mean - scale(forecast.mean[j], s)
                cov = cov + scale.cov(forecast.cov[j], s, s) - cross - cross.T
            means.append(mean)
            covs.append(cov)
        end = lpsa_claims.destination(self._truth, scale, self.setup.x0)
        if increments and end is not None:
            process = self._truth.u_process if end is self._truth.u else None
            lag = self._lag(scale, self.rungs[-1])
            end = (
                _increment_law(process, scale, lag)
                if process
                else SimulatedVector(np.zeros((2, end.dim)))
            )
        return Moments(means, covs, forecast.exact, end)

    def _marginals(self, claim: Claim, rate: float) -> list[Probe]:
        scale = claim.rescaling
        values, moments = [scale(rung.x, rung.n) for rung in self.rungs], self._moments(scale)
        if claim.direction is not None:
            laws, name = [claim.law] * len(values), f"{scale.part} along the claim’s direction"
            return [along(name, values, laws, claim.direction, moments, expected_rate=rate)]
        # A point mass at 0 is measured against v's size, or else against the first step's noise.
        limit = self.limit
        noise = np.trace(limit.noise_cov) * limit.schedule.eta0 / (2 * limit.curvatures[0])
        unit = float(np.linalg.norm(limit.gradient) / limit.schedule.gamma or np.sqrt(noise) or 1.0)
        point = "the bias m" if claim.law is limit.u else "the limit"
        return vector_probes(
            scale.part, values, claim.law, moments, zero_unit=unit, point=point, expected_rate=rate
        )

    @staticmethod
    def _lag(scale: Rescaling, rung: _Rung) -> float:
        return float(scale.clock(rung.n) - scale.clock(rung.earlier_n))

    def _increments(self, claim: Claim, rate: float) -> list[Probe]:
        scale, process = claim.rescaling, claim.process
        if process is None or scale.part == "v" or self.rungs[-1].earlier_n == self.rungs[-1].n:
            return []
        # A rung with no earlier state, such as n = 1, has an increment of 0 over a lag of 0.
        values = [
            scale(r.x, r.n) - scale(r.x if r.earlier is None else r.earlier, r.earlier_n)
            for r in self.rungs
        ]
        laws = [_increment_law(process, scale, self._lag(scale, rung)) for rung in self.rungs]
        moments = self._moments(scale, increments=True)
        return [
            along(
                f"increment of u{name}",
                values,
                [law.project(d) for law in laws],
                d,
                moments,
                kind="dynamics",
                expected_rate=rate,
            )
            for name, d in directions(claim.law, mixes=False).items()
        ]

    def _gaps(self, claim: Claim, rate: float) -> list[Probe]:
        jump_rate, scale = getattr(claim.process, "rate", None), claim.rescaling
        steps = [r.run.projections[:, r.index] for r in self.rungs if r.run.projections is not None]
        if jump_rate is None or not steps:
            return []
        values = [np.diff(scale.clock(pair)) for pair in steps]
        moments = None
        if scale.clock_power == self.schedule.beta > 0:
            means, variances = gap_moments(self.schedule, np.array(self.ladder.sizes)).T
            end = PoissonReset([1.0], self.schedule.gamma).stationary
            moments = Moments(list(means[:, None]), list(variances[:, None, None]), True, end)
        laws = [PoissonReset([1.0], jump_rate).stationary.scalar()] * len(values)
        name = "gap between projections"
        return [along(name, values, laws, np.ones(1), moments, kind="dynamics", expected_rate=rate)]

    def paths(self) -> Paths:
        claim, rung = self.claims[0], self.rungs[-1]
        scale, process = claim.rescaling, claim.process
        window = 8 / self.limit.curvatures[0] if scale.part == "u" else 8 / self.schedule.gamma
        first = rung.n - window / self.schedule.step_size(rung.n) ** scale.clock_power
        if isinstance(setup := rung.run.setup, LPSASetup):
            # The same seed gives the same replicas, now saved densely.
            steps = np.unique(np.linspace(max(first, rung.n / 10, 1), rung.n, PATH_POINTS).round())
            x = discrete.lpsa(
                setup.problem,
                setup.schedule,
                save_at=steps,
                x0=setup.x0,
                replicas=SHOWN_PATHS,
                rng=rung.run.seed,
            ).values
        else:
            kept = rung.run.times >= max(first, 1)
            steps, x = rung.run.times[kept], rung.run.values[:SHOWN_PATHS, kept]
        direction, words = _shown_direction(claim)
        times, limit = scale.clock(steps), None
        if process is not None:
            source = Source(rung.run.seed or 0, "shown limit")
            states = [process.stationary.rvs(SHOWN_PATHS, np.random.default_rng(source.sequence()))]
            streams = Streams(source, 0, SHOWN_PATHS)
            for lag in np.diff(times):
                states.append(process.transition(states[-1], lag, streams))
            limit = np.stack(states, axis=1) @ (scale.projector @ direction)
        elif isinstance(claim.law, VectorLaw) and not claim.law.cov().any():
            limit = np.full((1, len(times)), claim.law.mean() @ direction)
        clock = (
            f"clock {scale.clock_formula}, steps {text.size(steps[0])} to {text.size(steps[-1])}"
        )
        return Paths(scale.formula + words, clock, times, scale(x, steps) @ direction, limit)


def _quiet_limit(setup: LPSASetup) -> LPSALimit:
    with warnings.catch_warnings(action="ignore", category=LimitWarning):
        return lpsa_limit(setup.problem, setup.schedule)


def _increment_law(process: Process, scale: Rescaling, lag: float) -> VectorLaw:
    if isinstance(process, OrnsteinUhlenbeck):
        return process.increment(lag)
    stationary: Any = process.stationary
    later = process.after(stationary.draws, lag, Source(0, "limit increments"))
    return SimulatedVector((later - stationary.draws) @ scale.projector)


def _shown_direction(claim: Claim) -> tuple[Array, str]:
    if claim.direction is not None:
        return claim.direction, " along the claim’s direction"
    for words, direction in directions(claim.law).items():
        return direction, words
    mean, projector = claim.law.mean(), claim.rescaling.projector
    direction = mean if mean.any() else projector[np.diag(projector).argmax()]
    direction = direction / (np.linalg.norm(direction) or 1.0)
    return direction, f" along {text.numbers(direction)}"
