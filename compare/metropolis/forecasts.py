"""Hold stationary chains to their forecast, which tells a slow approach from a wrong limit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from compare.distances.means import Expected
from compare.measures import Tolerance
from compare.metropolis.chains import SamplerClaim, own_limit, setup_of
from compare.metropolis.roughness import gap_of
from compare.verdicts import thresholds
from compare.verdicts.comparison import Comparison, Excuse
from compare.verdicts.forecast_fit import ForecastFit, MomentError, mean_error, square_error
from discrete.metropolis.samplers import MetropolisSetup
from limitcore.curves import midpoints
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Distribution, Normal
from limitcore.metropolis.proposals import Proposal, normal_acceptance, product
from limitcore.metropolis.step_size import ell_at
from limitcore.metropolis.target import ProductTarget
from limitcore.moment_gaps import MomentGap, gaps_from
from limits.metropolis.forecast import LARGEST_DIMENSION, SamplerForecast, StepForecast

METHOD = "by quadrature"
_KNOWS = "acceptance and moves"
_SIZES_A_DECADE = 1.5


@dataclass(frozen=True, eq=False)
class _Rung:
    """One dimension's forecast, beside the limit of the same chain."""

    forecast: SamplerForecast
    ell: float
    dim: int

    @cached_property
    def step(self) -> StepForecast:
        return self.forecast.step(self.ell, self.dim)

    @cached_property
    def speed(self) -> float:
        """As a share of the limit's."""
        proposal, target = self.forecast.proposal, self.forecast.target
        ell, information = proposal.ell_in(self.ell, self.dim), target.information
        drift = proposal.coefficients(target, ell, information, information).drift
        return self.forecast.speed(self.ell, self.step) / drift if drift > 1e-12 else np.nan

    def correlation(self, limit: float, lag: float) -> float:
        """Each step loses more of the limit's correlation, in proportion to the speed."""
        proposal = self.forecast.proposal
        steps = max(lag * proposal.steps_per_time(self.dim), 1.0)
        if steps == 1 and not proposal.diffuses:
            return 1 - self.speed * (1 - limit)
        rate = np.log(limit) / steps if limit > 0 else np.nan
        kept = 1 + self.speed * (rate if proposal.diffuses else np.expm1(rate))
        return float(kept**steps) if kept > 0 else np.nan


@lru_cache(maxsize=4)
def _quadrature(target: ProductTarget, proposal: Proposal, coarse: bool) -> SamplerForecast:
    return SamplerForecast.of(target, proposal, coarse=coarse)


