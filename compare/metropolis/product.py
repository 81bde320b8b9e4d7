"""Chains against the limit of one coordinate: a product target's, or one that the user states."""

from dataclasses import replace
from functools import partial

from compare.metropolis import chains, diagnostics
from compare.metropolis.forecasts import METHOD, ChainForecast
from compare.metropolis.roughness import while_rough
from compare.pairing import Findings, Pairing, Request
from compare.paths.claims import Claim
from compare.paths.pairing import findings, paired, stated_claim
from compare.verdicts.comparison import Comparison
from limits.metropolis.mean_field import ProductLimit
from limits.metropolis.sampler_limit import checked_times


def pair(request: Request) -> Pairing:
    limit = request.limit
    assert isinstance(limit, ProductLimit)
    claim = chains.SamplerClaim.of(request, limit)

    def at_save(forecast: ChainForecast | None, i: int) -> list[Comparison]:
        states, others = _states(claim, limit, i), diagnostics.acceptance(claim, i)
        others += diagnostics.autocorrelation(claim, i, "Z") + diagnostics.independence(claim, i)
        found = chains.at_one_save(claim, limit, i, states, others)
        found = while_rough(found, claim, limit, i, request.tolerance)
        return chains.while_rounded(forecast.attached(found, i) if forecast else found, claim)

    def compare() -> Findings:
        limit.prepare(checked_times(claim.needed_times))
        found = findings(claim, partial(at_save, ChainForecast.of(claim, request.tolerance)))
        return replace(found, forecast_method=METHOD)

    return paired(request, claim, compare)


def pair_stated(request: Request) -> Pairing:
    claim = stated_claim(request, chains.first_coordinates(request))

    def at_save(i: int) -> list[Comparison]:
        # Our own samplers choose their lag, so a user could not shorten it.
        states = [replace(each, uninformative="") for each in _states(claim, None, i)]
        found = chains.at_one_save(claim, None, i, states)
        return while_rough(found, claim, None, i, request.tolerance)

    return paired(request, claim, lambda: findings(claim, at_save))


def _states(claim: Claim, limit: ProductLimit | None, i: int) -> list[Comparison]:
    found = claim.marginals(i) + claim.dynamics(i)
    return [chains.while_barely_moved(each, claim.runs, limit) for each in found]
