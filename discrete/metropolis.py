"""Random-walk Metropolis (RWM) on a product target."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from limitcore import InputError, ProductTarget, Run, inputs
from limitcore.engine.compiler import kernel
from limitcore.engine.executor import Progress, Simulation, simulate
from limitcore.engine.streams import BITS, BLOCKS, Source, Streams
from limitcore.inputs import Array, Seed
from limitcore.run import MetropolisSetup, recorded
from limitcore.target import Start, scaled_step

LARGEST_DIMENSION = 2**20
_LAG = 0.5
"""How long before a save the earlier state is taken. The limit never relaxes much faster."""


def rwm(
    target: ProductTarget,
    *,
    dim: int,
    x0: Start,
    save_at: ArrayLike,
    ell: float | None = None,
    proposal_sd: float | None = None,
    keep: int = 1,
    replicas: int = inputs.DEFAULT_REPLICAS,
    rng: Seed = None,
    threads: int | None = None,
    progress: Progress | None = None,
    compiled: bool = True,
) -> Run:
    """y = x + √(2ℓ²/N) ξ with ξ ~ N(0, I), accepted with probability min(1, π(y)/π(x)).

    Every coordinate starts at `x0`, or is drawn from the target if that is "stationary".
    `save_at` lists times t = k/N, between which the path is linear. `values` holds the first
    `keep` coordinates. A callable potential, or `compiled=False`, runs in NumPy.
    """
    inputs.instance("target", target, ProductTarget, "a ProductTarget")
    dim = inputs.count("dim", dim, most=LARGEST_DIMENSION)
    setup = MetropolisSetup(target, scaled_step(ell, proposal_sd, dim), dim, target.start(x0))
    keep, seed = inputs.count("keep", keep, most=dim), inputs.seed(rng)
    times = inputs.increasing("save_at", save_at)
    if times[-1] * dim > inputs.MOST_STEPS:
        raise InputError(f"save_at × dim is beyond {inputs.MOST_STEPS:.0e} steps. Stop sooner.")
    earlier = np.maximum(times - _LAG, times / 2)
    steps = np.round(np.concatenate([times, earlier]) * dim, 9)
    stops = np.union1d(np.floor(steps), np.ceil(steps)).astype(np.int64)
    compiled = compiled and target.formula is not None
    simulation = Simulation(
        partial(_Compiled if compiled else _Reference, setup, keep),
        width=keep,
        state_size=2 * dim,
        overflow=lambda k: f"at step {k:,}. Lower ell = {setup.ell:g}.",
        threaded=target.formula is not None,
    )
    saved = simulate(
        simulation,
        stops.tolist(),
        replicas=inputs.count("replicas", replicas),
        source=Source(seed, "rwm", dim),
        threads=threads,
        progress=progress,
    )
    before, after = (saved[:, np.searchsorted(stops, end(steps))] for end in (np.floor, np.ceil))
    values, lagged = np.split(before + (steps % 1)[:, None] * (after - before), 2, axis=1)
    return recorded(
        values=values,
        times=times,
        size=dim,
        earlier=lagged,
        earlier_times=earlier,
        setup=setup,
        seed=seed,
    )


def _start(setup: MetropolisSetup, streams: Streams) -> tuple[Array, Array]:
    """The first state and its energy Σ V(xᵢ): one for all replicas, or one for each."""
    if setup.x0 == "stationary":
        x = setup.target.law.ppf(streams.uniforms(setup.dim))
    else:
        x = np.full(setup.dim, setup.x0)
    return x, setup.target(np.ascontiguousarray(x)).sum(axis=-1, keepdims=True)


class _Compiled:
    def __init__(self, setup: MetropolisSetup, keep: int, streams: Streams) -> None:
        formula = setup.target.formula
        assert formula is not None

        def definitions() -> str:
            from limitcore.symbolic import lanes_function

            return lanes_function("potential(x)", {}, [formula.tree])

        self.kernel = kernel(
            "discrete.metropolis_kernel",
            "advance",
            f"void({BITS}, {BLOCKS}, {BLOCKS}, {BLOCKS}, float64, int64)",
            key=repr(formula.tree),
            definitions=definitions,
        )
        self.sd, self.keep, self.streams = setup.proposal_sd, keep, streams
        self.x, self.energy = map(streams.pack, _start(setup, streams))
        self.scratch = streams.allocate(setup.dim)

    def advance(self, start: int, stop: int) -> None:
        self.kernel(self.streams.bits, self.x, self.energy, self.scratch, self.sd, stop - start)

    def observe(self) -> Array:
        return self.streams.unpack(self.x[:, : self.keep])


class _Reference:
    def __init__(self, setup: MetropolisSetup, keep: int, streams: Streams) -> None:
        self.setup, self.keep, self.streams = setup, keep, streams
        self.x, self.energy = (
            part + np.zeros((streams.count, 1)) for part in _start(setup, streams)
        )

    def advance(self, start: int, stop: int) -> None:
        for _ in range(start, stop):
            y = self.x + self.setup.proposal_sd * self.streams.normals(self.setup.dim)
            proposed = self.setup.target(y).sum(axis=1, keepdims=True)
            accepted = proposed - self.energy < -np.log(self.streams.uniforms(1))
            np.copyto(self.x, y, where=accepted)
            np.copyto(self.energy, proposed, where=accepted)

    def observe(self) -> Array:
        return self.x[:, : self.keep]
