"""Metropolis–Hastings with Gaussian proposals: the random walk (RWM), MALA and pCN."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from discrete.metropolis.recording import Sampler
from limitcore import inputs
from limitcore.engine.executor import Progress
from limitcore.engine.streams import Source, Streams
from limitcore.errors import InputError, LimitWarning
from limitcore.inputs import Array, Seed
from limitcore.metropolis.chain import Chain, Move, gaussian_chain
from limitcore.metropolis.hilbert import FunctionSpace, Watched
from limitcore.metropolis.step_size import MALA_POWER, deviation, ell_at, scaled_step
from limitcore.metropolis.target import KINDS, ProductTarget
from limitcore.run import ChainSetup, MetropolisSetup, Run, recorded

LARGEST_DIMENSION = 2**20
DEFAULT_MODES = 3
_LAG = 0.5
"""How long before a save the earlier state is taken. The limit never relaxes much faster."""


def rwm(
    target: ProductTarget | FunctionSpace,
    *,
    dim: int,
    x0: Any,
    save_at: ArrayLike,
    ell: Any = None,
    proposal_sd: float | None = None,
    keep: int | None = None,
    points: ArrayLike | None = None,
    functionals: Mapping[str, Any] | None = None,
    replicas: int = inputs.DEFAULT_REPLICAS,
    rng: Seed = None,
    threads: int | None = None,
    client: Any = None,
    progress: Progress | None = None,
    compiled: bool = True,
) -> Run:
    """y = x + √(2ℓ²/N) ξ, accepted with probability min(1, π(y)/π(x)).

    ξ is N(0, I) for a product target, and N(0, C) for a Hilbert one. `x0` is a point, a law, a
    function or "stationary". `ell` is a number or a schedule ℓ(t). `save_at` lists times t = k/N,
    between which the path is linear. `values` holds the first `keep` coordinates: by default 1, or
    3 modes. `quantities` holds the path at `points`, and the named `functionals`.
    """
    inputs.instance("target", target, ProductTarget | FunctionSpace, KINDS)
    dim = inputs.count("dim", dim, most=LARGEST_DIMENSION)
    watched = Watched.of(points, functionals)
    step = scaled_step(ell, proposal_sd, dim)
    setup = MetropolisSetup(target, step, dim, target.start(x0), watched=watched)
    options = {"replicas": replicas, "threads": threads, "client": client, "progress": progress}
    return run_setup(setup, save_at, keep=keep, rng=rng, compiled=compiled, **options)


def mala(
    target: ProductTarget,
    *,
    dim: int,
    x0: Any,
    save_at: ArrayLike,
    ell: Any = None,
    proposal_sd: float | None = None,
    keep: int | None = None,
    replicas: int = inputs.DEFAULT_REPLICAS,
    rng: Seed = None,
    threads: int | None = None,
    client: Any = None,
    progress: Progress | None = None,
    compiled: bool = True,
) -> Run:
    """y = x − δ V′(x) + √(2δ) ξ with δ = ℓ²/N^(1/3), under the Metropolis–Hastings rule.

    Step k is time t = k/N^(1/3). The arguments are those of `rwm`.
    """
    inputs.instance("target", target, ProductTarget, "a ProductTarget")
    dim = inputs.count("dim", dim, most=LARGEST_DIMENSION)
    step = scaled_step(ell, proposal_sd, dim, MALA_POWER)
    setup = MetropolisSetup(target, step, dim, target.start(x0), Move.LANGEVIN)
    options = {"replicas": replicas, "threads": threads, "client": client, "progress": progress}
    return run_setup(setup, save_at, keep=keep, rng=rng, compiled=compiled, **options)


def pcn(
    target: FunctionSpace,
    *,
    step: float,
    dim: int,
    x0: Any,
    save_at: ArrayLike,
    keep: int | None = None,
    points: ArrayLike | None = None,
    functionals: Mapping[str, Any] | None = None,
    replicas: int = inputs.DEFAULT_REPLICAS,
    rng: Seed = None,
    threads: int | None = None,
    client: Any = None,
    progress: Progress | None = None,
    compiled: bool = True,
) -> Run:
    """y = √(1 − s²) x + s ξ with ξ ~ N(0, C), accepted with probability min(1, e^(Ψ(x) − Ψ(y))).

    `step` is s. It need not shrink with N, so `save_at` counts steps. The rest is as for `rwm`.
    """
    inputs.instance("target", target, FunctionSpace, "a HilbertTarget or a Bridge")
    dim, seed = inputs.count("dim", dim, most=LARGEST_DIMENSION), inputs.seed(rng)
    if (size := inputs.positive("step", step)) > 1:
        raise InputError(f"step must be at most 1, which proposes from N(0, C), but is {size:g}.")
    steps, watched = inputs.steps("save_at", save_at, first=0), Watched.of(points, functionals)
    sampler = _sampler(
        target,
        Move.CRANK_NICOLSON,
        lambda k: size + 0 * k,
        dim,
        target.start(x0),
        keep,
        watched,
        compiled,
    )
    options = {"replicas": replicas, "threads": threads, "client": client, "progress": progress}
    fields = sampler.record(steps.astype(float), np.empty(0), Source(seed, "pcn", dim), **options)
    setup = ChainSetup(f"pCN with N = {dim}, step = {size:.4g}")
    return recorded(**fields, times=steps, setup=setup, seed=seed)


def run_setup(
    setup: MetropolisSetup,
    save_at: ArrayLike,
    *,
    keep: int | None = None,
    rng: Seed,
    compiled: bool = True,
    **options: Any,
) -> Run:
    """A sampler that has a diffusion limit, on that limit's clock."""
    times, seed = inputs.increasing("save_at", save_at), inputs.seed(rng)
    earlier, clock = np.maximum(times - _LAG, times / 2), setup.steps_per_time

    def sizes(steps: Array) -> Array:
        return deviation(ell_at(setup.ell, steps / clock), setup.dim, setup.power)

    sizes(np.linspace(0, max(np.ceil(times[-1] * clock) - 1, 0), 1000).round())  # Fail early.
    sampler = _sampler(
        setup.target, setup.move, sizes, setup.dim, setup.x0, keep, setup.watched, compiled
    )
    source = Source(seed, setup.name.lower(), setup.dim)
    fields = sampler.record(
        np.round(times * clock, 9), np.round(earlier * clock, 9), source, **options
    )
    return recorded(**fields, times=times, earlier_times=earlier, setup=setup, seed=seed)


