"""Metropolis–Hastings with a user's own density and proposal."""

import warnings
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from discrete.metropolis.recording import ChainSetup, Sampler
from limitcore import inputs
from limitcore.engine.executor import Progress
from limitcore.engine.streams import Source, Streams
from limitcore.errors import InputError, LimitWarning
from limitcore.formulas.formula import state_function
from limitcore.inputs import Array, Seed
from limitcore.metropolis.chain import Chain, Hastings
from limitcore.run import Run

_FEWEST_TO_COMPARE = 16


def metropolis_hastings(
    log_density: str | Callable[[Array], Array],
    *,
    proposal: Callable[[Array, np.random.Generator], Array],
    proposal_log_density: Callable[[Array, Array], Array] | None = None,
    x0: ArrayLike,
    save_at: ArrayLike,
    keep: int | None = None,
    replicas: int = inputs.DEFAULT_REPLICAS,
    rng: Seed = None,
    progress: Progress | None = None,
) -> Run:
    """Accept y = proposal(x, rng) with probability min(1, π(y) q(y, x) / (π(x) q(x, y))).

    `proposal_log_density(y, x)` is the log density of proposing y from x. Leave it out only if the
    proposal is symmetric. States are (replicas, dim), and a log density is (replicas,), with −∞
    or NaN outside the support. `x0` is a point, or a row for each replica. `save_at` counts steps.
    """
    replicas, seed = inputs.count("replicas", replicas), inputs.seed(rng)
    start, steps = np.atleast_1d(inputs.array("x0", x0)), inputs.steps("save_at", save_at, first=0)
    if start.shape[:-1] not in ((), (replicas,)) or not start.size:
        raise InputError(
            f"x0 must be one point, or one row for each of the {replicas:,} replicas, but has "
            f"shape {start.shape}."
        )
    dim = start.shape[-1]
    inputs.within_memory(replicas, 4, dim)
    inputs.instance("proposal", proposal, Callable, "a callable (x, rng) -> y")
    density = state_function("log_density", log_density, dim)

    def energy(x: Array) -> Array:
        values = density(x)
        if (values == np.inf).any():
            raise InputError("log_density is +∞ at some point, which no chain can leave. Bound it.")
        return -values

    def log_q(y: Array, x: Array, _: float) -> Array:
        assert proposal_log_density is not None
        return inputs.called("proposal_log_density", proposal_log_density, (replicas,), y, x)

    def begin(streams: Streams) -> Chain:
        generator = streams.generator()

        def draw(x: Array, _: float) -> Array:
            return inputs.called("proposal", proposal, x.shape, x, generator)

        return Hastings(energy, draw, proposal_log_density and log_q, start, streams)

    if outside := np.count_nonzero(~np.isfinite(energy(start + np.zeros((replicas, 1))))):
        raise InputError(
            f"The start x0 is outside the target's support for {outside:,} of {replicas:,} "
            "replicas: log_density is not finite there. Start where the density is positive."
        )
    _refuse_shared_noise(proposal, np.tile(np.atleast_2d(start)[0], (replicas, 1)))
    kept = dim if keep is None else inputs.count("keep", keep, most=dim)
    sampler = Sampler(begin, np.zeros_like, dim, kept, threaded=False, whole=True)
    source = Source(seed, "metropolis-hastings", dim)
    setup = ChainSetup(f"Metropolis–Hastings with N = {dim}")
    run = sampler.run(setup, steps, source, replicas=replicas, progress=progress)
    assert run.acceptance is not None
    if steps[-1] * replicas >= 1000 and not np.nansum(run.acceptance):
        message = "No proposal was accepted. Use smaller ones, and check that no density is NaN."
        warnings.warn(message, LimitWarning, stacklevel=2)
    return run


def _refuse_shared_noise(proposal: Callable[..., Array], x: Array) -> None:
    """From equal states, a coordinate that is random must differ among the replicas."""
    generator = np.random.default_rng(0)
    first, second = (inputs.called("proposal", proposal, x.shape, x, generator) for _ in range(2))
    if np.isnan(first).all():
        raise InputError("proposal returns NaN from the start x0. Correct it.")
    alike = (first == first[0]).all(axis=0) & (second == second[0]).all(axis=0)
    if len(x) >= _FEWEST_TO_COMPARE and (alike & (first[0] != second[0])).any():
        raise InputError(
            "proposal gives all replicas the same noise, so they would not be independent chains. "
            "It gets them all at once: draw with size=x.shape."
        )
