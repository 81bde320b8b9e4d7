"""Each kind of start, as the projection that a reduced chain begins from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from discrete.metropolis.reduced.chain import Projection, chi_squares, row_products
from limitcore.engine.streams import Streams
from limitcore.inputs import Array
from limitcore.laws import Normal, is_scipy_normal
from limitcore.metropolis.chain import Energy
from limitcore.metropolis.hilbert.subspaces import Subspace, stretches
from limitcore.metropolis.hilbert.warm_up import WarmUp
from limitcore.starts import StartLaw

ReducedStart = Callable[[Streams], Projection]


def _projected(subspace: Subspace, u: Callable[[slice], Array], replicas: int) -> Projection:
    """Project states that `u` gives for one stretch of modes after another."""
    squares = np.zeros(replicas)

    def columns() -> Iterator[tuple[slice, Array]]:
        for modes in stretches(subspace.dim):
            values = u(modes)
            squares[:] += row_products(values, values)
            yield modes, values

    coordinates = subspace.coordinates(columns(), replicas)
    left = np.maximum(squares - row_products(coordinates, coordinates), 0.0)
    return Projection(coordinates, np.sqrt(left) * (subspace.size < subspace.dim))


@dataclass(frozen=True, eq=False)
class NormalStart:
    """u is a point plus `spread` times a standard normal vector. No draw costs N."""

    subspace: Subspace
    centre: Projection
    spread: float

    @classmethod
    def around(cls, subspace: Subspace, point: Array | float, spread: float) -> "NormalStart":
        u = np.broadcast_to(point, (1, subspace.dim))
        return cls(subspace, _projected(subspace, lambda modes: u[:, modes], 1), spread)

    def __call__(self, streams: Streams) -> Projection:
        unseen = self.subspace.dim - self.subspace.size
        noise = self.spread * streams.normals(self.subspace.size + 1)
        along = self.centre.rest + noise[:, -1] * (unseen > 0)
        rest = np.sqrt(along**2 + self.spread**2 * chi_squares(streams, unseen - 1))
        return Projection(self.centre.coordinates + noise[:, :-1], rest)


def from_a_law(
    subspace: Subspace, start: StartLaw, centre: float = 0.0, unit: float = 1.0
) -> ReducedStart:
    """Each u is (a draw − centre)/unit. Unless the law is normal, all N of them must be drawn."""
    law = start.law
    if isinstance(law, Normal) or is_scipy_normal(law):
        return NormalStart.around(subspace, (law.mean() - centre) / unit, law.std() / unit)

    def draw(streams: Streams) -> Projection:
        def u(modes: slice) -> Array:
            return (start.draw(streams, modes.stop - modes.start) - centre) / unit

        return _projected(subspace, u, streams.count)

    return draw


def warmed_up(subspace: Subspace, energy: Energy, warm_up: WarmUp) -> ReducedStart:
    """Under the target, all but the active coordinates are standard normal and independent."""
    prior = NormalStart.around(subspace, 0.0, 1.0)

    def draw(streams: Streams) -> Projection:
        first = prior(streams)
        first.coordinates[:, : subspace.active] = warm_up.draw(energy, subspace.active, streams)
        return first

    return draw if subspace.active else prior