def _sampler(
    target: ProductTarget | FunctionSpace,
    move: Move,
    sizes: Callable[[Array], Array],
    dim: int,
    x0: Any,
    keep: int | None,
    watched: Watched,
    compiled: bool,
) -> Sampler:
    stationary = isinstance(x0, str)
    try:
        target.require_density()
    except InputError as error:
        if stationary:
            raise
        warnings.warn(f"{error} The chain can run, but it drifts for ever.", LimitWarning, 4)
    kept = min(dim, 1 if isinstance(target, ProductTarget) else DEFAULT_MODES)
    kept = kept if keep is None else inputs.count("keep", keep, most=dim)
    if isinstance(target, ProductTarget):
        if watched != Watched():
            raise InputError("points and functionals are for Hilbert targets. Leave them out.")
        energy = target.energy(with_gradient=move is Move.LANGEVIN)
        energy = energy if compiled else replace(energy, code=None)

        def begin(streams: Streams) -> Chain:
            return gaussian_chain(energy, move, target.draw(x0, streams, dim), streams)

        return Sampler(begin, sizes, dim, kept, threaded=target.formula is not None)
    space = target.on(dim, compiled=compiled)
    if stationary:
        _ = target.warm_up  # Once, before the threads start.

    def begin_in_space(streams: Streams) -> Chain:
        return gaussian_chain(space.energy, move, space.draw(x0, streams), streams)

    quantities = target.quantities(watched)
    return Sampler(
        begin_in_space, sizes, dim, kept, target.is_formula, space.deviations, quantities
    )
