"""LPSA runs against a limit: a ladder in the step n, with a part for u and perhaps one for v."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from compare.driver import entries
from compare.driver.claim import Claim
from compare.driver.derived import Derived
from compare.driver.marginals import OneUnit
from compare.driver.parts import Part, findings
from compare.driver.runs import RescaledRuns
from compare.driver.units import extent
from compare.pairing import Findings, Pairing, Request, match_dimensions
from compare.projected import claims
from compare.projected.claims import Scaled
from compare.projected.decay import lpsa_rates
from compare.projected.forecasts import Forecasts
from compare.projected.gaps import gaps_between_projections
from compare.projected.leap_trial import counted_rungs
from compare.projected.noise import slow_approach
from compare.projected.paths import sample_paths
from compare.projected.precision import below_precision
from compare.projected.rescaling import Rescaling
from compare.projected.rungs import LPSARung, find_rungs, ladder_of, rescaled
from compare.summaries import LeapSummary, Paths
from compare.verdicts import advice, thresholds
from discrete.projected.journey import LPSASetup
from limitcore import text
from limitcore.description import detail, formula, sentences, words
from limitcore.errors import InputError, LimitWarning
from limits.projected.regimes import LPSALimit, lpsa_limit

_APPROXIMATE = "The largest sizes come from approximate leaps, which agreed with real steps."
_NOT_COUNTED = "The leapt rungs do not count, because their leaps are too far from real steps."
_SAME_CENTRE = 1e-5
"""Of x*. A smaller difference shows only at sizes that no one can run."""


def pair(request: Request) -> Pairing:
    request.refuse("x0", "over", "parameter", "toward")
    setup = _setup_of(request)
    if isinstance(limit := request.limit, LPSALimit):
        request.refuse("of", "direction")
        parts = claims.derived_parts(limit, (setup or limit).schedule, setup.x0 if setup else None)
        description = limit.description
    else:
        assert setup is not None
        limit = _quiet_limit(setup)
        parts = [stated := claims.stated_part(request, limit, setup.x0)]
        quantity = formula(stated.rescaling.formula)
        if stated.direction is not None:
            quantity = words(quantity, " along ", formula(text.numbers(stated.direction)))
        claim = words(quantity, " tends to the ", request.claim_in_words)
        description = sentences(words(detail("Your claim: "), claim))
    for run in request.runs:
        match_dimensions(limit.problem.dim, run.values.shape[2])
    rungs = find_rungs(request.runs, (setup or limit).schedule, limit)
    rungs, leaps = counted_rungs(rungs, parts, limit, request.tolerance)
    study = _Study(request, setup, limit, parts, rungs, leaps)
    return Pairing(
        runs=request.runs,
        ladder=ladder_of(rungs, (setup or limit).schedule),
        replicas=[rung.run.replicas for rung in rungs],
        description=description,
        compare=study.compare,
        paths=study.paths,
    )


def _setup_of(request: Request) -> LPSASetup | None:
    setups = [run.setup for run in request.runs if isinstance(run.setup, LPSASetup)]
    if not setups and (other := request.runs[0].setup):
        raise InputError(f"The limit is LPSA's, but the run is of {other}. Pass its own limit.")
    if len({each.schedule for each in setups}) > 1:
        raise InputError("The runs of one ladder must share a schedule. Check them apart.")
    return setups[0] if setups else None


def _quiet_limit(setup: LPSASetup) -> LPSALimit:
    with warnings.catch_warnings(action="ignore", category=LimitWarning):
        return lpsa_limit(setup.problem, setup.schedule)


@dataclass(frozen=True, eq=False)
class _Study:
    request: Request
    setup: LPSASetup | None
    """None for iterates that another program made."""
    limit: LPSALimit
    """The claimed one, or for a stated process or law the run's own."""
    scaled: Sequence[Scaled]
    rungs: Sequence[LPSARung]
    leaps: LeapSummary | None

    @cached_property
    def truth(self) -> LPSALimit | None:
        """The limit of the model that was run. Another program's is taken to be the claimed one."""
        setup, limit = self.setup, self.limit
        if setup is None or (setup.problem is limit.problem and setup.schedule == limit.schedule):
            return limit
        with suppress(InputError):
            return _quiet_limit(setup)
        return None

    def compare(self) -> Findings:
        forecasts = Forecasts(self.rungs, self.truth, self.setup.x0 if self.setup else None)
        parts = [self._part(each, forecasts) for each in self.scaled]
        found = findings(parts, self.request.tolerance.w1).noting(*self.limit.notes)
        if self.limit is self.request.limit and not any(part.flaw for part in parts):
            found = replace(found, rates=lpsa_rates(self.limit, forecasts))
        if (leaps := self.leaps) is None:
            return found
        remarks = () if leaps.exact else (_APPROXIMATE if leaps.counted else _NOT_COUNTED,)
        return replace(found, remarks=(*found.remarks, *remarks), leaps=leaps).noting(leaps.summary)

    def paths(self) -> Paths:
        first, last = self.scaled[0], self.rungs[-1]
        return sample_paths(self._claim(first, [last]), first.rescaling, last, self.limit)

    def _claim(self, scaled: Scaled, rungs: Sequence[LPSARung]) -> Claim:
        scale = scaled.rescaling
        runs = rescaled(rungs, scale, claims.expected_rate(self.limit, scale.part))
        is_bias = scaled.limit is self.limit and scale.part == "u" and self.limit.bias.any()
        point = "the bias m" if is_bias else "the limit"
        geometry = OneUnit(self._unit_at_origin(scale, runs), point)
        return replace(scaled.claim(self.request, runs), common=geometry)

    def _unit_at_origin(self, scale: Rescaling, runs: RescaledRuns) -> float:
        """Take the first of these that is not 0: the spread of the run's own limit, that which the
        gradient or the noise would give, and the extent of the first rung."""
        limit, schedule = self.limit, self.limit.schedule
        own = claims.law_of(self.truth, scale.part) if self.truth else None
        rounding = 1e-6 * np.linalg.norm(scale.centre) * scale.factor(self.rungs[-1].n)
        units = (
            np.sqrt(own.var().sum()) if own else 0.0,
            np.sqrt(limit.problem.feasible.square(limit.gradient)) / schedule.gamma,
            np.sqrt(np.trace(limit.noise_cov) * schedule.step_size(1) / (2 * limit.curvatures[0])),
        )
        known = next(filter(None, units), None)
        return float(known or max(np.linalg.norm(extent(runs.states(0), 0.0)), rounding) or 1.0)

    def _part(self, scaled: Scaled, forecasts: Forecasts) -> Part:
        scale, claim = scaled.rescaling, self._claim(scaled, self.rungs)
        truth = forecasts.truth_for(scale)
        part = Part(
            claim,
            derived=self._derived(truth, scaled, claim.runs) if truth else None,
            forecast=forecasts.of_part(scale),
            statistics=lambda i: gaps_between_projections(claim, scale, self.rungs, self.request),
        )
        # Leaps hold x − x*, and so lose nothing to the rounding of x.
        if stepped := max((rung.n for rung in self.rungs if not rung.leapt), default=0):
            unit = self._unit_at_origin(scale, claim.runs)
            if flaw := below_precision(self.truth or self.limit, scale.part, stepped, unit):
                return replace(part, forecast=None, flaw=flaw, notes=(flaw.reason,))
        if self.truth is None or scale.part == "v":
            return part
        ladder, lag = claim.runs.ladder, self.rungs[-1].lag(scale) * claim.has_dynamics
        delay = slow_approach(
            self.truth, scaled.direction, ladder.sizes, lag, self.request.tolerance
        )
        if delay is None:
            return part
        return replace(part, delays=lambda check: [delay], notes=(advice.why_slow(delay, ladder),))

    def _derived(self, truth: LPSALimit, scaled: Scaled, runs: RescaledRuns) -> Derived | None:
        """A claim may rescale the run about another centre, or by another power of η."""
        scale, last = scaled.rescaling, self.rungs[-1].n
        if self.setup is None or (law := claims.law_of(truth, scale.part)) is None:
            return None
        if scaled.limit is truth:
            return Derived()
        own = claims.rescaling(truth, scale.part, truth.schedule, self.setup.x0)
        settings = []
        offset = scale.take(own.centre - scale.centre)
        least = _SAME_CENTRE * np.linalg.norm(own.centre)
        if np.abs(offset).max() <= least:
            offset = 0 * offset
        elif scale.power > 0:
            scales = np.full(len(offset), least / thresholds.ENTRY_SHARE)
            centres = (scale.centre, scale.centre + offset, 0.0, scales)
            settings += entries.of_arrays("optimum", "x*", *centres, may_be_typed=False)
        stretch = 1.0 if np.isclose(scale.power, own.power) else 0.0
        if scale.power > own.power + 1e-9:
            stretch = float(scale.factor(last) / own.factor(last))
            powers = (np.array([scale.power]), np.array([own.power]), 0.0, np.array([1e-6]))
            if law.var().any() or law.mean().any():
                name = f"in the scale of {scale.part}"
                settings += entries.of_arrays("power of η", name, *powers, may_be_typed=False)
        return Derived(
            limit=claims.derived_claim(truth, own, runs),
            shift=lambda t: offset * scale.factor(last),
            stretch=stretch,
            settings=settings,
        )
