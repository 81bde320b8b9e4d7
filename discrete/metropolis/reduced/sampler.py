"""A reduced chain on each kind of target, with what a run saves of it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from discrete.metropolis.recording import Sampler
from discrete.metropolis.reduced import starts
from discrete.metropolis.reduced.chain import ReducedChain, row_products
from discrete.metropolis.reduced.choice import Reduction
from limitcore.engine.streams import Streams
from limitcore.inputs import Array
from limitcore.metropolis.chain import Chain, Energy, KernelCode
from limitcore.metropolis.hilbert import FunctionSpace, Observables
from limitcore.metropolis.hilbert.base import Discretised, Point
from limitcore.metropolis.hilbert.subspaces import FirstModes, Subspace
from limitcore.metropolis.proposals import Target
from limitcore.metropolis.target import ProductTarget
from limitcore.starts import StartLaw

_LARGEST_STATE = 4096
"""A start may have to draw all N coordinates. Groups are sized for this many at a time."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ReducedSampler(Sampler):
    subspace: Subspace

    @property
    def state_size(self) -> int:
        return max(2 * self.subspace.size, min(self.dim // 8, _LARGEST_STATE), 8)

    def read(self, chain: Chain, *, is_stop: bool, is_save: bool) -> Array | float:
        """Reading draws random numbers, so it must not depend on where a chunk ends."""
        if not is_stop:
            return 0.0
        state = chain.state()
        records = self.subspace.records(np.ascontiguousarray(state[:, :-1]))
        if self.deviations is None:  # The records end with the second coordinate.
            return records
        return np.column_stack([records, row_products(state, state) / self.dim])


def reduced_sampler(
    reduction: Reduction,
    target: Target,
    sizes: Callable[[Array], Array],
    dim: int,
    x0: object,
    keep: int,
    observables: Observables,
    compiled: bool,
) -> Sampler:
    quantities = target.quantities(observables)
    if isinstance(target, FunctionSpace):
        subspace = target.subspace(dim, keep, observables, reduction.modes)
        start = _on_a_function_space(target, subspace, x0, compiled)
    else:
        subspace, start = _on_a_gaussian(target, dim, keep, x0, compiled)
    return ReducedSampler(
        start=start,
        sizes=sizes,
        dim=dim,
        keep=keep,
        threaded=target.is_formula,
        deviations=target.deviations(keep),
        quantities=quantities,
        subspace=subspace,
    )


def _on_a_function_space(
    target: FunctionSpace, subspace: Subspace, x0: object, compiled: bool
) -> Callable[[Streams], Chain]:
    energy = Discretised(target, subspace.deviations, compiled).energy
    first: starts.ReducedStart
    match target.start(x0):
        case Point() as point:
            first = starts.NormalStart.around(subspace, target.on(subspace.dim).whitened(point), 0)
        case StartLaw() as law:
            first = starts.from_a_law(subspace, law)
        case _:
            first = starts.warmed_up(subspace, energy, target.warm_up)
    return lambda streams: ReducedChain(subspace, energy, first(streams), streams)


def _on_a_gaussian(
    target: ProductTarget, dim: int, keep: int, x0: object, compiled: bool
) -> tuple[Subspace, Callable[[Streams], Chain]]:
    """With V = k (x − μ)²/2, the chain runs in u = (x − μ) √k, and no direction is active."""
    slope, curvature = (float(each[0]) for each in target.derivatives(np.zeros(1)))
    centre = -slope / curvature
    unit = curvature**-0.5

    def read(offsets: Array) -> Array:
        return centre + np.column_stack([offsets[:, :keep], offsets[:, 1]])

    subspace = FirstModes(dim, np.empty(0), np.full(max(keep, 2), unit), read)
    energy = Energy(lambda u: np.zeros(len(u)), KernelCode("Gaussian", str) if compiled else None)
    first: starts.ReducedStart
    match target.start(x0):
        case float() as point:
            first = starts.NormalStart.around(subspace, (point - centre) / unit, 0)
        case StartLaw() as law:
            first = starts.from_a_law(subspace, law, centre, unit)
        case _:
            first = starts.NormalStart.around(subspace, 0.0, 1)
    return subspace, lambda streams: ReducedChain(subspace, energy, first(streams), streams, unit)
