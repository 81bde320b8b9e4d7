"""Metropolis–Hastings with a user's own density and proposal."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from discrete.recording import Sampler
from limitcore import InputError, Run, inputs
from limitcore.chain import Chain, Hastings
from limitcore.engine.executor import Progress
from limitcore.engine.streams import Source, Streams
from limitcore.formula import Formula, coordinate_names, evaluate
from limitcore.inputs import Array, Seed
from limitcore.run import ChainSetup, recorded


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
    density = _as_callable(log_density, dim)

    def energy(x: Array) -> Array:
        values = inputs.called("log_density", density, (replicas,), _read_only(x))
        if (values == np.inf).any():
            raise InputError("log_density is +∞ at some point, which no chain can leave. Bound it.")
        return -values

    def log_q(y: Array, x: Array, _: float) -> Array:
        assert proposal_log_density is not None
        arguments = map(_read_only, (y, x))
        return inputs.called("proposal_log_density", proposal_log_density, (replicas,), *arguments)

    def begin(streams: Streams) -> Chain:
        generator = streams.generator()

        def draw(x: Array, _: float) -> Array:
            return inputs.called("proposal", proposal, x.shape, x.copy(), generator)

        return Hastings(energy, draw, proposal_log_density and log_q, start, streams)

    if outside := np.count_nonzero(~np.isfinite(energy(start + np.zeros((replicas, 1))))):
        raise InputError(
            f"The start x0 is outside the target's support for {outside:,} of {replicas:,} "
            "replicas: log_density is not finite there. Start where the density is positive."
        )
    kept = dim if keep is None else inputs.count("keep", keep, most=dim)
    sampler = Sampler(begin, np.zeros_like, dim, kept, threaded=False, whole=True)
    source = Source(seed, "metropolis-hastings", dim)
    fields = sampler.record(
        steps.astype(float), np.empty(0), source, replicas=replicas, progress=progress
    )
    setup = ChainSetup(f"Metropolis–Hastings with N = {dim}")
    return recorded(**fields, times=steps, setup=setup, seed=seed)


def _as_callable(log_density: object, dim: int) -> Callable[[Array], Array]:
    if callable(log_density):
        return log_density
    inputs.instance("log_density", log_density, str, "a formula in x[0], x[1], …, or a callable")
    names = coordinate_names(dim)
    tree = Formula(str(log_density), tuple(names), "log_density").tree
    return lambda x: evaluate(tree, {name: x[:, i] for name, i in names.items()}) + 0 * x[:, 0]


def _read_only(x: Array) -> Array:
    view = x.view()
    view.flags.writeable = False
    return view
