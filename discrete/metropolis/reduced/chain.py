"""One group of reduced chains: their steps, and the turn of their tails at a save."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from limitcore.engine.compiler import kernel
from limitcore.engine.streams import BITS, BLOCKS, Streams
from limitcore.inputs import Array
from limitcore.metropolis.chain import Energy, KernelCode
from limitcore.metropolis.hilbert.subspaces import Subspace

FEWEST_IN_THE_TAIL = 4
"""Then χ² has at least 2 degrees of freedom, as its sampler needs."""
_TEMPLATE = "discrete.metropolis.reduced.steps_kernel"


class Projection(NamedTuple):
    """All that a reduced chain knows of its replicas' states u."""

    coordinates: Array
    """Along the directions of its subspace, as (replicas, directions)."""
    rest: Array
    """The length of what they leave out."""


def row_products(one: Array, other: Array) -> Array:
    """Give each replica's dot product. In one layout it is rounded alike in any group."""
    return np.einsum("ri,ri->r", np.ascontiguousarray(one), np.ascontiguousarray(other))


def chi_squares(streams: Streams, freedom: int) -> Array:
    """Draw one for each replica, by inversion. With no degrees of freedom they are 0."""
    if freedom <= 0:
        return np.zeros(streams.count)
    return np.asarray(chdtri(freedom, streams.uniforms(1)[:, 0]))


class ReducedChain:
    """Compiled if the energy has code. The two forms take the same steps with the same noise."""

    def __init__(
        self,
        subspace: Subspace,
        energy: Energy,
        first: Projection,
        streams: Streams,
        unit: float = 1.0,
    ) -> None:
        """`energy` is of the active coordinates. A proposal of the size `unit` has δ = 1."""
        self._unit = unit
        self._subspace = subspace
        self._value = energy.value
        self._streams = streams
        self._freedom = float(subspace.dim - subspace.active - 2)
        active, passive = np.hsplit(first.coordinates, [subspace.active])
        tail = np.column_stack([passive, first.rest])
        state = np.column_stack([active, _lengths(tail), np.zeros(streams.count)])
        self._state = streams.pack(state)
        self._tail = streams.pack(tail)
        self._tallies = streams.allocate(4)
        self._tallies[:, :1] = streams.pack(self._energy(state)[:, None])
        self.arrays = [self._state, self._tail, self._tallies]
        self._steps = self._compiled(energy.code) if energy.code else self._in_numpy

    def advance(self, sizes: Array) -> None:
        self._steps(sizes / self._unit)

    def _energy(self, state: Array) -> Array:
        active = np.ascontiguousarray(state[:, :-2])
        return self._value(active) + _lengths(state[:, -2:]) ** 2 / 2

    def _compiled(self, code: KernelCode) -> Callable[[Array], None]:
        from limitcore.engine.sine import TABLES

        steps = kernel(
            _TEMPLATE,
            "advance",
            f"void({BITS}, {BLOCKS}, {BLOCKS}, {BLOCKS}, float64, float64[::1], {BLOCKS}, "
            f"float64[:, ::1], {TABLES})",
            key=code.key,
            definitions=code.definitions,
        )
        streams = self._streams
        arrays = streams.bits, self._state, self._tallies, streams.one_block(self._state.shape[1])
        tables = streams.one_block(2 * len(code.sine[0])), code.table, *code.sine
        return lambda sizes: steps(*arrays, self._freedom, sizes, *tables)

    def _in_numpy(self, sizes: Array) -> None:
        streams = self._streams
        draw = kernel(_TEMPLATE, "noise_across", f"void({BITS}, {BLOCKS}, float64)")
        state = streams.unpack(self._state).copy()
        energy, ratio, count, jumps = streams.unpack(self._tallies).T.copy()
        noise = streams.allocate(3)
        for size in sizes:
            z = streams.normals(state.shape[1] - 1)
            draw(streams.bits, noise, self._freedom)
            radial, rest, allowance = streams.unpack(noise).T
            across = np.sqrt((state[:, -1] + size * radial) ** 2 + size * size * rest)
            proposal = np.column_stack([state[:, :-1] + size * z, across])
            proposed = self._energy(proposal)
            ratio = energy - proposed
            accepted = -ratio < allowance
            np.copyto(state, proposal, where=accepted[:, None])
            np.copyto(energy, proposed, where=accepted)
            count += accepted
            jumps += accepted * size * size * (_lengths(z) ** 2 + radial * radial + rest)
        self._state[...] = streams.pack(state)
        self._tallies[...] = streams.pack(np.column_stack([energy, ratio, count, jumps]))

    def state(self, width: int | None = None) -> Array:
        """Give the coordinates in the subspace, and then the length of the rest.

        This draws where the tail now points, and starts its two parts afresh.
        """
        streams, subspace = self._streams, self._subspace
        state = streams.unpack(self._state).copy()
        along, across = state[:, -2:].T
        tail = _turned(streams.unpack(self._tail), along, across, streams, subspace)
        state[:, -2] = np.hypot(along, across)
        state[:, -1] = 0.0
        self._state[...] = streams.pack(state)
        self._tail[...] = streams.pack(tail)
        return np.hstack([state[:, :-2], tail])[:, :width]

    def tallies(self) -> Array:
        return self._streams.unpack(self._tallies[:, 1:3])

    def squared_jumps(self) -> Array:
        return self._unit**2 * self._streams.unpack(self._tallies[:, 3:])[:, 0]


def _lengths(rows: Array) -> Array:
    return np.sqrt(row_products(rows, rows))


def _turned(
    before: Array, along: Array, across: Array, streams: Streams, subspace: Subspace
) -> Array:
    """Give a tail with these parts along the one before and, in a uniform direction, across it.

    A tail is its passive coordinates, and then the length of its rest. The last axis points where
    the rest did before. So a normal vector has one coordinate there, and a χ² for what is left.
    """
    unseen = subspace.dim - subspace.size
    lengths = _lengths(before)[:, None]
    # A tail of length 0 has no direction, and by symmetry any will do.
    direction = np.where(lengths > 0, before, np.eye(1, before.shape[1]))
    direction /= np.where(lengths > 0, lengths, 1.0)
    normal = streams.normals(before.shape[1])
    normal[:, -1] *= unseen > 0
    normal -= direction * row_products(normal, direction)[:, None]
    left = chi_squares(streams, unseen - 1)
    factor = across / np.sqrt(_lengths(normal) ** 2 + left)
    tail = along[:, None] * direction + factor[:, None] * normal
    tail[:, -1] = np.sqrt(tail[:, -1] ** 2 + factor**2 * left)
    return np.where(across[:, None] > 0, tail, before)  # One that never moved is not rounded.
