"""Metropolis–Hastings with a user's own density and proposal."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from discrete.metropolis.recording import ChainSetup, Sampler, SavedSteps
from discrete.metropolis.spread import Spread, spread_of
from limitcore import inputs
from limitcore.engine.executor import Progress
from limitcore.engine.streams import Source, Streams
from limitcore.errors import InputError, LimitWarning
from limitcore.formulas.formula import state_function
from limitcore.inputs import Array, Seed
from limitcore.metropolis.chain import Chain, Hastings
from limitcore.run import Run

_FEWEST_TO_COMPARE = 16


@dataclass(frozen=True)
class HastingsSetup(ChainSetup):
    spread: Spread = field(compare=False, repr=False)
    is_step_stated: bool

    @property
    def step_error(self) -> float:
        """If the step size was measured, this is its standard error, as a share of it."""
        return 0.0 if self.is_step_stated else self.spread.error


class _WhitenedHastings(Hastings):
    """A chain whose jumps are measured in the metric of its proposals' covariance."""

    def __init__(
        self,
        energy: Callable[[Array], Array],
        propose: Callable[[Array, float], tuple[Array, Array | float]],
        x: Array,
        streams: Streams,
        spread: Spread,
    ) -> None:
        super().__init__(energy, propose, x, streams)
        self._spread = spread
        self._whitened_jumps = np.zeros(streams.count)

    def advance(self, sizes: Array) -> None:
        for size in sizes[:, None]:
            before = self.state().copy()
            super().advance(size)
            jump = self._spread.whitened(self.state() - before)
            self._whitened_jumps += np.einsum("rd,rd->r", jump, jump)

    def squared_jumps(self) -> Array:
        return self._whitened_jumps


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
    step_size: float | None = None,
    cov: ArrayLike | None = None,
) -> Run:
    """Run Metropolis–Hastings with your own target and proposal.

    It draws y from q(x, ·), and accepts with probability min(1, π(y) q(y, x) / (π(x) q(x, y))).
    Your functions get all replicas at once, as arrays of shape (replicas, dim).

    Parameters
    ----------
    log_density
        log π up to a constant: a formula in x[0], x[1], …, or a callable that returns (replicas,).
        Outside the support it is −∞ or NaN.
    proposal
        `proposal(x, rng)` returns y, in the shape of x. All its noise must come from `rng`.
    proposal_log_density
        `proposal_log_density(y, x)` returns the log density of proposing y from x, as (replicas,).
        Leave it out only if the proposal is symmetric.
    x0
        The start: one point, or a row for each replica.
    save_at
        The numbers of steps after which to save, increasing.
    keep
        How many of the first coordinates to save. By default all.
    replicas
        How many independent copies to run.
    rng
        A seed or a NumPy generator. The run records its seed, so that it can be repeated.
    progress
        A function that is called now and then with the share of the work that is done.
    step_size
        What to call the size h of the proposals, for `compare.efficiency`. By default it is
        measured at x0, as their standard deviation in a coordinate (a root mean square, if that
        differs among them). State it if the spread depends on the state, or is infinite.
    cov
        C, where the proposals have the covariance h²C. The run's `squared_jump` is in the norm
        ‖C^(−½) ·‖. By default C is measured at x0 too. In more than 64 dimensions that leaves out
        the correlations, and without a variance C is the identity. `compare.efficiency` takes runs
        whose C differ by factors, and refuses a C or an h that the proposals at x0 contradict.

    Returns
    -------
    Run
        Its `values` are the kept coordinates, and its `acceptance` the acceptance rates.

    Examples
    --------
    A random walk finds the target N(3, 1) from 0.

    >>> import discrete
    >>> run = discrete.metropolis_hastings(
    ...     "-(x - 3)**2 / 2",
    ...     proposal=lambda x, rng: x + 2 * rng.normal(size=x.shape),
    ...     x0=[0],
    ...     save_at=[100],
    ...     replicas=1024,
    ...     rng=0,
    ... )
    >>> print(f"mean {run.values.mean():.0f}, variance {run.values.var():.0f}")
    mean 3, variance 1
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

    def correction(y: Array, x: Array) -> Array | float:
        if proposal_log_density is None:
            return 0.0
        log_q = partial(inputs.called, "proposal_log_density", proposal_log_density, (replicas,))
        return log_q(x, y) - log_q(y, x)

    def begin(streams: Streams) -> Chain:
        generator = streams.generator()

        def propose(x: Array, _: float) -> tuple[Array, Array | float]:
            y = inputs.called("proposal", proposal, x.shape, x, generator)
            return y, correction(y, x)

        return _WhitenedHastings(energy, propose, start, streams, spread)

    if outside := np.count_nonzero(~np.isfinite(energy(start + np.zeros((replicas, 1))))):
        raise InputError(
            f"The start x0 is outside the target's support for {outside:,} of {replicas:,} "
            "replicas: log_density is not finite there. Start where the density is positive."
        )
    _refuse_shared_noise(proposal, np.tile(np.atleast_2d(start)[0], (replicas, 1)))
    stated = None if step_size is None else inputs.positive("step_size", step_size)
    spread = spread_of(
        lambda x, generator: inputs.called("proposal", proposal, x.shape, x, generator).copy(),
        start + np.zeros((replicas, 1)),
        cov,
    )
    kept = dim if keep is None else inputs.count("keep", keep, most=dim)
    sampler = Sampler(begin, np.zeros_like, dim, kept, threaded=False, whole=True)
    source = Source(seed, "metropolis-hastings", dim)
    setup = HastingsSetup(
        description=f"Metropolis–Hastings with N = {dim}",
        spread=spread,
        is_step_stated=stated is not None,
    )
    run = sampler.run(
        setup,
        SavedSteps(steps),
        source,
        replicas=replicas,
        step_size=stated or spread.step_size,
        progress=progress,
    )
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