@dataclass(frozen=True, eq=False)
class ChainForecast:
    """Of the chains that were run. A user's own are taken to be those that the claim is for."""

    claim: SamplerClaim
    setups: Sequence[MetropolisSetup]
    tolerance: Tolerance

    @classmethod
    def of(cls, claim: SamplerClaim, tolerance: Tolerance) -> "ChainForecast | None":
        setups = [each for run in claim.runs.runs if (each := setup_of(run, claim.limit))]
        if len(setups) < len(claim.runs.runs) or not all(
            each.x0 == "stationary" and each.proposal.has_outcomes for each in setups
        ):
            return None
        try:
            own_limit(setups[-1])
        except InputError:  # The chain that was run has no limit to approach.
            return None
        return cls(claim, setups, tolerance)

    @property
    def _ours(self) -> bool:
        return isinstance(self.claim.runs.setup, MetropolisSetup)

    @cached_property
    def _known(self) -> dict[tuple[object, ...], _Rung]:
        return {}

    def _rung(self, setup: MetropolisSetup, t: float, dim: int, *, coarse: bool = False) -> _Rung:
        forecast = _quadrature(product(setup.target), setup.proposal, coarse)
        key = forecast, float(ell_at(setup.ell, t)), dim
        return self._known.setdefault(key, _Rung(*key))

    def _rungs(self, t: float, *, coarse: bool = False) -> list[_Rung]:
        """At the last proposal before time t."""
        last = (
            (np.ceil(round(t * s.steps_per_time, 9)) - 1) / s.steps_per_time for s in self.setups
        )
        pairs = zip(self.setups, last, strict=True)
        return [self._rung(setup, time, setup.dim, coarse=coarse) for setup, time in pairs]

    def _ahead(self, t: float) -> list[_Rung]:
        first = self.setups[0].dim
        count = 2 + int(_SIZES_A_DECADE * np.log10(LARGEST_DIMENSION / first))
        dims = {*np.rint(np.geomspace(first, LARGEST_DIMENSION, count)).astype(int).tolist()}
        dims |= {setup.dim for setup in self.setups}
        return [self._rung(self.setups[-1], t, dim) for dim in sorted(dims)]

    def _fit(
        self,
        t: float,
        errors: Sequence[Sequence[MomentError]],
        gap: Callable[[_Rung], MomentGap],
        end: MomentGap,
        *,
        exact: bool,
    ) -> ForecastFit:
        ahead, now = self._ahead(t), gap(self._rungs(t)[-1]).w1
        sizes, gaps = np.array([each.dim for each in ahead], float), list(map(gap, ahead))
        binding = exact and self._ours  # Another sampler can have the same limit.
        return ForecastFit(exact, self._ours, errors, now, end, sizes, gaps, binding, _KNOWS)

    def attached(self, found: Sequence[Comparison], i: int) -> list[Comparison]:
        """The comparisons at save i, with a forecast for those that are not exact at every N."""
        t = self.claim.runs.time(i)
        rates = [each for each in found if each.kind == "acceptance" and each.expected]
        if not rates:
            return list(found)
        rate = self._of_acceptance(rates[0], t)
        follows = rate.matched(self.tolerance)

        def forecast(each: Comparison) -> ForecastFit | None:
            if each.kind == "acceptance":
                return rate if each.expected else self._of_ratio(each, i, rate)
            if each.kind != "dynamics" or not (follows and self._is_claimed):
                return None
            fit = self._of_correlation(each, t) if each.expected else self._of_increment(each, i)
            # It takes the correlation to fall by one factor at each step, which is only a guide.
            return None if fit and self._ours and not fit.matched(self.tolerance) else fit

        fits = [replace(each, forecast=forecast(each)) for each in found]
        return fits if follows or self._ours else [*fits, self._unexplained(rates[0], t, rate.now)]

    @property
    def _is_claimed(self) -> bool:
        """Whether the claim is the chains' own limit, at a constant ℓ."""
        limit = self.claim.limit
        claimed = limit.target, limit.dynamics.proposal, limit.ell, limit.x0
        same = all(
            (each.target, each.proposal, each.ell, each.x0) == claimed for each in self.setups
        )
        return same and isinstance(limit.ell, float)

    def _laws(self, t: float) -> tuple[Normal, Callable[[float | None], Normal]]:
        """Q's limit for these chains. Then the claim's, at a dimension's ℓ or the one asked for."""
        claim = self.claim.limit
        dynamics, (moments,) = claim.dynamics, claim.moments(np.array([t]))
        ell, proposal = float(ell_at(claim.ell, t)), dynamics.proposal

        def claimed(dim: float | None) -> Normal:
            taken = ell if dim is None else proposal.ell_in(ell, dim)
            return proposal.log_ratio(claim.target, taken, *moments)

        own = own_limit(self.setups[-1]).log_ratio(t)
        assert isinstance(own, Normal)
        return own, claimed

    def _of_acceptance(self, rate: Comparison, t: float) -> ForecastFit:
        own, claimed = self._laws(t)
        errors, unit = [], rate.expected[-1].unit
        rungs = zip(rate.samples, self._rungs(t), self._rungs(t, coarse=True), strict=True)
        for chances, rung, coarse in rungs:
            p = rung.step.acceptance
            # A rate near 0 or 1 rests on a few replicas, so its error takes a coin's variance.
            variance = p * (1 - p) if min(p, 1 - p) * len(chances) < 100 else 0.0
            doubt = abs(p - coarse.step.acceptance) / unit
            errors.append([_beyond(mean_error(chances, p, variance, unit), doubt)])

        def gap(rung: _Rung) -> MomentGap:
            return MomentGap(
                0.0, abs(rung.step.acceptance - normal_acceptance(claimed(rung.dim))) / unit
            )

        end = MomentGap(0.0, abs(normal_acceptance(own) - normal_acceptance(claimed(None))) / unit)
        return self._fit(t, errors, gap, end, exact=True)

    def _of_ratio(self, ratio: Comparison, i: int, rate: ForecastFit) -> ForecastFit | None:
        """Where rare terms carry Q's moments, only its acceptance rate shows whether it matches."""
        t, unit, errors = self.claim.runs.time(i), ratio.laws[-1].std(), []
        own, claimed = self._laws(t)
        rungs = zip(self.claim.runs.runs, self._rungs(t), self._rungs(t, coarse=True), strict=True)
        for (run, rung, coarse), of_rate in zip(rungs, rate.errors, strict=True):
            assert run.diagnostics is not None
            q, step, other = run.diagnostics.log_ratio[:, i], rung.step, coarse.step
            errors.append(list(of_rate))
            if step.has_light_tails:
                doubt = abs(step.mean - other.mean) + abs(step.variance**0.5 - other.variance**0.5)
                both = (
                    mean_error(q, step.mean, step.variance, unit),
                    square_error(q - step.mean, step.variance, unit),
                )
                errors[-1] += [_beyond(error, doubt / unit) for error in both]

        def gap(rung: _Rung) -> MomentGap:
            return MomentGap(*gap_of(rung.step, claimed(rung.dim)))

        fit = self._fit(t, errors, gap, gaps_from(claimed(None))(own.mean(), own.var()), exact=True)
        # Matching moments cannot explain a shape that the forecast does not have.
        allowed = thresholds.COMPUTED_MARGIN * fit.now + self.tolerance.w1
        odd = _area(ratio.samples[-1], ratio.laws[-1]) > allowed and fit.matched(self.tolerance)
        return None if odd and not self._ours else fit

    def _of_correlation(self, found: Comparison, t: float) -> ForecastFit | None:
        lag, last = t - self.claim.origin[-1].time, found.expected[-1]
        rungs = zip(self._rungs(t), found.expected, strict=True)
        values = [rung.correlation(expected.value, lag) for rung, expected in rungs]
        if np.isnan(values[-1]):
            return None
        pairs = zip(found.samples, np.nan_to_num(values), strict=True)
        errors = [[mean_error(terms, value, 0.0, last.unit)] for terms, value in pairs]

        def gap(rung: _Rung) -> MomentGap:
            value = np.nan_to_num(rung.correlation(last.value, lag))
            return MomentGap(0.0, float(abs(value - last.value) / last.unit))

        return self._fit(t, errors, gap, MomentGap(0.0, 0.0), exact=False)

    def _of_increment(self, found: Comparison, i: int) -> ForecastFit | None:
        """In stationarity an increment's variance is 2 Var Z (1 − the correlation)."""
        t, law, x = self.claim.runs.time(i), found.laws[-1], found.samples[-1]
        lag, whole = t - self.claim.earlier(i)[-1].time, 2 * self.claim.limit.law(t).var()
        if not (0 < law.var() < whole * 2 < np.inf and x.std()):
            return None

        def variance(rung: _Rung, limit: Distribution = law) -> float:
            return whole * (1 - np.nan_to_num(rung.correlation(1 - limit.var() / whole, lag)))

        if _area((x - x.mean()) * law.std() / x.std(), law) > self.tolerance.w1:
            return None  # The forecast knows no shape.
        rungs = zip(found.samples, self._rungs(t), found.laws, strict=True)
        errors = [[square_error(z, variance(rung, own), law.std())] for z, rung, own in rungs]
        gaps = gaps_from(law)
        return self._fit(
            t, errors, lambda rung: gaps(law.mean(), variance(rung)), MomentGap(0, 0), exact=False
        )

    def _unexplained(self, rate: Comparison, t: float, approach: float) -> Comparison:
        """Any sampler with this limit must close in on the forecast too.

        That gap leaves out the slow approach, which can hide a wrong step from the other checks.
        """
        rungs, unit = self._rungs(t), rate.expected[-1].unit
        expected = [Expected(rung.step.acceptance, unit) for rung in rungs]
        name = rate.name.replace("acceptance rate", "acceptance rate beside its forecast")
        reason = "another sampler with this limit can approach it at another pace"
        found = replace(rate, name=name, curve=None, excuse=Excuse(approach / 2, reason))
        return found.of_mean(rate.samples, expected)


def _beyond(error: MomentError, doubt: float) -> MomentError:
    """With the quadrature's own error, which a coarser one shows, in its standard error."""
    if not error.z:
        return error
    return error._replace(z=error.size / float(np.hypot(error.size / error.z, doubt)))


def _area(values: Array, law: Distribution) -> float:
    """W₁, in the law's standard deviations."""
    return float(np.abs(np.sort(values) - law.ppf(midpoints(len(values)))).mean() / law.std())
