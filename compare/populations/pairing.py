"""Pair the runs of a population with a limit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from compare.driver.claim import Claim
from compare.driver.derived import Derived
from compare.driver.parts import Part
from compare.driver.runs import RescaledRuns
from compare.pairing import ForEachSize, Pairing, Request, match_dimensions
from compare.paths import pairing as paths
from compare.paths.trajectory import TrajectoryClaim
from compare.populations.delays import extinction_in
from compare.populations.fluctuations import Fluctuating
from compare.populations.rescaling import is_stationary
from discrete.populations.setup import PopulationSetup
from limitcore import inputs
from limitcore.errors import InputError
from limitcore.laws import Gaussian
from limitcore.run import Run, recorded
from limits.populations.limit import PopulationLimit
from limits.sde.equations.equation import SDE
from limits.trajectory import Trajectory


def pair(request: Request) -> Pairing:
    """A claim with noise is about √N (x − its limit). One without, or for each size, is about x."""
    limit, own = request.limit, own_limit(request.runs)
    centred_on = limit if isinstance(limit, PopulationLimit) else own
    assert centred_on is not None
    request = replace(
        request,
        runs=[_named(run, centred_on.model.names) for run in request.runs],
        parameter=request.parameter or "N",
    )
    shares = replace(RescaledRuns.of(request, PopulationSetup.over), label="x")
    if own and _is_of_the_shares(limit, shares):
        claim = paths.stated_claim(request, shares)
        return paths.paired(request, claim, lambda: _of_the_shares(request, claim, own))
    adapter = Fluctuating(request, shares, centred_on, own)
    pairing = paths.paired(
        request, adapter.claim, adapter.parts, adapter.description, adapter.mean_paths
    )
    return replace(pairing, runs=shares.runs).remarking(lambda: adapter.remarks)


def own_limit(runs: Sequence[Run]) -> PopulationLimit | None:
    """Give the limit of the population that was run. None for paths from elsewhere."""
    setups = [run.setup for run in runs if isinstance(run.setup, PopulationSetup)]
    if not setups:
        if any(run.setup is not None or run.size is None for run in runs):
            raise InputError(
                "The limit of a population needs runs from discrete.population. For paths of your "
                "own from x0, give the shares as Run(values, times, size=N)."
            )
        return None
    if len({(each.model.identity, each.burn_in is None) for each in setups}) > 1:
        raise InputError(
            "The runs of one ladder must share their population and its start. Check them apart."
        )
    return PopulationLimit(setups[-1].model)


def _named(run: Run, names: tuple[str, ...]) -> Run:
    """A limit whose species are in another order would be held against the wrong columns."""
    match_dimensions(len(names), run.values.shape[2])
    if run.names not in (None, names):
        raise InputError(
            f"The runs have the species {inputs.shown(run.names)}, but the limit has "
            f"{inputs.shown(names)}. Give the same ones, in the same order."
        )
    return run if run.names else recorded(**vars(run) | {"names": names})


def _is_of_the_shares(limit: object, shares: RescaledRuns) -> bool:
    if isinstance(limit, ForEachSize):
        return True
    if not is_stationary(shares.last):
        return _has_no_noise(limit, shares.dim)
    if isinstance(limit, Trajectory):
        raise InputError("A curve in t needs runs from x0. Give the times at which to save.")
    return False


def _has_no_noise(limit: object, dim: int) -> bool:
    if isinstance(limit, SDE):
        match_dimensions(limit.dim or dim, dim)
        terms = limit.terms(dim)
        return terms.diffusion.vanishes and not (terms.channels or terms.stable)
    return isinstance(limit, Trajectory) or (
        isinstance(limit, Gaussian) and not np.any(limit.var())
    )


def _of_the_shares(request: Request, claim: Claim, own: PopulationLimit) -> Part:
    """A claim for each size is finer than the ODE, and so is not held against it."""
    runs = claim.runs
    by_save = {i: extinction_in(own, runs.runs, i, request.tolerance) for i in runs.checked}
    derived = None if isinstance(request.limit, ForEachSize) else _ode(claim, own)
    return Part(claim, derived, delays=lambda check: by_save[check.save](check))


def _ode(claim: Claim, own: PopulationLimit) -> Derived | None:
    """Derive the ODE of the population that was run. None if it has none."""
    try:
        flow = own.flow(max(claim.runs.times(-1)))
    except InputError:
        return None
    return Derived(TrajectoryClaim(claim.runs, Trajectory(flow.path)))
