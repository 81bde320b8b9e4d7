"""Chains against the limit of one coordinate: a product target's, or one that the user states."""

from dataclasses import replace
from functools import partial

from compare.driver.claim import Claim
from compare.driver.parts import Part
from compare.metropolis import chains, diagnostics
from compare.metropolis.chains import SamplerClaim
from compare.metropolis.delays import ChainDelays
from compare.metropolis.forecasts import ChainForecast
from compare.pairing import Pairing, Request
from compare.paths.pairing import paired, stated_claim
from compare.verdicts.comparison import Comparison
from limitcore.description import sentences
from limits.metropolis.mean_field import ProductLimit
from limits.metropolis.sampler_limit import checked_times


def pair(request: Request) -> Pairing:
    limit = request.limit
    assert isinstance(limit, ProductLimit)
    claim = SamplerClaim.of(request, limit)
    part = partial(_of_a_samplers_limit, request, claim)
    return paired(request, claim, part, sentences(limit.description))


def pair_stated(request: Request) -> Pairing:
    claim = stated_claim(request, chains.first_coordinates(request))
    return paired(request, claim, lambda: _part(request, claim)[0])


def _part(request: Request, claim: Claim) -> tuple[Part, ChainForecast | None]:
    derived = chains.derived_limit(claim)
    forecast = ChainForecast.of(claim, derived)
    part = Part(
        claim,
        derived=derived,
        forecast=forecast if forecast and forecast.knows_moves else None,
        delays=ChainDelays(claim, request.tolerance),
    )
    return part, forecast


def _of_a_samplers_limit(request: Request, claim: SamplerClaim) -> Part:
    """Such a limit also predicts how the chains accept, forget and decouple."""
    claim.limit.prepare(checked_times(claim.needed_times))
    part, forecast = _part(request, claim)
    own = chains.claimed_limit(part.derived.limit) if part.derived and part.derived.limit else None

    def statistics(i: int) -> list[Comparison]:
        acceptance = diagnostics.acceptance(claim, i, own, request.tolerance.w1)
        if forecast:
            acceptance = forecast.of_acceptance(acceptance, claim, request.tolerance)
        correlation = diagnostics.autocorrelation(claim, i, part.forecast)
        return [*acceptance, *correlation, *diagnostics.independence(claim, i)]

    return replace(part, statistics=statistics)
